"""Upgrading a format 1 lake changes no answer, loses nothing that is due, and is all or nothing."""

import json
import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import sqlalchemy
from integration_parts import needs
from integrations.conftest import no_proxy, receiver  # noqa: F401
from projects import Project, without_write_access
from release import busy_lake
from release.busy_lake import MARKER, answer, expected, redefine, thaw
from team.fixtures import postgres, s3, s3_server  # noqa: F401

from lakegate.catalog import postgres as postgres_catalog
from lakegate.catalog.details import DetailsWriter
from lakegate.catalog.migrations import bulk
from lakegate.errors import StorageError
from lakegate.lake.explained import reason_behind
from lakegate.pipeline.context import open_context
from lakegate.project import load_project
from lakegate.storage import open_storage
from lakegate.storage.owner import claim
from lakegate.storage.stores import open_store
from lakegate.units.wording import GateCode

pytestmark = pytest.mark.slow

OVERVIEWS = (["status"], ["log", "-n", "0"], ["verify"], ["gc", "--dry-run"])
MUST_BE_UPGRADED = "must be upgraded once, by someone who may write"


@pytest.fixture
def old(tmp_path):
    return thaw(tmp_path)


@pytest.fixture
def database(old, postgres):  # noqa: F811
    """The name of a PostgreSQL database to which the lake's format 1 catalog has been moved."""
    name, path = postgres.new_database(), old.root / "lake/catalog.db"
    source = sqlalchemy.create_engine(f"sqlite:///{path}", poolclass=sqlalchemy.NullPool)
    url = postgres.url(name).replace("postgresql:", "postgresql+psycopg:")
    tables = sqlalchemy.MetaData()
    tables.reflect(source)
    with (
        source.connect() as reading,
        sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as writing,
    ):
        for table in tables.sorted_tables:
            rows = [row._asdict() for row in reading.execute(table.select())]
            for column in table.c:
                column.type, column.autoincrement = column.type.as_generic(), False
            table.create(writing)
            writing.execute(table.insert(), rows)
    path.unlink()
    redefine(old, {"catalog": postgres.url(name)})
    return name


@pytest.fixture(params=["sqlite", "postgres"])
def on_either(request, old):
    if request.param == "postgres":
        request.getfixturevalue("database")
    return old


def assert_answers(project, is_wanted):
    recorded = {
        key: value for key, value in expected(project)["answers"].items() if is_wanted(json.loads(key))
    }
    assert recorded
    for command, given in recorded.items():
        if json.loads(command)[0] == "gc":
            claim_storage(project)
        actual = answer(project, json.loads(command))
        if command == '["verify"]':  # It now counts details files too.
            actual[1]["files"] -= len(
                [key for key in open_storage(load_project(project.root)).stored() if "/details/" in key]
            )
        assert without_new_fields(actual, given) == given, command


def claim_storage(project):
    """Do as the next run would, but leave the catalog as it is."""
    with open_context(project.root) as context, context.catalog.read() as state:
        claim(state.storage, context.catalog.identity(state.connection))


def without_new_fields(actual, given):
    """Return an answer without the fields that the JSON has gained since `given` was recorded."""
    if isinstance(actual, dict) and isinstance(given, dict) and given:
        return {key: without_new_fields(actual[key], given[key]) for key in actual if key in given}
    if isinstance(actual, list) and isinstance(given, list) and len(actual) == len(given):
        return list(map(without_new_fields, actual, given))
    return actual


@contextmanager
def sqlite_catalog(project, name="catalog.db"):
    with closing(sqlite3.connect(project.root / "lake" / name)) as catalog:
        yield catalog


def dump(project, name="catalog.db"):
    with sqlite_catalog(project, name) as catalog:
        return list(catalog.iterdump())


def test_the_overviews_and_the_catalog_s_tables_read_as_before(on_either, monkeypatch):
    monkeypatch.setattr(bulk, "CHUNK", 7)
    assert_answers(on_either, lambda command: command in OVERVIEWS or "meta." in command[-1])


def test_every_answer_is_as_before(on_either):
    assert_answers(on_either, lambda command: True)


