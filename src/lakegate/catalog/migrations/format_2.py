"""The step from format 1 to format 2: set the old tables aside, fill new ones from them, and drop the old.

It writes through `schema` and `codec`, so a later format must first give it frozen copies of what it changes.
"""

import json
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    MetaData,
    Select,
    Table,
    and_,
    case,
    func,
    inspect,
    literal,
    select,
)
from sqlalchemy.schema import CreateTable

from lakegate.catalog import codec, schema
from lakegate.catalog.details import DetailsWriter
from lakegate.catalog.migrations import format_1 as old
from lakegate.catalog.migrations import format_3
from lakegate.catalog.migrations.bulk import Bulk
from lakegate.catalog.migrations.format_2_notes import move_notes
from lakegate.catalog.migrations.grants import copy_grants
from lakegate.errors import StorageError
from lakegate.storage import Storage
from lakegate.units import MAIN, Audit, Batch, DataFile, Findings, files_in, new_id, utc_now
from lakegate.units.headless import without_header

_UNCHANGED = (schema.lake, schema.seen, schema.sources, schema.source_tables, schema.replicas)
_NEW = [table for table in schema.metadata.sorted_tables if table not in (*_UNCHANGED, *format_3.NEW_TABLES)]
_ON_MAIN = literal(MAIN).label("branch")
_DECISIONS = ("approved", "rejected", "recalled")
"""The actions and states whose reason a person gave."""


def upgrade(connection: Connection, storage: Storage) -> None:
    """Turn format 1 into format 2, inside the caller's transaction."""
    _set_aside(connection)
    _require_own_storage(connection, storage)
    for table in _NEW:
        connection.execute(CreateTable(table))
    _Rows(connection, storage).move()
    for index in (index for table in _NEW for index in table.indexes):
        index.create(connection)  # Faster now than row by row.
    connection.execute(schema.lake.update().values(id=_lake_id(connection)))
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"ANALYZE {', '.join(table.name for table in _NEW)}")
        copy_grants(connection, _NEW)
    else:  # So that cell values are wiped even if the caller's vacuum never runs.
        connection.exec_driver_sql("PRAGMA secure_delete = ON")
    for former in old.REPLACED:
        connection.exec_driver_sql(f"DROP TABLE {former.name}")


def _set_aside(connection: Connection) -> None:
    # Every reader starts at this table, so locking it first cannot deadlock with one.
    connection.exec_driver_sql("ALTER TABLE lakegate ADD COLUMN id TEXT")
    for former in old.REPLACED:
        name = former.name.replace(old.PREFIX, "lakegate_")
        if key := inspect(connection).get_pk_constraint(name)["name"]:  # The new table's key needs its name.
            connection.exec_driver_sql(f"ALTER TABLE {name} RENAME CONSTRAINT {key} TO {former.name}_pkey")
        connection.exec_driver_sql(f"ALTER TABLE {name} RENAME TO {former.name}")


def _require_own_storage(connection: Connection, storage: Storage) -> None:
    """Raise StorageError if the storage has none of the lake's latest files: details would go astray."""
    units = old.units.c
    latest = select(units.location, units.sha256, units.size).where(~units.is_collected)
    received_first = latest.order_by(units.kind != "bytes", units.published_time.desc())
    files = [DataFile(*row) for row in connection.execute(received_first.limit(20))]
    if files and all(storage.inspect(file.location, file, deep=False) for file in files):
        raise StorageError(
            f"None of its latest files can be read in {storage.url('')}. Correct `storage`, or restore them."
        )


def _lake_id(connection: Connection) -> str:
    """Return an id that an upgrade of a restored backup gives again, so that `owner.json` still matches."""
    units = old.units.c
    return connection.scalar(select(units.id).order_by(units.published_time, units.id).limit(1)) or new_id()


