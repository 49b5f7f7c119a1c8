"""How a model's rows differ from those that a test expects, in any order."""

from collections import Counter
from dataclasses import dataclass

from lakegate.engine import Session, ident
from lakegate.errors import DefinitionError, did_you_mean
from lakegate.models.python import ModelError
from lakegate.modeltests.cases import Sheet
from lakegate.modeltests.cells import typed_select
from lakegate.units import Schema, Table

Row = tuple[str | None, ...]

_DIGITS = {"DOUBLE": 9, "FLOAT": 6}
"""A sum of floats differs in its last digits from run to run."""


@dataclass(frozen=True)
class Difference:
    columns: tuple[str, ...]
    missing: tuple[Row, ...]
    """Expected, but not built."""
    unexpected: tuple[Row, ...]
    matching: int


def compare(session: Session, built: Table, expected: Sheet) -> Difference | None:
    """Only the columns that the test names are compared."""
    types = {name.lower(): kind for name, kind in built.shape.schema}
    for name in expected.columns:
        if types and name.lower() not in types:
            raise ModelError(f"{built.name} has no column `{name}`.{did_you_mean(name, types)}")
    schema = tuple((name, types.get(name.lower(), "VARCHAR")) for name in expected.columns)
    try:
        wanted = _counted(session, typed_select(session, expected, schema), schema)
    except DefinitionError as error:  # The model's type may be what is wrong, so only this test fails.
        raise ModelError(str(error)) from None
    found = _counted(session, session.scan(built), schema) if types else Counter()
    if wanted == found:
        return None
    missing, unexpected = (tuple(each.elements()) for each in (wanted - found, found - wanted))
    return Difference(expected.columns, missing, unexpected, (wanted & found).total())


def _counted(session: Session, select: str, schema: Schema) -> Counter[Row]:
    cells = (
        f"printf('%.{_DIGITS[kind]}g', {ident(name)} + 0.0)" if kind in _DIGITS else f"{ident(name)}::VARCHAR"
        for name, kind in schema
    )
    return Counter(session.rows(f"SELECT {', '.join(cells)} FROM ({select}) ORDER BY ALL"))
