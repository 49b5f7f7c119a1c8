"""`rejects` and `amend`."""

import csv
import json

import openpyxl
import pytest
from gating import parquet, workbook, zipped

import lakegate
from lakegate.lake.resaved import is_resaved

pytestmark = pytest.mark.slow

ITEMS = {"id": "int", "name": "text", "qty": {"type": "int", "min": 1}}
FEED = {"columns": ITEMS, "max_quarantine": "70%"}
SENT = "ID,Name,Qty\n1,nut,5\n2,bolt,ten\n3,cog,0\n"
ALL = [(1, "nut", 5), (2, "bolt", 10), (3, "cog", 30)]


def mend(project, ref, change, *flags, code=0, **dialect):
    """Write the rejects, let `change` edit their rows, and amend."""
    path = project.root / "rejects.csv"
    path.unlink(missing_ok=True)
    project.cli("rejects", ref, "--to", path)
    with path.open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    rows = change(rows) or rows
    with path.open("w", encoding=dialect.pop("encoding", "utf-8"), errors="replace", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return project.cli("amend", ref, path, "--reason", "asked", *flags, code=code)


def tenfold(rows):
    for row in rows:
        id, qty = (next(name for name in row if name.lower() == wanted) for wanted in ("id", "qty"))
        row[qty] = {"2": "10", "3": "30"}[row[id]]


def table(project):
    return project.rows("select id, name, qty from refined.f order by id")


ROWS = [["id", "name", "qty"], [1, "nut", 5], [2, "bolt", "ten"], [3, "cog", 0]]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
SPANS = {"id": {"type": "int", "at": "1-1"}, "name": {"at": "2-5"}, "qty": {**ITEMS["qty"], "at": "6-8"}}
FORMATS = {
    "json": (json.dumps(RECORDS), {}),
    "xml": ("<r>" + "".join("<i id='{}' name='{}' qty='{}'/>".format(*row) for row in ROWS[1:]) + "</r>", {}),
    "parquet": (parquet({"id": [1, 2, 3], "name": ["nut", "bolt", "cog"], "qty": [5, -1, 0]}), {}),
    "sheets": (workbook(ROWS[:3], [ROWS[0], [], ROWS[3]]), {"read": {"sheet": "S*"}}),
    "members": (
        zipped({"a": "id,name,qty\n2,bolt,x\n", "b": "id;qty;name\n3;0;cog\n1;5;nut\n"}),
        {"read": {"member": "*"}},
    ),
    "fixed": ("1nut   5\n2boltten\n3cog   0\n", {"read": {"format": "fixed"}, "columns": SPANS}),
}


@pytest.mark.parametrize("name", FORMATS)
def test_records_of_any_format_are_mended(project, name):
    content, settings = FORMATS[name]
    project.define(f=FEED | settings | {"on_repair": "hold"})
    project.send("f", "a", content)
    raw = project.rows("from raw.f")
    mend(project, "f/a", tenfold)
    assert (table(project), project.rows("from quarantine.f"), project.rows("from raw.f")) == (ALL, [], raw)


@pytest.mark.parametrize("mode", ["append", "replace", "merge", "scd2"])
def test_an_amendment_is_part_of_its_delivery_from_then_on(project, mode):
    feed = FEED | {"mode": mode, "key": "id", "derive": {"part": "id // 9"}, "partition_by": "part"}
    project.define(f=feed)
    project.model("serving.total", "select sum(qty)::int as qty from refined.f")
    project.send("f", "a.csv", SENT)
    project.send("f", "b.csv", "id,name,qty\n9,pin,1\n")
    assert "would" in mend(project, "f/a.csv", tenfold, "--dry-run").out
    assert len(table(project)) == 2
    first = mend(
        project, "f/a.csv", lambda rows: rows[0].update(Qty="10") or rows[1].update(Qty="-3"), "--json"
    ).json
    assert project.rows("select _line from quarantine.f") == [(4,)]
    mend(project, "f/a.csv", lambda rows: rows[0].update(Qty=rows[0]["Qty"].replace("-3", "30")))
    assert (table(project), project.one("from serving.total")) == ([*ALL, (9, "pin", 1)], 46)
    assert project.rows("select file, state, rows_quarantined from meta.deliveries order by 1") == [
        ("a.csv", "published", 0),
        ("b.csv", "published", 0),
    ]
    unit = first["amendment"]["id"]
    assert json.loads(project.lake.fetch(unit).read_text().splitlines()[0])["cells"] == {"Qty": "10"}
    assert unit[:8] in project.cli("lineage", "serving.total").out
    assert "amended" in project.cli("log").out and project.cli("show", unit).out
    assert "Recall f/a.csv" in project.cli("recall", unit, "--reason", "x", code=2).text

    project.define(f=feed | {"description": "x", "columns": ITEMS | {"note": "text"}})
    project.cli("run")
    project.cli("gc")
    project.cli("verify", "--rebuild")
    assert table(project)[:3] == ALL
    project.lake.recall("f/a.csv", reason="wrong")
    assert (table(project), project.lake.unit(unit).recall_time is None) == ([(9, "pin", 1)], False)
    project.cli("verify", "--rebuild")


def test_a_held_delivery_is_published_once_enough_is_mended(project):
    project.define(f={"columns": ITEMS})
    project.send("f", "a.csv", SENT)
    assert "1 unchanged" in mend(project, "f/a.csv", lambda rows: rows[0].update(Qty="10"), code=3).out
    assert project.lake.run().still_held == 1
    mend(project, "f/a.csv", tenfold)
    assert table(project) == ALL
    project.cli("verify", "--rebuild")


def test_a_member_of_a_set_is_mended_alone(project):
    project.define({"sets": {"night": {"feeds": ["f", "g"]}}}, f=FEED, g={})
    project.drop("g", "a.csv", "n\n1\n")
    project.send("f", "a.csv", SENT)
    mend(project, "f/a.csv", tenfold)
    assert (table(project), project.rows("from refined.g"), project.files("published")) == (
        ALL,
        [("1",)],
        ["a.csv"] * 2,
    )


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"ID": "9", "Qty": "1"}, "already published"),
        ({"Qty": "500"}, "sum(qty) < 100"),
        ({"Qty": "50"}, "serving.top"),
        ({"Qty": "1", "Kg": "2,5"}, "also change 1 published row"),
    ],
)
def test_an_amendment_that_fails_a_gate_changes_nothing(project, cells, words):
    project.define(
        f=FEED | {"columns": ITEMS | {"kg": "float"}, "key": "id", "checks": [{"expect": "sum(qty) < 100"}]}
    )
    project.model("serving.top", "select max(qty) as qty from refined.f", checks=[{"expect": "qty < 40"}])
    project.send("f", "b.csv", "ID,Name,Qty,Kg\n9,pin,1,1\n")
    project.send("f", "a.csv", "ID,Name,Qty,Kg\n1,nut,5,1.250\n2,bolt,ten,1\n")
    before = (
        project.rows("from refined.f"),
        project.rows("from meta.units"),
        sorted(project.root.rglob("raw/f/*")),
    )
    assert words in " ".join(
        mend(project, "f/a.csv", lambda rows: rows[0].update(cells), code=3).text.split()
    )
    assert (
        project.rows("from refined.f"),
        project.rows("from meta.units"),
        sorted(project.root.rglob("raw/f/*")),
    ) == before


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows[0].update(_line="2"), "`_line` 2 is not quarantined"),
        (lambda rows: rows[0].update(_line="x"), "`_line` x is not quarantined"),
        (lambda rows: rows[0].update(_line="4"), "twice"),
        (lambda rows: [{"Qty": "1", "ID": "2"}], "no column `_line`"),
        (lambda rows: [{"_line": "3", "Qtty": "1"}], "Did you mean"),
        (lambda rows: rows[0].update(ID="8", Name="pin", Qty="1"), "another delivery"),
    ],
)
def test_a_file_that_does_not_fit_is_a_usage_error(project, change, words):
    project.define(f=FEED)
    project.send("f", "a.csv", SENT)
    assert words in " ".join(mend(project, "f/a.csv", change, code=2).text.split())


