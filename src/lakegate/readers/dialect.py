"""Settling a delimited file's delimiter and header, before the engine reads any of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from statistics import mode

from lakegate.readers.csv_grammar import BLANK_LINES, LINE, Record, count_lines, splitter
from lakegate.readers.headers import (
    HEAD_ROWS,
    count_known,
    extent,
    find_header,
    headerless_names,
    joined_header,
)
from lakegate.readers.source import Request
from lakegate.readers.unreadable import Unreadable
from lakegate.units.wording import FileCode, TextCode

_COMMON = (",", "\t", ";", "|", "\x1f", "\x01")
_RARE = ("^", "~", ":", " ")
"""These also occur in plain text, so they count only when they reveal headers that the contract knows."""
_COMMA_OUTSIDE_NUMBER = re.compile(rb"(?<!\d),|,(?!\d)")
SEP_LINE = re.compile(rb'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n|\n|\r)', re.IGNORECASE)
"""The first line by which a file tells Excel its delimiter."""


@dataclass(frozen=True, slots=True)
class Dialect:
    delimiter: str
    escape: str
    headers: list[str]
    header_rows: tuple[int, ...]
    """Empty if the file has no header."""
    start: int
    """Where the records begin."""
    score: tuple[float, ...]
    """Higher is likelier. With a header, it begins with the number of headers that the contract knows."""


def detect_dialect(head: bytes, request: Request) -> Dialect:
    """Return the likeliest reading of a file's first lines, within what is declared or recorded."""
    given = _given_delimiter(head, request)
    delimiters = [given] if given else _candidates(head, request)
    if (names := headerless_names(request)) is not None:
        return _headerless(head, delimiters, names)
    header_rows = request.header_rows(delimiter=given)
    is_declared = bool(request.options.header_row) or len(header_rows) > 1
    start = _start_of_line(head, header_rows[0]) if is_declared else _after_sep_line(head)
    dialects = []
    for delimiter in delimiters:
        if dialect := _try_delimiter(head, start, header_rows, delimiter, request):
            known = dialect.score[0]
            if known > 1 and known in (len(request.expected), len(dialect.headers)):
                return dialect
            if given or known > 1 or delimiter in _COMMON:
                dialects.append(dialect)
    if not dialects and header_rows:
        raise Unreadable.of(TextCode.NO_HEADER_AT_LINE, line=header_rows[-1])
    if not dialects:
        raise Unreadable.of(FileCode.FILE_IS_BLANK)
    return max(dialects, key=lambda dialect: dialect.score)


def numbered_records(text: bytes, dialect: Dialect) -> Iterator[tuple[int, bytes, Record]]:
    """Yield each row of a file's first lines, with its line number and its text."""
    start = _after_sep_line(text)
    line = count_lines(text[:start]) + 1
    for record in _records(text, start, dialect.delimiter, dialect.escape):
        row = text[start : record.end]
        yield line, row, record
        line, start = line + count_lines(row), record.end


def rows_above_header(head: bytes, dialect: Dialect) -> Iterator[tuple[int, bytes, Record]]:
    """Yield the `numbered_records` above the header's last row that are no part of it."""
    top = head[: _start_of_line(head, max(dialect.header_rows, default=1))]
    return (row for row in numbered_records(top, dialect) if row[0] not in dialect.header_rows)


def _given_delimiter(head: bytes, request: Request) -> str | None:
    announced = SEP_LINE.match(head)
    is_tsv = request.options.format == "tsv"
    return (
        request.options.delimiter
        or (None if is_tsv else request.recorded.get("delimiter"))
        or (announced[1].decode() if announced else "\t" if is_tsv else None)
    )


def _after_sep_line(head: bytes) -> int:
    announced = SEP_LINE.match(head)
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
    head: bytes, start: int, header_rows: tuple[int, ...], delimiter: str, request: Request
) -> Dialect | None:
    """Read the records from `start` with this delimiter. Returns None if that gives no header."""
    escape, records = _first_records(head, start, delimiter)
    if not records:
        return None
    rows = [record.cells for record in records]
    starts = [start, *(record.end for record in records[:-1])]
    header_starts = [_start_of_line(head, line) for line in header_rows]
    if not header_rows:
        is_first = count_known(rows[0], request.expected) * 2 > len(request.expected)
        index = 0 if is_first else find_header(rows, request.expected)
    elif set(header_starts) <= set(starts):
        index = starts.index(header_starts[-1])
    elif header_starts[0] != start:
        return _try_delimiter(head, header_starts[0], header_rows, delimiter, request)
    else:
        return None
    if index is None or not extent(rows[index]):
        return None
    headers = rows[index]
    if len(header_rows) > 1:
        headers = joined_header([rows[starts.index(place)] for place in header_starts])
    headers, agreeing = _fitted(headers, rows[index + 1 :], least=2)
    is_split = len(headers) > 1 and not records[index].is_misquoted
    score = (count_known(headers, request.expected), is_split, agreeing * is_split, -index, len(headers))
    lines = header_rows or (count_lines(head[: starts[index]]) + 1,)
    return Dialect(delimiter, escape, headers, lines, records[index].end, score)


def _fitted(headers: list[str], rows: list[list[str]], least: int) -> tuple[list[str], float]:
    """Return the headers, and the share of the rows that are as wide.

    Where all the rows, and at `least` so many, end in the same further empty fields, the headers gain those.
    """
    filled = [row for row in rows if extent(row)]
    spare = {tuple(row[len(headers) :]) for row in filled}
    if len(filled) >= least and len(spare) == 1 and (blanks := spare.pop()) and not any(blanks):
        return [*headers, *blanks], 1
    return headers, sum(len(row) == len(headers) for row in filled) / max(len(filled), 1)


def _headerless(head: bytes, delimiters: list[str], names: list[str]) -> Dialect:
    """Return the reading in which most records have a field for each name; with no names, equally many."""
    start, dialects = _after_sep_line(head), []
    for delimiter in delimiters:
        escape, records = _first_records(head, start, delimiter)
        rows = [record.cells for record in records if extent(record.cells) and not record.is_misquoted]
        usual = mode(map(len, rows)) if rows else 1
        headers, agreeing = _fitted(names or [""] * usual, rows, least=1)
        if delimiter in _COMMON or len(delimiters) == 1 or agreeing > 0.5:
            is_split = len(names) == 1 or usual > 1
            score = (agreeing * is_split, is_split, delimiter in _COMMON, delimiter == "\t")
            dialects.append(Dialect(delimiter, escape, headers, (), start, score))
    top = max(dialect.score for dialect in dialects)
    best = [dialect for dialect in dialects if dialect.score == top]
    if len(names) == 1 or not top[0]:
        return dialects[0] if len(names) == 1 else best[0]
    if len(best) > 1 and not _COMMA_OUTSIDE_NUMBER.search(head):
        best = [dialect for dialect in best if dialect.delimiter != ","]
    if len(best) > 1:
        raise Unreadable.of(TextCode.DELIMITER_AMBIGUOUS, delimiters=tuple(one.delimiter for one in best))
    return best[0]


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
        blank = BLANK_LINES.match(text, start)  # However many, they take one place among the first rows.
        record = Record([""], blank.end()) if blank else split(text, start)
        yield record
        start = record.end
