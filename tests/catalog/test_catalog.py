"""What every catalog must do, on SQLite and on PostgreSQL."""

import logging
import subprocess
import sys
import threading
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta, timezone

import pytest
from sqlalchemy import inspect, select
from team.servers import PATIENCE, wait_until

from lakegate.catalog import migrations, records, schema
from lakegate.catalog.catalog import catalog_at
from lakegate.errors import CatalogError, ConflictError
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore
from lakegate.units import Attribution, Changes, DataFile, Shape, Unit, new_id

TABLE = "refined.sales"


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/catalog.db"
    server = request.getfixturevalue("postgres")
    return server.url(server.new_database())


def open_at(url, folder):
    return catalog_at(url, Storage(DiskStore(folder), folder))


@pytest.fixture
def catalog(url, tmp_path):
    return open_at(url, tmp_path)


def adding(*partitions, **options):
    units = [
        Unit(new_id(), TABLE, partition, "rows", DataFile(f"data/{new_id()}", "0" * 64, 5 << 40))
        for partition in partitions
    ]
    return Changes(
        "run",
        datasets={TABLE: Attribution("metering@example.org")},
        units=units,
        entering=units,
        shapes={TABLE: Shape((("month", "VARCHAR"),), "month")},
        **options,
    )


def commit(catalog, changes):
    with catalog.write() as writer:
        return writer.commit(changes)


def partitions(catalog, at=None):
    with catalog.read() as state:
        return [unit.partition for unit in state.units_at(TABLE, at)]


def contents(catalog):
    with catalog.database.transaction(writing=False) as connection:
        return {
            name: connection.execute(select(table)).all() for name, table in schema.metadata.tables.items()
        }


def test_reading_an_absent_lake_creates_nothing(catalog, tmp_path):
    assert partitions(catalog) == []
    assert not list(tmp_path.iterdir())
    with catalog.database.transaction(writing=False) as connection:
        assert inspect(connection).get_table_names() == []


def test_values_come_back_as_they_went_in(catalog):
    time = datetime(2026, 7, 1, 12, 0, 0, 123456, timezone(timedelta(hours=-7)))
    changes = adding(None, "%s :name '; --", "Zürich 🜄", time=time)
    assert commit(catalog, changes) == 1
    with catalog.read() as state:
        assert [(unit.partition, unit.file) for unit in state.units(TABLE)] == [
            (unit.partition, unit.file) for unit in changes.entering
        ]
        assert records.commit_time(state, 1) == time


def test_a_commit_that_fails_part_way_leaves_nothing(catalog):
    commit(catalog, adding("a"))
    with catalog.write() as writer:
        before, broken = contents(catalog), adding("b")
        broken.folder_stamps["last to be written"] = None
        with pytest.raises(CatalogError):
            writer.commit(broken)
        assert contents(catalog) == before
        assert writer.commit(adding("c")) == 2


def test_a_reader_keeps_its_snapshot_and_blocks_nobody(catalog):
    commit(catalog, adding("a"))
    with catalog.read() as state:  # It has loaded nothing yet.
        commit(catalog, adding("b"))
        assert (state.commit, len(state.units(TABLE))) == (1, 1)
    assert (partitions(catalog), partitions(catalog, at=1)) == (["a", "b"], ["a"])


def test_a_plan_made_on_an_older_head_is_refused(catalog):
    commit(catalog, adding("a", planned_on=0))
    with pytest.raises(ConflictError, match="planned on commit 0"):
        commit(catalog, adding("b", planned_on=0))
    assert partitions(catalog) == ["a"]


def test_a_writer_that_lost_the_lease_cannot_commit(catalog, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(catalog.database, "lease", lambda on_wait: nullcontext())
        with catalog.write() as stalled:
            stalled.commit(adding("a"))
    with catalog.write() as writer:  # It has committed nothing yet, so the head alone would not tell.
        with pytest.raises(ConflictError, match="took over"):
            stalled.commit(adding("late", planned_on=1))
        writer.commit(adding("b"))
    assert partitions(catalog) == ["a", "b"]


def test_writers_take_turns(url, tmp_path):
    def write(name):
        catalog = open_at(url, tmp_path)
        for turn in range(3):
            with catalog.write() as writer:
                with catalog.read() as state:
                    head = state.commit
                writer.commit(adding(f"{name}{turn}", planned_on=head))

    threads = [threading.Thread(target=write, args=name) for name in "abc"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(PATIENCE)
    assert partitions(open_at(url, tmp_path)) == [f"{name}{turn}" for name in "abc" for turn in range(3)]


@contextmanager
def lease_holder(url, folder):
    script = (
        "import sys, pathlib; from lakegate.catalog.catalog import catalog_at\n"
        "from lakegate.storage import Storage, stores; folder = pathlib.Path(sys.argv[2])\n"
        "catalog = catalog_at(sys.argv[1], Storage(stores.DiskStore(folder), folder))\n"
        "with catalog.write(): print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, url, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        try:
            assert holder.stdout.readline()
            yield holder
        finally:
            holder.kill()


def test_a_dead_writer_frees_the_lease(url, catalog, caplog, tmp_path):
    caplog.set_level(logging.WARNING, "lakegate")
    waiter = threading.Thread(target=commit, args=(catalog, adding("a")))
    with lease_holder(url, tmp_path):
        waiter.start()
        wait_until(lambda: "Another writer is at work" in caplog.text)
        assert partitions(catalog) == []
    waiter.join(PATIENCE)
    assert partitions(catalog) == ["a"]


def test_an_older_format_takes_each_later_step_once(catalog, monkeypatch):
    taken = []
    monkeypatch.setattr(migrations, "STEPS", [lambda *_: taken.append(2)])
    commit(catalog, adding("a"))
    migrations.STEPS.extend([lambda *_: taken.append(3), lambda *_: taken.append(4)])
    assert partitions(catalog) == partitions(catalog) == ["a"]
    assert taken == [3, 4]


def test_a_failed_migration_leaves_the_old_format(catalog, monkeypatch):
    commit(catalog, adding("a"))
    before = contents(catalog)
    steps = ["CREATE TABLE half_done (n int)", "SELECT * FROM nowhere"]
    with monkeypatch.context() as patch:
        later = [lambda connection, _, sql=sql: connection.exec_driver_sql(sql) for sql in steps]
        patch.setattr(migrations, "STEPS", [*migrations.STEPS, *later])
        with pytest.raises(CatalogError, match="nowhere"):
            partitions(catalog)
    assert contents(catalog) == before
    with catalog.read() as state:
        assert not inspect(state.connection).has_table("half_done")


def test_a_newer_format_is_refused_untouched(catalog, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "STEPS", [*migrations.STEPS, lambda *_: None])
        commit(catalog, adding("a"))

    def everything():
        return contents(catalog), {path: path.read_bytes() for path in tmp_path.iterdir()}

    before = everything()
    for use in (catalog.read, catalog.write):
        with pytest.raises(CatalogError, match="Upgrade Lakegate"), use():
            pass
    assert everything() == before
