"""Applying one set of changes inside a transaction."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace

from sqlalchemy import Connection, Table, and_, bindparam, exists, func, select

from lakegate.catalog import branches, codec, erasures, packed_files, schema
from lakegate.catalog.codec import Row, chunks, dump
from lakegate.catalog.details import DetailsWriter
from lakegate.errors import ConflictError
from lakegate.storage import Storage
from lakegate.units import MAIN, Attribution, Audit, Batch, Changes, DataFile, Unit, new_id


def apply(connection: Connection, storage: Storage, changes: Changes) -> int | None:
    """Write the changes, and return the commit's id if published tables change."""
    return Transaction(connection, DetailsWriter(storage), changes).apply()


class Transaction:
    def __init__(self, connection: Connection, details: DetailsWriter, changes: Changes) -> None:
        self._connection = connection
        self._details = details
        self._changes = changes
        self._branch = changes.branch
        self._commit: int | None = None

    def apply(self) -> int | None:
        self._move_head()
        self._record_datasets()
        self._record_deliveries()
        self._record_inboxes()
        self._record_batches()
        self._record_units()
        if self._commit:
            self._switch_tables(self._commit)
        if self._changes.recalled:
            branches.follow_recall(self._connection, self._changes)
        self._record_checks()
        self._record_log()
        self._record_sinks()
        erasures.record(self._connection, self._changes)
        self._record_files([*self._changes.files, *self._details.close()])
        return self._commit

    def _move_head(self) -> None:
        changes = self._changes
        self._require_planned_head()
        self._commit = self._last_id(schema.commits) + 1 if changes.is_commit else None
        moved = {"head_commit": self._commit, "settled": changes.settled}
        if values := {name: value for name, value in moved.items() if value is not None}:
            self._connection.execute(schema.branches.update().filter_by(name=MAIN).values(values))

    def _require_planned_head(self) -> None:
        planned_on = self._changes.planned_on
        if planned_on is not None and planned_on != (head := branches.head_of_main(self._connection)):
            raise ConflictError(
                f"This was planned on commit {planned_on}, but the lake is now at {head}. "
                "Nothing was committed; run again."
            )

    def _record_datasets(self) -> None:
        wanted = self._changes.datasets
        known = self._connection.execute(select(schema.datasets)) if wanted else ()
        stored = {row.name: row._asdict() for row in known}
        rows = [
            {"name": name, "id": stored[name]["id"] if name in stored else new_id(), **_columns(attribution)}
            for name, attribution in wanted.items()
        ]
        self._replace(schema.datasets, [row for row in rows if row != stored.get(row["name"])])
        states = [
            {"branch": self._branch, "dataset": name, "state": dump(replace(state, refusals=()))}
            for name, state in self._changes.table_states.items()
        ]
        self._replace(schema.table_states, states)

    def _record_deliveries(self) -> None:
        deliveries = self._changes.deliveries
        names = ("id", "sender", "name", "arrived")
        self._insert(schema.deliveries, [{name: getattr(new, name) for name in names} for new in deliveries])
        files = [
            {"delivery_id": delivery.id, "name": sent.name, "path": sent.path}
            | {name: getattr(sent.file, name) for name in ("location", "sha256", "size")}
            for delivery in deliveries
            for sent in delivery.files
        ]
        self._insert(schema.delivery_files, files)

    def _record_inboxes(self) -> None:
        changes, faults = self._changes, schema.inbox_faults
        self._replace(schema.seen, [asdict(seen) for seen in changes.seen])
        self._replace(schema.markers, [asdict(marker) for marker in changes.markers])
        if changes.inbox_faults is not None:
            since = {(row.feed, row.path): row.since for row in self._connection.execute(select(faults))}
            self._connection.execute(faults.delete())
            rows = [
                asdict(fault) | {"since": since.get((fault.feed, fault.path), changes.time)}
                for fault in {(fault.feed, fault.path): fault for fault in changes.inbox_faults}.values()
            ]
            self._insert(faults, rows)

    def _record_batches(self) -> None:
        batches, arrived = self._changes.batches, {delivery.id for delivery in self._changes.deliveries}
        self._insert(
            schema.batches, [codec.batch_row(batch) for batch in batches if batch.delivery in arrived]
        )
        self._replace(schema.batches, [codec.batch_row(batch) for batch in self._changes.revised])
        self._replace(
            schema.verdicts, [codec.verdict_row(batch, self._branch, self._details) for batch in batches]
        )
        gated = [(batch, batch.new_findings) for batch in batches if batch.new_findings]
        self._drop_gate_results([batch for batch, _ in gated])
        self._insert(schema.gate_results, [codec.gate_result_row(*pair, self._details) for pair in gated])

    def _drop_gate_results(self, batches: Sequence[Batch]) -> None:
        """Forget what the gate made of these batches before, but for what a branch has under another key.

        Units that were published, or are on a branch, stay.
        """
        units, results, verdicts = schema.units.c, schema.gate_results.c, schema.verdicts.c
        for ids in chunks([batch.id for batch in batches]):
            is_spared = exists().where(
                verdicts.batch_id == results.batch_id,
                verdicts.gate_key == results.gate_key,
                verdicts.branch != MAIN,
            )
            on_main = schema.verdicts.alias("on_main").c
            is_renewed = exists().where(
                on_main.batch_id == results.batch_id,
                on_main.gate_key == results.gate_key,
                on_main.branch == MAIN,
            )
            outdated = schema.gate_results.delete().where(results.batch_id.in_(ids), is_renewed | ~is_spared)
            if self._connection.execute(outdated).rowcount:
                has_result = exists().where(
                    results.batch_id == units.batch_id, results.gate_key == units.gate_key
                )
                theirs = and_(units.batch_id.in_(ids), ~has_result)
                branches.delete_unused_units(self._connection, theirs)
                self._connection.execute(schema.units.update().where(theirs).values(gate_key=None))

    def _record_units(self) -> None:
        changes, units = self._changes, schema.units
        gate_keys = {unit.id: batch.gate_key for batch in changes.batches for unit in batch.units}
        gated = [unit for batch in changes.batches if batch.new_findings for unit in batch.units]
        rebuilt = [{"_id": unit.id, "gate_key": gate_keys[unit.id]} for unit in gated if not unit.is_staged]
        if rebuilt:
            self._connection.execute(units.update().where(units.c.id == bindparam("_id")), rebuilt)
        rows = {
            unit.id: codec.unit_row(unit, gate_key=gate_keys[unit.id]) for unit in gated if unit.is_staged
        }
        # Gated earlier or built on a branch, and written again now that they are published.
        earlier = {unit.id for unit in changes.units if unit.batch and unit.id not in rows}
        for ids in chunks(earlier | (changes.reused & {*rows, *(unit.id for unit in changes.units)})):
            branches.delete_units(self._connection, ids)
        # A replay makes no commit if all its rows await a sender, yet they are staged no longer.
        published = {"layer": self._commit or changes.planned_on, "published_time": changes.time}
        for unit in changes.units:
            attribution = _columns(changes.datasets[unit.dataset])
            attribution["publisher"] = changes.publishers.get(unit.batch or unit.id, attribution["publisher"])
            rows[unit.id] = codec.unit_row(unit, gate_key=gate_keys.get(unit.id), **published, **attribution)
        self._insert(units, list(rows.values()))
        files = {unit.id: unit.file for unit in (*gated, *changes.units) if unit.id in rows}
        self._insert(schema.unit_files, [codec.unit_file_row(*pair) for pair in files.items()])
        self._record_lineage(changes.units, self._commit)
        for ids in chunks(changes.dirty):
            self._connection.execute(units.update().where(units.c.id.in_(ids)).values(is_dirty=True))
        self._stamp(units, changes.recalled, "recall_time")

    def _record_lineage(self, units: Sequence[Unit], commit: int | None) -> None:
        edges = [{"unit_id": unit.id, "source_id": source} for unit in units for source in set(unit.sources)]
        self._insert(schema.sources, edges)
        versions = [
            {"unit_id": unit.id, "dataset": table, "commit_id": commit}
            for unit in units
            for table in set(unit.source_tables)
        ]
        self._insert(schema.source_tables, versions)

    def _switch_tables(self, commit: int) -> None:
        changes, spans = self._changes, schema.spans
        is_current = and_(spans.c.branch == self._branch, spans.c.end_commit.is_(None))
        for ids in chunks([unit.id for unit in changes.leaving]):
            ending = spans.update().where(spans.c.unit_id.in_(ids), is_current)
            self._connection.execute(ending.values(end_commit=commit))
        starts = {"branch": self._branch, "first_commit": commit}
        self._insert(
            spans, [{"unit_id": unit.id, "dataset": unit.dataset, **starts} for unit in changes.entering]
        )
        shapes = [
            {"branch": self._branch, "dataset": name, "commit_id": commit, "shape": shape and dump(shape)}
            for name, shape in changes.shapes.items()
        ]
        self._insert(schema.shapes, shapes)
        added = Counter(unit.dataset for unit in changes.entering)
        removed = Counter(unit.dataset for unit in changes.leaving)
        tables = {name: [added[name], removed[name]] for name in [*added, *removed, *changes.shapes]}
        row = {name: getattr(changes, name) for name in ("branch", "time", "action", "actor")}
        row |= {"id": commit, "reason": codec.clean(changes.reason), "tables": json.dumps(tables)}
        self._insert(schema.commits, [row])

    def _record_checks(self) -> None:
        changes, checks = self._changes, schema.checks
        audits = changes.audits | {
            name: Audit(state.refusals) for name, state in changes.table_states.items()
        }
        for subjects in chunks(audits):
            outdated = checks.delete().where(checks.c.subject.in_(subjects), checks.c.branch == self._branch)
            self._connection.execute(outdated)
        shared = {"branch": self._branch, "time": changes.time}
        rows = [
            row
            for subject, audit in audits.items()
            for row in codec.check_rows(audit, self._details, subject=subject, **shared)
        ]
        self._insert(checks, rows)

    def _record_log(self) -> None:
        changes = self._changes
        decisions = [codec.decision_row(decision, self._branch) for decision in set(changes.decisions)]
        self._replace(schema.decisions, decisions)
        shared = {
            "branch": self._branch,
            "time": changes.time,
            "actor": changes.actor,
            "commit_id": self._commit,
        }
        first_id = self._last_id(schema.events) + 1 if changes.events else 0
        events = [
            {"id": id, "action": event.action, "subject": event.subject, "unit_id": event.unit, **shared}
            | codec.reason_columns(event.reason, self._details)
            for id, event in enumerate(changes.events, first_id)
        ]
        self._insert(schema.events, events)

    def _record_sinks(self) -> None:
        cursors = [
            {"sink": sink, "cursor": json.dumps(cursor)} for sink, cursor in self._changes.cursors.items()
        ]
        self._replace(schema.sink_cursors, cursors)
        pins = schema.pins
        for sink, locations in self._changes.pins.items():
            pinned = set(self._connection.scalars(select(pins.c.location).where(pins.c.sink == sink)))
            self._delete(pins, [{"sink": sink, "location": location} for location in pinned - locations])
            self._insert(pins, [{"sink": sink, "location": location} for location in locations - pinned])

    def _record_files(self, named: Sequence[DataFile]) -> None:
        changes, files = self._changes, schema.files
        new = {file.location: file for file in named}
        for locations in chunks(new):
            for known in self._connection.scalars(
                select(files.c.location).where(files.c.location.in_(locations))
            ):
                del new[known]
        self._insert(files, [codec.file_row(file) for file in new.values()])
        self._repoint()
        packed_files.drop(self._connection, changes.lost, changes.time)
        self._stamp(files, changes.lost, "lost_time")
        self._stamp(files, changes.deleted, "deleted_time")
        replicas = [
            {"location": location, "url": copy.url, "labels": json.dumps(dict(copy.labels))}
            for location, copy in changes.replicas
        ]
        self._replace(schema.replicas, replicas)
        stamps = [{"folder": folder, "stamp": stamp} for folder, stamp in changes.folder_stamps.items()]
        self._replace(schema.folders, stamps)

    def _repoint(self) -> None:
        """Move units to other files, and retire each file that this leaves with no unit."""
        changes, files, unit_files = self._changes, schema.files, schema.unit_files
        former: set[str] = set()
        for ids in chunks(changes.repointed):
            locations = select(unit_files.c.location).where(unit_files.c.unit_id.in_(ids))
            former.update(self._connection.scalars(locations))
        self._replace(unit_files, [codec.unit_file_row(*pair) for pair in changes.repointed.items()])
        is_used = exists().where(unit_files.c.location == files.c.location)
        for chunk in chunks(former):
            unused = files.update().where(files.c.location.in_(chunk), ~is_used)
            self._connection.execute(unused.values(retired_time=changes.time))

    def _last_id(self, table: Table) -> int:
        return self._connection.scalar(select(func.max(table.c.id))) or 0

    def _stamp(self, table: Table, keys: Collection[str], column: str) -> None:
        """Put this transaction's time in a column of these rows, unless it has a time already."""
        for chunk in chunks(keys):
            unstamped = table.update().where(table.c[0].in_(chunk), table.c[column].is_(None))
            self._connection.execute(unstamped.values({column: self._changes.time}))

    def _insert(self, table: Table, rows: Sequence[Row]) -> None:
        if rows:
            self._connection.execute(table.insert(), rows)

    def _delete(self, table: Table, rows: Sequence[Row]) -> None:
        if rows:
            key = table.primary_key.columns
            matching = table.delete().where(*(column == bindparam(column.name) for column in key))
            self._connection.execute(
                matching, [{column.name: row[column.name] for column in key} for row in rows]
            )

    def _replace(self, table: Table, rows: Sequence[Row]) -> None:
        self._delete(table, rows)
        self._insert(table, rows)


def _columns(attribution: Attribution) -> Row:
    return {"publisher": attribution.publisher, "labels": json.dumps(dict(attribution.labels))}
