"""XML, whose records are rewritten as JSON Lines. No entity or DTD is resolved."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from lakegate.engine import Session
from lakegate.readers.headers import count_known
from lakegate.readers.json_documents import write_at_lines
from lakegate.readers.json_records import read_json_lines
from lakegate.readers.names import match_key
from lakegate.readers.source import PADDING, AmbiguousXml, Request, Source, Unreadable, scratch_file
from lakegate.units import Reason
from lakegate.units.wording import FileCode

_START = re.compile(rb"(?s)\s*<(\?xml|!--|!DOCTYPE|[A-Za-z_][\w:.-]*[\s>].*?(</[A-Za-z_]|/>))")
_DECLARATION = re.compile(rb"\s*<\?xml\s[^>]*>")
_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_STANDALONE = b'<?xml version="1.0" standalone="yes"?>'
"""With it, an entity that a DTD elsewhere might define is an error, where it would be dropped."""
_ERROR = re.compile(r"(?i)\w*(error|fault|exception)\w*")
"""A reply with such an element, and no records, is not an empty list."""
_PIECE = 1 << 16
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

Attributes = dict[str, str]


def is_xml(head: bytes) -> bool:
    return bool(_START.match(head))


def stated_encoding(start: bytes) -> str | None:
    """Return the encoding that a declaration names. One that can be read as ASCII is not in a wide one."""
    stated = _ENCODING.match(start)
    return stated and re.sub(r"(?i)^(utf-?(16|32).*|unicode)$", "utf-8", stated[1].decode())


def read_xml(session: Session, path: Path, request: Request) -> Source:
    name = request.setting("records") or _choose_element(path, request)
    reader = _RecordReader(request, name)
    with scratch_file(session) as (lines, target):
        write_at_lines(reader.records(path), target)
    if not reader.count:
        kinds = _survey(path, request)
        errors = [
            place[-1]
            for place in kinds
            if len(place) < 4 and _ERROR.fullmatch(place[-1]) and kinds[place].keys
        ]
        if others := _candidates(kinds, request) or errors:
            raise Unreadable.of(FileCode.XML_ELEMENT_MISSING, element=name, elements=tuple(others))
    source = read_json_lines(session, lines, request, {"format": "xml", "records": name})
    fields = tuple(
        replace(sent, text_warnings=(Reason(FileCode.XML_TEXT_IS_LIST, sent.header),))
        if sent.header in reader.repeated and match_key(sent.header) in request.expected
        else sent
        for sent in source.fields
    )
    return replace(source, fields=fields, repeated=frozenset(reader.repeated))


class _Parser:
    """Streams a file through expat. Its handlers get the path of local names, the present one last."""

    def __init__(
        self, request: Request, start: Callable[[str, Attributes], None], end: Callable[[str], None]
    ) -> None:
        self.path: list[str] = []
        self.expat = expat.ParserCreate("utf-8")
        self.expat.buffer_text = self.expat.specified_attributes = True
        self.expat.StartElementHandler, self.expat.EndElementHandler = self._start, self._end
        self.expat.EntityDeclHandler = self._refuse_entity
        self._limits, self._on_start, self._on_end = request.limits, start, end

    def pieces(self, path: Path) -> Iterator[int]:
        """Parse the file, and after each piece yield how many bytes that makes."""
        with path.open("rb") as stream:
            first = stream.read(_PIECE)
            declaration = _DECLARATION.match(first)
            dropped = declaration[0] if declaration else b""
            piece, fed = _STANDALONE + b"\n" * dropped.count(b"\n") + first[len(dropped) :], 0
            while piece:
                following = stream.read(_PIECE)
                self._feed(piece if following else piece.rstrip(b"\0\x1a"), is_last=not following)
                fed, piece = fed + len(piece), following
                if fed - self.expat.CurrentByteIndex > self._limits.record_size + 2 * _PIECE:
                    raise Unreadable.of(FileCode.RECORD_TOO_LONG, limit=self._limits.record_size)
                yield fed

    def _feed(self, piece: bytes, is_last: bool) -> None:
        try:
            self.expat.Parse(piece, is_last)
        except expat.ExpatError as error:
            raise Unreadable.of(
                FileCode.XML_BROKEN, line=error.lineno, error=expat.ErrorString(error.code)
            ) from None

    def _start(self, tag: str, attributes: Attributes) -> None:
        self.path.append(tag.rpartition(":")[2])
        if len(self.path) > self._limits.json_depth:
            raise Unreadable.of(FileCode.JSON_TOO_DEEP, limit=self._limits.json_depth)
        self._on_start(tag, attributes)

    def _end(self, tag: str) -> None:
        self._on_end(tag)
        self.path.pop()

    def _refuse_entity(self, *_: object) -> None:
        raise Unreadable.of(FileCode.XML_DECLARES_ENTITY, line=self.expat.CurrentLineNumber)


class _RecordReader:
    """Builds one record at a time: each outermost element whose path ends in the wanted names."""

    def __init__(self, request: Request, name: str) -> None:
        self.count = 0
        self.repeated: set[str] = set()
        self._wanted, self._name = [part.rpartition(":")[2] for part in name.split(".")], name
        self._limit = request.limits.record_size
        self._parser = _Parser(request, self._start, self._end)
        self._builder: TreeBuilder | None = None
        self._depth = self._line = self._offset = 0
        self._ready: list[tuple[int, str]] = []

    def records(self, path: Path) -> Iterator[tuple[int, str]]:
        """Yield each record's first line, and the record as JSON."""
        for fed in self._parser.pieces(path):
            if self._builder and fed - self._offset > self._limit:
                raise Unreadable.of(FileCode.RECORD_TOO_LONG, limit=self._limit)
            yield from self._ready
            self._ready.clear()

    def _start(self, tag: str, attributes: Attributes) -> None:
        path, parser = self._parser.path, self._parser.expat
        if not self._builder and (path[-len(self._wanted) :] == self._wanted or path[-1] == self._name):
            self._builder, self._depth = TreeBuilder(), len(path)
            self._line, self._offset = parser.CurrentLineNumber, parser.CurrentByteIndex
            parser.CharacterDataHandler = self._builder.data
        if self._builder:
            self._builder.start(tag, attributes)

    def _end(self, tag: str) -> None:
        if not self._builder:
            return
        element = self._builder.end(tag)
        if len(self._parser.path) == self._depth:
            record = self._members(element, "")
            if text := _own_text(element):
                name = self._parser.path[-1]
                record["#text" if name in record else name] = text
            self._ready.append((self._line, _encode(record)))
            self._builder = self._parser.expat.CharacterDataHandler = None
            self.count += 1

    def _members(self, element: Element, above: str) -> dict[str, object]:
        """Return the children and attributes by name. Those of a child that has text stand beside it."""
        children: dict[str, list[Element]] = {}
        for child in element:
            children.setdefault(child.tag, []).append(child)
        members: dict[str, object] = {}
        for name, same in zip(_local_names(list(children)), children.values(), strict=True):
            if len(same) > 1:
                self.repeated.add(above + name)
                members[name] = [self._item(child, f"{above}{name}.") for child in same]
                continue
            [child] = same
            inner = self._members(child, f"{above}{name}.") if len(child) or child.attrib else {}
            text = _own_text(child)
            if len(child) and not text:
                members[name] = inner
            else:
                members |= {name: text} | {f"{name}.{key}": value for key, value in inner.items()}
        attributes = _attributes(element) if element.attrib else {}
        return {
            f"@{name}" if name in members else name: value or None for name, value in attributes.items()
        } | members

    def _item(self, element: Element, above: str) -> object:
        members, text = self._members(element, above), _own_text(element)
        return members | {"#text": text} if members and text else members or text


