"""A format 1 lake in which everything has happened, frozen with the answers that its release gave.

Only the release that wrote format 1 can make it again: run this file with that release on PYTHONPATH.
"""

import json
import os
import random
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import meters
from integration_parts import Receiver
from projects import Project, cli

from lakegate.catalog.migrations import newest_format
from lakegate.models import fold_task
from lakegate.units import digest

ARCHIVE = Path(__file__).with_name("format-1-busy.zip")
MARKER = "Zq7marker"
"""A cell's value that samples, profiles, drift groups and messages all quote."""
ROOT = "<root>"
"""Stands for the project's folder in the frozen catalog and answers."""
EXPORTS = {"exports": [{"format": "delta", "tables": ["refined.merged", "refined.sales"]}]}
LINEAGE = {"openlineage": {"file": "lineage/events.jsonl"}}

THINGS = {"as_of": "strptime(_file, '%Y-%m-%d.csv')", "key": "k", "columns": {"k": "text", "v": "int"}}
SALES = {
    "files": "inbox/sales/**",
    "columns": {"day": "int", "shop": "text", "qty": {"type": "int", "aliases": ["quantity"]}},
    "partition_by": "day",
    "learn": "hold",
    "max_quarantine": "20%",
    "checks": [
        {"name": "small", "expect": "max(qty) < 100"},
        {"name": "steady", "drift": "sum(qty)", "per": "shop", "within": "300%"},
        {"name": "positive", "expect": "qty > 0", "on_fail": "quarantine"},
    ],
}
LABELS_MODEL = '''"""lakegate
inputs: [refined.latest]
"""

TEMPLATE = """{k}

    is {v}"""


def model(latest):
    return [{"label": TEMPLATE.format(**row)} for row in latest.to_pylist()]
'''


def sales(day, rows=40, qty=None, header="day,shop,qty"):
    dice = random.Random(day)
    lines = [f"{day},{('north', MARKER)[line % 2]},{qty or dice.randint(1, 9)}" for line in range(rows)]
    return "\n".join([header, *lines, ""])


def redefine(project, settings=None, **edits):
    """Add top-level settings, and edit or add feeds."""
    stored = json.loads((project.root / "lakegate.yaml").read_text())
    feeds = stored.pop("feeds")
    feeds |= {name: feeds.get(name, {}) | edit for name, edit in edits.items()}
    project.define(stored | (settings or {}), **feeds)


def build(project, receiver):
    fold_task.SMALL_ROWS, fold_task.MOST_CHANGED = 0, 10  # So that the folded tables have change layers.
    lake = project.lake
    meters.define(project, {"publisher": "data@example.org", "retain": "0s"}, sequence="month")
    redefine(
        project,
        {"notify": receiver.url, **EXPORTS, **LINEAGE},
        sales=SALES,
        latest={**THINGS, "mode": "replace", "labels": {"tier": "gold"}},
        merged={**THINGS, "mode": "merge"},
        history={**THINGS, "mode": "scd2", "snapshot": True, "max_quarantine": "50%"},
        notes={"columns": {"text": "text"}},
    )
    by_shop = "select day, shop, sum(qty)::int as qty from refined.sales group by all"
    level = {"name": "level", "drift": "sum(qty)", "per": "shop", "within": "300%"}
    project.model("serving.by_shop", by_shop, partition_by="day", checks=[level])
    project.write("models/serving/labels.py", LABELS_MODEL)

    days = ["k,v\np,1\nq,1\n", "k,v\np,2\np,2\nr,2\n", f"k,v,note\np,3,{MARKER}\nr,2,\n"]
    for day, text in enumerate(days, 1):
        for feed in ("latest", "merged", "history"):
            project.drop(
                feed, f"2026-03-0{day}.csv", text + f"q,{MARKER},\n" * ((feed, day) == ("history", 3))
            )
        meters.deliver(project, [day], extra=16 * (day == 3))
    lake.approve("readings/2026-03.csv", reason="a hot month")
    for day in range(1, 9):
        project.drop("sales", f"may/{day:02}.csv", sales(day))
    project.drop(
        "sales", "may/09.csv", sales(9, header="Day,shop,quantity") + f"9,{MARKER},lots\n9,{MARKER},0\n"
    )
    project.send("notes", "a.csv", f"text\n{MARKER}\n")
    project.send("sales", "may/10.csv", sales(10, qty=500))
    lake.reject("sales/may/10.csv", reason="in grams")
    lake.recall("merged/2026-03-02.csv", reason="wrong export")
    project.send("latest", "2026-03-03.csv", "k,v\np,4\np,4\n")
    redefine(project, notes={"derive": {"size": "length(text)"}})
    lake.run()
    lake.replicate("refined.sales@1", project.root / "mirror", labels={"site": "b"})
    assert lake.gc().files

    project.send("sales", "may/11.csv", sales(11) + f"11,{MARKER},100\n")
    lake.approve("sales/may/11.csv", reason="one large order")
    project.send("sales", "may/12.csv", sales(12, qty=700))
    lake.reject("sales/may/12.csv", reason="in grams again")
    lake.publish("charts", project.write("chart.png", b"\x89PNG"), sources=["serving.total"])
    lake.recall("readings/2026-03.csv", reason="misread", replace_with=meters.readings(3))
    lake.recall("serving.by_shop@2", reason="under audit")
    lake.ingest("notes", [{"text": "handed over"}], name="b")
    meters.deliver(project, [5])
    lake.reject("refined.readings@2026-04", reason="no meters were read")

    # From here on nothing can be sent.
    receiver.statuses = [500] * 100
    shutil.rmtree(project.root / "lineage")
    project.write("lineage", "in the way")
    redefine(project, latest={"expect_every": "0s"})
    meters.deliver(project, [6], scale=1000)
    project.drop("sales", "may/13.csv", sales(13, rows=2))
    project.drop("sales", "may/15.csv", sales(15) + f"15,{MARKER},99\n" * 8)
    project.send("sales", "may/14.csv", sales(14, qty=900))
    redefine(project, notes={"columns": {"text": "int"}, "derive": {}})
    project.send("notes", "c.csv", "text\n7\n")
    lake.recall("sales/may/03.csv", reason="counted twice", rebuild=False)
    (project.root / "lineage").unlink()


