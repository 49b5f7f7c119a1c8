"""Invariants of single values: they come from a settled set, and none suddenly repeats."""

from collections.abc import Iterator
from functools import cache, partial

from lakegate.checks.learned.column_stats import VALUE_WIDTH
from lakegate.checks.learned.history import ColumnHistory, ProfiledBatch, Stats, unlisted
from lakegate.checks.learned.invariants import SEVERAL_ROWS, Count, Invariant, passing_nulls
from lakegate.engine import literal
from lakegate.units import Quoted, Reason
from lakegate.units.wording import CheckCode


def listed(column: ColumnHistory) -> Iterator[Invariant]:
    before = column.past[-1]
    if before["kind"] != "text" or "size" in before or any(map(unlisted, reversed(column.past))):
        return
    known = set[str]().union(*(stats["top"] for stats in column.past))
    if not known or (column.is_label and len(known) > 1) or max(map(len, known)) >= VALUE_WIDTH:
        return
    newcomers = cache(partial(_newcomers, column))

    def count(batch: ProfiledBatch) -> Count | None:
        if batch is column.current:
            return _outside(column.now, known) if column.now["seen"] else None
        return newcomers().get(id(batch))

    rule = f"{column.text} IN ({', '.join(map(literal, sorted(known)))})"
    yield Invariant(
        "values",
        column.name,
        rule,
        Reason(CheckCode.IS_NEW_VALUE, column.name),
        count,
        CheckCode.MAYBE_NEW_SPELLING,
        may_hold=not (column.is_label and column.now["distinct"] == 1),  # A period's name moves on.
        is_strict=True,
        tolerated=0.3,
        is_scale_free=False,
        check=passing_nulls(rule),
    )


def _newcomers(column: ColumnHistory) -> dict[int, Count]:
    """Count each earlier batch against those before it. The first quarter of them only make the set."""
    earlier = [
        (batch, stats) for batch, stats in zip(column.history, column.past, strict=True) if stats["seen"]
    ]
    known, counts = set[str](), {}
    for index, (batch, stats) in enumerate(earlier):
        counts[id(batch)] = _outside(stats, known) if index >= len(earlier) / 4 else Count(0, stats["seen"])
        known.update(stats["top"])
    return counts


def _outside(stats: Stats, known: set[str]) -> Count:
    return Count(
        stats["seen"] - sum(count for value, count in stats["top"].items() if value in known), stats["seen"]
    )


def scattered(column: ColumnHistory) -> Iterator[Invariant]:
    now, before = column.now, column.past[-1]
    if column.is_label or now["kind"] not in ("number", "text") or not before["seen"]:
        return
    hidden = unlisted(before)
    for value, rows in now["top"].items():
        has_doubled = rows / now["seen"] >= 2 * (before["top"].get(value, hidden) - 1) / before["seen"]
        if rows >= SEVERAL_ROWS and has_doubled and len(value) < VALUE_WIDTH:
            yield Invariant(
                "constant",
                column.name,
                f"{column.text} <> {literal(value)}"
                if now["kind"] == "text"
                else f"{column.double if '.' in value else column.sql} <> {value}",
                Reason.of(CheckCode.IS_VALUE, column.name, value=Quoted(value)),
                partial(_repeats, column, value),
                CheckCode.MAYBE_PLACEHOLDER,
                is_scale_free=False,
            )


def _repeats(column: ColumnHistory, value: str, batch: ProfiledBatch) -> Count | None:
    """An earlier batch counts the repeats of this value, or of any other that had just become common."""
    stats = batch.columns.get(column.name)
    if not stats or not stats["seen"]:
        return None
    if batch is column.current:
        return Count(stats["top"][value], stats["seen"])
    previous = column.previous.get(id(batch))
    known = (previous.columns.get(column.name, stats) if previous else stats)["top"]
    newcomer = max((rows for other, rows in stats["top"].items() if other not in known), default=0)
    return Count(max(stats["top"].get(value, unlisted(stats)), newcomer, 1) - 1, stats["seen"])
