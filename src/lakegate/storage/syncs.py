"""Making changes to a disk outlast a power cut: bytes need their file synced, and names their folder."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def make_folder(folder: Path) -> None:
    """Create a folder and its parents for good. An empty one may be from a writer that died doing so."""
    try:
        with os.scandir(folder) as entries:
            if any(entries):
                return
    except PermissionError:
        return  # It is someone else's, and writing there will tell whether that is allowed.
    except (FileNotFoundError, NotADirectoryError):
        pass
    make_folder(parent := folder.absolute().parent)
    folder.mkdir(exist_ok=True)
    sync_folder(parent)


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
    """Do nothing where it cannot be done: on Windows, on some shares, or without the right to read it."""
    try:
        _sync(folder, os.O_RDONLY)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL):
            raise


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
