"""What `status`, `show` and `meta` tell of a feed's senders."""

import re
from datetime import UTC, date, datetime

import pytest
from integration_parts import recipe
from vendors import define_sales, drop_day, let_pass, unmount

from lakegate.catalog import LakeState

pytestmark = pytest.mark.slow


def senders(project, **span):
    return {sender.name: sender for sender in project.lake.show("sales", **span).senders}


def grid(project, **span):
    return {name: list(sender.periods.values()) for name, sender in senders(project, **span).items()}


def test_the_grid_tells_each_kind_of_absence(project):
    names = ("steady", "skips", "joins", "silent", "wrong", "garbled", "never")
    listed = {name: {} for name in names} | {"gone": {"active": False}, "silent": {"expect_every": "0s"}}
    define_sales(project, senders=listed | {"slow": {"expect_every": "1 day"}})
    days = {"steady": (1, 2, 3), "skips": (1, 3), "joins": (2, 3), "wrong": (1, 2, 3)}
    for name in ("steady", "skips", "joins", "wrong", "silent", "gone", "slow", "garbled"):
        for day in days.get(name, [1]):
            drop_day(project, name, day)
    project.drop("garbled", "2025-03-02.csv", "%PDF-1.4")
    project.lake.run()
    project.lake.recall("sales/wrong/2025-03-01.csv", reason="a test")
    drop_day(project, "wrong", 3, 500)
    project.lake.run()
    assert grid(project) == {
        "steady": ["published"] * 3,
        "skips": ["published", "never sent", "published"],
        "joins": ["not due", "published", "published"],
        "silent": ["published", "late", "late"],
        "slow": ["published", "not due", "not due"],
        "gone": ["published", "not due", "not due"],
        "wrong": ["recalled", "published", "held"],
        "garbled": ["published", "held", "never sent"],
        "never": ["never sent"] * 3,
    }
    absent = {name: [day[-1] for day in sender.absent_from] for name, sender in senders(project).items()}
    assert (absent["wrong"], absent["joins"], absent["gone"], absent["slow"]) == (["1"], [], [], ["2", "3"])
    said = project.cli("status", code=3).out
    assert re.search(r"partial +sales 2025-03-02 +published without garbled \(held\), silent \(late\)", said)
    assert re.search(r"late +sales/silent ", said) and re.search(r"wrong +recalled +ok +HELD ", said)
    cells = project.rows("select sender, list(state order by period) from meta.sender_periods group by 1")
    assert dict(cells) == grid(project)


def test_a_sender_that_is_merely_absent_needs_no_decision(project):
    define_sales(project, senders={"north": {}, "south": {}})
    drop_day(project, "north", 1)
    project.lake.run()
    assert "published without south (never sent)" in project.cli("status").out
    define_sales(project, senders={"north": {}, "south": {"expect_every": "0s"}})
    assert "sales/south  its first delivery was due" in project.cli("status", code=3).out
    define_sales(project, senders={"north": {}, "south": {"expect_every": "0s", "active": False}})
    project.cli("status")


@pytest.mark.parametrize(
    ("every", "periods"),
    [
        (None, ["2025-03-01", "2025-03-02", "2025-03-04"]),
        ("8 days", ["2025-W09", "2025-W10"]),
        ("1 month", ["2025-03"]),
        ("7 hours", ["2025-03-01 00:00", "2025-03-02 00:00", "2025-03-04 00:00"]),
    ],
)
def test_periods_follow_expect_every_when_partitions_are_not_times(project, every, periods):
    define_sales(project, partition_by="sku", expect_every=every)
    for day in (1, 2, 4):
        drop_day(project, "north", day)
    project.lake.run()
    assert list(senders(project)["north"].periods) == periods


def test_only_the_first_new_file_of_a_later_run_is_timed(project):
    define_sales(project, senders={"north": {"expect_every": "1 day"}, "south": {}})
    for hours, days in [(0, (1, 2, 3)), (20, (4,)), (70, (5, 6, 7))]:
        if hours:
            let_pass(project, hours)
        for day in days:
            drop_day(project, "north", day)
            drop_day(project, "south", day)
        project.lake.run()
        assert hours or senders(project)["north"].scorecard.on_time_share is None
    drop_day(project, "north", 7, 8)
    project.lake.run()
    north, south = (sender.scorecard for sender in senders(project).values())
    assert (north.deliveries, north.on_time, north.late, north.on_time_share) == (8, 1, 1, 0.5)
    assert south.on_time_share is None
    timed = project.rows("select file, on_time from meta.deliveries where on_time is not null order by 1")
    assert timed == [("north/2025-03-04.csv", True), ("north/2025-03-05.csv", False)]