def test_the_next_run_does_only_what_the_release_would_have_done(on_either, caplog):
    on_either.lake.status()
    caplog.clear()
    did = busy_lake.next_run(on_either)
    assert did == expected(on_either)["next run"]
    assert did["tables"] == [["serving.by_shop", [], ["3"]]]  # The last recall was left to this run.
    assert on_either.one("select count(*) from serving.by_shop where day = 2") == 0
    assert on_either.lake.run().commit is None
    assert not caplog.records


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_python_model_is_rebuilt_only_by_an_edit_of_its_own(old, is_edited):
    with sqlite_catalog(old) as catalog, catalog:  # As if the release's last run had left nothing undone.
        catalog.execute("update lakegate_notes set value = 'before the edit' where name = 'settled'")
    redefine(old, sales={"description": "an unrelated edit"})
    if is_edited:
        old.write("models/serving/labels.py", busy_lake.LABELS_MODEL.replace(" is ", " was "))
    assert ("serving.labels" in [change.table for change in old.lake.run().tables]) == is_edited


def test_decisions_go_on_working(on_either, caplog):
    lake = on_either.lake
    lake.status()
    caplog.clear()
    for held in ("sales/may/13.csv", "readings/2026-06.csv"):  # By a learned check, and by a model's.
        assert held in [batch.ref for batch in lake.approve(held, reason="it is true").published]
    lake.recall("history/2026-03-02.csv", reason="wrong export")
    assert on_either.rows("select v from refined.history where k = 'p' order by _valid_from") == [(1,), (3,)]
    lake.recall("latest/2026-03-03.csv", reason="wrong export")
    assert on_either.rows("select k, v from refined.latest order by k") == [("p", 2), ("r", 2)]
    assert lake.gc().files
    assert lake.verify(rebuild=True).ok
    assert not caplog.records


def test_the_tables_are_those_of_a_new_lake(old, project):
    def definitions(lake):
        with sqlite_catalog(lake) as catalog:
            names = catalog.execute("select type, name from sqlite_master where sql is not null").fetchall()
            pragma = {"table": "table_info", "index": "index_info"}
            return {
                name: catalog.execute(f"pragma {pragma[kind]}({name})").fetchall() for kind, name in names
            }

    old.lake.status()
    project.model("serving.one", "select 1 as n")
    project.lake.run()
    assert definitions(old) == definitions(project)


def test_paths_accepted_rows_and_header_repairs_are_told(old):
    [aliased] = [batch for batch in old.lake.deliveries("sales") if batch.file == "may/09.csv"]
    codes = {reason_behind(aliased, words).code for words in aliased.repairs}
    assert codes == {GateCode.READ_BY_ALIAS, GateCode.HEADERS_RESPELLED}
    with sqlite_catalog(old) as catalog:
        paths = dict(catalog.execute("select name, path from lakegate_delivery_files"))
        gated = "select gate_key is not null, published_time is not null, count(*) from lakegate_units"
        notes = catalog.execute(
            f"{gated} where dataset = 'refined.notes' and batch_id is not null group by 1, 2"
        )
        # One under an older contract, one that waits, and two that are published.
        assert notes.fetchall() == [(0, 1, 1), (1, 0, 1), (1, 1, 2)]
    assert (paths["may/09.csv"], paths["b"]) == ("inbox/sales/may/09.csv", "")


@pytest.mark.parametrize("is_vacuumed", [True, False])
def test_no_cell_value_stays_in_the_catalog(old, monkeypatch, is_vacuumed):
    def catalog_bytes():
        return b"".join(
            path.read_bytes() for path in old.root.glob("lake/catalog.db*") if "format" not in path.name
        )

    assert MARKER.encode() in catalog_bytes()
    if not is_vacuumed:
        monkeypatch.setattr("lakegate.catalog.sqlite.SqliteDatabase.vacuum", lambda _: None)
    assert MARKER in old.cli("status", "--json", code=3).out
    assert MARKER.encode() not in catalog_bytes()


def test_unsent_alerts_are_sent_once(tmp_path, receiver):  # noqa: F811
    project = thaw(tmp_path, alerts_to=receiver.url)
    for _ in range(2):
        project.lake.run()
    assert receiver.bodies == [alert | {"sender": None} for alert in expected(project)["alerts"]]
    assert {alert["event"] for alert in receiver.bodies} == {"held", "late", "recalled"}


