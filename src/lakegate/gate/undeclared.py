"""Naming and typing the columns that a delivery has and its contract does not declare."""

from collections.abc import Sequence
from dataclasses import replace

from lakegate.engine import Session
from lakegate.gate.bindings import Binding, ColumnMapping, merged_field
from lakegate.gate.claims import agree
from lakegate.project import Column, Feed
from lakegate.project.fields import contract_type
from lakegate.readers import Field, Source, column_names, match_key
from lakegate.readers.source import reached_into
from lakegate.units import Schema
from lakegate.units.hidden import HIDDEN

_EXACT = 2**53
"""A float would round a whole number past this."""


def undeclared_fields(
    session: Session, source: Source, names: list[str], rest: list[int]
) -> dict[str, Field]:
    """Return the fields at the indexes `rest` by name. Spellings of one key that agree become one field."""
    spellings: dict[str, list[int]] = {}
    for index in rest:
        key = match_key(source.fields[index].header) if source.is_keyed else names[index]
        spellings.setdefault(key, []).append(index)
    merged = {}
    for group in spellings.values():
        is_one = len(group) == 1 or agree(session, source, group)
        for indexes in [group] if is_one else [[index] for index in group]:
            merged[indexes[0]] = merged_field([source.fields[index] for index in indexes])
    return {names[index]: merged[index] for index in sorted(merged)}


def add_undeclared(
    session: Session,
    source: Source,
    feed: Feed,
    pinned: Schema,
    mapping: ColumnMapping,
    fields: dict[str, Field],
) -> None:
    """Note these fields in the mapping, and add those that the feed takes, each with its type."""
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
