"""Quantities that should not jump by a factor: the size of numbers, their extremes, the length of text."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.bands import Band, Margin, factors
from lakegate.checks.learned.history import MINIMUM, ColumnHistory, Measurement, Stats
from lakegate.units import Reason
from lakegate.units.wording import CheckCode

_SIZE = factors(1.5, 2)
_ANY_SIZE = factors(30, 200)
"""However much a column swings, this is a change of unit."""
_IDLING = math.log(5)
"""A quantity of both signs whose size has swung this much may also come to rest."""
_LABEL_SIZE = factors(70, 70)
"""A day of the month or a week of the year starts again."""
_EXTREME = factors(2.5, 5)
_ANY_EXTREME = factors(20, 100)
_ROOM, _TAIL_ROOM = math.log(7), math.log(12)
_SPAN = factors(1.15, 1.25)
_LENGTH = factors(1.25, 1.5)
_CATEGORIES = factors(1.6, 2.5)


def size(column: ColumnHistory, ahead: int, include_steady: bool) -> Iterator[Measurement]:
    """Measure the typical magnitude of a column's numbers, zeros and sign aside."""
    value = column.now.get("size")
    band = _level(column, "size", lambda stats: stats.get("size"), _SIZE, ahead, include_steady)
    if value is None or band is None:
        return
    counts = [
        stats["seen"] * (1 - stats["zeros"]) for stats in (column.now, column.past[-1]) if "size" in stats
    ]
    scatter = max(stats.get("scatter", 0) for stats in column.past[-bands.RECENT :])
    least = bands.sigmas(scatter / math.sqrt(max(min(counts), 1)))
    if min(counts) < 5 or len(column.past) < bands.SETTLED:
        least |= _EXTREME

    has_few_values = column.is_label or all(
        stats["distinct"] <= 3 < stats["seen"] / 2 for stats in column.past
    )

    def widen(margin: Margin) -> Margin:
        return ((margin | least) & _ANY_SIZE) | (_LABEL_SIZE if has_few_values else _SIZE)

    below = widen(band.below)
    has_both_signs = any(0 < stats.get("negatives", 0) < 1 for stats in (column.now, column.past[-1]))
    if has_both_signs:  # Values on their way through zero are small for no bad reason.
        below |= Margin(0, _ANY_SIZE.warn)
    band = Band(band.centre, below, widen(band.above))
    change = value - band.centre
    measurement = _measurement("size", column, value, band, _size_change(column.name, change))
    if not measurement.verdict:
        yield measurement
        return
    sizes = [stats["size"] for stats in column.past if "size" in stats]
    visits = sum(is_near for is_near, _ in groupby(abs(size - value) < _SIZE.hold for size in sizes))
    swing = max(sizes) - min(sizes)
    may_idle = has_both_signs and (visits or (change < 0 and swing > _IDLING))
    if visits > 1 and abs(change) > _EXTREME.hold:  # It goes back and forth between two levels.
        measurement = replace(measurement, verdict=None)
    elif may_idle or not _have_extremes_moved(column, change):
        measurement = replace(measurement, verdict="warn")
    yield replace(measurement, is_gross=abs(change) > max(_ANY_SIZE.warn, swing))


def _have_extremes_moved(column: ColumnHistory, change: float) -> bool:
    """A change of unit moves them too, where a quantity that idles near zero still has its peaks."""
    now, *past = (
        math.log(max(stats["max"], -stats["min"]))
        for stats in (column.now, *column.past[-5:])
        if "size" in stats
    )
    return bool(past) and (now - median(past)) / change > 0.5


def extremes(column: ColumnHistory, include_steady: bool) -> Iterator[Measurement]:
    """Measure the largest and the smallest number against the furthest seen on that side of zero."""
    if "zeros" not in column.now or (column.is_label and column.now["distinct"] == 1):
        return
    for metric, end, sign in (("largest", "max", 1), ("smallest", "min", -1)):
        distance = sign * column.now[end]
        if distance > 0 and (include_steady or distance > 2 * sign * column.past[-1].get(end, 0)):
            yield from _extreme(column, metric, end, sign)


def _extreme(column: ColumnHistory, metric: str, end: str, sign: int) -> Iterator[Measurement]:
    def read(stats: Stats) -> float | None:
        # A side of zero that has not been used yet may be, up to the column's typical size.
        return max(math.log(max(sign * stats[end], 1e-300)), stats["size"]) if "size" in stats else None

    series, approved = column.series(metric, read)
    if len(series) < MINIMUM:
        return
    band = bands.ceiling(series, approved, Margin(0.75, 1.5))
    band = replace(band, above=(_with_room(band.above, _TAIL_ROOM) | _EXTREME) & _ANY_EXTREME)
    record, bound = sign * _exp(band.centre), sign * _exp(band.centre + band.above.hold)
    value = column.now[end]
    verdict = band.verdict(math.log(abs(value)))
    reason = Reason.of(CheckCode.EXTREME_VALUE, column.name, value=value, record=record)
    if sign > 0:
        low, high, limit = None, bound, Reason.of(CheckCode.LIMIT_UP_TO, high=bound)
    else:
        low, high, limit = bound, None, Reason.of(CheckCode.LIMIT_DOWN_TO, low=bound)
    is_gross = math.log(abs(value)) - band.centre > _ANY_EXTREME.hold
    yield Measurement(
        metric, column.name, verdict, reason, value, record, low, high, limit, is_gross=is_gross
    )


