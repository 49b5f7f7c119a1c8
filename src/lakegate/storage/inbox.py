"""Inboxes: the places where files are on offer."""

import errno
import glob
import logging
import os
import posixpath
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, Protocol

from lakegate.errors import StorageError, UsageError
from lakegate.storage.buckets import is_odd, split_url
from lakegate.storage.globs import fits, has_wildcard, split_glob
from lakegate.storage.stores import digest_stream

# What editors, browsers and transfer tools write while the real file is on its way.
_TEMPORARY = re.compile(
    r"(^|/)(\.|~\$|__MACOSX/)|(\.(part|partial|filepart|crdownload|download|tmp|temp|swp)|~)$"
    r"|(^|/)(thumbs\.db|desktop\.ini|_SUCCESS)$",
    re.IGNORECASE,
)
_NO_FOLDER = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_ODD_KEY = "a key with an empty, `.` or `..` part, or with a control character, cannot be read"


class Inbox(Protocol):
    """A place where files are on offer. Nothing in it is ever changed."""

    def listing(self) -> "Listing":
        """List the files. Raises StorageError, whose text holds no secret."""

    def stamps(self, offers: Sequence["Offer"]) -> dict[str, str]:
        """Return, by path, the present stamps of the offers that are still there. Raises StorageError."""

    def open(self, offer: "Offer") -> IO[bytes]:
        """Open an offered file. Raises OSError, and FileNotFoundError if it has gone."""


@dataclass(frozen=True, slots=True)
class Offer:
    """One file in an inbox."""

    inbox: Inbox
    name: str
    """Its path below the glob's fixed part."""
    url: str
    """Its absolute path or URL."""
    path: str = ""
    """Its path as the glob spells it, under which it is remembered; empty if it was handed over directly."""
    stamp: str = ""
    """Changes whenever the bytes may have."""
    modified: float = 0.0
    """By this machine's clock."""
    sender: str = ""

    @property
    def is_temporary(self) -> bool:
        return bool(_TEMPORARY.search(self.name))

    def open(self) -> IO[bytes]:
        return self.inbox.open(self)

    def checksum(self) -> str:
        with self.open() as stream:
            return digest_stream(stream)


@dataclass(frozen=True, slots=True)
class Unlisted:
    """A folder that may hold files for a glob but cannot be listed, or an object that cannot be named."""

    name: str
    """Its path below the glob's fixed part. A folder's ends in a slash."""
    path: str
    """Its path as the glob spells it."""
    cause: str

    @staticmethod
    def of(fixed: str, folder: str, error: OSError) -> "Unlisted":
        name = printable(folder)
        return Unlisted(name, fixed + name, f"the folder cannot be listed: {error.strerror or error}")


@dataclass(frozen=True, slots=True)
class Listing:
    offers: list[Offer]
    unlisted: list[Unlisted] = field(default_factory=list)


@dataclass(frozen=True)
class FolderInbox:
    """The files on disk that a glob matches."""

    root: Path
    pattern: str

    def listing(self) -> Listing:
        fixed, rest = split_glob(self.pattern)
        errors = dict(_unreadable_folders(os.path.join(self.root, fixed), rest))
        if error := errors.get(""):
            raise StorageError(f"{fixed or self.root} cannot be listed: {error.strerror}.")
        unlisted = [Unlisted.of(fixed, name, error) for name, error in errors.items()]
        return Listing(list(self.offers()), unlisted)

    def offers(self) -> Iterator[Offer]:
        fixed, rest = split_glob(self.pattern)
        folder = os.path.join(self.root, fixed)
        for match in glob.glob(rest, root_dir=folder, recursive=True):
            url = os.path.join(folder, match)
            if facts := _regular_file(url):
                name = printable(match.replace(os.sep, "/"))
                yield Offer(self, name, url, fixed + name, _stamp(facts), facts.st_mtime)

    def stamps(self, offers: Sequence[Offer]) -> dict[str, str]:
        return {offer.path: _stamp(facts) for offer in offers if (facts := _regular_file(offer.url))}

    def open(self, offer: Offer) -> IO[bytes]:
        return open(offer.url, "rb")


