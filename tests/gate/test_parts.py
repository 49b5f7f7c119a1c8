"""Several parts are each read by themselves, and then judged as one batch."""

import random

import pytest
from gating import parquet

COLUMNS = {"id": "int", "qty": "int"}
OWN = ["schema", "type"]


def test_each_part_has_its_own_dialect_rows_and_lines(gate):
    first, second, third = gate.parts(
        ["id,price\n1,1.5\n2,x\n", "Report\n\nprice;id\n2,5;3\nx;4\n1;2;3\n", '{"id": 5, "price": 7}\n'],
        {"id": "int", "price": "float"},
        derive={"part": "_file"},
        partition_by="id",
        lead=1,
    )
    assert [part.rows for part in (first, second, third)] == [
        [("1", "1.5", "p0")],
        [("3", "2.5", "p1")],
        [("5", "7.0", "p2")],
    ]
    assert [part.gated.named for part in (first, second, third)] == [("1", "2"), ("3", "4"), ("5",)]
    assert [(line, record) for line, _, record in second.quarantine] == [(5, "x;4"), (6, "1;2;3")]
    assert [row["_line"] for row in second.results["type"].sample] == ["5"]
    assert second.findings.detected["decimal marks"] == {"price": ","}
    assert [list(part.results) for part in (first, second, third)] == [OWN, [*OWN, "empty"], OWN]
    assert third.results["type"].status == "passed" and not third.gated.quarantine


def test_keys_span_the_parts_and_their_evidence_names_each_file(gate):
    first, second = gate.parts(["id,qty\n1,5\n2,6\n", "id,qty\n3,7\n1,5\n2,9\n"], COLUMNS, key="id")
    assert (first.values, second.values) == (["1", "2"], ["3"])
    assert second.reasons == {3: ["duplicate"], 4: ["key"]}
    assert second.read(second.gated.dropped) == [(1, 5), (2, 9)] and not first.gated.dropped
    conflict = first.results["key"]
    assert first.read(conflict.evidence) == [("p0", 3, 2, 6), ("p1", 4, 2, 9)]
    assert [(row["_file"], row["_line"]) for row in conflict.sample] == [("p0", "3"), ("p1", "4")]


def test_checks_and_the_quarantined_share_are_over_all_parts(gate):
    checks = [{"name": "sum", "expect": "sum(qty) = 9"}, {"name": "small", "expect": "qty < 5"}]
    contents = ["id,qty\n" + "1,1\n" * 9, "id,qty\n2,x\n", "id,qty\n3,8\n"]
    parts = gate.parts(
        contents, COLUMNS, checks=[*checks, {"drift": "count(*)", "within": "5%"}], max_quarantine="20%"
    )
    assert not any(part.holds for part in parts)
    assert parts[0].results["small"].sample == ({"_file": "p2", "_line": "2", "id": "3", "qty": "8"},)
    assert [list(part.findings.audit.measures.values()) for part in parts] == [[{"[]": 9}], [], []]
    parts = gate.parts(contents, COLUMNS, checks=checks, max_quarantine="10%")
    assert [list(part.holds) for part in parts] == [["small"], ["type"], []]


def test_a_snapshot_keeps_each_parts_quarantined_keys(gate):
    feed = {"mode": "merge", "key": "id", "snapshot": True}
    first, second, third = gate.parts(
        ["id,qty\n1,1\n", "id,qty\n2,x\n3,1,1\n", "id,qty\nx,1\n"], COLUMNS, **feed
    )
    assert not first.gated.kept_keys and sorted(second.read(second.gated.kept_keys)) == [(2,), (3,)]
    assert third.read(third.gated.kept_keys) == []
    assert first.read(first.results["snapshot"].evidence, select="_file, _line") == [("p2", 2)]


def test_an_undeclared_column_has_one_type_in_all_parts(gate):
    parts = gate.parts(
        [
            '{"id": 1, "Unit Price": 2, "tag": [1], "big": 9007199254740993}\n',
            parquet({"id": [2], "unitprice": [2.5], "big": [0.5]}),
            "id,tag\n3,new\n",
        ],
        {"id": "int"},
    )
    assert {part.gated.added for part in parts} == {
        (("unit_price", "DOUBLE"), ("tag", "VARCHAR"), ("big", "VARCHAR"))
    }
    assert [part.rows[0] for part in parts] == [
        ("1", "2.0", "[1]", "9007199254740993"),
        ("2", "2.5", None, "0.5"),
        ("3", None, "new", None),
    ]


def test_empty_parts_hold_only_if_all_are_empty(gate):
    parts = gate.parts(["", "id,qty\n", "id,qty\n1,2\n"], COLUMNS, mode="replace")
    assert [(part.holds, part.gated.accepted) for part in parts] == [({}, 0), ({}, 0), ({}, 1)]
    assert list(gate.parts(["", "id,qty\n"], COLUMNS)[0].holds) == ["empty"]


def test_an_unreadable_part_is_the_only_one_to_fail(gate):
    sound, broken = gate.parts(["id,qty\nx,1\n", "%PDF-1.4"], COLUMNS, max_quarantine="0%")
    assert (sound.results, sound.gated.units, list(broken.holds)) == ({}, (), ["readable"])
    assert sound.raw == [{"id": "x", "qty": "1", "_line": 2}]


@pytest.mark.parametrize("seed", range(4))
def test_parts_give_what_one_file_of_their_records_would(gate, seed):
    rng = random.Random(seed)
    quantities = ["1", "2", " 3", "x", "-1", "1,1"]
    chunks = [
        "".join(f"{rng.randrange(9)},{rng.choice(quantities)}\n" for _ in range(rng.randrange(8)))
        for _ in range(3)
    ]
    feed = {"key": "id", "version_by": "qty", "checks": [{"expect": "qty > 0"}], "learn": "warn"}
    whole = gate("id,qty\n" + "".join(chunks), COLUMNS, **feed)
    parts = gate.parts(["id,qty\n" + chunk for chunk in chunks], COLUMNS, **feed)
    assert [row for part in parts for row in part.rows] == whole.rows
    assert [row[1:] for part in parts for row in part.quarantine] == [row[1:] for row in whole.quarantine]
    assert sum(part.gated.repaired for part in parts) == whole.gated.repaired
    assert parts[0].findings.profile == whole.findings.profile
    for name in whole.results.keys() - OWN:
        assert parts[0].results[name].message == whole.results[name].message
