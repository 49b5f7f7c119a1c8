"""Reading the lake, from Python and from the command line."""

import csv
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, date, datetime

import meters
import pytest
from projects import Project, cli

from lakegate import UsageError


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("queries"))
    meters.define(project)
    meters.deliver(project, [1, 2])
    meters.deliver(project, [3, 4])
    return project


@pytest.mark.parametrize(
    "where",
    [
        "where period = '2026-02'",
        "r where r.period in ('2026-02') and index > 0",
        "where period > '2026-01' and period[6:]::int < 3",
        "r join (select 1 as one) on true where r.period like '%02'",
    ],
)
def test_a_query_for_one_partition_opens_only_its_files(project, where):
    meters.define(project)
    meters.deliver(project, [1, 2, 3])
    for month in (1, 3):
        project.lake.fetch(f"refined.readings@2026-0{month}").unlink()
    assert project.one(f"select count(*) from refined.readings {where}") == 4


@pytest.mark.parametrize(
    "query, expected",
    [
        ("select count(*) from refined.readings where period = '2026-02' or subscriber = 'A1'", 7),
        ("select count(*) from refined.readings a, refined.readings b where a.period = '2026-02'", 64),
        (
            "select count(*) from (values ('2026-02')) v(p) "
            "left join refined.readings r on p = r.period where r.period is null",
            0,
        ),
        (
            "select (select count(*) from refined.readings) "
            "from refined.readings where period = '2026-02' limit 1",
            16,
        ),
        ("select count(*) from refined.readings t(period, a) where period = 'A1'", 4),
        ("select count(*) from refined.readings where period = (select max(period) from serving.summary)", 4),
        ("select count(*) from raw.readings where _file = '2026-02.csv'", 4),
        ("select count(*) from REFINED.Readings where period = 'none'", 0),
    ],
)
def test_skipping_partitions_never_changes_an_answer(built, query, expected):
    assert built.one(query) == expected


def test_rows_come_as_any_frame(built):
    rows = built.lake.sql("from serving.total")
    assert rows.pl()["m3"].to_list() == rows.df()["m3"].tolist() == rows.arrow()["m3"].to_pylist() == [120]
    assert list(rows) == [(120,)] and "120" in repr(rows)


def test_the_past_is_read_by_commit_or_by_time(built):
    first = built.one("select time from meta.commits where id = 1")
    assert (
        built.one("from serving.total", at=1) == built.one("from serving.total", at=first.isoformat()) == 40
    )
    assert built.one("select count(*) from raw.readings", at=1) == 8
    assert built.rows("from serving.total", at=datetime(2000, 1, 1, tzinfo=UTC)) == []


@pytest.mark.parametrize(
    "arguments, hint",
    [
        (["from serving.sumary"], "serving.summary"),
        (["select nope from serving.total"], "nope"),
        (["select 'x'::int"], "convert"),
        (["drop table serving.total"], "SELECT"),
        (["copy serving.total to 'out.csv'"], "SELECT"),
        (["from serving.total", "--at", "9"], "no commit 9"),
        (["from serving.total", "--at", "yesterday"], "neither"),
        (["from serving.total", "--at", "0001-01-01T00:00+10:00"], "beyond the calendar"),
    ],
)
def test_a_wrong_query_exits_2_with_a_hint(built, arguments, hint):
    assert hint in built.cli("sql", *arguments, code=2).err


def test_json_keeps_every_digit_and_every_column(built):
    query = "select 9100000000000000.07 as a, 'nan'::double as a, date '2026-03-01' as d, [1] as l, null as n"
    printed = built.cli("sql", query, "--format", "json").out
    assert printed == '[{"a": 9100000000000000.07, "a_1": "NaN", "d": "2026-03-01", "l": [1], "n": null}]\n'


