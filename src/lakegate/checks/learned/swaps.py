"""Two columns that have changed places."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.history import Reading, Stats, Track, Verdict

_WINDOW = 28
_TRAITS = ("size", "scatter", "min", "max", "zeros", "negatives", "length", "distinct", "nulls")
_LEADING = ("size", "max", "length", "distinct")


def swaps(tracks: Sequence[Track]) -> Iterator[Reading]:
    """Traits that always told two columns apart now point the other way, and each fits the other's past."""
    moved = [
        each
        for each in tracks
        if each.now["seen"] and each.now["digest"] != each.past[-1].get("digest") and not each.is_label
    ]
    for one, other in combinations(moved, 2):
        if one.now["kind"] == other.now["kind"] and _flips(one, other) and (verdict := _verdict(one, other)):
            words = f"{one.name} looks like {other.name}, and {other.name} like {one.name}; are they swapped?"
            yield Reading("swapped", one.name, verdict, words, 1, 0, limit="each column keeps its place")


def _flips(one: Track, other: Track) -> bool:
    """A quick first test: a leading trait is in the opposite order from the last few times."""
    for trait in _LEADING:
        gap = one.now.get(trait, 0) - other.now.get(trait, 0)
        if all(
            gap * (one.past[n].get(trait, 0) - other.past[n].get(trait, 0)) < 0 for n in range(-1, -6, -1)
        ):
            return True
    return False


def _verdict(one: Track, other: Track) -> Verdict | None:
    past = list(zip(one.past[::-1], other.past[::-1], strict=False))[:_WINDOW]
    evidence = straight = crossed = 0.0
    for trait in _TRAITS:
        if not all(trait in a and trait in b for a, b in [(one.now, other.now), *past]):
            continue
        gaps = [_read(a, trait) - _read(b, trait) for a, b in past]
        usual = median(gaps[:5])
        if not all(gap * usual > 0 for gap in gaps):
            continue
        a, b, old_a, old_b = (_read(stats, trait) for stats in (one.now, other.now, *past[0]))
        steadiness = abs(usual) / max(bands.spread([gap - usual for gap in gaps]), 1e-9)
        weight = min(steadiness / bands.caution(len(gaps)), 3)
        if (a - b) * usual >= 0:
            evidence -= 2 * weight
        elif abs(a - b) >= 0.5 * min(map(abs, gaps)):
            evidence += weight
        straight += (abs(a - old_a) + abs(b - old_b)) / abs(usual)
        crossed += (abs(a - old_b) + abs(b - old_a)) / abs(usual)
    if (evidence >= 4 and crossed < 0.5 * straight) or (evidence >= 6 and crossed <= straight):
        return "hold"
    return "warn" if evidence >= 3 and crossed < 0.75 * straight else None


def _read(stats: Stats, trait: str) -> float:
    value = float(stats[trait])
    return math.asinh(value) if trait in ("min", "max", "distinct") and stats["kind"] != "time" else value
