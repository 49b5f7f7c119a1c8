"""`compact` leaves few files, and changes no answer."""

import hashlib
import pickle
import zipfile
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from integrations.test_exports import DELTA, assert_same
from projects import Project

import lakegate
from lakegate import errors
from lakegate.catalog import retention, schema
from lakegate.catalog.codec import dump
from lakegate.maintenance import pack_plan
from lakegate.maintenance.shared_files import leave_behind
from lakegate.pipeline.context import open_context
from lakegate.units import Changes, DataFile, Packed

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:The pyarrow engine", "ignore::lakegate.errors.DirtyWarning"),
]

ITEMS = {"columns": {"id": "int", "name": "text"}, "max_quarantine": "50%"}
EACH = "select name, sum(id) as id from refined.items group by 1"
on_both = pytest.mark.parametrize(
    "project", ["sqlite", pytest.param("team", marks=pytest.mark.slow)], indirect=True
)


@pytest.fixture
def project(request, project, tmp_path, monkeypatch):
    if getattr(request, "param", None) == "team":
        postgres, s3 = request.getfixturevalue("postgres"), request.getfixturevalue("s3")
        project.settings = {"catalog": postgres.url(postgres.new_database()), "storage": s3.new_bucket()}
    monkeypatch.setenv("LAKEGATE_CACHE_DIR", str(tmp_path / "cache"))
    project.settings["retain"] = "0s"
    return project


def content(number):
    return f"id,name\n{number},good-{number}\n{number}0,good-{number}\nx,bad-{number}\n"


def start(project, count=4, settings=None, **feed):
    project.define(settings, items=ITEMS | feed)
    for number in range(1, count + 1):
        project.drop("items", f"{number}.csv", content(number))
    project.lake.run()


def compact(project):
    result = project.lake.compact()
    assert not project.lake.gc().unknown
    return result


def stored(project, folder=""):
    with open_context(project.root) as context:
        return sorted(
            location for location in context.catalog.storage.stored() if location.startswith(folder)
        )


def ids(project, at=None):
    return [id for (id,) in project.rows("select id from refined.items order by id", at)]


def answers(project):
    queries = [
        *(f"from {name}" for name in (*project.lake.tables(), "raw.items", "quarantine.items")),
        "select id, rows, is_current from meta.units",
        "from meta.deliveries",
        "from meta.checks",
    ]
    return [sorted(project.rows(query), key=str) for query in queries]


def assert_sound(project, rebuild=False):
    found = project.lake.verify(rebuild=rebuild)
    assert (found.problems, found.notes) == ((), ())


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 0xFF
    path.write_bytes(data)


def the_pack(project, folder):
    [path] = (project.root / "lake" / folder).glob("*.pack.*")
    return path


@on_both
def test_no_answer_changes_and_the_lake_goes_on(project, caplog):
    project.model("serving.each", EACH, partition_by="name")
    start(project, 3, partition_by="name")
    before, files = answers(project), stored(project)
    unit = project.lake.unit("refined.items@good-2")
    rows = pq.read_table(project.lake.fetch(unit.id)).to_pydict()

    planned = project.lake.compact(dry_run=True)
    assert stored(project) == files
    done = compact(project)
    assert (planned.files, planned.size, planned.packs) == (done.files, done.size, done.packs)
    assert len(stored(project)) == len(files) - done.files + done.packs <= 8
    assert answers(project) == before
    assert pq.read_table(project.lake.fetch(unit.id)).to_pydict() == rows
    sent = content(2).encode()
    assert project.lake.fetch("items/2.csv").read_bytes() == sent
    assert project.lake.unit("items/2.csv").sha256 == hashlib.sha256(sent).hexdigest()
    assert "Nothing to compact" in project.cli("compact").out

    assert project.lake.recall("items/2.csv", "wrong").commit == 2
    assert (ids(project), len(ids(project, at=1))) == ([1, 3, 10, 30], 6)
    assert_sound(project, rebuild=True)
    assert not caplog.records


def test_old_files_last_for_retain_and_a_reader_goes_on(project):
    start(project, settings={"retain": "1 day"})
    files = stored(project)
    with project.lake.sql("select count(*) from refined.items") as rows:
        assert "Compacted" in project.cli("compact").out
        assert not (project.lake.gc().files or project.lake.verify().collectable)
        assert rows.fetchall() == [(8,)]
    assert set(files) < set(stored(project))


