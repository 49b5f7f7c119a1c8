"""Streaming XML, with no entity or DTD resolved."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element
from xml.parsers import expat

from lakegate.readers.source import Request
from lakegate.readers.unreadable import Unreadable
from lakegate.units.wording import FileCode

_DECLARATION = re.compile(rb"\s*<\?xml\s[^>]*>")
_STANDALONE = b'<?xml version="1.0" standalone="yes"?>'
"""With it, an entity that a DTD elsewhere might define is an error, where it would be dropped."""
_PIECE = 1 << 16

Attributes = dict[str, str]


class Parser:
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


def own_attributes(element: Element) -> Attributes:
    names = [name for name in element.attrib if name.partition(":")[0] not in ("xmlns", "xsi")]
    return {local: element.attrib[name] for local, name in zip(local_names(names), names, strict=True)}


def local_names(names: list[str]) -> list[str]:
    """Return the names without their prefixes, except where only those tell them apart."""
    local = [name.rpartition(":")[2] for name in names]
    if len(set(local)) == len(local):
        return local
    uses = Counter(local)
    return [name if uses[short] > 1 else short for name, short in zip(names, local, strict=True)]
