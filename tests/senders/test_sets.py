"""Sets of files, their markers, and sidecars."""

import pytest

pytestmark = pytest.mark.slow

ORDERS = {"columns": {"id": "int"}}
LINES = {"columns": {"id": "int", "qty": "int"}, "checks": [{"references": {"id": "refined.orders.id"}}]}
BY_DAY = r"regexp_extract(_file, '\d+')"
NIGHTLY = {"sets": {"nightly": {"feeds": ["orders", "lines"], "match": BY_DAY}}}
DUMP = {"sets": {"dump": {"feeds": "stock", "match": BY_DAY, "ready": "inbox/stock/*.ok"}}}
STOCK = {"columns": {"sku": "text", "qty": "int"}}
MODES = [{}, {"mode": "replace"}, {"mode": "merge", "key": "id"}, {"mode": "scd2", "key": "id"}]
every_mode = pytest.mark.parametrize("mode", MODES, ids=["append", "replace", "merge", "scd2"])


def define(project, mode=()):
    project.define(NIGHTLY, orders=ORDERS | dict(mode), lines=LINES | dict(mode))


def drop(project, day, orders=None, lines=None):
    if orders is not None:
        project.drop("orders", f"o_{day}.csv", [{"id": id} for id in orders])
    if lines is not None:
        project.drop("lines", f"l_{day}.csv", [{"id": id, "qty": 1} for id in lines])


def send(project, day, orders=None, lines=None):
    drop(project, day, orders, lines)
    return project.lake.run()


def ids(project):
    return tuple(
        [id for (id,) in project.rows(f"select id from refined.{feed} order by 1")]
        for feed in ("orders", "lines")
    )


def states(project):
    return {delivery.file: delivery.state for delivery in project.lake.deliveries()}


def reason(project, ref):
    return project.lake.show(ref).reason


@every_mode
def test_a_set_waits_and_is_then_published_resent_and_recalled_whole(project, mode):
    define(project, mode)
    assert not send(project, 1, orders=[1, 2]).needs_decision
    assert reason(project, "orders/o_1.csv") == "the set nightly lacks a file for lines"
    send(project, 1, lines=[1, 2])
    assert ids(project) == ([1, 2], [1, 2])
    send(project, 1, lines=[1])
    assert (ids(project), project.files("replaced")) == (([1, 2], [1]), ["l_1.csv"])
    assert len(project.lake.recall("orders/o_1.csv", "a test", dry_run=True).deliveries) == 2
    project.lake.recall("lines/l_1.csv", "a test")
    assert (ids(project), project.files("recalled")) == (([], []), ["l_1.csv", "o_1.csv"])
    assert project.lake.verify(rebuild=True).ok


def test_a_resend_may_not_break_the_published_members(project):
    define(project)
    send(project, 1, [1, 2], [2])
    [held] = send(project, 1, orders=[1]).held
    assert "lines/l_1.csv of the same set fails" in held.reason
    assert ids(project) == ([1, 2], [2])
    project.lake.reject(held.ref, "short")
    assert project.files("published") == ["l_1.csv", "o_1.csv"]


@every_mode
def test_a_correction_is_judged_with_the_other_members(project, mode):
    define(project, mode)
    send(project, 1, [1, 2], [2])
    project.lake.recall("orders/o_1.csv", "wrong", replace_with=b"id\n2\n3\n")
    assert ids(project) == ([2, 3], [2])
    project.lake.recall("orders/o_1.csv", "wrong again", replace_with=b"id\n4\n")
    assert (ids(project), states(project)) == (([], []), {"o_1.csv": "waiting", "l_1.csv": "held"})
    send(project, 1, orders=[2, 5])
    assert (ids(project), project.lake.verify(rebuild=True).ok) == (([2, 5], [2]), True)


@pytest.mark.parametrize("lines", [[9], ["x"]], ids=["across tables", "in the row gate"])
@pytest.mark.parametrize(("decision", "state"), [("approve", "published"), ("reject", "rejected")])
def test_a_decision_by_the_waiting_member_covers_the_held_one(project, lines, decision, state):
    define(project)
    send(project, 1, [1], [1, *lines])
    assert reason(project, "orders/o_1.csv") == "lines/l_1.csv, of the same set, is held"
    assert not send(project, 2, [2], [2]).held
    getattr(project.lake, decision)("orders/o_1.csv", "decided")
    assert (states(project)["o_1.csv"], states(project)["l_1.csv"]) == (state, state)


