"""Storing a Spark frame's rows as a model's units, in DuckDB's types."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from lakegate.engine import Session, cluster, ident
from lakegate.engine.scan import read_parquet
from lakegate.engine.spark import Site
from lakegate.engine.types import storable_type
from lakegate.models.spark_sql import backquoted
from lakegate.models.tasks import BuildTask, Built, ModelError
from lakegate.units import Schema

_SPAN = "cast({0} as interval day to second)"
_SPAN_AS_TEXT = " || ".join(
    f"extract({unit} from {_SPAN}) || ' {unit}s '" for unit in ("day", "hour", "minute", "second")
)
# By the name of Spark's type: DuckDB's, and the Spark SQL for a value that DuckDB casts to it.
# Intervals and variants travel as text, since Parquet would keep only their bare numbers and bytes.
_SCALARS = {
    "boolean": ("BOOLEAN", "{0}"),
    "byte": ("TINYINT", "{0}"),
    "short": ("SMALLINT", "{0}"),
    "integer": ("INTEGER", "{0}"),
    "long": ("BIGINT", "{0}"),
    "float": ("FLOAT", "{0}"),
    "double": ("DOUBLE", "{0}"),
    "string": ("VARCHAR", "{0}"),
    "binary": ("BLOB", "{0}"),
    "date": ("DATE", "{0}"),
    "timestamp": ("TIMESTAMPTZ", "{0}"),
    "timestamp_ntz": ("TIMESTAMP", "{0}"),
    "time": ("TIME", "cast({0} as string)"),
    "char": ("VARCHAR", "cast({0} as string)"),
    "varchar": ("VARCHAR", "cast({0} as string)"),
    "void": ("VARCHAR", "cast({0} as string)"),
    "variant": ("JSON", "to_json({0})"),
    "interval": ("INTERVAL", "cast({0} as string)"),
    "daytimeinterval": ("INTERVAL", _SPAN_AS_TEXT),
    "yearmonthinterval": ("INTERVAL", "cast(cast({0} as interval month) as bigint) || ' months'"),
}


@dataclass(frozen=True)
class Result:
    frame: Any
    """Its columns are named by position, since Spark reads a dot in a name as a path."""
    schema: Schema
    """The true names, and the types to cast to."""

    @classmethod
    def of(cls, frame: Any, partition_by: str | None) -> "Result":
        """Raises ModelError if the frame cannot be stored as a table that is so partitioned."""
        if partition_by and partition_by.lower() not in map(str.lower, frame.columns):
            raise ModelError(f"the result has no column `{partition_by}` to partition by")
        if repeated := _repeated(frame.columns):
            raise ModelError(f"the result has two columns named `{repeated}`")
        values, schema = [], []
        for index, field in enumerate(frame.schema):
            try:
                sql_type, value = _convert(field.dataType, f"value{index}")
            except ModelError as error:
                raise ModelError(f"the column `{field.name}` cannot be stored: {error}") from None
            values.append(f"{value} AS value{index}")
            schema.append((field.name, storable_type(sql_type)))
        numbered = frame.toDF(*(f"value{index}" for index in range(len(values))))
        return cls(numbered.selectExpr(*values), tuple(schema))

    def store(self, session: Session, site: Site | None, task: BuildTask) -> Built:
        """Write the rows as units, and check them. Executors do it; without a `site`, this process does."""
        if site:
            # A unit is one file, so all of a partition's rows must meet on one executor.
            names = [name.lower() for name, _ in self.schema]
            column = (task.node.model.options.partition_by or "").lower()
            gathered = self.frame.repartition(self.frame[names.index(column)] if task.splits else 1)
            writer = _Writer(site, task, self.schema)
            if parts := cluster.unpack(cluster.on_executors(gathered, writer, "value binary")):
                outputs = tuple(output for part in parts for output in part.outputs)
                return next((part for part in parts if part.error), Built(outputs))
        rows = cluster.arrow_schema(self.frame.schema).empty_table() if site else self.frame.toArrow()
        return _store_batches(session, task, self.schema, rows.schema, iter(rows.to_batches()))


def _convert(data_type: Any, value: str) -> tuple[str, str]:
    """Return DuckDB's type for a Spark value, and the Spark SQL to send it as. Raises ModelError."""
    kind = data_type.typeName()
    if kind == "decimal":
        return f"DECIMAL({data_type.precision},{data_type.scale})", value
    if kind == "array":
        item_type, item = _convert(data_type.elementType, "item")
        return f"{item_type}[]", value if item == "item" else f"transform({value}, item -> {item})"
    if kind == "map":
        key_type, key = _convert(data_type.keyType, "key")
        item_type, item = _convert(data_type.valueType, "item")
        if (key, item) != ("key", "item"):
            value = f"transform_values(transform_keys({value}, (key, item) -> {key}), (key, item) -> {item})"
        return f"MAP({key_type}, {item_type})", value
    if kind == "struct":
        return _convert_struct(data_type, value)
    if kind not in _SCALARS:
        raise ModelError(f"a table has no type for {data_type.simpleString()}; convert it to text or binary")
    sql_type, template = _SCALARS[kind]
    return sql_type, template.format(value)


def _convert_struct(data_type: Any, value: str) -> tuple[str, str]:
    names = data_type.fieldNames()
    if not names or not all(names) or _repeated(names):
        raise ModelError("a struct needs at least one field, and a different name for each")
    quoted = [backquoted(name) for name in names]
    given = [f"{value}.{name}" for name in quoted]
    types, sent = zip(*map(_convert, (field.dataType for field in data_type), given), strict=True)
    if list(sent) != given:
        fields = ", ".join(f"{field} AS {name}" for field, name in zip(sent, quoted, strict=True))
        value = f"CASE WHEN {value} IS NOT NULL THEN struct({fields}) END"
    members = ", ".join(f"{ident(name)} {sql_type}" for name, sql_type in zip(names, types, strict=True))
    return f"STRUCT({members})", value


def _repeated(names: list[str]) -> str | None:
    lowered = [name.lower() for name in names]
    return next((name for name in lowered if lowered.count(name) > 1), None)


@dataclass(frozen=True)
class _Writer:
    site: Site
    task: BuildTask
    schema: Schema

    def __call__(self, batches: Iterator[Any]) -> Iterator[Any]:
        if (first := next(batches, None)) is not None:
            with self.site.session() as session:
                built = _store_batches(session, self.task, self.schema, first.schema, chain([first], batches))
                yield from cluster.pack([built])


def _store_batches(
    session: Session, task: BuildTask, schema: Schema, arrow_schema: Any, batches: Iterator[Any]
) -> Built:
    import pyarrow.parquet as pq

    path = session.scratch_path(".parquet")  # On disk, since a partition need not fit in memory.
    with pq.ParquetWriter(path, arrow_schema) as spool:
        for batch in batches:
            spool.write_batch(batch)
    columns = (f"value{index}::{sql_type} AS {ident(name)}" for index, (name, sql_type) in enumerate(schema))
    return task.store(session, f"SELECT {', '.join(columns)} FROM {read_parquet([path])}")
