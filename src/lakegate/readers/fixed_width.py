"""Text whose fields are ranges of characters."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lakegate.engine import Session, literal
from lakegate.readers.headers import unexpected_header
from lakegate.readers.line_filter import LineFilter
from lakegate.readers.names import match_key
from lakegate.readers.source import FAULT, Field, Request, Source, fault_literal, with_sample
from lakegate.readers.text import SUBSTITUTE, plain_lines, read_csv, with_lines
from lakegate.readers.totals import SAMPLE_ROWS, mark_totals
from lakegate.readers.unreadable import Unreadable
from lakegate.units import Reason
from lakegate.units.wording import FileCode, TextCode

SPANS = "at"
"""In `Source.detected`: each field's characters."""

_NO_RECORD = r"[\s\x{a0}\x1a]*|[-=+| ]*[-=]{3}[-=+| ]*"
"""A blank line, or a rule such as reports draw below their header."""


class Span(NamedTuple):
    first: int
    last: int

    @classmethod
    def parse(cls, text: str) -> "Span":
        return cls(*map(int, text.split("-")))

    def cut(self, line: str) -> str:
        return line[self.first - 1 : self.last]

    def sql(self, line: str) -> str:
        return f"nullif(trim(substring({line}, {self.first}, {self.last - self.first + 1}), ' '), '')"


def read_fixed_width(session: Session, path: Path, request: Request) -> Source:
    declared = {name: at for name, at in request.columns.items() if at} or request.recorded.get(SPANS, {})
    spans = {name: Span.parse(at) for name, at in declared.items()}
    request.check_width(len(spans))
    header_rows = _header_rows(path, request)
    line_filter = LineFilter(request, header_rows)
    path, longest = plain_lines(session, line_filter.copy(session, path), request)
    top = max(header_rows, default=0)
    records = f"""
        SELECT _line, ltrim(_record, chr(12)) AS _record
        FROM ({with_lines(read_csv(path, ["_record"], "", longest))})
        WHERE _line > {top} AND NOT regexp_full_match(_record, {literal(_NO_RECORD)})"""
    header = {number: line for number, line in islice(_lines(path), top) if number in header_rows}
    if missing := [number for number in header_rows if not header.get(number, "").strip()]:
        raise Unreadable.of(TextCode.NO_HEADER_AT_LINE, line=missing[0])
    faults = [
        (f"contains(_record, {literal(SUBSTITUTE)})", FileCode.RECORD_NOT_TEXT),
        *((f"_record = {literal(line)}", FileCode.RECORD_REPEATS_HEADER) for line in header.values()),
        (_has_odd_length(session, records, list(spans.values())), TextCode.RECORD_LENGTH),
        (_is_misaligned(session, records, list(spans.values()), bool(header)), TextCode.RECORD_MISALIGNED),
    ]
    fault = " ".join(f"WHEN {condition} THEN {fault_literal(code)}" for condition, code in faults)
    cells = "".join(f", {span.sql('_record')} AS _lg_c{index}" for index, span in enumerate(spans.values()))
    layout = {"header_row": top if len(header_rows) == 1 else list(header_rows)} if header else {}
    source = Source(
        tuple(Field(name, f"_lg_c{index}") for index, name in enumerate(spans)),
        f"SELECT _line, CASE {fault} END AS {FAULT}{cells} FROM ({records})",
        records,
        {"format": "fixed", SPANS: declared} | layout | line_filter.detected,
        padding="\t\xa0",
        doubts=tuple(_moved_columns(header, spans)) if header else _header_doubts(path, spans, request),
    )
    lines = _outer_lines(path, top)
    if request.rules > 1:
        source = _with_length_doubts(source, [line.rstrip("\n") for line in lines if line], spans)
    sample = [[span.cut(line).strip() for span in spans.values()] for line in lines]
    return mark_totals(session, with_sample(source, sample), sample, request)


def _with_length_doubts(source: Source, lines: list[str], spans: Mapping[str, Span]) -> Source:
    """Return the source with a word on what these of its lines show to be wrong with all of them alike."""
    if not (lines and spans):
        return source
    name, end = max(((name, span.last) for name, span in spans.items()), key=lambda pair: pair[1])
    doubts, warnings = [], []
    if len(lines) == 1 and len(lines[0].rstrip()) >= 2 * end:
        doubts.append(Reason.of(TextCode.LINE_ENDS_MISSING, length=len(lines[0]), end=end))
    elif len({len(line.encode()) for line in lines}) == 1 < len(set(map(len, lines))):
        doubts.append(Reason(TextCode.PADDED_BY_BYTES))
    elif 2 * sum(bool(re.fullmatch(r"[\d.,]\d", line[end - 1 : end + 1])) for line in lines) >= len(lines):
        warnings.append(Reason.of(TextCode.NUMBER_RUNS_ON, name, end=end))
    return replace(source, doubts=(*source.doubts, *doubts), warnings=tuple(warnings))