def test_a_models_check_holds_one_set_and_no_other(project):
    define(project)
    project.model(
        "serving.sold",
        "select * from refined.lines join refined.orders using (id)",
        checks=[{"expect": "id < 9"}],
    )
    drop(project, 1, [9], [9])
    send(project, 2, [2], [2])
    assert (ids(project), len(project.files("held")), len(project.files("waiting"))) == (([2], [2]), 1, 1)
    assert not send(project, 3, [3], [3]).held
    project.lake.approve(
        f"{'orders/o' if states(project)['o_1.csv'] == 'waiting' else 'lines/l'}_1.csv", "fine"
    )
    assert ids(project) == ([2, 3, 9], [2, 3, 9])


def test_a_member_that_waits_is_no_baseline(project):
    project.define(NIGHTLY, orders=ORDERS | {"key": "id"}, lines=LINES)
    drop(project, 1, [1], ["x"])
    assert [delivery.file for delivery in send(project, 2, [1], [1]).published] == ["l_2.csv", "o_2.csv"]
    assert ids(project) == ([1], [1])


def test_an_incomplete_set_is_approved_and_its_late_member_is_held(project):
    define(project)
    send(project, 1, orders=[1])
    project.lake.approve("orders/o_1.csv", "no lines today")
    [late] = send(project, 1, lines=[1]).held
    assert "published without it" in late.reason and ids(project) == ([1], [])
    project.lake.approve(late.ref, "it came after all")
    project.lake.recall("orders/o_1.csv", "wrong")
    assert project.files("recalled") == ["l_1.csv", "o_1.csv"]


def test_files_with_no_place_in_a_set_are_held_alone(project):
    define(project)
    project.drop("orders", "o_1_again.csv", "id\n7\n")
    project.drop("orders", "undated.csv", "id\n8\n")
    held = {delivery.file: delivery.reason for delivery in send(project, 1, [1], [1]).held}
    assert "already has o_1.csv" in held["o_1_again.csv"] and "gives no value" in held["undated.csv"]
    project.lake.reject("orders/o_1_again.csv", "spare")
    project.lake.approve("orders/undated.csv", "on its own")
    assert ids(project) == ([1, 8], [1])


def test_a_set_declared_later_ties_what_is_published(project):
    project.define(orders=ORDERS, lines=LINES)
    send(project, 1, [1], [1])
    define(project)
    project.lake.recall("orders/o_1.csv", "wrong")
    assert ids(project) == ([], [])


def test_each_sender_has_its_own_set(project):
    project.define(
        NIGHTLY, **{name: ORDERS | {"files": f"inbox/{name}/{{sender}}/*"} for name in ("orders", "lines")}
    )
    for feed, name, id in [
        ("orders", "north/o_1.csv", 1),
        ("lines", "south/l_1.csv", 2),
        ("lines", "north/l_1.csv", 1),
    ]:
        project.send(feed, name, f"id\n{id}\n")
    assert (ids(project), project.files("waiting")) == (([1], [1]), ["south/l_1.csv"])


def test_one_name_each_night_is_a_new_set_each_night(project):
    merged = ORDERS | MODES[2]
    project.define({"sets": {"nightly": {"feeds": ["orders", "lines"]}}}, orders=merged, lines=merged)
    for night in (1, 2):
        project.send("orders", "export.csv", f"id\n{night}\n")
        assert len(ids(project)[0]) == night - 1
        project.send("lines", "export.csv", f"id\n{night}\n")
    project.lake.recall("orders/export.csv", "wrong", replace_with=b"id\n3\n")
    assert ids(project) == ([1, 3], [1, 2])
    project.lake.recall("lines/export.csv", "wrong")
    assert ids(project) == ([1], [1])


def test_feeds_that_share_a_file_store_it_once_and_are_judged_apart(project):
    project.define(orders=ORDERS, lines={"files": "inbox/orders/*", "columns": {"id": "date"}})
    send(project, 1, orders=[1])
    assert [delivery.state for delivery in project.lake.deliveries()] == ["published", "held"]
    assert len([path for path in (project.root / "lake/raw").rglob("*") if path.is_file()]) == 1
    assert not project.lake.gc().files and project.lake.verify().ok


def dump(project, day, *parts):
    for number, rows in enumerate(parts):
        project.drop(
            "stock", f"{day}_{'abcd'[number]}.csv", "sku,qty\n" + "".join(f"{row}\n" for row in rows.split())
        )
    return project.send("stock", f"{day}.ok", "")


def stock(project):
    return project.rows("select sku, qty from refined.stock order by all")


