"""Settling a delimited file's delimiter and header, before the engine reads any of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from lakegate.readers.csv_grammar import LINE, Record, count_lines, splitter
from lakegate.readers.headers import HEAD_ROWS, count_known, extent, find_header
from lakegate.readers.source import Request, Unreadable
from lakegate.units.wording import FileCode, TextCode

_COMMON = (",", "\t", ";", "|", "\x1f", "\x01")
_RARE = ("^", "~", ":", " ")
"""These also occur in plain text, so they count only when they reveal headers that the contract knows."""
_SEP_LINE = re.compile(rb'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n|\n|\r)', re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Dialect:
    delimiter: str
    escape: str
    headers: list[str]
    header_row: int
    start: int
    """Where the records begin."""
    score: tuple[float, ...]
    """Higher is likelier. It begins with the number of headers that the contract knows."""


def detect_dialect(head: bytes, request: Request) -> Dialect:
    """Return the likeliest reading of a file's first lines, within what is declared or recorded."""
    options = request.options
    announced = _SEP_LINE.match(head)
    is_tsv = options.format == "tsv"
    given = (
        options.delimiter
        or (None if is_tsv else request.recorded.get("delimiter"))
        or (announced[1].decode() if announced else "\t" if is_tsv else None)
    )
    declared = max(options.header_rows, default=None)
    header_row = declared or request.recorded_header_row(delimiter=given)
    header_start = _start_of_line(head, header_row) if header_row else None
    start = _start_of_line(head, declared) if declared else _after_sep_line(head)
    dialects = []
    for delimiter in [given] if given else _candidates(head, request):
        if dialect := _try_delimiter(head, start, header_start, delimiter, request):
            known = dialect.score[0]
            if known > 1 and known in (len(request.expected), len(dialect.headers)):
                return dialect
            if given or known > 1 or delimiter in _COMMON:
                dialects.append(dialect)
    if not dialects and header_row:
        raise Unreadable.of(TextCode.NO_HEADER_AT_LINE, line=header_row)
    if not dialects:
        raise Unreadable.of(FileCode.FILE_IS_BLANK)
    return max(dialects, key=lambda dialect: dialect.score)


def rows_above_header(head: bytes, dialect: Dialect) -> Iterator[tuple[int, bytes, Record]]:
    """Yield each row above the header, with its line number and its text."""
    top = head[: _start_of_line(head, dialect.header_row)]
    start = _after_sep_line(top)
    line = count_lines(top[:start]) + 1
    for record in _records(top, start, dialect.delimiter, dialect.escape):
        text = top[start : record.end]
        yield line, text, record
        line, start = line + count_lines(text), record.end


def _after_sep_line(head: bytes) -> int:
    announced = _SEP_LINE.match(head)
    return announced.end() if announced else 0


def _candidates(head: bytes, request: Request) -> list[str]:
    marks = _COMMON + _RARE if request.expected else _COMMON
    # A file of one column is read with the first, which must not split its numbers.
    usual = ";" if request.options.decimal == "," else ","
    return [usual, *(mark for mark in marks if mark != usual and mark.encode() in head)]


def _start_of_line(head: bytes, number: int) -> int:
    starts = (line.start() for index, line in enumerate(LINE.finditer(head), 1) if index == number)
    return next(starts, len(head))


def _try_delimiter(
    head: bytes, start: int, header_start: int | None, delimiter: str, request: Request
) -> Dialect | None:
    """Read the records from `start` with this delimiter. Returns None if that gives no header."""
    escape, records = _first_records(head, start, delimiter)
    if not records:
        return None
    rows = [record.cells for record in records]
    starts = [start, *(record.end for record in records[:-1])]
    if header_start is None:
        is_first = count_known(rows[0], request.expected) * 2 > len(request.expected)
        index = 0 if is_first else find_header(rows, request.expected)
    elif header_start in starts:
        index = starts.index(header_start)
    else:
        return _try_delimiter(head, header_start, header_start, delimiter, request)
    if index is None or not extent(rows[index]):
        return None
    headers = rows[index]
    below = [row for row in rows[index + 1 :] if extent(row)]
    agreeing = sum(len(row) == len(headers) for row in below) / max(len(below), 1)
    spare = {tuple(row[len(headers) :]) for row in below}
    if len(below) > 1 and len(spare) == 1 and (blanks := spare.pop()) and not any(blanks):
        headers, agreeing = [*headers, *blanks], 1  # Every record ends in the same empty fields.
    is_split = len(headers) > 1 and not records[index].is_misquoted
    score = (count_known(headers, request.expected), is_split, agreeing * is_split, -index, len(headers))
    line = count_lines(head[: starts[index]]) + 1
    return Dialect(delimiter, escape, headers, line, records[index].end, score)


def _first_records(head: bytes, start: int, delimiter: str) -> tuple[str, list[Record]]:
    """Return the character that escapes a quote, and the first records as split with it."""
    records = list(islice(_records(head, start, delimiter, '"'), HEAD_ROWS))
    if b'\\"' in head and any(record.is_misquoted for record in records):
        with_backslash = list(islice(_records(head, start, delimiter, "\\"), HEAD_ROWS))
        if not any(record.is_misquoted for record in with_backslash):
            return "\\", with_backslash
    return '"', records


def _records(text: bytes, start: int, delimiter: str, escape: str) -> Iterator[Record]:
    split = splitter(delimiter, escape).record
    while start < len(text):
        record = split(text, start)
        yield record
        start = record.end
