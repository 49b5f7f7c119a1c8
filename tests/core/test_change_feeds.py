"""`delete_when`."""

import random

import pytest

import lakegate

COLUMNS = {"id": "int", "seq": "int", "op": "text", "qty": {"type": "int", "required": True, "min": 1}}
FEED = {"columns": COLUMNS, "key": "id", "delete_when": "op = 'D'"}
HEADER = "id,seq,op,qty\n"


def test_a_deleting_row_needs_only_its_key_and_version(project):
    checks = [
        {"expect": "qty < 99"},
        {"expect": "qty > 0", "on_fail": "hold"},
        {"expect": "half is not null"},
    ]
    derive = {"half": "(100 / qty)::int"}
    project.define(
        f={
            **FEED,
            "mode": "merge",
            "version_by": "seq",
            "checks": checks,
            "derive": derive,
            "max_quarantine": "90%",
        }
    )
    project.send("f", "1.csv", HEADER + "".join(f"{id},1,I,5\n" for id in range(1, 7)))
    project.send("f", "2.csv", HEADER + "1,2,D,\n2,2,D,junk\n3,2,D,0\n4,,D,\nx,2,D,\n5,2,U,\n6,2,,7\n")
    assert project.rows("select id, qty from refined.f order by 1") == [(4, 5), (5, 5), (6, 7)]
    assert project.rows("select _line from quarantine.f order by 1") == [(5,), (6,), (7,)]


def test_an_unreadable_cell_deletes_nothing(project):
    feed = {
        "mode": "merge",
        "derive": {"left": "coalesce(qty, 0)"},
        "delete_when": '"left" = 0',
        "max_quarantine": "50%",
    }
    project.define(f=FEED | feed)
    project.send("f", "1.csv", "id,qty\n1,5\n2,6\n3,7\n4,8\n")
    project.send("f", "2.csv", "id,qty\n1,five\n2,0\n3,\n")
    assert project.rows("select id from refined.f order by 1") == [(1,), (4,)]
    project.send("f", "3.csv", "id\n4\n")
    assert project.rows("select id from refined.f") == [(1,)]


def expected(changes, mode):
    """`changes` are (id, time, qty), in the order that they count; a qty of None deletes."""
    versions = []
    for id, time, qty in changes:
        versions = [(*old[:3], time) if old[0] == id and old[3] is None else old for old in versions]
        versions += [(id, qty, time, None)] * (qty is not None)
    return (
        sorted(version[:2] for version in versions if version[3] is None)
        if mode == "merge"
        else sorted(versions)
    )


@pytest.mark.slow
@pytest.mark.parametrize("partition_by", [None, "qty"])
@pytest.mark.parametrize(
    ("mode", "version_by"), [("merge", "seq"), ("merge", None), ("scd2", "seq"), ("scd2", None)]
)
def test_changes_in_any_order_and_a_recall_give_the_table_of_a_plain_loop(
    project, mode, version_by, partition_by
):
    settings = {"mode": mode, "version_by": version_by, "partition_by": partition_by}
    project.define(f={**FEED, **settings, "as_of": "'2026-03-0' || _file[1]"})
    rng, sent = random.Random(5), {}
    numbers = rng.sample(range(1, 100), 20)
    columns = "id, qty" + (mode == "scd2") * (
        ", _valid_from, _valid_to" if version_by else ", day(_valid_from), day(_valid_to)"
    )

    def check():
        changes = [(id, seq if version_by else day, qty) for day in sent for id, seq, qty in sent[day]]
        want = expected(sorted(changes, key=lambda change: change[1]), mode)
        assert sorted(project.rows(f"select {columns} from refined.f")) == want

    for day in (1, 2, 4, 3, 5):
        sent[day] = [(id, seq := numbers.pop(), rng.choice([None, seq])) for id in rng.sample(range(4), 3)]
        lines = (f"{id},{seq},{'U' if qty else 'D'},{qty or ''}\n" for id, seq, qty in sent[day])
        project.send("f", f"{day}.csv", HEADER + "".join(lines))
        check()
    project.lake.recall("f/4.csv", reason="wrong")
    del sent[4]
    check()
    project.cli("verify", "--rebuild")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"mode": "append"}, "mode: merge"),
        ({"delete_when": "op"}, "true or false"),
        ({"delete_when": "kind = 'D'"}, "kind"),
        ({"delete_when": "count(*) > 1"}, "its own row"),
    ],
)
def test_a_condition_that_cannot_work_is_a_definition_error(project, settings, words):
    project.define(f={**FEED, "mode": "merge", **settings})
    with pytest.raises(lakegate.DefinitionError, match=words):
        project.lake.run()
