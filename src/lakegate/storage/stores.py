"""Stores: places that hold files under keys."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol
from urllib.parse import unquote, urlsplit

from lakegate.errors import UsageError
from lakegate.storage.buckets import Bucket, split_url
from lakegate.storage.cache import Cache, Pins
from lakegate.storage.syncs import make_folder, sync_file, sync_folder
from lakegate.units import DataFile

CHUNK = 1 << 20


class Damaged(OSError):
    """The stored bytes are not the ones on record."""


class Store(Protocol):
    """Files are written once, under fresh keys. Failures are raised as OSError."""

    def url(self, key: str) -> str:
        """The absolute path or URL of a key, free of credentials."""

    def draft(self, key: str) -> Path:
        """A local path at which to write the file that `put` will then keep."""

    def put(self, key: str) -> None:
        """Make the draft durable."""

    def open(self, key: str) -> IO[bytes]:
        """Read a file from the store itself, never from a cache."""

    def get(
        self, key: str, file: DataFile | None = None, deep: bool = False, pins: Pins | None = None
    ) -> Path:
        """A local path for a key. If `file` is given its size is proved, and with `deep` its checksum."""

    def check(self, key: str, file: DataFile, deep: bool) -> None:
        """Raise unless the store itself holds the file: its size, and with `deep` its checksum."""

    def delete(self, key: str) -> None: ...

    def list(self, prefix: str) -> Iterator[tuple[str, int]]:
        """Every key below a folder, with its size."""


class DiskStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    def url(self, key: str) -> str:
        return str(self._root / key)

    def draft(self, key: str) -> Path:
        path = self._root / key
        make_folder(path.parent)
        return path

    def put(self, key: str) -> None:
        path = self._root / key
        sync_file(path)
        sync_folder(path.parent)

    def open(self, key: str) -> IO[bytes]:
        return (self._root / key).open("rb")

    def get(
        self, key: str, file: DataFile | None = None, deep: bool = False, pins: Pins | None = None
    ) -> Path:
        if file:
            self.check(key, file, deep)
        return self._root / key

    def check(self, key: str, file: DataFile, deep: bool) -> None:
        if (self._root / key).stat().st_size != file.size:
            raise Damaged
        if deep:
            with self.open(key) as stream:
                _prove(stream, file)

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def list(self, prefix: str) -> Iterator[tuple[str, int]]:
        for path in (self._root / prefix).rglob("*"):
            if path.is_file():
                yield path.relative_to(self._root).as_posix(), path.stat().st_size


@dataclass(frozen=True)
class ObjectStore:
    """A folder in a bucket. The engine sees only local files, so it needs no extension or credentials."""

    bucket: Bucket
    folder: str
    """Empty, or ending in a slash."""

    def url(self, key: str) -> str:
        return f"{self.bucket.url}/{self.folder}{key}"

    def draft(self, key: str) -> Path:
        return Cache().draft(self.url(key))

    def put(self, key: str) -> None:
        draft = self.draft(key)
        try:
            self.bucket.upload(self.folder + key, draft)
            Cache().add(self.url(key), draft)
        finally:
            draft.unlink(missing_ok=True)

    def open(self, key: str) -> IO[bytes]:
        return self.bucket.open(self.folder + key)

    def get(
        self, key: str, file: DataFile | None = None, deep: bool = False, pins: Pins | None = None
    ) -> Path:
        def download(path: Path) -> None:
            with self.open(key) as stream, path.open("wb") as target:
                _prove(stream, file, target)

        def is_sound(copy: Path) -> bool:
            if not (file and deep):
                return file is None or copy.stat().st_size == file.size
            with copy.open("rb") as stream:
                return digest_stream(stream) == file.sha256

        return Cache().get(self.url(key), is_sound, download, pins)

    def check(self, key: str, file: DataFile, deep: bool) -> None:
        if deep:
            with self.open(key) as stream:
                _prove(stream, file)
        elif self.bucket.size(self.folder + key) != file.size:
            raise Damaged

    def delete(self, key: str) -> None:
        Cache().forget(self.url(key))  # First, since nothing comes back for an object that is gone.
        with suppress(FileNotFoundError):
            self.bucket.delete(self.folder + key)
        Cache().forget(self.url(key))  # A reader may have fetched it meanwhile.

    def list(self, prefix: str) -> Iterator[tuple[str, int]]:
        for listed in self.bucket.list(self.folder + prefix):
            yield listed.key.removeprefix(self.folder), listed.size


def open_store(url: str, base: Path) -> Store:
    """The store at a URL, or at a folder, which may be relative to `base`."""
    if url.startswith("file://"):
        path = unquote(urlsplit(url).path)
        return DiskStore(Path(path.lstrip("/") if os.name == "nt" else path))
    if "://" in url:
        bucket, folder = split_url(url)
        parts = [part for part in folder.split("/") if part]
        if {".", ".."} & set(parts) or "?" in folder:
            raise UsageError(f"A folder in {bucket.url} cannot have `?` in it, or be named `.` or `..`.")
        return ObjectStore(bucket, "".join(f"{part}/" for part in parts))
    return DiskStore(base / Path(url).expanduser())


def digest_stream(stream: IO[bytes], copy: IO[bytes] | None = None) -> str:
    """The SHA-256 of a stream, which is written to `copy` on the way."""
    hashed = hashlib.sha256()
    while chunk := stream.read(CHUNK):
        hashed.update(chunk)
        if copy:
            copy.write(chunk)
    return hashed.hexdigest()


def _prove(stream: IO[bytes], file: DataFile | None, copy: IO[bytes] | None = None) -> None:
    sha256 = digest_stream(stream, copy)
    if file and sha256 != file.sha256:
        raise Damaged
