"""Models, partitions, windows and holes."""

import meters
import pytest

from lakegate.models.partitions import skipped

SALES = {"columns": {"day": "int", "qty": "int"}, "partition_by": "day"}
ALL_SOUND = {2: 40, 3: 40, 4: 40, 5: 40}


def test_declared_tables_with_no_data_are_empty(project):
    meters.define(project)
    for _ in range(2):
        for table in [
            "raw.readings",
            "quarantine.readings",
            "refined.readings",
            "serving.summary",
            "serving.total",
        ]:
            assert project.rows(f"from {table}") == []
        assert project.lake.sql("from serving.total").schema == (("m3", "BIGINT"),)
        assert project.lake.run().commit is None


def test_a_held_month_is_a_hole_that_never_doubles_the_next(project):
    meters.define(project)
    project.drop("readings", meters.name(3), [{**row, "index": "unread"} for row in meters.readings(3)])
    meters.deliver(project, [1, 2, 4, 5])
    assert (meters.monthly(project), project.files("held")) == ({2: 40, 5: 40}, ["2026-03.csv"])
    holes = [
        (hole.partition, hole.ref) for hole in project.lake.status().holes if hole.table == "serving.summary"
    ]
    assert holes == [("2026-03", "readings/2026-03.csv"), ("2026-04", "readings/2026-03.csv")]
    meters.deliver(project, [3])
    assert meters.monthly(project) == ALL_SOUND
    assert not project.lake.status().needs_decision


@pytest.mark.parametrize("ref", ["refined.readings@2026-03", "readings@2026-03", "serving.summary@2026-04"])
def test_a_month_never_sent_waits_until_the_hole_is_accepted(project, ref):
    meters.define(project, sequence="month")
    meters.deliver(project, [1, 2, 4])
    assert meters.monthly(project) == {2: 40}
    assert "reject refined.readings@2026-03" in project.cli("status", code=3).out
    project.lake.reject(ref, reason="the meters were not read")
    assert meters.monthly(project) == {2: 40, 4: 80}
    project.cli("status")


def test_rejecting_a_held_month_accepts_its_hole(project):
    meters.define(project, sequence="month")
    project.drop("readings", meters.name(3), meters.readings(3, scale=1000))
    meters.deliver(project, [1, 2, 4])
    project.lake.reject("readings/2026-03.csv", reason="litres, and no correction will come")
    assert meters.monthly(project) == {2: 40, 4: 80}


def test_a_stray_held_partition_withdraws_nothing_even_when_its_neighbours_are_rebuilt(project):
    meters.define(project)
    meters.deliver(project, [1, 2, 3])
    project.send("readings", "stray.csv", [{**meters.readings(2)[0], "period": "2026-02-01", "index": "?"}])
    project.lake.recall("readings/2026-02.csv", reason="misread", replace_with=meters.readings(2, extra=1))
    assert meters.monthly(project) == {2: 44, 3: 36}


def test_a_late_partition_rebuilds_the_window_after_it(project):
    meters.define(project)
    meters.deliver(project, [1, 2, 4, 5])
    result = meters.deliver(project, [3])
    assert {change.table: change.built for change in result.tables}["refined.consumption"] == (
        "2026-03",
        "2026-04",
    )
    assert meters.monthly(project) == ALL_SOUND


@pytest.mark.parametrize(
    "sequence, present, gaps",
    [
        ("month", ["2025-11", "2026-02"], ["2025-12", "2026-01"]),
        ("month", ["2026-01-31", "2026-03-31"], ["2026-02-28"]),
        ("month", ["202612", "202702"], ["202701"]),
        ("day", ["2028-02-28", "2028-03-01", "junk"], ["2028-02-29"]),
        ("week", ["2026-03-02", "2026-03-16"], ["2026-03-09"]),
        ("week", ["2026-W52", "2027-W01"], ["2026-W53"]),
        ("week", ["9", "11"], ["10"]),
    ],
)
def test_gaps_in_a_sequence(sequence, present, gaps):
    assert list(skipped(present, sequence)) == gaps


def test_numbers_order_as_numbers_and_null_stands_alone(project):
    project.define(sales=SALES)
    running = "select day, sum(qty) over (order by day rows 1 preceding)::int as n from refined.sales"
    project.model("serving.pairs", running, partition_by="day", lookback=1)
    project.send("sales", "1.csv", "day,qty\n9,1\n10,2\n100,4\n,8\n")
    assert project.rows("from serving.pairs order by day") == [(9, 1), (10, 3), (100, 6), (None, 8)]


