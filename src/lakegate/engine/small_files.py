"""A cache of small Parquet files. Opening one costs more than reading it, and a run may read it often."""

import threading
from collections import Counter
from dataclasses import dataclass, field

import duckdb

from lakegate.engine.scan import Files
from lakegate.engine.session import QueryError, Session
from lakegate.engine.text import idents
from lakegate.storage import Storage
from lakegate.units import DataFile, Schema

_MOST_ROWS, _MOST_BYTES = 5_000, 64_000
_FEWEST_FILES = 16
_CAPACITY, _BYTES_PER_CELL = 200_000_000, 16
_COST_IN_READS = 2  # Loading takes every column, and a query only those that it needs.
_MOST_RUNS = 64  # Each is a branch of a UNION.


@dataclass
class SmallFileCache:
    """Shared by the sessions of one database. A file is known by its location and the columns read."""

    places: dict[tuple[str, Schema], tuple[str, int]] = field(default_factory=dict)
    """The table that has a file's rows, and its position there."""
    reads: Counter[tuple[str, Schema]] = field(default_factory=Counter)
    """How often a file was opened, since it was last loaded."""
    size: int = 0
    """An estimate of the bytes that the tables take. It only grows, so it also gives each a new name."""
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass
class _Run:
    """Consecutive files that one SELECT can give in order."""

    table: str | None
    files: list[tuple[DataFile, Schema]] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)


class CachingSession(Session):
    """Loads small files into a table, once opening them again has cost as much as that would."""

    def __init__(self, database: duckdb.DuckDBPyConnection, storage: Storage, cache: SmallFileCache) -> None:
        super().__init__(database, storage)
        self._cache = cache

    def stack(self, files: Files, schema: Schema, *extra: str) -> str:
        from_files, cache = super().stack, self._cache
        small = [(file, stored) for file, stored in files if _is_small(file)]
        if extra or len(small) < _FEWEST_FILES or any(file.packed for file, _ in files):
            return from_files(files, schema, *extra)
        with cache.lock:
            runs = self._runs(files, schema)
            opened = [
                (file.location, schema)
                for run in runs
                for file, _ in run.files
                if not run.table and _is_small(file)
            ]
            if sum(cache.reads[key] for key in opened) < _COST_IN_READS * len(small):
                cache.reads.update(opened)
            else:
                self._load(small, schema)
                runs = self._runs(files, schema)
        return " UNION ALL ".join(
            _from_table(run, schema) if run.table else from_files(run.files, schema) for run in runs
        )

    def _runs(self, files: Files, schema: Schema) -> list[_Run]:
        runs: list[_Run] = []
        for file, stored in files:
            table, position = self._cache.places.get((file.location, schema), (None, 0))
            if not runs or runs[-1].table != table or (table and position <= runs[-1].positions[-1]):
                runs.append(_Run(table))
            runs[-1].files.append((file, stored))
            runs[-1].positions.append(position)
        return runs if len(runs) <= _MOST_RUNS else [_Run(None, list(files))]

    def _load(self, files: Files, schema: Schema) -> None:
        cache, keys = self._cache, [(file.location, schema) for file, _ in files]
        for key in keys:
            del cache.reads[key]
        size = cache.size + sum(file.size + file.rows * len(schema) * _BYTES_PER_CELL for file, _ in files)
        if size > _CAPACITY:
            return
        table = f"memory.main._lg_small_files_{size}"
        try:
            self.rows(f"CREATE TABLE {table} AS {self.stack(files, schema, '{position} AS _lg_file')}")
        except QueryError:  # It may be about a column that no query reads.
            return
        cache.size = size
        cache.places |= {key: (table, position) for position, key in enumerate(keys)}


def _is_small(file: DataFile) -> bool:
    return file.rows <= _MOST_ROWS and file.size <= _MOST_BYTES


def _from_table(run: _Run, schema: Schema) -> str:
    first, last, wanted = run.positions[0], run.positions[-1], set(run.positions)
    condition = f"_lg_file BETWEEN {first} AND {last}"
    if len(wanted) <= last - first:
        bits = "".join("01"[position in wanted] for position in range(last + 1))
        condition += f" AND get_bit('{bits}'::BIT, least(_lg_file, {last})::INT) = 1"
    # OFFSET keeps a user's conditions away from the other files' rows, on which they might fail.
    return f"FROM (SELECT {idents(name for name, _ in schema)} FROM {run.table} WHERE {condition} OFFSET 0)"
