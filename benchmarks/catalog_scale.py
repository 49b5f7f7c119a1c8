"""What each use of the catalog costs as a synthetic lake grows to a million units.

    python benchmarks/catalog_scale.py [--catalog URL] [--units 10000 100000 1000000]

Each of 100 feeds gets a delivery a day. A delivery makes five units: its bytes, its rows and
three models' partitions. No files are written. URL must name an empty database; the default is SQLite.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from lakegate.catalog import copy as copying
from lakegate.catalog import lineage
from lakegate.catalog.catalog import catalog_at
from lakegate.units import (
    Attribution,
    Changes,
    DataFile,
    Delivery,
    GateResult,
    Part,
    Shape,
    Unit,
    digest,
    new_id,
)

FEEDS = 100
LAYERS = ("refined.feed", "refined.model", "serving.daily", "serving.report")
UNITS_A_DAY = FEEDS * (1 + len(LAYERS))
DAYS_A_COMMIT = 20
SCHEMA = (("day", "DATE"), *((f"column_{n}", "BIGINT") for n in range(9)))
CREDIT = Attribution("data@example.org")
START = datetime(2020, 1, 1, tzinfo=UTC)


def stored() -> DataFile:
    return DataFile(f"data/table/{new_id()}.parquet", "0" * 64, 100_000_000, 1_000_000)


def deliver(changes: Changes, feed: int, day: int) -> None:
    arrived = START + timedelta(days=day, seconds=feed)
    partition = str(arrived.date())
    units = [Unit(new_id(), f"raw.feed_{feed}", None, "bytes", stored())]
    for layer in LAYERS:
        name, source = f"{layer}_{feed}", units[-1].id
        units.append(
            Unit(new_id(), name, partition, "rows", stored(), SCHEMA, digest(source), sources=(source,))
        )
    gated = GateResult(SCHEMA, parts=(Part(units[1].id, partition, units[1].file),), named=(partition,))
    identity = (units[0].id, f"feed_{feed}", f"{partition}.csv", units[0].file)
    changes.arrivals.append(Delivery(*identity, arrived, arrived, arrived, "published", gated=gated))
    changes.units += [(unit, CREDIT) for unit in units]
    changes.entering += units[1:]
    if day == 0:
        changes.datasets |= {unit.dataset: CREDIT for unit in units}
        changes.shapes |= {unit.dataset: Shape(SCHEMA, "day") for unit in units[1:]}


def grow(url: str, days: range) -> None:
    catalog = catalog_at(url, Path())
    with catalog.write() as writer:
        for start in range(0, len(days), DAYS_A_COMMIT):
            changes = Changes("run", "benchmark", START)
            for day in days[start : start + DAYS_A_COMMIT]:
                for feed in range(FEEDS):
                    deliver(changes, feed, day)
            writer.commit(changes)
        if catalog.database.is_remote:  # Autovacuum would have, in a lake that grew over years.
            writer.transact(lambda connection: connection.exec_driver_sql("ANALYZE"))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if not status.exists():
        return float("nan")
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024


def measure(url: str, day: int) -> dict[str, float]:
    catalog, changes = catalog_at(url, Path()), Changes("run", "benchmark", START)
    deliver(changes, 0, day)
    with catalog.write() as writer:
        found = {"commit one delivery, ms": 1000 * seconds(lambda: writer.commit(changes))}
    with catalog.read() as snapshot:
        snapshot.shapes()  # Loads the decoders.
        table, first = f"{LAYERS[-1]}_0", [changes.arrivals[0].id]
        found["list a table for a query, ms"] = 1000 * seconds(lambda: snapshot.current_units(table))
        found["trace a delivery, ms"] = 1000 * seconds(lambda: lineage.downstream(snapshot, first))
        before = time.process_time()
        found["load the head for a writer, s"] = seconds(snapshot.head)
        found["  of which this process's CPU, s"] = time.process_time() - before
    return found | {"peak memory, MB": peak_megabytes()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--catalog", metavar="URL")
    parser.add_argument("--units", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    options = parser.parse_args()
    columns, day = {}, 0
    with tempfile.TemporaryDirectory() as folder:
        url = options.catalog or f"sqlite:///{folder}/catalog.db"
        with catalog_at(url, Path()).read() as snapshot:
            if not copying.is_empty(snapshot.connection):
                parser.error("that catalog holds a lake")
        for units in sorted(options.units):
            grow(url, range(day, day := units // UNITS_A_DAY))
            # In a fresh process, so that the memory is the reader's alone.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                columns[units] = pool.submit(measure, url, day).result()
    print(f"{'units':36}" + "".join(f"{units:>12,}" for units in columns))
    for name in columns[max(columns)]:
        print(f"{name:36}" + "".join(f"{column[name]:>12,.1f}" for column in columns.values()))


if __name__ == "__main__":
    main()
