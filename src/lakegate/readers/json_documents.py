"""JSON that is not one record to a line (an array, or indented objects), rewritten so that it is."""

import json
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from lakegate.readers.headers import count_known
from lakegate.readers.source import CHUNK, AmbiguousJson, Request, Unreadable
from lakegate.units import Reason
from lakegate.units.wording import FileCode

_SPACE = re.compile(r"[ \t\n]*")
_BREAK = re.compile(r"\n[ \t\n]*")
# Only a value's end is wanted, and converting a very long number would be slow or refused.
_decode = json.JSONDecoder(parse_int=len, parse_float=len, strict=False).raw_decode


class _Cursor:
    """A place in a stream of JSON, with about one record of it in memory."""

    def __init__(self, stream: IO[str], request: Request) -> None:
        self._stream = stream
        self._limits = request.limits
        self._text = ""
        self._at = 0
        self.line = 1

    def peek(self) -> str:
        """Return the next sign, past any space; empty at the end."""
        while True:
            if (space := _SPACE.match(self._text, self._at)) and space[0]:
                self._advance(space.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, sign: str) -> bool:
        """Step over the next sign if it is this one, and return whether it was."""
        if self.peek() != sign:
            return False
        self._at += 1
        return True

    def expect(self, sign: str) -> None:
        if not self.take(sign):
            missing = Reason.of(FileCode.JSON_SIGN_MISSING, sign=sign)
            raise Unreadable.of(FileCode.JSON_BROKEN, line=self.line, error=missing)

    def value(self) -> str:
        """Step over the next value, and return its text."""
        self.peek()
        while True:
            try:
                end = _decode(self._text, self._at)[1]
                if end + 2 < len(self._text) or not self._read_more():  # A number may go on.
                    return self._advance(end)
            except RecursionError:
                raise Unreadable.of(FileCode.JSON_TOO_DEEP, limit=self._limits.json_depth) from None
            except json.JSONDecodeError as error:
                line = self.line + self._text.count("\n", self._at, error.pos)
                may_go_on = error.pos + 16 > len(self._text) or error.msg.startswith("Unterminated")
                if not (may_go_on and self._read_more()):
                    problem = error.msg.removesuffix(" at").removesuffix(" starting").lower()
                    raise Unreadable.of(FileCode.JSON_BROKEN, line=line, error=problem) from None

    def members(self) -> Iterator[str]:
        """Yield the keys of an object. After each, the caller must step over its value."""
        self.expect("{")
        while self.peek() == '"':
            key = _decode(self.value())[0]
            self.expect(":")
            yield key
            self.take(",")
        self.expect("}")

    def _advance(self, end: int) -> str:
        passed = self._text[self._at : end]
        self.line += passed.count("\n")
        self._at = end
        return passed

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        more = self._stream.read(max(CHUNK, held))
        if more and held > self._limits.record_size:
            raise Unreadable.of(FileCode.RECORD_TOO_LONG, limit=self._limits.record_size)
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)


class _List(NamedTuple):
    length: int
    keys: list[str] | None
    """Those of its first item, if that is an object."""


def find_wrapper(path: Path, request: Request) -> str | None:
    """If the file is one object around a list of records, as APIs send them, return the list's key.

    The list must be the object's sole member, or match the declared columns better than the object and any
    other list. Raises AmbiguousJson if the columns cannot tell.
    """
    with path.open(encoding="utf-8") as stream:
        cursor = _Cursor(stream, request)
        try:
            members = {key: _skip_value(cursor) for key in cursor.members()}
        except Unreadable:
            return None
        if cursor.peek():
            return None
    lists = {key: inner for key, inner in members.items() if inner and inner.keys is not None}
    # An empty list may be a page of no records. But with no columns to go by, it is no cause for doubt.
    if lists or len(members) == 1 or request.expected:
        lists |= {key: inner for key, inner in members.items() if inner and not inner.length}
    known = {key: count_known(inner.keys or (), request.expected) for key, inner in lists.items()}
    most, known_outside = max(known.values(), default=0), count_known(list(members), request.expected)
    if not lists or 0 < known_outside >= most:
        return None
    best = [key for key, count in known.items() if count == most]
    if len(members) == 1 or (most and len(best) == 1):
        return best[0]
    raise AmbiguousJson(sorted(best, key=lambda key: -lists[key].length), list(members))


def _skip_value(cursor: _Cursor) -> _List | None:
    """Step over a value, and describe it if it is a list. A list is never held whole."""
    if not cursor.take("["):
        cursor.value()
        return None
    keys = list(_decode(cursor.value())[0]) if cursor.peek() == "{" else None
    length = int(keys is not None)
    while not cursor.take("]"):
        if not cursor.take(","):
            cursor.value()
            length += 1
    return _List(length, keys)


def write_lines(path: Path, target: IO[bytes], request: Request, list_path: str | None) -> None:
    """Put each record on the line where it starts or, if that is taken, on the next free one."""
    with path.open(encoding="utf-8") as stream:
        written = 0
        for line, record in _records(_Cursor(stream, request), list_path):
            gap = max(line - written - 1, 0)
            target.write(b"\n" * gap + _BREAK.sub(" ", record).encode() + b"\n")
            written += gap + 1


def _records(cursor: _Cursor, list_path: str | None) -> Iterator[tuple[int, str]]:
    """Yield each record's first line and text. With `list_path`, every top-level object is a wrapper."""
    while sign := cursor.peek():
        line = cursor.line
        if sign == "[":
            yield from _items(cursor)
        elif not list_path:
            yield line, cursor.value()
        elif not (yield from _items_at(cursor, list_path)):
            raise Unreadable.of(FileCode.JSON_LIST_MISSING, line=line, path=list_path)


def _items(cursor: _Cursor) -> Iterator[tuple[int, str]]:
    cursor.expect("[")
    while not cursor.take("]"):
        yield cursor.line, cursor.value()
        if not cursor.take(","):
            cursor.expect("]")
            break


def _items_at(cursor: _Cursor, list_path: str) -> Generator[tuple[int, str], None, bool]:
    """Yield the items of the list at a dotted path in the next value, and return whether there is one.

    A key may itself have dots in it.
    """
    if cursor.peek() != "{":
        _skip_value(cursor)
        return False
    is_found = False
    for key in cursor.members():
        if not is_found and key == list_path and cursor.peek() == "[":
            yield from _items(cursor)
            is_found = True
        elif not is_found and list_path.startswith(f"{key}."):
            is_found = yield from _items_at(cursor, list_path.removeprefix(f"{key}."))
        else:
            _skip_value(cursor)
    return is_found
