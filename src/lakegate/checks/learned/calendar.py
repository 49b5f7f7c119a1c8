"""When deliveries are from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from lakegate.checks.learned.history import ProfiledBatch
from lakegate.checks.learned.samples import DAY

_MAX_AHEAD = 7
_NAMED_DAY = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_/.]?(\d\d)[-_/.]?(\d\d)(?:[T_ -]?(\d\d))?")
_NAMED_MONTH = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_/.]?(\d\d)(?!\d)")
_LAST_NUMBER = re.compile(r"(\d{1,12})\D*$")


class _Sequence(NamedTuple):
    ticks: list[int]
    step: float
    """The usual distance between two times, which is one tick."""
    times: list[float]


@dataclass(frozen=True, slots=True)
class Clock:
    """The rhythm of a feed's deliveries."""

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
        """Return the clock of a delivery that comes next, on time."""
        days = self.days and [*self.days, self.days[-1] + timedelta(1)]
        return Clock([*self.ticks, self.ticks[-1] + 1], self.periods, days)


def clock(batches: Sequence[ProfiledBatch]) -> Clock:
    """Time the batches by `as_of`, their names or a date column: the first of these to rise throughout."""
    for time_of in (_declared_time, _time_in_name, _time_in_rows):
        latest_times = [time_of(batch) for batch in batches[-2:]]
        if None not in latest_times and (sequence := _sequence([time_of(batch) for batch in batches])):
            return _clock_of_times(sequence)
    numbers = [_LAST_NUMBER.search(batch.name) for batch in batches]
    sequence = _sequence([int(number[1]) if number else None for number in numbers])
    if sequence and sequence.step == 1 and sequence.ticks[-1] < 2 * len(batches):
        return Clock(sequence.ticks)  # The names are numbered in turn.
    return Clock(list(range(len(batches))))


def begins_a_period(current: ProfiledBatch, history: Sequence[ProfiledBatch]) -> bool:
    """Whether a batch reaches into a new month or year, and these earlier ones all lie in one."""
    days = [_last_day(batch) for batch in (*history, current)]
    known = [day for day in days if day]
    if len(known) < len(days):
        return False
    months, years = [(day.year, day.month) for day in known], [day.year for day in known]
    return len(set(months[:-1])) == 1 < len(set(months)) or len(set(years[:-1])) == 1 < len(set(years))


def _last_day(batch: ProfiledBatch) -> date | None:
    ends = [stats["max"] for stats in batch.columns.values() if stats["kind"] == "time" and "max" in stats]
    moment = ends[0] if ends else own_date(batch)
    return date(1970, 1, 1) + timedelta(moment // DAY) if moment is not None and 0 < moment < 2**33 else None


def own_date(batch: ProfiledBatch) -> float | None:
    """Return the moment that a batch is for, in seconds: its `as_of`, or the day or month in its name."""
    declared = _declared_time(batch)
    return _named_period(batch.name) if declared is None else declared


@lru_cache(maxsize=1024)
def _named_period(name: str) -> float | None:
    month = _NAMED_MONTH.search(name)
    return _parse_time(name) or (_parse_time(f"{month[1]}{month[2]}01") if month else None)


def _declared_time(batch: ProfiledBatch) -> float | None:
    return batch.as_of.replace(tzinfo=batch.as_of.tzinfo or UTC).timestamp() if batch.dated else None


def _time_in_name(batch: ProfiledBatch) -> float | None:
    return _parse_time(batch.name)


@lru_cache(maxsize=1024)
def _parse_time(name: str) -> float | None:
    if not (match := _NAMED_DAY.search(name)):
        return None
    year, month, day, hour = (int(part or 0) for part in match.groups())
    try:
        return datetime(year, month, day, hour if hour < 24 else 0, tzinfo=UTC).timestamp()
    except ValueError:
        return None


def _time_in_rows(batch: ProfiledBatch) -> float | None:
    starts = [stats["min"] for stats in batch.columns.values() if stats["kind"] == "time" and "min" in stats]
    latest = max(starts, default=None)
    return latest if latest is not None and 0 < latest < 2**33 else None


def _sequence(times: Sequence[float | None]) -> _Sequence | None:
    """Place the times on a regular grid. Returns None unless all are known and rising."""
    known = [time for time in times if time is not None]
    steps = [after - before for before, after in pairwise(known)]
    if len(known) < len(times) or min(steps) <= 0:
        return None
    usual_step, ticks = median_low(steps), [0]
    for step in steps:
        ticks.append(ticks[-1] + max(1, round(step / usual_step)))
    return _Sequence(ticks, usual_step, known)


def _clock_of_times(sequence: _Sequence) -> Clock:
    days_apart = sequence.step / DAY
    if 0.8 < days_apart < 1.2:
        days = [date(1970, 1, 1) + timedelta(time // DAY) for time in sequence.times]
        return Clock(sequence.ticks, (7,), days)
    period = round(1 / days_apart) if days_apart < 1 else round(365 / days_apart)
    return Clock(sequence.ticks, (period,) if period > 1 else ())
