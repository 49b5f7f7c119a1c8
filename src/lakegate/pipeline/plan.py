"""A plan: the head, and what a call wants to be different. Run, dry run, recall and drill all follow one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from lakegate.units import Decision, Delivery, Event, Head, Table

Deliveries = Mapping[str, Delivery]
"""By id, in order of arrival."""


@dataclass(frozen=True)
class Plan:
    action: str
    head: Head
    deliveries: Deliveries
    """The head's, with this call's arrivals and decisions."""
    reason: str | None = None
    marks: tuple[Decision, ...] = ()
    recalled: frozenset[str] = frozenset()
    dirty: frozenset[str] = frozenset()
    """Every unit downstream of those recalled."""
    frozen: frozenset[str] = frozenset()
    """Models that must stay as they are."""
    events: tuple[Event, ...] = ()
    focus: frozenset[str] = frozenset()
    """Deliveries to report on even if their verdict does not change."""

    @classmethod
    def on(cls, head: Head, action: str, reason: str | None = None) -> "Plan":
        return cls(action, head, head.deliveries, reason)

    def with_deliveries(self, changed: Iterable[Delivery]) -> "Plan":
        new = {delivery.id: delivery for delivery in changed}
        return replace(self, deliveries={**self.deliveries, **new}, focus=self.focus | new.keys())

    @cached_property
    def published(self) -> dict[str, Table]:
        """The head's tables, with the units that this plan makes dirty marked so."""
        tainted = self.dirty | self.recalled
        if not tainted:
            return dict(self.head.tables)
        return {
            name: replace(
                table, units=tuple(replace(u, is_dirty=True) if u.id in tainted else u for u in table.units)
            )
            for name, table in self.head.tables.items()
        }

    def marked(self, kind: str, table: str) -> list[Decision]:
        return [mark for mark in (*self.head.marks, *self.marks) if (mark.kind, mark.table) == (kind, table)]


def slot(delivery: Delivery) -> tuple[str, str, datetime]:
    """Shared by a delivery and those that replace it."""
    return (delivery.feed, delivery.name, delivery.place)


def admit(deliveries: Deliveries, passing: Iterable[Delivery]) -> dict[str, Delivery]:
    """`deliveries` as they would be if these were published, each replacing the earlier ones in its slot."""
    admitted = {delivery.id: replace(delivery, state="published") for delivery in passing}
    resent = [delivery for delivery in admitted.values() if delivery.place != delivery.arrived]
    newest = {slot(delivery): delivery for delivery in sorted(resent, key=lambda each: each.arrived)}
    result = {**deliveries, **admitted}
    for id, delivery in result.items() if newest else ():
        successor = newest.get(slot(delivery))
        is_open = delivery.is_pending or delivery.state == "published"
        if successor and is_open and delivery.arrived < successor.arrived:
            result[id] = replace(delivery, state="replaced", reason=f"replaced by {successor.id[:8]}")
    return result


def up_to(deliveries: Deliveries, last: Delivery) -> dict[str, Delivery]:
    """`deliveries` as if nothing had followed `last` in its feed."""
    later = [each for each in live(deliveries, last.feed) if each.order > last.order]
    return {**deliveries, **{each.id: replace(each, state="replaced") for each in later}}


def live(deliveries: Deliveries, feed: str) -> list[Delivery]:
    """A feed's published deliveries, in order."""
    found = (each for each in deliveries.values() if each.feed == feed and each.state == "published")
    return sorted(found, key=lambda delivery: delivery.order)