def test_an_edit_replays_packed_bytes_and_an_amendment_keeps_its_gate_key(project, tmp_path):
    start(project, 2)
    mended = tmp_path / "mended.csv"
    project.lake.rejects("items/1.csv", mended)
    mended.write_text(mended.read_text().replace("x,bad", "7,bad"))
    project.lake.amend("items/1.csv", mended, "typo")
    compact(project)
    assert not project.send("items", "3.csv", content(3)).tables[0].withdrawn
    project.define(items=ITEMS | {"columns": {"id": "decimal(9,1)", "name": "text"}})
    project.lake.run()
    assert ids(project) == [1, 2, 3, 7, 10, 20, 30]


def test_a_place_in_a_pack_is_no_part_of_a_files_identity():
    file = DataFile("raw/items/a", "00", 1)
    packed = file.at(Packed(DataFile("raw/items/b.pack.zip", "11", 2), 0, 1))
    assert (packed, str(packed), dump(packed)) == (file, str(file), dump(file))


def test_any_file_is_found_by_its_name_and_by_a_task_elsewhere(project):
    start(project, 2)
    compact(project)
    with open_context(project.root) as context, context.catalog.read() as state:
        batch, storage = state.batches()[0], state.storage
        assert storage.fetch(batch.raw.at(None)).read_text() == content(1)
    storage, batch = pickle.loads(pickle.dumps((storage, batch)))
    assert storage.fetch(batch.raw).read_text() == content(1)
    assert pq.read_table(storage.fetch(batch.gate_result.quarantine)).num_rows == 1


def test_layers_keep_their_order(project):
    project.define(items=ITEMS | {"mode": "scd2", "key": "id"})
    project.send("items", "0.csv", [{"id": id, "name": "first"} for id in range(60)])
    for turn in (1, 2):
        project.send("items", f"{turn}.csv", f"id,name\n1,turn {turn}\n{turn + 1},turn {turn}\n")
    before = project.rows("from refined.items order by all")
    compact(project)
    assert project.rows("from refined.items order by all") == before
    project.send("items", "3.csv", "id,name\n1,turn 3\n")
    assert_sound(project, rebuild=True)


def test_odd_types_and_names_keep_their_values(project):
    start(project, 3, partition_by="name")
    columns = """name, id as file_index, interval (-id) day as gap, {'a': [id]} as nested,
        map {id: name} as pairs, md5(name)::uuid as key, 'nan'::double as odd, nullif(id, 20) as sparse,
        '2026-01-01 00:00:00.123456789'::timestamp_ns as fine"""
    project.model("serving.odd", f"select {columns} from refined.items", partition_by="name")
    project.model(
        "serving.clash", "select name, id as file_row_number from refined.items", partition_by="name"
    )
    project.lake.run()
    queries = [
        f"select columns(*)::text from serving.{table} {where} order by all"
        for table in ("odd", "clash")
        for where in ("", "where name in ('good-1', 'good-3')")
    ]
    before = list(map(project.rows, queries))
    compact(project)
    assert list(map(project.rows, queries)) == before
    assert (len(stored(project, "data/serving.odd")), len(stored(project, "data/serving.clash"))) == (1, 3)


def test_a_later_compact_writes_what_is_new(project):
    start(project, 6)
    compact(project)
    first = set(stored(project, "raw")) | set(stored(project, "data/refined"))
    for number in (7, 8):
        project.send("items", f"{number}.csv", content(number))
        compact(project)
    assert first < set(stored(project))
    assert (len(stored(project, "raw")), len(stored(project, "data/refined"))) == (2, 2)
    assert len(ids(project)) == 16


def test_packs_are_bounded(project, monkeypatch):
    monkeypatch.setattr(pack_plan, "BYTES_SIZE", 2 * len(content(1)))
    monkeypatch.setattr(pack_plan, "_MOST_FILES", 2)
    start(project, 5)
    compact(project)
    assert (len(stored(project, "raw")), len(stored(project, "data/refined"))) == (3, 2)
    assert not project.lake.compact().packs


