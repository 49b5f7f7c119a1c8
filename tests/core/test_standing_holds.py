"""A hold is judged again only if the call can affect it, and then always."""

import pytest

from lakegate.pipeline import attempt

pytestmark = pytest.mark.slow

COLUMNS = {"id": "int", "v": "int"}
POSITIVE = {"name": "positive", "expect": "sum(v) > 0"}
DATED = {"columns": COLUMNS, "as_of": "strptime(_file, '%Y-%m-%d.csv')"}


@pytest.fixture
def judged(monkeypatch):
    names, judge_batches = set(), attempt.judge_batches

    def recording(plan, candidates):
        names.update(batch.name for batch in candidates)
        return judge_batches(plan, candidates)

    monkeypatch.setattr(attempt, "judge_batches", recording)
    return names


def failures(project, name):
    [delivery] = [delivery for delivery in project.lake.deliveries() if delivery.file == name]
    return {check.name for check in delivery.checks if check.status == "failed"}


def test_a_new_delivery_is_judged_without_the_holds_before_it(project, judged):
    project.define(x={"columns": COLUMNS, "key": ["id"], "checks": [POSITIVE]})
    project.drop("x", "a.csv", "id,v\n1,-1\n")
    project.send("x", "b.csv", "id,v\n2,-1\n")
    judged.clear()
    result = project.send("x", "c.csv", "id,v\n3,1\n")
    assert (judged, result.still_held, failures(project, "a.csv")) == ({"c.csv"}, 2, {"positive"})

    judged.clear()
    project.send("x", "d.csv", "id,v\n1,1\n")
    assert (judged, failures(project, "a.csv")) == (
        {"a.csv", "b.csv", "d.csv"},
        {"positive", "published_key"},
    )


def test_a_late_delivery_becomes_the_baseline_of_a_hold_and_that_of_the_next(project):
    project.define(x={**DATED, "checks": [{"drift": "sum(v)", "within": "60%"}]})
    for day, v in ((1, 100), (3, 200), (4, 300)):
        project.send("x", f"2026-01-0{day}.csv", f"id,v\n{day},{v}\n")
    assert len(project.files("held")) == 2
    project.send("x", "2026-01-02.csv", "id,v\n2,150\n")
    assert project.files("held") == []


def test_a_hold_on_another_table_waits_for_that_table_only(project, judged):
    checks = [{"references": {"id": "serving.known.id"}}]
    project.define(x={"columns": COLUMNS, "checks": checks}, y={"columns": COLUMNS}, z={"columns": COLUMNS})
    project.model("serving.known", "select id from refined.y")
    project.send("x", "order.csv", "id,v\n1,1\n")
    judged.clear()
    project.send("z", "other.csv", "id,v\n1,1\n")
    assert judged == {"other.csv"}
    project.send("y", "customer.csv", "id,v\n1,1\n")
    assert project.files("held") == []


@pytest.mark.parametrize("freed_by", ["resend", "recall"])
def test_a_key_that_is_freed_releases_the_hold(project, freed_by):
    project.define(x={**DATED, "key": ["id"]})
    project.send("x", "2026-01-02.csv", "id,v\n1,1\n")
    project.send("x", "2026-01-01.csv", "id,v\n1,2\n")
    assert project.files("held") == ["2026-01-01.csv"]
    if freed_by == "resend":
        project.send("x", "2026-01-02.csv", "id,v\n22,1\n")
    else:
        project.lake.recall("x/2026-01-02.csv", "wrong")
    assert project.files("held") == []


def test_a_hold_against_the_published_table_is_judged_whenever_that_grows(project, judged):
    project.define(
        x={**DATED, "checks": [POSITIVE, {"drift": "count(*)", "within": "50%", "against": "published"}]}
    )
    project.send("x", "2026-01-01.csv", "id,v\n1,-1\n")
    judged.clear()
    project.send("x", "2026-01-02.csv", "id,v\n2,1\n")
    assert "2026-01-01.csv" in judged


def test_a_hold_whose_failing_rows_are_lost_has_them_written_again(project):
    project.define(x={"columns": COLUMNS, "key": ["id"]})
    project.send("x", "a.csv", "id,v\n1,1\n")
    project.send("x", "b.csv", "id,v\n1,2\n")
    evidence = project.root / "lake/data/evidence"
    [file] = evidence.iterdir()
    file.unlink()
    project.send("x", "c.csv", "id,v\n3,1\n")
    assert len(list(evidence.iterdir())) == 1
