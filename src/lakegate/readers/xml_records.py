"""XML, whose records are rewritten as JSON Lines."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder

from lakegate.engine import Session
from lakegate.readers import ndjson
from lakegate.readers.files import scratch_file
from lakegate.readers.json_documents import write_at_lines
from lakegate.readers.json_records import read_json_lines
from lakegate.readers.names import match_key
from lakegate.readers.source import PADDING, Request, Source
from lakegate.readers.unreadable import Unreadable
from lakegate.readers.xml_elements import candidates, choose_element, survey
from lakegate.readers.xml_parser import Attributes, Parser, local_names, own_attributes
from lakegate.units import Reason
from lakegate.units.wording import FileCode

_START = re.compile(rb"(?s)\s*<(\?xml|!--|!DOCTYPE|[A-Za-z_][\w:.-]*[\s>].*?(</[A-Za-z_]|/>))")
_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_ERROR = re.compile(r"(?i)\w*(error|fault|exception)\w*")
"""A reply with such an element, and no records, is not an empty list."""


def is_xml(head: bytes) -> bool:
    return bool(_START.match(head))


def stated_encoding(start: bytes) -> str | None:
    """Return the encoding that a declaration names. One that can be read as ASCII is not in a wide one."""
    stated = _ENCODING.match(start)
    return stated and re.sub(r"(?i)^(utf-?(16|32).*|unicode)$", "utf-8", stated[1].decode())


def read_xml(session: Session, path: Path, request: Request) -> Source:
    name = request.setting("records") or choose_element(path, request)
    reader = _RecordReader(request, name)
    with scratch_file(session) as (lines, target):
        write_at_lines(reader.records(path), target)
    if not reader.count:
        kinds = survey(path, request)
        errors = [
            place[-1]
            for place in kinds
            if len(place) < 4 and _ERROR.fullmatch(place[-1]) and kinds[place].keys
        ]
        if others := candidates(kinds, request) or errors:
            raise Unreadable.of(FileCode.XML_ELEMENT_MISSING, element=name, elements=tuple(others))
    source = read_json_lines(session, lines, request, {"format": "xml", "records": name})
    fields = tuple(
        replace(sent, text_warnings=(Reason(FileCode.XML_TEXT_IS_LIST, sent.header),))
        if sent.header in reader.repeated and match_key(sent.header) in request.expected
        else sent
        for sent in source.fields
    )
    return replace(source, fields=fields, repeated=frozenset(reader.repeated))


class _RecordReader:
    """Builds one record at a time: each outermost element whose path ends in the wanted names."""

    def __init__(self, request: Request, name: str) -> None:
        self.count = 0
        self.repeated: set[str] = set()
        self._wanted, self._name = [part.rpartition(":")[2] for part in name.split(".")], name
        self._limit = request.limits.record_size
        self._parser = Parser(request, self._start, self._end)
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
            self._ready.append((self._line, ndjson.encode(record)))
            self._builder = self._parser.expat.CharacterDataHandler = None
            self.count += 1

    def _members(self, element: Element, above: str) -> dict[str, object]:
        """Return the children and attributes by name. Those of a child that has text stand beside it."""
        children: dict[str, list[Element]] = {}
        for child in element:
            children.setdefault(child.tag, []).append(child)
        members: dict[str, object] = {}
        for name, same in zip(local_names(list(children)), children.values(), strict=True):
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
        attributes = own_attributes(element) if element.attrib else {}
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
