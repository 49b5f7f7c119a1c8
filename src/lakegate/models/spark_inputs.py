"""Handing a table to Spark, which lacks some of DuckDB's types."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from lakegate.engine import Session, cluster, ident, typed_nulls
from lakegate.engine.spark import Site, numbered, numbers
from lakegate.engine.types import replace_types, type_id, type_ids
from lakegate.models.spark_sql import backquoted
from lakegate.units import Table, Unit

_ROWS_AT_ONCE = 8_192
_WIDER = {
    "utinyint": "SMALLINT",
    "usmallint": "INTEGER",
    "uinteger": "BIGINT",
    "ubigint": "DECIMAL(20,0)",
    "variant": "JSON",
}
_COARSER = {"timestamp_ns": "TIMESTAMP", "timestamptz_ns": "TIMESTAMPTZ", "time_ns": "TIME"}
_FOREIGN = {"interval", "union", "time with time zone"}


@dataclass(frozen=True)
class _Column:
    """An input's column, in DuckDB's SQL."""

    value: str
    is_lost: str | None = None
    """True of a row whose value Spark cannot hold."""
    loss: str = ""
    """What such a value is, in words."""
    is_duration: bool = False
    """`value` counts its microseconds."""


def input_frame(spark: Any, session: Session, site: Site | None, table: Table) -> Any:
    """Return the table as a frame. Executors read it; without a `site`, this process does.

    A value that Spark cannot hold raises an error only in a query that uses its column.
    """
    columns = [_column(name, sql_type) for name, sql_type in table.shape.schema]
    select = ", ".join(
        [f"{column.value} AS value{index}" for index, column in enumerate(columns)]
        + [f"{column.is_lost} AS lost{index}" for index, column in enumerate(columns) if column.is_lost]
    )
    schema = _spark_schema(session, f"SELECT {select} FROM ({typed_nulls(table.shape.schema)})", columns)
    if site:
        slices = _slices(table)
        reader = _Reader(site, slices, select, cluster.arrow_schema(schema))
        frame = cluster.on_executors(numbered(spark, len(slices)), reader, schema)
    else:
        rows = session.arrow(f"SELECT {select} FROM ({session.scan(table)})")
        frame = spark.createDataFrame(rows.cast(cluster.arrow_schema(schema)), schema)
        # Spark would work out every column of rows that it holds, and skip the plan if there are none.
        frame = cluster.on_executors(frame, iter, schema)
    named = []
    for index, ((name, _), column) in enumerate(zip(table.shape.schema, columns, strict=True)):
        value = f"value{index}"
        if column.is_lost:
            problem = (
                f"Spark cannot hold `{name}` of {table.name}, which has {column.loss}. "
                "Leave the column out, or cast it in a DuckDB model first."
            )
            text = f"cast(x'{problem.encode().hex()}' as string)"  # How to escape quotes is a setting.
            value = f"if(lost{index}, raise_error({text}), {value})"
        named.append(f"{value} AS {backquoted(name)}")
    # As SQL, since PySpark's functions work only on the kind of session that is the process's default.
    return frame.selectExpr(*named)


def _column(name: str, sql_type: str) -> _Column:
    given, families = ident(name), type_ids(sql_type)
    if type_id(sql_type) == "interval":
        has_months = f"(year({given}) <> 0 OR month({given}) <> 0)"
        microseconds = f"CASE WHEN NOT {has_months} THEN epoch_us({given}) END"
        return _Column(microseconds, has_months, "an interval of months", is_duration=True)
    if families & _FOREIGN:
        return _Column("NULL::VARCHAR", "true", f"the type {sql_type}")
    value = f"{given}::{replace_types(sql_type, _WIDER | _COARSER)}"
    if families.isdisjoint(_COARSER):
        return _Column(value)
    return _Column(value, f"{value}::{sql_type} IS DISTINCT FROM {given}", "a time finer than a microsecond")


def _spark_schema(session: Session, select: str, columns: Sequence[_Column]) -> Any:
    from pyspark.sql.pandas.types import from_arrow_schema
    from pyspark.sql.types import DayTimeIntervalType

    schema = from_arrow_schema(session.arrow(select).schema, prefer_timestamp_ntz=True)
    for field, column in zip(schema, columns, strict=False):
        if column.is_duration:
            field.dataType = DayTimeIntervalType()
    return schema


def _slices(table: Table) -> list[Table]:
    """Split a table into parts to read apart. A `changes` unit stays with the rows that it overrides."""
    if any(unit.kind == "changes" for unit in table.units):
        return [table.only([partition]) for partition in table.partitions]
    by_file: dict[object, list[Unit]] = {}
    for unit in table.units:
        if unit.file.rows:  # The units of one pack stay together, so that it is fetched once.
            by_file.setdefault(unit.file.stored if unit.file.packed else unit.id, []).append(unit)
    return [Table(table.name, table.shape, tuple(units)) for units in by_file.values()]


@dataclass(frozen=True)
class _Reader:
    site: Site
    slices: Sequence[Table]
    select: str
    schema: Any

    def __call__(self, batches: Iterator[Any]) -> Iterator[Any]:
        for index in numbers(batches):
            with self.site.session() as session:
                select = f"SELECT {self.select} FROM ({session.scan(self.slices[index])})"
                session.rows("SET arrow_large_buffer_size = true")  # Or a batch's text must be under 2 GB.
                rows: Any = session.connection.sql(select).to_arrow_reader(_ROWS_AT_ONCE)
                with rows:
                    for batch in rows:
                        yield from (part.cast(self.schema) for part in _small_parts(batch))


def _small_parts(batch: Any) -> Iterator[Any]:
    """Yield the batch in parts that fit in the JVM's memory, however wide its rows are."""
    import pyarrow as pa

    if batch.nbytes <= cluster.BATCH_BYTES or batch.num_rows == 1:
        yield pa.concat_batches([batch])  # A copy, since a slice keeps the offsets of the whole.
        return
    half = batch.num_rows // 2
    yield from _small_parts(batch.slice(0, half))
    yield from _small_parts(batch.slice(half))
