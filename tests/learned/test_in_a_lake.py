"""Invariants through the whole product: rows, checks to paste, senders, masks and erasure."""

from random import Random

import duckdb
import pytest
from ruamel.yaml import YAML

pytestmark = pytest.mark.slow

COLUMNS = {"id": "int", "email": "text", "qty": "int"}
DAYS = 9


def sales(day, negative=0, scale=1):
    random = Random(day)
    return [
        {
            "id": day * 100 + row,
            "email": f"p{day}.{row}@example.org",
            "qty": random.randint(100, 199) * scale * (-1 if row < negative else 1),
        }
        for row in range(60)
    ]


def publish(project, folder="", **feed):
    project.define({"mask_key": "0123456789abcdef" * 2}, f={"columns": COLUMNS, "learn": "hold", **feed})
    for day in range(DAYS):
        project.drop("f", f"{folder}{day:02}", sales(day))
    assert not project.lake.run().needs_decision


def check_of(delivery, name):
    return next(check for check in delivery.checks if check.name == f"learned {name}")


def test_a_finding_shows_its_rows_until_it_is_overruled_and_then_warns(project):
    publish(project)
    project.drop("f", "09", sales(9, negative=5))
    [held] = project.lake.run().held
    check = check_of(held, "qty.negatives")
    assert (check.holds, check.failing, check.has_rows) == (True, 5, True)
    assert "p9.4@example.org" in project.cli("show", "f/09", "--check", check.name).out
    project.lake.approve("f/09", "refunds")
    project.drop("f", "10", sales(10))
    project.drop("f", "11", [row | {"id": -row["id"]} if row["id"] < 1105 else row for row in sales(11)])
    later = check_of(project.lake.run().deliveries[-1], "id.negatives")
    assert not later.holds and "has fired on 09" in later.message
    assert project.lake.verify().ok


def test_show_prints_checks_that_can_be_pasted(project):
    publish(project)
    printed = project.cli("show", "refined.f").out
    pasted = YAML(typ="base").load(printed[printed.index("    checks:") :])["checks"]
    assert {"expect": "qty >= 0", "nulls": "pass", "on_fail": "hold"} in pasted
    project.define(f={"columns": COLUMNS, "learn": "warn", "checks": pasted})
    project.drop("f", "09", sales(9))
    project.drop("f", "10", sales(10, negative=1))
    assert [delivery.name for delivery in project.lake.run().held] == ["10"]
    assert not project.lake.show("refined.f").invariants


def test_a_new_sender_borrows_what_is_free_of_scale(project):
    publish(project, "north/", files="inbox/f/{sender}/*")
    project.drop("f", "large/09", sales(9, scale=1000))
    project.drop("f", "wrong/09", sales(10, negative=5))
    [held] = project.lake.run().held
    check = check_of(held, "qty.negatives")
    assert (held.sender, check.failing) == ("wrong", 5)
    assert check.message.startswith("by the feed's other senders: qty is negative in 5 of 60 rows")
    assert project.lake.verify().ok


def test_masked_and_erased_values_are_in_no_finding_or_profile(project):
    publish(project, columns=COLUMNS | {"email": {"type": "text", "mask": "hash"}})
    project.drop("f", "09", sales(9, negative=5))
    [held] = project.lake.run().held
    assert len(check_of(held, "qty.negatives").sample[0]["email"]) == 64
    assert "email" not in "".join(project.lake.show("refined.f").invariants)
    details = project.root.glob("lake/data/details/*")
    assert not any(b"example.org" in path.read_bytes() for path in details)
    project.lake.erase("id", "902", "asked to")
    assert [row["id"] for row in check_of(project.lake.show("f/09"), "qty.negatives").sample] == [
        *("900", "901", "903", "904")
    ]


def test_an_erasure_reaches_the_rows_that_a_later_delivery_lacked(project):
    def members(day, first=0):
        return [{"email": f"p{row:02}@example.org", "visits": 100 + day + row} for row in range(first, 200)]

    project.define(f={"columns": {"email": "text", "visits": "int"}, "mode": "replace", "learn": "hold"})
    for day in range(11):
        project.drop("f", f"{day:02}", members(day, 8 * (day == 10)))
    [held] = project.lake.run().held
    assert check_of(held, "keys").failing == 8
    project.lake.approve(held.ref, "they left")
    project.lake.erase("email", "p07@example.org", "asked to")
    with duckdb.connect() as database:
        for path in project.root.glob("lake/data/**/*.parquet"):
            assert "p07@" not in str(database.execute("FROM read_parquet(?)", [str(path)]).fetchall()), path
