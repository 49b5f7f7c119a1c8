"""The table comparer, on tables that are written straight to storage."""

from contextlib import closing

import pytest

from lakegate.engine import Engine
from lakegate.engine.compare import diff, has_changed, unequal_rows
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore
from lakegate.units import Shape, Table, Unit, new_id


@pytest.fixture
def session(tmp_path):
    with closing(Engine(Storage(DiskStore(tmp_path), tmp_path))) as engine, engine.session() as session:
        yield session


def table(session, *selects):
    schema = session.schema(selects[0])
    units = (Unit(new_id(), "t", None, "rows", session.write(select, "t"), schema) for select in selects)
    return Table("t", Shape(schema), tuple(units))


@pytest.mark.parametrize("measure", ["{}", "[{}.5::DOUBLE]", "{{'total': {}}}"])
def test_without_a_key_rows_are_paired_by_the_columns_that_hold_no_number(session, measure):
    rows = "SELECT to_days(range::INTEGER) AS wait, {} AS measure FROM range(3)"
    before, after = (table(session, rows.format(measure.format(value))) for value in (1, 2))
    result = diff(session, before, after, ())
    assert (result.added, result.removed, result.changed) == (0, 0, 3)


def test_a_second_unit_with_the_same_bytes_is_a_change(session):
    once, twice = table(session, "SELECT 1 AS n"), table(session, "SELECT 1 AS n", "SELECT 1 AS n")
    assert has_changed(session, once, twice)
    assert diff(session, once, twice, ()).added == 1
    assert unequal_rows(session, once, twice) == {None: 1}


def test_the_same_rows_in_other_units_are_no_change(session):
    apart, together = (
        table(session, "SELECT 1 AS n", "SELECT 2 AS n"),
        table(session, "SELECT unnest([2, 1]) AS n"),
    )
    assert not has_changed(session, apart, together)
    assert diff(session, apart, together, ()).sample == ()
    assert unequal_rows(session, apart, together) == {}
