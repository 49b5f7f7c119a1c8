"""Choosing the XML element that holds the records."""

from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

from lakegate.readers.headers import count_known
from lakegate.readers.source import Request
from lakegate.readers.unreadable import AmbiguousXml, Unreadable
from lakegate.readers.xml_parser import Attributes, Parser, own_attributes
from lakegate.units.wording import FileCode


@dataclass
class _Kind:
    """The elements at one path."""

    count: int = 0
    keys: set[str] = field(default_factory=set)
    """The names of their attributes and children."""


_Survey = dict[tuple[str, ...], _Kind]


def survey(path: Path, request: Request) -> _Survey:
    kinds: _Survey = {}

    def note(_: str, attributes: Attributes) -> None:
        place = tuple(parser.path)
        if place not in kinds:
            request.check_width(len(kinds))
            kinds[place] = _Kind()
            kinds.get(place[:-1], _Kind()).keys.add(place[-1])
        kinds[place].count += 1
        if attributes:
            kinds[place].keys.update(own_attributes(Element("", attributes)))
            request.check_width(len(kinds[place].keys))

    parser = Parser(request, note, lambda _: None)
    for _ in parser.pieces(path):
        if ("Workbook", "Worksheet") in kinds:
            raise Unreadable.of(FileCode.FILE_IS_OTHER_OFFICE_FORMAT)
    return kinds


def choose_element(path: Path, request: Request) -> str:
    """Return the element that best fits the declared columns, or the only one that could be a record."""
    kinds = survey(path, request)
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
    raise AmbiguousXml(candidates(kinds, Request(request.options, request.limits)) or single[:1])


def candidates(kinds: _Survey, request: Request) -> list[str]:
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