def test_a_marker_is_no_delivery_and_is_remembered(project):
    project.define(DUMP, stock=STOCK)
    project.drop("stock", "1_a.csv", "sku,qty\na,1\n")
    assert "its marker" in project.lake.run().deliveries[0].reason
    marker = project.drop("stock", "1.ok", "")
    assert project.lake.run(dry_run=True).published and project.lake.run().published
    project.send("stock", "2.ok", "")
    marker.with_name("2.ok").unlink()
    assert project.send("stock", "2_a.csv", "sku,qty\nb,1\n").published
    assert project.files("published") == ["1_a.csv", "2_a.csv"]


def test_parts_are_one_batch_to_keys_and_checks(project):
    checks = [{"expect": "count(*) >= 3"}, {"drift": "count(*)", "within": "40%"}]
    project.define(DUMP, stock=STOCK | {"mode": "replace", "key": "sku", "checks": checks})
    assert not dump(project, 1, "a,1 b,1", "b,1 c,1", "").held
    assert stock(project) == [("a", 1), ("b", 1), ("c", 1)]
    assert "differ" in dump(project, 2, "a,1 b,1", "b,2 c,1").held[0].reason
    assert not dump(project, 3, "a,3", "b,3", "c,3", "d,3").held
    assert len(stock(project)) == 4 and project.lake.verify(rebuild=True).ok


def test_the_part_at_fault_is_the_one_held(project):
    project.define(DUMP, stock=STOCK)
    project.drop("stock", "1_0.csv", b"%PDF-1.4")
    dump(project, 1, "a,1", "b,1")
    assert (project.files("held"), project.files("waiting")) == (["1_0.csv"], ["1_a.csv", "1_b.csv"])


@pytest.mark.parametrize("mode", [{"mode": "replace"}, {"mode": "merge", "snapshot": True}, {}])
def test_a_resent_or_late_part_joins_the_published_ones(project, mode):
    project.define(DUMP, stock=STOCK | mode | {"key": "sku"})
    dump(project, 1, "a,1 b,1", "b,1 c,1")
    project.send("stock", "1_a.csv", "sku,qty\na,2\n")
    assert stock(project) == [("a", 2), ("b", 1), ("c", 1)]
    assert project.send("stock", "1_a.csv", "sku,qty\nc,9\n").held
    project.lake.reject("stock/1_a.csv", "clashes")
    [late] = project.send("stock", "1_z.csv", "sku,qty\nz,1\n").held
    project.lake.approve(late.ref, "forgotten")
    assert stock(project) == [("a", 2), ("b", 1), ("c", 1), ("z", 1)]
    assert project.lake.verify(rebuild=True).ok

    project.define(DUMP, stock=STOCK | mode | {"key": "sku", "derive": {"origin": "_file"}})
    project.lake.run()
    assert project.one("select count(distinct origin) from refined.stock") == 3


SIGNED = {"columns": {"id": "int"}, "control": {"sidecar": {"suffix": ".n", "pattern": r"(?P<rows>\d+)"}}}


def test_a_sidecar_may_come_before_or_after_and_be_mended(project):
    project.define(f=SIGNED)
    assert not project.send("f", "a.csv.n", "1").deliveries
    assert project.send("f", "a.csv", "id\n1\n").published
    assert project.send("f", "b.csv", "id\n2\n").deliveries[0].reason == "its sidecar b.csv.n has not come"
    (project.root / "inbox/f/b.csv").unlink()
    project.drop("f", "b.csv.n", "5")
    assert project.lake.run(dry_run=True).held and project.lake.run().held
    assert project.send("f", "b.csv.n", "1").published
    project.lake.gc()
    assert project.files("published") == ["a.csv", "b.csv"] and project.lake.verify(rebuild=True).ok


def test_a_sidecar_is_found_beside_an_ingested_file_or_done_without(project):
    project.define(f=SIGNED)
    project.write("a.csv.n", "1")
    assert project.lake.ingest("f", project.write("a.csv", "id\n1\n")).published
    for name in ("b.csv", "c.csv"):
        assert not project.lake.ingest("f", project.write(name, f"id\n{ord(name[0])}\n")).published
    assert project.lake.ingest("f", b"1", name="b.csv.n").published
    assert project.lake.approve("f/c.csv", "they sent none").published


@pytest.mark.parametrize(
    ("file_set", "problem"),
    [
        ({"feeds": ["orders", "line"]}, "Did you mean `lines`"),
        ({"feeds": ["orders", "orders"]}, "already in the set"),
        ({"feeds": "orders", "ready": "*.ok"}, "needs a `match`"),
        ({"feeds": "orders", "match": "left(name, 8)"}, "name"),
    ],
)
def test_a_mistake_in_a_set_is_named(project, file_set, problem):
    project.define({"sets": {"nightly": file_set}}, orders=ORDERS, lines=LINES)
    said = project.cli("run", code=2).err
    assert problem in said and "lakegate.yaml:" in said
