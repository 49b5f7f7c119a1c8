"""Load the files in field/ that are new since the last load."""

import os
from pathlib import Path

import dlt
from dlt.sources.filesystem import filesystem, read_csv_duckdb

import lakegate

HERE = Path(__file__).resolve().parent
os.environ.setdefault("RUNTIME__DLTHUB_TELEMETRY", "false")

files = filesystem(
    str(HERE / "field"), file_glob="*.csv", incremental=dlt.sources.incremental("modification_date")
)
# Read as text, so that the row gate sees each value as it was sent.
surveys = files | read_csv_duckdb(use_pyarrow=True, all_varchar=True)

pipeline = dlt.pipeline(
    "surveys", pipelines_dir=str(HERE / "lake" / "dlt"), destination=lakegate.dlt_destination(HERE)
)
print(pipeline.run(surveys.with_name("surveys")))