def test_recalled_rows_leave_their_pack_and_the_cache(project):
    start(project)
    compact(project)
    copies = (project.lake.fetch(unit.id) for unit in project.lake.show("refined.items").units)
    [copy] = [path for path in copies if "good-2" in decoded(path)]
    for name in ("2.csv", "3.csv"):
        project.lake.recall(f"items/{name}", "wrong")
    assert (ids(project), len(ids(project, at=1))) == ([1, 4, 10, 40], 8)
    project.lake.gc()
    assert not copy.exists()
    with pytest.raises(errors.UsageError, match="has deleted"):
        ids(project, at=1)
    assert compact(project).packs
    assert pq.read_table(the_pack(project, "data/refined.items"))["id"].to_pylist() == [1, 10, 4, 40]
    assert_sound(project)


@pytest.mark.parametrize("format", [DELTA, "duckdb"])
def test_an_export_takes_a_pack_whole_and_follows_a_recall(project, format):
    start(project, settings={"exports": [format]})
    compact(project)
    assert assert_same(project, format, "refined.items") == 8
    assert len(stored(project, "data/refined.items")) == 1
    project.lake.recall("items/2.csv", "wrong")
    project.lake.gc()
    assert assert_same(project, format, "refined.items") == 6


def test_a_branch_outlasts_it_and_is_reused(project):
    start(project, 3, partition_by="name")
    project.model("serving.each", EACH, partition_by="name")
    project.define(items=ITEMS | {"partition_by": "name", "derive": {"twice": "id * 2"}})
    dev = lakegate.open(project.root, branch="dev")
    dev.run()
    built = dev.unit("serving.each@good-1").id
    compact(project)
    assert dev.sql("select sum(twice)::int from refined.items").fetchall() == [(132,)]
    project.lake.run()
    assert project.lake.unit("serving.each@good-1").id == built
    compact(project)
    assert len(stored(project, "data/serving.each")) == 1
    assert dev.sql("select sum(id)::int from serving.each").fetchall() == [(66,)]


def test_replicas_follow_and_hold_only_what_was_replicated(project, tmp_path):
    start(project, 3)
    replica = tmp_path / "replica"
    for ref in ("items/1.csv", "items/2.csv", "refined.items"):
        project.lake.replicate(ref, replica, labels={"site": "b"})
    compact(project)
    [raw] = (replica / "raw/items").iterdir()
    assert len(zipfile.ZipFile(raw).namelist()) == 2
    assert [copy.labels for copy in project.lake.unit("items/1.csv").locations] == [{}, {"site": "b"}]
    assert_sound(project)
    for copy in replica.rglob("*.*"):
        if copy.is_file():
            (project.root / "lake" / copy.relative_to(replica)).unlink()
    assert (project.lake.fetch("items/1.csv").read_text(), len(ids(project))) == (content(1), 6)


def test_a_copy_has_the_packs(project, tmp_path):
    start(project, 2)
    project.lake.compact()
    places = {"catalog": f"sqlite:///{tmp_path}/copy/catalog.db", "storage": str(tmp_path / "copy")}
    project.lake.copy(**places)
    other = Project(tmp_path / "other", places)
    other.define(items=ITEMS)
    assert ids(other) == ids(project)
    assert_sound(other)


def test_a_lost_pack_is_rebuilt_under_the_same_units(project):
    start(project, 2, partition_by="name")
    project.model("serving.each", EACH, partition_by="name")
    project.lake.run()
    compact(project)
    before = answers(project)[:-1]
    for path in (project.root / "lake/data").rglob("*.pack.*"):
        path.unlink()
    assert not project.lake.verify().ok
    project.lake.run()
    assert answers(project)[:-1] == before
    assert_sound(project)


def test_a_run_mends_a_damaged_pack_that_it_builds_on(project):
    start(project, 3)
    compact(project)
    flip(the_pack(project, "data/refined.items"), 20)
    project.model("serving.total", "select sum(id)::int from refined.items")
    project.lake.run()
    assert project.one("from serving.total") == 66
    assert_sound(project)


def test_damage_to_a_pack_of_deliveries_costs_only_what_it_touches(project):
    start(project, 3)
    project.lake.compact()
    flip(the_pack(project, "raw/items"), 120)
    project.lake.gc()
    assert len(stored(project, "raw")) == 4
    assert project.lake.verify(repair=True).ok
    project.lake.gc()

    flip(the_pack(project, "raw/items"), 120)
    [problem] = project.lake.verify().problems
    assert problem.subject == "items/1.csv and 2 more"
    [problem] = project.lake.verify(repair=True).problems
    with pytest.raises(errors.DamagedError):
        project.lake.fetch(problem.subject)
    for number in (1, 2, 3):
        if (ref := f"items/{number}.csv") != problem.subject:
            assert project.lake.fetch(ref).read_text() == content(number)


