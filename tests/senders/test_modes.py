"""Random deliveries, parts and recalls from several senders, against plain Python, in every mode."""

import random
from datetime import datetime

import pytest
from thoroughness import sampled

from lakegate.models import fold_task

pytestmark = pytest.mark.slow

CONTRACTS = {
    "replace": {"mode": "replace"},
    "merge": {"mode": "merge", "key": ["k"]},
    "own snapshot": {"mode": "merge", "key": ["vendor", "k"], "snapshot": True},
    "shared snapshot": {"mode": "merge", "key": ["k"], "snapshot": True},
    "own history": {"mode": "scd2", "key": ["vendor", "k"], "snapshot": True},
    "shared history": {"mode": "scd2", "key": ["k"], "snapshot": True},
}
FEED = {
    "files": "inbox/f/{sender}/*.csv",
    "columns": {"k": "text", "v": "int"},
    "derive": {"vendor": "_sender"},
    "as_of": r"date '2026-01-01' + regexp_extract(_file, '\d+')::int",
}
IN_PARTS = {
    "sets": {
        "dump": {"feeds": "f", "match": r"regexp_extract(_file, '\d+')", "ready": "inbox/f/{sender}/*.ok"}
    }
}


def current_rows(contract, deliveries):
    """`deliveries` maps a day to its sender and rows."""
    ordered = [deliveries[day] for day in sorted(deliveries)]
    latest = dict(ordered)
    if contract["mode"] == "replace":
        return sorted((sender, *row) for sender, rows in latest.items() for row in rows.items())
    table = {}
    for sender, rows in ordered:
        for k, v in rows.items():
            is_owned = "vendor" in contract["key"] or contract["mode"] == "merge"
            owners = [sender] if is_owned else latest
            if not contract.get("snapshot") or any(k in latest[owner] for owner in owners):
                table[(sender, k) if "vendor" in contract["key"] else k] = (sender, k, v)
    return sorted(table.values())


def try_sequence(project, contract, seed, in_parts):
    dice, deliveries = random.Random(seed), {}
    project.define(IN_PARTS if in_parts else {}, f=FEED | contract)
    days = dice.sample(range(1, 40), 8) if seed % 2 else list(range(1, 9))
    for step, day in enumerate(days):
        action = dice.random()
        if deliveries and action < 0.2:
            gone = dice.choice(sorted(deliveries))
            project.lake.recall(f"f/{deliveries.pop(gone)[0]}/{gone}_a.csv", "wrong")
        elif deliveries and action < 0.4:
            resent = dice.choice(sorted(deliveries))
            sender, rows = deliveries[resent]
            kept = {k: v for k, v in rows.items() if k > "c" and in_parts}
            first = {dice.choice("abc"): 100 + step}
            deliveries[resent] = (sender, first | kept)
            project.send("f", f"{sender}/{resent}_a.csv", [{"k": k, "v": v} for k, v in first.items()])
        else:
            sender = dice.choice(["north", "south", "west"])
            parts = [dict.fromkeys(dice.sample(keys, dice.randint(1, 2)), step) for keys in ("abc", "def")]
            deliveries[day] = (sender, parts[0] | parts[1])
            for name, rows in zip("ab", parts if in_parts else [parts[0] | parts[1]], strict=False):
                project.drop("f", f"{sender}/{day}_{name}.csv", [{"k": k, "v": v} for k, v in rows.items()])
            project.send("f", f"{sender}/{day}.ok", "")
        where = "where _valid_to is null" if contract["mode"] == "scd2" else ""
        found = project.rows(f"select vendor, k, v from refined.f {where} order by all")
        assert found == current_rows(contract, deliveries), (seed, step)
    assert project.lake.verify(rebuild=True).ok


@pytest.fixture(autouse=True)
def _change_layers(monkeypatch):
    monkeypatch.setattr(fold_task, "SMALL_ROWS", 0)
    monkeypatch.setattr(fold_task, "MOST_CHANGED", 10)


@pytest.mark.parametrize("seed", range(20, 20 + sampled(6)))
@pytest.mark.parametrize("name", CONTRACTS)
def test_random_sequences(project, name, seed):
    try_sequence(project, CONTRACTS[name], seed, in_parts=seed % 3 == 0)


def test_a_key_ends_with_its_own_senders_next_snapshot(project):
    project.define(f=FEED | CONTRACTS["own history"])
    for day, (sender, k) in enumerate(
        [("north", "a"), ("south", "a"), ("south", "a"), ("north", "b"), ("north", "a")]
    ):
        project.send("f", f"{sender}/{day}.csv", f"k,v\n{k},1\n")
    spans = project.rows("select vendor, _valid_from, _valid_to from refined.f where k = 'a' order by all")
    day = lambda number: datetime(2026, 1, number)  # noqa: E731
    assert spans == [("north", day(1), day(4)), ("north", day(5), None), ("south", day(2), None)]
