"""A cell becomes exactly what it says, or its record is quarantined."""

import csv
import io

import pytest
from projects import as_csv

BAD = "quarantined"
SPELLINGS = {
    "int": {
        "12": "12", "+12": "12", "-0": "0", "007": "7", " 12\xa0": "12", "12.0": "12", "12.": "12",
        "1e+05": "100000", "1,234,567": "1234567", "1 234": "1234", "1'234": "1234", "12,34,567": "1234567",
        "\u22125": "-5", "9223372036854775807": "9223372036854775807",
        "9007199254740993.0": "9007199254740993",
        "NA": None, "null": None, "-": None, "  ": None,
        "2.6": BAD, "0x1F": BAD, "1_000": BAD, "9223372036854775808": BAD, "1e-1": BAD, "1.23457E+11": BAD,
        "4E+15": BAD, "-4E+15": BAD, "4e+15": "4000000000000000", "1.23456789E+11": "123456789000",
        "12 34": BAD, "true": BAD, "$5": BAD, "NaN": BAD, "١٢": BAD, "1e999": BAD,
    },
    "decimal(9,2)": {
        "1.2": "1.20", ".5": "0.50", "1.2300": "1.23", "1,234.5": "1234.50", "1.5e2": "150.00",
        "125e-2": "1.25",
        "0E-18": "0.00", "3.1175E+02": "311.75", "9999999.99": "9999999.99",
        "1.239": BAD, "10000000": BAD, "1e-3": BAD, "5%": BAD, "1.2.3": BAD,
    },
    "float": {
        "0.1": "0.1", "-1E3": "-1000.0", "1e300": "1e+300", "NaN": "nan", "-inf": "-inf", "N/A": None,
        "1e999": BAD, "1_0": BAD, "0x10": BAD, ".": BAD,
    },
    "bool": {"TRUE": "true", "n": "false", "Yes": "true", "0": "false", "FALSCH": "false", "2": BAD},
    "date": {
        "2026-03-01": "2026-03-01", "2026/3/1": "2026-03-01", "20260301": "2026-03-01",
        "1 March 2026": "2026-03-01", "01-MAR-2026": "2026-03-01", "Sun, March 1st, 2026": "2026-03-01",
        "3 Sept 2026": "2026-09-03", "2026年3月1日": "2026-03-01", "2026-03-01 00:00:00": "2026-03-01",
        "3/3/2026": "2026-03-03", "-": None,
        "2026-03-01 10:00": BAD, "2026-02-30": BAD, "03-04-20": BAD, "2026": BAD, "46082": BAD, "epoch": BAD,
        "infinity": BAD, "1 Smarch 2026": BAD,
    },
    "timestamp": {
        "2026-03-01T10:00:05": "2026-03-01 10:00:05", "2026-03-01 9:05": "2026-03-01 09:05:00",
        "2026-03-01": "2026-03-01 00:00:00", "2026-03-01 12:30 AM": "2026-03-01 00:30:00",
        "2026-03-01 12:30pm": "2026-03-01 12:30:00", "20260301T101500Z": "2026-03-01 10:15:00",
        "2026-03-01 10:00:00,1200000": "2026-03-01 10:00:00.12",
        "2026-03-01T10:00:00+02:00": "2026-03-01 08:00:00",
        "2026-03-01 10:00:00.1234567": BAD, "2026-03-01 25:00:00": BAD, "2026-03-01 13:00 PM": BAD,
        "2026-03-01 10:00:00 EST": BAD, "10:00": BAD,
    },
    "timestamptz": {
        "2026-03-01T10:00:00-05:30": "2026-03-01 15:30:00+00", "2026-03-01T09:45Z": "2026-03-01 09:45:00+00",
        "Sun, 01 Mar 2026 10:00:00 +0100": "2026-03-01 09:00:00+00",
        "2026-03-01 10:00": "2026-03-01 10:00:00+00",
    },
    "text": {"NA": "NA", "NULL": "NULL", "-": "-", " a b ": "a b", "0042": "0042", "": None, " ": None},
    "json": {'{"a": 1.10}': '{"a": 1.10}', "{a}": BAD},
}  # fmt: skip


def read(gate, column, cells, delimiter=",", **feed):
    """What becomes of each cell, and the whole outcome."""
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("n", "x"), *enumerate(cells)])
    outcome = gate(text.getvalue(), {"n": "int", "x": column}, **feed)
    accepted = dict(outcome.rows)
    return [accepted.get(str(n), BAD) for n in range(len(cells))], outcome


