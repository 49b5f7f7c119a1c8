"""Applying one set of changes inside a transaction."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Table, and_, bindparam, func, select

from lakegate.catalog import schema
from lakegate.catalog.codec import batches, clean, dump, from_delivery, from_unit
from lakegate.catalog.snapshot import Snapshot
from lakegate.errors import ConflictError
from lakegate.units import Changes, digest, new_id

Row = dict[str, Any]


def apply(connection: Connection, changes: Changes) -> int | None:
    head = Snapshot(connection).head_commit()
    if changes.planned_on not in (None, head):
        raise ConflictError(
            f"This was planned on commit {changes.planned_on}, but the lake is now at {head}. "
            "Nothing was committed; run again."
        )
    commit = head + 1 if changes.is_commit else None
    _datasets(connection, changes)
    _units(connection, changes, commit)
    if commit:
        _commit(connection, changes, commit)
    _deliveries(connection, changes)
    _audits(connection, changes)
    _flags(connection, changes)
    _records(connection, changes, commit)
    return commit


def _datasets(connection: Connection, changes: Changes) -> None:
    table = schema.datasets
    known = set(connection.scalars(select(table.c.name))) if changes.datasets else set()
    rows = [
        {"name": name, "publisher": credit.publisher, "labels": json.dumps(dict(credit.labels))}
        for name, credit in changes.datasets.items()
    ]
    _update(connection, table, [row for row in rows if row["name"] in known], "name")
    _insert(connection, table, [row | {"id": new_id()} for row in rows if row["name"] not in known])
    standings = [{"name": name, "standing": dump(each)} for name, each in changes.standings.items()]
    _update(connection, table, standings, "name")


def _units(connection: Connection, changes: Changes, commit: int | None) -> None:
    shared = {"commit_id": commit, "published_time": changes.time, "is_collected": False}
    rows = [
        from_unit(unit) | shared | {"publisher": credit.publisher, "labels": json.dumps(dict(credit.labels))}
        for unit, credit in changes.units
    ]
    _insert(connection, schema.units, rows)
    units = [unit for unit, _ in changes.units]
    edges = [{"unit_id": unit.id, "source_id": each} for unit in units for each in set(unit.sources)]
    _insert(connection, schema.sources, edges)
    versions = [
        {"unit_id": unit.id, "dataset": each, "commit_id": commit}
        for unit in units
        for each in set(unit.source_tables)
    ]
    _insert(connection, schema.source_tables, versions)
    replicas = [
        {"location": location, "url": copy.url, "labels": json.dumps(dict(copy.labels))}
        for location, copy in changes.replicas
    ]
    _replace(connection, schema.replicas, replicas, "location", "url")


def _commit(connection: Connection, changes: Changes, commit: int) -> None:
    spans = schema.spans
    for ids in batches([unit.id for unit in changes.leaving]):
        current = spans.update().where(spans.c.unit_id.in_(ids), spans.c.end_commit.is_(None))
        connection.execute(current.values(end_commit=commit))
    entering = [
        {"unit_id": each.id, "dataset": each.dataset, "first_commit": commit} for each in changes.entering
    ]
    _insert(connection, spans, entering)
    shapes = [
        {"dataset": name, "commit_id": commit, "shape": shape and dump(shape)}
        for name, shape in changes.shapes.items()
    ]
    _insert(connection, schema.shapes, shapes)
    added = Counter(unit.dataset for unit in changes.entering)
    removed = Counter(unit.dataset for unit in changes.leaving)
    tables = {name: [added[name], removed[name]] for name in [*added, *removed, *changes.shapes]}
    row = {"id": commit, "time": changes.time, "action": changes.action, "actor": changes.actor}
    _insert(
        connection, schema.commits, [row | {"reason": clean(changes.reason), "tables": json.dumps(tables)}]
    )


def _deliveries(connection: Connection, changes: Changes) -> None:
    _insert(connection, schema.deliveries, [from_delivery(each) for each in changes.arrivals])
    _update(connection, schema.deliveries, [from_delivery(each) for each in changes.deliveries], "id")
    findings = [{"delivery_id": id, "findings": dump(each)} for id, each in changes.findings.items()]
    _replace(connection, schema.findings, findings, "delivery_id")
    seen = [{"feed": s.feed, "path": s.path, "stamp": s.stamp, "sha256": s.sha256} for s in changes.seen]
    _replace(connection, schema.seen, seen, "feed", "path")


def _audits(connection: Connection, changes: Changes) -> None:
    for ids in batches(list(changes.audits)):
        connection.execute(schema.checks.delete().where(schema.checks.c.unit_id.in_(ids)))
    results = [
        {
            "unit_id": id,
            "position": position,
            "dataset": result.table,
            "name": clean(result.name),
            "status": result.status,
            "measured": result.measured,
            "time": changes.time,
            "result": dump(result),
        }
        for id, audit in changes.audits.items()
        for position, result in enumerate(audit.results)
    ]
    _insert(connection, schema.checks, results)
    measured = [(id, audit.measures) for id, audit in changes.audits.items() if audit.measures]
    _update(
        connection, schema.units, [{"id": id, "measures": json.dumps(each)} for id, each in measured], "id"
    )


def _flags(connection: Connection, changes: Changes) -> None:
    units = schema.units
    flags: list[tuple[set[str], Row]] = [
        (changes.dirty, {"is_dirty": True}),
        (changes.collected, {"is_collected": True}),
    ]
    for flagged, values in flags:
        for ids in batches(sorted(flagged)):
            connection.execute(units.update().where(units.c.id.in_(ids)).values(values))
    for ids in batches(sorted(changes.recalled)):
        first_time = units.update().where(units.c.id.in_(ids), units.c.recall_time.is_(None))
        connection.execute(first_time.values(recall_time=changes.time))


def _records(connection: Connection, changes: Changes, commit: int | None) -> None:
    marks = {digest(text): text for text in map(dump, changes.marks)}
    _replace(connection, schema.marks, [{"id": id, "mark": text} for id, text in marks.items()], "id")
    _replace(connection, schema.notes, [{"name": k, "value": v} for k, v in changes.notes.items()], "name")
    if changes.events:
        last = connection.scalar(select(func.max(schema.events.c.id))) or 0
        shared = {"time": changes.time, "actor": changes.actor, "commit_id": commit}
        events = [
            shared
            | {
                "id": id,
                "action": e.action,
                "subject": e.subject,
                "reason": clean(e.reason),
                "unit_id": e.unit,
            }
            for id, e in enumerate(changes.events, last + 1)
        ]
        _insert(connection, schema.events, events)


def _insert(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    if rows:
        connection.execute(table.insert(), rows)


def _update(connection: Connection, table: Table, rows: Sequence[Row], key: str) -> None:
    if rows:
        renamed = [{"_key" if name == key else name: value for name, value in row.items()} for row in rows]
        connection.execute(table.update().where(table.c[key] == bindparam("_key")), renamed)


def _replace(connection: Connection, table: Table, rows: Sequence[Row], *key: str) -> None:
    if rows:
        matches: Iterable[Any] = (table.c[name] == bindparam(name) for name in key)
        connection.execute(table.delete().where(and_(*matches)), [{n: row[n] for n in key} for row in rows])
        _insert(connection, table, rows)
