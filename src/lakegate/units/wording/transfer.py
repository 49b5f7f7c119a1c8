"""Why a file could not be decrypted, or its signature not accepted."""

from enum import unique

from lakegate.units.wording.templates import RESEND, Code

_RETRY = "Mend that, and the next run tries again"


@unique
class TransferCode(Code):
    PGP_NOT_SET = "it is encrypted or signed with PGP. Set `pgp` for this feed or sender"

    # This side is at fault.
    PGP_PROGRAM_MISSING = "`pgp` needs GnuPG's `gpg` on the PATH. On Debian, run: apt-get install gnupg"
    PGP_KEY_FILE_UNREADABLE = f"`pgp.key_file` cannot be read ({{error}}). {_RETRY}"
    PGP_NO_SECRET_KEY = (
        "GnuPG could import no secret key from `pgp.key_file`. Write it with `gpg --export-secret-keys`"
    )
    PGP_SIGNER_UNREADABLE = f"{{file}}, in `pgp.signed_by`, cannot be read ({{error}}). {_RETRY}"
    PGP_NO_PUBLIC_KEY = (
        "GnuPG could import no key from {file}, in `pgp.signed_by`. Write it with `gpg --export`"
    )
    PGP_WRONG_PASSPHRASE = f"`pgp.passphrase` is missing or wrong. {_RETRY}"
    PGP_NEEDS_KEY_FILE = "it is encrypted to the key {keys:list}. Set `pgp.key_file`"

    # The file is.
    PGP_WRONG_KEY = (
        "it is encrypted to the key {keys:list}, which is not in `pgp.key_file`. "
        "Add that key to the file, or send your public key to the sender"
    )
    PGP_NOT_ENCRYPTED = "it is not encrypted, though `pgp` says that it must be. Ask for it to be encrypted"
    PGP_DAMAGED = f"the PGP message is damaged or cut short. {RESEND}"
    PGP_SEVERAL_MESSAGES = "it holds several PGP messages. Ask for one in each file"
    PGP_UNPROTECTED = (
        "it is encrypted without an integrity check, so damage would not show. Ask for it to be made with AES"
    )
    PGP_NOT_SIGNED = "it is not signed, though `pgp.signed_by` is set. Ask for it to be signed"
    PGP_WRONG_SIGNER = (
        "it is signed by the key {keys:list}, which is not in `pgp.signed_by`. "
        "If that is the sender's, add its public key"
    )
    PGP_BAD_SIGNATURE = f"its signature does not match its content. {RESEND}"
    PGP_SIGNATURE_LAPSED = (
        "its signature, or the key {keys:list} that made it, has expired or been revoked. "
        "Ask for the sender's present public key, and put it in `pgp.signed_by`"
    )
    PGP_SIGNATURE_UNCHECKED = (
        "GnuPG cannot check its signature by the key {keys:list}. "
        "Ask for one made with SHA-256 or better, and check both clocks"
    )
