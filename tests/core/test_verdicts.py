"""Who is held, who waits, and what approving and rejecting do."""

import meters
import pytest

import lakegate

ITEMS = {"id": "int", "qty": "int"}
TOTAL = "select sum(qty)::bigint as n from refined.items"


def qty(*values):
    return [{"id": index, "qty": value} for index, value in enumerate(values)]


def test_the_first_delivery_to_fail_is_held_and_the_rest_go_on(project):
    project.define(items={"columns": ITEMS})
    project.model("serving.total", TOTAL, checks=[{"name": "small", "expect": "n < 10"}])
    project.send("items", "0.csv", qty(1))
    for name, value in [("1.csv", 2), ("2.csv", 50), ("3.csv", 3), ("4.csv", 60)]:
        project.drop("items", name, qty(value))
    result = project.lake.run()
    assert [delivery.file for delivery in result.held] == ["2.csv", "4.csv"]
    assert project.one("from serving.total") == 6
    [failure] = [check for check in result.held[0].checks if check.holds]
    assert (failure.table, failure.sample) == ("serving.total", ({"n": "56"},))
    assert {"items/0.csv (published)", "items/2.csv"} <= set(failure.suspects)


def test_among_many_suspects_the_right_one_is_found(project):
    project.define(items={"columns": ITEMS})
    project.model("serving.total", TOTAL, checks=[{"expect": "n < 5000"}])
    for number in range(40):
        project.drop("items", f"{number:02d}.csv", qty(9999 if number == 29 else number))
    assert [delivery.file for delivery in project.lake.run().held] == ["29.csv"]


def test_a_delivery_that_harms_by_taking_rows_away_is_held(project):
    project.define(
        items={
            "columns": {**ITEMS, "day": "int"},
            "partition_by": "day",
            "resend": "replaces",
            "allow_empty": True,
        }
    )
    project.model("serving.total", TOTAL, checks=[{"expect": "n > 5"}])
    project.drop("items", "a.csv", "id,qty,day\n1,1,1\n")
    project.send("items", "b.csv", "id,qty,day\n2,9,2\n")
    assert project.send("items", "b.csv", "id,qty,day\n").held
    assert project.one("from serving.total") == 10


def test_deliveries_that_only_pass_together_are_published_together(project):
    project.define(orders={"columns": {"user": "int"}}, users={"columns": {"id": "int"}})
    orphans = "select count(*) as n from refined.orders where user not in (select id from refined.users)"
    project.model("serving.orphans", orphans, checks=[{"expect": "n = 0"}])
    assert project.send("orders", "1.csv", "user\n7\n").held
    assert len(project.send("users", "1.csv", "id\n7\n").published) == 2


def test_a_reference_sees_what_is_staged_and_is_judged_again_when_that_changes(project):
    check = {"references": {"user": "refined.users.id"}}
    project.define(
        orders={"columns": {"user": "int", "n": "int"}, "checks": [check]}, users={"columns": {"id": "int"}}
    )
    project.drop("users", "1.csv", "id\n1\n")
    project.drop("orders", "1.csv", "user,n\n1,1\n,2\n")
    result = project.send("orders", "2.csv", "user,n\n2,3\n")
    assert [delivery.ref for delivery in result.held] == ["orders/2.csv"]
    assert project.lake.failing_rows("orders/2.csv", "references user").fetchall() == [(2, 3)]
    assert {delivery.ref for delivery in project.send("users", "2.csv", "id\n2\n").published} == {
        "orders/2.csv",
        "users/2.csv",
    }


def test_a_delivery_waits_when_the_check_fails_without_it_and_other_feeds_go_on(project):
    project.define(items={"columns": ITEMS}, other={"columns": ITEMS})
    project.model("serving.total", TOTAL)
    project.send("items", "1.csv", qty(50))
    project.model("serving.total", TOTAL, checks=[{"name": "small", "expect": "n < 10"}])
    project.drop("other", "9.csv", qty(1))
    result = project.send("items", "2.csv", qty(1))
    assert (project.files("waiting"), project.files("held")) == (["2.csv"], [])
    assert project.files("published") == ["1.csv", "9.csv"]
    assert result.needs_decision and {check.name for check in result.refused} == {"small"}
    project.lake.approve("serving.total", reason="the limit is out of date")
    assert project.one("from serving.total") == 51
    assert not project.lake.status().needs_decision


