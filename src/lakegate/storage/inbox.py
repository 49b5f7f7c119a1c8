"""Finding the files that a feed's globs match."""

import glob
import os
import re
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import IO

from lakegate.errors import StorageError, UsageError
from lakegate.storage.buckets import split_url
from lakegate.storage.stores import digest_stream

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
        for incoming in (
            _in_bucket(pattern) if "://" in pattern else _on_disk(root, os.path.expanduser(pattern))
        ):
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
    with incoming.open() as stream:
        return digest_stream(stream)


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


def _in_bucket(pattern: str) -> list[Incoming]:
    bucket, keys = split_url(pattern)
    fixed, rest = split_glob(keys)
    parts = (rest or "*").split("/")
    try:
        listed = list(bucket.list(fixed, deep=len(parts) > 1 or "**" in parts))
    except OSError as error:
        raise StorageError(f"{bucket.url}/{fixed} cannot be listed: {error.strerror}.") from error
    # Consoles mark a folder with an empty object.
    folders = {fixed.rstrip("/"), *(each.key.rpartition("/")[0] for each in listed)}
    return [
        Incoming(
            name,
            partial(bucket.open, each.key),
            f"{bucket.url}/{each.key}",
            f"{each.size}:{each.version}",
            each.modified,
        )
        for each in listed
        if (each.size or each.key not in folders)
        and _matches((name := each.key.removeprefix(fixed)).split("/"), parts)
    ]


def _matches(names: Sequence[str], parts: Sequence[str]) -> bool:
    """Whether a path fits a glob, folder by folder, as it would on disk."""
    if not parts or not names:
        return not parts and not names
    if parts[0] == "**":
        return len(parts) == 1 or any(_matches(names[skip:], parts[1:]) for skip in range(len(names)))
    return fnmatchcase(names[0], parts[0]) and _matches(names[1:], parts[1:])


def _open(path: str) -> IO[bytes]:
    return open(path, "rb")


def _printable(name: str) -> str:
    """A file name need not be valid UTF-8, but the catalog's text must be."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
