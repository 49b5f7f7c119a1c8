"""An erased value is in no file of the lake, whatever held it, and stays out."""

import gzip
import io
import json
import zipfile

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from integration_parts import needs
from projects import as_csv
from release.busy_lake import MARKER as OLD_MARKER
from release.busy_lake import thaw
from stored_values import files_holding

import lakegate
from lakegate.units import new_id

pytestmark = pytest.mark.slow

EMAIL, NAME = "zq.leaver@x.org", "Zq Leaverson"
PEOPLE = {"columns": {"id": "int", "email": "text", "name": "text"}, "max_quarantine": "80%"}


def holding(*folders, texts=(EMAIL, NAME)):
    return files_holding(texts, *folders)


def people(n):
    return [{"id": n, "email": f"{n}@stays.org", "name": "Stays"}, {"id": -n, "email": EMAIL, "name": NAME}]


def written(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def xlsx(records):
    book = openpyxl.Workbook()
    for row in (list(records[0]), *(list(record.values()) for record in records)):
        book.active.append(row)
    return written(book.save)


def zipped(**members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return stream.getvalue()


def xml(records):
    elements = ("".join(f"<{key}>{value}</{key}>" for key, value in record.items()) for record in records)
    return f"<people>{''.join(f'<person>{element}</person>' for element in elements)}</people>"


AVRO = {
    "type": "record",
    "name": "p",
    "fields": [{"name": "id", "type": "long"}]
    + [{"name": name, "type": "string"} for name in ("email", "name")],
}
IN_PLACE = {
    "csv": as_csv,
    "quoted.csv": lambda records: (
        as_csv(records).replace(NAME, f'"a\r\n{NAME}"').replace("\n", "\r\n").replace("\r\r", "\r")
    ),
    "csv.gz": lambda records: gzip.compress(as_csv(records).encode()),
    "wide.txt": lambda records: as_csv(records).encode("utf-16"),
    "zip": lambda records: zipped(a_csv=as_csv(records)),
    "jsonl": lambda records: "\n".join(map(json.dumps, records)),
}
AS_JSON_LINES = {
    "json": json.dumps,
    "xml": xml,
    "xlsx": xlsx,
    "parquet": lambda records: written(lambda to: pq.write_table(pa.Table.from_pylist(records), to)),
    "orc": lambda records: written(lambda to: pa.orc.write_table(pa.Table.from_pylist(records), to)),
    "avro": lambda records: written(lambda to: fastavro.writer(to, AVRO, records, codec="deflate")),
}


def test_every_format_keeps_its_other_records_and_a_resend_is_filtered(project):
    project.define(people=PEOPLE)
    formats = IN_PLACE | AS_JSON_LINES
    for n, (suffix, write) in enumerate(formats.items(), 1):
        project.drop("people", f"{n}.{suffix}", write(people(n)))
    project.drop("people", "clean.csv", people(99)[:1])
    assert len(project.lake.run().published) == 13
    spared = project.lake.unit("people/clean.csv")
    others = project.rows("from refined.people where id > 0 order by id")
    assert project.lake.erase("email", EMAIL, "request 17", dry_run=True).records == 12
    receipt = project.lake.erase("EMAIL", EMAIL, "request 17")
    assert {one.ref.split(".", 1)[1]: one.form for one in receipt.deliveries} == dict.fromkeys(
        IN_PLACE, "in place"
    ) | dict.fromkeys(AS_JSON_LINES, "as JSON Lines")
    assert (receipt.records, len(receipt.inbox_files)) == (12, 12)
    assert holding(project.root / "lake") == []
    assert project.rows("from refined.people order by id") == others
    assert project.one("select count(*) from raw.people") == 13
    assert project.lake.fetch("people/1.csv").read_text() == "id,email,name\n1,1@stays.org,Stays\n\n"
    assert project.lake.unit("people/clean.csv") == spared

    for n, (suffix, write) in enumerate(formats.items(), 21):
        project.drop("people", f"{n}.{suffix}", write(people(n)))
    assert [delivery.rows_erased for delivery in project.lake.run().published] == [1] * 12
    assert holding(project.root / "lake") == []
    project.lake.compact()
    project.define(people=PEOPLE | {"derive": {"twice": "2 * id"}})
    assert not project.lake.run().refused
    assert project.one("select count(twice) from refined.people") == 25
    assert project.lake.verify(rebuild=True).ok


def busy(project, tmp_path, settings):
    """Gives a lake in which the person is in every state and place."""
    checks = [
        {"name": "small", "expect": "max(id) < 50"},
        {"drift": "count(*)", "per": "email", "max_rise": "900%"},
    ]
    feeds = {
        "people": PEOPLE | {"checks": checks, "resend": "replaces"},
        "latest": PEOPLE | {"mode": "merge", "key": "id"},
    }
    feeds["latest"]["files"] = "inbox/people/1.csv"
    project.define(settings, **feeds)
    project.model(
        "serving.names",
        "select name, count(*) from refined.people group by all",
        checks=[{"expect": "name < 'Z'", "on_fail": "warn"}],
    )
    for n in (1, 2, 3, 4):
        project.drop("people", f"{n}.csv", people(n))
    project.drop(
        "people", "5.csv", as_csv(people(5)) + f"x,{EMAIL},{NAME}\n6,{EMAIL},{NAME},extra\ny,y@stays.org,Y\n"
    )
    project.drop("people", "renamed.csv", as_csv(people(7)).replace("email", "mail"))
    project.drop("people", "broken.json", json.dumps(people(8), indent=1).replace(NAME, "")[:-9] + "\0{")
    for n in (60, 70):
        project.drop("people", f"{n}.csv", people(n))
    lake = project.lake
    lake.run()
    project.send("people", "2.csv", people(12))
    project.send("latest", "../people/1.csv", people(1) + people(11))
    lake.recall("people/3.csv", "wrong")
    lake.reject("people/70.csv", "too large")
    lake.rejects("people/5.csv", mended := tmp_path / "rejects.csv")
    mended.write_text(mended.read_text(encoding="utf-8-sig").replace(",x,", ",8,").replace(",y,", ",9,"))
    lake.amend("people/5.csv", mended, "mended")
    lake.replicate("refined.people", tmp_path / "replica")
    lake.replicate("people/4.csv", tmp_path / "replica")
    lake.publish("charts", project.write("chart.txt", NAME), sources=["serving.names"])
    project.model("serving.trial", "from refined.people")
    lakegate.open(project.root, branch="dev").run()
    (project.root / "models/serving/trial.sql").unlink()


@pytest.mark.parametrize("is_compacted", [False, True])
def test_every_state_and_place(project, tmp_path, is_compacted):
    busy(project, tmp_path, {})
    if is_compacted:
        project.lake.compact()
    verdicts = project.rows("select id, state from meta.deliveries order by id")
    others = project.rows(f"from refined.people where email <> '{EMAIL}' order by id")
    assert "Several feeds have `email`" in project.cli("erase", f"email={EMAIL}", "--reason", "x", code=2).err
    values = project.write("values.txt", f"\ufeffnobody@x.org\r\n {EMAIL} \n\n")
    said = project.cli(
        "erase",
        "email",
        "--values",
        values,
        "--feed",
        "people",
        "--feed",
        "latest",
        "--reason",
        "request 17",
        code=3,
    )
    assert "2 values of people.email, latest.email" in said.out
    assert "charts@chart.txt  could not be rebuilt" in said.out
    assert "JSON Lines" not in said.out
    assert EMAIL not in said.text + project.cli("log").out
    assert holding(project.root / "lake", tmp_path / "replica") == []
    assert project.rows("select id, state from meta.deliveries order by id") == verdicts
    assert project.rows("from refined.people order by id") == others
    assert project.rows("select id from refined.latest order by id") == [(1,), (11,)]
    assert project.lake.show("people/5.csv").rows_erased == 3
    assert "deleted" in project.cli("sql", "from refined.people", "--at", 1, code=2).err
    assert [(branch.tables, branch.needs_run) for branch in project.lake.branches()] == [((), True)]
    assert project.lake.verify(rebuild=True).ok
    assert project.lake.approve("people/60.csv", "it is right").published
    assert holding(project.root / "lake") == []


@needs("deltalake", "pyiceberg")
def test_a_team_lake_and_its_exports(project, tmp_path, postgres, s3):
    catalog, warehouse, bucket = postgres.new_database(), postgres.new_database(), s3.new_bucket()
    exports = [{"format": "postgres", "to": postgres.url(warehouse)}, "iceberg"]
    busy(project, tmp_path, {"catalog": postgres.url(catalog), "storage": bucket, "exports": exports})
    project.lake.export("delta")
    project.lake.compact()
    receipt = project.lake.erase("email", EMAIL, "request 17", feeds=["people", "latest"])
    assert not receipt.is_unfinished
    for key, content in s3.contents(bucket).items():
        project.write(f"bucket/{key}", content)
    assert holding(project.root / "bucket", tmp_path / "replica", tmp_path / "cache") == []
    for database in (catalog, warehouse):
        tables = postgres.execute(
            "select schemaname || '.' || tablename from pg_tables where schemaname !~ '^(pg_|info)'", database
        )
        assert not any(
            "Zq" in str(rows := postgres.execute(f"select * from {name}", database)) or EMAIL in str(rows)
            for (name,) in tables
        )
    assert project.lake.verify(rebuild=True).ok


def test_what_an_interrupted_run_left_is_deleted_or_named(project):
    project.define(people=PEOPLE)
    project.send("people", "1.csv", people(1))
    sent, raw = project.lake.fetch("people/1.csv").read_bytes(), project.root / "lake/raw/people"
    for content in (sent, sent[:-3]):  # A run stored it, or most of it, and died.
        (raw / new_id()).write_bytes(content)
    (only_copy := raw / new_id()).write_text(as_csv(people(2)))
    receipt = project.cli("erase", f"email={EMAIL}", "--reason", "asked", "--json", code=3).json
    assert (holding(project.root / "lake"), receipt["unsearched"]) == ([only_copy], [str(only_copy)])

    project.send("people", "2.csv", people(2))
    assert holding(project.root / "lake") == []


def test_typed_values_control_totals_and_a_shared_archive(project):
    control = {"last_line": r"TRL,(?P<rows>\d+)"}
    shared = {"files": "inbox/sets/*", "columns": {"id": "int"}, "max_quarantine": "80%"}
    project.define(
        people=PEOPLE | {"control": control},
        ids=shared | {"read": {"member": "ids.csv"}},
        codes=shared | {"read": {"member": "codes.csv"}},
    )
    project.drop("sets", "1.zip", zipped(ids_csv=f"id,name\n042,{NAME}\n43,a\n", codes_csv="id\n42\n"))
    project.send("people", "1.csv", f"id,email,name\n42.0,{EMAIL},{NAME}\n1,42,a\nTRL,2\n")
    assert project.lake.erase("id", "42", "asked", feeds=["people", "ids"]).records == 2
    assert holding(project.root / "lake") == []
    assert [project.one(f"select id from refined.{feed}") for feed in ("people", "ids", "codes")] == [
        1,
        43,
        42,
    ]
    assert project.send("people", "2.csv", "id,email,name\n42,a,a\nTRL,1\n").published
    assert (
        "control" in project.send("people", "3.csv", "id,email,name\n42,a,a\n2,b,b\nTRL,3\n").held[0].reason
    )
    assert project.lake.verify(rebuild=True).ok


def test_what_cannot_be_rebuilt_is_withdrawn_and_a_recalled_unit_stays_out(project):
    project.define(people=PEOPLE)
    project.model("serving.pairs", "from refined.people", checks=[{"expect": "count(*) % 2 = 0"}])
    project.send("people", "1.csv", people(1))
    project.model("serving.recalled", "from refined.people")
    project.lake.run()
    project.lake.recall("serving.recalled", f"it shows {EMAIL}.")
    receipt = project.lake.erase("email", EMAIL, "asked")
    assert (receipt.withdrawn, len(receipt.reasons)) == (("serving.pairs",), 1)
    assert holding(project.root / "lake", texts=[NAME]) == []
    project.lake.approve("serving.pairs", "one has left")
    assert project.one("select count(*) from serving.pairs") == 1
    assert project.rows("from serving.recalled") == []


def test_the_receipt_lists_an_erasure_whose_reason_has_the_number(project):
    project.define(items={"columns": {"id": "int"}})
    project.send("items", "a.csv", "id\n177\n178\n179\n")
    for dry_run in (True, False):
        receipt = project.lake.erase("id", 177, "customer 177 asked, as did 178", dry_run=dry_run)
        assert (receipt.records, receipt.reasons) == (1, (f"erased, {receipt.time:%Y-%m-%d %H:%M}",))
    assert project.lake.erase("id", b"178", "asked").reasons == receipt.reasons
    assert project.rows("from refined.items") == [(179,)]


def test_a_masked_column_is_erased_by_its_real_value(project):
    columns = PEOPLE["columns"] | {"email": {"mask": "hash"}}
    project.define({"mask_key": "a secret of some length"}, people=PEOPLE | {"columns": columns})
    project.send("people", "1.csv", people(1))
    assert project.lake.erase("email", EMAIL, "asked").records == 1
    assert holding(project.root / "lake") == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["name=Stays"], "is partitioned by `name`"),
        (["twice=2"], "is derived"),
        (["mail=a"], "Did you mean `email`"),
        (["email="], "Give a value"),
        (["email=asked"], "cannot hold a value"),
    ],
)
def test_a_wrong_request_changes_nothing(project, arguments, words):
    project.define(people=PEOPLE | {"partition_by": "name", "derive": {"twice": "2 * id"}})
    assert words in project.cli("erase", *arguments, "--reason", "asked", code=2).err
    assert not project.lake.log()


def test_the_backup_from_before_an_upgrade_goes_too(tmp_path):
    old = thaw(tmp_path)
    old.lake.run()
    assert holding(old.root / "lake", texts=[OLD_MARKER])
    feed = old.lake.status().feeds[0].name
    old.lake.erase(old.lake.show(feed).schema[0][0], "nobody", "asked", feeds=[feed])
    assert not (old.root / "lake/catalog.db.format-1").exists()
