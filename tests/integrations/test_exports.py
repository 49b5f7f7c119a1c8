import shutil
from pathlib import Path

import duckdb
import meters
import pytest
from integration_parts import add_settings, needs, recipe, shell
from projects import Project

from lakegate import errors

pytestmark = pytest.mark.filterwarnings("ignore:Iceberg scan planning", "ignore:The pyarrow engine")

slow = pytest.mark.slow
DELTA = pytest.param("delta", marks=[needs("deltalake"), slow])
ICEBERG = pytest.param("iceberg", marks=[needs("pyiceberg"), slow])
table_formats = pytest.mark.parametrize("format", [DELTA, ICEBERG])
all_formats = pytest.mark.parametrize("format", [DELTA, ICEBERG, "duckdb"])


def readings_of(project, format, table):
    """The table as each outside reader sees it."""
    lake = project.root / "lake"
    if format == "duckdb":
        with duckdb.connect(lake / "exports/lake.duckdb", read_only=True) as database:
            return [database.sql(f"from {table}").to_arrow_table()]
    import polars as pl

    if format == "delta":
        from deltalake import DeltaTable

        folder = str(lake / "data" / table)
        return [DeltaTable(folder).to_pyarrow_table(), pl.read_delta(folder).to_arrow()]
    from pyiceberg.table import StaticTable

    iceberg = StaticTable.from_metadata(str(lake / "exports/iceberg" / table))
    return [iceberg.scan().to_arrow(), pl.scan_iceberg(iceberg).collect().to_arrow()]


def assert_same(project, format, table, select="*"):
    ours = project.lake.sql(f"select {select} from {table}").arrow()
    for theirs in readings_of(project, format, table):
        assert theirs.column_names == ours.column_names
        assert sorted(theirs.to_pylist(), key=str) == sorted(ours.to_pylist(), key=str)
    return ours.num_rows


def parquet(project):
    return set(project.root.rglob("*.parquet"))


@all_formats
def test_an_export_follows_a_new_column_and_each_recall_with_no_copy(project, format, caplog):
    project.define({"exports": [format], "retain": "0s"}, items={"columns": {"id": "int", "at": "timestamp"}})
    project.lake.run()
    assert assert_same(project, format, "refined.items") == 0
    project.send("items", "a.csv", "id,at\n1,2026-01-02 03:04:05\n")
    project.send("items", "b.csv", "id,at,colour\n2,,red\n")
    assert assert_same(project, format, "refined.items") == 2
    assert len(parquet(project)) == 2
    for left, name in ((1, "b.csv"), (0, "a.csv")):
        project.lake.recall(f"items/{name}", reason="wrong")
        assert not project.lake.gc().unknown
        assert assert_same(project, format, "refined.items") == left
    assert project.lake.verify().ok
    assert not caplog.records


@all_formats
def test_models_follow_a_recall_and_empty_partitions_are_left_out(project, format):
    meters.define(project, {"exports": [{"format": format, "tables": "serving.summary"}]})
    meters.deliver(project, [1, 2, 3])
    assert assert_same(project, format, "serving.summary") == 4
    project.lake.recall("readings/2026-03.csv", reason="wrong")
    assert assert_same(project, format, "serving.summary") == 2


@all_formats
@pytest.mark.parametrize("mode", ["merge", pytest.param("scd2", marks=slow)])
def test_changes_are_checkpointed_and_gc_keeps_what_is_pointed_at(project, format, mode):
    feed = {"mode": mode, "key": "id", "snapshot": True, "columns": {"id": "int", "n": "int"}}
    project.define({"retain": "0s"}, items=feed)
    project.send("items", "a.csv", [{"id": id, "n": 0} for id in range(10_001)])
    project.send("items", "b.csv", [{"id": id, "n": int(id == 7)} for id in range(1, 10_001)])
    assert len(project.lake.show("refined.items").units) == 2
    project.cli("export", format)
    files, rows = parquet(project), assert_same(project, format, "refined.items")
    project.cli("export", format)
    assert parquet(project) == files
    project.lake.recall("items/a.csv", reason="wrong")
    project.lake.gc()
    assert readings_of(project, format, "refined.items")[0].num_rows == rows


