"""What each fault does to the rows, in row format."""

from datetime import datetime
from decimal import Decimal

import pytest
from drills import COLUMNS, FORMATS, drill, jsonl, publish_sales, sales

from lakegate.drill.copies import Copy
from lakegate.drill.faults import DEFAULT_FAULTS, FAULTS
from lakegate.drill.formats import write_copy
from lakegate.drill.run import send_copy
from lakegate.drill.specimen import open_specimen
from lakegate.drill.targets import NotApplicable, Target
from lakegate.pipeline.baselines import checked_rows
from lakegate.project.learn import PinnedFault
from lakegate.readers import Request

pytestmark = pytest.mark.slow


def typed(day):
    return [row | {"takings": Decimal(str(row["takings"]))} for row in sales(day)]


def corrupt(project, *pins):
    """By fault, the rows that the gate reads from its copy, and what it found. None is no fault."""
    with (
        project.lake._context().workspace(scratch=True) as workspace,
        workspace.plan("drill") as plan,
        plan.engine.session() as session,
    ):
        feed = plan.project.feeds["sales"]
        previous, latest = (open_specimen(plan, batch) for batch in plan.published_batches("sales")[-2:])
        found = {"sent": latest.detected}
        for pin in pins:
            try:
                target = Target(session, feed, latest, pin, frozenset(), lambda: previous)
                copy = FAULTS[pin.fault](target) if pin else Copy.of(latest)
            except NotApplicable as reason:
                found[pin.fault] = str(reason), None
                continue
            file = write_copy(session, latest, copy, Request(feed.read, plan.project.settings.limits))
            [batch] = send_copy(plan, latest.batch, file).admitted
            rows = session.arrow(session.scan(checked_rows([batch]))).to_pylist()
            found[pin and pin.fault] = rows, plan.findings(batch)
        return found


def changed(rows, change):
    return [row | change(row) for row in rows]


