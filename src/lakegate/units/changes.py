"""The changes that one transaction makes."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from lakegate.units.deliveries import Batch, Delivery
from lakegate.units.erasures import Erasure, Trace
from lakegate.units.identity import current_actor, utc_now
from lakegate.units.records import MAIN, Attribution, Decision, Event, InboxFault, Marker, Seen, TableState
from lakegate.units.results import Audit
from lakegate.units.tables import DataFile, Location, Shape, Unit, files_in


@dataclass
class Changes:
    """Everything that one catalog transaction does."""

    action: str
    reason: str | None = None
    actor: str = field(default_factory=current_actor)
    time: datetime = field(default_factory=utc_now)
    branch: str = MAIN
    planned_on: int | None = None
    """The head that this was planned on, if it depends on one."""
    settled: str | None = None
    """The project's fingerprint if no work is outstanding under it, or else empty. None changes nothing."""

    deliveries: list[Delivery] = field(default_factory=list)
    """New ones. Their batches are in `batches`."""
    batches: list[Batch] = field(default_factory=list)
    revised: list[Batch] = field(default_factory=list)
    """Those of `batches` that are not new, and have another name, sender, sidecar or raw file."""
    seen: list[Seen] = field(default_factory=list)
    markers: list[Marker] = field(default_factory=list)
    inbox_faults: list[InboxFault] | None = None
    """All that there are now. None changes nothing."""

    datasets: dict[str, Attribution] = field(default_factory=dict)
    units: list[Unit] = field(default_factory=list)
    """New ones. Each takes its dataset's attribution."""
    publishers: dict[str, str] = field(default_factory=dict)
    """By batch id: a sender's own publisher, which that batch's units take instead."""
    reused: set[str] = field(default_factory=set)
    """The ids of the units, among these changes, that a branch has already recorded."""
    entering: list[Unit] = field(default_factory=list)
    """Units that become current."""
    leaving: list[Unit] = field(default_factory=list)
    shapes: dict[str, Shape | None] = field(default_factory=dict)
    """None drops a table."""
    table_states: dict[str, TableState] = field(default_factory=dict)
    recalled: set[str] = field(default_factory=set)
    dirty: set[str] = field(default_factory=set)

    audits: dict[str, Audit] = field(default_factory=dict)
    """By the id of a batch or model unit."""
    decisions: list[Decision] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    repointed: dict[str, DataFile] = field(default_factory=dict)
    """By unit id: another file that holds the same rows."""
    new_files: list[DataFile] = field(default_factory=list)
    """Those that rows written beside these changes refer to."""
    replicas: list[tuple[str, Location]] = field(default_factory=list)
    """A file's first location, and a further one."""
    lost: set[str] = field(default_factory=set)
    """Locations of files that are missing or damaged, and no longer expected back."""
    deleted: set[str] = field(default_factory=set)
    """Locations that `gc` is about to delete."""
    folder_stamps: dict[str, str] = field(default_factory=dict)
    """Folders of the storage that lack no file, and their stamps."""

    erasures: list[Erasure] = field(default_factory=list)
    """New ones, and those that are now applied."""
    traces: set[Trace] = field(default_factory=set)
    task_results: dict[str, str] = field(default_factory=dict)
    """For a branch: what its tasks gave, as JSON, by their fingerprints."""

    cursors: dict[str, Any] = field(default_factory=dict)
    """By sink: its progress, as JSON values."""
    pins: dict[str, set[str]] = field(default_factory=dict)
    """By sink: all the locations that `gc` must keep for it."""

    @property
    def is_commit(self) -> bool:
        return bool(self.entering or self.leaving or self.shapes)

    @property
    def files(self) -> set[DataFile]:
        """Every file that these changes may be the first to name."""
        gated = [(batch.gate_result, batch.new_findings) for batch in self.batches if batch.new_findings]
        by_name = (self.audits, self.table_states, self.repointed)
        received = [(batch.raw, batch.sidecar) for batch in self.batches]
        return set(
            files_in(
                [self.new_files, self.units, received, gated, *(list(values.values()) for values in by_name)]
            )
        )
