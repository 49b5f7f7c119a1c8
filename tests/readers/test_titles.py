"""Rows above the header: titles are counted, and what could be a record is quarantined."""

import pytest
from gating import workbook

ITEMS = {"id": "int", "name": "text"}
ABOVE = ["schema: the record is above the header (if it is a title, set `read.header_row`)"]


@pytest.mark.parametrize(
    "titles",
    ["Report, March 2026\nMade by, Sales\n", "# a, b\n# c, d\n# e, f\n", "Report,March\nYear,2026\n"],
)
def test_titles_as_wide_as_the_header_are_quarantined_unless_it_is_declared(gate, titles):
    content, count = f"{titles}id,name\n1,a\nx,b\n", titles.count("\n")
    outcome = gate(content, ITEMS)
    assert outcome.rows == [("1", "a")]
    assert list(outcome.reasons) == [*range(1, count + 1), count + 3]
    declared = gate(content, ITEMS, read={"header_row": count + 1})
    assert (declared.rows, list(declared.reasons)) == ([("1", "a")], [count + 3])
    assert declared.findings.detected["titles"] == count


@pytest.mark.parametrize(
    "content",
    ["Stock,\n\n7,cog\nid,name\n1,nut\n", workbook([["Stock"], [], [7, "cog"], ["id", "name"], [1, "nut"]])],
    ids=["csv", "sheet"],
)
def test_a_record_above_the_header_is_received_and_quarantined(gate, content):
    outcome = gate(content, ITEMS)
    assert (outcome.rows, outcome.quarantine) == ([("1", "nut")], [(3, ABOVE, "7,cog")])
    assert outcome.raw == [{"id": "7", "name": "cog", "_line": 3}, {"id": "1", "name": "nut", "_line": 5}]
    assert outcome.findings.detected["titles"] == 1
    declared = gate(content, ITEMS, read={"header_row": 4})
    assert (declared.gated.received, len(declared.raw), declared.findings.detected["titles"]) == (1, 1, 2)


def test_rows_above_the_header_keep_their_lines_and_a_sep_line_is_no_row(gate):
    outcome = gate('sep=;\r\n"Stock\r\nof March"\r\n7;"a\r\nb";c\r\nid;name\r\n1;nut\r\n', ITEMS)
    assert outcome.quarantine == [(4, ABOVE, '7;"a\r\nb";c')]
    assert (outcome.rows, outcome.findings.detected["titles"]) == ([("1", "nut")], 1)


def test_titles_above_one_column_or_only_words(gate):
    assert gate("Report\nMarch\nid\n1\n2\n", {"id": "int"}).values == ["1", "2"]
    assert gate("Report, March\nBy, Sales\na,b\nx,y\n", {"a": "text", "b": "text"}).rows == [("x", "y")]


@pytest.mark.parametrize("titles", ["Sales, March\n", "Sales, March\n\n", "Sales, March, all towns\n\n"])
def test_titles_with_no_declared_columns(gate, titles):
    assert gate(f"{titles}id,name,qty\n1,a,3\n2,b,4\n").rows == [("1", "a", "3"), ("2", "b", "4")]


def test_records_above_a_late_header_hold_the_delivery(gate):
    assert gate("1,a\n2,b\n3,c\nid,name\n4,d\n", ITEMS).holds


@pytest.mark.parametrize(
    "content", ["a,b\n\nx,NA\ny,1\nz,2\n", "a,b\nx,u\n\ny,v\nz,2\n", ",b\nx,u\ny,1\nz,2\n"]
)
def test_a_record_of_words_is_not_taken_for_the_header(gate, content):
    assert gate(content).values == ["x", "y", "z"]


def test_a_record_that_holds_a_column_name_is_not_the_header(gate):
    outcome = gate("ident,title\n\n1,name\n2,b\n", ITEMS)
    assert (outcome.gated.received, list(outcome.holds)) == (2, ["schema"])


def test_a_joined_file_repeats_the_header_with_its_byte_order_mark(gate):
    outcome = gate("\ufeffa,b\nx,y\n\ufeffa,b\nz,y\n", {"a": "text", "b": "text"})
    assert (outcome.values, list(outcome.reasons)) == (["x", "z"], [3])
