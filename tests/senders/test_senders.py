"""Many senders to one feed: who sent a file, and what belongs to that sender alone."""

import pytest

import lakegate
from lakegate.storage.globs import sender_in

pytestmark = pytest.mark.slow

SALES = {
    "files": "inbox/sales/{sender}/*.csv",
    "columns": {"day": "date", "sku": "text", "qty": "int"},
    "derive": {"vendor": "_sender"},
    "partition_by": "day",
}
DATED = r"regexp_extract(_file, '\d{4}-\d\d-\d\d')::date"
BOTH = {"north": {}, "south": {}}


def define(project, **feed):
    project.define(sales=SALES | feed)
    project.model(
        "serving.daily", "select day, sum(qty) as qty from refined.sales group by all", partition_by="day"
    )


def drop(project, sender, day, *quantities):
    rows = "".join(f"2026-03-{day:02},s{n},{qty}\n" for n, qty in enumerate(quantities))
    project.drop("sales", f"{sender}/2026-03-{day:02}.csv", "day,sku,qty\n" + rows)


def send(project, sender, day, *quantities):
    drop(project, sender, day, *quantities)
    return project.lake.run()


def daily(project):
    return dict(project.rows("select day(day), qty from serving.daily"))


def vendors(project):
    return dict(project.rows("select vendor, sum(qty) from refined.sales group by all"))


@pytest.mark.parametrize(
    ("glob", "name", "known", "sender"),
    [
        ("in/{sender}/*.csv", "north/a.csv", (), "north"),
        ("in/{sender}_*.csv", "north_2026_03.csv", (), "north"),
        ("in/{sender}_*.csv", "north_east_03.csv", ("north", "north_east"), "north_east"),
        ("in/*_{sender}.csv", "sales_03_north.csv", (), "north"),
        ("in/**/{sender}/[0-9]?.csv", "a/b/c.d (e)/12.csv", (), "c.d (e)"),
        ("in/{sender}/{sender}.csv", "north/north.csv", (), "north"),
        ("in/{sender}/{sender}.csv", "north/south.csv", (), ""),
    ],
)
def test_a_glob_names_the_sender(glob, name, known, sender):
    assert sender_in(glob, name, known) == sender


def test_a_ref_has_the_sender_where_the_name_lacks_it(project):
    define(project, as_of=DATED, senders={"north": {}, "west": {"files": "from_west/*.csv"}})
    project.write("from_west/2026-03-01.csv", "day,sku,qty\n2026-03-01,a,7\n")
    result = send(project, "north", 1, 5)
    assert sorted(delivery.ref for delivery in result.published) == [
        "sales/north/2026-03-01.csv",
        "sales/west/2026-03-01.csv",
    ]
    project.lake.ingest("sales", b"day,sku,qty\n2026-03-01,a,6\n", name="2026-03-01.csv", sender="north")
    assert vendors(project) == {"north": 6, "west": 7}
    project.lake.recall("sales/west/2026-03-01.csv", "wrong", replace_with=b"day,sku,qty\n2026-03-01,a,8\n")
    assert vendors(project) == {"north": 6, "west": 8}


def test_ingest_asks_whose_file_it_is(project):
    define(project)
    file = project.write("a.csv", "day,sku,qty\n2026-03-01,a,6\n")
    assert "--sender" in project.cli("ingest", "sales", file, code=2).err
    assert "no /" in project.cli("ingest", "sales", file, "--sender", "a/b", code=2).err
    project.define(plain={})
    assert "has no senders" in project.cli("ingest", "plain", file, "--sender", "north", code=2).err


def test_a_sender_that_is_not_listed_is_held_until_it_is(project):
    define(project, senders={"north": {}})
    [held] = send(project, "North", 1, 5).held
    assert "Did you mean `north`?" in held.reason
    with pytest.raises(lakegate.RefusedError):
        project.lake.approve(held.ref, "fine")
    define(project, senders={"north": {}, "North": None})
    assert project.lake.run().published


