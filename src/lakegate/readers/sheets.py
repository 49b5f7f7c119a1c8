"""Excel workbooks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import IO

from lakegate.engine import Session, literal
from lakegate.errors import nearest
from lakegate.readers.compression import damaged
from lakegate.readers.headers import (
    HEAD_ROWS,
    RECORDS_ABOVE,
    count_known,
    describe_header,
    extent,
    find_header,
)
from lakegate.readers.listed import Listing
from lakegate.readers.source import FAULT, Field, Request, SeveralSheets, Source, Unreadable, scratch_file
from lakegate.readers.totals import mark_totals
from lakegate.readers.xls import inspect_xls
from lakegate.readers.xlsx import BookFacts, SheetFacts, inspect_xlsx
from lakegate.units import Reason
from lakegate.units.wording import FileCode, SheetCode

Row = list[object]

_LETTERS = {float: "n", int: "n", bool: "b", date: "d", datetime: "t"}
_KINDS = {"n": "float", "b": "bool", "d": "date", "t": "timestamp"}
_AS_CSV = """array_to_string([
    if(regexp_matches(cell, '[",\r\n]'), '"' || replace(cell, '"', '""') || '"', cell) FOR cell IN cells
], ',')"""


class _Book:
    def __init__(self, stream: IO[bytes], facts: BookFacts, request: Request) -> None:
        from python_calamine import CalamineWorkbook

        self._book = CalamineWorkbook.from_filelike(stream)
        self._facts = facts
        self._request = request

    def rows(self, name: str) -> Iterator[Row]:
        """Yield a sheet's rows from its first, without the empty columns to the left of its content."""
        facts = self._facts.sheets.get(name, SheetFacts())
        self._request.check_width(facts.columns)
        cells, limit = facts.columns * facts.rows, self._request.limits.sheet_cells
        if cells > limit:
            raise Unreadable.of(SheetCode.SHEET_TOO_LARGE, sheet=name, cells=cells, limit=limit)
        sheet = self._book.get_sheet_by_name(name)
        if sheet.start is None or sheet.end is None:
            return
        left = min([sheet.start[1] + 1, *map(min, facts.unshown.values())])
        right = max([sheet.end[1] + 1, *map(max, facts.unshown.values())])
        before, after = [""] * (sheet.start[1] + 1 - left), [""] * (right - sheet.end[1] - 1)
        blank: Row = [""] * sheet.width
        below = [blank] * (max(facts.unshown, default=0) - sheet.end[0] - 1)
        rows: Iterator[Sequence[object]] = chain(sheet.iter_rows(), below)
        for number, parsed in enumerate(rows, 1):
            row: Row = [*before, *parsed, *after]
            for column, text in facts.unshown.get(number, {}).items():
                row[column - left] = text
            yield row

    def choose_sheet(self) -> str:
        """Return the declared or recorded sheet, or else the visible one that best fits the contract."""
        from python_calamine import SheetTypeEnum, SheetVisibleEnum

        if self._request.options.sheet is not None:
            return self._named(str(self._request.options.sheet))
        if "sheet" in self._request.recorded:
            return self._named(self._request.recorded["sheet"])
        visible = [
            sheet.name
            for sheet in self._book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        if len(visible) == 1:
            return visible[0]
        scores = {name: self._score(name) for name in visible}
        best = [name for name, score in scores.items() if score == max(scores.values())]
        if len(best) > 1 and max(scores.values())[0]:
            raise SeveralSheets(best)
        return (best or self._book.sheet_names)[0]

    def _named(self, wanted: str) -> str:
        names = self._book.sheet_names
        named = [name for name in names if name.casefold() == wanted.casefold()]
        if named or (wanted.isdecimal() and 1 <= int(wanted) <= len(names)):
            return named[0] if named else names[int(wanted) - 1]
        if near := nearest(wanted, names):
            raise Unreadable.of(
                SheetCode.SHEET_MISSPELLED, sheet=wanted, sheets=tuple(names), nearest=near[0]
            )
        raise Unreadable.of(SheetCode.SHEET_MISSING, sheet=wanted, sheets=tuple(names))

    def _score(self, name: str) -> tuple[bool, int, bool]:
        """Return whether a sheet has content, how many known headers, and whether it is more than a note."""
        rows = [list(map(_text, row)) for row in islice(self.rows(name), HEAD_ROWS)]
        known = max((count_known(row, self._request.expected) for row in rows), default=0)
        widths = [extent(row) for row in rows if extent(row)]
        return bool(widths), known, len(widths) > 1 and max(widths) > 1


def read_workbook(session: Session, path: Path, request: Request, kind: str) -> list[Source]:
    with path.open("rb") as stream, scratch_file(session) as side:
        listing = Listing(*side)
        try:
            facts = inspect_xlsx(path, request) if kind == "xlsx" else inspect_xls(path)
            book = _Book(stream, facts, request)
            name = book.choose_sheet()
            rows = book.rows(name)
            header_row = max(request.options.header_rows, default=0) or request.recorded_header_row(
                sheet=name
            )
            head = list(islice(rows, header_row or HEAD_ROWS))
        except (Unreadable, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # The parser's panics do not derive from Exception.
            raise damaged(kind, error) from error
        texts = [list(map(_text, row)) for row in head]
        index = _header_index(texts, header_row, request)
        headers = texts[index]
        request.check_width(len(headers))
        header = describe_header(index + 1, headers, dict(enumerate(texts[:index], 1)), request, sheet=name)
        for line in header.get(RECORDS_ABOVE, ()):
            fault = str(Reason.of(FileCode.RECORD_ABOVE_HEADER))
            listing.add(line, texts[line - 1], kinds=_kind_letters(head[line - 1]), fault=fault)
        last: list[str] = []
        for line, row in enumerate(chain(head[index + 1 :], rows), index + 2):
            cells = list(map(_text, row))
            if extent(cells):
                last = cells
                listing.add(line, cells, kinds=_kind_letters(row))
    table = listing.table("kinds", "fault")
    source = Source(
        tuple(_field(header, position) for position, header in enumerate(headers, 1)),
        f"SELECT line AS _line, fault AS {FAULT}, cells _lg_cells, kinds _lg_kinds FROM {table}",
        f"SELECT line AS _line, {_AS_CSV} AS _record FROM {table}",
        {"format": kind, "sheet": name} | header | ({"epoch": 1904} if facts.is_1904 else {}),
    )
    return [
        replace(mark_totals(session, source, last[: extent(headers)], request), recorded=request.recorded)
    ]


def _header_index(rows: list[list[str]], header_row: int | None, request: Request) -> int:
    if header_row:
        if len(rows) < header_row or not extent(rows[-1]):
            raise Unreadable.of(SheetCode.NO_HEADER_AT_ROW, row=header_row)
        return header_row - 1
    index = find_header(rows, request.expected)
    if index is None:
        raise Unreadable.of(SheetCode.SHEET_IS_BLANK)
    return index


def _kind_letters(row: Row) -> str:
    return "".join([_LETTERS.get(type(cell), "s") for cell in row])


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else repr(cell)
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours}:{str(rest).partition(':')[2]}"
    return str(cell).lower()


def _field(header: str, position: int) -> Field:
    text, letter = f"nullif(_lg_cells[{position}], '')", f"_lg_kinds[{position}]"
    kinds = " ".join(f"WHEN '{code}' THEN {literal(kind)}" for code, kind in _KINDS.items())
    number = f"try_cast({text} AS DOUBLE)"
    # From 2^53 on, a cell has lost its last digits, so it is spelled as no exact type would accept it.
    shown = f"""CASE WHEN {letter} <> 'n' THEN {text}
        WHEN abs({number}) >= {2**53} THEN 'about ' || {text}
        WHEN contains({text}, '.') AND abs({number}) < 1e13 THEN printf('%.15g', {number}) ELSE {text} END"""
    return Field(header, text, f"(CASE {letter} {kinds} ELSE 'text' END)", shown=f"({shown})")
