"""Plain records are typed in one pass and odd ones are repaired apart, and nobody can tell."""

import csv
import io
import random

import pytest

from lakegate.gate.repair import Repair

COLUMNS = {"n": "int", "price": "float", "fee": {"type": "decimal(9,3)", "min": "0"}, "day": "date"}
PLAIN_NUMBERS = [["7", "2.5", "0.25", ""], ["7", "1.234", "12.500"], ["7", ""]]
ODD_NUMBERS = [[], ["1,234"], ["2,5"], ["2,5", "1.234,5", "1,234.5"], ["NA", "x", "-1"]]
ODD_DAYS = [[], ["46082"], ["03/04/2026"], ["03/04/2026", "13/04/2026"], ["never"]]


def as_csv(records, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([list(COLUMNS), *records])
    return text.getvalue()


def random_cells(rng, plain, odd, count):
    return [rng.choice(odd if odd and rng.random() < 0.15 else plain) for _ in range(count)]


def observed(outcome):
    results = {name: (result.on_fail, result.message) for name, result in outcome.results.items()}
    return outcome.rows, outcome.reasons, outcome.findings.reasons, results


@pytest.mark.parametrize("seed", range(20))
def test_a_record_is_read_alike_whether_it_is_plain_or_odd(gate, seed):
    """Padding one cell makes a record odd, and changes nothing that it says."""
    rng, count = random.Random(seed), 25
    numbers = [random_cells(rng, rng.choice(PLAIN_NUMBERS), rng.choice(ODD_NUMBERS), count) for _ in range(2)]
    days = random_cells(rng, rng.choice([["2026-03-01"], [""]]), rng.choice(ODD_DAYS), count)
    records = list(zip(range(count), *numbers, days, strict=True))
    padded = [(f" {number}", *cells) for number, *cells in records]
    delimiter = rng.choice(",;")
    feed = {"derive": {"small": "(n * 6)::tinyint", "third": "nullif(n % 3, 0)"}} if seed % 2 else {}

    mixed, all_odd = (gate(as_csv(sent, delimiter), COLUMNS, **feed) for sent in (records, padded))

    assert all_odd.gated.repaired == all_odd.gated.accepted
    assert observed(mixed) == observed(all_odd)
    assert mixed.findings.detected == all_odd.findings.detected


def test_only_the_odd_records_are_repaired_and_they_keep_their_places(gate, monkeypatch):
    counts, run = [], Repair.run

    def counting_run(*arguments):
        counts.append(run(*arguments))
        return counts[-1]

    monkeypatch.setattr(Repair, "run", counting_run)
    monkeypatch.setattr("lakegate.gate.load._CELLS_SORTED_AT_ONCE", 4000)
    odd_prices = {10: " 2.5", 3000: "void", 4000: "1,234"}
    records = [(number, odd_prices.get(number, "2.5"), "1", "2026-03-01") for number in range(5000)]
    outcome = gate(as_csv(records, ","), COLUMNS)
    assert counts == [3]
    assert outcome.values == [str(number) for number in range(5000) if number != 3000]
    assert outcome.rows[3999][:2] == ("4000", "1234.0")


def test_a_decimal_comma_late_in_the_file_changes_the_points_before_it(gate):
    outcome = gate("n\tprice\n1\t1.234\n2\t7\n3\t2,5\n", {"n": "int", "price": "float"})
    assert outcome.rows == [("1", "1234.0"), ("2", "7.0"), ("3", "2.5")]
