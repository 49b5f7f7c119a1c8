"""The records of a workbook's sheets."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from itertools import chain, compress, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from lakegate.engine import Session, literal
from lakegate.readers.compression import blaming_file
from lakegate.readers.files import scratch_file
from lakegate.readers.formulas import Uncalculated
from lakegate.readers.headers import (
    FIELDS,
    HEAD_ROWS,
    RECORDS_ABOVE,
    describe_header,
    extent,
    find_header,
    headerless_names,
    joined_header,
    unexpected_header,
)
from lakegate.readers.line_filter import LineFilter
from lakegate.readers.listed import Listing
from lakegate.readers.sheet_cells import ShownCells
from lakegate.readers.source import FAULT, SHEETS, Field, Request, Source
from lakegate.readers.totals import GAPPED_ROWS, SAMPLE_ROWS, mark_totals
from lakegate.readers.unreadable import Unreadable, naming
from lakegate.readers.workbooks import Book, Merge, Row, cell_text
from lakegate.readers.xls import inspect_xls
from lakegate.readers.xlsx import inspect_xlsx
from lakegate.units import Reason
from lakegate.units.wording import FileCode, SheetCode, TextCode

_LETTERS = {float: "n", int: "n", bool: "b", date: "d", datetime: "t", Uncalculated: "u"}
_KINDS = {"n": "float", "b": "bool", "d": "date", "t": "timestamp"}
_AS_CSV = """array_to_string([
    if(regexp_matches(cell, '[",\r\n]'), '"' || replace(cell, '"', '""') || '"', cell) FOR cell IN cells
], ',')"""


class _Header(NamedTuple):
    names: list[str]
    last_line: int
    """0 if the sheet has no header."""
    detected: dict[str, Any]
    doubts: tuple[Reason, ...] = ()


def read_workbook(session: Session, path: Path, request: Request, kind: str) -> list[Source]:
    with path.open("rb") as stream:
        with blaming_file(kind):
            book = open_book(stream, path, request, kind)
            names = book.choose_sheets()
        declared = request.options
        are_several = (
            declared.has_several_sheets if declared.sheet is not None else SHEETS in request.recorded
        )
        sources = []
        for name in names:
            own = replace(request, recorded=_recorded_for(name, request.recorded))
            with naming(None, name if are_several else None):
                source = _read_sheet(session, book, name, own, kind)
            sources.append(replace(source, sheet=name if are_several else None, recorded=own.recorded))
    with blaming_file(kind):
        missed = book.missed_sheets(names) if request.rules > 1 and not request.recorded else []
    warnings = (Reason.of(SheetCode.SHEETS_NOT_READ, sheets=tuple(missed)),) if missed else ()
    return [replace(sources[0], warnings=sources[0].warnings + warnings), *sources[1:]]


def open_book(stream: IO[bytes], path: Path, request: Request, kind: str) -> Book:
    return Book(stream, inspect_xlsx(path, request) if kind == "xlsx" else inspect_xls(path), request)


def _recorded_for(name: str, recorded: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return what was recorded of one sheet. One that was not read before is read as a new file is."""
    own: Mapping[str, Any] = recorded[SHEETS].get(name, {}) if SHEETS in recorded else recorded
    return own


def _read_sheet(session: Session, book: Book, name: str, request: Request, kind: str) -> Source:
    header_rows = request.header_rows(sheet=name)
    with blaming_file(kind):
        sheet = book.sheet(name, request.rules)
    line_filter, shown = LineFilter(request), ShownCells(sheet, request)
    head = list(islice(sheet.rows, max(header_rows, default=HEAD_ROWS)))
    texts = [list(map(cell_text, row)) for row in head]
    header = _find_header(texts, header_rows, sheet.merges, name, request)
    request.check_width(len(header.names))
    records = shown.applied(enumerate(chain(head[header.last_line :], sheet.rows), header.last_line + 1))
    with scratch_file(session) as side:
        listing = Listing(*side)
        for line in header.detected.get(RECORDS_ABOVE, ()):
            fault = str(Reason.of(FileCode.RECORD_ABOVE_HEADER))
            listing.add(line, texts[line - 1], kinds=_kind_letters(head[line - 1]), fault=fault)
        sample = _list_records(listing, _filtered(records, line_filter), len(header.names))
    table = listing.table("kinds", "fault")
    fields = (
        replace(
            _field(text, place + 1, place in sheet.uncalculated),
            warnings=_of_column(shown.warnings.get(place), text, place),
            text_warnings=_of_column(shown.text_warnings.get(place), text, place),
        )
        for place, text in enumerate(header.names)
    )
    epoch = {"epoch": 1904} if book.facts.is_1904 else {}
    source = Source(
        tuple(fields),
        f"SELECT line AS _line, fault AS {FAULT}, cells _lg_cells, kinds _lg_kinds FROM {table}",
        f"SELECT line AS _line, {_AS_CSV} AS _record FROM {table}",
        {"format": kind, "sheet": name} | header.detected | epoch | shown.detected | line_filter.detected,
        doubts=header.doubts,
    )
    return mark_totals(session, source, sample, request)


