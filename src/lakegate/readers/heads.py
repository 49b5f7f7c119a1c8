"""A file's first rows before any header is looked for, from which `init` chooses a layout."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from lakegate.engine import Session
from lakegate.project import ReadOptions
from lakegate.readers.compression import blaming_file, unpack
from lakegate.readers.control_lines import take_control_lines
from lakegate.readers.dialect import Dialect, detect_dialect, numbered_records
from lakegate.readers.files import first_bytes
from lakegate.readers.formats import binary_format
from lakegate.readers.headers import HEAD_ROWS
from lakegate.readers.line_filter import LineFilter
from lakegate.readers.sheets import open_book
from lakegate.readers.source import Request
from lakegate.readers.text import as_utf8, line_chunks
from lakegate.readers.text_files import detect_format
from lakegate.readers.unreadable import Unreadable
from lakegate.readers.xml_records import is_xml

UNDETECTED = ("^", "~", " ")
"""Delimiters that a run finds only by the declared columns, so that a draft must name them."""
_LINES = 2 * HEAD_ROWS


@dataclass(frozen=True)
class TextHead:
    path: Path
    """The whole text, in UTF-8, without its control lines."""
    text: bytes
    """Its first lines."""
    request: Request

    @cached_property
    def lines(self) -> dict[int, str]:
        return {
            number: line.decode().replace("\xa0", " ")
            for number, line in enumerate(self.text.splitlines(), 1)
        }

    def every_line(self) -> Iterator[str]:
        with self.path.open(encoding="utf-8") as stream:
            yield from (line.rstrip("\n").replace("\xa0", " ") for line in stream)

    def without(self, comment: str | None) -> "TextHead":
        """Return it with blanks for the lines that start so."""
        request = replace(self.request, options=ReadOptions(comment=comment))
        return replace(
            self, text=LineFilter(request, is_delimited=True).apply(self.text.splitlines(keepends=True))
        )

    def likely_delimiter(self) -> str:
        """Return the one that gives most rows equally many fields; of two, the one that finds a header."""
        try:
            dialect = detect_dialect(self.text, replace(self.request, options=ReadOptions(header=False)))
        except Unreadable:
            dialect = detect_dialect(self.text, self.request)
        filled = [line for line in self.lines.values() if line.strip()]
        rare = (mark for mark in UNDETECTED[:2] if 2 * sum(mark in line for line in filled) > len(filled) + 1)
        is_in_every_line = all(dialect.delimiter in line for line in filled)
        return dialect.delimiter if is_in_every_line else next(rare, dialect.delimiter)

    def rows(self, delimiter: str) -> dict[int, list[str]]:
        """Return the cells of each record, by its first line."""
        records = numbered_records(self.text, Dialect(delimiter, '"', [], (), 0, ()))
        return {line: record.cells for line, _, record in records}


def read_head(session: Session, path: Path, request: Request) -> TextHead | dict[str, list[list[str]]] | None:
    """Return the first lines of a text, or the first rows of each visible sheet; None for other formats."""
    path, _ = unpack(session, path, request)
    start = first_bytes(path, 512)
    if (kind := binary_format(start, request)) in ("xlsx", "xls"):
        with path.open("rb") as stream, blaming_file(kind):
            book = open_book(stream, path, request, kind)
            return {name: book.head(name) for name in book.visible}
    if kind or is_xml(start):
        return None
    path, _ = take_control_lines(session, as_utf8(session, path, request).path, request)
    if detect_format(first_bytes(path, 1 << 16), request):
        return None
    lines = next(line_chunks(path, request), b"").splitlines(keepends=True)
    return TextHead(path, b"".join(islice(lines, _LINES)), request)
