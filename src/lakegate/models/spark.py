"""Models that say `engine: spark`.

Executors read the inputs and write the units with the same code as any other task, and Spark does
what lies between. So the cluster needs no connector for the storage, and checks see the same rows.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from lakegate.engine import Engine, Session, cluster, spark_errors
from lakegate.engine.spark import Site, SparkEngine
from lakegate.engine.syntax import BadSql
from lakegate.models import spark_purity, spark_sql
from lakegate.models.spark_inputs import input_frame
from lakegate.models.spark_results import Result
from lakegate.models.tasks import BuildTask, Built, ModelError
from lakegate.project import Model
from lakegate.units import Schema, Table, new_id

_JOBS_AT_ONCE = 8


class SparkSql:
    needs_spark = True
    sql_dialect: str | None = "spark"

    def inputs(self, model: Model, layers: Collection[str]) -> list[tuple[str, int]]:
        spark_purity.require_pure(model.source)
        return sorted(spark_sql.tables(model.source).items())

    def normalized_source(self, model: Model) -> list[str]:
        return spark_sql.words(model.source)

    format_1_source = normalized_source

    def schema(self, model: Model, session: Session) -> Schema | None:
        return None

    def describe(self, engine: Engine, model: Model, inputs: Sequence[Table]) -> Built:
        with _builder(engine) as builder:
            return replace(builder, site=None).query(
                model, inputs, lambda result, _: Built(schema=result.schema)
            )

    def lookback_rows(self, model: Model) -> float | None:
        return None

    def build(self, engine: Engine, tasks: Sequence[BuildTask]) -> Iterator[Built]:
        with _builder(engine) as builder:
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
        return self.query(
            task.node.model, task.inputs, lambda result, session: result.store(session, self.site, task)
        )

    def query(self, model: Model, inputs: Sequence[Table], use: Callable[[Result, Session], Built]) -> Built:
        """Return what `use` makes of the model's result, or the model's fault."""
        prefix = f"lg_{new_id()[:8]}_"
        views = {table.name.lower(): f"{prefix}{index}" for index, table in enumerate(inputs)}
        with spark_errors.explained(self.url), self.engine.session() as session:
            try:
                for table in inputs:
                    frame = input_frame(self.spark, session, self.site, table)
                    frame.createOrReplaceTempView(views[table.name.lower()])
                sql = spark_sql.reading(model.source, views)
                frame = self.spark.sql(sql)
                spark_purity.require_pure_plan(sql, self._explain)
                built = use(Result.of(frame, model.options.partition_by), session)
            except BadSql as error:
                built = Built(error=f"{model.file}:{error.line}: {error}")
            except ModelError as error:
                built = Built(error=f"{model.file}: {error}")
            except Exception as error:
                if not spark_errors.blames_query(error):
                    raise
                text = spark_errors.first_lines(error)
                for name, view in sorted(views.items(), key=lambda pair: -len(pair[1])):
                    text = text.replace(view, name)
                built = Built(error=f"{model.file}: {text}")
            for view in views.values():
                self.spark.catalog.dropTempView(view)
        return built

    def _explain(self, sql: str) -> str:
        try:
            return "\n".join(line for (line,) in self.spark.sql(f"EXPLAIN EXTENDED {sql}").collect())
        except Exception as error:
            if not spark_errors.blames_query(error):
                raise
            return str(error)


@contextmanager
def _builder(engine: Engine) -> Iterator[_Builder]:
    url = engine.spark_url
    assert url, "The graph refuses a Spark model in a project without `spark:`."
    shared = engine if isinstance(engine, SparkEngine) else None
    with nullcontext(shared.spark) if shared else cluster.spark_session(url) as spark:
        yield _Builder(engine, url, spark, shared.site if shared else None)
