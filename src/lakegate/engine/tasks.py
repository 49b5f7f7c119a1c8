"""The embedded engine, and running tasks on it."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol, TypeVar

import duckdb

from lakegate.engine.session import Session
from lakegate.engine.small_files import CachingSession, SmallFileCache
from lakegate.storage import Storage
from lakegate.units import new_id

R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

_ENGINE_SHARE = 0.8  # Of `memory_limit`. The rest is for Python, and for buffers that DuckDB does not count.


class Task(Protocol[R_co]):
    """A picklable pure function from stored files to stored files and measurements."""

    def run(self, session: Session) -> R_co: ...


def connect(**config: str | int | bool) -> duckdb.DuckDBPyConnection:
    """A database that loads nothing from the network, sees no Python variables and thinks in UTC."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "temp_directory": os.path.join(tempfile.gettempdir(), f"lakegate-spill-{new_id()}"),
            **config,
        }
    )
    connection.execute(
        "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; "
        "SET GLOBAL python_enable_replacements = false"
    )
    return connection


class Engine:
    """One DuckDB database, shared by tasks that run side by side under one memory limit."""

    def __init__(
        self,
        storage: Storage,
        threads: int | None = None,
        memory_limit: int | None = None,
        spark_url: str | None = None,
    ) -> None:
        self.storage = storage
        self.threads = threads
        self.memory_limit = memory_limit
        self.spark_url = spark_url
        """The cluster for models that say `engine: spark`."""
        self._database: duckdb.DuckDBPyConnection | None = None
        self._opening = threading.Lock()
        self._small_files = SmallFileCache()

    def start(self) -> duckdb.DuckDBPyConnection:
        """Open the database, unless it is open. The first session does so too."""
        with self._opening:
            if self._database is None:
                config: dict[str, str | int] = {"threads": self.threads} if self.threads else {}
                if self.memory_limit:
                    config["memory_limit"] = f"{int(self.memory_limit * _ENGINE_SHARE)}B"
                self._database = connect(**config)
            return self._database

    def session(self) -> Session:
        return self._open(Session)

    def run(self, task: Task[R]) -> R:
        with self._open(partial(CachingSession, cache=self._small_files)) as session:
            return task.run(session)

    def _open(self, kind: Callable[[duckdb.DuckDBPyConnection, Storage], Session]) -> Session:
        database = self.start()
        with self._opening:
            return kind(database, self.storage.pinned())

    def map(self, tasks: Sequence[Task[R]]) -> Iterator[R]:
        """Each task's result, in order."""
        if len(tasks) < 2:
            yield from map(self.run, tasks)
            return
        workers = self.threads or _cores()
        # With tasks enough for every core, DuckDB's own threads only get in their way.
        is_saturated = len(tasks) >= 2 * workers
        pool = ThreadPoolExecutor(workers, thread_name_prefix="lakegate")
        try:
            if is_saturated:
                self._use_threads(1)
            yield from pool.map(self.run, tasks)
        finally:
            pool.shutdown(cancel_futures=True)
            if is_saturated:
                self._use_threads(workers)

    def _use_threads(self, count: int) -> None:
        with self.session() as session:
            session.rows(f"SET GLOBAL threads = {count}")

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database, self._small_files = None, SmallFileCache()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
