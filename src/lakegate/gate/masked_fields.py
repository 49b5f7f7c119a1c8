"""Which of a file's fields may hold a masked column's values, and the file with those hidden."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lakegate.engine import Session, literal
from lakegate.project import Feed
from lakegate.readers import FAULT, Field, Source, match_key, snake_case
from lakegate.readers.headers import figure_places
from lakegate.readers.names import raw_names
from lakegate.units import Reason
from lakegate.units.hidden import HIDDEN
from lakegate.units.wording import TextCode

_SHORTEST_PART = 4
"""A shorter name is found within too many others, as `tin` is in `rating`."""
_SHORTEST_COPY = 6
"""A shorter value turns up in other columns by chance."""
_NESTED_KEY = r'"((?:[^"\\]|\\.)*)"\s*:'
_MISPLACED_CELLS = (
    TextCode.QUOTE_SPANS_RECORDS,
    TextCode.HEADER_NOT_EXPECTED,
    TextCode.COLUMN_MOVED,
    TextCode.PADDED_BY_BYTES,
)


@dataclass(frozen=True)
class MaskedFields:
    hidden: frozenset[int] = frozenset()
    """The indexes of the fields that are shown nowhere."""
    suspects: Mapping[int, str] = field(default_factory=dict)
    """By its index, each undeclared field that may hold a masked column's values, and that column."""
    hides_headers: bool = False
    """Whether the header may be a record, so that an undeclared one may be a masked value."""


def find_masked_fields(
    session: Session,
    source: Source,
    feed: Feed,
    bound: Mapping[str, Field | None],
    claimed: Collection[int],
    undeclared: Sequence[int],
) -> MaskedFields:
    """Return what to hide of a file.

    `bound` has each declared column's field. `claimed` has the indexes of all that could mean a masked
    column, and `undeclared` those that no column took.
    """
    names = {name: (name, *column.aliases) for name, column in feed.columns.items() if column.mask}
    roots = {match_key(path.partition(".")[0]) for paths in names.values() for path in paths if "." in path}
    parents = {index for index, sent in enumerate(source.fields) if match_key(sent.header) in roots}
    unknown = [index for index in undeclared if index not in parents]
    suspects: dict[int, str] = {}
    for name, paths in names.items():
        rest = [index for index in unknown if index not in suspects]
        suspects |= dict.fromkeys(_suspects(session, source, bound[name], paths, rest), name)
    absent = [name for name, sent in bound.items() if sent is None]
    headers = [source.fields[index].header for index in unknown]
    may_be_record = 2 * len(absent) > len(bound) or figure_places(headers) or "@" in "".join(headers)
    return MaskedFields(
        frozenset({*claimed, *parents, *suspects}),
        suspects,
        bool(may_be_record) and not names.keys().isdisjoint(absent),
    )


def resembles(header: str, names: Iterable[str]) -> bool:
    """Whether a header has one of a column's names within it, or is a good part of one."""
    key, words = match_key(header), snake_case(header).split("_")
    keys = (match_key(name.rpartition(".")[2]) for name in names)
    return any(
        name in (key, *words, re.sub(r"\d+$", "", key))
        or (len(name) >= _SHORTEST_PART and name in key)
        or (len(key) >= _SHORTEST_PART and 2 * len(key) > len(name) and key in name)
        for name in keys
    )


def _suspects(
    session: Session, source: Source, masked: Field | None, names: Sequence[str], indexes: Sequence[int]
) -> list[int]:
    """Return those of the undeclared fields that may be a masked column under another name."""
    if masked is None:
        return list(indexes)
    alike = [index for index in indexes if resembles(source.fields[index].header, names)]
    others = [index for index in indexes if index not in alike]
    if not others:
        return alike
    texts = ", ".join(source.fields[index].text for index in others)
    # All fields are stacked into one, since the engine plans hundreds of aggregates very slowly.
    facts = session.rows(f"""
        SELECT place, count(masked) = 0,
               bool_or(length(masked) >= {_SHORTEST_COPY} AND contains(lower(text), lower(masked))),
               flatten(list(DISTINCT regexp_extract_all(text, {literal(_NESTED_KEY)}, 1))
                       FILTER (left(text, 1) IN ('{{', '[')))
        FROM (SELECT unnest({others}) AS place, unnest([{texts}]) AS text,
                     nullif(trim({masked.text}), '') AS masked
              FROM ({source.rows}) WHERE {FAULT} IS NULL)
        WHERE text <> '' GROUP BY place""")
    return alike + [
        index
        for index, takes_its_place, repeats_it, keys in facts
        if takes_its_place or repeats_it or any(resembles(key, names) for key in set(keys or ()))
    ]


def misplaced_cells(source: Source) -> Reason | None:
    """Return the reader's doubt, if it has one, that each cell is in its own column."""
    return next((doubt for doubt in source.doubts if doubt.code in _MISPLACED_CELLS), None)


def all_hidden(source: Source) -> MaskedFields:
    """Return what to hide of a file in which any cell or header could be a masked value."""
    indexes = range(len(source.fields))
    return MaskedFields(frozenset(indexes), dict.fromkeys(indexes, ""), hides_headers=True)


def with_hidden_cells(source: Source, masked: MaskedFields) -> Source:
    """Return the source as it may be shown. Each record is a JSON object, or `HIDDEN` if it is malformed."""
    fields = []
    for index, sent in enumerate(source.fields):
        is_hidden = "true" if index in masked.hidden else f"{FAULT} IS NOT NULL"
        text = f"if({is_hidden} AND {sent.text} IS NOT NULL, '{HIDDEN}', {sent.text})"
        fields.append(Field("" if masked.hides_headers and index in masked.suspects else sent.header, text))
    names = raw_names([sent.header for sent in fields])
    cells = ", ".join(f"{literal(name)}, {sent.text}" for name, sent in zip(names, fields, strict=True))
    record = f"if({FAULT} IS NULL, json_object({cells})::VARCHAR, '{HIDDEN}')"
    records = f"SELECT _line, {record} AS _record FROM ({source.rows})"
    return replace(source, fields=tuple(fields), records=records)
