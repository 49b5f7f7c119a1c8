"""The one interface to DuckDB SQL, Python and Spark SQL models."""

from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

from lakegate.engine import Engine, Session
from lakegate.models.duckdb_sql import DuckDbSql
from lakegate.models.python import Python
from lakegate.models.tasks import BuildTask, Built
from lakegate.project import Model
from lakegate.units import Schema, Table


class ModelKind(Protocol):
    """All that depends on a model's language and engine."""

    needs_spark: bool
    sql_dialect: str | None
    """SQLGlot's name for it; None if the source is not SQL."""

    def inputs(self, model: Model, layers: Collection[str]) -> list[tuple[str, int]]:
        """Return each table that the model reads, in lower case, with its line. Raises BadSql."""

    def normalized_source(self, model: Model) -> list[str]:
        """Return the source without comments and layout, by rules that no library upgrade changes."""

    def format_1_source(self, model: Model) -> list[str]:
        """Return the normalized source that recipes of catalog format 1 were made from."""

    def schema(self, model: Model, session: Session) -> Schema | None:
        """Return the columns, or None if only a build can tell. `session` holds the inputs, empty."""

    def describe(self, engine: Engine, model: Model, inputs: Sequence[Table]) -> Built:
        """Return the columns that `schema` could not tell, if the engine can. `inputs` have no units."""

    def lookback_rows(self, model: Model) -> float | None:
        """Return how many rows back the model looks, or None if its source does not tell."""

    def build(self, engine: Engine, tasks: Sequence[BuildTask]) -> Iterator[Built]:
        """Yield each task's result, in order. A fault of the model is a result, and is not raised."""


def kind_of(model: Model) -> ModelKind:
    if model.options.engine == "spark":
        from lakegate.models.spark import SparkSql

        return SparkSql()
    return Python() if model.language == "python" else DuckDbSql()