def test_an_old_approval_covers_nothing_worse_and_a_newer_check_does_not_judge(project):
    checks = [{"expect": "sum(qty) < 5"}]
    project.define(f=FEED | {"checks": checks})
    project.send("f", "a.csv", SENT)
    project.lake.approve("f/a.csv", "fine")
    project.define(f=FEED | {"checks": [*checks, {"expect": "count(*) > 99"}]})
    project.lake.run()
    assert "--approve" in mend(project, "f/a.csv", tenfold, code=3).text
    mend(project, "f/a.csv", tenfold, "--approve")
    assert table(project) == ALL


def test_a_number_in_a_sheet_keeps_its_size_beside_decimal_commas(project):
    project.define(f=FEED | {"columns": {"id": "int", "kg": "decimal(9,3)"}})
    project.send("f", "a.csv", "id;kg\n1;1,50\n2;abc\n")
    project.lake.amend("f/a.csv", project.write("r.xlsx", workbook([["_line", "kg"], [3, 1.234]])), "asked")
    assert project.rows("select kg::text from refined.f order by id") == [("1.500",), ("1.234",)]


def test_an_amendment_survives_a_rename_and_holds_a_resend_that_would_undo_it(project):
    project.define(f=FEED | {"read": {"header": False}})
    project.send("f", "a.csv", content := SENT.partition("\n")[2])
    mend(project, "f/a.csv", tenfold)
    project.define(f=FEED | {"read": {"header": False}, "columns": {"id": "int", "name": "text", "n": "int"}})
    assert "amended" in project.send("f", "a.csv", content + "4,pin,1\n").held[0].reason
    assert project.rows("from refined.f order by id") == ALL


