"""When deliveries are from, and which days people take off."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from statistics import median_low

from lakegate.checks.learned.history import ProfiledBatch

_DAY = 86_400
_MAX_AHEAD = 7
_NAMED_DAY = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_/.]?(\d\d)[-_/.]?(\d\d)(?:[T_ -]?(\d\d))?")
_LAST_NUMBER = re.compile(r"(\d{1,12})\D*$")


@dataclass(frozen=True, slots=True)
class Clock:
    ticks: list[int]
    """Each delivery's place in a regular sequence, so that a missing one leaves a gap. The last is now."""
    periods: tuple[int, ...] = (7, 5, 12, 24)
    """The cycles worth looking for, in ticks."""
    days: list[date] | None = None
    """Known for a daily feed."""

    @property
    def ahead(self) -> int:
        """Ticks since the latest published delivery. Capped, so that waiting excuses nothing."""
        return min(self.ticks[-1] - self.ticks[-2], _MAX_AHEAD)

    def advanced(self) -> "Clock":
        """The clock of a delivery that comes next, on time."""
        days = self.days and [*self.days, self.days[-1] + timedelta(1)]
        return Clock([*self.ticks, self.ticks[-1] + 1], self.periods, days)


def clock(deliveries: Sequence[ProfiledBatch]) -> Clock:
    """Read from `as_of`, the names, or a date column: the first of these to rise through history."""
    for read in (_declared, _named, _inside):
        times = [read(each) for each in deliveries[-2:]]
        if None not in times and (found := _ticks([read(each) for each in deliveries])):
            return _timed(*found)
    numbers = [_LAST_NUMBER.search(each.name) for each in deliveries]
    found = _ticks([int(number[1]) if number else None for number in numbers])
    is_counter = found and found[1] == 1 and found[0][-1] < 2 * len(deliveries)
    return Clock(found[0] if found and is_counter else list(range(len(deliveries))))


def _declared(seen: ProfiledBatch) -> float | None:
    return seen.as_of.replace(tzinfo=seen.as_of.tzinfo or UTC).timestamp() if seen.dated else None


def _named(seen: ProfiledBatch) -> float | None:
    return _time_in(seen.name)


@lru_cache(maxsize=1024)
def _time_in(name: str) -> float | None:
    if not (found := _NAMED_DAY.search(name)):
        return None
    year, month, day, hour = (int(part or 0) for part in found.groups())
    try:
        return datetime(year, month, day, hour if hour < 24 else 0, tzinfo=UTC).timestamp()
    except ValueError:
        return None


def _inside(seen: ProfiledBatch) -> float | None:
    starts = [stats["min"] for stats in seen.columns.values() if stats["kind"] == "time" and "min" in stats]
    latest = max(starts, default=None)
    return latest if latest is not None and 0 < latest < 2**33 else None


def _ticks(times: Sequence[float | None]) -> tuple[list[int], float, list[float]] | None:
    known = [time for time in times if time is not None]
    steps = [after - before for before, after in pairwise(known)]
    if len(known) < len(times) or min(steps) <= 0:
        return None
    step, ticks = median_low(steps), [0]
    for each in steps:
        ticks.append(ticks[-1] + max(1, round(each / step)))
    return ticks, step, known


def _timed(ticks: list[int], step: float, times: list[float]) -> Clock:
    days = step / _DAY
    if 0.8 < days < 1.2:
        return Clock(ticks, (7,), [date(1970, 1, 1) + timedelta(time // _DAY) for time in times])
    period = round(1 / days) if days < 1 else round(365 / days)
    return Clock(ticks, (period,) if period > 1 else ())


def is_holiday(day: date) -> bool:
    """Whether much of Europe or North America is off work, on a holiday or the weekend that it lengthens."""
    return day in _holidays(day.year)


@lru_cache(maxsize=8)
def _holidays(year: int) -> frozenset[date]:
    def first(weekday: int, month: int, day: int) -> date:
        start = date(year, month, day)
        return start + timedelta((weekday - start.weekday()) % 7)

    spans = [
        (date(year, 1, 1), 2),
        (_easter(year) - timedelta(2), 4),
        (date(year, 5, 1), 1),
        (first(0, 5, 25) - timedelta(2), 3),  # The last Monday of May.
        (date(year, 7, 3), 3),
        (first(0, 9, 1) - timedelta(2), 3),  # Labor Day.
        (first(3, 11, 22), 4),  # Thanksgiving.
        (date(year, 12, 24), 8),
    ]
    return frozenset(start + timedelta(n) for start, length in spans for n in range(length))


def _easter(year: int) -> date:
    """The Sunday after the paschal full moon, which repeats every 19 years from 1900 to 2199."""
    moon = date(year, 4, 19) - timedelta((11 * (year % 19) + 5) % 30)
    if moon.day == 19 or (moon.day == 18 and year % 19 > 10):
        moon -= timedelta(1)
    return moon + timedelta(7 - (moon.weekday() + 1) % 7)
