"""The grammar of delimited text."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\n|\r|\Z)")
BLANK_LINES = re.compile(rb"[\r\n]+")
_QUOTED = {'"': rb'[^"]*+(?:""[^"]*+)*+', "\\": rb'[^"\\]*+(?:\\.[^"\\]*+)*+'}
_REST_OF_QUOTED = {'"': rb'[^"\r\n\0]*+(?:""[^"\r\n\0]*+)*+"', "\\": rb'[^"\\\r\n\0]*+"'}
"""What follows the opening quote of a plainly quoted field."""
_BLOCK = 1 << 14
"""Lines are judged this many bytes at a time, so that an odd record slows only its neighbours."""
_PROBE, _FEW_QUOTES = 1024, 32
"""With more quotes than this in so many bytes, taking the quoted fields out is slower than the pattern."""


class Record(NamedTuple):
    cells: list[str]
    end: int
    """Where the next record starts."""
    is_misquoted: bool = False
    is_open: bool = False
    """A quote was still open where the text ran out."""


class Splitter:
    """Splits one record at a time. A broken quote spoils only its own line."""

    def __init__(self, delimiter: str, escape: str = '"') -> None:
        self.delimiter = delimiter
        self._mark = delimiter.encode()
        self._escape = escape
        mark = re.escape(self._mark)
        gap = b"" if " " in delimiter else b" *+"
        self._field = re.compile(
            rb'(?:%b"(%b)"%b|(?!%b")(%b))(?:(%b)|\r\n|\n|\r|\Z)'
            % (gap, _QUOTED[escape], gap, gap, _unquoted(self._mark), mark),
            re.DOTALL,
        )
        self._open = re.compile(rb'%b"%b\\?\Z' % (gap, _QUOTED[escape]), re.DOTALL)

    def line(self, data: bytes, start: int) -> Record:
        """Split the line at `start` with no regard for quotes."""
        line = LINE.match(data, start)
        assert line  # The pattern matches even nothing.
        return Record(line[0].rstrip(b"\r\n").decode().split(self.delimiter), line.end())

    def record(self, data: bytes, start: int) -> Record:
        """Split the record at `start`. If its quotes are broken, it is that one line."""
        line = self.line(data, start)
        if data.find(b'"', start, line.end) < 0:
            return line
        parsed, position = [], start
        while field := self._field.match(data, position):
            parsed.append((field[2] if field[1] is None else self._unescaped(field[1])).decode())
            position = field.end()
            if field[3] is None:
                return Record(parsed, position)
        return Record(line.cells, line.end, True, bool(self._open.match(data, position)))

    def _unescaped(self, quoted: bytes) -> bytes:
        return quoted.replace(b'""', b'"') if self._escape == '"' else re.sub(rb'\\(["\\])', rb"\1", quoted)

    @cached_property
    def closed_lines(self) -> re.Pattern[bytes]:
        """A pattern for lines of any width that plainly leave no quote open."""
        quoted = rb'"[^"\r\n]*+"' if self._escape == '"' else rb'"[^"\\\r\n]*+"'
        return re.compile(
            rb'(?:[^"\r\n]*+(?:%b(?![^%b\r\n])[^"\r\n]*+)*+[\r\n])*+' % (quoted, re.escape(self._mark))
        )


class RegularLines:
    """Finds the lines that any parser reads alike: whole records, plainly quoted."""

    def __init__(self, delimiter: str, escape: str, width: int, line_end: bytes) -> None:
        self._mark, self._line_end = delimiter.encode(), line_end
        self._shape = self._mark * (width - 1) + line_end
        self._not_in_shape = bytes(set(range(256)) - set(self._mark + b'"\r\n\0\x1a'))
        mark, closing = re.escape(self._mark), _REST_OF_QUOTED[escape]
        field = rb'(?:"%b|%b)' % (closing, _unquoted(self._mark, rb'"\0\x1a'))
        end = rb"\r(?!\n)" if line_end == b"\r" else line_end
        self.pattern = re.compile(rb"(?:%b(?:%b%b){%d}%b)*+" % (field, mark, field, width - 1, end))
        # The quote comes before the look behind, since a search for a first byte is quick.
        self._quoted_field = re.compile(
            rb'"(?<![^%b%b]")%b(?=[%b%b])' % (mark, line_end[-1:], closing, mark, line_end[:1])
        )

    def blocks(self, chunk: bytes, start: int) -> Iterator[tuple[bytes, int]]:
        """Yield the run of regular lines that begins at `start`, in blocks, each with its count of lines."""
        follows_odd_record = start > 0  # The next may be odd too, and the pattern stops there at once.
        while start < len(chunk):
            end = _end(LINE, chunk, start + _BLOCK, len(chunk))
            if follows_odd_record or not (count := self._count_by_shape(block := chunk[start:end])):
                block = chunk[start : _end(self.pattern, chunk, start, end)]
                count = block.count(self._line_end[-1:])
            yield block, count
            if start + len(block) < end:
                break
            start, follows_odd_record = end, False

    def _count_by_shape(self, lines: bytes) -> int:
        """Count the lines if delimiters and line ends alone show them to be regular; else return 0."""
        if len(self._mark) > 1 or not lines.endswith(self._line_end):
            return 0
        if b'"' in lines:
            if lines.count(b'"', 0, _PROBE) > _FEW_QUOTES:
                return 0
            lines = self._quoted_field.sub(b"", lines)
        shapes = lines.translate(None, self._not_in_shape)
        count = len(shapes) // len(self._shape)
        is_paired = len(self._line_end) == 1 or lines.count(self._line_end) == count
        return count if is_paired and shapes == self._shape * count else 0


def _end(pattern: re.Pattern[bytes], data: bytes, start: int, limit: int) -> int:
    match = pattern.match(data, start, limit)
    assert match  # These patterns match even nothing.
    return match.end()


def _unquoted(mark: bytes, excluded: bytes = b"") -> bytes:
    """Return a pattern for the text up to a delimiter, a line end or an excluded byte."""
    if len(mark) == 1:
        return rb"[^%b\r\n%b]*+" % (re.escape(mark), excluded)
    return rb"(?:(?!%b)[^\r\n%b])*+" % (re.escape(mark), excluded)


@lru_cache(maxsize=64)
def regular_lines(delimiter: str, escape: str, width: int, line_end: bytes) -> RegularLines:
    return RegularLines(delimiter, escape, width, line_end)


@lru_cache(maxsize=64)
def splitter(delimiter: str, escape: str = '"') -> Splitter:
    return Splitter(delimiter, escape)


def count_lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")
