"""The shortest form of each fault that random sequences have found outside the folds."""

import pytest
from machine.oracle_models import Models
from machine.oracle_tables import MONTHS, Contract, Row
from machine.trial import Trial

from lakegate import DirtyWarning

pytestmark = pytest.mark.slow

JANUARY, FEBRUARY = MONTHS[:2]
APPEND, REPLACE, BY_MONTH = Contract("append"), Contract("replace"), Contract("append", partitioned=True)


def noted(note, month=JANUARY):
    return (Row(1, month, 1, note),)


def test_an_approval_rebuilds_the_models_though_another_delivery_still_fails_their_check(project):
    project.define(sales={"columns": {"amount": "int"}})
    project.model(
        "serving.total",
        "select sum(amount) as amount from refined.sales",
        checks=[{"expect": "amount <= 10"}],
    )
    for name, amount in [("a.csv", 1), ("b.csv", 20), ("c.csv", 30)]:
        project.drop("sales", name, [{"amount": amount}])
    project.lake.run()
    project.lake.approve("sales/b.csv", reason="a big order")
    assert project.files("published") == ["a.csv", "b.csv"]
    assert project.one("from serving.total") == 21


def test_a_recall_that_orphans_a_models_rows_is_refused_until_they_are_cured(tmp_path):
    trial = Trial(tmp_path, BY_MONTH, APPEND, Models(sold="references"))
    trial.deliver({"sales/1.csv": noted("a"), "items/1.csv": noted("a")})
    trial.recall(1)
    trial.deliver({"items/2.csv": noted("b")})
    assert [(check.table, check.partition) for check in trial.seen.status.refused] == [
        ("serving.sold", JANUARY)
    ]
    trial.deliver({"items/3.csv": noted("a", FEBRUARY)})
    assert trial.seen.states == ["published", "recalled", "published", "published"]


def test_a_delivery_that_would_orphan_a_models_rows_is_held(tmp_path):
    trial = Trial(tmp_path, APPEND, Contract("merge", ("id",)), Models(sold="references"))
    trial.deliver({"sales/1.csv": noted("a"), "items/1.csv": noted("a")})
    trial.deliver({"items/2.csv": noted("b")})
    assert trial.seen.states == ["published", "published", "held"]


def test_a_later_partition_of_the_table_referred_to_lifts_a_hold(tmp_path):
    trial = Trial(tmp_path, BY_MONTH, BY_MONTH, Models(sold="references"))
    trial.deliver({"sales/1.csv": noted("a")})
    trial.deliver({"items/1.csv": noted("a", FEBRUARY)})
    assert trial.seen.states == ["published", "published"]


def test_a_recall_that_orphans_a_feeds_rows_says_so(tmp_path, caplog):
    trial = Trial(tmp_path, Contract("append", references=True), APPEND)
    trial.deliver({"sales/1.csv": noted("a"), "items/1.csv": noted("a")})
    assert not caplog.text
    trial.recall(1)
    assert "refined.sales has published rows that now fail `known_note`" in caplog.text


def test_each_night_of_a_set_is_checked_against_its_own_partner(tmp_path):
    trial = Trial(tmp_path, Contract("replace", references=True), REPLACE, has_set=True)
    nights = {"1.csv": "aa", "2.csv": "ba", "3.csv": "cc"}
    trial.deliver(
        {
            f"{feed}/{name}": noted(note)
            for name, notes in nights.items()
            for feed, note in zip(("sales", "items"), notes, strict=True)
        }
    )
    assert trial.seen.states == ["published", "held", "published", "published", "waiting", "published"]


def test_a_query_warns_of_a_withdrawn_model_and_of_those_built_without_it(tmp_path):
    trial = Trial(tmp_path, APPEND, models=Models(has_mean=True))
    trial.deliver({"sales/1.csv": noted("a")})
    trial.recall_unit("total")
    with pytest.warns(DirtyWarning, match="serving.mean is incomplete: a recall has withdrawn serving.total"):
        assert trial.project.rows("from serving.mean") == []
    trial.accept_hole("total", None)
    assert not trial.seen.warned


