"""A value that two of a column's `formats` read differently is settled by the column, or held."""

import random
from datetime import date, timedelta
from itertools import permutations

import pytest
from gating import workbook

DAY, MONTH = "%d/%m/%Y", "%m/%d/%Y"


def read(gate, formats, values, kind="date", **options):
    content = "n,a\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values))
    return gate(content, {"a": {"type": kind, "formats": list(formats)}}, **options)


@pytest.mark.parametrize(
    ("formats", "values", "first"),
    [
        ([DAY, MONTH], ["03/04/2026", "25/03/2026"], "2026-04-03"),
        ([DAY, MONTH], ["03/04/2026", " 03/25/2026 ", "2026-01-02", "NA"], "2026-03-04"),
        ([DAY, MONTH], ["04/04/2026", "25/03/2026", "03/25/2026"], "2026-04-04"),
        ([DAY, "%-d/%-m/%Y", MONTH], ["03/04/2026", "25/03/2026"], "2026-04-03"),
        (["%y%m%d", "%d%m%y"], ["260304", "010199"], "2004-03-26"),
        (["%d/%m/%y", "%m/%d/%y", "%y/%m/%d"], ["03/04/05", "99/01/02"], "2003-04-05"),
        ([DAY, "%m-%d-%Y"], ["03/04/2026", "03-04-2026"], "2026-04-03"),
        (["%Y-%d-%m"], ["2026-03-04", "2026-25-03"], "2026-04-03"),
        (["%Y-%d-%m"], ["2026-03-04", "2026-03-25"], "2026-03-04"),
        (["%Y-%d-%m"], ["2026-03-04"], "2026-04-03"),
    ],
)
def test_the_rest_of_the_column_settles_a_value(gate, formats, values, first):
    for order in (formats, formats[::-1]):
        outcome = read(gate, order, values)
        assert (outcome.values[0], outcome.holds, outcome.reasons) == (first, {}, {})


@pytest.mark.parametrize(
    ("formats", "values", "kind"),
    [
        ([DAY, MONTH], ["03/04/2026", "04/04/2026", "2026-03-25"], "date"),
        ([DAY, MONTH], ["03/04/2026", "25/03/2026", "03/25/2026"], "date"),
        ([DAY, MONTH, "%d.%m.%Y"], ["03/04/2026", "25.03.2026"], "date"),
        ([f"{DAY} %H:%M", f"{MONTH} %H:%M"], ["03/04/2026 10:00"], "timestamptz"),
        (["%Y-%d-%m", "%Y-%m-%d"], ["2026-03-04"], "date"),
        (["%Y-%d-%m"], ["2026-03-04", "2026-25-03", "2026-03-25"], "date"),
    ],
)
def test_an_open_value_holds_the_delivery_and_is_never_accepted(gate, formats, values, kind):
    outcome = read(gate, formats, values, kind)
    for part in (f"a has `{values[0]}`", "2026-03-04", "2026-04-03", "`formats`"):
        assert part in outcome.holds["type"]
    assert list(outcome.reasons) == [2]  # So an approval publishes no guess.


def test_an_empty_cell_is_no_evidence(gate):
    outcome = gate(
        "day,n\n25/03/2026,1\n,2\n", {"day": {"type": "date", "formats": ["%d/%m/%Y", "%m/%d/%Y"]}}
    )
    assert outcome.values == ["2026-03-25", None]


def test_a_sheets_own_dates_are_no_evidence(gate):
    sheet = workbook([["a"], [date(2026, 3, 25)], [date(2026, 1, 2)], ["2026-03-04"]])
    outcome = gate(sheet, {"a": {"type": "date", "formats": "%Y-%d-%m"}})
    assert outcome.values == ["2026-03-25", "2026-01-02", "2026-04-03"]


def test_a_column_in_one_of_its_formats_is_read_rightly_or_held(gate):
    formats, chance, held = ["%d/%m/%y", "%m/%d/%y", "%y/%m/%d"], random.Random(1), []
    for order in permutations(formats):
        days = [date(2020, 1, 1) + timedelta(chance.randrange(7000)) for _ in range(chance.choice([1, 9]))]
        used = chance.choice(formats)
        outcome = read(gate, order, [day.strftime(used) for day in days])
        accepted = [str(day) for line, day in enumerate(days, 2) if line not in outcome.reasons]
        assert (outcome.values, bool(outcome.holds)) == (accepted, bool(outcome.reasons))
        held.append(bool(outcome.holds))
    assert set(held) == {True, False}


@pytest.mark.parametrize("values", [["03/04/2026"], ["03/04/2026", "03/25/2026"]])
def test_what_was_published_by_the_first_format_to_fit_keeps_its_rows(gate, values):
    recorded = {"format": "csv", "encoding": "utf-8", "delimiter": ",", "header_row": 1}
    for _replay in range(2):
        outcome = read(gate, [DAY, MONTH], values, recorded=recorded)
        assert (outcome.values[0], outcome.holds) == ("2026-04-03", {})
        assert outcome.results["type"].on_fail == "warn"
        recorded = outcome.findings.detected
    assert recorded != read(gate, [DAY, MONTH], values).findings.detected  # This is how `verify` notices.


def test_a_new_format_changes_no_published_row(project):
    project.define(f={"columns": {"day": {"type": "date", "formats": [DAY]}}})
    project.send("f", "a.csv", "day\n03/04/2026\n")
    project.define(f={"columns": {"day": {"type": "date", "formats": [MONTH, DAY]}}})
    project.cli("run")
    assert project.rows("select day::text from refined.f") == [("2026-04-03",)]
    assert "in the column's `formats`" in " ".join(project.cli("verify", "--rebuild").text.split())


def test_a_text_column_cannot_become_a_date_by_a_guess(gate):
    recorded = gate("n,a\n0,03/04/2026\n", {"a": "text"}).findings.detected
    assert "type" in read(gate, [DAY, MONTH], ["03/04/2026"], recorded=recorded).holds