def test_an_input_partitioned_otherwise_is_read_whole(project):
    project.define(sales=SALES, rates={"columns": {"rate": "int"}, "mode": "replace"})
    project.model(
        "serving.value", "select day, qty * rate as v from refined.sales, refined.rates", partition_by="day"
    )
    project.model(
        "serving.weeks",
        "select day // 7 as week, sum(qty)::int as n from refined.sales group by 1",
        partition_by="week",
    )
    project.drop("sales", "1.csv", "day,qty\n1,1\n2,2\n8,4\n")
    project.send("rates", "r.csv", "rate\n10\n")
    project.send("rates", "r.csv", "rate\n100\n")
    assert project.rows("from serving.value order by 1") == [(1, 100), (2, 200), (8, 400)]
    assert [(unit.partition, unit.rows) for unit in project.lake.show("serving.weeks").units] == [
        ("0", 1),
        ("1", 1),
    ]


def test_a_new_column_reaches_every_partition_of_a_model_that_selects_it(project):
    project.define(sales=SALES)
    project.model("serving.copy", "from refined.sales", partition_by="day")
    project.send("sales", "1.csv", "day,qty\n1,1\n")
    project.send("sales", "2.csv", "day,qty,note\n2,2,new\n")
    assert project.rows("from serving.copy order by 1") == [(1, 1, None), (2, 2, "new")]
    project.lake.recall("sales/2.csv", reason="test data")
    assert project.rows("from serving.copy") == [(1, 1)]


def test_types_survive_storage(project):
    project.define(sales=SALES)
    project.model(
        "serving.odd",
        "select sum(qty) as n, [sum(qty)] as l, {'hugeint': sum(qty)} as s, "
        "'a'::enum('a', 'b') as e, null as z from refined.sales",
    )
    project.send("sales", "1.csv", "day,qty\n1,9007199254740993\n")
    big = 9007199254740993
    assert project.rows("from serving.odd") == [(big, [big], {"hugeint": big}, "a", None)]


def test_a_pivot_and_a_model_without_inputs(project):
    project.define(sales=SALES)
    project.model("refined.names", "from (values (1, 'mon'), (2, 'tue')) t(day, name)")
    project.model(
        "serving.wide",
        "pivot (select name, qty from refined.sales join refined.names using (day)) on name using max(qty)",
    )
    project.send("sales", "1.csv", "day,qty\n1,5\n2,6\n")
    assert project.rows("select mon, tue from serving.wide") == [(5, 6)]


def test_a_delivery_on_which_a_model_cannot_run_is_held(project):
    project.define(sales=SALES)
    project.model("refined.shares", "select day, 100 // qty as n from refined.sales", partition_by="day")
    project.model("serving.total", "select sum(n)::int as n from refined.shares")
    project.drop("sales", "1.csv", "day,qty\n1,0\n")
    [held] = project.send("sales", "2.csv", "day,qty\n2,5\n").held
    assert held.file == "1.csv" and "zero" in held.reason
    assert project.one("from serving.total") == 20


def test_a_removed_model_is_dropped_but_stays_in_history(project):
    project.define(sales=SALES)
    project.model("serving.copy", "from refined.sales")
    commit = project.send("sales", "1.csv", "day,qty\n1,5\n").commit
    (project.root / "models/serving/copy.sql").unlink()
    project.lake.run()
    assert "no table serving.copy" in project.cli("sql", "from serving.copy", code=2).err
    assert project.rows("from serving.copy", at=commit) == [(1, 5)]


PYTHON = '''"""lakegate
inputs: [refined.sales]
partition_by: day
checks:
  - expect: twice < 100
"""
import polars as pl

def model(sales):
    {body}
'''


@pytest.mark.parametrize(
    "body",
    [
        'return pl.from_arrow(sales).select("day", twice=pl.col("qty") * 2)',
        'return sales.to_pandas().assign(twice=lambda f: f.qty * 2)[["day", "twice"]]',
        'return [{"day": r["day"], "twice": r["qty"] * 2} for r in sales.to_pylist()]',
    ],
)
def test_a_python_model_is_built_checked_and_read_like_any_other(project, body):
    project.define(sales=SALES)
    project.write("models/refined/doubled.py", PYTHON.format(body=body))
    project.model("serving.total", "select sum(twice)::int as n from refined.doubled")
    project.drop("sales", "1.csv", "day,qty\n1,5\n2,6\n")
    assert [delivery.file for delivery in project.send("sales", "2.csv", "day,qty\n3,70\n").held] == ["2.csv"]
    assert project.one("from serving.total") == 22
    project.write("models/refined/doubled.py", PYTHON.format(body=f'"""Twice."""\n    {body}  # as before'))
    assert project.lake.run().commit is None


