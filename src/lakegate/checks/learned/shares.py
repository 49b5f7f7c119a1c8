"""Shares of a delivery's rows that should not climb: repeats, NULLs, zeros, one value everywhere."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.bands import Margin
from lakegate.checks.learned.history import MINIMUM, ProfiledBatch, Reading, Stats, Track, check_name
from lakegate.units.wording import percent


@dataclass(frozen=True, slots=True)
class _Share:
    metric: str
    effect: Margin
    """The least rise that matters, in the units of `_angle`: from nothing, 0.1 is 1% and 0.5 is 23%."""
    words: str
    hint: str = ""


_DUPLICATES = _Share("duplicates", Margin(0.07, 0.14), "{share} of rows repeat another row", "sent twice")
_NULLS = _Share("nulls", Margin(0.14, 0.25), "{column} is empty in {share} of rows")
_ZEROS = _Share("zeros", Margin(0.3, 0.6), "{column} is zero in {share} of rows", "zero for missing")
_NEGATIVES = _Share(
    "negatives", Margin(0.3, 1.0), "{column} is negative in {share} of rows", "a change of sign"
)
_FORMAT = _Share("format", Margin(0.14, 0.3), "{column} is not a number in {share} of rows", "a new format")
_GAPS = _Share("gaps", Margin(0.15, 0.28), "{column} skips {share} of its sequence", "rows left out")
_CONSTANT = _Share("constant", Margin(0.35, 0.55), "{column} has one value in {share} of rows", "a default")

_OF_COLUMNS: list[tuple[_Share, Callable[[Stats], float | None]]] = [
    (_NULLS, lambda stats: stats["nulls"]),
    (_ZEROS, lambda stats: stats.get("zeros")),
    (_NEGATIVES, lambda stats: stats.get("negatives")),
    (_GAPS, lambda stats: stats.get("gaps")),
    (_FORMAT, lambda stats: 1 - stats["numeric"] if "numeric" in stats else None),
]
_REACH = Margin(0.5, 1.0)


def duplicates(current: ProfiledBatch, history: Sequence[ProfiledBatch]) -> Reading:
    series = [each.profile["duplicates"] for each in history]
    approved = [check_name("duplicates") in each.waived for each in history]
    # Where no row has ever been repeated, a few are not chance.
    count = current.profile["sampled"] * (1 if any(series) else 4)
    return _reading(_DUPLICATES, None, current.profile["duplicates"], count, series, approved)


def shares(track: Track, every: bool) -> Iterator[Reading]:
    """Unless `every`, a share that has not risen since the previous delivery is passed over."""
    for share, read in _OF_COLUMNS:
        value, before = read(track.now), read(track.past[-1])
        if value is None or (not every and before is not None and value <= before):
            continue
        if (share is not _NULLS and track.is_label) or (share is _ZEROS and _has_filled_nulls(track)):
            continue
        series, approved = track.series(share.metric, read)
        if len(series) >= MINIMUM and (share not in (_FORMAT, _GAPS) or median(series) < 0.1):
            count = track.current.profile["sampled"] if share is _NULLS else track.now["seen"]
            count *= 1 if any(series) else 4
            yield _reading(share, track.name, value, count, series, approved)


def _has_filled_nulls(track: Track) -> bool:
    """Whether the zeros only stand where NULLs used to."""
    now, before = ((1 - each["nulls"]) * (1 - each.get("zeros", 0)) for each in (track.now, track.past[-1]))
    return bool(track.now["nulls"] < track.past[-1]["nulls"] and now >= before)


def constant(track: Track, every: bool) -> Iterator[Reading]:
    """One value taking over. A column's habitual value, such as zero, does not excuse another."""
    now = track.now
    if not now["top"] or track.is_label:
        return
    value = max(now["top"], key=now["top"].get)
    share = now["top"][value] / now["seen"]
    before = track.past[-1]["top"].get(value, 0) / max(track.past[-1]["seen"], 1)
    if not every and share < 1 and _angle(share) - _angle(before) < _CONSTANT.effect.warn:
        return
    known = [each for each in zip(track.past, track.approved("constant"), strict=True) if each[0]["seen"]]
    if len(known) < MINIMUM:
        return
    leaders = [max(stats["top"], key=stats["top"].get, default=None) for stats, _ in known]
    habit = max(leaders, key=leaders.count)
    ignored = habit if habit != value and leaders.count(habit) > 0.7 * len(known) else None
    series = [
        max((count for each, count in stats["top"].items() if each != ignored), default=1) / stats["seen"]
        for stats, _ in known
    ]
    reading = _reading(_CONSTANT, track.name, share, now["seen"], series, [flag for _, flag in known])
    if value == habit and median(series) > 0.25 and len(series) < bands.SETTLED:
        reading = replace(reading, verdict=reading.verdict and "warn")  # Too soon to know its seasons.
    elif share == 1 and _rules_out_one_value(series, [stats for stats, _ in known], now["seen"]):
        reading = replace(reading, verdict="hold", high=max(series), limit="more than one value")
    yield reading


def _rules_out_one_value(series: list[float], past: list[Stats], count: int) -> bool:
    """Whether neither chance nor the column's own swings could fill a delivery with one value."""
    if max(series) == 1 or median(series) ** count > 0.005:
        return False
    if min(stats["distinct"] for stats in past[-bands.SETTLED :]) >= min(6, max(3, count / 2)):
        return True
    angles = [_angle(each) for each in series]
    usual = median(angles)
    swing = bands.spread([each - usual for each in angles]) * bands.caution(len(angles))
    return _angle(1) - usual > max(4.5 * swing, 1.5 * (max(angles) - usual))


def _angle(share: float) -> float:
    """A scale on which sampling noise is the same for rare and for common things."""
    return math.asin(math.sqrt(min(max(share, 0), 1)))


def _share(angle: float) -> float:
    return math.sin(min(angle, math.pi / 2)) ** 2


def _reading(
    share: _Share, column: str | None, value: float, count: int, series: list[float], approved: list[bool]
) -> Reading:
    band = bands.ceiling([_angle(each) for each in series], approved, _REACH)
    if len(series) > bands.SETTLED and not any(series[-bands.SETTLED :]):
        band = bands.Band(0, bands.UNLIMITED, Margin(0, 0))  # It stopped happening long ago.
    noise = 0.5 / math.sqrt(max(count, 1))
    band = replace(band, above=band.above | share.effect | Margin(3 * noise, 4 * noise))
    if any(series) and len(series) < bands.SETTLED and share is not _DUPLICATES:
        band = replace(band, above=band.above | Margin(0, 1.5 * share.effect.hold))
    verdict = band.verdict(_angle(value))
    usual, high = median(series), _share(band.centre + band.above.hold)
    message = f"{share.words.format(column=column, share=percent(value))}, against a usual {percent(usual)}"
    if share is _NULLS and value == 1 and max(series) < 0.9 and count >= 20:
        verdict = "hold"
    if verdict and usual > (0.2 if share is _ZEROS else 0.5) and share is not _DUPLICATES:
        verdict = "warn"  # What is true of many rows is sometimes true of all.
    if verdict and share.hint:
        message += f"; {share.hint}?"
    return Reading(share.metric, column, verdict, message, value, usual, None, high, f"up to {percent(high)}")
