"""`meta.*`: the catalog as SQL."""

import json
from collections.abc import Iterator
from typing import Any

from lakegate.catalog import LakeState, records, track_record
from lakegate.catalog.codec import COUNTS
from lakegate.engine import Session, ident, literal, syntax
from lakegate.lake.lateness import was_on_time
from lakegate.lake.reports import data_units
from lakegate.lake.scorecards import hold_reasons, quarantine_reasons
from lakegate.lake.senders import grid, sender_reports
from lakegate.project import Project

_LABELS = "MAP(VARCHAR, VARCHAR)"
_COUNTS_BY_REASON = "MAP(VARCHAR, BIGINT)"

META_TABLES = {
    "meta.deliveries": {
        "id": "UUID",
        "feed": "VARCHAR",
        "file": "VARCHAR",
        "state": "VARCHAR",
        "reason": "VARCHAR",
        "rows_received": "BIGINT",
        "rows_accepted": "BIGINT",
        "rows_quarantined": "BIGINT",
        "rows_repaired": "BIGINT",
        "arrived": "TIMESTAMPTZ",
        "as_of": "TIMESTAMPTZ",
        "commit": "BIGINT",
        "size": "BIGINT",
        "sha256": "VARCHAR",
        "sender": "VARCHAR",
        "on_time": "BOOLEAN",
        "was_held": "BOOLEAN",
        "hold_reasons": "VARCHAR[]",
        "quarantine_reasons": _COUNTS_BY_REASON,
    },
    "meta.senders": {
        "feed": "VARCHAR",
        "sender": "VARCHAR",
        "publisher": "VARCHAR",
        "is_active": "BOOLEAN",
        "last_arrival": "TIMESTAMPTZ",
        "due": "TIMESTAMPTZ",
        "is_late": "BOOLEAN",
        "since": "TIMESTAMPTZ",
        "deliveries": "BIGINT",
        "on_time": "BIGINT",
        "late": "BIGINT",
        "on_time_share": "DOUBLE",
        "held": "BIGINT",
        "recalled": "BIGINT",
        "rows_received": "BIGINT",
        "rows_quarantined": "BIGINT",
        "quarantined_share": "DOUBLE",
        "hold_reasons": _COUNTS_BY_REASON,
        "quarantine_reasons": _COUNTS_BY_REASON,
    },
    "meta.sender_periods": {"feed": "VARCHAR", "sender": "VARCHAR", "period": "VARCHAR", "state": "VARCHAR"},
    "meta.units": {
        "id": "UUID",
        "dataset_id": "UUID",
        "publisher": "VARCHAR",
        "published_time": "TIMESTAMPTZ",
        "locations": f"STRUCT(url VARCHAR, labels {_LABELS})[]",
        "schema": "STRUCT(name VARCHAR, type VARCHAR)[]",
        "sources": "UUID[]",
        "labels": _LABELS,
        "is_recalled": "BOOLEAN",
        "recall_time": "TIMESTAMPTZ",
        "is_dirty": "BOOLEAN",
        "dataset": "VARCHAR",
        "partition": "VARCHAR",
        "is_current": "BOOLEAN",
        "rows": "BIGINT",
        "size": "BIGINT",
        "sha256": "VARCHAR",
    },
    "meta.checks": {
        "unit": "UUID",
        "dataset": "VARCHAR",
        "partition": "VARCHAR",
        "name": "VARCHAR",
        "status": "VARCHAR",
        "on_fail": "VARCHAR",
        "waived": "BOOLEAN",
        "measured": "DOUBLE",
        "limit": "VARCHAR",
        "baseline": "DOUBLE",
        "low": "DOUBLE",
        "high": "DOUBLE",
        "failing": "BIGINT",
        "message": "VARCHAR",
        "time": "TIMESTAMPTZ",
    },
    "meta.commits": {
        "id": "BIGINT",
        "time": "TIMESTAMPTZ",
        "action": "VARCHAR",
        "actor": "VARCHAR",
        "reason": "VARCHAR",
        "tables": "VARCHAR[]",
    },
}