class _Rows:
    """Fills format 2's tables. Details are written in the order in which runs will read them together."""

    def __init__(self, connection: Connection, storage: Storage) -> None:
        self._bulk = Bulk(connection)
        self._details = DetailsWriter(storage)
        self._now = utc_now()

    def move(self) -> None:
        bulk, files = self._bulk, schema.files.c
        self._copy_history()
        self._copy_units()
        # A delivery's record names its accepted rows again, and a check may name a file again.
        bulk.keep_existing(schema.units, but="gate_key")
        bulk.keep_existing(schema.unit_files)
        bulk.keep_existing(schema.files)
        self._move_deliveries()
        self._move_checks()
        self._move_table_states()
        self._move_log()
        move_notes(bulk)
        self._add_files(self._details.close())
        bulk.flush()
        # An empty stamp makes the next writer look for lost files there.
        folders = select(files.folder, literal("").label("stamp")).where(files.folder.startswith("data/"))
        bulk.copy(schema.folders, folders.distinct())

    def _copy_history(self) -> None:
        self._bulk.copy(schema.commits, select(old.commits, _ON_MAIN))
        self._bulk.copy(schema.shapes, select(old.shapes, _ON_MAIN))
        self._bulk.copy(schema.spans, select(old.spans, _ON_MAIN).order_by(old.spans.c.unit_id))
        self._bulk.copy(schema.datasets, select(*old.datasets.c["name", "id", "publisher", "labels"]))

    def _copy_units(self) -> None:
        bulk, units, sources = self._bulk, old.units.c, schema.sources.c
        hashes = self._partition_hashes()
        # Accepted rows have no recipe, and their one source is their batch.
        source = select(func.min(sources.source_id)).where(sources.unit_id == units.id).scalar_subquery()
        query = select(
            *(column for column in units if column.name in schema.units.c),
            func.coalesce(hashes.c.hash, codec.partition_hash(None)).label("partition_hash"),
            units.commit_id.label("layer"),
            case((and_(units.kind == "rows", units.recipe == ""), source)).label("batch_id"),
        )
        hashed = old.units.outerjoin(hashes, hashes.c.partition == units.partition)
        bulk.copy(schema.units, query.select_from(hashed).order_by(units.id))
        hashes.drop(bulk.connection)

        whole_files = select(units.id.label("unit_id"), literal(0).label("position"), units.location)
        bulk.copy(schema.unit_files, whole_files.order_by(units.id))
        is_deleted = func.min(case((units.is_collected, 1), else_=0)) == 1
        files = select(  # A merge table's layer may share its file with the rows that it came from.
            units.location,
            func.rtrim(_folder(units.location), "/").label("folder"),
            *(func.max(units[name]).label(name) for name in ("sha256", "size", "rows")),
            case((is_deleted, literal(self._now, schema.Moment))).label("deleted_time"),
        )
        bulk.copy(schema.files, files.group_by(units.location))

    def _partition_hashes(self) -> Table:
        """Make a table of each partition's hash, which neither database can compute."""
        columns = Column("partition", schema.AnyText), Column("hash", BigInteger)
        hashes = Table(f"{old.PREFIX}hashes", MetaData(), *columns)
        hashes.create(self._bulk.connection)
        for (partition,) in self._bulk.scan(select(old.units.c.partition).distinct()):
            self._bulk.add(hashes, {"partition": partition, "hash": codec.partition_hash(partition)})
        self._bulk.flush()
        return hashes

    def _move_deliveries(self) -> None:
        add = self._bulk.add
        for row in self._bulk.scan(_select_deliveries()):
            batch = _to_batch(row)
            add(schema.deliveries, {"id": row.id, "sender": "", "name": row.name, "arrived": row.arrived})
            sent = {name: getattr(row, name) for name in ("name", "location", "sha256", "size")}
            add(schema.delivery_files, {"delivery_id": row.id, "path": batch.path, **sent})
            add(schema.batches, codec.batch_row(batch))
            if row.gated:
                batch = _with_gate_result(batch, row)
            add(schema.verdicts, codec.verdict_row(batch, MAIN, self._details))
            if batch.new_findings:
                self._add_gate_result(batch, batch.new_findings)

    def _add_gate_result(self, batch: Batch, findings: Findings) -> None:
        add = self._bulk.add
        add(schema.gate_results, codec.gate_result_row(batch, findings, self._details))
        for unit in batch.units:
            add(schema.units, codec.unit_row(unit, gate_key=batch.gate_key))
            add(schema.unit_files, {"unit_id": unit.id, "position": 0, "location": unit.file.location})
        self._add_files([batch.gate_result.quarantine, findings.audit])
        # Once a batch could no longer be published, format 1's `gc` deleted the rest without a record.
        is_open = batch.is_pending or batch.state == "published"
        self._add_files(replace(batch.gate_result, quarantine=None), None if is_open else self._now)

    def _move_checks(self) -> None:
        checks, units = old.checks.c, old.units.c
        measured = old.checks.outerjoin(old.units, and_(units.id == checks.unit_id, checks.position == 0))
        query = select(old.checks, units.measures).select_from(measured)
        rows = self._bulk.scan(query.order_by(checks.time, checks.unit_id, checks.position))
        for subject, group in groupby(rows, key=lambda row: row.unit_id):
            stored = list(group)
            results = tuple(old.to_check_result(json.loads(row.result)) for row in stored)
            self._add_audit(subject, Audit(results, json.loads(stored[0].measures or "{}")), stored[0].time)

    def _move_table_states(self) -> None:
        datasets = old.datasets.c
        query = select(datasets.name, datasets.standing).where(datasets.standing.is_not(None))
        for name, standing in self._bulk.scan(query):
            state = old.to_table_state(standing)
            stored = codec.dump(replace(state, refusals=()))
            self._bulk.add(schema.table_states, {"branch": MAIN, "dataset": name, "state": stored})
            self._add_audit(name, Audit(state.refusals), self._now)

    def _move_log(self) -> None:
        for event in self._bulk.scan(select(old.events).order_by(old.events.c.id)):
            reason = codec.reason_columns(
                old.to_reason(event.reason, event.action in _DECISIONS), self._details
            )
            self._bulk.add(schema.events, event._asdict() | reason | {"branch": MAIN})
        for (mark,) in self._bulk.scan(select(old.marks)):
            self._bulk.add(schema.decisions, codec.decision_row(old.to_decision(mark), MAIN))

    def _add_audit(self, subject: str, audit: Audit, time: datetime) -> None:
        rows = codec.check_rows(audit, self._details, subject=subject, branch=MAIN, time=time)
        self._bulk.add(schema.checks, *rows)
        self._add_files([result.evidence for result in audit.results])

    def _add_files(self, value: object, deleted_time: datetime | None = None) -> None:
        for file in files_in(value):
            self._bulk.add(schema.files, codec.file_row(file) | {"deleted_time": deleted_time})


