"""`init` finds a file's layout, and says what it left out or could not tell."""

import json

import pytest
from gating import avro, orc, workbook
from projects import cli

import lakegate
from lakegate.project import load_project

pytestmark = pytest.mark.slow


def drafted(root, *contents):
    """Return what `init` says, the feed's columns, and the rows that a run publishes, as text."""
    for number, content in enumerate(contents):
        (root / f"t_{number}.dat").write_bytes(content.encode() if isinstance(content, str) else content)
    said = cli("-C", root, "init", *sorted(root.iterdir()))
    assert said.code == 0, said.text
    (root / "lakegate.yaml").write_text(
        (root / "lakegate.yaml").read_text().replace("    columns:", "    settle: 0s\n    columns:")
    )
    ran = cli("-C", root, "run")
    assert ran.code == 0, said.text + ran.text
    with lakegate.open(root).sql("select columns(*)::text from refined.t") as rows:
        return (
            said.text,
            list(load_project(root).feeds["t"].columns),
            ["|".join(map(str, row)) for row in rows],
        )


def test_a_point_between_tabs_that_nothing_settles_stays_text(tmp_path):
    *_, rows = drafted(tmp_path, "who\tkg\nAnn\t1.200\nBo\t5\n")
    assert "read.decimal" in (tmp_path / "lakegate.yaml").read_text()
    assert rows == ["Ann|1.200", "Bo|5"]


