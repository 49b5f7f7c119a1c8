"""The task that brings a merge or history table up to date: a checkpoint, or changes on top of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from lakegate.engine import Session, ident, idents, literal, same_key
from lakegate.engine.scan import DELETED
from lakegate.models.fold import RANK, TIME, delivery_time, fold, history_columns
from lakegate.models.partitions import partition_name
from lakegate.models.tasks import in_partition, write_partitions
from lakegate.units import Batch, DataFile, Layout, Schema, Table, Unit, new_id

# Changes are merged on every read, so a partition is rewritten once they stop being small beside it.
SMALL_ROWS = 10_000
MOST_CHANGED = 0.25
MOST_LAYERS = 64


@dataclass(frozen=True, slots=True)
class Layer:
    partition: str | None
    kind: Literal["checkpoint", "changes"]
    file: DataFile
    id: str = field(default_factory=new_id)
    """Of the unit that it becomes."""


@dataclass(frozen=True)
class FoldTask:
    layout: Layout
    table: Table
    """The state to build on, in the shape it is to have. Without units, `added` is every batch."""
    added: tuple[Batch, ...]
    history: tuple[Batch, ...] = ()
    """Every batch in order, when `added` cannot simply be applied to the state."""

    def run(self, session: Session) -> tuple[Layer, ...]:
        if self.table.units:
            return self._step(session)
        rows = self._rows(session, self.added)
        is_one_merge = self.layout.mode == "merge" and len(self.added) == 1
        if is_one_merge and not (self.layout.version_by or self.layout.delete_when):
            state = f"SELECT {idents(self._columns)} FROM ({rows})"  # The gate has made its keys unique.
        else:
            state = self._fold(session, rows, self.added)
        column, name = self.layout.partition_by, self.table.name
        if not column:
            return (Layer(None, "checkpoint", session.write(state, name)),)
        files = write_partitions(session, state, column, self.table.shape.partition_type, name)
        return tuple(Layer(partition, "checkpoint", file) for partition, file in files.items())

    def rebuild(self, session: Session, unit: Unit, beneath: Sequence[Batch]) -> DataFile:
        """Write a unit's rows again. It covers the `added` batches, and the layer below it `beneath`."""
        old, new = (
            f"FROM ({self._fold(session, self._rows(session, batches), batches)}) "
            f"WHERE {self._in_partition(unit.partition)}"
            for batches in (beneath, self.added)
        )
        if unit.kind == "checkpoint":
            return session.write(new, unit.dataset)
        session.rows(f"CREATE TABLE _lg_old AS {old}")
        self._find_changes(session, new)
        return session.write("FROM _lg_changes", unit.dataset)

    @property
    def _key(self) -> list[str]:
        return list(dict.fromkeys([*self.layout.key, *filter(None, [self.layout.partition_by])]))

    @property
    def _schema(self) -> Schema:
        return tuple(
            column for column in self.table.shape.schema if column not in history_columns(self.layout)
        )

    @property
    def _columns(self) -> list[str]:
        return [name for name, _ in self._schema]

    def _step(self, session: Session) -> tuple[Layer, ...]:
        layout = self.layout
        added = self._rows(session, self.added)
        session.rows(f"CREATE TABLE _lg_old AS {self._touched(session.scan(self.table), added)}")
        if self.history:
            new = self._fold(session, self._touched(self._rows(session, self.history), added), self.history)
        elif layout.mode == "merge":
            state = f"SELECT *, 0 AS {RANK}, NULL AS {TIME} FROM _lg_old"
            new = self._fold(session, f"{state} UNION ALL {added}", self.added)
        else:
            state = f"SELECT {idents(self._columns)}, 0 AS {RANK}, _valid_from AS {TIME} FROM _lg_old"
            opened = self._fold(session, f"{state} WHERE _valid_to IS NULL UNION ALL {added}", self.added)
            new = f"FROM _lg_old WHERE _valid_to IS NOT NULL UNION ALL FROM ({opened})"
        self._find_changes(session, new)
        if layout.partition_by:
            counts = session.rows(
                f"SELECT {ident(layout.partition_by)}::VARCHAR, count(*) FROM _lg_changes GROUP BY 1"
            )
        else:  # Even with no change there is a layer, so that lineage has the batch.
            counts = session.rows("SELECT NULL, count(*) FROM _lg_changes")
        kind = self.table.shape.partition_type
        return tuple(self._layer(session, partition_name(value, kind), count) for value, count in counts)

    def _find_changes(self, session: Session, new: str) -> None:
        """Fill `_lg_changes` with what turns `_lg_old` into the rows of `new`."""
        key = self._key
        session.rows(f"""
            CREATE TABLE _lg_new AS {new};
            CREATE TABLE _lg_keys AS SELECT DISTINCT {idents(key)}
                FROM ((FROM _lg_old EXCEPT FROM _lg_new) UNION ALL (FROM _lg_new EXCEPT FROM _lg_old));
            CREATE TABLE _lg_changes AS
                SELECT *, false AS {DELETED} FROM _lg_new n SEMI JOIN _lg_keys k ON {same_key(key, "n", "k")}
                UNION ALL BY NAME
                SELECT *, true AS {DELETED} FROM _lg_keys k
                ANTI JOIN _lg_new n ON {same_key(key, "n", "k")}""")

    def _in_partition(self, partition: str | None) -> str:
        column = self.layout.partition_by
        return in_partition(column, self.table.shape.partition_type, partition) if column else "true"

    def _layer(self, session: Session, partition: str | None, changed: int) -> Layer:
        present = self.table.only([partition])
        changes = f"FROM _lg_changes WHERE {self._in_partition(partition)}"
        base = sum(unit.file.rows for unit in present.units if unit.kind == "checkpoint")
        changed += sum(unit.file.rows for unit in present.units if unit.kind == "changes")
        if base >= SMALL_ROWS and changed <= base * MOST_CHANGED and len(present.units) <= MOST_LAYERS:
            return Layer(partition, "changes", session.write(changes, self.table.name))
        state = f"""
            FROM ({session.scan(present)}) o ANTI JOIN ({changes}) c ON {same_key(self._key, "o", "c")}
            UNION ALL SELECT * EXCLUDE ({DELETED}) FROM ({changes}) WHERE NOT {DELETED}"""
        return Layer(partition, "checkpoint", session.write(state, self.table.name))

    def _touched(self, rows: str, added: str) -> str:
        """Those of `rows` whose key the added batches can affect."""
        if self.layout.snapshot and self.layout.sender_column in self.layout.key:
            senders = ", ".join({literal(batch.sender) for batch in self.added})
            return f"FROM ({rows}) WHERE {ident(self.layout.sender_column or '')} IN ({senders})"
        if self.layout.snapshot:
            return rows
        return f"SELECT r.* FROM ({rows}) r SEMI JOIN ({added}) a ON {same_key(self.layout.key, 'r', 'a')}"

    def _fold(self, session: Session, rows: str, batches: Sequence[Batch]) -> str:
        key = tuple(column for column in self._schema if column[0] in self.layout.key)
        ranked = _by_rank(batches)
        files = [
            (rank, part.gate_result.kept_keys, key)
            for rank, parts in enumerate(ranked, 1)
            for part in parts
            if part.gate_result.kept_keys
        ]
        kept = _ranked(session, files, key) if files else None
        times, senders = [parts[0].as_of for parts in ranked], [parts[0].sender for parts in ranked]
        return fold(self.layout, self._columns, rows, kept, times, senders)

    def _rows(self, session: Session, batches: Sequence[Batch]) -> str:
        ranked = _by_rank(batches)
        files = [
            (rank, unit.file, unit.schema)
            for rank, parts in enumerate(ranked, 1)
            for part in parts
            for unit in part.units
        ]
        time = "NULL"
        if self.layout.mode == "scd2":
            times = [parts[0].as_of for parts in ranked]
            time = ident(self.layout.version_by) if self.layout.version_by else delivery_time(times, RANK)
        return f"SELECT *, {time} AS {TIME} FROM ({_ranked(session, files, self._schema)})"


def _by_rank(batches: Sequence[Batch]) -> list[list[Batch]]:
    """Return the batches in order, with the parts of one set together."""
    return [list(parts) for _, parts in groupby(batches, key=lambda batch: batch.lead_or_id)]


def _ranked(session: Session, files: Sequence[tuple[int, DataFile, Schema]], schema: Schema) -> str:
    if not files:
        return session.stack([], (*schema, (RANK, "BIGINT")))
    rows = session.stack([(file, stored) for _, file, stored in files], schema, "{position} AS _lg_position")
    ranks = [rank for rank, _, _ in files]
    return f"SELECT * EXCLUDE (_lg_position), ({ranks}::BIGINT[])[_lg_position + 1] AS {RANK} FROM ({rows})"
