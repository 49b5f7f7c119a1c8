"""The held batches that need not be judged again, since nothing that their feed's checks saw can change."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lakegate.pipeline.batch_gate import pending_clashes
from lakegate.pipeline.plan import Plan, grouped
from lakegate.project import feed_table
from lakegate.units import Batch, digest

_OWN_HOLD = "feed/"
"""Starts the `judged_inputs` of a batch that its feed's checks hold, rather than a model's."""


def own_hold_inputs(plan: Plan, batch: Batch) -> str:
    """Return the `judged_inputs` of a batch that its feed's checks hold; none if every run must judge it.

    They name only the rules. A call leaves these holds true of the lake that it commits, so the next need
    only ask what it changes itself.
    """
    # Learned checks may draw on other senders' deliveries, of any date.
    is_borrowed = batch.sender and all(result.name.startswith("learned") for result in plan.holding(batch))
    return "" if is_borrowed or plan.frozen or plan.refusals else _rules_key(plan)


def is_held_by_model(batch: Batch) -> bool:
    return bool(batch.judged_inputs) and not batch.judged_inputs.startswith(_OWN_HOLD)


def to_judge_again(plan: Plan) -> list[Batch]:
    """Return the batches that their feeds' checks hold, so that the next run with work judges them."""
    held = (batch for batch in plan.pending() if batch.judged_inputs.startswith(_OWN_HOLD))
    return [replace(batch, judged_inputs="") for batch in held]


def _rules_key(plan: Plan) -> str:
    return _OWN_HOLD + digest(plan.project.fingerprint, sys.modules["lakegate"].__version__)


def standing_holds(plan: Plan) -> frozenset[str]:
    """Return the ids of the holds that stand whichever of the other pending batches are published."""
    key = _rules_key(plan)
    standing = {
        batch.id: batch
        for batch in plan.pending()
        if batch.state == "held"
        and batch.judged_inputs == key
        and not (batch.set_key or batch.new_findings or batch.id in plan.reported)
    }
    if not standing or not _only_adds_batches(plan):
        return frozenset()
    # One that is judged again may pass, and so bear on others in its turn.
    due = [batch for batch in plan.pending() if batch.id not in standing]
    while due:
        due = [standing.pop(id) for id in set(_affected(plan, list(standing.values()), due))]
    return frozenset(standing)


def affected_out_of_sight(plan: Plan) -> frozenset[str]:
    """Return the ids of the pending batches that this call may bear on, though no table's rows change.

    A published batch's rows may be overwritten, or await a sender, and still count once another joins them.
    """
    affected = set()
    for name, pending in grouped(plan.pending(), lambda batch: batch.feed).items():
        feed = plan.project.feeds[name]
        changed = [one for one in plan.in_hand(name) if one.state == "published" or plan.was_published(one)]
        if changed and feed.mode != "append":
            first = min(batch.order for batch in changed)
            affected |= {batch.id for batch in pending if first < batch.order}
        if feed.wait_for == "all":
            partitions = {partition for batch in changed for partition in batch.gate_result.named}
            affected |= {batch.id for batch in pending if not partitions.isdisjoint(batch.gate_result.named)}
    return frozenset(affected)


def _only_adds_batches(plan: Plan) -> bool:
    """Whether the tables are up to date, and can change only by pending batches being published."""
    states = [plan.state.table_state(table) for table in plan.definitions.schemas]
    return (
        all(batch.is_pending and not plan.was_published(batch) for batch in plan.batches.values())
        and all(state.built_as and not (state.refusals or state.is_dirty) for state in states)
        and not (plan.decisions or plan.erasures or plan.frozen or plan.dirty_units or plan.recalled)
    )


def _affected(plan: Plan, held: Sequence[Batch], due: Sequence[Batch]) -> Iterator[str]:
    """Yield the ids of the held batches whose results may change if any that are due are published."""
    definitions, due_by_feed = plan.definitions, grouped(due, lambda batch: batch.feed)
    changing = definitions.graph.downstream(map(feed_table, due_by_feed))
    for feed, batches in grouped(held, lambda batch: batch.feed).items():
        read = definitions.tables_read_by(definitions.cross_table_checks(feed_table(feed)))
        rivals = due_by_feed.get(feed, [])
        if not changing.isdisjoint(read) or (rivals and _affects_all(plan, feed, rivals)):
            yield from (batch.id for batch in batches)
        elif rivals:
            yield from _affected_in_feed(plan, feed, batches, rivals)


def _affects_all(plan: Plan, feed: str, due: Sequence[Batch]) -> bool:
    """Whether they can move a baseline that is the whole table, or free keys that are published."""
    is_any_resent = any(batch.position != batch.arrived or batch.set_key for batch in due)
    layout = plan.definitions.layouts[feed]
    return (
        is_any_resent
        or (layout.mode == "replace" and layout.shares_keys)
        or any(check.against == "published" for check in plan.project.feeds[feed].named_checks)
    )


def _affected_in_feed(plan: Plan, feed: str, held: Sequence[Batch], due: Sequence[Batch]) -> Iterator[str]:
    by_sender = grouped(due, lambda batch: batch.sender)
    first = {sender: min(batch.order for batch in batches) for sender, batches in by_sender.items()}
    names, checksums = {batch.name for batch in due}, {batch.raw.sha256 for batch in due}
    clashes = pending_clashes(plan, feed)
    clashing = {id for batch in due for id in clashes.get(batch.id, ())}
    for batch in held:
        has_new_history = batch.sender in first and first[batch.sender] < batch.order
        has_rival = batch.name in names or batch.raw.sha256 in checksums or batch.id in clashing
        # An undeclared column takes its type from the batches that are published first.
        if has_new_history or has_rival or batch.gate_result.added:
            yield batch.id
