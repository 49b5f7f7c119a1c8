"""The grammar of delimited text."""

import re
from functools import cached_property, lru_cache
from typing import NamedTuple

LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\n|\r|\Z)")
BLANK_LINES = re.compile(rb"[\r\n]+")
_QUOTED = {'"': rb'[^"]*+(?:""[^"]*+)*+', "\\": rb'[^"\\]*+(?:\\.[^"\\]*+)*+'}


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
        self._plain = rb"(?:(?!%b)[^\r\n%%b])*+" % mark.replace(b"%", b"%%")
        if len(self._mark) == 1:
            self._plain = rb"[^%b\r\n%%b]*+" % mark.replace(b"%", b"%%")
        gap = b"" if " " in delimiter else b" *+"
        self._field = re.compile(
            rb'(?:%b"(%b)"%b|(?!%b")(%b))(?:(%b)|\r\n|\n|\r|\Z)'
            % (gap, _QUOTED[escape], gap, gap, self._plain % b"", mark),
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

    def regular(self, width: int, line_end: bytes) -> re.Pattern[bytes]:
        """Return a pattern for lines that any parser reads alike: whole records, plainly quoted."""
        quoted = rb'"[^"\r\n\0]*+(?:""[^"\r\n\0]*+)*+"' if self._escape == '"' else rb'"[^"\\\r\n\0]*+"'
        field = rb"(?:%b|%b)" % (quoted, self._plain % rb'"\0\x1a')
        end = rb"\r(?!\n)" if line_end == b"\r" else line_end
        return re.compile(rb"(?:%b(?:%b%b){%d}%b)*+" % (field, re.escape(self._mark), field, width - 1, end))

    @cached_property
    def closed_lines(self) -> re.Pattern[bytes]:
        """A pattern for lines of any width that plainly leave no quote open."""
        quoted = rb'"[^"\r\n]*+"' if self._escape == '"' else rb'"[^"\\\r\n]*+"'
        return re.compile(
            rb'(?:[^"\r\n]*+(?:%b(?![^%b\r\n])[^"\r\n]*+)*+[\r\n])*+' % (quoted, re.escape(self._mark))
        )

    def is_plain(self, chunk: bytes, width: int, line_end: bytes) -> bool:
        """Whether a whole chunk is regular and has no quotes. This is quicker than the pattern."""
        if len(self._mark) > 1 or b'"' in chunk or not chunk.endswith(line_end):
            return False
        skeleton = chunk.translate(None, _all_but(self._mark + b"\r\n\0\x1a"))
        shape = self._mark * (width - 1) + line_end
        lines = len(skeleton) // len(shape)
        return skeleton == shape * lines and (len(line_end) == 1 or chunk.count(line_end) == lines)


@lru_cache(maxsize=64)
def _all_but(kept: bytes) -> bytes:
    return bytes(set(range(256)) - set(kept))


@lru_cache(maxsize=64)
def splitter(delimiter: str, escape: str = '"') -> Splitter:
    return Splitter(delimiter, escape)


def count_lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")
