"""Masks in a whole lake: nothing shows a planted value, and masks and keys can change."""

import hashlib
import hmac
import json
from contextlib import closing
from importlib.util import find_spec

import pyarrow.parquet
import pytest
from gating import MASK_KEY
from integration_parts import Receiver
from review_page import Visitor

import lakegate
from lakegate.odcs import import_contract

pytestmark = pytest.mark.slow

EMAIL, PAY = "zq.marker@example.org", "7365019284"
SECRETS = ("zq.marker", "zq_marker", PAY, f"{int(PAY):,}", MASK_KEY)
KEYED = {"mask_key": MASK_KEY}
HEADER = "id,email,pay,spent\n"


def hashed(text, key=MASK_KEY):
    return hmac.new(key.encode(), text.encode(), hashlib.sha256).hexdigest()


def people(email=None, pay=None, **settings):
    columns = {"id": "int", "email": email or {}, "pay": {"type": "int", **(pay or {})}, "spent": "int"}
    return {"columns": columns, "max_quarantine": "100%", **settings}


def masked_people(**settings):
    return people(
        {"mask": "hash", "pattern": ".+@.+", "aliases": ["address"]}, {"mask": "redact"}, **settings
    )


def leaks(*things):
    return [secret for secret in SECRETS if secret in repr(things).lower()]


def stored_leaks(project):
    """The files of the lake that hold a secret, the catalog among them, deliveries' own bytes apart."""
    lake = project.root / "lake"
    return [
        path
        for path in lake.rglob("*")
        if path.is_file() and not path.is_relative_to(lake / "raw")
        if leaks(
            pyarrow.parquet.read_table(path).to_pydict() if path.suffix == ".parquet" else path.read_bytes()
        )
    ]


def test_a_planted_value_is_only_in_the_stored_bytes_rejects_and_fetch(project):
    checks = [
        {"expect": "spent >= 0"},
        {"expect": "max(pay) < 10", "on_fail": "warn"},
        {"drift": "sum(spent)", "per": "email", "within": "50%"},
        {"references": {"email": "refined.members.email"}},
    ]
    members = {"columns": {"email": {"mask": "hash"}}, "mode": "scd2", "key": "email"}
    lineage = {"openlineage": {"file": "lake/events.jsonl"}} if find_spec("openlineage") else {}
    record = f"{EMAIL},{PAY}"
    files = {
        "1.csv": f"{HEADER}1,{record},5\n2,{record},lots\n3,{record},-1\n4,x,{record},1\n1,{record},5\n",
        "2.csv": f"id,address,pay,spent\n1,{record},500\n5,2{record},1\n",
        "3.csv": f"id,contact,pay,spent\n6,{record},5\n",
        "4.csv": f"7,{record},5\n8,{record},5\n",
        "5.csv": f"{HEADER}9,2{record},5\n10,{record},5\n",
        "6.csv": f"{HEADER}666,{record},5\n",
    }
    with closing(Receiver()) as alerts:
        settings = KEYED | lineage | {"notify": [alerts.url]}
        project.define(settings, people=masked_people(key="id", checks=checks, learn="hold"), members=members)
        joined = "from refined.people join refined.members using (email)"
        project.model("serving.spend", f"select id, email, pay {joined}", checks=[{"expect": "id <> 666"}])
        project.drop("members", "1.csv", f"email\n{EMAIL}\n")
        for name, content in files.items():
            project.drop("people", name, content)
        said = [project.cli("run", code=3).text]
        assert project.rows("from serving.spend") == [(1, hashed(EMAIL), None)]
        assert len(project.files("held")) == len(alerts.bodies) == 5

        rejects = project.root / "rejects.csv"
        said.append(project.cli("rejects", "people/1.csv", "--to", rejects).text)
        assert (
            f"4,x,{record},1" in rejects.read_text()
            and EMAIL in project.lake.fetch("people/1.csv").read_text()
        )
        rejects.write_text(rejects.read_text().replace(f"{PAY},lots", f"{PAY},1"))
        said.append(project.lake.amend("people/1.csv", rejects, reason="mended"))
        assert project.rows("select distinct email, count(*) from refined.people group by 1") == [
            (hashed(EMAIL), 2)
        ]

    queries = ["from raw.people", "from quarantine.people", "from meta.checks", "from meta.deliveries"]
    said += [*map(project.rows, queries), project.lake.diff(0), project.lake.log(), project.lake.status()]
    assert project.rows("from raw.people where _file = '1.csv' and _line = 2")[0][:4] == (
        "1",
        "***",
        "***",
        "5",
    )
    visitor = Visitor(project.lake)
    for delivery in project.lake.deliveries("people"):
        listed = [
            check.name for check in delivery.checks if check.has_rows and check.table == "refined.people"
        ]
        said += [delivery, *(project.lake.failing_rows(delivery.id, name).fetchall() for name in listed)]
    for address in ("/", "/tables/refined.people", "/rows.csv?ref=people/1.csv", "/report?ref=people/2.csv"):
        said.append(visitor.get(address).response.text)
    page = visitor.visit("people/1.csv")
    visitor.get("/rejects?ref=people/1.csv", code=403)
    assert leaks(said, page.response.text, alerts.bodies) == [] and stored_leaks(project) == []


