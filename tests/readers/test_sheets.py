"""Several sheets, headers of several rows, merged cells and display formats."""

import io

import openpyxl
import pytest
import xlwt

ITEMS = {"id": "int", "qty": "int"}


def xlsx(sheets, merges=(), formats=None):
    """`merges` are first and last row and column, and `formats` is by column; all count from 0."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for top, row in enumerate(rows):
            for left, value in enumerate(row):
                sheet.cell(top + 1, left + 1, value).number_format = (formats or {}).get(left, "General")
        for top, bottom, left, right in merges:
            sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def xls(sheets, merges=(), formats=None):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        for merge in merges:
            sheet.merge(*merge)
        for top, row in enumerate(rows):
            for left, value in enumerate(row):
                sheet.write(
                    top, left, value, xlwt.easyxf(num_format_str=(formats or {}).get(left, "General"))
                )
    book.save(saved := io.BytesIO())
    return saved.getvalue()


both = pytest.mark.parametrize("save", [xlsx, xls])
MONTHS = {
    "Notes": [["Read me"]],
    "2026-02": [["id", "qty"], [1, 5], [2, "x"]],
    "2026-01": [["January"], [], ["Qty", "ID"], [7, 3]],
    "2026-03": [],
}


@both
@pytest.mark.parametrize("sheet", ["2026-*", ["2026-01", "2"], ["2026-0[12]", "2026-02"]])
def test_several_sheets_are_one_batch_in_the_order_of_the_book(gate, save, sheet):
    settings = {"read": {"sheet": sheet}, "derive": {"month": "_sheet"}}
    outcome = gate(save(MONTHS), ITEMS, **settings)
    assert outcome.rows == [("1", "5", "2026-02"), ("3", "7", "2026-01")]
    assert outcome.quarantine == [("2026-02", 3, ["type: qty is not an int"], "2,x")]
    again = gate(save(MONTHS), ITEMS, recorded=outcome.findings.detected)
    assert (again.gated.received, again.findings.detected) == (3, outcome.findings.detected)


def test_an_exact_name_wins_and_a_fault_names_its_sheet(gate):
    sheets = {"a(1)": [["id"], [1]], "b": [["other"], [2]]}
    assert gate(xlsx(sheets), ITEMS, read={"sheet": "A(1)"}).values == ["1"]
    assert (
        "in the sheet `b`: none of the declared"
        in gate(xlsx(sheets), ITEMS, read={"sheet": "*"}).holds["schema"]
    )
    assert "no sheet `c*`" in gate(xlsx(sheets), ITEMS, read={"sheet": ["b", "c*"]}).holds["readable"]


def test_sheets_show_in_raw_and_quarantine_and_survive_an_edit(project):
    feed = {"columns": ITEMS, "read": {"sheet": "2026-*"}, "max_quarantine": "50%"}
    project.define(f=feed)
    project.send("f", "a.xlsx", xlsx(MONTHS))
    assert project.rows("select _sheet, _line, qty from raw.f order by all") == [
        ("2026-01", 4, "7"),
        ("2026-02", 2, "5"),
        ("2026-02", 3, "x"),
    ]
    assert project.rows("select _sheet, _line from quarantine.f") == [("2026-02", 3)]
    project.define(f=feed | {"derive": {"month": "_sheet"}})
    project.lake.run()
    assert project.rows("select id, month from refined.f order by 1") == [(1, "2026-02"), (3, "2026-01")]
    assert "2026-01" in project.cli("show", "f/a.xlsx").out
    project.cli("verify", "--rebuild")


@both
def test_a_merged_header_cell_covers_its_range_and_no_more(gate, save):
    rows = [["Report"], ["Shop", "Spring", None, None], [None, "Sold", "Back", "Note"], ["a", 1, 2, "ok"]]
    outcome = gate(save({"S": rows}, [(1, 2, 0, 0), (1, 1, 1, 2)]), read={"header_row": [2, 3]})
    assert outcome.raw == [{"Shop": "a", "Spring Sold": "1", "Spring Back": "2", "Note": "ok", "_line": 4}]


def test_no_header_comments_and_record_types(gate):
    content = xlsx({"S": [["# made today"], ["D", 1, 5], ["T", 1], ["D", 2, 6, "more"], ["D", 3, 7]]})
    outcome = gate(content, {"kind": "text", **ITEMS}, read={"header": False, "comment": "#", "only": "^D,"})
    assert (outcome.rows, list(outcome.reasons)) == ([("D", "1", "5"), ("D", "3", "7")], [4])
    assert [outcome.findings.detected[count] for count in ("comments", "other_lines")] == [1, 1]
    assert [row["_line"] for row in outcome.raw] == [2, 4, 5]


@both
def test_a_cell_merged_down_warns_until_a_setting_says_what_it_means(gate, save):
    content = save(
        {"S": [["area", "n"], ["N", 1], [None, 2], ["S", 7], [None, None]]}, [(1, 2, 0, 0), (3, 4, 0, 0)]
    )
    outcome = gate(content)
    assert (outcome.values, outcome.results["schema"].warns) == (["N", None, "S"], True)
    assert "`area` has a cell merged over rows 2 to 3" in outcome.results["schema"].message
    for setting, values in {"fill": ["N", "N", "S"], "blank": ["N", None, "S"]}.items():
        settled = gate(content, read={"merged_cells": setting})
        assert (settled.values, settled.results["schema"].status) == (values, "passed")
    assert gate(content, {"n": "int"}, new_columns="ignore").results["schema"].status == "passed"


@both
def test_zeros_that_only_a_format_shows_warn_in_a_text_column(gate, save):
    rows = [["zip", "ssn", "price"], [90210, 123456789, 5], [501, 12345678, 7]]
    content = save({"S": rows}, formats={0: "00000", 1: r"000\-00\-0000", 2: "00.00"})
    outcome = gate(content, {"zip": "text", "ssn": "int", "price": "text"})
    assert outcome.results["schema"].warns and outcome.results["schema"].message.count("shows") == 1
    assert "`zip` shows `00501` in row 3" in outcome.results["schema"].message
    assert gate(content, read={"leading_zeros": "keep"}).rows[1] == ("00501", "012-34-5678", "7.0")
    assert gate(content, {"zip": "text"}, read={"leading_zeros": "drop"}).results["schema"].status == "passed"


@both
def test_a_negative_number_in_a_dates_format_is_no_time_of_day(gate, save):
    rows = [["shift", "day", "span"], [-0.25, 46000, -0.25], [0.5, -5, 1.5]]
    content = save({"S": rows}, formats={0: "hh:mm", 1: "dd/mm/yyyy", 2: "[h]:mm"})
    as_text = gate(content, dict.fromkeys(rows[0], "text"))
    assert as_text.rows == [("-0.25", "2025-12-09", "-6:00:00"), ("12:00:00", "-5", "36:00:00")]
    assert gate(content, {"day": "date"}).gated.accepted == 1


def test_a_sheet_that_has_declared_columns_is_not_left_out_in_silence(gate):
    content = xlsx({"Jan": [["id", "qty"], [1, 5]], "Feb": [["id", "count"], [2, 6]], "Notes": [["Read me"]]})
    for read in ({}, {"sheet": ["Jan"]}):
        assert "also in `Feb`, which" in gate(content, ITEMS, read=read).results["schema"].message
    assert gate(content, ITEMS, read={"sheet": "Jan"}).results["schema"].status == "passed"
