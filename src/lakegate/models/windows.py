"""Which input units each unit of a model is built from."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from lakegate.models.node import Node
from lakegate.models.partitions import sort_key
from lakegate.units import Hole, Schema, Table, Unit, digest


@dataclass(frozen=True, slots=True)
class Window:
    """One build of a model."""

    partition: str | None
    recipe: str
    sliced: Mapping[str, tuple[Unit, ...]]
    """The units of each input that is partitioned like the model."""
    whole: tuple[str, ...]
    """The other inputs."""
    is_short: bool = False
    """It lacks history or input rows, so an empty result says nothing about the data."""

    @property
    def units(self) -> list[Unit]:
        return [unit for units in self.sliced.values() for unit in units]

    def inputs(self, tables: Mapping[str, Table]) -> tuple[Table, ...]:
        sliced = (Table(name, tables[name].shape, units) for name, units in self.sliced.items())
        return (*sliced, *(tables[name] for name in self.whole))


def plan_windows(
    node: Node, inputs: Sequence[Table], schema: Schema | None, published: Collection[str | None]
) -> tuple[list[Window], dict[str, Hole]]:
    """A model's windows in order, and the partitions that must wait. `published` are those with rows now."""
    column = (node.model.options.partition_by or "").lower()
    aligned = [table for table in inputs if column and (table.shape.partition_by or "").lower() == column]
    whole = [table for table in inputs if not any(table is each for each in aligned)]
    # If the output's columns cannot be known beforehand, any change in the input's may matter.
    base = digest(node.fingerprint, schema or [t.shape.schema for t in inputs], [t.version for t in whole])
    names = tuple(table.name for table in whole)
    if not all(table.shape.schema for table in inputs):
        return [], {}
    if not aligned:
        has_data = not inputs or any(table.units for table in inputs)
        return [Window(None, base, {}, names)] if has_data else [], {}

    lookback = node.model.options.lookback
    axes = [_Axis(table, lookback) for table in aligned]
    named = {each for table in aligned for each in (*table.partitions, *table.holes) if each is not None}
    partitions: list[str | None] = [*sorted(named, key=sort_key(aligned[0].partition_type))]
    partitions += [None] if any(None in table.partitions for table in aligned) else []
    windows, holes = [], {}
    for partition in partitions:
        spans = [(axis.table, axis.span(partition, partition in published)) for axis in axes]
        met = [
            table.holes[each]
            for table, span in spans
            for each in span
            if each is not None and each in table.holes
        ]
        if met and partition is not None:
            holes[partition] = min(met, key=lambda hole: not hole.is_firm)
        elif any(partition in table.partitions for table in aligned):
            sliced = {table.name: table.units_of(span) for table, span in spans}
            units = [unit for each in sliced.values() for unit in each]
            is_full = any(len(span) > lookback for _, span in spans) and any(unit.file.rows for unit in units)
            recipe = digest(base, partition, sorted(unit.id for unit in units))
            windows.append(Window(partition, recipe, sliced, names, not is_full))
    return windows, holes


class _Axis:
    """An input's partitions and holes, in order."""

    def __init__(self, table: Table, lookback: int) -> None:
        self.table = table
        self.lookback = lookback
        self._key = sort_key(table.partition_type)
        self._all = sorted(
            {each for each in (*table.partitions, *table.holes) if each is not None}, key=self._key
        )
        self._held = {each for each, hole in table.holes.items() if not hole.is_firm}
        self._firm = [each for each in self._all if each not in self._held]

    def span(self, partition: str | None, is_published: bool) -> list[str | None]:
        if partition is None:
            return [None]
        # A held delivery never withdraws what readers already have.
        order = self._firm if is_published else self._all
        end = bisect_left(order, self._key(partition), key=self._key) if self.lookback else 0
        own = [] if is_published and partition in self._held else [partition]
        return [*order[max(0, end - self.lookback) : end], *own]
