"""Reaching a Spark cluster, and running Lakegate's own code on its executors."""

import atexit
import os
import pickle
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from lakegate.errors import DamagedError, LakegateError, StorageError, missing_extra, redact

Work = Callable[[Iterator[Any]], Iterator[Any]]
"""From Arrow batches to Arrow batches, on an executor. It must be picklable."""

_MARK = "lakegate-failure"
_SESSION = {"spark.sql.session.timeZone": "UTC", "spark.sql.ansi.enabled": "true"}
_starting = threading.Lock()


def require_spark(url: str) -> None:
    if not all(map(find_spec, ["pyspark", "pandas", *(["grpc"] if url.startswith("sc://") else [])])):
        raise missing_extra("spark", "`spark:`")


@contextmanager
def spark_session(url: str) -> Iterator[Any]:
    """Open a Spark session that shares no views or settings with another."""
    require_spark(url)
    _hush()
    with explained(url):
        spark = _remote(url) if url.startswith("sc://") else _application(url).newSession()
    try:
        with explained(url):
            for name, value in _SESSION.items():
                spark.conf.set(name, value)
        yield spark
    finally:
        if url.startswith("sc://"):
            spark.stop()


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Raise trouble with the cluster as a LakegateError, which stops the run and holds no delivery."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (PySparkException, Py4JError, OSError) as error:
        if ours := re.search(rf"RuntimeError: {_MARK} (\w+) ?(\S*): (.*)", str(error)):
            kind, location, message = ours.groups()
            if kind == DamagedError.__name__:
                raise DamagedError(message, location) from error
            raise (StorageError if kind == StorageError.__name__ else LakegateError)(message) from error
        raise LakegateError(
            f"Spark at {redact(url)} failed: {first_lines(error)}. Nothing is lost; mend that and run again."
        ) from error


def first_lines(error: BaseException) -> str:
    """Return Spark's message, without its stack traces and query plan."""
    text = re.split(r"\n\s*at |\nJVM stacktrace|\n== |;\n", str(error))[0]
    if "Traceback (most recent call last)" in text:
        text = text.strip().splitlines()[-1]
    return redact(" ".join(re.sub(r"^An error occurred while calling \S+\s*: ", "", text).split()))[
        :500
    ].rstrip(".")


def on_executors(frame: Any, work: Work, schema: Any) -> Any:
    """Return the frame that results from giving each of `frame`'s partitions to `work`."""
    packed, wanted, mark = pickle.dumps(work), _version(), _MARK

    # Sent by value and naming nothing of Lakegate's, so that it can report Lakegate's absence.
    def call(batches: Iterator[Any]) -> Iterator[Any]:
        try:
            from lakegate.errors import LakegateError

            installed = f"Lakegate {sys.modules['lakegate'].__version__} with DuckDB {version('duckdb')}"
        except ImportError:
            installed = "no Lakegate"
        if installed != wanted:
            raise RuntimeError(
                f"{mark} Version: An executor has {installed}, but the driver has {wanted}. "
                "Install the same on each."
            )
        try:
            yield from pickle.loads(packed)(batches)
        except LakegateError as error:
            kind = f"{type(error).__name__} {getattr(error, 'location', '')}"
            raise RuntimeError(f"{mark} {kind}: On an executor: {error}") from None

    return frame.mapInArrow(call, schema)


def pack(values: Iterable[object]) -> Iterator[Any]:
    """Return Python values as the batches of a frame with one binary column, `value`."""
    import pyarrow as pa

    return (pa.record_batch({"value": pa.array([pickle.dumps(value)], pa.binary())}) for value in values)


def unpack(frame: Any) -> list[Any]:
    return [pickle.loads(row.value) for row in frame.collect()]


def _hush() -> None:
    """Silence PySpark's JSON log of failed queries, which we report in words, and its pandas warning."""
    from pyspark.logger import PySparkLogger

    PySparkLogger.getLogger("SQLQueryContextLogger").disabled = True
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)


def _version() -> str:
    return f"Lakegate {sys.modules['lakegate'].__version__} with DuckDB {version('duckdb')}"


def _remote(url: str) -> Any:
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession

    # `create` would also make it the default session of the caller's own code.
    spark = SparkSession(url)
    spark.client.set_retry_policies([DefaultPolicy(max_retries=5, max_backoff=8_000)])
    return spark


def _application(url: str) -> Any:
    """Return the process's one Spark application. It outlives the run, since a JVM is slow to start."""
    from pyspark.find_spark_home import _find_spark_home
    from pyspark.sql import SparkSession

    options: dict[str, Any] = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
    if url.startswith("local"):
        options |= {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_HOME", _find_spark_home())  # `local-cluster` starts executors from it.
    with _starting:
        if SparkSession._instantiatedSession is None:
            builder = SparkSession.builder.master(url).appName("lakegate").config(map=options)
            atexit.register(builder.getOrCreate().stop)  # Or the JVM reports its executors as lost.
        return SparkSession._instantiatedSession
