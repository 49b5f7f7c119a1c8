"""Measuring one delivery.

A profile is `{"version", "rows", "sampled", "duplicates", "columns": {name: stats}}`. The stats are described
in `column_stats.py` and `relations.py`. None of it depends on the order of the rows.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from lakegate.checks.audit import BATCH
from lakegate.checks.learned.column_stats import column_stats, short
from lakegate.checks.learned.history import VERSION, ProfiledBatch, Stats
from lakegate.checks.learned.invariants import LONG_ENOUGH
from lakegate.checks.learned.relations import measure_relations
from lakegate.checks.learned.samples import as_number, fetched, kind_of
from lakegate.checks.learned.stored_rows import StoredRows
from lakegate.engine import QueryError, Session, ident, idents
from lakegate.engine.types import is_float
from lakegate.errors import StorageError
from lakegate.project import Feed
from lakegate.units import Schema

_MAX_COLUMNS = 100
_SAMPLE_ROWS = 4096
_SAMPLE_CELLS = 80_000
_TOP_VALUES = 24
_TOP_BUDGET = 400
"""Common values kept over all columns of one kind, so that a wide table's profile stays small."""


def profile(session: Session, feed: Feed, schema: Schema, batch: str = BATCH) -> dict[str, Any]:
    """Measure a batch, given as a FROM item. All of it gives nulls and extremes; a sample gives the rest."""
    (rows,) = session.row(f"SELECT count(*) FROM {batch}")
    empty = {"version": VERSION, "rows": rows, "sampled": 0, "duplicates": 0.0, "columns": {}}
    if not rows or not schema:
        return empty
    types = dict([(name, kind) for name, kind in schema if name not in feed.learn.skip][:_MAX_COLUMNS])
    kinds = {name: kind_of(sql_type) for name, sql_type in types.items()}
    sample_rows = min(_SAMPLE_ROWS, _SAMPLE_CELLS // (len(types) + 1))
    whole_row = f"hash({idents(name for name, _ in schema)})"
    source = batch
    if rows > sample_rows:
        highest_hash = 2**64 * sample_rows // rows
        # One value can fill a batch whose first rows all differ, and its hash may be among those sampled.
        source += f" WHERE {_sampler(session, batch, kinds, whole_row)} < {highest_hash}::UBIGINT"
        source += f" LIMIT {2 * sample_rows}"
    selected = ", ".join([*(fetched(*column) for column in types.items()), whole_row])
    sample = session.rows(f"SELECT {selected} FROM {source}")
    sample.sort(key=itemgetter(-1))
    *values, hashes = zip(*sample, strict=True) if sample else [()] * (len(types) + 1)
    cells = dict(zip(types, values, strict=True))
    alike = Counter(kinds.values())
    columns = {
        name: column_stats(kind, cells[name], min(_TOP_VALUES, _TOP_BUDGET // alike[kind]))
        for name, kind in kinds.items()
    }
    measure_relations(columns, cells)
    if rows > sample_rows and columns:
        _complete(session, batch, types, columns, rows)
    for stats in columns.values():
        if "zeros" in stats and stats["distinct"] == stats["seen"] and _is_whole(stats):
            stats["gaps"] = short(max(1 - rows * (1 - stats["nulls"]) / (stats["max"] - stats["min"] + 1), 0))
    duplicates = short(1 - len(set(hashes)) / len(sample)) if sample else 0.0
    return empty | {"sampled": len(sample), "duplicates": duplicates, "columns": columns}


def filled_in(feed: Feed, batches: Sequence[ProfiledBatch], stored: StoredRows) -> list[ProfiledBatch]:
    """Return the batches, with the last few profiled again if they were before there were invariants."""
    recent = len(batches) - LONG_ENOUGH - 1
    return [
        batch if batch.has_invariants or index < recent else _profiled_again(feed, batch, stored)
        for index, batch in enumerate(batches)
    ]


def _profiled_again(feed: Feed, batch: ProfiledBatch, stored: StoredRows) -> ProfiledBatch:
    try:
        rows = f"(SELECT *, row_number() OVER () AS _line FROM {stored.of(batch)})"
        measured = profile(stored.session, feed, batch.loaded().schema, rows)
    except (StorageError, QueryError):
        return batch  # Its rows have been collected, and its summaries still serve.
    # The gate had counted the repeats that it then turned away.
    counts = {name: batch.profile[name] for name in ("rows", "duplicates")}
    return replace(batch, profile=measured | counts) if measured["rows"] else batch


def _is_whole(stats: Stats) -> bool:
    return bool(stats["min"].is_integer() and stats["max"].is_integer())


def _sampler(session: Session, batch: str, kinds: dict[str, str], whole_row: str) -> str:
    """Return a hash to sample by. An identifier's is cheapest, and picks the same entities in every delivery.

    It and the whole row's both keep repeated rows together, so that they can be counted. Where rows
    are mostly alike, either would sample a few kinds of row and miss the rest.
    """
    names = sorted((name for name in kinds if kinds[name] != "time"), key=lambda name: kinds[name] != "text")
    hashes = [*(f"hash({ident(name)})" for name in names), whole_row]
    counts = ", ".join(f"list_unique(list({hash_sql})) / count(*)" for hash_sql in hashes)
    shares = session.row(f"SELECT {counts} FROM (FROM {batch} LIMIT 2048)")
    identifiers = [hash_sql for hash_sql, share in zip(hashes, shares, strict=True) if share > 0.9]
    return identifiers[0] if identifiers else whole_row if shares[-1] > 0.2 else "hash(_line)"


def _complete(
    session: Session, batch: str, types: dict[str, str], columns: dict[str, Stats], rows: int
) -> None:
    """Replace what a sample could miss with figures from every row."""
    wanted = []
    for name, stats in columns.items():
        wanted.append((stats, "nulls", f"round(1 - count({ident(name)}) / {rows}, 9)"))
        if "min" in stats:
            value = as_number(ident(name)) if stats["kind"] == "text" else ident(name)
            if stats["kind"] != "number" or is_float(types[name]):
                value = f"CASE WHEN isfinite({value}) THEN {value} END"
            as_double = "epoch({})" if stats["kind"] == "time" else "{}::DOUBLE"
            wanted += [(stats, end, as_double.format(f"{end}({value})")) for end in ("min", "max")]
    values = session.row(f"SELECT {', '.join(sql for _, _, sql in wanted)} FROM {batch}")
    for (stats, name, _), value in zip(wanted, values, strict=True):
        stats[name] = value
