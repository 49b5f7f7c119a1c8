"""Holding a built model against the rows that a test expects."""

from lakegate.engine import Session, typed_nulls
from lakegate.engine.compare import Difference, compare_selects
from lakegate.errors import DefinitionError, did_you_mean
from lakegate.models.tasks import ModelError
from lakegate.modeltests.cases import Sheet
from lakegate.modeltests.cells import typed_select
from lakegate.units import Table


def compare_with_expected(session: Session, built: Table, expected: Sheet) -> Difference | None:
    """Compare the columns that the test names. Raises ModelError if its cells do not fit the model's."""
    types = {name.lower(): sql_type for name, sql_type in built.shape.schema}
    for name in expected.columns:
        if types and name.lower() not in types:
            raise ModelError(f"{built.name} has no column `{name}`.{did_you_mean(name, types)}")
    schema = tuple((name, types.get(name.lower(), "VARCHAR")) for name in expected.columns)
    try:
        expected_rows = typed_select(session, expected, schema)
    except DefinitionError as error:  # The model's type may be what is wrong, so only this test fails.
        raise ModelError(str(error)) from None
    built_rows = session.scan(built) if types else typed_nulls(schema)
    return compare_selects(session, expected_rows, built_rows, schema)