@table_formats
def test_every_kind_of_column_reads_back(project, format):
    shared = """select true b, 1::tinyint t, 2::smallint s, 3 i, 1.5::float f, 2.5::double x,
        1.25::decimal(4,2) d, 12345678901.5::decimal(18,2) e, sum(9007199254740993::bigint) h,
        date '2026-01-02' "the day", timestamp '2026-01-02 03:04:05.678901' naive,
        [1, null] list, {'a': 1, 'b c': ['x']} nested,
        'a'::blob raw, 4 "Unit.Price", 'é' "Größe (m²)", 'inf'::double endless"""
    converted = """select '{"a": 1}'::json j, ['[1]'::json] js, {'u': 200::utinyint} s,
        18446744073709551615::ubigint u, time '01:02:03' t, interval 1 day i,
        '6f1c0e0a-0000-4000-8000-000000000000'::uuid id"""
    project.model("serving.shared", shared)
    project.model("serving.converted", converted)
    project.model("serving.zoned", "select timestamptz '2026-01-02 03:04:05+02' moment, map {'k': 1} pairs")
    project.lake.run()
    files = parquet(project)
    project.cli("export", format)
    assert len(parquet(project) - files) == 1
    assert_same(project, format, "serving.shared")
    assert_same(project, format, "serving.zoned")
    as_text = "j::text j, js::text[] js, s, u::decimal(20,0) u, t::text t, i::text i, id::text id"
    assert_same(project, format, "serving.converted", as_text)


@all_formats
def test_a_crash_between_commit_and_export_is_mended_by_the_next_run(project, format, monkeypatch):
    project.define({"exports": [format]}, items={"columns": {"id": "int"}})
    project.send("items", "a.csv", "id\n1\n")

    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", die)
        project.send("items", "b.csv", "id\n2\n")
    assert readings_of(project, format, "refined.items")[0].num_rows == 1
    assert project.lake.run().commit is None
    assert assert_same(project, format, "refined.items") == 2


@all_formats
def test_an_export_follows_a_project_that_moves(project, format, tmp_path):
    project.define({"exports": [format]}, items={"columns": {"id": "int"}})
    project.send("items", "a.csv", "id\n1\n")
    moved = Project(tmp_path / "it's [mövëd] 100%")
    shutil.rmtree(moved.root)
    project.root.rename(moved.root)
    moved.lake.run()
    assert assert_same(moved, format, "refined.items") == 1


@all_formats
def test_an_export_follows_a_unit_to_the_file_that_replaces_a_lost_one(project, format):
    project.define({"exports": [format]}, items={"columns": {"id": "int"}})
    project.send("items", "a.csv", "id\n1\n")
    [lost] = parquet(project)
    lost.unlink()
    assert project.lake.run().commit is None
    assert lost not in parquet(project)
    assert assert_same(project, format, "refined.items") == 1


def test_a_followed_export_takes_back_its_place_from_one_made_by_hand(project):
    project.define({"exports": "duckdb"})
    for name in ("one", "two"):
        project.model(f"serving.{name}", "select 1 as n")
    project.lake.run()
    project.cli("export", "duckdb", "serving.one")
    project.lake.run()
    assert assert_same(project, "duckdb", "serving.two") == 1


@table_formats
def test_a_deleted_model_stops_serving_rows(project, format):
    project.define({"exports": [format]})
    project.model("serving.one", "select 1 as n")
    project.lake.run()
    (project.root / "models/serving/one.sql").unlink()
    project.lake.run()
    assert readings_of(project, format, "serving.one")[0].num_rows == 0


@all_formats
def test_json_gives_one_table_s_location(project, format):
    project.model("serving.one", "select 1 as n")
    project.lake.run()
    first, again = (project.cli("export", format, "Serving.One", "--json").json["location"] for _ in range(2))
    ending = {"delta": "serving.one", "iceberg": "v1.metadata.json", "duckdb": "lake.duckdb"}[format]
    assert first == again and Path(first).name == ending and Path(first).exists()


