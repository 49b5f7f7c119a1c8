"""What the workbook parser does not tell, read from an `.xlsx` file's XML before it is parsed.

The parser lays a whole sheet out in memory, so its size must be known first. It also gives error values and
uncalculated formulas as blanks, which would pass for NULL, and knows no display formats. A negative
number in a date's format comes as a time of day, and a garbled link to a shared string as the first string.
"""

import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lakegate.readers.display_formats import Styles, read_styles
from lakegate.readers.formulas import Formulas, may_have_placeholders
from lakegate.readers.source import Request
from lakegate.readers.unreadable import Unreadable
from lakegate.readers.xlsx_markup import (
    TAG,
    Cell,
    Cells,
    column_number,
    elements,
    pieces,
    unescaped,
)
from lakegate.units.wording import FileCode, SheetCode

# Excel's spelling, which is quick to search. A piece of a sheet with any other is read cell by cell.
_UNUSUAL_CELL = re.compile(rb'c(?:(?<=:c)|(?<=<c)(?! r="[A-Z]{1,3}\d{1,9}"))(?=[\s/>])')
_UNUSUAL_TEXT = re.compile(rb"""Str["'][^>]*+>\s*+%bv>""" % TAG)
"""An inline string that stands where a number would. The parser drops it, as it does a value in CDATA."""
_CELL_ADDRESS = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*+(?<!/)>')
_ERROR = re.compile(rb' r="([A-Z]+)(\d+)"[^>]*? t="e"[^>]*>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>([^<]*)')
_UNCALCULATED = re.compile(rb' r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>')
"""The few that the first edition of the reading rules knew. `Formulas` finds them all."""
_UNSHOWN_TYPE = re.compile(rb"""\st\s*=\s*["'](e|inlineStr)["']""")
_ANY_TEXT = re.compile(rb">\s*+(?:[^<]|<!\[)")
_STYLED = re.compile(rb'c (?=[^>]*?\br="([A-Z]+)(\d+)")[^>]*?\bs="(\d+)"[^>]*+(?<!/)>')
_STYLE_OF_NEGATIVE = re.compile(rb"""s\s*=\s*["'](\d++)[^<>]*+>(?:\s*+<f[^>]*+>(?:[^<]*+</f>)?)?\s*+<v>-""")
_NEGATIVE = re.compile(r"-(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?\s*", re.ASCII)

_STRING = re.compile(TAG + rb"si(?=[\s/>])")
_STRING_USE = re.compile(rb"""["']s["'][^>]*+>\s*+%bv>\s*+(\d{1,9})""" % TAG)
_GARBLED_STRING_USE = re.compile(rb"""s(?<=["']s)["'][^<>]*+>\s*+%bv>(?!\s*+\d{0,9}\s*+</)""" % TAG)
_LONG_STRING = 256
"""The parser copies a shared string into every cell that uses it. Longer ones count toward the size."""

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
    unusual_unshown: Unshown = field(default_factory=dict)
    unusual_padded: dict[int, dict[int, str]] = field(default_factory=dict)
    """Those that the first two editions of the reading rules may have missed, for their spelling."""
    repeated_row: int | None = None
    """One in which two values have the same address. The parser keeps only the later."""
    negative_times: dict[int, dict[int, float]] = field(default_factory=dict)
    """By row and column, the negative numbers that may be formatted as a date or a time."""
    has_garbled_string: bool = False
    copied: int = 0
    """The bytes that its cells take from long shared strings."""


@dataclass(frozen=True, slots=True)
class BookFacts:
    is_1904: bool = False
    """Whether its serial dates count from 1904."""
    sheets: dict[str, SheetFacts] = field(default_factory=dict)
    sent: int | None = None
    """The size of an `.xlsx` file. Only there is a sheet measured before it is loaded."""


def inspect_xlsx(path: Path, request: Request) -> BookFacts:
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise Unreadable.of(FileCode.FILE_IS_OTHER_OFFICE_FORMAT)
        sent, size = path.stat().st_size, sum(part.file_size for part in archive.infolist())
        request.check_growth(sent, size)
        parts = {part.lower(): part for part in archive.namelist()}

        def in_pieces(part: str, name: bytes, parent: bytes) -> Iterator[bytes]:
            if part in parts:
                with archive.open(parts[part]) as stream:
                    yield from pieces(stream, name, parent, request.limits.record_size)

        book, links = archive.read("xl/workbook.xml"), archive.read("xl/_rels/workbook.xml.rels")
        targets = {link.get(b"Id"): link.get(b"Target", "") for link in elements(links, b"Relationship")}
        styles = read_styles(archive.read(parts["xl/styles.xml"]) if "xl/styles.xml" in parts else b"")
        doubts_zeros = may_have_placeholders(book, "xl/calcchain.xml" in parts)
        lengths = _long_strings(in_pieces("xl/sharedstrings.xml", b"si", b"sst")) if request.rules > 2 else {}
        sheets: dict[str, SheetFacts] = {}
        listed = set()
        for sheet in elements(book, b"sheet"):
            name = sheet.get(b"name", "")
            part = "xl/" + targets.get(sheet.get(b"id"), "").lower().removeprefix("/").removeprefix("xl/")
            if request.rules > 3 and (name in sheets or part in listed):  # Its rows could be read twice.
                raise Unreadable.of(SheetCode.SHEET_LISTED_TWICE, sheet=name)
            if part in parts and name not in sheets:
                listed.add(part)
                rows = in_pieces(part, b"row", b"sheetData")
                sheets[name] = _inspect_sheet(rows, styles, lengths, Formulas(doubts_zeros))
    request.check_growth(sent, size + sum(sheet.copied for sheet in sheets.values()))
    is_1904 = any(settings.get(b"date1904") in ("1", "true") for settings in elements(book, b"workbookPr"))
    return BookFacts(is_1904, sheets, sent)


