"""Rows above the header: titles are passed over, and records never are."""

import pytest

ITEMS = {"id": "int", "name": "text"}


@pytest.mark.parametrize(
    "titles",
    ["Report, March 2026\nMade by, Sales\n", "# a, b\n# c, d\n# e, f\n", "Report,March\nYear,2026\n"],
)
def test_titles_as_wide_as_the_header(gate, titles):
    outcome = gate(f"{titles}id,name\n1,a\nx,b\n", ITEMS)
    assert outcome.rows == [("1", "a")]
    assert list(outcome.reasons) == [titles.count("\n") + 3]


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