def test_a_python_model_that_raises_is_reported_with_its_line(project):
    project.define(sales=SALES)
    project.write("models/refined/doubled.py", PYTHON.format(body='return sales["nope"]'))
    project.drop("sales", "1.csv", "day,qty\n1,5\n")
    assert "models/refined/doubled.py:10: KeyError" in project.cli("run", code=3).out


def test_a_python_model_keeps_one_type_for_each_column(project):
    project.define(sales=SALES)
    body = (
        'return [{"day": r["day"], "twice": 1, "x": [None, 5, "five"][r["qty"]]} for r in sales.to_pylist()]'
    )
    project.write("models/refined/doubled.py", PYTHON.format(body=body))
    project.send("sales", "1.csv", "day,qty\n1,0\n2,1\n")
    assert "one type" in project.send("sales", "2.csv", "day,qty\n3,2\n").held[0].reason
    assert project.rows("select x from refined.doubled order by day") == [(None,), (5,)]


def test_a_held_month_is_still_a_hole_for_a_partition_that_was_published_empty(project):
    meters.define(project)
    meters.deliver(project, [3])
    project.send("readings", meters.name(2), [{**row, "index": "unread"} for row in meters.readings(2)])
    meters.deliver(project, [1])
    assert meters.monthly(project) == {}


def test_a_date_and_its_midnight_are_one_partition(project):
    events = {
        "columns": {"at": "timestamp"},
        "derive": {"day": "date_trunc('day', \"at\")"},
        "partition_by": "day",
    }
    project.define(events=events, days={"columns": {"day": "date", "n": "int"}, "partition_by": "day"})
    project.model(
        "serving.joined",
        "select day, n from refined.events join refined.days using (day)",
        partition_by="day",
    )
    project.drop("events", "1.csv", "at\n2026-01-01 10:00:00\n")
    project.send("days", "1.csv", "day,n\n2026-01-01,7\n")
    assert project.one("select n from serving.joined") == 7
    assert project.lake.unit("refined.events@2026-01-01").rows == 1


def test_intervals_keep_their_sign_and_microseconds(project):
    project.define(trips={"columns": {"a": "timestamp", "b": "timestamp"}, "derive": {"gap": "b - a"}})
    check = {"expect": "back < interval 1 hour"}
    project.model("serving.gaps", "select -gap as back from refined.trips", checks=[check])
    project.send("trips", "1.csv", "a,b\n2026-01-01 10:00:00.000001,2026-01-01 10:00:00\n")
    assert project.rows("select epoch_us(gap), epoch_us(back) from refined.trips, serving.gaps") == [(-1, 1)]


def test_a_python_model_may_return_nothing_for_a_partition(project):
    project.define(sales=SALES)
    body = 'return [{"day": r["day"], "twice": r["qty"] * 2} for r in sales.to_pylist() if r["qty"]]'
    project.write("models/refined/doubled.py", PYTHON.format(body=body))
    assert project.send("sales", "1.csv", "day,qty\n1,0\n2,4\n").published
    assert project.rows("from refined.doubled") == [(2, 8)]


def test_a_python_model_with_no_partition_yet_has_columns_for_its_dependents(project):
    project.define(sales={"columns": {"day": "int"}})
    project.write("models/refined/doubled.py", PYTHON.format(body="return sales.slice(0, 0)"))
    project.model("serving.rest", "from refined.sales anti join refined.doubled using (day)")
    project.send("sales", "1.csv", "day\n1\n")
    assert project.rows("from serving.rest") == [(1,)]


def test_a_drift_that_cannot_be_measured_holds_only_its_own_delivery(project):
    project.define(sales={"columns": {"day": "int", "qty": "text"}, "partition_by": "day"})
    check = {"drift": "sum(qty::int)", "within": "5%"}
    project.model("serving.copy", "from refined.sales", partition_by="day", checks=[check])
    project.drop("sales", "1.csv", "day,qty\n1,x\n")
    assert [delivery.file for delivery in project.send("sales", "2.csv", "day,qty\n2,1\n").held] == ["1.csv"]


def test_a_python_models_decimals_do_not_take_their_width_from_the_data(project):
    project.define(sales={"columns": {"day": "int", "qty": "decimal(9,2)"}, "partition_by": "day"})
    project.write("models/refined/doubled.py", PYTHON.format(body="return sales.to_pandas().assign(twice=1)"))
    assert project.send("sales", "1.csv", "day,qty\n1,9.50\n2,19.50\n3,\n").published
    assert dict(project.lake.show("refined.doubled").schema)["qty"] == "DECIMAL(38,2)"
    assert project.rows("select day, qty::text, twice from refined.doubled order by day") == [
        (1, "9.50", 1),
        (2, "19.50", 1),
        (3, None, 1),
    ]


