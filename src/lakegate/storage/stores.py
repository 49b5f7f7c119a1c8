"""Stores: places that hold files under keys."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

from lakegate.errors import UsageError, redact


class Store(Protocol):
    """Files are written once, under fresh keys. Failures are raised as OSError."""

    def url(self, key: str) -> str:
        """The absolute path or URL of a key, free of credentials."""

    def draft(self, key: str) -> Path:
        """A local path at which to write the file that `put` will then keep."""

    def put(self, key: str) -> None:
        """Make the draft durable."""

    def get(self, key: str) -> Path:
        """A local path that holds the file."""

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
        _make_folder(path.parent)
        return path

    def put(self, key: str) -> None:
        path = self._root / key
        _sync(path, os.O_RDWR)
        _sync_folder(path.parent)

    def get(self, key: str) -> Path:
        return self._root / key

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def list(self, prefix: str) -> Iterator[tuple[str, int]]:
        for path in (self._root / prefix).rglob("*"):
            if path.is_file():
                yield path.relative_to(self._root).as_posix(), path.stat().st_size


def open_store(url: str, base: Path) -> Store:
    """The store at a URL, or at a folder, which may be relative to `base`."""
    if url.startswith("file://"):
        path = unquote(urlsplit(url).path)
        return DiskStore(Path(path.lstrip("/") if os.name == "nt" else path))
    if "://" in url:
        raise UsageError(f"{redact(url)} is not a kind of storage that Lakegate can use.")
    return DiskStore(base / Path(url).expanduser())


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    if os.name != "nt":  # Windows cannot open a folder; NTFS journals its entries.
        _sync(folder, os.O_RDONLY)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
