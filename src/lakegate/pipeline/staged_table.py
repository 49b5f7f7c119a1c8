"""A table as a commit would leave it: the published one, and the units that enter and leave."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from lakegate.catalog import LakeState
from lakegate.engine.scan import age
from lakegate.models.partitions import sort_key
from lakegate.models.windows import Partition
from lakegate.units import Batch, Hole, Shape, Table, Unit


@dataclass(frozen=True)
class StagedTable:
    """Published units are loaded only for the partitions that someone asks for."""

    state: LakeState
    name: str
    shape: Shape
    holes: Mapping[str, Hole]
    entering: tuple[Unit, ...] = ()
    leaving: tuple[Unit, ...] = ()
    batches: Mapping[str, Batch] = field(default_factory=dict)
    """For a feed's table: the batches that the entering units come from, by id."""
    built_as: str = ""
    """See `TableState.built_as`."""
    is_withdrawn: bool = False
    """See `TableState.is_withdrawn`."""

    def replacing(self, old: Collection[Unit], new: Collection[Unit]) -> "StagedTable":
        """Return the published table with some of its units replaced. One that is in both stays."""
        staying = {unit.id for unit in old} & {unit.id for unit in new}
        entering, leaving = (tuple(unit for unit in units if unit.id not in staying) for units in (new, old))
        return replace(self, entering=entering, leaving=leaving)

    @property
    def has_changed(self) -> bool:
        return bool(self.entering or self.leaving)

    @cached_property
    def changed_partitions(self) -> set[Partition]:
        """Those whose units or holes differ from the published table's."""
        holes = set(self.holes.items()) ^ set(self.state.table_state(self.name).holes.items())
        return {unit.partition for unit in (*self.entering, *self.leaving)} | {name for name, _ in holes}

    @cached_property
    def partitions(self) -> set[Partition]:
        sizes = Counter(self.state.partition_sizes(self.name))
        sizes.update(unit.partition for unit in self.entering)
        sizes.subtract(unit.partition for unit in self.leaving)
        return {partition for partition, size in sizes.items() if size}

    @cached_property
    def whole(self) -> Table:
        return self._table(self.state.units(self.name), self.entering)

    @property
    def units(self) -> tuple[Unit, ...]:
        return self.whole.units

    def only(self, partitions: Collection[Partition]) -> Table:
        return self._table(self.state.units(self.name, partitions), self._entering.units_of(set(partitions)))

    @cached_property
    def _entering(self) -> Table:
        return Table(self.name, self.shape, self.entering)

    @cached_property
    def _leaving_ids(self) -> set[str]:
        return {unit.id for unit in self.leaving}

    def _table(self, published: Iterable[Unit], entering: Iterable[Unit]) -> Table:
        """Units come in the order of their batches, or else of their partitions, and a model sees rows so."""
        units = [*(unit for unit in published if unit.id not in self._leaving_ids), *entering]
        key = sort_key(self.shape.partition_type)
        units.sort(key=lambda unit: (unit.partition is None, key(unit.partition or "0"), age(unit)))
        if len(batch_ids := {unit.batch for unit in units if unit.batch}) > 1:
            orders = self.state.batch_orders(batch_ids - self.batches.keys())
            orders |= {id: self.batches[id].order for id in batch_ids & self.batches.keys()}
            units.sort(key=lambda unit: orders[unit.batch or ""])
        return Table(self.name, self.shape, tuple(units))
