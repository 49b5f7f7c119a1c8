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

_STRAY_ROW = "_lg_stray_row"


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
    sliced: tuple[Table, ...]
    """Those of the inputs that are partitioned like the model."""
    checks: tuple[Check, ...]
    partition: str | None
    schema: Schema | None
    """The columns to store, if binding the model has told them."""

    @classmethod
    def of(
        cls, node: Node, window: Window, checks: tuple[Check, ...] = (), schema: Schema | None = None
    ) -> "BuildTask":
        return cls(node, window.inputs, window.sliced, checks, window.partition, schema)

    @property
    def splits(self) -> bool:
        """Whether this one build yields all the model's partitions."""
        return bool(self.node.model.options.partition_by) and not self.sliced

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
        is_own = in_partition(column, kind, self.partition)
        if not self.node.model.options.lookback:
            try:  # As a rule every row is, which costs nothing to prove on the way.
                rows = f"FROM ({select}) WHERE CASE WHEN {is_own} THEN true ELSE error('{_STRAY_ROW}') END"
                return [(self.partition, session.write(rows, self.node.name, schema))]
            except QueryError as error:
                if _STRAY_ROW not in str(error):
                    raise
            self._refuse_lost_rows(session, select, column, is_own)
        file = session.write(f"FROM ({select}) WHERE {is_own}", self.node.name, schema)
        if self.node.model.options.lookback and self.schema and self.partition is not None and not file.rows:
            # Its input may have gone to an earlier partition. Later ones look back, and so lose nothing.
            for table in self.sliced:
                session.expose(table.only([self.partition]))
            is_earlier = f"{ident(column)} < {literal(self.partition)}::{kind}"
            self._refuse_lost_rows(session, select, column, f"({is_earlier}) IS NOT TRUE")
        return [(self.partition, file)]

    def _refuse_lost_rows(self, session: Session, select: str, column: str, is_kept: str) -> None:
        """Raise if this partition's input gives rows to another, whose own build would never see them.

        Rows that come with no such input, as from a calendar, are no loss. Only SQL can be asked for those
        again; of any other model it is enough that it gives this partition some.
        """
        session.rows(f"CREATE OR REPLACE TABLE _lg_strays AS FROM ({select}) WHERE ({is_kept}) IS NOT TRUE")
        emptied = self.sliced if self.schema else ()  # Only the engine's own SQL has a schema beforehand.
        for table in emptied:
            session.expose(table.only(()))
        test = f"EXCEPT FROM ({select})" if emptied else f"WHERE NOT EXISTS (FROM ({select}) WHERE {is_kept})"
        lost = f"FROM _lg_strays {test}"
        (other,) = session.row(f"SELECT min(coalesce({ident(column)}::VARCHAR, 'NULL')) FROM ({lost})")
        for table in emptied:
            session.expose(table)
        if other is not None:
            raise ModelError(
                f"{self.node.model.file}: the input for {column} {self.partition} gives rows for {other}, "
                "which would be lost. Give the result's column another name, and partition by that"
            )

    def _checked(self, session: Session, partition: str | None, file: DataFile, schema: Schema) -> Output:
        if not self.checks:
            return Output(partition, file, schema, None)
        rows = session.stack([(file, schema)], schema)
        return Output(partition, file, schema, _audit(session, rows, self.checks, False))


@dataclass(frozen=True)
class AuditTask:
    """Check rows that are already stored, with other tables in view."""

    rows: Table
    checks: tuple[Check, ...]
    is_feed: bool
    tables: tuple[Table, ...] = ()
    where: str = "true"

    def run(self, session: Session) -> Audit:
        for table in self.tables:
            session.expose(table)
        rows = f"FROM ({session.scan(self.rows)}) WHERE {self.where}"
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
