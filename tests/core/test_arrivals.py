"""Which files are new, the order they take, and what a resend does."""

import io
import os
import shutil
import time
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lakegate
from lakegate.lake import lateness
from lakegate.pipeline import inboxes

ITEMS = {"id": "int", "qty": "int"}
DATED = "strptime(_file[1:10], '%Y-%m-%d')"


def quantities(project):
    return [qty for (qty,) in project.rows("select qty from refined.items order by 1")]


def test_a_resend_that_extends_a_file_replaces_it(project):
    project.define(items={"columns": ITEMS, "key": "id"})
    project.send("items", "log.csv", "id,qty\n1,5\n")
    project.send("items", "log.csv", "id,qty\n1,5\n2,6\n")
    assert (quantities(project), project.files("replaced")) == ([5, 6], ["log.csv"])


@pytest.mark.parametrize("answer, expected", [("approve", [6]), ("replaces", [6]), ("follows", [5, 6])])
def test_any_other_resend_in_append_is_held_until_someone_says_what_it_means(project, answer, expected):
    project.define(items={"columns": ITEMS})
    project.send("items", "a.csv", "id,qty\n1,5\n")
    assert "resend" in project.send("items", "a.csv", "id,qty\n1,6\n").held[0].reason
    if answer == "approve":
        project.lake.approve("items/a.csv", reason="a correction")
    else:
        project.define(items={"columns": ITEMS, "resend": answer})
        project.lake.run()
    assert quantities(project) == expected


def test_a_replacement_counts_only_once_it_passes_and_the_replaced_never_returns(project):
    project.define(items={"columns": ITEMS, "as_of": DATED, "checks": [{"expect": "sum(qty) < 10"}]})
    project.send("items", "2026-03-01.csv", "id,qty\n1,5\n")
    project.send("items", "2026-03-01.csv", "id,qty\n1,50\n")
    assert quantities(project) == [5]
    project.send("items", "2026-03-01.csv", "id,qty\n1,6\n")
    assert (quantities(project), len(project.files("replaced"))) == ([6], 2)
    project.lake.recall("items/2026-03-01.csv", reason="wrong too")
    assert quantities(project) == []


def test_a_replacement_takes_the_earlier_place_in_the_order(project):
    project.define(items={"columns": ITEMS, "mode": "replace", "resend": "replaces"})
    for name, qty in [("a.csv", 1), ("b.csv", 2), ("a.csv", 3)]:
        project.send("items", name, f"id,qty\n1,{qty}\n")
    assert quantities(project) == [2]
    project.lake.recall("items/b.csv", reason="wrong")
    assert quantities(project) == [3]


def test_a_daily_export_follows_itself_even_when_old_bytes_return(project):
    project.define(items={"columns": ITEMS, "mode": "replace"})
    for qty in (1, 2, 1):
        project.send("items", "export.csv", f"id,qty\n1,{qty}\n")
    assert (quantities(project), len(project.files("published"))) == ([1], 3)
    for _ in range(2):  # The second recall must not reach for the day before.
        project.lake.recall("items/export.csv", reason="stale")
        assert quantities(project) == [2]


def test_replace_wins_for_each_partition_and_a_late_delivery_takes_its_place(project):
    project.define(items={"columns": ITEMS, "mode": "replace", "partition_by": "id", "as_of": DATED})
    project.send("items", "2026-03-01.csv", "id,qty\n1,10\n2,20\n")
    project.send("items", "2026-03-03.csv", "id,qty\n2,23\n")
    project.send("items", "2026-03-02.csv", "id,qty\n1,12\n2,22\n3,32\n")
    assert quantities(project) == [12, 23, 32]


def test_known_bytes_under_a_new_name_are_held_as_a_repeat(project):
    project.define(items={"columns": ITEMS})
    project.drop("items", "a.csv", "id,qty\n1,5\n")
    [held] = project.send("items", "b.csv", "id,qty\n1,5\n").held
    assert held.file == "b.csv" and "a.csv" in held.reason


def test_a_name_that_gives_no_time_is_held(project):
    project.define(items={"columns": ITEMS, "as_of": DATED})
    assert "as_of" in project.send("items", "notes.csv", "id,qty\n1,5\n").held[0].reason


