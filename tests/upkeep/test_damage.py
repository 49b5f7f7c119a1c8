"""Stored files are trusted only after their checksum, and derived ones are rebuilt from their sources."""

import shutil
from pathlib import Path

import meters
import pyarrow.parquet
import pytest
from projects import Project

import lakegate
from lakegate.models import fold_task

pytestmark = pytest.mark.slow

NUMBERS = {"id": "int", "v": "int"}
HARMS = ["deleted", "altered", "cut short"]


def harm(path, how):
    content = path.read_bytes()
    if how == "deleted":
        path.unlink()
    elif how == "cut short":
        path.write_bytes(content[:-5])
    else:
        middle = len(content) // 2
        path.write_bytes(content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :])


def lose_details(project, how="altered"):
    for path in (project.root / "lake/data/details").iterdir():
        harm(path, how)


def path_of(project, ref):
    return Path(project.lake.unit(ref).locations[0].url)


def stored_rows(path):
    return sorted(map(repr, pyarrow.parquet.read_table(path).to_pylist()))


def current_ids(project):
    return project.rows("select id from meta.units where is_current order by 1")


@pytest.fixture(scope="module")
def three_months(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("metered"))
    meters.define(project)
    meters.deliver(project, [1, 2, 3])
    return project.root


@pytest.fixture
def metered(three_months, project):
    shutil.copytree(three_months, project.root, dirs_exist_ok=True)
    return project


@pytest.mark.parametrize("how", HARMS)
@pytest.mark.parametrize("ref", ["refined.readings@2026-03", "serving.summary@2026-02"])
def test_a_run_rebuilds_a_damaged_file_that_it_builds_on(metered, ref, how, caplog):
    before = metered.lake.unit(ref)
    harm(path_of(metered, ref), how)
    result = meters.deliver(metered, [4])
    assert [delivery.state for delivery in result.deliveries] == ["published"]
    assert meters.monthly(metered) == {2: 40, 3: 40, 4: 40}
    assert metered.one("from serving.total") == 120
    assert metered.lake.unit(ref).id == before.id
    assert "rebuilt from its sources" in caplog.text
    assert metered.lake.verify(rebuild=True).ok


def test_every_derived_file_comes_back_under_its_own_unit(metered):
    metered.send("readings", "odd.csv", "subscriber,period,region,index\nA1,2026-09,east,many\n")
    ids, commit, [held] = current_ids(metered), metered.lake.status().commit, metered.lake.status().held
    shutil.rmtree(metered.root / "lake/data")
    assert metered.lake.run().commit is None
    assert (current_ids(metered), metered.lake.status().commit) == (ids, commit)
    assert [delivery.reason for delivery in metered.lake.status().held] == [held.reason]
    assert metered.one("select count(*) from quarantine.readings") == 1
    assert metered.lake.verify(rebuild=True).ok
    assert "repaired" in [entry.action for entry in metered.lake.log()]


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "merge"},
        {"mode": "merge", "snapshot": True},
        {"mode": "scd2", "snapshot": True},
        {"mode": "merge", "partition_by": "v"},
        {"mode": "scd2", "partition_by": "id"},
    ],
    ids=str,
)
def test_each_layer_of_a_folded_table_is_rebuilt_as_it_was(project, monkeypatch, options):
    monkeypatch.setattr(fold_task, "SMALL_ROWS", 0)
    monkeypatch.setattr(fold_task, "MOST_CHANGED", 10)
    project.define(x={"columns": NUMBERS, "key": "id", **options})
    for number, rows in enumerate(["1,1\n2,1\n3,1", "1,2\n2,1", "2,5\n4,1", "1,1\n4,2"]):
        project.send("x", f"{number}.csv", f"id,v\n{rows}\n")
    project.lake.recall("x/2.csv", reason="wrong export")
    ids, units = current_ids(project), project.lake.show("refined.x").units

    def layers():
        paths = (project.lake.fetch(unit.id) for unit in units)
        return [stored_rows(path) for path in paths]

    before = layers()
    shutil.rmtree(project.root / "lake/data/refined.x")
    project.lake.run()
    assert (current_ids(project), layers()) == (ids, before)
    assert project.lake.verify(rebuild=True).ok


def test_a_withdrawn_unit_stays_withdrawn_when_its_input_is_rebuilt(metered):
    metered.lake.recall("refined.consumption@2026-03", reason="wrong formula")
    path_of(metered, "refined.readings@2026-03").unlink()
    metered.lake.run()
    assert meters.monthly(metered) == {2: 40}
    assert metered.one("select count(*) from refined.readings where period = '2026-03'") == 4