@slow
@needs("deltalake")
def test_a_long_delta_log_is_checkpointed(project, monkeypatch):
    monkeypatch.setattr("lakegate.sinks.exports.delta._CHECKPOINT_EVERY", 2)
    project.define({"exports": ["delta"]}, items={"columns": {"id": "int"}})
    for id in range(4):
        project.send("items", f"{id}.csv", f"id\n{id}\n")
    assert list(project.root.glob("lake/data/refined.items/_delta_log/*checkpoint*"))
    assert assert_same(project, "delta", "refined.items") == 4


@slow
@needs("deltalake", "pyiceberg")
def test_exports_on_an_object_store(project, s3, caplog):
    from deltalake import DeltaTable
    from pyiceberg.table import StaticTable

    lake, endpoint = f"{s3.new_bucket()}/lake", s3.environment["AWS_ENDPOINT_URL"]
    project.define({"storage": lake, "exports": ["delta", "iceberg"]}, items={"columns": {"id": "int"}})
    for id in (1, 2):
        project.send("items", f"{id}.csv", f"id\n{id}\n")
    project.lake.recall("items/1.csv", reason="wrong")
    assert not caplog.records
    delta = DeltaTable(f"{lake}/data/refined.items", storage_options={"allow_http": "true"})
    access = {"s3.endpoint": endpoint, "s3.region": "us-east-1"}
    iceberg = StaticTable.from_metadata(f"{lake}/exports/iceberg/refined.items", access)
    assert delta.to_pyarrow_dataset().to_table().to_pylist() == [{"id": 2}]
    assert iceberg.scan().to_arrow().to_pylist() == [{"id": 2}]
    assert "on disk" in project.cli("export", "duckdb", code=2).err


@slow
@needs("deltalake")
@pytest.mark.parametrize(("folder", "versions"), [("a#b c100%", "012"), ("a%20b", "")])
def test_a_delta_log_is_never_rewritten_in_a_bucket_folder_with_url_signs(
    project, s3, folder, versions, caplog
):
    project.define({"storage": f"{s3.new_bucket()}/{folder}", "exports": ["delta"]}, items={})
    for id in (1, 2, 3):
        project.send("items", f"{id}.csv", f"id\n{id}\n")
    written = [path[-6:] for method, path in s3.requests if method == "PUT" and "_delta_log" in path]
    assert written == [f"{version}.json" for version in versions]
    assert not caplog.records if versions else "deltalake cannot read" in project.cli("status", code=3).out


@table_formats
def test_far_dates_are_exported_and_a_table_that_fails_stops_no_other(project, format, monkeypatch):
    from lakegate.sinks.exports import tables

    project.define({"exports": [format]}, a={"columns": {"at": "timestamptz", "day": "date"}}, z={})
    project.model("serving.ends", "select 'infinity'::timestamp as at, '-infinity'::date as day")
    project.drop("z", "1.csv", "id\n1\n")
    project.send("a", "1.csv", "at,day\n9999-12-31T23:59:59-05:00,0000-01-01\n")
    project.cli("status")
    theirs = readings_of(project, format, "refined.a")[0]
    assert duckdb.sql('select epoch("at"), day::text from theirs').fetchall() == [
        (253402318799, "0001-01-01 (BC)")
    ]
    assert theirs.num_rows == readings_of(project, format, "serving.ends")[0].num_rows == 1

    def fail_on_a(session, table, earlier, convert=tables.to_portable):
        return 1 / 0 if table.name == "refined.a" else convert(session, table, earlier)

    with monkeypatch.context() as patch:
        patch.setattr(tables, "to_portable", fail_on_a)
        project.send("a", "2.csv", "at,day\n2026-01-01T00:00:00Z,2026-01-01\n")
        project.lake.recall("z/1.csv", reason="wrong")
    assert readings_of(project, format, "refined.z")[0].num_rows == 0
    assert "failed for refined.a: division by zero" in project.cli("status", code=3).out
    project.lake.run()
    project.cli("status")


