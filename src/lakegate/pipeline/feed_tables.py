"""A feed's table, as a function of its batches and their states."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import lru_cache

from lakegate.models.fold import history_columns
from lakegate.pipeline.folds import Swap, fold, fold_unless_awaited
from lakegate.pipeline.holes import Awaited, find_holes
from lakegate.pipeline.plan import Plan, in_order
from lakegate.pipeline.staged_table import StagedTable
from lakegate.project import feed_table
from lakegate.units import Batch, Layout, Schema, Shape, Unit, digest


def layout_of(plan: Plan, feed: str, is_frozen: bool) -> Layout:
    """A frozen feed keeps the contract that its table was published under."""
    stored = plan.state.table_state(feed_table(feed)).layout if is_frozen else None
    return stored or plan.definitions.layouts[feed]


def stage_feed(plan: Plan, feed: str, is_frozen: bool = False, with_awaited: bool = False) -> StagedTable:
    """Return the feed's table as the plan would leave it; or as if no partition awaited a sender."""
    layout, name = layout_of(plan, feed, is_frozen), feed_table(feed)
    schema = (*layout.schema, *added_columns(plan, feed, layout), *history_columns(layout))
    shape = Shape(schema, layout.partition_by, layout.key if layout.is_folded else ())
    table = replace(plan.published(name), shape=shape, built_as=_built_as(layout))
    is_up_to_date = _is_up_to_date(plan, feed, layout)
    has_news = plan.in_hand(feed) or any(decision.table == name for decision in plan.decisions)
    if is_up_to_date and not (has_news or with_awaited):
        return table
    entering, leaving = _moves(plan, feed)
    awaited = Awaited.find(plan, feed, layout, [*entering, *leaving] if is_up_to_date else None)
    if with_awaited:
        awaited = Awaited(visited={*awaited.visited, *awaited.senders})
    may_wait = layout.awaited is not None or any(hole.senders for hole in table.holes.values())
    if layout.folds_by_partition and may_wait:
        old, new = fold_unless_awaited(plan, feed, layout, table, [*entering, *leaving], awaited)
    elif layout.is_folded:
        old, new = fold(plan, feed, layout, table, entering if is_up_to_date else None, leaving)
    elif not is_up_to_date:
        old, new = table.units, awaited.without(stack(layout, plan.published_batches(feed)))
    elif layout.awaited is not None:
        units = stack(layout, plan.batches_in(feed, awaited.visited))
        old = table.only(awaited.visited).units
        new = awaited.without(unit for unit in units if unit.partition in awaited.visited)
    elif layout.mode == "append":
        old, new = stack(layout, leaving), stack(layout, entering)
    else:
        old, new = _replace_partitions(plan, feed, layout, table, entering, leaving)
    table = replace(table.replacing(old, new), batches={batch.id: batch for batch in entering})
    return replace(table, holes=find_holes(plan, feed, layout, table, awaited) if layout.partition_by else {})


def stack(layout: Layout, batches: Sequence[Batch]) -> list[Unit]:
    """Return the units that batches, in order, leave in an `append` or `replace` table."""
    if layout.mode != "replace":
        return [unit for batch in batches for unit in batch.units]
    last = {(batch.sender, unit.partition): batch.lead_or_id for batch in batches for unit in batch.units}
    return [
        unit
        for batch in batches
        for unit in batch.units
        if last[batch.sender, unit.partition] == batch.lead_or_id
    ]


def added_columns(plan: Plan, feed: str, layout: Layout) -> Schema:
    """Return the undeclared columns of the published batches, in the order that they first bring them."""
    added, (batches, leaving) = plan.state.table_state(feed_table(feed)).added, _moves(plan, feed)
    bringing = [batch for batch in batches if batch.gate_result.added]
    if not _is_up_to_date(plan, feed, layout) or (added and (leaving or _has_late_batch(plan, bringing))):
        added, bringing = (), plan.published_batches(feed)
    return tuple(
        (dict(added) | {name: kind for batch in bringing for name, kind in batch.gate_result.added}).items()
    )


def _has_late_batch(plan: Plan, batches: Sequence[Batch]) -> bool:
    latest = plan.state.history(batches[0].feed, None, None, 1) if batches else []
    return any(batches[0].order < last.order for last in latest)


@lru_cache(maxsize=1024)
def _built_as(layout: Layout) -> str:
    # `rows_key` covers `delete_when`, which is left out so that stored fingerprints still match.
    return digest(astuple(layout)[:-1])


def _is_up_to_date(plan: Plan, feed: str, layout: Layout) -> bool:
    return plan.state.table_state(feed_table(feed)).built_as == _built_as(layout)


def _moves(plan: Plan, feed: str) -> tuple[list[Batch], list[Batch]]:
    """Return the batches whose rows enter the table, and those whose rows leave it. A replay does both."""
    entering, leaving = [], []
    for batch in in_order(plan.in_hand(feed)):
        stored = plan.state.as_stored(batch) if plan.was_published(batch) else None
        if not (stored and batch.state == "published" and stored.gate_result == batch.gate_result):
            entering += [batch] if batch.state == "published" else []
            leaving += [stored] if stored else []
    return entering, leaving


def _replace_partitions(
    plan: Plan,
    feed: str,
    layout: Layout,
    table: StagedTable,
    entering: Sequence[Batch],
    leaving: Sequence[Batch],
) -> Swap:
    """Give each partition that these batches have rows in to each sender's last batch that has any."""
    touched = {unit.partition for batch in (*entering, *leaving) for unit in batch.units}
    present = table.only(touched).units
    owners = {unit.batch or "" for unit in present}
    if owners.isdisjoint(batch.id for batch in leaving):
        contenders = in_order([*plan.by_id(owners), *entering])
    else:
        contenders = plan.batches_in(feed, touched)
    return present, [unit for unit in stack(layout, contenders) if unit.partition in touched]
