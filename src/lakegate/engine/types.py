"""Questions about a column's type, answered by DuckDB's parser and never by searching the type's name."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from duckdb.sqltypes import DuckDBPyType

from lakegate.engine.session import Session
from lakegate.engine.syntax import parse_type
from lakegate.engine.text import ident
from lakegate.units import Schema

UNTYPED = '"NULL"'
"""The type of a column that holds only nulls."""

_SIGNED = {"tinyint", "smallint", "integer", "bigint", "hugeint"}
_INTEGERS = _SIGNED | {f"u{name}" for name in _SIGNED} | {"bignum"}
_FLOATS = {"float", "double"}
_NUMBERS = _INTEGERS | _FLOATS | {"decimal"}
TIMESTAMPS = {
    "timestamp",
    "timestamp_s",
    "timestamp_ms",
    "timestamp_ns",
    "timestamp with time zone",
    "timestamptz_ns",
}
_STORED_AS = {
    "hugeint": "DECIMAL(38,0)",  # Parquet would store a double, and lose digits.
    "uhugeint": "DECIMAL(38,0)",
    "bignum": "DECIMAL(38,0)",
    "null": "VARCHAR",
    "bit": "VARCHAR",
    "enum": "VARCHAR",
    "timestamp_s": "TIMESTAMP",
    "timestamp_ms": "TIMESTAMP",
}


@lru_cache(maxsize=1024)
def type_id(sql_type: str) -> str:
    """Return DuckDB's name for the type's family, such as `decimal` or `list`. JSON's is `varchar`."""
    parsed = parse_type(sql_type)
    return "unknown" if parsed is None else parsed.id


@lru_cache(maxsize=1024)
def type_ids(sql_type: str) -> frozenset[str]:
    """Return the families of the type and of all that it contains, at any depth."""
    parsed = parse_type(sql_type)
    members = [] if parsed is None else _members(parsed)
    return frozenset([type_id(sql_type)]).union(*(type_ids(str(member)) for _, member in members))


def is_numeric(sql_type: str) -> bool:
    return type_id(sql_type) in _NUMBERS


def holds_numbers(sql_type: str) -> bool:
    """Whether the type is numeric, or is a list, struct or other container of a type that is."""
    parsed = parse_type(sql_type)
    members = [] if parsed is None else _members(parsed)
    return is_numeric(sql_type) or any(holds_numbers(str(member)) for _, member in members)


def is_float(sql_type: str) -> bool:
    return type_id(sql_type) in _FLOATS


def is_timestamp(sql_type: str) -> bool:
    return type_id(sql_type) in TIMESTAMPS


def is_date_or_timestamp(sql_type: str) -> bool:
    return type_id(sql_type) == "date" or is_timestamp(sql_type)


@lru_cache(maxsize=1024)
def storable_type(sql_type: str) -> str:
    """Return the nearest type that comes back from Parquet as it went in."""
    return replace_types(sql_type, _STORED_AS)


def single_precision(sql_type: str) -> str:
    """Return the type with FLOAT for each DOUBLE in it, at any depth."""
    return replace_types(sql_type, {"double": "FLOAT"})


def replace_types(sql_type: str, by_family: Mapping[str, str]) -> str:
    """Return the type with each scalar of these families replaced, at any depth."""
    return _rewrite(sql_type, lambda scalar: by_family.get(scalar.id, str(scalar)))


def storable_select(session: Session, select: str) -> tuple[str, Schema]:
    """Return `select` with its columns cast to storable types, and those types."""
    given = session.schema(select)
    schema = tuple((name, storable_type(sql_type)) for name, sql_type in given)
    return select if schema == given else cast_to(schema, select), schema


def cast_to(schema: Schema, select: str) -> str:
    columns = ", ".join(f"{ident(name)}::{sql_type} AS {ident(name)}" for name, sql_type in schema)
    return f"SELECT {columns} FROM ({select})"


def _rewrite(sql_type: str, replace: Callable[[DuckDBPyType], str]) -> str:
    """Return the type with its scalars replaced and its arrays made lists, as DuckDB spells it."""
    parsed = parse_type(sql_type)
    return sql_type if parsed is None else str(parse_type(_spell(parsed, replace)))


def _spell(parsed: DuckDBPyType, replace: Callable[[DuckDBPyType], str]) -> str:
    members = [(name, _spell(member, replace)) for name, member in _members(parsed)]
    if not members:
        return replace(parsed)
    if parsed.id in ("list", "array"):
        return f"{members[0][1]}[]"
    if parsed.id in ("map", "tuple"):
        return f"{parsed.id}({', '.join(member for _, member in members)})"
    return f"{parsed.id}({', '.join(f'{ident(name)} {member}' for name, member in members)})"


def _members(parsed: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    """Return the names and types that a container holds, without an array's size or a union's tag."""
    if parsed.id not in ("list", "array", "map", "tuple", "struct", "union"):
        return []
    children = parsed.children[1:] if parsed.id == "union" else parsed.children
    return [(name, child) for name, child in children if isinstance(child, DuckDBPyType)]
