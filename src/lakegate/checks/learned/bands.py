"""Limits learned from a series.

A value is unusual only if it is far away by the series' own robust spread, further than the series has
gone before, and different by an amount that matters. Any one of these alone holds sound data.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from lakegate.checks.learned.history import Verdict

RECENT = 28
SETTLED = 14
"""With fewer deliveries than this, what has not happened yet may still be ordinary."""
_WARN_SIGMAS, _HOLD_SIGMAS = 3.5, 5.0
_WARN_PRECEDENT, _HOLD_PRECEDENT = 1.1, 1.4


@dataclass(frozen=True, slots=True)
class Margin:
    """How far a value may stray before it is doubtful, and before it is gross."""

    warn: float
    hold: float

    def __or__(self, other: "Margin") -> "Margin":
        return Margin(max(self.warn, other.warn), max(self.hold, other.hold))

    def __and__(self, other: "Margin") -> "Margin":
        return Margin(min(self.warn, other.warn), min(self.hold, other.hold))


UNLIMITED = Margin(math.inf, math.inf)


def factors(warn: float, hold: float) -> Margin:
    """Return a margin for a series of logarithms, given the factors that warn and hold."""
    return Margin(math.log(warn), math.log(hold))


def sigmas(sigma: float) -> Margin:
    return Margin(_WARN_SIGMAS * sigma, _HOLD_SIGMAS * sigma)


@dataclass(frozen=True, slots=True)
class Band:
    """An expected value, and the margin on either side of it."""

    centre: float
    below: Margin
    above: Margin

    def verdict(self, value: float) -> Verdict | None:
        margin = self.above if value > self.centre else self.below
        distance = abs(value - self.centre)
        return "hold" if distance > margin.hold else "warn" if distance > margin.warn else None


def angle(share: float) -> float:
    """Map a share to a scale on which sampling noise is the same for rare and for common things."""
    return math.asin(math.sqrt(min(max(share, 0), 1)))


def share_at(radians: float) -> float:
    return math.sin(min(radians, math.pi / 2)) ** 2


def nearest(value: float, anchors: Sequence[float]) -> float:
    return min(anchors, key=lambda anchor: abs(value - anchor))


def spread(errors: Sequence[float]) -> float:
    """Return a robust standard deviation of errors around zero."""
    sizes = sorted(map(abs, errors))
    return sizes[(len(sizes) - 1) * 3 // 4] / 1.15 if sizes else 0.0


def caution(count: int) -> float:
    """Return the factor that widens a limit which rests on only `count` observations."""
    return 1 + 3 / max(count - 2, 1)


def precedent(values: Sequence[float], approved: Sequence[bool]) -> float:
    """Return the greatest value that is normal. An approved one is, only once it has happened twice."""
    if not any(approved):
        return max(values)
    greatest_approved = max(value for value, is_approved in zip(values, approved, strict=True) if is_approved)
    others = sorted(values)
    others.remove(greatest_approved)
    return others[-1] if others else greatest_approved


def tolerance(errors: Sequence[float], approved: Sequence[bool], side: int) -> Margin:
    """Return the margin of a forecast above (`side` 1) or below (-1), given its earlier errors."""
    if not errors:
        return Margin(0, 0)
    worst = precedent([side * error for error in errors], approved)
    usual = sigmas(spread(errors[-RECENT:]) * caution(len(errors)))
    return usual | Margin(_WARN_PRECEDENT * worst, _HOLD_PRECEDENT * worst)


def level(value: float, series: Sequence[float], approved: Sequence[bool], ahead: float = 1) -> Band:
    """Return the band of a series that may wander or grow, around the expectation nearest to `value`.

    The latest value is one expectation, so an approved new level stands at once. The level before it is
    another, so the return from a spike is no surprise. `ahead` counts the steps since the latest.
    """
    # The step back from an approved spike is the same event again.
    kept = [index for index in range(1, len(series)) if approved[index] or not approved[index - 1]]
    steps, flags = [series[index] - series[index - 1] for index in kept], [approved[index] for index in kept]
    if not rises(steps[-RECENT:]):
        centre = nearest(value, [series[-1], median(series[-5:])])
        return Band(centre, tolerance(steps, flags, -1), tolerance(steps, flags, 1))
    steps, flags = steps[-RECENT:], flags[-RECENT:]
    # Fast growth excuses no fall.
    growth = max(median(steps[-5:]), 0)
    below = tolerance([min(step, 0) for step in steps], flags, -1)
    above = tolerance([max(step, 0) - growth for step in steps], flags, 1)
    starts = {series[-1]: ahead}
    if approved[-1] or not 0 <= series[-1] - series[-2] <= 2 * growth + above.warn:
        starts[series[-2]] = ahead + 1
    anchors = [min(max(value, start), start + growth * gap) for start, gap in starts.items()]
    return Band(nearest(value, anchors), below, above)


def rises(steps: Sequence[float]) -> bool:
    """Whether a series falls too rarely for that to be chance."""
    ups, downs = sum(step > 0 for step in steps), sum(step < 0 for step in steps)
    return ups >= 4 and downs <= 0.15 * (ups + downs)


def ceiling(series: Sequence[float], approved: Sequence[bool], headroom: Margin) -> Band:
    """Return the band of a series whose peaks matter: its record, plus `headroom` times its height."""
    record = precedent(series, approved)
    height = max(record - median(series), (record - sorted(series)[len(series) // 8]) / 2, 0)
    height *= caution(len(series))
    margin = Margin(headroom.warn * height, headroom.hold * height)
    return Band(max(record, series[-1]), UNLIMITED, margin)
