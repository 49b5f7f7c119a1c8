"""Tasks that build a model's units and check them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lakegate.checks import BATCH, audit
from lakegate.engine import QueryError, Session, ident, literal
from lakegate.engine.types import cast_to, storable_select
from lakegate.models.node import Node
from lakegate.models.partitions import partition_name
from lakegate.models.windows import Window
from lakegate.project import Check
from lakegate.units import Audit, DataFile, Schema, Table, new_id


class ModelError(Exception):
    """A model could not be built."""


@dataclass(frozen=True, slots=True)
class Output:
    partition: str | None
    file: DataFile
    schema: Schema
    audit: Audit | None
    """None if it has yet to be checked."""
    id: str = field(default_factory=new_id)
    """Of the unit that it becomes."""


@dataclass(frozen=True, slots=True)
class Built:
    outputs: tuple[Output, ...] = ()
    error: str | None = None
    schema: Schema = ()
    """The result's columns, where it has no outputs to show them."""


@dataclass(frozen=True)
class BuildTask:
    """One window of a model to build. The model's kind computes the rows, and hands them to `store`."""

    node: Node
    inputs: tuple[Table, ...]
    checks: tuple[Check, ...]
    partition: str | None
    splits: bool
    """No input is partitioned like the model, so this one build yields all its partitions."""
    schema: Schema | None
    """The columns to store, if binding the model has told them."""

    @classmethod
    def of(
        cls, node: Node, window: Window, checks: tuple[Check, ...] = (), schema: Schema | None = None
    ) -> "BuildTask":
        splits = bool(node.model.options.partition_by) and not window.sliced
        return cls(node, window.inputs, checks, window.partition, splits, schema)

    def store(self, session: Session, given: str) -> Built:
        """Write the model's rows as units, and check them."""
        try:
            select, schema = (
                (cast_to(self.schema, given), self.schema) if self.schema else storable_select(session, given)
            )
            written = self._write(session, select, schema)
        except (QueryError, ModelError) as error:
            return Built(error=str(error))
        if not written:
            return Built(schema=schema)
        return Built(tuple(self._checked(session, partition, file, schema) for partition, file in written))

    def _write(self, session: Session, select: str, schema: Schema) -> list[tuple[str | None, DataFile]]:
        column = self.node.model.options.partition_by
        if not column:
            return [(None, session.write(select, self.node.name, schema))]
        kind = next((kind for name, kind in schema if name.lower() == column.lower()), None)
        if kind is None:
            raise ModelError(f"{self.node.model.file}: the result has no column `{column}` to partition by")
        if self.splits:
            return list(write_partitions(session, select, column, kind, self.node.name).items())
        rows = f"FROM ({select}) WHERE {in_partition(column, kind, self.partition)}"
        return [(self.partition, session.write(rows, self.node.name, schema))]

    def _checked(self, session: Session, partition: str | None, file: DataFile, schema: Schema) -> Output:
        if not self.checks:
            return Output(partition, file, schema, None)
        rows = session.stack([(file, schema)], schema)
        return Output(partition, file, schema, _audit(session, rows, self.checks, False))


@dataclass(frozen=True)
class AuditTask:
    """Check rows that are already stored, with other tables in view."""

    batch: Table
    checks: tuple[Check, ...]
    is_feed: bool
    tables: tuple[Table, ...] = ()
    where: str = "true"

    def run(self, session: Session) -> Audit:
        for table in self.tables:
            session.expose(table)
        rows = f"FROM ({session.scan(self.batch)}) WHERE {self.where}"
        return _audit(session, rows, self.checks, self.is_feed)


def in_partition(column: str, kind: str, partition: str | None) -> str:
    if partition is None:
        return f"{ident(column)} IS NULL"
    return f"{ident(column)} = {literal(partition)}::{kind}"


def write_partitions(
    session: Session, select: str, column: str, kind: str, dataset: str
) -> dict[str | None, DataFile]:
    # Sorted, so that reading one partition back skips the row groups of the others.
    session.rows(f"CREATE OR REPLACE TABLE _lg_split AS FROM ({select}) ORDER BY {ident(column)}")
    values = session.rows(f"SELECT {ident(column)}::VARCHAR FROM _lg_split GROUP BY {ident(column)}")
    return {
        partition_name(value, kind): session.write(
            f"FROM _lg_split WHERE {in_partition(column, kind, value)}", dataset
        )
        for (value,) in values
    }


def _audit(session: Session, rows: str, checks: Sequence[Check], is_feed: bool) -> Audit:
    session.rows(f"CREATE OR REPLACE VIEW {BATCH} AS {rows}")
    return audit(session, checks, is_feed=is_feed)
