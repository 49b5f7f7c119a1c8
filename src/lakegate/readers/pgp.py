"""Decrypting and verifying PGP messages with GnuPG, in a keyring that holds only the project's keys."""

import bz2
import io
import os
import re
import shutil
import subprocess
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from lakegate.project.transfer import Pgp
from lakegate.readers.files import CHUNK, first_bytes
from lakegate.readers.unreadable import Unreadable
from lakegate.units.wording import TransferCode

# Armour; or a packet that opens a message, by its tag, length and version: a session key encrypted to a key
# or with a passphrase, or the start of a signed message, compressed or not.
PGP_START = (
    rb"(?s)(\xef\xbb\xbf)?\s*-----BEGIN PGP (SIGNED )?MESSAGE-----"
    rb"|(\x84.|\x85..|\xc1[\x40-\xbf]|\xc1[\xc0-\xdf].)[\x03\x06]"
    rb"|[\x8c\xc3].[\x04-\x06][\x01-\x0d][\0-\x04]|[\x90\xc4]\x0d\x03[\0\x01]|\xa3[\x01-\x03]"
)
_OPTIONS = (
    *("--batch", "--no-tty", "--no-options", "--no-random-seed-file", "--trust-model=always"),
    *("--disable-dirmngr", "--pinentry-mode=loopback", "--passphrase-fd=0"),
)
# Stretching the passphrase anew for the keyring's short-lived copy of a key would cost seconds.
_AGENT_OPTIONS = "disable-scdaemon\ns2k-count 65536\n"
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\xa3\x01": partial(zlib.decompressobj, -15),
    b"\xa3\x02": zlib.decompressobj,
    b"\xa3\x03": bz2.BZ2Decompressor,
}
"""By the start of a compressed packet that states no length."""
_BAD_PASSPHRASE, _NO_PASSPHRASE = 11, 177  # libgpg-error's codes.

_Status = dict[str, list[list[str]]]
"""GnuPG's report for programs, which its doc/DETAILS describes: each keyword's lines, split into fields."""


@contextmanager
def open_keyring(root: Path, settings: Pgp) -> Iterator["Keyring"]:
    """Yield a keyring in a private folder, which is then deleted. Raises Unreadable if a key is unusable."""
    if not (shutil.which("gpg") and shutil.which("gpgconf")):
        raise Unreadable.of(TransferCode.PGP_PROGRAM_MISSING)
    with tempfile.TemporaryDirectory(prefix="lakegate-", ignore_cleanup_errors=True) as home:
        Path(home, "gpg-agent.conf").write_text(_AGENT_OPTIONS)
        try:
            yield Keyring(Path(home), root, settings)
        finally:
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], capture_output=True)


