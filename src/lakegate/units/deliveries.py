"""A delivery, and what the row gate made of it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from lakegate.units.reasons import Tally
from lakegate.units.results import Audit
from lakegate.units.tables import DataFile, Schema, Unit

State = Literal["published", "held", "waiting", "rejected", "recalled", "replaced"]


@dataclass(frozen=True, slots=True)
class GateResult:
    """The files and counts that the row gate produced. Small: a run loads one for every delivery."""

    schema: Schema = ()
    """Declared columns, then derived ones, then the undeclared ones that were added."""
    added: Schema = ()
    """The undeclared columns at the end of `schema`."""
    parts: tuple[Unit, ...] = ()
    named: tuple[str, ...] = ()
    """The partitions that any readable record names, accepted or not."""
    quarantine: DataFile | None = None
    """`_line`, `_reasons` and `_record` of each record that was turned away."""
    dropped: DataFile | None = None
    """Typed rows that the checks saw but that were not accepted: repeats and withheld groups."""
    kept_keys: DataFile | None = None
    """For a snapshot: the keys of quarantined records, which are not absent."""
    received: int = 0
    accepted: int = 0
    quarantined: int = 0
    repaired: int = 0

    @property
    def files(self) -> list[DataFile]:
        others = (self.quarantine, self.dropped, self.kept_keys)
        return [part.file for part in self.parts] + [file for file in others if file]


@dataclass(frozen=True, slots=True)
class Findings:
    """What the row gate saw. Larger than `GateResult`, and loaded only when needed."""

    detected: dict[str, Any] = field(default_factory=dict)
    """The settings the bytes were read with; empty if they could not be read."""
    absent: tuple[str, ...] = ()
    """Declared columns that the delivery lacks."""
    undeclared: tuple[str, ...] = ()
    """Headers, as sent, that match no declared column."""
    repairs: Tally = ()
    """Each kind of repair, and the number of records it touched."""
    reasons: Tally = ()
    """Each quarantine reason and the number of records that carry it."""
    audit: Audit = field(default_factory=Audit)
    """Every check that needs nothing but the delivery and the contract."""
    profile: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Delivery:
    """One file received for a feed. Its id is that of the unit holding its bytes."""

    id: str
    feed: str
    name: str
    stored: DataFile
    arrived: datetime
    """Unique within a lake."""
    place: datetime
    """Its arrival, or that of the delivery it replaces."""
    as_of: datetime
    state: State = "waiting"
    reason: str | None = None
    commit: int | None = None
    """The commit that published it."""
    corrects: str | None = None
    """The recalled delivery that it was given to replace."""
    closed: bool = False
    """For a recalled delivery: it was corrected or given up on, so it leaves no hole."""
    waived: tuple[str, ...] = ()
    """Names of the feed's checks that an approval waived for it."""
    gate_key: str = ""
    """The fingerprint of everything `gated` depends on besides the bytes."""
    gated: GateResult | None = None
    judged_on: str = ""
    """When a model's check holds it: a fingerprint of what that check read."""

    @property
    def ref(self) -> str:
        return f"{self.feed}/{self.name}"

    @property
    def order(self) -> tuple[datetime, datetime, datetime]:
        return (self.as_of, self.place, self.arrived)

    @property
    def is_pending(self) -> bool:
        return self.state in ("held", "waiting")
