"""What the public API returns. `--json` prints these same fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from lakegate.errors import counted
from lakegate.lake.explained import Explained
from lakegate.lake.notebook import Displayed
from lakegate.units import Location, Sample, Schema, State, TableDiff


@dataclass(frozen=True)
class DataUnit(Displayed):
    """Something stored: a delivery's bytes, its accepted rows, a model's partition, or a published file."""

    id: UUID
    ref: str
    """A readable name: `feed/name`, `layer.table@partition` or `dataset/name`."""
    dataset: str
    dataset_id: UUID
    partition: str | None
    publisher: str
    published_time: datetime
    locations: tuple[Location, ...]
    """The preferred one first. Empty once `gc` has deleted the file."""
    schema: Schema | None
    rows: int | None
    size: int
    sha256: str
    sources: tuple[UUID, ...]
    labels: Mapping[str, str]
    is_current: bool
    is_recalled: bool
    recall_time: datetime | None
    is_dirty: bool


@dataclass(frozen=True)
class CheckReport(Explained):
    name: str
    table: str
    partition: str | None
    status: Literal["passed", "failed", "skipped", "errored"]
    on_fail: Literal["hold", "warn", "quarantine", "allow"]
    holds: bool
    waived: bool
    waivable: bool
    message: str
    measured: float | None
    limit: str | None
    baseline: float | None
    low: float | None
    high: float | None
    failing: int
    sample: Sample
    has_rows: bool
    """Whether `Lake.failing_rows` can list what fails."""
    suspects: tuple[str, ...]


@dataclass(frozen=True)
class Measurement:
    """One check's result on one delivery or unit."""

    check: str
    unit: UUID
    label: str
    """The delivery's name, the unit's partition, or else its commit."""
    status: Literal["passed", "failed", "skipped", "errored"]
    on_fail: Literal["hold", "warn", "quarantine", "allow"]
    waived: bool
    measured: float | None
    low: float | None
    high: float | None
    sender: str | None = None


@dataclass(frozen=True)
class DeliveryReport(Displayed, Explained):
    id: UUID
    ref: str
    """What to pass to a command: `feed/name`, or the id's prefix once a later file has that name."""
    feed: str
    file: str
    """Its path below the glob's fixed part."""
    state: State
    reason: str | None
    publisher: str
    arrived: datetime
    as_of: datetime
    commit: int | None
    rows_received: int
    rows_accepted: int
    rows_quarantined: int
    rows_repaired: int
    partitions: tuple[str, ...]
    repairs: Mapping[str, int]
    quarantine_reasons: Mapping[str, int]
    detected: Mapping[str, Any]
    checks: tuple[CheckReport, ...]
    shift_of: UUID | None
    """The first of the consecutive holds that this one agrees with: they are one level shift."""
    sender: str | None = None
    name: str = ""
    """What follows the feed in a REF: `file`, after its sender unless that is in it."""
    amendments: tuple[UUID, ...] = ()
    """The ids of their units, oldest first."""
    rows_erased: int = 0
    """They are no longer among those received."""
    resent_as: UUID | None = None
    """A later version of this file that is held or waiting. Once published, it takes this one's place."""


@dataclass(frozen=True)
class Rejects:
    """The file that `rejects` wrote."""

    ref: str
    path: str
    records: int


@dataclass(frozen=True)
class AmendmentReport:
    id: UUID
    """Of the amendment's own unit."""
    ref: str
    records: int
    """How many it changes."""
    unchanged: int
    """How many rows of the file change nothing, and so stay quarantined."""
    columns: tuple[str, ...]
    """The headers under which it changes a cell."""
    restored: tuple[str, ...]
    """Those under which a cell keeps its sent value, since a spreadsheet seems only to have respelled it."""


@dataclass(frozen=True)
class HoleReport:
    table: str
    partition: str
    """If `ref` is the table itself: empty for a model's only unit, or `NULL` for its NULL partition."""
    cause: Literal["held", "recalled", "missing"]
    ref: str
    """The delivery or partition to mend, or to `reject`."""
    senders: tuple[str, ...] = ()
    """With `wait_for: all`, those that have yet to publish it."""
    awaits_rebuild: bool = False
    """Whether its cause has been dealt with, and it remains only because the table has not been rebuilt."""


@dataclass(frozen=True)
class FaultReport:
    """An inbox that could not be listed, or a file in one that could not be opened."""

    feed: str
    sender: str | None
    """None if the feed has no senders, or they share the inbox."""
    path: str
    """The glob, or the file's path."""
    cause: str
    since: datetime | None = None
    """Given by `status`."""


