"""Grouping a status into the few things that a person has to look at."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from lakegate import (
    CheckReport,
    DataUnit,
    DeliveryReport,
    FaultReport,
    FeedReport,
    HoleReport,
    SinkReport,
    Status,
)
from lakegate.lake.reports import lacks_files
from lakegate.units.refs import ref_parts

T = TypeVar("T")


@dataclass(frozen=True)
class Attention:
    held: list[list[DeliveryReport]]
    """Each hold, followed by those that are the same level shift. A resend stands for all its versions."""
    waiting: list[list[DeliveryReport]]
    refused: list[list[CheckReport]]
    holes: list[list[HoleReport]]
    """Those that neither a hold nor an overdue rebuild explains."""
    dirty: list[list[DataUnit]]
    dirty_tables: list[str]
    late: list[FeedReport]
    faults: list[FaultReport]
    behind: list[SinkReport]
    unfinished: list[str]

    @classmethod
    def of(cls, status: Status) -> "Attention":
        held, waiting = (
            [one for one in pending if not one.resent_as] for pending in (status.held, status.waiting)
        )
        holes = (hole for hole in status.holes if hole.cause != "held" and not hole.awaits_rebuild)
        return cls(
            held=_grouped(held, lambda delivery: delivery.shift_of or delivery.id),
            waiting=_grouped(waiting, _wait),
            refused=_grouped(status.refused, lambda check: check.table),
            holes=_grouped(holes, _origin),
            dirty=_grouped(status.dirty, lambda unit: unit.dataset),
            dirty_tables=list(status.dirty_tables),
            late=[feed for feed in status.feeds if feed.is_late],
            faults=list(status.faults),
            behind=list(status.behind),
            unfinished=["An erasure"] if status.has_unfinished_erasure else [],
        )

    @property
    def count(self) -> int:
        return sum(map(len, vars(self).values()))

    def shift_with(self, delivery: DeliveryReport) -> list[DeliveryReport]:
        """Return the holds that agree with this one, itself included; empty if none does."""
        groups = (group for group in self.held if len(group) > 1)
        return next((group for group in groups if any(held.id == delivery.id for held in group)), [])


def _wait(delivery: DeliveryReport) -> Hashable:
    """Return what a waiting delivery is grouped by. Each sender's incomplete sets are listed apart."""
    return delivery.reason, delivery.sender if lacks_files(delivery) else None


def _origin(hole: HoleReport) -> Hashable:
    """Return what a hole is grouped by: its table if it was never sent, or else its REF."""
    return (ref_parts(hole.ref).source, bool(hole.senders)) if hole.cause == "missing" else hole.ref


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())
