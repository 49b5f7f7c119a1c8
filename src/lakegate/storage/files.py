"""A lake's files: written under fresh names, checksummed, and read from whichever copy is sound."""

import hashlib
import io
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from lakegate.errors import DamagedError, StorageError, redact
from lakegate.project import Project
from lakegate.storage import packs
from lakegate.storage.cache import Cache, Pins, unpacked_url
from lakegate.storage.stores import CHUNK, Damaged, DiskStore, Store, open_store
from lakegate.storage.syncs import replacing, sync_folder
from lakegate.units import DataFile, Location, Packed, new_id

log = logging.getLogger("lakegate")

_TRANSFERS = 8
_MISSING, _DAMAGED = "is missing", "is damaged"
_TRY_AGAIN = "Nothing is lost; mend that and run again."
_REBUILD = "Restore it from a backup, or have `lakegate verify --repair` rebuild it from its sources."
_RESTORE = "Restore it from a backup, or recall its delivery; `lakegate verify` lists all that is damaged."
FOLDERS = ("raw", "data", "files")
"""The folders of a store that hold units. `gc` looks nowhere else."""
OWNER_FILE = "owner.json"
# Nothing deeper: that would be a replica, an export or another lake that someone has put inside this one.
GENERATED_NAME = re.compile(
    r"(raw|data|files)/([^/]+/)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(\.pack)?(\.\w+)?"
)
_METADATA = re.compile(
    r"owner\.json|data/[^/]+/_delta_log/.*|exports/(iceberg/.*|lake\.duckdb|contract\.odcs\.yaml)"
)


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