@needs("openlineage", "sqlglot")
def test_unsent_lineage_events_are_sent_once(old):
    def without_client_version(events):
        return json.loads(
            json.dumps(events).replace('"899.996"', '"900"'),  # The release measured sizes less exactly.
            object_hook=lambda facet: facet | {"_schemaURL": "", "schemaURL": ""},
        )

    redefine(old, busy_lake.LINEAGE)
    for _ in range(2):
        old.lake.run()
    sent, unsent = busy_lake.lineage_events(old), expected(old)["lineage"]
    assert without_client_version(sent[: len(unsent)]) == without_client_version(unsent)
    assert {event["job"]["name"] for event in sent[len(unsent) :]} == {"serving.by_shop"}


@needs("deltalake")
def test_exports_are_neither_broken_nor_written_again(old):
    from deltalake import DeltaTable

    def exported_files():
        return {*old.root.glob("lake/data/*/_delta_log/*"), *old.root.glob("lake/data/refined.merged/*")}

    claim_storage(old)
    old.lake.gc()
    before = exported_files()
    merged = DeltaTable(old.root / "lake/data/refined.merged").to_pyarrow_table()
    assert sorted(merged["k"].to_pylist()) == ["p", "q", "r"]
    redefine(old, busy_lake.EXPORTS)
    old.lake.run()
    assert exported_files() == before


def test_a_restored_backup_upgrades_to_the_same_lake(old):
    before = dump(old)
    old.lake.gc(dry_run=True)
    old.lake.replicate("charts", old.root / "mirror")  # A write, which claims the storage.
    assert dump(old, "catalog.db.format-1") == before
    shutil.copyfile(old.root / "lake/catalog.db.format-1", old.root / "lake/catalog.db")
    assert old.lake.run().commit
    assert old.lake.verify().ok


def copied_by_hand(project, folder):
    copy = Project(folder)
    shutil.copytree(project.root, folder, dirs_exist_ok=True)
    redefine(copy, {"storage": str(project.root / "lake")})
    return copy


def test_a_copy_of_an_upgraded_catalog_cannot_collect(old, tmp_path):
    old.lake.status()
    copy = copied_by_hand(old, tmp_path / "copy")
    assert "is a copy of the one that owns" in copy.cli("gc", code=1).err
    copy.lake.run()
    assert "is a copy of the one that owns" in copy.cli("gc", code=1).err


@pytest.mark.parametrize("may_write_owner", [True, False])
def test_a_copy_that_is_upgraded_first_deletes_nothing(old, tmp_path, monkeypatch, may_write_owner):
    def refuse(*_):
        raise StorageError("Permission denied.")

    copy = copied_by_hand(old, tmp_path / "copy")
    with monkeypatch.context() as patch:
        if not may_write_owner:
            patch.setattr("lakegate.storage.Storage.write_text", refuse)
        copy.lake.status()
        old.lake.status()
    for _ in range(2):  # The first must not claim the storage for the second.
        collected = copy.lake.gc()
        assert collected.unknown and not collected.files
    assert old.lake.verify().ok


def test_an_empty_lake_upgrades(old):
    with sqlite_catalog(old) as catalog, catalog:
        for (table,) in catalog.execute("select name from sqlite_master where type = 'table'").fetchall():
            catalog.execute(f"delete from {table} where '{table}' != 'lakegate'")
    for folder in ("lake/data", "lake/raw", "lake/files", "inbox"):
        shutil.rmtree(old.root / folder)
    assert old.lake.status().commit is None
    assert old.send("notes", "a.csv", "text\n1\n").commit == 1


def test_the_wrong_storage_stops_the_upgrade(old):
    before = dump(old)
    redefine(old, {"storage": "elsewhere"})
    said = old.cli("status", code=1).err
    assert MUST_BE_UPGRADED in said and "Correct `storage`" in said
    assert dump(old) == before and not (old.root / "elsewhere").exists()


