"""The meter project, with every check on, learned ones included, and files for it."""

import json
import os
from datetime import date, timedelta

import duckdb
from timing import fresh

SEED = 5
REGIONS = ["east", "west", "north", "south", "central"]
MONTHS = [f"2026-{month:02d}" for month in range(1, 13)]
MODELS = {
    "refined/consumption": (
        """select subscriber, period, region,
                  "index" - lag("index") over (partition by subscriber order by period) as m3
           from refined.readings qualify m3 is not null""",
        {"partition_by": "period", "lookback": 1, "checks": [{"name": "negative", "expect": "m3 >= 0"}]},
    ),
    "serving/summary": (
        "select region, period, sum(m3)::bigint as m3 from refined.consumption group by all",
        {
            "partition_by": "period",
            "checks": [{"name": "distribution", "drift": "sum(m3)", "per": "region", "within": "100%"}],
        },
    ),
    "serving/region_mean": ("select region, round(avg(m3), 2) as m3 from serving.summary group by all", {}),
}


def write_project(folder, inbox, periods=MONTHS, models=tuple(MODELS), **settings):
    columns = {
        "subscriber": "text",
        "period": {"type": "text", "values": periods} if periods else "text",
        "region": {"type": "text", "values": REGIONS},
        "type": "text",
        "index": {"type": "int", "required": True},
        "unit": "text",
    }
    checks = [
        {"name": "uniqueness", "unique": ["subscriber", "period"]},
        {"name": "every_region", "complete": "region", "per": "period"},
        {"name": "row_count", "drift": "count(*)", "within": "5%"},
    ]
    feed = {"files": f"{inbox}/readings_*.csv", "columns": columns, "key": ["subscriber", "period"]}
    feeds = {"readings": feed | {"partition_by": "period", "checks": checks, "learn": "hold", "settle": "0s"}}
    (fresh(folder) / "lakegate.yaml").write_text(json.dumps(settings | {"feeds": feeds}, indent=1))
    for name in models:
        sql, options = MODELS[name]
        path = folder / f"models/{name}.sql"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"/* lakegate\n{json.dumps(options)}\n*/\n{sql}\n")
    return folder


def days(count):
    return [str(date(2020, 1, 1) + timedelta(days=day)) for day in range(count)]


def write_readings(folder, subscribers, periods):
    """One CSV file for each period. If they are all there, they are kept."""
    paths = [folder / f"readings_{period}.csv" for period in periods]
    if all(path.exists() for path in paths):
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute(f"""
            CREATE TABLE meters AS
            SELECT i, {_random("r", 5)}::TINYINT AS region, {_random("t", 2)}::TINYINT AS kind,
                   10000 + {_random("s", 60000)} AS reading
            FROM range(1, {subscribers + 1}) t(i)""")
        for step, (period, path) in enumerate(zip(periods, paths, strict=True), 1):
            database.execute(f"""
                UPDATE meters SET reading = reading + 4 + {_random(step, 46)};
                COPY (SELECT 'A' || lpad(i::VARCHAR, {len(str(subscribers))}, '0') AS subscriber,
                             '{period}' AS period, {REGIONS}[1 + region] AS region,
                             ['residential', 'commercial'][1 + kind] AS "type",
                             reading AS "index", 'm3' AS unit
                      FROM meters) TO '{path}.part' (FORMAT csv, HEADER)""")
            os.rename(f"{path}.part", path)
    return folder


def _random(name, below):
    """SQL for a number drawn for the meter `i`, the same in every version of DuckDB."""
    return f"((md5_number_lower(i || ':{name}:{SEED}') >> 8)::BIGINT % {below})"


def offer(source, inbox, periods):
    inbox.mkdir(parents=True, exist_ok=True)
    for period in periods:
        os.link(source / f"readings_{period}.csv", inbox / f"readings_{period}.csv")
    return inbox
