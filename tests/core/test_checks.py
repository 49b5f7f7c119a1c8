"""The vocabulary of checks, on feeds and on models."""

import pytest

from lakegate.checks import BATCH, Baseline, audit, judge_drift, measure_key
from lakegate.engine import Engine, Session
from lakegate.project import Check
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore

COLUMNS = {"depot": {"type": "text", "values": ["a", "b"]}, "day": "int", "kg": "float"}
LOADS = "depot,day,kg\na,1,10\nb,1,20\na,2,30\n,2,\n"

CASES = [
    ({"expect": "kg > 0"}, "failed", 1),
    ({"expect": "kg > 0", "nulls": "pass"}, "passed", 0),
    ({"expect": "kg > 0", "tolerance": "25%"}, "passed", 1),
    ({"expect": "kg > 0", "tolerance": "25%", "per": "day"}, "failed", 1),
    ({"expect": "(kg - kg) / 0 >= 0", "nulls": "pass"}, "failed", 3),
    ({"expect": "(kg - kg) / 0 >= 0 and depot <> 'NaN'", "nulls": "pass"}, "failed", 3),
    ({"expect": "(kg - kg) / 0 >= 0 or isnan((kg - kg) / 0)", "nulls": "pass"}, "passed", 0),
    ({"expect": "(kg - kg) / 0 = 'nan'::double", "nulls": "pass"}, "passed", 0),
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
    checks = [{"name": f"c{number}", "on_fail": "warn", **check} for number, (check, *_) in enumerate(CASES)]
    project.define(loads={"columns": COLUMNS, "checks": checks if where == "feed" else []})
    project.model("refined.days", "select 1 as day")
    project.model("serving.loads", "from refined.loads", checks=checks if where == "model" else [])
    [held] = project.send("loads", "1.csv", LOADS).held  # An errored check holds, whatever its on_fail.
    project.lake.approve(held.ref, reason="to see the rest")
    results = {name: rest for name, *rest in project.rows("select name, status, measured from meta.checks")}
    assert [results[check["name"]] for check in checks] == [rest for _, *rest in CASES]


@pytest.fixture
def session(tmp_path):
    engine = Engine(Storage(DiskStore(tmp_path), tmp_path, scratch=tmp_path), threads=1)
    with engine.session() as session:
        rows = "VALUES ('secret', 1, 10), ('secret', 2, 2000), ('other', 1, NULL)"
        session.rows(f"CREATE TABLE {BATCH} AS FROM ({rows}) loads(depot, day, kg)")
        yield session
    engine.close()


def stored_text(result):
    """Return the message and the limit as the catalog keeps them."""
    return f"{result.reason.without_values()} {result.limit}"


@pytest.mark.parametrize(
    "check, message",
    [
        ({"expect": "day > 0"}, "every row passes `day > 0`"),
        ({"expect": "kg > 0"}, "1 of 3 rows fails `kg > 0`; none may"),
        ({"expect": "kg > 10", "tolerance": "5%"}, "2 of 3 rows fail `kg > 10`; 5% may"),
        ({"expect": "sum(kg) < 9"}, "sum(kg) is 2,010; allowed is `sum(kg) < 9`"),
        ({"expect": "max(depot) < 'a'"}, "max(depot) is secret; allowed is `max(depot) < 'a'`"),
        ({"expect": "max(kg + NULL) > 0"}, "max((kg + NULL)) is NULL; allowed is `max(kg + NULL) > 0`"),
        ({"expect": "bool_and(day > 1)"}, "`bool_and(day > 1)` is not true"),
        ({"expect": "count(*) > 1", "per": "depot"}, "1 of 2 groups by depot fails `count(*) > 1`; none may"),
        ({"unique": "depot"}, "1 row repeats an earlier row's depot; none may"),
        ({"unique": ["depot", "day"]}, "no depot, day is repeated"),
        ({"complete": "day", "values": ["1", "2"]}, "all expected values of day are present"),
        (
            {"complete": "day", "values": ["1", "2"], "per": "depot"},
            "1 of 4 expected values of day is missing (each depot needs them all); none may be",
        ),
        ({"query": "from this where day = 1"}, "the query finds 2 rows; it must find none"),
    ],
)
def test_a_result_says_what_was_found_and_stores_no_cell(session, check, message):
    [result] = audit(session, [Check.model_validate(check)], is_feed=True).results
    assert result.message == message
    assert "secret" not in stored_text(result)


def test_an_engine_error_is_shown_but_not_stored(session):
    [result] = audit(session, [Check.model_validate({"expect": "depot::int > 0"})], is_feed=True).results
    assert result.message.startswith("the check could not run: ") and "secret" in result.message
    assert "secret" not in stored_text(result)


@pytest.mark.parametrize(
    "limits, value, words",
    [
        ({"within": "5%"}, 120, "is 120: 20% above the 100 in 1.csv; allowed is 5% either way"),
        ({"max_fall": "5%"}, 50, "is 50: 50% below the 100 in 1.csv; allowed is 5% down"),
        ({"max_rise": "5%"}, 1200, "is 1,200: 12 times the 100 in 1.csv; allowed is 5% up"),
        (
            {"max_fall": "5%", "max_rise": "9%"},
            None,
            "is NULL, against 100 in 1.csv; allowed is 5% down and 9% up",
        ),
    ],
)
def test_drift_names_its_group_but_does_not_store_it(limits, value, words):
    check = Check.model_validate({"drift": "sum(kg)", "per": "depot", **limits})
    now, before = ({measure_key(check): {'["secret"]': total}} for total in (value, 100))
    result = judge_drift(check, now, [Baseline("1.csv", before)])
    assert result.message == f"sum(kg) for depot secret {words}"
    assert "secret" not in stored_text(result)


def test_checks_share_one_scan_for_each_grouping(project, monkeypatch):
    checks = [{"expect": f"sum(kg) > {-number}"} for number in range(5)] + [
        {"unique": "kg"},
        {"complete": "depot"},
    ]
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


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ({}, "no baseline yet"),
        ({'["b"]': 9.0}, "none of its groups"),
        ({'["a"]': 1.0}, "below `min_baseline`"),
    ],
)
def test_a_skipped_drift_says_why(before, cause):
    check = Check.model_validate({"drift": "sum(kg)", "per": "depot", "within": "1%", "min_baseline": 5})
    key = measure_key(check)
    result = judge_drift(check, {key: {'["a"]': 99.0}}, [Baseline("earlier", {key: before})])
    assert result.status == "skipped" and cause in result.message


def test_a_check_that_cannot_fail_is_named(project):
    checks = [
        {"expect": "kg > 0", "tolerance": "150%"},
        {"drift": "sum(kg)", "within": "1%", "min_baseline": "nan"},
    ]
    project.define(loads={"columns": COLUMNS, "checks": checks, "expect_every": "9000 years"})
    warnings = project.cli("run").err
    assert "correct its `tolerance`" in warnings and "correct its `min_baseline`" in warnings
    project.cli("status")
