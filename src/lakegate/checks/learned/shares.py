"""Shares of a delivery's rows that should not climb: repeats, NULLs, zeros, one value everywhere."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.bands import Margin, angle, share_at
from lakegate.checks.learned.history import (
    MINIMUM,
    ColumnHistory,
    Measurement,
    ProfiledBatch,
    Stats,
    check_name,
)
from lakegate.units import Reason
from lakegate.units.wording import CheckCode


@dataclass(frozen=True, slots=True)
class _Share:
    metric: str
    effect: Margin
    """The least rise that matters, in the units of `angle`: from nothing, 0.1 is 1% and 0.5 is 23%."""
    code: CheckCode
    likely_cause: CheckCode | None = None


_DUPLICATES = _Share("duplicates", Margin(0.07, 0.14), CheckCode.SHARE_DUPLICATED, CheckCode.MAYBE_SENT_TWICE)
_NULLS = _Share("nulls", Margin(0.14, 0.25), CheckCode.SHARE_NULL)
_ZEROS = _Share("zeros", Margin(0.3, 0.6), CheckCode.SHARE_ZERO, CheckCode.MAYBE_ZERO_FOR_MISSING)
_NEGATIVES = _Share("negatives", Margin(0.3, 1.0), CheckCode.SHARE_NEGATIVE, CheckCode.MAYBE_SIGN_CHANGED)
_FORMAT = _Share("format", Margin(0.14, 0.3), CheckCode.SHARE_NOT_NUMERIC, CheckCode.MAYBE_NEW_FORMAT)
_GAPS = _Share("gaps", Margin(0.15, 0.28), CheckCode.SHARE_SKIPPED, CheckCode.MAYBE_ROWS_LEFT_OUT)
_CONSTANT = _Share("constant", Margin(0.35, 0.55), CheckCode.SHARE_CONSTANT, CheckCode.MAYBE_DEFAULT)

_OF_COLUMNS: list[tuple[_Share, Callable[[Stats], float | None]]] = [
    (_NULLS, lambda stats: stats["nulls"]),
    (_ZEROS, lambda stats: stats.get("zeros")),
    (_NEGATIVES, lambda stats: stats.get("negatives")),
    (_GAPS, lambda stats: stats.get("gaps")),
    (_FORMAT, lambda stats: 1 - stats["numeric"] if "numeric" in stats else None),
]
_HEADROOM = Margin(0.5, 1.0)


def duplicates(current: ProfiledBatch, history: Sequence[ProfiledBatch]) -> Measurement:
    """Measure the share of rows that repeat another row."""
    series = [batch.profile["duplicates"] for batch in history]
    approved = [check_name("duplicates") in batch.waived for batch in history]
    # Where no row has ever been repeated, a few are not chance.
    count = current.profile["sampled"] * (1 if any(series) else 4)
    return _measurement(_DUPLICATES, None, current.profile["duplicates"], count, series, approved)


def shares(column: ColumnHistory, include_steady: bool) -> Iterator[Measurement]:
    """Measure a column's shares. One that has not risen since the previous batch needs `include_steady`."""
    for share, read in _OF_COLUMNS:
        value, before = read(column.now), read(column.past[-1])
        if value is None or (not include_steady and before is not None and _is_near(value, before, share)):
            continue
        if (share is not _NULLS and column.is_label) or (share is _ZEROS and _has_filled_nulls(column)):
            continue
        if share is _FORMAT and column.now["kind"] == "number" and not value:
            continue  # In a column of numbers it can only be NaN, which is not worth a line of limits.
        series, approved = column.series(share.metric, read)
        if len(series) >= MINIMUM and (share not in (_FORMAT, _GAPS) or median(series) < 0.1):
            count = column.current.profile["sampled"] if share is _NULLS else column.now["seen"]
            count *= 1 if any(series) else 4
            yield _measurement(share, column.name, value, count, series, approved)


def _is_near(value: float, before: float, share: _Share) -> bool:
    return value <= before or (value < 1 and angle(value) - angle(before) <= share.effect.warn)


