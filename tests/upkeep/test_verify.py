import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import meters
import pytest

from lakegate.maintenance import verify

JANUARY = f"readings/{meters.name(1)}"


def found(remarks):
    return [(remark.kind, remark.subject) for remark in remarks]


def tamper(project, statement):
    with closing(sqlite3.connect(project.root / "lake/catalog.db")) as catalog, catalog:
        assert catalog.execute(statement).rowcount


def contents(project):
    files = (path for path in (project.root / "lake").rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if not path.name.endswith(("-wal", "-shm"))}


def test_a_sound_lake_passes_after_a_move_and_is_untouched(metered, tmp_path):
    metered.root = metered.root.rename(tmp_path / "moved")
    before = contents(metered)
    result = metered.cli("verify", "--rebuild", "--json").json
    assert (result["ok"], result["notes"], result["collectable"]) == (True, [], 0)
    assert len(result["tables"]) == 4
    assert result["files"] == sum(path.parent.name != "lake" for path in before)
    assert contents(metered) == before


def test_missing_and_damaged_files_are_named(metered):
    metered.lake.fetch(JANUARY).unlink()
    total = metered.lake.fetch("serving.total")
    total.write_bytes(total.read_bytes()[::-1])
    result = metered.lake.verify(rebuild=True)
    assert found(result.problems) == [("file", JANUARY), ("file", "serving.total")]
    assert found(result.notes) == [("not_compared", "every table")]
    said = metered.cli("verify", code=1).out
    assert f"{total} is damaged. Restore it from a backup" in said
    assert "is missing" in said


@pytest.mark.parametrize("bad", [0, 1])
def test_each_location_is_checked_and_a_sound_one_mends_the_other(metered, tmp_path, bad):
    [unit] = metered.lake.replicate("serving.total", tmp_path / "copies")
    broken, sound = (Path(unit.locations[index].url) for index in (bad, 1 - bad))
    broken.write_bytes(broken.read_bytes()[::-1])
    [problem] = metered.lake.verify().problems
    assert f"{broken} is damaged. Copy {sound}" in problem.message
    shutil.copy(sound, broken)
    assert metered.lake.verify().ok


def test_quarantine_files_are_checked(project):
    project.define(x={"columns": {"n": "int"}, "max_quarantine": "50%"})
    project.send("x", "1.csv", "n\n1\nbad\n")
    shutil.rmtree(project.root / "lake/data/quarantine.x")
    assert found(project.lake.verify().problems) == [("file", "x/1.csv")]


def test_files_that_gc_takes_meanwhile_are_not_missed(metered, monkeypatch):
    faults = verify._faults
    monkeypatch.setattr(verify, "_faults", lambda *given: metered.lake.gc().files and faults(*given))
    assert metered.lake.verify().ok


def test_counts_must_add_up(metered):
    tamper(
        metered,
        f"update lakegate_gate_results set received = 5 where batch_id = '{metered.lake.unit(JANUARY).id}'",
    )
    assert found(metered.lake.verify().problems) == [("counts", JANUARY)]


def test_a_model_that_lags_behind_its_inputs_differs(metered):
    tamper(
        metered,
        "update lakegate_spans set end_commit = nullif(first_commit, 1) where dataset = 'serving.total'",
    )
    assert metered.one("from serving.total") == 80
    assert metered.lake.verify().ok
    assert found(metered.lake.verify(rebuild=True).problems) == [("differs", "serving.total")]


@pytest.mark.parametrize("mode", ["append", "replace", "merge", "scd2"])
def test_a_feeds_table_must_follow_from_its_recorded_verdicts(project, mode):
    as_of = "strptime(_file[1], '%d')"
    project.define(
        x={"mode": mode, "key": ["k"], "as_of": as_of, "columns": {"k": "int"}, "derive": {"t": "_as_of"}}
    )
    project.send("x", "1.jsonl", '{"k": 1, "extra": "a"}')
    project.send("x", "2.jsonl", '{"k": 2, "extra": 7}')
    assert project.lake.verify(rebuild=True).tables == ("refined.x",)
    second = project.lake.unit("x/2.jsonl").id
    tamper(project, f"update lakegate_verdicts set state = 'recalled' where batch_id = '{second}'")
    assert found(project.lake.verify(rebuild=True).problems) == [("differs", "refined.x")]


def test_dirty_tables_are_no_fault(metered):
    metered.lake.recall(JANUARY, reason="misread", rebuild=False)
    result = metered.lake.verify(rebuild=True)
    assert (result.ok, result.tables) == (True, ("refined.readings",))
    assert ["dirty" in note.message for note in result.notes] == [True] * 3


def test_edited_and_refused_tables_are_no_fault(metered):
    meters.define(metered, derive={"double": "index * 2"})
    metered.model("serving.total", "select -1 as m3", checks=[{"expect": "m3 > 0"}])
    result = metered.lake.verify(rebuild=True)
    assert result.ok
    assert found(result.notes) == [("not_compared", "refined.readings"), ("not_compared", "serving.total")]
    assert metered.lake.run().refused
    result = metered.lake.verify(rebuild=True)
    assert result.ok
    assert "refused" in result.notes[-1].message
