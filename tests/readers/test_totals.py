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
    "before a larger record": ([A, B, ["N", None, 7, 17.75], ["S", "e", 90, 900.5]], [4]),
    "an outline": (
        [
            ["N", None, 7, 17.75],
            [None, *A[1:]],
            [None, *B[1:]],
            ["S", None, 10, 38.25],
            [None, *C[1:]],
            [None, *D[1:]],
            ["Hepsi", None, 17, 56],
        ],
        [2, 5, 8],
    ),
    "all at the end": ([A, B, C, D, ["N Total", None, 7, 17.75], ["S Total", None, 10, 38.25]], [6, 7]),
    "a rollup": ([A, B, ["N", "NULL", 7, 17.75], C, D, ["S", "-", 10, 38.25]], [4, 7]),
    "by year": ([[2025, *A[1:]], [2025, *B[1:]], [2025, None, 7, 17.75], [2026, *C[1:]]], [4]),
    "a count beside the label": ([A, B, ["N Total", "2 shops", 7, 17.75], C], [4]),
    "rounded shares": ([*[["N", "a", None, 33.3]] * 3, ["N", "Total", None, "100.0"]], [5]),
    "over a bad value": ([A, ["N", "b", "4O", "x"], C, [None, "Summa", 52, 99]], [5]),
    "below a heading": ([A, ["South", None, None, None], C, D, ["Summa", None, 10, 38.25]], [6]),
    "printed": (
        [["N", "a", "1,200", "$5.00"], ["N", "b", "(200)", "$0.50"], ["Zbroj", None, "1,000", "$5.50"]],
        [4],
    ),
    "one that is wrong": ([A, B, ["N total", None, 8, 1], C, D, ["S total", None, 10, 38.25]], [4, 7]),
    "rounded": ([["N", "a", None, 100.3], ["N", "b", None, 200.3], ["Alle", None, None, 300.7]], [4]),
}


@pytest.mark.parametrize("case", TABLES)
def test_totals_are_quarantined_and_if_declared_hold_nothing(gate, case):
    rows, lines = TABLES[case]
    for content in as_files([HEADER, *rows]):
        outcome = gate(content)
        assert (lines_of_totals(outcome), outcome.gated.quarantined) == (lines, len(lines))
        assert "read.totals" in outcome.results["schema"].message
        declared = gate(content, read={"totals": True}, max_quarantine=0)
        assert (declared.rows, declared.gated.quarantined) == (outcome.rows, len(lines))
        assert not declared.holds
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
        [["day", "who", "n"], ["2026-03-01", "a", 20], ["2026-03-02", "b", 30], ["2026-03-03", None, 50]],
        [["who", "n"], ["a", 5], ["b", 10], ["All Bar One", 15]],
        [["who", "note", "n"], ["Oral Total", None, 4], ["b", "x", 4], ["c", None, 40], ["d", "y", 7]],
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


def test_subtotals_that_nothing_sets_apart_hold_the_file(gate):
    content = "who,n\nNorth,35\nAnn,10\nBo,25\nSouth,51\nCy,20\nDi,31\nGrand Total,86\n"
    for read in ({}, {"totals": True}):
        assert "subtotals" in gate(content, read=read).holds["schema"]


def test_declared_totals_do_not_hold_a_snapshot(gate):
    feed = {"mode": "merge", "key": "id", "snapshot": True, "read": {"totals": True}}
    assert not gate("id,who,n\n7,a,10\n8,b,21\n,Total,31\n", {"id": "int"}, **feed).holds


def test_notes_below_a_table_are_no_records(gate):
    for rows in ([A, B, [None] * 4], [A, B, ["Sum", None, 7, 17.75]]):
        for content in as_files([HEADER, *rows, ["Source: tills", None, None, None]]):
            outcome = gate(content)
            assert (outcome.gated.accepted, outcome.reasons[5]) == (
                2,
                ["schema: the record is a note, set apart from the table"],
            )


def test_so_is_a_title_where_there_is_no_header(gate):
    for content in as_files([["Stock", None, None, None], [None] * 4, A, B]):
        assert list(gate(content, dict.fromkeys(HEADER, "text"), read={"header": False}).reasons) == [1]


def test_a_fixed_width_report_has_totals_too(gate):
    content = "nut  a   5\nbolt b  12\n----------\nYekun   17\n"
    columns = {"item": {"at": "1-5"}, "bin": {"at": "6-6"}, "n": {"at": "7-10"}}
    assert lines_of_totals(gate(content, columns, read={"format": "fixed"})) == [4]


def test_a_delivery_of_the_first_rules_keeps_its_subtotal(gate):
    recorded = {"format": "csv", "encoding": "utf-8", "delimiter": ";", "header_row": 1}
    [text, _] = as_files([HEADER, *TABLES["records after it"][0]])
    assert gate(text, recorded=recorded).gated.accepted == 5
