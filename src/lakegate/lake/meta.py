"""`meta.*`: the catalog as SQL."""

import json
from collections.abc import Iterator
from typing import Any

from lakegate.catalog import LakeState, records
from lakegate.catalog.codec import COUNTS
from lakegate.engine import Session, ident, literal, syntax
from lakegate.lake.reports import data_units

_LABELS = "MAP(VARCHAR, VARCHAR)"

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
    },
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


def define_meta(state: LakeState, session: Session, name: str, sql: str) -> None:
    columns = META_TABLES[name]
    readers = {"meta.deliveries": _deliveries, "meta.checks": _checks, "meta.commits": _commits}
    found = _units(state, _may_read_sources(sql)) if name == "meta.units" else readers[name](state)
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


def _deliveries(state: LakeState) -> Iterator[Record]:
    for batch in state.batches():
        facts = {
            name: getattr(batch, name)
            for name in ("id", "feed", "state", "reason", "arrived", "as_of", "commit")
        }
        counts = {f"rows_{name}": getattr(batch.gate_result, name) for name in COUNTS}
        yield facts | counts | {"file": batch.name, "size": batch.raw.size, "sha256": batch.raw.sha256}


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
