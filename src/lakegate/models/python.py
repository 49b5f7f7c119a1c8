"""Models written in Python: Arrow tables in, any Arrow-compatible frame out."""

import re
import sys
import threading
import traceback
import types
from collections.abc import Collection, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

from lakegate.engine import Engine, QueryError, Session, ident, table_name, typed_nulls
from lakegate.engine.types import UNTYPED
from lakegate.errors import LakegateError
from lakegate.models.python_source import normalized_lines
from lakegate.models.tasks import BuildTask, Built, ModelError, Output
from lakegate.project import Model
from lakegate.units import Schema, Table, new_id

_one_at_a_time = threading.Lock()  # A model's author need not think about threads.


class Python:
    needs_spark = False
    sql_dialect: str | None = None

    def inputs(self, model: Model, layers: Collection[str]) -> list[tuple[str, int]]:
        return [(name.lower(), 1) for name in model.options.inputs]

    def normalized_source(self, model: Model) -> list[str]:
        return normalized_lines(model.source)

    def format_1_source(self, model: Model) -> list[str]:
        return [line.rstrip() for line in normalized_lines(model.source) if line.strip()]

    def schema(self, model: Model, session: Session) -> Schema | None:
        return None

    def describe(self, engine: Engine, model: Model, inputs: Sequence[Table]) -> Built:
        return Built()

    def lookback_rows(self, model: Model) -> float | None:
        return None

    def build(self, engine: Engine, tasks: Sequence[BuildTask]) -> Iterator[Built]:
        return engine.map([_PythonBuild(task) for task in tasks])


@dataclass(frozen=True)
class _PythonBuild:
    task: BuildTask

    def run(self, session: Session) -> Built:
        task = self.task
        try:
            for table in task.inputs:
                session.expose(table)
            select = _call_model(session, task.node.model, task.node.inputs)
        except (QueryError, ModelError) as error:
            return Built(error=str(error))
        if select:
            return _keep_untyped(task.store(session, select), session, select)
        if task.splits:
            return Built()
        # An empty unit takes the other partitions' columns, and is checked once they are known.
        return Built((Output(task.partition, session.write(typed_nulls(()), task.node.name), (), None),))


def _keep_untyped(built: Built, session: Session, select: str) -> Built:
    """Mark the columns that hold only nulls as untyped, so that they take other partitions' types."""
    if not built.outputs:
        return built
    untyped = {name for name, sql_type in session.schema(select) if sql_type == UNTYPED}
    schema = tuple((name, UNTYPED if name in untyped else stored) for name, stored in built.outputs[0].schema)
    return Built(tuple(replace(output, schema=schema) for output in built.outputs))


def _call_model(session: Session, model: Model, inputs: tuple[str, ...]) -> str | None:
    """Call the model on the session's tables. Return a SELECT of its result, or None if it has no columns."""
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
        return None
    session.connection.register("_lg_result", result)
    given = dict(column for name in inputs for column in session.schema(f"FROM {table_name(name)}"))
    columns = (
        f"{ident(name)}::{_shared_type(sql_type, given.get(name))} AS {ident(name)}"
        for name, sql_type in session.schema("FROM _lg_result")
    )
    return f"SELECT {', '.join(columns)} FROM _lg_result"


def _shared_type(inferred: str, given: str | None) -> str:
    """Return a type that other partitions will share, in place of one inferred from the values in hand."""
    sql_type = given if given and inferred == UNTYPED else inferred
    return re.sub(r"^DECIMAL\(\d+,", "DECIMAL(38,", sql_type)


def _to_arrow(frame: Any) -> Any:
    import pyarrow as pa

    if frame is None:
        raise TypeError("`model` returned nothing; it must return a table or data frame")
    if isinstance(frame, list):
        # Arrow would take the columns from the first row alone.
        names = dict.fromkeys(name for row in frame for name in row)
        table = pa.table({name: [row.get(name) for row in frame] for name in names})
    elif type(frame).__module__.startswith("pandas"):
        table = pa.Table.from_pandas(frame, preserve_index=any(frame.index.names))
    else:
        table = pa.table(frame.collect() if hasattr(frame, "collect") else frame)
    return table
