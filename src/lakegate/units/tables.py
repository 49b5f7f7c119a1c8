"""Stored files, the units they hold, and tables made of units."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from lakegate.units.identity import digest
from lakegate.units.refs import table_ref

Schema = tuple[tuple[str, str], ...]
"""Column names with their DuckDB types, in order."""

Kind = Literal["bytes", "rows", "checkpoint", "changes", "file"]


@dataclass(frozen=True, slots=True)
class DataFile:
    """Stored bytes. `location` is relative to the lake's storage, so a lake can be moved."""

    location: str
    sha256: str
    size: int
    rows: int = 0
    # Left out of comparisons, of JSON, and of the text that gate keys are made from: packing changes no file.
    packed: "Packed | None" = field(default=None, compare=False, repr=False, metadata={"exclude": True})
    """Where it lies since `compact` moved it. `location` is then only its name."""

    @property
    def folder(self) -> str:
        return self.location.rpartition("/")[0]

    @property
    def stored(self) -> "DataFile":
        """The file in storage that holds it: its pack, or itself."""
        return self.packed.pack if self.packed else self

    def at(self, packed: "Packed | None") -> "DataFile":
        return DataFile(self.location, self.sha256, self.size, self.rows, packed)


@dataclass(frozen=True, slots=True)
class Packed:
    """A file's place in a pack: a range of its rows if the pack is Parquet, and else of its bytes."""

    pack: DataFile
    start: int
    length: int


@dataclass(frozen=True, slots=True)
class Location:
    """One place that holds a unit's bytes."""

    url: str
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Unit:
    """An immutable set of rows or bytes: what lineage and recipes name. The file under it can change."""

    id: str
    dataset: str
    partition: str | None
    kind: Kind
    file: DataFile
    schema: Schema = ()
    recipe: str = ""
    """A fingerprint of the definition and inputs it was built from: same recipe, same rows."""
    layer: int | None = None
    """Orders a merge table's changes: the commit that first published it. None while it is staged."""
    is_dirty: bool = False
    batch: str | None = None
    """For accepted rows: the batch that brought them."""
    sources: tuple[str, ...] = ()
    """Unit ids. Only filled while staged; afterwards the catalog answers for lineage."""
    source_tables: tuple[str, ...] = ()
    """Tables that were read whole, as they stand in the commit that publishes this unit."""

    @property
    def is_staged(self) -> bool:
        return self.layer is None

    @property
    def ref(self) -> str:
        return table_ref(self.dataset, self.partition)


@dataclass(frozen=True, slots=True)
class Shape:
    """What a reader must know to turn a table's units into rows."""

    schema: Schema
    partition_by: str | None = None
    key: tuple[str, ...] = ()
    """Set for merge and history tables, whose `changes` units override earlier ones by key."""

    @property
    def partition_type(self) -> str:
        return dict(self.schema).get(self.partition_by or "", "VARCHAR")


@dataclass(frozen=True, slots=True)
class Hole:
    """Why a partition is absent."""

    ref: str
    """What to mend or reject: a delivery, or a table's partition."""
    cause: Literal["held", "recalled", "missing"]
    is_firm: bool = True
    """False if only a held delivery says that the partition exists; that withdraws nothing published."""
    senders: tuple[str, ...] = ()
    """With `wait_for: all`, those that have yet to publish it."""


@dataclass(frozen=True)
class Table:
    """Some or all of the units of one version of a table."""

    name: str
    shape: Shape
    units: tuple[Unit, ...] = ()
    holes: Mapping[str, Hole] = field(default_factory=dict)

    @cached_property
    def version(self) -> str:
        return digest(sorted(unit.id for unit in self.units))

    @cached_property
    def partitions(self) -> dict[str | None, list[Unit]]:
        by_partition: dict[str | None, list[Unit]] = {}
        for unit in self.units:
            by_partition.setdefault(unit.partition, []).append(unit)
        return by_partition

    def units_of(self, partitions: Collection[str | None]) -> tuple[Unit, ...]:
        return tuple([unit for partition in partitions for unit in self.partitions.get(partition, ())])

    def only(self, partitions: Collection[str | None]) -> "Table":
        return Table(self.name, self.shape, self.units_of(partitions))


def files_in(value: object) -> Iterator[DataFile]:
    """Yield every file that a value refers to, looking through lists, tuples and dataclasses."""
    remaining = [value]
    while remaining:
        item = remaining.pop()
        if isinstance(item, DataFile):
            yield item
        elif isinstance(item, (list, tuple)):
            remaining += reversed(item)
        elif names := getattr(item, "__dataclass_fields__", None):
            remaining += [getattr(item, name) for name in reversed(names)]
