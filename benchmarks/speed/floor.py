"""The least that a job can cost with Lakegate's libraries and promises: floor.py JOB INBOX OUT

It stores and types the files as Lakegate must, writes them and builds the costly model. It has no catalog,
definitions, checks, line numbers, quarantine or profile, and takes the lines to be well formed.
"""

import gc
import hashlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

INTEGER = "case when try_cast({0} as bigint)::text = {0} then try_cast({0} as bigint) end"
FLOAT = r"case when regexp_full_match({0}, '-?\d+([.]\d+)?') then try_cast({0} as double) end"
TIME = r"case when regexp_full_match({0}, '\d+-\d\d-\d\dT\d\d:\d\d:\d\d') then try_cast({0} as timestamp) end"
COLUMNS = {
    "trips": {"trip_id": INTEGER, "pickup": TIME, "lat": FLOAT, "lon": FLOAT, "fare": FLOAT}
    | dict.fromkeys(["base", "note"], "{0}"),
    "meters": dict.fromkeys(["subscriber", "period", "region", "type"], "{0}")
    | {"index": INTEGER, "unit": "{0}"},
}
CONSUMPTION = """
    select subscriber, period, region, index - lag(index) over (partition by subscriber order by period) as m3
    from read_parquet({}) qualify m3 is not null"""


def import_libraries():
    import pydantic.main
    import ruamel.yaml
    import sqlalchemy.dialects.sqlite
    import typer

    return pydantic, ruamel, sqlalchemy, typer


def store(file):
    hashed = hashlib.sha256()
    with file.open("rb") as source, (out / file.name).open("wb") as target:
        while chunk := source.read(1 << 20):
            hashed.update(chunk)
            target.write(chunk)
        target.flush()
        os.fsync(target.fileno())


def write(connection, select, path):
    connection.execute(f"copy ({select}) to '{path}' (format parquet, dictionary_size_limit 4096)")
    with path.open("rb") as written:
        hashlib.file_digest(written, "sha256")
        os.fsync(written.fileno())


def gate(file):
    typed = ", ".join(f"{cast.format(name)} as {name}" for name, cast in COLUMNS[job].items())
    texts = dict.fromkeys(COLUMNS[job], "text")
    with database.cursor() as connection:
        connection.execute(f"""
            create temp table batch as select {typed}
            from read_csv('{out / file.name}', auto_detect = false, header = true, columns = {texts})""")
        write(connection, "from batch", out / f"{file.stem}.parquet")


def build(file):
    window = [str(path) for path in sorted(out.glob("*.parquet")) if path.stem <= file.stem][-2:]
    with database.cursor() as connection:
        write(connection, CONSUMPTION.format(window), out / f"{file.stem}.consumption")


gc.disable()
import_libraries()
job, inbox, out = sys.argv[1], *map(Path, sys.argv[2:])
if new := [file for file in sorted(inbox.glob("*.csv")) if not (out / file.name).exists()]:
    import duckdb

    cores = os.cpu_count()
    threads = 1 if len(new) >= 2 * cores else cores
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": threads})
    with ThreadPoolExecutor(cores) as pool:
        for step in (store, gate, build) if job == "meters" else (store, gate):
            list(pool.map(step, new))
gc.freeze()
