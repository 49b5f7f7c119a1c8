"""Random tables in every format and dialect come back exactly, or are held.

`ROUND_TRIPS` sets how many of each are tried.
"""

import os
import random
from decimal import Decimal

import pytest
from tables import WRITERS, Table

from lakegate import UsageError
from lakegate.infer import create_project, draft_project
from lakegate.project import load_project

TRIES = int(os.environ.get("ROUND_TRIPS", 10))


def comparable(value):
    return Decimal(str(value)) if isinstance(value, float) else value


def saved_tables(form):
    write, words = WRITERS[form]
    for seed in range(TRIES):
        rng = random.Random(f"{form} {seed}")
        table = Table.random(rng, words)
        content, read, options = write(table, rng)
        yield seed, table, content.encode() if isinstance(content, str) else content, read, options


def is_back(table, outcome):
    rows = outcome.read(*(unit.file for unit in outcome.gated.units))
    return [list(map(comparable, row[: len(table.types)])) for row in rows] == table.rows


@pytest.mark.parametrize("form", WRITERS)
def test_under_a_contract(gate, form):
    held = 0
    for seed, table, content, read, options in saved_tables(form):
        columns = {
            name: {"type": kind, "aliases": [f"of {name}"], **options.get(name, {})}
            for name, kind in table.types.items()
        }
        outcome = gate(content, columns, read=read, max_quarantine=0)
        held += bool(outcome.holds)
        assert outcome.holds or is_back(table, outcome), (seed, table, read, outcome.rows)
    assert held <= TRIES // 10


@pytest.mark.slow
@pytest.mark.parametrize("form", WRITERS)
def test_through_init(gate, tmp_path, form):
    held = 0
    for seed, table, content, read, _ in saved_tables(form):
        (root := tmp_path / str(seed)).mkdir()
        (root / "t.dat").write_bytes(content)
        try:
            create_project(root, draft_project(root, [root / "t.dat"]))
        except UsageError as refusal:
            assert "`read." in str(refusal)
            held += 1
            continue
        feed = (
            load_project(root)
            .feeds["t"]
            .model_dump(include={"columns", "read", "control"}, exclude_defaults=True)
        )
        outcome = gate(content, **feed, max_quarantine=0)
        held += bool(outcome.holds)
        assert outcome.holds or is_back(table, outcome), (seed, table, read, feed, outcome.rows)
    assert held <= TRIES // 10
