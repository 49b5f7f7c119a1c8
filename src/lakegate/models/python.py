"""Running a Python model: Arrow tables in, any Arrow-compatible frame out."""

import re
import sys
import threading
import traceback
import types
from contextlib import redirect_stdout
from typing import Any

from lakegate.engine import Session, ident, table_name, typed_nulls
from lakegate.engine.types import UNTYPED
from lakegate.errors import LakegateError
from lakegate.project import Model
from lakegate.units import new_id

NOTHING = typed_nulls(())
"""The result of a model that returned a frame without rows or columns, such as `[]`."""

_one_at_a_time = threading.Lock()  # A model's author need not think about threads.


class ModelError(Exception):
    """A model could not be built."""


def run_python(session: Session, model: Model, inputs: tuple[str, ...]) -> str:
    """Call the model on the session's tables, and return a SELECT of its result."""
    arguments = [session.arrow(f"FROM {table_name(name)}") for name in inputs]
    module = types.ModuleType(f"lakegate_model_{new_id()}")
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    try:
        with _one_at_a_time, redirect_stdout(sys.stderr):  # Standard output is for results.
            exec(compile(model.source, model.file, "exec"), module.__dict__)
            result = _to_arrow(module.model(*arguments))
    except MemoryError:
        raise LakegateError(
            f"{model.file} ran out of memory. Give it `partition_by`, or write it in SQL."
        ) from None
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == model.file
        ]
        where = f"{model.file}:{lines[-1]}" if lines else model.file
        raise ModelError(f"{where}: {type(error).__name__}: {error}") from error
    finally:
        del sys.modules[module.__name__]
    if not result.num_columns:
        return NOTHING
    session.connection.register("_lg_result", result)
    given = dict(column for name in inputs for column in session.schema(f"FROM {table_name(name)}"))
    columns = (
        f"{ident(name)}::{_steady(kind, given.get(name))} AS {ident(name)}"
        for name, kind in session.schema("FROM _lg_result")
    )
    return f"SELECT {', '.join(columns)} FROM _lg_result"


def _steady(inferred: str, given: str | None) -> str:
    """Arrow infers a type from the values in hand; this is one that other partitions will share."""
    kind = given if given and inferred == UNTYPED else inferred
    return re.sub(r"^DECIMAL\(\d+,", "DECIMAL(38,", kind)


def _to_arrow(frame: Any) -> Any:
    import pyarrow as pa

    if frame is None:
        raise TypeError("`model` returned nothing; it must return a table or data frame")
    if isinstance(frame, list):
        table = pa.Table.from_pylist(frame)
    elif type(frame).__module__.startswith("pandas"):
        table = pa.Table.from_pandas(frame, preserve_index=any(frame.index.names))
    else:
        table = pa.table(frame.collect() if hasattr(frame, "collect") else frame)
    return table
