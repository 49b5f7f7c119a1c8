"""Choosing column types that come back from Parquet as they went in."""

import re

from lakegate.engine.session import Session
from lakegate.engine.text import ident
from lakegate.units import Schema

_REPLACEMENTS = {
    "HUGEINT": "DECIMAL(38,0)",  # Parquet would store a double, and lose digits.
    "UHUGEINT": "DECIMAL(38,0)",
    "BIGNUM": "DECIMAL(38,0)",
    '"NULL"': "VARCHAR",
    "BIT": "VARCHAR",
    "TIMESTAMP_S": "TIMESTAMP",
    "TIMESTAMP_MS": "TIMESTAMP",
}
# A type is followed by a bracket, a comma or the end; a struct's field name never is.
_TYPES = re.compile(
    r"""ENUM\((?:'(?:[^']|'')*'|, )*\)|\[\d+\]|(?:"(?:[^"]|"")*"|\w+)(?=$|[,)\[])|"(?:[^"]|"")*\""""
)


def storable_type(kind: str) -> str:
    def replace(found: re.Match[str]) -> str:
        if found[0].startswith("ENUM("):
            return "VARCHAR"
        return "[]" if found[0].startswith("[") else _REPLACEMENTS.get(found[0], found[0])

    return _TYPES.sub(replace, kind)


def storable_select(session: Session, select: str) -> tuple[str, Schema]:
    """`select` with its columns cast to storable types, and those types."""
    given = session.schema(select)
    schema = tuple((name, storable_type(kind)) for name, kind in given)
    return (select if schema == given else _cast_to(schema, select)), schema


def _cast_to(schema: Schema, select: str) -> str:
    columns = ", ".join(f"{ident(name)}::{kind} AS {ident(name)}" for name, kind in schema)
    return f"SELECT {columns} FROM ({select})"
