"""What a sender hands over, the batch that it gives a feed, and what the row gate made of that."""

import hashlib
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal

from lakegate.units.reasons import Reason, Tally
from lakegate.units.results import Audit, CheckResult
from lakegate.units.tables import DataFile, Schema, Unit

State = Literal["published", "held", "waiting", "rejected", "recalled", "replaced"]
PENDING: tuple[State, ...] = ("held", "waiting")
LIVE: tuple[State, ...] = (*PENDING, "published")
"""The states of a batch whose rows are published, or may yet be."""
STANDING: tuple[State, ...] = (*LIVE, "recalled", "rejected")
"""The states of a batch that nothing has replaced."""
RULES = "rules"
"""In `Findings.detected`: the edition of the reading rules. A replay keeps to it. Absent for the first."""
DECIMAL_MARKS = "decimal marks"
"""Likewise, by column: the decimal mark, where it is a comma."""
DATE_ORDERS = "dates"
"""Likewise, by column: the order of day and month, or `SERIAL` for a spreadsheet's numbers of days."""
SERIAL = "serial"


@dataclass(frozen=True, slots=True)
class DeliveredFile:
    name: str
    file: DataFile
    path: str = ""
    """Where it lay in its inbox; empty if it was handed over directly."""


@dataclass(frozen=True, slots=True)
class Digests:
    """Of a file as it was sent."""

    size: int
    md5: str
    sha256: str

    @classmethod
    def of(cls, file: DataFile, path: Path) -> "Digests":
        with path.open("rb") as stream:
            md5 = hashlib.file_digest(stream, partial(hashlib.md5, usedforsecurity=False))
        return cls(file.size, md5.hexdigest(), file.sha256)


@dataclass(frozen=True, slots=True)
class Delivery:
    """What one sender hands over at once. It gives one batch to each feed that it fills."""

    id: str
    sender: str
    name: str
    arrived: datetime
    files: tuple[DeliveredFile, ...]


@dataclass(frozen=True, slots=True)
class Amendment:
    """New values for cells of a batch's quarantined records."""

    id: str
    file: DataFile
    """JSON Lines: each record's `member`, `part` and `line`, and its changed `cells`."""


@dataclass(frozen=True, slots=True)
class Rewritten:
    """What erasures have done to a batch's stored file."""

    records: int
    """How many of the batch's records they took out."""
    control: CheckResult | None = None
    """The check of the sender's figures, as made before the first."""
    whole: Digests | None = None
    """Of the file as it was then, if its sidecar had yet to come."""


@dataclass(frozen=True, slots=True)
class GateResult:
    """The files and counts that the row gate produced."""

    schema: Schema = ()
    """Declared columns, then derived ones, then the undeclared ones that were added."""
    added: Schema = ()
    """The undeclared columns at the end of `schema`."""
    units: tuple[Unit, ...] = ()
    """The accepted rows, one unit for each partition."""
    named: tuple[str, ...] = ()
    """The partitions that any readable record names, accepted or not."""
    quarantine: DataFile | None = None
    """`_line`, `_reasons` and `_record` of each quarantined record."""
    dropped: DataFile | None = None
    """Typed rows that the checks saw but that were not accepted: repeats and withheld groups."""
    kept_keys: DataFile | None = None
    """For a snapshot: the keys of quarantined records, which are not absent."""
    received: int = 0
    accepted: int = 0
    quarantined: int = 0
    repaired: int = 0
    amendments: tuple[Amendment, ...] = ()
    """Those that the bytes are read with, oldest first. Each gating passes them on to the next."""
    rewritten: Rewritten | None = None
    """It is passed on likewise."""