@pytest.mark.parametrize(
    ("feed", "problem"),
    [
        ({"files": "inbox/*.csv", "senders": BOTH}, "does not say who sends"),
        ({"senders": {"north": {"columns": {"qty": {"type": "text"}}}}}, "unknown key `type`"),
        ({"senders": {"north": {"key": "sku"}}}, "unknown key `key`"),
        ({"senders": {"north": {"columns": {"qtty": {}}}}}, "Did you mean `qty`"),
        ({"senders": {"north": {"columns": {"day": {"formats": "%d/%m"}}}}}, "has no year"),
        ({"senders": {"north": {"read": {"encoding": "klingon"}}}}, "not an encoding"),
        ({"wait_for": "all", "partition_by": None}, "`partition_by`"),
        ({"columns": {"day": "date", "_sender": "text"}}, "reserved"),
    ],
)
def test_a_mistake_in_the_senders_is_named(project, feed, problem):
    project.define(sales=SALES | feed)
    said = project.cli("run", code=2).err
    assert problem in said and "lakegate.yaml:" in said


def test_the_same_bytes_from_two_senders_are_no_repeat(project):
    define(project)
    drop(project, "north", 1, 5)
    assert len(send(project, "south", 1, 5).published) == 2
    again = project.send("sales", "north/again.csv", "day,sku,qty\n2026-03-01,s0,5\n")
    assert "repeat" in again.held[0].reason


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_a_key_spans_the_feed(project, mode):
    define(project, mode=mode, key=["day", "sku"])
    send(project, "north", 1, 5)
    assert "north/2026-03-01.csv" in send(project, "south", 1, 6).held[0].reason
    assert vendors(project) == {"north": 5}


def test_a_key_can_move_between_senders_that_replace(project):
    project.define(sales=SALES | {"mode": "replace", "key": "sku", "partition_by": None})
    send(project, "west", 1, 5, 6)
    send(project, "west", 2, 7)
    project.drop("sales", "west/3.csv", "day,sku,qty\n2026-03-03,other,1\n")
    assert not send(project, "east", 3, 9).held
    assert vendors(project) == {"east": 9, "west": 1}


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_drift_against_the_published_table_sees_only_the_senders_rows(project, mode):
    check = {"drift": "count(*)", "within": "20%", "against": "published"}
    project.define(
        sales=SALES | {"mode": mode, "key": ["vendor", "sku"], "partition_by": None, "checks": [check]}
    )
    for day in (1, 2):
        drop(project, "big", day, *[day] * 50)
        assert not send(project, "small", day, day).held
    assert send(project, "big", 3, 1).held


def test_editing_one_sender_replays_only_its_files(project):
    define(project, senders=BOTH, max_quarantine="50%")
    drop(project, "north", 1, 5)
    send(project, "south", 2, 6, "six")
    define(project, senders=BOTH | {"south": {"columns": {"qty": {"map": {"six": 6}}}}}, max_quarantine="50%")
    changed = project.lake.run().tables
    assert [(change.table, change.built) for change in changed] == [
        ("refined.sales", ("2026-03-02",)),
        ("serving.daily", ("2026-03-02",)),
    ]
    assert daily(project) == {1: 5, 2: 12}
    assert project.lake.verify(rebuild=True).ok


@pytest.mark.parametrize("cause", ["recall", "resend"])
@pytest.mark.parametrize("south_sku", ["s1", "s9"])
def test_rows_that_return_may_not_take_anothers_key(project, cause, south_sku):
    define(project, mode="replace", key="sku", resend="replaces")
    project.send("sales", "north/a.csv", "day,sku,qty\n2026-03-01,s0,1\n2026-03-01,s1,2\n")
    project.send("sales", "north/b.csv", "day,sku,qty\n2026-03-01,s0,4\n")
    project.send("sales", "south/a.csv", f"day,sku,qty\n2026-03-01,{south_sku},8\n")
    if cause == "recall":
        project.lake.recall("sales/north/b.csv", reason="wrong")
    else:
        project.send("sales", "north/b.csv", "day,sku,qty\n2026-03-02,s2,16\n")
    is_taken = south_sku == "s1"
    assert daily(project)[1] == (8 if is_taken else 11)
    assert project.files("held") == (["north/a.csv"] if is_taken else [])
    assert project.lake.verify(rebuild=True).ok

    project.lake.recall("sales/south/a.csv", reason="not theirs")
    assert (daily(project)[1], project.files("held")) == (3, [])


def test_an_edit_to_one_sender_may_not_take_anothers_key(project):
    define(project, senders=BOTH, key="sku")
    send(project, "north", 1, 5)
    project.send("sales", "south/a.csv", "day,sku,qty\n2026-03-01,S0,6\n")
    define(project, senders=BOTH | {"south": {"columns": {"sku": {"map": {"S0": "s0"}}}}}, key="sku")
    assert [check.name for check in project.lake.run().refused] == ["published_key"]