def test_a_refused_edit_holds_back_every_table_that_it_touches_until_undone(project):
    project.define(items={"columns": ITEMS})
    project.model("refined.doubled", "select 2 * qty as n from refined.items")
    project.model("serving.a", "select max(n) as n from refined.doubled", checks=[{"expect": "n > 0"}])
    project.model("serving.b", "select min(n) as n from refined.doubled")
    project.send("items", "1.csv", qty(5))
    project.model("refined.doubled", "select -2 * qty as n from refined.items")
    for _ in range(2):
        assert [check.table for check in project.lake.run().refused] == ["serving.a"]
    assert project.rows("from refined.doubled, serving.a, serving.b") == [(10, 10, 10)]
    project.model("refined.doubled", "select 2 * qty as n from refined.items")
    result = project.lake.run()
    assert (result.commit, result.needs_decision) == (None, False)


def test_a_contract_edit_that_fails_on_published_data_is_refused_by_name(project):
    project.define(items={"columns": {"id": "int", "qty": "text"}})
    project.drop("items", "1.csv", qty("few", 2))
    project.send("items", "2.csv", qty(3))
    project.define(items={"columns": ITEMS})
    project.drop("items", "3.csv", qty(4))
    assert "items/1.csv" in project.cli("run", code=3).out
    assert project.rows("select qty from refined.items order by 1") == [("2",), ("3",), ("few",)]
    assert project.files("waiting") == ["3.csv"]
    project.lake.recall("items/2.csv", reason="a recall does not wait for the edit")
    assert project.rows("select qty from refined.items order by 1") == [("2",), ("few",)]
    project.lake.approve("refined.items", reason="that row may go")
    assert project.rows("select qty from refined.items order by 1") == [(2,), (4,)]


def test_a_contract_edit_that_breaks_a_model_is_refused(project):
    project.define(items={"columns": ITEMS})
    project.model("serving.total", TOTAL, checks=[{"expect": "n = 7"}])
    project.send("items", "1.csv", qty(3, 4))
    project.define(items={"columns": {"id": "int", "qty": {"type": "int", "map": {"3": "30"}}}})
    assert project.lake.run().refused
    assert project.rows("select qty from refined.items order by 1") == [(3,), (4,)]


def test_a_new_key_that_published_deliveries_share_is_refused(project):
    project.define(items={"columns": ITEMS})
    project.drop("items", "1.csv", qty(1))
    project.send("items", "2.csv", qty(2))
    project.define(items={"columns": ITEMS, "key": "id"})
    assert [check.name for check in project.lake.run().refused] == ["published_key"]


def test_a_new_check_unpublishes_nothing_and_blocks_no_later_edit(project):
    project.define(items={"columns": ITEMS})
    project.send("items", "1.csv", qty(50))
    checks = [{"expect": "sum(qty) < 10"}]
    project.define(items={"columns": ITEMS, "checks": checks})
    assert not project.lake.run().needs_decision
    project.define(items={"columns": ITEMS, "checks": checks, "derive": {"twice": "2 * qty"}})
    assert not project.lake.run().needs_decision
    assert project.rows("from refined.items") == [(0, 50, 100)]


def test_a_loosened_check_releases_a_hold(project):
    project.define(items={"columns": ITEMS})
    project.model("serving.total", TOTAL, checks=[{"expect": "n < 10"}])
    project.send("items", "1.csv", qty(50))
    assert not project.lake.run().needs_decision  # Still held, but not by this call.
    project.model("serving.total", TOTAL, checks=[{"expect": "n < 100"}])
    assert project.lake.run().published


