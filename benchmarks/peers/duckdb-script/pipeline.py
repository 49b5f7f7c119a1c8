"""The meter job in plain DuckDB. It keeps no raw bytes, lineage or history.

A month is built in a folder of its own, and published by renaming that.
"""

import os
import shutil
import sys
from pathlib import Path

import duckdb

WORK, INBOX = Path(os.environ["WORK"]), Path(os.environ["CSV"])
PUBLISHED, STAGE = WORK / "published", WORK / "stage"
COLUMNS = ["subscriber", "period", "region", "type", "index", "unit"]
REGIONS = {"east", "west", "north", "south", "central"}

database = duckdb.connect(config={"autoinstall_known_extensions": False, "preserve_insertion_order": False})


def query(sql):
    return database.execute(sql).fetchall()


def check(holds, name):
    if not holds:
        sys.exit(f"A check failed: {name}")


def load(file, period):
    with file.open() as lines:
        check(lines.readline().strip().split(",") == COLUMNS, "required columns")
    query(f"""
        create or replace table batch as
        select * replace (
            case when regexp_full_match("index", '-?[0-9]+') then "index"::bigint end as "index")
        from read_csv('{file}', auto_detect=false, header=true, buffer_size=4000000,
                      columns={dict.fromkeys(COLUMNS, "VARCHAR")})""")
    [(rows, integers, complete, keys, regions)] = query(f"""
        select count(*), count("index"),
               count(*) filter (period = '{period}' and subscriber is not null
                                and region is not null and unit is not null),
               count(distinct subscriber), list(distinct region)
        from batch""")
    check(integers == rows, "integer type")
    check(complete == rows, "required values")
    check(keys == rows, "unique key")
    check(set(regions) >= REGIONS, "every region")
    query(f"copy batch to '{STAGE}/raw.parquet'")
    return rows


def refine(period, rows, previous):
    [(rows_before,)] = query(f"select count(*) from '{previous}/raw.parquet'")
    check(abs(rows - rows_before) <= 0.05 * rows_before, "row count within 5%")
    query(f"""
        copy (select batch.*, batch."index" - old."index" as m3
              from batch join '{previous}/raw.parquet' old using (subscriber))
        to '{STAGE}/refined.parquet'""")
    query(f"""
        create or replace table summary as
        select region, '{period}' as period, sum(m3)::bigint as m3, min(m3) as lowest
        from '{STAGE}/refined.parquet' group by 1""")
    check(query("select min(lowest) from summary")[0][0] >= 0, "consumption not negative")
    if (previous / "summary.parquet").exists():
        jumps = query(f"""
            from summary join '{previous}/summary.parquet' old using (region)
            where abs(summary.m3 - old.m3) > 0.25 * old.m3""")
        check(not jumps, "summary within 25%")
    query(f"copy (select region, period, m3 from summary) to '{STAGE}/summary.parquet'")


def serve():
    query(f"""
        copy (select region, round(avg(m3), 2) as mean_m3 from '{PUBLISHED}/*/summary.parquet' group by 1)
        to '{WORK}/serving.part' (format parquet)""")
    os.replace(WORK / "serving.part", WORK / "serving.parquet")


PUBLISHED.mkdir(parents=True, exist_ok=True)
previous = max(PUBLISHED.iterdir(), default=None)
for file in sorted(INBOX.glob("readings_*.csv")):
    period = file.stem.removeprefix("readings_")
    if (PUBLISHED / period).exists():
        continue
    shutil.rmtree(STAGE, ignore_errors=True)
    STAGE.mkdir()
    rows = load(file, period)
    if previous:
        refine(period, rows, previous)
    STAGE.rename(PUBLISHED / period)
    if previous:
        serve()
    previous = PUBLISHED / period
