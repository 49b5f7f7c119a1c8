"""A table as plain Parquet files, of types that Delta and Iceberg both have."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from lakegate.engine import Session, ident, typed_nulls
from lakegate.units import DataFile, Schema, Table, Unit, digest

_SHARED = {"boolean", "tinyint", "smallint", "integer", "bigint", "float", "double", "decimal", "blob"}
_SHARED |= {"date", "timestamp", "timestamp with time zone"}
_NEAREST = {
    "utinyint": "SMALLINT",
    "usmallint": "INTEGER",
    "uinteger": "BIGINT",
    "ubigint": "DECIMAL(20,0)",
    "timestamp_ns": "TIMESTAMP",
}


@dataclass(frozen=True)
class PortableTable:
    name: str
    schema: Any
    """A `pyarrow.Schema`."""
    files: tuple[DataFile, ...]
    """All in the table's own folder. A file may lack columns that were added after it."""
    copies: Mapping[str, DataFile]
    """Those of the files that were written for the export, by a fingerprint of what they hold."""


def to_portable(session: Session, table: Table, earlier: Mapping[str, DataFile]) -> PortableTable:
    """Return the units' own files where a reader can use them, and else copies, reusing `earlier` ones."""
    schema = tuple(
        (name, _portable_type(session.connection.sqltype(kind))) for name, kind in table.shape.schema
    )
    originals, copies = [], {}
    for units in _readable_alone(table):
        if _fill_one_file(units) and all(_can_point_at(unit, schema) for unit in units):
            originals.append(units[0].file.stored)
            continue
        key = digest(sorted(unit.id for unit in units), schema)
        copy = earlier.get(key)
        if copy is None or session.storage.inspect(copy.location, copy, deep=False):
            copy = _copy(session, Table(table.name, table.shape, tuple(units)), schema)
        copies[key] = copy
    files = tuple(file for file in (*originals, *copies.values()) if file.rows)
    return PortableTable(table.name, session.arrow(typed_nulls(schema)).schema, files, copies)


def folder(table: str) -> str:
    return f"data/{table}"


def _readable_alone(table: Table) -> Iterator[list[Unit]]:
    """Yield each unit alone, but changes with the checkpoint beneath them, and a pack's units together."""
    by_pack: dict[DataFile, list[Unit]] = {}
    for units in table.partitions.values():
        if any(unit.kind == "changes" for unit in units):
            yield units
            continue
        for unit in units:
            if unit.file.rows and unit.file.packed:
                by_pack.setdefault(unit.file.stored, []).append(unit)
            elif unit.file.rows:
                yield [unit]
    yield from by_pack.values()


def _fill_one_file(units: list[Unit]) -> bool:
    """Whether the units have all the rows of one stored file, each once, and no other."""
    files, stored = {unit.file for unit in units}, units[0].file.stored
    is_in_one = len(files) == len(units) and all(file.stored == stored for file in files)
    return is_in_one and sum(file.rows for file in files) == stored.rows


def _can_point_at(unit: Unit, schema: Schema) -> bool:
    is_inside = unit.file.location.startswith(f"{folder(unit.dataset)}/")
    return is_inside and unit.kind != "changes" and set(unit.schema) <= set(schema)


def _copy(session: Session, table: Table, schema: Schema) -> DataFile:
    columns = ", ".join(f"{ident(name)}::{kind} AS {ident(name)}" for name, kind in schema)
    return session.write(f"SELECT {columns} FROM ({session.scan(table)})", table.name)


def _portable_type(kind: Any) -> str:
    if kind.id not in ("list", "struct", "map"):
        return str(kind) if kind.id in _SHARED else _NEAREST.get(kind.id, "VARCHAR")
    inner = [_portable_type(child) for _, child in kind.children]
    if inner == [str(child) for _, child in kind.children]:
        return str(kind)
    if kind.id == "struct":
        fields = (
            f"{ident(name)} {sql_type}" for (name, _), sql_type in zip(kind.children, inner, strict=True)
        )
        return f"STRUCT({', '.join(fields)})"
    return f"{inner[0]}[]" if kind.id == "list" else f"MAP({', '.join(inner)})"
