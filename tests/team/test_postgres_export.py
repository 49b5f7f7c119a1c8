"""What the export to PostgreSQL sends, and what it leaves alone."""

import datetime
import random
from decimal import Decimal

import meters
import pytest
from integration_parts import add_settings, recipe, shell
from projects import Project

import lakegate

pytestmark = pytest.mark.slow

ITEMS = {"columns": {"id": "int", "name": "text"}}


def test_only_changed_partitions_are_sent_and_a_recall_follows(project, warehouse, caplog):
    meters.define(project, warehouse.export())
    meters.deliver(project, [1, 2, 3])
    warehouse.sql(
        "create view mine as select * from serving.summary; "
        "create index by_region on serving.summary (region); grant select on serving.summary to public"
    )
    before = warehouse.writers("refined.readings", "period")
    meters.deliver(project, [4])
    project.lake.compact()  # It sends nothing again.
    project.lake.recall("readings/2026-03.csv", "wrong")
    warehouse.assert_equals(project)
    after = warehouse.writers("refined.readings", "period")
    assert after.keys() == {"2026-01", "2026-02", "2026-04"}
    assert (after["2026-01"], after["2026-02"]) == (before["2026-01"], before["2026-02"])
    assert warehouse.sql("select distinct period from mine") == [("2026-02",)]
    assert warehouse.one("select has_table_privilege('public', 'serving.summary', 'select')")
    assert warehouse.one("select to_regclass('serving.by_region') is not null")
    assert warehouse.sql("select distinct lake_commit from serving._lakegate_tables") == [(3,)]
    assert project.lake.verify().ok
    assert not caplog.records


@pytest.mark.parametrize("mode", ["merge", "scd2"])
def test_only_changed_keys_are_sent(project, warehouse, mode):
    key = {"columns": {"id": {"type": "int", "required": False}, "name": "text", "op": "text"}, "key": "id"}
    project.define(warehouse.export(), items=key | {"mode": mode, "delete_when": "op = 'D'"})
    project.send("items", "1.csv", "id,name,op\n,none,I\n" + "".join(f"{n},a,I\n" for n in range(40)))
    before = warehouse.writers("refined.items", "id")
    project.send("items", "2.csv", "id,name,op\n1,b,U\n2,,D\n,some,U\n99,c,I\n")
    warehouse.assert_equals(project)
    project.lake.recall("items/2.csv", "wrong")
    warehouse.assert_equals(project)
    after = warehouse.writers("refined.items", "id")
    assert {id for id in after if after[id] != before[id]} == {1, 2, None}


@pytest.mark.parametrize(
    "feed",
    [
        {},
        {"mode": "replace", "partition_by": "day"},
        {"mode": "merge", "key": "id", "partition_by": "day"},
        {"mode": "scd2", "key": "id", "snapshot": True},
    ],
    ids=lambda feed: feed.get("mode", "append"),
)
def test_random_work_leaves_it_equal_even_after_gc(project, warehouse, feed):
    chance = random.Random(5)
    feed = feed | {"columns": {"id": "int", "day": "date", "n": "int"}}
    for step in range(7):
        is_following = step not in (3, 4)
        project.define({"retain": "0s"} | (warehouse.export() if is_following else {}), items=feed)
        if step % 3 == 1:
            project.lake.recall(chance.choice(project.lake.deliveries(state="published")).ref, "wrong")
            project.lake.gc()
        rows = [
            {"id": id, "day": f"2026-01-0{chance.randint(1, 3)}", "n": chance.randint(1, 2)}
            for id in chance.sample(range(12), 6)
        ]
        assert project.send("items", f"{step}.csv", rows).published
        if is_following:
            warehouse.assert_equals(project)


VALUES = [
    ("9223372036854775807", "bigint", "9223372036854775807"),
    ("18446744073709551615::ubigint", "numeric(20,0)", "18446744073709551615"),
    ("255::utinyint", "smallint", "255"),
    ("-12345678901234567890123456789.000000001", "numeric(38,9)", "-12345678901234567890123456789.000000001"),
    ("0.1::double + 0.2::double", "double precision", "0.30000000000000004"),
    ("'nan'::float", "real", "NaN"),
    ("'æ' || chr(0) || '\\'", "text", "æ\ufffd\\"),
    ("'\\x00a'::blob", "bytea", "\\x0061"),
    ("'550e8400-e29b-41d4-a716-446655440000'::uuid", "uuid", "550e8400-e29b-41d4-a716-446655440000"),
    ("'0000-01-01'::date", "date", "0001-01-01 BC"),
    ("'-infinity'::date", "date", "-infinity"),
    ("'infinity'::timestamp", "timestamp without time zone", "infinity"),
    (
        "'9999-12-31 23:59:59.999999-05'::timestamptz",
        "timestamp with time zone",
        "10000-01-01 04:59:59.999999+00",
    ),
    (
        "'2026-01-01 00:00:00.123456001'::timestamp_ns",
        "timestamp without time zone",
        "2026-01-01 00:00:00.123456",
    ),
    ("'23:59:59.000001'::time", "time without time zone", "23:59:59.000001"),
    (
        "interval '-14 months 3 days -3000000 hours -1.5 seconds'",
        "interval",
        "-1 years -2 mons +3 days -3000000:00:01.5",
    ),
    (
        """'{"a": "NaN \\" -Infinity", "a": -1e999, "\\u0000": 0}'::json""",
        "json",
        '{"a":"NaN \\" -Infinity","a":-1e999,"\\u0000":0}',
    ),
    ("['2026-01-01'::date, null]", "date[]", "{2026-01-01,NULL}"),
    ("['a,b', chr(0)]", "text[]", '{"a,b",\ufffd}'),
    ("[[1], [2, 3]]", "json", "[[1],[2,3]]"),
    (
        "{'x': '-inf'::double, 'd': 1234567890123456789.01}",
        "json",
        '{"x":"-Infinity","d":1234567890123456789.01}',
    ),
]


