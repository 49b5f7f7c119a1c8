"""Finding the records of an opened file that have an erased value."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from lakegate.checks import BATCH
from lakegate.engine import Session, ident, literal
from lakegate.gate.bindings import Binding, ColumnMapping
from lakegate.gate.cells import Cell
from lakegate.gate.load import load
from lakegate.gate.plain_pass import PlainPass
from lakegate.gate.typed_rows import TypedRows, drop_quarantined
from lakegate.project import Column, Feed
from lakegate.readers import FAULT, PADDING, Source, match_key
from lakegate.units import new_id
from lakegate.units.erasures import HASH_LENGTH, ErasedValues

_TYPING = {"type", "formats", "map"}


def erased_lines(
    session: Session,
    source: Source,
    mapping: ColumnMapping,
    feed: Feed,
    by_column: Mapping[str, ErasedValues],
    table_columns: Collection[str],
) -> set[int]:
    """Return the lines of the records with a value, as sent or as typed, and of malformed ones with it."""
    lines: set[int] = set()
    malformed = session.rows(
        f"SELECT _line, _record FROM ({source.records}) SEMI JOIN "
        f"(SELECT _line FROM ({source.rows}) WHERE {FAULT} IS NOT NULL) USING (_line)"
    )
    for column, values in by_column.items():
        bindings = _bindings(source, mapping, column) or _strays(source, mapping, feed, column, table_columns)
        lines |= lines_with(
            session, source, [binding.field.text for binding in bindings if binding.field], values
        )
        for binding in bindings:
            if binding.column.type != "text" or binding.column.map:
                lines |= _typed_lines(session, source, binding, feed, values)
        lines |= {line for line, record in malformed if values.are_in(record or "")}
    return lines


def lines_with(session: Session, source: Source, cells: list[str], values: ErasedValues) -> set[int]:
    """Return the lines in which any of these cells is one of the values."""
    return _lines(session, source.rows, [f"trim({cell}, {literal(PADDING)})" for cell in cells], values)


def _bindings(source: Source, mapping: ColumnMapping, column: str) -> list[Binding]:
    """Return what stands for a column in this file."""
    key, bound = match_key(column), [binding for binding in mapping.declared + mapping.added if binding.field]
    own = [binding for binding in bound if key in map(match_key, (binding.name, *binding.column.aliases))]
    keys = {key, *(match_key(alias) for binding in own for alias in binding.column.aliases)}
    return [*own, *(binding for binding in _undeclared(source, mapping) if match_key(binding.name) in keys)]


def _strays(
    source: Source, mapping: ColumnMapping, feed: Feed, column: str, table_columns: Collection[str]
) -> list[Binding]:
    """Return the fields that may be a declared column under another name, in a file that lacks it."""
    if column not in feed.columns or (feed.new_columns == "ignore" and not feed.is_required(column)):
        return []
    known = set(map(match_key, table_columns))
    return [binding for binding in _undeclared(source, mapping) if match_key(binding.name) not in known]


def _undeclared(source: Source, mapping: ColumnMapping) -> list[Binding]:
    declared = {binding.field.header for binding in mapping.declared if binding.field}
    return [Binding(field.header, Column(), field) for field in source.fields if field.header not in declared]


def _typed_lines(
    session: Session, source: Source, binding: Binding, feed: Feed, values: ErasedValues
) -> set[int]:
    """No rule applies, so a record counts even if the gate would turn it away."""
    column = Column.model_construct(**{name: getattr(binding.column, name) for name in _TYPING})
    plain = replace(binding, name="value", column=column, is_required=False)
    schema = (("value", column.sql_type),)
    drop_quarantined(session)
    load(
        TypedRows(session, schema),
        PlainPass(source, [Cell(0, plain, source, feed.read)], [], "", schema),
        None,
    )
    return _lines(session, f"FROM {BATCH}", ["value::VARCHAR"], values)


def _lines(session: Session, rows: str, cells: list[str], values: ErasedValues) -> set[int]:
    if not cells:
        return set()
    hashes = ident(f"_lg_erased_{new_id()}")
    session.rows(f"CREATE TABLE {hashes} AS SELECT unnest(?::VARCHAR[]) AS hash", [list(values.hashes)])
    tests = (
        f"left(sha256({literal(values.key)} || {cell}), {HASH_LENGTH}) IN (FROM {hashes})" for cell in cells
    )
    return {line for (line,) in session.rows(f"SELECT _line FROM ({rows}) WHERE {' OR '.join(tests)}")}
