"""The vocabulary of checks, on feeds and on models."""

import pytest

from lakegate.engine import Session

COLUMNS = {"depot": {"type": "text", "values": ["a", "b"]}, "day": "int", "kg": "float"}
LOADS = "depot,day,kg\na,1,10\nb,1,20\na,2,30\n,2,\n"

CASES = [
    ({"expect": "kg > 0"}, "failed", 1),
    ({"expect": "kg > 0", "nulls": "pass"}, "passed", 0),
    ({"expect": "kg > 0", "tolerance": "25%"}, "passed", 1),
    ({"expect": "kg > 0", "tolerance": "25%", "per": "day"}, "failed", 1),
    ({"expect": "(kg - kg) / 0 >= 0", "nulls": "pass"}, "failed", 3),
    ({"expect": "sum(kg) between 1 and 60"}, "passed", 60),
    ({"expect": "sum(kg) < 35", "per": "depot", "nulls": "pass"}, "failed", 40),
    ({"expect": "count(kg) > 0", "per": ["depot"]}, "failed", 0),
    ({"expect": "kg <= (select max(kg) from this)", "nulls": "pass"}, "passed", 0),
    ({"expect": "depot::int > 0"}, "errored", None),
    ({"unique": ["depot", "day"]}, "passed", 0),
    ({"unique": "day"}, "failed", 2),
    ({"unique": "depot", "per": "day"}, "passed", 0),
    ({"complete": "depot"}, "passed", 0),
    ({"complete": "depot", "per": "day"}, "failed", 1),
    ({"complete": ["depot", "day"], "values": {"day": [1, 2, 3]}}, "failed", 3),
    ({"references": {"day": "refined.days.day"}}, "failed", 2),
    ({"query": 'from "this" where kg > 15'}, "failed", 2),
    ({"query": "from this semi join refined.days using (day) where kg > 25"}, "passed", 0),
    ({"drift": "count(*)", "within": "1%"}, "skipped", None),
]


@pytest.mark.parametrize("where", ["feed", "model"])
def test_each_check_gives_the_same_result_on_a_feed_and_a_model(project, where):
    checks = [{"name": f"c{n}", "on_fail": "warn", **check} for n, (check, *_) in enumerate(CASES)]
    project.define(loads={"columns": COLUMNS, "checks": checks if where == "feed" else []})
    project.model("refined.days", "select 1 as day")
    project.model("serving.loads", "from refined.loads", checks=checks if where == "model" else [])
    [held] = project.send("loads", "1.csv", LOADS).held  # An errored check holds, whatever its on_fail.
    project.lake.approve(held.ref, reason="to see the rest")
    found = {name: rest for name, *rest in project.rows("select name, status, measured from meta.checks")}
    assert [found[check["name"]] for check in checks] == [rest for _, *rest in CASES]


def test_checks_share_one_scan_for_each_grouping(project, monkeypatch):
    checks = [{"expect": f"sum(kg) > {-n}"} for n in range(5)] + [{"unique": "kg"}, {"complete": "depot"}]
    checks += [{"expect": "count(*) > 0", "per": "day"}, {"drift": "sum(kg)", "per": "day", "within": "5%"}]
    project.define(loads={"columns": COLUMNS, "checks": checks})
    statements, rows = [], Session.rows
    monkeypatch.setattr(
        Session, "rows", lambda self, sql, *more: statements.append(sql) or rows(self, sql, *more)
    )
    assert project.send("loads", "1.csv", LOADS).published
    assert sum("_lg_value0_0" in sql for sql in statements) == 2


@pytest.mark.parametrize(
    "options, second, is_held",
    [
        ({"within": "25%"}, "a,1,125\nb,1,1", False),
        ({"within": "25%"}, "a,1,127\nb,1,1", True),
        ({"max_rise": "10%"}, "a,1,1\nb,1,1", False),
        ({"max_fall": "10%"}, "a,1,80\nb,1,1", True),
        ({"within": "25%", "per": "depot"}, "a,1,100\nb,1,9", True),
        ({"within": "25%", "per": "depot", "min_baseline": 5}, "a,1,100\nb,1,9", False),
        ({"within": "25%", "per": "depot"}, "a,1,100", True),
        ({"within": "25%", "per": "depot"}, "a,1,100\nb,1,1\n,1,7", False),
        ({"within": "25%", "per": "day"}, "a,2,900", False),
        ({"within": "25%"}, "a,1,", True),
        ({"within": "25%", "against": "published"}, "a,1,200", True),
    ],
)
def test_drift(project, options, second, is_held):
    project.define(loads={"columns": COLUMNS})
    project.send("loads", "1.csv", "depot,day,kg\na,1,100\nb,1,1\n")
    project.define(loads={"columns": COLUMNS, "checks": [{"drift": "sum(kg)", **options}]})
    assert bool(project.send("loads", "2.csv", f"depot,day,kg\n{second}\n").held) == is_held


def test_a_held_delivery_is_never_a_baseline(project):
    project.define(loads={"columns": COLUMNS, "checks": [{"drift": "sum(kg)", "within": "25%"}]})
    for number, kg in enumerate([100, 900, 110]):
        project.drop("loads", f"{number}.csv", f"depot,day,kg\na,1,{kg}\n")
    [held] = project.lake.run().held
    assert held.reason.endswith("sum(kg) is 900: 800% above the 100 in 0.csv; allowed is 25% either way")


def test_a_model_drifts_against_what_readers_see(project):
    project.define(loads={"columns": COLUMNS})
    check = {"drift": "sum(kg)", "within": "50%", "against": "published"}
    project.model(
        "serving.days",
        "select day, sum(kg) as kg from refined.loads group by 1",
        partition_by="day",
        checks=[check],
    )
    project.send("loads", "1.csv", "depot,day,kg\na,1,100\n")
    assert project.send("loads", "2.csv", "depot,day,kg\na,1,10\na,2,9000\n").published
    assert project.send("loads", "3.csv", "depot,day,kg\na,1,90\n").held


def test_a_new_check_on_a_model_audits_its_units_without_rebuilding_them(project):
    project.define(loads={"columns": COLUMNS})
    project.model("serving.loads", "from refined.loads")
    project.send("loads", "1.csv", LOADS)
    project.model(
        "serving.loads",
        "from refined.loads",
        checks=[{"name": "few", "expect": "count(*) < 2", "on_fail": "warn"}],
    )
    assert "few" in project.cli("run").err
    assert project.one("select count(*) from meta.commits") == 1
