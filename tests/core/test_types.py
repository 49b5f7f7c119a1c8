"""Questions about column types. A storable type's text is part of a model's recipe, so it must not change."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lakegate.engine import types


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("HUGEINT", "DECIMAL(38,0)"),
        ('"NULL"', "VARCHAR"),
        ("ENUM('a)', 'it''s')", "VARCHAR"),
        ("TIMESTAMP_MS[2][3]", "TIMESTAMP[][]"),
        ("JSON", "JSON"),
        ("MAP(BIT, JSON[2])", "MAP(VARCHAR, JSON[])"),
        ("TUPLE(INTEGER, BIGNUM)", "TUPLE(INTEGER, DECIMAL(38,0))"),
        ('UNION(a BIT, "b c" DATE)', 'UNION(a VARCHAR, "b c" DATE)'),
        (
            'STRUCT("BIT" BIT, "a[3]" "NULL"[], "x""y" JSON)',
            'STRUCT("BIT" VARCHAR, "a[3]" VARCHAR[], "x""y" JSON)',
        ),
        ('STRUCT("NULL" DATE)', 'STRUCT("NULL" DATE)'),
        ("STRUCT", "STRUCT"),
        ("TUPLE", "TUPLE"),
        ("AGGREGATE_STATE", "AGGREGATE_STATE"),
    ],
)
def test_storable_type(given, stored):
    assert types.storable_type(given) == stored


@pytest.mark.parametrize("sql_type", ["UTINYINT", "INTEGER", "HUGEINT", "DECIMAL(9,2)", "FLOAT", "DOUBLE"])
def test_numbers_are_numeric(sql_type):
    assert types.is_numeric(sql_type)


@pytest.mark.parametrize(
    "sql_type", ["INTERVAL", "INTEGER[]", 'STRUCT("POINT" DATE)', "JSON", '"NULL"', "TUPLE"]
)
def test_a_type_whose_name_only_resembles_a_number_is_not_numeric(sql_type):
    assert not types.is_numeric(sql_type)


def test_dates_and_timestamps_are_told_from_lists_of_them():
    times = ["DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_NS", "TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS"]
    assert all(map(types.is_date_or_timestamp, times))
    assert not any(map(types.is_date_or_timestamp, ["DATE[]", "TIMESTAMP[]", "TIME"]))


def test_single_precision_leaves_field_names_alone():
    assert types.single_precision('STRUCT("a DOUBLE b" DOUBLE[])') == 'STRUCT("a DOUBLE b" FLOAT[])'


def test_threads_may_ask_at_once():
    with ThreadPoolExecutor(8) as pool:
        stored = list(
            pool.map(types.storable_type, [f"STRUCT(c{size} BIT[{size}])" for size in range(1, 200)])
        )
    assert stored == [f"STRUCT(c{size} VARCHAR[])" for size in range(1, 200)]