Record = dict[str, Any]


def define_meta(project: Project, state: LakeState, session: Session, name: str, sql: str) -> None:
    columns = META_TABLES[name]
    found = {
        "meta.deliveries": lambda: _deliveries(project, state),
        "meta.senders": lambda: _senders(project, state),
        "meta.sender_periods": lambda: _sender_periods(project, state),
        "meta.units": lambda: _units(state, _may_read_sources(sql)),
        "meta.checks": lambda: _checks(state),
        "meta.commits": lambda: _commits(state),
    }[name]()
    rows = [json.dumps({column: row[column] for column in columns}, default=str) for row in found]
    structure = literal(json.dumps(columns))
    parsed = f"SELECT from_json_strict(text, {structure}) AS r FROM unnest(?::VARCHAR[]) t(text)"
    listed = ", ".join(f"r.{ident(column)}" for column in columns)
    session.define(name, f"SELECT {listed} FROM ({parsed})", "TABLE", [rows])


def _may_read_sources(sql: str) -> bool:
    """Expanding every whole-table source is the costly part, so it is done only on demand."""
    tree = syntax.parse(sql)
    mentions = any(token.text.strip('"').lower() == "sources" for token in syntax.tokens(sql))
    return mentions or tree is None or any(node.get("class") == "STAR" for node in syntax.walk(tree))


def _deliveries(project: Project, state: LakeState) -> Iterator[Record]:
    batches = state.batches()
    senders = {batch.sender for batch in batches}
    scored = {
        record.id: {
            "on_time": was_on_time(project.feeds[feed], record) if feed in project.feeds else None,
            "was_held": bool(record.holds),
            "hold_reasons": hold_reasons(record),
            "quarantine_reasons": quarantine_reasons(record),
        }
        for feed in {batch.feed for batch in batches}
        for record in track_record.batches(state, feed, senders, track_record.Span())
    }
    for batch in batches:
        facts = {
            name: getattr(batch, name)
            for name in ("id", "feed", "state", "reason", "arrived", "as_of", "commit")
        }
        counts = {f"rows_{name}": getattr(batch.gate_result, name) for name in COUNTS}
        file = {"file": batch.file_name, "size": batch.raw.size, "sha256": batch.raw.sha256}
        yield facts | counts | file | scored[batch.id] | {"sender": batch.sender or None}


def _senders(project: Project, state: LakeState) -> Iterator[Record]:
    for feed in project.feeds:
        for sender in sender_reports(project, state, feed):
            yield vars(sender) | vars(sender.scorecard) | {"sender": sender.name}


def _sender_periods(project: Project, state: LakeState) -> Iterator[Record]:
    for feed in project.feeds:
        for sender in grid(project, state, feed, is_whole=True):
            for period, cell in sender.periods.items():
                yield {"feed": feed, "sender": sender.name, "period": period, "state": cell}


def _units(state: LakeState, with_sources: bool) -> Iterator[Record]:
    for unit in data_units(state, records.unit_records(state), None if with_sources else set()):
        yield vars(unit) | {
            "locations": [
                {"url": location.url, "labels": dict(location.labels)} for location in unit.locations
            ],
            "schema": unit.schema and [{"name": name, "type": kind} for name, kind in unit.schema],
        }


def _checks(state: LakeState) -> Iterator[Record]:
    for id, time, result in records.check_results(state):
        facts = {name: getattr(result, name, None) for name in META_TABLES["meta.checks"]}
        yield facts | {"unit": id, "dataset": result.table, "time": time}


def _commits(state: LakeState) -> Iterator[Record]:
    for commit in reversed(records.commits(state)):
        yield commit._asdict() | {"tables": list(json.loads(commit.tables))}