ROWS = ["Ann|5|2.5", "Bo|12|3.25"]
BODY = "Ann,5,2.5\nBo,12,3.25\n"
NAMED, UNNAMED = ["who", "n", "kg"], ["column_1", "column_2", "column_3"]
CASES = {
    "no header": (BODY, UNNAMED, "no header"),
    "no header, as Excel saves it": (
        BODY.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-8-sig"),
        UNNAMED,
        "no header",
    ),
    "no header, in a sheet": (workbook([["Ann", 5, 2.5], ["Bo", 12, 3.25]]), UNNAMED, "no header"),
    "a title and no header": ("Stock,,\n,,\n" + BODY, UNNAMED, "1 row of totals or notes"),
    "control lines and no header": ("HDR,20260301\n" + BODY + "TRL,2\n", UNNAMED, "control.first_line"),
    "a control line as wide as the records": ("HDR,20260301,2\n" + BODY, UNNAMED, "control.first_line"),
    "a control line of words": ("HDR,ACME,v2\n" + BODY, UNNAMED, "control.first_line"),
    "a wide title": ("Stock,2026-03-01,v2\nwho,n,kg\n" + BODY, NAMED, "`Stock 2026-03-01 v2`"),
    "a preamble": ("Site:,North,\nMade:,today,\n,,\nwho,n,kg\n" + BODY, NAMED, "`Site: North`"),
    "comments": ("# a, b, c\n# d\nwho,n,kg\nAnn,5,2.5\n# pause\nBo,12,3.25\n", NAMED, "3 comment lines"),
    "a header in a comment": ("// v2\n//who\tn\tkg\n" + BODY.replace(",", "\t"), NAMED, "1 comment line"),
    "a header that begins like a comment": ("#,n,kg\n" + BODY, ["column_1", "n", "kg"], "Ann"),
    "years": ("Sales\nwho,2025,2024\n" + BODY, ["who", "2025", "2024"], "`Sales`"),
    "dates": ("who,1/22/20,1/23/20\n" + BODY, ["who", "1_22_20", "1_23_20"], "Ann"),
    "units": ("who,n,mass\n,pcs,kg\n" + BODY, ["who", "n_pcs", "mass_kg"], "lines 1, 2 are joined"),
    "units in brackets": (
        "who,n,mass\n(name),(pcs),(kg)\n" + BODY,
        ["who_name", "n_pcs", "mass_kg"],
        "joined",
    ),
    "groups": (
        "Report,,\n,Out,\nwho,a,a\n".replace(",Out,", ",Out,In") + BODY,
        ["who", "out_a", "in_a"],
        "lines 2, 3",
    ),
    "a table of notes": ("key,value\nsite,4\n\nwho,n,kg\n" + BODY, NAMED, "`key value`"),
    "totals": ("who,n,kg\n" + BODY + ",17,5.75\n,,\nSource: tills,,\n", NAMED, "2 rows of totals or notes"),
    "aligned": (
        "Stock on 1 March\n\nwho    n    kg\n----  --  ----\nAnn    5   2.5\nBo    12  3.25\n",
        NAMED,
        "fixed width",
    ),
    "aligned, with no header": ("Ann    5   2.5\r\nBo    12  3.25\r\n", UNNAMED, "no header"),
    "ruled": (
        "who  n      kg\n---- ------ ------\nAnn       5    2.5\nBo       12   3.25\n",
        NAMED,
        "fixed width",
    ),
    "aligned, with decimal commas": (
        "who    n    kg\nAnn    5   2,5\nBo    12  3,25\n",
        NAMED,
        "fixed width",
    ),
    "years below a group": (
        "who,Sold,Sold\n,2024,2025\n" + BODY,
        ["who", "sold_2024", "sold_2025"],
        "joined",
    ),
    "years above": (",2024,2025\nwho,Q1,Q1\n" + BODY, ["who", "2024_q1", "2025_q1"], "joined"),
    "a pair above": ("Customer,ACME,Ltd\nwho,n,qty\n" + BODY, ["who", "n", "qty"], "`Customer ACME Ltd`"),
    "a crosstab": (
        "Sum,Labels,\nwho,2024,2025\n" + BODY + "Grand Total,17,5.75\n",
        ["who", "2024", "2025"],
        "1 row of totals",
    ),
    "spaces": ("who n kg\n" + BODY.replace(",", " "), NAMED, "Ann"),
    "xml": (
        "<r><by>me</by><i who='Ann'><n>5</n><kg>2.5</kg></i><i who='Bo'><n>12</n><kg>3.25</kg></i></r>",
        NAMED,
        "taken from `i`",
    ),
    "a list further in": (
        json.dumps(
            {"page": {"items": [{"who": "Ann", "n": 5, "kg": 2.5}, {"who": "Bo", "n": 12, "kg": 3.25}]}}
        ),
        NAMED,
        "`page.items`",
    ),
    "avro": (
        avro(
            {"who": ["Ann", "Bo"], "n": [5, 12], "kg": [2.5, 3.25]},
            {"who": "string", "n": "int", "kg": "double"},
        ),
        NAMED,
        "Ann",
    ),
    "orc": (orc({"who": ["Ann", "Bo"], "n": [5, 12], "kg": [2.5, 3.25]}), NAMED, "Ann"),
    "a sheet of notes": (
        workbook([["Read me"], ["Made by", "us"]], [NAMED, ["Ann", 5, 2.5], ["Bo", 12, 3.25]]),
        NAMED,
        "sheet `S1`",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_layout_gives_the_same_rows(tmp_path, case):
    content, columns, words = CASES[case]
    said, names, rows = drafted(tmp_path, content)
    assert (names, rows) == (columns, ROWS)
    assert words in said


def test_sheets_with_one_header_are_one_table(tmp_path):
    content = workbook([NAMED, ["Ann", 5, 2.5]], [["Notes"]], [["March"], NAMED, ["Bo", 12, 3.25]])
    said, _, rows = drafted(tmp_path, content)
    assert rows == ["Ann|5|2.5|S1", "Bo|12|3.25|S3"]
    assert "sheets S1, S3" in said and "Left out: the sheet `S2`" in said


def test_record_types_are_told_apart(tmp_path):
    said, _, rows = drafted(tmp_path, "O|7\nL|nut|5\nL|cog|6\nO|8\nL|pin|1\n")
    assert rows == ["L|nut|5", "L|cog|6", "L|pin|1"]
    assert "2 lines of other kinds" in said


def test_aligned_columns_fit_every_file_and_keep_their_spaces(tmp_path):
    header = "Home town    At                    n\n"
    first = header + "New York     2026-03-01 10:00      5\nLos Gatos    2026-03-01 11:00      6\n"
    _, names, rows = drafted(tmp_path, first, header + "San Antonio  2026-03-02 10:00  12345\n")
    assert (names, rows[2]) == (["home_town", "at", "n"], "San Antonio|2026-03-02 10:00:00|12345")


@pytest.mark.parametrize(
    ("content", "count", "words"),
    [
        ("who,n\nAnn,unknown\n" + "Bo,5\n" * 4, 5, "values such as `unknown`"),
        ("who,n,kg\nAnn,,\nBo,5,1\nCy,6,2\n", 3, "Ann"),
        ("a,b,c\nx,y,\nz,w,v\np,q,1\nr,s,2\nm,u,3\n", 5, "x"),
        ("order,n\n#1001,5\n#1002,7\n", 2, "#1001"),
        ("Account:,x,\n2026-03-01,,5\n2026-03-02,,6\n", 2, "1 line of another kind"),
        ("Pending,Tea,-3.50\n2026-03-02,Bus,-9.10\n2026-03-03,Pay,9\n", 3, "no header"),
        ("A-1,Rent,2000\nA-2,Food,350\nA-3,Bus,20\n", 3, "no header"),
        ("Rent,2000\nFood,350\nBus,20\n", 2, "If it is a record"),
        ("id,who,n\n1,Ann,5\n\n2,Bo,none yet\n3,Cy,7\n4,Di,8\n5,Ed,9\n", 5, "Ann"),
        ("#1,2026-01-01\n#2,2026-01-02\n3,2026-01-03\n4,2026-01-04\n", 4, "no header"),
        ("Sample,Lead,Zinc\nS1,<0.5,ND\nS2,1.3,1.5\nS3,2,4\n", 3, "<0.5"),
        ("Land,2023,2024\nAland,..,..\nBland,1,2\nCland,3,5\n", 3, "Aland"),
        ("Made at\n2026-01-01 10:00\n2026-01-02 11:00\n", 2, "made_at"),
        ("Price,Close,High\nTicker,A,A\nDate,,\n2026-01-01,1,2\n2026-01-02,3,5\n", 2, "lines 1, 2, 3"),
        ("#1001,5\n#1002,7\n", 2, "no header"),
        ("who,town\nAnn,Oslo\nBo,Rome\n", 2, "read.header: false"),
        ("Ann,Oslo\nBo,Rome\nCy,Oslo\n", 3, "no header"),
        ("T1,Ann\nT2,Bo\nT3,Cy\n", 3, "no header"),
        ("name\nAnn Lee\nBo Berg\n", 2, "Ann Lee"),
        (
            "0001NUTS005\n0002BOLT012\n",
            2,
            "read.format: fixed",
        ),
    ],
)
def test_no_record_is_lost_and_a_doubt_names_its_setting(tmp_path, content, count, words):
    said, _, rows = drafted(tmp_path, content)
    assert (len(rows), words in said) == (count, True), said


@pytest.mark.parametrize(
    ("content", "rows", "words"),
    [
        ("n,grade\n1,1.1\n2,1.10\n", ["1|1.1", "2|1.10"], "`1.1` and `1.10` would become one"),
        ("n,version\n1,2.9\n2,2.10\n", ["1|2.9", "2|2.10"], "codes such as `2.10`"),
        ("n,icd_code\n1,250.1\n2,401.9\n", ["1|250.1", "2|401.9"], "codes such as"),
        ("n,born\n1,27/02/78\n2,14/09/99\n", ["1|27/02/78", "2|14/09/99"], "1999 or 2099"),
        ("n,price\n1,2.5\n2,2.50\n", ["1|2.50", "2|2.50"], ""),
        ("n,hired\n1,27/02/61\n2,14/09/99\n", ["1|27/02/61", "2|14/09/99"], "1961 or 2061"),
    ],
)
def test_a_type_is_chosen_only_if_it_changes_no_value(tmp_path, content, rows, words):
    said, _, published = drafted(tmp_path, content)
    assert (published, words in said) == (rows, True), said


@pytest.mark.parametrize(
    ("left", "right", "names"),
    [
        ("Cost $", "Cost €", ["cost_dollars", "cost_eur"]),
        ("PM2.5", "PM25", ["pm2_5_2", "pm25"]),
        ("C", "C#", ["c", "c_2"]),
    ],
)
def test_namesakes_keep_their_values_in_any_order(tmp_path, left, right, names):
    _, columns, rows = drafted(tmp_path, f"\ufeff{left},{right}\n1,20\n", f"\ufeff{right},{left}\n40,3\n")
    values = [dict(zip(columns, map(float, row.split("|")), strict=True)) for row in rows]
    assert values == [dict(zip(names, pair, strict=True)) for pair in ((1, 20), (3, 40))]