def test_every_type_keeps_its_value_or_says_what_it_lost(project, warehouse, caplog):
    project.define(warehouse.export(), items=ITEMS)
    columns = (f"case when id = 1 then {sql} end as c{n}" for n, (sql, _, _) in enumerate(VALUES))
    project.model("serving.kinds", f"select id, {', '.join(columns)} from refined.items")
    project.send("items", "1.csv", "id,name\n1,a\n2,b\n")
    texts = ", ".join(f"c{n}::text" for n in range(len(VALUES)))
    with warehouse.connect(options="-c timezone=UTC") as connection:
        values, nulls = connection.execute(f"select {texts} from serving.kinds order by id").fetchall()
    assert list(values) == [text for _, _, text in VALUES]
    assert set(nulls) == {None}
    assert list(warehouse.types("serving.kinds").values())[1:] == [name for _, name, _ in VALUES]
    assert [record.getMessage().partition(" of ")[2] for record in caplog.records] == [
        "serving.kinds.c6 exactly: NUL becomes U+FFFD.",
        "serving.kinds.c13 exactly: nanoseconds are cut.",
        "serving.kinds.c18 exactly: NUL becomes U+FFFD.",
    ]
    assert project.lake.verify().ok


def test_long_and_reserved_names(project, warehouse):
    long, twin = "é" * 40, "é" * 41
    project.define(
        warehouse.export(), **{long: {"columns": {"xmin": "int", 'a "b"; --': "int", long: "int"}}}
    )
    project.send(long, "1.csv", [{"xmin": 1, 'a "b"; --': 2, long: 3}])
    assert warehouse.sql(f'select xmin_, "a ""b""; --", "{long}" from refined."{long}"') == [(1, 2, 3)]
    project.model(f"refined.{twin}", f'select 4 as "{long}", 5 as "{twin}"')
    project.lake.run()
    places = project.lake.export("postgres").tables
    assert len(set(places.values())) == 2
    assert warehouse.sql(f"select * from {places[f'refined.{twin}']}") == [(4, 5)]
    assert warehouse.sql(f"select * from {places[f'refined.{long}']}") == [(1, 2, 3)]
    assert warehouse.one("select count(*) from pg_tables where schemaname = 'refined'") == 3


def test_columns_change_in_place_unless_a_view_prevents_it(project, warehouse):
    project.define(warehouse.export(), items=ITEMS)
    project.model(
        "serving.names", "select id, name, 1 as old from refined.items", columns={"id": "It's ours"}
    )
    project.model("serving.spare", "from refined.items")
    project.send("items", "1.csv", "id,name\n1,a\n")
    warehouse.sql(
        "create view mine as select id from serving.names; create index by_id on serving.names (id)"
    )
    first = warehouse.writers("refined.items", "id")[1]
    project.model(
        "serving.names", "select id, 0.5 as name, 2 as new from refined.items", columns={"id": "It's ours"}
    )
    (project.root / "models/serving/spare.sql").unlink()
    project.send("items", "2.csv", "id,name,colour\n2,b,red\n")
    warehouse.assert_equals(project)
    assert warehouse.types("serving.names") == {"id": "bigint", "name": "numeric(2,1)", "new": "integer"}
    assert warehouse.writers("refined.items", "id")[1] == first
    assert warehouse.sql(
        "select to_regclass('serving.spare'), col_description('serving.names'::regclass, 1)"
    ) == [(None, "It's ours")]

    project.model("serving.names", "select id::text as id from refined.items")
    project.send("items", "3.csv", "id,name,colour\n3,c,blue\n")
    said = project.cli("status", code=3).out
    assert "postgres export (exports:1)  1 commit behind" in said
    assert (
        "The column id of serving.names must be changed to text, but is used by the view public.mine" in said
    )
    assert warehouse.one("select count(*) from refined.items") == 2
    warehouse.sql("drop view mine")
    project.lake.run()
    warehouse.assert_equals(project)
    assert warehouse.one("select to_regclass('serving.by_id') is not null")
    project.cli("status")


