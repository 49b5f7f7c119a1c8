"""Which of a delivery's fields feeds which column."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lakegate.engine import Session
from lakegate.gate.claims import agree, of_one_meaning, ranked_claims
from lakegate.gate.masked_fields import MaskedFields, find_masked_fields
from lakegate.project import Column, Feed
from lakegate.project.fields import contract_type
from lakegate.readers import Field, Source, column_names, keys_within, match_key, reach
from lakegate.readers.names import leads_into, signs
from lakegate.readers.source import reached_into
from lakegate.units import Schema
from lakegate.units.hidden import HIDDEN

_EXACT = 2**53
"""A float would round a whole number past this."""


@dataclass(frozen=True, slots=True)
class Binding:
    name: str
    column: Column
    field: Field | None
    is_required: bool = False
    kinds: frozenset[str] = frozenset()
    """For an undeclared column that is not pinned: the kinds of value that gave it its type."""


@dataclass
class ColumnMapping:
    declared: list[Binding] = field(default_factory=list)
    added: list[Binding] = field(default_factory=list)
    undeclared: list[str] = field(default_factory=list)
    aliased: dict[str, str] = field(default_factory=dict)
    """Each column that was found through an alias, and its header."""
    respelled: dict[str, str] = field(default_factory=dict)
    """Each column whose header differs in case, spacing or punctuation, and that header."""
    contested: dict[str, list[str]] = field(default_factory=dict)
    """Each column that differing fields have an equal claim to, and the names that tell them apart."""
    in_repeated: dict[str, str] = field(default_factory=dict)
    """Each column whose alias leads into an XML element that a record has several of, and that element."""
    qualifiers: dict[str, str] = field(default_factory=dict)
    """By column, its header's signs; or if only case or punctuation tells that from another, all of it."""
    masked: MaskedFields = field(default_factory=MaskedFields)

    @property
    def exactly_aliased(self) -> list[str]:
        return [
            binding.name
            for binding in self.declared
            if binding.field and binding.field.header.strip() in binding.column.aliases
        ]

    @property
    def added_schema(self) -> Schema:
        return tuple((binding.name, binding.column.sql_type) for binding in self.added)

    @property
    def absent(self) -> list[str]:
        return [binding.name for binding in self.declared if binding.field is None]


def match(session: Session, source: Source, feed: Feed, pinned: Schema) -> ColumnMapping:
    """Bind each declared column to its field, and add the undeclared fields that the feed takes."""
    names = column_names([sent.header for sent in source.fields])
    claims = ranked_claims(source, names, feed)
    mapping = ColumnMapping()
    used: set[int] = set()
    for name, column in feed.columns.items():
        ranked = of_one_meaning(source, column, sorted(claims.get(name, ())))
        equals = [index for rank, index in ranked if source.is_keyed or rank == ranked[0][0]]
        differ = len(equals) > 1 and not agree(session, source, equals, column.aliases)
        if differ and ranked[0][0] == ranked[1][0]:
            mapping.contested[name] = [names[index] for index in equals]
        # A lesser claim that differs is kept as a column, and still serves records that have only it.
        used.update(equals[:1] if differ else equals)
        for header in (source.fields[index].header for index in equals):
            if match_key(header) != match_key(name) and match_key(header) in map(match_key, column.aliases):
                mapping.aliased[name] = header
            elif header != name:
                mapping.respelled[name] = header
        fields = [source.fields[index] for index in equals]
        if source.is_keyed or not fields:
            fields += _nested(session, source, (name, *column.aliases))
        mapping.declared.append(
            Binding(name, column, _merged(fields) if fields else None, feed.is_required(name))
        )
    rest = [index for index in range(len(names)) if index not in used]
    if feed.masked:
        bound = {binding.name: binding.field for binding in mapping.declared}
        claimed = [index for name in feed.masked for _, index in claims.get(name, ())]
        mapping.masked = find_masked_fields(session, source, feed, bound, claimed, rest)
    _add_undeclared(session, source, feed, pinned, mapping, _undeclared(session, source, names, rest))
    mapping.in_repeated = {
        name: path
        for path in sorted(source.repeated, reverse=True)
        for name, column in feed.columns.items()
        if any(leads_into(alias, path) for alias in column.aliases)
    }
    mapping.qualifiers = _qualifiers(source, mapping.declared + mapping.added)
    return mapping


