"""A plan: the lake's state, and what a call wants to be different. Every step takes one and returns one."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from lakegate.catalog import LakeState
from lakegate.engine import Engine
from lakegate.gate.erase_task import Copy
from lakegate.pipeline.definitions import Definitions
from lakegate.pipeline.staged_table import StagedTable
from lakegate.pipeline.task_cache import TaskCache
from lakegate.project import Project, feed_table
from lakegate.units import Batch, CheckResult, Decision, Event, Findings, Marker, Reason, Unit
from lakegate.units.erasures import Erasure

K = TypeVar("K")


@dataclass(frozen=True)
class Plan:
    state: LakeState
    definitions: Definitions
    tasks: TaskCache
    action: str
    reason: str | None
    batches: Mapping[str, Batch]
    """By id: those that are pending, and those that this call changes. They override the state's."""

    # What a person decided.
    decisions: tuple[Decision, ...] = ()
    events: tuple[Event, ...] = ()
    recalled: frozenset[str] = frozenset()
    dirty: frozenset[str] = frozenset()
    """Every unit downstream of those recalled."""
    reported: frozenset[str] = frozenset()
    """Batches to report on even if their verdict does not change."""
    decided: Mapping[str, Batch] = field(default_factory=dict)
    """`batches` as they were before anything was gated or judged."""

    erasures: tuple[Erasure, ...] = ()
    """Those that this call applies to the deliveries that came before them."""

    # What the run has found.
    copies: Mapping[str, Copy | None] = field(default_factory=dict)
    """By batch id: its file without the erased records, or None if it could not be searched."""
    erased_units: frozenset[str] = frozenset()
    """The stored units that were built on those batches."""
    markers: tuple[Marker, ...] = ()
    """Those that this call has taken. A dry run has not recorded them."""
    incomplete: Mapping[str, Reason] = field(default_factory=dict)
    """By id: the batches that cannot be judged until another file comes."""
    outsiders: Mapping[str, Reason] = field(default_factory=dict)
    """By id: the batches that have no place in their feed's set."""
    rejoined: Mapping[str, tuple[Batch, ...]] = field(default_factory=dict)
    """By the id of a pending lead: its published parts, as they will be once it is published."""
    results: Mapping[str, tuple[CheckResult, ...]] = field(default_factory=dict)
    """For each batch that was judged or replayed."""
    refusals: Mapping[str, tuple[CheckResult, ...]] = field(default_factory=dict)
    """By table."""
    frozen: frozenset[str] = frozenset()
    """Tables that stay as they are, though their definition or inputs have changed."""
    stalled: frozenset[str] = frozenset()
    """Batches that change a failure which was approved, and so wait for a fresh approval."""
    rechecks: frozenset[tuple[str, str | None]] = frozenset()
    """Models and partitions whose published units are to be checked again."""

    @property
    def project(self) -> Project:
        return self.definitions.project

    @property
    def engine(self) -> Engine:
        return self.tasks.engine

    @property
    def is_decision(self) -> bool:
        """Whether a person asked for this call with a reason, unlike a run or an ingest."""
        return self.reason is not None

    def with_batches(self, changed: Iterable[Batch]) -> "Plan":
        by_id = {batch.id: batch for batch in changed}
        return replace(self, batches={**self.batches, **by_id}) if by_id else self

    def reporting_on(self, changed: Collection[Batch]) -> "Plan":
        return replace(self.with_batches(changed), reported=self.reported | {batch.id for batch in changed})

    # Batches, as this plan has them.

    @cached_property
    def _by_feed(self) -> dict[str, list[Batch]]:
        return grouped(
            sorted(self.batches.values(), key=lambda batch: batch.arrived), lambda batch: batch.feed
        )

    @cached_property
    def _by_sender(self) -> dict[tuple[str, str], list[Batch]]:
        return grouped(self.batches.values(), lambda batch: (batch.feed, batch.sender))

    @cached_property
    def _by_set(self) -> dict[str, list[Batch]]:
        return grouped(self.batches.values(), lambda batch: batch.set_key)

    def in_hand(self, feed: str) -> list[Batch]:
        """Return a feed's share of `batches`, in order of arrival."""
        return self._by_feed.get(feed, [])

    def pending(self) -> list[Batch]:
        """Return the held and waiting batches of the feeds that are still defined."""
        return [batch for feed in self.project.feeds for batch in self.in_hand(feed) if batch.is_pending]

    def by_id(self, ids: Collection[str]) -> list[Batch]:
        stored = self.state.batches_by_id([id for id in ids if id not in self.batches])
        return [*stored, *(self.batches[id] for id in ids if id in self.batches)]

    def find(self, feed: str, states: Collection[str], names: Collection[str] | None = None) -> list[Batch]:
        """Return a feed's batches in some states, with some names or any, in order of arrival."""
        stored = [batch for batch in self.state.batches(feed, states, names) if batch.id not in self.batches]
        in_hand = [
            batch
            for batch in self.in_hand(feed)
            if batch.state in states and (names is None or batch.name in names)
        ]
        return sorted([*stored, *in_hand], key=lambda batch: batch.arrived)

    def published_batches(self, feed: str) -> list[Batch]:
        """Return all of a feed's published batches, in its order. The cost grows with its history."""
        return in_order(self.find(feed, ["published"]))

    def batches_in(self, feed: str, partitions: Collection[str | None]) -> list[Batch]:
        """Return, in order, the published batches that have rows in these partitions."""
        stored = self.state.batches_in(feed_table(feed), partitions)
        in_hand = (
            batch
            for batch in self.in_hand(feed)
            if batch.state == "published" and any(unit.partition in partitions for unit in batch.units)
        )
        return in_order([*(batch for batch in stored if batch.id not in self.batches), *in_hand])

    def members(self, batch: Batch) -> list[Batch]:
        """Return the batches of this one's set, in any state and in order of arrival; or else itself."""
        if not batch.set_key:
            return [batch]
        stored = (member for member in self.state.members([batch.set_key]) if member.id not in self.batches)
        return sorted([*stored, *self._by_set.get(batch.set_key, ())], key=lambda member: member.arrived)

    def parts_of(self, batch: Batch) -> list[Batch]:
        """Return the batches that are gated as one with this one, itself included, in order of name."""
        if not batch.lead or not batch.is_live:
            return [batch]
        members = (*self.members(batch), *self.rejoined.get(batch.lead, ()), batch)
        parts = {part.id: part for part in members if part.lead == batch.lead and part.is_live}
        return sorted(parts.values(), key=lambda part: part.name)

    def history(self, batches: Sequence[Batch], depth: int) -> list[Batch]:
        """Return, in order, one sender's published batches, with the last `depth` before each of these."""
        feed, in_hand = batches[0].feed, self._by_sender.get((batches[0].feed, batches[0].sender), [])
        needed = depth + sum(self.was_published(batch) for batch in in_hand)  # Some may have left since.
        stored: dict[str, Batch] = {}
        loaded: list[Batch] = []
        for batch in reversed(in_order(batches)):
            if bisect_left(loaded, batch.order, key=lambda earlier: earlier.order) < needed:
                limit = (
                    needed if len(batches) == 1 else 2 * needed
                )  # The spare ones serve the batches before.
                loaded = self.state.history(feed, batch.sender, batch, limit)
                stored |= {earlier.id: earlier for earlier in loaded}
                if len(loaded) < limit:
                    break
        merged = [*(batch for batch in stored.values() if batch.id not in self.batches), *in_hand]
        return in_order(batch for batch in merged if batch.state == "published" and batch.is_lead)

    @cached_property
    def before_judging(self) -> "Plan":
        return replace(self, batches=self.decided)

    def as_decided(self, batch: Batch) -> Batch:
        return self.decided.get(batch.id) or self.state.as_stored(batch) or batch

    def was_published(self, batch: Batch) -> bool:
        stored = self.state.as_stored(batch)
        return stored is not None and stored.state == "published"

    def is_amended(self, batch: Batch) -> bool:
        """Whether this call amends it, and it is published."""
        stored = self.state.as_stored(batch) if self.was_published(batch) else None
        return bool(stored and stored.gate_result.amendments != batch.gate_result.amendments)

    def corrects_published(self, batch: Batch) -> bool:
        """Whether this call recalls a published batch, and gives this one in its place."""
        return any(map(self.was_published, self.by_id([batch.corrects] if batch.corrects else [])))

    def findings(self, batch: Batch) -> Findings:
        return batch.new_findings or self.state.findings([batch])[0]

    def holding(self, batch: Batch) -> list[CheckResult]:
        """Return the failures that hold a batch: as this call found them, or else as recorded."""
        results = self.results[batch.id] if batch.id in self.results else self.state.audit(batch.id).results
        return [result for result in results if result.holds]

    # Tables, as they are published.

    def published(self, table: str) -> StagedTable:
        """Return a defined table with nothing changed."""
        shape = self.state.shapes.get(table) or self.definitions.shape(table)
        stored = self.state.table_state(table)
        return StagedTable(self.state, table, shape, stored.holes, is_withdrawn=stored.is_withdrawn)

    @cached_property
    def dirty_units(self) -> list[Unit]:
        """The current units that are recalled or rest on something recalled, before this call or by it."""
        return [*self.state.dirty_units, *self.state.current_units(self.dirty | self.recalled)]

    def is_dirty(self, unit: Unit) -> bool:
        return unit.is_dirty or unit.id in self.dirty or unit.id in self.recalled

    def decided_on(self, table: str, kind: str) -> list[Decision]:
        decisions = (*self.state.decisions, *self.decisions)
        return [decision for decision in decisions if (decision.table, decision.kind) == (table, kind)]


def in_order(batches: Iterable[Batch]) -> list[Batch]:
    """Sort one feed's batches by `as_of`, then by arrival."""
    return sorted(batches, key=lambda batch: batch.order)


def grouped(batches: Iterable[Batch], key: Callable[[Batch], K]) -> dict[K, list[Batch]]:
    """Return the batches by a key, keeping their order."""
    groups: dict[K, list[Batch]] = {}
    for batch in batches:
        groups.setdefault(key(batch), []).append(batch)
    return groups
