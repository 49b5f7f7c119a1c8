"""Many rows under a memory limit, and a query over them."""

import statistics
import time

import duckdb
from meter_project import MONTHS, write_project, write_readings
from timing import Figure, lakegate, median, ratio, size

import lakegate as api

QUERY = 'select region, sum("index"), count(*) from {} group by 1 order by 1'


def measure_rows(work, repeats):
    costs = {}
    for name, subscribers in (("year", 500_000), ("decade", 5_000_000)):
        files = write_readings(work / name, subscribers, MONTHS)
        project = work / "volume"
        costs[name] = median(
            [lakegate(write_project(project, files, memory_limit="2GB"), "run") for _ in range(repeats)]
        )
    return [
        ratio("60 million rows / 6 million", costs["decade"].seconds, costs["year"].seconds),
        Figure("its peak memory, `memory_limit: 2GB`", f"{costs['decade'].peak_mb:,.0f} MB"),
        _query(api.open(project)),
    ]


def measure_one_file(work, repeats):
    files = write_readings(work / "huge", 108_000_000, MONTHS[:1])
    cost = lakegate(write_project(work / "volume", files, models=(), memory_limit="2GB"), "run")
    [delivery] = api.open(work / "volume").deliveries()
    measured = f"{delivery.state} in {cost.seconds:,.0f} s, peak {cost.peak_mb:,.0f} MB (one run)"
    case = f"one {size(files) / 1e9:.1f} GB CSV with a key, `memory_limit: 2GB`"
    assert delivery.rows_accepted == 108_000_000
    return [Figure(case, measured)]


def _query(lake):
    paths = [unit.locations[0].url for unit in lake.show("refined.readings").units]
    ours = lake.sql(QUERY.format("refined.readings")).fetchall
    database = duckdb.connect()

    def theirs():
        return database.execute(QUERY.format(f"read_parquet({paths})")).fetchall()

    assert ours() == theirs()
    times = [[_timed(query) for query in (ours, theirs)] for _ in range(7)]
    return ratio(
        "`sql` aggregate / DuckDB on the same files", *map(statistics.median, zip(*times, strict=True))
    )


def _timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began
