import pytest

COLUMNS = {"id": {"type": "int", "at": "1-3"}, "town": {"at": "4-11"}, "qty": {"type": "int", "at": "12-14"}}
FIXED = {"format": "fixed"}
PACKED = "001Köln    005\n002Besançon012\n003           \n"
ROWS = [("1", "Köln", "5"), ("2", "Besançon", "12"), ("3", None, None)]
SAVINGS = {
    "plain": PACKED,
    "windows": PACKED.replace("\n", "\r\n").encode("cp1252") + b"\x1a",
    "utf-16": PACKED.encode("utf-16"),
    "trimmed": PACKED.rstrip(),
    "blank lines and page breaks": "\n" + PACKED.replace("\n0", "\n  \n\f0"),
}
WEATHER = {"year": {"type": "int", "at": "1-4"}, "rain": {"type": "float", "at": "6-11"}}


@pytest.mark.parametrize("saving", SAVINGS)
def test_fields_are_counted_in_characters(gate, saving):
    outcome = gate(SAVINGS[saving], COLUMNS, read=FIXED, max_quarantine="0%")
    assert (outcome.rows, outcome.holds, outcome.findings.repairs) == (ROWS, {}, ())
    assert [row["id"] for row in outcome.raw] == ["001", "002", "003"]


@pytest.mark.parametrize(
    "record", ["004Leeds   01", "004Wolverton012", "004Köln   005"], ids=["cut", "shifted", "padded in bytes"]
)
def test_a_record_of_another_length_is_quarantined(gate, record):
    outcome = gate(PACKED + record, COLUMNS, read=FIXED)
    assert (outcome.rows, outcome.quarantine) == (
        ROWS,
        [(4, ["schema: the record is not as long as most"], record)],
    )


def test_a_header_its_rule_and_its_repeats_are_no_records(gate):
    content = "Station 4\nyear   rain\n----  -----\n2025    8.5\nyear   rain\n2026  126.5\n"
    outcome = gate(content, WEATHER, read=FIXED | {"header_row": 2})
    assert outcome.rows == [("2025", "8.5"), ("2026", "126.5")]
    assert outcome.reasons == {5: ["schema: the record repeats the header"]}
    assert [row["_line"] for row in outcome.raw] == [4, 5, 6]


@pytest.mark.parametrize("read", [{}, {"header_row": 1}])
def test_a_number_that_outgrows_its_range_is_not_cut(gate, read):
    content = "year   rain\n" * len(read) + "2024    8.5\n2025   12.5\n2026-1234.5\n"
    outcome = gate(content, WEATHER, read=FIXED | read)
    assert outcome.rows == [("2024", "8.5"), ("2025", "12.5")]
    assert "`at`" in outcome.quarantine[0][1][0]


def test_columns_that_have_moved_hold_the_file(gate):
    outcome = gate("year    sun   rain\n2025    1.5    8.5\n", WEATHER, read=FIXED | {"header_row": 1})
    assert "the header has rain at 15" in outcome.holds["schema"]


def test_a_header_that_is_not_declared_holds_the_file(gate):
    assert "`read.header_row`" in gate("year   rain\n2025    8.5\n", WEATHER, read=FIXED).holds["schema"]
    assert gate("\nyear   rain\n2025    8.5\n", WEATHER, read=FIXED | {"header": True}).rows == [
        ("2025", "8.5")
    ]


def test_control_lines_are_checked(gate):
    control = {"last_line": r"T(?P<rows>\d+)"}
    assert gate(PACKED + "T003\n", COLUMNS, read=FIXED, control=control).holds == {}
    assert "control" in gate(PACKED + "T004\n", COLUMNS, read=FIXED, control=control).holds


def test_each_sender_has_its_own_ranges(project):
    project.define(
        stock={
            "files": "inbox/{sender}/*",
            "columns": {"id": "int", "qty": "int"},
            "senders": {
                "north": {"read": FIXED, "columns": {"id": {"at": "1-2"}, "qty": {"at": "3-5"}}},
                "south": {"read": FIXED, "columns": {"id": {"at": 4}, "qty": {"at": "1-3"}}},
                "west": {},
            },
        }
    )
    for sender, content in {"north": "01005\n", "south": "0122\n", "west": "qty,id\n7,3\n"}.items():
        project.write(f"inbox/{sender}/a.txt", content)
    project.lake.run()
    assert project.rows("from refined.stock order by id") == [(1, 5), (2, 12), (3, 7)]


@pytest.mark.parametrize(
    ("content", "words", "holds"),
    [
        ("0001nut       120\n0002bolt      130\n", "go on past character 15", False),
        ("\ufeff0001Köln   120\n0002Gävle  130\n0003Oslo    140\n", "in bytes", True),
        ("0001nut     1200002bolt    130", "line end", True),
    ],
)
def test_a_fault_that_most_records_share_is_said(gate, content, words, holds):
    columns = {"id": {"at": "1-4"}, "name": {"at": "5-12"}, "qty": {"at": "13-15"}}
    result = gate(content, columns, read={"format": "fixed"}).results["schema"]
    assert (words in result.message, result.holds, result.warns) == (True, holds, not holds)


def test_a_trailer_is_checked_and_a_missing_one_is_named(gate):
    settings = {"read": {"format": "fixed"}, "control": {"last_line": r"T(?P<rows>\d+)"}}
    assert gate("D1\nD2\nT2\n", {"id": {"at": "2-2"}}, **settings).holds == {}
    assert "last line is missing" in gate("D1\nD2\n", {"id": {"at": "2-2"}}, **settings).holds["control"]
