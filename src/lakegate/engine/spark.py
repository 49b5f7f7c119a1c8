"""Spreading tasks over Spark's executors. Each runs the same DuckDB code that it would run here."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lakegate.engine import cluster
from lakegate.engine.session import Session
from lakegate.engine.spark_errors import explained
from lakegate.engine.tasks import Engine, R, Task
from lakegate.errors import StorageError
from lakegate.storage import Storage
from lakegate.units import DataFile, new_id

# Every executor is sent a whole job's tasks, so jobs are kept small.
_TASKS_PER_JOB = 512


@dataclass(frozen=True)
class Site:
    """What an executor needs to work on the lake."""

    storage: Storage
    threads: int | None
    memory_limit: int | None
    probe: DataFile
    """Freshly written by the driver. An executor that cannot see it would write where nobody looks."""

    @contextmanager
    def session(self) -> Iterator[Session]:
        if problem := self.storage.inspect(self.probe.location, self.probe, deep=False):
            raise StorageError(
                f"the lake's storage cannot be reached: a file just written to "
                f"{self.storage.url('')} {problem}. "
                "Set `storage:` to a bucket that the executors have credentials for, "
                "or a folder that they all mount."
            )
        # Spark sets this to the cores that it gives one task.
        cores = os.environ.get("OMP_NUM_THREADS", "")
        threads = self.threads or (int(cores) if cores.isdecimal() else None)
        with closing(Engine(self.storage, threads, self.memory_limit)) as engine, engine.session() as session:
            yield session


@dataclass(frozen=True)
class _Job:
    site: Site
    tasks: Sequence[Task[Any]]

    def __call__(self, batches: Iterator[Any]) -> Iterator[Any]:
        for index in numbers(batches):
            with self.site.session() as session:
                yield from cluster.pack([(index, self.tasks[index].run(session))])


class SparkEngine(Engine):
    """Maps tasks over executors. Spark starts with the first, so a run that has none never waits for it."""

    def __init__(self, url: str, storage: Storage, threads: int | None, memory_limit: int | None) -> None:
        super().__init__(storage, threads, memory_limit, url)
        cluster.require_spark(url)
        self.url = url
        self._opened = ExitStack()

    @cached_property
    def spark(self) -> Any:
        return self._opened.enter_context(cluster.spark_session(self.url))

    @cached_property
    def site(self) -> Site:
        probe = self.storage.receive(io.BytesIO(new_id().encode()), "data", ".probe")
        self._opened.callback(self.storage.discard, [probe])
        return Site(self.storage, self.threads, self.memory_limit, probe)

    def map(self, tasks: Sequence[Task[R]]) -> Iterator[R]:
        for start in range(0, len(tasks), _TASKS_PER_JOB):
            job_tasks = tasks[start : start + _TASKS_PER_JOB]
            with explained(self.url):
                job = cluster.on_executors(
                    numbered(self.spark, len(job_tasks)), _Job(self.site, job_tasks), "value binary"
                )
                results = dict(cluster.unpack(job))
            yield from (results[index] for index in range(len(job_tasks)))

    def close(self) -> None:
        try:
            self._opened.close()
        finally:
            super().close()


def numbered(spark: Any, count: int) -> Any:
    """Return a frame with each number below `count` in a Spark task of its own."""
    return spark.range(0, count, 1, max(count, 1))


def numbers(batches: Iterator[Any]) -> Iterator[int]:
    return (number for batch in batches for number in batch["id"].to_pylist())
