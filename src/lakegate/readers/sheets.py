"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from lakegate.engine import Session, literal
from lakegate.errors import did_you_mean
from lakegate.readers.headers import HEAD_ROWS, extent, find_header, matches
from lakegate.readers.listed import Listing
from lakegate.readers.source import CHUNK, FAULT, Field, Request, Source, Unreadable, scratch_file
from lakegate.readers.unpacking import damaged

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

Row = list[object]

_LETTERS = {str: "s", float: "n", int: "n", bool: "b", date: "d", datetime: "t"}
_KINDS = {"n": "float", "b": "bool", "d": "date", "t": "timestamp"}
_CELL = re.compile(rb' r=["\']([A-Z]{1,3})(\d{1,9})["\'][^>]*+(?<!/)>')


def read_workbook(session: Session, path: Path, request: Request, kind: str) -> Source:
    from python_calamine import CalamineWorkbook

    with path.open("rb") as stream, scratch_file(session) as side:
        try:
            is_1904 = kind == "xlsx" and _inspect(path, request)
            book = CalamineWorkbook.from_filelike(stream)
            name = _choose_sheet(book, request)
            rows = _rows(book, name)
            head = list(islice(rows, request.options.header_row or HEAD_ROWS))
        except (Unreadable, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # The parser's panics do not derive from Exception.
            raise damaged(kind, error) from error
        index = _header_index(head, request)
        headers = list(map(_text, head[index]))
        request.allow_columns(len(headers))
        listing = Listing(*side)
        for line, row in enumerate(chain(head[index + 1 :], rows), index + 2):
            cells = list(map(_text, row))
            if extent(cells):
                listing.add(line, cells, kinds="".join([_LETTERS.get(type(cell), "s") for cell in row]))
    table = listing.table("kinds")
    detected = {"format": kind, "sheet": name, "header_row": index + 1} | ({"epoch": 1904} if is_1904 else {})
    quoted = """if(regexp_matches(cell, '[",\r\n]'), '"' || replace(cell, '"', '""') || '"', cell)"""
    return Source(
        tuple(_field(header, position) for position, header in enumerate(headers, 1)),
        f"SELECT line AS _line, NULL::VARCHAR AS {FAULT}, cells AS _lg_cells, kinds AS _lg_kinds FROM {table}",
        f"SELECT line AS _line, array_to_string([{quoted} FOR cell IN cells], ',') AS _record FROM {table}",
        detected,
    )


def _inspect(path: Path, request: Request) -> bool:
    """Enforce the limits before the parser lays out a whole sheet in memory. True if dates count from 1904."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > request.limits.decompressed_size:
            raise request.over("decompressed_size", "it decompresses to more than")
        is_1904 = False
        for part in archive.namelist():
            columns = rows = size = 0
            with archive.open(part) as stream:
                tail = b""
                while part.endswith(".xml") and (chunk := stream.read(CHUNK)):
                    text, tail, size = tail + chunk, chunk[-200:], size + len(chunk)
                    if b"<" not in chunk and b">" not in chunk and size > request.limits.record_size:
                        raise request.over("record_size", "a cell is longer than")
                    is_1904 |= part.endswith("workbook.xml") and bool(re.search(rb'date1904="(1|true)', text))
                    if cells := _CELL.findall(text):
                        columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
                        rows = max(rows, *map(int, {number for _, number in cells}))
            request.allow_columns(columns)
            if columns * rows > request.limits.sheet_cells:
                raise request.over("sheet_cells", f"a sheet spans {columns * rows:,} cells, over")
    return is_1904


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


def _rows(book: "CalamineWorkbook", name: str) -> Iterator[Row]:
    """A sheet's rows from its first, without the empty columns to the left of its content."""
    sheet = book.get_sheet_by_name(name)
    return iter(()) if sheet.start is None else map(list, sheet.iter_rows())


def _choose_sheet(book: "CalamineWorkbook", request: Request) -> str:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names, wanted = book.sheet_names, request.options.sheet
    if wanted is not None:
        named = [name for name in names if name.casefold() == wanted.casefold()]
        if named or (wanted.isdecimal() and 1 <= int(wanted) <= len(names)):
            return named[0] if named else names[int(wanted) - 1]
        raise Unreadable(
            f"it has no sheet `{wanted}`, only {', '.join(names)}.{did_you_mean(wanted, names)} Correct `read.sheet`"
        )
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if len(shown) == 1:
        return shown[0]
    merits = {name: _merit(book, name, request) for name in shown}
    best = [name for name, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1 and max(merits.values())[1]:
        raise Unreadable(
            f"the records could be in any of the sheets {', '.join(best)}. Name one in `read.sheet`"
        )
    return (best or names)[0]


def _merit(book: "CalamineWorkbook", name: str, request: Request) -> tuple[int, int]:
    """How many known headers a sheet has, and whether it is a table, a note or blank."""
    rows = [list(map(_text, row)) for row in islice(_rows(book, name), HEAD_ROWS)]
    known = max((matches(row, request.expected) for row in rows), default=0)
    return known, min(sum(extent(row) > 0 for row in rows), 2)


def _header_index(head: list[Row], request: Request) -> int:
    rows = [list(map(_text, row)) for row in head]
    if given := request.options.header_row:
        if len(rows) < given or not extent(rows[-1]):
            raise Unreadable(f"row {given} holds no header. Correct `read.header_row`")
        return given - 1
    index = find_header(rows, request.expected)
    if index is None:
        raise Unreadable("the sheet is empty: there is not even a header. Ask for it to be sent again")
    return index


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else repr(cell)
    if isinstance(cell, timedelta):
        return f"{cell // timedelta(hours=1)}:{(datetime.min + cell % timedelta(hours=1)).time().isoformat()[3:]}"
    return cell.isoformat() if isinstance(cell, time) else str(cell).lower()


def _field(header: str, position: int) -> Field:
    text = f"nullif(_lg_cells[{position}], '')"
    kinds = " ".join(f"WHEN '{letter}' THEN {literal(kind)}" for letter, kind in _KINDS.items())
    is_fraction = f"_lg_kinds[{position}] = 'n' AND NOT contains({text}, 'e') AND NOT ends_with({text}, '.0')"
    shown = f"CASE WHEN {is_fraction} THEN printf('%.15g', {text}::DOUBLE) ELSE {text} END"
    return Field(header, text, f"(CASE _lg_kinds[{position}] {kinds} ELSE 'text' END)", shown=f"({shown})")