@dataclass(frozen=True)
class SinkReport:
    """An export, an alert's target or an OpenLineage server that is behind."""

    ref: str
    """Its key and position in `lakegate.yaml`, as in `notify:1`."""
    name: str
    commits: int
    """For an export: how many have changed its tables since it was up to date."""
    unsent: int
    """How many alerts or lineage events wait."""
    refused: int
    """How many of those the receiver turned down for what they are. `reject` drops them."""
    cause: str | None
    """None if the writer stopped before trying, or is still at work."""
    since: datetime | None

    @property
    def lag(self) -> str:
        """How far behind it is, in words."""
        if self.unsent:
            return f"{self.unsent:,} unsent" + (f", {self.refused:,} of them refused" if self.refused else "")
        return f"{counted(self.commits, 'commit')} behind" if self.commits else "not up to date"


@dataclass(frozen=True)
class Exported:
    format: str
    location: str | None
    """What to give a reader; None when each of several tables has its own."""
    tables: dict[str, str]
    """Each table's location."""


@dataclass(frozen=True)
class TableChange:
    table: str
    built: tuple[str | None, ...]
    """The partition of each unit that became current. With senders, also each that only shrank."""
    withdrawn: tuple[str | None, ...]
    """The partition of each unit that stopped being current."""
    diff: TableDiff | None
    """Given by a dry run."""
    is_dropped: bool = False
    """Whether its feed or model is no longer defined."""


@dataclass(frozen=True)
class RunResult(Displayed):
    """What a run, ingest, approval, rejection, recall or amendment did, or in a dry run would do."""

    commit: int | None = None
    dry_run: bool = False
    deliveries: tuple[DeliveryReport, ...] = ()
    """Those that were received or decided, or whose verdict changed."""
    tables: tuple[TableChange, ...] = ()
    checks: tuple[CheckReport, ...] = ()
    """The checks of the model units that were built."""
    refused: tuple[CheckReport, ...] = ()
    """The failures that keep an edit or a rebuild from being published."""
    holes: tuple[HoleReport, ...] = ()
    recalled: tuple[DataUnit, ...] = ()
    dirty: tuple[DataUnit, ...] = ()
    """Current units that rest on something recalled."""
    skipped: tuple[tuple[str, str], ...] = ()
    """Files that were not taken, and why."""
    still_held: int = 0
    """How many deliveries, not listed here, were held before this call and still are."""
    needs_decision: bool = False
    withdrawn: tuple[HoleReport, ...] = ()
    """Those of `holes` that were published partitions until this call."""
    faults: tuple[FaultReport, ...] = ()
    amendment: AmendmentReport | None = None
    dropped_messages: int = 0
    """How many unsent alerts or lineage events `reject` gave up on."""
    branch: str = "main"
    edits: tuple[str, ...] = ()
    """For a decision or a dry run: the tables whose edited definitions it is the first to apply."""
    renamed: tuple[tuple[str, str], ...] = ()
    """The old and the new name of each feed, sender or model that this call renamed."""
    left_held: tuple[DeliveryReport, ...] = ()
    """For a decision: those of `still_held` that have the feed and sender of one of `deliveries`."""
    frozen: tuple[str, ...] = ()
    """The tables that stay as they are, edited or not, because they must agree with one that is refused."""

    @property
    def published(self) -> tuple[DeliveryReport, ...]:
        return tuple(report for report in self.deliveries if report.state == "published")

    @property
    def held(self) -> tuple[DeliveryReport, ...]:
        return tuple(report for report in self.deliveries if report.state == "held")


@dataclass(frozen=True)
class ErasedFrom:
    ref: str
    state: State
    records: int
    form: Literal["in place", "as JSON Lines", "emptied"]
    """How its other records are kept. Only a file that could not be read is emptied."""


@dataclass(frozen=True)
class Receipt:
    """What an erasure did, or would do. Only its `reason` or a file's name can have one of the values."""

    dry_run: bool
    time: datetime
    actor: str
    reason: str
    columns: tuple[str, ...]
    """Each as `feed.column`."""
    values: int
    deliveries: tuple[ErasedFrom, ...]
    withdrawn: tuple[str, ...]
    """The models' units and published files that could not be rebuilt."""
    reverted: tuple[str, ...]
    """The feeds' tables in which rows that an erased record had replaced or deleted stand again."""
    files_deleted: int
    unsearched: tuple[str, ...]
    """The deliveries that could not be opened, and the stored files that the catalog does not name."""
    inbox_files: tuple[str, ...]
    """Those that still have the records. Lakegate changes no inbox."""
    file_names: tuple[str, ...]
    reasons: tuple[str, ...]
    """The decisions, this erasure among them, whose reasons have one of the values."""
    is_unfinished: bool
    """Whether an export or a replica could not be reached. Each run tries again."""
    result: RunResult

    @property
    def records(self) -> int:
        return sum(delivery.records for delivery in self.deliveries)


