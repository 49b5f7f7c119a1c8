"""Finding the files that a feed's globs match."""

import glob
import hashlib
import os
import re
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from lakegate.errors import UsageError, redact

# What editors, browsers and transfer tools write while the real file is on its way.
_TEMPORARY = re.compile(
    r"(^|/)(\.|~\$|__MACOSX/)|(\.(part|partial|filepart|crdownload|download|tmp|temp|swp)|~)$"
    r"|(^|/)(thumbs\.db|desktop\.ini|_SUCCESS)$",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Incoming:
    """A file on offer."""

    name: str
    """Its path below the glob's fixed part."""
    open: Callable[[], IO[bytes]]
    path: str = ""
    """Where it lies, as the glob spells it; empty if it was handed over directly."""
    stamp: str = ""
    """Changes whenever the bytes may have."""
    modified: float = 0.0


def list_inbox(root: Path, patterns: Sequence[str]) -> list[Incoming]:
    found: dict[str, Incoming] = {}
    for pattern in patterns:
        if "://" in pattern:
            raise UsageError(f"{redact(pattern)} is not a kind of storage that Lakegate can use.")
        for incoming in _on_disk(root, os.path.expanduser(pattern)):
            if not _TEMPORARY.search(incoming.name):
                found.setdefault(incoming.path, incoming)
    return sorted(found.values(), key=lambda each: (each.name, each.path))


def local_file(path: Path, name: str | None = None) -> Incoming:
    """A file that someone names directly."""
    if path.is_dir() or not path.exists():
        raise UsageError(f"There is no file {path}.")
    if not os.access(path, os.R_OK):
        raise UsageError(f"{path} cannot be opened; check its permissions.")
    return Incoming(name or _printable(path.name), partial(_open, str(path)))


def checksum_of(incoming: Incoming) -> str:
    hashed = hashlib.sha256()
    with incoming.open() as stream:
        while chunk := stream.read(1 << 20):
            hashed.update(chunk)
    return hashed.hexdigest()


def split_glob(pattern: str) -> tuple[str, str]:
    """A glob's fixed folder, with its trailing slash, and the rest."""
    wildcard = re.search(r"[*?\[]", pattern)
    cut = pattern.rfind("/", 0, wildcard.start() if wildcard else None) + 1
    return pattern[:cut], pattern[cut:]


def _on_disk(root: Path, pattern: str) -> list[Incoming]:
    fixed, rest = split_glob(pattern.replace(os.sep, "/"))
    folder = os.path.join(root, fixed)
    found = []
    for match in glob.glob(rest or "*", root_dir=folder, recursive=True):
        path = os.path.join(folder, match)
        try:
            facts = os.stat(path)
        except OSError:
            continue  # Gone since it was listed, or a link to nothing.
        if stat.S_ISREG(facts.st_mode):
            name = _printable(match.replace(os.sep, "/"))
            # ctime catches a copy that keeps the old size and modification time.
            stamp = f"{facts.st_size}:{facts.st_mtime_ns}:{facts.st_ctime_ns}"
            found.append(Incoming(name, partial(_open, path), fixed + name, stamp, facts.st_mtime))
    return found


def _open(path: str) -> IO[bytes]:
    return open(path, "rb")


def _printable(name: str) -> str:
    """A file name need not be valid UTF-8, but the catalog's text must be."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
