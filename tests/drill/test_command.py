import pytest
from drills import COLUMNS, publish_sales

from lakegate.cli.render.drill import render_summary

PINS = [{"fault": fault} for fault in ("late_arrival", "schema_changed", "stale")]


@pytest.fixture
def half_guarded(project):
    publish_sales(project, days=[1], drill=PINS)
    return project


def test_the_report(half_guarded):
    lines = [" ".join(line.split()) for line in half_guarded.cli("drill", "sales").out.splitlines()]
    assert lines[0] == "1 of 2 faults caught in copies of sales/01"
    assert "schema_changed held raw schema 0 changed items renamed items_value" in lines
    assert "raw + refined 24 144 1 0 0 1" in lines
    assert "mean lag 0.00 undefined 0.00" in lines
    assert lines[-2:] == ["# late_arrival", "- {name: row_count, expect: count(*) >= 10}"]


def test_min_caught_counts_only_the_faults_that_apply(half_guarded):
    half_guarded.cli("drill", "sales", "--min-caught", "50%")
    output = half_guarded.cli("drill", "sales", "--min-caught", "50.1%", "--json", code=3)
    assert "1 of 2 faults caught" in output.err
    assert [trial["outcome"] for trial in output.json["faults"]] == ["missed", "held", "not_applicable"]
    assert output.json["faults"][1]["fired"] == ["schema"]
    assert output.json["setups"]["no_enforcement"]["mean_lag"] is None


def test_a_drill_in_which_nothing_applies_meets_no_minimum(half_guarded):
    half_guarded.define(sales={"columns": COLUMNS, "drill": PINS[2:]})
    half_guarded.cli("drill", "sales", "--min-caught", "1%", code=3)


@pytest.mark.parametrize("share", ["90", "101%", "most", ""])
def test_min_caught_must_be_a_share(project, share):
    assert "such as 90%" in project.cli("drill", "sales", "--min-caught", share, code=2).err


def test_the_summary(half_guarded, capsys):
    render_summary(half_guarded.lake.drill("sales"))
    assert capsys.readouterr().out.splitlines()[1:3] == ["  caught  schema_changed", "  missed  late_arrival"]