def _own_text(element: Element) -> str | None:
    """Return all the text in an element, if any of it is not within a child."""
    if not len(element):
        return element.text if element.text and element.text.strip(PADDING) else None
    own = [element.text, *(child.tail for child in element)]
    return "".join(element.itertext()) if any(text and text.strip(PADDING) for text in own) else None


def _attributes(element: Element) -> Attributes:
    names = [name for name in element.attrib if name.partition(":")[0] not in ("xmlns", "xsi")]
    return {local: element.attrib[name] for local, name in zip(_local_names(names), names, strict=True)}


def _local_names(names: list[str]) -> list[str]:
    """Return the names without their prefixes, except where only those tell them apart."""
    local = [name.rpartition(":")[2] for name in names]
    if len(set(local)) == len(local):
        return local
    uses = Counter(local)
    return [name if uses[short] > 1 else short for name, short in zip(names, local, strict=True)]


@dataclass
class _Kind:
    """The elements at one path."""

    count: int = 0
    keys: set[str] = field(default_factory=set)
    """The names of their attributes and children."""


_Survey = dict[tuple[str, ...], _Kind]


def _survey(path: Path, request: Request) -> _Survey:
    kinds: _Survey = {}

    def note(_: str, attributes: Attributes) -> None:
        place = tuple(parser.path)
        if place not in kinds:
            request.check_width(len(kinds))
            kinds[place] = _Kind()
            kinds.get(place[:-1], _Kind()).keys.add(place[-1])
        kinds[place].count += 1
        if attributes:
            kinds[place].keys.update(_attributes(Element("", attributes)))
            request.check_width(len(kinds[place].keys))

    parser = _Parser(request, note, lambda _: None)
    for _ in parser.pieces(path):
        if ("Workbook", "Worksheet") in kinds:
            raise Unreadable.of(FileCode.FILE_IS_OTHER_OFFICE_FORMAT)
    return kinds