@pytest.mark.parametrize("kind", SPELLINGS)
def test_spellings(gate, kind):
    values, outcome = read(gate, kind, list(SPELLINGS[kind]))
    assert dict(zip(SPELLINGS[kind], values, strict=True)) == SPELLINGS[kind]
    assert not outcome.holds


@pytest.mark.slow
@pytest.mark.parametrize("kind", SPELLINGS)
def test_a_cell_alone_is_read_as_it_is_among_odd_ones(gate, kind):
    """Alone, a cell has no odd neighbour to give its column a spelling."""
    alone = {cell: value for cell, value in SPELLINGS[kind].items() if cell != "46082"}
    assert {cell: read(gate, kind, [cell])[0][0] for cell in alone} == alone


@pytest.mark.parametrize(
    ("kind", "delimiter", "cells", "expected"),
    [
        ("float", ",", ["1,234", "2.5"], ["1234.0", "2.5"]),
        ("float", ",", ["1,234", "2,5"], ["1.234", "2.5"]),
        ("float", ";", ["1.234", "2,5"], ["1234.0", "2.5"]),
        ("float", ";", ["1.234", "0.567"], ["1.234", "0.567"]),
        ("float", ",", ["1.234", "5.678"], ["1.234", "5.678"]),
        ("float", ",", ["1.5", "2.5", "3,5"], ["1.5", "2.5", BAD]),
        ("float", ",", ["0.5"] * 10 + ["3,5", "1.234"], ["0.5"] * 10 + [BAD, "1.234"]),
        ("float", "\t", ["1.200", "0.567"], ["1.2", "0.567"]),
        ("int", "|", ["1,234", "5"], ["1234", "5"]),
        ("int", ",", ["1,234", "5"], ["1234", "5"]),
        ("int", ",", ["1.234", "5"], [BAD, "5"]),
        ("int", ";", ["1.234", "5"], ["1234", "5"]),
        ("date", ",", ["03/04/2026", "13/04/2026"], ["2026-04-03", "2026-04-13"]),
        ("date", ",", ["03.04.2026", "04.13.2026"], ["2026-03-04", "2026-04-13"]),
        ("date", ",", ["46082", "46083"], ["2026-03-01", "2026-03-02"]),
        ("timestamp", ";", ["46082,3541666667"], ["2026-03-01 08:30:00"]),
    ],
)
def test_the_whole_column_settles_a_spelling(gate, kind, delimiter, cells, expected):
    values, outcome = read(gate, kind, cells, delimiter)
    assert (values, outcome.holds) == (expected, {})


@pytest.mark.parametrize(
    ("kind", "delimiter", "cells", "setting"),
    [
        ("float", ",", ["1,234", "5"], "read.decimal"),
        ("decimal(9,3)", ";", ["1.234", "5"], "read.decimal"),
        ("float", ",", ["1.5", "2,5", "1.234"], "read.decimal"),
        ("int", ";", ["1,234"], "read.decimal"),
        ("float", "\t", ["1.200", "5"], "read.decimal"),
        ("int", "|", ["1.000", "5"], "read.decimal"),
        ("date", ",", ["03/04/2026", "05/06/2026"], "formats"),
        ("timestamp", ",", ["13/04/2026 10:00", "04/13/2026 10:00"], "formats"),
    ],
)
def test_what_the_column_leaves_open_holds_and_names_the_setting(gate, kind, delimiter, cells, setting):
    values, outcome = read(gate, kind, cells, delimiter)
    assert setting in outcome.holds["type"]
    assert BAD in values


def test_evidence_at_the_end_of_a_long_file_counts(gate):
    values, outcome = read(gate, "date", ["03/04/2026"] * 5000 + ["13/04/2026"])
    assert values[0] == "2026-04-03"
    assert outcome.findings.detected["dates"] == {"x": "day first"}


def test_between_tabs_a_point_needs_proof_or_a_setting_unless_the_file_is_published(gate):
    content, columns = "a\tb\n1.200\t2\n", {"a": "float", "b": "float"}
    for outcome in (
        gate(content + "\t2.5\n", columns),
        gate(content, columns, read={"decimal": "."}),
        gate(content, columns, recorded={"format": "csv", "rules": 2}),
    ):
        assert (outcome.values[0], outcome.holds) == ("1.2", {})
    assert (
        "read.decimal"
        in gate("1.200\n", {"a": {"type": "float", "at": "1-5"}}, read={"format": "fixed"}).holds["type"]
    )


