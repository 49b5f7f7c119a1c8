"""Finding the rows whose figures are the sums of a run of other rows."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from lakegate.engine import Session

_NEAREST_STARTS = 8
"""A run starts at the top, after a total, or after one of so many headings or spoilt totals."""


class _Tally(NamedTuple):
    """Each column's sum over some rows, and how many of its figures there are not zero."""

    sums: tuple[float, ...]
    counts: tuple[int, ...]
    worded: int = 0
    """How many of the rows have a word for totals."""

    def plus(self, other: "_Tally", sign: int = 1) -> "_Tally":
        return _Tally(
            tuple(one + sign * more for one, more in zip(self.sums, other.sums, strict=True)),
            tuple(one + sign * more for one, more in zip(self.counts, other.counts, strict=True)),
            self.worded + sign * other.worded,
        )


@dataclass(frozen=True, slots=True)
class Candidate:
    """A row that has a gap or a word for totals, or that is the first or last to have figures."""

    line: int
    figures: dict[int, str]
    """By column, in plain digits."""
    first_gap: int | None
    has_word: bool
    is_outermost: bool
    own: _Tally
    below: _Tally
    """Of the rows between it and the next candidate."""


class Match(NamedTuple):
    summed: int
    """How many figures the sum has in it."""
    digits: int
    """How many significant digits agree."""
    is_marked: bool
    """Whether a word or a gap sets the row apart from the records."""
    counts_worded: bool = False
    """Whether the sum takes a row with such a word for a record."""


Matches = list[tuple[Candidate, Match]]


def find_sums(
    session: Session, rows: str, figures: Mapping[int, str], first_gap: str, has_word: str
) -> Matches:
    """Return the candidates among `rows` that are sums, each with how well it agrees.

    The other arguments are SQL over a row; `figures` is by column.
    """
    candidates = list(_candidates(session, rows, figures, first_gap, has_word))
    upward = [(candidate, above.below) for above, candidate in pairwise(candidates)]
    upward[:0] = [(first, first.own.plus(first.own, -1)) for first in candidates[:1]]
    downward = [(candidate, candidate.below) for candidate in reversed(candidates)]
    # Most reports put their totals below what they sum, and some above.
    readings = (_credible(list(_walk(steps)), candidates) for steps in (upward, downward))
    return max(readings, key=lambda matches: (sum(match.is_marked for _, match in matches), len(matches)))


def _candidates(
    session: Session, rows: str, figures: Mapping[int, str], first_gap: str, has_word: str
) -> Iterator[Candidate]:
    """Yield the candidates in order. The first row is always one, so that every row is below one."""
    names = [f"figure{place}" for place in figures]
    numbers = [f"try_cast({name} AS DOUBLE)" for name in names]
    session.rows(f"""
        CREATE OR REPLACE TABLE _lg_figures AS
        SELECT _line, {first_gap} AS first_gap, {has_word} AS has_word,
               {", ".join(f"{sql} AS {name}" for sql, name in zip(figures.values(), names, strict=True))}
        FROM ({rows})""")
    outermost = session.row(f"""
        SELECT min(_line) FILTER (has_figure), max(_line) FILTER (has_figure), min(_line)
        FROM (SELECT _line, coalesce({", ".join(names)}) IS NOT NULL AS has_figure FROM _lg_figures)""")
    lines = [line for line in outermost if line]
    found = session.rows(f"""
        WITH candidates AS (
            FROM _lg_figures
            WHERE first_gap IS NOT NULL OR has_word OR list_contains({lines}::BIGINT[], _line)),
        runs AS (
            SELECT candidates._line,
                   [{", ".join(f"coalesce(fsum({number}), 0)" for number in numbers)}] AS sums,
                   [{", ".join(f"count(nullif({number}, 0))" for number in numbers)}] AS counts
            FROM (FROM _lg_figures ANTI JOIN candidates USING (_line)) records
            ASOF JOIN (SELECT _line FROM candidates) candidates ON records._line > candidates._line
            GROUP BY 1)
        SELECT _line, [{", ".join(names)}], first_gap, has_word, sums, counts
        FROM candidates LEFT JOIN runs USING (_line) ORDER BY _line""")
    session.rows("DROP TABLE _lg_figures")
    zeros = (0,) * len(names)
    for line, texts, gap, is_worded, sums, counts in found:
        values = tuple(map(_number, texts))
        own = _Tally(values, tuple(int(value != 0) for value in values), bool(is_worded))
        by_column = dict(zip(figures, (text or "" for text in texts), strict=True))
        below = _Tally(tuple(sums or zeros), tuple(counts or zeros))
        yield Candidate(line, by_column, gap, bool(is_worded), line in outermost[:2], own, below)


