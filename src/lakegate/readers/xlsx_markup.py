"""Finding elements and cells in an `.xlsx` file's XML, however its writer spelled them.

Patterns are used because an XML parser would take longer than all the rest of reading a sheet.
"""

import html
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from lakegate.readers.files import CHUNK
from lakegate.readers.unreadable import Unreadable
from lakegate.units.wording import SheetCode

TAG = rb"<(?:[\w.-]+:)?"
_END_TAG = rb"</(?:[\w.-]+:)?"
_ATTRIBUTE = re.compile(rb"""\s+(?:[\w.-]+:)?([\w.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_ROW = re.compile(TAG + rb"row\b([^>]*)>")
# No cell holds another, so one that is never closed costs no search of all that follows.
_CONTENT = rb"((?:[^<]++|(?!</?(?:[\w.-]+:)?c\b)<)*+)"
_ROW_OR_CELL = re.compile(TAG + rb"(?:row\b([^>]*)>|c\b([^>]*+)(?:(?<=/)>|>%b))" % _CONTENT)
_ADDRESS = re.compile(rb"""\sr\s*=\s*["']\$?([A-Za-z]{0,9})\$?0*(\d{1,18})""")
_VALUE = re.compile(TAG + rb"v\b[^>]*>(?:<!\[CDATA\[(.*?)]]>|([^<]*))", re.DOTALL)
_LONGEST_TAG = 256


class Cell(NamedTuple):
    row: int
    column: int
    """Both count from 1."""
    attributes: bytes
    content: bytes

    @property
    def style(self) -> bytes:
        return attributes_of(self.attributes).get(b"s", "").encode()

    @property
    def value(self) -> str:
        verbatim, escaped = found.groups(b"") if (found := _VALUE.search(self.content)) else (b"", b"")
        return verbatim.decode(errors="replace") or unescaped(escaped)


class Cells:
    """Is given a sheet's XML piece by piece. It counts rows and cells, since none need say where it is."""

    def __init__(self) -> None:
        self._row = 0

    def filled(self, xml: bytes) -> Iterator[Cell]:
        """Yield the cells with content in the next rows."""
        column = 0
        for match in _ROW_OR_CELL.finditer(xml):
            if match[1] is not None:
                self._start_row(match[1])
                column = 0
                continue
            address = _ADDRESS.search(match[2])
            column = column_number(address[1].upper()) if address else column + 1
            if match[3]:
                yield Cell(int(address[2]) if address else self._row, column, match[2], match[3])

    def skip(self, xml: bytes) -> None:
        # Rows need counting only from the last that says where it is.
        for attributes in _ROW.findall(xml, max(xml.rfind(b"<row r="), 0)):
            self._start_row(attributes)

    def _start_row(self, attributes: bytes) -> None:
        address = _ADDRESS.search(attributes)
        self._row = int(address[2]) if address else self._row + 1


def column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


def unescaped(text: bytes) -> str:
    return html.unescape(text.decode(errors="replace"))


def attributes_of(text: bytes) -> dict[bytes, str]:
    """Return the attributes in a start tag, by their names without prefixes."""
    return {name: unescaped(double or single) for name, double, single in _ATTRIBUTE.findall(text)}


def elements(xml: bytes, name: bytes) -> Iterator[dict[bytes, str]]:
    """Yield the attributes of each element of this name."""
    for start in re.finditer(TAG + rb"""%b(?=[\s/>])((?:[^"'>]++|"[^"]*"|'[^']*')*+)""" % name, xml):
        yield attributes_of(start[1])


def pieces(stream: IO[bytes], name: bytes, parent: bytes, limit: int) -> Iterator[bytes]:
    """Yield XML in pieces that end where an element of this name starts.

    Raises Unreadable if one is longer than the limit. What follows their `parent` may be of any length.
    """
    before_last = re.compile(rb"(?s).*(?=%b%b[\s/>])" % (TAG, name))
    parent_end = re.compile(rb"%b%b\s*>|%b%b\s*/>" % (_END_TAG, parent, TAG, parent))
    rest, has_ended = b"", False
    while data := stream.read(CHUNK):
        start, rest = max(len(rest) - _LONGEST_TAG, 0), rest + data
        has_ended = has_ended or (parent in rest[start:] and bool(parent_end.search(rest, start)))
        if cut := len(rest) if has_ended else (found := before_last.match(rest, start)) and found.end():
            yield rest[:cut]
            rest = rest[cut:]
        if len(rest) > max(limit, CHUNK):
            raise Unreadable.of(SheetCode.SHEET_ROW_TOO_LONG, limit=limit)
    yield rest
