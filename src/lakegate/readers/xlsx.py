"""What the workbook parser does not tell, read from an `.xlsx` file's XML before it is parsed.

The parser lays a whole sheet out in memory, so its size must be known first. It also gives error values and
uncalculated formulas as blanks, which would pass for NULL, and knows no display formats.
"""

import html
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lakegate.readers.formulas import Formulas, column_number, may_have_placeholders
from lakegate.readers.source import CHUNK, Request, Unreadable
from lakegate.units.wording import FileCode, SheetCode

_CELL_ADDRESS = re.compile(rb""" r=["']([A-Z]{1,3})(\d{1,9})["'][^>]*+(?<!/)>""")
_ROW = re.compile(rb"""row r=["'](\d{1,9})""")
_ANY_CELL = re.compile(rb"<(?:\w+:)?c[ />]")
_ERROR = re.compile(rb' r="([A-Z]+)(\d+)"[^>]*? t="e"[^>]*>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>([^<]*)')
_UNCALCULATED = re.compile(rb' r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>')
"""The few that the first edition of the reading rules knew. `Formulas` finds them all."""
_STYLED = re.compile(rb'c (?=[^>]*?\br="([A-Z]+)(\d+)")[^>]*?\bs="(\d+)"[^>]*+(?<!/)>')
_NUMBER_FORMAT = re.compile(rb'numFmt (?=[^>]*?numFmtId="(\d+)")[^>]*?formatCode="([^"]*)"')
_CELL_STYLE = re.compile(rb'<(?:\w+:)?xf\b(?:[^>]*?numFmtId="(\d+)")?')
_SHEET = re.compile(rb'<(?:\w+:)?sheet (?=[^>]*?\bname="([^"]*)")[^>]*?:id="([^"]*)"')
_TARGET = re.compile(rb'<Relationship (?=[^>]*?\bId="([^"]*)")[^>]*?Target="/?(?:xl/)?([^"]*)"')

Unshown = dict[int, dict[int, str]]
"""Text for cells that the parser leaves blank, by row and column, both counted from 1."""


@dataclass
class SheetFacts:
    columns: int = 0
    rows: int = 0
    unshown: Unshown = field(default_factory=dict)
    padded: dict[int, dict[int, str]] = field(default_factory=dict)
    """Likewise, the `zero_pattern` of each cell that has one."""
    formulas: Formulas = field(default_factory=Formulas)


@dataclass(frozen=True, slots=True)
class BookFacts:
    is_1904: bool = False
    """Whether its serial dates count from 1904."""
    sheets: dict[str, SheetFacts] = field(default_factory=dict)


def inspect_xlsx(path: Path, request: Request) -> BookFacts:
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise Unreadable.of(FileCode.FILE_IS_OTHER_OFFICE_FORMAT)
        request.check_growth(path.stat().st_size, sum(part.file_size for part in archive.infolist()))
        book = archive.read("xl/workbook.xml")
        targets = dict(_TARGET.findall(archive.read("xl/_rels/workbook.xml.rels")))
        parts = {part.lower(): part for part in archive.namelist()}
        patterns = _zero_patterns(archive.read(parts["xl/styles.xml"])) if "xl/styles.xml" in parts else {}
        doubts_zeros = may_have_placeholders(book, "xl/calcchain.xml" in parts)
        sheets = {}
        for name, key in _SHEET.findall(book):
            if part := parts.get(f"xl/{targets.get(key, b'').decode()}".lower()):
                sheets[html.unescape(name.decode())] = _inspect_sheet(
                    _whole_rows(archive, part, request), patterns, Formulas(doubts_zeros)
                )
    return BookFacts(bool(re.search(rb'date1904="(1|true)', book)), sheets)


def zero_pattern(number_format: str) -> str | None:
    """Return a display format that puts zeros before a whole number, such as `00000-0000`; else None."""
    section = re.sub(r"\[[^]]*\]|[_*].|^#+", "", number_format.partition(";")[0])
    slots = re.sub(r'"[^"0#]*"|\\[^0#]', "", section)
    is_code = re.fullmatch(r"0[-0# /.]*[0#]", slots) and slots.count(".") != 1  # One point is a decimal mark.
    return re.sub(r'[\\"]', "", section).replace("#", "0") if is_code else None


def _zero_patterns(styles: bytes) -> dict[bytes, str]:
    """Return the `zero_pattern` of each cell style that has one, by its number."""
    formats = {
        key: zero_pattern(html.unescape(code.decode())) for key, code in _NUMBER_FORMAT.findall(styles)
    }
    cell_styles = _CELL_STYLE.findall(styles.partition(b"cellXfs")[2].partition(b"cellXfs>")[0])
    return {b"%d" % index: pattern for index, key in enumerate(cell_styles) if (pattern := formats.get(key))}


def _whole_rows(archive: zipfile.ZipFile, part: str, request: Request) -> Iterator[bytes]:
    rest = b""
    with archive.open(part) as stream:
        while data := stream.read(CHUNK):
            rows, _, rest = (rest + data).rpartition(b"row>")
            if len(rest) > max(request.limits.record_size, CHUNK) and b"sheetData>" not in rest:
                raise Unreadable.of(SheetCode.SHEET_ROW_TOO_LONG, limit=request.limits.record_size)
            yield rows
    yield rest


def _inspect_sheet(
    pieces: Iterator[bytes], zero_patterns: dict[bytes, str], formulas: Formulas
) -> SheetFacts:
    facts = SheetFacts(formulas=formulas)
    for xml in pieces:
        formulas.scan(xml + b"row>")  # The piece was cut within this tag.
        if addresses := _CELL_ADDRESS.findall(xml):
            columns = max(map(column_number, {letters for letters, _ in addresses}))
            rows = max(map(int, {number for _, number in addresses}))
        elif b"v>" in xml or b"t>" in xml:  # Cells need not say where they are.
            columns = max(len(_ANY_CELL.findall(row)) for row in xml.split(b"row>"))
            rows = max(map(int, _ROW.findall(xml)), default=facts.rows + xml.count(b"row>"))
        else:
            continue
        facts.columns, facts.rows = max(facts.columns, columns), max(facts.rows, rows)
        for pattern, clue, prefix in ((_ERROR, b't="e"', ""), (_UNCALCULATED, b"</f>", "=")):
            for letters, row, text in pattern.findall(xml) if clue in xml else ():
                cells = facts.unshown.setdefault(int(row), {})
                cells[column_number(letters)] = prefix + html.unescape(text.decode())
        for letters, row, style in _STYLED.findall(xml) if zero_patterns else ():
            if style in zero_patterns:
                facts.padded.setdefault(int(row), {})[column_number(letters)] = zero_patterns[style]
    return facts
