"""Writers take turns, a stalled one cannot commit late, and readers neither wait nor see half a commit."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import meters
import pytest
from crash_faults import PATIENCE, processes, write_together
from projects import Project

import lakegate
from lakegate.catalog import open_catalog, schema
from lakegate.project import load_project
from lakegate.storage import Storage

pytestmark = pytest.mark.slow

WRITERS = 4
ACROSS_TABLES = """
    select (select count(*) from refined.readings), (select count(*) from serving.summary),
           (select max(m3) from serving.total),
           (select count(*) from meta.deliveries where state = 'published')"""


def after(months):
    return [(4 * months, 2 * max(months - 1, 0), 40 * (months - 1) if months > 1 else None, months)]


@pytest.fixture
def project(tmp_path, base_settings):
    project = Project(tmp_path / "project", {"retain": "0s", **base_settings})
    meters.define(project)
    return project


@pytest.fixture
def catalog(project):
    with closing(open_catalog(load_project(project.root))) as catalog:
        yield catalog


@pytest.fixture
def lapsed_leases(catalog, monkeypatch):
    """As when a server gives up on a silent holder: the next writer gets the lease at once."""

    def lapse():
        monkeypatch.setattr(type(catalog.database), "lease", lambda *_: nullcontext())

    return lapse


def drop(project, months):
    for month in months:
        project.drop("readings", meters.name(month), meters.readings(month))


def race(project):
    """Read in a loop while four processes run. Returns what was read."""
    start, results = processes.Barrier(WRITERS), processes.SimpleQueue()
    writers = [
        processes.Process(target=write_together, args=(start, project.root, results)) for _ in range(WRITERS)
    ]
    for writer in writers:
        writer.start()
    seen = []
    while any(writer.is_alive() for writer in writers):
        seen.append(project.rows(ACROSS_TABLES))
    assert [writer.exitcode for writer in writers] == [0] * WRITERS
    assert [said.text for said in (results.get() for _ in writers) if said.code] == []
    return seen


@pytest.mark.parametrize("rounds", [1, pytest.param(5, marks=pytest.mark.slow)])
def test_four_writers_and_a_reader_starting_from_no_lake(project, rounds):
    for done in range(0, 2 * rounds, 2):
        drop(project, [done + 1, done + 2])
        assert [rows for rows in race(project) if rows not in (after(done), after(done + 2))] == []
        assert project.rows(ACROSS_TABLES) == after(done + 2)
    assert project.rows("select count(*), count(distinct file) from meta.deliveries") == [(2 * rounds,) * 2]
    assert project.one("select count(*) from meta.commits") == rounds
    verified = project.lake.verify()
    assert (verified.problems, verified.notes, verified.collectable) == ((), (), 0)


def test_readers_do_not_wait_for_a_writer_in_mid_transaction(project, catalog):
    meters.deliver(project, [1, 2])

    def read():
        lake = project.lake
        assert lake.status() and lake.verify().ok and lake.gc(dry_run=True).files == ()
        assert lake.run().commit is None
        return project.rows(ACROSS_TABLES)

    with ThreadPoolExecutor(1) as pool, catalog.write(), catalog.database.transaction(writing=True) as open_:
        open_.execute(schema.spans.update().values(end_commit=2))
        assert pool.submit(read).result(PATIENCE) == after(2)


def test_gc_waits_for_a_writer_that_has_files_staged(project, caplog, monkeypatch):
    meters.deliver(project, [1, 2])
    drop(project, [3])
    is_waiting, collected = threading.Event(), []

    def notice(record):
        if "waiting" in record.getMessage():
            is_waiting.set()
        return True

    monkeypatch.setattr(caplog.handler, "filters", [notice])  # Later tests share this handler.

    def start_gc(step, done, total):
        if (step, done) == ("building serving.total", total):
            collected.append(pool.submit(lakegate.open(project.root).gc))
            assert is_waiting.wait(PATIENCE)

    with ThreadPoolExecutor(1) as pool:
        lakegate.open(project.root, progress=start_gc).run()
    assert [file.split("/")[1] for file in collected[0].result().files] == ["serving.total"]
    assert project.rows(ACROSS_TABLES) == after(3)
    assert project.lake.verify().ok


@pytest.mark.parametrize("rival", ["run", "gc"])
def test_a_stalled_writer_cannot_commit_late(project, lapsed_leases, rival):
    meters.deliver(project, [1, 2])
    drop(project, [3])
    lapsed_leases()

    def stall(step, done, total):
        if (step, done) == ("building serving.total", total):
            project.cli(rival)

    with pytest.raises(lakegate.ConflictError, match="nothing was committed"):
        lakegate.open(project.root, progress=stall).run()
    assert project.rows(ACROSS_TABLES) == after(3 if rival == "run" else 2)
    project.lake.run()
    assert project.rows(ACROSS_TABLES) == after(3)
    assert project.lake.verify().ok


def test_a_stalled_gc_cannot_delete_what_its_successor_published(project, lapsed_leases, monkeypatch):
    meters.deliver(project, [1, 2])
    lapsed_leases()
    stored = Storage.stored

    def stall(*arguments, **options):
        meters.deliver(project, [3])
        return stored(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(lakegate.ConflictError):
        patch.setattr(Storage, "stored", stall)
        project.lake.gc()
    assert project.lake.verify().ok