def test_status_names_a_unit_that_is_withdrawn_while_its_model_is_refused(tmp_path):
    trial = Trial(tmp_path, BY_MONTH, APPEND, Models(sold="references"))
    trial.deliver({"sales/1.csv": noted("a") + noted(None, FEBRUARY), "items/1.csv": noted("a")})
    trial.recall(1)
    trial.recall_unit("sold", FEBRUARY)
    assert [hole.ref for hole in trial.seen.status.holes] == [f"serving.sold@{FEBRUARY}"]


def test_correcting_a_waiting_member_logs_no_replacement(tmp_path):
    trial = Trial(tmp_path, APPEND, APPEND, has_set=True)
    trial.deliver({"sales/1.csv": noted("a")})
    trial.recall(0, noted("b"))
    assert "replaced" not in {entry.action for entry in trial.lake.log()}


def test_no_rebuild_leaves_the_models_of_every_member_of_a_corrected_set(tmp_path):
    trial = Trial(tmp_path, APPEND, APPEND, has_set=True)
    trial.deliver({"sales/1.csv": noted("a"), "items/1.csv": noted("a")})
    trial.recall(1, (Row(1, JANUARY, -1),), rebuild=False)
    assert trial.seen.tables["total"] == {(1, 1): 1}
    assert trial.seen.warned == {"total"}


def test_an_erasure_meets_no_clash_with_rows_that_are_overwritten(tmp_path):
    trial = Trial(tmp_path, Contract("replace", ("id", "month"), has_senders=True))
    one, two, three, four = (Row(id, JANUARY, 1) for id in (1, 2, 3, 4))
    trial.deliver({"sales/south/1.csv": (one,), "sales/south/2.csv": (two, three, Row(4, FEBRUARY, 1))})
    trial.deliver({"sales/north/1.csv": (one, four)})
    trial.erase("sales", 4)
    assert trial.seen.tables["total"] == {(3, 3): 1}


def test_erasing_a_senders_last_row_withdraws_nobody_elses(tmp_path):
    trial = Trial(tmp_path, Contract("append", partitioned=True, has_senders=True, waits_for_all=True))
    trial.deliver({"sales/north/1.csv": (Row(1, JANUARY, 1),), "sales/south/1.csv": (Row(2, JANUARY, 5),)})
    trial.erase("sales", 2)
    assert trial.seen.tables["total"] == {(1, 1): 1}


def test_a_set_is_not_held_for_what_another_that_is_held_would_take_away(tmp_path):
    trial = Trial(tmp_path, Contract("append", references=True), Contract("append", dated=True), has_set=True)
    trial.deliver({"sales/2020-06-01.csv": noted("a"), "items/2020-06-01.csv": noted("a")})
    trial.deliver({"items/2020-06-01.csv": noted("b"), "sales/2020-06-02.csv": noted("a", FEBRUARY)})
    trial.approve(2)
    assert trial.seen.states == ["published", "published", "published", "held"]


def test_a_resend_from_a_renamed_senders_new_folder_is_no_rival(tmp_path):
    trial = Trial(tmp_path, Contract("append", dated=True, has_senders=True))
    trial.deliver({"sales/north/2020-06-01.csv": noted("a")})
    trial.rename("north")
    trial.deliver({"sales/north/2020-06-01.csv": noted("b")})
    assert trial.seen.states == ["replaced", "published"]


def test_an_amended_delivery_keeps_its_keys_from_an_earlier_one_that_is_held(tmp_path):
    trial = Trial(tmp_path, Contract("append", ("id", "month"), dated=True))
    trial.deliver({"sales/2020-06-02.csv": (Row(1, JANUARY, 1), Row(2, JANUARY, 99))})
    trial.deliver({"sales/2020-06-01.csv": noted("a")})
    trial.amend(0, 1, Row(2, JANUARY, 2))
    assert trial.seen.states == ["published", "held"]
    assert trial.seen.tables["total"] == {(3, 2): 1}


