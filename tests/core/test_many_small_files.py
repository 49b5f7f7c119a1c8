"""Shortcuts for many small files give what the plain way gives, in fewer reads."""

from contextlib import closing
from dataclasses import dataclass, replace

import pytest
from projects import storage_in

from lakegate.engine import Engine
from lakegate.models.audits import run_audits
from lakegate.models.tasks import AuditTask
from lakegate.project import Check
from lakegate.units import Shape, Table, Unit

pytestmark = pytest.mark.slow

SCHEMA = (("id", "BIGINT"), ("kind", "VARCHAR"), ("v", "VARCHAR"))
COUNT = 20


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A storage, and units of four rows each. The third is empty, and the eighth has an `x` for a number."""
    storage, units = storage_in(tmp_path_factory.mktemp("small")), []
    with closing(Engine(storage)) as engine, engine.session() as session:
        for number in range(COUNT):
            rows = f"""
                SELECT {number} * 4 + range AS id, ['a', 'b'][1 + range % 2] AS kind,
                       if(id = 28, 'x', (id % 7)::VARCHAR) AS v
                FROM range({0 if number == 2 else 4})"""
            units.append(Unit(str(number), "refined.x", None, "rows", session.write(rows, "x"), SCHEMA))
    return storage, units


@pytest.fixture
def engine(stored):
    with closing(Engine(stored[0])) as engine:
        yield engine


def table_of(units):
    return Table("refined.x", Shape(SCHEMA), tuple(units))


@dataclass
class Read:
    table: Table
    where: str = "true"

    def run(self, session):
        sql = session.scan(self.table)
        return session.rows(f"FROM ({sql}) WHERE {self.where}"), sql.count(".parquet")


def test_files_that_are_read_often_come_from_memory_in_the_order_asked(engine, stored):
    _, units = stored
    opened = [engine.run(Read(table_of(units[:-1])))[1] for _ in range(3)]
    assert opened == [18, 18, 0]
    for chosen in (
        units,
        units[1:7] + units[8:],
        units[10:] + units[:10],
        [*units[:5], units[4], *units[5:]],
    ):
        with engine.session() as plain:
            expected, _ = Read(table_of(chosen)).run(plain)
        assert engine.run(Read(table_of(chosen))) == (expected, 1)


def test_a_condition_never_meets_the_rows_of_a_file_that_is_left_out(engine, stored):
    _, units = stored
    for _ in range(3):
        engine.run(Read(table_of(units)))
    rows, opened = engine.run(Read(table_of(units[:7] + units[8:]), "v::INT = 6"))
    assert (len(rows), opened) == (11, 0)


@pytest.mark.parametrize(
    ("settings", "alone"),
    [
        ({"references": {"id": "refined.x.id"}}, 3),
        ({"expect": "v <> '0'", "tolerance": "30%"}, 1),
        ({"expect": "v <> '0'", "tolerance": "30%", "per": "kind"}, 12),
        ({"expect": "sum(id) < 290"}, 3),
        ({"expect": "sum(id) < 140", "per": "kind"}, 4),
        ({"drift": "sum(id)", "within": "10%", "per": "kind"}, 1),
        ({"unique": ["v"]}, 1),
        ({"complete": "kind", "values": ["a", "b"]}, 1),
        ({"expect": "v::INT >= 0"}, COUNT),
        ({"expect": "count(*) over () = 4"}, COUNT),
        ({"expect": "id < (select min(id) from this) + 4"}, COUNT),
        ({"expect": "len(this::VARCHAR) < 35"}, COUNT),
        ({"query": "from this where id = 5"}, COUNT),
    ],
)
def test_batches_checked_together_get_their_own_audits(engine, stored, monkeypatch, settings, alone):
    _, units = stored
    check = Check.model_validate({"name": "check", **settings})
    tasks = [AuditTask(table_of([unit]), (check,), False, (table_of(units[:-2]),)) for unit in units]

    def comparable(audit):
        return [replace(result, evidence=None) for result in audit.results], audit.measures

    expected, ran, run = [comparable(engine.run(task)) for task in tasks], [], AuditTask.run
    monkeypatch.setattr(AuditTask, "run", lambda task, session: ran.append(task) or run(task, session))
    assert list(map(comparable, run_audits(engine, tasks))) == expected
    assert len(ran) == alone


def test_small_windows_that_share_a_session_each_see_their_own_rows(project):
    project.define(x={"columns": {"day": "int", "v": "text"}, "partition_by": "day"})
    project.model(
        "serving.total", "select day, sum(v::int)::int as v from refined.x group by day", partition_by="day"
    )
    project.send("x", "a.csv", [{"day": day, "v": day * 2} for day in range(40)])
    assert project.rows("from serving.total order by day") == [(day, day * 2) for day in range(40)]
    result = project.send("x", "b.csv", [{"day": day, "v": "x" if day == 50 else 1} for day in range(40, 80)])
    [failure] = [check for check in result.deliveries[0].checks if check.status == "errored"]
    assert failure.partition == "50"