def test_the_drill_quotes_no_masked_value(project):
    pins = [
        {"fault": fault, "column": "email"} for fault in ("constant", "missing_partition", "swapped_columns")
    ]
    feed = masked_people(drill=[*pins, {"fault": "outlier", "column": "pay"}])
    project.define(KEYED, people=feed)
    project.send("people", "1.csv", HEADER + "".join(f"{n},{EMAIL}{n % 2},{PAY},1\n" for n in range(6)))
    drill = project.lake.drill("people")
    assert [trial.outcome for trial in drill.faults] == ["missed", "missed", "not_applicable", "missed"]
    assert "count(distinct email)" in drill.faults[0].suggestion and leaks(drill) == []

    contract = project.root / "contract.yaml"
    project.cli("export", "odcs", "--to", contract)
    imported, not_enforced = import_contract(contract)
    assert "mask_key: ${MASK_KEY}" in imported and "mask: redact" in imported and not not_enforced
    assert leaks(contract.read_text()) == []


def test_a_new_mask_or_key_rebuilds_and_the_past_is_no_way_round_it(project):
    settings = {"checks": [{"drift": "sum(spent)", "per": "email", "within": "50%"}, {"unique": "email"}]}
    project.define(people=people(**settings))
    project.model("serving.spend", "select email, pay from refined.people")
    project.drop("people", "1.csv", f"{HEADER}1,{EMAIL},{PAY},5\n2,{EMAIL},{PAY},lots\n")
    project.drop("people", "2.csv", f"{HEADER}3,{EMAIL},{PAY},6\n")
    project.send("people", "3.csv", f"{HEADER}4,{EMAIL},{PAY},6\n5,{EMAIL},{PAY},6\n6,{EMAIL},{PAY},few\n")
    project.lake.reject("people/3.csv", reason="twice")
    assert all(leaks(project.lake.show(f"people/{name}.csv")) for name in "23")

    project.define(KEYED, people=masked_people(**settings))
    received = ["from raw.people", "from quarantine.people"]
    assert leaks(*map(project.rows, received), project.lake.run(dry_run=True)) == []
    result = project.lake.run()
    assert "3.csv" not in [delivery.file for delivery in result.deliveries]
    assert project.rows("select distinct * from serving.spend") == [(hashed(EMAIL), None)]
    shown = [
        *map(project.rows, [*received, "from meta.checks"]),
        project.lake.quarantine("people/3.csv").fetchall(),
    ]
    assert leaks(result, shown, project.lake.deliveries(), project.lake.diff()) == []
    assert [record for (record,) in project.rows("select _record from quarantine.people order by _file")] == [
        json.dumps({"id": "2", "email": "***", "pay": "***", "spent": "lots"}, separators=(",", ":")),
        "***",
    ]
    for table in ("refined.people", "serving.spend"):
        with pytest.raises(lakegate.UsageError, match=r"refined\.people\.email was not yet masked"):
            project.rows(f"from {table}", at=1)
    with pytest.raises(lakegate.UsageError, match="judged before a column was masked"):
        project.lake.failing_rows("people/3.csv", "unique email")

    project.define({"mask_key": "another secret, as long"}, people=masked_people(**settings))
    project.lake.run()
    assert project.one("select distinct email from serving.spend") == hashed(EMAIL, "another secret, as long")
    assert project.one("select distinct email from serving.spend", at=result.commit) == hashed(EMAIL)

    project.define()
    assert leaks(*map(project.rows, received)) == []
    project.define(people=people())
    project.lake.run()
    assert project.rows("select distinct * from serving.spend") == [(EMAIL, int(PAY))]
