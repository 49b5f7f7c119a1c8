import shutil
from pathlib import Path

import meters
import pytest

from lakegate.catalog import open_catalog
from lakegate.project import load_project
from lakegate.units import Changes, new_id

NOW = {"retain": "0s"}


def stored(project):
    lake = project.root / "lake"
    return {path.relative_to(lake).as_posix() for path in lake.glob("*/**/*") if path.is_file()}


def lose_catalog(project):
    for path in project.root.glob("lake/catalog.db*"):
        path.unlink()


def test_it_deletes_what_a_dry_run_lists_and_old_commits_say_so(metered):
    before = stored(metered)
    planned = metered.cli("gc", "--dry-run", "--json").json
    assert [file.split("/")[1] for file in planned["files"]] == ["serving.total"]
    assert (stored(metered), metered.one("from serving.total", at=1)) == (before, 80)
    assert metered.cli("gc", "--json").json == planned | {"dry_run": False}
    assert stored(metered) == before - set(planned["files"])
    assert "`gc` has deleted" in metered.cli("sql", "from serving.total", "--at", 1, code=2).err
    assert metered.cli("gc").out == "Nothing to delete.\n"
    assert metered.lake.verify().ok


@pytest.mark.parametrize("retain", ["1 hour", "999999 days"])
def test_what_was_current_within_retain_is_kept(metered, retain):
    meters.define(metered, {"retain": retain})
    assert metered.lake.gc().files == ()


def test_recall_approval_and_evidence_still_work_afterwards(project):
    checks = [{"name": "small", "expect": "n < 9", "on_fail": "hold"}]
    project.define(
        NOW, x={"mode": "replace", "columns": {"n": "int"}, "max_quarantine": "50%", "checks": checks}
    )
    for name, rows in [("1", "1"), ("2", "2\nbad"), ("3", "3"), ("4", "44")]:
        project.send("x", f"{name}.csv", f"n\n{rows}\n")
    for name in "32":
        project.lake.gc()
        project.lake.recall(f"x/{name}.csv", reason="test data")
    assert sum(file.startswith("data/refined.x/") for file in project.lake.gc().files) == 1
    assert project.rows("from refined.x") == [(1,)]
    assert project.rows("select _record from quarantine.x") == [("bad",)]
    assert project.one("select count(*) from raw.x") == 5
    assert len(project.lake.failing_rows("x/4.csv", "small").fetchall()) == 1
    project.lake.approve("x/4.csv", reason="true")
    assert project.rows("from refined.x") == [(44,)]
    assert project.lake.verify(rebuild=True).ok


def test_the_evidence_of_a_refused_edit_is_kept(metered):
    metered.model("serving.total", "select -1 as m3", checks=[{"name": "positive", "expect": "m3 > 0"}])
    assert metered.lake.run().refused
    metered.lake.gc()
    assert metered.lake.failing_rows("serving.total", "positive").fetchall() == [(-1,)]


def test_superseded_and_recalled_plain_files_are_kept(project):
    project.define(NOW)
    old, new = (project.lake.publish("charts", project.write("a.png", text)) for text in ("old", "new"))
    project.lake.recall(new.id, reason="wrong axis")
    assert project.lake.gc().files == ()
    assert project.lake.fetch(old.id).read_text() == "old"


def test_a_sink_pins_files(metered):
    changes = Changes("export", pins={"delta": set(metered.lake.gc(dry_run=True).files)})
    with open_catalog(load_project(metered.root)).write() as writer:
        writer.commit(changes)
    assert metered.lake.gc().files == ()
    assert metered.one("from serving.total", at=1) == 80


def test_replicas_go_with_their_unit_even_if_they_cannot_be_deleted_at_first(metered, tmp_path):
    [unit] = metered.lake.replicate("serving.total", tmp_path / "copies")
    replica = Path(unit.locations[1].url)
    meters.deliver(metered, [5])
    replica.unlink()
    replica.mkdir()
    assert "is kept until its replicas can be deleted" in metered.cli("gc").err
    replica.rmdir()
    replica.write_text("back")
    assert len(metered.lake.gc().files) == 1
    assert not replica.exists()


def test_litter_goes_and_files_that_are_not_the_lakes_stay(metered):
    sent = (metered.root / "inbox/readings" / meters.name(1)).read_bytes()
    litter = {f"raw/readings/{new_id()}": content for content in (sent, sent[:30], b"")}
    litter[f"data/serving.summary/{new_id()}.parquet"] = b"PAR1"
    others = {"data/notes.txt": b"mine", f"exports/{new_id()}.parquet": b"mine"}
    for location, content in (litter | others).items():
        metered.write(f"lake/{location}", content)
    verified = metered.lake.verify()
    assert (verified.ok, verified.collectable) == (True, len(litter))
    assert metered.lake.gc().unknown == ("data/notes.txt",)
    assert stored(metered) & (litter | others).keys() == others.keys()


def test_a_replica_inside_the_lakes_own_folders_stays(metered):
    metered.lake.replicate("serving.total", metered.root / "lake/data/copies")
    metered.lake.gc()
    assert metered.lake.verify().ok


def test_a_stray_copy_stays_if_the_recorded_one_is_damaged(metered):
    recorded = metered.lake.fetch(f"readings/{meters.name(1)}")
    stray = shutil.copy(recorded, recorded.with_name(new_id()))
    recorded.write_bytes(recorded.read_bytes()[::-1])
    metered.lake.gc()
    assert stray.exists()


def test_it_refuses_when_the_catalog_is_missing_or_empty(metered):
    before = stored(metered)
    lose_catalog(metered)
    assert "Nothing was deleted. The catalog is empty or missing" in metered.cli("gc", code=1).err
    assert not (metered.root / "lake/catalog.db").exists()
    assert "empty or missing" in metered.cli("verify", code=1).out
    metered.write("lake/catalog.db", b"")
    metered.cli("gc", code=1)
    assert stored(metered) == before


def test_it_refuses_another_lakes_storage(metered, project):
    project.define(x={})
    project.send("x", "1.csv", "n\n1\n")
    project.define({"storage": str(metered.root / "lake")}, x={})
    before = stored(metered)
    assert "different lakes" in project.cli("gc", code=1).err
    assert stored(metered) == before


def test_deliveries_of_a_lost_catalog_outlive_a_new_one(metered):
    only_copy, before = metered.lake.fetch(f"readings/{meters.name(1)}"), stored(metered)
    lose_catalog(metered)
    (metered.root / "inbox/readings" / meters.name(1)).unlink()
    metered.lake.run()
    assert only_copy.name in metered.cli("gc").out
    assert only_copy.exists()
    assert {file for file in before if file.startswith("data/")} <= stored(metered)


def test_it_creates_no_lake(project):
    assert project.cli("gc").out == "Nothing to delete.\n"
    assert not (project.root / "lake").exists()
