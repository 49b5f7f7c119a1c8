"""Plain records are typed in one pass and odd ones are repaired apart, and nobody can tell."""

import csv
import io
import random

import pytest

from lakegate.gate.repair import REPAIRED, Repair

COLUMNS = {"n": "int", "price": "float", "fee": {"type": "decimal(9,3)", "min": "0"}, "day": "date"}
USUAL_NUMBERS = [
    ["7", "2.5", "0.25", ""],
    ["7", "1.234", "12.500"],
    ["7", ""],
    ["2.5", "1,234.5"],
    ["7", "2,5", "1.234,56", "1,234"],
    ["1,234", "12,500"],
]
RARE_NUMBERS = [[], ["1,234"], ["1.234"], ["2,5"], ["2.5"], ["2,5", "1.234,5", "1,234.5"], ["NA", "x", "-1"]]
USUAL_DAYS = [
    ["2026-03-01"],
    [""],
    ["03.04.2026", "1.3.2026", "13.04.2026"],
    ["03/04/2026", "04/13/2026"],
    ["03/04/2026", "04/04/2026"],
    ["13-04-2026 9:30", "03-04-2026 00:00"],
]
RARE_DAYS = [[], ["46082"], ["03/04/2026"], ["13/04/2026"], ["04.13.2026"], ["never", "31.02.2026", "1.3.26"]]
NO_RECORDS = [[], ["", "", "", ""], ["1", "2"], list(COLUMNS), ["1", "2", "3", "4", "5"]]


@pytest.fixture
def on_every_core(monkeypatch):
    """Any file counts as large, and the engine reads it in many pieces."""
    monkeypatch.setattr("lakegate.readers.csv_source._LARGE_FILE", 0)
    monkeypatch.setattr("lakegate.readers.text.CHUNK", 4096)
    monkeypatch.setattr("lakegate.readers.csv_grammar._BLOCK", 100)


@pytest.fixture
def odd_counts(monkeypatch):
    """How many records each load has repaired or quarantined."""
    counts, run = [], Repair.run

    def counting_run(repair, session, *arguments):
        run(repair, session, *arguments)
        counts.append(session.row(f"SELECT count(*) FROM {REPAIRED}")[0])

    monkeypatch.setattr(Repair, "run", counting_run)
    return counts


def as_csv(records, delimiter, quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=quoting)
    writer.writerows([list(COLUMNS), *records])
    return text.getvalue()


def random_cells(rng, usual, rare, count):
    usual, rare, share = rng.choice(usual), rng.choice(rare), rng.choice([0.03, 0.15])
    return [rng.choice(rare if rare and rng.random() < share else usual) for _ in range(count)]


def observed(outcome):
    results = {name: (result.on_fail, result.message) for name, result in outcome.results.items()}
    return outcome.rows, outcome.reasons, outcome.findings.reasons, outcome.findings.detected, results


@pytest.mark.parametrize(
    "seed", [*range(16), *(pytest.param(n, marks=pytest.mark.slow) for n in range(16, 50))]
)
def test_the_fast_and_the_slow_path_give_the_same_rows_reasons_and_lines(gate, request, seed):
    """Padding one cell makes a record odd, and changes nothing that it says."""
    rng, count = random.Random(seed), 80
    numbers = [random_cells(rng, USUAL_NUMBERS, RARE_NUMBERS, count) for _ in range(2)]
    records = list(zip(range(count), *numbers, random_cells(rng, USUAL_DAYS, RARE_DAYS, count), strict=True))
    padded = [(f" {number}", *cells) for number, *cells in records]
    for other in [*rng.sample(NO_RECORDS, 2), ["99\n", "7", "7", ""]]:
        place = rng.randint(0, len(records))
        records.insert(place, other)
        padded.insert(place, other)
    layout = rng.choice(",;"), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    columns = COLUMNS | {"day": rng.choice(["date", "timestamp", "timestamptz"])}
    # The check quarantines some plain records, which shows their lines.
    feed = {"checks": [{"name": "seventh", "expect": "n % 7 <> 3"}], "read": {"timezone": "Europe/Berlin"}}
    feed |= {"derive": {"small": "(n * 2)::tinyint", "third": "nullif(n % 3, 0)"}} if seed % 2 else {}

    slow = gate(as_csv(padded, *layout), columns, **feed)
    if seed % 4:
        request.getfixturevalue("on_every_core")
    fast = gate(as_csv(records, *layout), columns, **feed)

    assert slow.gated.repaired >= slow.gated.accepted
    assert observed(fast) == observed(slow)


