"""Writing SQL so that users' text stays text."""

import re
from collections.abc import Iterable

from lakegate.units import Schema


def ident(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def idents(names: Iterable[str]) -> str:
    return ", ".join(map(ident, names))


def literal(text: str | None) -> str:
    if text is None:
        return "NULL"
    if "\0" in text:  # It would end the statement.
        return f"decode(unhex('{text.encode().hex()}'))"
    return "'" + text.replace("'", "''") + "'"


def table_name(name: str) -> str:
    """Return `layer.table`, quoted."""
    return ".".join(map(ident, name.split(".", 1)))


def same_key(names: Iterable[str], left: str, right: str) -> str:
    """Return a join condition under which NULL matches NULL."""
    pairs = (f"{left}.{ident(name)} IS NOT DISTINCT FROM {right}.{ident(name)}" for name in names)
    return " AND ".join(pairs) or "true"


def typed_nulls(schema: Schema) -> str:
    """Return a SELECT of no rows. A table must have a column, so one with none yet shows `_empty`."""
    columns = ", ".join(
        f"NULL::{sql_type} AS {ident(name)}" for name, sql_type in schema or [("_empty", "VARCHAR")]
    )
    return f"SELECT {columns} WHERE false"


def cause(error: BaseException) -> str:
    """Return DuckDB's message on one line, without its echo of SQL that the user did not write."""
    text = re.split(r"\n\s*LINE \d+:", str(error))[0]
    return " ".join(re.sub(r"^[A-Za-z ]+ Error: ", "", text).split())[:500]