def answers(project):
    """Return what each of many reading commands prints, and its exit code."""
    commits = range(1, project.one("select max(id) from meta.commits") + 1)
    tables = [name for name in project.lake.tables() if "." in name]
    batches = [str(batch.id) for batch in project.lake.deliveries()]
    commands = [["status"], ["log", "-n", "0"], ["gc", "--dry-run"], ["verify"]]
    commands += [[command, ref] for command in ("show", "lineage") for ref in (*tables, *batches, "charts")]
    commands += [["show", "sales/may/09.csv", "--check", "positive"], ["show", "sales", "--quarantine"]]
    for name in ("deliveries", "units", "checks", "commits"):
        commands.append(["sql", f"from meta.{name} order by all"])
    commands += [["sql", f"from {name} order by all", "--at", str(at)] for name in tables for at in commits]
    return {json.dumps(command): answer(project, command) for command in commands}


def answer(project, command):
    said = cli("-C", project.root, *command, "--json")
    return [said.code, json.loads(said.out.replace(json.dumps(str(project.root))[1:-1], ROOT))]


def next_run(project):
    """Run, and return what that did."""
    logged = len(project.lake.log())
    result = project.lake.run()
    return {
        "tables": [[table.table, list(table.built), list(table.withdrawn)] for table in result.tables],
        "log": [[entry.action, entry.subject, entry.reason] for entry in project.lake.log()[:-logged]],
        "batches": [[batch.ref, batch.state, batch.reason] for batch in project.lake.deliveries()],
    }


def lineage_events(project):
    return [json.loads(line) for line in (project.root / "lineage/events.jsonl").read_text().splitlines()]


def thaw(folder, alerts_to=None):
    """Unpack the lake, with no sinks unless alerts have somewhere to go. Its catalog is not upgraded yet."""
    return unpack(Project(folder / "old" / "project"), alerts_to)


def unpack(project, alerts_to=None):
    shutil.unpack_archive(ARCHIVE, project.root)
    _edit_catalog(project.root, ROOT, str(project.root), alerts_to or "")
    if alerts_to:
        redefine(project, {"notify": alerts_to})
    return project


def expected(project):
    return json.loads((project.root / "expected.json").read_text())


def _edit_catalog(folder, old_root, new_root, alerts_to):
    with closing(sqlite3.connect(folder / "lake/catalog.db")) as catalog, catalog:
        catalog.execute("update lakegate_replicas set url = replace(url, ?, ?)", (old_root, new_root))
        catalog.execute("update lakegate_notes set value = replace(value, ?, ?)", (old_root, new_root))
        sink = f"alerts/{digest(alerts_to)}"
        catalog.execute("update lakegate_notes set name = ? where name like 'alerts/%'", (sink,))


def freeze(folder, receiver):
    project, frozen = Project(folder / "project"), folder / "frozen"
    build(project, receiver)
    recorded = {"answers": answers(project)}
    shutil.copytree(project.root, frozen)

    last_time = project.lake.log(limit=1)[0].time.isoformat()
    receiver.statuses, receiver.bodies = [], []
    recorded |= {"next run": next_run(project), "alerts": receiver.bodies}
    recorded["lineage"] = [event for event in lineage_events(project) if event["eventTime"] <= last_time]

    (frozen / "expected.json").write_text(json.dumps(recorded))
    settings = json.loads((frozen / "lakegate.yaml").read_text())
    without_sinks = {key: settings[key] for key in settings if key not in ("notify", *EXPORTS, *LINEAGE)}
    (frozen / "lakegate.yaml").write_text(json.dumps(without_sinks, indent=1))
    _edit_catalog(frozen, str(project.root), ROOT, "")
    with closing(sqlite3.connect(frozen / "lake/catalog.db")) as catalog:
        catalog.execute("vacuum")
    assert not [path for path in frozen.rglob("*") if path.is_file() and bytes(folder) in path.read_bytes()]
    shutil.make_archive(str(ARCHIVE.with_suffix("")), "zip", frozen)


if __name__ == "__main__":
    assert newest_format() == 1, "this needs the release that wrote format 1"
    os.environ.update(LAKEGATE_USER="tester", no_proxy="127.0.0.1")
    with tempfile.TemporaryDirectory() as temporary, closing(Receiver()) as server:
        freeze(Path(temporary), server)