@pytest.mark.parametrize(
    "value, in_csv, in_json",
    [
        ("'ab'::blob", "6162", "6162"),
        ("0::decimal(18,8)", "0.00000000", 0),
        ("'-infinity'::date", "-infinity", "-infinity"),
        ("'infinity'::timestamptz", "infinity", "infinity"),
        ("date '9999-12-31'", "9999-12-31", "9999-12-31"),
        ("timestamp '2026-01-02 03:04:05'", "2026-01-02 03:04:05", "2026-01-02T03:04:05"),
        (
            "'2026-01-02 03:04:05.123456789'::timestamp_ns",
            "2026-01-02 03:04:05.123456789",
            "2026-01-02T03:04:05.123456789",
        ),
        ("interval 1 year", "1 year", "1 year"),
        ("interval 90 minute", "1:30:00", "1:30:00"),
        (
            "{n: 1, every: [interval 2 month]}",
            '{"n": 1, "every": ["2 months"]}',
            {"n": 1, "every": ["2 months"]},
        ),
        ("['a']::text[1]", '["a"]', ["a"]),
    ],
)
def test_printed_rows_keep_their_values(built, value, in_csv, in_json):
    query = f"select 1 as n, {value} as v -- a comment"
    printed = built.cli("sql", query, "--format", "csv").out
    assert list(csv.reader(printed.splitlines())) == [["n", "v"], ["1", in_csv]]
    assert built.cli("sql", query, "--format", "json").json == [{"n": 1, "v": in_json}]
    assert in_csv in built.cli("sql", query).out


def test_another_fetch_does_not_end_an_iteration(built):
    with built.lake.sql("select range from range(30000), serving.total order by 1") as rows:
        remaining = iter(rows)
        assert (next(remaining), rows.count(), next(iter(rows))) == ((0,), 30000, (0,))
        assert list(remaining) == [(number,) for number in range(1, 30000)]
        unfinished = iter(rows)
        next(unfinished)
    with pytest.raises(UsageError, match="closed"):
        list(unfinished)


def test_iterated_rows_have_the_same_masks_as_fetched_ones(project):
    project.define({"mask_key": "a secret of some length"}, people={"columns": {"email": {"mask": "hash"}}})
    project.send("people", "1.csv", "email\nada@example.org\n")
    with project.lake.sql("select email from raw.people") as rows:
        assert list(rows) == rows.fetchall() != [(None,)]


def test_a_day_stands_for_its_start(built):
    assert built.rows("from serving.total", at=date(2000, 1, 1)) == []
    assert built.one("from serving.total", at=date.max) == 120


@pytest.mark.parametrize(
    "arguments, warning",
    [(["refined.readings@2026-02", "--quarantine"], "whole feed"), (["--format", "csv"], "--format applies")],
)
def test_show_warns_of_what_it_cannot_apply(built, arguments, warning):
    assert warning in built.cli("show", *arguments).err


def test_a_filter_that_no_delivery_could_match_is_warned_of(built, caplog):
    assert built.lake.deliveries("readings", state="held") == () and not caplog.text
    assert built.lake.deliveries("reading", state="hold") == ()
    assert "Did you mean `readings`?" in caplog.text and "no state `hold`" in caplog.text


def test_a_path_in_the_inbox_is_answered_with_its_ref(project):
    project.define(items={"columns": {"id": "int"}}, sales={"columns": {"id": "int"}})
    project.drop("items", "a.csv", "id\n1\n")
    project.send("sales", "a.csv", "id\n2\n")
    assert "Did you mean `sales/a.csv`?" in project.cli("show", "inbox/sales/a.csv", code=2).err


def test_show_calls_an_allowed_repair_no_failure(project):
    project.define(items={"columns": {"qty": {"type": "int", "aliases": ["amount"]}}})
    project.send("items", "a.csv", "amount\n1\n")
    shown = project.cli("show", "items/a.csv").out
    assert "repaired   schema: " in shown and "failed" not in shown


def test_text_never_becomes_a_formula_or_a_control_code(project):
    project.define(
        items={
            "columns": {"note": "text", "qty": "int"},
            "checks": [{"expect": "qty < 0", "on_fail": "hold"}],
            "max_quarantine": "50%",
        }
    )
    project.drop("items", "a b'[red].csv", 'note,qty\n=1+1,x\n"\x1b[2J",-5\n\x1b[2J,5\n')
    output = project.cli("run", code=3).out
    assert "\x1b" not in output and "\\x1b[2J" in output
    assert """show 'items/a b'"'"'[red].csv'""" in output
    exported = project.cli("show", "items", "--quarantine", "--format", "csv").out
    assert exported.splitlines() == [
        "file,line,reasons,record",
        "a b'[red].csv,2,type: qty is not an int,\"'=1+1,x\"",
    ]


