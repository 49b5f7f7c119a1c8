"""Two columns that have changed places."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.history import Reading, Stats, Track

_WINDOW = 14
_TRAITS = ("size", "scatter", "min", "max", "zeros", "negatives", "length", "distinct", "nulls")


def swaps(tracks: Sequence[Track]) -> Iterator[Reading]:
    """Traits that always told two columns apart all point the other way, and each fits the other's past."""
    moved = [
        each for each in tracks if each.now["seen"] and each.now["digest"] != each.past[-1].get("digest")
    ]
    for one, other in combinations(moved, 2):
        if one.now["kind"] == other.now["kind"] and _flips(one, other) and _is_swapped(one, other):
            words = f"{one.name} looks like {other.name}, and {other.name} like {one.name}; are they swapped?"
            yield Reading("swapped", one.name, "hold", words, 1, 0, limit="each column keeps its place")


def _flips(one: Track, other: Track) -> bool:
    """A quick first test: some leading trait is in the opposite order from last time."""
    now_one, now_other, old_one, old_other = one.now, other.now, one.past[-1], other.past[-1]
    return any(
        (now_one.get(trait, 0) - now_other.get(trait, 0)) * (old_one.get(trait, 0) - old_other.get(trait, 0))
        < 0
        for trait in ("size", "max", "length", "distinct")
    )


def _is_swapped(one: Track, other: Track) -> bool:
    past = list(zip(one.past[::-1], other.past[::-1], strict=False))[:_WINDOW]
    evidence = straight = crossed = 0.0
    for trait in _TRAITS:
        if not all(trait in a and trait in b for a, b in [(one.now, other.now), *past]):
            continue
        ones, others = [_read(a, trait) for a, _ in past], [_read(b, trait) for _, b in past]
        gaps = [a - b for a, b in zip(ones, others, strict=True)]
        if min(gaps) * max(gaps) <= 0:
            continue
        a, b, gap = _read(one.now, trait), _read(other.now, trait), median(gaps[:5])
        steadiness = abs(gap) / max(bands.spread([each - gap for each in gaps]), 1e-9)
        weight = min(steadiness / bands.caution(len(gaps)), 3)
        if (a - b) * gap >= 0:
            evidence -= 2 * weight
        elif abs(a - b) >= 0.3 * min(map(abs, gaps)):
            evidence += weight
        straight += (abs(a - ones[0]) + abs(b - others[0])) / abs(gap)
        crossed += (abs(a - others[0]) + abs(b - ones[0])) / abs(gap)
    return (evidence >= 4 and crossed < 0.75 * straight) or (evidence >= 6 and crossed <= straight)


def _read(stats: Stats, trait: str) -> float:
    value = float(stats[trait])
    return math.asinh(value) if trait in ("min", "max", "distinct") and stats["kind"] != "time" else value