def _number(text: str | None) -> float:
    try:
        return float(text or 0)
    except ValueError:
        return 0


def _walk(steps: Sequence[tuple[Candidate, _Tally]]) -> Iterator[tuple[Candidate, Match]]:
    """Yield the candidates that are sums of what precedes them. A step is one, and the rows before it."""
    if not steps:
        return
    running = top = steps[0][1].plus(steps[0][1], -1)
    levels: list[_Tally] = []  # From the innermost out, where the present group of each level began.
    starts: deque[_Tally] = deque(maxlen=_NEAREST_STARTS)
    for candidate, records in steps:
        running = running.plus(records)
        tried = enumerate([*levels, top, *reversed(starts)])
        matches = ((level, _match(candidate, running.plus(start, -1))) for level, start in tried)
        level, match = next(((level, match) for level, match in matches if match), (0, None))
        if match:
            yield candidate, match
        if match and match.is_marked:
            closed = level + 1 if level <= len(levels) else 1
            levels[:closed] = [running] * min(closed, _NEAREST_STARTS)
        else:
            running = running.plus(candidate.own)
            starts += [running] * (candidate.has_word or not any(candidate.own.counts))


def _match(candidate: Candidate, run: _Tally) -> Match | None:
    """Compare a row's figures with a run's sums. Beside a label, some may be shares or means."""
    stated = zip(candidate.figures.items(), candidate.own.sums, run.sums, run.counts, strict=True)
    may_round = candidate.has_word or candidate.first_gap is not None
    agreeing = {
        place: (text, count)
        for (place, text), figure, total, count in stated
        if figure and _agrees(text, figure, total, count if may_round else 0)
    }
    if not agreeing:
        return None
    gap = candidate.first_gap
    has_gap = gap is not None and gap < min(agreeing)
    has_id = any(text and place < (gap or 0) for place, text in candidate.figures.items())
    is_whole = len(agreeing) == sum(candidate.own.counts)
    digits = sum(len(text.replace(".", "").strip("-0")) for text, _ in agreeing.values())
    summed = max(count for _, count in agreeing.values())
    is_close = is_whole or (summed > 1 and (2 * len(agreeing) >= sum(candidate.own.counts) or digits > 3))
    is_marked = candidate.has_word or (has_gap and is_close and (not has_id or len(agreeing) > 1))
    if not (is_marked or (is_whole and candidate.is_outermost)):
        return None
    return Match(summed, digits, is_marked, run.worded > 0)


def _agrees(text: str, figure: float, total: float, rounded: int) -> bool:
    """Whether a figure is a sum, allowing for the rounding of so many of the figures in it."""
    unit = 10.0 ** -len(text.partition(".")[2])
    slack = min(unit * rounded / 2, abs(figure) / 1000)
    return math.isclose(figure, total, rel_tol=1e-11, abs_tol=max(slack, min(unit, abs(figure)) / 1000))


def _credible(matches: Matches, candidates: Sequence[Candidate]) -> Matches:
    """Keep a match that rests on a gap only if most rows with that gap are sums, many of several rows."""
    with_gap = Counter(candidate.first_gap for candidate in candidates if any(candidate.own.counts))
    sums = Counter(candidate.first_gap for candidate, _ in matches)
    proven = Counter(candidate.first_gap for candidate, match in matches if match.summed > 1)

    def is_credible(candidate: Candidate, match: Match) -> bool:
        gap = candidate.first_gap
        if candidate.has_word:
            return bool(proven) or gap is not None
        if not match.is_marked:
            return match.summed > 1
        return 4 * sums[gap] >= 3 * with_gap[gap] and 4 * proven[gap] >= with_gap[gap]

    credible = {one.line: (one, match) for one, match in matches if is_credible(one, match)}
    # One that is labelled like true totals is no record either, though a bad record has spoilt its sum.
    gaps = {one.first_gap for one, _ in credible.values() if one.has_word} - {None}
    if any(match.counts_worded for _, match in credible.values()):
        gaps.clear()
    alike = (one for one in candidates if one.has_word and one.first_gap in gaps and any(one.own.counts))
    return list(({one.line: (one, Match(0, 0, True)) for one in alike} | credible).values())