@pytest.mark.parametrize("most_updated", [0, 100])
def test_only_the_odd_records_are_repaired_and_all_keep_their_lines(
    gate, monkeypatch, on_every_core, odd_counts, most_updated
):
    monkeypatch.setattr("lakegate.gate.load._CELLS_SORTED_AT_ONCE", 40_000)
    monkeypatch.setattr("lakegate.gate.load._MOST_CELLS_UPDATED", most_updated)
    # With no way to number the rows as they are read, the load cannot fall back on one core.
    monkeypatch.setattr("lakegate.gate.plain_pass.PlainPass._type_in_order", None)
    odd_prices = {10: " 2.5", 3000: "void", 4000: "1,234", 20_000: "3.5\n", 29_999: "4.5\n"}
    records = [(number, odd_prices.get(number, "2.5"), "1", "2026-03-01") for number in range(30_000)]
    records[9000:9000] = [(), ("cut short",)]
    outcome = gate(as_csv(records, ","), COLUMNS, checks=[{"expect": "n <> 25000"}])
    assert odd_counts == [6]
    assert outcome.values == [str(number) for number in range(30_000) if number not in (3000, 25_000)]
    prices = {int(number): price for number, price, *_ in outcome.rows}
    assert [prices[number] for number in (10, 4000, 20_000, 29_999)] == ["2.5", "1234.0", "3.5", "4.5"]
    assert {line: record for line, _, record in outcome.quarantine} == {
        3002: "3000,void,1,2026-03-01",
        9003: "cut short",
        25_005: "25000,2.5,1,2026-03-01",
    }


@pytest.mark.parametrize(
    ("delimiter", "cells", "row"),
    [
        (";", ("2,5", "1.234,5", "31.1.2026 09:30"), ("2.5", "1234.500", "2026-01-31 09:30:00")),
        (",", ("2.5", "1,234.5", "01/31/2026"), ("2.5", "1234.500", "2026-01-31 00:00:00")),
        (",", ("2e3", "7", "2026-01-31T09:30:00"), ("2000.0", "7.000", "2026-01-31 09:30:00")),
    ],
)
def test_common_spellings_are_plain(gate, odd_counts, delimiter, cells, row):
    outcome = gate(as_csv([(1, *cells)], delimiter, csv.QUOTE_ALL), COLUMNS | {"day": "timestamp"})
    assert (outcome.rows, outcome.holds, odd_counts) == ([("1", *row)], {}, [])


@pytest.mark.parametrize(
    ("kind", "usual", "rare", "value"),
    [
        ("float", "1.234", "2,5", "1234.0"),
        ("float", "1,234", "2.5", "1234.0"),
        ("float", "1,234", "2,5", "1.234"),
        ("date", "03/04/2026", "04/13/2026", "2026-03-04"),
        ("date", "03/04/2026", "13/04/2026", "2026-04-03"),
    ],
)
def test_one_value_in_the_middle_settles_all_the_others(gate, kind, usual, rare, value):
    cells = [*[usual] * 3000, rare, *[usual] * 100]
    outcome = gate("n\tx\n" + "".join(f"1\t{cell}\n" for cell in cells), {"x": kind, "n": "int"})
    assert (outcome.values[0], outcome.values[-1], outcome.holds) == (value, value, {})