@dataclass(frozen=True)
class BucketInbox:
    """The objects in a bucket that a glob matches."""

    pattern: str

    def listing(self) -> Listing:
        bucket, keys = split_url(self.pattern)
        fixed, rest = split_glob(keys)
        try:
            objects = bucket.list(fixed, deep="/" in rest or rest == "**")
        except OSError as error:
            raise StorageError(f"{bucket.url}/{fixed} cannot be listed: {error.strerror}.") from error
        # Consoles mark a folder with an empty object.
        folders = {fixed.rstrip("/"), *(listed.key.rpartition("/")[0] for listed in objects)}
        listing = Listing([])
        for listed in objects:
            name, url = listed.key.removeprefix(fixed), f"{bucket.url}/{listed.key}"
            if not listed.size and listed.key in folders:
                continue
            if not is_odd(listed.key):
                if fits(name, rest):
                    stamp = f"{listed.size}:{listed.version}"
                    listing.offers.append(Offer(self, name, url, url, stamp, listed.modified))
            elif fits(name, rest) or fits(posixpath.normpath(name).lstrip("/"), rest):
                listing.unlisted.append(Unlisted(name, url.replace("\0", "\\0"), f"{_ODD_KEY}; rename it"))
            else:
                _warn_once(f"{url} is passed over: {_ODD_KEY}.")
        return listing

    def stamps(self, offers: Sequence[Offer]) -> dict[str, str]:
        return {offer.path: offer.stamp for offer in self.listing().offers}

    def open(self, offer: Offer) -> IO[bytes]:
        bucket, key = split_url(offer.url)
        return bucket.open(key)


@dataclass(frozen=True)
class FileInbox:
    """One file that someone hands over directly: to `ingest` or `recall`, or through dlt."""

    file: Path
    name: str | None = None

    def listing(self) -> Listing:
        if self.file.is_dir() or not self.file.exists():
            raise UsageError(f"There is no file {self.file}.")
        if not os.access(self.file, os.R_OK):
            raise UsageError(f"{self.file} cannot be opened; check its permissions.")
        return Listing([Offer(self, self.name or printable(self.file.name), str(self.file))])

    def stamps(self, offers: Sequence[Offer]) -> dict[str, str]:
        return {offer.path: offer.stamp for offer in offers}

    def open(self, offer: Offer) -> IO[bytes]:
        return self.file.open("rb")


def local_file(file: Path, name: str | None = None) -> Offer:
    [offer] = FileInbox(file, name).listing().offers
    return offer


@cache
def _warn_once(warning: str) -> None:
    logging.getLogger("lakegate").warning("%s", warning)


def is_passed_over(folder: str) -> bool:
    """Whether a folder is the file system's own, which only root may list."""
    return folder.endswith("lost+found/")


def _unreadable_folders(top: str, rest: str) -> Iterator[tuple[str, OSError]]:
    """Yield the folders that a glob must look into but cannot, which `glob` passes over in silence."""
    parts = rest.split("/")
    for depth, part in enumerate([*parts, "*"] if parts[-1] == "**" else parts):
        above = "".join(f"{outer}/" for outer in parts[:depth])
        for folder in glob.glob(above, root_dir=top, recursive=True) if above else [""]:
            inside = os.path.join(top, folder, ".")  # The dot needs the right to enter the folder.
            try:
                os.scandir(inside).close() if has_wildcard(part) else os.stat(inside)
            except OSError as error:
                if error.errno not in _NO_FOLDER and not is_passed_over(folder):
                    yield folder.replace(os.sep, "/"), error


def _regular_file(path: str) -> os.stat_result | None:
    try:
        facts = os.stat(path)
    except OSError:
        return None  # Gone since it was listed, or a link to nothing.
    return facts if stat.S_ISREG(facts.st_mode) else None


def _stamp(facts: os.stat_result) -> str:
    """ctime catches a copy that keeps the old size and modification time."""
    return f"{facts.st_size}:{facts.st_mtime_ns}:{facts.st_ctime_ns}"


def printable(name: str) -> str:
    """A file name need not be valid UTF-8, but the catalog's text must be."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
