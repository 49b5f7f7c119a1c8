"""The export to PostgreSQL is one transaction, whatever readers do and wherever it stops."""

import threading
from contextlib import closing

import meters
import pytest
from crashes.scenes import PostgresExport
from crashes.sweep import sweep
from team.servers import Relay, free_port

pytestmark = pytest.mark.slow

ITEMS = {"columns": {"id": "int"}}
AGREEMENT = """select
    (select coalesce(sum(m3), 0) from refined.consumption),
    (select coalesce(sum(m3), 0) from serving.summary),
    (select coalesce(max(m3), 0) from serving.total),
    (select max(lake_commit) from refined._lakegate_tables),
    (select max(lake_commit) from serving._lakegate_tables)"""


@pytest.fixture
def before_each_step(monkeypatch):
    """Have a function called before each statement and each COPY of an export."""
    from lakegate.sinks.exports.postgres.connection import Transaction

    hooks = []

    def hooked(method):
        def step(*arguments):
            for hook in hooks:
                hook()
            return method(*arguments)

        return step

    for name in ("run", "copy"):
        monkeypatch.setattr(Transaction, name, hooked(getattr(Transaction, name)))
    return hooks


def test_a_reader_in_a_loop_never_waits_and_never_sees_two_commits(project, warehouse, before_each_step):
    meters.define(project, warehouse.export())
    meters.deliver(project, [1, 2])
    seen, done = [], threading.Event()

    def read(connection):
        try:
            seen.append(connection.execute(AGREEMENT).fetchone())
        except Exception as error:
            seen.append(error)

    def keep_reading(connection):
        while not done.wait(0.002):
            read(connection)

    # With this timeout, any wait for a lock is an error.
    options = {"autocommit": True, "options": "-c lock_timeout=1ms"}
    with warehouse.connect(**options) as looping, warehouse.connect(**options) as stepping:
        before_each_step.append(lambda: read(stepping))
        reader = threading.Thread(target=keep_reading, args=(looping,))
        reader.start()
        try:
            meters.deliver(project, [3, 4])
            project.lake.recall("readings/2026-04.csv", "wrong")
            project.lake.export("postgres", reload=True)
        finally:
            done.set()
            reader.join()
    assert set(seen) == {(40, 40, 40, 1, 1), (120, 120, 120, 2, 2), (80, 80, 80, 3, 3)}


def test_an_open_transaction_keeps_its_commit_and_delays_only_a_change_of_columns(
    project, warehouse, monkeypatch
):
    monkeypatch.setattr("lakegate.sinks.exports.postgres.connection._LOCK_SECONDS", 0.3)
    project.define(warehouse.export(), items=ITEMS)
    project.send("items", "1.csv", "id\n1\n")
    with warehouse.connect() as reader:
        reader.execute("set transaction isolation level repeatable read")
        assert reader.execute("select id from refined.items").fetchall() == [(1,)]
        project.lake.recall("items/1.csv", "wrong", replace_with=b"id\n2\n")
        assert warehouse.sql("select id from refined.items") == [(2,)]
        assert reader.execute("select id from refined.items").fetchall() == [(1,)]
        project.send("items", "2.csv", "id,colour\n3,red\n")
        assert "a reader's transaction" in project.lake.status().behind[0].cause
    project.lake.run()
    warehouse.assert_equals(project)


def test_a_fault_at_every_step(tmp_path, warehouse):
    sweep(PostgresExport(tmp_path, warehouse), count=2)


def test_a_connection_lost_around_the_commit_sends_no_row_twice(project, warehouse, monkeypatch):
    from lakegate.sinks.exports.postgres.connection import Transaction

    def lose_the_answer(transaction, sql, *parameters, run=Transaction.run):
        run(transaction, sql, *parameters)
        if sql == "COMMIT":
            raise ConnectionResetError

    monkeypatch.setenv("PGGSSENCMODE", "disable")
    with closing(Relay(warehouse.server.port)) as relay:
        project.define(warehouse.export(to=warehouse.server.url(warehouse.name, relay.port)), items=ITEMS)
        project.send("items", "1.csv", "id\n1\n")
        relay.arm(b"COPY ", delivers=False)
        project.send("items", "2.csv", "id\n2\n")
        assert (relay.cuts, warehouse.one("select count(*) from refined.items")) == (1, 1)
        with monkeypatch.context() as patch:
            patch.setattr(Transaction, "run", lose_the_answer)
            project.lake.run()
        assert project.lake.status().behind
        assert warehouse.one("select count(*) from refined.items") == 2
        project.lake.run()
    assert warehouse.sql("select id from refined.items order by id") == [(1,), (2,)]
    assert not project.lake.status().behind


def test_a_database_that_is_down_is_behind_and_nothing_new_opens_no_connection(project, warehouse, caplog):
    with closing(Relay(warehouse.server.port)) as relay:
        project.define(warehouse.export(to=warehouse.server.url(warehouse.name, relay.port)), items=ITEMS)
        project.send("items", "1.csv", "id\n1\n")
        relay.target = free_port()
        project.lake.run()
        assert not caplog.records
        assert all(project.send("items", f"{n}.csv", f"id\n{n}\n").commit for n in (2, 3))
        said = project.cli("status", code=3).out
        assert "2 commits behind" in said
        assert "hunter2" not in said + caplog.text + project.cli("verify", code=1).text
        assert b"hunter2" not in b"".join(path.read_bytes() for path in project.root.glob("lake/catalog.db*"))
        relay.target = warehouse.server.port
        project.lake.run()
    warehouse.assert_equals(project)
    project.cli("status")
