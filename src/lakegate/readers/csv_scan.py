"""A pass over a delimited file's records, which sets apart those that the engine must not be given."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, repeat
from pathlib import Path
from typing import IO

from lakegate.readers.csv_grammar import BLANK_LINES, Record, count_lines, regular_lines, splitter
from lakegate.readers.dialect import Dialect
from lakegate.readers.headers import extent, figure_places
from lakegate.readers.line_index import LineIndex
from lakegate.readers.listed import Listing
from lakegate.readers.source import PADDING, Request
from lakegate.readers.text import UNDECODABLE, line_chunks
from lakegate.readers.totals import GAPPED_ROWS, SAMPLE_ROWS
from lakegate.readers.unreadable import Unreadable
from lakegate.units import Reason
from lakegate.units.wording import FileCode, TextCode

_SWALLOWED_RECORDS = 3
"""A quoted value does not hold this many lines that are each a whole record, as a rule."""
_LOOKAHEAD = 1 << 16
"""How far the end of such a value is awaited."""
_SAMPLE_SIZE = 1 << 15


@dataclass
class Scan:
    """A pass over the records, and what it learns."""

    path: Path
    dialect: Dialect
    request: Request
    line_end: bytes
    first_line: int
    longest: int = 0
    padding: set[str] = field(default_factory=set)
    has_sound_listed: bool = False
    first_chunk: bytes = b""
    tail: bytes = b""
    misquoted: int = 0
    """How many malformed records have a quote."""
    doubt: Reason | None = None

    def __post_init__(self) -> None:
        self._width = len(self.dialect.headers)
        self._splitter = splitter(self.dialect.delimiter, self.dialect.escape)
        self._regular = regular_lines(self.dialect.delimiter, self.dialect.escape, self._width, self.line_end)
        self._clean_chunks = 0
        self.index = LineIndex(self.line_end)
        """Of the file that the engine is given: this one if it is clean, or else the copy."""

    def is_clean(self, top: bytes) -> bool:
        """Whether the engine can read the file as it is: every line is regular, and `top` is at most one."""
        if self.first_line > 2 or not self._regular.pattern.fullmatch(top):
            return False
        line, offset = self.first_line, self.dialect.start
        for chunk in self._chunks():
            end = offset + len(chunk)
            for block, lines in self._regular.blocks(chunk, 0):
                self.index.add(line, offset)
                line, offset = line + lines, offset + len(block)
            if offset < end:
                return False
            self._clean_chunks += 1
        return True

    def tidy(self, target: IO[bytes], listing: Listing) -> None:
        """Copy the regular lines to `target`, with blank ones in place of the records that are listed."""
        blank = b'""' + self.dialect.delimiter.encode() * (self._width - 1) + self.line_end
        line, blanks, self.index = self.first_line, 0, LineIndex(self.line_end)
        for text, lines, record in self._pieces():
            line += lines
            if record and not "".join(record.cells).strip(PADDING + "\0\x1a"):
                blanks += lines  # Those at the end of the file need no place.
            elif text:
                target.writelines(repeat(blank, blanks))
                self.index.add(line - lines, target.tell())
                target.write(blank * lines if record else text)
                blanks = 0
                if record:
                    self._take(listing, line - lines, text, record)

    def _take(self, listing: Listing, line: int, text: bytes, record: Record) -> None:
        fault, last = self._fault(text, record), line + len(text.splitlines()) - 1
        self.misquoted += bool(fault) and b'"' in text
        if last > line and not (fault or self.doubt) and self._looks_like_records(text):
            self.doubt = Reason.of(TextCode.QUOTE_SPANS_RECORDS, line=line, last=last)
        self.set_aside(listing, line, text, record, fault)

    def set_aside(
        self, listing: Listing, line: int, text: bytes, record: Record, fault: Reason | None
    ) -> None:
        """Add a record that the engine is not given to the listing."""
        self.has_sound_listed |= fault is None
        self.padding.update("\r\n")
        cells = [cell.replace("\0", "\ufffd") for cell in record.cells[: self._width]]
        sent = text.decode().rstrip("\r\n").replace("\0", "\ufffd")
        listing.add(line, cells, fault=str(fault) if fault else None, record=sent)

    def sample(self) -> list[list[str]]:
        """Return the cells of the first and last lines, and between them of a few that have a gap."""
        blank, mark = b" \t\r\n\x1a" + self.dialect.delimiter.encode(), self.dialect.delimiter.encode()
        first, last = self.first_chunk, self.tail.rstrip(blank)
        is_cut = len(self.tail) == _SAMPLE_SIZE
        lines = last.splitlines()[is_cut:]
        if is_cut or len(lines) > 2 * SAMPLE_ROWS:
            head = first[:_SAMPLE_SIZE].split(self.line_end, SAMPLE_ROWS)[:-1]
            gapped = islice(
                _lines_with(first, mark * 2, self.line_end, len(self.line_end.join(head))), GAPPED_ROWS
            )
            is_rare = not any(mark * 2 in line for line in head)
            lines = [*head, *(gapped if is_rare else ()), *lines[-SAMPLE_ROWS:]]
        if not any(b'"' in line for line in lines):
            return [line.decode().split(self.dialect.delimiter) for line in lines]
        records = (self._splitter.record(line, 0) for line in lines)
        return [record.cells for record in records if not record.is_misquoted]

    def _chunks(self) -> Iterator[bytes]:
        for number, chunk in enumerate(line_chunks(self.path, self.request, self.dialect.start)):
            self.longest = max(self.longest, len(chunk))
            self.first_chunk = self.first_chunk if number else chunk
            self.tail = ((self.tail if number else b"") + chunk[-_SAMPLE_SIZE:])[-_SAMPLE_SIZE:]
            self.padding.update(char for char in " \t\xa0" if char.encode()[-1:] in chunk)
            yield chunk if chunk.endswith((b"\n", b"\r")) else chunk + self.line_end

    def _pieces(self) -> Iterator[tuple[bytes, int, Record | None]]:
        """Yield blocks of regular lines and single odd records, each with its count of lines."""
        chunks = self._chunks()
        for chunk in islice(chunks, self._clean_chunks):
            yield chunk, chunk.count(self.line_end[-1:]), None
        for chunk in chunks:
            start = 0
            while start < len(chunk):
                for block, lines in self._regular.blocks(chunk, start):
                    yield block, lines, None
                    start += len(block)
                if start == len(chunk):
                    break
                record = self._record(chunk, start)
                if record.is_open and (more := next(chunks, None)):
                    chunk, start = chunk[start:] + more, 0
                    continue
                text, start = chunk[start : record.end], record.end
                yield text, count_lines(text), record

    def _record(self, chunk: bytes, start: int) -> Record:
        if blank := BLANK_LINES.match(chunk, start):
            return Record([], blank.end())
        record = self._splitter.record(chunk, start)
        end = len(chunk) if record.is_open else record.end
        line = self._splitter.line(chunk, start)
        if end > line.end and self._has_stray_quote(record, chunk, line.end, end):
            return line._replace(is_misquoted=True)
        if end - start > self.request.limits.record_size:
            raise Unreadable.of(TextCode.QUOTED_VALUE_TOO_LONG, limit=self.request.limits.record_size)
        return record

    def _has_stray_quote(self, record: Record, chunk: bytes, second_line: int, end: int) -> bool:
        """Whether a quote that its line leaves open is a mistake, rather than the start of a value."""
        multiline = self.request.setting("multiline")
        if multiline is not None:
            return not multiline
        # By the standard, a record that is sound stays whole. One that is still open may yet be sound.
        is_sound = len(record.cells) == self._width and not record.is_misquoted
        if self.request.rules > 1 and (is_sound or (record.is_open and end - second_line < _LOOKAHEAD)):
            return False
        inside = self._regular.pattern.match(chunk, second_line, end) if self._width > 2 else None
        return bool(inside and count_lines(inside[0]) >= _SWALLOWED_RECORDS)

    def _looks_like_records(self, text: bytes) -> bool:
        """Whether the lines of one sound record could as well be records with two stray quotes."""
        if text.count(self.dialect.delimiter.encode()) < 2 * (self._width - 1) or self._width == 1:
            return False
        if self.request.rules == 1 or self.request.setting("multiline"):
            return False
        lines = text.replace(b'"', b"").splitlines()
        first, *inner, last = (self._splitter.line(line, 0).cells for line in lines)
        whole = sum(len(row) == self._width for row in inner)
        if min(len(first), len(last)) < self._width or 2 * whole < len(inner):
            return False
        is_alike = bool(figure_places(first)) and figure_places(first) == figure_places(last)
        return is_alike or (self._width > 2 and whole >= _SWALLOWED_RECORDS)

    def _fault(self, text: bytes, record: Record) -> Reason | None:
        if UNDECODABLE in text:
            return Reason.of(FileCode.RECORD_NOT_TEXT)
        if record.is_misquoted:
            return Reason.of(TextCode.RECORD_MISQUOTED)
        if not extent(self.dialect.headers) <= len(record.cells) <= self._width:
            return Reason.of(TextCode.RECORD_FIELD_COUNT, count=len(record.cells), width=self._width)
        return None


def _lines_with(text: bytes, part: bytes, line_end: bytes, start: int) -> Iterator[bytes]:
    """Yield the lines that hold `part` after the position `start`."""
    while (found := text.find(part, start)) >= 0 and (start := text.find(line_end, found)) >= 0:
        yield text[text.rfind(line_end, 0, found) + len(line_end) : start]