def length(column: ColumnHistory, include_steady: bool) -> Iterator[Measurement]:
    """Measure the mean length of a column's texts."""

    def read(stats: Stats) -> float | None:
        return math.log(max(stats["length"], 1)) if "length" in stats and stats["seen"] >= 10 else None

    value = read(column.now)
    if value is None or "size" in column.now or column.now["distinct"] == 1:
        return
    if band := _level(column, "length", read, _LENGTH, 1, include_steady):
        reason = Reason.of(CheckCode.TEXT_LENGTH, column.name, value=_exp(value), usual=_exp(band.centre))
        yield _measurement("length", column, value, band, reason)


def span(column: ColumnHistory, include_steady: bool) -> Iterator[Measurement]:
    """Measure the time that a delivery covers, which shrinks when it is cut short."""

    def read(stats: Stats) -> float | None:
        is_spread = stats["kind"] == "time" and "min" in stats and stats["distinct"] > 2
        return math.log((stats["max"] - stats["min"]) / 3600) if is_spread else None

    value = read(column.now)
    starts = [stats.get("min", 0) for stats in column.past[-MINIMUM:]] if value is not None else []
    if any(after <= before for before, after in pairwise(starts)):
        return  # Not a window that moves on, but a date that each row happens to carry.
    if value is not None and (band := _level(column, "span", read, _SPAN, 1, include_steady)):
        reason = Reason.of(CheckCode.TIME_SPAN, column.name, value=_exp(value), usual=_exp(band.centre))
        # The first and last of a few scattered moments are a matter of chance.
        chance = 1 / column.now["seen"]
        band = Band(band.centre, band.below | Margin(8 * chance, 12 * chance), bands.UNLIMITED)
        yield _measurement("span", column, value, band, reason)


def categories(column: ColumnHistory, include_steady: bool) -> Iterator[Measurement]:
    """Measure the number of different texts. More or fewer rows explain a change in the same direction."""
    now, before = column.now, column.past[-1]
    if now["kind"] != "text" or "size" in now or not (now["seen"] and before["seen"]):
        return

    def read(stats: Stats) -> float | None:
        return math.log(stats["distinct"]) if stats["distinct"] else None

    if band := _level(column, "categories", read, _CATEGORIES, 1, include_steady):
        value, usual = math.log(now["distinct"]), _exp(band.centre)
        rows = [math.log(now["seen"] / stats["seen"]) for stats in column.past[-5:] if stats["seen"]]
        few = factors(1 + 3 / usual, 1 + 5 / usual)
        fewer, more = max(-min(rows), 0), max(*rows, 0)
        below = Margin(band.below.warn + fewer, band.below.hold + fewer) | few
        above = Margin(band.above.warn + more, band.above.hold + more) | few
        reason = Reason.of(CheckCode.CATEGORY_COUNT, column.name, value=now["distinct"], usual=usual)
        yield _measurement("categories", column, value, Band(band.centre, below, above), reason)


def _level(
    column: ColumnHistory,
    metric: str,
    read: Callable[[Stats], float | None],
    effect: Margin,
    ahead: int,
    include_steady: bool,
) -> Band | None:
    """Return a metric's band if it can be judged. One that has hardly moved needs `include_steady`."""
    value, before = read(column.now), read(column.past[-1])
    if value is None or (not include_steady and before is not None and abs(value - before) <= effect.warn):
        return None
    series, approved = column.series(metric, read)
    if len(series) < MINIMUM:
        return None
    band = bands.level(value, series, approved, ahead)
    return Band(band.centre, _with_room(band.below) | effect, _with_room(band.above) | effect)


def _with_room(margin: Margin, most: float = _ROOM) -> Margin:
    """Widen the margin that holds: what swings by itself, like the weather, sometimes swings much further."""
    return margin | Margin(0, min(3 * margin.hold, most))


def _measurement(metric: str, column: ColumnHistory, value: float, band: Band, reason: Reason) -> Measurement:
    low = _exp(band.centre - band.below.hold)
    high = None if band.above == bands.UNLIMITED else _exp(band.centre + band.above.hold)
    limit = Reason.of(
        CheckCode.LIMIT_AT_LEAST if high is None else CheckCode.LIMIT_BETWEEN, low=low, high=high
    )
    verdict = band.verdict(value)
    return Measurement(metric, column.name, verdict, reason, _exp(value), _exp(band.centre), low, high, limit)


def _exp(value: float) -> float:
    return float(f"{math.exp(min(value, 709)):.6g}")


def _size_change(column: str, change: float) -> Reason:
    digits = 1 if abs(change) > math.log(90) else 2
    factor = float(f"{_exp(abs(change)):.{digits}g}")
    return Reason.of(CheckCode.SIZE_GREW if change > 0 else CheckCode.SIZE_SHRANK, column, factor=factor)
