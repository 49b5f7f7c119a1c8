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
from lakegate.readers.csv_grammar import Record, count_lines, splitter
from lakegate.readers.dialect import Dialect, detect_dialect, rows_above_header
from lakegate.readers.headers import RECORDS_ABOVE, describe_header, extent
from lakegate.readers.listed import Listing
from lakegate.readers.source import (
    FAULT,
    PADDING,
    Field,
    Request,
    Source,
    Unreadable,
    fault_literal,
    scratch_file,
)
from lakegate.readers.text import UNDECODABLE, line_chunks, line_end, read_csv
from lakegate.readers.totals import mark_totals
from lakegate.units import Reason
from lakegate.units.wording import FileCode, TextCode

_BLANK_LINES = re.compile(rb"[\r\n]+")
_SWALLOWED_RECORDS = 3
"""A quoted value does not hold this many lines that are char a whole record."""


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
        """Whether every line is regular, so that the engine can read the file as it is."""
        return all(self._regular_until(chunk, 0) == len(chunk) for chunk in self._chunks())

    def tidy(self, target: IO[bytes], listing: Listing) -> None:
        """Copy the regular lines to `target`, with blank ones in place of the records that are listed."""
        blank = b'""' + self.dialect.delimiter.encode() * (self._width - 1) + self.line_end
        line, blanks = self.first_line, 0
        for text, record in self._pieces():
            lines = count_lines(text)
            if record:
                if "".join(record.cells).strip(PADDING + "\0\x1a"):
                    self.set_aside(listing, line, text, record, self._fault(text, record))
                blanks += lines
            elif text:
                target.writelines(repeat(blank, blanks))
                target.write(text)
                blanks = 0
            line += lines

    def set_aside(
        self, listing: Listing, line: int, text: bytes, record: Record, fault: Reason | None
    ) -> None:
        """Add a record that the engine is not given to the listing."""
        self.has_sound_listed |= fault is None
        self.padding.update("\r\n")
        cells = [cell.replace("\0", "\ufffd") for cell in record.cells[: self._width]]
        sent = text.decode().rstrip("\r\n").replace("\0", "\ufffd")
        listing.add(line, cells, fault=str(fault) if fault else None, record=sent)

    def last_record(self) -> list[str]:
        """Return the last record's cells under the named headers, if it is one line."""
        blank = b" \t" + self.dialect.delimiter.encode()
        last = next((line for line in reversed(self.tail.splitlines()[1:]) if line.strip(blank)), b"")
        return self._splitter.record(last, 0).cells[: extent(self.dialect.headers)]

    def _chunks(self) -> Iterator[bytes]:
        for chunk in line_chunks(self.path, self.request, self.dialect.start):
            self.longest, self.tail = max(self.longest, len(chunk)), chunk[-4096:]
            self.padding.update(char for char in " \t\xa0" if char.encode()[-1:] in chunk)
            yield chunk if chunk.endswith((b"\n", b"\r")) else chunk + self.line_end

    def _regular_until(self, chunk: bytes, start: int) -> int:
        if not start and self._splitter.is_plain(chunk, self._width, self.line_end):
            return len(chunk)
        run = self._regular.match(chunk, start)
        return run.end() if run else start

    def _pieces(self) -> Iterator[tuple[bytes, Record | None]]:
        """Yield runs of regular lines, and between them single odd records."""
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
            if inside and count_lines(inside[0]) >= _SWALLOWED_RECORDS:
                return replace(line, is_misquoted=True)
        if end - start > self.request.limits.record_size:
            raise Unreadable.of(TextCode.QUOTED_VALUE_TOO_LONG, limit=self.request.limits.record_size)
        return record

    def _fault(self, text: bytes, record: Record) -> Reason | None:
        if UNDECODABLE in text:
            return Reason.of(FileCode.RECORD_NOT_TEXT)
        if record.is_misquoted:
            return Reason.of(TextCode.RECORD_MISQUOTED)
        if not extent(self.dialect.headers) <= len(record.cells) <= self._width:
            return Reason.of(TextCode.RECORD_FIELD_COUNT, count=len(record.cells), width=self._width)
        return None


def read_delimited(session: Session, path: Path, request: Request) -> Source:
    head = next(line_chunks(path, request), b"")
    dialect = detect_dialect(head, request)
    request.check_width(len(dialect.headers))
    above = list(rows_above_header(head, dialect))
    cells_above = {line: record.cells for line, _, record in above}
    header = describe_header(
        dialect.header_row, dialect.headers, cells_above, request, delimiter=dialect.delimiter
    )
    top = head[: dialect.start]
    scan = _Scan(path, dialect, request, line_end(head[: len(top) + 4096]), count_lines(top) + 1, len(top))
    if _is_simple(top, scan) and scan.is_clean():
        source = _source(scan, path, skip=1)
    else:
        with scratch_file(session) as (tidied, target), scratch_file(session) as side:
            listing = Listing(*side)
            for line, text, record in above:
                if line in header.get(RECORDS_ABOVE, ()):
                    scan.set_aside(listing, line, text, record, Reason.of(FileCode.RECORD_ABOVE_HEADER))
            scan.tidy(target, listing)
        source = _source(scan, tidied, skip=0)
        if not listing.is_empty:
            source = _with_listed(source, listing.table("fault", "record"), scan.has_sound_listed)
    return mark_totals(
        session, replace(source, detected=source.detected | header), scan.last_record(), request
    )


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
    detected = {"format": "csv", "delimiter": dialect.delimiter}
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
    """Return SQL for the fault of a repeated header, which joined files have and text columns accept."""
    same = [f"{cell} = {literal(header)}" for cell, header in zip(cells, headers, strict=True) if header]
    if len(same) < 2:
        return "NULL::VARCHAR"
    if headers[0]:  # Each joined file may bring its byte order mark.
        same[0] = f"ltrim({cells[0]}, chr(65279)) = {literal(headers[0])}"
    # The first cell goes last, so that it is trimmed only in records that match otherwise.
    return (
        f"CASE WHEN {' AND '.join(reversed(same))} THEN {fault_literal(FileCode.RECORD_REPEATS_HEADER)} END"
    )
