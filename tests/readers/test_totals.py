"""Totals are told by arithmetic, and a record that merely equals a sum is published."""

import random

import pytest
from gating import workbook


def lines_of_totals(outcome):
    return [line for line, reasons in outcome.reasons.items() if "totals" in reasons[0]]


def as_files(rows):
    """The same table as CSV and as a sheet."""
    text = "".join(";".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)
    return [text, workbook(rows)]


HEADER = ["area", "shop", "units", "takings"]
A, B, C, D = ["N", "a", 3, 10.25], ["N", "b", 4, 7.5], ["S", "c", 9, -2.25], ["S", "d", 1, 40.5]
TABLES = {
    "an unknown word": ([A, B, C, ["Yekun", None, 16, 15.5]], [5]),
    "no word": ([A, B, C, [None, None, 16, 15.5]], [5]),
    "no gap": ([A, B, ["Итого", "-", 7, 17.75]], [4]),
    "no spaces": ([A, B, ["全国", "売上合計", 7, 17.75]], [4]),
    "a mean beside a sum": ([A, B, ["Both", None, 7, 8.875]], [4]),
    "above its records": ([["World", None, 17, 56], A, B, C, D], [2]),
    "subtotals": (
        [A, B, ["N", None, 7, 17.75], C, D, ["S", None, 10, 38.25], [None, None, 17, 56]],
        [4, 7, 8],
    ),
    "subtotals above": ([["N", None, 7, 17.75], A, B, ["S", None, 10, 38.25], C, D], [2, 5]),
    "a group of one": ([A, B, ["N", None, 7, 17.75], C, ["S", None, 9, -2.25]], [4, 6]),
    "records after it": ([A, B, ["N Ergebnis", None, 7, 17.75], C, D], [4]),
    "below a heading": ([A, ["South", None, None, None], C, D, ["Summa", None, 10, 38.25]], [6]),
    "printed": (
        [["N", "a", "1,200", "$5.00"], ["N", "b", "(200)", "$0.50"], ["Zbroj", None, "1,000", "$5.50"]],
        [4],
    ),
    "one that is wrong": ([A, B, ["N sum", None, 8, 1], C, D, ["S sum", None, 10, 38.25]], [4, 7]),
    "rounded": ([["N", "a", None, 100.3], ["N", "b", None, 200.3], ["Alle", None, None, 300.7]], [4]),
}


@pytest.mark.parametrize("case", TABLES)
def test_totals_are_quarantined_or_passed_over(gate, case):
    rows, lines = TABLES[case]
    for content in as_files([HEADER, *rows]):
        outcome = gate(content)
        assert (lines_of_totals(outcome), outcome.gated.quarantined) == (lines, len(lines))
        assert "read.totals" in outcome.results["schema"].message
        declared = gate(content, read={"totals": True})
        assert (declared.rows, declared.gated.quarantined) == (outcome.rows, 0)
        assert len(declared.raw) == len(declared.rows)
        assert gate(content, read={"totals": False}).gated.accepted == len(rows)


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, A, B, ["S", "c", 7, 17.75]],
        [HEADER, A, B, ["S", "c", 7, 17.75], C],
        [HEADER, A, B, ["S", "Total", 8, 1.5], C],
        [HEADER, A, B, ["Total", "Paris", 7, 17.75]],
        [HEADER, A, ["S", None, 3, 10.25]],
        [HEADER, A, B, ["S", None, 7, 17.75], ["S", None, 5, 1], ["S", None, 2, 2]],
        [["id", "who", "n", "note"], [1, "a", 10, "x"], [2, "b", 20, "y"], [3, "c", 30, None]],
        [["id", "who", "n"], [7, "a", 10], [8, "b", 20], [9, None, 30]],
        [["who", "n"], ["Summer", 1], ["Sumner", 2], ["Totally", 3]],
    ],
)
def test_a_record_that_happens_to_equal_a_sum_is_published(gate, rows):
    for content in as_files(rows):
        outcome = gate(content)
        assert (outcome.gated.accepted, outcome.results["schema"].status) == (len(rows) - 1, "passed")


def test_arithmetic_alone_warns_or_if_it_is_beyond_chance_holds(gate):
    slight = gate("who,n\na,10\nb,20\nc,30\nd,60\n")
    assert (slight.gated.accepted, slight.results["schema"].warns) == (4, True)
    content = "who,n\na,10.17\nb,250.4\nc,33.09\nd,1\nYekun,294.66\n"
    assert "line 6 are the sums of 4 other records" in gate(content).holds["schema"]
    assert gate(content, read={"totals": True}).values == ["a", "b", "c", "d"]


@pytest.mark.parametrize("group", [7, 20_000])
def test_nested_subtotals_in_a_large_file(gate, group):
    rng, lines, expected, outer = random.Random(1), ["g,who,n"], [], 0
    for number in range(1, 60_000 // group + 1):
        cents = [rng.randrange(-2000, 9000) for _ in range(group)]
        lines += [f"g{number},w,{value / 100}" for value in cents]
        outer += sum(cents)
        for label, total in [(f"g{number}", sum(cents)), *[("", outer)] * (number % 20 == 0)]:
            lines.append(f"{label},,{total / 100}")
            expected += [len(lines)] * bool(total)
        outer *= number % 20 != 0
    outcome = gate("\n".join(lines), {"g": "text", "n": "float"})
    assert (outcome.holds, lines_of_totals(outcome)) == ({}, expected)


def test_one_subtotal_far_from_both_ends(gate):
    rows = [["g", "who", "n"], *[["a", "w", 2]] * 300, ["a", None, 600], *[["b", "w", 3]] * 300]
    assert [lines_of_totals(gate(content)) for content in as_files(rows)] == [[302]] * 2


def test_notes_below_a_table_are_no_records(gate):
    for rows in ([A, B, [None] * 4], [A, B, ["Sum", None, 7, 17.75]]):
        for content in as_files([HEADER, *rows, ["Source: tills", None, None, None]]):
            outcome = gate(content)
            assert (outcome.gated.accepted, outcome.reasons[5]) == (
                2,
                ["schema: the record is a note below the table"],
            )


def test_a_fixed_width_report_has_totals_too(gate):
    content = "nut  a   5\nbolt b  12\n----------\nYekun   17\n"
    columns = {"item": {"at": "1-5"}, "bin": {"at": "6-6"}, "n": {"at": "7-10"}}
    assert lines_of_totals(gate(content, columns, read={"format": "fixed"})) == [4]


def test_a_delivery_of_the_first_rules_keeps_its_subtotal(gate):
    recorded = {"format": "csv", "encoding": "utf-8", "delimiter": ";", "header_row": 1}
    [text, _] = as_files([HEADER, *TABLES["records after it"][0]])
    assert gate(text, recorded=recorded).gated.accepted == 5