def _has_filled_nulls(column: ColumnHistory) -> bool:
    """Whether the zeros only stand where NULLs used to."""
    now, before = (
        (1 - stats["nulls"]) * (1 - stats.get("zeros", 0)) for stats in (column.now, column.past[-1])
    )
    return bool(column.now["nulls"] < column.past[-1]["nulls"] and now >= before)


def constant(column: ColumnHistory, include_steady: bool) -> Iterator[Measurement]:
    """Measure the share of the commonest value. A usual one, such as zero, does not excuse another."""
    now = column.now
    if not now["top"] or column.is_label:
        return
    value = max(now["top"], key=now["top"].get)
    share = now["top"][value] / now["seen"]
    before = column.past[-1]["top"].get(value, 0) / max(column.past[-1]["seen"], 1)
    if not include_steady and share < 1 and angle(share) - angle(before) < _CONSTANT.effect.warn:
        return
    earlier = zip(column.past, column.approved("constant"), strict=True)
    known = [(stats, is_approved) for stats, is_approved in earlier if stats["seen"]]
    if len(known) < MINIMUM:
        return
    leaders = [max(stats["top"], key=stats["top"].get, default=None) for stats, _ in known]
    usual_leader = max(leaders, key=leaders.count)
    ignored = (
        usual_leader if usual_leader != value and leaders.count(usual_leader) > 0.7 * len(known) else None
    )
    series = [
        max((count for common, count in stats["top"].items() if common != ignored), default=1) / stats["seen"]
        for stats, _ in known
    ]
    approved = [is_approved for _, is_approved in known]
    measurement = _measurement(_CONSTANT, column.name, share, now["seen"], series, approved)
    if value == usual_leader and median(series) > 0.25 and len(series) < bands.SETTLED:
        # Too soon to know its seasons.
        measurement = replace(measurement, verdict=measurement.verdict and "warn")
    elif share == 1 and _rules_out_one_value(series, [stats for stats, _ in known], now["seen"]):
        limit = Reason.of(CheckCode.LIMIT_SEVERAL_VALUES)
        measurement = replace(measurement, verdict="hold", high=max(series), limit=limit)
    yield measurement


def _rules_out_one_value(series: list[float], past: list[Stats], count: int) -> bool:
    """Whether neither chance nor the column's own swings could fill a delivery with one value."""
    if max(series) == 1 or median(series) ** count > 0.005:
        return False
    if min(stats["distinct"] for stats in past[-bands.SETTLED :]) >= min(6, max(3, count / 2)):
        return True
    angles = [angle(share) for share in series]
    usual = median(angles)
    swing = bands.spread([earlier - usual for earlier in angles]) * bands.caution(len(angles))
    return angle(1) - usual > max(4.5 * swing, 1.5 * (max(angles) - usual))


def _measurement(
    share: _Share, column: str | None, value: float, count: int, series: list[float], approved: list[bool]
) -> Measurement:
    band = bands.ceiling([angle(earlier) for earlier in series], approved, _HEADROOM)
    if len(series) > bands.SETTLED and not any(series[-bands.SETTLED :]):
        band = bands.Band(0, bands.UNLIMITED, Margin(0, 0))  # It stopped happening long ago.
    noise = 0.5 / math.sqrt(max(count, 1))
    band = replace(band, above=band.above | share.effect | Margin(3 * noise, 4 * noise))
    if any(series) and len(series) < bands.SETTLED and share is not _DUPLICATES:
        band = replace(band, above=band.above | Margin(0, 1.5 * share.effect.hold))
    verdict = band.verdict(angle(value))
    usual, high = median(series), share_at(band.centre + band.above.hold)
    reason = Reason.of(share.code, column, share=value, usual=usual)
    if share is _NULLS and value == 1 and max(series) < 0.9 and count >= 20:
        verdict = "hold"
    if verdict and usual > (0.2 if share is _ZEROS else 0.5) and share is not _DUPLICATES:
        verdict = "warn"  # What is true of many rows is sometimes true of all.
    if verdict and share.likely_cause:
        reason = Reason.joined(reason, Reason.of(share.likely_cause))
    limit = Reason.of(CheckCode.LIMIT_SHARE_UP_TO, high=high)
    return Measurement(
        share.metric,
        column,
        verdict,
        reason,
        value,
        usual,
        None,
        high,
        limit,
        is_gross=value == 1 > max(series),
    )
