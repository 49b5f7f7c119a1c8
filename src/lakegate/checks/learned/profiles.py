"""Measuring one delivery.

A profile is `{"version", "rows", "sampled", "duplicates", "columns": {name: stats}}`. A column's stats:

    kind               number, text, time or other
    nulls              share of rows
    seen, distinct     non-null values in the sample, and how many differ
    top                the commonest values, with their counts in the sample
    digest, sketch     a hash of all sampled values in any order; the smallest hashes of the distinct ones
    length, numeric    text: mean length, and the share that reads as a number
    min, max           numbers, text that holds numbers, and times (in seconds)
    zeros, negatives   shares of the numbers
    gaps               whole numbers that never repeat: the share of their range that is skipped
    size, scatter      mean and deviation of log |x| where x is not zero: alike for signed and sparse columns

Sums are taken over integers, so the result does not depend on how the engine splits the work.
"""

import math
from typing import Any

from lakegate.checks.audit import BATCH
from lakegate.checks.learned.history import SKETCH, VERSION, Stats
from lakegate.engine import Session, ident, idents
from lakegate.engine.types import is_date_or_timestamp, is_numeric
from lakegate.project import Feed
from lakegate.units import Schema

_MAX_COLUMNS = 100
_SAMPLE_ROWS = 8192
_SAMPLE_CELLS = 160_000
_TOP_VALUES = 24
_TOP_BUDGET = 400
"""Common values kept over all columns, so that a wide table's profile stays small."""
_VALUE_WIDTH = 40
_LOG_SCALE = 100_000
_ENDS = ("min", "max")

# One row for each cell: the statement costs the same to plan however many columns there are.
_MEASURE = """
    SELECT c, sum(n), count(*), sum(hash(t, n)), min(hash(t) & 16777215, {sketch}),
           max((n, left(t, {width})), {top}), sum(n * strlen(t)), min(x), max(x),
           sum(n * (x = x)::INT), sum(n * sign(x)), sum(n * (x = 0)::INT), sum(n * l), sum(n * l * l)
    FROM (SELECT c, t, n, x, (ln(nullif(abs(x), 0)) * {scale})::BIGINT AS l
          FROM (SELECT c, t, n, CASE WHEN isfinite(y) THEN y END AS x
                FROM (SELECT c, t, count(*) AS n, try_cast(t AS DOUBLE) AS y
                      FROM (SELECT unnest(range({count})) AS c, unnest([{cells}]) AS t FROM {rows})
                      WHERE t IS NOT NULL GROUP BY c, t)))
    GROUP BY c"""