@pytest.mark.parametrize("how", HARMS)
def test_damaged_bytes_stop_a_replay_and_judge_nothing(project, how):
    project.define(x={"columns": NUMBERS})
    project.send("x", "a.csv", "id,v\n1,100\n")
    harm(path_of(project, "x/a.csv"), how)
    project.define(x={"columns": NUMBERS | {"v": {"type": "int", "min": 0}}})
    assert "Restore it from a backup" in project.cli("run", code=1).err
    assert (project.rows("from refined.x"), project.lake.status().refused) == ([(1, 100)], ())
    for read in (lambda: project.lake.fetch("x/a.csv"), lambda: project.rows("from raw.x")):
        with pytest.raises(lakegate.StorageError):
            read()
    project.lake.recall("x/a.csv", reason="its bytes are gone")
    assert project.lake.run().refused == ()


def test_what_cannot_be_rebuilt_is_a_fault_that_stops_only_what_needs_it(project, caplog):
    project.define(x={"columns": NUMBERS}, y={"columns": NUMBERS})
    project.model("serving.total", "select sum(v)::int from refined.x")
    project.send("x", "a.csv", "id,v\n1,5\n")
    sound = {path: path.read_bytes() for path in (path_of(project, "x/a.csv"), path_of(project, "refined.x"))}
    for path in sound:
        path.unlink()
    assert "cannot be rebuilt" in project.cli("run", code=1).err
    assert project.send("y", "a.csv", "id,v\n1,5\n").published
    project.drop("x", "b.csv", "id,v\n2,6\n")
    assert "is missing" in project.cli("run", code=1).err
    assert (project.files("held"), project.files("waiting")) == ([], ["b.csv"])
    for path, content in sound.items():
        path.write_bytes(content)
    project.lake.run()
    assert project.one("from serving.total") == 11


def test_verify_repairs_damage_that_no_run_would_meet(metered):
    harm(path_of(metered, "serving.total"), "altered")
    assert "`lakegate verify --repair`" in metered.cli("verify", code=1).out
    metered.cli("verify", "--repair")
    assert metered.one("from serving.total") == 80
    metered.cli("gc")
    assert metered.lake.verify(rebuild=True).collectable == 0


def test_a_dry_run_rebuilds_nothing_and_says_what_will(metered):
    path_of(metered, "refined.readings@2026-03").unlink()
    metered.drop("readings", meters.name(4), meters.readings(4))
    assert "verify --repair" in metered.cli("run", "--dry-run", code=1).err


def test_a_hold_outlives_the_loss_of_its_details(project):
    checks = [{"name": "small", "expect": "v < 9", "on_fail": "hold"}]
    project.define(x={"columns": NUMBERS, "checks": checks})
    project.send("x", "a.csv", "id,v\n1,77\n")
    lose_details(project)
    [held] = project.lake.status().held
    assert [check.sample for check in held.checks if check.holds] == [()]
    project.send("x", "b.csv", "id,v\n2,1\n")
    [held] = project.lake.status().held
    assert [check.sample[0]["v"] for check in held.checks if check.holds] == ["77"]
    assert project.rows("from refined.x") == [(2, 1)]


@pytest.mark.parametrize("how", HARMS)
@pytest.mark.parametrize("repairs_first", [False, True])
def test_every_hold_outlives_a_details_file_that_they_share(project, how, repairs_first):
    project.define(x={"columns": NUMBERS, "checks": [{"expect": "max(v) < 9"}]})
    for number in (1, 2, 3):
        project.drop("x", f"{number}.csv", f"id,v\n{number},77\n")
    project.lake.run()
    lose_details(project, how)
    if repairs_first:
        assert project.lake.verify(repair=True).ok
        assert [held.rows_received for held in project.lake.status().held] == [1, 1, 1]
    project.send("x", "4.csv", "id,v\n4,1\n")
    assert (project.rows("from refined.x"), len(project.files("held"))) == ([(4, 1)], 3)


def test_learned_checks_keep_their_history_when_its_details_are_lost(project):
    def rows(number, scale):
        return "id,v\n" + "".join(
            f"{number * 100 + n},{(10 + (n + number) % 9) * scale}\n" for n in range(60)
        )

    project.define(x={"columns": NUMBERS, "learn": "hold"})
    for number in range(8):
        project.drop("x", f"{number}.csv", rows(number, 1))
    project.lake.run()
    lose_details(project)
    project.send("x", "8.csv", rows(8, 1000))
    assert project.files("held") == ["8.csv"]


def test_a_model_may_return_to_the_level_before_an_approved_jump_whose_details_are_lost(project):
    project.define(x={"columns": NUMBERS, "partition_by": "id"})
    checks = [{"drift": "sum(v)", "within": "50%"}]
    project.model("serving.m", "from refined.x", partition_by="id", checks=checks)
    project.send("x", "1.csv", "id,v\n1,10\n")
    project.send("x", "2.csv", "id,v\n2,1000\n")
    project.lake.approve("x/2.csv", reason="a real spike")
    lose_details(project)
    project.send("x", "3.csv", "id,v\n3,10\n")
    assert project.one("select count(*) from serving.m") == 3


