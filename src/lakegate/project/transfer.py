"""How files are fetched and decrypted. Secrets are left out of every dump, and so of every fingerprint."""

from pydantic import Field

from lakegate.project.fields import Definition, Names


class Sftp(Definition):
    key_file: str | None = None
    """A private key. By default, SSH's own."""
    password: str | None = Field(None, repr=False, exclude=True)
    """The account's password, or the key's passphrase."""
    known_hosts: str | None = None
    """By default, ~/.ssh/known_hosts."""


class Pgp(Definition):
    key_file: str | None = None
    """The secret key that files are encrypted to."""
    passphrase: str | None = Field(None, repr=False, exclude=True)
    signed_by: Names = ()
    """Files of public keys, one of which must have signed each delivery."""