def test_approve_waives_only_what_was_shown_and_audits_the_rest(project):
    project.define(items={"columns": ITEMS, "checks": [{"name": "small", "expect": "sum(qty) < 10"}]})
    project.model("serving.total", TOTAL, checks=[{"name": "modest", "expect": "n < 20"}])
    project.send("items", "1.csv", qty(50))
    again = project.lake.approve("items/1.csv", reason="bulk order")
    assert again.needs_decision and [check.name for check in again.held[0].checks if check.holds] == [
        "modest"
    ]
    assert project.lake.approve("items/1.csv", reason="still a bulk order").published
    waived = project.rows("select name from meta.checks where waived order by 1")
    assert waived == [("modest",), ("small",)]
    assert [event.reason for event in project.lake.log() if event.action == "approved"] == [
        "still a bulk order",
        "bulk order",
    ]


def test_approving_the_model_unit_releases_the_delivery_that_it_holds(project):
    project.define(items={"columns": ITEMS})
    project.model("serving.total", TOTAL, checks=[{"expect": "n < 10"}])
    project.send("items", "1.csv", qty(50))
    assert project.lake.approve("serving.total", "the limit is too low").published


def test_an_approved_row_does_not_hold_later_deliveries_but_another_bad_row_does(project):
    project.define(items={"columns": ITEMS})
    project.model("serving.all_items", "from refined.items", checks=[{"expect": "qty >= 0"}])
    project.send("items", "1.csv", qty(-1, 2))
    project.lake.approve("items/1.csv", reason="a refund")
    assert project.send("items", "2.csv", qty(3)).published
    assert project.send("items", "3.csv", qty(-4)).held


def test_a_waiver_lapses_when_its_delivery_is_recalled(project):
    project.define(items={"columns": ITEMS})
    project.model("serving.total", TOTAL, checks=[{"expect": "n < 10"}])
    project.send("items", "1.csv", qty(50))
    project.lake.approve("items/1.csv", reason="looks right")
    assert project.lake.recall("items/1.csv", reason="it was not", replace_with=qty(50)).held


@pytest.mark.parametrize(
    "second", ["id,qty\n2,1\n2,9\n", "id,qty\n1,9\n"], ids=["within", "already published"]
)
def test_a_key_conflict_cannot_be_waived(project, second):
    project.define(items={"columns": ITEMS, "key": "id"})
    project.send("items", "1.csv", "id,qty\n1,5\n")
    assert project.send("items", "2.csv", second).held
    assert "cannot be waived" in project.cli("approve", "items/2.csv", "--reason", "please", code=3).err
    assert project.rows("from refined.items") == [(1, 5)]


def test_a_key_is_free_again_once_its_delivery_is_recalled(project):
    project.define(items={"columns": ITEMS, "key": "id"})
    project.drop("items", "1.csv", "id,qty\n1,5\n")
    project.send("items", "2.csv", "id,qty\n1,9\n")
    project.lake.recall("items/1.csv", reason="superseded")
    assert project.rows("from refined.items") == [(1, 9)]


def drifting(project, where, sizes):
    check = [{"name": "size", "drift": "sum(qty)", "within": "20%"}]
    feed = {"columns": ITEMS, "partition_by": "id", "checks": check if where == "feed" else []}
    project.define(items=feed)
    project.model(
        "serving.daily", "from refined.items", partition_by="id", checks=check if where == "model" else []
    )
    for day, size in enumerate(sizes, 1):
        project.drop("items", f"{day}.csv", f"id,qty\n{day},{size}\n")
    return project.lake.run()


@pytest.mark.parametrize("where", ["feed", "model"])
def test_holds_that_agree_are_one_level_shift_and_one_approval_releases_them(project, where):
    first, *followers = drifting(project, where, [100, 101, 300, 305, 298]).held
    assert [delivery.shift_of for delivery in followers] == [first.id] * 2
    assert project.cli("status", code=3).out.count("held  ") == 1
    project.lake.approve(first.ref, reason="a new customer")
    assert project.files("held") == []


@pytest.mark.parametrize("where", ["feed", "model"])
def test_an_approved_spike_does_not_hold_the_next_normal_delivery(project, where):
    drifting(project, where, [100, 900])
    project.lake.approve("items/2.csv", reason="a sale")
    assert project.send("items", "3.csv", "id,qty\n3,102\n").published
    assert project.send("items", "4.csv", "id,qty\n4,900\n").held