def _qualifiers(source: Source, bindings: Sequence[Binding]) -> dict[str, str]:
    spellings: dict[tuple[str, str], set[str]] = {}
    for header in () if source.is_keyed else (sent.header.strip() for sent in source.fields):
        spellings.setdefault((match_key(header), signs(header)), set()).add(header)
    headers = {binding.name: binding.field.header.strip() for binding in bindings if binding.field}
    qualifiers = {
        name: header if len(spellings.get((match_key(header), signs(header)), ())) > 1 else signs(header)
        for name, header in headers.items()
    }
    return {name: qualifier for name, qualifier in qualifiers.items() if qualifier}


def _merged(fields: Sequence[Field]) -> Field:
    """Return one field that takes each record's value from the first of `fields` that has one."""

    def first(part: str) -> str:
        cases = (f"WHEN {sent.text} IS NOT NULL THEN {getattr(sent, part) or 'NULL'}" for sent in fields)
        return f"(CASE {' '.join(cases)} END)"

    if len(fields) == 1:
        return fields[0]
    repeats = [sent.repeats_key for sent in fields if sent.repeats_key]
    return replace(
        fields[0],
        text=first("text"),
        kind=first("kind"),
        json=fields[0].json and first("json"),
        shown=fields[0].shown and first("shown"),
        native=None,
        is_uncalculated=first("is_uncalculated") if any(sent.is_uncalculated for sent in fields) else None,
        repeats_key=f"({' OR '.join(repeats)})" if repeats else None,
    )


def _nested(session: Session, source: Source, paths: Sequence[str]) -> list[Field]:
    """Return the fields within nested values that the dotted ones among `paths` lead to."""
    fields = []
    for path in paths:
        root, *keys = path.split(".")
        parents = (sent for sent in source.fields if keys and match_key(sent.header) == match_key(root))
        for parent in parents:
            fields += [
                reach(parent, spelled) for spelled in _spellings(session, source, parent, keys) or [keys]
            ]
    return fields


def _spellings(
    session: Session, source: Source, parent: Field, keys: list[str], above: Sequence[str] = ()
) -> list[list[str]]:
    """Return the ways that records spell a path into a nested value; the contract's own comes first."""
    if not keys:
        return [list(above)]
    paths = []
    for sent in keys_within(session, source, parent, above) or keys[:1]:  # A list has positions.
        if match_key(sent) == match_key(keys[0]):
            paths += _spellings(session, source, parent, keys[1:], [*above, sent])
        elif source.detected["format"] == "xml" and match_key(sent) == match_key(".".join(keys)):
            paths.append([*above, sent])  # The attribute of an element that has text stands beside it.
    return sorted(paths, key=lambda path: (path != [*above, *keys], path))


def _undeclared(session: Session, source: Source, names: list[str], rest: list[int]) -> dict[str, Field]:
    """Return the fields at the indexes `rest` by name. Spellings of one key that agree become one field."""
    spellings: dict[str, list[int]] = {}
    for index in rest:
        key = match_key(source.fields[index].header) if source.is_keyed else names[index]
        spellings.setdefault(key, []).append(index)
    merged = {}
    for group in spellings.values():
        is_one = len(group) == 1 or agree(session, source, group)
        for indexes in [group] if is_one else [[index] for index in group]:
            merged[indexes[0]] = _merged([source.fields[index] for index in indexes])
    return {names[index]: merged[index] for index in sorted(merged)}


