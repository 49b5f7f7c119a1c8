"""How a column's cells leave the engine: as plain numbers and texts of bounded length."""

from lakegate.engine import ident
from lakegate.engine.types import is_date_or_timestamp, is_numeric, type_id

DAY = 86_400
"""Times leave it as seconds."""
LONGEST = 200
"""A longer text is cut here, and followed by its hash, a space and its length."""


def kind_of(sql_type: str) -> str:
    if is_numeric(sql_type):
        return "number"
    if is_date_or_timestamp(sql_type):
        return "time"
    return "text" if sql_type in ("VARCHAR", "BOOLEAN") else "other"


def fetched(name: str, sql_type: str) -> str:
    """Return SQL for a column as an integer, a double, seconds since 1970 or a text."""
    column, kind = ident(name), kind_of(sql_type)
    if kind == "time":
        return f"epoch({column})"
    if kind == "number":
        return f"{column}::DOUBLE" if type_id(sql_type) == "decimal" else column
    text = column if sql_type == "VARCHAR" else f"{column}::VARCHAR"
    cut = f"concat(left({text}, {LONGEST}), hash({text}), ' ', length({text}))"
    return f"CASE WHEN length({text}) > {LONGEST} THEN {cut} ELSE {text} END"


def full_length(text: str) -> int:
    return int(text.rpartition(" ")[2]) if len(text) > LONGEST else len(text)


def as_number(column: str) -> str:
    return f"try_cast({column} AS DOUBLE)"
