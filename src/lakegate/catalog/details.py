"""Details files: the samples, profiles and quoted values that are kept out of the catalog.

A file holds one JSON record on each line. A transaction writes its own, and its rows point at their lines.
"""

import io
import logging
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, and_, bindparam, or_, select

from lakegate.catalog import schema
from lakegate.errors import StorageError
from lakegate.storage import Storage
from lakegate.units import DataFile, Packed

log = logging.getLogger("lakegate")

FOLDER = "data/details"
NO_DETAILS: dict[str, Any] = {"details_file": None, "details_line": None}
_FULL_SIZE = 1 << 19  # Reading one record costs its whole file.
_FILES, _PACKED, _PACKS = schema.files.c, schema.packed_files.c, schema.files.alias("packs")
_FILE = (
    select(*_FILES["sha256", "size"], *_PACKED["start", "length"], *_PACKS.c["location", "sha256", "size"])
    .select_from(schema.files)
    .outerjoin(schema.packed_files, and_(_PACKED.location == _FILES.location, ~_PACKED.is_dropped))
    .outerjoin(_PACKS, _PACKS.c.location == _PACKED.pack)
    .where(_FILES.location == bindparam("location"), _FILES.lost_time.is_(None))
    .where(or_(_FILES.deleted_time.is_(None), _PACKED.pack.is_not(None)))
)


class DetailsWriter:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._files: list[DataFile] = []
        self._location, self._lines, self._text = "", 0, io.BytesIO()

    def add(self, record: str) -> dict[str, Any]:
        """Take a record, and return the columns that point at it. It is durable only after `close`."""
        if self._text.tell() >= _FULL_SIZE:
            self._flush()
        if not self._lines:
            self._location, _ = self._storage.reserve(FOLDER, ".jsonl")
        self._text.write(f"{record}\n".encode())
        self._lines += 1
        return {"details_file": self._location, "details_line": self._lines - 1}

    def close(self) -> list[DataFile]:
        """Store what is left, and return all the files written."""
        self._flush()
        return self._files

    def _flush(self) -> None:
        if self._lines:
            self._text.seek(0)
            self._files.append(self._storage.fill(self._location, self._text))
            self._lines, self._text = 0, io.BytesIO()


class DetailsReader:
    def __init__(self, connection: Connection, storage: Storage, is_strict: bool) -> None:
        """If `is_strict`, a file that cannot be read is an error. Otherwise it is a warning."""
        self._connection = connection
        self._storage = storage.pinned()
        self._is_strict = is_strict
        self._lines: dict[str, list[bytes]] = {}

    def skip(self, locations: Iterable[str]) -> None:
        """Do without these files, which the caller knows to be lost."""
        self._lines |= {location: [] for location in locations}

    def get(self, location: str | None, line: int) -> bytes | None:
        """Return a record, or None if there is none or its file is lost or deleted."""
        lines = self.lines(location) if location else None
        return lines[line] if lines else None

    def lines(self, location: str) -> list[bytes]:
        if location not in self._lines:
            self._lines[location] = self._read(location)
        return self._lines[location]

    def _read(self, location: str) -> list[bytes]:
        if not (row := self._connection.execute(_FILE, {"location": location}).first()):
            return []
        sha256, size, start, length, *pack = row
        packed = None if start is None else Packed(DataFile(*pack), start, length)
        try:
            return self._storage.read(DataFile(location, sha256, size, packed=packed)).split(b"\n")
        except StorageError as error:
            if self._is_strict:
                raise
            log.warning("Samples and quoted values are left out: %s", error)
            return []
