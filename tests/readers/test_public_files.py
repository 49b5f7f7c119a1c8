"""Other projects' test files, against the values that those projects expect."""

import csv
import math
from datetime import datetime
from itertools import zip_longest

import pytest
from projects import SHARED_DATA, needs_shared_data

pytestmark = needs_shared_data

TYPED = {
    "text": "text",
    "date": "date",
    "integer": "int",
    "boolean": "bool",
    "float": "float",
    "datetime": "timestamp",
}
ABC = dict.fromkeys("abc", "text")
CSVKIT = [
    *((name, "testxls_converted.csv", TYPED) for name in ("test.xls", "sheets.xls", "test_skip_lines.xls")),
    *(
        (name, "testxlsx_converted.csv", TYPED)
        for name in ("test.xlsx", "sheets.xlsx", "test_skip_lines.xlsx")
    ),
    ("dummy.tsv", "dummy.csv", ABC),
    ("test_skip_lines.csv", "dummy.csv", ABC),
    ("testjson_multiline.json", "testjson_multiline_converted.csv", dict.fromkeys("abd", "int")),
    ("test_locale.csv", "test_locale_converted.csv", dict.fromkeys("abc", "float")),
    ("test_date_format.csv", "test_date_format_converted.csv", {"a": "date"}),
    ("test_numeric_date_format.csv", "test_date_format_converted.csv", {"a": "date"}),
    ("test_utf8_bom.csv", "test_utf8.csv", {"foo": "int", "bar": "int", "baz": "text"}),
    ("test_utf16_big.csv", "test_utf16_little.csv", ABC),
]


def expected_rows(path):
    encoding = "utf-16" if "utf16" in path.name else "utf-8-sig"
    with path.open(encoding=encoding, newline="") as lines:
        return list(csv.reader(lines))


def same(actual, expected):
    """By value: the expected files show numbers and times as their own tools print them."""
    actual, expected = (actual or "").strip(), expected.strip()
    for parse in (float, datetime.fromisoformat):
        try:
            one, other = parse(actual), parse(expected)
        except ValueError:
            continue
        return math.isclose(one, other, rel_tol=1e-9) if parse is float else one == other
    return actual == expected or (actual in ("true", "false") and actual == expected.lower())


@pytest.mark.parametrize(("name", "answers", "columns"), CSVKIT, ids=[case[0] for case in CSVKIT])
def test_csvkit(gate, name, answers, columns):
    folder = SHARED_DATA / "csvkit-examples"
    outcome = gate((folder / name).read_bytes(), columns, new_columns="ignore", max_quarantine="0%")
    header, *rows = expected_rows(folder / answers)
    expected = [[row[header.index(column)] for column in columns] for row in rows if any(row)]
    assert not outcome.holds
    for actual, row in zip(outcome.rows, expected, strict=True):
        assert all(map(same, actual, row)), (actual, row)


@pytest.mark.parametrize(
    "path", sorted(SHARED_DATA.glob("parquet-testing/*.parquet")), ids=lambda path: path.stem
)
def test_parquet_testing(gate, path):
    actual = [[cell or "" for cell in row] for row in gate(path.read_bytes()).rows]
    _, *rows = expected_rows(path.with_name(f"{path.stem}_expect.csv"))
    filled = [index for index, column in enumerate(zip(*rows, strict=True)) if any(column)]
    assert actual == [[row[index].strip() for index in filled] for row in rows]


def test_empty_text_in_json_is_held_until_it_is_declared_null(gate):
    folder = SHARED_DATA / "csvkit-examples"
    content = (folder / "testjson.json").read_bytes()
    assert "read.nulls" in gate(content, TYPED, max_quarantine="10%").holds["type"]
    header, *rows = expected_rows(folder / "testjson_converted.csv")
    for actual, row in zip(gate(content, TYPED, read={"nulls": [""]}).rows, rows, strict=True):
        assert all(map(same, actual, [row[header.index(name)] for name in TYPED])), (actual, row)


WORKBOOKS = SHARED_DATA / "excel-xlsx2csv"
HELD = {
    "datetime": "Declare its `columns`",
    "formatted_inline_string": "Declare its `columns`",
    "float": "looks like a record",
    "percentage": "looks like a record",
    "twolettercolumns": "looks like a record",
    "sheets": "read.sheet",
    "xlsx2csv-test-file": "read.sheet",
}


def expected_sheets(name):
    """Each sheet's rows that have content. A dashed title line, if there is any, opens a sheet."""
    sheets = []
    for row in expected_rows(WORKBOOKS / f"{name}.csv"):
        if row and row[0].startswith("-------- "):
            sheets.append([])
        elif any(row):
            sheets = sheets or [[]]
            sheets[-1].append(row)
    return sheets


def assert_sheet(outcome, rows):
    """The expected files keep empty columns, so cells are compared in those that have a value."""
    assert not outcome.holds
    actual, expected = (
        [column for column in zip_longest(*table, fillvalue="") if any(column)]
        for table in (outcome.rows, rows[1:])
    )
    for column, answers in zip(actual, expected, strict=True):
        assert all(same(*pair) for pair in zip(column, answers, strict=True)), (column, answers)


@pytest.mark.parametrize("name", sorted(path.stem for path in WORKBOOKS.glob("*.xlsx")))
def test_xlsx2csv_gives_its_values_or_a_clear_hold(gate, name):
    outcome = gate((WORKBOOKS / f"{name}.xlsx").read_bytes())
    if name in HELD:
        assert HELD[name] in " ".join(outcome.holds.values())
    else:
        assert_sheet(outcome, expected_sheets(name)[0])


@pytest.mark.parametrize(
    ("name", "sheet"), [("sheets", 1), ("sheets", 2), ("xlsx2csv-test-file", 1), ("twolettercolumns", 1)]
)
def test_xlsx2csv_holds_are_settled_by_the_setting_they_name(gate, name, sheet):
    outcome = gate((WORKBOOKS / f"{name}.xlsx").read_bytes(), read={"sheet": str(sheet), "header_row": 1})
    assert_sheet(outcome, expected_sheets(name)[sheet - 1])
