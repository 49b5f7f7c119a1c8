"""The lake as a writer sees it, and the changes that a writer makes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from lakegate.units.deliveries import Delivery, Findings
from lakegate.units.results import Audit, CheckResult
from lakegate.units.tables import Hole, Location, Schema, Shape, Table, Unit


@dataclass(frozen=True, slots=True)
class Layout:
    """How a feed's accepted rows make its table. Stored, so a recall works while an edit is refused."""

    schema: Schema
    mode: str
    rows_key: str
    """The fingerprint of the contract that gave the rows."""
    key: tuple[str, ...] = ()
    version_by: str | None = None
    track: tuple[str, ...] = ()
    snapshot: bool = False
    partition_by: str | None = None
    sequence: str | None = None

    @property
    def is_folded(self) -> bool:
        return self.mode in ("merge", "scd2")


@dataclass(frozen=True, slots=True)
class TableState:
    """What the last writer concluded about a table."""

    layout: Layout | None = None
    since: datetime | None = None
    """For a feed: when a run first saw it, so that it can be late before its first delivery."""
    checks_key: str = ""
    """For a model: the fingerprint of the checks that its units have passed."""
    holes: dict[str, Hole] = field(default_factory=dict)
    refusals: tuple[CheckResult, ...] = ()
    """The failures that keep an edit or a rebuild from being published."""


@dataclass(frozen=True, slots=True)
class Decision:
    """A decision about a table's partition."""

    kind: Literal["waiver", "accepted hole", "withdrawn"]
    table: str
    partition: str | None
    value: str = ""
    """A waived failure's signature, or a withdrawn unit's recipe."""
    delivery: str | None = None
    """A waiver given for a delivery lapses with it."""


@dataclass(frozen=True)
class Head:
    commit: int
    tables: Mapping[str, Table]
    standings: Mapping[str, TableState]
    deliveries: Mapping[str, Delivery]
    """By id, in order of arrival."""
    marks: tuple[Decision, ...]


@dataclass(frozen=True, slots=True)
class Event:
    """One line of the log."""

    action: str
    subject: str
    reason: str | None = None
    unit: str | None = None


@dataclass(frozen=True, slots=True)
class Seen:
    """What was last taken from a path."""

    feed: str
    path: str
    stamp: str
    sha256: str


@dataclass(frozen=True, slots=True)
class Attribution:
    """Whom to contact about a unit or dataset, and how it is labelled."""

    publisher: str
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Changes:
    """Everything that one catalog transaction does."""

    action: str
    actor: str
    time: datetime
    reason: str | None = None
    planned_on: int | None = None
    """The head that this was planned on, if it depends on one."""
    datasets: dict[str, Attribution] = field(default_factory=dict)
    units: list[tuple[Unit, Attribution]] = field(default_factory=list)
    entering: list[Unit] = field(default_factory=list)
    """Units that become current."""
    leaving: list[Unit] = field(default_factory=list)
    shapes: dict[str, Shape | None] = field(default_factory=dict)
    """None drops a table."""
    standings: dict[str, TableState] = field(default_factory=dict)
    arrivals: list[Delivery] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    findings: dict[str, Findings] = field(default_factory=dict)
    audits: dict[str, Audit] = field(default_factory=dict)
    """By the id of a delivery or model unit."""
    recalled: set[str] = field(default_factory=set)
    dirty: set[str] = field(default_factory=set)
    marks: list[Decision] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    seen: list[Seen] = field(default_factory=list)
    replicas: list[tuple[str, Location]] = field(default_factory=list)
    """A file's first location, and a further one."""
    collected: set[str] = field(default_factory=set)
    """Units whose files `gc` is about to delete."""
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def is_commit(self) -> bool:
        return bool(self.entering or self.leaving or self.shapes)
