"""One task's private corner of the database."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import duckdb

from lakegate.engine.scan import read_parquet, scan, stack
from lakegate.engine.text import cause, ident, literal, table_name
from lakegate.errors import LakegateError, StorageError
from lakegate.storage import Storage
from lakegate.storage.files import write_error
from lakegate.storage.scratch import scratch_folder
from lakegate.units import DataFile, Sample, Schema, Table, new_id

SAMPLE_ROWS = 5
_SAMPLE_WIDTH = 200
_INTERVAL = re.compile(r"""(?P<quoted>"[^"]*"|'[^']*')|\bINTERVAL\b""")
"""In a type's name. A field that is called so is in quotes."""
# Giving up early on a dictionary for ids and measures makes writing about a fifth faster.
PARQUET_OPTIONS = "FORMAT parquet, DICTIONARY_SIZE_LIMIT 4096"


class QueryError(LakegateError):
    """DuckDB refused some SQL, or the data it ran on. Trouble with the machine is never this."""

    def __init__(self, error: duckdb.Error) -> None:
        super().__init__(cause(error))
        self.original = error


class Session:
    """Its tables and views are its own, and vanish when it closes."""

    def __init__(self, database: duckdb.DuckDBPyConnection, storage: Storage) -> None:
        self.storage = storage
        self.connection = database.cursor()
        self._name = ident(f"lake_{new_id()[:13]}")
        self._layers: set[str] = set()
        self._scratch: Path | None = None
        self._on_close = ExitStack()
        self.connection.execute(
            f"ATTACH ':memory:' AS {self._name}; USE {self._name}; SET enable_progress_bar = false"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def close(self) -> None:
        try:
            self.connection.execute(f"USE memory; DETACH {self._name}")
        finally:
            self.connection.close()
            self._on_close.close()

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """Return a second connection with its tables and variables, whose result no other query ends."""
        cursor = self.connection.cursor()
        cursor.execute(f"USE {self._name}; SET enable_progress_bar = false")
        for (name,) in self.rows("SELECT name FROM duckdb_variables()"):
            cursor.execute(
                f"SET VARIABLE {ident(name)} = ?", self.row(f"SELECT getvariable({literal(name)})")
            )
        return cursor

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        try:
            return self.connection.execute(sql, parameters).fetchall()
        except duckdb.Error as error:
            raise translate(error) from error

    def row(self, sql: str, parameters: Sequence[object] = ()) -> tuple[Any, ...]:
        return self.rows(sql, parameters)[0]

    def arrow(self, select: str) -> Any:
        try:
            return self.connection.sql(select).to_arrow_table()
        except duckdb.Error as error:
            raise translate(error) from error

    def schema(self, select: str) -> Schema:
        try:
            relation = self.connection.sql(select)
            return tuple(zip(relation.columns, map(str, relation.types), strict=True))
        except duckdb.Error as error:
            raise translate(error) from error

    def keeps_order(self, select: str) -> bool:
        """Whether a query only computes columns from a CSV file's rows, so that all cores keep their order.

        The SQL cannot tell: the engine may make a join of a long `IN`, and a join shuffles rows.
        """
        _, plan = self.row(f"EXPLAIN (FORMAT json) {select}")
        return set(re.findall(r'"name":\s*"(\w+)"', plan)) == {"PROJECTION", "READ_CSV"}

    def sample(self, select: str, most: int = SAMPLE_ROWS) -> Sample:
        """The first few rows in sorted order, as text, so the same rows always give the same sample."""
        rows = self.rows(
            f"SELECT left(columns(*)::VARCHAR, {_SAMPLE_WIDTH}) "
            f"FROM (FROM ({select}) ORDER BY ALL LIMIT {most})"
        )
        names = [name for name, _ in self.schema(f"FROM ({select})")]
        return tuple(dict(zip(names, row, strict=True)) for row in rows)

    def for_parquet(self, select: str, schema: Schema | None = None) -> str:
        """Parquet has no negative or very short intervals, so they are stored as text; `scan` casts back."""
        texts = [
            f"{ident(name)}::{stored} AS {ident(name)}"
            for name, kind in schema or self.schema(f"FROM ({select})")
            if (stored := _INTERVAL.sub(lambda match: match["quoted"] or "VARCHAR", kind)) != kind
        ]
        return f"SELECT * REPLACE ({', '.join(texts)}) FROM ({select})" if texts else select

    def write(self, select: str, dataset: str, schema: Schema | None = None) -> DataFile:
        """Store a query's rows as one Parquet file, under a fresh name. Passing `schema` saves a bind."""
        select = self.for_parquet(select, schema)
        location, path = self.storage.reserve(f"data/{dataset}")
        try:
            (count,) = self.row(f"COPY ({select}) TO {literal(str(path))} ({PARQUET_OPTIONS})")
        except QueryError:
            path.unlink(missing_ok=True)
            raise
        return self.storage.keep(location, count)

    def read(self, *files: DataFile) -> str:
        """A FROM item for stored Parquet files that share their columns."""
        return read_parquet(map(self.storage.fetch, files))

    def stack(self, files: Sequence[tuple[DataFile, Schema]], schema: Schema, *extra: str) -> str:
        return stack(self.storage.fetch, files, schema, *extra)

    def scan(self, table: Table) -> str:
        self.storage.prefetch([unit.file for unit in table.units if unit.file.rows])
        return scan(table, self.stack)

    def expose(self, table: Table) -> None:
        """Make a table readable under its own name."""
        self.define(table.name, self.scan(table))

    def define(self, name: str, select: str, kind: str = "VIEW", parameters: Sequence[object] = ()) -> None:
        """Create `layer.table`."""
        layer = name.partition(".")[0]
        if layer not in self._layers:
            self.rows(f"CREATE SCHEMA IF NOT EXISTS {ident(layer)}")
            self._layers.add(layer)
        self.rows(f"CREATE OR REPLACE {kind} {table_name(name)} AS {select}", parameters)

    def scratch_path(self, suffix: str = "") -> Path:
        """A fresh local path that is deleted with the session."""
        try:
            self._scratch = self._scratch or self._on_close.enter_context(scratch_folder())
        except OSError as error:
            raise write_error("a temporary folder", str(error.strerror)) from error
        return self._scratch / f"{new_id()}{suffix}"


def translate(error: duckdb.Error) -> LakegateError:
    """A full disk or lack of memory must stop the run: it says nothing about a delivery."""
    if isinstance(error, duckdb.OutOfMemoryException):
        return LakegateError(
            f"Out of memory: {cause(error).partition(' Possible solutions')[0]} "
            "Raise `memory_limit` or lower `threads` in lakegate.yaml. Nothing is lost."
        )
    if isinstance(error, duckdb.IOException):
        return StorageError(f"{cause(error)}. Nothing is lost; mend that and run again.")
    if isinstance(error, duckdb.InterruptException | duckdb.FatalException):
        return LakegateError(f"The engine stopped: {cause(error)}. Nothing is lost; run again.")
    return QueryError(error)