class Keyring:
    def __init__(self, home: Path, root: Path, settings: Pgp) -> None:
        self._home = home
        self._root = root
        self._settings = settings
        if settings.key_file:
            self._import_secret_keys(settings.key_file)
        self._signers = {key for file in settings.signed_by for key in self._import_signers(file)}
        """The fingerprints of their primary keys."""

    @contextmanager
    def decrypted(self, path: Path, check_size: Callable[[int], None]) -> Iterator[IO[bytes]]:
        """Yield a message's content. The stream raises Unreadable at its end unless all of it was sound."""
        options = () if self._signers else ("--skip-verify",)
        with self._gpg(*options, "--decrypt", "--", str(path)) as process:

            def check_outcome() -> None:
                exit_code = process.wait()
                self._check(path, self._status(), exit_code)

            assert process.stdout
            yield io.BufferedReader(_CheckedStream(process.stdout, check_size, check_outcome))

    def _import_secret_keys(self, file: str) -> None:
        try:
            status = self._import(file)
        except OSError as error:  # The setting is not quoted: someone may have put the key itself there.
            raise Unreadable.of(TransferCode.PGP_KEY_FILE_UNREADABLE, error=error.strerror) from None
        if not any(int(flags) & 16 for flags, *_ in status["IMPORT_OK"]):
            raise Unreadable.of(TransferCode.PGP_NO_SECRET_KEY)

    def _import_signers(self, file: str) -> list[str]:
        name = file.partition("\n")[0]
        try:
            status = self._import(file)
        except OSError as error:
            raise Unreadable.of(TransferCode.PGP_SIGNER_UNREADABLE, file=name, error=error.strerror) from None
        if not status["IMPORT_OK"]:
            raise Unreadable.of(TransferCode.PGP_NO_PUBLIC_KEY, file=name)
        return [fields[1] for fields in status["IMPORT_OK"]]

    def _import(self, file: str) -> _Status:
        path = self._root / os.path.expanduser(file)
        path.open("rb").close()
        with self._gpg("--import", "--", str(path)) as process:
            process.wait()
        return self._status()

    @contextmanager
    def _gpg(self, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
        # The passphrase goes through a pipe, because anyone can read a process's arguments.
        (self._home / "status").write_bytes(b"")
        command = ["gpg", f"--homedir={self._home}", f"--status-file={self._home / 'status'}", *_OPTIONS]
        passphrase, writing = os.pipe()
        with open(writing, "wb") as pipe:
            pipe.write(os.fsencode(self._settings.passphrase or "")[:4000] + b"\n")
        with (
            open(passphrase, "rb") as stdin,
            subprocess.Popen(
                [*command, *arguments], stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            ) as process,
        ):
            try:
                yield process
            finally:
                process.kill()

    def _status(self) -> _Status:
        status: _Status = defaultdict(list)
        for line in (self._home / "status").read_bytes().split(b"\n"):
            if len(fields := line.decode("ascii", "replace").split(" ")) > 1:
                status[fields[1]].append(fields[2:])
        return status

    def _check(self, path: Path, status: _Status, exit_code: int) -> None:
        """Raise Unreadable unless the message was whole, and encrypted and signed as the settings ask."""
        expects_encryption = self._settings.expects_encryption
        starts_as_pgp = re.match(PGP_START, first_bytes(path, 512))
        if not (starts_as_pgp or status["BEGIN_DECRYPTION"] or status["PLAINTEXT"]):
            raise Unreadable.of(
                TransferCode.PGP_NOT_ENCRYPTED if expects_encryption else TransferCode.PGP_NOT_SIGNED
            )
        if status["BEGIN_DECRYPTION"] and not status["DECRYPTION_INFO"]:
            raise self._why_locked(status)
        _check_whole(status)
        if expects_encryption and not status["DECRYPTION_OKAY"]:
            raise Unreadable.of(TransferCode.PGP_NOT_ENCRYPTED)
        if not status["DECRYPTION_OKAY"] and _has_second_message(path):
            raise Unreadable.of(TransferCode.PGP_SEVERAL_MESSAGES)
        if self._signers:
            self._check_signer(status)
        # A further signature, by a key that is not here, fails GnuPG but takes nothing from a good one.
        if exit_code and not (exit_code > 0 and status["NO_PUBKEY"]):
            raise Unreadable.of(TransferCode.PGP_DAMAGED)

    def _why_locked(self, status: _Status) -> Unreadable:
        recipients = _keys(status, "ENC_TO")
        errors = {int(code) & 0xFFFF for where, code, *_ in status["ERROR"] if where == "pkdecrypt_failed"}
        if errors & {_BAD_PASSPHRASE, _NO_PASSPHRASE} or (status["NEED_PASSPHRASE_SYM"] and not recipients):
            return Unreadable.of(TransferCode.PGP_WRONG_PASSPHRASE)
        if not recipients or recipients != _keys(status, "NO_SECKEY"):
            return Unreadable.of(TransferCode.PGP_DAMAGED)
        code = TransferCode.PGP_WRONG_KEY if self._settings.key_file else TransferCode.PGP_NEEDS_KEY_FILE
        return Unreadable.of(code, keys=recipients)

    def _check_signer(self, status: _Status) -> None:
        if status["BADSIG"]:
            raise Unreadable.of(TransferCode.PGP_BAD_SIGNATURE)
        # VALIDSIG names the signing key first and its primary key last. GOODSIG says that it is in force.
        in_force = _keys(status, "GOODSIG")
        if any(valid[-1] in self._signers and _has_id(valid[0], in_force) for valid in status["VALIDSIG"]):
            return
        if lapsed := _keys(status, "EXPSIG", "EXPKEYSIG", "REVKEYSIG"):
            raise Unreadable.of(TransferCode.PGP_SIGNATURE_LAPSED, keys=lapsed)
        if others := _keys(status, "GOODSIG", "NO_PUBKEY"):
            raise Unreadable.of(TransferCode.PGP_WRONG_SIGNER, keys=others)
        if unchecked := _keys(status, "ERRSIG"):
            raise Unreadable.of(TransferCode.PGP_SIGNATURE_UNCHECKED, keys=unchecked)
        raise Unreadable.of(TransferCode.PGP_NOT_SIGNED)


class _CheckedStream(io.RawIOBase):
    """Checks the size of what has been read as it grows, and the outcome before it reports the end."""

    def __init__(
        self, stream: IO[bytes], check_size: Callable[[int], None], check_outcome: Callable[[], None]
    ) -> None:
        self._stream = stream
        self._check_size = check_size
        self._check_outcome = check_outcome
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read(len(buffer))
        self._size += len(chunk)
        self._check_size(self._size)
        if not chunk:
            self._check_outcome()
        buffer[: len(chunk)] = chunk
        return len(chunk)


def _check_whole(status: _Status) -> None:
    errors = {where for where, *_ in status["ERROR"]}
    if "proc_pkt.plaintext" in errors or len(status["PLAINTEXT"]) > 1:
        raise Unreadable.of(TransferCode.PGP_SEVERAL_MESSAGES)
    if "nomdc_with_legacy_cipher" in errors:
        raise Unreadable.of(TransferCode.PGP_UNPROTECTED)
    is_decrypted = len(status["DECRYPTION_OKAY"]) == len(status["BEGIN_DECRYPTION"])
    has_fault = any(
        status[word] for word in ("NODATA", "UNEXPECTED", "BADARMOR", "BADMDC", "DECRYPTION_FAILED")
    )
    if has_fault or not (is_decrypted and status["PLAINTEXT"]):
        raise Unreadable.of(TransferCode.PGP_DAMAGED)


def _has_second_message(path: Path) -> bool:
    """GnuPG passes over whatever follows a message that is compressed but not encrypted, without a word."""
    with path.open("rb") as stream:
        if not (decompressor := _DECOMPRESSORS.get(stream.read(2))):
            stream.seek(0)
            lines = iter(partial(stream.readline, CHUNK), b"")
            return sum(line.count(b"-----BEGIN PGP MESSAGE-----") for line in lines) > 1
        inflater = decompressor()
        while not inflater.eof and (chunk := stream.read(256)):  # Little, since it may inflate a millionfold.
            inflater.decompress(chunk)
        return bool((inflater.unused_data + stream.read(CHUNK)).strip())


def _keys(status: _Status, *keywords: str) -> tuple[str, ...]:
    """Return the keys that these keywords' lines name."""
    return tuple(sorted({fields[0] for keyword in keywords for fields in status[keyword]}))


def _has_id(fingerprint: str, ids: tuple[str, ...]) -> bool:
    """A key's id is the end of its fingerprint, or in newer keys the start."""
    return fingerprint.endswith(ids) or fingerprint.startswith(ids)
