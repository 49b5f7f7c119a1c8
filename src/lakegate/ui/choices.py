"""What a delivery's page says of it and offers to do with it."""

from collections.abc import Sequence
from dataclasses import dataclass

from lakegate import DeliveryReport, HoleReport, LogEntry
from lakegate.lake.display import full_name
from lakegate.lake.reports import can_approve, is_waivable, lacks_files
from lakegate.units import PENDING


@dataclass(frozen=True)
class Choices:
    """The decisions that a delivery's state allows. A read-only page offers none of them."""

    delivery: DeliveryReport
    holes: Sequence[HoleReport]
    """Those that it causes."""
    history: Sequence[LogEntry]
    is_name_taken: bool
    """Whether any version of its name is published or pending."""

    @property
    def latest_ref(self) -> str:
        """The REF of the latest file of its name."""
        return full_name(self.delivery)

    @property
    def is_pending(self) -> bool:
        return self.delivery.state in PENDING

    @property
    def is_standing(self) -> bool:
        return self.is_pending or self.delivery.state == "published"

    @property
    def is_incomplete(self) -> bool:
        return self.delivery.state == "waiting" and lacks_files(self.delivery)

    @property
    def has_failures(self) -> bool:
        return any(check.holds for check in self.delivery.checks)

    @property
    def is_waivable(self) -> bool:
        return is_waivable(self.delivery)

    @property
    def open_holes(self) -> list[HoleReport]:
        return [hole for hole in self.holes if not hole.awaits_rebuild]

    @property
    def is_awaited(self) -> bool:
        """Whether a table waits for its correction."""
        return self.delivery.state == "recalled" and bool(self.open_holes) and not self.delivery.resent_as

    @property
    def is_explained(self) -> bool:
        """Whether its failures or its last decision already give the reason for its state."""
        if self.delivery.state == "held":
            return self.has_failures
        return any(entry.action in ("recalled", "rejected") for entry in self.history)

    @property
    def can_approve(self) -> bool:
        return can_approve(self.delivery)

    @property
    def can_reject(self) -> bool:
        return self.is_pending or self.is_awaited

    @property
    def can_replace(self) -> bool:
        if self.delivery.state == "recalled" and not self.delivery.resent_as:
            return self.is_awaited or not self.is_name_taken or self.delivery.ref == self.latest_ref
        return self.is_standing and not self.delivery.resent_as
