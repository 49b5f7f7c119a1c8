import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from integration_parts import recipe, shell
from projects import Project
from ruamel.yaml import YAML
from thoroughness import thorough

from lakegate.cli import watch

ITEMS = {"columns": {"id": "int"}, "checks": [{"name": "few", "expect": "count(*) < 2"}]}
GOOD, BAD = "id\n1\n", "id\n1\n2\n"


def test_watch_reports_news_and_outlives_a_broken_edit(project, monkeypatch):
    project.define(items=ITEMS)
    pauses = [
        lambda: project.drop("items", "a.csv", GOOD),
        lambda: project.write("lakegate.yaml", "feds: {}"),
        lambda: project.drop("items", "b.csv", BAD),
        lambda: project.define(items=ITEMS),
        lambda: None,
    ]

    def sleep(_):
        if not pauses:
            raise KeyboardInterrupt
        pauses.pop(0)()

    monkeypatch.setattr(watch, "time", SimpleNamespace(sleep=sleep))
    output = project.cli("run", "--watch", "--json")
    assert [json.loads(line)["deliveries"][0]["state"] for line in output.out.splitlines()] == [
        "published",
        "held",
    ]
    assert output.err.count("unknown key `feds`") == 1


@pytest.mark.parametrize(
    "options", [["--watch", "--dry-run"], ["--every", "1"], ["--watch", "--every", "nan"]]
)
def test_wrong_options(project, options):
    project.cli("run", *options, code=2)


def test_watch_does_not_start_on_a_wrong_project(project):
    project.write("lakegate.yaml", "feds: {}")
    project.cli("run", "--watch", code=2)


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to catch")
def test_watch_flushes_each_run_and_ends_well_when_terminated(project):
    project.define(items=ITEMS)
    project.drop("items", "a.csv", GOOD)
    command = [sys.executable, "-m", "lakegate", "-C", project.root, "run", "--watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["commit"] == 1
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.slow
def test_the_cron_line_speaks_only_of_trouble(tmp_path):
    project = Project(tmp_path / "metering")
    project.define(items=ITEMS)
    line = recipe("scheduling.md", "cron", "cron")[0].split(maxsplit=5)[5]
    for name, content, speaks in (("a.csv", GOOD, False), ("b.csv", BAD, True)):
        project.drop("items", name, content)
        assert bool(shell(line, tmp_path, HOME=str(tmp_path)).stdout) == speaks
    assert project.files("published") == ["a.csv"]


@pytest.mark.slow
def test_the_workflow_step_warns_of_a_hold(project):
    workflow = YAML(typ="safe").load(*recipe("scheduling.md", "GitHub Actions", "yaml"))
    project.define(items=ITEMS)
    project.drop("items", "b.csv", BAD)
    done = shell(workflow["jobs"]["run"]["steps"][-1]["run"], project.root, GITHUB_STEP_SUMMARY="summary")
    assert done.returncode == 0 and "::warning::" in done.stdout
    assert "items/b.csv" in (project.root / "summary").read_text()


@thorough
def test_the_airflow_task_fails_on_an_error_but_not_on_a_hold(project):
    [dag] = recipe("scheduling.md", "Airflow", "python")
    run, status = re.findall(r"bash_command='(.*?)'", dag)
    project.define(items=ITEMS)
    project.drop("items", "b.csv", BAD)
    assert shell(run, project.root, LAKE=".").returncode == 0
    assert shell(status, project.root, LAKE=".").returncode == 3
    assert shell(run, project.root, LAKE="absent").returncode != 0