def test_a_model_without_columns_says_whom_it_leaves_empty(project, caplog):
    project.define(items={"columns": {"id": "int"}})
    project.write(
        "models/serving/none.py", '"""lakegate\ninputs: refined.items\n"""\ndef model(items): return []'
    )
    project.model("serving.rest", "from refined.items anti join serving.none using (id)")
    project.send("items", "1.csv", "id\n1\n")
    assert "serving.none has no columns, so serving.rest stays empty" in caplog.text


MOVES_ROWS = {
    "m.sql": "/* lakegate\npartition_by: day\n*/ SELECT day // 10 * 10 AS day, qty FROM refined.sales",
    "m.py": '''"""lakegate
inputs: refined.sales
partition_by: day
"""
def model(sales):
    return [row | {"day": 10} for row in sales.to_pylist()]''',
}


@pytest.mark.parametrize("file", MOVES_ROWS)
def test_a_model_that_moves_rows_to_another_partition_fails_rather_than_lose_them(project, file):
    project.define(sales=SALES)
    project.write(f"models/serving/{file}", MOVES_ROWS[file])
    project.drop("sales", "a.csv", "day,qty\n10,1\n11,10\n")
    assert "the input for day 11 gives rows for 10, which would be lost" in " ".join(
        project.cli("run", code=3).out.split()
    )
    assert project.rows("from refined.sales") == []


def test_a_lookback_does_not_hide_rows_that_move_to_an_earlier_partition(project):
    project.define(sales=SALES)
    sql = "SELECT day // 10 * 10 AS day, sum(qty) qty FROM refined.sales GROUP BY 1"
    project.model("serving.m", sql, partition_by="day", lookback=9)
    assert "the input for day 11 gives rows for 10" in str(
        project.send("sales", "a.csv", "day,qty\n10,1\n11,10\n").deliveries[0].reason
    )
    assert project.rows("from refined.sales") == []


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT day + 1 AS day, qty FROM refined.sales", [(2, 5)]),
        ("FROM refined.sales QUALIFY qty < avg(qty) OVER ()", [(4, 1)]),
        ("SELECT day, qty FROM range(3) r(day) LEFT JOIN refined.sales USING (day)", [(1, 5), (2, 7)]),
    ],
    ids=["moved to the next", "filtered by the window", "a calendar"],
)
def test_a_lookback_may_leave_a_partition_empty(project, sql, rows):
    project.define(sales=SALES)
    project.model("serving.m", sql, partition_by="day", lookback=1)
    assert project.send("sales", "a.csv", "day,qty\n1,5\n2,7\n4,1\n").published
    assert project.rows("from serving.m order by 1") == rows


def test_a_calendar_may_give_rows_to_every_partition(project):
    project.define(sales=SALES)
    sql = "SELECT day, sum(qty) qty FROM range(9) r(day) LEFT JOIN refined.sales USING (day) GROUP BY 1"
    project.model("serving.m", sql, partition_by="day")
    project.send("sales", "a.csv", "day,qty\n1,5\n2,7\n")
    assert project.rows("from serving.m order by 1") == [(1, 5), (2, 7)]


def test_a_python_models_later_rows_may_have_more_keys(project):
    project.write("models/serving/m.py", "def model():\n    return [{'a': 1}, {'a': 2, 'flag': 'fraud'}]")
    project.lake.run()
    assert project.rows("from serving.m order by 1") == [(1, None), (2, "fraud")]


def test_a_field_may_be_named_like_a_type(project):
    project.model("serving.m", """SELECT {'INTERVAL_DAYS': 3, 'INTERVAL': -INTERVAL 1 DAY} AS s""")
    project.lake.run()
    assert project.rows("""select s.INTERVAL_DAYS, s."INTERVAL"::text from serving.m""") == [(3, "-1 day")]


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("m.sql", "/* Lakegate\ndescription: x\nchecks: [expect: x < 0]\n*/\nSELECT 1 x"),
        ("m.sql", "-- lakegate\n-- checks: [expect: x < 0]\nSELECT 1 x"),
        ("m.py", 'import math\n"""lakegate\nchecks: [expect: x < 0]"""\ndef model(): return [{"x": 1}]'),
    ],
)
def test_checks_are_not_ignored_for_a_misspelt_header(project, file, header):
    project.write(f"models/serving/{file}", header)
    assert "`checks` would be ignored here" in project.cli("run", code=2).err


def test_a_models_suffix_may_be_in_capitals(project):
    project.define(items={"columns": {"id": "int"}})
    project.write("models/serving/total.SQL", "select sum(id) as total from refined.items")
    project.send("items", "a.csv", "id\n1\n2\n")
    assert project.one("from serving.total") == 3