def _hashing(stream: IO[bytes], update: Callable[[bytes], None]) -> Iterator[bytes]:
    """Yield a stream's chunks. Each but the first is hashed on another core while the caller has it."""
    chunk = stream.read(CHUNK)
    update(chunk)
    yield chunk
    if chunk := chunk and stream.read(CHUNK):
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as hasher:
            while chunk:
                hashing = hasher.submit(update, chunk)
                yield chunk
                chunk = stream.read(CHUNK)
                hashing.result()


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
    verified: set[str] = field(default_factory=set)
    """The locations whose checksums have been proved, so that each is read once."""
    find_packed: Callable[[str], Packed | None] | None = field(default=None, compare=False)
    """Asks the catalog where a file lies now, when it is not where its reader thought."""

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"find_packed": None}  # A task on another machine has no catalog.

    @property
    def is_on_disk(self) -> bool:
        return isinstance(self.store, DiskStore)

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
        with self.writing(location):
            return location, store.draft(key)

    def keep(self, location: str, rows: int = 0, sha256: str | None = None) -> DataFile:
        store, key = self._find(location)
        with self.writing(location):
            path = store.draft(key)
            file = DataFile(location, sha256 or checksum(path), path.stat().st_size, rows)
            if not self.scratch:
                store.put(key)
        self.verified.add(location)
        return file

    def receive(self, stream: IO[bytes], folder: str, suffix: str = "") -> DataFile:
        """Store a stream's bytes exactly."""
        return self.fill(self.reserve(folder, suffix)[0], stream)

    def fill(self, location: str, stream: IO[bytes]) -> DataFile:
        """Store a stream's bytes at a reserved location. If reading fails, its own error is raised."""
        store, key = self._find(location)
        with self.writing(location):
            draft, hashed = store.draft(key), hashlib.sha256()
            draft.write_bytes(b"")
        try:
            for chunk in _hashing(stream, hashed.update):
                with self.writing(location), draft.open("ab") as target:
                    target.write(chunk)
        except Exception:
            with suppress(OSError):
                draft.unlink()
            raise
        return self.keep(location, sha256=hashed.hexdigest())

    def read_text(self, key: str) -> str | None:
        """Return the text of a small file that may change, or None if there is none."""
        try:
            with self.store.open(key) as stream:
                return stream.read().decode(errors="replace")
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StorageError(f"{self.url(key)} {_problem(error)}. {_TRY_AGAIN}") from error

    def write_text(self, key: str, text: str) -> str:
        """Replace a small file in one step, and return its URL."""
        with self.writing(key):
            with replacing(self.store.draft(key)) as draft:
                draft.write_bytes(text.encode())
            self.store.put(key)
        return self.url(key)

    def replicate(self, file: DataFile, url: str) -> str:
        """Copy a file or its pack into the folder or bucket at `url`, prove it, and return its location."""
        store, file = open_store(url, self.base), file.stored
        copy = store.url(file.location)
        if copy == self.store.url(file.location):
            raise StorageError(f"{redact(url)} is the lake's own storage. Name another folder or bucket.")
        reader = self.pinned()
        source = reader.fetch(file)
        with self.writing(copy):
            if source != (draft := store.draft(file.location)):
                shutil.copyfile(source, draft)
                store.put(file.location)
        if problem := self.inspect(copy, file):
            raise StorageError(f"The copy at {copy} {problem}. Run `lakegate verify` to check the original.")
        return copy

    def locations(self, file: DataFile) -> list[Location]:
        """Every copy of a file or of its pack, the preferred first."""
        file = file.stored
        copies = [Location(self.url(file.location)), *self.replicas.get(file.location, ())]
        return sorted(copies, key=lambda copy: -len(copy.labels.items() & self.prefer.items()))

    def url(self, location: str) -> str:
        store, key = self._find(location)
        return store.url(key)

    def fetch(self, file: DataFile) -> Path:
        """Return a local path to a sound copy of the file. Raises DamagedError if there is none."""
        try:
            return self._fetch(file)
        except DamagedError:
            packed = self.find_packed(file.location) if self.find_packed else None
            if packed is None or packed == file.packed:
                raise
            return self._fetch(file.at(packed))

    def read(self, file: DataFile) -> bytes:
        """Return a small file's bytes, leaving no unpacked copy. Raises DamagedError if it is not sound."""
        if not file.packed or packs.holds_rows(file.stored.location):
            return self._fetch(file).read_bytes()
        buffer = io.BytesIO()
        self._unpack_bytes(file, file.packed, buffer)
        return buffer.getvalue()

    def prove(self, file: DataFile) -> Path:
        """Return a local path to the file or its pack, in which the file is sound; or raise DamagedError."""
        if file.packed and not packs.holds_rows(file.stored.location):
            return self._unpack_bytes(file, file.packed, None)
        return self._fetch(file.stored)

    def _fetch(self, file: DataFile) -> Path:
        if file.packed:
            return self._fetch_packed(file, file.packed)
        must_prove = file.location in self.replicas or file.location not in self.verified
        path = self._from_any_copy(file, lambda store, key: store.get(key, file, must_prove, self.pins))
        self.verified.add(file.location)
        return path

    def _fetch_packed(self, file: DataFile, packed: Packed) -> Path:
        """Unpack a file into the cache, unless it is there."""
        has_rows = packs.holds_rows(packed.pack.location)
        url = unpacked_url(self.url(packed.pack.location), file.location)

        def is_sound(copy: Path) -> bool:
            return has_rows or url in self.verified or checksum(copy) == file.sha256

        def unpack(path: Path) -> None:
            if has_rows:
                packs.unpack_rows(self._fetch(packed.pack), packed, path)
            else:
                with path.open("wb") as target:
                    self._unpack_bytes(file, packed, target)

        try:
            path = Cache().get(url, is_sound, unpack, self.pins)
        except OSError as error:
            raise write_error(f"a copy of {file.location} to the cache", _cause(error)) from error
        self.verified.add(url)
        return path

    def _unpack_bytes(self, file: DataFile, packed: Packed, target: IO[bytes] | None) -> Path:
        """Returns the pack's path. The file's own checksum is the proof, so damage beside it is no loss."""

        def unpack(pack: Path) -> Path:
            if target:
                target.seek(0)
                target.truncate()
            packs.unpack_bytes(pack, packed, file, target)
            return pack

        def attempt(store: Store, key: str) -> Path:
            try:
                return unpack(store.get(key, pins=self.pins))
            except Damaged:  # It may be only the cache's copy of the pack that is.
                return unpack(store.get(key, packed.pack, True, self.pins))

        return self._from_any_copy(file, attempt)

    def _from_any_copy(self, file: DataFile, attempt: Callable[[Store, str], Path]) -> Path:
        """Return what the first copy gives that is sound."""
        first = file.stored.location
        errors: dict[str, OSError] = {}
        for location in [copy.url for copy in self.locations(file)] if first in self.replicas else [first]:
            try:
                result = attempt(*self._find(location))
            except OSError as error:
                errors[self.url(location)] = error
                continue
            if errors:
                log.warning("%s; reading %s instead.", _problems(errors), location)
            return result
        if not all(isinstance(error, FileNotFoundError | Damaged) for error in errors.values()):
            raise StorageError(f"{_problems(errors)}. {_TRY_AGAIN}")
        cure = _REBUILD if is_derived(file.location) else _RESTORE
        raise DamagedError(f"{_problems(errors)}. {cure}", file.location)

    def prefetch(self, files: Sequence[DataFile]) -> None:
        """Download, or checksum, side by side what is about to be fetched one by one."""
        files = list({file.stored.location: file.stored for file in files}.values())
        if self.is_on_disk:
            files = [file for file in files if file.size > CHUNK and file.location not in self.verified]
        if len(files) > 1:
            for_each(self.fetch, [file for file in files if file.location not in self.replicas])

    def trust(self, files: Iterable[DataFile]) -> None:
        """Spare these files their checksums, for a reader that publishes nothing and reads only parts."""
        self.verified.update(file.stored.location for file in files)

    def is_lost(self, file: DataFile, deep: bool = True) -> bool:
        """Whether every copy of a file is missing or damaged. One that cannot be read for now is neither."""
        if deep and file.packed and not packs.holds_rows(file.stored.location):
            try:
                self.prove(file)
            except StorageError as error:
                return isinstance(error, DamagedError)
            return False
        return all(
            self.inspect(copy.url, file, deep) in (_MISSING, _DAMAGED) for copy in self.locations(file)
        )

    def inspect(self, location: str, file: DataFile, deep: bool = True) -> str | None:
        """What is wrong with a copy of a file or its pack, if anything. It asks the store, not a cache."""
        store, key = self._find(file.stored.location if location == file.location else location)
        try:
            store.check(key, file.stored, deep)
        except OSError as error:
            return _problem(error)
        return None

    def delete(self, location: str) -> None:
        """Delete a file with its cached copy; and for a pack, all that was unpacked from it here."""
        store, key = self._find(location)
        with self.writing(location):
            if packs.is_pack(location):
                Cache().forget_unpacked(self.url(location))
            store.delete(key)

    def sync_deletions(self, locations: Iterable[str]) -> None:
        """See that no power cut brings back a file that was deleted at or beside these locations."""
        for location in {os.path.dirname(location): location for location in locations}.values():
            if "://" not in (url := self.url(location)):
                with self.writing(location), suppress(FileNotFoundError):
                    sync_folder(Path(url).parent)

    def forget(self, file: DataFile) -> None:
        """Delete the copy of a packed file that was unpacked here, if there is one."""
        with self.writing(file.location):
            Cache().forget(unpacked_url(self.url(file.stored.location), file.location))

    def discard(self, files: Sequence[DataFile]) -> None:
        """Delete files that the catalog never named. One left behind is only work for `gc`."""
        for file in files:
            with suppress(StorageError):
                self.delete(file.location)

    def stored(self, folders: Sequence[str] = FOLDERS, with_metadata: bool = False) -> dict[str, int]:
        """Return every location in the lake's own store, with its size; exports' metadata only if asked."""
        try:
            listed = (entry for folder in folders for entry in self.store.list(folder))
            return {key: size for key, size in listed if with_metadata or not _METADATA.fullmatch(key)}
        except OSError as error:
            raise StorageError(f"{self.store.url('')} cannot be listed: {_cause(error)}.") from error

    def folder_stamps(self) -> dict[str, str]:
        """For each folder of derived files on disk: a stamp that changes when a file comes or goes."""
        with suppress(OSError):
            if self.is_on_disk:
                with os.scandir(self.url("data")) as entries:
                    return {
                        f"data/{entry.name}": str(entry.stat().st_mtime_ns)
                        for entry in entries
                        if entry.is_dir()
                    }
        return {}

    def holds(self, url: str) -> bool:
        """Whether the file at an absolute path or URL is one of the lake's own, a replica or an export."""
        root, url = _resolved(self.url("")).rstrip("/") + "/", _resolved(url)
        key = url.removeprefix(root)
        if url.startswith(root) and (GENERATED_NAME.fullmatch(key) or _METADATA.fullmatch(key)):
            return True
        copies = self.replicas.get("/".join(url.split("/")[-3:]), ())
        return any(_resolved(copy.url) == url for copy in copies)

    def _find(self, location: str) -> tuple[Store, str]:
        if "://" in location:
            folder, _, key = location.rpartition("/")
            return open_store(folder, self.base), key
        if os.path.isabs(location):
            return DiskStore(Path(location).parent), Path(location).name
        return self.store, location

    @contextmanager
    def writing(self, location: str) -> Iterator[None]:
        """Turn an OSError in the block into a StorageError that names the location."""
        try:
            yield
        except OSError as error:
            raise write_error(self.url(location), _cause(error)) from error


def is_derived(location: str) -> bool:
    """Whether a file was made by Lakegate, rather than received."""
    return location.startswith("data/")


def write_error(where: str, cause: str) -> StorageError:
    return StorageError(f"Could not write {where}: {cause}. {_TRY_AGAIN}")


def for_each(transfer: Callable[[DataFile], object], files: Sequence[DataFile]) -> None:
    """Several at a time, since a transfer mostly waits. The first failure ends it."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(_TRANSFERS)
    try:
        list(pool.map(transfer, files))
    finally:
        pool.shutdown(cancel_futures=True)


def _resolved(url: str) -> str:
    return url if "://" in url else Path(url).resolve().as_posix()


def _problems(errors: Mapping[str, OSError]) -> str:
    return "; ".join(f"{url} {_problem(error)}" for url, error in errors.items())


def _problem(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return _MISSING
    return _DAMAGED if isinstance(error, Damaged) else f"cannot be read ({_cause(error)})"


def _cause(error: OSError) -> str:
    return redact(error.strerror or str(error))


def open_storage(project: Project) -> Storage:
    settings = project.settings
    return Storage(open_store(settings.storage or "lake", project.root), project.root, settings.prefer)