def test_decisions_on_the_wrong_thing_change_nothing(project):
    project.define(items={"columns": ITEMS})
    project.send("items", "1.csv", qty(1))
    before = project.lake.log()
    for decide, ref, hint in [
        (project.lake.approve, "items/1.csv", "is published"),
        (project.lake.reject, "items/1.csv", "recall"),
        (project.lake.recall, "items/l.csv", "items/1.csv"),
        (project.lake.recall, "itmes/1.csv", "items"),
        (project.lake.approve, "refined.items", "Nothing holds"),
    ]:
        with pytest.raises(lakegate.UsageError, match=hint):
            decide(ref, reason="why not")
    with pytest.raises(lakegate.UsageError, match="reason"):
        project.lake.recall("items/1.csv", reason=" ")
    assert project.lake.log() == before


def test_a_dry_run_tells_what_a_run_would_do_and_leaves_no_trace(project):
    meters.define(project)
    for month, scale in [(1, 1), (2, 1), (3, 1000)]:
        project.drop("readings", meters.name(month), meters.readings(month, scale))
    planned = project.lake.run(dry_run=True)
    assert not (project.root / "lake").exists()
    done = project.lake.run()
    assert [(delivery.file, delivery.state) for delivery in planned.deliveries] == [
        (delivery.file, delivery.state) for delivery in done.deliveries
    ]
    assert [(change.table, change.built) for change in planned.tables] == [
        (change.table, change.built) for change in done.tables
    ]


def test_halves_that_pass_only_together_are_published_though_they_came_apart(project):
    project.define(items={"columns": {"region": {"values": ["east", "west"]}}})
    project.model("serving.all_items", "from refined.items", checks=[{"complete": "region"}])
    assert project.send("items", "e.csv", "region\neast\n").held
    assert len(project.send("items", "w.csv", "region\nwest\n").published) == 2


def test_a_delivery_is_not_held_on_account_of_one_that_is_itself_held(project):
    orders = {"columns": {"user": "int"}, "checks": [{"references": {"user": "refined.users.id"}}]}
    project.define(users={"columns": {"id": "int"}, "mode": "replace"}, orders=orders)
    project.model("serving.users", "from refined.users", checks=[{"expect": "count(*) > 1"}])
    project.send("users", "1.csv", "id\n1\n2\n")
    project.drop("users", "2.csv", "id\n1\n")
    assert [delivery.ref for delivery in project.send("orders", "1.csv", "user\n2\n").held] == ["users/2.csv"]


def test_a_check_on_the_feeds_own_table_holds_only_the_delivery_at_fault(project):
    project.define(
        items={"columns": ITEMS, "checks": [{"query": "select 1 from refined.items having sum(qty) > 10"}]}
    )
    project.drop("items", "1.csv", qty(1))
    assert [delivery.file for delivery in project.send("items", "2.csv", qty(100)).held] == ["2.csv"]


def test_an_approval_does_not_excuse_the_next_snapshot(project):
    project.define(items={"columns": ITEMS, "mode": "replace"})
    project.model("serving.all_items", "from refined.items", checks=[{"expect": "qty >= 0"}])
    project.send("items", "1.csv", qty(-1))
    project.lake.approve("items/1.csv", "a refund")
    assert project.send("items", "2.csv", qty(-999)).held


def test_only_a_delivery_that_changes_an_approved_figure_waits(project):
    project.define(items={"columns": ITEMS, "partition_by": "id"})
    daily = "select id, sum(qty)::int as n from refined.items group by id"
    project.model("serving.daily", daily, partition_by="id", checks=[{"expect": "n < 100"}])
    project.send("items", "1.csv", "id,qty\n1,150\n")
    project.lake.approve("items/1.csv", "a sale")
    project.drop("items", "late.csv", "id,qty\n1,1\n")
    project.send("items", "2.csv", "id,qty\n2,5\n")
    assert (project.files("waiting"), project.files("published")) == (["late.csv"], ["1.csv", "2.csv"])
    assert project.lake.approve("items/late.csv", "part of the sale").published


