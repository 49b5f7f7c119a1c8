"""The drill writes its copies in every layout that a feed can read."""

import random

import pytest
from tables import PLAIN, WRITERS, Table

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("form", "wanted"),
    [
        ("delimited", "header"),
        ("delimited", "header_row"),
        ("delimited", "comment"),
        ("sheets", "header"),
        ("sheets", "sheet"),
        ("sheets", "header_row"),
        ("fixed", "header_row"),
        ("xml", "records"),
        ("columnar", b"Obj"),
        ("columnar", b"ORC"),
    ],
)
def test_a_fault_reaches_the_rows_and_nothing_else_changes(project, form, wanted):
    rng = random.Random(1)
    table = Table(
        {"id": "int", "name": "text", "qty": "int"}, [[id, rng.choice(PLAIN), 500 + id] for id in range(12)]
    )
    saved = (WRITERS[form][0](table, rng) for _ in range(99))
    content, read, options = next(one for one in saved if wanted in (*one[1], one[0][:3]))
    columns = {
        name: {"type": kind, "aliases": [f"of {name}"], **options.get(name, {})}
        for name, kind in table.types.items()
    }
    checks = [
        {"name": "all", "expect": "count(*) = 12"},
        {"name": "ids", "expect": "count(distinct id) >= 8"},
        {"name": "filled", "expect": "count(qty) = count(*)"},
    ]
    pins = [
        {"fault": "late_arrival"},
        *(
            {"fault": fault, "column": "qty"}
            for fault in ("null_spike", "constant", "schema_changed", "unit_changed")
        ),
    ]
    project.define(f={"columns": columns, "read": read, "checks": checks, "drill": pins})
    assert project.send("f", "a", content).published
    late, empty, constant, renamed, scaled = project.lake.drill("f").faults
    assert (late.fired, empty.fired, constant.fired) == (("all",), ("filled",), ())
    assert (renamed.outcome == "not_applicable") == (form == "fixed" or wanted == "header")
    assert (scaled.outcome == "not_applicable") == (form == "fixed")


def test_every_fault_can_be_tried_on_nested_xml(project):
    records = "".join(f"<i id='{id}'><name>n{id}</name><s><qty>{id * 3}</qty></s></i>" for id in range(1, 9))
    columns = {"id": "int", "name": "text", "qty": {"type": "int", "aliases": ["s.qty"]}}
    project.define(f={"columns": columns, "checks": [{"name": "small", "expect": "max(qty) < 99"}]})
    project.send("f", "a.xml", f"<r>{records}</r>")
    pins = [{"fault": "truncated", "column": "s"}, {"fault": "unit_changed", "column": "qty"}]
    project.define(
        f={"columns": columns, "checks": [{"name": "small", "expect": "max(qty) < 99"}], "drill": pins}
    )
    assert project.lake.drill("f").faults[1].fired == ("small",)
