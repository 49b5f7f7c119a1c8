"""Builds a lake with every mode, senders, a set, a hold, a recall, an erasure, packs and a branch.

Run this file to freeze one in a new format.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import meters
from projects import Project

import lakegate
from lakegate.catalog.migrations import newest_format
from lakegate.models import fold_task

THINGS = {"as_of": "strptime(_file, '%Y-%m-%d.csv')", "key": "k", "columns": {"k": "text", "v": "int"}}
VENDORS = {"columns": {"k": "text"}, "derive": {"vendor": "_sender"}, "senders": {"north": {}, "south": {}}}


def contents(project):
    """Every table at every commit, and what was received, as the command line prints it."""
    commits = range(1, project.one("select max(id) from meta.commits") + 1)
    tables = [name for name in project.lake.tables() if "." in name]
    queries = [
        (f"from {name} order by all", commit)
        for name in tables
        if name != "refined.people"
        for commit in commits
    ]
    feeds = [feed.name for feed in project.lake.status().feeds]
    queries += [
        (f"from {layer}.{feed} order by all", commits[-1])
        for layer in ("raw", "quarantine")
        for feed in feeds
    ]
    queries += [
        (
            "select id, feed, file, state, reason, rows_received, rows_quarantined "
            "from meta.deliveries order by 1",
            1,
        ),
        (
            "select id, dataset, publisher, sources, labels, is_current, is_recalled, is_dirty "
            "from meta.units order by 1",
            1,
        ),
        ("select unit, name, status, waived from meta.checks order by all", 1),
    ]
    return {f"{query} @{at}": project.cli("sql", query, "--at", at, "--json").json for query, at in queries}


def build(project):
    fold_task.SMALL_ROWS, fold_task.MOST_CHANGED = 0, 10  # So that the folded tables have change layers.
    meters.define(project, learn="hold", sequence="month", max_quarantine="30%")
    settings = json.loads((project.root / "lakegate.yaml").read_text())
    project.define(
        {"sets": {"nightly": {"feeds": ["orders", "lines"]}}},
        orders=VENDORS | {"files": "inbox/orders/{sender}/*.csv", "control": {"sidecar": {"suffix": ".ok"}}},
        lines=VENDORS | {"files": "inbox/lines/{sender}/*.csv"},
        readings=settings["feeds"]["readings"],
        latest={**THINGS, "mode": "replace"},
        merged={**THINGS, "mode": "merge"},
        history={**THINGS, "mode": "scd2", "snapshot": True, "max_quarantine": "50%"},
    )
    for name in ("north/1.csv", "south/1.csv"):
        project.drop("orders", name, "k\np\n")
        project.drop("orders", f"{name}.ok", "")
    project.drop("lines", "north/1.csv", "k\np\n")  # South's set stays incomplete.
    days = ["k,v\np,1\nq,1\n", "k,v\np,2\nr,2\n", "k,v,note\np,3,new\nr,2,\n"]
    for day, text in enumerate(days, 1):
        for feed in ("latest", "merged", "history"):
            project.drop(feed, f"2026-03-0{day}.csv", text + "q,oops,\n" * (feed == "history" and day == 3))
        meters.deliver(project, [day], extra=16 * (day == 3))
    project.lake.approve("readings/2026-03.csv", reason="a hot month")
    project.lake.publish("charts", project.write("chart.png", b"\x89PNG"), sources=["serving.total"])
    project.lake.recall("readings/2026-03.csv", reason="misread", replace_with=meters.readings(3))
    project.lake.recall("merged/2026-03-02.csv", reason="wrong export")
    assert meters.deliver(project, [4], scale=1000).held
    people = json.loads((project.root / "lakegate.yaml").read_text())
    people["feeds"]["people"] = {"files": "inbox/people/*", "settle": "0s", "columns": {"email": "text"}}
    project.write("lakegate.yaml", json.dumps(people))
    project.send("people", "1.json", '[{"email": "leaver"}, {"email": "stayer"}]')
    project.lake.erase("email", "leaver", reason="asked to")
    project.lake.compact()
    trial = project.write("models/serving/trial.sql", "select count(*) from refined.people")
    lakegate.open(project.root, branch="trial").run()
    trial.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder, {"publisher": "data@example.org"})
        build(project)
        project.write("expected.json", json.dumps(contents(project)))
        shutil.make_archive(str(Path(__file__).with_name(f"format-{newest_format()}")), "zip", folder)