@pytest.mark.parametrize("glob", ["inbox/sales/*/*.csv", "inbox/sales/north/*.csv"])
def test_a_live_feed_adopts_senders_from_its_paths(project, glob):
    define(project, files=glob, derive={}, as_of=DATED, mode="replace")
    send(project, "north", 1, 5)
    define(project, as_of=DATED, mode="replace")
    send(project, "south", 1, 6)
    assert vendors(project) == {"north": 5, "south": 6}
    send(project, "north", 1, 7)
    assert (vendors(project), len(project.files("replaced"))) == ({"north": 7, "south": 6}, 1)
    assert project.lake.verify(rebuild=True).ok

    define(project, files="inbox/sales/*/*.csv", derive={}, as_of=DATED, mode="replace")
    project.lake.run()
    assert daily(project) == {1: 6}


def test_senders_are_refused_while_a_delivery_has_none(project):
    define(project, files="inbox/sales/*/*.csv", derive={})
    send(project, "north", 1, 5)
    project.lake.ingest("sales", b"day,sku,qty\n2026-03-02,a,6\n", name="by_hand.csv")
    define(project)
    [refusal] = project.lake.run().refused
    assert (refusal.suspects, daily(project)) == (("sales/by_hand.csv",), {1: 5, 2: 6})
    assert not project.lake.recall("sales/by_hand.csv", "it has no sender").refused
    assert vendors(project) == {"north": 5}


KEYED = {"key": ["vendor", "day", "sku"]}
MODES = [{}, {"mode": "replace"}, {"mode": "merge", **KEYED}, {"mode": "scd2", **KEYED}]


@pytest.mark.parametrize("mode", MODES, ids=["append", "replace", "merge", "scd2"])
def test_a_day_waits_for_all_and_is_withdrawn_with_one(project, mode):
    define(project, senders=BOTH | {"gone": {"active": False}}, wait_for="all", **mode)
    send(project, "north", 1, 5)
    assert (daily(project), project.lake.verify(rebuild=True).ok) == ({}, True)
    assert vendors(project) == {}
    send(project, "south", 1, 6)
    assert daily(project) == {1: 11}
    project.lake.recall("sales/south/2026-03-01.csv", "wrong")
    assert (daily(project), vendors(project)) == ({}, {})
    project.lake.reject("serving.daily@2026-03-01", "south was closed")
    assert (daily(project), project.lake.verify(rebuild=True).ok) == ({1: 5}, True)


@pytest.mark.parametrize("mode", MODES[::2], ids=["append", "merge"])
def test_a_day_that_waits_follows_edits_of_the_contract(project, mode):
    define(project, senders=BOTH, **mode)
    drop(project, "south", 1, 6)
    send(project, "north", 1, 5)
    define(project, senders=BOTH, wait_for="all", **mode)
    send(project, "north", 2, 7)
    doubled = {"derive": {"vendor": "_sender", "twice": "2 * qty"}, **mode}
    define(project, senders=BOTH, wait_for="all", **doubled)
    project.lake.run()
    assert project.rows("select twice from refined.sales order by 1") == [(10,), (12,)]
    define(project, senders=BOTH, **doubled)
    project.lake.run()
    assert (daily(project), project.lake.verify(rebuild=True).ok) == ({1: 11, 2: 7}, True)


def test_only_the_models_wait_for_a_table_of_latest_rows(project):
    define(project, senders=BOTH, wait_for="all", mode="merge", key=["vendor", "sku"])
    send(project, "north", 1, 5)
    assert (daily(project), vendors(project)) == ({}, {"north": 5})
    send(project, "south", 1, 6)
    assert daily(project) == {1: 11}


def test_an_empty_file_counts_for_the_day_of_its_as_of(project):
    define(project, senders=BOTH, wait_for="all", allow_empty=True, as_of=DATED)
    send(project, "south", 1)
    send(project, "north", 1, 5)
    assert daily(project) == {1: 5}
    project.lake.recall("sales/south/2026-03-01.csv", "it did sell")
    assert daily(project) == {}


