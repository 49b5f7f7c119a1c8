"""Moving what must last out of the files that it shares with what must not."""

from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import PurePosixPath

from sqlalchemy import Connection

from lakegate.catalog import Catalog, Writer, packed_files, retention
from lakegate.catalog.commit import apply
from lakegate.engine import Engine
from lakegate.errors import DamagedError
from lakegate.maintenance.packing import pack_bytes, pack_rows, replicas_of
from lakegate.storage import Storage, packs
from lakegate.units import Changes, DataFile, Location, Unit


def leave_behind(
    catalog: Catalog, writer: Writer, unit_ids: Collection[str], locations: Collection[str]
) -> None:
    """Record these units' files and those at `locations` as deleted, and move all else away from them.

    Afterwards every stored file that held any of them is deleted or retired in the catalog, and nothing
    needs such a file. It deletes nothing from storage, and does nothing more when called again.
    Raises DamagedError if something that must be moved cannot be read.
    """
    unit_ids = set(unit_ids)
    with catalog.read() as state:
        storage = state.storage
        doomed = {*locations, *(unit.file.location for unit in state.units_by_id(unit_ids))}
        stored = doomed - retention.gone_files(state, doomed)
        # An amendment is its file, so it goes with it.
        sharers = [
            unit
            for unit in retention.units_in(state, stored)
            if unit.id not in unit_ids and not (unit.kind == "bytes" and unit.batch)
        ]
    changes = Changes("erase", deleted=doomed)
    _give_own_files(storage, sharers, changes)

    def record(connection: Connection) -> None:
        packed_files.drop(connection, doomed, changes.time)
        apply(connection, catalog.storage, changes)
        retention.keep_used_files(connection)

    writer.transact(record)
    # Any pack with a dropped file: `gc` may have dropped one that the caller takes to be long gone.
    with catalog.read() as state:
        outdated = packed_files.dropped_lengths(state.connection)
        contents = [packed_files.contents(state.connection, [pack]) for pack in outdated]
    with closing(Engine(storage)) as engine:
        for files in contents:
            replicas = replicas_of(storage, files[0])
            if packs.holds_rows(files[0].stored.location):
                pack_rows(engine, writer, files, replicas)
            else:
                pack_bytes(storage, writer, files, replicas)


def salvage(catalog: Catalog, writer: Writer, locations: Collection[str]) -> None:
    """Move into new packs whatever can still be read of the packs of bytes at these locations."""
    for location in locations:
        if packs.is_pack(location) and not packs.holds_rows(location):
            with catalog.read() as state:
                storage, files = state.storage, packed_files.contents(state.connection, [location])
            if sound := [copy for file in files if (copy := _sound_copy(storage, file))]:
                pack_bytes(storage, writer, sound, replicas_of(storage, files[0]))


def _sound_copy(storage: Storage, file: DataFile) -> DataFile | None:
    """Return the file as its pack has it, or else its own copy, which lasts until `gc` deletes it."""
    for copy in (file, file.at(None)):
        with suppress(DamagedError):
            storage.prove(copy)
            return copy
    return None


def _give_own_files(storage: Storage, units: Sequence[Unit], changes: Changes) -> None:
    """Copy each unit's file, with its replicas, to a new location."""
    copies: dict[DataFile, DataFile] = {}
    for unit in units:
        file, reader = unit.file, storage.pinned()
        if file not in copies:
            location, _ = storage.reserve(file.folder, PurePosixPath(file.location).suffix)
            with reader.fetch(file).open("rb") as stream:
                copies[file] = replace(storage.fill(location, stream), rows=file.rows)
            for url, labels in replicas_of(storage, file):
                changes.replicas.append(
                    (location, Location(storage.replicate(copies[file], url), dict(labels)))
                )
        changes.repointed[unit.id] = copies[file]
