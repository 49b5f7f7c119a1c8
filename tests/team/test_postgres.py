"""What only a catalog across a network can meet."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import meters
import pytest
from projects import Project, storage_in
from team.servers import PATIENCE, Relay, free_port, wait_until
from vendors import define_sales, drop_day

import lakegate
from lakegate import CatalogError, ConflictError, UnknownOutcomeError
from lakegate.catalog.catalog import catalog_at
from lakegate.units import Changes

pytestmark = pytest.mark.slow
PUBLISHING = b"INSERT INTO lakegate_commits"


@pytest.fixture
def database(postgres):
    return postgres.new_database()


@pytest.fixture
def relay(postgres):
    with closing(Relay(postgres.port)) as relay:
        yield relay


@pytest.fixture
def project(postgres, database, relay, tmp_path):
    """February is published, and March is in the inbox."""
    project = Project(tmp_path / "project", {"catalog": postgres.url(database, relay.port)})
    meters.define(project)
    meters.deliver(project, [1, 2])
    project.drop("readings", meters.name(3), meters.readings(3))
    return project


@pytest.fixture
def take_the_lease(postgres, database, tmp_path):
    def take():
        with catalog_at(postgres.url(database), storage_in(tmp_path)).write(claims_storage=False):
            pass

    return take


def run_and(project, interference):
    """Run, and interfere once the first model has been built."""
    pending = [interference]

    def progress(step, done, total):
        if step.startswith("building") and done and pending:
            pending.pop()()

    return lakegate.open(project.root, progress=progress).run()


def finishes(project):
    project.lake.run()
    assert meters.monthly(project) == {2: 40, 3: 40}
    assert project.one("select max(id) from meta.commits") == 2
    assert project.lake.verify().ok


def test_a_commit_whose_answer_is_lost_is_found(project, relay):
    relay.arm(PUBLISHING, delivers=True)
    assert (project.lake.run().commit, relay.cuts) == (2, 1)
    finishes(project)


def test_a_commit_that_never_arrives_is_found_absent(project, relay):
    relay.arm(PUBLISHING, delivers=False)
    with pytest.raises(CatalogError) as raised:
        project.lake.run()
    assert not isinstance(raised.value, UnknownOutcomeError)
    assert (meters.monthly(project), relay.cuts) == ({2: 40}, 1)
    finishes(project)


@pytest.mark.parametrize("delivers", [True, False])
def test_a_takeover_is_not_mistaken_for_the_lost_commit(
    project, relay, postgres, database, take_the_lease, delivers
):
    relay.arm(PUBLISHING, delivers, then=lambda: (postgres.end_sessions(database), take_the_lease()))
    project.cli("run", code=0 if delivers else 1)
    assert (3 in meters.monthly(project)) == delivers
    finishes(project)


def test_an_outcome_that_cannot_be_looked_up_is_called_unknown(project, relay, postgres, monkeypatch):
    monkeypatch.setattr("lakegate.catalog.catalog.LOOK_SECONDS", 1)
    relay.arm(PUBLISHING, delivers=True, then=postgres.crash)
    try:
        with pytest.raises(UnknownOutcomeError, match="lakegate log"):
            project.lake.run()
    finally:
        postgres.start()
    assert meters.monthly(project) == {2: 40, 3: 40}  # So the run must have kept its files.
    finishes(project)


def test_stopping_the_server_mid_run_leaves_the_old_state(project, postgres):
    try:
        with pytest.raises(CatalogError, match="Nothing is lost"):
            run_and(project, postgres.crash)
    finally:
        postgres.start()
    assert meters.monthly(project) == {2: 40}
    finishes(project)


def test_a_writer_cut_off_and_overtaken_cannot_commit_late(project, postgres, database, take_the_lease):
    with pytest.raises(ConflictError):
        run_and(project, lambda: (postgres.end_sessions(database, only_the_lease=True), take_the_lease()))
    assert meters.monthly(project) == {2: 40}
    finishes(project)


@contextmanager
def impatient_writer(url, folder):
    script = """
