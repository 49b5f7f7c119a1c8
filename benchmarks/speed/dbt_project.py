"""One more delivery through a dbt project, against `dbt build` on the same project and rows."""

import json
import shutil
import sys
from pathlib import Path

import duckdb
from meter_project import MONTHS, offer, write_readings
from timing import fresh, lakegate, median, ratio, run

import lakegate as api

DBT = shutil.which("dbt", path=Path(sys.executable).parent)
BY_MONTH = (
    "{{ config(materialized='incremental', meta={'lakegate': {'partition_by': 'period', 'lookback': %d}}) }}"
)
PROJECT = {
    "dbt_project.yml": "name: meters\nprofile: meters\nmodels: {meters: {+materialized: table}}",
    "models/consumption.sql": BY_MONTH % 1
    + """
        select subscriber, period, region,
               "index" - lag("index") over (partition by subscriber order by period) as m3
        from {{ source('main', 'readings') }}
        {% if is_incremental() %} where period >= (select max(period) from {{ this }}) {% endif %}
        qualify m3 is not null""",
    "models/summary.sql": BY_MONTH % 0
    + """
        select region, period, sum(m3)::bigint as m3 from {{ ref('consumption') }}
        {% if is_incremental() %} where period > (select max(period) from {{ this }}) {% endif %}
        group by all""",
    "models/region_mean.sql": "select region, round(avg(m3), 2) as m3 from {{ ref('summary') }} group by all",
    "models/schema.yml": """
sources: [{name: main, tables: [{name: readings, columns: [{name: subscriber, data_tests: [not_null]}]}]}]
models:
  - name: consumption
    columns:
      - {name: m3, data_tests: [not_null]}
      - name: region
        data_tests: [{accepted_values: {arguments: {values: [east, west, north, south, central]}}}]
  - name: summary
    columns:
      - {name: m3, data_tests: [not_null]}
      - {name: region, data_tests: [{relationships: {arguments: {to: "ref('region_mean')", field: region}}}]}
  - {name: region_mean, columns: [{name: region, data_tests: [unique, not_null]}]}
""",
    "tests/not_negative.sql": "select * from {{ ref('consumption') }} where m3 < 0",
}
COLUMNS = dict.fromkeys(["subscriber", "period", "region", "type", "unit"], "text") | {"index": "int"}


def measure(work, repeats):
    figures = []
    for subscribers in (1_000, 500_000):
        files = write_readings(work / f"year-of-{subscribers}", subscribers, MONTHS)
        ours, theirs = zip(
            *(_one_more_month(fresh(work / "dbt"), files) for _ in range(repeats)), strict=True
        )
        label = f"a twelfth month of {subscribers:,} rows / `dbt build`"
        figures.append(ratio(label, median(ours).seconds, median(theirs).seconds))
    return figures


def _one_more_month(home, files):
    """dbt is incremental, has parsed the project before, and is given the month already loaded."""
    database = home / "warehouse.duckdb"
    profile = {"meters": {"target": "dev", "outputs": {"dev": {"type": "duckdb", "path": str(database)}}}}
    for name, text in (PROJECT | {"profiles.yml": json.dumps(profile)}).items():
        (home / "analytics" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "analytics" / name).write_text(text)
    feed = {"files": "inbox/*.csv", "columns": COLUMNS, "partition_by": "period"}
    (home / "lakegate.yaml").write_text(
        json.dumps({"dbt": {"project": "analytics"}, "feeds": {"readings": feed}})
    )
    folders = ["--project-dir", home / "analytics", "--profiles-dir", home / "analytics"]
    for months in (MONTHS[:-1], MONTHS[-1:]):
        offer(files, home / "inbox", months)
        with duckdb.connect(database) as warehouse:
            rows = f"from read_csv({[str(files / f'readings_{month}.csv') for month in months]})"
            warehouse.sql(
                f"create table if not exists readings as {rows} limit 0; insert into readings {rows}"
            )
        costs = lakegate(home, "run"), run(DBT, "build", *folders, env={"DO_NOT_TRACK": "1"})
    with duckdb.connect(database) as warehouse:
        expected = warehouse.sql("from region_mean order by all").fetchall()
    if api.open(home).sql("from serving.region_mean order by all").fetchall() != expected:
        sys.exit("Lakegate and dbt disagree.")
    return costs
