"""Invariants of times: their distance from the delivery's own date, and their hours of the day."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from operator import sub
from statistics import median

from lakegate.checks.learned.bounds import beyond
from lakegate.checks.learned.calendar import own_date
from lakegate.checks.learned.history import MINIMUM, ColumnHistory, ProfiledBatch, Stats
from lakegate.checks.learned.invariants import Count, Invariant, counting
from lakegate.checks.learned.samples import DAY
from lakegate.units import Reason
from lakegate.units.wording import CheckCode

_HOUR = 3600
_SWINGS = 1.5
_CLOCKS_CHANGE = (3, 4, 9, 10, 11)
"""The months in which a sender's day may move by an hour against UTC."""

Origin = Callable[[ProfiledBatch], float]


def times(column: ColumnHistory) -> Iterator[Invariant]:
    if "hours" not in column.now or _is_like_previous(column):
        return
    past = [batch for batch, stats in zip(column.history, column.past, strict=True) if "hours" in stats]
    if len(past) < MINIMUM:
        return
    origin = _origin(column, past)
    if len(set(map(origin, past))) < 0.8 * len(past):
        return  # Several deliveries share a date, and each has its own part of the day.
    slack = _HOUR if _month(origin(column.current)) in _CLOCKS_CHANGE else 0
    for side, ends in ((-1, ("min", "low")), (1, ("max", "high"))):
        for end in ends:
            yield from _offset(column, past, origin, side, end, slack)
    if len(column.past[-1].get("hours", ())) > 2:  # Otherwise history may not have been round the clock.
        yield from _hours(column, past, slack)


def _is_like_previous(column: ColumnHistory) -> bool:
    """Whether the previous batch shows that no limit is broken, which spares a look at the others."""
    now, before = column.now, column.past[-1]
    dates = own_date(column.current), own_date(column.history[-1])
    if "hours" not in before or dates[0] is None or dates[1] is None:
        return False
    step, scale = dates[0] - dates[1], now["seen"] / before["seen"]
    return (
        all(now[end] - step >= before[end] - _HOUR / 4 for end in ("min", "low"))
        and all(now[end] - step <= before[end] + _HOUR / 4 for end in ("max", "high"))
        and all(rows <= 2 * scale * before["hours"].get(hour, 0) for hour, rows in now["hours"].items())
    )


def _origin(column: ColumnHistory, past: list[ProfiledBatch]) -> Origin:
    """A delivery's own date is its `as_of` or is in its name. Failing those, it is its middle row's day.

    An export that ran late has a later date than its rows, which follow on from the previous file's.
    """

    def middle(batch: ProfiledBatch) -> float:
        return float(batch.columns[column.name]["middle"])

    *dates, date = (own_date(batch) for batch in (*past, column.current))
    known = [earlier for earlier in dates if earlier is not None]
    if date is None or len(known) < len(dates):
        return lambda batch: middle(batch) // DAY * DAY
    on_time = known[-1] + median(after - before for before, after in pairwise(known))
    expected = middle(column.current) - median(map(sub, map(middle, past), known))
    is_late = date > on_time and abs(expected - on_time) < min(abs(expected - date), DAY / 2)
    return lambda batch: on_time if is_late and batch is column.current else own_date(batch) or 0


def _month(seconds: float) -> int:
    return datetime.fromtimestamp(min(max(seconds, 0), 2**33), UTC).month


def _offset(
    column: ColumnHistory, past: list[ProfiledBatch], origin: Origin, side: int, end: str, slack: int
) -> Iterator[Invariant]:
    moments = [side * batch.columns[column.name][end] for batch in past]
    offsets = [moment - side * origin(batch) for moment, batch in zip(moments, past, strict=True)]
    if max(offsets) - min(offsets) >= max(moments) - min(moments):
        return  # It does not move with the delivery, as dates of birth do not.
    record = max(offsets)
    offset = side * (record + max(_SWINGS * (record - median(offsets)), _HOUR / 4) + slack)

    def count(batch: ProfiledBatch) -> Count | None:
        stats = batch.columns.get(column.name, {})
        return Count(beyond(side, origin(batch) + offset, stats), stats["seen"]) if "hours" in stats else None

    rule = f"epoch({column.sql}) {'<=' if side > 0 else '>='} {origin(column.current) + offset!r}"
    code = CheckCode.IS_LATE if side > 0 else CheckCode.IS_EARLY
    cause = Reason.of(code, column.name, hours=round(offset / _HOUR, 1))
    yield Invariant(
        "offset", column.name, rule, cause, count, CheckCode.MAYBE_ZONE_OR_DATE, is_scale_free=False
    )


def _hours(column: ColumnHistory, past: list[ProfiledBatch], slack: int) -> Iterator[Invariant]:
    rows = Counter[int]()
    for batch in past:
        for hour, count in batch.columns[column.name]["hours"].items():
            rows[int(hour)] += count
    near = (-1, 0, 1) if slack else (0,)
    busiest_near = {hour: max(rows[(hour + step) % 24] for step in near) for hour in range(24)}
    for most in (0.001, 0.02):
        if quiet := [hour for hour, count in busiest_near.items() if count <= most * rows.total()]:
            yield Invariant(
                "hours",
                column.name,
                f"hour({column.sql}) NOT IN ({', '.join(map(str, quiet))})",
                Reason(CheckCode.IS_AT_QUIET_HOUR, column.name),
                counting(column, "hours", partial(_at_hours, quiet)),
                CheckCode.MAYBE_ZONE_OR_DATE,
                witness=f"date_trunc('hour', {column.sql})",
                is_scale_free=False,
            )


def _at_hours(hours: list[int], stats: Stats) -> int:
    return sum(stats["hours"].get(str(hour), 0) for hour in hours)
