"""The aggregates of `control.totals`, computed exactly over all the records that were received."""

import copy
from typing import NamedTuple

from lakegate.checks import BATCH
from lakegate.engine import QueryError, Session, ident, syntax
from lakegate.engine.types import is_float, type_id
from lakegate.gate.files import Files
from lakegate.gate.repair import REPAIRED, before_blanking
from lakegate.gate.typed_rows import ROWS, TypedRows
from lakegate.project import Feed

_WIDEST = 38
_ROOM_TO_ADD = 9
"""The digits that are left free for a sum to grow into."""


class Aggregate(NamedTuple):
    text: str | None
    sql_type: str


def measure(sql: str, feed: Feed, files: Files, rows: TypedRows) -> Aggregate:
    """Return an aggregate of these files' records. Raises QueryError if it cannot be computed."""
    session, received = rows.session, _received(feed, files, rows)
    used = columns_in(sql)
    exact = [
        f"{_as_decimal(session, received, name, kind, name in feed.derive)} AS {ident(name)}"
        for name, kind in rows.schema
        if name.lower() in used and (is_float(kind) or type_id(kind) == "decimal")
    ]
    if not exact:
        return evaluate(session, sql, received)
    try:
        return evaluate(session, sql, f"SELECT * REPLACE ({', '.join(exact)}) FROM ({received})")
    except QueryError:  # A product of long fractions fits no decimal.
        return evaluate(session, sql, received)


def evaluate(session: Session, sql: str, select: str) -> Aggregate:
    """Return an aggregate of the rows of `select`. Its sums are decimal, and 0 if they have no values."""
    tree = copy.deepcopy(syntax.expression(sql))
    for call in [node for node in syntax.walk(tree) if node.get("function_name") in ("sum", "avg")]:
        for argument in call["arguments"]:
            term = syntax.render(argument["expression"])
            [(_, kind)] = session.schema(f"SELECT {term} FROM ({select})")
            if is_float(kind):  # Floats would add up differently from run to run.
                argument["expression"] = syntax.expression(f"{_without_noise(term)}::DECIMAL({_WIDEST},15)")
        if call["function_name"] == "sum":
            or_zero = syntax.expression(f"coalesce({syntax.render(call)}, 0)")
            call.clear()
            call.update(or_zero)
    value = f"SELECT {syntax.render(tree)} AS value FROM ({select})"
    rounded = _without_noise("try_cast(value::VARCHAR AS DOUBLE)")
    text = f"if(typeof(value) = 'DOUBLE', {rounded}, value::VARCHAR)"
    return Aggregate(*session.row(f"SELECT {text}, typeof(value) FROM ({value})"))


def columns_in(sql: str) -> set[str]:
    """Return the names that an expression refers to, in lower case."""
    references = (node for node in syntax.walk(syntax.expression(sql)) if node.get("class") == "COLUMN_REF")
    return {name.lower() for node in references for name in node["column_names"]}


def _received(feed: Feed, files: Files, rows: TypedRows) -> str:
    """Return a SELECT of the files' records, with every value that could be typed, valid or not."""
    received = f"FROM {ROWS if rows.quarantined else BATCH} WHERE {files.condition}"
    blanked = {
        ident(name): before_blanking(index)
        for index, (name, column) in enumerate(feed.columns.items())
        if column.on_invalid == "blank"
    }
    if not (blanked and any(file.loaded.has_odd_records for file in files)):
        return received
    restored = ", ".join(f"coalesce({name}, {before}) AS {name}" for name, before in blanked.items())
    values = f"SELECT _line, {', '.join(blanked.values())} FROM {REPAIRED} WHERE {files.condition}"
    return f"SELECT * REPLACE ({restored}) FROM ({received}) LEFT JOIN ({values}) USING (_line)"


def _as_decimal(session: Session, select: str, name: str, sql_type: str, is_derived: bool) -> str:
    """Return SQL for a column as the widest decimal. A float becomes the digits that were sent for it."""
    column = ident(name)
    if not is_float(sql_type):
        return f"{column}::DECIMAL({_WIDEST},{sql_type.rpartition(',')[2]}"
    number = f"nullif({column}, 'NaN')"
    text = _without_noise(number) if is_derived else f"{number}::VARCHAR"
    exponent = "coalesce(try_cast(regexp_extract(text, 'e(.*)', 1) AS INT), 0)"
    places, whole_digits = session.row(rf"""
        SELECT max(strlen(regexp_extract(text, '\.(\d*)', 1)) - {exponent}),
               max(strlen(regexp_extract(text, '\d+')) + {exponent})
        FROM (SELECT {text} AS text FROM ({select}))""")
    scale = max(0, min(places or 0, _WIDEST - _ROOM_TO_ADD - max(whole_digits or 0, 0)))
    return f"{text}::DECIMAL({_WIDEST},{scale})"


def _without_noise(number: str) -> str:
    """Return SQL for a computed float as text, to the 15 digits that binary rounding leaves intact."""
    return f"printf('%.15g', {number})"