def test_a_hold_reads_like_a_message(project):
    meters.define(project)
    meters.deliver(project, [1, 2])
    project.drop("readings", meters.name(3), meters.readings(3, extra=-15))
    output = project.cli("run", code=3).out
    for part in [
        "readings/2026-03.csv",
        "negative: 4 of 4 rows fail `m3 >= 0`",
        "A1",
        "-5",
        "approve readings/2026-03.csv",
    ]:
        assert part in output
    assert len(project.cli("show", "readings/2026-03.csv", "--check", "negative", "--json").json) == 4


COMMANDS = [
    (["run"], "Nothing new.", lambda result: result["deliveries"], []),
    (["status"], "At commit 2.", lambda status: status["feeds"][0]["deliveries"], {"published": 4}),
    (["log"], "readings/2026-04.csv", lambda log: (log[0]["action"], log[0]["commit"]), ("committed", 2)),
    (
        ["diff"],
        "8 added, 0 removed, 0 changed",
        lambda diffs: [diff["added"] for diff in diffs],
        [8, 8, 4, 0],
    ),
    (
        ["lineage", "serving.total"],
        "readings/2026-04.csv",
        lambda lineage: sorted(unit["ref"] for unit in lineage["units"] if unit["dataset"] == "raw.readings"),
        [f"readings/2026-0{month}.csv" for month in (1, 2, 3, 4)],
    ),
    (
        ["sql", "show all tables"],
        "consumption",
        lambda tables: sorted(table["name"] for table in tables if table["schema"] == "serving"),
        ["summary", "total"],
    ),
    (
        ["show", "readings"],
        "partitions by period",
        lambda table: [unit["rows"] for unit in table["units"]],
        [4, 4, 4, 4],
    ),
    (
        ["show", "readings/2026-01.csv"],
        "4 received = 4 accepted + 0 quarantined",
        lambda delivery: (delivery["state"], delivery["commit"]),
        ("published", 1),
    ),
    (
        ["show", "serving.summary@2026-02"],
        "2 rows",
        lambda table: [(unit["partition"], unit["rows"]) for unit in table["units"]],
        [("2026-02", 2)],
    ),
]


@pytest.mark.parametrize(
    "arguments, phrase, read_fact, fact", COMMANDS, ids=[" ".join(case[0]) for case in COMMANDS]
)
def test_every_command_speaks_text_and_json(built, arguments, phrase, read_fact, fact):
    assert phrase in built.cli(*arguments, code=0).out
    output = cli(*arguments, "--json", "-C", built.root)
    assert (output.code, read_fact(output.json)) == (0, fact)


def test_errors_are_json_too(tmp_path):
    output = cli("status", "--json", "-C", tmp_path)
    assert output.code == 2 and "lakegate init" in output.json["error"]


def test_help_loads_neither_engine_nor_catalog():
    command = [sys.executable, "-X", "importtime", "-m", "lakegate", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "recall" in done.stdout and "typer" in done.stderr
    assert "duckdb" not in done.stderr and "sqlalchemy" not in done.stderr


def test_a_filter_on_one_layers_table_does_not_skip_its_namesakes_partitions(project):
    project.define(x={"columns": {"d": "int"}, "partition_by": "d"})
    project.model("serving.x", "from refined.x", partition_by="d")
    project.send("x", "1.csv", "d\n1\n2\n")
    assert project.one("select count(*) from refined.x, serving.x where serving.x.d = 1") == 2


def test_one_commit_s_deliveries_are_read_in_order_however_the_catalog_lists_them(project):
    project.define(items={"columns": {"n": "int"}})
    for n in range(4):
        project.drop("items", f"{n}.csv", f"n\n{n}\n")
    project.lake.run()
    with closing(sqlite3.connect(project.root / "lake/catalog.db")) as catalog, catalog:
        catalog.execute("update lakegate_spans set rowid = -rowid")
    assert (
        project.rows("from refined.items")
        == project.rows("from refined.items", at=1)
        == [(0,), (1,), (2,), (3,)]
    )
