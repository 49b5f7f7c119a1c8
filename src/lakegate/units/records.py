"""What writers record about a lake, besides its deliveries and units."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from lakegate.units.reasons import Reason
from lakegate.units.results import CheckResult
from lakegate.units.tables import Hole, Schema

MAIN = "main"
"""The branch that readers see."""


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
    has_senders: bool = False
    sender_column: str | None = None
    """A column that is derived as `_sender` and nothing else."""
    awaited: tuple[str, ...] | None = None
    """With `wait_for: all`, the active senders; empty if they are whoever has sent anything."""
    delete_when: str | None = None

    @property
    def is_folded(self) -> bool:
        return self.mode in ("merge", "scd2")

    @property
    def folds_by_partition(self) -> bool:
        """Unless the partition is part of the key, a row in one partition can remove a row in another."""
        return self.is_folded and self.partition_by in self.key and not self.snapshot

    @property
    def shares_keys(self) -> bool:
        """Whether two senders can have the same key."""
        return self.has_senders and bool(self.key) and self.sender_column not in self.key


@dataclass(frozen=True, slots=True)
class TableState:
    """What the last writer concluded about a table."""

    layout: Layout | None = None
    added: Schema = ()
    """For a feed: the undeclared columns that its published batches have brought."""
    since: datetime | None = None
    """For a feed: when a run first saw it, so that it can be late before its first delivery."""
    grouped_as: str = ""
    """For a feed: a fingerprint of the rules that gave its batches their senders and sets."""
    checks_key: str = ""
    """The fingerprint of its checks. A model's units have passed them."""
    fingerprints: tuple[str, str] | None = None
    """For a model: that of its source, and the one in its recipes. They differ only if format 1's did."""
    built_as: str = ""
    """A fingerprint of the definition under which the table is up to date with its published inputs.

    While it matches, a run need only visit what changes. Empty if the table has been left behind.
    """
    is_dirty: bool = False
    """For a model: a recall changed its inputs, and it has not been rebuilt since."""
    holes: dict[str, Hole] = field(default_factory=dict)
    is_withdrawn: bool = False
    """For a model: its only unit, or its NULL partition, is a hole because it was recalled."""
    refusals: tuple[CheckResult, ...] = ()
    """The failures that keep an edit or a rebuild from being published."""
    is_frozen: bool = False
    """It stays as it is, edited or not, because another table's build is refused."""


@dataclass(frozen=True, slots=True)
class Decision:
    """A person's decision about a table's partition."""

    kind: Literal["waiver", "accepted hole", "withdrawal", "withdrawal due", "withdrawal renewed"]
    """An erasure changes recipes, so a withdrawal is then due under the next, until it has been renewed."""
    table: str
    partition: str | None
    value: str = ""
    """A waived failure's signature, or the recipe of a unit that is withdrawn or whose hole is accepted."""
    batch: str | None = None
    """A waiver given for a batch lapses with it."""


@dataclass(frozen=True, slots=True)
class Event:
    """One line of the log."""

    action: str
    subject: str
    reason: Reason | None = None
    unit: str | None = None


@dataclass(frozen=True, slots=True)
class Seen:
    """What was last taken from an inbox path."""

    feed: str
    path: str
    stamp: str
    sha256: str
    """Empty for a sidecar that no batch has used yet."""


@dataclass(frozen=True, slots=True)
class Marker:
    """A file which says that all the parts of a set have come."""

    set_name: str
    path: str
    stamp: str
    taken: datetime
    """No earlier than the arrival of any file that was taken with it."""


@dataclass(frozen=True, slots=True)
class InboxFault:
    """An inbox that could not be listed, or a file in one that could not be opened."""

    feed: str
    sender: str
    """Empty if the feed has no senders, or the inbox is shared by them."""
    path: str
    """The glob, or the file's path."""
    cause: str


@dataclass(frozen=True, slots=True)
class Attribution:
    """Whom to contact about a unit or dataset, and how it is labelled."""

    publisher: str
    labels: Mapping[str, str] = field(default_factory=dict)
