"""Which stored files the catalog names, and which of them it still needs."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, and_, exists, func, or_, select

from lakegate.catalog import packed_files, schema
from lakegate.catalog.branches import pin_name
from lakegate.catalog.codec import FILE_COLUMNS, load
from lakegate.catalog.erasures import KEY_PIN
from lakegate.catalog.selects import select_units
from lakegate.catalog.state import LakeState
from lakegate.units import LIVE, MAIN, DataFile, GateResult, Unit, files_in

_FILES = schema.files.c
_HAS_OWN_COPY = and_(_FILES.deleted_time.is_(None), _FILES.lost_time.is_(None))
IS_STORED = or_(_HAS_OWN_COPY, packed_files.IS_PACKED)
"""The condition for the rows of `files` that can be fetched."""
_IS_BRANCH_PIN = schema.pins.c.sink.startswith(pin_name(""))
_SPANS, _BASE = schema.spans.c, schema.branches.c.base_commit
_ON_BRANCHES = select(_SPANS.unit_id).where(
    or_(_SPANS.branch != MAIN, exists().where(_SPANS.first_commit <= _BASE, _SPANS.end_commit > _BASE))
)


@dataclass(frozen=True)
class ReferencedFiles:
    """The files that a catalog expects to find in storage, on any branch."""

    files: dict[str, DataFile]
    """By location: all that have been neither deleted nor lost. Packs are here, and so is what they hold."""
    units: tuple[Unit, ...]
    """The published units, past ones too, that lie in those files. Oldest first."""
    sidecars: set[str]
    """The locations of deliveries' sidecars."""
    of_batches: dict[str, set[str]]
    """By location: the batches whose gate results need it. Many share a details file."""
    of_records: set[str]
    """The locations that checks, verdicts and the log point at."""
    pinned: set[str]
    """The locations that sinks need."""
    erasure_keys: set[str]
    """The location of the key to the erased values' hashes, once there is one."""
    gone: set[str]
    """The locations of deleted and lost files. Some may still be in storage."""

    @property
    def originals(self) -> list[DataFile]:
        """Deliveries' bytes and sidecars, and published files, which nothing can build again."""
        sidecars = (self.files[location] for location in sorted(self.sidecars & self.files.keys()))
        return [*sidecars, *(unit.file for unit in self.units if unit.kind in ("bytes", "file"))]

    @property
    def needed(self) -> dict[str, DataFile]:
        """By location: the files that a unit, record or erasure refers to, or the packs that hold them."""
        locations = {unit.file.location for unit in self.units}
        locations |= {*self.sidecars, *self.of_batches, *self.of_records, *self.erasure_keys}
        stored = (file.stored for location, file in self.files.items() if location in locations)
        return {file.location: file for file in stored}


def referenced_files(state: LakeState) -> ReferencedFiles:
    execute, scalars, time = state.connection.execute, state.connection.scalars, schema.units.c.published_time
    sidecar = schema.batches.c.sidecar
    pointers = [
        table.c.details_file for table in (schema.checks, schema.verdicts, schema.events, schema.task_results)
    ]
    of_batches: dict[str, set[str]] = {}
    for location, batch_id in gate_files(state):
        of_batches.setdefault(location, set()).add(batch_id)
    places = packed_files.places(state.connection)
    stored = execute(select(*FILE_COLUMNS).where(IS_STORED))
    return ReferencedFiles(
        files={
            name: DataFile(name, sha256, size, rows, places.get(name)) for name, sha256, size, rows in stored
        },
        units=tuple(
            state.to_units(execute(select_units().where(IS_STORED, time.is_not(None)).order_by(time)))
        ),
        sidecars={
            load(DataFile, text).location for text in scalars(select(sidecar).where(sidecar.is_not(None)))
        },
        of_batches=of_batches,
        of_records={
            location
            for column in (*pointers, schema.checks.c.evidence)
            for location in scalars(select(column).where(column.is_not(None)).distinct())
        },
        pinned=set(scalars(select(schema.pins.c.location))),
        erasure_keys=set(scalars(select(schema.pins.c.location).where(schema.pins.c.sink == KEY_PIN))),
        gone=set(scalars(select(_FILES.location).where(~IS_STORED))),
    )


def gate_files(state: LakeState) -> Iterator[tuple[str, str]]:
    """Yield the location of each file that a gate result needs, with its batch's id."""
    results, verdicts, units = schema.gate_results.c, schema.verdicts.c, schema.units.c
    # A recall can bring back any published batch's rows, and an approval a pending one's.
    needs_rows = verdicts.state.in_(LIVE)
    query = select(results.batch_id, results.result, results.evidence, results.details_file, needs_rows)
    query = query.where(verdicts.batch_id == results.batch_id, verdicts.gate_key == results.gate_key)
    for id, text, evidence, details, is_open in state.connection.execute(query):
        result = load(GateResult, text)
        files = files_in(result if is_open else result.quarantine)
        locations = (*(file.location for file in files), *json.loads(evidence), details)
        yield from ((location, id) for location in locations)
    accepted = select(schema.unit_files.c.location, units.batch_id).where(
        schema.unit_files.c.unit_id == units.id,
        verdicts.batch_id == units.batch_id,
        verdicts.gate_key == units.gate_key,
        needs_rows,
    )
    yield from state.connection.execute(accepted)