def test_a_column_that_vanishes_as_another_appears_is_held_once(project):
    project.define(items={"columns": {**ITEMS, "note": "text"}})
    project.send("items", "1.csv", "id,qty,note\n1,5,a\n")
    assert "aliases: [notes]" in project.send("items", "2.csv", "id,qty,notes\n2,6,b\n").held[0].reason
    project.lake.approve("items/2.csv", reason="it is another column")
    assert project.send("items", "3.csv", "id,qty,notes\n3,7,c\n").published


def test_names_are_paths_below_the_fixed_part_and_temporary_files_are_skipped(project):
    project.define(items={"columns": ITEMS, "files": ["in/**/*", "extra/x_*.csv"]})
    names = ["in/2026/a.csv", "extra/x_1.csv", "in/b.csv.part", "in/.c.csv", "in/~$d.xlsx"]
    for qty, name in enumerate(names):
        project.write(name, f"id,qty\n1,{qty}\n")
    assert [delivery.file for delivery in project.lake.run().deliveries] == ["2026/a.csv", "x_1.csv"]


def test_a_changed_file_is_noticed_even_if_its_size_and_time_are_kept(project):
    project.define(items={"columns": ITEMS, "mode": "replace"})
    project.send("items", "a.csv", "id,qty\n1,5\n")
    path = project.root / "inbox/items/a.csv"
    before = path.stat()
    path.write_text("id,qty\n1,6\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    project.lake.run()
    assert quantities(project) == [6]


def test_a_run_waits_once_and_leaves_a_file_that_is_still_growing(project, monkeypatch):
    project.define(items={"columns": ITEMS, "settle": "1 hour"})
    project.drop("items", "done.csv", "id,qty\n1,5\n")
    project.drop("items", "growing.csv", "id,qty\n2,")
    waits = []

    def sleep(seconds):
        waits.append(seconds)
        project.drop("items", "growing.csv", "id,qty\n2,6\n")

    monkeypatch.setattr(inboxes.time, "sleep", sleep)
    result = project.lake.run()
    assert waits == [pytest.approx(3600, abs=60)]
    assert (quantities(project), [path for path, _ in result.skipped]) == ([5], ["inbox/items/growing.csv"])
    past = time.time() - 7200
    os.utime(project.root / "inbox/items/growing.csv", (past, past))
    monkeypatch.undo()
    project.lake.run()
    assert quantities(project) == [5, 6]


def test_a_copied_project_works_and_takes_nothing_twice(project, tmp_path):
    project.define(items={"columns": ITEMS})
    project.send("items", "a.csv", "id,qty\n1,5\n")
    copy = shutil.copytree(project.root, tmp_path / "it's [a] copy=1", copy_function=shutil.copyfile)
    shutil.rmtree(project.root)
    (copy / "inbox/items/b.csv").write_text("id,qty\n2,6\n")
    lake = lakegate.open(copy)
    assert [delivery.file for delivery in lake.run().deliveries] == ["b.csv"]
    assert lake.sql("select sum(qty), (select count(*) from raw.items) from refined.items").fetchall() == [
        (11, 2)
    ]


@pytest.mark.parametrize("has_delivered", [True, False])
def test_a_feed_is_late_past_expect_every(project, monkeypatch, has_delivered):
    project.define(items={"columns": ITEMS, "expect_every": "1 day", "publisher": "ops@example.org"})
    if has_delivered:
        project.drop("items", "a.csv", "id,qty\n1,5\n")
    project.lake.run()
    project.cli("status")
    tomorrow = lateness.utc_now() + timedelta(hours=25)
    monkeypatch.setattr(lateness, "utc_now", lambda: tomorrow)
    assert "ops@example.org" in project.cli("status", code=3).out


RECORDS = [
    {"id": 1, "day": date(2026, 3, 1), "fee": Decimal("9100000000000000.07")},
    {"id": 2, "day": None, "fee": None},
]
SOURCES = {
    "dicts": lambda: iter(RECORDS),
    "arrow": lambda: pa.Table.from_pylist(RECORDS),
    "pandas": lambda: pd.DataFrame(RECORDS).set_index("id"),
    "polars": lambda: pl.DataFrame(RECORDS),
    "lazy polars": lambda: pl.DataFrame(RECORDS).lazy(),
    "stream": lambda: io.BytesIO(b"id,day,fee\n1,2026-03-01,9100000000000000.07\n2,,\n"),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_ingest_takes_frames_records_and_streams(project, kind):
    project.define(items={"columns": {"id": "int", "day": "date", "fee": "decimal(18,2)"}})
    assert project.lake.ingest("items", SOURCES[kind]()).published
    assert project.rows("from refined.items order by id") == [tuple(record.values()) for record in RECORDS]


def test_a_dict_s_values_are_not_published_in_python_s_spelling(project):
    texts = [
        (b"abc", "abc"),
        (np.datetime64("2026-01-02T03:04:05.123456789"), "2026-01-02T03:04:05.123456789"),
        (np.timedelta64(5, "ns"), "5 nanoseconds"),
        (np.float32(0.1), "0.1"),
        (np.array([1, 2]), "[1,2]"),
        ({"b", "a"}, '["a","b"]'),
        (np.datetime64("NaT"), None),
        (pd.NA, None),
        (pd.NaT, None),
    ]
    project.define(items={"columns": {"id": "int", "v": "text"}})
    project.lake.ingest("items", [{b"id": id, "v": value} for id, (value, _) in enumerate(texts)])
    assert project.rows("select v from refined.items order by id") == [(text,) for _, text in texts]


@pytest.mark.parametrize("value", [b"\xff", object(), {date(2026, 1, 1): 1}], ids=["bytes", "object", "key"])
def test_a_dict_s_value_that_has_no_text_is_refused(project, value):
    project.define(items={"columns": {"v": "text"}})
    with pytest.raises(lakegate.UsageError, match="`v` of record 2 cannot be stored"):
        project.lake.ingest("items", [{"v": "a"}, {"v": value}])


def test_a_mixed_pandas_column_is_judged_cell_by_cell(project):
    project.define(items={"columns": ITEMS, "max_quarantine": "50%"})
    project.lake.ingest("items", pd.DataFrame({"id": [1, 2], "qty": [5, "lots"]}))
    assert (quantities(project), project.one("select count(*) from quarantine.items")) == ([5], 1)


def test_ingesting_a_file_twice_delivers_it_once(project):
    project.define(items={"columns": ITEMS})
    path = project.write("elsewhere/a.csv", "id,qty\n1,5\n")
    commits = [project.lake.ingest("items", path).commit for _ in range(2)]
    assert (commits, quantities(project)) == ([1, None], [5])


@pytest.mark.parametrize("source", ["absent.csv", {"id": 1}, 5, [1, 2]])
def test_ingest_explains_what_it_cannot_take(project, source):
    project.define(items={"columns": ITEMS})
    with pytest.raises(lakegate.UsageError):
        project.lake.ingest("items", source)
    assert project.lake.deliveries() == ()


def test_files_of_one_name_from_two_folders_are_not_silently_merged(project):
    project.define(items={"columns": ITEMS, "files": ["a/*.csv", "b/*.csv"]})
    project.write("a/1.csv", "id,qty\n1,5\n")
    project.write("b/1.csv", "id,qty\n2,6\n")
    assert "resend" in project.lake.run().held[0].reason
    assert quantities(project) == [5]


DAILY = {"columns": {"id": "int"}, "as_of": DATED}
TWO_FOLDERS = ["inbox/north/*.csv", "inbox/south/*.csv"]


@pytest.mark.parametrize("is_one_run", [True, False])
@pytest.mark.parametrize("options", [{}, {"as_of": None, "resend": "replaces"}, {"mode": "replace"}], ids=str)
def test_a_known_name_from_another_folder_replaces_nothing_unasked(project, options, is_one_run):
    project.define(x={**DAILY, "files": TWO_FOLDERS, **options})
    project.drop("north", "2026-01-01.csv", "id\n1\n")
    if not is_one_run:
        project.lake.run()
    [held] = project.send("south", "2026-01-01.csv", "id\n2\n").held
    assert "inbox/north/2026-01-01.csv" in held.reason
    project.send("north", "2026-01-01.csv", "id\n3\n")
    assert (project.rows("from refined.x"), len(project.files("held"))) == ([(3,)], 1)
    project.lake.approve(held.id, reason="south's is the right one")
    assert (project.rows("from refined.x"), len(project.files("published"))) == ([(2,)], 1)


def test_a_held_file_is_not_replaced_by_its_namesake_from_another_folder(project):
    project.define(x={**DAILY, "files": TWO_FOLDERS})
    project.send("north", "2026-01-01.csv", "id\none\n")
    project.send("south", "2026-01-01.csv", "id\n2\n")
    assert (len(project.files("held")), project.files("replaced")) == (2, [])


def test_a_resend_after_the_inbox_has_moved_replaces_as_ever(project):
    project.define(x={**DAILY, "files": TWO_FOLDERS[0]})
    project.send("north", "2026-01-01.csv", "id\n1\n")
    project.define(x={**DAILY, "files": TWO_FOLDERS[1]})
    assert project.send("south", "2026-01-01.csv", "id\n2\n").published
    assert project.lake.ingest("x", b"id\n3\n", name="2026-01-01.csv").published
    assert project.rows("from refined.x") == [(3,)]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
@pytest.mark.parametrize("options", [DAILY, {"mode": "replace"}, {}], ids=["dated", "replace", "append"])
def test_a_moved_inbox_brings_back_no_file_that_was_corrected(project, options, move):
    feed = {"columns": {"id": "int"}, **options}
    project.define(x={**feed, "files": TWO_FOLDERS[0]})
    project.send("north", "2026-01-01.csv", "id\n1\n")
    project.lake.recall("x/2026-01-01.csv", reason="wrong", replace_with=b"id\n2\n")
    move(project.root / "inbox/north", project.root / "inbox/south")
    project.define(x={**feed, "files": TWO_FOLDERS[1]})
    project.lake.run()
    assert [delivery.state for delivery in project.lake.deliveries()] == ["recalled", "published"]
    assert project.rows("from refined.x") == [(2,)]


def test_a_moved_inbox_does_not_send_a_recalled_set_again(project):
    def define(folder):
        feeds = {name: {"columns": {"id": "int"}, "files": f"{folder}/{name}/*"} for name in "xy"}
        project.define({"sets": {"both": {"feeds": ["x", "y"]}}}, **feeds)

    define("inbox")
    project.drop("x", "1.csv", "id\n1\n")
    project.send("y", "1.csv", "id\n2\n")
    project.lake.recall("x/1.csv", reason="wrong")
    (project.root / "inbox").rename(project.root / "moved")
    define("moved")
    project.lake.run()
    assert [delivery.state for delivery in project.lake.deliveries()] == ["recalled", "recalled"]


@pytest.mark.parametrize("storage", ["store", "."])
def test_the_lakes_own_files_are_never_deliveries(project, storage):
    settings = {"storage": storage, "catalog": "sqlite:///here.db", "exports": ["duckdb"]}
    project.define(settings, x={"files": "data/*.csv", "columns": {"id": "int"}})
    project.write("data/1.csv", "id\n1\n")
    project.lake.run()
    project.lake.replicate("refined.x", project.root / "copies")
    project.lake.publish("charts", project.write("data/chart.png", "pixels"))
    project.define(
        settings, x={"files": "data/*.csv", "columns": {"id": "int"}}, everything={"files": "**/*"}
    )
    project.lake.run()
    project.lake.run()
    taken = {delivery.file for delivery in project.lake.deliveries("everything")}
    assert taken == {"data/1.csv", "data/chart.png", "lakegate.yaml"}


def test_the_default_lake_folder_is_an_inbox_only_for_a_glob_that_names_it(project):
    project.define(named={"files": "lake/in/*.csv"}, anywhere={"files": "**/*.csv"})
    project.write("lake/in/a.csv", "n\n1\n")
    assert [delivery.feed for delivery in project.lake.run().deliveries] == ["named"]
