import shutil

import meters
import pytest
from projects import Project, storage_in

from lakegate.catalog.catalog import catalog_at

pytestmark = pytest.mark.slow

HISTORY = [
    "from meta.commits",
    "from meta.deliveries",
    "from meta.checks",
    "select * exclude (locations) from meta.units",
    "from raw.readings",
    "from quarantine.readings",
]


@pytest.fixture(params=["folder", "services"])
def target(request, tmp_path):
    if request.param == "folder":
        return {"catalog": f"sqlite:///{tmp_path}/copy/catalog.db", "storage": str(tmp_path / "copy")}
    postgres, s3 = request.getfixturevalue("postgres"), request.getfixturevalue("s3")
    return {"catalog": postgres.url(postgres.new_database()), "storage": f"{s3.new_bucket()}/lake"}


@pytest.fixture
def project(project):
    meters.define(project)
    meters.deliver(project, [1, 2, 3])
    return project


def copy(project, target, *more, code=0):
    return project.cli("copy", *(f"--{name}={url}" for name, url in target.items()), *more, code=code)


def history(project):
    tables = [meters.monthly(project, at) for at in (1, 2)]
    return tables, [project.rows(f"{query} order by all") for query in HISTORY], project.lake.log()


@pytest.mark.filterwarnings("ignore::lakegate.DirtyWarning")
def test_the_copy_has_the_whole_history_and_carries_on(project, target, tmp_path):
    project.lake.recall("readings/2026-03.csv", reason="misread")
    project.send("readings", "short.csv", "subscriber,period,region,index\nA1,2026-05,east,many\n")
    before = history(project)
    said = copy(project, target)
    assert "hunter2" not in said.text
    assert copy(project, target, "--json").json["commit"] == 2
    assert history(project) == before

    shutil.rmtree(project.root / "lake")
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    meters.define(project, target)
    assert history(project) == before
    assert project.lake.verify(rebuild=True).ok
    assert project.lake.run().commit is None
    meters.deliver(project, [3], extra=1)
    assert meters.monthly(project) == {2: 40, 3: 44}


def test_a_damaged_file_stops_the_copy_before_the_catalog_and_it_resumes(project, target, tmp_path):
    path = project.lake.fetch("serving.total")
    sound = path.read_bytes()
    path.write_bytes(bytes(len(sound)))
    assert "damaged" in copy(project, target, code=1).err
    copied = Project(tmp_path / "other", target)
    assert copied.lake.deliveries() == ()
    path.write_bytes(sound)
    copy(project, target)
    assert copied.one("from serving.total") == 80


def test_another_lake_is_never_overwritten(project, target, tmp_path):
    other = Project(tmp_path / "other", target)
    meters.define(other)
    meters.deliver(other, [7, 8])
    assert "holds another lake" in copy(project, target, code=2).err
    assert "Name an empty folder" in copy(project, {"storage": target["storage"]}, code=2).err
    assert meters.monthly(other) == {8: 40}


def test_a_copy_needs_somewhere_else_to_go(project):
    assert "Say where to" in copy(project, {}, code=2).err
    assert "own storage" in copy(project, {"storage": project.root / "lake"}, code=2).err
    assert "own catalog" in copy(project, {"catalog": "sqlite:///lake/catalog.db"}, code=2).err


def test_a_catalog_that_alters_what_it_is_given_is_not_kept(project, tmp_path):
    url = f"sqlite:///{tmp_path}/copy.db"
    with catalog_at(url, storage_in(tmp_path)).write() as writer:
        meddle = (
            "CREATE TRIGGER t AFTER INSERT ON lakegate_files BEGIN UPDATE lakegate_files SET size = 0; END"
        )
        writer.transact(lambda connection: connection.exec_driver_sql(meddle))
    assert "does not read back" in copy(project, {"catalog": url}, code=1).err
    assert Project(tmp_path / "other", {"catalog": url}).lake.deliveries() == ()
