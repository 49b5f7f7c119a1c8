"""A lake's files: written under fresh names, checksummed, and read from whichever copy is sound."""

import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from lakegate.errors import StorageError, redact
from lakegate.project import Project
from lakegate.storage.cache import Pins
from lakegate.storage.stores import CHUNK, Damaged, DiskStore, ObjectStore, Store, digest_stream, open_store
from lakegate.units import DataFile, Location, new_id

log = logging.getLogger("lakegate")

_TRANSFERS = 8
FOLDERS = ("raw", "data", "files")
"""The folders of a store that hold units. `gc` looks nowhere else."""


def checksum(path: Path, length: int | None = None) -> str:
    """The SHA-256 of a file, or of its first `length` bytes."""
    with path.open("rb") as stream:
        if length is None:
            return hashlib.file_digest(stream, "sha256").hexdigest()
        hashed = hashlib.sha256()
        while chunk := stream.read(min(CHUNK, length)):
            hashed.update(chunk)
            length -= len(chunk)
        return hashed.hexdigest()


@dataclass(frozen=True)
class Storage:
    """Serialisable, so that a task finds the same files on another machine."""

    store: Store
    base: Path
    """What relative replica locations are relative to."""
    prefer: Mapping[str, str] = field(default_factory=dict)
    replicas: Mapping[str, Sequence[Location]] = field(default_factory=dict)
    """Further copies of a file, by its first location."""
    scratch: Path | None = None
    """If set, new files go here and the lake is only read."""
    pins: Pins | None = None

    def pinned(self) -> "Storage":
        """The paths that this one fetches stay valid for as long as it lives, however full the cache."""
        return replace(self, pins=Pins())

    def in_scratch(self, folder: Path) -> "Storage":
        return replace(self, scratch=folder)

    def reserve(self, folder: str, suffix: str = ".parquet") -> tuple[str, Path]:
        """A fresh location, and the local path to write before calling `keep`."""
        location = f"{folder}/{new_id()}{suffix}"
        if self.scratch:
            location = str(self.scratch / location)
        store, key = self._find(location)
        with self._writing(location):
            return location, store.draft(key)

    def keep(self, location: str, rows: int = 0, sha256: str | None = None) -> DataFile:
        store, key = self._find(location)
        with self._writing(location):
            path = store.draft(key)
            file = DataFile(location, sha256 or checksum(path), path.stat().st_size, rows)
            if not self.scratch:
                store.put(key)
        return file

    def receive(self, stream: IO[bytes], folder: str, suffix: str = "") -> DataFile:
        """Store a stream's bytes exactly."""
        location, path = self.reserve(folder, suffix)
        with self._writing(location), path.open("wb") as target:
            sha256 = digest_stream(stream, target)
        return self.keep(location, sha256=sha256)

    def replicate(self, file: DataFile, url: str) -> str:
        """Copy a file into the folder or bucket at `url`, prove the copy, and return its location."""
        store = open_store(url, self.base)
        copy = store.url(file.location)
        if copy == self.store.url(file.location):
            raise StorageError(f"{redact(url)} is the lake's own storage. Name another folder or bucket.")
        reader = self.pinned()
        source = reader.fetch(file)
        with self._writing(copy):
            if source != (draft := store.draft(file.location)):
                shutil.copyfile(source, draft)
                store.put(file.location)
        if problem := self.inspect(copy, file):
            raise StorageError(f"The copy at {copy} {problem}. Run `lakegate verify` to check the original.")
        return copy

    def locations(self, file: DataFile) -> list[Location]:
        """Every copy of a file, the preferred first."""
        found = [Location(self.url(file.location)), *self.replicas.get(file.location, ())]
        return sorted(found, key=lambda each: -len(each.labels.items() & self.prefer.items()))

    def url(self, location: str) -> str:
        store, key = self._find(location)
        return store.url(key)

    def fetch(self, file: DataFile) -> Path:
        """A local path that holds the file. On disk, checksums are read only if there is a choice."""
        has_choice = file.location in self.replicas
        problems: list[str] = []
        advice = "Restore it from a backup; `lakegate verify` lists all that is damaged."
        for location in [each.url for each in self.locations(file)] if has_choice else [file.location]:
            store, key = self._find(location)
            try:
                path = store.get(key, file, has_choice, self.pins)
            except OSError as error:
                problems.append(f"{self.url(location)} {_problem(error)}")
                if not isinstance(error, FileNotFoundError | Damaged):
                    advice = "Nothing is lost; mend that and run again."
                continue
            if problems:
                log.warning("%s; reading %s instead.", "; ".join(problems), location)
            return path
        raise StorageError(f"{'; '.join(problems)}. {advice}")

    def prefetch(self, files: Sequence[DataFile]) -> None:
        """Download side by side what is about to be fetched one by one."""
        if len(files) > 1 and isinstance(self.store, ObjectStore):
            for_each(self.fetch, [file for file in files if file.location not in self.replicas])

    def inspect(self, location: str, file: DataFile, deep: bool = True) -> str | None:
        """What is wrong with one copy of a file, if anything. It asks the store, never a cache."""
        store, key = self._find(location)
        try:
            store.check(key, file, deep)
        except OSError as error:
            return _problem(error)
        return None

    def delete(self, location: str) -> None:
        store, key = self._find(location)
        with self._writing(location):
            store.delete(key)

    def discard(self, files: Sequence[DataFile]) -> None:
        """Delete files that the catalog never named. One left behind is only work for `gc`."""
        for file in files:
            with suppress(StorageError):
                self.delete(file.location)

    def stored(self) -> dict[str, int]:
        """Every location in the lake's own store, with its size. A Delta export's log is not the lake's."""
        try:
            listed = (each for folder in FOLDERS for each in self.store.list(folder))
            return {key: size for key, size in listed if key.split("/")[2:-1] != ["_delta_log"]}
        except OSError as error:
            raise StorageError(f"{self.store.url('')} cannot be listed: {_cause(error)}.") from error

    def _find(self, location: str) -> tuple[Store, str]:
        if "://" in location:
            folder, _, key = location.rpartition("/")
            return open_store(folder, self.base), key
        if os.path.isabs(location):
            return DiskStore(Path(location).parent), Path(location).name
        return self.store, location

    @contextmanager
    def _writing(self, location: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise write_error(self.url(location), _cause(error)) from error


def write_error(where: str, cause: str) -> StorageError:
    return StorageError(f"Could not write {where}: {cause}. Nothing is lost; mend that and run again.")


def for_each(transfer: Callable[[DataFile], object], files: Sequence[DataFile]) -> None:
    """Several at a time, since a transfer mostly waits. The first failure ends it."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(_TRANSFERS)
    try:
        list(pool.map(transfer, files))
    finally:
        pool.shutdown(cancel_futures=True)


def _problem(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "is missing"
    return "is damaged" if isinstance(error, Damaged) else f"cannot be read ({_cause(error)})"


def _cause(error: OSError) -> str:
    return redact(error.strerror or str(error))


def open_storage(project: Project) -> Storage:
    settings = project.settings
    return Storage(open_store(settings.storage or "lake", project.root), project.root, settings.prefer)
