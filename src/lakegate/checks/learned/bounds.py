"""Invariants of where a column's values lie: never NULL, on one side of zero, within a settled range."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from statistics import median

from lakegate.checks.learned.bands import caution, rises
from lakegate.checks.learned.column_stats import tail_rows
from lakegate.checks.learned.history import MINIMUM, ColumnHistory, ProfiledBatch, Stats
from lakegate.checks.learned.invariants import Count, Invariant, counting, passing_nulls
from lakegate.engine import idents
from lakegate.project import Feed
from lakegate.units import Reason
from lakegate.units.wording import CheckCode

_SWINGS = 2.0
"""A limit lies this many times further beyond the record than the record does beyond the usual."""
_ROOM = 0.2
"""And by at least this share of the whole range."""
_EXTREMES, _TAILS = {-1: "min", 1: "max"}, {-1: "low", 1: "high"}
"""The stats at each side of a column: -1 is below, and 1 above."""


def unrepeated_rows(feed: Feed, current: ProfiledBatch) -> Iterator[Invariant]:
    def count(batch: ProfiledBatch) -> Count | None:
        sampled = batch.profile["sampled"]
        return Count(round(batch.profile["duplicates"] * sampled), sampled) if sampled else None

    if not feed.key:  # A key turns repeats away.
        rule = f"row_number() OVER (PARTITION BY {idents(name for name, _ in current.schema)}) = 1"
        cause, hint = Reason(CheckCode.IS_REPEAT), CheckCode.MAYBE_SENT_TWICE
        yield Invariant("duplicates", None, rule, cause, count, hint, is_strict=True, tolerated=0.5)


def filled(column: ColumnHistory) -> Iterator[Invariant]:
    def count(batch: ProfiledBatch) -> Count | None:
        stats, sampled = batch.columns.get(column.name), batch.profile["sampled"]
        return Count(stats["nulls"] * sampled, sampled) if stats and sampled else None

    rule, cause = f"{column.sql} IS NOT NULL", Reason(CheckCode.IS_EMPTY, column.name)
    yield Invariant(
        "nulls", column.name, rule, cause, count, is_strict=True, tolerated=0.3, check={"expect": rule}
    )


def signed(column: ColumnHistory) -> Iterator[Invariant]:
    """A quantity whose edge wanders near zero may well cross it, so that only warns."""
    now, before = column.now, column.past[-1]
    if "zeros" not in now or "size" not in before or column.is_label:
        return
    side = 1 if before["negatives"] > (1 - before["zeros"]) / 2 else -1
    extreme = side * now[_EXTREMES[side]]
    edge = (
        _edge([side * stats[_EXTREMES[side]] for stats in column.past if "zeros" in stats])
        if extreme >= 0
        else 0
    )
    rule = f"{column.number} {'<=' if side > 0 else '>='} 0"
    yield Invariant(
        "negatives",
        column.name,
        rule,
        Reason(CheckCode.IS_POSITIVE if side > 0 else CheckCode.IS_NEGATIVE, column.name),
        counting(column, "zeros", partial(_beyond_zero, side)),
        CheckCode.MAYBE_SIGN_CHANGED,
        may_hold=extreme > edge,
        is_strict=True,
        check=passing_nulls(rule),
    )
    if now["zeros"]:
        yield Invariant(
            "zeros",
            column.name,
            f"{column.number} <> 0",
            Reason(CheckCode.IS_ZERO, column.name),
            counting(column, "zeros", lambda stats: round(stats["zeros"] * stats["seen"])),
            CheckCode.MAYBE_ZERO_FOR_MISSING,
            may_hold=edge < 0,
            is_scale_free=False,
        )


def _beyond_zero(side: int, stats: Stats) -> float:
    """The extremes are of all rows, and may show what the sample has missed."""
    share = stats["negatives"] if side < 0 else 1 - stats["negatives"] - stats["zeros"]
    return max(round(share * stats["seen"]), 1) if side * stats[_EXTREMES[side]] > 0 else 0


def ranged(column: ColumnHistory) -> Iterator[Invariant]:
    if "decimals" not in column.now or column.is_label or (column.is_judged and _stays_near(column)):
        return
    if len(past := [stats for stats in column.past if "decimals" in stats]) < MINIMUM:
        return
    tails = {side: [side * stats[tail] for stats in past] for side, tail in _TAILS.items()}
    room = _ROOM * caution(len(past)) * (max(tails[1]) + max(tails[-1]))
    is_steady = all(
        abs(median(tail[-MINIMUM:]) - median(tail[:MINIMUM])) <= room / 4 for tail in tails.values()
    )
    for side, tail in tails.items():
        if rises([after - before for before, after in pairwise(tail)]):
            continue  # A serial number or a running total has no ceiling.
        edge = _edge(tail)
        furthest = max(edge, max(tail) + room)
        if edge < 0:  # What keeps clear of zero shrinks by factors.
            furthest = min(furthest, edge / 3)
        if room and math.isfinite(room + furthest):
            limit = side * _rounded_up(furthest, room)
            rule = f"{column.number} {'<=' if side > 0 else '>='} {limit:.15g}"
            yield Invariant(
                "range",
                column.name,
                rule,
                Reason.of(CheckCode.IS_ABOVE if side > 0 else CheckCode.IS_BELOW, column.name, limit=limit),
                counting(column, "decimals", partial(beyond, side, limit)),
                CheckCode.MAYBE_UNIT_OR_PLACEHOLDER,
                is_scale_free=False,
                check=passing_nulls(rule) if is_steady and (furthest < 0 or max(tail) > 0) else None,
            )


def _stays_near(column: ColumnHistory) -> bool:
    """Whether the last two batches show that no limit is broken, which spares a look at the others."""
    now, recent = column.now, [stats for stats in column.past[-2:] if "decimals" in stats]
    for side, tail in _TAILS.items() if recent else ():
        record = max(side * stats[tail] for stats in recent)
        least = record + _ROOM * (record + max(-side * stats[_TAILS[-side]] for stats in recent))
        least = min(least, record / 3) if record < 0 else least
        extreme = max(least, *(side * stats[_EXTREMES[side]] for stats in recent))
        if side * now[tail] > least or side * now[_EXTREMES[side]] > extreme:
            return False
    return bool(recent)


def beyond(side: int, limit: float, stats: Stats) -> float:
    """Return the most sampled values that can lie past a limit."""
    if side * stats[_TAILS[side]] > side * limit:
        return int(stats["seen"])
    return max(tail_rows(stats["seen"]) - 1, 1) if side * stats[_EXTREMES[side]] > side * limit else 0


def _edge(series: Sequence[float]) -> float:
    """Return how high a series may go by itself."""
    return max(series) + _SWINGS * (max(series) - median(series))


def _rounded_up(limit: float, room: float) -> float:
    """Return a nearby figure that a person would write."""
    step = 10.0 ** math.floor(math.log10(max(min(abs(limit) or room, room) / 2, 1e-300)))
    return float(f"{math.ceil(limit / step) * step:.12g}") if abs(limit) < 1e12 * step else limit
