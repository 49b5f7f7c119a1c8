"""JSON, Parquet and workbooks."""

import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow
import pytest
import xlwt
from gating import parquet, workbook

ITEMS = {"id": "int", "qty": "int"}
RECORDS = [{"id": 1, "qty": 5}, {"id": 2, "qty": "x"}]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("\r\n\r\n".join(map(json.dumps, RECORDS)), 3),
        (json.dumps(RECORDS), 2),
        (json.dumps(RECORDS, indent=1).encode("utf-16"), 6),
        ("\n".join(json.dumps(record, indent=1) for record in RECORDS), 5),
        (json.dumps({"id": "page 1", "links": [{"next": 2}], "data": RECORDS}), 2),
    ],
    ids=["lines", "array", "indented array", "indented objects", "wrapped"],
)
def test_json_layouts(gate, content, line):
    outcome = gate(content, ITEMS)
    assert (outcome.rows, list(outcome.reasons)) == ([("1", "5")], [line])
    assert json.loads(outcome.quarantine[0][2]) == RECORDS[1]
    assert [row["qty"] for row in outcome.raw] == ["5", "x"]


def test_one_record_with_a_list_inside_is_not_a_wrapper(gate):
    assert gate('{"id": 1, "qty": 2, "parts": [{"id": 7}]}', ITEMS).rows == [("1", "2", '[{"id":7}]')]


@pytest.mark.parametrize("bad", ['{"id": ', "[1]", "7", '{"id": 1, "id": 2}', '{"id": 1} x', '{"id": "\0"}'])
@pytest.mark.parametrize("place", [1, 2])
def test_a_bad_json_line_spoils_only_itself(gate, bad, place):
    lines = ['{"id": 1}', '{"id": 2}', '{"id": 3}']
    lines.insert(place - 1, bad)
    outcome = gate("\n".join(lines), {"id": "int"})
    assert (outcome.values, list(outcome.reasons)) == (["1", "2", "3"], [place])


@pytest.mark.parametrize("cut", [-1, -2, -9])
def test_a_json_array_cut_short_is_held(gate, cut):
    assert "cut short" in gate(json.dumps(RECORDS)[:cut], ITEMS).holds["readable"]


def test_json_numbers_keep_every_digit(gate):
    inner = '{"x": [1.50, "y: 2.0"], "z": 0.12345678901234567890}'
    line = '{"a": 9100000000000000.07, "b": 1.10, "c": ' + inner + ', "d": 1e2}'
    columns = {"a": "decimal(18,2)", "b": "text", "c": "json", "d": "int"}
    columns["z"] = {"type": "decimal(21,20)", "aliases": ["c.z"]}
    outcome = gate(line, columns)
    nested = '{"x":[1.50,"y: 2.0"],"z":0.12345678901234567890}'
    assert outcome.rows == [("9100000000000000.07", "1.10", nested, "100", "0.12345678901234567890")]
    assert outcome.gated.repaired == 0


def test_an_object_that_an_alias_reaches_into_is_not_a_new_column(gate):
    outcome = gate(
        '{"to": {"town": "Oslo"}}\n{"to": 1}', {"town": {"aliases": "to.town"}}, new_columns="hold"
    )
    assert (outcome.rows, outcome.holds) == ([("Oslo",), (None,)], {})


def test_empty_text_can_be_declared_null(gate):
    assert gate('{"n": ""}', {"n": "int"}, read={"nulls": [""]}).values == [None]


def test_json_text_is_text(gate):
    outcome = gate(
        '{"t": "", "j": "5", "n": 1.234}\n{"n": "2,5"}\n{"n": ""}', {"t": "text", "j": "json", "n": "float"}
    )
    assert outcome.rows == [("", '"5"', "1.234"), (None, None, "2.5")]
    assert outcome.reasons == {3: ["type: n is not a float"]}


def test_any_json_key_is_only_a_key(gate):
    keys = ["", "a/b", "~0", "*", "$.x", "0", "-", "it's", 'q"', "\0"]
    assert gate(json.dumps({key: position for position, key in enumerate(keys)})).rows == [
        tuple(map(str, range(len(keys))))
    ]


def test_parquet_values_are_converted_only_when_nothing_is_lost(gate):
    sent = {
        "n": [12.0, 2.6, 1.0, 1.0],
        "fee": [Decimal("1.500"), Decimal("1.000"), Decimal("1.239"), Decimal("1.000")],
        "day": [datetime(2026, 3, 1)] * 3 + [datetime(2026, 3, 1, 10)],
        "f": pyarrow.array([1.1] * 4, pyarrow.float32()),
        "s": [b"caf\xc3\xa9"] * 4,
    }
    outcome = gate(
        parquet(sent), {"n": "int", "fee": "decimal(9,2)", "day": "date", "f": "float", "s": "text"}
    )
    assert outcome.rows == [("12", "1.50", "2026-03-01", "1.1", "café")]
    assert list(outcome.reasons) == [2, 3, 4]
    assert json.loads(outcome.quarantine[0][2])["n"] == 2.6


