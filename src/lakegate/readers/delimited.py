"""CSV and its kin.

The engine is only ever given one sound record to a line, so a row's number is its line's. A clean file is
that already. Any other is copied with its odd records blanked out, and those are listed separately.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import IO

from lakegate.engine import Session, literal
from lakegate.errors import counted
from lakegate.readers.csv_grammar import Record, count_lines, splitter
from lakegate.readers.dialect import Dialect, detect_dialect
from lakegate.readers.headers import extent
from lakegate.readers.listed import Listing
from lakegate.readers.source import FAULT, PADDING, Field, Request, Source, scratch_file
from lakegate.readers.text import UNDECODABLE, line_chunks, line_end, read_csv
from lakegate.readers.totals import mark_totals

_BLANK_LINES = re.compile(rb"[\r\n]+")
_SWALLOWED = 3
"""A quoted value does not hold this many lines that are each a whole record."""


@dataclass
class _Scan:
    """A pass over the records, and what it learns."""

    path: Path
    dialect: Dialect
    request: Request
    line_end: bytes
    first_line: int
    longest: int = 0
    padding: set[str] = field(default_factory=set)
    has_sound_listed: bool = False
    tail: bytes = b""

    def __post_init__(self) -> None:
        self._width = len(self.dialect.headers)
        self._splitter = splitter(self.dialect.delimiter, self.dialect.escape)

    @cached_property
    def _regular(self) -> re.Pattern[bytes]:
        return self._splitter.regular(self._width, self.line_end)

    def is_clean(self) -> bool:
        return all(self._regular_until(chunk, 0) == len(chunk) for chunk in self._chunks())

    def tidy(self, target: IO[bytes], listing: Listing) -> None:
        blank = b'""' + self.dialect.delimiter.encode() * (self._width - 1) + self.line_end
        line, blanks = self.first_line, 0
        for text, record in self._pieces():
            lines = count_lines(text)
            if record:
                self._list(listing, line, text, record)
                blanks += lines
            elif text:
                target.writelines(repeat(blank, blanks))
                target.write(text)
                blanks = 0
            line += lines

    def last_record(self) -> list[str]:
        """Its cells under the named headers, if it is one line."""
        blank = b" \t" + self.dialect.delimiter.encode()
        line = next((each for each in reversed(self.tail.splitlines()[1:]) if each.strip(blank)), b"")
        return self._splitter.record(line, 0).cells[: extent(self.dialect.headers)]

    def _chunks(self) -> Iterator[bytes]:
        for chunk in line_chunks(self.path, self.request, self.dialect.start):
            self.longest, self.tail = max(self.longest, len(chunk)), chunk[-4096:]
            self.padding.update(each for each in " \t\xa0" if each.encode()[-1:] in chunk)
            yield chunk if chunk.endswith((b"\n", b"\r")) else chunk + self.line_end

    def _regular_until(self, chunk: bytes, start: int) -> int:
        if not start and self._splitter.is_plain(chunk, self._width, self.line_end):
            return len(chunk)
        run = self._regular.match(chunk, start)
        return run.end() if run else start

    def _pieces(self) -> Iterator[tuple[bytes, Record | None]]:
        """Runs of regular lines, and between them single odd records."""
        chunks = self._chunks()
        for chunk in chunks:
            start = 0
            while (end := self._regular_until(chunk, start)) < len(chunk):
                yield chunk[start:end], None
                record = self._record(chunk, end)
                if record.is_open and (more := next(chunks, None)):
                    chunk, start = chunk[end:] + more, 0
                    continue
                yield chunk[end : record.end], record
                start = record.end
            yield chunk[start:], None

    def _record(self, chunk: bytes, start: int) -> Record:
        if blank := _BLANK_LINES.match(chunk, start):
            return Record([], blank.end())
        record = self._splitter.record(chunk, start)
        end = len(chunk) if record.is_open else record.end
        line = self._splitter.line(chunk, start)
        if end > line.end and self._width > 2:
            # Two stray quotes would make one value of all the records between them.
            inside = self._regular.match(chunk, line.end, end)
            if inside and count_lines(inside[0]) >= _SWALLOWED:
                return replace(line, is_misquoted=True)
        if end - start > self.request.limits.record_size:
            raise self.request.over("record_size", "a quoted value runs on for more than")
        return record

    def _list(self, listing: Listing, line: int, text: bytes, record: Record) -> None:
        if not "".join(record.cells).strip(PADDING + "\0\x1a"):
            return
        fault = None
        if UNDECODABLE in text:
            fault = "the record has bytes that are not text"
        elif record.is_misquoted:
            fault = "the record has a stray or unclosed quote"
        elif not extent(self.dialect.headers) <= len(record.cells) <= self._width:
            fault = f"the record has {counted(len(record.cells), 'field')}, not {self._width}"
        self.has_sound_listed |= fault is None
        self.padding.update("\r\n")
        cells = [cell.replace("\0", "\ufffd") for cell in record.cells[: self._width]]
        listing.add(line, cells, fault=fault, record=text.decode().rstrip("\r\n").replace("\0", "\ufffd"))


def read_delimited(session: Session, path: Path, request: Request) -> Source:
    head = next(line_chunks(path, request), b"")
    dialect = detect_dialect(head, request)
    request.allow_columns(len(dialect.headers))
    top = head[: dialect.start]
    scan = _Scan(path, dialect, request, line_end(head[: len(top) + 4096]), count_lines(top) + 1, len(top))
    if _is_simple(top, scan) and scan.is_clean():
        source = _source(scan, path, skip=1)
    else:
        with scratch_file(session) as (tidied, target), scratch_file(session) as side:
            listing = Listing(*side)
            scan.tidy(target, listing)
        source = _source(scan, tidied, skip=0)
        if not listing.is_empty:
            source = _with_listed(source, listing.table("fault", "record"), scan.has_sound_listed)
    return mark_totals(session, source, scan.last_record())


def _source(scan: _Scan, path: Path, skip: int) -> Source:
    dialect, line = scan.dialect, f"_lg_row + {scan.first_line - 1} AS _line"
    cells = [f"_lg_c{index}" for index in range(len(dialect.headers))]
    listed = ", ".join(cells)
    rows = f"""
        SELECT {line}, {_repeats_header(cells, dialect.headers)} AS {FAULT}, {listed}
        FROM ({read_csv(path, cells, dialect.delimiter, scan.longest, skip)})
        WHERE CASE WHEN {cells[0]} BETWEEN '!' AND '~' THEN true
                   ELSE trim(concat({listed}), {literal(PADDING)}) <> '' END"""
    records = f"SELECT {line}, _record FROM ({read_csv(path, ['_record'], '', scan.longest, skip)})"
    detected = {"format": "csv", "delimiter": dialect.delimiter, "header_row": dialect.header_row}
    fields = tuple(map(Field, dialect.headers, cells))
    return Source(fields, rows, records, detected, "".join(sorted(scan.padding)))


def _with_listed(source: Source, listed: str, keeps_order: bool) -> Source:
    cells = ", ".join(f"nullif(cells[{index + 1}], '')" for index in range(len(source.fields)))
    order = "ORDER BY _line" if keeps_order else ""
    return replace(
        source,
        rows=f"{source.rows} UNION ALL SELECT line, fault, {cells} FROM {listed} {order}",
        records=f"FROM ({source.records}) WHERE _line NOT IN (SELECT line FROM {listed}) "
        f"UNION ALL SELECT line, record FROM {listed}",
    )


def _is_simple(top: bytes, scan: _Scan) -> bool:
    """Whether all that precedes the records is one regular line, which the engine can skip."""
    regular = splitter(scan.dialect.delimiter, scan.dialect.escape).regular
    return scan.first_line == 2 and bool(regular(len(scan.dialect.headers), scan.line_end).fullmatch(top))


def _repeats_header(cells: list[str], headers: list[str]) -> str:
    """Joined files repeat their header, and in text columns nothing else would notice."""
    same = [f"{cell} = {literal(header)}" for cell, header in zip(cells, headers, strict=True) if header]
    if len(same) < 2:
        return "NULL::VARCHAR"
    if headers[0]:  # Each joined file may bring its byte order mark.
        same[0] = f"ltrim({cells[0]}, chr(65279)) = {literal(headers[0])}"
    # The first cell goes last, so that it is trimmed only in records that match otherwise.
    return f"CASE WHEN {' AND '.join(reversed(same))} THEN 'the record repeats the header' END"
