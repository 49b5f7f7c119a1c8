"""Rows of totals among the records, which would double every sum, and the notes around a table.

A row is one of totals if its figures are the sums of a run of records, and something sets it apart: a word
such as `Total`, or a gap where they have a label. Arithmetic alone could be chance, so it warns or holds.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, pairwise, takewhile
from operator import itemgetter

from lakegate.engine import Session, literal
from lakegate.readers.amounts import Amounts
from lakegate.readers.headers import extent, is_figures
from lakegate.readers.numbers import is_among, matches
from lakegate.readers.source import FAULT, NULL_WORDS, Request, Source, fault_literal
from lakegate.readers.sum_candidates import RowSql, find_candidates
from lakegate.readers.sums import find_sums, is_total_of_levels
from lakegate.readers.total_words import BARE_WORD, LABEL, has_total_label
from lakegate.units import Reason
from lakegate.units.wording import Code, FileCode

SAMPLE_ROWS = 30
"""How many of a table's first rows, and of its last, are looked at for signs of totals."""
GAPPED_ROWS = 10
"""And how many of the others, which have a gap."""

_ID = r"\d[\d ./:T-]*"
_PLAIN_LABEL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|totaal|totale):?")
_GAPS = frozenset(["", *NULL_WORDS])
_MOST_LISTED = 100
_MOST_NOTES = 10
_FEWEST_SUMMED = 3
"""A row with nothing but arithmetic against it is not doubted unless it is the sum of this many."""
_BEYOND_CHANCE = 8
"""It holds the file if the rows summed and the digits that agree come to this many."""

Row = Sequence[str]


def mark_totals(session: Session, source: Source, sample: Sequence[Row], request: Request) -> Source:
    """Return the source with its totals and notes marked as malformed.

    `sample` has the first and last rows, blank ones too. The rest is read only if they hint at totals.
    """
    declared = request.setting("totals")
    if declared is not None:
        source = replace(source, detected=source.detected | {"totals": declared})
    if declared is False:
        return source
    width = extent([field.header for field in source.fields]) or len(source.fields)
    rows = [[cell.strip() for cell in (*row[:width], *[""] * (width - len(row)))] for row in sample]
    filled = [row for row in rows if any(row)]
    faults: dict[int, Code] = {}
    if filled and _is_plain_total(filled[-1]):
        faults = dict.fromkeys(_outer_lines(session, source, 1, "DESC"), FileCode.RECORD_IS_TOTALS)
    if request.rules > 1 or declared:
        table = _Table(filled, Amounts.of(filled, source.detected.get("delimiter")))
        totals, source = _find_totals(session, source, table, bool(declared))
        faults |= dict.fromkeys(totals, FileCode.RECORD_IS_TOTALS)
        if notes := _count_notes(rows, table, has_totals=bool(faults)):
            faults |= dict.fromkeys(_outer_lines(session, source, notes, "DESC"), FileCode.RECORD_IS_NOTE)
        # With no header, nothing else tells a title from a record.
        if source.detected.get("header") is False and (titles := _count_notes(rows[::-1], table, False)):
            faults |= dict.fromkeys(_outer_lines(session, source, titles, "ASC"), FileCode.RECORD_IS_NOTE)
    return _with_faults(source, faults)


def is_totals_or_note() -> str:
    """Return the SQL condition, over a source's rows, that one is no record for that reason."""
    faults = ", ".join(map(fault_literal, (FileCode.RECORD_IS_TOTALS, FileCode.RECORD_IS_NOTE)))
    return f"coalesce({FAULT} IN ({faults}), false)"


def _is_plain_total(row: Row) -> bool:
    """Whether it has a gap, a plain label, and then only figures. That needs no arithmetic."""
    filled = [cell for cell in row if cell]
    figures = ["0" if cell.startswith("=") else cell for cell in filled[1:]]
    return len(filled) < len(row) and is_figures(figures) and bool(_PLAIN_LABEL.fullmatch(filled[0]))


