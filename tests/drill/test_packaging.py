"""Drills of deliveries that come in archives, in parts, or with control totals."""

import hashlib

import pytest
from gating import tarred

from lakegate import UsageError

pytestmark = pytest.mark.slow

COLUMNS = {"id": "int", "qty": "int"}
FAULTS = [{"fault": "late_arrival"}, {"fault": "unit_changed", "column": "qty"}]
TRAILER = {"first_line": "HDR", "last_line": r"TRL (?P<rows>\d+) (?P<qty>\d+)", "totals": {"qty": "sum(qty)"}}
CSV = "id,qty\n" + "".join(f"{id},5\n" for id in range(9))
JSON_LINES = "".join(f'{{"id": {id}, "qty": 5}}\n' for id in range(9))


def fired(project):
    return [trial.fired for trial in project.lake.drill("f").faults]


@pytest.mark.parametrize("records", [CSV, JSON_LINES], ids=["csv", "jsonl"])
def test_control_lines_catch_lost_rows_and_not_wrong_values(project, records):
    project.define(f={"columns": COLUMNS, "control": TRAILER, "drill": FAULTS})
    assert project.send("f", "a", f"HDR\n{records}TRL 9 45\n").published
    assert fired(project) == [("control",), ()]


def test_a_sidecar_catches_lost_rows_and_not_wrong_values(project):
    sidecar = {"suffix": ".md5", "pattern": "(?P<md5>[0-9a-f]{32})"}
    project.define(f={"columns": COLUMNS, "control": {"sidecar": sidecar}, "drill": FAULTS})
    project.drop("f", "a.md5", hashlib.md5(CSV.encode()).hexdigest())
    assert project.send("f", "a", CSV).published
    assert fired(project) == [("control",), ()]


def test_an_archives_largest_member_is_corrupted_beside_the_others(project):
    feed = {"columns": COLUMNS, "key": "id", "checks": [{"expect": "max(qty) < 9", "name": "small"}]}
    project.define(f={**feed, "read": {"member": "*.csv"}, "drill": FAULTS})
    members = {"a.csv": "qty;id\n5;20\n", "in/b.csv": "Stock\n" + CSV, "c.csv": "id,qty\n21,5\n"}
    assert project.send("f", "a.tgz", tarred(members, mode="w:gz")).published
    lost, scaled = project.lake.drill("f").faults
    assert (lost.rows["refined.f"], scaled.rows["refined.f"], scaled.fired) == (8, 11, ("small",))


def test_one_part_is_corrupted_beside_the_others(project):
    dump = {"feeds": "f", "match": r"regexp_extract(_file, '\d+')", "ready": "inbox/*.ok"}
    project.define({"sets": {"dump": dump}}, f={"columns": COLUMNS, "mode": "replace", "drill": FAULTS[:1]})
    project.drop("f", "1a", "id,qty\n20,5\n")
    project.drop("f", "1b", CSV)
    project.write("inbox/1.ok", "")
    assert project.lake.run().published
    assert project.lake.drill("f").faults[0].rows["refined.f"] == 7


def test_a_delivery_that_the_contract_could_no_longer_read_is_not_drilled(project):
    project.define(f={"columns": COLUMNS})
    project.send("f", "a", CSV)
    project.define(f={"columns": COLUMNS, "read": {"member": "*.csv"}})
    with pytest.raises(UsageError, match="even with no fault"):
        project.lake.drill("f")