def test_rows_that_an_edit_brings_back_face_the_checks_on_other_tables(project):
    checks = [{"references": {"id": "refined.users.id"}}]
    users = {"columns": {"id": "int"}}
    project.define(users=users, items={"columns": ITEMS, "checks": checks, "max_quarantine": "50%"})
    project.drop("users", "1.csv", "id\n1\n")
    project.send("items", "1.csv", "id,qty\n1,5\n99,2.5\n")
    project.define(users=users, items={"columns": {"id": "int", "qty": "float"}, "checks": checks})
    assert [check.name for check in project.lake.run().refused] == ["references id"]
    assert project.rows("from refined.items") == [(1, 5)]


def test_a_delivery_waits_when_another_table_already_fails_the_models_check(project):
    project.define(items={"columns": ITEMS}, users={"columns": {"id": "int"}, "mode": "replace"})
    project.model(
        "serving.all_items", "from refined.items", checks=[{"expect": "id in (select id from refined.users)"}]
    )
    project.drop("users", "1.csv", "id\n0\n1\n")
    project.send("items", "1.csv", qty(1, 2))
    project.send("users", "2.csv", "id\n0\n")
    project.send("items", "2.csv", qty(3))
    assert (project.files("waiting"), project.files("held")) == (["2.csv"], [])


def test_the_delivery_that_mends_a_dirty_model_does_not_wait_behind_another(project):
    project.define(x={"columns": ITEMS}, y={"columns": ITEMS})
    both = "select (select sum(qty) from refined.x) as a, (select sum(qty) from refined.y) as b"
    project.model("serving.sums", both, checks=[{"expect": "a >= b"}])
    for feed, name, value in [("x", "1.csv", 1), ("x", "2.csv", 9), ("y", "1.csv", 5)]:
        project.drop(feed, name, qty(value))
    project.lake.run()
    project.lake.recall("x/2.csv", "test data")
    project.send("y", "2.csv", qty(50))
    result = project.send("x", "3.csv", qty(8))
    assert ([delivery.ref for delivery in result.held], project.rows("from serving.sums")) == (
        ["y/2.csv"],
        [(9, 5)],
    )


def test_a_refused_rename_keeps_the_old_table(project):
    project.define(items={"columns": ITEMS})
    project.model("serving.total", TOTAL)
    project.send("items", "1.csv", qty(5))
    (project.root / "models/serving/total.sql").unlink()
    project.model("serving.sum", TOTAL, checks=[{"expect": "n < 0"}])
    assert project.lake.run().refused
    assert project.one("from serving.total") == 5


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_a_later_delivery_that_overwrites_the_bad_rows_does_not_release_a_hold(project, mode):
    project.define(items={"columns": ITEMS, "mode": mode, "key": "id"})
    project.model("serving.all_items", "from refined.items", checks=[{"expect": "qty >= 0"}])
    project.send("items", "1.csv", qty(-1, 999))
    project.send("items", "2.csv", qty(5))
    assert (project.files("held"), project.rows("from refined.items")) == (["1.csv"], [(0, 5)])
    assert project.lake.approve("items/1.csv", "a refund").published


def test_a_hold_is_judged_again_once_its_run_has_moved_the_baseline(project):
    project.define(items={"columns": ITEMS})
    project.model("serving.total", TOTAL, checks=[{"drift": "sum(n)", "within": "25%"}])
    project.send("items", "0.csv", qty(100))
    project.drop("items", "1.csv", qty(20))
    assert project.send("items", "2.csv", qty(10)).held
    assert project.lake.run().published


def test_a_refused_edit_is_no_concern_of_a_delivery_to_another_feed(project):
    project.define(items={"columns": ITEMS}, other={"columns": ITEMS})
    project.send("items", "1.csv", qty(5))
    project.model("serving.total", TOTAL, checks=[{"expect": "n < 0"}])
    assert project.lake.run().needs_decision
    assert not project.lake.ingest("other", qty(1)).needs_decision


def test_the_reason_names_the_check_that_spent_most_of_max_quarantine(project):
    project.define(f={"columns": {"id": {"type": "int", "required": True}, "qty": "int"}})
    [held] = project.send("f", "a.csv", "id,qty\n,1\n" + "1,many\n" * 4 + "2,7\n" * 15).held
    assert held.reason.startswith("type: qty is not an int (4 records)")
