"""Runs on a real cluster. One module, since the cluster is slow to start."""

import csv
import json
import os
import subprocess
import sys
from itertools import groupby

import meters
import pytest
from projects import SHARED_DATA, Project, needs_shared_data
from team.cluster import MASTER, running_cluster
from team.fixtures import point_at
from team.servers import free_port
from thoroughness import thorough

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("spark"),
    pytest.mark.skipif(sys.platform != "linux", reason="they look into /proc"),
]

EXECUTOR = """
import os, pathlib, signal, time

def executor():
    pid = os.getpid()
    while b"CoarseGrainedExecutorBackend" not in pathlib.Path(f"/proc/{pid}/cmdline").read_bytes():
        pid = int(pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return pid
"""


@pytest.fixture(scope="module", autouse=True)
def connect_url(s3_server, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        point_at(s3_server, patch)
        patch.setenv("LAKEGATE_CACHE_DIR", str(tmp_path_factory.mktemp("executors")))
        with running_cluster(tmp_path_factory.mktemp("spark"), patch) as url:
            yield url


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project", {"spark": MASTER})


@pytest.fixture
def both(postgres, s3, tmp_path):
    """One project embedded, and one with all three settings changed."""
    shared = {"catalog": postgres.url(postgres.new_database()), "storage": s3.new_bucket(), "spark": MASTER}
    return Project(tmp_path / "embedded"), Project(tmp_path / "team", shared)


def everything(project, feed):
    queries = [
        *(f"from {name}" for name in project.lake.tables()),
        f"select * exclude (_delivery) from quarantine.{feed}",
        "select file, state, reason, columns('rows_.*') from meta.deliveries",
    ]
    return {query: project.rows(f"{query} order by all") for query in queries}


def python_model(project, body):
    """A model with one task for each day."""
    project.define(days={"columns": {"day": "int"}, "partition_by": "day"})
    header = '"""lakegate\ninputs: refined.days\npartition_by: day\n"""'
    project.write("models/serving/places.py", f"{header}{EXECUTOR}\ndef model(days):{body}")


@needs_shared_data
def test_the_meter_project_gives_the_same_tables(both):
    with (SHARED_DATA / "meters/readings.csv").open() as stream:
        records = sorted(csv.DictReader(stream), key=lambda record: record["period"])
    for project in both:
        meters.define(project, columns={**meters.COLUMNS, "region": "text"})
        for period, rows in groupby(records, lambda record: record["period"]):
            project.drop("readings", f"{period}.csv", list(rows))
        project.lake.run()
        assert project.one("from serving.total") == 58_454
        project.lake.recall("readings/2026-07.csv", reason="misread")
    embedded, team = both
    assert everything(team, "readings") == everything(embedded, "readings")
    assert team.lake.verify(rebuild=True).ok


@needs_shared_data
@thorough
def test_the_johns_hopkins_project_gives_the_same_tables(both):
    reports = {
        "columns": {
            "Province_State": {"type": "text", "aliases": ["Province/State"]},
            "Country_Region": {"type": "text", "aliases": ["Country/Region"], "required": True},
            "Confirmed": {"type": "int", "min": 0},
            "Deaths": {"type": "int", "min": 0},
        },
        "derive": {"day": "strptime(_file, '%m-%d-%Y.csv')::date"},
        "as_of": "strptime(_file, '%m-%d-%Y.csv')",
        "partition_by": "day",
        "learn": "hold",
    }
    for project in both:
        project.define(reports=reports)
        project.model(
            "serving.countries",
            "select day, Country_Region, sum(Confirmed) n from refined.reports group by all",
        )
        for path in (SHARED_DATA / "jhu-daily/deliveries").iterdir():
            project.drop("reports", path.name, path.read_bytes())
        project.lake.run()
    embedded, team = both
    assert len(team.lake.deliveries()) == 90
    assert team.files("held") and team.files("published")
    assert everything(team, "reports") == everything(embedded, "reports")


def test_tasks_run_in_both_executors(project, tmp_path):
    (tmp_path / "met").mkdir()
    python_model(
        project,
        f"""
    met, deadline = pathlib.Path({str(tmp_path / "met")!r}), time.time() + 120
    (met / str(executor())).touch()
    while len(list(met.iterdir())) < 2 and time.time() < deadline:
        time.sleep(0.05)
    return [{{"day": days["day"][0].as_py(), "executor": executor()}}]""",
    )
    project.send("days", "1.csv", "day\n1\n2\n")
    assert len({pid for (pid,) in project.rows("select executor from serving.places")} - {os.getpid()}) == 2
    assert project.lake.verify().collectable == 0


def test_storage_that_executors_cannot_see_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Like a folder on one machine's disk, this names another place in each process.
    project = Project(tmp_path / "project", {"spark": MASTER, "storage": "/proc/self/cwd/files"})
    meters.define(project)
    project.drop("readings", meters.name(1), meters.readings(1))
    assert "the lake's storage cannot be reached" in project.cli("run", code=1).err
    assert project.files("waiting") == [meters.name(1)]


def test_an_executor_with_another_version_does_no_work(project, monkeypatch):
    monkeypatch.setattr("lakegate.__version__", "0.0")
    meters.define(project)
    project.drop("readings", meters.name(1), meters.readings(1))
    assert "but the driver has Lakegate 0.0" in project.cli("run", code=1).err


def test_a_connect_server_that_is_down_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr("lakegate.engine.cluster._CONNECT_RETRIES", 1)
    project = Project(tmp_path, {"spark": f"sc://127.0.0.1:{free_port()}"})
    meters.define(project)
    project.drop("readings", meters.name(1), meters.readings(1))
    assert "Spark at sc://127.0.0.1" in project.cli("run", code=1).err
    assert project.files("waiting") == [meters.name(1)]


def test_a_spark_model_has_checks_lineage_and_recall(project):
    meters.define(project)
    project.model(
        "refined.consumption",
        """with readings as (
            select subscriber, period, region,
                `index` - lag(`index`) over (partition by subscriber order by period) m3
            from refined.readings)
        select * from readings where m3 is not null;""",
        engine="spark",
        partition_by="period",
        lookback=1,
        checks=[{"name": "negative", "expect": "m3 >= 0"}],
    )
    meters.deliver(project, [1, 2])
    meters.deliver(project, [3], extra=-11)
    assert (meters.monthly(project), project.files("held")) == ({2: 40}, [meters.name(3)])
    behind = project.lake.lineage("refined.consumption@2026-02", direction="up").units
    assert {unit.partition for unit in behind if unit.dataset == "refined.readings"} == {"2026-01", "2026-02"}
    project.lake.compact()
    for path in (project.root / "lake").glob("raw/*/*"):  # Executors must find the bytes in their pack.
        if ".pack." not in path.name:
            path.unlink()
    project.lake.recall("readings/2026-02.csv", reason="misread", replace_with=meters.readings(2, extra=-2))
    assert meters.monthly(project) == {2: 32, 3: 4}
    assert "refined.consumption" in project.lake.verify(rebuild=True).tables


def test_a_spark_model_reads_a_merge_table_with_its_types(project):
    columns = {
        "id": "int", "price": "decimal(30,2)", "day": "date", "local": "timestamp", "moment": "timestamptz",
        "share": "float", "paid": "bool", "note": "text",
    }  # fmt: skip
    row = "9007199254740993.01,1500-01-02,2026-03-29 02:30:00.000001,2026-03-29 02:30:00+02:00,0.1,true"
    project.define(sales={"columns": columns, "mode": "merge", "key": ["id"]})
    project.model("serving.by_note", "select * from refined.sales", engine="spark", partition_by="note")
    header = ",".join(columns)
    project.send("sales", "1.csv", "\n".join([header, *(f"{number},{row},old" for number in range(20_000))]))
    project.send("sales", "2.csv", f"{header}\n1,{row},né\n2,,,,,,,")
    assert project.one("select count(*) from meta.units where is_current and dataset = 'refined.sales'") == 2
    copied, original = (
        f"select columns(*)::text from {name} order by all" for name in ("serving.by_note", "refined.sales")
    )
    assert project.rows(copied) == project.rows(original)
    assert project.rows("describe serving.by_note") == project.rows("describe refined.sales")


def test_a_spark_model_that_fails_is_refused_in_its_own_words(project):
    project.define(days={"columns": {"day": "int"}})
    project.send("days", "1.csv", "day\n1\n")
    models = {"typo": "select dya", "zero": "select 1 / (day - 1) as n", "twice": "select day, day"}
    for name, sql in models.items():
        project.model(f"serving.{name}", f"{sql} from refined.days", engine="spark")
    project.model("serving.none", "select day from refined.days where day < 0", engine="spark")
    output = project.cli("run", code=3).text
    assert all(phrase in output for phrase in ("`dya`", "DIVIDE_BY_ZERO", "two columns"))
    assert "lg_" not in output
    assert project.rows("select day from serving.none") == []


def test_an_empty_spark_model_has_columns_for_its_dependents(project):
    project.define(
        days={"columns": {"day": "int"}}, faults={"columns": {"day": "int"}, "partition_by": "day"}
    )
    sources = {"no_rows": "refined.days where day < 0", "no_input": "refined.faults"}
    for name, source in sources.items():
        project.model(f"serving.{name}", f"select day from {source}", engine="spark", partition_by="day")
    project.model(
        "serving.good",
        "from refined.days anti join serving.no_rows using (day) anti join serving.no_input using (day)",
    )
    project.send("days", "1.csv", "day\n1\n2\n3\n")
    assert project.rows("from serving.good order by day") == [(1,), (2,), (3,)]


SPARK_VALUES = {
    "date'2024-03-12' - date'2024-03-10'": "interval 2 days",
    "interval '-1 02:03:04.000005' day to second": "-interval '1 day 02:03:04.000005'",
    "interval 90 minutes": "interval 90 minutes",
    "cast(null as interval day)": "null::interval",
    "interval '-1-2' year to month": "-interval 14 months",
    "make_interval(0, -1, 0, 2, 0, 0, 0.5)": "interval '-1 month 2 days 0.5 seconds'",
    """parse_json('{"a":[1,"b"]}')""": """'{"a":[1,"b"]}'::json""",
    "array(named_struct('a.b', array(interval 1 year), 'n', 1), null)":
        "[{'a.b': [interval 1 year], 'n': 1}, null]",
    "map(interval 1 day, parse_json('1'))": "map([interval 1 day], ['1'::json])",
    "array()": "[]::varchar[]",
    "map()": "map()::map(varchar, varchar)",
    "null": "null::varchar",
    "time'10:00:00.5'": "time '10:00:00.5'",
    "struct(1y as a, 1s as b, 1f as c, x'ff' as d)":
        "{a: 1::tinyint, b: 1::int2, c: 1::float, d: unhex('ff')}",
    "'${env:HOME} ${name}'": "'${env:HOME} ${name}'",
}  # fmt: skip
DUCKDB_VALUES = {
    "big": ("18446744073709551615::ubigint", "18446744073709551615::decimal(20,0)"),
    "small": ("[255::utinyint]", "[255::smallint]"),
    "span": ("interval '-1 day 1 microsecond'", "-interval '23:59:59.999999'"),
    "whole": ("'2026-01-01 00:00:00.000001'::timestamp_ns", "timestamp '2026-01-01 00:00:00.000001'"),
    "clock": ("time '10:00'", "time '10:00'"),
    "loose": ("{a: 1}::variant", """'{"a":1}'"""),
    "user": ("'today'", "'today'"),
}
NOT_FOR_SPARK = {
    "fine": "'2026-01-01 00:00:00.000000001'::timestamp_ns",
    "months": "interval 1 month",
    "zoned": "'10:00:00+02'::timetz",
}


def test_values_cross_to_spark_and_back_or_are_refused_by_name(project):
    project.define(days={"columns": {"day": "int"}})
    given = {name: sql for name, (sql, _) in DUCKDB_VALUES.items()} | NOT_FOR_SPARK
    columns = ", ".join(f'{sql} as "{name}"' for name, sql in given.items())
    project.model("refined.odd", f"select day, {columns} from refined.days")
    values = [f"{sql} as `v.{index}`" for index, sql in enumerate(SPARK_VALUES)]
    values += [*DUCKDB_VALUES, "round(day * 1.5)"]
    project.model(
        "serving.crossed", f"select {', '.join(values)} from refined.odd where user = 'today'", engine="spark"
    )
    project.send("days", "1.csv", "day\n1\n")
    wanted = [*SPARK_VALUES.values(), *(sql for _, sql in DUCKDB_VALUES.values()), "2::decimal(23,0)"]
    shown = "select columns(*)::text, typeof(columns(*)) from ({})"
    assert project.rows(shown.format("from serving.crossed")) == project.rows(
        shown.format(f"select {', '.join(wanted)}")
    )
    assert project.one('select "v.0"::text from serving.crossed') == "2 days"
    assert project.lake.verify(rebuild=True).ok  # There the rows go through the driver.

    for name in NOT_FOR_SPARK:
        project.model(f"serving.{name}", f"select {name} from refined.odd", engine="spark")
    output = " ".join(project.cli("run", code=3).text.split())
    assert all(f"Spark cannot hold `{name}` of refined.odd" in output for name in NOT_FOR_SPARK)


def test_mistakes_that_depend_on_the_columns_are_refused_before_any_data(project):
    project.define(days={"columns": {"day": "date"}})
    mistakes = {
        "user": "`user` can differ",
        "localtime": "`localtime` can differ",
        "day > 'today'": "`'today'` can differ",
        "year('tomorrow')": "`'tomorrow'` can differ",
        "if(day > day, day between day and lower('NOW'), null)": "`'now'` can differ",
        "struct() as hollow": "`hollow` cannot be stored",
    }
    for index, value in enumerate(mistakes):
        project.model(f"serving.m{index}", f"select {value} from refined.days", engine="spark")
    output = " ".join(project.cli("run", code=3).text.split())
    assert [words for words in mistakes.values() if words not in output] == []


def test_a_value_that_breaks_a_spark_function_holds_only_its_delivery(project):
    project.define(names={"columns": {"name": "text"}}, days={"columns": {"day": "int"}})
    project.model("serving.found", "select 'abc' rlike name as found from refined.names", engine="spark")
    project.drop("names", "bad.csv", "name\na(b\n")
    project.drop("days", "good.csv", "day\n1\n")
    assert "Unclosed group" in " ".join(project.cli("run", code=3).text.split())
    assert (project.files("held"), project.files("published")) == (["bad.csv"], ["good.csv"])


def test_wide_rows_fit_in_a_small_executor(project):
    project.define(days={"columns": {"day": "int"}})
    project.model("refined.wide", "select repeat('x', 20000) as text from refined.days, range(20000)")
    project.model("serving.size", "select sum(octet_length(text)) as n from refined.wide", engine="spark")
    project.send("days", "1.csv", "day\n1\n")
    assert project.one("from serving.size") == 400_000_000


def test_a_run_goes_through_spark_connect(connect_url, s3, tmp_path):
    project = Project(tmp_path / "project", {"spark": connect_url, "storage": s3.new_bucket()})
    python_model(project, """\n    return [{"day": days["day"][0].as_py(), "executor": executor()}]""")
    project.model("serving.spans", "select day, interval 1 month as unused from serving.places")
    project.model("serving.total", "select sum(day) as n from serving.spans", engine="spark")
    project.model("serving.zero", "select 1 / (count(*) - 2) as n from refined.days", engine="spark")
    project.model("serving.java", "select sequence(1, 5, day * 0) as n from refined.days", engine="spark")
    project.drop("days", "1.csv", "day\n1\n2\n")
    command = [sys.executable, "-m", "lakegate", "-C", project.root, "run", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    report = json.dumps(json.loads(done.stdout))
    assert "DIVIDE_BY_ZERO" in report and "Illegal sequence boundaries" in report
    for name in ("zero", "java"):
        (project.root / f"models/serving/{name}.sql").unlink()
    subprocess.run(command, check=True)
    assert project.one("from serving.total") == 3


def test_tasks_that_keep_dying_leave_the_old_state(project, tmp_path):
    fault = tmp_path / "fault"
    python_model(project, f"\n    if os.path.exists({str(fault)!r}):\n        os._exit(1)\n    return days")
    project.send("days", "1.csv", "day\n1\n")
    fault.touch()
    project.drop("days", "2.csv", "day\n2\n")
    assert "Nothing is lost" in project.cli("run", code=1).err
    assert (project.rows("from refined.days"), project.files("held")) == ([(1,)], [])


def test_a_run_survives_the_death_of_an_executor(project, tmp_path):
    killed = tmp_path / "killed"
    python_model(
        project,
        f"""
    if days["day"][0].as_py() == 2 and not os.path.exists({str(killed)!r}):
        open({str(killed)!r}, "w").close()
        os.kill(executor(), signal.SIGKILL)
    return days""",
    )
    assert project.send("days", "1.csv", "day\n1\n2\n3\n").commit == 1
    assert killed.exists()
    assert project.rows("from serving.places order by day") == [(1,), (2,), (3,)]
    assert project.lake.verify().ok


def test_a_process_starts_spark_again_after_its_jvm_dies(project):
    """Last, since it takes the module's cluster down."""
    from pyspark import SparkContext

    project.define({"spark": "local[1]"}, days={"columns": {"day": "int"}})
    SparkContext._gateway.proc.kill()
    SparkContext._gateway.proc.wait()
    project.send("days", "1.csv", "day\n1\n")
    assert project.files("published") == ["1.csv"]
