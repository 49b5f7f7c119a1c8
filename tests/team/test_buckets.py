"""Storage and inboxes in an object store."""

import io
import random
import shutil
from pathlib import Path

import meters
import pytest
from projects import Project, as_csv

from lakegate import StorageError
from lakegate.storage import Glob, Inboxes, Storage
from lakegate.storage.stores import open_store

pytestmark = pytest.mark.slow


@pytest.fixture
def bucket(s3):
    return s3.new_bucket()


@pytest.fixture
def storage(bucket, tmp_path):
    return Storage(open_store(f"{bucket}/team lake", tmp_path), tmp_path)


@pytest.fixture
def project(bucket, tmp_path):
    project = Project(tmp_path / "project", {"storage": f"{bucket}/lake"})
    meters.define(project)
    return project


@pytest.fixture
def empty_cache(tmp_path):
    return lambda: shutil.rmtree(tmp_path / "cache")


def test_a_query_fetches_only_its_partition_and_only_once(project, s3, empty_cache):
    meters.deliver(project, [1, 2, 3, 4])
    assert s3.downloads() == []  # What a run writes, it need not read back.
    assert not (project.root / "lake/data").exists()
    empty_cache()
    for expected in (1, 0):
        assert project.one("select sum(m3) from refined.consumption where period = '2026-03'") == 40
        assert len(s3.downloads()) == expected


def test_an_inbox_in_a_bucket_is_downloaded_only_when_it_changes(project, s3, bucket):
    meters.define(project, files=f"{bucket}/inbox/*.csv", resend="replaces")
    for month in (1, 2):
        s3.put(f"{bucket}/inbox/{meters.name(month)}", as_csv(meters.readings(month)))
    project.lake.run()
    assert (meters.monthly(project), len(s3.downloads())) == ({2: 40}, 2)
    assert (project.lake.run().commit, s3.downloads()) == (None, [])
    s3.put(f"{bucket}/inbox/{meters.name(2)}", as_csv(meters.readings(2, extra=1)))
    project.lake.run()
    assert meters.monthly(project) == {2: 44}
    assert {Path(key).name for key in s3.downloads()} == {meters.name(2)}


@pytest.mark.parametrize(
    "glob", ["*", "*.csv", "**/*.csv", "**", "*/?.csv", "[ab]*", "sub/b.csv", "s*/**/c.csv"]
)
def test_a_glob_matches_in_a_bucket_as_on_disk(s3, bucket, tmp_path, glob):
    names = ["a.csv", "a 100% é#+.csv", "b.txt", ".hidden.csv", "a.csv.part", "sub/b.csv", "sub/deep/c.csv"]
    for name in names:
        s3.put(f"{bucket}/in/{name}", name)
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(name, encoding="utf-8")
    for other in ("in/", "in/sub/", "inbox/a.csv"):
        s3.put(f"{bucket}/{other}", "")

    def found(folder):
        files = {}
        for offer in list_offers(tmp_path, f"{folder}/{glob}"):
            with offer.open() as stream:
                files[offer.name] = stream.read()
        return files

    assert found(f"{bucket}/in") == found("in") != {}


def list_offers(root, pattern):
    [listing] = Inboxes(root).listed([Glob(pattern)]).values()
    return [offer for offer in listing.offers if not offer.is_temporary]


def test_listings_go_past_a_thousand_objects(storage, s3, bucket, tmp_path):
    for number in range(1100):
        s3.put(storage.url(f"raw/{number}.csv"), "x")
    assert len(storage.stored()) == 1100
    assert len(list_offers(tmp_path, storage.url("raw") + "/*.csv")) == 1100
    assert any("continuation-token" in path for _, path in s3.requests)


def test_a_large_file_goes_up_in_parts(storage, s3, empty_cache):
    content = random.Random(0).randbytes(17 << 20)
    file = storage.receive(io.BytesIO(content), "raw/big")
    assert sum("partNumber" in path for _, path in s3.requests) == 3
    empty_cache()
    assert storage.fetch(file).read_bytes() == content


def test_retries_ride_out_a_blip_but_are_bounded(storage, s3):
    with s3.failing(lambda *_: len(s3.requests) < 3):
        file = storage.receive(io.BytesIO(b"kept"), "raw/a")
    assert storage.inspect(file.location, file) is None
    s3.requests.clear()
    with s3.failing(lambda *_: True), pytest.raises(StorageError, match="SlowDown"):
        storage.receive(io.BytesIO(b"refused"), "raw/a")
    assert len(s3.requests) == 3


