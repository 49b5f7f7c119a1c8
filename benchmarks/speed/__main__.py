"""Measure Lakegate's speed as ratios from one run, and print the table in docs/speed.md."""

import argparse
import compileall
import tempfile
from pathlib import Path

import branches
import compacting
import dbt_project
import history
import merging
import peers
import senders
import volume
import warehouse

import lakegate

GROUPS = {
    "peers": peers.measure,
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
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"some of: {', '.join(GROUPS)}")
parser.add_argument("--repeats", type=int, default=3, help="each figure is the median of this many runs")
parser.add_argument(
    "--work", type=Path, default=Path(tempfile.gettempdir(), "lakegate-speed"), help="needs 25 GB"
)
options = parser.parse_args()
if unknown := set(options.groups) - GROUPS.keys():
    parser.error(f"no such group: {', '.join(unknown)}")

compileall.compile_dir(Path(lakegate.__file__).parent, quiet=1)  # As an installed package is.
print("| case | measured |\n|---|---|")
for group in options.groups or GROUPS:
    for figure in GROUPS[group](options.work.absolute(), options.repeats):
        print(f"| {figure.case} | {figure.measured} |", flush=True)
