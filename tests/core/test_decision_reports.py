"""What a decision says that it does, on the command line and in Python."""

import duckdb
import meters
import pytest
from vendors import define_sales, drop_day

from lakegate.lake.samples import readable_sample

pytestmark = pytest.mark.slow

COUNTS = {"columns": {"n": "int"}, "checks": [{"drift": "sum(n)", "within": "50%"}]}


@pytest.mark.parametrize(
    ("settings", "feed"),
    [
        ({}, {"senders": {"north": {"max_quarantine": "90%"}, "south": {}}}),
        ({}, {"senders": {"north": {"read": {"decimal": ","}}, "south": {}}}),
        ({}, {"senders": {"north": {}, "south": {}, "west": {}}}),
        ({}, {"resend": "follows"}),
        ({"limits": {"columns": 5}}, {}),
    ],
)
def test_any_edit_that_can_change_a_verdict_is_listed_and_logged(project, settings, feed):
    senders = {"senders": {"north": {}, "south": {}}}
    define_sales(project, **senders)
    drop_day(project, "north", 1, 500)
    [held] = project.lake.run().held
    define_sales(project, settings, **senders | feed)
    assert project.lake.reject(held.id, "wrong", dry_run=True).edits == ("refined.sales",)
    project.lake.reject(held.id, "wrong")
    assert [entry.subject for entry in project.lake.log() if entry.action == "edited"] == ["refined.sales"]


def test_a_dry_run_names_every_edit(project):
    project.define(counts=COUNTS)
    project.send("counts", "1.csv", "n\n1\n")
    for number in range(8):
        project.model(f"serving.m{number}", "select 1 as n")
    said = project.cli("recall", "counts/1.csv", "--reason", "wrong", "--dry-run").out
    assert ", ".join(f"serving.m{number}" for number in range(8)) + "  not run before" in said


@pytest.mark.parametrize(("options", "partition"), [({}, ""), ({"partition_by": "kind"}, "NULL")])
def test_a_recalled_unit_with_no_partition_is_a_hole_until_it_is_accepted(project, options, partition):
    project.define(counts={"columns": {"n": "int"}})
    project.model(
        "serving.sums", "select null::text as kind, sum(n)::int as n from refined.counts", **options
    )
    lake = project.lake
    project.send("counts", "1.csv", "n\n1\n")
    [hole] = lake.recall("serving.sums", "wrong").withdrawn
    assert (hole.ref, hole.partition, hole.cause) == ("serving.sums", partition, "recalled")
    project.model("serving.other", "select 1 as n")
    lake.run()
    assert "withdrawn  serving.sums" in project.cli("status", code=3).out
    lake.reject("serving.sums", "nobody reads it")
    assert not lake.status().needs_decision
    project.send("counts", "2.csv", "n\n2\n")
    assert lake.recall("serving.sums", "wrong again").holes == (hole,)
    assert not project.send("counts", "3.csv", "n\n3\n").holes
    assert project.one("select n from serving.sums") == 6


def test_accepting_a_recalled_partition_does_not_accept_the_next_recall(project):
    project.define(counts={"columns": {"n": "int"}})
    project.model(
        "serving.sums", "select 'a' as kind, sum(n)::int as n from refined.counts", partition_by="kind"
    )
    for name in ("1.csv", "2.csv"):
        project.send("counts", name, f"n\n{name[0]}\n")
        assert project.lake.recall("serving.sums@a", "wrong").holes
        assert not project.lake.reject("serving.sums@a", "go without").holes


def test_each_table_is_said_to_lack_only_its_own_partitions(project):
    meters.define(project)
    meters.deliver(project, [1, 2, 3, 4])
    said = project.cli("recall", "readings/2026-03.csv", "--reason", "misread").out
    assert "2026-04  is no longer published in refined.consumption, serving.summary, because" in said
    assert "2026-03  absent from 3 tables" in said
    assert "2026-04  absent from 2 tables" in said


def test_an_accepted_hole_is_not_asked_about_while_the_rebuild_is_refused(project):
    meters.define(project)
    project.model(
        "serving.small", "from serving.summary", partition_by="period", checks=[{"expect": "m3 < 30"}]
    )
    meters.deliver(project, [1, 2, 3])
    project.lake.recall("readings/2026-02.csv", "misread")
    said = project.cli("reject", "readings/2026-02.csv", "--reason", "none will come", code=3).out
    assert "no correction is awaited any longer" in said
    said = project.cli("status", code=3).out
    assert "until the models are rebuilt" in said
    assert "To go without" not in said


def test_approving_a_level_shift_names_those_that_stay_held(project):
    project.define(counts=COUNTS)
    for day, size in enumerate([10, 100, 120, 900]):
        project.drop("counts", f"{day}.csv", f"n\n{size}\n")
    project.lake.run()
    for options in (["--dry-run"], []):
        said = project.cli("approve", "counts/1.csv", "--reason", "a new shop", *options).out
        assert "published  counts/2.csv" in said
        assert "still held counts/3.csv  drift" in said
        assert "above the 120" in said


def test_a_held_file_names_its_resend_which_is_no_level_shift(project):
    project.define(counts=COUNTS)
    for name, size in (("0.csv", 10), ("1.csv", 100), ("1.csv", 101)):
        project.send("counts", name, f"n\n{size}\n")
    earlier, later = project.lake.status().held
    assert (earlier.resent_as, later.resent_as, later.shift_of) == (later.id, None, None)
    said = project.cli("show", earlier.ref).out
    assert f"show {str(later.id)[:8]}" in said
    assert "approve" not in said


def test_the_dry_run_of_a_files_correction_shows_what_the_recall_does(project):
    project.lake.publish("notes", project.write("a.txt", "wrong"))
    tried, done = (
        project.lake.recall("notes/a.txt", "wrong", replace_with=b"right", dry_run=dry)
        for dry in (True, False)
    )
    assert tried.tables == done.tables


def test_a_samples_reasons_are_spelled_out_even_if_cut_off():
    reasons = ["type: n is not an int", "two words", 'it\'s "odd", \\ [very]', "the last: cut off here"]
    [(listed,)] = duckdb.execute("select ?::varchar[]::varchar", [reasons]).fetchall()
    sample = [{"_reasons": listed, "n": listed}, {"_reasons": listed[:-7], "n": None}]
    whole = "; ".join(reasons)
    assert readable_sample(sample) == [{"_reasons": whole, "n": listed}, {"_reasons": whole[:-5], "n": None}]


def test_a_decision_makes_nobody_a_tables_publisher(project, monkeypatch):
    project.define(counts=COUNTS)
    project.model("serving.sum", "select sum(n)::int as n from refined.counts")
    for name, size in (("0.csv", 10), ("1.csv", 100)):
        project.send("counts", name, f"n\n{size}\n")
    monkeypatch.setenv("LAKEGATE_USER", "reviewer")
    project.lake.approve("counts/1.csv", "a new shop")
    shown = [project.lake.show(table) for table in ("refined.counts", "serving.sum")]
    assert {part.publisher for table in shown for part in (table, *table.units)} == {"tester"}
