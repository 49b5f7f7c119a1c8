"""Temporary folders for rows. Each is locked while in use, which tells it from one that a kill has left."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lakegate.storage.syncs import sync_folder

_PREFIX = "lakegate-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private folder, which is then deleted."""
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    with ExitStack() as stack:
        with suppress(OSError):  # Where this cannot lock, nobody can, so nobody takes it for abandoned.
            stack.enter_context(_locked(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def delete_abandoned_scratch() -> None:
    """Delete this user's folders that no process has locked. Raises OSError if one cannot be deleted."""
    parent = Path(tempfile.gettempdir())
    for folder in parent.glob(f"{_PREFIX}*"):
        with ExitStack() as stack:
            try:
                if folder.is_symlink() or not any(folder.iterdir()):
                    continue  # An empty one may be about to be locked.
                stack.enter_context(_locked(folder))
            except OSError:
                continue
            with suppress(FileNotFoundError):  # Its owner has just finished with it.
                shutil.rmtree(folder)
    sync_folder(parent)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Raises OSError unless the folder is this user's, and can be locked at once."""
    if sys.platform == "win32" or folder.stat().st_uid != os.geteuid():
        raise PermissionError
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
