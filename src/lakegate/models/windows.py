"""Which input units each unit of a model is built from."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from lakegate.models.node import Node
from lakegate.models.partitions import sort_key
from lakegate.units import Hole, Schema, Shape, Table, Unit, digest

Partition = str | None


class InputTable(Protocol):
    """A `Table`, or one that loads its units only when asked."""

    @property
    def name(self) -> str: ...
    @property
    def shape(self) -> Shape: ...
    @property
    def holes(self) -> Mapping[str, Hole]: ...
    @property
    def partitions(self) -> Collection[Partition]: ...
    @property
    def units(self) -> tuple[Unit, ...]: ...
    def only(self, partitions: Collection[Partition]) -> Table: ...


@dataclass(frozen=True, slots=True)
class Window:
    """One build of a model."""

    partition: Partition
    recipe: str
    sliced: tuple[Table, ...]
    """The needed partitions of each input that is partitioned like the model."""
    whole: tuple[Table, ...]
    """The other inputs."""
    is_short: bool = False
    """It lacks history or input rows, so an empty result says nothing about the data."""

    @property
    def inputs(self) -> tuple[Table, ...]:
        return (*self.sliced, *self.whole)


class Windows:
    """A model's windows over one version of its inputs."""

    def __init__(self, node: Node, inputs: Sequence[InputTable]) -> None:
        column = (node.model.options.partition_by or "").lower()
        self._node = node
        self._inputs = inputs
        self.aligned = [
            table for table in inputs if column and (table.shape.partition_by or "").lower() == column
        ]
        """The inputs that are partitioned like the model."""
        self.whole = [table for table in inputs if not any(table is aligned for aligned in self.aligned)]
        self._axes = [_Axis(table, node.model.options.lookback) for table in self.aligned]

    def affected_by(self, changed: Mapping[str, Collection[Partition]]) -> set[Partition]:
        """Return the partitions whose windows can include these partitions of the aligned inputs."""
        affected = {partition for partitions in changed.values() for partition in partitions}
        for axis in self._axes if self._node.model.options.lookback else ():
            for partition in changed.get(axis.table.name, ()):
                if partition is not None:
                    start, last = self._position_after(partition), axis.last_to_see(partition)
                    affected.update(self._named[start : None if last is None else self._position_after(last)])
        return affected

    def plan(
        self,
        schema: Schema | None,
        filled: Collection[Partition],
        partitions: Collection[Partition] | None = None,
    ) -> tuple[list[Window], dict[str, Hole]]:
        """Return the windows of these partitions, or of all, in order; and the partitions that must wait.

        `filled` holds the model's partitions that have published rows.
        """
        if not all(table.shape.schema for table in self._inputs):
            return [], {}
        whole = tuple(Table(table.name, table.shape, table.units) for table in self.whole)
        # If the output's columns cannot be known beforehand, any change in the input's may matter.
        columns = schema or [table.shape.schema for table in self._inputs]
        base = digest(self._node.fingerprint, columns, [table.version for table in whole])
        if not self.aligned:
            has_data = not whole or any(table.units for table in whole)
            return [Window(None, base, (), whole)] if has_data else [], {}

        wanted = [*self._named, None] if partitions is None else partitions
        ordered: list[Partition] = [
            *sorted((name for name in wanted if name is not None), key=self._axes[0].key)
        ]
        ordered += [None] if None in wanted else []
        spans = {name: [axis.span(name, name in filled) for axis in self._axes] for name in ordered}
        tables = [
            table.only({name for span in spans.values() for name in span[index]})
            for index, table in enumerate(self.aligned)
        ]
        windows, holes = [], {}
        for partition, span in spans.items():
            has_rows = any(partition in table.partitions for table in tables)
            if not has_rows and not any(partition in table.holes for table in self.aligned):
                continue
            if partition is not None and (hole := self._hole_in(span)):
                holes[partition] = hole
            elif has_rows:
                sliced = tuple(table.only(names) for table, names in zip(tables, span, strict=True))
                units = [unit for table in sliced for unit in table.units]
                has_history = any(len(names) > self._node.model.options.lookback for names in span)
                is_short = not (has_history and any(unit.file.rows for unit in units))
                recipe = digest(base, partition, sorted(unit.id for unit in units))
                windows.append(Window(partition, recipe, sliced, whole, is_short))
        return windows, holes

    @cached_property
    def _named(self) -> list[str]:
        """Every partition and hole of the aligned inputs, in order."""
        return sorted({name for axis in self._axes for name in axis.named}, key=self._axes[0].key)

    def _position_after(self, partition: str) -> int:
        key = self._axes[0].key
        return bisect_right(self._named, key(partition), key=key)

    def _hole_in(self, span: Sequence[Sequence[Partition]]) -> Hole | None:
        pairs = zip(self.aligned, span, strict=True)
        holes = [
            table.holes[name]
            for table, names in pairs
            for name in names
            if name is not None and name in table.holes
        ]
        return min(holes, key=lambda hole: not hole.is_firm, default=None)


class _Axis:
    """An input's partitions and holes, in order. They are listed only if there is a lookback."""

    def __init__(self, table: InputTable, lookback: int) -> None:
        self.table = table
        self.key = sort_key(table.shape.partition_type)
        self._lookback = lookback
        self._held = {name for name, hole in table.holes.items() if not hole.is_firm}

    @cached_property
    def named(self) -> list[str]:
        return sorted(
            {name for name in (*self.table.partitions, *self.table.holes) if name is not None}, key=self.key
        )

    @cached_property
    def _firm(self) -> list[str]:
        return [name for name in self.named if name not in self._held]

    def span(self, partition: Partition, is_published: bool) -> list[Partition]:
        """Return the partitions of this input that a window reads."""
        # A held batch never withdraws what readers already have.
        own = [] if is_published and partition in self._held else [partition]
        if partition is None or not self._lookback:
            return own
        order = self._firm if is_published else self.named
        end = bisect_left(order, self.key(partition), key=self.key)
        return [*order[max(0, end - self._lookback) : end], *own]

    def last_to_see(self, partition: str) -> str | None:
        """Return the last partition whose window reaches back to this one; None if all later ones do."""
        last = bisect_right(self._firm, self.key(partition), key=self.key) + self._lookback - 1
        return self._firm[last] if last < len(self._firm) else None
