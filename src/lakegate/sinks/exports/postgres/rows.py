"""The fewest rows to delete and to send, so that a table in the database equals the lake's."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lakegate.catalog import LakeState
from lakegate.catalog.spans import changes_since
from lakegate.engine import Session, ident, idents, literal
from lakegate.sinks.exports.postgres.columns import Column
from lakegate.units import Shape, Table, Unit, new_id


@dataclass
class RowChanges:
    """Each query is DuckDB's, and has the lake's names and types."""

    deletes_all: bool = False
    deleted: list[tuple[list[Column], str]] = field(default_factory=list)
    """Columns, and a query for those of their values whose rows go."""
    sent: list[str] = field(default_factory=list)


def all_rows(session: Session, table: Table) -> RowChanges:
    return RowChanges(deletes_all=True, sent=[session.scan(table)] if table.units else [])


def changed_rows(
    session: Session, state: LakeState, name: str, shape: Shape, columns: Sequence[Column], since: int
) -> RowChanges:
    """Return the changes after a commit: new units, else changed keys, else whole partitions."""
    entered, left = (Table(name, shape, tuple(units)) for units in changes_since(state, name, since))
    touched = {*entered.partitions, *left.partitions}
    if not (left.units or shape.key):
        return RowChanges(sent=[session.scan(entered)] if entered.units else [])
    new = Table(name, shape, tuple(state.units(name, touched)))
    entered_ids = {unit.id for unit in entered.units}
    old = Table(name, shape, (*(unit for unit in new.units if unit.id not in entered_ids), *left.units))
    by_key = {
        partition
        for partition in old.partitions.keys() & new.partitions.keys()
        if shape.key and all(_is_stored(session, unit) for unit in left.partitions.get(partition, ()))
    }
    replaced = {partition for partition in left.partitions if partition not in by_key}
    by_source = {column.source: column for column in columns}
    changes = RowChanges()
    if replaced and not shape.partition_by:
        changes.deletes_all = True
    elif replaced:
        column = by_source[shape.partition_by or ""]
        values = ", ".join(f"({literal(partition)})" for partition in replaced)
        select = (
            f"SELECT value::{column.source_type} AS {ident(column.source)} FROM (VALUES {values}) t(value)"
        )
        if _may_share_a_value(column, replaced):
            return all_rows(session, state.table(name, shape))
        changes.deleted.append(([column], select))
    whole = (*new.units_of(replaced), *entered.units_of(touched - replaced - by_key))
    changes.sent += [session.scan(Table(name, shape, whole))] if whole else []
    if by_key:
        key = [by_source[source] for source in dict.fromkeys(filter(None, [*shape.key, shape.partition_by]))]
        keys = _changed_keys(session, key, old.only(by_key), new.only(by_key))
        matches = (f"{part.sent('new.')} IS NOT DISTINCT FROM {part.sent('changed.')}" for part in key)
        changes.deleted.append((key, f"FROM {keys}"))
        changes.sent.append(
            f"FROM ({session.scan(new.only(by_key))}) new SEMI JOIN {keys} changed ON {' AND '.join(matches)}"
        )
    return changes


def _is_stored(session: Session, unit: Unit) -> bool:
    """`gc` may have deleted it while the export was behind."""
    return not session.storage.inspect(unit.file.location, unit.file, deep=False)


def _may_share_a_value(column: Column, partitions: set[str | None]) -> bool:
    """Whether one of these partitions may have the same value in the database as another."""
    if column.type.name == "text":
        return any({"\0", "\ufffd"}.intersection(partition or "") for partition in partitions)
    if column.type.name in ("real", "double precision"):
        return not partitions.isdisjoint(["0", "-0"])
    return column.type.altered_sql is not None


def _changed_keys(session: Session, key: Sequence[Column], old: Table, new: Table) -> str:
    """Create a table of the keys whose rows differ, and return its name."""
    old_ids = {unit.id for unit in old.units}
    layers = [unit for unit in new.units if unit.id not in old_ids]
    if len(old.units) + len(layers) == len(new.units) and all(unit.kind == "changes" for unit in layers):
        rows = session.stack([(unit.file, unit.schema) for unit in layers], new.shape.schema)
    else:
        before, after = f"(FROM ({session.scan(old)}))", f"(FROM ({session.scan(new)}))"
        rows = f"({before} EXCEPT ALL {after}) UNION ALL ({after} EXCEPT ALL {before})"
    name = ident(f"_lg_keys_{new_id()}")
    session.rows(
        f"CREATE TABLE {name} AS SELECT DISTINCT {idents(part.source for part in key)} FROM ({rows})"
    )
    return name
