"""Quantities that should not jump by a factor: the size of numbers, their extremes, the length of text."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

from lakegate.checks.learned import bands
from lakegate.checks.learned.bands import Band, Margin, factors
from lakegate.checks.learned.history import MINIMUM, Reading, Stats, Track
from lakegate.units.wording import number

_SIZE = factors(1.5, 2)
_ANY_SIZE = factors(30, 200)
"""However much a column swings, this is a change of unit."""
_LABEL_SIZE = factors(70, 70)
"""A day of the month or a week of the year starts again."""
_EXTREME = factors(2.5, 5)
_ANY_EXTREME = factors(20, 100)
_ROOM, _TAIL_ROOM = math.log(7), math.log(12)
_SPAN = factors(1.15, 1.25)
_LENGTH = factors(1.25, 1.5)
_CATEGORIES = factors(1.6, 2.5)


def size(track: Track, ahead: int, every: bool) -> Iterator[Reading]:
    value = track.now.get("size")
    band = _level(track, "size", lambda stats: stats.get("size"), _SIZE, ahead, every)
    if value is None or band is None:
        return
    counts = [
        stats["seen"] * (1 - stats["zeros"]) for stats in (track.now, track.past[-1]) if "size" in stats
    ]
    scatter = max(stats.get("scatter", 0) for stats in track.past[-bands.RECENT :])
    least = bands.sigmas(scatter / math.sqrt(max(min(counts), 1)))
    if min(counts) < 5 or len(track.past) < bands.SETTLED:
        least |= _EXTREME

    def widen(margin: Margin) -> Margin:
        return ((margin | least) & _ANY_SIZE) | (_LABEL_SIZE if track.is_label else _SIZE)

    below = widen(band.below)
    if 0 < track.now["negatives"] < 1:  # Values on their way through zero are small for no bad reason.
        below |= Margin(0, _ANY_SIZE.warn)
    band = Band(band.centre, below, widen(band.above))
    words = f"{track.name} is about {_times(value - band.centre)} its usual size; a change of unit?"
    yield _reading("size", track, value, band, words)


def extremes(track: Track, every: bool) -> Iterator[Reading]:
    """A value far beyond any seen, on either side of zero."""
    if "zeros" not in track.now or (track.is_label and track.now["distinct"] == 1):
        return
    for metric, end, sign in (("largest", "max", 1), ("smallest", "min", -1)):
        reach = sign * track.now[end]
        if reach > 0 and (every or reach > 2 * sign * track.past[-1].get(end, 0)):
            yield from _extreme(track, metric, end, sign)


def _extreme(track: Track, metric: str, end: str, sign: int) -> Iterator[Reading]:
    def read(stats: Stats) -> float | None:
        """A side of zero that has not been used yet may be, up to the column's typical size."""
        return max(math.log(max(sign * stats[end], 1e-300)), stats["size"]) if "size" in stats else None

    series, approved = track.series(metric, read)
    if len(series) < MINIMUM:
        return
    band = bands.ceiling(series, approved, Margin(0.75, 1.5))
    band = replace(band, above=(_with_room(band.above, _TAIL_ROOM) | _EXTREME) & _ANY_EXTREME)
    record, bound = sign * _exp(band.centre), sign * _exp(band.centre + band.above.hold)
    value = track.now[end]
    words = f"{track.name} reaches {number(value)}, against {number(record)} before"
    words += "; a typing error, or a stand-in for missing?"
    low, high = (None, bound) if sign > 0 else (bound, None)
    limit = f"{'up' if sign > 0 else 'down'} to {number(bound)}"
    yield Reading(
        metric, track.name, band.verdict(math.log(abs(value))), words, value, record, low, high, limit
    )


def length(track: Track, every: bool) -> Iterator[Reading]:
    def read(stats: Stats) -> float | None:
        return math.log(max(stats["length"], 1)) if "length" in stats and stats["seen"] >= 10 else None

    value = read(track.now)
    if value is None or "size" in track.now or track.now["distinct"] == 1:
        return
    if band := _level(track, "length", read, _LENGTH, 1, every):
        words = f"{track.name} is {number(_exp(value))} characters long on average"
        yield _reading("length", track, value, band, f"{words}, against a usual {number(_exp(band.centre))}")