@dataclass(frozen=True)
class _Table:
    """What the sample shows of a table's columns."""

    rows: Sequence[Row]
    amounts: Amounts

    @cached_property
    def labels(self) -> list[int]:
        """The columns that name a record: those that many rows fill, to the left of some figures."""
        places = range(max(self.amounts.columns, default=0))
        return [place for place in places if 3 * self._count_gaps(place) <= 2 * len(self.rows)]

    def _count_gaps(self, place: int) -> int:
        return sum(map(_GAPS.__contains__, map(str.lower, map(itemgetter(place), self.rows))))

    @property
    def names(self) -> list[int]:
        """The first run of `labels` that are not figures."""
        from_first = dropwhile(self.amounts.columns.__contains__, self.labels)
        return list(takewhile(lambda place: place not in self.amounts.columns, from_first))

    def sql(self, texts: Sequence[str]) -> RowSql:
        """`texts` are the SQL of a row's cells."""
        trimmed = [f"coalesce(trim({text}), '')" for text in texts]
        gaps = [
            f"if({is_among(f'lower({trimmed[place]})', sorted(_GAPS))}, {place}, NULL)"
            for place in self.labels
        ]
        first_gap = f"coalesce({', '.join([*gaps, 'NULL::INT'])})"
        labels = [f"regexp_matches({text}, {literal(LABEL)})" for text in trimmed]
        for place, following in pairwise(self.names):
            # In a row with no gap, a name after the bare word shows that to be a name too: `Total, Paris`.
            is_name = rf"regexp_matches({trimmed[following]}, '\pL') AND {first_gap} IS NULL"
            is_bare = f"regexp_matches({trimmed[place]}, {literal(BARE_WORD)})"
            labels[place] = f"({labels[place]} AND NOT ({is_bare} AND {is_name}))"
        return RowSql(
            {place: self.amounts.sql(texts[place], place) for place in self.amounts.columns},
            first_gap,
            f"({' OR '.join(labels[place] for place in range(max(self.amounts.columns)) or [0])})",
            f"if({matches(trimmed[0], _ID)}, {trimmed[0]}, NULL)",
        )

    def may_have_totals(self) -> bool:
        """Whether a row has a word for totals, or stands out by a gap or by its size."""
        figured = [row for row in self.rows if self.amounts.is_in(row)]
        if len(figured) < 2:
            return False
        if has_total_label({cell for row in figured for cell in row[: max(self.amounts.columns) or 1]}):
            return True
        labels, by_gap = self.labels, dict[int, list[int]]()
        gappy = [place for place in labels if self._count_gaps(place)]
        for index, row in enumerate(figured if gappy else ()):
            for place in [place for place in gappy if row[place].lower() in _GAPS][:1]:
                by_gap.setdefault(place, []).append(index)
        rare = (gapped for gapped in by_gap.values() if len(gapped) <= _FEWEST_SUMMED)
        if any({0, len(figured) - 1}.intersection(gapped) for gapped in rare):
            return True
        columns = [self.amounts.column(figured, place) for place in self.amounts.columns]
        return _has_outer_sum(columns) or any(_stand_out(columns, gapped) for gapped in by_gap.values())


def _stand_out(columns: Sequence[Sequence[float]], indexes: Sequence[int]) -> bool:
    """Whether a third of these rows have figures that are the sums of a run beside them, or far above it."""
    runs = [slice(start + 1, end) for start, end in pairwise([-1, *indexes, len(columns[0])])]

    def tops(index: int, rows: slice) -> bool:
        pairs = [
            (column[index], column[rows]) for column in columns if column[index] and len(column[rows]) > 1
        ]
        is_sum = any(
            math.isclose(figure, sum(run), rel_tol=0.001) and figure not in run for figure, run in pairs
        )
        far = sum(abs(figure) > 2 * max(map(abs, run)) for figure, run in pairs if len(run) > _FEWEST_SUMMED)
        return is_sum or 3 * far >= 2 * len(pairs) > 0

    count = sum(
        tops(index, above) or tops(index, below)
        for index, (above, below) in zip(indexes, pairwise(runs), strict=True)
    )
    return len(indexes) <= 3 * count


