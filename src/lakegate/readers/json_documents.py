"""JSON that is not one record to a line (an array, or indented objects), rewritten so that it is."""

import json
import re
from pathlib import Path
from typing import IO, NoReturn

from lakegate.readers.headers import matches
from lakegate.readers.source import CHUNK, Request, Unreadable

_SPACE = re.compile(r"[ \t\n]*")
_BREAK = re.compile(r"\n[ \t\n]*")
# Only a value's end is wanted, and converting a very long number would be slow or refused.
_decode = json.JSONDecoder(parse_int=len, parse_float=len, strict=False).raw_decode


class _Cursor:
    """A place in a stream of JSON, with about one record of it in memory."""

    def __init__(self, stream: IO[str], request: Request) -> None:
        self._stream = stream
        self._request = request
        self._text = ""
        self._at = 0
        self.line = 1

    def peek(self) -> str:
        """The next sign; empty at the end."""
        while True:
            if (space := _SPACE.match(self._text, self._at)) and space[0]:
                self._advance(space.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, sign: str) -> bool:
        if self.peek() != sign:
            return False
        self._at += 1
        return True

    def expect(self, sign: str) -> None:
        if not self.take(sign):
            self._refuse(f"`{sign}` is missing", self.line)

    def value(self) -> str:
        self.peek()
        while True:
            try:
                end = _decode(self._text, self._at)[1]
                if end + 2 < len(self._text) or not self._read_more():  # A number may go on.
                    return self._advance(end)
            except RecursionError:
                raise self._request.over("json_depth", "a record is nested deeper than") from None
            except json.JSONDecodeError as error:
                line = self.line + self._text.count("\n", self._at, error.pos)
                may_go_on = error.pos + 16 > len(self._text) or error.msg.startswith("Unterminated")
                if not (may_go_on and self._read_more()):
                    self._refuse(error.msg.removesuffix(" at").removesuffix(" starting").lower(), line)

    def _advance(self, end: int) -> str:
        passed = self._text[self._at : end]
        self.line += passed.count("\n")
        self._at = end
        return passed

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        more = self._stream.read(max(CHUNK, held))
        if more and held > self._request.limits.record_size:
            raise self._request.over("record_size", "a record is longer than")
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _refuse(self, problem: str, line: int) -> NoReturn:
        raise Unreadable(
            f"the JSON is broken or cut short at line {line:,} ({problem}). Ask for it to be sent again; "
            "if it has one record to a line, set `read.format: jsonl`"
        )


def find_wrapper(path: Path, request: Request) -> str | None:
    """If the file is one object around a list of records, as APIs send them: the list's key."""
    members: dict[str, list[str] | None] = {}
    with path.open(encoding="utf-8") as stream:
        cursor = _Cursor(stream, request)
        try:
            cursor.expect("{")
            while cursor.peek() == '"':
                key = _decode(cursor.value())[0]
                cursor.expect(":")
                members[key] = _skip_member(cursor)
                cursor.take(",")
            cursor.expect("}")
        except Unreadable:
            return None
        if cursor.peek():
            return None
    known = {key: matches(inner, request.expected) for key, inner in members.items() if inner is not None}
    best = [key for key, count in known.items() if count == max(known.values())]
    outer = matches(list(members), request.expected)
    return best[0] if len(best) == 1 and (known[best[0]] > outer or not outer) else None


def _skip_member(cursor: _Cursor) -> list[str] | None:
    """Pass over a value without holding it whole. For a list of objects, the first one's keys."""
    if not cursor.take("["):
        cursor.value()
        return None
    keys = list(_decode(cursor.value())[0]) if cursor.peek() == "{" else None
    while not cursor.take("]"):
        if not cursor.take(","):
            cursor.value()
    return keys


def write_lines(path: Path, target: IO[bytes], request: Request, wrapper: str | None) -> None:
    """Put each record on the line where it starts or, if that is taken, on the next free one."""
    with path.open(encoding="utf-8") as stream:
        cursor = _Cursor(stream, request)
        written = 0

        def copy() -> None:
            nonlocal written
            cursor.peek()
            gap = max(cursor.line - written - 1, 0)
            target.write(b"\n" * gap + _BREAK.sub(" ", cursor.value()).encode() + b"\n")
            written += gap + 1

        if wrapper:
            _enter(cursor, wrapper)
        while cursor.peek():
            if not cursor.take("["):
                copy()
                continue
            while not cursor.take("]"):
                copy()
                if not cursor.take(","):
                    cursor.expect("]")
                    break
            if wrapper:
                return


def _enter(cursor: _Cursor, wrapper: str) -> None:
    cursor.expect("{")
    while _decode(cursor.value())[0] != wrapper:
        cursor.expect(":")
        _skip_member(cursor)
        cursor.take(",")
    cursor.expect(":")
