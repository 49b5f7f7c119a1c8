"""Laying out a check's values against its history. Across is in percent, so a plot fits any width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lakegate import Measurement
from lakegate.checks.learned.metrics import is_share

HEIGHT = 132
_LOG_SPREAD = 50
"""Values further apart than this factor would flatten the history on a linear scale."""
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e4, "k"))


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    value: Measurement


@dataclass(frozen=True)
class Band:
    x: float
    width: float
    y: float
    height: float


@dataclass(frozen=True)
class Plot:
    points: list[Point]
    bands: list[Band]
    ticks: list[tuple[float, str]]
    is_log: bool
    height: int = HEIGHT


@dataclass(frozen=True)
class _Scale:
    low: float
    high: float
    is_log: bool

    @classmethod
    def over(cls, values: Sequence[float]) -> "_Scale":
        low, high = min(values), max(values)
        is_log = low > 0 and high / _LOG_SPREAD > low
        if is_log:
            low, high = math.log10(low), math.log10(high)
        room = (high - low) / 8 or abs(high) / 8 or 1
        return cls(low - room, high + room, is_log)

    def y(self, value: float) -> float:
        place = (math.log10(value) if self.is_log else value) - self.low
        return round(HEIGHT * (1 - place / (self.high - self.low)), 1)

    def ticks(self) -> list[float]:
        rough = (self.high - self.low) / 4
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        step = math.ceil(rough) if self.is_log else step
        places = [
            multiple * step
            for multiple in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        ]
        return [10.0**exponent for exponent in places] if self.is_log else places


def plot(series: Sequence[Measurement]) -> Plot | None:
    """Lay out the values with their limits. Return None unless there are two to compare."""
    drawn = [
        (measurement, value)
        for measurement in series
        if (value := _drawable(measurement.measured)) is not None
    ]
    limits = [(_drawable(measurement.low), _drawable(measurement.high)) for measurement, _ in drawn]
    values = [value for _, value in drawn] + [end for pair in limits for end in pair if end is not None]
    if len(drawn) < 2:
        return None
    scale, width = _Scale.over(values), 100 / len(drawn)
    points = [
        Point(round((index + 0.5) * width, 2), scale.y(value), measurement)
        for index, (measurement, value) in enumerate(drawn)
    ]
    limited = [index for index, pair in enumerate(limits) if pair != (None, None)]
    spans = [(index, index * width, width) for index in limited]
    if 0 < len(limited) <= len(drawn) / 2:  # Most learned limits are on record only where they were broken.
        spans = [(limited[-1], 0, 100)]
    bands = [_band(scale, x, across, *limits[index]) for index, x, across in spans]
    lowest = min(0, *values)
    ticks = [
        (scale.y(tick), _short(tick, series[0].check)) for tick in scale.ticks() if tick >= 0 or lowest < 0
    ]
    return Plot(points, bands, ticks, scale.is_log)


def _drawable(value: float | None) -> float | None:
    """Return the value, or None if it is NaN or so extreme that the scale's arithmetic would overflow."""
    return value if value is not None and (value == 0 or 1e-100 < abs(value) < 1e100) else None


def _band(scale: _Scale, x: float, width: float, low: float | None, high: float | None) -> Band:
    top, bottom = (0 if high is None else scale.y(high)), (HEIGHT if low is None else scale.y(low))
    return Band(round(x, 3), round(width, 3), top, round(max(bottom - top, 1), 1))


def _short(value: float, check: str) -> str:
    if is_share(check):
        return f"{value * 100:,.10g}%"
    for least, suffix in _SUFFIXES:
        if least <= abs(value) < 1e15:
            return f"{value / (1e3 if suffix == 'k' else least):.10g}{suffix}"
    return f"{value:,.10g}"