@pytest.mark.parametrize("folder", ["raw/readings", "data/refined.readings", "data/serving.total"])
def test_a_store_that_fails_mid_run_leaves_the_old_state(project, s3, folder):
    meters.deliver(project, [1, 2])
    project.drop("readings", meters.name(3), meters.readings(3))
    with s3.failing(lambda method, path: folder in path):
        assert "Nothing is lost" in project.cli("run", code=1).err
    assert (meters.monthly(project), project.files("held")) == ({2: 40}, [])
    project.lake.run()
    project.lake.gc()
    assert meters.monthly(project) == {2: 40, 3: 40}
    verified = project.lake.verify(rebuild=True)
    assert (verified.ok, verified.collectable) == (True, 0)


def test_an_outage_is_never_blamed_on_a_delivery(project, s3, empty_cache):
    meters.deliver(project, [1, 2])
    empty_cache()
    project.drop("readings", meters.name(3), meters.readings(3))
    with s3.failing(lambda method, path: method == "GET"):
        assert "backup" not in project.cli("run", code=1).err
    assert project.files("held") == []


def test_damage_in_the_store_is_seen_through_a_sound_cache(project, s3, empty_cache):
    meters.deliver(project, [1, 2])
    url = project.lake.unit("serving.total").locations[0].url
    s3.put(url, bytes(project.lake.fetch("serving.total").stat().st_size))
    assert [remark.subject for remark in project.lake.verify().problems] == ["serving.total"]
    empty_cache()
    with pytest.raises(StorageError, match="is damaged"):
        project.rows("from serving.total")


def test_a_replica_in_a_bucket_stands_in_for_a_lost_file(s3, bucket, tmp_path, empty_cache):
    project = Project(tmp_path / "project")
    meters.define(project)
    meters.deliver(project, [1, 2])
    project.lake.replicate("serving.total", f"{bucket}/backup")
    shutil.rmtree(project.root / "lake/data/serving.total")
    empty_cache()
    assert project.one("from serving.total") == 40


def test_a_dry_run_writes_nothing_to_the_bucket(project, s3):
    meters.deliver(project, [1])
    project.drop("readings", meters.name(2), meters.readings(2))
    s3.requests.clear()
    assert project.lake.run(dry_run=True).tables
    assert {method for method, _ in s3.requests} <= {"GET", "HEAD"}


def test_a_missing_bucket_is_named(s3, tmp_path):
    project = Project(tmp_path / "project")
    meters.define(project, files="s3://nowhere/inbox/*.csv")
    assert (
        "s3://nowhere/inbox/ cannot be listed: the store answered NoSuchBucket"
        in project.cli("run", code=1).err
    )


def test_a_missing_bucket_stops_only_its_sender(s3, tmp_path):
    project = Project(tmp_path / "project")
    senders = {"north": {}, "south": {"files": "s3://nowhere/inbox/*.csv"}}
    project.define(items={"files": "inbox/items/{sender}/*", "columns": {"n": "int"}, "senders": senders})
    project.drop("items", "north/1.csv", "n\n1\n")
    assert "s3://nowhere/inbox/ cannot be listed" in project.cli("run", code=3).text
    assert project.rows("select n from refined.items") == [(1,)]


@pytest.mark.parametrize("glob", ["*.csv", "**/*.csv"])
def test_an_odd_key_stops_only_itself(s3, bucket, tmp_path, glob, caplog):
    project = Project(tmp_path / "local")
    project.define(items={"files": f"{bucket}/in/{glob}"})
    for key in ("old//notes.txt", "./a.txt", "tab\t.txt", "1.csv"):
        s3.put(f"{bucket}/in/{key}", "id\n1\n")
    project.cli("run")
    project.cli("status")
    assert "is passed over" in caplog.text
    s3.put(f"{bucket}/in/2\t.csv", "id\n2\n")
    s3.put(f"{bucket}/in/3.csv", "id\n3\n")
    project.cli("run", code=3)
    assert project.files("published") == ["1.csv", "3.csv"]
    assert "rename it" in project.cli("status", code=3).out


def test_a_missing_bucket_stops_no_other_feed(s3, tmp_path):
    project = Project(tmp_path / "local")
    project.define(remote={"files": "s3://nowhere/in/*.csv"}, local={})
    project.drop("local", "1.csv", "id\n1\n")
    project.cli("run", code=3)
    assert project.files("published") == ["1.csv"]
    assert "s3://nowhere" in project.cli("status", code=3).out
