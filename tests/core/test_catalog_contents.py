"""Cell values are kept in details files, and never in the catalog."""

import random

import pytest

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


@pytest.mark.parametrize(
    ("feed", "first_record"),
    [
        ({"columns": {"label": "text", "n": "int"}}, "zebra,4711047110"),
        ({"columns": {"label": {"type": "text", "required": True}}}, "zebra4711047110"),
        ({"columns": {"label": "text"}, "new_columns": "hold"}, "zebra,4711047110"),
        ({}, "2026-01-01,4711047110"),
    ],
)
def test_a_record_in_place_of_a_header_stays_out_of_the_catalog_until_approved(project, feed, first_record):
    project.define(people=feed)
    [held] = project.send("people", "1.csv", f"{first_record}\n{first_record.replace('4', '5')}\n").held
    stored = b"".join(path.read_bytes() for path in (project.root / "lake").glob("catalog.db*"))
    assert b"4711047110" not in stored and b"zebra" not in stored
    assert first_record.split(",")[0] in project.lake.show(held.ref).reason
    assert project.lake.verify().ok and not project.lake.run().deliveries

    [approved] = project.lake.approve(held.ref, reason="that is its header").published
    assert approved.rows_accepted == held.rows_accepted
    assert str(project.rows("from refined.people")).count("5711057110") == held.rows_accepted