def test_a_damaged_file_is_left_out(project):
    start(project, 3)
    path = project.lake.fetch("items/2.csv")
    flip(path, 3)
    assert path.name in project.cli("compact", code=1).out
    project.lake.gc()
    assert (len(stored(project, "raw")), project.lake.compact().packs) == (2, 0)


@contextmanager
def writing(project):
    with open_context(project.root) as context, context.catalog.write() as writer:
        yield context.catalog, writer


def purge(catalog, writer):
    """Delete every retired or deleted file at once, as an erasure does."""
    files = schema.files.c
    with catalog.read() as state:
        query = schema.files.select().where(files.retired_time.is_not(None) | files.deleted_time.is_not(None))
        storage, locations = state.storage, set(state.connection.scalars(query))
    writer.commit(Changes("erase", deleted=locations))
    for location in locations:
        for url in (*(copy.url for copy in storage.replicas.get(location, ())), location):
            storage.delete(url)


def decoded(path):
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = [pa.py_buffer(archive.read(name)) for name in archive.namelist()]
        return "".join(text_of(pa.input_stream(member, compression="zstd").read()) for member in members)
    return text_of(path.read_bytes())


def text_of(data):
    return str(pq.read_table(pa.py_buffer(data)).to_pydict()) if data[:4] == b"PAR1" else str(data)


@pytest.mark.parametrize("history", ["loose", "packed", "dropped"])
def test_what_is_left_behind_is_in_no_file_that_lasts(project, tmp_path, history):
    start(project, 3)
    project.lake.replicate("refined.items", tmp_path / "replica")
    with open_context(project.root) as context, context.catalog.read() as state:
        batch = state.batches()[1]
        details = [
            name for name in retention.referenced_files(state).files if name.startswith("data/details")
        ]
        evidence = [result.evidence for result in state.findings([batch])[0].audit.results if result.evidence]
    if history != "loose":
        project.lake.compact()
    project.lake.fetch(batch.id), project.lake.fetch(batch.units[0].id)
    project.lake.recall("items/2.csv", "wrong")
    if history == "dropped":
        project.lake.gc()
    units = [] if history == "dropped" else [unit.id for unit in batch.units]
    locations = [*details, *(file.location for file in (batch.raw, batch.gate_result.quarantine, *evidence))]
    with writing(project) as (catalog, writer):
        cleaned = catalog.storage.receive(pa.BufferReader(b"id,name\n"), "raw/items")
        writer.commit(Changes("erase", repointed={batch.id: cleaned}))
        leave_behind(catalog, writer, units, locations)
        files = stored(project)
        leave_behind(catalog, writer, units, locations)
        assert stored(project) == files
        purge(catalog, writer)
    folders = (
        project.root / "lake/raw",
        project.root / "lake/data",
        tmp_path / "replica",
        tmp_path / "cache",
    )
    texts = {path: decoded(path) for folder in folders for path in folder.rglob("*") if path.is_file()}
    assert [path for path, text in texts.items() if "good-2" in text or "bad-2" in text] == []
    assert ids(project) == [1, 3, 10, 30]
    assert project.lake.fetch("items/3.csv").read_text() == content(3)
    with pytest.raises(errors.UsageError, match="has deleted"):
        ids(project, at=1)
    assert_sound(project)


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_file_that_another_feed_shares_is_kept_for_it(project, is_packed):
    project.define(items=ITEMS, goods=ITEMS | {"files": "inbox/items/*"})
    project.send("items", "1.csv", content(1))
    if is_packed:
        compact(project)
    with writing(project) as (catalog, writer):
        with catalog.read() as state:
            [item], [good] = state.batches("items"), state.batches("goods")
        assert item.raw == good.raw
        cleaned = catalog.storage.receive(pa.BufferReader(b"id,name\n"), "raw/items")
        writer.commit(Changes("erase", repointed={item.id: cleaned}))
        purge(catalog, writer)
        assert project.lake.fetch("goods/1.csv").read_text() == content(1)
        leave_behind(catalog, writer, [], [item.raw.location])
        purge(catalog, writer)
    assert project.lake.fetch("goods/1.csv").read_text() == content(1)
    assert project.lake.fetch("items/1.csv").read_text() == "id,name\n"
    assert_sound(project)
