"""Models written in DuckDB's SQL."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import duckdb

from lakegate.engine import Engine, QueryError, Session, syntax
from lakegate.engine.types import storable_type
from lakegate.models.lookback import lookback_rows
from lakegate.models.tasks import BuildTask, Built
from lakegate.project import Model
from lakegate.units import Schema, Table

_SMALL_INPUT_ROWS = 20_000
_FEWEST_GROUPS, _MOST_IN_GROUP = 16, 32


class DuckDbSql:
    needs_spark = False
    sql_dialect: str | None = "duckdb"

    def inputs(self, model: Model, layers: Collection[str]) -> list[tuple[str, int]]:
        syntax.require_pure(model.source)
        if not _is_dynamic_pivot(model):
            return sorted(syntax.tables(model.source).items())
        named = syntax.dotted_names(model.source)
        return sorted((name, line) for name, line in named.items() if name.partition(".")[0] in layers)

    def normalized_source(self, model: Model) -> list[str]:
        source = syntax.bare(model.source)
        return [source[token.start : token.end] for token in syntax.tokens(source)]

    format_1_source = normalized_source

    def schema(self, model: Model, session: Session) -> Schema | None:
        sql = syntax.bare(model.source)
        try:
            if _is_dynamic_pivot(model):
                session.rows(sql)
                return None
            columns = session.rows(f"DESCRIBE {sql}")
        except QueryError as error:
            if _is_dynamic_pivot(model) and "SELECT list is empty" in str(error):
                return None  # With no rows there is nothing to make columns of.
            line = re.search(r"\nLINE (\d+):", str(error.original))
            raise model.error(explain(error), int(line[1]) if line else 1) from None
        names = [name.lower() for name, *_ in columns]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise model.error(f"the result has two columns named `{repeated}`; rename one")
        return tuple((name, storable_type(sql_type)) for name, sql_type, *_ in columns)

    def describe(self, engine: Engine, model: Model, inputs: Sequence[Table]) -> Built:
        return Built()

    def lookback_rows(self, model: Model) -> float | None:
        return lookback_rows(syntax.parse(model.source), model.options.partition_by or "")

    def build(self, engine: Engine, tasks: Sequence[BuildTask]) -> Iterator[Built]:
        size = _builds_per_session(tasks)
        groups = [_SqlBuild(tuple(tasks[start : start + size])) for start in range(0, len(tasks), size)]
        return chain.from_iterable(engine.map(groups))


def _builds_per_session(tasks: Sequence[BuildTask]) -> int:
    """Opening a session takes as long as a small build. But there must be groups enough for every core."""
    rows = (sum(unit.file.rows for table in task.inputs for unit in table.units) for task in tasks)
    size = min(len(tasks) // _FEWEST_GROUPS, _MOST_IN_GROUP)
    return size if size and max(rows) <= _SMALL_INPUT_ROWS else 1


@dataclass(frozen=True)
class _SqlBuild:
    tasks: tuple[BuildTask, ...]

    def run(self, session: Session) -> list[Built]:
        return [_build(session, task) for task in self.tasks]


def _build(session: Session, task: BuildTask) -> Built:
    model = task.node.model
    select = syntax.bare(model.source)
    try:
        for table in task.inputs:
            session.expose(table)
        if _is_dynamic_pivot(model):
            session.rows(f"CREATE OR REPLACE TABLE _lg_pivoted AS FROM ({select})")
            select = "FROM _lg_pivoted"
    except QueryError as error:
        return Built(error=str(error))
    return task.store(session, select)


def _is_dynamic_pivot(model: Model) -> bool:
    """Whether the model is a PIVOT whose columns come from the data, so that it must run to have any."""
    return syntax.parse(model.source) is None


def explain(error: QueryError) -> str:
    """Return why DuckDB refused SQL that a user wrote, with advice for the common mistakes."""
    if isinstance(error.original, duckdb.PermissionException):
        return "this reads something outside the lake, so its lineage would be incomplete; make that a feed"
    if "Referenced column" in str(error) or "does not have a column" in str(error):
        return f"{error}. If a feed brings this column, declare it under the feed's `columns`."
    if "Table with name" in str(error):
        return f"{str(error).partition('!')[0]}. Name a table as layer.table, such as refined.orders."
    return str(error)
