"""A feed's table, as a function of its batches and their states."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, replace

from lakegate.models.fold import history_columns
from lakegate.models.partitions import skipped
from lakegate.pipeline.folds import Swap, fold
from lakegate.pipeline.plan import Plan, in_order
from lakegate.pipeline.staged_table import StagedTable
from lakegate.project import feed_table
from lakegate.units import Batch, Hole, Layout, Schema, Shape, Unit, digest


def layout_of(plan: Plan, feed: str, is_frozen: bool) -> Layout:
    """A frozen feed keeps the contract that its table was published under."""
    stored = plan.state.table_state(feed_table(feed)).layout if is_frozen else None
    return stored or plan.definitions.layouts[feed]


def stage_feed(plan: Plan, feed: str, is_frozen: bool = False) -> StagedTable:
    """Return the feed's table as the plan would leave it."""
    layout, name = layout_of(plan, feed, is_frozen), feed_table(feed)
    schema = (*layout.schema, *added_columns(plan, feed, layout), *history_columns(layout))
    shape = Shape(schema, layout.partition_by, layout.key if layout.is_folded else ())
    table = replace(plan.published(name), shape=shape, built_as=_built_as(layout))
    is_up_to_date = _is_up_to_date(plan, feed, layout)
    if (
        is_up_to_date
        and not plan.in_hand(feed)
        and all(decision.table != name for decision in plan.decisions)
    ):
        return table
    entering, leaving = _moves(plan, feed)
    if layout.is_folded:
        old, new = fold(plan, feed, layout, table, entering if is_up_to_date else None, leaving)
    elif not is_up_to_date:
        old, new = table.units, stack(layout, plan.published_batches(feed))
    elif layout.mode == "append":
        old, new = stack(layout, leaving), stack(layout, entering)
    else:
        old, new = _replace_partitions(plan, feed, layout, table, entering, leaving)
    table = replace(table.replacing(old, new), batches={batch.id: batch for batch in entering})
    return replace(table, holes=_holes(plan, feed, layout, table) if layout.partition_by else {})


def stack(layout: Layout, batches: Sequence[Batch]) -> list[Unit]:
    """Return the units that batches, in order, leave in an `append` or `replace` table."""
    units = [unit for batch in batches for unit in batch.units]
    return list({unit.partition: unit for unit in units}.values()) if layout.mode == "replace" else units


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
    latest = plan.state.history(batches[0].feed, batches[0].sender, None, 1) if batches else []
    return any(batches[0].order < last.order for last in latest)


def _built_as(layout: Layout) -> str:
    return digest(astuple(layout))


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
    """Give each partition that these batches have rows in to the last batch that has any."""
    touched = {unit.partition for batch in (*entering, *leaving) for unit in batch.units}
    present = table.only(touched).units
    owners = {unit.batch or "" for unit in present}
    if owners.isdisjoint(batch.id for batch in leaving):
        contenders = in_order([*plan.by_id(owners), *entering])
    else:
        contenders = plan.published_batches(feed)
    return present, [unit for unit in stack(layout, contenders) if unit.partition in touched]


def _holes(plan: Plan, feed: str, layout: Layout, table: StagedTable) -> dict[str, Hole]:
    """Return the partitions that a pending or recalled batch names, or that `sequence` says were skipped."""
    pending, recalled = (
        [batch for batch in plan.in_hand(feed) if batch.is_pending],
        plan.find(feed, ["recalled"]),
    )
    holes = {
        name: Hole(batch.ref, "held", is_firm=False) for batch in pending for name in batch.gate_result.named
    }
    if layout.sequence:
        accepted = _accepted_holes(plan, feed, recalled)
        for name in skipped([name for name in table.partitions if name is not None], layout.sequence):
            if name not in accepted:
                holes[name] = replace(holes.get(name, Hole(f"{table.name}@{name}", "missing")), is_firm=True)
    awaited = [batch for batch in recalled if not batch.closed]
    filled = {batch.slot for batch in plan.find(feed, ["published"], {batch.name for batch in awaited})}
    for batch in awaited:
        if batch.slot not in filled:
            holes |= dict.fromkeys(batch.gate_result.named, Hole(batch.ref, "recalled"))
    present = table.only(holes).partitions
    return {name: hole for name, hole in holes.items() if name not in present}


def _accepted_holes(plan: Plan, feed: str, recalled: Collection[Batch]) -> set[str | None]:
    given_up = [*plan.find(feed, ["rejected"]), *(batch for batch in recalled if batch.closed)]
    accepted = {decision.partition for decision in plan.decided_on(feed_table(feed), "accepted hole")}
    return accepted | {name for batch in given_up for name in batch.gate_result.named}
