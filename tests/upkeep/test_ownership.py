"""A storage belongs to one catalog, since a catalog cannot see what another one needs."""

import shutil
import uuid

import meters
import pytest
from projects import Project

pytestmark = pytest.mark.slow


@pytest.fixture
def original(project):
    project.settings = {"retain": "0s"}
    meters.define(project)
    meters.deliver(project, [1, 2])
    return project


def sharing_storage(original, folder):
    settings = {
        "catalog": f"sqlite:///{folder}/catalog.db",
        "storage": str(original.root / "lake"),
        "retain": "0s",
    }
    other = Project(folder, settings)
    meters.define(other)
    return other


@pytest.mark.parametrize("first", ["original", "copy"])
def test_after_a_copy_whichever_catalog_writes_first_owns_the_storage(original, tmp_path, first):
    copy = sharing_storage(original, tmp_path / "copy")
    original.lake.copy(catalog=copy.settings["catalog"])
    winner, loser = (original, copy) if first == "original" else (copy, original)
    meters.deliver(winner, [3])
    loser.drop("readings", meters.name(4), meters.readings(4))
    for command in (
        ["run"],
        ["gc"],
        ["gc", "--dry-run"],
        ["recall", "readings/2026-02.csv", "--reason", "x"],
    ):
        assert "belongs to another catalog" in loser.cli(*command, code=1).err
    assert loser.one("from serving.total") == 40
    assert winner.lake.verify(rebuild=True).ok


def test_a_catalog_copied_by_hand_deletes_nothing(original, tmp_path):
    clone = sharing_storage(original, tmp_path / "clone")
    shutil.copy(original.root / "lake/catalog.db", clone.root)
    original.model("serving.count", "select count(*) from refined.readings")
    original.lake.run()
    clone.model("serving.total", "select 1 from refined.readings")
    clone.lake.run()
    assert "is a copy of the one that owns" in clone.cli("gc", code=1).err
    assert original.lake.verify(rebuild=True).ok


def test_a_moved_catalog_still_owns_its_storage(original, tmp_path):
    moved = sharing_storage(original, tmp_path / "moved")
    (original.root / "lake/catalog.db").rename(moved.root / "catalog.db")
    meters.deliver(moved, [3])
    assert moved.lake.gc().files
    assert moved.lake.verify(rebuild=True).ok


def test_another_lake_cannot_move_in_until_the_record_is_deleted(original, tmp_path):
    other = sharing_storage(original, tmp_path / "other")
    other.drop("readings", meters.name(7), meters.readings(7))
    record = original.root / "lake/owner.json"
    assert f"delete {record}" in other.cli("run", code=1).err
    record.write_text("{")
    assert "is damaged" in other.cli("run", code=1).err
    record.unlink()
    assert other.lake.run().published


def test_gc_leaves_an_unclaimed_storage_alone_until_even_an_idle_run(original):
    orphan = original.write(f"lake/data/serving.total/{uuid.uuid4()}.parquet", "left by a crash")
    (original.root / "lake/owner.json").unlink()
    assert not original.lake.gc().files
    assert original.lake.run().commit is None
    assert original.lake.gc().files and not orphan.exists()