@pytest.mark.parametrize(("commas", "is_open"), [(19, True), (20, False)])
def test_a_mark_stands_against_the_other_only_ten_to_one(gate, commas, is_open):
    cells = ["1,234", *["2,5"] * commas, "2.5", "3.5"]
    outcome = gate("n;x\n" + "".join(f"1;{cell}\n" for cell in cells), {"x": "float", "n": "int"})
    assert ("type" in outcome.holds, "1.234" in outcome.values) == (is_open, not is_open)


def test_lines_stay_exact_where_the_engine_would_shuffle_the_rows(gate, on_every_core):
    """It makes a join of a long list of words."""
    content = "n\n" + "".join("x\n" if number % 50_000 == 9 else f"{number}\n" for number in range(300_000))
    outcome = gate(content, {"n": "int"}, read={"nulls": list("abcdefgh")})
    assert list(outcome.reasons) == list(range(11, 300_000, 50_000))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("top", ["", "Title\n\n"])
def test_a_large_files_quarantined_records_are_kept_as_sent(gate, monkeypatch, on_every_core, end, top):
    bad = ['"a",é', "b," + "long " * 9, "c,last"]
    lines = [*top.splitlines(), "n,town", bad[0], "1,x", bad[1], "2,y", bad[2]]
    outcome = gate(end.join(lines), {"n": "int", "town": "text"}, read={"encoding": "utf-8"})
    assert [(line, record) for line, _, record in outcome.quarantine] == [
        (lines.index(one) + 1, one) for one in bad
    ]


def test_a_large_files_masked_cells_stay_out_of_its_quarantine(gate, on_every_core):
    outcome = gate("n,name\n1,Ann\nx,Bob\n", {"n": "int", "name": {"type": "text", "mask": "hash"}})
    assert list(outcome.reasons) == [3]
    assert "Bob" not in str(outcome.quarantine)


@pytest.mark.parametrize(
    ("keys", "repeats"), [("1a 1b 2a", []), ("2a 1a 1b", []), ("1a 1a 2a", [3]), ("1a 2a 1a", [4])]
)
def test_a_key_that_looks_sorted_still_shows_its_repeats(gate, monkeypatch, keys, repeats):
    monkeypatch.setattr("lakegate.gate.keys._MANY_ROWS", 0)
    content = "n,m\n" + "".join(f"{number},{letter}\n" for number, letter in keys.split())
    assert list(gate(content, {"n": "int", "m": "text"}, key=["n", "m"]).reasons) == repeats


def test_a_column_may_be_called_rowid(gate, on_every_core):
    outcome = gate("rowid,n\na,1\nb, 2\nc,x\n", {"rowid": "text", "n": "int"})
    assert (outcome.rows, list(outcome.reasons)) == ([("a", "1"), ("b", "2")], [4])


def test_an_odd_records_other_cells_come_through_unchanged(gate):
    cells = r'"text": "a\u0000\"\\\u2028😀", "tree": {"k": [1.10, "x"]}, "word": "null"'
    columns = {"n": "int", "text": "text", "tree": "json", "word": "json"}
    plain, odd = gate(f'{{"n": 1, {cells}}}\n{{"n": "1", {cells}}}\n', columns).rows
    assert plain == odd
    assert plain[1] == 'a\0"\\\u2028😀'


def test_grouped_numbers_are_read_beside_a_guess_that_is_withdrawn(gate):
    content = 'day,fee\n01/01/2026,"1,234.50"\n' + "01/01/2026,7.25\n" * 300
    outcome = gate(content, {"day": "date", "fee": "decimal(9,2)"})
    assert (outcome.rows[0], len(outcome.rows)) == (("2026-01-01", "1234.50"), 301)


@pytest.mark.parametrize("nested", ["string_split(word, '|')", "[[n]]", "map([n], [n])", "{'all': [n]}"])
def test_a_repaired_row_keeps_its_place_beside_a_nested_column(gate, nested):
    outcome = gate("n,word\n1,a|b\n2, c\n3,d\n", {"n": "int", "word": "text"}, derive={"parts": nested})
    assert outcome.values == ["1", "2", "3"]
