"""Telling a query's fault from trouble with the cluster, and saying either without a stack trace."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from lakegate.errors import DamagedError, LakegateError, StorageError, redact

MARK = "lakegate-failure"
"""Starts the text of an error that Lakegate's own code raised on an executor."""

# Of SQLSTATEs: unsupported, cardinality, data, syntax, over a limit, not enabled, raised.
_QUERY_STATES = ("0A", "21", "22", "42", "54", "56038", "P0")
# The packages in which Spark evaluates SQL's functions.
_QUERY_CODE = ("sql.catalyst.expressions.", "sql.catalyst.util.", "unsafe.types.")
_SPARK_FRAME = re.compile(r"\n\s*at org\.apache\.spark\.(?!sql\.errors\.)(\S+)")
_STATE = re.compile(r"SQLSTATE: (\w{5})")
_NO_MEMORY = re.compile(r"\.\w*OutOfMemory(Error|Exception)\b|spark\.driver\.maxResultSize")
_PREAMBLE = re.compile(
    r"^(An error occurred while calling \S+\s*: )?"
    r"(.*?Job aborted due to stage failure: .*? Lost task .*? executor \w+\): )?"
)


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Raise trouble with the cluster as a LakegateError, which stops the run and holds no delivery."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (PySparkException, Py4JError, OSError, EOFError) as error:
        text = _text(error)
        if ours := re.search(rf"RuntimeError: {MARK} (\w+) ?(\S*): (.*)", text):
            kind, location, message = ours.groups()
            if kind == DamagedError.__name__:
                raise DamagedError(message, location) from error
            raise (StorageError if kind == StorageError.__name__ else LakegateError)(message) from error
        if _NO_MEMORY.search(text):
            raise LakegateError(
                f"Spark at {redact(url)} ran out of memory. Raise `spark.driver.memory` or "
                "`spark.executor.memory` in spark-defaults.conf, and run again. Nothing is lost."
            ) from error
        raise LakegateError(
            f"Spark at {redact(url)} failed: {first_lines(error)}. Nothing is lost; mend that and run again."
        ) from error


def blames_query(error: Exception) -> bool:
    """Whether the query or its data caused the error, so that it would recur on a sound cluster."""
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException, PySparkTypeError, PythonException

    if not isinstance(error, PySparkException | Py4JJavaError) or isinstance(error, PythonException):
        return False
    text = _text(error)
    states = [error.getSqlState()] if isinstance(error, PySparkException) else _STATE.findall(text)[:1]
    if isinstance(error, PySparkTypeError) or any(
        (state or "").startswith(_QUERY_STATES) for state in states
    ):
        return True
    # Many functions let Java's own exceptions through, with no SQLSTATE; where they arose then tells.
    stack = getattr(error, "_stackTrace", None) or getattr(error, "_stacktrace", None)  # Classic, or Connect.
    origin = _SPARK_FRAME.search(f"{text}\n{stack}")
    is_from_function = origin is not None and origin[1].startswith(_QUERY_CODE)
    # A pattern can recurse for each character of a value.
    return (is_from_function or "java.lang.StackOverflowError" in text) and not _NO_MEMORY.search(text)


def first_lines(error: BaseException) -> str:
    """Return Spark's message, without its stack traces and query plan."""
    text = re.split(r"\n\s*at |\nJVM stacktrace|\n== |;\n", _text(error))[0]
    if "Traceback (most recent call last)" in text:
        text = text.strip().splitlines()[-1]
    return redact(_PREAMBLE.sub("", " ".join(text.split())))[:500].rstrip(".")


def _text(error: BaseException) -> str:
    """Return an error's text, which PySpark may have to ask of a JVM that has since died."""
    from py4j.protocol import Py4JError

    try:
        return str(error)
    except (Py4JError, OSError):
        return "its JVM stopped"
