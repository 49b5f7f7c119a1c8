"""A suggested check is pasted as printed, and must then do what was promised."""

import json
import shutil

import pytest
from drills import COLUMNS, FORMATS, drill, jsonl, publish_sales, sales
from projects import SHARED_DATA, Project, needs_shared_data
from ruamel.yaml import YAML


def paste(project, feed, name, trials):
    checks = dict.fromkeys(trial.suggestion for trial in trials if trial.suggestion)
    lines = ["feeds:", f"  {name}:", f"    files: inbox/{name}/*", "    settle: 0s", "    learn: off"]
    lines += [f"    {key}: {json.dumps(value)}" for key, value in feed.items()]
    project.write(
        "lakegate.yaml", "\n".join([*lines, "    checks:", *(f"      {check}" for check in checks)])
    )


def prove(project, name, feed, files):
    """The faults that were missed, and those of them with no suggestion."""
    project.define(**{name: feed})
    for file, content in files.items():
        project.drop(name, file, content)
    assert not project.lake.run().needs_decision
    missed = [trial for trial in project.lake.drill(name).faults if trial.outcome == "missed"]

    paste(project, feed, name, missed)
    again = {trial.fault: trial for trial in project.lake.drill(name).faults}
    for trial in missed:
        if trial.suggestion:
            assert YAML(typ="safe").load(trial.suggestion)[0]["name"] in again[trial.fault].fired
    return {trial.fault for trial in missed}, {trial.fault for trial in missed if not trial.suggestion}


def published_afresh(project, tmp_path):
    """What the project's present checks would have published, had they been there from the start."""
    afresh = Project(tmp_path / "afresh")
    shutil.copytree(project.root / "inbox", afresh.root / "inbox")
    shutil.copy(project.root / "lakegate.yaml", afresh.root)
    afresh.lake.run()
    return afresh.files("published")


@pytest.mark.slow
def test_every_miss_gets_a_check_that_catches_it_and_passes_the_history(project, tmp_path):
    files = {str(day): jsonl(sales(day)) for day in (1, 2, 3)}
    missed, unmet = prove(project, "sales", {"columns": COLUMNS}, files)
    assert (len(missed), unmet) == (10, set())
    assert published_afresh(project, tmp_path) == sorted(files)


@pytest.mark.slow
def test_awkward_names_and_undeclared_columns(project):
    names = {
        "shop": "cell",
        "day": "new",
        "town": "it's: #1",
        "items": "order",
        "guests": "record",
        "takings": "number",
    }
    files = {
        str(day): FORMATS["csv"](
            [{names[key]: value for key, value in record.items()} for record in sales(day)]
        )
        for day in (1, 2)
    }
    missed, unmet = prove(project, "sales", {"columns": {"it's: #1": "text"}}, files)
    assert (len(missed), unmet) == (10, set())


@pytest.mark.slow
@needs_shared_data
def test_a_real_feed(project, tmp_path):
    paths = sorted((SHARED_DATA / "jhu-daily" / "late-may").iterdir())
    feed = {
        "columns": {
            "admin2": "text",
            "country_region": "text",
            "confirmed": "int",
            "deaths": "int",
            "last_update": "timestamp",
        }
    }
    missed, unmet = prove(project, "daily", feed, {path.name: path.read_bytes() for path in paths})
    assert {"late_arrival", "unit_changed", "outlier"} <= missed - unmet
    assert len(published_afresh(project, tmp_path)) == len(paths)


def test_nothing_is_suggested_that_the_history_would_fail(project):
    publish_sales(project, days=[1])
    for day, shops in ((2, 3), (3, 30), (4, 12)):
        project.send("sales", f"{day:02d}", jsonl(sales(day, shops)))
    trial = drill(project, "late_arrival")["late_arrival"]
    assert (trial.outcome, trial.suggestion) == ("missed", None)
    assert "No check that was tried tells late_arrival" in project.cli("drill", "sales").out


def test_a_suggestion_takes_no_name_that_is_in_use(project):
    publish_sales(project)
    trial = drill(project, "late_arrival", checks=[{"name": "row_count", "expect": "true"}])["late_arrival"]
    assert trial.suggestion == "- {name: row_count_2, drift: count(*), within: 10%}"
