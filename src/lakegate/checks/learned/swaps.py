"""Two columns that have changed places."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.history import ColumnHistory, Measurement, Stats, Verdict
from lakegate.units import Reason
from lakegate.units.wording import CheckCode

_WINDOW = 28
_TRAITS = ("size", "scatter", "min", "max", "zeros", "negatives", "length", "distinct", "nulls")
_LEADING = ("size", "max", "length", "distinct")


def swaps(columns: Sequence[ColumnHistory]) -> Iterator[Measurement]:
    """Find pairs whose traits always told them apart, now point the other way, and fit each other's past."""
    moved = [
        column
        for column in columns
        if column.now["seen"]
        and column.now["digest"] != column.past[-1].get("digest")
        and not column.is_label
    ]
    pairs = list(combinations(moved, 2))
    for one, other in pairs:
        if (
            one.now["kind"] == other.now["kind"]
            and _flips(one, other)
            and (verdict := _verdict(one, other, len(pairs)))
        ):
            reason = Reason.of(CheckCode.COLUMNS_SWAPPED, one.name, other=other.name)
            limit = Reason.of(CheckCode.LIMIT_NOT_SWAPPED)
            yield Measurement("swapped", one.name, verdict, reason, 1, 0, None, None, limit)


def _flips(one: ColumnHistory, other: ColumnHistory) -> bool:
    """Whether a leading trait is in the opposite order from the last five times. It is a quick first test."""
    for trait in _LEADING:
        gap = one.now.get(trait, 0) - other.now.get(trait, 0)
        for back in range(1, 6):
            if gap * (one.past[-back].get(trait, 0) - other.past[-back].get(trait, 0)) >= 0:
                break
        else:
            return True
    return False


def _verdict(one: ColumnHistory, other: ColumnHistory, pairs: int) -> Verdict | None:
    past = list(zip(one.past[::-1], other.past[::-1], strict=False))[:_WINDOW]
    evidence = straight = crossed = 0.0
    for trait in _TRAITS:
        if not all(trait in left and trait in right for left, right in [(one.now, other.now), *past]):
            continue
        gaps = [_read(left, trait) - _read(right, trait) for left, right in past]
        usual = median(gaps[:5])
        if not all(gap * usual > 0 for gap in gaps):
            continue
        one_now, other_now, one_before, other_before = (
            _read(stats, trait) for stats in (one.now, other.now, *past[0])
        )
        steadiness = abs(usual) / max(bands.spread([gap - usual for gap in gaps]), 1e-9)
        weight = min(steadiness / bands.caution(len(gaps)), 3)
        if (one_now - other_now) * usual >= 0:
            evidence -= 2 * weight
        elif abs(one_now - other_now) >= 0.5 * min(map(abs, gaps)):
            evidence += weight
        straight += (abs(one_now - one_before) + abs(other_now - other_before)) / abs(usual)
        crossed += (abs(one_now - other_before) + abs(other_now - one_before)) / abs(usual)
    if len(past) < bands.SETTLED:  # Among many pairs, some keep an order by chance for a while.
        evidence -= math.log(pairs)
    if (evidence >= 4 and crossed < 0.5 * straight) or (evidence >= 6 and crossed <= straight):
        return "hold"
    return "warn" if evidence >= 3 and crossed < 0.75 * straight else None


def _read(stats: Stats, trait: str) -> float:
    value = float(stats[trait])
    return math.asinh(value) if trait in ("min", "max", "distinct") and stats["kind"] != "time" else value