def _of_column(warning: Reason | None, header: str, place: int) -> tuple[Reason, ...]:
    return (replace(warning, column=header.strip() or f"column_{place + 1}"),) if warning else ()


def _find_header(
    rows: list[list[str]], lines: tuple[int, ...], merges: Sequence[Merge], sheet: str, request: Request
) -> _Header:
    """`rows` are the sheet's first, and `lines` the header's rows if those are known."""
    comment = request.setting("comment")
    if comment:
        rows = [
            [] if line not in lines and _is_comment(row, comment) else row for line, row in enumerate(rows, 1)
        ]
    if (names := headerless_names(request)) is not None:
        first = next(((line, row) for line, row in enumerate(rows, 1) if extent(row)), (0, []))
        fields = names or [""] * max(map(len, rows), default=0)
        return _Header(fields, 0, {"header": False, FIELDS: names}, unexpected_header(*first, request))
    if not lines:
        index = find_header(rows, request.expected)
        if index is None:
            raise Unreadable.of(SheetCode.SHEET_IS_BLANK)
        lines = (index + 1,)
    if len(rows) < lines[-1] or not extent(rows[lines[-1] - 1]):
        raise Unreadable.of(SheetCode.NO_HEADER_AT_ROW, row=lines[-1])
    names = _joined(rows, lines, merges) if len(lines) > 1 else rows[lines[0] - 1]
    above = {line: row for line, row in enumerate(rows[: lines[-1]], 1) if line not in lines}
    detected = describe_header(lines[-1], names, above, request, sheet=sheet)
    return _Header(names, lines[-1], detected | ({"header_row": list(lines)} if len(lines) > 1 else {}))


def _joined(rows: list[list[str]], lines: tuple[int, ...], merges: Sequence[Merge]) -> list[str]:
    """Return one header from several rows. A merged cell heads all its columns, and is named once in each."""
    levels, has_merges = {line: list(rows[line - 1]) for line in lines}, False
    for merge in merges:
        if line := next((line for line in lines if line in merge.lines), None):
            has_merges |= len(merge.places) > 1
            for place in merge.places:
                levels[line][place] = rows[merge.lines[0] - 1][merge.places[0]]
    return joined_header(list(levels.values()), spreads=not has_merges)


def _is_comment(cells: Sequence[str], comment: str) -> bool:
    return bool(cells) and cells[0].startswith(comment)


def _filtered(records: Iterator[tuple[int, Row]], line_filter: LineFilter) -> Iterator[tuple[int, Row]]:
    """Yield the rows that `read.comment` and `read.only` leave. They see a row's cells between commas."""
    while line_filter.is_set and (some := list(islice(records, 10_000))):
        lines = [",".join(map(cell_text, row)).rstrip(",").encode() for _, row in some]
        yield from compress(some, line_filter.judge(lines))
    yield from records


def _list_records(listing: Listing, records: Iterable[tuple[int, Row]], width: int) -> list[list[str]]:
    """Add the rows that have content to the listing. Return a sample for `mark_totals`."""
    first: list[list[str]] = []
    last: deque[list[str]] = deque(maxlen=SAMPLE_ROWS)
    gapped: list[list[str]] = []
    for line, row in records:
        cells = list(map(cell_text, row))
        if count := extent(cells):
            fault = (
                Reason.of(TextCode.RECORD_FIELD_COUNT, count=count, width=width) if count > width else None
            )
            listing.add(line, cells, kinds=_kind_letters(row), fault=str(fault) if fault else None)
        if len(first) < SAMPLE_ROWS:
            first.append(cells)
            continue
        if len(last) == SAMPLE_ROWS and len(gapped) < GAPPED_ROWS and "" in last[0][: extent(last[0])]:
            gapped.append(last[0])
        if count or not last or extent(last[-1]):
            last.append(cells)
    is_rare = not any("" in row[: extent(row)] for row in first)
    return [*first, *(gapped if is_rare else ()), *last]


def _kind_letters(row: Row) -> str:
    return "".join([_LETTERS.get(type(cell), "s") for cell in row])


def _field(header: str, position: int, has_formulas: bool) -> Field:
    text, letter = f"nullif(_lg_cells[{position}], '')", f"_lg_kinds[{position}]"
    kinds = " ".join(f"WHEN '{code}' THEN {literal(kind)}" for code, kind in _KINDS.items())
    number = f"try_cast({text} AS DOUBLE)"
    # From 2^53 on, a cell has lost its last digits, so it is spelled as no exact type would accept it.
    shown = f"""CASE WHEN {letter} <> 'n' THEN {text}
        WHEN abs({number}) >= {2**53} THEN 'about ' || {text}
        WHEN contains({text}, '.') AND abs({number}) < 1e13 THEN printf('%.15g', {number}) ELSE {text} END"""
    kind = f"(CASE {letter} {kinds} ELSE 'text' END)"
    return Field(
        header, text, kind, shown=f"({shown})", is_uncalculated=f"({letter} = 'u')" if has_formulas else None
    )
