"""Inboxes: the places where files are on offer."""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Protocol

from lakegate.errors import StorageError, UsageError
from lakegate.storage.buckets import split_url
from lakegate.storage.stores import digest_stream

# What editors, browsers and transfer tools write while the real file is on its way.
_TEMPORARY = re.compile(
    r"(^|/)(\.|~\$|__MACOSX/)|(\.(part|partial|filepart|crdownload|download|tmp|temp|swp)|~)$"
    r"|(^|/)(thumbs\.db|desktop\.ini|_SUCCESS)$",
    re.IGNORECASE,
)


class Inbox(Protocol):
    """A place where files are on offer. Nothing in it is ever changed."""

    def offers(self) -> Iterable["Offer"]: ...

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
    sender: str = ""

    def open(self) -> IO[bytes]:
        return self.inbox.open(self)

    def checksum(self) -> str:
        with self.open() as stream:
            return digest_stream(stream)


@dataclass(frozen=True)
class FolderInbox:
    """The files on disk that a glob matches."""

    root: Path
    pattern: str

    def offers(self) -> Iterator[Offer]:
        fixed, rest = _split_glob(self.pattern)
        folder = os.path.join(self.root, fixed)
        for match in glob.glob(rest, root_dir=folder, recursive=True):
            url = os.path.join(folder, match)
            try:
                facts = os.stat(url)
            except OSError:
                continue  # Gone since it was listed, or a link to nothing.
            if stat.S_ISREG(facts.st_mode):
                name = _printable(match.replace(os.sep, "/"))
                # ctime catches a copy that keeps the old size and modification time.
                stamp = f"{facts.st_size}:{facts.st_mtime_ns}:{facts.st_ctime_ns}"
                yield Offer(self, name, url, fixed + name, stamp, facts.st_mtime)

    def open(self, offer: Offer) -> IO[bytes]:
        return open(offer.url, "rb")


@dataclass(frozen=True)
class BucketInbox:
    """The objects in a bucket that a glob matches."""

    pattern: str

    def offers(self) -> Iterator[Offer]:
        bucket, keys = split_url(self.pattern)
        fixed, rest = _split_glob(keys)
        try:
            objects = list(bucket.list(fixed, deep="/" in rest or rest == "**"))
        except OSError as error:
            raise StorageError(f"{bucket.url}/{fixed} cannot be listed: {error.strerror}.") from error
        # Consoles mark a folder with an empty object.
        folders = {fixed.rstrip("/"), *(listed.key.rpartition("/")[0] for listed in objects)}
        for listed in objects:
            name, url = listed.key.removeprefix(fixed), f"{bucket.url}/{listed.key}"
            if (listed.size or listed.key not in folders) and _fits(name.split("/"), rest.split("/")):
                yield Offer(self, name, url, url, f"{listed.size}:{listed.version}", listed.modified)

    def open(self, offer: Offer) -> IO[bytes]:
        bucket, key = split_url(offer.url)
        return bucket.open(key)


@dataclass(frozen=True)
class FileInbox:
    """One file that someone hands over directly: to `ingest` or `recall`, or through dlt."""

    file: Path
    name: str | None = None

    def offers(self) -> Iterator[Offer]:
        if self.file.is_dir() or not self.file.exists():
            raise UsageError(f"There is no file {self.file}.")
        if not os.access(self.file, os.R_OK):
            raise UsageError(f"{self.file} cannot be opened; check its permissions.")
        yield Offer(self, self.name or _printable(self.file.name), str(self.file))

    def open(self, offer: Offer) -> IO[bytes]:
        return self.file.open("rb")


def open_inbox(root: Path, pattern: str) -> Inbox:
    return BucketInbox(pattern) if "://" in pattern else FolderInbox(root, pattern)


def list_offers(root: Path, patterns: Sequence[str]) -> list[Offer]:
    """Return the finished files that any of the globs match, in order of name."""
    by_path: dict[str, Offer] = {}
    for pattern in patterns:
        for offer in open_inbox(root, pattern).offers():
            if not _TEMPORARY.search(offer.name):
                by_path.setdefault(offer.path, offer)
    return sorted(by_path.values(), key=lambda offer: (offer.name, offer.path))


def local_file(file: Path, name: str | None = None) -> Offer:
    [offer] = FileInbox(file, name).offers()
    return offer


def is_watched(patterns: Sequence[str], path: str) -> bool:
    """Whether any of the globs would offer a file at this `Offer.path`."""
    return any(
        path.startswith(fixed) and _fits(path.removeprefix(fixed).split("/"), rest.split("/"))
        for fixed, rest in map(_split_glob, patterns)
    )


def _split_glob(pattern: str) -> tuple[str, str]:
    """Return a glob's fixed folder, with its trailing slash, and the rest."""
    pattern = os.path.expanduser(pattern).replace(os.sep, "/")
    wildcard = re.search(r"[*?\[]", pattern)
    cut = pattern.rfind("/", 0, wildcard.start() if wildcard else None) + 1
    return pattern[:cut], pattern[cut:] or "*"


def _fits(names: Sequence[str], parts: Sequence[str]) -> bool:
    """Whether a path fits a glob, folder by folder, as it would on disk."""
    if not parts or not names:
        return not parts and not names
    if parts[0] == "**":
        return len(parts) == 1 or any(_fits(names[skip:], parts[1:]) for skip in range(len(names)))
    return fnmatchcase(names[0], parts[0]) and _fits(names[1:], parts[1:])


def _printable(name: str) -> str:
    """A file name need not be valid UTF-8, but the catalog's text must be."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