def test_tables_of_others_are_never_touched(project, warehouse, tmp_path):
    project.define(warehouse.export(), items=ITEMS)
    project.send("items", "1.csv", "id,name\n1,a\n")
    other = Project(tmp_path / "other")
    other.define(warehouse.export(), items=ITEMS)
    other.send("items", "1.csv", "id,name\n2,b\n")
    assert "refined.items holds refined.items of another lake" in other.cli("status", code=3).out
    warehouse.assert_equals(project)
    other.cli("export", "postgres", "--take-over")
    other.cli("status")
    warehouse.assert_equals(other)
    assert not project.lake.verify().ok

    warehouse.sql("drop table refined.items; create table refined.items as select 7 as id")
    assert "did not create" in other.cli("export", "postgres", "--take-over", code=1).err
    assert warehouse.sql("select * from refined.items") == [(7,)]


def test_a_copied_lake_carries_on(project, warehouse):
    project.define(warehouse.export(), items=ITEMS)
    project.send("items", "1.csv", "id,name\n1,a\n")
    catalog = {"catalog": warehouse.url}
    project.lake.copy(**catalog)
    project.define(warehouse.export() | catalog, items=ITEMS)
    project.send("items", "2.csv", "id,name\n2,b\n")
    warehouse.assert_equals(project)


def test_one_schema_needs_no_right_beyond_it(project, warehouse):
    role = f"loader_{warehouse.name}"
    warehouse.sql(f"create role {role} login; create schema marts authorization {role}")
    project.define(items={"columns": {"id": "int", "price": "decimal(9,2)", "day": "date"}})
    project.model("serving.items", "from refined.items")
    project.send("items", "1.csv", "id,price,day\n1,1.10,2026-01-02\n")
    url = warehouse.url.replace("tester", role)
    with pytest.raises(lakegate.UsageError, match="cannot both be `items`"):
        project.lake.export("postgres", to=url, schema="marts")
    said = project.cli("export", "postgres", "serving.items", "--to", url, "--schema", "marts", "--json")
    assert said.json["tables"] == {"serving.items": "marts.items"}
    assert "hunter2" not in said.text
    assert warehouse.sql("select * from marts.items") == [(1, Decimal("1.10"), datetime.date(2026, 1, 2))]


def test_verify_finds_a_changed_row_and_a_reload_mends_it(project, warehouse):
    project.define(warehouse.export(tables=["refined.items", "refined.typo"]), items=ITEMS)
    project.send("items", "1.csv", "id,name\n1,a\n1,a\n2,b\n")
    assert "There is no feed's table or model refined.typo" in project.cli("status", code=3).out
    warehouse.sql("update refined.items set name = 'c' where id = 2")
    assert "It lacks 1 row of the lake's, and has 1 other" in project.cli("verify", code=1).out
    project.cli("export", "postgres", "--reload")
    project.cli("verify")


def test_the_recipe(project, warehouse, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", warehouse.url)
    meters.define(project)
    meters.deliver(project, [1, 2])
    [once] = recipe("exports.md", "PostgreSQL", "sh")
    assert shell(once, project.root).returncode == 0
    add_settings(project, *recipe("exports.md", "PostgreSQL", "yaml"))
    meters.deliver(project, [3])
    warehouse.assert_equals(project, "refined.readings", "serving.summary")


def test_a_recall_empties_a_table_that_had_only_undeclared_columns(project, warehouse):
    project.define(warehouse.export(), items={})
    project.send("items", "1.csv", "id\n1\n")
    project.lake.recall("items/1.csv", "wrong")
    assert warehouse.sql("select id from refined.items") == []
    project.cli("verify")


def test_what_was_changed_by_hand_is_restored_or_named(project, warehouse):
    role = f"loader_{warehouse.name}"
    warehouse.sql(f"create role {role} login; create schema refined authorization {role}")
    project.define(warehouse.export(to=warehouse.url.replace("tester", role)), items=ITEMS)
    project.send("items", "1.csv", "id,name\n1,a\n")
    warehouse.sql("alter table refined.items alter id type float8, drop name")
    project.send("items", "2.csv", "id,name\n2,b\n")
    warehouse.assert_equals(project)
    warehouse.sql(f"revoke insert on refined.items from {role}")
    project.send("items", "3.csv", "id,name\n3,c\n")
    assert "permission denied for table items" in project.cli("status", code=3).out


def test_the_two_zeros_of_a_float_are_one_partition_there(project, warehouse):
    project.define(
        warehouse.export(), items={"columns": {"p": "float"}, "mode": "replace", "partition_by": "p"}
    )
    for n, zero in enumerate(["0.0", "-0.0", "0.00"]):
        project.send("items", f"{n}.csv", f"p\n{zero}\n")
    warehouse.assert_equals(project)
