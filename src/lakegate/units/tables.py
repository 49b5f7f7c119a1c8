"""Stored files, the units they hold, and tables made of units."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from lakegate.units.identity import digest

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


@dataclass(frozen=True, slots=True)
class Location:
    """One place that holds a unit's bytes."""

    url: str
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Unit:
    """One immutable file of a dataset."""

    id: str
    dataset: str
    partition: str | None
    kind: Kind
    file: DataFile
    schema: Schema = ()
    recipe: str = ""
    """A fingerprint of the definition and inputs it was built from: same recipe, same rows."""
    commit: int | None = None
    """The commit that first published it; None while it is staged."""
    is_dirty: bool = False
    sources: tuple[str, ...] = ()
    """Unit ids. Only filled while staged; afterwards the catalog answers for lineage."""
    source_tables: tuple[str, ...] = ()
    """Tables that were read whole, as they stand in the commit that publishes this unit."""


@dataclass(frozen=True, slots=True)
class Shape:
    """What a reader must know to turn a table's units into rows."""

    schema: Schema
    partition_by: str | None = None
    key: tuple[str, ...] = ()
    """Set for merge and history tables, whose `changes` units override earlier ones by key."""


@dataclass(frozen=True, slots=True)
class Hole:
    """Why a partition is absent."""

    ref: str
    """What to mend or reject: a delivery, or a table's partition."""
    cause: Literal["held", "recalled", "missing"]
    is_firm: bool = True
    """False if only a held delivery says that the partition exists; that withdraws nothing published."""


@dataclass(frozen=True)
class Table:
    """One version of a table, published or staged."""

    name: str
    shape: Shape
    units: tuple[Unit, ...] = ()
    holes: Mapping[str, Hole] = field(default_factory=dict)

    @cached_property
    def version(self) -> str:
        return digest(sorted(unit.id for unit in self.units))

    @cached_property
    def partitions(self) -> dict[str | None, list[Unit]]:
        found: dict[str | None, list[Unit]] = {}
        for unit in self.units:
            found.setdefault(unit.partition, []).append(unit)
        return found

    @property
    def partition_type(self) -> str:
        return dict(self.shape.schema).get(self.shape.partition_by or "", "VARCHAR")

    def units_of(self, partitions: list[str | None]) -> tuple[Unit, ...]:
        return tuple([unit for partition in partitions for unit in self.partitions.get(partition, ())])

    def only(self, partitions: list[str | None]) -> "Table":
        return Table(self.name, self.shape, self.units_of(partitions))
