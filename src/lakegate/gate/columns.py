"""Finding which of a delivery's fields feeds each declared column."""

from collections.abc import Sequence

from lakegate.engine import Session
from lakegate.gate.bindings import Binding, ColumnMapping, merged_field
from lakegate.gate.claims import agree, of_one_meaning, ranked_claims
from lakegate.gate.masked_fields import find_masked_fields
from lakegate.gate.undeclared import add_undeclared, undeclared_fields
from lakegate.project import Feed
from lakegate.readers import Field, Source, column_names, keys_within, match_key, reach
from lakegate.readers.names import leads_into, signs
from lakegate.units import Schema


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
            Binding(name, column, merged_field(fields) if fields else None, feed.is_required(name))
        )
    rest = [index for index in range(len(names)) if index not in used]
    if feed.masked:
        bound = {binding.name: binding.field for binding in mapping.declared}
        claimed = [index for name in feed.masked for _, index in claims.get(name, ())]
        mapping.masked = find_masked_fields(session, source, feed, bound, claimed, rest)
    add_undeclared(session, source, feed, pinned, mapping, undeclared_fields(session, source, names, rest))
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