def test_undeclared_parquet_columns_keep_their_types(gate):
    sent = {
        "a": pyarrow.array([1], pyarrow.int8()),
        "b": [Decimal("1.5")],
        "c": [datetime(2026, 3, 1, tzinfo=UTC)],
        "d": [{"x": [1]}],
        "e": pyarrow.array([1], pyarrow.timestamp("ns")),
        "f": [None],
    }
    outcome = gate(parquet(sent), {"x": {"type": "json", "aliases": ["d.x"]}})
    assert [kind for _, kind in outcome.gated.added] == [
        "BIGINT", "DECIMAL(2,1)", "TIMESTAMP WITH TIME ZONE", "JSON", "VARCHAR",
    ]  # fmt: skip
    assert outcome.rows[0][:2] == ("[1]", "1")


def test_a_sheet_as_people_lay_it_out(gate):
    rows = [
        [None, "Fees"],
        [],
        [None, "Code", "Fee", "Day", None],
        [None, 42, 0.1 + 0.2, date(2026, 3, 1), "stray"],
        [],
        [None, "007", "1.50", 46083],
        [None, "x", "#DIV/0!", None],
        [None, "y", "=1+1", None],
    ]
    outcome = gate(workbook(rows), {"code": "text", "fee": "decimal(9,2)", "day": "date"})
    assert outcome.rows == [("42", "0.30", "2026-03-01", "stray"), ("007", "1.50", "2026-03-02", None)]
    assert [(line, record) for line, _, record in outcome.quarantine] == [(7, "x,#DIV/0!,,"), (8, "y,=1+1,,")]
    assert (outcome.gated.repaired, outcome.findings.detected["header_row"]) == (1, 3)
    assert [row["_line"] for row in outcome.raw] == [4, 6, 7, 8]


def test_the_sheet_is_the_one_with_the_columns(gate):
    notes, first, second = [["Read me"]], [["id", "qty"], [1, 2]], [["id", "qty"], [3, 4]]
    assert gate(workbook(notes, first, []), ITEMS).rows == [("1", "2")]
    assert "read.sheet" in gate(workbook(first, second), ITEMS).holds["readable"]
    assert gate(workbook(first, second), ITEMS, read={"sheet": "2"}).rows == [("3", "4")]
    assert "S1, S2" in gate(workbook(first, second), ITEMS, read={"sheet": "Jan"}).holds["readable"]


@pytest.mark.parametrize(
    "content",
    [
        'not json\n{"id": 2}\n{"id": 3}\n',
        '{"id": 1, "a": {\n{"id": 2}\n{"id": 3}\n',
        '[5, {"id": 2}, {"id": 3}]',
    ],
)
def test_a_bad_first_record_spoils_only_itself(gate, content):
    outcome = gate(content, {"id": "int"})
    assert (outcome.values, list(outcome.reasons)) == (["2", "3"], [1])


def test_a_dotted_alias_serves_every_spelling_and_shape(gate):
    content = '{"a": {"Zip Code": 1}}\n{"a": {"zip_code": 2}}\n{"zip": 3}\n{"a.zip_code": 4}\n{"a": 5}\n'
    outcome = gate(content, {"zip": {"type": "int", "aliases": ["a.zip_code"]}})
    assert outcome.values == ["1", "2", "3", "4", None]


def test_a_record_with_name_and_alias_does_not_blank_those_with_the_alias_alone(gate):
    outcome = gate('{"id": 1, "no": 2}\n{"no": 4}\n', {"id": {"type": "int", "aliases": ["no"]}})
    assert outcome.rows == [("1", "2"), ("4", "4")]


def test_an_undeclared_column_never_rounds_a_long_number(gate):
    assert gate('{"x": 9007199254740993}\n{"x": 1.5}\n').values == ["9007199254740993", "1.5"]
    assert gate('{"x": 9007199254740993}\n{"x": 1}\n').gated.added == (("x", "BIGINT"),)


def test_no_bytes_are_no_records_where_a_feed_may_send_none(gate):
    outcome = gate("", ITEMS, allow_empty=True)
    assert (outcome.holds, outcome.raw) == ({}, [])
    assert gate("", ITEMS).holds


def test_a_merged_cell_has_its_value_once(gate):
    book = openpyxl.load_workbook(io.BytesIO(workbook([["Stock"], ["id", "qty"], [1, 5], [2]])))
    book["S1"].merge_cells("A1:B1")
    book["S1"].merge_cells("B3:B4")
    book.save(saved := io.BytesIO())
    assert gate(saved.getvalue(), ITEMS).rows == [("1", "5"), ("2", None)]


def test_a_sheet_never_rounds_a_long_number_into_an_int(gate):
    outcome = gate(workbook([["id"], [1234567890123456789], [2**53 + 1], [1e14 + 0.5], [2**53 - 1]]), ITEMS)
    assert (outcome.values, list(outcome.reasons)) == ([str(2**53 - 1)], [2, 3, 4])


def test_a_dotted_alias_reaches_into_a_list(gate):
    outcome = gate('{"lines": [{"SKU": 7}]}\n' * 2, {"sku": {"type": "int", "aliases": ["lines.0.sku"]}})
    assert outcome.values == ["7", "7"]


def test_an_error_value_in_xls_is_not_null(gate):
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    for number, row in enumerate([["id", "qty"], [1, 5], [2]]):
        for column, value in enumerate(row):
            sheet.write(number, column, value)
    sheet.row(2).set_cell_error(1, "#DIV/0!")
    book.save(saved := io.BytesIO())
    outcome = gate(saved.getvalue(), ITEMS)
    assert outcome.rows == [("1", "5")]
    assert outcome.quarantine == [(3, ["type: qty is not an int"], "2,#DIV/0!")]
