"""What a writer and a reader cost as a lake grows to a million units.

    python benchmarks/catalog_scale.py [--catalog URL] [--feeds 100] [--units 10000 100000 1000000]

Each feed gets a delivery a day, which makes five units: its bytes, its rows and three models' partitions.
The latest days are real. The past is put straight into the catalog, with no files behind it.
URL must name an empty database; the default is SQLite.
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import lakegate
from lakegate.pipeline.context import open_context
from lakegate.units import (
    Attribution,
    Batch,
    Changes,
    DataFile,
    DeliveredFile,
    Delivery,
    Findings,
    GateResult,
    Seen,
    Unit,
    digest,
    new_id,
)

TABLES = ("refined.feed", "refined.model", "serving.daily", "serving.report")
UNITS_A_DELIVERY = 1 + len(TABLES)
DELIVERIES_A_COMMIT = 2_000
COLUMNS = {"day": "date", **{f"column_{number}": "int" for number in range(9)}}
SCHEMA = (("day", "DATE"), *((name, "BIGINT") for name in list(COLUMNS)[1:]))
FIRST_REAL_DAY = date(2026, 1, 1)


def define(root: Path, feeds: int, catalog: str | None) -> None:
    contract = {"columns": COLUMNS, "key": ["day", "column_0"], "partition_by": "day", "settle": "0s"}
    settings = {"feeds": {f"feed_{n}": {"files": f"inbox/{n}/*.csv", **contract} for n in range(feeds)}}
    (root / "lakegate.yaml").write_text(json.dumps(settings | ({"catalog": catalog} if catalog else {})))
    for feed in range(feeds):
        for source, model in pairwise(TABLES):
            options = {"partition_by": "day", "lookback": int(model == TABLES[1])}
            path = root / "models" / f"{model}_{feed}.sql".replace(".", "/", 1)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"/* lakegate\n{json.dumps(options)}\n*/\nfrom {source}_{feed}")


def drop(root: Path, feed: int, day: date) -> None:
    path = root / "inbox" / str(feed) / f"{day}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{','.join(COLUMNS)}\n{day}{',1' * (len(COLUMNS) - 1)}\n")


def invent_delivery(changes: Changes, feed: int, days_ago: int) -> None:
    def stored(folder: str) -> DataFile:
        return DataFile(f"{folder}/{new_id()}.parquet", new_id(), 100_000_000, 1_000_000)

    day, name = FIRST_REAL_DAY - timedelta(days_ago), f"feed_{feed}"
    arrived = datetime(day.year, day.month, day.day, tzinfo=UTC) + timedelta(seconds=feed)
    batch = Batch(
        new_id(), name, f"{day}.csv", f"{day}.csv", stored(f"raw/{name}"), arrived, arrived, arrived, new_id()
    )
    units = [batch.raw_unit]
    for dataset in (f"{table}_{feed}" for table in TABLES):
        unit = Unit(
            new_id(), dataset, str(day), "rows", stored(f"data/{dataset}"), SCHEMA, sources=(units[-1].id,)
        )
        units.append(replace(unit, recipe=digest(unit.id)) if units[1:] else replace(unit, batch=batch.id))
    result = GateResult(SCHEMA, units=(units[1],), named=(str(day),))
    changes.batches.append(replace(batch, state="published", gate_result=result, new_findings=Findings()))
    sent = DeliveredFile(batch.name, batch.raw, f"inbox/{feed}/{batch.name}")
    changes.deliveries.append(Delivery(batch.delivery, "", batch.name, arrived, (sent,)))
    changes.seen.append(Seen(name, sent.path, "", batch.raw.sha256))
    changes.datasets |= {unit.dataset: Attribution("data@example.org") for unit in units}
    changes.units += units
    changes.entering += units


def invent_past(root: Path, feeds: int, days_ago: range) -> None:
    deliveries = [(feed, day) for day in days_ago for feed in range(feeds)]
    with open_context(root) as context, context.catalog.write() as writer:
        for start in range(0, len(deliveries), DELIVERIES_A_COMMIT):
            changes = Changes("run")
            for feed, day in deliveries[start : start + DELIVERIES_A_COMMIT]:
                invent_delivery(changes, feed, day)
            writer.commit(changes)
        if context.catalog.database.is_remote:  # Autovacuum would have, in a lake that grew over years.
            writer.transact(lambda connection: connection.exec_driver_sql("ANALYZE"))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak_megabytes() -> float:
    status = Path("/proc/self/status")
    return (
        int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024 if status.exists() else float("nan")
    )


def measure_start(root: Path) -> dict[str, float]:
    """From taking the lease to having every table staged, with nothing to change."""
    from lakegate.pipeline.attempt import stage
    from lakegate.pipeline.task_cache import TaskCache
    from lakegate.pipeline.workspace import Workspace

    with open_context(root) as context:
        with context.catalog.read() as state:
            start = time.perf_counter()
            definitions, engine = context.definitions(state), context.engine(state)
        bound = time.perf_counter()
        with context.catalog.write() as writer:
            with Workspace(context.catalog, definitions, TaskCache(engine), writer).plan("run") as plan:
                stage(plan)
            started = time.perf_counter()
    return {
        "binding the definitions, s": bound - start,
        "a writer's start after that, s": started - bound,
        "  peak memory, MB": peak_megabytes(),
    }


def measure_run(root: Path) -> dict[str, float]:
    lake = lakegate.open(root)
    start = time.perf_counter()
    result = lake.run()
    taken = time.perf_counter() - start
    assert len(result.published) == 1 and [len(table.built) for table in result.tables] == [1] * len(TABLES)
    return {
        "a whole run of one file, s": taken,
        "  its peak memory, MB": peak_megabytes(),
        "a run with nothing new, s": seconds(lake.run),
        "status, s": seconds(lake.status),
        "tracing a delivery, s": seconds(lambda: lake.lineage(result.published[0].id)),
        "a query of one partition, s": seconds(
            lambda: lake.sql(f"from {TABLES[-1]}_0 where day = '{FIRST_REAL_DAY}'")
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--catalog", metavar="URL")
    parser.add_argument("--feeds", type=int, default=100)
    parser.add_argument("--units", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    options = parser.parse_args()
    columns, days = {}, 1
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        define(root, options.feeds, options.catalog)
        if lakegate.open(root).log(limit=1):
            parser.error("that catalog holds a lake")
        for feed in range(options.feeds):
            drop(root, feed, FIRST_REAL_DAY)
        lakegate.open(root).run()
        for step, units in enumerate(sorted(options.units), 1):
            invent_past(root, options.feeds, range(days, days := units // UNITS_A_DELIVERY // options.feeds))
            drop(root, 0, FIRST_REAL_DAY + timedelta(step))
            # Each in a fresh process, so that the memory is its own.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
                columns[units] = (
                    pool.submit(measure_start, root).result() | pool.submit(measure_run, root).result()
                )
    print(f"{'units':36}" + "".join(f"{units:>12,}" for units in columns))
    for name in columns[max(columns)]:
        print(f"{name:36}" + "".join(f"{column[name]:>12,.2f}" for column in columns.values()))


if __name__ == "__main__":
    main()
