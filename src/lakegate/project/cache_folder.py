"""The folder on this machine for what can be fetched or computed again."""

import os
import stat
import tempfile
from pathlib import Path

from lakegate.errors import StorageError


def cache_folder() -> Path:
    """Whoever can write the cache can change what queries return, so it must be this user's alone."""
    user = os.getuid() if hasattr(os, "getuid") else None  # Windows gives each user a temporary folder.
    parent = Path(os.environ.get("LAKEGATE_CACHE_DIR") or tempfile.gettempdir()).expanduser().absolute()
    root = parent / ("lakegate-cache" if user is None else f"lakegate-cache-{user}")
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    facts = root.lstat()
    if user is not None and (not stat.S_ISDIR(facts.st_mode) or facts.st_uid != user or facts.st_mode & 0o77):
        raise StorageError(
            f"The cache {root} is not private to you. Delete it, or set LAKEGATE_CACHE_DIR to another folder."
        )
    return root
