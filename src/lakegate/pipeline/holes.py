"""The partitions that a feed's table should have and does not."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lakegate.models.partitions import periods_of, skipped
from lakegate.models.windows import Partition
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.staged_table import StagedTable
from lakegate.project import feed_table
from lakegate.units import Batch, Hole, Layout, Unit


@dataclass(frozen=True)
class Awaited:
    """With `wait_for: all`, the partitions that some senders have published and others have not."""

    senders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By partition: those that have not."""
    visited: Collection[Partition] = ()
    """The partitions that were looked at anew."""

    @classmethod
    def find(cls, plan: Plan, feed: str, layout: Layout, moving: Sequence[Batch] | None) -> "Awaited":
        """`moving` are the batches that enter or leave the table; None if any may."""
        if layout.awaited is None:
            return cls()
        published = plan.published(feed_table(feed))
        batches = [*(plan.published_batches(feed) if moving is None else moving), *plan.in_hand(feed)]
        visited = {partition for batch in batches for partition in _sent_for(batch)}
        visited |= {decision.partition for decision in plan.decisions if decision.table == published.name}
        visited |= {name for batch in plan.in_hand(feed) for name in batch.gate_result.named}
        was_empty = plan.state.empty_batches(feed) if visited else []
        empty = plan.by_id({batch.id for batch in (*was_empty, *plan.in_hand(feed)) if not batch.units})
        with_rows = plan.batches_in(feed, visited)
        now = _senders_by_partition([*with_rows, *(batch for batch in empty if batch.state == "published")])
        whole = published.only(visited).partitions.keys() - published.holes.keys()
        had_rows = plan.by_id([batch.id for batch in plan.state.batches_in(published.name, whole)])
        before = _senders_by_partition([*had_rows, *was_empty])
        active, given_up = _active_senders(plan, feed, layout), _given_up(plan, feed)
        accepted = _accepted(plan, feed)
        senders = {
            name: hole.senders
            for name, hole in published.holes.items()
            if moving is not None and name not in visited
        }
        filled = {unit.partition for batch in with_rows for unit in batch.units}
        for name in filter(None, (visited & filled) - accepted):
            # A sender that is listed later withdraws nothing that readers already have.
            expected = active & before.get(name, set()) if name in whole else active
            excused = {batch.sender for batch in given_up if name in batch.gate_result.named}
            senders[name] = tuple(sorted(expected - now[name] - excused))
        return cls({name: missing for name, missing in senders.items() if missing}, visited)

    def without(self, units: Iterable[Unit]) -> list[Unit]:
        """Return the units of the partitions that wait for nobody."""
        return [unit for unit in units if unit.partition not in self.senders]


def find_holes(
    plan: Plan, feed: str, layout: Layout, table: StagedTable, awaited: Awaited
) -> dict[str, Hole]:
    """Return the partitions that a pending or recalled batch names, were skipped, or await a sender."""
    pending = (batch for batch in plan.in_hand(feed) if batch.is_pending)
    holes = {
        name: Hole(batch.ref, "held", is_firm=False) for batch in pending for name in batch.gate_result.named
    }
    if layout.sequence:
        accepted = _accepted(plan, feed) | {
            name for batch in _given_up(plan, feed) for name in batch.gate_result.named
        }
        for name in skipped([name for name in table.partitions if name is not None], layout.sequence):
            if name not in accepted:
                holes[name] = replace(holes.get(name, Hole(f"{table.name}@{name}", "missing")), is_firm=True)
    unmended = [batch for batch in plan.find(feed, ["recalled"]) if not batch.closed]
    filled = {batch.slot for batch in plan.find(feed, ["published"], {batch.name for batch in unmended})}
    for batch in unmended:
        if batch.slot not in filled:
            holes |= dict.fromkeys(batch.gate_result.named, Hole(batch.ref, "recalled"))
    present = table.only(holes).partitions
    return {name: hole for name, hole in holes.items() if name not in present} | {
        name: Hole(f"{table.name}@{name}", "missing", senders=senders)
        for name, senders in awaited.senders.items()
    }


def _senders_by_partition(batches: Iterable[Batch]) -> dict[Partition, set[str]]:
    senders: dict[Partition, set[str]] = {}
    for batch in batches:
        for partition in _sent_for(batch):
            senders.setdefault(partition, set()).add(batch.sender)
    return senders


def _sent_for(batch: Batch) -> Collection[Partition]:
    """A file with no rows says that there were none in the period of its `as_of`, if the feed sets one."""
    if batch.units or batch.as_of == batch.position:
        return [unit.partition for unit in batch.units]
    return periods_of(batch.as_of)


def _active_senders(plan: Plan, feed: str, layout: Layout) -> set[str]:
    if layout.awaited or plan.project.feeds[feed].senders:
        return set(layout.awaited or ())
    arrivals = (batch.sender for batch in plan.in_hand(feed) if batch.is_live)
    return {*plan.state.publishing_senders(feed), *arrivals} - {""}


def _accepted(plan: Plan, feed: str) -> set[Partition]:
    return {decision.partition for decision in plan.decided_on(feed_table(feed), "accepted hole")}


def _given_up(plan: Plan, feed: str) -> list[Batch]:
    """Return the batches for which no correction will come."""
    batches = plan.find(feed, ["rejected", "recalled"])
    # Turning down a resend did not give up on the earlier file, which may since have been recalled.
    unmended = {batch.slot for batch in batches if batch.state == "recalled" and not batch.closed}
    return [batch for batch in batches if batch.slot not in unmended]
