"""Which files lie in packs, and where.

A packed file keeps its location as its name, so no unit or record changes. Its row of `files` goes on
describing its own copy, which is retired and in time deleted.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from typing import Any, TypeVar

from sqlalchemy import Connection, bindparam, exists, func, select

from lakegate.catalog import schema
from lakegate.catalog.codec import FILE_COLUMNS, chunks, file_row
from lakegate.units import DataFile, Location, Packed, files_in

T = TypeVar("T")

_FILES, _PACKED = schema.files.c, schema.packed_files.c
_IS_KEPT = ~_PACKED.is_dropped
IS_PACKED = exists().where(_PACKED.location == _FILES.location, _IS_KEPT)
"""The condition for the rows of `files` that a pack holds."""
_DESCRIBED = select(*FILE_COLUMNS)
_PLACES = select(*_PACKED["location", "pack", "start", "length"]).where(_IS_KEPT)
_SOME_PLACES = _PLACES.where(_PACKED.location.in_(bindparam("locations", expanding=True)))


@dataclass(frozen=True)
class PackTotals:
    pack: DataFile
    files: int
    size: int
    """Of those files, before they were packed."""


def has_packs(connection: Connection) -> bool:
    return connection.execute(select(_PACKED.location).limit(1)).first() is not None


def places(connection: Connection, locations: Collection[str] | None = None) -> dict[str, Packed]:
    """Return, by location, where those of these files lie that are packed; or all that are."""
    if locations is None:
        rows = list(connection.execute(_PLACES))
    else:
        found = (connection.execute(_SOME_PLACES, {"locations": chunk}).all() for chunk in chunks(locations))
        rows = list(chain.from_iterable(found))
    packs = {
        row.location: DataFile(*row)
        for chunk in chunks({pack for _, pack, _, _ in rows})
        for row in connection.execute(_DESCRIBED.where(_FILES.location.in_(chunk)))
    }
    return {location: Packed(packs[pack], start, length) for location, pack, start, length in rows}


def placed(connection: Connection, values: Sequence[T]) -> list[T]:
    """Return the values with each packed file in them told where it lies."""
    found = places(connection, {file.location for file in files_in(list(values))})
    return [_with_places(value, found) for value in values] if found else list(values)


def _with_places(value: Any, found: Mapping[str, Packed]) -> Any:
    if isinstance(value, DataFile):
        return value.at(found[value.location]) if value.location in found else value
    if isinstance(value, list | tuple):
        items = [item if isinstance(item, str) else _with_places(item, found) for item in value]
        return value if all(new is old for new, old in zip(items, value, strict=True)) else type(value)(items)
    fields = {name: getattr(value, name) for name in getattr(value, "__dataclass_fields__", ())}
    changed = {name: new for name, old in fields.items() if (new := _with_places(old, found)) is not old}
    return replace(value, **changed) if changed else value


def contents(connection: Connection, packs: Collection[str]) -> list[DataFile]:
    """Return the files that these packs hold, in the order in which they lie there."""
    query = _DESCRIBED.where(_FILES.location == _PACKED.location, _IS_KEPT)
    query = query.order_by(_PACKED.pack, _PACKED.start)
    rows = (
        row for chunk in chunks(packs) for row in connection.execute(query.where(_PACKED.pack.in_(chunk)))
    )
    return placed(connection, [DataFile(*row) for row in rows])


def totals(connection: Connection) -> list[PackTotals]:
    """Return every pack that is in use, with how much it holds."""
    held = select(_PACKED.pack, func.count().label("files"), func.sum(_FILES.size).label("held"))
    sums = held.where(_FILES.location == _PACKED.location, _IS_KEPT).group_by(_PACKED.pack).subquery().c
    rows = connection.execute(
        _DESCRIBED.add_columns(sums.files, sums.held).where(_FILES.location == sums.pack)
    )
    return [PackTotals(DataFile(*pack), files, int(size)) for *pack, files, size in rows]


def dropped_lengths(connection: Connection) -> dict[str, int]:
    """Return, for each pack that still holds files that were dropped, their rows or bytes."""
    lengths: dict[str, int] = {}
    for pack, length in connection.execute(select(_PACKED.pack, _PACKED.length).where(_PACKED.is_dropped)):
        lengths[pack] = lengths.get(pack, 0) + length
    return lengths


def announce(connection: Connection, location: str, replicas: Iterable[Location], time: datetime) -> None:
    """Record a pack that is about to be written as deleted, so that `gc` knows what a crash leaves of it."""
    connection.execute(schema.files.insert(), file_row(DataFile(location, "", 0)) | {"deleted_time": time})
    record_replicas(connection, location, replicas)


def record_replicas(connection: Connection, location: str, replicas: Iterable[Location]) -> None:
    for copy in replicas:
        row = {"location": location, "url": copy.url, "labels": json.dumps(dict(copy.labels))}
        connection.execute(schema.replicas.insert(), row)


def record(connection: Connection, pack: DataFile, moved: Mapping[str, Packed], time: datetime) -> None:
    """Move files, by location, into an announced pack. Their own copies and emptied packs are retired."""
    former = {packed.pack.location for packed in places(connection, moved).values()}
    written = file_row(pack) | {"deleted_time": None}
    connection.execute(schema.files.update().filter_by(location=pack.location).values(written))
    for locations in chunks(moved):
        connection.execute(schema.packed_files.delete().where(_PACKED.location.in_(locations)))
    rows = [
        {
            "location": location,
            "pack": pack.location,
            "start": at.start,
            "length": at.length,
            "is_dropped": False,
        }
        for location, at in moved.items()
    ]
    connection.execute(schema.packed_files.insert(), rows)
    _retire(connection, moved, time)
    _retire_emptied(connection, former, time)


def drop(connection: Connection, locations: Collection[str], time: datetime) -> None:
    """Give up those of these files that are packed. A pack that then holds no other is retired."""
    found = places(connection, locations)
    for chunk in chunks(found):
        connection.execute(
            schema.packed_files.update().where(_PACKED.location.in_(chunk)).values(is_dropped=True)
        )
    _retire_emptied(connection, {packed.pack.location for packed in found.values()}, time)


def _retire_emptied(connection: Connection, packs: Collection[str], time: datetime) -> None:
    for pack in packs:
        if not connection.scalar(select(exists().where(_PACKED.pack == pack, _IS_KEPT))):
            connection.execute(schema.packed_files.delete().filter_by(pack=pack))
            _retire(connection, [pack], time)


def _retire(connection: Connection, locations: Collection[str], time: datetime) -> None:
    for chunk in chunks(locations):
        in_use = schema.files.update().where(_FILES.location.in_(chunk), _FILES.retired_time.is_(None))
        connection.execute(in_use.values(retired_time=time))