def _choose_element(path: Path, request: Request) -> str:
    """Return the element that best fits the declared columns, or the only one that could be a record."""
    kinds = _survey(path, request)
    parents = {place[:-1] for place in kinds}
    for place, kind in kinds.items():
        if kind.keys and place not in parents:  # Its own text is a column too.
            kind.keys.add(place[-1])
    known = {place: count_known(list(kind.keys), request.expected) for place, kind in kinds.items()}
    if most := max(known.values()):
        best = max(known, key=known.__getitem__)
        # What lies within or around the records is no rival to them, unless it fits as well.
        rivals = [
            place
            for place, count in known.items()
            if count == most
            or (2 * count >= most and place[: len(best)] != best and best[: len(place)] != place)
        ]
        if len(rivals) > 1:
            raise AmbiguousXml([_shortest_name(place, kinds) for place in rivals])
        return _shortest_name(best, kinds)
    [root], children = ([place for place in kinds if len(place) == depth] for depth in (1, 2))
    if len(children) == 1 and kinds[children[0]].count > 1:
        return _shortest_name(children[0], kinds)
    if not (children or kinds[root].keys):
        return f"{root[0]}.*"  # No element has this name, and the file has no record.
    single = [
        _shortest_name(place, kinds) for place in sorted(kinds, key=lambda place: -len(kinds[place].keys))
    ]
    raise AmbiguousXml(_candidates(kinds, Request(request.options, request.limits)) or single[:1])


def _candidates(kinds: _Survey, request: Request) -> list[str]:
    """Return the elements that have declared columns or, outermost first, that repeat and have members."""
    repeating = [
        place for place, kind in kinds.items() if kind.keys and kind.count > kinds.get(place[:-1], kind).count
    ]
    fitting = [
        place
        for place, kind in kinds.items()
        if len(place) > 1 and count_known(list(kind.keys), request.expected)
    ]
    places = fitting or sorted(repeating, key=lambda place: (len(place), -kinds[place].count))
    return [_shortest_name(place, kinds) for place in places]


def _shortest_name(place: tuple[str, ...], kinds: _Survey) -> str:
    """Return as much of the end of a path as tells it from every other, dotted."""
    ends = (place[start:] for start in reversed(range(len(place))))
    unique = (end for end in ends if sum(other[-len(end) :] == end for other in kinds) == 1)
    return ".".join(next(unique, place))