import pathlib, sys
from lakegate.catalog import catalog, postgres
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore
from lakegate.units import Changes
folder = pathlib.Path(sys.argv[2])
storage = Storage(DiskStore(folder), folder)
postgres.SILENCE_SECONDS = 3
with catalog.catalog_at(sys.argv[1], storage).write(claims_storage=False) as writer:
    print(flush=True)
    input()
    writer.commit(Changes("run"))
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script, url, folder], text=True, **pipes) as writer:
        try:
            assert writer.stdout.readline(), writer.stderr.read()
            yield writer
        finally:
            writer.kill()


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot freeze a process with a signal")
def test_a_busy_writer_keeps_the_lease_and_a_frozen_one_loses_it(
    postgres, database, take_the_lease, tmp_path
):
    with impatient_writer(postgres.url(database), tmp_path) as writer:
        time.sleep(4)
        assert postgres.execute("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == [(1,)]
        writer.send_signal(signal.SIGSTOP)
        take_the_lease()
        writer.send_signal(signal.SIGCONT)
        assert "Another writer took over the lease" in writer.communicate("\n")[1]


def test_lakes_in_two_schemas_share_nothing(postgres, database, tmp_path):
    postgres.execute("CREATE SCHEMA east; CREATE SCHEMA west", database)
    east, west = (
        catalog_at(f"{postgres.url(database)}&options=-csearch_path%3D{name}", storage_in(tmp_path / name))
        for name in ("east", "west")
    )
    changes = Changes("run")
    changes.cursors["side"] = "east"
    with east.write() as writer, west.write():
        writer.commit(changes)
    with east.read() as first, west.read() as second:
        assert (first.cursor("side"), second.cursor("side")) == ("east", None)


def test_a_role_with_its_own_schema_waits_its_turn_and_holds_no_connection(postgres, database, tmp_path):
    postgres.execute(f"CREATE ROLE {database} LOGIN SUPERUSER; CREATE SCHEMA {database}", database)
    first = catalog_at(postgres.url(database), storage_in(tmp_path))
    second = catalog_at(postgres.url(database).replace("tester", database), storage_in(tmp_path))
    sessions, events = f"SELECT pid FROM pg_stat_activity WHERE usename = '{database}'", []

    def on_wait():
        wait_until(lambda: not postgres.execute(sessions))
        events.append("waits")

    def take_turn():
        with second.database.lease(on_wait):
            events.append("writes")

    waiter = threading.Thread(target=take_turn)
    with first.write():
        waiter.start()
        wait_until(lambda: events)
    waiter.join(PATIENCE)
    assert events == ["waits", "writes"]


def test_a_database_without_unicode_takes_no_new_lake_and_lets_an_old_one_leave(
    postgres, database, tmp_path, monkeypatch
):
    latin = postgres.new_database("ENCODING 'LATIN1' TEMPLATE template0")
    project = Project(tmp_path, {"catalog": postgres.url(latin)})
    project.define(sales={"columns": {"n": "int"}})
    project.drop("sales", "a.csv", "n\n1\n")
    assert "encoded in LATIN1" in project.cli("run", code=1).err
    assert postgres.execute("SELECT to_regclass('lakegate')", latin) == [(None,)]
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("lakegate.catalog.postgres._ENCODINGS", ["LATIN1"])
        project.lake.run()
    project.drop("sales", "Łódź.csv", "n\n2\n")
    assert "lakegate copy" in project.cli("run", code=1).err
    project.lake.copy(catalog=postgres.url(database))
    project.define({"catalog": postgres.url(database)}, sales={"columns": {"n": "int"}})
    project.lake.run()
    assert project.files("published") == ["a.csv", "Łódź.csv"]


def test_a_name_too_long_to_index_stops_only_its_own_file(postgres, database, tmp_path):
    project = Project(tmp_path, {"catalog": postgres.url(database)})
    project.define(sales={"files": "inbox/sales/**/*.csv", "new_columns": "add", "learn": "hold"})
    header = os.urandom(4000).hex()
    for day in range(9):
        project.drop("sales", f"{day}.csv", f"day,{header}\n{day},1\n")
    project.drop("sales", "/".join(os.urandom(100).hex() for _ in range(15)) + ".csv", "day\n9\n")
    for _ in ("with other files", "alone"):
        assert "bytes that the catalog can record" in " ".join(project.cli("run", code=3).text.split())
    assert len(project.files("published")) == 9


def test_text_that_postgres_cannot_hold_does_not_stop_a_run(postgres, database, tmp_path):
    project = Project(tmp_path / "project", {"catalog": postgres.url(database)})
    project.define(sales={"columns": {"shop": "text", "n": "int"}, "partition_by": "shop"})
    project.model("serving.shops", "from refined.sales", partition_by="shop")
    shops = ["a\0b", "a\\0b", os.urandom(4000).hex()]
    project.lake.ingest("sales", [{"shop": shop, "n": 1} for shop in shops], name="first")
    project.lake.ingest("sales", [{"shop": shop, "n": 2} for shop in shops], name="second")
    assert dict(project.rows("select shop, sum(n) from serving.shops group by 1")) == dict.fromkeys(shops, 3)


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("postgresql://tester:hunter2@127.0.0.1:{port}/lake", 1),
        ("postgresql://127.0.0.1:{port}/lake?password=hunter2", 1),
        ("mysql://tester:hunter2@127.0.0.1:{port}/lake", 2),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(postgres, tmp_path, url, code):
    said = Project(tmp_path, {"catalog": url.format(port=free_port())}).cli("status", code=code)
    assert "catalog" in said.err
    assert "hunter2" not in said.text


@pytest.mark.parametrize("password", ["a@hunter2", "hunter2/a", "hunter2%zz"])
def test_a_password_that_breaks_the_url_is_never_taken_for_a_host(postgres, tmp_path, password):
    with pytest.raises(ValueError, match="percent-encoded") as raised:
        catalog_at(f"postgresql://tester:{password}@127.0.0.1/lake", storage_in(tmp_path))
    assert "hunter2" not in str(raised.value)


@pytest.mark.slow
def test_scorecards_are_the_same_as_on_sqlite(tmp_path, postgres):
    def scored(project):
        define_sales(project, expect_every="1 day", max_quarantine="50%")
        for days in (range(1, 11), [11]):
            for day in days:
                drop_day(project, "north", day, day, "x")
                drop_day(project, "South", day, 500 if day == 9 else day)
            project.lake.run()
        return [
            (sender.name, sender.periods, sender.scorecard) for sender in project.lake.show("sales").senders
        ]

    on_postgres = scored(Project(tmp_path / "team", {"catalog": postgres.url(postgres.new_database())}))
    assert on_postgres == scored(Project(tmp_path / "alone"))
    assert [(card.on_time, card.held, card.rows_quarantined) for *_, card in on_postgres] == [
        (1, 1, 0),
        (1, 0, 11),
    ]