@pytest.mark.parametrize("corrected", [0, 1], ids=["itself", "its set's other member"])
def test_a_corrected_delivery_keeps_its_keys_from_an_earlier_one_that_is_held(tmp_path, corrected):
    sales = Contract("append", ("id", "month"), dated=True)
    trial = Trial(tmp_path, sales, Contract("append", dated=True), has_set=True)
    for name, note in [("2020-06-02.csv", "a"), ("2020-06-01.csv", "b")]:
        trial.deliver({f"sales/{name}": noted(note), f"items/{name}": noted(note)})
    trial.recall(corrected, noted("c"))
    assert trial.seen.states[2:] == ["held", "waiting", "published"]


@pytest.mark.parametrize("is_recalled", [False, True], ids=["arrives late", "is recalled"])
def test_an_overwritten_delivery_can_release_the_resend_that_would_uncover_it(tmp_path, is_recalled):
    trial = Trial(tmp_path, Contract("replace", dated=True, partitioned=True), models=Models(cap=10))
    amounts = {1: 1, 2: 8, 4: 2}
    trial.deliver({f"sales/2020-06-0{day}.csv": (Row(1, JANUARY, amounts[day]),) for day in amounts})
    trial.deliver({"sales/2020-06-04.csv": (Row(1, FEBRUARY, 5),)})
    assert trial.seen.states[3] == "held"
    if is_recalled:
        trial.recall(1)
    else:
        trial.deliver({"sales/2020-06-03.csv": (Row(2, JANUARY, 1),)})
    assert trial.seen.tables["total"] == {(6, 2): 1}


def test_recalling_rows_that_await_a_sender_releases_the_hold_that_they_caused(tmp_path):
    contract = Contract("append", partitioned=True, has_senders=True, waits_for_all=True)
    trial = Trial(tmp_path, contract, models=Models(cap=10))
    trial.deliver({"sales/south/1.csv": (Row(1, JANUARY, 8),), "sales/south/2.csv": (Row(2, JANUARY, 1),)})
    trial.deliver({"sales/north/1.csv": (Row(3, JANUARY, 5),)})
    assert trial.seen.states[2] == "held"
    trial.recall(0)
    assert trial.seen.tables["total"] == {(6, 2): 1}


def test_rows_that_were_replayed_while_they_awaited_a_sender_outlast_a_refused_edit(tmp_path):
    contract = Contract("replace", partitioned=True, has_senders=True, waits_for_all=True, most=6)
    trial = Trial(tmp_path, contract)
    trial.deliver({"sales/north/1.csv": (Row(1, JANUARY, 1),)})
    trial.edit("sales", {"most": 9})
    trial.deliver({"sales/south/1.csv": (Row(2, JANUARY, 8),)})
    trial.edit("sales", {"most": 6})
    trial.deliver({"sales/south/2.csv": (Row(2, JANUARY, 2),)})
    assert trial.seen.tables["total"] == {(3, 2): 1}
    trial.verify()


def test_approving_a_resend_lets_no_later_one_in(tmp_path):
    trial = Trial(tmp_path, APPEND)
    for note in "abc":
        trial.deliver({"sales/1.csv": noted(note)})
    trial.approve(1)
    assert trial.seen.states == ["replaced", "published", "held"]


def test_a_hold_that_cannot_be_checked_again_takes_no_keys(tmp_path):
    models = Models(cap=10, sold="join")
    trial = Trial(tmp_path, Contract("append", ("id", "month")), APPEND, models, has_set=True)
    trial.deliver({"sales/1.csv": (Row(1, JANUARY, 8), Row(2, JANUARY, 8)), "items/1.csv": noted("a")})
    trial.deliver({"sales/2.csv": (Row(3, JANUARY, 1),), "items/2.csv": noted("b")})
    trial.recall(2, noted("a"), rebuild=False)
    assert trial.seen.states == ["held", "waiting", "recalled", "waiting", "waiting"]
