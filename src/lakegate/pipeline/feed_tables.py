"""A feed's table, as a function of its deliveries and their states."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from lakegate.engine.scan import age
from lakegate.models.fold import history_columns
from lakegate.models.fold_task import FoldTask
from lakegate.models.partitions import skipped
from lakegate.pipeline.plan import Deliveries, Plan, live, slot
from lakegate.pipeline.row_gate import gated
from lakegate.pipeline.workspace import Workspace
from lakegate.project import feed_table
from lakegate.units import Delivery, Hole, Layout, Shape, Table, Unit, digest, new_id

Start = tuple[tuple[Unit, ...], Sequence[Delivery]]
"""Published units that can be built on, and all the deliveries that the result is to hold."""


def accepted_unit(delivery: Delivery, part: Unit) -> Unit:
    name, schema = feed_table(delivery.feed), gated(delivery).schema
    return Unit(part.id, name, part.partition, "rows", part.file, schema, sources=(delivery.id,))


class FeedTables:
    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self._workspace = workspace
        self._plan = plan
        self._folds: dict[tuple[object, ...], tuple[Unit, ...]] = {}
        self._standing: dict[str, Table] = {}

    def layout(self, feed: str, is_frozen: bool) -> Layout:
        standing = self._plan.head.standings.get(feed_table(feed))
        stored = standing.layout if standing and is_frozen else None
        return stored or self._workspace.definitions.layouts[feed]

    def standing(self, feed: str) -> Table:
        """What readers see now, less whatever this plan recalls."""
        if feed not in self._standing:
            self._standing[feed] = self.table(feed, self._plan.deliveries, is_frozen=True)
        return self._standing[feed]

    def table(self, feed: str, deliveries: Deliveries, is_frozen: bool = False) -> Table:
        """A frozen feed keeps the contract that its table was published under."""
        layout, name = self.layout(feed, is_frozen), feed_table(feed)
        published = live(deliveries, feed)
        added = {column: kind for each in published for column, kind in gated(each).added}
        schema = (*layout.schema, *added.items(), *history_columns(layout))
        shape = Shape(schema, layout.partition_by, layout.key if layout.is_folded else ())
        empty = Table(name, shape)
        units = (
            self._folded(feed, layout, empty, published)
            if layout.is_folded
            else self._stacked(layout, published)
        )
        table = Table(name, shape, units)
        return (
            replace(table, holes=self._holes(feed, layout, table, deliveries))
            if layout.partition_by
            else table
        )

    def _stacked(self, layout: Layout, published: Sequence[Delivery]) -> tuple[Unit, ...]:
        parts = [(delivery, part) for delivery in published for part in gated(delivery).parts]
        if layout.mode == "replace":
            parts = list({part.partition: (delivery, part) for delivery, part in parts}.values())
        present = self._plan.published.get(feed_table(published[0].feed)) if published else None
        known = {unit.id: unit for unit in present.units} if present else {}
        return tuple(known.get(part.id) or accepted_unit(delivery, part) for delivery, part in parts)

    def _folded(
        self, feed: str, layout: Layout, empty: Table, published: Sequence[Delivery]
    ) -> tuple[Unit, ...]:
        recipe = digest(layout.rows_key, layout.track)
        key = (feed, recipe, *((each.id, gated(each).added) for each in published))
        if key not in self._folds:
            present = self._plan.published.get(empty.name, empty)
            staying = {each.id for each in published}
            gone = [each for each in live(self._plan.head.deliveries, feed) if each.id not in staying]
            if any(unit.recipe != recipe for unit in present.units):
                starts: list[Start] = [((), published)]
            else:
                starts = _starts(layout, present, published, gone)
            self._folds[key] = tuple(
                unit
                for base, some in starts
                for unit in self._built_on(layout, replace(empty, units=base), some, recipe)
            )
        return self._folds[key]

    def _built_on(
        self, layout: Layout, base: Table, published: Sequence[Delivery], recipe: str
    ) -> tuple[Unit, ...]:
        # A partitioned base is up to date with every committed delivery, even one that left no layer.
        reach = max(map(age, base.units), default=0)
        reach = float("inf") if base.units and layout.partition_by else reach
        folded = [each for each in published if each.commit is not None and each.commit <= reach]
        done = {each.id for each in folded}
        added = tuple(each for each in published if each.id not in done)
        if not added:
            return base.units
        history = () if not folded or _can_resume(layout, folded[-1], added) else tuple(published)
        return self._layered(FoldTask(layout, base, added, history), recipe)

    def _layered(self, task: FoldTask, recipe: str) -> tuple[Unit, ...]:
        table = task.table
        [layers] = self._workspace.map(f"folding {table.name}", [task])
        self._workspace.written += [layer.file for layer in layers]
        chains = dict(table.partitions)
        is_local = _is_local(task.layout)
        feeding: dict[str | None, list[str]] = {}
        for delivery in task.added:
            for partition, id in [(p.partition, p.id) for p in gated(delivery).parts] or [
                (None, delivery.id)
            ]:
                feeding.setdefault(partition if is_local else None, []).append(id)
        for layer in layers:
            parts = feeding.get(layer.partition if is_local else None, [])
            below = chains.get(layer.partition, [])
            # Each layer names the one beneath it, so one edge reaches them all.
            sources = (*parts, *(unit.id for unit in sorted(below, key=age)[-1:]))
            unit = Unit(
                new_id(), table.name, layer.partition, layer.kind, layer.file, table.shape.schema, recipe
            )
            chains[layer.partition] = [
                *(below if layer.kind == "changes" else []),
                replace(unit, sources=sources),
            ]
            if table.shape.partition_by and layer.kind == "checkpoint" and not layer.file.rows:
                del chains[layer.partition]
        return tuple(unit for chain in chains.values() for unit in chain)

    def _holes(self, feed: str, layout: Layout, table: Table, deliveries: Deliveries) -> dict[str, Hole]:
        own = [each for each in deliveries.values() if each.feed == feed]
        filled = {slot(each) for each in own if each.state == "published"}
        accepted = {mark.partition for mark in self._plan.marked("accepted hole", table.name)}
        accepted |= {
            name for each in own if each.state == "rejected" or each.closed for name in gated(each).named
        }
        holes = {
            name: Hole(each.ref, "held", is_firm=False)
            for each in own
            if each.is_pending
            for name in gated(each).named
        }
        if layout.sequence:
            for name in skipped([each for each in table.partitions if each is not None], layout.sequence):
                if name not in accepted:
                    holes[name] = replace(
                        holes.get(name, Hole(f"{table.name}@{name}", "missing")), is_firm=True
                    )
        for each in own:
            if each.state == "recalled" and not each.closed and slot(each) not in filled:
                holes |= dict.fromkeys(gated(each).named, Hole(each.ref, "recalled"))
        return {name: hole for name, hole in holes.items() if name not in table.partitions}


def _is_local(layout: Layout) -> bool:
    """Unless the partition is part of the key, a row in one partition can remove a row in another."""
    return layout.partition_by in layout.key and not layout.snapshot


def _starts(
    layout: Layout, present: Table, published: Sequence[Delivery], gone: Sequence[Delivery]
) -> list[Start]:
    """What is still of use in a folded table once the deliveries that are `gone` are taken out."""
    if not gone:
        return [(present.units, published)]
    if _is_local(layout):
        touched = {name for each in gone for name in [p.partition for p in gated(each).parts] or [None]}
        spared = tuple(unit for unit in present.units if unit.partition not in touched)
        return [
            ((), _within(published, lambda name: name in touched)),
            (spared, _within(published, lambda name: name not in touched)),
        ]
    # Going back to before the first withdrawn delivery needs that state's checkpoint.
    first = min(each.commit or 0 for each in gone)
    kept = tuple(unit for unit in present.units if age(unit) < first)
    can_go_back = not layout.partition_by and any(unit.kind == "checkpoint" for unit in kept)
    return [(kept if can_go_back else (), published)]


def _within(deliveries: Sequence[Delivery], is_wanted: Callable[[str | None], bool]) -> list[Delivery]:
    """The deliveries, cut down to their rows in some partitions."""
    return [
        replace(each, gated=replace(gated(each), parts=parts))
        for each in deliveries
        if (parts := tuple(part for part in gated(each).parts if is_wanted(part.partition)))
    ]


def _can_resume(layout: Layout, last: Delivery, added: Sequence[Delivery]) -> bool:
    """Whether the present state says all that the fold needs to know about earlier deliveries."""
    if layout.mode == "merge":
        return added[0].order > last.order
    # A history drops repeats, and a version dated between two of them would need both.
    return not layout.version_by and added[0].as_of > last.as_of
