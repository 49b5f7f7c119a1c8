"""Measure Lakegate's speed as ratios from one run, and print the table in docs/speed.md."""

import argparse
import compileall
import tempfile
from functools import partial
from pathlib import Path

import branches
import compacting
import dbt_project
import growth
import history
import merging
import peers
import senders
import trips
import volume
import warehouse

import lakegate

GROUPS = {
    "year": peers.measure_year,
    "month": peers.measure_month,
    "dlt-dbt": peers.measure_dlt_and_dbt,
    "trips": trips.measure,
    "european": trips.measure_european,
    "backfill": history.measure_backfill,
    "afterwards": history.measure_afterwards,
    "merge": merging.measure,
    "senders": senders.measure,
    "postgres": warehouse.measure,
    "dbt": dbt_project.measure,
    "rows": volume.measure_rows,
    "one-file": volume.measure_one_file,
    "branches": branches.measure,
    "compact": compacting.measure,
    "compact-daily": compacting.measure_separate_runs,
    **{f"growth/{name}": partial(growth.measure, name) for name in growth.CASES},
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "groups", nargs="*", metavar="GROUP", help=f"some of: {', '.join(GROUPS)}; or growth, for all of those"
)
parser.add_argument("--repeats", type=int, default=3, help="each figure is the median of this many runs")
parser.add_argument(
    "--work", type=Path, default=Path(tempfile.gettempdir(), "lakegate-speed"), help="needs 25 GB"
)
options = parser.parse_args()
chosen = {
    asked: [name for name in GROUPS if asked in (name, name.partition("/")[0])] for asked in options.groups
}
if unknown := [asked for asked, names in chosen.items() if not names]:
    parser.error(f"no such group: {', '.join(unknown)}")

compileall.compile_dir(Path(lakegate.__file__).parent, quiet=1)  # As an installed package is.
print("| case | measured |\n|---|---|")
for group in [name for names in chosen.values() for name in names] or GROUPS:
    for figure in GROUPS[group](options.work.absolute(), options.repeats):
        print(f"| {figure.case} | {figure.measured} |", flush=True)
