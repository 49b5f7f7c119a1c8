"""Guarantees 1, 2, 3, 5 and 7. Each test would fail without the one it is named for."""

import builtins
import subprocess
import sys

import meters
import pytest

import lakegate
from lakegate.engine import Engine
from lakegate.gate import GateTask
from lakegate.models.duckdb_sql import _SqlBuild

ITEMS = {"id": "int", "qty": "int"}


@pytest.fixture
def tasks(monkeypatch):
    """What the engine is asked to do: a delivery's name, or a model and partition."""
    done, run = [], Engine.run

    def recording(engine, task):
        if isinstance(task, GateTask):
            done.append(task.parts[0].name)
        elif isinstance(task, _SqlBuild):
            done.extend((build.node.name, build.partition) for build in task.tasks)
        return run(engine, task)

    monkeypatch.setattr(Engine, "run", recording)
    return done


def test_1_bytes_are_stored_and_recorded_before_they_are_parsed(project, monkeypatch):
    project.define(items={"columns": ITEMS})
    sent = project.drop("items", "1.csv", b"id,qty\r\n1,5\r\n")
    with monkeypatch.context() as broken:
        broken.setattr(GateTask, "run", lambda *_: sys.exit("the parser died"))
        with pytest.raises(SystemExit):
            project.lake.run()
    sent.unlink()
    assert project.lake.fetch("items/1.csv").read_bytes() == b"id,qty\r\n1,5\r\n"
    project.lake.run()
    assert project.rows("from refined.items") == [(1, 5)]


def test_1_every_record_is_accepted_or_quarantined(project):
    project.define(
        items={"columns": ITEMS, "key": "id", "max_quarantine": "100%", "checks": [{"expect": "qty > 0"}]}
    )
    project.send("items", "1.csv", "id,qty\n1,5\n1,5\n2,x\n3,-1\n4,1,9\n,7\n5,2\n")
    assert project.rows("select rows_received, rows_accepted, rows_quarantined from meta.deliveries") == [
        (7, 2, 5)
    ]
    assert project.one("select count(*) from raw.items") == 7
    assert project.rows("select _line, _record from quarantine.items where len(_reasons) > 0 order by 1") == [
        (3, "1,5"), (4, "2,x"), (5, "3,-1"), (6, "4,1,9"), (7, ",7"),
    ]  # fmt: skip


@pytest.mark.parametrize("content", [b"", bytes(range(256)) * 4, b"PAR1 not really PAR1"])
def test_1_an_unreadable_file_is_kept_and_held_while_others_go_on(project, content):
    project.define(items={"columns": ITEMS})
    project.drop("items", "1.csv", content)
    result = project.send("items", "2.csv", "id,qty\n1,5\n")
    assert [delivery.file for delivery in result.held] == ["1.csv"]
    assert project.lake.fetch("items/1.csv").read_bytes() == content
    assert project.rows("from refined.items") == [(1, 5)]
    assert project.one("select count(*) from raw.items") == 1


def test_2_a_failure_in_the_last_layer_publishes_no_layer(project):
    meters.define(project)
    meters.deliver(project, [1, 2, 3])
    head = project.one("select max(id) from meta.commits")
    assert meters.deliver(project, [4], extra=100).held
    for table in ["refined.readings", "refined.consumption", "serving.summary"]:
        assert project.one(f"select max(period) from {table}") == "2026-03"
    assert project.one("select max(id) from meta.commits") == head


def test_2_all_layers_move_in_one_commit_and_an_open_query_sees_none_of_it(project):
    meters.define(project)
    meters.deliver(project, [1, 2])
    both = "select (select count(*) from refined.readings), (from serving.total)"
    asked = project.lake.sql(both)
    result = meters.deliver(project, [3, 4])
    assert asked.fetchall() == project.rows(both, at=result.commit - 1) == [(8, 40)]
    assert project.rows(both) == [(16, 120)]


def test_3_data_never_changes_a_type(project):
    project.define(items={"columns": {"id": "int"}, "max_quarantine": "50%"})
    project.send("items", "2.jsonl", '{"id": 1, "size": 5}\n')
    project.send("items", "1.jsonl", '{"id": 2, "size": "large"}\n{"id": 3, "size": "7"}\n')
    assert project.rows("select *, typeof(size) from refined.items order by id") == [
        (1, 5, "BIGINT"),
        (3, 7, "BIGINT"),
    ]
    project.lake.recall("items/2.jsonl", reason="test data")
    assert project.rows("select *, typeof(size) from refined.items") == [(3, 7, "BIGINT")]


def test_3_unpublished_data_changes_no_schema(project):
    project.define(items={"columns": ITEMS})
    project.model("serving.all_items", "from refined.items", checks=[{"expect": "qty < 10"}])
    project.drop("items", "1.jsonl", '{"id": 1, "qty": 99, "junk": true, "note": 5}\n')
    project.send("items", "2.jsonl", '{"id": 2, "qty": 1, "note": "fine"}\n')
    assert project.files("held") == ["1.jsonl"]
    for table in ["refined.items", "serving.all_items"]:
        assert project.rows(f"from {table}") == [(2, 1, "fine")]


def test_5_units_are_immutable_and_know_their_sources(project):
    meters.define(project)
    meters.deliver(project, [1, 2])
    unit = project.lake.unit("refined.consumption@2026-02")
    stored = project.lake.fetch(unit.id).read_bytes()
    assert {project.lake.unit(id).ref for id in unit.sources} == {
        "refined.readings@2026-01",
        "refined.readings@2026-02",
    }
    project.lake.recall("readings/2026-02.csv", reason="misread", replace_with=meters.readings(2, extra=1))
    assert project.lake.unit("refined.consumption@2026-02").id != unit.id
    assert project.lake.fetch(unit.id).read_bytes() == stored
    assert project.lake.unit(unit.id).sources == unit.sources


def test_7_a_new_month_builds_only_what_depends_on_it(project, tasks):
    meters.define(project)
    meters.deliver(project, [1, 2, 3])
    tasks.clear()
    meters.deliver(project, [4])
    assert tasks == [
        "2026-04.csv",
        ("refined.consumption", "2026-04"),
        ("serving.summary", "2026-04"),
        ("serving.total", None),
    ]


def test_7_comments_descriptions_and_touched_files_rebuild_nothing(project, tasks):
    meters.define(project)
    meters.deliver(project, [1, 2])
    meters.define(
        project, description="Meters", columns={**meters.COLUMNS, "period": {"description": "The month"}}
    )
    project.model(
        "serving.total",
        "-- everything\nselect  sum(m3)::bigint as m3\nfrom serving.summary;",
        description="All",
    )
    tasks.clear()
    assert meters.deliver(project, [1, 2]).commit is None
    assert tasks == []


def test_7_a_held_delivery_is_not_rebuilt_while_nothing_it_needs_changes(project, tasks):
    meters.define(project)
    meters.deliver(project, [1, 2])
    meters.deliver(project, [3], extra=100)
    meters.deliver(project, [4])
    tasks.clear()
    assert not meters.deliver(project, [5]).needs_decision
    assert ("refined.consumption", "2026-03") not in tasks


def test_7_a_run_with_nothing_new_opens_no_data_and_loads_no_engine(project, monkeypatch):
    meters.define(project)
    meters.deliver(project, [1, 2])
    script = "import sys, lakegate; lakegate.open(sys.argv[1]).run(); print('duckdb' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, project.root], text=True).strip() == "False"
    monkeypatch.setattr(builtins, "open", lambda *_, **__: pytest.fail("a file was opened"))
    assert project.lake.run() == lakegate.RunResult()