@pytest.mark.parametrize("form", FORMATS)
def test_each_fault_changes_just_what_it_targets(project, form):
    publish_sales(project, write=FORMATS[form], key=["shop", "day"])
    found = corrupt(project, None, *(PinnedFault(fault=fault) for fault in DEFAULT_FAULTS))
    rows = {fault: found[fault][0] for fault in DEFAULT_FAULTS}
    sent, before = typed(2), typed(1)

    assert rows["late_arrival"] == [row for n, row in enumerate(sent) if n % 3 != 1]
    assert rows["duplicated"] == sent + sent[1::3]
    assert found["schema_changed"][1].absent == ("items",)
    assert [int(row["items_value"]) for row in rows["schema_changed"]] == [row["items"] for row in sent]
    assert rows["unit_changed"] == changed(sent, lambda row: {"items": row["items"] * 1000})
    assert len(rows["missing_partition"]) == 8
    assert len({row["town"] for row in rows["missing_partition"]}) == 2
    if found["sent"]["format"] == "csv":
        assert "CSV has no types" in rows["type_drift"]
    else:
        assert rows["type_drift"] == sent
        assert [count for _, count in found["type_drift"][1].repairs] == [12]
    assert [row["items"] for row in rows["null_spike"]] == [
        row["items"] if n % 2 else None for n, row in enumerate(sent)
    ]
    assert rows["constant"] == changed(sent, lambda row: {"items": sent[6]["items"]})
    assert rows["swapped_columns"] == changed(sent, lambda r: {"items": r["guests"], "guests": r["items"]})
    assert rows["stale"] == changed(before, lambda row: {"day": sent[0]["day"]})
    assert rows["truncated"] == changed(
        sent, lambda r: {"town": r["town"][: (len(r["town"]) + 1) // 2].strip()}
    )
    assert [row["items"] for row in rows["outlier"] if row not in sent] == [sent[-1]["items"] * 100]


@pytest.mark.parametrize("form", ["european csv", "jsonl", "parquet", "xlsx"])
def test_each_further_fault_changes_just_its_share_of_rows(project, form):
    def stamped(records):
        return [row | {"day": datetime(2026, 1, row["day"].day, 9, 30)} for row in records]

    def write(records):
        return FORMATS[form](stamped(records))

    publish_sales(project, write=write, columns=COLUMNS | {"day": "timestamp"})
    sent = stamped(typed(2))
    changes = {
        ("zone_shifted", "day"): lambda row: datetime(2026, 1, 2, 14, 30),
        ("day_month_swapped", "day"): lambda row: datetime(2026, 2, 1, 9, 30),
        ("misaligned", "items"): lambda row: row["items"] + 7,
        ("precision_lost", "takings"): lambda row: round(row["takings"]),
        ("case_changed", "shop"): lambda row: row["shop"].upper(),
        ("separator_changed", "shop"): lambda row: row["shop"].replace("-", "_"),
        ("sign_flipped", "items"): lambda row: -row["items"],
        ("placeholder", "items"): lambda row: -999,
        ("leading_zeros_lost", "shop"): lambda row: row["shop"].replace("-0", "-"),
        ("null_spike", "items"): lambda row: None,
    }
    found = corrupt(project, *(PinnedFault(fault=fault, share="25%") for fault, _ in changes))
    for (fault, column), change in changes.items():
        expected = [row if n % 4 else row | {column: change(row)} for n, row in enumerate(sent)]
        assert found[fault][0] == expected, fault


def test_faults_and_their_share_can_be_asked_for(project):
    publish_sales(project, checks=[{"expect": "items > 0", "on_fail": "hold"}])
    asked = ("drill", "sales", "--json", "--fault", "sign_flipped", "--fault", "zone_shifted")
    flipped, shifted = project.cli(*asked, "--share", "10%").json["faults"]
    assert (flipped["outcome"], flipped["description"]) == (
        "held",
        "items with the other sign in 2 of 12 rows",
    )
    assert shifted["description"] == "the delivery has no column of timestamps"
    assert [trial.fault for trial in project.lake.drill("sales").faults] == list(DEFAULT_FAULTS)
    assert "`sign_flipped`" in project.cli("drill", "sales", "--fault", "sign_flip", code=2).err
    assert "above 0%" in project.cli("drill", "sales", "--share", "0%", code=2).err


@pytest.mark.parametrize("form", FORMATS)
def test_a_copy_is_in_its_deliverys_own_format(project, form):
    publish_sales(project, write=FORMATS[form])
    found = corrupt(
        project, None, PinnedFault(fault="unit_changed", column="takings", where="shop < 'shop-02'")
    )
    rows, findings = found[None]
    assert rows == typed(2)
    not_copied = {"compression", "titles"} if form == "xlsx" else {"compression"}
    assert findings.detected == {key: value for key, value in found["sent"].items() if key not in not_copied}
    assert not findings.repairs
    assert [row["takings"] for row in found["unit_changed"][0][:3]] == [
        1002250,
        1003250,
        Decimal("1004.25"),
    ]


def test_aliased_nested_and_respelled_columns_are_reached(project):
    def write(records):
        return jsonl(
            {"Shop" if n % 2 else "shop": r["shop"], "qty": r["items"], "door": {"in": r["guests"], "out": 1}}
            for n, r in enumerate(records)
        )

    columns = {
        "shop": "text",
        "items": {"type": "int", "aliases": ["qty"]},
        "guests": {"type": "int", "aliases": ["door.in"]},
    }
    publish_sales(
        project, write=write, columns=columns, new_columns="ignore", derive={"each": "items / guests"}
    )
    found = corrupt(
        project,
        PinnedFault(fault="unit_changed", column="guests", where="each > 0"),
        PinnedFault(fault="null_spike", column="items", where="true"),
        PinnedFault(fault="truncated", column="shop"),
        PinnedFault(fault="schema_changed", column="guests"),
    )
    assert [row["guests"] for row in found["unit_changed"][0]] == [row["guests"] * 1000 for row in sales(2)]
    assert {row["items"] for row in found["null_spike"][0]} == {None}
    assert {row["shop"] for row in found["truncated"][0]} == {"shop"}
    assert "nested" in found["schema_changed"][0]


def test_a_fault_that_cannot_be_carried_says_why(project):
    publish_sales(project, days=[1], write=FORMATS["parquet"])
    trials = drill(
        project,
        {"fault": "type_drift", "where": "shop = 'shop-01'"},
        "stale",
        {"fault": "late_arrival", "where": "shop = 'nobody'"},
        {"fault": "constant", "column": "day"},
        {"fault": "swapped_columns", "column": "takings"},
    )
    assert {row.outcome for row in trials.values()} == {"not_applicable"}
    assert [row.description for row in trials.values()] == [
        "a Parquet column has one type, and `where` picks only some rows",
        "there is no earlier delivery in this format to repeat",
        "`where` picks no row of the delivery",
        "it would change no row",
        "no other column has the type of takings",
    ]


@pytest.mark.parametrize(
    ("pin", "at", "problem"),
    [
        ({"column": "itmes"}, '"itmes"', "Did you mean `items`?"),
        ({"column": "twice"}, '"column": "twice"', "is derived"),
        ({"column": "town"}, '"column": "town"', "needs a column of numbers"),
        ({"where": "items >"}, '"where"', "syntax"),
        ({"where": "itmes > 1"}, '"where"', "itmes"),
        ({"where": "items"}, '"where"', "true or false"),
        ({"where": "sum(items) > 1"}, '"where"', "aggregate"),
        ({"where": "random() > 0.5"}, '"where"', "random"),
        ({"where": "town::int > 1"}, '"where"', "convert"),
    ],
)
def test_a_wrong_pin_is_a_definition_error_with_its_line(project, pin, at, problem):
    feed = {"columns": COLUMNS, "derive": {"twice": "items * 2"}, "drill": [{"fault": "unit_changed", **pin}]}
    publish_sales(project, days=[1], **feed)
    lines = (project.root / "lakegate.yaml").read_text().splitlines()
    [line] = [number for number, text in enumerate(lines, 1) if at in text]
    said = project.cli("drill", "sales", code=2)
    assert f"lakegate.yaml:{line}: " in said.err
    assert problem in said.err


def test_numbers_at_the_edge_of_their_type(project):
    feed = {"columns": {"real": "float", "whole": "int"}}
    project.define(sales=feed)
    project.send("sales", "edge.csv", f"real,whole\n1e308,{-(2**63)}\n1,{2**63 - 1}\n,\n")
    for column, outcome in (("real", "missed"), ("whole", "held")):
        trials = drill(
            project, *({"fault": fault, "column": column} for fault in ("outlier", "unit_changed")), **feed
        )
        assert [(row.outcome, row.served) for row in trials.values()] == [(outcome, "changed")] * 2