def _long_strings(xml_pieces: Iterable[bytes]) -> dict[bytes, int]:
    """Return the length of each long shared string, by its number."""
    strings = (string for xml in xml_pieces for string in _STRING.split(xml)[1:])
    return {b"%d" % index: length for index, length in enumerate(map(len, strings)) if length > _LONG_STRING}


def _inspect_sheet(
    xml_pieces: Iterable[bytes],
    styles: Styles,
    lengths: dict[bytes, int],
    formulas: Formulas,
) -> SheetFacts:
    facts, cells, zero_patterns = SheetFacts(formulas=formulas), Cells(), styles.zero_patterns
    earlier_rows: set[int] = set()
    for xml in xml_pieces:
        formulas.scan(xml)
        errors = _ERROR.findall(xml) if b't="e"' in xml else []
        for prefix, found in (("", errors), ("=", _UNCALCULATED.findall(xml) if b"</f>" in xml else [])):
            for letters, row, text in found:
                facts.unshown.setdefault(int(row), {})[column_number(letters)] = prefix + unescaped(text)
        for letters, row, style in _STYLED.findall(xml) if zero_patterns else ():
            if style in zero_patterns:
                facts.padded.setdefault(int(row), {})[column_number(letters)] = zero_patterns[style]
        if lengths:
            facts.copied += sum(lengths.get(index, 0) for index in _STRING_USE.findall(xml))
        facts.has_garbled_string |= bool(_GARBLED_STRING_USE.search(xml))
        if _is_unusual(xml, len(errors)) or _has_negative(xml, styles.times):
            filled = list(cells.filled(xml))
            for cell in filled:
                _note_unusual(facts, cell, styles)
            _measure(facts, [(cell.column, cell.row) for cell in filled], int)
            addresses = [(cell.column, cell.row) for cell in filled if _ANY_TEXT.search(cell.content)]
        else:
            cells.skip(xml)
            addresses = _CELL_ADDRESS.findall(xml)
            _measure(facts, addresses, column_number)
        facts.repeated_row = facts.repeated_row or _repeated_row(addresses, earlier_rows)
    return facts


def _is_unusual(xml: bytes, errors_found: int) -> bool:
    has_more_errors = xml.count(b'"e"') + xml.count(b"'e'") > errors_found
    has_odd_value = any(value in xml for value in (b"v><![", b"<v></v>", b"<v/>", b"<v />"))
    return has_more_errors or has_odd_value or bool(_UNUSUAL_CELL.search(xml) or _UNUSUAL_TEXT.search(xml))


def _has_negative(xml: bytes, styles: set[bytes]) -> bool:
    return bool(styles) and b">-" in xml and not styles.isdisjoint(_STYLE_OF_NEGATIVE.findall(xml))


def _note_unusual(facts: SheetFacts, cell: Cell, styles: Styles) -> None:
    if (_UNSHOWN_TYPE.search(cell.attributes) or b"v><![" in cell.content) and cell.value:
        facts.unusual_unshown.setdefault(cell.row, {})[cell.column] = cell.value
    if styles.zero_patterns and (pattern := styles.zero_patterns.get(cell.style)):
        facts.unusual_padded.setdefault(cell.row, {})[cell.column] = pattern
    if b">-" in cell.content and cell.style in styles.times and _NEGATIVE.fullmatch(cell.value):
        facts.negative_times.setdefault(cell.row, {})[cell.column] = float(cell.value)


def _measure(facts: SheetFacts, addresses: list[tuple[Any, Any]], to_number: Callable[[Any], int]) -> None:
    """Take in the column and row of some cells. Only the distinct ones are made numbers, for speed."""
    facts.columns = max([facts.columns, *map(to_number, {column for column, _ in addresses})])
    facts.rows = max([facts.rows, *map(int, {row for _, row in addresses})])


def _repeated_row(addresses: list[tuple[Any, Any]], earlier_rows: set[int]) -> int | None:
    """Return the first of these cells' rows that has one twice, or came before. Add them to the earlier."""
    rows = set(map(int, {row for _, row in addresses}))
    repeated = rows & earlier_rows
    if len(set(addresses)) < len(addresses):
        repeated |= {int(row) for (_, row), count in Counter(addresses).items() if count > 1}
    earlier_rows |= rows
    return min(repeated, default=None)
