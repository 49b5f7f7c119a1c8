"""Merge and history tables, by example."""

from datetime import date

import pytest

from lakegate import DirtyWarning
from lakegate.models import fold_task

pytestmark = pytest.mark.slow

COLUMNS = {"id": "int", "plan": "text", "seats": "int"}
BY_NAME = "left(_file, 10)::timestamp"


def define(project, mode, **options):
    feed = {"mode": mode, "key": "id", "columns": COLUMNS, "as_of": BY_NAME, "max_quarantine": "50%"}
    project.define(accounts=feed | options)


def define_versioned(project, mode):
    define(project, mode, columns={**COLUMNS, "changed": "date"}, version_by="changed")


def send(project, day, *lines, header="id,plan,seats"):
    return project.send("accounts", f"2020-06-0{day}.csv", "\n".join([header, *lines, ""]))


def send_versions(project, day, *lines):
    return send(project, day, *lines, header="id,plan,seats,changed")


def recall(project, day, **options):
    return project.lake.recall(f"accounts/2020-06-0{day}.csv", reason="wrong", **options)


def table(project):
    return project.rows("from refined.accounts order by all")


def history(project):
    return project.rows(
        "select id, plan, seats, day(_valid_from), day(_valid_to) from refined.accounts order by 1, 4"
    )


def units(project):
    """The rows of each of the table's current units, by id."""
    return {unit.id: unit.rows for unit in project.lake.show("refined.accounts").units}


def test_a_late_delivery_takes_its_place_and_a_recall_uncovers_it(project):
    define(project, "merge")
    send(project, 3, "1,gold,3")
    send(project, 1, "1,free,1", "2,free,1")
    assert table(project) == [(1, "gold", 3), (2, "free", 1)]
    recall(project, 3)
    assert table(project) == [(1, "free", 1), (2, "free", 1)]


def test_version_by_outranks_delivery_order_which_settles_a_tie(project):
    define_versioned(project, "merge")
    send_versions(project, 1, "1,gold,3,2020-05-09", "1,free,1,2020-05-02", "2,free,1,2020-05-02")
    send_versions(project, 2, "1,team,2,2020-05-05", "2,team,2,2020-05-02")
    assert table(project) == [(1, "gold", 3, date(2020, 5, 9)), (2, "team", 2, date(2020, 5, 2))]


def test_a_snapshot_deletes_an_absent_key_but_not_a_quarantined_one(project):
    define(project, "merge", snapshot=True)
    send(project, 1, "1,free,1", "2,free,1", "3,free,1")
    send(project, 2, "1,gold,3", "2,gold,many")
    assert table(project) == [(1, "gold", 3), (2, "free", 1)]
    assert send(project, 3, "1,gold,4", "two,gold,3").held
    assert table(project) == [(1, "gold", 3), (2, "free", 1)]


def test_a_recall_takes_one_version_out_of_a_history_and_keeps_the_later_ones(project):
    define(project, "scd2")
    for day, line in [(1, "1,free,1"), (3, "1,free,1"), (4, "1,gold,3"), (2, "1,team,2")]:
        send(project, day, line)
    assert history(project) == [
        (1, "free", 1, 1, 2),
        (1, "team", 2, 2, 3),
        (1, "free", 1, 3, 4),
        (1, "gold", 3, 4, None),
    ]
    recall(project, 2)
    assert history(project) == [(1, "free", 1, 1, 4), (1, "gold", 3, 4, None)]


def test_an_untracked_column_shows_its_latest_value_and_opens_no_version(project):
    define(project, "scd2", track="plan")
    for day, line in [(1, "1,free,1"), (2, "1,free,2"), (3, "1,gold,3")]:
        send(project, day, line)
    assert history(project) == [(1, "free", 2, 1, 3), (1, "gold", 3, 3, None)]


def test_version_by_dates_several_versions_in_one_delivery(project):
    define_versioned(project, "scd2")
    send_versions(project, 1, "1,gold,3,2020-05-09", "1,free,1,2020-05-02")
    send_versions(project, 2, "1,team,2,2020-05-05", "1,gold,4,2020-05-09")
    assert history(project) == [(1, "free", 1, 2, 5), (1, "team", 2, 5, 9), (1, "gold", 4, 9, None)]


def test_a_snapshot_history_shows_the_gap_while_a_key_was_absent(project):
    define(project, "scd2", snapshot=True)
    send(project, 1, "1,free,1", "2,free,1")
    send(project, 2, "1,free,many", "3,free,1")
    send(project, 3, "1,free,1", "2,free,1")
    assert history(project) == [
        (1, "free", 1, 1, None),
        (2, "free", 1, 1, 2),
        (2, "free", 1, 3, None),
        (3, "free", 1, 2, 3),
    ]


def test_a_key_that_moves_leaves_its_old_partition(project):
    define(project, "merge", partition_by="plan")
    project.model(
        "serving.plans", "select plan, count(*) as n from refined.accounts group by 1", partition_by="plan"
    )
    send(project, 1, "1,free,1", "2,team,1", "3,team,1")
    send(project, 2, "1,gold,3", "2,gold,3")
    assert project.rows("from serving.plans order by 1") == [("gold", 2), ("team", 1)]
    recall(project, 2)
    assert project.rows("from serving.plans order by 1") == [("free", 1), ("team", 2)]


def test_recalling_a_delivery_that_changed_no_row_still_dirties_the_models(project):
    define(project, "merge", partition_by="plan")
    project.model("serving.seats", "select sum(seats) from refined.accounts")
    for day, line in [(1, "1,free,1"), (3, "1,free,1"), (2, "1,free,9")]:
        send(project, day, line)
    recall(project, 3, rebuild=False)
    assert table(project) == [(1, "free", 9)]
    with pytest.warns(DirtyWarning):
        assert project.one("from serving.seats") == 1


@pytest.mark.parametrize("mode", ["merge", "scd2"])
def test_small_deliveries_resends_and_recalls_do_not_rewrite_a_large_table(project, mode):
    define(project, mode)
    send(project, 1, *(f"{id},free,1" for id in range(fold_task.SMALL_ROWS)))
    [checkpoint] = units(project)
    for step, seats in [
        (lambda: send(project, 2, "7,free,1"), 1),
        (lambda: send(project, 3, "7,gold,3"), 3),
        (lambda: send(project, 3, "7,gold,4"), 4),
        (lambda: recall(project, 3), 1),
    ]:
        step()
        layers = units(project)
        assert layers.pop(checkpoint) == fold_task.SMALL_ROWS
        assert sum(layers.values()) <= 2
        current = "and _valid_to is null" if mode == "scd2" else ""
        assert project.one(f"select seats from refined.accounts where id = 7 {current}") == seats


@pytest.mark.parametrize("mode", ["merge", "scd2"])
def test_a_resend_or_recall_spares_other_partitions_when_the_key_includes_the_partition(project, mode):
    define(project, mode, key=["id", "plan"], partition_by="plan")
    send(project, 1, "1,free,1", "1,gold,1")
    spared = project.lake.unit("refined.accounts@free").id
    send(project, 2, "1,gold,2")
    send(project, 2, "1,gold,3")
    assert project.one("select max(seats) from refined.accounts") == 3
    recall(project, 2)
    assert project.rows("select plan, seats from refined.accounts order by 1") == [("free", 1), ("gold", 1)]
    unit = project.lake.unit("refined.accounts@free")
    assert (unit.id, unit.is_dirty) == (spared, False)