def profile(session: Session, feed: Feed, schema: Schema, batch: str = BATCH) -> dict[str, Any]:
    """Measure a batch, given as a FROM item. All of it gives nulls and extremes; a sample gives the rest."""
    (rows,) = session.row(f"SELECT count(*) FROM {batch}")
    empty = {"version": VERSION, "rows": rows, "sampled": 0, "duplicates": 0.0, "columns": {}}
    if not rows or not schema:
        return empty
    watched = [(name, sql_type) for name, sql_type in schema if name not in feed.learn.skip][:_MAX_COLUMNS]
    kinds = {name: _kind(sql_type) for name, sql_type in watched}
    sample_rows = min(_SAMPLE_ROWS, _SAMPLE_CELLS // (len(kinds) + 1))
    whole_row = f"hash({idents(name for name, _ in schema)})"
    source = batch
    if rows > sample_rows:
        source += (
            f" WHERE {_sampler(session, batch, kinds, whole_row)} < {2**64 * sample_rows // rows}::UBIGINT"
        )
    cells = [f"epoch({ident(name)})" if kind == "time" else ident(name) for name, kind in kinds.items()]
    measured = _measure(session, [*cells, whole_row], source)
    sampled, unique, *_ = measured.get(len(cells), (0, 0))
    columns = {
        name: _stats(kind, sampled, measured.get(position))
        for position, (name, kind) in enumerate(kinds.items())
    }
    if rows > sample_rows and columns:
        _complete(session, batch, columns, rows)
    for stats in columns.values():
        if "zeros" in stats and stats["distinct"] == stats["seen"] and _is_whole(stats):
            stats["gaps"] = _short(
                max(1 - rows * (1 - stats["nulls"]) / (stats["max"] - stats["min"] + 1), 0)
            )
    duplicates = _short(1 - unique / sampled) if sampled else 0.0
    return empty | {"sampled": sampled, "duplicates": duplicates, "columns": columns}


def _is_whole(stats: Stats) -> bool:
    return bool(stats["min"].is_integer() and stats["max"].is_integer())


def _kind(sql_type: str) -> str:
    if is_numeric(sql_type):
        return "number"
    if is_date_or_timestamp(sql_type):
        return "time"
    return "text" if sql_type in ("VARCHAR", "BOOLEAN") else "other"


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


def _measure(session: Session, cells: list[str], source: str) -> dict[int, tuple[Any, ...]]:
    """Return the aggregates of each expression in `cells`, by its position. One that is all NULL has none."""
    sql = _MEASURE.format(
        sketch=SKETCH,
        width=_VALUE_WIDTH,
        top=min(_TOP_VALUES, _TOP_BUDGET // len(cells)),
        scale=_LOG_SCALE,
        count=len(cells),
        cells=", ".join(f"{cell}::VARCHAR" for cell in cells),
        rows=source,
    )
    return {row[0]: row[1:] for row in session.rows(sql)}


def _stats(kind: str, sampled: int, row: tuple[Any, ...] | None) -> Stats:
    if row is None:
        return {"kind": kind, "nulls": 1.0, "seen": 0, "distinct": 0, "top": {}, "sketch": []}
    seen, distinct, digest, sketch, top, length, low, high, numbers, *sums = row
    is_category = kind == "text" or (kind == "number" and distinct <= len(top))
    common = [(count, value) for count, value in top if count > 1 or distinct <= len(top)]
    stats = {
        "kind": kind,
        "nulls": _short(1 - seen / sampled),
        "seen": seen,
        "distinct": distinct,
        "top": {value: count for count, value in reversed(common if is_category else common[:2])},
        "digest": f"{digest % 2**48:x}",
        "sketch": sorted(sketch),
    }
    if kind == "text":
        stats |= {"length": _short(length / seen), "numeric": _short((numbers or 0) / seen)}
    if numbers and numbers >= 0.9 * seen and kind != "other":
        stats |= {"min": low, "max": high} | ({} if kind == "time" else _magnitudes(numbers, *sums))
    return stats


def _magnitudes(numbers: int, signs: int, zeros: int, logs: int, squares: int) -> Stats:
    nonzero = numbers - zeros
    stats = {"zeros": _short(zeros / numbers), "negatives": _short((nonzero - signs) / 2 / numbers)}
    if nonzero:
        stats["size"] = round(logs / nonzero / _LOG_SCALE, 7)
        stats["scatter"] = _short(math.sqrt(squares * nonzero - logs * logs) / nonzero / _LOG_SCALE)
    return stats


def _complete(session: Session, batch: str, columns: dict[str, Stats], rows: int) -> None:
    """Replace what a sample could miss with figures from every row."""
    wanted = []
    for name, stats in columns.items():
        wanted.append((stats, "nulls", f"round(1 - count({ident(name)}) / {rows}, 9)"))
        if "min" in stats:
            value = f"epoch({ident(name)})" if stats["kind"] == "time" else as_number(ident(name))
            wanted += [(stats, end, f"{end}(CASE WHEN isfinite({value}) THEN {value} END)") for end in _ENDS]
    values = session.row(f"SELECT {', '.join(sql for _, _, sql in wanted)} FROM {batch}")
    for (stats, name, _), value in zip(wanted, values, strict=True):
        stats[name] = value


def as_number(column: str) -> str:
    return f"try_cast({column} AS DOUBLE)"


def _short(value: float) -> float:
    """Round to five significant digits, which keeps a stored profile small."""
    return float(f"{value:.5g}")
