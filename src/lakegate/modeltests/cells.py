"""A test's text as typed rows."""

from lakegate.engine import Session, ident, literal, typed_nulls
from lakegate.engine.types import is_float, is_numeric
from lakegate.modeltests.cases import Sheet
from lakegate.units import Schema

_GUESSES = ("BIGINT", "DOUBLE", "DATE", "TIMESTAMP", "VARCHAR")


def typed_select(session: Session, sheet: Sheet, schema: Schema) -> str:
    """Return the sheet's rows as `schema`, with NULL in the columns that it leaves out."""
    positions = {name.lower(): index for index, name in enumerate(sheet.columns)}
    columns = []
    for name, sql_type in schema:
        index = positions.get(name.lower())
        if index is not None and (bad := _misfit(session, sheet, index, sql_type)) is not None:
            raise sheet.error(f"`{bad}` does not fit `{name}`, which is {sql_type}")
        columns.append(f"{'NULL' if index is None else f'c{index}'}::{sql_type} AS {ident(name)}")
    return f"SELECT {', '.join(columns)} FROM ({_as_text(sheet)})"


def guessed_schema(session: Session, sheet: Sheet) -> Schema:
    """Guess types from the cells, for a table whose columns are known only once it has data."""
    return tuple(
        (name, next(sql_type for sql_type in _GUESSES if _misfit(session, sheet, index, sql_type) is None))
        for index, name in enumerate(sheet.columns)
    )


def _misfit(session: Session, sheet: Sheet, index: int, sql_type: str) -> str | None:
    """Return a cell that the type cannot hold, if any. A cast alone would turn 2.6 into 3."""
    cell = f"c{index}"
    is_exact_number = is_numeric(sql_type) and not is_float(sql_type)
    wide = "DOUBLE" if is_exact_number else "TIMESTAMP" if sql_type == "DATE" else None
    loses_digits = (
        f"try_cast({cell} AS {sql_type})::{wide} <> try_cast({cell} AS {wide})" if wide else "false"
    )
    is_bad = f"{cell} IS NOT NULL AND (try_cast({cell} AS {sql_type}) IS NULL OR {loses_digits})"
    bad: str | None = session.row(f"SELECT min({cell}) FROM ({_as_text(sheet)}) WHERE {is_bad}")[0]
    return bad


def _as_text(sheet: Sheet) -> str:
    names = [f"c{index}" for index in range(len(sheet.columns))]
    if not sheet.rows:
        return typed_nulls(tuple((name, "VARCHAR") for name in names))
    rows = ", ".join(f"({', '.join(f'{literal(cell)}::VARCHAR' for cell in row)})" for row in sheet.rows)
    return f"FROM (VALUES {rows}) sheet({', '.join(names)})"