def _add_undeclared(
    session: Session,
    source: Source,
    feed: Feed,
    pinned: Schema,
    mapping: ColumnMapping,
    fields: dict[str, Field],
) -> None:
    known = {match_key(name): (name, contract_type(kind)) for name, kind in pinned}
    reached = reached_into(feed)
    hidden = {match_key(source.fields[index].header) for index in mapping.masked.hidden}
    must_look = source.is_typed and feed.new_columns != "ignore"
    looked_at = {name: sent for name, sent in fields.items() if must_look or not sent.header.strip()}
    seen = dict(zip(looked_at, _kinds(session, source, list(looked_at.values())), strict=True))
    names = column_names(list(fields), [*feed.columns, *feed.derive])
    for name, (given, sent) in zip(names, fields.items(), strict=True):
        kinds = seen.get(given, frozenset(["text"]))
        if not kinds and not sent.header.strip():
            continue
        if match_key(sent.header) not in reached:
            mapping.undeclared.append(
                HIDDEN if mapping.masked.hides_headers else sent.header.strip() or given
            )
        elif feed.new_columns != "add":
            continue
        if feed.new_columns == "ignore" or match_key(sent.header) in hidden:
            continue
        if match_key(name) in known:
            name, kind = known[match_key(name)]
            mapping.added.append(Binding(name, Column(type=kind), sent))
        elif kinds:
            mapping.added.append(Binding(name, Column(type=_common_type(kinds)), sent, kinds=kinds))


def share_added(mappings: Sequence[ColumnMapping]) -> list[ColumnMapping]:
    """Return the mappings of one batch's files, each with the undeclared columns of all, in one type each."""
    if len(mappings) == 1:
        return list(mappings)
    by_key = [{match_key(binding.name): binding for binding in mapping.added} for mapping in mappings]
    found: dict[str, list[Binding]] = {}
    for bindings in by_key:
        for key, binding in bindings.items():
            found.setdefault(key, []).append(binding)
    shared = {key: _shared(bindings) for key, bindings in found.items()}
    return [
        replace(
            mapping,
            added=[
                replace(shared[key], field=own[key].field) if key in own else shared[key] for key in shared
            ],
        )
        for mapping, own in zip(mappings, by_key, strict=True)
    ]


def _shared(bindings: Sequence[Binding]) -> Binding:
    """Return a binding with no field, whose type holds the values of all of these."""
    first = bindings[0]
    if not first.kinds:
        return replace(first, field=None)
    kind = _common_type(frozenset().union(*(binding.kinds for binding in bindings)))
    is_json = (
        binding.column.type == "json" or (binding.field and binding.field.json) for binding in bindings
    )
    return Binding(first.name, Column(type="text" if kind == "json" and not all(is_json) else kind), None)


def _kinds(session: Session, source: Source, fields: Sequence[Field]) -> list[frozenset[str]]:
    """Return the kinds of value that each field has."""
    if not fields:
        return []
    kinds, texts = (", ".join(getattr(sent, part) for sent in fields) for part in ("kind", "text"))
    kinds_by_place = session.rows(rf"""
        SELECT place, list(DISTINCT CASE
            WHEN kind = 'exact' OR (kind = 'int' AND try_cast(text AS BIGINT) IS NULL) THEN 'text'
            WHEN kind = 'int' AND try_cast(text AS BIGINT) NOT BETWEEN -{_EXACT} AND {_EXACT} THEN 'long'
            WHEN kind LIKE 'time%' AND regexp_matches(text, '\.\d{{7}}') THEN 'text'
            ELSE kind END)
        FROM (SELECT unnest(range({len(fields)})) AS place,
                     unnest([{kinds}]) AS kind, unnest([{texts}]) AS text
              FROM ({source.rows}))
        WHERE text IS NOT NULL GROUP BY place""")
    seen = dict(kinds_by_place)
    return [frozenset(seen.get(place, ())) for place in range(len(fields))]


def _common_type(kinds: frozenset[str]) -> str:
    if kinds <= {"int", "long"}:
        return "int"
    if len(kinds) == 1:
        return next(iter(kinds))
    if kinds == {"int", "float"}:
        return "float"
    return "timestamp" if kinds == {"date", "timestamp"} else "json" if "json" in kinds else "text"