def test_a_writer_of_the_older_release_can_no_longer_commit(old):
    with sqlite_catalog(old) as older_writer:
        [(revision,)] = older_writer.execute("select revision from lakegate").fetchall()
        old.lake.status()
        fence = older_writer.execute(
            "update lakegate set revision = revision + 1 where revision = ?", (revision,)
        )
        assert fence.rowcount == 0


@pytest.mark.skipif(os.name == "nt", reason="a folder's mode does not stop a write on Windows")
@pytest.mark.parametrize("is_open_elsewhere", [False, True])
def test_a_reader_of_a_read_only_folder_is_told_what_is_needed(old, is_open_elsewhere):
    old.cli("status", code=3)  # Loads the modules, which another user may be unable to read.
    with tempfile.TemporaryDirectory() as folder:
        project = thaw(Path(folder))
        before = dump(project)
        with sqlite_catalog(project) as other_reader:
            if is_open_elsewhere:  # Its write-ahead log then exists, and lets the format be read.
                other_reader.execute("select * from lakegate").fetchall()
            with without_write_access(Path(folder)):
                said = project.cli("status", code=1).err
        assert (MUST_BE_UPGRADED if is_open_elsewhere else "must be able to write to its folder") in said
        assert dump(project) == before


# Shared lakes.


def test_roles_keep_their_grants_and_a_reader_is_told_what_is_needed(old, postgres, database):  # noqa: F811
    def connect_as(role):
        url = postgres.url(database).replace("tester:", f"{role.replace('%', '%25').replace(' ', '%20')}:")
        redefine(old, {"catalog": url})

    owner, writer, reader = (f"{role} 100% {database}" for role in ("Owner", "writer", "reader"))
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    statements = [f'CREATE ROLE "{role}" LOGIN' for role in (owner, writer, reader)]
    statements += [f'ALTER TABLE {name} OWNER TO "{owner}"' for (name,) in postgres.execute(tables, database)]
    statements += [
        f'GRANT SELECT ON ALL TABLES IN SCHEMA public TO "{reader}"',
        f'GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO "{writer}"',
    ]
    postgres.execute("; ".join(statements), database)
    for role in (reader, writer):  # Only their owner may alter tables.
        connect_as(role)
        assert MUST_BE_UPGRADED in old.cli("status", code=1).err
    assert not (old.root / "lake/data/details").exists()

    connect_as("tester")
    old.lake.status()
    assert postgres.execute(tables.replace("tablename", "DISTINCT tableowner"), database) == [(owner,)]
    connect_as(reader)
    assert_answers(old, lambda command: command in OVERVIEWS)
    assert "permission denied" in old.cli("run", code=1).err
    connect_as(writer)
    assert old.lake.run().commit


def test_postgres_is_left_analyzed_and_without_cell_values(old, postgres, database):  # noqa: F811
    old.lake.status()
    tables = dict(
        postgres.execute(
            "SELECT relname, reltuples FROM pg_class WHERE relname ~ 'lakegate' AND relkind = 'r'", database
        )
    )
    assert tables["lakegate_units"] > 0 and all(name.startswith("lakegate") for name in tables)
    assert MARKER not in str([postgres.execute(f"TABLE {name}", database) for name in tables])


def test_a_slow_storage_does_not_end_the_transaction(old, database, monkeypatch):
    add = DetailsWriter.add
    monkeypatch.setattr(postgres_catalog, "SILENCE_SECONDS", 3)
    monkeypatch.setattr(DetailsWriter, "add", lambda *arguments: time.sleep(0.1) or add(*arguments))
    assert_answers(old, lambda command: command == ["status"])


def test_a_lake_in_a_bucket_upgrades(old, s3):  # noqa: F811
    url = f"{s3.new_bucket()}/lake"
    bucket, disk = open_store(url, old.root), open_store("lake", old.root)
    for key, _ in (*disk.list("raw"), *disk.list("data"), *disk.list("files")):
        shutil.move(disk.url(key), bucket.draft(key))
        bucket.put(key)
    redefine(old, {"storage": url})
    assert_answers(old, lambda command: command in OVERVIEWS[1:3])
    assert list(bucket.list("data/details"))
    assert busy_lake.next_run(old) == expected(old)["next run"]