def _outer_lines(path: Path, top: int) -> list[str]:
    """Return the first and last lines below line `top`, with rules as blank ones."""
    with path.open(encoding="utf-8") as stream:
        lines = [*islice(stream, top, top + SAMPLE_ROWS), *deque(stream, SAMPLE_ROWS)]
    return ["" if is_rule(line) else line for line in lines]


def is_rule(line: str) -> bool:
    """Whether a line is blank, or only drawn."""
    return not line.strip("-=+| \n\x1a")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8") as stream:
        yield from ((number, line.rstrip("\n").lstrip("\f")) for number, line in enumerate(stream, 1))


def _header_rows(path: Path, request: Request) -> tuple[int, ...]:
    if rows := request.header_rows(format="fixed"):
        return rows
    comment = request.setting("comment")
    filled = (
        number for number, line in _lines(path) if line.strip() and not (comment and line.startswith(comment))
    )
    return tuple(islice(filled, 1)) if request.options.header else ()


def _header_doubts(path: Path, spans: Mapping[str, Span], request: Request) -> tuple[Reason, ...]:
    number, line = next(((number, line) for number, line in _lines(path) if line.strip()), (0, ""))
    return unexpected_header(number, [span.cut(line) for span in spans.values()], request)


def _moved_columns(header: Mapping[int, str], spans: Mapping[str, Span]) -> Iterator[Reason]:
    """Yield a doubt for each column that the header names, but not over its span."""
    labels: dict[str, list[Span]] = {}
    for line in header.values():
        for label in re.finditer(r"\S+", line):
            labels.setdefault(match_key(label[0]), []).append(Span(label.start() + 1, label.end()))
    for name, span in spans.items():
        found = labels.get(match_key(name), [])
        if found and not any(label.first <= span.last and span.first <= label.last for label in found):
            yield Reason.of(TextCode.COLUMN_MOVED, name, found=found[0].first, at=f"{span.first}-{span.last}")


def _has_odd_length(session: Session, records: str, spans: list[Span]) -> str:
    """Return an SQL condition for a record that is shifted or cut short, if most have one length.

    One that merely lacks its trailing blanks is sound, unless it ends within a number.
    """
    end = max((span.last for span in spans), default=0)
    commonest = session.rows(f"""
        SELECT length(_record), 2 * count(*) > sum(count(*)) OVER (), bool_or(suffix(_record, ' '))
        FROM ({records}) GROUP BY 1 ORDER BY count(*) DESC LIMIT 1""")
    usual, is_most, is_padded = commonest[0] if commonest else (0, False, False)
    if not is_most or usual < end:
        return "false"
    within = " OR ".join(f"length(_record) BETWEEN {span.first} AND {span.last - 1}" for span in spans)
    conditions = [
        f"strlen(_record) = {usual}",
        f"(({within or 'false'}) AND _record[-1] BETWEEN '0' AND '9')",
    ]
    if usual == end or is_padded:
        conditions.append(f"length(rtrim(_record, ' ')) > {usual}")
    return f"(length(_record) <> {usual} AND ({' OR '.join(conditions)}))"


def _is_misaligned(session: Session, records: str, spans: list[Span], has_header: bool) -> str:
    """Return an SQL condition for a record with a value across an edge that most records leave clear.

    Packed fields touch, so that counts only where a number would lose digits to a place that no column has.
    Below a header the columns are set apart, and either of those is enough.
    """
    tests = []
    for edge in sorted({place for span in spans for place in (span.first - 1, span.last) if place}):
        is_outer = not all(
            any(span.first <= place <= span.last for span in spans) for place in (edge, edge + 1)
        )
        if is_outer or has_header:
            pattern = r"[^\s|]{2}" if is_outer and has_header else r"[-\d][\d.,]|[.,]\d"
            tests.append(f"regexp_full_match(substring(_record, {edge}, 2), {literal(pattern)})")
    if not tests:
        return "false"
    shares = session.row(f"SELECT {', '.join(f'avg({test}::INT)' for test in tests)} FROM ({records})")
    rare = [test for test, share in zip(tests, shares, strict=True) if share and share < 0.5]
    return f"({' OR '.join(rare) or 'false'})"
