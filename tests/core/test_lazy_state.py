"""A run loads what changes, however much history there is."""

from datetime import date, timedelta

import pytest

from lakegate.catalog import codec, state

pytestmark = pytest.mark.slow

DAILY = {"columns": {"day": "date", "id": "int", "v": "int"}, "as_of": "strptime(_file, '%Y-%m-%d.csv')"}


def deliver(project, days):
    for number in days:
        day = date(2026, 1, 1) + timedelta(number)
        project.drop("x", f"{day}.csv", f"day,id,v\n{day},1,{number}\n")
    return project.lake.run()


@pytest.fixture
def loaded(monkeypatch):
    """Every unit and batch that is read from the catalog."""
    values = []
    for module, name in ((state, "to_unit"), (codec, "to_batch")):
        decode = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *row, decode=decode: values.append(1) or decode(*row))
    return values


@pytest.mark.parametrize("mode", ["append", "replace", "merge"])
def test_one_more_day_loads_as_much_after_many_days_as_after_fewer(project, loaded, mode):
    project.define(x={**DAILY, "mode": mode, "key": ["day", "id"], "partition_by": "day", "sequence": "day"})
    drift = [{"drift": "count(*)", "within": "10%"}]
    project.model(
        "serving.daily", "select day, v from refined.x", partition_by="day", lookback=2, checks=drift
    )
    project.model("serving.report", "from serving.daily", partition_by="day")
    counts = []
    for first, last in ((0, 9), (10, 20)):
        deliver(project, range(first, last))
        loaded.clear()
        assert len(deliver(project, [last]).tables) == 3
        counts.append(len(loaded))
    assert counts[0] == counts[1]
    assert project.lake.verify(rebuild=True).ok


def test_a_late_day_rebuilds_just_the_windows_that_reach_it(project):
    project.define(x={**DAILY, "partition_by": "day"})
    total = "select day, sum(v) over (order by day rows 2 preceding)::int as v from refined.x"
    project.model("serving.total", total, partition_by="day", lookback=2)
    deliver(project, [0, 1, 3, 5, 6, 7])
    changes = {change.table: change.built for change in deliver(project, [2]).tables}
    assert changes["serving.total"] == ("2026-01-03", "2026-01-04", "2026-01-06")
    assert [v for (v,) in project.rows("select v from serving.total order by day")] == [
        0,
        1,
        3,
        6,
        10,
        14,
        18,
    ]


def test_a_model_sees_rows_in_the_order_of_their_deliveries(project):
    project.define(x=DAILY)
    project.write(
        "models/serving/order.py",
        '"""lakegate\ninputs: [refined.x]\n"""\ndef model(x):\n    return [{"v": x["v"].to_pylist()}]\n',
    )
    deliver(project, [4, 0, 3])
    deliver(project, [2, 5, 1])
    assert project.one("from serving.order") == [0, 1, 2, 3, 4, 5]