@slow
@needs("pyiceberg")
def test_an_iceberg_catalog_lists_one_table_through_new_columns_recalls_and_gc(project, monkeypatch):
    from pyiceberg.catalog import load_catalog

    project.define({"retain": "0s"}, items={"columns": {"id": "int"}})
    add_settings(project, *recipe("exports.md", "Iceberg catalogs", "yaml"))
    uri = f"sqlite:///{project.root}/iceberg.db"
    monkeypatch.setenv("ICEBERG_URI", uri)
    project.send("items", "1.csv", "id\n1\n")
    table = load_catalog("prod", type="sql", uri=uri).load_table("refined.items")
    uuid = table.metadata.table_uuid
    project.send("items", "2.csv", "id,colour\n2,red\n")
    project.send("items", "3.csv", "id,colour\n3,blue\n")
    project.lake.recall("items/3.csv", reason="wrong")
    assert not project.lake.gc().unknown
    rows = table.refresh().scan().to_arrow().sort_by("id").to_pylist()
    assert rows == [{"id": 1, "colour": None}, {"id": 2, "colour": "red"}]
    assert table.metadata.table_uuid == uuid
    assert assert_same(project, "iceberg", "refined.items") == 2
    metadata = project.root / "lake/exports/iceberg/refined.items/metadata"
    assert len(list(metadata.glob("v*.metadata.json"))) == len(list(metadata.glob("snap-*.avro"))) == 1
    project.cli("status")


@slow
@needs("pyiceberg")
def test_a_catalogs_table_that_lies_elsewhere_is_left_alone(project, tmp_path):
    import pyarrow as pa
    from pyiceberg.catalog import load_catalog

    properties = {"type": "sql", "uri": f"sqlite:///{tmp_path}/iceberg.db"}
    catalog = load_catalog("prod", **properties, warehouse=str(tmp_path))
    catalog.create_namespace("refined")
    theirs = catalog.create_table("refined.items", pa.schema([("n", pa.int64())]))
    export = {"format": "iceberg", "catalog": {"name": "prod", **properties}}
    project.define({"exports": [export]}, items={"columns": {"id": "int"}})
    project.send("items", "1.csv", "id\n1\n")
    assert "not in this lake" in project.cli("status", code=3).out
    assert catalog.load_table("refined.items").metadata_location == theirs.metadata_location


def test_a_wrong_table_is_named_and_changes_nothing(project):
    meters.define(project)
    assert "`serving.summary`" in project.cli("export", "duckdb", "serving.sumary", code=2).err
    assert not (project.root / "lake").exists()


def test_to_never_replaces_a_database_that_is_not_an_export(project):
    project.model("serving.one", "select 1 as n")
    mine = project.root / "mine.duckdb"
    project.cli("export", "duckdb", "--to", mine)
    project.cli("export", "duckdb", "--to", mine)
    with duckdb.connect(mine) as database:
        database.execute("create table work as select 1")
    assert "tables of its own" in project.cli("export", "duckdb", "--to", mine, code=2).err


def test_a_failing_export_is_a_warning_and_the_publish_stands(project, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    project.define({"exports": ["delta", "duckdb"]}, items={"columns": {"id": "int"}})
    project.drop("items", "a.csv", "id\n1\n")
    assert "`delta` extra" in project.cli("run").err
    assert assert_same(project, "duckdb", "refined.items") == 1
    project.cli("export", "delta", code=2)


def test_an_idle_run_leaves_the_export_alone(project):
    project.define({"exports": "duckdb"}, items={"columns": {"id": "int"}})
    project.send("items", "a.csv", "id\n1\n")
    before = (project.root / "lake/exports/lake.duckdb").stat()
    project.lake.run()
    assert (project.root / "lake/exports/lake.duckdb").stat().st_mtime_ns == before.st_mtime_ns


@slow
@needs("deltalake", "pyiceberg")
def test_the_recipes(project, monkeypatch):
    meters.define(project)
    meters.deliver(project, [1, 2])
    done = shell(*recipe("exports.md", "Reading an export", "sh"), project.root)
    assert done.returncode == 0, done.stderr
    add_settings(project, *recipe("exports.md", "Following every commit", "yaml"))
    meters.deliver(project, [3])
    monkeypatch.chdir(project.root)
    exec(*recipe("exports.md", "Reading an export", "python"), read := {})
    assert [len(read[name]) for name in ("from_delta", "from_iceberg", "from_views")] == [4, 2, 4]