def span(track: Track, every: bool) -> Iterator[Reading]:
    """The time that a delivery covers, which shrinks when it is cut short."""

    def read(stats: Stats) -> float | None:
        is_spread = stats["kind"] == "time" and "min" in stats and stats["distinct"] > 2
        return math.log((stats["max"] - stats["min"]) / 3600) if is_spread else None

    value = read(track.now)
    starts = [stats.get("min", 0) for stats in track.past[-MINIMUM:]] if value is not None else []
    if any(after <= before for before, after in pairwise(starts)):
        return  # Not a window that moves on, but a date that each row happens to carry.
    if value is not None and (band := _level(track, "span", read, _SPAN, 1, every)):
        words = (
            f"{track.name} covers {number(_exp(value))} hours, against a usual {number(_exp(band.centre))}"
        )
        # The first and last of a few scattered moments are a matter of chance.
        chance = 1 / track.now["seen"]
        band = Band(band.centre, band.below | Margin(8 * chance, 12 * chance), bands.UNLIMITED)
        yield _reading("span", track, value, band, f"{words}; was it cut short?")


def categories(track: Track, every: bool) -> Iterator[Reading]:
    """The number of different texts. More or fewer rows explain a change in the same direction."""
    now, before = track.now, track.past[-1]
    if now["kind"] != "text" or "size" in now or not (now["seen"] and before["seen"]):
        return

    def read(stats: Stats) -> float | None:
        return math.log(stats["distinct"]) if stats["distinct"] else None

    if band := _level(track, "categories", read, _CATEGORIES, 1, every):
        value, usual = math.log(now["distinct"]), _exp(band.centre)
        rows = [math.log(now["seen"] / stats["seen"]) for stats in track.past[-5:] if stats["seen"]]
        few = factors(1 + 3 / usual, 1 + 5 / usual)
        fewer, more = max(-min(rows), 0), max(*rows, 0)
        below = Margin(band.below.warn + fewer, band.below.hold + fewer) | few
        above = Margin(band.above.warn + more, band.above.hold + more) | few
        words = f"{track.name} has {number(now['distinct'])} different values, against a usual {usual:,.0f}"
        yield _reading("categories", track, value, Band(band.centre, below, above), words)


def _level(
    track: Track, metric: str, read: Callable[[Stats], float | None], effect: Margin, ahead: int, every: bool
) -> Band | None:
    """None if it cannot be judged, or, unless `every`, if it has hardly moved."""
    value, before = read(track.now), read(track.past[-1])
    if value is None or (not every and before is not None and abs(value - before) <= effect.warn):
        return None
    series, approved = track.series(metric, read)
    if len(series) < MINIMUM:
        return None
    band = bands.level(value, series, approved, ahead)
    return Band(band.centre, _with_room(band.below) | effect, _with_room(band.above) | effect)


def _with_room(margin: Margin, most: float = _ROOM) -> Margin:
    """What swings by itself, like the weather, now and then swings much further than it has."""
    return margin | Margin(0, min(3 * margin.hold, most))


def _reading(metric: str, track: Track, value: float, band: Band, words: str) -> Reading:
    low = _exp(band.centre - band.below.hold)
    high = None if band.above == bands.UNLIMITED else _exp(band.centre + band.above.hold)
    limit = f"at least {number(low)}" if high is None else f"{number(low)} to {number(high)}"
    verdict = band.verdict(value)
    return Reading(metric, track.name, verdict, words, _exp(value), _exp(band.centre), low, high, limit)


def _exp(value: float) -> float:
    return float(f"{math.exp(min(value, 709)):.6g}")


def _times(change: float) -> str:
    digits = 1 if abs(change) > math.log(90) else 2
    factor = number(float(f"{_exp(abs(change)):.{digits}g}"))
    return f"{factor} times" if change > 0 else f"1/{factor} of"
