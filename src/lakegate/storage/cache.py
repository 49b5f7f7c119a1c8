"""Local copies of stored objects, shared by all of one user's processes.

Objects never change, so a copy is never stale. Copies appear by rename and are read through hard
links, so no process needs a lock, and none can lose a file to another's eviction.
"""

import hashlib
import os
import shutil
import stat
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from lakegate.errors import UsageError
from lakegate.project.cache_folder import cache_folder
from lakegate.project.fields import parse_size
from lakegate.storage.syncs import sync_file, sync_folder
from lakegate.units import new_id

_DEFAULT_SIZE = "10GB"
_ABANDONED_SECONDS = 24 * 3600
# Sweeping lists the whole cache, so it waits until this share of the limit has been added.
_SLACK = 0.1
_INSIDE = "\0"

_added: dict[Path, int] = {}
_counting = threading.Lock()


class Pins:
    """The cached files that one reader is using. They stay on disk for as long as this object lives."""

    def __init__(self) -> None:
        self._name = new_id()
        self._folders: set[Path] = set()

    def folder(self, parent: Path) -> Path:
        folder = parent / self._name
        if folder not in self._folders:
            folder.mkdir(exist_ok=True)
            self._folders.add(folder)
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder


class Cache:
    def __init__(self) -> None:
        root = cache_folder()
        self._copies, self._work = root / "copies", root / "work"
        self._copies.mkdir(exist_ok=True)
        self._work.mkdir(exist_ok=True)
        try:
            self._limit = parse_size(os.environ.get("LAKEGATE_CACHE_SIZE") or _DEFAULT_SIZE)
        except ValueError as error:
            raise UsageError(f"LAKEGATE_CACHE_SIZE: {error}.") from None

    def draft(self, url: str) -> Path:
        return self._work / f"{os.getpid()}-{_name(url)}"

    def get(
        self, url: str, is_sound: Callable[[Path], bool], download: Callable[[Path], None], pins: Pins | None
    ) -> Path:
        """A path that holds the object. Without `pins`, it lasts until it is the least recently used."""
        copy = self._copies / _name(url)
        path = pins.folder(self._work) / copy.name if pins else copy
        with suppress(FileNotFoundError):
            if not path.exists():
                _link(copy, path)
            if is_sound(path):
                os.utime(path)
                return path
            path.unlink()
        draft = self._work / new_id()
        try:
            download(draft)
            if pins:
                _link(draft, path)
            self.add(url, draft)
        finally:
            draft.unlink(missing_ok=True)
        return path

    def add(self, url: str, draft: Path) -> None:
        sync_file(draft)  # Or a power cut could leave the right size with the wrong bytes.
        if self._is_sweep_due(size := draft.stat().st_size):
            self._sweep(room=int(self._limit * (1 - _SLACK)) - size)
        with suppress(PermissionError):  # Windows: another process has the same copy open.
            draft.replace(self._copies / _name(url))

    def forget(self, url: str) -> None:
        _delete_for_good([self._copies / _name(url)])

    def forget_unpacked(self, pack_url: str) -> None:
        """Delete the copies of all that was unpacked from a pack, those in use too."""
        pattern = f"{_hashed(pack_url)}-*"
        _delete_for_good(self._copies.glob(pattern))
        for folder, facts in _entries(self._work):
            with suppress(FileNotFoundError):  # Its reader has just finished.
                _delete_for_good(folder.glob(pattern) if stat.S_ISDIR(facts.st_mode) else ())

    def _is_sweep_due(self, size: int) -> bool:
        with _counting:
            added = _added.get(self._copies, self._limit) + size
            is_due = added > self._limit * _SLACK
            _added[self._copies] = 0 if is_due else added
        return is_due

    def _sweep(self, room: int) -> None:
        """Keep the most recently used copies that fit, and clear up after processes that died."""
        for path, facts in sorted(_entries(self._copies), key=lambda entry: -entry[1].st_mtime):
            room -= facts.st_size
            if room < 0:
                with suppress(OSError):
                    path.unlink()
        for path, facts in _entries(self._work):
            if time.time() - facts.st_mtime > _ABANDONED_SECONDS:
                with suppress(OSError):
                    shutil.rmtree(path) if stat.S_ISDIR(facts.st_mode) else path.unlink()


def unpacked_url(pack_url: str, location: str) -> str:
    """Return what the cache knows a file by that was unpacked from a pack."""
    return f"{pack_url}{_INSIDE}{location}"


def _name(url: str) -> str:
    return "-".join(map(_hashed, url.split(_INSIDE))) + PurePosixPath(url).suffix


def _hashed(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()[:40]


def _delete_for_good(paths: Iterable[Path]) -> None:
    """A copy may hold erased records, so a failure is raised."""
    folders = set()
    for path in list(paths):
        with suppress(FileNotFoundError, PermissionError):  # Windows: another process has the copy open.
            path.unlink()
            folders.add(path.parent)
    for folder in folders:
        sync_folder(folder)


def _entries(folder: Path) -> list[tuple[Path, os.stat_result]]:
    found = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            found.append((path, path.stat()))
    return found


def _link(source: Path, target: Path) -> None:
    with suppress(FileExistsError):
        os.link(source, target)
