"""Settling a delimited file's delimiter and header, before the engine reads any of it."""

import re
from dataclasses import dataclass

from lakegate.readers.csv_grammar import LINE, Record, count_lines, splitter
from lakegate.readers.headers import HEAD_ROWS, extent, find_header, matches
from lakegate.readers.source import Request, Unreadable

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
    merit: tuple[float, ...]


def detect_dialect(head: bytes, request: Request) -> Dialect:
    options = request.options
    announced = _SEP_LINE.match(head)
    start = announced.end() if announced else 0
    if options.header_row:
        start = _start_of_line(head, options.header_row)
    given = options.delimiter or (announced and announced[1].decode()) or (options.format == "tsv" and "\t")
    found = []
    for delimiter in [given] if given else _candidates(head, request):
        if dialect := _try(head, start, delimiter, request):
            is_telling = dialect.merit[0] > 1
            if is_telling and dialect.merit[0] in (len(request.expected), len(dialect.headers)):
                return dialect
            if given or is_telling or delimiter in _COMMON:
                found.append(dialect)
    if not found and options.header_row:
        raise Unreadable(f"line {options.header_row} holds no header. Correct `read.header_row`")
    if not found:
        raise Unreadable("it is empty: there is not even a header. Ask for it to be sent again")
    return max(found, key=lambda dialect: dialect.merit)


def _candidates(head: bytes, request: Request) -> list[str]:
    marks = _COMMON + _RARE if request.expected else _COMMON
    # A file of one column is read with the first, which must not split its numbers.
    usual = ";" if request.options.decimal == "," else ","
    return [usual, *(mark for mark in marks if mark != usual and mark.encode() in head)]


def _start_of_line(head: bytes, number: int) -> int:
    starts = (line.start() for index, line in enumerate(LINE.finditer(head), 1) if index == number)
    return next(starts, len(head))


def _try(head: bytes, start: int, delimiter: str, request: Request) -> Dialect | None:
    escape, records = '"', _first_records(head, start, delimiter, '"')
    if b'\\"' in head and any(record.is_misquoted for record in records):
        others = _first_records(head, start, delimiter, "\\")
        if not any(record.is_misquoted for record in others):
            escape, records = "\\", others
    rows = [record.cells for record in records]
    if not rows or (request.options.header_row and not extent(rows[0])):
        return None
    is_first = request.options.header_row or matches(rows[0], request.expected) * 2 > len(request.expected)
    index = 0 if is_first else find_header(rows, request.expected)
    if index is None:
        return None
    headers = rows[index]
    below = [row for row in rows[index + 1 :] if extent(row)]
    agreeing = sum(len(row) == len(headers) for row in below) / max(len(below), 1)
    spare = {tuple(row[len(headers) :]) for row in below}
    if len(below) > 1 and len(spare) == 1 and (blanks := spare.pop()) and not any(blanks):
        headers, agreeing = [*headers, *blanks], 1  # Every record ends in the same empty fields.
    is_split = len(headers) > 1 and not records[index].is_misquoted
    merit = (matches(headers, request.expected), is_split, agreeing * is_split, -index, len(headers))
    line = count_lines(head[: records[index - 1].end if index else start]) + 1
    return Dialect(delimiter, escape, headers, line, records[index].end, merit)


def _first_records(head: bytes, start: int, delimiter: str, escape: str) -> list[Record]:
    split = splitter(delimiter, escape).record
    records: list[Record] = []
    while start < len(head) and len(records) < HEAD_ROWS:
        records.append(split(head, start))
        start = records[-1].end
    return records
