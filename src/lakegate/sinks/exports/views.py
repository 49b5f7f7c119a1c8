"""A DuckDB database of views on the lake's files."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb

from lakegate.engine import ident, literal
from lakegate.engine.scan import scan, stack
from lakegate.engine.tasks import connect
from lakegate.errors import UsageError
from lakegate.storage import Storage
from lakegate.storage.syncs import replacing
from lakegate.units import Table


def database_path(storage: Storage, to: Path | None) -> Path:
    """Return where to write the database. Raises UsageError if it cannot or must not go there."""
    default = storage.url("exports/lake.duckdb")
    if "://" in default:
        raise UsageError(
            "A duckdb export needs a lake on disk. For an object store, export delta or iceberg."
        )
    if to and to.exists() and not _holds_only_views(to):
        raise UsageError(f"{to} is not an export, has tables of its own, or is in use. Name another file.")
    return to.absolute() if to else Path(default)


def _holds_only_views(path: Path) -> bool:
    with closing(connect(threads=1)) as database:
        try:
            database.execute(f"ATTACH {literal(str(path))} AS earlier (TYPE duckdb, READ_ONLY)")
        except duckdb.Error:
            return False
        return not database.execute("FROM duckdb_tables()").fetchall()


def write_views(storage: Storage, tables: Sequence[Table], path: Path) -> None:
    """Replace the database whole, so that no reader's lock is in the way and its views switch together."""
    with replacing(path) as draft, closing(connect(threads=1)) as database:
        # BI tools bring their own, often older, DuckDB.
        options = "TYPE duckdb, STORAGE_VERSION 'v1.2.0'"
        database.execute(f"ATTACH {literal(str(draft))} AS _lg_export ({options}); USE _lg_export")
        for table in tables:
            storage.trust(unit.file for unit in table.units)  # A view only names them.
            layer, name = map(ident, table.name.split(".", 1))
            database.execute(f"CREATE SCHEMA IF NOT EXISTS {layer}")
            database.execute(f"CREATE VIEW {layer}.{name} AS {scan(table, partial(stack, storage.fetch))}")
