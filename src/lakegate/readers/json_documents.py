"""JSON that is not one record to a line (an array, or indented objects), rewritten so that it is."""

import json
import re
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from lakegate.readers.files import CHUNK
from lakegate.readers.headers import count_known
from lakegate.readers.names import match_key
from lakegate.readers.source import Request
from lakegate.readers.unreadable import AmbiguousJson, Unreadable
from lakegate.units import Reason
from lakegate.units.wording import FileCode

_DEEPEST_WRAPPER = 3
"""How many objects deep a list of records is looked for, to name it in a message."""
_SPACE = re.compile(r"[ \t\n]*")
_BREAK = re.compile(r"\n[ \t\n]*")
# Only a value's end is wanted, and converting a very long number would be slow or refused.
_decode = json.JSONDecoder(parse_int=len, parse_float=len, strict=False).raw_decode
_decode_strictly = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode


class _Cursor:
    """A place in a stream of JSON, with about one record of it in memory."""

    def __init__(self, stream: IO[str], request: Request) -> None:
        self._stream = stream
        self._limits = request.limits
        self._decode = _decode_strictly if request.rules > 2 else _decode
        self._text = ""
        self._at = 0
        self.rules = request.rules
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
        decode = self._decode
        while True:
            try:
                end = decode(self._text, self._at)[1]
                if end + 2 < len(self._text) or not self._read_more():  # A number may go on.
                    # A string with a line break is invalid. With a tab it stays so once lines are joined.
                    text = self._advance(end)
                    return text if decode is self._decode else text.replace("\n", "\t")
            except RecursionError:
                raise Unreadable.of(FileCode.JSON_TOO_DEEP, limit=self._limits.json_depth) from None
            except json.JSONDecodeError as error:
                if error.msg.startswith("Invalid control"):
                    decode = _decode
                    continue
                line = self.line + self._text.count("\n", self._at, error.pos)
                may_go_on = error.pos + 16 > len(self._text) or error.msg.startswith("Unterminated")
                if not (may_go_on and self._read_more()):
                    problem = error.msg.removesuffix(" at").removesuffix(" starting").lower()
                    raise Unreadable.of(FileCode.JSON_BROKEN, line=line, error=problem) from None

    def members(self) -> Iterator[str]:
        """Yield the keys of an object. After each, the caller must step over its value."""
        self.expect("{")
        while self.peek() == '"':
            # An escape may be half a character, which no message or catalog could hold.
            key = _decode(self.value())[0].encode(errors="backslashreplace").decode()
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
    has_lists: bool


class _Object(NamedTuple):
    keys: frozenset[str]
    lists: dict[str, _List]
    """The lists of objects within it, by their dotted paths."""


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
    declared = [inner for key, inner in members.items() if match_key(key) in request.expected]
    is_by_column = _is_by_column(list(members.values())) or (len(declared) > 1 and _is_by_column(declared))
    if is_by_column and request.nested.isdisjoint(map(match_key, members)):
        raise Unreadable.of(FileCode.JSON_BY_COLUMN)
    every_list = {key: inner for key, inner in members.items() if isinstance(inner, _List)}
    lists = {key: inner for key, inner in every_list.items() if inner.keys is not None}
    # An empty list may be a page of no records. But with no columns to go by, it is no cause for doubt.
    if lists or len(members) == 1 or request.expected:
        lists |= {key: inner for key, inner in every_list.items() if not inner.length}
    known = {key: count_known(inner.keys or (), request.expected) for key, inner in lists.items()}
    most, known_outside = max(known.values(), default=0), count_known(list(members), request.expected)
    deeper = {
        f"{key}.{path}": found
        for key, inner in members.items()
        if isinstance(inner, _Object)
        for path, found in inner.lists.items()
    }
    best_deeper = max(
        (count_known(found.keys or (), request.expected) for found in deeper.values()), default=0
    )
    if deeper and not (known_outside or most) and (best_deeper or not request.expected):
        every = deeper | lists
        raise AmbiguousJson(sorted(every, key=lambda path: -every[path].length), list(members))
    if not lists or 0 < known_outside >= most:
        return None
    best = [key for key, count in known.items() if count == most]
    if len(members) == 1 or (most and len(best) == 1):
        return best[0]
    raise AmbiguousJson(sorted(best, key=lambda key: -lists[key].length), list(members))


def _is_by_column(members: list[_List | _Object | None]) -> bool:
    """Whether an object's members are alike, as the columns or the keyed rows of a table are."""
    lists = [member for member in members if isinstance(member, _List) and member.keys is None]
    if lists and len(lists) == len(members):
        return any(one.has_lists for one in lists) or (len(set(lists)) == 1 and lists[0].length > 0)
    objects = [member.keys for member in members if isinstance(member, _Object) and not member.lists]
    if not (objects and len(objects) == len(members) and len(set(objects)) == 1 and objects[0]):
        return False
    return len(objects) > 1 or all(map(str.isdigit, objects[0]))


def _lists_in(value: _List | _Object | None) -> list[tuple[str, _List]]:
    """Return the lists of objects in a value, each after its dotted path."""
    if isinstance(value, _Object):
        return list(value.lists.items())
    return [("", value)] if value and value.keys is not None else []


def _skip_value(cursor: _Cursor, depth: int = 0) -> _List | _Object | None:
    """Step over a value, and describe it if it is a list or an object. A list is never held whole."""
    if cursor.peek() == "{" and depth < _DEEPEST_WRAPPER:
        members = {key: _skip_value(cursor, depth + 1) for key in cursor.members()}
        lists = {
            f"{key}.{path}".rstrip("."): found
            for key, inner in members.items()
            for path, found in _lists_in(inner)
        }
        return _Object(frozenset(members), lists)
    if not cursor.take("["):
        cursor.value()
        return None
    has_lists = cursor.peek() == "["
    keys = list(_decode(cursor.value())[0]) if cursor.peek() == "{" else None
    length = int(keys is not None)
    while not cursor.take("]"):
        if not cursor.take(","):
            cursor.value()
            length += 1
    return _List(length, keys, has_lists)


def write_lines(path: Path, target: IO[bytes], request: Request, list_path: str | None) -> None:
    with path.open(encoding="utf-8") as stream:
        records = _records(_Cursor(stream, request), list_path)
        write_at_lines(((line, _BREAK.sub(" ", record)) for line, record in records), target)


def write_at_lines(records: Iterable[tuple[int, str]], target: IO[bytes]) -> None:
    """Put each record on the line where it starts or, if that is taken, on the next free one."""
    written = 0
    for line, record in records:
        gap = max(line - written - 1, 0)
        target.write(b"\n" * gap + record.encode() + b"\n")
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

    A key may itself have dots in it. If one is repeated, each of its lists is read.
    """
    if cursor.peek() != "{":
        _skip_value(cursor)
        return False
    is_found = False
    for key in cursor.members():
        if key == list_path and cursor.peek() == "[":
            yield from _items(cursor)
            is_found = True
        elif list_path.startswith(f"{key}.") and (cursor.rules > 2 or not is_found):
            is_found |= yield from _items_at(cursor, list_path.removeprefix(f"{key}."))
        else:
            _skip_value(cursor)
    return is_found
