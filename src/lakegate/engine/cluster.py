"""Reaching a Spark cluster, and running Lakegate's own code on its executors."""

import atexit
import logging
import os
import pickle
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from lakegate.engine.spark_errors import MARK, explained
from lakegate.errors import missing_extra

Work = Callable[[Iterator[Any]], Iterator[Any]]
"""From Arrow batches to Arrow batches, on an executor. It must be picklable."""

BATCH_BYTES = 8 << 20
"""The most in one Arrow batch, to or from the JVM, unless a single row is larger."""

_SESSION = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.variable.substitute": "false",  # Or `${...}` is replaced, even in quotes.
    "spark.sql.execution.arrow.maxBytesPerBatch": str(BATCH_BYTES),
    "spark.sql.debug.maxToStringFields": "100000",  # A plan must show every column, to be searched.
}
_CONNECT_RETRIES = 5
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


def stop_application() -> None:
    """Stop the process's Spark application, if it is still running."""
    from pyspark.sql import SparkSession

    _forget_if_ended()
    if spark := SparkSession._instantiatedSession:
        spark.stop()


def on_executors(frame: Any, work: Work, schema: Any) -> Any:
    """Return the frame that results from giving each of `frame`'s partitions to `work`."""
    packed, wanted, mark = pickle.dumps(work), _version(), MARK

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


def arrow_schema(schema: Any) -> Any:
    """Return the Arrow schema of the batches in which a frame with this Spark schema travels."""
    from pyspark.sql.pandas.types import to_arrow_schema

    return to_arrow_schema(schema, timezone="UTC")


def pack(values: Iterable[object]) -> Iterator[Any]:
    """Return Python values as the batches of a frame with one binary column, `value`."""
    import pyarrow as pa

    return (pa.record_batch({"value": pa.array([pickle.dumps(value)], pa.binary())}) for value in values)


def unpack(frame: Any) -> list[Any]:
    return [pickle.loads(row.value) for row in frame.collect()]


def _hush() -> None:
    """Silence PySpark's logs of failures, which we report in words, and its pandas warning."""
    from pyspark.logger import PySparkLogger

    PySparkLogger.getLogger("SQLQueryContextLogger").disabled = True
    logging.getLogger().addFilter(_is_not_from_py4j)
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)


def _is_not_from_py4j(record: logging.LogRecord) -> bool:
    """Py4J gives the root logger a traceback for each call to a JVM that has died."""
    return record.module != "java_gateway"


def _version() -> str:
    return f"Lakegate {sys.modules['lakegate'].__version__} with DuckDB {version('duckdb')}"


def _remote(url: str) -> Any:
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession

    # `create` would also make it the default session of the caller's own code.
    spark = SparkSession(url)
    spark.client.set_retry_policies([DefaultPolicy(max_retries=_CONNECT_RETRIES, max_backoff=8_000)])
    return spark


def _application(url: str) -> Any:
    """Return the process's one Spark application. It outlives the run, since a JVM is slow to start."""
    from pyspark.find_spark_home import _find_spark_home
    from pyspark.sql import SparkSession

    options: dict[str, Any] = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
    if url.startswith("local"):
        options |= {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
        # The executor is the driver's JVM, which must outlive a task's fault, and not print its stack trace.
        options |= {"spark.executor.killOnFatalError.depth": "0", "spark.log.level": "FATAL"}
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_HOME", _find_spark_home())  # `local-cluster` starts executors from it.
    with _starting:
        _forget_if_ended()
        if SparkSession._instantiatedSession is None:
            spark = SparkSession.builder.master(url).appName("lakegate").config(map=options).getOrCreate()
            # Or this thread prints a traceback when the JVM dies.
            vars(spark.sparkContext._accumulatorServer)["handle_error"] = lambda *_: None
            atexit.register(stop_application)  # Or the JVM reports its executors as lost.
        return SparkSession._instantiatedSession


def _forget_if_ended() -> None:
    """Let a new application start if the last has stopped or its JVM has died. PySpark would reuse either."""
    from py4j.protocol import Py4JError
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    gateway, spark = SparkContext._gateway, SparkSession._instantiatedSession
    if gateway is None:
        return
    try:
        gateway.jvm.System.nanoTime()
        if spark and spark._jsc.sc().isStopped():
            spark.stop()
    except (Py4JError, OSError):
        gateway.shutdown()
        if context := SparkContext._active_spark_context:
            context._jsc = None  # So that `stop` ends only the Python half.
            context.stop()
        SparkContext._gateway = SparkContext._jvm = None
        SparkSession._instantiatedSession = SparkSession._activeSession = None