def _has_outer_sum(columns: Sequence[Sequence[float]]) -> bool:
    """Whether the first or the last row is the sum of the others, or a long table's last is larger."""
    is_cut = len(columns[0]) > 2 * SAMPLE_ROWS - _MOST_NOTES
    for index in (0, -1) if len(columns[0]) > _FEWEST_SUMMED else ():
        pairs = [(column[index], sum(column) - column[index]) for column in columns if column[index]]
        fits = (math.isclose(own, rest) or (is_cut and index and abs(own) > abs(rest)) for own, rest in pairs)
        if pairs and all(fits):
            return True
    return False


def _find_totals(
    session: Session, source: Source, table: _Table, is_declared: bool
) -> tuple[list[int], Source]:
    """Return the lines of the totals, and the source with a word on any row that may be one."""
    if not table.may_have_totals():
        return [], source
    sound = f"FROM ({source.rows}) WHERE {FAULT} IS NULL"
    candidates = list(find_candidates(session, sound, table.sql([field.text for field in source.fields])))
    if not any(candidate.is_outermost for candidate in candidates):
        return [], source
    sums = find_sums(candidates)
    totals = {line for line, match in sums.items() if match.is_marked or is_declared}
    for line, match in sums.items():
        if line not in totals and match.summed >= _FEWEST_SUMMED:
            reason = Reason.of(FileCode.MAY_BE_TOTALS, line=line, count=match.summed)
            if match.digits > 1 and match.summed + match.digits >= _BEYOND_CHANCE:
                source = replace(source, doubts=(*source.doubts, reason))
            else:
                source = replace(source, warnings=(*source.warnings, reason))
    if not any(match.summed for match in sums.values()) and is_total_of_levels(candidates):
        source = replace(source, doubts=(*source.doubts, Reason(FileCode.SUBTOTALS_UNMARKED)))
    return sorted(totals), source


def _count_notes(rows: Sequence[Row], table: _Table, has_totals: bool) -> int:
    """Return how many of the last rows are notes: one cell of words each, below totals or a blank row."""
    if len(rows[0] if rows else ()) < 2 or not table.amounts.columns:
        return 0
    notes = set_apart = 0
    for row in reversed(rows):
        if not any(row):
            set_apart = notes
        elif any(row[1:]) or is_figures(row):
            break
        else:
            notes += 1
    inner = list(dropwhile(lambda row: not any(row[1:]), (row for row in rows if any(row))))
    has_like_records = any(not any(row[1:]) for row in inner[: len(inner) - notes])
    found = notes if has_totals else set_apart
    return 0 if found > _MOST_NOTES or (has_like_records and not has_totals) else found


def _outer_lines(session: Session, source: Source, count: int, order: str) -> Iterator[int]:
    lines = session.rows(f"SELECT _line FROM ({source.rows}) ORDER BY _line {order} LIMIT {count}")
    return (line for (line,) in lines)


def _is_among(lines: Sequence[int]) -> str:
    """Return a condition on `_line` that keeps the rows in their order, as a join would not."""
    if len(lines) <= _MOST_LISTED:
        return f"list_contains({list(lines)}::BIGINT[], _line)"
    marks = bytearray(b"0" * (lines[-1] + 1))
    for line in lines:
        marks[line] = ord("1")
    return (
        f"CASE WHEN _line <= {lines[-1]} THEN get_bit('{marks.decode()}'::BIT, _line::INT) = 1 ELSE false END"
    )


def _with_faults(source: Source, faults: dict[int, Code]) -> Source:
    cases = ""
    for code in dict.fromkeys(faults.values()):
        lines = sorted(line for line in faults if faults[line] is code)
        cases += f" WHEN {_is_among(lines)} THEN {fault_literal(code)}"
    rows = f"SELECT * REPLACE (CASE{cases} ELSE {FAULT} END AS {FAULT}) FROM ({source.rows})"
    return replace(source, rows=rows, totals=len(faults)) if faults else source