def test_a_decimal_comma_beside_it_puts_a_point_in_doubt(gate):
    outcome = gate("a\tb\n1.234\t2,5\n", {"a": "float", "b": "float"})
    assert "`1.234`" in outcome.holds["type"]


@pytest.mark.parametrize(
    ("column", "options", "cells", "expected"),
    [
        ("float", {"decimal": ","}, ["1.234", "2.5"], ["1234.0", BAD]),
        ("float", {"decimal": "."}, ["1,234"], ["1234.0"]),
        ("int", {"nulls": ["?"]}, ["?", "NA"], [None, BAD]),
        ("text", {"nulls": ["?"]}, ["?", "NA"], [None, "NA"]),
        ("timestamptz", {"timezone": "Europe/Paris"}, ["2026-07-01 12:00:00"], ["2026-07-01 10:00:00+00"]),
        ("timestamp", {"timezone": "Europe/Paris"}, ["2026-07-01 12:00:00Z"], ["2026-07-01 14:00:00"]),
        (
            {"type": "date", "formats": ["%m/%d/%Y", "%m/%d/%y"]},
            {},
            ["1/2/20", "1/2/2021", "2026-03-01", "13/2/2021", "epoch"],
            ["2020-01-02", "2021-01-02", "2026-03-01", BAD, BAD],
        ),
        ({"type": "date", "formats": "%d/%m/%Y"}, {}, ["1/2/20"], [BAD]),
        ({"type": "timestamp", "formats": "%d.%m.%Y %H%z"}, {}, ["1.2.2026 10+02"], ["2026-02-01 08:00:00"]),
        ({"type": "int", "min": "0", "max": "9"}, {}, ["-1", "0", "9", "10", ""], [BAD, "0", "9", BAD, None]),
        ({"type": "float", "min": "0"}, {}, ["NaN", "1"], [BAD, "1.0"]),
        ({"values": ["a", "it's"]}, {}, ["it's", "A", ""], ["it's", BAD, None]),
        ({"pattern": r"[A-Z]\d"}, {}, ["A1", "A12"], ["A1", BAD]),
        ({"map": {"N": "north", "?": None}, "values": ["north"]}, {}, [" N", "?", "S"], ["north", None, BAD]),
        ({"type": "float", "map": {"half": "0.5"}}, {"decimal": ","}, ["half", "1,5"], ["0.5", "1.5"]),
        ({"type": "int", "max": "9", "on_invalid": "blank"}, {}, ["x", "10", "1"], [None, None, "1"]),
        ({"type": "int", "required": True, "on_invalid": "blank"}, {}, ["x", "NA"], [BAD, BAD]),
        ({"trim": False}, {}, [" a "], [" a "]),
    ],
)
def test_options(gate, column, options, cells, expected):
    assert read(gate, column, cells, read=options)[0] == expected


def test_september_in_each_of_its_abbreviations(gate):
    outcome = gate("day\n1 Sept. 2026\n1-Sept-2026\n1 Sep 2026\n1 September 2026\n", {"day": "date"})
    assert outcome.values == ["2026-09-01"] * 4


def test_a_json_column_takes_only_what_the_standard_allows(gate):
    def deep(inner):
        return '{"a":[' * 2000 + inner + "]}" * 2000

    good = ['["NaN", "a,]", "\\",}"]', '{"inf": null}', "1e999", "false", deep("1")]
    bad = ["[1,]", '{"a":1 , }', "[inf]", "NaN", "-Infinity", '["\\\\",nan]', deep("1,"), deep("NaN")]
    outcome = gate(as_csv([{"v": text} for text in good + bad]), {"v": "json"}, read={"delimiter": ","})
    assert outcome.values == good and len(outcome.reasons) == len(bad)
    outcome = gate('{"v": [NaN], "f": 1}\n{"v": [1], "f": NaN}\n', {"v": "json", "f": "float"})
    assert outcome.rows == [("[1]", "nan")]


def test_a_published_file_keeps_a_number_that_excel_rounded_to_one_digit(gate):
    recorded = {"format": "csv", "rules": 2}
    assert read(gate, "int", ["4E+15"], recorded=recorded)[0] == ["4000000000000000"]