def expired(state: LakeState, referenced: ReferencedFiles, since: datetime) -> set[str]:
    """Return the locations that no table has read after `since`, and that nothing else needs."""
    spans, commits, scalars = schema.spans.c, schema.commits.c, state.connection.scalars
    recent = select(spans.unit_id).outerjoin(schema.commits, commits.id == spans.end_commit)
    recent_units = set(scalars(recent.where(or_(spans.end_commit.is_(None), commits.time > since))))
    kept = {unit.file.location for unit in referenced.units if unit.id in recent_units}
    kept |= {file.location for file in referenced.originals}
    kept |= set(
        scalars(select(schema.unit_files.c.location).where(schema.unit_files.c.unit_id.in_(_ON_BRANCHES)))
    )
    kept |= set(scalars(select(_FILES.location).where(_FILES.retired_time > since)))
    kept |= {*referenced.of_batches, *referenced.of_records, *referenced.pinned}
    kept |= {file.stored.location for location, file in referenced.files.items() if location in kept}
    return referenced.files.keys() - kept


def spare_copies(state: LakeState, since: datetime) -> dict[str, bool]:
    """Return the files that were packed by `since`, and whose own copies no export points at.

    With each location comes whether that copy is on record as deleted.
    """
    # A branch reads through the catalog, so a pack serves it as well.
    exported = select(schema.pins.c.location).where(~_IS_BRANCH_PIN)
    query = select(_FILES.location, _FILES.deleted_time.is_not(None)).where(
        packed_files.IS_PACKED, _FILES.retired_time <= since, _FILES.location.not_in(exported)
    )
    return dict(state.connection.execute(query).all())


def files_in_folders(state: LakeState, folders: Collection[str]) -> list[DataFile]:
    """Return the files that should be in these folders of the storage: packs, and not what they hold."""
    query = select(*FILE_COLUMNS).where(_HAS_OWN_COPY, ~packed_files.IS_PACKED)
    return [DataFile(*row) for row in state.rows_with(query, _FILES.folder, folders)]


def ever_in_folders(state: LakeState, folders: Collection[str]) -> list[DataFile]:
    """Return every file on record in these folders of the storage, deleted and packed ones too."""
    return [DataFile(*row) for row in state.rows_with(select(*FILE_COLUMNS), _FILES.folder, folders)]


def one_location_per_folder(state: LakeState) -> list[str]:
    return list(state.connection.scalars(select(func.min(_FILES.location)).group_by(_FILES.folder)))


def folder_stamps(state: LakeState) -> dict[str, str]:
    return dict(state.connection.execute(select(schema.folders)).all())


def gone_files(state: LakeState, locations: Collection[str]) -> set[str]:
    """Return those of the locations whose files have been deleted or lost."""
    return {
        row.location
        for row in state.rows_with(select(_FILES.location).where(~IS_STORED), _FILES.location, locations)
    }


def last_retirement(state: LakeState) -> datetime | None:
    """Return when a unit last moved to another file, which changes no commit."""
    query = select(func.max(_FILES.retired_time)).where(_FILES.retired_time.is_not(None))
    time: datetime | None = state.connection.scalar(query)
    return time


def pins(state: LakeState, sink: str) -> set[str]:
    return set(state.connection.scalars(select(schema.pins.c.location).filter_by(sink=sink)))


def branch_pins(state: LakeState) -> set[str]:
    """Return the locations that branches have pinned."""
    return set(state.connection.scalars(select(schema.pins.c.location).where(_IS_BRANCH_PIN)))


def loose_files(state: LakeState) -> list[DataFile]:
    """Return the files that are in use and in no pack. Packs are among them."""
    query = select(*FILE_COLUMNS).where(_HAS_OWN_COPY, _FILES.retired_time.is_(None))
    return [DataFile(*row) for row in state.connection.execute(query.order_by(_FILES.location))]


def published_rows(state: LakeState, unit_ids: Collection[str]) -> set[str]:
    """Return those of the units that are the accepted rows of a batch that `main` has published."""
    units, verdicts = schema.units.c, schema.verdicts.c
    query = select(units.id).where(
        verdicts.batch_id == units.batch_id,
        verdicts.gate_key == units.gate_key,
        verdicts.branch == MAIN,
        verdicts.state.concat("") == "published",  # The `||` keeps SQLite from the index on states.
    )
    return {id for (id,) in state.rows_with(query, units.id, unit_ids)}


def units_in(state: LakeState, locations: Collection[str]) -> list[Unit]:
    """Return the units, of any branch and in any state, that lie in these files."""
    return state.to_units(state.rows_with(select_units(), schema.unit_files.c.location, locations))


def keep_used_files(connection: Connection) -> None:
    """Take back the retirement of each file that a unit still reads, which a lake of format 2 may have."""
    is_used = exists().where(schema.unit_files.c.location == _FILES.location)
    retired = schema.files.update().where(_FILES.retired_time.is_not(None), _HAS_OWN_COPY, is_used)
    connection.execute(retired.where(~packed_files.IS_PACKED).values(retired_time=None))


def table_files(state: LakeState) -> set[str]:
    """Return the locations of all units' rows, published or not."""
    units, unit_files = schema.units.c, schema.unit_files.c
    query = select(unit_files.location).where(unit_files.unit_id == units.id, units.kind != "bytes")
    return set(state.connection.scalars(query))
