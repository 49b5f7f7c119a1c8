"""What counts as catching a fault, and what the drill leaves behind."""

import pytest
from drills import COLUMNS, FORMATS, drill, jsonl, publish_sales, sales

pytestmark = pytest.mark.slow

KEY = ["shop", "day"]


def told(trial):
    return (trial.outcome, trial.layer, trial.check, trial.lag)


def test_each_outcome(project):
    publish_sales(project)
    project.model("refined.daily", "select day, sum(items)::int as items from refined.sales group by all")
    project.model(
        "serving.best",
        "select max(items) as items from refined.daily",
        checks=[{"name": "sane", "expect": "items < 1e6"}],
    )
    trials = drill(
        project,
        *["late_arrival", "duplicated", "unit_changed", "type_drift", "constant"],
        key=KEY,
        checks=[{"name": "enough", "expect": "count(*) > 10", "on_fail": "warn"}],
    )
    assert {fault: (*told(trial), trial.served) for fault, trial in trials.items()} == {
        "late_arrival": ("warned", "raw", "enough", 0, "changed"),
        "duplicated": ("quarantined", "refined", "duplicate", 2, "same"),
        "unit_changed": ("held", "serving", "sane", 4, "changed"),
        "type_drift": ("repaired", "raw", "type", 0, "same"),
        "constant": ("missed", None, None, None, "changed"),
    }
    assert trials["duplicated"].rows == {
        "raw.sales": 16,
        "quarantine.sales": 4,
        "refined.sales": 24,
        "refined.daily": 2,
        "serving.best": 1,
    }


def test_a_check_that_fails_without_the_fault_catches_nothing(project):
    publish_sales(project)
    project.model("serving.all", "from refined.sales", checks=[{"name": "never", "expect": "false"}])
    [trial] = drill(project, "unit_changed", checks=[{"expect": "max(items) < 0"}]).values()
    assert (trial.outcome, trial.fired) == ("missed", ())


def test_a_waived_check_catches_nothing(project):
    feed = {"checks": [{"name": "steady", "drift": "sum(items)", "within": "10%"}]}
    publish_sales(project, days=[1], **feed)
    project.send("sales", "02", jsonl(sales(2, shops=30)))
    project.lake.approve("sales/02", reason="new shops")
    assert drill(project, "unit_changed", **feed)["unit_changed"].outcome == "missed"


def test_the_originals_own_flaws_are_kept_and_not_credited(project):
    def write(records):
        text = FORMATS["csv"]([*records, records[0], records[1] | {"shop": None}])
        return text.replace("None", "").replace("items", "qty", 1) + "cut,short\n"

    feed = {
        "columns": COLUMNS | {"items": {"type": "int", "aliases": ["qty"], "max": 10_000}},
        "key": KEY,
        "max_quarantine": "40%",
        "checks": [{"name": "busy", "expect": "min(guests) > 20", "per": "shop", "on_fail": "quarantine"}],
    }
    publish_sales(project, write=write, **feed)
    repeat = {"fault": "duplicated", "where": "true"}
    trials = drill(project, "null_spike", "constant", "unit_changed", repeat, **feed)
    assert trials["null_spike"].outcome == trials["constant"].outcome == "missed"
    assert trials["constant"].rows["raw.sales"] == 15
    assert told(trials["unit_changed"]) == ("held", "raw", "type", 0)
    assert trials["duplicated"].fired == ("duplicate",)


@pytest.mark.parametrize(
    ("feed", "rows"),
    [
        ({"key": KEY}, 20),
        ({"mode": "replace"}, 8),
        pytest.param({"mode": "replace", "partition_by": "day"}, 20, marks=pytest.mark.slow),
        pytest.param({"mode": "merge", "key": "shop"}, 12, marks=pytest.mark.slow),
        ({"mode": "merge", "key": "shop", "snapshot": True}, 8),
        pytest.param(
            {"mode": "scd2", "key": "shop", "as_of": "make_date(2026, 1, _file::int)"},
            20,
            marks=pytest.mark.slow,
        ),
        ({"mode": "scd2", "key": "shop", "version_by": "day"}, 20),
    ],
)
def test_the_copy_takes_the_originals_place_in_every_mode(project, feed, rows):
    publish_sales(project, **feed)
    trials = drill(project, "late_arrival", "duplicated", **feed)
    late = trials["late_arrival"]
    assert (late.outcome, late.rows["refined.sales"], late.served) == ("missed", rows, "changed")
    assert trials["duplicated"].served == ("same" if "key" in feed else "changed")


def test_checks_that_read_other_tables_and_broken_models_hold(project):
    publish_sales(project)
    project.model("refined.towns", "select distinct town from refined.sales where day = '2026-01-01'")
    project.model("serving.small", "select items::smallint as items from refined.sales")
    checks = [{"name": "known", "references": {"town": "refined.towns.town"}}]
    trials = drill(project, {"fault": "truncated", "column": "town"}, "unit_changed", checks=checks)
    assert told(trials["truncated"]) == ("held", "raw", "known", 0)
    assert (*told(trials["unit_changed"]), trials["unit_changed"].served) == (
        "held",
        "serving",
        "build",
        3,
        "changed",
    )


def test_the_lake_is_untouched_and_held_deliveries_are_passed_over(project):
    def files():
        return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}

    publish_sales(project, drill=[{"fault": "late_arrival"}])
    project.send("sales", "03", "nonsense")
    before = files()
    assert project.lake.drill("sales").file == "02"
    assert files() == before


def test_a_feed_with_nothing_published_cannot_be_drilled(project):
    project.define(sales={"columns": COLUMNS})
    assert "no published rows" in project.cli("drill", "sales", code=2).err
    assert "Did you mean `sales`" in project.cli("drill", "sale", code=2).err