def _select_deliveries() -> Select[Any]:
    """Return a query for deliveries with their findings, and the one path last seen with such a file."""
    deliveries, findings, seen = old.deliveries.c, old.findings.c, schema.seen.c
    named = select(seen.feed, seen.sha256, seen.path, _file_name(seen.path).label("name")).subquery().c
    alike = (named.feed, named.sha256, named.name)
    paths = (
        select(*alike, func.min(named.path).label("path"))
        .group_by(*alike)
        .having(func.count() == 1)
        .subquery()
    )
    is_its_path = and_(
        paths.c.feed == deliveries.feed,
        paths.c.sha256 == deliveries.sha256,
        paths.c.name == _file_name(deliveries.name),
    )
    joined = old.deliveries.outerjoin(old.findings, findings.delivery_id == deliveries.id)
    query = select(old.deliveries, findings.findings, paths.c.path).select_from(
        joined.outerjoin(paths, is_its_path)
    )
    return query.order_by(deliveries.feed, deliveries.arrived)


def _to_batch(row: Any) -> Batch:
    is_unjudged_correction = bool(row.corrects and not row.gate_key)  # It bears the reason for the recall.
    return Batch(
        id=row.id,
        feed=row.feed,
        name=row.name,
        file_name=row.name,
        raw=DataFile(row.location, row.sha256, row.size),
        arrived=row.arrived,
        position=row.place,
        as_of=row.as_of,
        delivery=row.id,
        path=row.path if row.path and f"/{row.path}".endswith(f"/{row.name}") else "",
        corrects=row.corrects,
        state=row.state,
        reason=old.to_reason(row.reason, row.state in _DECISIONS or is_unjudged_correction),
        commit=row.commit_id,
        closed=row.closed,
        waived=tuple(json.loads(row.waived)),
        judged_inputs=row.judged_on,
        gate_key=row.gate_key,
    )


def _with_gate_result(batch: Batch, row: Any) -> Batch:
    gate_result, findings = old.to_gate_result(row.gated, row.id, row.feed), old.to_findings(row.findings)
    batch = replace(batch, gate_result=gate_result, new_findings=findings)
    return without_header(batch, findings) if batch.commit is None and old.was_headless(findings) else batch


def _folder(path: ColumnElement[str]) -> ColumnElement[str]:
    """Return a path up to and with its last slash, by trimming every other character from its end."""
    return func.rtrim(path, func.replace(path, "/", ""))


def _file_name(path: ColumnElement[str]) -> ColumnElement[str]:
    return func.substr(path, func.length(_folder(path)) + 1)