def test_rejecting_a_resend_does_not_excuse_its_sender(project):
    define(project, senders=BOTH, wait_for="all")
    drop(project, "north", 1, 5)
    send(project, "south", 1, 6)
    project.lake.reject(send(project, "south", 1, 7).held[0].id, "the first was right")
    project.lake.recall("sales/south/2026-03-01.csv", "no, it was not")
    assert daily(project) == {}


def test_a_set_waits_for_all_senders_as_one(project):
    feed = SALES | {"senders": BOTH, "wait_for": "all"}
    lines = {"files": "inbox/lines/{sender}/*.csv", "checks": [{"references": {"sku": "refined.sales.sku"}}]}
    project.define({"sets": {"day": {"feeds": ["sales", "lines"]}}}, sales=feed, lines=feed | lines)
    project.drop("lines", "north/2026-03-01.csv", "day,sku,qty\n2026-03-01,s0,1\n")
    assert len(send(project, "north", 1, 5).published) == 2
    project.lake.reject("refined.lines@2026-03-01", "south was closed")
    assert vendors(project) == {"north": 5}


def test_recalling_one_senders_file_withdraws_no_partition(project):
    define(project)
    drop(project, "north", 1, 5)
    send(project, "south", 1, 6)
    assert "withdrew" not in project.cli("recall", "sales/south/2026-03-01.csv", "--reason", "wrong").out


def test_listing_a_longer_name_gives_that_sender_its_files(project):
    feed = {"files": "inbox/sales/{sender}_*.csv", "mode": "replace"}
    define(project, **feed, senders={"acme": {}})
    for qty, name in enumerate(("acme_1.csv", "acme_us_1.csv"), 1):
        project.send("sales", name, f"day,sku,qty\n2026-03-01,a,{qty}\n")
    define(project, **feed, senders={"acme": {}, "acme_us": {}})
    project.lake.run()
    assert (vendors(project), project.lake.verify(rebuild=True).ok) == ({"acme": 1, "acme_us": 2}, True)


def test_rejecting_a_senders_file_accepts_its_gap(project):
    define(project, senders=BOTH, wait_for="all")
    drop(project, "north", 1, 5)
    [held] = send(project, "south", 1, 6, "bad").held
    assert daily(project) == {}
    project.lake.reject(held.ref, "no more will come")
    assert daily(project) == {1: 5}


def test_a_new_sender_withdraws_nothing_and_a_retired_one_is_not_awaited(project):
    define(project, senders={"north": {}}, wait_for="all")
    send(project, "north", 1, 5)
    define(project, senders=BOTH, wait_for="all")
    send(project, "north", 2, 6)
    assert daily(project) == {1: 5}
    define(project, senders=BOTH | {"south": {"active": False}}, wait_for="all")
    project.lake.run()
    assert daily(project) == {1: 5, 2: 6}


def test_without_a_list_all_are_those_that_have_sent(project):
    define(project, wait_for="all", key=["day", "sku", "qty"])
    drop(project, "north", 1, 5)
    send(project, "south", 1, 6)
    send(project, "north", 2, 7)
    assert daily(project) == {1: 11}
    assert "key" in send(project, "south", 2, 7).held[0].reason


def test_a_senders_units_name_its_publisher(project):
    define(
        project, publisher="desk@example.org", senders=BOTH | {"south": {"publisher": "south@example.org"}}
    )
    drop(project, "north", 1, 5)
    send(project, "south", 2, 6)
    publishers = [unit.publisher for unit in project.lake.show("refined.sales").units]
    assert (
        publishers
        == [delivery.publisher for delivery in project.lake.deliveries()]
        == ["desk@example.org", "south@example.org"]
    )


def test_a_drill_copies_one_senders_delivery_in_its_dialect(project):
    south = {"columns": {"qty": {"aliases": "menge"}}, "read": {"delimiter": ";"}}
    checks = [{"drift": "count(*)", "within": "20%"}]
    define(project, senders=BOTH | {"south": south}, checks=checks, drill=[{"fault": "duplicated"}])
    for day in (1, 2):
        project.drop("sales", f"south/{day}.csv", "day;sku;menge\n" + f"2026-03-0{day};a;1\n" * 20)
    project.lake.run()
    send(project, "north", 3, 1)
    drill = project.lake.drill("sales", sender="south")
    assert (drill.file, drill.faults[0].outcome) == ("south/2.csv", "held")
    assert "Did you mean `south`" in project.cli("drill", "sales", "--sender", "soth", code=2).err
