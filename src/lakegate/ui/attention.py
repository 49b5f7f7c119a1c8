"""Grouping a status into the few things that a person has to look at."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from lakegate import CheckReport, DataUnit, DeliveryReport, FeedReport, HoleReport, Status

T = TypeVar("T")


@dataclass(frozen=True)
class Attention:
    held: list[list[DeliveryReport]]
    """Each hold, followed by those that are the same level shift."""
    waiting: list[list[DeliveryReport]]
    refused: list[list[CheckReport]]
    holes: list[list[HoleReport]]
    """Those that no hold explains."""
    dirty: list[list[DataUnit]]
    late: list[FeedReport]

    @classmethod
    def of(cls, status: Status) -> "Attention":
        return cls(
            held=_grouped(status.held, lambda each: each.shift_of or each.id),
            waiting=_grouped(status.waiting, lambda each: (each.feed, each.reason)),
            refused=_grouped(status.refused, lambda each: each.table),
            holes=_grouped((each for each in status.holes if each.cause != "held"), _origin),
            dirty=_grouped(status.dirty, lambda each: each.dataset),
            late=[feed for feed in status.feeds if feed.is_late],
        )

    @property
    def count(self) -> int:
        return sum(map(len, vars(self).values()))

    def shift_with(self, delivery: DeliveryReport) -> list[DeliveryReport]:
        """The holds that agree with this one, itself included; empty if none does."""
        groups = (group for group in self.held if len(group) > 1)
        return next((group for group in groups if any(each.id == delivery.id for each in group)), [])


def _origin(hole: HoleReport) -> str:
    """A table's partitions that were never sent belong together."""
    return hole.ref.partition("@")[0] if hole.cause == "missing" else hole.ref


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())
