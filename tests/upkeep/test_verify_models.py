"""Models that are not a function of their window are named; honest ones are not."""

import meters
import pytest

from lakegate.engine import Engine
from lakegate.engine.compare import unequal_rows
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore
from lakegate.units import Shape, Table, Unit

pytestmark = pytest.mark.slow

BY_METER = "over (partition by subscriber order by period)"
LAGGED = f"index - lag(index) {BY_METER}"
MONTHLY = "select period, sum(m3) as m3 from ({}) group by 1"


def verdicts(project, **models):
    for name, (lookback, sql) in models.items():
        project.model(f"serving.{name}", sql, partition_by="period", lookback=lookback)
    project.lake.run()
    return [(remark.kind, remark.subject) for remark in project.lake.verify(rebuild=True).problems]


def of_readings(value):
    return f"select subscriber, period, {value} as m3 from refined.readings"


def test_models_that_read_beyond_their_window_are_named(metered):
    models = {
        "share": (0, of_readings("index / sum(index) over ()")),
        "running": (1, of_readings(f"sum(index) {BY_METER}")),
        "short": (1, of_readings(f"index - lag(index, 2) {BY_METER}")),
        "twice": (1, f"select period, lag(m3) {BY_METER} as m3 from ({of_readings(LAGGED)})"),
        "ahead": (1, of_readings(f"lead(index) {BY_METER}")),
    }
    assert sorted(verdicts(metered, **models)) == [
        ("not_local", f"serving.{name}") for name in sorted(models)
    ]


def test_holes_and_keys_that_skip_partitions_raise_no_alarm(project):
    meters.define(project, sequence="month")
    project.model("serving.summary", "select period, sum(m3) as m3 from refined.consumption group by 1")
    for month in (1, 2, 3, 5, 6):
        project.drop("readings", meters.name(month), meters.readings(month)[: 1 if month == 2 else 4])
    lagged = of_readings(LAGGED)
    moving = of_readings(f"avg(index) {BY_METER[:-1]} rows 2 preceding)")
    assert verdicts(project, monthly=(1, MONTHLY.format(lagged)), moving=(2, moving)) == []


def test_a_few_gaps_raise_no_alarm_where_the_sql_does_not_tell_its_reach(project):
    project.define(readings={"columns": meters.COLUMNS, "partition_by": "period"})
    project.drop("readings", "all.csv", [*meters.readings(1), *meters.readings(2)[1:], *meters.readings(3)])
    joined = """
        select a.subscriber, a.period, a.index - b.index as m3 from refined.readings a
        asof join refined.readings b on a.subscriber = b.subscriber and a.period > b.period"""
    assert verdicts(project, joined=(1, joined)) == []
    [note] = project.lake.verify(rebuild=True).notes
    assert "1 row of 2026-03" in note.message


def test_a_model_that_is_not_deterministic_is_named_and_its_readers_are_not(project):
    project.define(x={"columns": {"n": "int"}})
    project.write(
        "models/refined/stamped.py",
        '"""lakegate\ninputs: [refined.x]\n"""\nimport uuid\nimport pyarrow\n\n'
        "def model(x):\n    return pyarrow.table({'id': [str(uuid.uuid4())]})\n",
    )
    project.model("serving.copy", "from refined.stamped")
    project.send("x", "1.csv", "n\n1\n")
    assert verdicts(project) == [("unstable", "refined.stamped")]


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unequal")
    engine = Engine(Storage(DiskStore(folder), folder))
    with engine.session() as session:
        yield session
    engine.close()


@pytest.mark.parametrize(
    "kind, one, other, rows",
    [
        ("DOUBLE", "0.3, 1e20, 0", "1e20 + 1e5, 1e-17, 0.1::DOUBLE + 0.2::DOUBLE", 0),
        ("DOUBLE", "'nan', 'inf', null", "null, 'inf', 'nan'", 0),
        ("DOUBLE", "1", "1.000001", 1),
        ("DOUBLE", "1", "'nan'", 1),
        ("DOUBLE", "1", "'inf'", 1),
        ("DOUBLE", "0", "null", 1),
        ("DOUBLE", "1, 1, 2", "1, 2", 1),
        ("DOUBLE[]", "[0.3]", "[0.1::DOUBLE + 0.2::DOUBLE]", 0),
        ("DOUBLE[]", "[0.3]", "[0.31]", 1),
        ("BIGINT", "9007199254740992", "9007199254740993", 1),
        ("VARCHAR", "'a', 'a', 'b'", "'a', 'b', 'b'", 1),
    ],
)
def test_only_the_rounding_of_floats_is_forgiven(session, kind, one, other, rows):
    def table(values):
        select = " UNION ALL ".join(f"SELECT ({value})::{kind} AS n" for value in values.split(", "))
        shape = Shape((("n", kind),))
        return Table("t", shape, (Unit("", "t", None, "rows", session.write(select, "t"), shape.schema),))

    assert sum(unequal_rows(session, table(one), table(other)).values()) == rows
