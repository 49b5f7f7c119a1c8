"""Finding the rows whose figures are the sums of a run of other rows."""

import math
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from lakegate.readers.sum_candidates import Candidate, ColumnSums

_NEAREST_STARTS = 8
"""A run starts at the top, after a total, or after one of so many headings or spoilt totals."""
_MOST_LEVELS = 4


class Match(NamedTuple):
    summed: int
    """How many figures the sum has in it."""
    digits: int
    """How many significant digits agree."""
    is_marked: bool
    """Whether a label or a gap sets the row apart from the records."""
    counts_labelled: bool = False
    """Whether the sum takes a row with such a label for a record."""


Matches = dict[int, Match]
"""By line."""


def find_sums(candidates: Sequence[Candidate]) -> Matches:
    """Return the candidates that are sums of the records above or below them, with how well they agree."""

    def in_turn(*directions: bool) -> Matches:
        found: Matches = {}
        for is_upward in directions:
            totals = {line for line, match in found.items() if match.is_marked}
            found |= _credible(dict(_walk(_steps(candidates, is_upward), totals)), candidates, totals)
        return found

    # A pivot table may have its subtotals above their records, and its total below them all.
    readings = in_turn(True, False), in_turn(False, True)
    matches = max(readings, key=lambda found: sum(match.is_marked for match in found.values()))
    return _unproven(candidates, matches) | matches


def is_total_of_levels(candidates: Sequence[Candidate]) -> bool:
    """Whether the rows above a last total come to a multiple of it, as they do with subtotals among them."""
    *others, last = candidates[: max(index for index, one in enumerate(candidates) if one.is_outermost) + 1]
    above = ColumnSums.of([*(one.own for one in others), *(one.below for one in others)], last.own)
    pairs = [(figure, total) for figure, total in zip(last.own.sums, above.sums, strict=True) if figure]
    multiples = range(2, _MOST_LEVELS + 1) if last.is_labelled and max(above.counts) > 3 else ()
    return any(math.isclose(figure * times, total) for times in multiples for figure, total in pairs)


def _steps(candidates: Sequence[Candidate], is_upward: bool) -> list[tuple[Candidate, ColumnSums]]:
    """Return each candidate in the order of a walk, with the records between it and the one before."""
    if not is_upward:
        return [(candidate, candidate.below) for candidate in reversed(candidates)]
    first = [(candidate, ColumnSums.of([], candidate.own)) for candidate in candidates[:1]]
    return first + [(candidate, above.below) for above, candidate in pairwise(candidates)]


def _walk(
    steps: Sequence[tuple[Candidate, ColumnSums]], totals: Collection[int]
) -> Iterator[tuple[int, Match]]:
    """Yield the lines of the candidates that are sums of what precedes them. `totals` are known already."""
    running = top = ColumnSums.of([], steps[0][1])
    levels: list[ColumnSums] = []  # From the innermost out, where the present group of each level began.
    starts: deque[ColumnSums] = deque(maxlen=_NEAREST_STARTS)
    for candidate, records in steps:
        running = running.plus(records)
        if candidate.line in totals:
            continue
        tried = enumerate([*levels, top, *reversed(starts)])
        matches = ((level, _match(candidate, running.plus(start, -1))) for level, start in tried)
        level, match = next(((level, match) for level, match in matches if match), (0, None))
        if match:
            yield candidate.line, match
        if match and match.is_marked:
            closed = level + 1 if level <= len(levels) else 1
            levels[:closed] = [running] * min(closed, _NEAREST_STARTS)
        else:
            running = running.plus(candidate.own)
            is_outer_gap = candidate.is_outermost and candidate.first_gap is not None
            starts += [running] * (candidate.is_labelled or is_outer_gap or not any(candidate.own.counts))


def _match(candidate: Candidate, run: ColumnSums) -> Match | None:
    """Compare a row's figures with a run's sums. Beside a label or a gap, some may be shares or means."""
    gap = candidate.first_gap
    stated = zip(candidate.figures.items(), candidate.own.sums, run.sums, run.counts, strict=True)
    # Figures to the left of a gap name the group, as a year does.
    compared = [
        (text, figure, total, count)
        for (place, text), figure, total, count in stated
        if figure and (gap is None or place > gap)
    ]
    may_round = 50 if candidate.is_labelled else 1000 if gap is not None else math.inf
    agreeing = [
        (text, count)
        for text, figure, total, count in compared
        if _agrees(text, figure, total, count, may_round)
    ]
    if not agreeing:
        return None
    digits = sum(len(text.replace(".", "").strip("-0")) for text, _ in agreeing)
    summed, is_whole = max(count for _, count in agreeing), len(agreeing) == len(compared)
    is_close = is_whole or (summed > 1 and (2 * len(agreeing) >= len(compared) or digits > 3))
    is_marked = candidate.is_labelled or (gap is not None and is_close and not candidate.has_own_id)
    if is_marked or (is_whole and candidate.is_outermost and gap is None):
        return Match(summed, digits, is_marked, run.labelled > 0)
    return None


def _agrees(text: str, figure: float, total: float, count: float, one_in: float) -> bool:
    """Whether a figure is the sum of so many, which rounding may have moved by up to one part in `one_in`."""
    unit = 10.0 ** -len(text.partition(".")[2])
    slack = min(unit * count / 2, abs(figure) / one_in) if count > 1 else 0
    return math.isclose(figure, total, rel_tol=1e-11, abs_tol=slack + min(unit, abs(figure)) / 1000)


def _credible(matches: Matches, candidates: Sequence[Candidate], totals: Collection[int]) -> Matches:
    """Keep a match only if it, or others of its kind, are sums of several rows.

    One that rests on a gap alone also needs most rows with that gap to be sums.
    """
    kinds = {one.line: (one.first_gap, one.is_labelled) for one in candidates if any(one.own.counts)}
    rows = Counter(kind for line, kind in kinds.items() if line not in totals)
    sums = Counter(kinds[line] for line in matches)
    proven = Counter(kinds[line] for line, match in matches.items() if match.summed > 1)

    def is_credible(kind: tuple[int | None, bool], match: Match) -> bool:
        gap, is_labelled = kind
        if not match.is_marked:
            return match.summed > 1 and not totals
        if is_labelled:
            return proven[kind] > 0
        return 3 * sums[kind] >= 2 * rows[kind] and 4 * proven[kind] >= rows[kind] and gap is not None

    return {line: match for line, match in matches.items() if is_credible(kinds[line], match)}


def _unproven(candidates: Sequence[Candidate], matches: Matches) -> Matches:
    """Return the rows with a label, and a gap that no record has, that are totals though they do not add up.

    A bad record may have spoilt the sum. One of them must add up, be the last, or exceed a row beside it.
    """
    if any(match.counts_labelled for match in matches.values()):
        return {}
    figured = [one for one in candidates if any(one.figures.values())]
    usual_gaps = {None, *(one.first_gap for one in figured if not (one.is_labelled or one.line in matches))}
    odd = [
        one for one in figured if one.is_labelled and one.first_gap not in usual_gaps and not one.has_own_id
    ]
    gaps = {
        one.first_gap for one in odd if one.line in matches or one is figured[-1] or one.exceeds_neighbours
    }
    return {one.line: Match(0, 0, True) for one in odd if one.first_gap in gaps}
