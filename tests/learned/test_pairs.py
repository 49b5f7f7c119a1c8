"""Comparing entities: the engine's figures against plain Python's, alone and among other pairs."""

import math
import random
from collections import Counter
from itertools import pairwise

import pytest

from lakegate.checks.learned import pairs
from lakegate.checks.learned.stored_rows import StoredRows

NUMBERS = [None, "nan", "inf", "0", "1", "-3", "2.5", "40"]


def deliveries(seed, count):
    draw = random.Random(seed)
    return [
        [(draw.randrange(40), draw.choice(NUMBERS), draw.choice([None, "a", "b"])) for _ in range(30)]
        for _ in range(count)
    ]


def as_select(rows):
    values = ", ".join(repr(row).replace("None", "NULL") for row in rows)
    # The query's own names must not hide a user's.
    return f"SELECT key, place::DOUBLE AS place, v0 FROM (VALUES {values}) t(key, place, v0)"


def alone(rows):
    counts = Counter(key for key, *_ in rows)
    return {
        key: (None if number in (None, "nan") else float(number), text)
        for key, number, text in rows
        if counts[key] == 1
    }


def expected(old_rows, new_rows):
    old, new, keys = alone(old_rows), alone(new_rows), {key for key, *_ in new_rows}
    matched = old.keys() & new.keys()
    numbers, texts = (
        [pair for key in matched if None not in (pair := (old[key][column], new[key][column]))]
        for column in (0, 1)
    )
    changed = {
        name: (sum(before != after for before, after in values), len(values))
        for name, values in (("place", numbers), ("v0", texts))
    }
    factors = [abs(after / before) for before, after in numbers if before and before != after]
    rises = [math.log(factor) for factor in factors if 0 < factor < math.inf]
    fallen = sum(before > after for before, after in numbers)
    still = (len(numbers) - changed["place"][0], len(numbers))
    counts = len(old), len(old.keys() - keys), len(keys), len(matched)
    return *counts, changed, {"place": fallen}, still, sorted(rises)[-1:]


def figures(found):
    counts = found.entities, found.lost, found.rows, found.matched
    return *counts, found.changed, found.fallen, found.still, [jump.rise for jump in found.jumps.values()]


@pytest.mark.parametrize(("is_joint", "queries"), [(False, 5), (True, 1)])
def test_each_pair_has_its_own_figures(timeline, monkeypatch, is_joint, queries):
    feed, sent, asked = timeline(), deliveries(is_joint, 6), []
    batches = [feed.profiled(as_select(rows), day) for day, rows in enumerate(sent)]
    with StoredRows(feed.engine.session, lambda: batches if is_joint else ()) as stored:
        rows = stored.session.rows
        monkeypatch.setattr(stored.session, "rows", lambda sql: asked.append(sql) or rows(sql))
        pairing = pairs.Pairing(("key",), ("place",), ("v0",), batches[0].schema, stored)
        found = [figures(pairing.compare(old, new)) for old, new in pairwise(batches)]
    assert found == [expected(old, new) for old, new in pairwise(sent)]
    assert len(asked) == queries


def test_a_lost_file_among_the_next_spoils_only_its_own_pair(timeline):
    feed, sent = timeline(), deliveries(2, 3)
    batches = [feed.profiled(as_select(rows), day) for day, rows in enumerate(sent)]
    feed.engine.storage.discard(batches[2].files)
    with StoredRows(feed.engine.session, lambda: batches) as stored:
        pairing = pairs.Pairing(("key",), ("place",), ("v0",), batches[0].schema, stored)
        assert figures(pairing.compare(*batches[:2])) == expected(*sent[:2])
        assert pairing.compare(*batches[1:]) is None


def test_large_batches_of_unequal_size_are_compared_on_the_same_entities(timeline):
    feed = timeline()
    batches = [
        feed.profiled(f"SELECT range AS key FROM range({rows})", 0) for rows in (20_000, 40_000, 10_000)
    ]
    with StoredRows(feed.engine.session, lambda: batches) as stored:
        pairing = pairs.Pairing(("key",), (), (), batches[0].schema, stored)
        grown, shrunk = (pairing.compare(old, new) for old, new in pairwise(batches))
    assert (grown.lost, grown.matched) == (0, grown.entities)
    assert grown.rows / grown.entities == pytest.approx(2, rel=0.05)
    assert shrunk.lost / shrunk.entities == pytest.approx(0.75, rel=0.05)


def test_of_equal_jumps_the_same_entity_is_always_named(timeline):
    feed = timeline()
    old, new = (feed.profiled(f"SELECT range AS key, {value} AS v FROM range(9)", 0) for value in (1, 1000))
    with StoredRows(feed.engine.session) as stored:
        jump = pairs.Pairing(("key",), ("v",), (), new.schema, stored).compare(old, new).jumps["v"]
        assert (jump.entity,) == stored.session.row("SELECT min(hash(range)) FROM range(9)")
