"""Cell values are kept in details files, and never in the catalog."""

import random

MARKER = "zebra-4711"


def test_no_cell_value_reaches_the_catalog_though_every_report_shows_it(project):
    checks = [
        {"name": "short", "expect": "length(label) < 9", "on_fail": "hold"},
        {"name": "volume", "drift": "count(*)", "per": "label", "within": "10%", "on_fail": "warn"},
    ]
    columns = {"id": "int", "label": "text", "note": "text"}
    project.define(
        {"notify": [{"url": "http://127.0.0.1:1/hook"}]},
        checked={"columns": columns, "checks": checks, "max_quarantine": "50%"},
        learned={"columns": columns, "learn": "hold"},
        cast={"columns": columns},
    )
    project.model("serving.numbers", "select label::int as n from refined.cast")
    project.model(
        "serving.notes", "from refined.checked", checks=[{"expect": "note <> 'x'"}, {"unique": "label"}]
    )
    dice = random.Random(3)
    for day in range(7):
        labels = ["plain"] if day == 6 else ["plain", MARKER]
        rows = [{"id": dice.randrange(10**6), "label": dice.choice(labels), "note": "n"} for _ in range(200)]
        project.drop("learned", f"{day}.csv", rows)
    project.drop("cast", "1.csv", f"id,label,note\n1,{MARKER},n\n")
    project.drop("checked", "1.csv", f"id,label,note\n1,{MARKER},n\n1,{MARKER},n\n{MARKER},a,n\n")
    project.lake.run()
    project.lake.approve("checked/1.csv", reason="long labels are fine")
    project.send("checked", "2.csv", "id,label,note\n2,other,n\n")

    stored = b"".join(path.read_bytes() for path in (project.root / "lake").glob("catalog.db*"))
    assert MARKER.encode() not in stored
    assert MARKER in project.lake.show("cast/1.csv").reason
    assert any(MARKER in (entry.reason or "") for entry in project.lake.log())
    assert MARKER in str([check.sample for check in project.lake.show("checked/1.csv").checks])
    assert project.one(f"select count(*) from meta.checks where contains(message, '{MARKER}')") >= 2