def test_a_loss_does_not_reopen_a_models_verdict(project):
    project.define(x={"columns": NUMBERS}, known={"columns": NUMBERS, "mode": "replace"})
    project.send("known", "1.csv", "id,v\n1,1\n")
    project.send("x", "1.csv", "id,v\n1,1\n")
    project.model("serving.m", "from refined.x", checks=[{"references": {"id": "refined.known.id"}}])
    project.send("known", "2.csv", "id,v\n2,1\n")
    assert project.files("held") == ["2.csv"]
    lose_details(project, "deleted")
    project.lake.run()
    assert project.files("held") == ["2.csv"]


def test_a_models_hold_can_be_approved_without_its_sample(project):
    project.define(x={"columns": NUMBERS})
    project.model("serving.m", "from refined.x", checks=[{"expect": "v < 9"}])
    project.send("x", "1.csv", "id,v\n1,77\n")
    lose_details(project)
    project.lake.approve("x/1.csv", reason="right after all")
    assert project.rows("from serving.m") == [(1, 77)]


@pytest.mark.parametrize("folder", ["data", "data/refined.x"])
def test_a_rejected_delivery_keeps_its_record_when_its_rows_are_lost(project, folder):
    project.define(x={"columns": NUMBERS, "max_quarantine": "60%", "checks": [{"expect": "max(v) < 9"}]})
    project.send("x", "1.csv", "id,v\n1,77\n2,many\n")
    shutil.rmtree(project.root / "lake" / folder)
    project.lake.reject("x/1.csv", reason="wrong")
    project.lake.gc()
    rejected = project.lake.show("x/1.csv")
    assert (rejected.rows_received, rejected.rows_accepted, rejected.rows_quarantined) == (2, 1, 1)
    assert project.one("select count(*) from quarantine.x") == 1
    assert project.lake.verify().ok


def test_an_edit_replays_lost_rows_that_refer_to_another_table(project):
    child = {"columns": NUMBERS, "checks": [{"references": {"id": "refined.y.id"}}]}
    project.define(x=child, y={"columns": NUMBERS})
    project.send("y", "1.csv", "id,v\n1,1\n")
    project.send("x", "1.csv", "id,v\n1,2\n")
    path_of(project, "refined.x").unlink()
    project.define(x=child | {"derive": {"twice": "v * 2"}}, y={"columns": NUMBERS})
    project.lake.run()
    assert project.rows("from refined.x") == [(1, 2, 4)]


@pytest.mark.parametrize("rate", [2, 3])
def test_a_python_model_keeps_its_unit_only_if_it_comes_out_the_same(project, rate):
    project.define(x={"columns": NUMBERS})
    project.write("rate.txt", "2")
    project.write(
        "models/serving/m.py",
        f'''"""lakegate\ninputs: [refined.x]\n"""
from pathlib import Path

def model(x):
    rate = int(Path({str(project.root / "rate.txt")!r}).read_text())
    return [{{"v": row["v"] * rate}} for row in x.to_pylist()]
''',
    )
    project.model("serving.total", "select sum(v)::int from serving.m")
    project.send("x", "1.csv", "id,v\n1,10\n")
    before = project.lake.unit("serving.m").id
    project.write("rate.txt", str(rate))
    path_of(project, "serving.m").unlink()
    project.lake.run()
    assert project.one("from serving.m") == project.one("from serving.total") == 10 * rate
    assert (project.lake.unit("serving.m").id == before) == (rate == 2)
    assert project.lake.verify(rebuild=True).ok


def test_an_absent_storage_writes_nothing_off(metered, tmp_path):
    for folder in ("raw", "data"):
        (metered.root / "lake" / folder).rename(tmp_path / folder)
    metered.cli("run", code=1)
    for folder in ("raw", "data"):
        shutil.copytree(tmp_path / folder, metered.root / "lake" / folder, dirs_exist_ok=True)
    assert metered.lake.gc().files == ()
    assert metered.lake.verify(rebuild=True).ok


def test_an_export_follows_a_rebuilt_file(project):
    deltalake = pytest.importorskip("deltalake")
    meters.define(project, {"exports": [{"format": "delta", "tables": ["serving.total"]}]})
    meters.deliver(project, [1, 2, 3])
    path_of(project, "serving.total").unlink()
    project.lake.run()
    [exported] = deltalake.DeltaTable(project.root / "lake/data/serving.total").file_uris()
    assert stored_rows(exported) == stored_rows(path_of(project, "serving.total")) != []


def test_a_bucket_and_its_cache_are_both_mended(s3, tmp_path):
    project = Project(tmp_path / "project", {"storage": f"{s3.new_bucket()}/lake"})
    meters.define(project)
    meters.deliver(project, [1, 2, 3])
    harm(project.lake.fetch("refined.readings@2026-03"), "altered")  # Only the cached copy.
    project.lake._context().catalog.storage.delete(
        project.lake.unit("serving.summary@2026-02").locations[0].url
    )
    meters.deliver(project, [4])
    assert project.one("from serving.total") == 120
    assert project.lake.verify(rebuild=True).ok
