"""Rows of totals among the records, which would double every sum, and the notes below a table.

A row is one of totals if its figures are the sums of a run of records, and something sets it apart: a word
such as `Total`, or a gap where they have a label. Arithmetic alone could be chance, so it warns or holds.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile

from lakegate.engine import Session, literal
from lakegate.readers.amounts import Amounts
from lakegate.readers.headers import extent, is_figures
from lakegate.readers.source import FAULT, Request, Source, fault_literal
from lakegate.readers.sums import Candidate, Match, find_sums
from lakegate.readers.total_words import TOTAL_WORD, has_total_word
from lakegate.units import Reason
from lakegate.units.wording import Code, FileCode

SAMPLE_ROWS = 100
"""How many of a table's first rows, and of its last, are looked at for signs of totals."""
LEFT_OUT = "totals_left_out"
"""In `Source.detected`: how many rows `read.totals: true` passed over."""

_PLAIN_LABEL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|totaal|totale):?")
_MOST_NOTES = 10
_FEWEST_SUMMED = 3
"""A row with nothing but arithmetic against it is not doubted unless it is the sum of this many."""
_BEYOND_CHANCE = 8
"""It holds the file if the rows summed and the digits that agree come to this many."""

Row = Sequence[str]


def mark_totals(session: Session, source: Source, sample: Sequence[Row], request: Request) -> Source:
    """Return the source with its totals and notes marked as malformed or, if they are declared, left out.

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
        faults = dict.fromkeys(_last_lines(session, source, 1), FileCode.RECORD_IS_TOTALS)
    if request.rules > 1 or declared:
        table = _Table(filled, Amounts.of(filled, source.detected.get("delimiter")))
        totals, source = _find_totals(session, source, table, bool(declared))
        faults |= dict.fromkeys(totals, FileCode.RECORD_IS_TOTALS)
        if notes := _count_notes(rows, table, has_totals=bool(faults)):
            faults |= dict.fromkeys(_last_lines(session, source, notes), FileCode.RECORD_IS_NOTE)
    return _without(source, sorted(faults)) if declared else _with_faults(source, faults)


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

    @property
    def labels(self) -> list[int]:
        """The columns that name a record: those that many rows fill, to the left of some figures."""
        places = range(max(self.amounts.columns, default=0))
        return [place for place in places if 3 * sum(bool(row[place]) for row in self.rows) >= len(self.rows)]

    @property
    def names(self) -> list[int]:
        """The first run of `labels` that are not figures."""
        from_first = dropwhile(self.amounts.columns.__contains__, self.labels)
        return list(takewhile(lambda place: place not in self.amounts.columns, from_first))

    def may_have_totals(self) -> bool:
        """Whether a row has a word for totals, or stands out by a gap or by its size."""
        figured = [row for row in self.rows if self.amounts.is_in(row)]
        if len(figured) < 2:
            return False
        if has_total_word("\n".join({cell for row in figured for cell in row})):
            return True
        labels, last = self.labels, len(figured) - 1
        gapped = [index for index, row in enumerate(figured) if not all(row[place] for place in labels)]
        if len(gapped) <= _FEWEST_SUMMED and {0, last}.intersection(gapped):
            return True
        columns = (self.amounts.column(figured, place) for place in self.amounts.columns)
        return any(_has_peaks(figures, gapped) or _has_outer_sum(figures) for figures in columns)


def _has_peaks(figures: Sequence[float], indexes: Sequence[int]) -> bool:
    """Whether half of these figures, or more, are larger than the nearest others on both sides."""
    sizes = [0.0, *map(abs, figures), 0.0]
    for index in indexes:
        sizes[index + 1] = 0
    peaks = sum(abs(figures[index]) > max(sizes[index], sizes[index + 2]) > 0 for index in indexes)
    return 0 < len(indexes) <= 2 * peaks


def _has_outer_sum(figures: Sequence[float]) -> bool:
    """Whether the first or the last figure is as large as all the others together."""
    outer = max(abs(figures[0]), abs(figures[-1]))
    return len(figures) > _FEWEST_SUMMED and 0 < 0.499 * abs(sum(figures)) <= outer


def _find_totals(
    session: Session, source: Source, table: _Table, is_declared: bool
) -> tuple[list[int], Source]:
    """Return the lines of the totals, and the source with a word on any row that may be one."""
    if not table.may_have_totals():
        return [], source
    texts = [field.text for field in source.fields]
    gaps = (f"if(coalesce(trim({texts[place]}), '') = '', {place}, NULL)" for place in table.labels)
    first_gap = f"coalesce({', '.join([*gaps, 'NULL::INT'])})"
    # In a row with no gap, a name after the word shows that to be a name too, as in `Total, Paris`.
    names = [
        rf"if(regexp_matches({texts[place]}, '\pL'), {texts[place]}, NULL)" for place in reversed(table.names)
    ]
    whole = f"concat_ws(' ', {', '.join(texts)})"
    label = f"if({first_gap} IS NULL, coalesce({', '.join([*names, whole])}), {whole})"
    matches = find_sums(
        session,
        f"FROM ({source.rows}) WHERE {FAULT} IS NULL",
        {place: table.amounts.sql(texts[place], place) for place in table.amounts.columns},
        first_gap,
        has_word=f"regexp_matches({label}, {literal(TOTAL_WORD)})",
    )
    totals = [candidate.line for candidate, match in matches if match.is_marked or is_declared]
    for candidate, match in matches:
        if candidate.line not in totals and match.summed >= _FEWEST_SUMMED:
            source = _doubting(source, candidate, match)
    return totals, source


def _doubting(source: Source, candidate: Candidate, match: Match) -> Source:
    reason = Reason.of(FileCode.MAY_BE_TOTALS, line=candidate.line, count=match.summed)
    if match.digits > 1 and match.summed + match.digits >= _BEYOND_CHANCE:
        return replace(source, doubts=(*source.doubts, reason))
    return replace(source, warnings=(*source.warnings, reason))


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
    has_like_records = any(not any(row[1:]) for row in table.rows[: len(table.rows) - notes])
    found = notes if has_totals else set_apart
    return 0 if found > _MOST_NOTES or (has_like_records and not has_totals) else found


def _last_lines(session: Session, source: Source, count: int) -> Iterator[int]:
    lines = session.rows(f"SELECT _line FROM ({source.rows}) ORDER BY _line DESC LIMIT {count}")
    return (line for (line,) in lines)


def _is_among(lines: Sequence[int]) -> str:
    """Return a condition on `_line` that keeps the rows in their order, as a join would not."""
    if len(lines) <= SAMPLE_ROWS:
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


def _without(source: Source, lines: Sequence[int]) -> Source:
    rows = f"FROM ({source.rows}) WHERE NOT {_is_among(lines)}"
    return replace(source, rows=rows, detected=source.detected | {LEFT_OUT: len(lines)}) if lines else source