@dataclass(frozen=True)
class Scorecard:
    """A sender's figures for the deliveries whose `as_of` is from `since` until just before `until`."""

    since: datetime | None
    until: datetime | None
    deliveries: int
    on_time: int
    late: int
    on_time_share: float | None
    """None if no delivery could be timed."""
    held: int
    """Those that were ever held, whatever became of them."""
    recalled: int
    rows_received: int
    rows_quarantined: int
    quarantined_share: float | None
    hold_reasons: Mapping[str, int]
    """Deliveries, commonest first."""
    quarantine_reasons: Mapping[str, int]
    """Records, commonest first."""


PeriodState = Literal["published", "held", "waiting", "recalled", "rejected", "late", "never sent", "not due"]


@dataclass(frozen=True)
class SenderReport(Displayed):
    feed: str
    name: str
    publisher: str | None
    is_active: bool
    """Whether anything is expected of it."""
    last_arrival: datetime | None
    due: datetime | None
    is_late: bool
    periods: Mapping[str, PeriodState]
    """Its row of the grid, oldest first."""
    absent_from: tuple[str, ...]
    """Those periods that are partitions, and are published without it."""
    scorecard: Scorecard
    learned: tuple[CheckReport, ...] = ()
    """What its history has taught. Given by `show`."""


@dataclass(frozen=True)
class FeedReport:
    name: str
    publisher: str | None
    deliveries: Mapping[str, int]
    """How many are in each state."""
    last_arrival: datetime | None
    due: datetime | None
    """When `expect_every` wants the next delivery; with senders, the earliest of theirs."""
    is_late: bool
    senders: tuple[SenderReport, ...] = ()


@dataclass(frozen=True)
class Status(Displayed):
    commit: int | None
    feeds: tuple[FeedReport, ...]
    held: tuple[DeliveryReport, ...]
    waiting: tuple[DeliveryReport, ...]
    refused: tuple[CheckReport, ...]
    holes: tuple[HoleReport, ...]
    dirty: tuple[DataUnit, ...]
    needs_decision: bool
    dirty_tables: tuple[str, ...] = ()
    """Models that a recall has left out of date although no unit of theirs is dirty, as when empty."""
    faults: tuple[FaultReport, ...] = ()
    """What the last run could not read."""
    behind: tuple[SinkReport, ...] = ()
    has_unfinished_erasure: bool = False
    frozen: tuple[str, ...] = ()
    """The tables that stay as they are, edited or not, because they must agree with one that is refused."""


@dataclass(frozen=True)
class TableReport(Displayed):
    """A feed's table, a model or a dataset of files; or one partition of it."""

    name: str
    kind: Literal["feed", "model", "files"]
    description: str | None
    publisher: str | None
    labels: Mapping[str, str]
    inputs: tuple[str, ...]
    partition_by: str | None
    schema: Schema
    schema_history: tuple[tuple[int, Schema], ...]
    """Each commit that changed the columns."""
    units: tuple[DataUnit, ...]
    unit_count: int
    """How many units are current, whatever `limit` left out of `units`."""
    holes: tuple[HoleReport, ...]
    checks: tuple[CheckReport, ...]
    """The results for a model's current units."""
    refused: tuple[CheckReport, ...]
    learned: tuple[CheckReport, ...]
    """For a feed without senders: what its history has taught."""
    senders: tuple[SenderReport, ...] = ()
    column_descriptions: Mapping[str, str] = field(default_factory=dict)
    invariants: tuple[str, ...] = ()
    """For a feed: what its recent deliveries have all kept to, each as a line of YAML for its `checks`."""


@dataclass(frozen=True)
class TableSummary(Displayed):
    """A table, as `show` lists it."""

    name: str
    kind: Literal["feed", "model", "files"]
    description: str | None
    inputs: tuple[str, ...]
    unit_count: int


@dataclass(frozen=True)
class Lineage:
    roots: tuple[UUID, ...]
    units: tuple[DataUnit, ...]
    upstream: tuple[tuple[UUID, UUID], ...]
    """Edges, each a source and a unit built from it."""
    downstream: tuple[tuple[UUID, UUID], ...]
    is_partial: bool = False
    """Whether `limit` left some units out. With a limit, `sources` follow these edges only."""


@dataclass(frozen=True)
class BranchReport:
    name: str
    base_commit: int
    """The commit of `main` that it is built on."""
    commits_behind: int
    last_run: datetime
    actor: str
    tables: tuple[str, ...]
    """Those that it has otherwise than `main`."""
    needs_run: bool
    """Whether a recall or an erasure has come since its last run."""


@dataclass(frozen=True)
class LogEntry:
    time: datetime
    actor: str
    action: str
    subject: str
    reason: str | None
    unit: UUID | None
    commit: int | None