def test_a_malformed_record_stays_until_someone_vouches_for_it(project):
    project.define(f=FEED)
    project.send("f", "a.csv", "id,name,qty\n1,nut,5\n2,bolt,10,x\n3,cog,30,y\n")
    for untouched in (lambda rows: rows, lambda rows: [{"_line": "3", "_reasons": "x", "qty": "10"}]):
        assert "changes no record" in mend(project, "f/a.csv", untouched).err
    assert "only `_record`" in mend(project, "f/a.csv", lambda rows: rows[0].update(_record="2"), code=2).text
    mend(project, "f/a.csv", lambda rows: rows[0].update(_record=""))
    assert table(project) == ALL[:2]


AWKWARD = [
    "=1+1",
    "'=x",
    "007",
    "12345678901234567890",
    "2026-03-04",
    "a\r\nb",
    "Dvořák",
    "1.50",
    "_x0041_\x07",
]
RESAVED = ["'=1+1", "'=x", "7", "1,23457E+19", "04.03.2026", "a\nb", "Dvořák", "1,5", "_x0041_\x07"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_spreadsheet_runs_no_formula_and_spoils_no_cell(project, suffix):
    project.define(f=FEED | {"max_quarantine": "100%"})
    project.send(
        "f", "a.json", json.dumps([{"id": id, "name": name, "qty": 0} for id, name in enumerate(AWKWARD)])
    )
    if suffix == "csv":

        def resave(rows):
            assert rows[0]["name"] == "'=1+1"
            return [row | {"qty": "1", "name": name} for row, name in zip(rows, RESAVED, strict=True)]

        mend(project, "f/a.json", resave, encoding="cp1252", delimiter=";")
    else:
        path = project.lake.rejects("f/a.json", project.root / "r.xlsx").path
        book = openpyxl.load_workbook(path)
        assert {cell.data_type for row in book.active for cell in row} == {"s"}
        for row in list(book.active)[1:]:
            row[2].value = 1
        book.active["B10"] = "x"  # This library cannot write control characters.
        book.save(path)
        with pytest.raises(lakegate.UsageError, match="not replaced"):
            project.lake.rejects("f/a.json", project.write("other.csv", "a\n1\n"))
        project.lake.amend("f/a.json", path, "asked")
        assert project.lake.rejects("f/a.json", path).records == 0
    assert [name for _, name, _ in table(project)][: -1 if suffix == "xlsx" else None] == AWKWARD[
        : -1 if suffix == "xlsx" else None
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2026-03-04", "2026-04-03"),
        ("03/04/2026", "4/3/2026"),
        ("10", "100"),
        ("1.26", "1.3"),
        ("1234567890123456", "1234567890123457"),
        ("1.500", "1500"),
        ("1926-03-04 10:00:00", "2026-03-04"),
        ("2026-03-04 10:00:00", "2026-04-03 10:00"),
    ],
)
def test_a_persons_change_is_not_taken_for_a_spreadsheets(old, new):
    assert not is_resaved(old, new, is_at_fault=False)


def test_respelling_is_a_correction_in_the_cell_at_fault(project):
    project.define(f={"columns": {"code": {"pattern": r"\d{5}"}, "day": "date"}, "max_quarantine": "100%"})
    project.send("f", "a.csv", "code,day\n501,4/3/26\n")
    mend(project, "f/a.csv", lambda rows: rows[0].update(code="00501", day="2026-03-04"))
    assert project.rows("select code, day::text from refined.f") == [("00501", "2026-03-04")]


def test_a_rejects_file_with_other_sheets_or_members_is_explained(project):
    project.define(f=FEED)
    project.send("f", "a", SENT)
    mended = [["ID", "Name", "Qty", "_line", "_reasons"], ["2", "bolt", "10", "3", "type"]]

    def amend(content, code):
        return project.cli(
            "amend", "f/a", project.write("mended", content), "--reason", "asked", code=code
        ).err

    assert "Keep only the mended one" in amend(workbook(mended, mended), 2)
    assert "Give the mended file itself" in amend(zipped({"a.csv": SENT, "b.csv": SENT}), 2)
    assert "Only the sheet `S" in amend(workbook(mended, [row[:3] for row in mended]), 0)
    assert table(project) == ALL[:2]
