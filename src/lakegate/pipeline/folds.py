"""A merge or history table: how much of the published one can be built on, and the layers that go on top."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from lakegate.engine.scan import age
from lakegate.models.fold_task import FoldTask
from lakegate.pipeline.holes import Awaited
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.staged_table import StagedTable
from lakegate.units import Batch, Layout, Table, Unit, digest

Swap = tuple[Collection[Unit], Collection[Unit]]
"""Some of a table's published units, and those that it is to have in their place."""


def fold_recipe(layout: Layout) -> str:
    return digest(layout.rows_key, layout.track)


def fold(
    plan: Plan,
    feed: str,
    layout: Layout,
    table: StagedTable,
    entering: Sequence[Batch] | None,
    leaving: Sequence[Batch],
) -> Swap:
    """Bring the table up to date. `entering` is None if it is not known to hold all the stored batches."""
    if entering is not None and not leaving:
        if not entering:
            return (), ()
        senders = _senders_affected(layout, entering) or [None]
        latest = [last for sender in senders for last in plan.state.history(feed, sender, None, 1)]
        touched = {unit.partition for batch in entering for unit in batch.units}
        base = table.only(touched) if layout.folds_by_partition else table.whole
        if not latest or (
            _can_resume(layout, latest, entering) and (base.units or layout.folds_by_partition)
        ):
            return base.units, _layered(plan, FoldTask(layout, base, tuple(entering)))
    published, present = plan.published_batches(feed), table.whole
    if any(unit.recipe != fold_recipe(layout) for unit in present.units):
        return present.units, refold(plan, layout, replace(present, units=()), published)
    returning = [batch for batch in entering or () if batch.commit is not None]
    starts = _starts(layout, present, published, [*leaving, *returning])
    return present.units, [
        unit
        for units, batches in starts
        for unit in refold(plan, layout, replace(present, units=units), batches)
    ]


def fold_unless_awaited(
    plan: Plan, feed: str, layout: Layout, table: StagedTable, moving: Sequence[Batch], awaited: Awaited
) -> Swap:
    """Fold anew each partition that these batches touch or that no longer waits. Leave out the awaited."""
    present = table.only(awaited.visited).partitions
    stale = {unit.partition for batch in moving for unit in batch.units}
    stale |= {name for name in awaited.visited if name in awaited.senders or name not in present}
    stale |= {name for name, units in present.items() if units[0].recipe != fold_recipe(layout)}
    stale |= {name for name, hole in table.holes.items() if hole.senders and name not in awaited.senders}
    due = stale - awaited.senders.keys()
    batches = within(plan.batches_in(feed, due), lambda partition: partition in due)
    return table.only(stale).units, refold(plan, layout, Table(table.name, table.shape), batches)


def refold(plan: Plan, layout: Layout, base: Table, batches: Sequence[Batch]) -> tuple[Unit, ...]:
    """Return the units that hold all these batches, built on a base that holds the earlier ones, or none."""
    # A partitioned base is up to date with every committed batch, even one that left no layer.
    top = float("inf") if base.units and layout.partition_by else max(map(age, base.units), default=0)
    folded = [batch for batch in batches if batch.commit is not None and batch.commit <= top]
    folded_ids = {batch.id for batch in folded}
    added = tuple(batch for batch in batches if batch.id not in folded_ids)
    if not added:
        return base.units
    senders = _senders_affected(layout, added)
    affected = tuple(batch for batch in batches if not senders or batch.sender in senders)
    history = () if not folded or _can_resume(layout, folded, added) else affected
    return _layered(plan, FoldTask(layout, base, added, history))


def _layered(plan: Plan, task: FoldTask) -> tuple[Unit, ...]:
    """Run a fold, and return its base's units with the new layers on top."""
    table, recipe, is_local = task.table, fold_recipe(task.layout), task.layout.folds_by_partition
    inputs = [(batch.id, *(unit.id for unit in batch.units)) for batch in (*task.added, *task.history)]
    [layers] = plan.tasks.run(
        f"folding {table.name}", {("fold", recipe, table.name, table.shape, table.version, *inputs): task}
    )
    sources: dict[str | None, list[str]] = {}
    for batch in task.added:
        for unit in batch.units or [batch.raw_unit]:
            sources.setdefault(unit.partition if is_local else None, []).append(unit.id)
    chains = dict(table.partitions)
    for layer in layers:
        below = sorted(chains.get(layer.partition, []), key=age)
        # Each layer names the one beneath it, so one edge reaches them all.
        edges = (*sources.get(layer.partition if is_local else None, []), *(unit.id for unit in below[-1:]))
        unit = Unit(
            layer.id,
            table.name,
            layer.partition,
            layer.kind,
            layer.file,
            table.shape.schema,
            recipe,
            sources=edges,
        )
        chains[layer.partition] = [*below, unit] if layer.kind == "changes" else [unit]
        if table.shape.partition_by and layer.kind == "checkpoint" and not layer.file.rows:
            del chains[layer.partition]
    return tuple(unit for chain in chains.values() for unit in chain)


def _starts(
    layout: Layout, present: Table, published: Sequence[Batch], gone: Sequence[Batch]
) -> list[tuple[tuple[Unit, ...], Sequence[Batch]]]:
    """Return the units still of use without the `gone` batches, and the batches that they must hold."""
    if not gone:
        return [(present.units, published)]
    if layout.folds_by_partition:
        touched = {unit.partition for batch in gone for unit in batch.units or [batch.raw_unit]}
        spared = tuple(unit for unit in present.units if unit.partition not in touched)
        return [
            ((), within(published, lambda partition: partition in touched)),
            (spared, within(published, lambda partition: partition not in touched)),
        ]
    # Going back to before the first withdrawn batch needs that state's checkpoint.
    first = min(batch.commit or 0 for batch in gone)
    kept = tuple(unit for unit in present.units if age(unit) < first)
    can_go_back = not layout.partition_by and any(unit.kind == "checkpoint" for unit in kept)
    return [(kept if can_go_back else (), published)]


def within(batches: Sequence[Batch], is_wanted: Callable[[str | None], bool]) -> list[Batch]:
    """Return the batches, cut down to their rows in some partitions."""
    return [
        replace(batch, gate_result=replace(batch.gate_result, units=units))
        for batch in batches
        if (units := tuple(unit for unit in batch.units if is_wanted(unit.partition)))
    ]


def _senders_affected(layout: Layout, added: Sequence[Batch]) -> set[str | None]:
    """Return the only senders whose rows these batches can change; empty if that is not known."""
    return {batch.sender for batch in added} if layout.sender_column in layout.key else set()


def _can_resume(layout: Layout, folded: Sequence[Batch], added: Sequence[Batch]) -> bool:
    """Whether the present state says all that the fold needs to know about earlier batches."""
    if layout.snapshot and layout.shares_keys:  # It does not say whose snapshots have a key.
        return False
    if layout.delete_when and layout.version_by:  # Nor at which version a key was deleted.
        return False
    is_by_sender = layout.sender_column in layout.key
    last = {batch.sender if is_by_sender else "": batch for batch in folded}
    pairs = [(batch, last[key]) for batch in added if (key := batch.sender if is_by_sender else "") in last]
    if layout.mode == "merge":
        return all(new.order > old.order for new, old in pairs)
    # A history drops repeats, and a version dated between two of them would need both.
    return not layout.version_by and all(new.as_of > old.as_of for new, old in pairs)
