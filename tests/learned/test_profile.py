import json
import math

import pytest

ODD = """
    SELECT ['nan', 'inf', '-inf', '1.7e308', '-1.7e308', '5e-324', '0'][i % 7 + 1]::DOUBLE AS x,
           170141183460469231731687303715884105727 - i AS huge, 9223372036854775807 AS edge,
           NULL::INT AS nothing, ['infinity', '-infinity', '0001-01-01', '9999-12-31'][i % 4 + 1]::DATE AS d,
           'infinity'::TIMESTAMPTZ AS never, '{"a": 1}'::JSON AS j, [i, NULL] AS l, {'a': i} AS s,
           '\\xFF'::BLOB AS b, repeat('é', 3000) || i AS "it's ""{long}\"\"", chr(0) AS c, '' AS t,
           ['nan', 'inf', '1e999'][i % 3 + 1] AS n, i % 2 = 0 AS y, 'nan'::FLOAT AS f, TIME '10:00' AS k
    FROM range(ROWS) r(i)"""


@pytest.fixture
def measure(timeline):
    return lambda select, **feed: timeline(**feed).profiled(select, 0).profile


def test_a_small_delivery_is_measured_exactly(measure):
    profile = measure(
        """FROM (VALUES ('a', 10, '7', DATE '1970-01-02'), ('a', 10, '7', DATE '1970-01-02'),
                        ('bcd', -1000, '8', NULL), (NULL, 0, '9', DATE '1970-01-03')) v(t, x, digits, d)"""
    )
    text, number, digits, day = profile["columns"].values()
    assert (profile["rows"], profile["duplicates"]) == (4, 0.25)
    assert (text["nulls"], text["distinct"], text["top"], text["length"]) == (
        0.25,
        2,
        {"a": 2, "bcd": 1},
        1.6667,
    )
    assert (number["min"], number["max"], number["zeros"], number["negatives"]) == (-1000, 10, 0.25, 0.25)
    assert math.exp(number["size"]) == pytest.approx(100_000 ** (1 / 3), rel=1e-4)
    assert (digits["numeric"], digits["max"]) == (1, 9)
    assert (day["min"], day["max"]) == (86_400, 172_800)


@pytest.mark.parametrize("rows", [0, 1, 30, pytest.param(9000, marks=pytest.mark.slow)])
def test_odd_data_gives_plain_json(measure, rows):
    profile = measure(ODD.replace("ROWS", str(rows)))
    assert profile["rows"] == rows
    assert json.loads(json.dumps(profile, allow_nan=False)) == profile


def test_the_order_of_rows_makes_no_difference(measure):
    rows = "SELECT 'k' || i AS k, noise(i, 1) AS x, (i % 9)::VARCHAR AS c FROM range(20000) r(i)"
    assert measure(rows) == measure(f"{rows} ORDER BY x")


def test_a_sample_hides_no_extreme_null_or_repeat(measure):
    rows = """SELECT 'k' || i AS k, CASE i WHEN 31337 THEN 1e9 WHEN 9 THEN NULL ELSE i END AS x
              FROM range(40000) r(i)"""
    profile = measure(f"{rows} UNION ALL {rows} WHERE i >= 30000")
    assert profile["sampled"] < 10_000
    assert (profile["columns"]["x"]["max"], profile["columns"]["x"]["nulls"]) == (1e9, 1 / 50_000)
    assert profile["duplicates"] == pytest.approx(0.2, abs=0.02)


def test_a_large_delivery_of_few_kinds_of_row_keeps_its_proportions(measure):
    stats = measure("SELECT ['a', 'a', 'a', 'b'][i % 4 + 1] AS c FROM range(50000) r(i)")["columns"]["c"]
    assert stats["top"]["a"] / stats["seen"] == pytest.approx(0.75, abs=0.02)


def test_a_wide_table_has_a_bounded_profile(measure):
    columns = ", ".join(f"repeat('x', 99) || (i % 30) AS c{index}" for index in range(300))
    assert len(json.dumps(measure(f"SELECT {columns} FROM range(60) r(i)"))) < 60_000


def test_a_skipped_column_leaves_no_value_in_the_profile(measure):
    profile = measure("SELECT 'private' AS name, i FROM range(9) r(i)", learn={"skip": ["name"]})
    assert list(profile["columns"]) == ["i"]
    assert "private" not in json.dumps(profile)
