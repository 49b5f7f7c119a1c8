"""The number of rows, against the previous delivery or the same point of a cycle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median, median_high

from lakegate.checks.learned import bands
from lakegate.checks.learned.bands import Band, Margin, factors
from lakegate.checks.learned.calendar import Clock
from lakegate.checks.learned.days_off import is_holiday
from lakegate.checks.learned.history import Measurement, ProfiledBatch, check_name
from lakegate.units import Reason
from lakegate.units.wording import CheckCode

_FALL = factors(1.1, 1.17)
_RISE = factors(1.2, 1.5)
_LIST_FALL = factors(1.025, 1.05)
_LIST_RISE = factors(1.15, 1.3)
_ROLL_FALL = 0.02
"""For named things, one to a row, whose number has never changed."""
_DAY_OFF_FALL = math.log(20)
_HALF = math.log(2)


@dataclass(frozen=True, slots=True)
class _Cycle:
    band: Band
    quietest: float
    """The level of its quietest point, such as a Sunday."""


def volume(
    current: ProfiledBatch, history: Sequence[ProfiledBatch], clock: Clock, include_steady: bool
) -> Measurement:
    """Measure the number of rows. A holiday lowers the limit only if they fell, or with `include_steady`."""
    value = _log(current.rows)
    series = [_log(batch.rows) for batch in history]
    approved = [check_name("volume") in batch.waived for batch in history]
    cycle = _cycle(value, series, approved, clock)
    recent, is_early = series[-bands.RECENT :], len(history) < bands.SETTLED
    band = cycle.band if cycle else bands.level(value, recent, approved[-bands.RECENT :], clock.ahead)
    if not cycle and _is_a_list(recent):
        band = _for_a_list(band, history)
    else:
        # Until history shows otherwise, rows may arrive by chance, and small counts vary most.
        chance = bands.sigmas(0.7 * math.exp(-band.centre / 2) if is_early else 0)
        band = Band(band.centre, band.below | _FALL | chance, band.above | _RISE | chance)
    if is_early and clock.days and not cycle:  # Too soon to tell whether it has a weekly cycle.
        weekday = clock.days[-1].weekday()
        alike = [level for day, level in zip(clock.days, series, strict=False) if day.weekday() == weekday]
        band = replace(band, centre=bands.nearest(value, [band.centre, *alike]))
    calendar_matters = include_steady or (value < band.centre and band.verdict(value) is not None)
    if len(set(series)) > 1 and _is_day_off(value, band, cycle, clock, calendar_matters):
        band = replace(band, below=band.below | Margin(0, _DAY_OFF_FALL))
    return _measurement(current.rows, band)


def _is_a_list(series: Sequence[float]) -> bool:
    """Whether the number of rows hardly changes, or only grows."""
    steps = [after - before for before, after in pairwise(series)]
    return bands.spread(steps) < 0.005 or (bands.rises(steps) and len(steps) > 7)


def _for_a_list(band: Band, history: Sequence[ProfiledBatch]) -> Band:
    """Return tighter limits for a feed that lists the same things each time, give or take a few."""
    a_few_rows = Margin(0, min(8 * math.exp(-band.centre), _FALL.warn))
    below, latest = band.below | _LIST_FALL | a_few_rows, history[-1]
    if all(batch.rows == latest.rows for batch in history):
        is_roll = any(
            stats["kind"] == "text" and stats["distinct"] == latest.rows for stats in latest.columns.values()
        )
        below = Margin(0, _ROLL_FALL if is_roll and len(history) >= bands.SETTLED else below.hold)
    return Band(band.centre, below, band.above | _LIST_RISE)


def _log(rows: int) -> float:
    return math.log(max(rows, 0.1))


def _cycle(value: float, series: list[float], approved: list[bool], clock: Clock) -> _Cycle | None:
    """Return the cycle that predicts history best, if one does much better than the previous delivery."""
    steps = [after - before for before, after in pairwise(series)]
    growth = median(steps)
    to_beat, best = 0.7 * _roughness([step - growth for step in steps]), None
    for period in clock.periods if to_beat > 0.005 else ():
        phases, errors = _replay(series, approved, clock, period, _quiet_holidays(value, series, clock))
        alike = phases.get(clock.ticks[-1] % period)
        if len(errors) < 4 or not alike:
            continue
        # While the level is moving, each error resembles the one before it.
        changes = [after - before for before, after in pairwise(errors)]
        misses = min(errors, changes, key=_roughness)
        if _roughness(misses) * bands.caution(len(misses)) < to_beat:
            to_beat, usual = _roughness(misses), median(alike[-3:])
            anchors = [usual, alike[-1], usual + errors[-1], usual + median(errors[-3:])]
            # The worst miss was some event, approved or not, and sets no precedent by itself.
            below, above = (bands.tolerance(misses, [True] * len(misses), side) for side in (-1, 1))
            quietest = min(median(levels[-3:]) for levels in phases.values())
            best = _Cycle(Band(bands.nearest(value, anchors), below, above), quietest)
    return best


def _quiet_holidays(value: float, series: list[float], clock: Clock) -> set[int]:
    """Return the positions in history of the holidays that brought fewer rows than their weekday does."""
    if not clock.days:
        return set()
    by_weekday: dict[int, list[float]] = {}
    for day, level in zip(clock.days, [*series, value], strict=True):
        by_weekday.setdefault(day.weekday(), []).append(level)
    usual = {weekday: median_high(levels) for weekday, levels in by_weekday.items()}
    return {
        index
        for index, (day, level) in enumerate(zip(clock.days, series, strict=False))
        if usual[day.weekday()] - level > _FALL.warn and is_holiday(day)
    }


def _replay(
    series: list[float], approved: list[bool], clock: Clock, period: int, holidays: set[int]
) -> tuple[dict[int, list[float]], list[float]]:
    """Return the values at each point of a cycle, and each one's distance from the few before it.

    Days off are left out, unless they were approved.
    """
    phases: dict[int, list[float]] = {}
    errors = []
    for index, value in enumerate(series):
        alike = phases.setdefault(clock.ticks[index] % period, [])
        usual = median(alike[-3:]) if alike else value
        is_off = index in holidays or (
            usual - value > _HALF
            and _looks_quiet(value, usual, min(median(levels[-3:]) for levels in phases.values() if levels))
        )
        if is_off and not approved[index]:
            continue
        if alike:
            errors.append(value - usual)
        alike.append(value)
    return {phase: levels for phase, levels in phases.items() if levels}, errors


def _looks_quiet(value: float, usual: float, quietest: float) -> bool:
    """Whether a busy day looks like the weekend of a feed whose weekends are unmistakable."""
    return usual - quietest > _HALF and abs(value - quietest) < math.log(1.25)


def _roughness(errors: Sequence[float]) -> float:
    """Return the mean error without the worst tenth: unlike a median, it notices one odd day in seven."""
    kept = sorted(map(abs, errors))[: max(1, len(errors) * 9 // 10)]
    return sum(kept) / len(kept)


def _is_day_off(value: float, band: Band, cycle: _Cycle | None, clock: Clock, calendar_matters: bool) -> bool:
    """Whether a fall could be people staying at home, which is worth only a warning."""
    if clock.ahead > 1:
        return False  # The delivery before may be held for this same fall, which a holiday must not release.
    if cycle and _looks_quiet(value, band.centre, cycle.quietest):
        return True
    if not clock.days:
        return False
    *before, today = clock.days
    is_first_weekend = today.weekday() >= 5 and all(day.weekday() != today.weekday() for day in before)
    may_keep_holidays = cycle is not None or len(before) < bands.SETTLED
    return is_first_weekend or (may_keep_holidays and calendar_matters and is_holiday(today))


def _measurement(rows: int, band: Band) -> Measurement:
    verdict = band.verdict(_log(rows))
    usual = round(math.exp(band.centre))
    low = math.ceil(math.exp(band.centre - band.below.hold))
    high = math.floor(math.exp(min(band.centre + band.above.hold, 50)))
    if verdict and rows < usual:
        reason = Reason.of(CheckCode.VOLUME_LOW, rows=rows, usual=usual, share=1 - rows / usual)
    else:
        reason = Reason.of(
            CheckCode.VOLUME_HIGH if verdict else CheckCode.VOLUME_USUAL, rows=rows, usual=usual
        )
    limit = Reason.of(CheckCode.LIMIT_ROWS, low=low, high=high)
    is_gross = abs(_log(rows) - band.centre) > 2 * (band.below if rows < usual else band.above).hold
    return Measurement("volume", None, verdict, reason, rows, usual, low, high, limit, is_gross=is_gross)