@dataclass(frozen=True, slots=True)
class Findings:
    """What the row gate saw. Larger than `GateResult`, and loaded only when needed."""

    detected: dict[str, Any] = field(default_factory=dict)
    """The settings the bytes were read with; empty if they could not be read."""
    absent: tuple[str, ...] = ()
    """Declared columns that the batch lacks."""
    undeclared: tuple[str, ...] = ()
    """Headers, as sent, that match no declared column. `Quoted` if they may be a record."""
    signs: dict[str, str] | None = None
    """By column, what its header has that its name cannot show, such as `%`. None in older findings."""
    aliased: tuple[str, ...] = ()
    """The columns whose header is exactly one of their `aliases`."""
    repairs: Tally = ()
    reasons: Tally = ()
    """Why records were quarantined."""
    audit: Audit = field(default_factory=Audit)
    """Every check that needs nothing but the batch and the contract."""
    profile: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Batch:
    """One delivery's records for one feed, with their verdict. Its raw unit has the same id."""

    id: str
    feed: str
    name: str
    """What follows the feed in its REF: `file_name`, after its sender unless that came from the name."""
    file_name: str
    """Its path below the glob's fixed part, which SQL knows as `_file`."""
    raw: DataFile
    arrived: datetime
    """Unique within a lake."""
    position: datetime
    """Its arrival, or that of the batch it replaces."""
    as_of: datetime
    delivery: str = ""
    sender: str = ""
    path: str = ""
    """Where its file lay in the inbox; empty if it was handed over directly."""
    corrects: str | None = None
    """The recalled batch that it was given to replace."""
    sidecar: DataFile | None = None
    sent: Digests | None = None
    """Of the file as it came, once `raw` has been replaced by its decrypted bytes."""
    set_key: str = ""
    """What it shares with the other members of its set; empty if it is in none."""
    lead: str | None = None
    """For each of several parts that were gated as one: the id of the part that has their joint checks."""
    state: State = "waiting"
    reason: Reason | None = None
    commit: int | None = None
    """The commit that published it."""
    closed: bool = False
    """For a recalled batch: no correction will come, so it leaves no hole."""
    waived: tuple[str, ...] = ()
    """Names of the feed's checks that an approval waived for it."""
    judged_inputs: str = ""
    """Of a held batch: a fingerprint of what a model's check read, or else of the rules that hold it."""
    gate_key: str = ""
    """The fingerprint of everything `gate_result` depends on besides the bytes."""
    gate_result: GateResult = field(default_factory=GateResult)
    new_findings: Findings | None = field(default=None, compare=False)
    """Set from the time it is gated until that is committed."""

    @property
    def ref(self) -> str:
        return f"{self.feed}/{self.name}"

    @property
    def order(self) -> tuple[datetime, datetime, datetime]:
        return (self.as_of, self.position, self.arrived)

    @property
    def slot(self) -> tuple[str, str, str, datetime]:
        """What a batch shares with those that replace it."""
        return (self.feed, self.sender, self.name, self.position)

    @property
    def is_lead(self) -> bool:
        """Whether it stands for itself, or for all its parts, in its sender's history."""
        return self.lead in (None, self.id)

    def is_with(self, other: "Batch") -> bool:
        """Whether another of its feed's batches is a version of it, or a part of the same set."""
        return self.slot == other.slot or bool(self.set_key and self.set_key == other.set_key)

    @property
    def is_pending(self) -> bool:
        return self.state in PENDING

    @property
    def is_live(self) -> bool:
        return self.state in LIVE

    @property
    def set_or_id(self) -> str:
        """What it shares with the other members of its set, and with no other batch."""
        return self.set_key or self.id

    @property
    def lead_or_id(self) -> str:
        """What it shares with the other parts of its batch, and with no other."""
        return self.lead or self.id

    @property
    def raw_unit(self) -> Unit:
        return Unit(self.id, f"raw.{self.feed}", None, "bytes", self.raw)

    @property
    def received_units(self) -> tuple[Unit, ...]:
        """Its raw unit, and one for each amendment."""
        amendments = (
            replace(self.raw_unit, id=one.id, file=one.file, batch=self.id)
            for one in self.gate_result.amendments
        )
        return (self.raw_unit, *amendments)

    @property
    def units(self) -> tuple[Unit, ...]:
        """Its accepted rows."""
        return self.gate_result.units
