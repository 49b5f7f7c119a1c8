"""Models that say `engine: spark`.

Executors read the inputs and write the units with the same code as any other task, and Spark does
what lies between. So the cluster needs no connector for the storage, and checks see the same rows.
"""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import Any

from lakegate.engine import Engine, Session, cluster, typed_nulls
from lakegate.engine.scan import read_parquet
from lakegate.engine.spark import Site, SparkEngine, numbered, numbers
from lakegate.models import spark_sql
from lakegate.models.tasks import BuildTask, Built
from lakegate.project import Model
from lakegate.units import Schema, Table, new_id

_JOBS_AT_ONCE = 8
_BATCH_ROWS = 65_536
# The SQLSTATE classes that blame the query or its data: unsupported, cardinality, data, syntax, raised.
_MODEL_FAULTS = ("0A", "21", "22", "42", "P0")


class SparkSql:
    needs_spark = True
    sql_dialect: str | None = "spark"

    def inputs(self, model: Model, layers: Collection[str]) -> list[tuple[str, int]]:
        return sorted(spark_sql.tables(model.source).items())

    def normalized_source(self, model: Model) -> list[str]:
        return spark_sql.words(model.source)

    format_1_source = normalized_source

    def schema(self, model: Model, session: Session) -> Schema | None:
        return None

    def lookback_rows(self, model: Model) -> float | None:
        return None

    def build(self, engine: Engine, tasks: Sequence[BuildTask]) -> Iterator[Built]:
        url = engine.spark_url
        assert url, "The graph refuses a Spark model in a project without `spark:`."
        shared = engine if isinstance(engine, SparkEngine) else None
        with nullcontext(shared.spark) if shared else cluster.spark_session(url) as spark:
            builder = _Builder(engine, url, spark, shared.site if shared else None)
            pool = ThreadPoolExecutor(_JOBS_AT_ONCE, thread_name_prefix="lakegate")
            try:
                yield from pool.map(builder.build, tasks)
            finally:
                pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class _Builder:
    engine: Engine
    url: str
    spark: Any
    site: Site | None
    """None in scratch space, which executors cannot see: rows then travel through the driver."""

    def build(self, task: BuildTask) -> Built:
        from pyspark.errors import PySparkException, PySparkTypeError, PythonException

        prefix = f"lg_{new_id()[:8]}_"
        views = {table.name.lower(): f"{prefix}{index}" for index, table in enumerate(task.inputs)}
        with cluster.explained(self.url):
            try:
                for table in task.inputs:
                    self._frame(table).createOrReplaceTempView(views[table.name.lower()])
                built = self._store(task, self.spark.sql(spark_sql.reading(task.node.model.source, views)))
            except PySparkException as error:
                is_models = (error.getSqlState() or "").startswith(_MODEL_FAULTS)
                if isinstance(error, PythonException) or not (
                    is_models or isinstance(error, PySparkTypeError)
                ):
                    raise
                text = cluster.first_lines(error)
                for name, view in sorted(views.items(), key=lambda pair: -len(pair[1])):
                    text = text.replace(view, name)
                built = Built(error=f"{task.node.model.file}: {text}")
            for view in views.values():
                self.spark.catalog.dropTempView(view)
        return built

    def _frame(self, table: Table) -> Any:
        from pyspark.sql.pandas.types import from_arrow_schema

        with self.engine.session() as session:
            if not self.site:
                rows = session.arrow(session.scan(table))
                return self.spark.createDataFrame(
                    rows, from_arrow_schema(rows.schema, prefer_timestamp_ntz=True)
                )
            schema = from_arrow_schema(
                session.arrow(typed_nulls(table.shape.schema)).schema, prefer_timestamp_ntz=True
            )
        slices = _slices(table)
        reader = _Reader(self.site, slices, _arrow(schema))
        return cluster.on_executors(numbered(self.spark, len(slices)), reader, schema)

    def _store(self, task: BuildTask, result: Any) -> Built:
        names = [name.lower() for name in result.columns]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            return Built(error=f"{task.node.model.file}: the result has two columns named `{repeated}`")
        schema = _arrow(result.schema)
        if self.site:
            # A unit is one file, so all of a partition's rows must meet on one executor.
            column = (task.node.model.options.partition_by or "").lower()
            is_spread = task.splits and column in names
            gathered = result.repartition(result[names.index(column)] if is_spread else 1)
            parts = cluster.unpack(cluster.on_executors(gathered, _Writer(self.site, task), "value binary"))
            if parts:
                outputs = tuple(output for part in parts for output in part.outputs)
                return next((part for part in parts if part.error), Built(outputs))
        with self.engine.session() as session:
            rows = schema.empty_table() if self.site else result.toArrow()
            return _store_batches(session, task, rows.schema, iter(rows.to_batches()))


@dataclass(frozen=True)
class _Reader:
    site: Site
    slices: Sequence[Table]
    schema: Any

    def __call__(self, batches: Iterator[Any]) -> Iterator[Any]:
        for index in numbers(batches):
            with self.site.session() as session:
                select = session.scan(self.slices[index])
                rows: Any = session.connection.execute(select).to_arrow_reader(_BATCH_ROWS)
                with rows:
                    yield from (batch.cast(self.schema) for batch in rows)


@dataclass(frozen=True)
class _Writer:
    site: Site
    task: BuildTask

    def __call__(self, batches: Iterator[Any]) -> Iterator[Any]:
        if (first := next(batches, None)) is not None:
            with self.site.session() as session:
                yield from cluster.pack(
                    [_store_batches(session, self.task, first.schema, chain([first], batches))]
                )


def _store_batches(session: Session, task: BuildTask, schema: Any, batches: Iterator[Any]) -> Built:
    import pyarrow.parquet as pq

    path = session.scratch_path(".parquet")  # On disk, since a partition need not fit in memory.
    with pq.ParquetWriter(path, schema) as spool:
        for batch in batches:
            spool.write_batch(batch)
    return task.store(session, f"FROM {read_parquet([path])}")


def _slices(table: Table) -> list[Table]:
    """Split a table into parts to read apart. A `changes` unit stays with the rows that it overrides."""
    if any(unit.kind == "changes" for unit in table.units):
        return [table.only([partition]) for partition in table.partitions]
    return [Table(table.name, table.shape, (unit,)) for unit in table.units if unit.file.rows]


def _arrow(schema: Any) -> Any:
    from pyspark.sql.pandas.types import to_arrow_schema

    return to_arrow_schema(schema, timezone="UTC")
