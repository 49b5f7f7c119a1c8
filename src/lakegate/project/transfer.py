"""How files are fetched and decrypted. Secrets are left out of every dump, and so of every fingerprint."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from lakegate.project.fields import Definition, Names

SFTP_SCHEME = "sftp://"
_HOST_AND_PORT = re.compile(r"(?:(?P<name>[\w.-]+)|\[(?P<ipv6>[0-9a-fA-F:.]+)\])(?::(?P<port>\d{1,5}))?")


class Sftp(Definition):
    key_file: str | None = None
    """A private key. Without it or a password: SSH's agent, and the keys in ~/.ssh."""
    password: str | None = Field(default=None, repr=False, exclude=True)
    """The passphrase of `key_file` if that has one, or else the account's password."""
    known_hosts: str | None = None
    """By default, ~/.ssh/known_hosts and /etc/ssh/ssh_known_hosts."""

    def over(self, shared: "Sftp") -> "Sftp":
        """Return a sender's settings, with the feed's login or known hosts where it gives none."""
        login = self if self.key_file or self.password else shared
        return login.model_copy(update={"known_hosts": self.known_hosts or shared.known_hosts})


class Pgp(Definition):
    key_file: str | None = None
    """The secret key that files are encrypted to."""
    passphrase: str | None = Field(default=None, repr=False, exclude=True)
    """That of `key_file`; or, without one, that which the files are encrypted with."""
    signed_by: Names = ()
    """Files of public keys, one of which must have signed each delivery."""

    @property
    def expects_encryption(self) -> bool:
        return bool(self.key_file or self.passphrase)

    @property
    def is_set(self) -> bool:
        """False for `pgp: {}`, with which a sender's files are plain whatever the feed's are."""
        return self.expects_encryption or bool(self.signed_by)

    def over(self, shared: "Pgp") -> "Pgp":
        """Return a sender's settings, with the feed's key or signers where it gives none."""
        if not self.is_set:
            return self
        key = self if self.expects_encryption else shared
        return key.model_copy(update={"signed_by": self.signed_by or shared.signed_by})


class Account(NamedTuple):
    user: str
    """Empty for the present user's own name."""
    host: str
    port: int


def split_sftp_url(url: str) -> tuple[Account, str]:
    """Return a URL's account and its path. Raises ValueError, whose text repeats nothing of the URL."""
    authority, slash, path = url.removeprefix(SFTP_SCHEME).partition("/")
    user, _, server = authority.rpartition("@")
    if ":" in user:
        raise ValueError("an SFTP URL may not hold a password. Move it to `sftp: {password: ...}`")
    if "{sender}" in authority:
        raise ValueError("{sender} may stand only in an SFTP URL's path. Give each sender its own `files`")
    match = _HOST_AND_PORT.fullmatch(server)
    if not (match and slash and 0 < int(match["port"] or 22) < 1 << 16):
        raise ValueError("write an SFTP URL like `sftp://user@host/out/*.csv`, with any port after the host")
    return Account(user, match["name"] or match["ipv6"], int(match["port"] or 22)), slash + path


def _check_globs(patterns: tuple[str, ...]) -> tuple[str, ...]:
    for pattern in patterns:
        if pattern.lower().startswith(SFTP_SCHEME):
            split_sftp_url(pattern)
    return patterns


Globs = Annotated[Names, AfterValidator(_check_globs)]
