"""Making changes to a disk outlast a power cut: bytes need their file synced, and names their folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def make_folder(folder: Path) -> None:
    """Create a folder and its parents for good. An empty one may be from a writer that died doing so."""
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        if any(entries):
            return
    make_folder(folder.parent)
    folder.mkdir(exist_ok=True)
    with suppress(PermissionError):  # Someone else made it, in a folder that only they may read.
        sync_folder(folder.parent)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` in one step when the block ends."""
    draft = path.with_name(f".{path.name}.tmp")
    make_folder(draft.parent)
    draft.unlink(missing_ok=True)
    try:
        yield draft
        sync_file(draft)
        draft.replace(path)
        sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def sync_file(path: Path) -> None:
    _sync(path, os.O_RDWR)


def sync_folder(folder: Path) -> None:
    if os.name != "nt":  # Windows cannot open a folder; NTFS journals its entries.
        _sync(folder, os.O_RDONLY)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
