"""What `compact` saves: bytes in a large lake, and files and time in one of many small deliveries."""

import gc
import shutil
import statistics
import time

from history import MODELS
from meter_project import MONTHS, days, offer, write_project, write_readings
from timing import Figure, fresh, lakegate, ratio, size

import lakegate as api

SCAN = 'select region, sum("index"), count(*) from refined.readings group by 1 order by 1'


def measure(work, repeats, subscribers=500_000, deliveries=2_000):
    return [_bytes(work, subscribers), *_files(work, repeats, deliveries)]


def measure_separate_runs(work, repeats, deliveries=2_000):
    """Each delivery has a run of its own, and the lake is compacted after every tenth."""
    periods, inbox = days(deliveries), fresh(work / "inbox-compact")
    files = write_readings(work / "days", 1_000, periods)
    project = write_project(work / "compact", inbox, None, MODELS, retain="0s")
    written = 0
    lake = api.open(project)
    for count, period in enumerate(periods, 1):
        offer(files, inbox, [period])
        lake.run()
        (inbox / f"readings_{period}.csv").unlink()
        if count % 10 == 0 or count == deliveries:
            written += lake.compact().packed_size
    lake.gc()
    kept = size(project / "lake/raw") + size(project / "lake/data")
    case = f"files after {deliveries:,} runs, with `compact` after every tenth"
    return [Figure(case, f"{_count(project):,}; each byte was packed {written / kept:.1f} times")]


def _bytes(work, subscribers):
    files = write_readings(work / f"compact-{subscribers}", subscribers, MONTHS)
    project = write_project(work / "compact", files, retain="0s")
    run = lakegate(project, "run")
    before = size(project / "lake") / size(files)
    cost = lakegate(project, "compact")
    lakegate(project, "gc")
    after = size(project / "lake") / size(files)
    return Figure(
        f"bytes stored for each received, {subscribers * len(MONTHS):,} rows",
        f"{after:.2f}, from {before:.2f}; `compact` took {cost.seconds / run.seconds:.2f}× the run's time",
    )


def _files(work, repeats, deliveries):
    periods = days(deliveries)
    inbox = offer(write_readings(work / "days", 1_000, periods), fresh(work / "inbox-compact"), periods)
    loose, packed = write_project(work / "loose", inbox, None, MODELS, retain="0s"), work / "compact"
    lakegate(loose, "run")
    shutil.copytree(loose, fresh(packed), dirs_exist_ok=True)
    (packed / "lake/owner.json").unlink()
    first, second = lakegate(packed, "compact"), lakegate(packed, "compact")
    lakegate(packed, "gc")
    before, after = api.open(loose), api.open(packed)
    assert before.sql(SCAN).fetchall() == after.sql(SCAN).fetchall()
    times = [[_scan_time(lake) for lake in (before, after)] for _ in range(2 * repeats + 1)]
    return [
        Figure(f"files for {deliveries:,} deliveries", f"{_count(packed):,}, from {_count(loose):,}"),
        ratio("a full scan of those, before / after", *map(statistics.median, zip(*times, strict=True))),
        ratio("a second `compact` / the first", second.seconds, first.seconds),
    ]


def _scan_time(lake):
    gc.collect()  # Neither lake pays for the other's garbage.
    began = time.perf_counter()
    with lake.sql(SCAN) as rows:
        rows.fetchall()
    return time.perf_counter() - began


def _count(project):
    return sum(path.is_file() for path in (project / "lake").rglob("*"))
