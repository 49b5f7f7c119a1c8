"""The export to PostgreSQL, against a plain binary COPY of the same rows."""

import sys
import time
from contextlib import closing
from pathlib import Path

from meter_project import MONTHS, offer, write_project, write_readings
from timing import Cost, fresh, lakegate, median, ratio, script

import lakegate as api

SUBSCRIBERS = 500_000
PLAIN_COPY = """
import sys, duckdb
from adbc_driver_postgresql import dbapi
with dbapi.connect(sys.argv[1]) as connection, connection.cursor() as cursor:
    rows = duckdb.read_parquet(sys.argv[2:]).to_arrow_reader(65536)
    cursor.adbc_ingest("plain", rows, mode="create_append")
    connection.commit()
"""


def measure(work, repeats):
    sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
    from team.servers import Postgres

    files = write_readings(work / "year", SUBSCRIBERS, MONTHS)
    home = write_project(work / "warehouse", offer(files, fresh(work / "inbox"), MONTHS), models=())
    lakegate(home, "run")
    lake, costs, december = api.open(home), {}, f"readings/readings_{MONTHS[-1]}.csv"

    def parquet(ref):
        return [str(lake.fetch(unit.id)) for unit in lake.show(ref).units]

    with closing(Postgres()) as server:

        def time_both(case, ref, urls):
            steps = {
                "export": lambda url: lakegate(home, "export", "postgres", "--to", url),
                "copy": lambda url: script(PLAIN_COPY, url, *parquet(ref)),
                "export, started": lambda url: _timed(lake.export, "postgres", to=url),
                "copy, started": lambda url: _timed(_copy_here, url, parquet(ref)),
            }
            for (name, step), url in zip(steps.items(), urls, strict=True):
                server.execute("checkpoint")
                costs.setdefault((case, name), []).append(step(url))

        for repeat in range(repeats):
            names = [server.new_database() for _ in range(4)]
            urls = list(map(server.url, names))
            time_both("year", "refined.readings", urls)
            lake.recall(december, "to send it again")
            for name, url in zip(names[::2], urls[::2], strict=True):
                lake.export("postgres", to=url)
                server.execute("vacuum", name)
            content = (files / december.partition("/")[2]).read_bytes() + b"\n" * (repeat + 1)
            assert lake.ingest("readings", content, name=december.partition("/")[2]).published
            time_both("month", f"refined.readings@{MONTHS[-1]}", urls)
            for name in names:
                server.execute(f"drop database {name}")

    def against(label, case, suffix=""):
        return ratio(label, *(median(costs[case, side + suffix]).seconds for side in ("export", "copy")))

    return [
        against("a first load of 6 million rows / a plain COPY", "year"),
        against("one more month / a plain COPY of it", "month"),
        against("the same, after start-up", "month", ", started"),
    ]


def _copy_here(url, files):
    exec(PLAIN_COPY.replace("sys.argv[1]", repr(url)).replace("sys.argv[2:]", repr(files)), {})


def _timed(action, *arguments, **options):
    began = time.perf_counter()
    action(*arguments, **options)
    return Cost(time.perf_counter() - began, float("nan"), float("nan"))