def test_a_scorecard_remembers_holds_and_agrees_with_meta(project):
    define_sales(project, max_quarantine="30%")
    drop_day(project, "north", 1, 150)
    drop_day(project, "north", 2, 170)
    drop_day(project, "north", 3, 1, 2, 3, "x")
    drop_day(project, "north", 4, "x", "y")
    project.lake.run()
    project.lake.approve("sales/north/2025-03-01.csv", reason="a sale")
    drop_day(project, "north", 2, 17)
    project.lake.run()
    project.lake.recall("sales/north/2025-03-03.csv", reason="a test")
    card = project.lake.show("sales/north").scorecard
    assert (card.deliveries, card.held, card.recalled, card.quarantined_share) == (5, 3, 1, 3 / 9)
    assert card.hold_reasons == {"small": 2, "type: too many quarantined": 1}
    assert card.quarantine_reasons == {"type: qty is not an int": 3}
    figures = "deliveries, on_time_share, held, quarantined_share"
    [documented] = recipe("senders.md", "In SQL", "sql")
    assert (
        project.rows(f"select sender, {figures} from meta.senders")
        == project.rows(documented.replace("2026", "2025"))
        == [("north", 5, None, 3, 3 / 9)]
    )
    assert project.one("select hold_reasons from meta.senders") == card.hold_reasons
    said = project.cli("show", "sales", "--since", "2025-03-02", "--until", "2025-03-03", "--json").json
    assert said["senders"][0]["scorecard"]["deliveries"] == 3
    assert list(said["senders"][0]["periods"]) == ["2025-03-02", "2025-03-03"]
    assert senders(project, until=date(2025, 3, 1))["north"].scorecard.deliveries == 1
    assert senders(project, since="30 days")["north"].scorecard.deliveries == 0
    assert "2 by small" in project.cli("show", "sales/north").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sales", "--since", "last week"], "neither a date"),
        (["sales", "--since", "999999 years"], "beyond the calendar"),
        (["sales", "--since", "2025-03-02", "--until", "2025-03-01"], "span is empty"),
        (["plain", "--since", "1 day"], "a feed that has senders"),
    ],
)
def test_a_wrong_span_is_explained(project, arguments, message):
    project.define(sales={"files": "inbox/{sender}/*.csv"}, plain={})
    assert message in project.cli("show", *arguments, code=2).err


def test_status_reads_only_the_span(project, monkeypatch):
    define_sales(project)
    for year in (2020, 2021):
        project.drop("north", f"{year}-01-01.csv", f"day,sku,qty\n{year}-01-01,a,1\n")
    for day in range(1, 13):
        drop_day(project, "north", day)
    project.lake.run()
    loaded, load = [], LakeState.load_batches
    monkeypatch.setattr(LakeState, "load_batches", lambda *args: loaded.extend(found := load(*args)) or found)
    [north] = project.lake.status().feeds[0].senders
    assert (north.scorecard.deliveries, north.scorecard.since) == (12, datetime(2025, 2, 10, tzinfo=UTC))
    assert len(north.periods) == 10 and not loaded


def test_files_of_one_name_keep_their_senders_apart(project):
    own = {name: {"files": f"inbox/{name}/*.csv"} for name in ("north", "south")}
    define_sales(project, files=[], senders=own, checks=[{"drift": "sum(qty)", "within": "10%"}])
    for name in own:
        drop_day(project, name, 1, 5)
        drop_day(project, name, 2, 50)
    said = project.cli("run", code=3).out
    assert "sales/north/2025-03-02.csv" in said and "sales/south/2025-03-02.csv" in said
    held = project.lake.status().held
    assert [(delivery.sender, delivery.file, delivery.shift_of) for delivery in held] == [
        ("north", "2025-03-02.csv", None),
        ("south", "2025-03-02.csv", None),
    ]
    assert {measurement.sender for measurement in project.lake.measurements("sales/south")} == {"south"}
    drop_day(project, "north", 2, 5)
    assert "replaced   sales/north/2025-03-02.csv" in project.cli("run").out


def test_a_partition_that_awaits_senders_names_them_and_its_withdrawal_is_told(project):
    define_sales(project, senders={"north": {}, "south": {}}, wait_for="all")
    drop_day(project, "north", 1)
    assert "until south has published" in project.cli("run").out
    assert "reject refined.sales@2025-03-01" in project.cli("status", code=3).out
    project.model(
        "serving.daily", "select day, sum(qty) as qty from refined.sales group by 1", partition_by="day"
    )
    drop_day(project, "south", 1)
    assert not project.lake.run().withdrawn
    recall = ("recall", "sales/south/2025-03-01.csv", "--reason", "a test")
    cause = "published in refined.sales, serving.daily, because refined.sales@2025-03-01 awaits south"
    assert f"2025-03-01  would no longer be {cause}" in project.cli(*recall, "--dry-run").out
    withdrawn = project.cli(*recall, "--json").json["withdrawn"]
    assert [(hole["table"], hole["senders"]) for hole in withdrawn] == [
        ("refined.sales", ["south"]),
        ("serving.daily", ["south"]),
    ]


def test_an_incomplete_set_is_listed_with_the_ways_out(project):
    feed = {"columns": {"id": "int"}}
    project.define({"sets": {"nightly": {"feeds": ["orders", "lines"]}}}, orders=feed, lines=feed)
    for night in range(12):
        project.drop("orders", f"{night}.csv", f"id\n{night}\n")
    assert "the set nightly lacks a file for lines" in project.cli("run").out
    said = project.cli("status", code=3).out
    assert "approve orders/0.csv" in said and "reject orders/0.csv" in said and len(said.splitlines()) < 12


def test_an_unreadable_inbox_is_named(project, monkeypatch):
    unmount(monkeypatch, "share/")
    define_sales(project, senders={"west": {"files": "share/west/*.csv"}})
    said = project.cli("run", code=3)
    assert "the inbox of sales/west" in said.err and "could not be read" in said.out
    assert re.search(r"unreadable sales/west +share/west/\*.csv: .*since", project.cli("status", code=3).out)
    define_sales(project, senders={"west": {}})
    project.cli("run")
    project.cli("status")


def test_two_hundred_senders_stay_readable(project):
    define_sales(project, expect_every="0s")
    for number in range(200):
        drop_day(project, f"vendor-{number:03}", 1)
        drop_day(project, f"vendor-{number:03}", 2, 500 if number >= 160 else 5)
    assert len(project.cli("run", code=3).out.splitlines()) < 45
    lines = project.cli("status", code=3).out.splitlines()
    table = [line for line in lines if line.startswith("vendor-")]
    assert len(lines) < 80 and all("HELD" in line and len(line) <= 100 for line in table) and len(table) == 20
