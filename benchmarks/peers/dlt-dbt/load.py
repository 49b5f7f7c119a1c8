"""Load the new files with dlt, for dbt to build on."""

import os

import dlt
import pyarrow.csv
from dlt.destinations.impl.duckdb.configuration import DuckDbCredentials
from dlt.sources.filesystem import filesystem

os.environ["NORMALIZE__PARQUET_NORMALIZER__ADD_DLT_LOAD_ID"] = "true"
TYPES = dict.fromkeys(["subscriber", "period", "region", "type", "unit"], "text") | {"index": "bigint"}


@dlt.transformer(
    name="readings",
    columns={name: {"data_type": kind, "nullable": False} for name, kind in TYPES.items()},
    write_disposition="append",
    schema_contract={"tables": "evolve", "columns": "freeze", "data_type": "freeze"},
)
def readings(files):
    for file in files:
        yield pyarrow.csv.read_csv(file.local_file_path)


only_new = dlt.sources.incremental("modification_date")
files = filesystem(os.environ["CSV"], file_glob="readings_*.csv", incremental=only_new)
database = DuckDbCredentials(
    os.environ["WORK"] + "/lake.duckdb", global_config={"autoinstall_known_extensions": False}
)
pipeline = dlt.pipeline("meters", destination=dlt.destinations.duckdb(database), dataset_name="raw")
print(pipeline.run(files | readings, loader_file_format="parquet"))
