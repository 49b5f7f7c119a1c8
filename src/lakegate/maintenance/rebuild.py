"""Comparing the published tables with a build from scratch.

Feeds' tables are built from the raw bytes, and each model from its published inputs. If every step
agrees then so does the whole, and a table that differs does not drag those after it into the report.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from lakegate.engine.compare import unequal_rows
from lakegate.errors import counted
from lakegate.gate import GateTask
from lakegate.models.kinds import kind_of
from lakegate.models.node import Node
from lakegate.pipeline.feed_tables import FeedTables
from lakegate.pipeline.model_tables import ModelTables, StagedModel
from lakegate.pipeline.plan import Plan, live
from lakegate.pipeline.row_gate import gated, with_partition_names
from lakegate.pipeline.workspace import Workspace
from lakegate.project import feed_table
from lakegate.units import Delivery, Head, Shape, Table, TableState

_MOST_LISTED = 5

Unequal = dict[str | None, int]
"""For each partition that differs, in how many rows."""


@dataclass(frozen=True)
class Comparison:
    table: str
    kind: Literal["same", "differs", "unstable", "not_local", "not_compared"]
    message: str = ""
    is_fault: bool = False


def compare_with_rebuild(workspace: Workspace, head: Head, is_settled: bool) -> Iterator[Comparison]:
    """`is_settled`: the last writer left nothing undone under these very definitions."""
    rebuild = _Rebuild(workspace, head, is_settled)
    for feed in workspace.project.feeds:
        yield rebuild.feed(feed)
    for node in workspace.definitions.graph.nodes.values():
        yield from rebuild.model(replace(node, checks=()))
    for name in sorted(head.tables.keys() - workspace.definitions.schemas.keys()):
        yield Comparison(name, "not_compared", "It is no longer defined; `lakegate run` drops it.")


class _Rebuild:
    def __init__(self, workspace: Workspace, head: Head, is_settled: bool) -> None:
        self._workspace = workspace
        self._head = head
        self._is_settled = is_settled
        self._tables: dict[str, Table] = {}
        """The published tables met so far, with their holes."""

    def feed(self, feed: str) -> Comparison:
        name, before = feed_table(feed), live(self._head.deliveries, feed)
        if before and self._standing(name).layout != self._workspace.definitions.layouts[feed]:
            self._publish(self._head.tables.get(name, Table(name, Shape(()))))
            return self._behind(name, "Its contract has been edited")
        after = self._gate(feed, before)
        bare = Plan.on(replace(self._head, tables={}), "verify")
        built = FeedTables(self._workspace, bare).table(feed, {**bare.deliveries, **{d.id: d for d in after}})
        found = self._difference(self._publish(built), built)
        recounted = [old.ref for old, new in zip(before, after, strict=True) if _counts(old) != _counts(new)]
        if recounted:
            found = f"{found or 'its counts differ'}, starting with {recounted[0]}"
        if not found:
            return Comparison(name, "same")
        cure = "An upgrade may have changed how they are read; otherwise restore the lake from a backup"
        return Comparison(name, "differs", f"Built again from the raw bytes, {found}. {cure}.", True)

    def model(self, node: Node) -> Iterator[Comparison]:
        name, present = node.name, self._head.tables.get(node.name)
        if present and any(unit.is_dirty for unit in present.units):
            self._publish(present)
            yield self._behind(name, "It is dirty")
            return
        staged = self._build(node)
        published = self._publish(staged.table)
        windows = [*staged.windows.values(), *(window for window, _ in staged.errors)]
        if not self._is_settled and {w.recipe for w in windows} != {u.recipe for u in published.units}:
            yield self._behind(name, "Its definition or inputs have changed")
        elif staged.errors:
            message = f"It no longer builds: {staged.errors[0][1].message}. Mend the model and run again."
            yield Comparison(name, "differs", message, True)
        elif found := self._difference(published, staged.table):
            yield self._explain(node, staged.table, found)
        else:
            yield Comparison(name, "same")
            if any(window.sliced for window in windows) and len(published.partitions) > 1:
                yield from self._locality(node, published)

    def _standing(self, name: str) -> TableState:
        return self._head.standings.get(name, TableState())

    def _publish(self, like: Table) -> Table:
        """The published table of that name. One that never had rows has no shape on record."""
        table = self._head.tables.get(like.name, Table(like.name, like.shape))
        self._tables[like.name] = replace(table, holes=self._standing(like.name).holes)
        return table

    def _behind(self, name: str, why: str) -> Comparison:
        is_refused = bool(self._standing(name).refusals)
        cure = "`lakegate status` shows what is refused" if is_refused else "Run, then verify again"
        return Comparison(name, "not_compared", f"{why}, so it was not compared. {cure}.")

    def _gate(self, feed: str, deliveries: list[Delivery]) -> list[Delivery]:
        project = self._workspace.project
        contract, limits = project.feeds[feed], project.settings.limits
        tasks = [
            GateTask(feed, contract, d.stored, d.name, d.as_of, limits, gated(d).added) for d in deliveries
        ]
        outputs = self._workspace.map(f"gating {feed}", tasks)
        pairs = zip(deliveries, outputs, strict=True)
        return [replace(each, gated=with_partition_names(contract, output)) for each, (output, _) in pairs]

    def _build(self, node: Node) -> StagedModel:
        # Without their recipes, the published units cannot be reused, but still say which partitions exist.
        tables = {
            name: replace(table, units=tuple(replace(unit, recipe="") for unit in table.units))
            for name, table in self._head.tables.items()
            if name == node.name
        }
        plan = Plan.on(replace(self._head, tables=tables), "verify")
        return ModelTables(self._workspace, plan).stage(node, self._tables)

    def _unequal(self, one: Table, other: Table) -> Unequal:
        with self._workspace.engine.session() as session:
            return unequal_rows(session, one, other)

    def _difference(self, one: Table, other: Table) -> str | None:
        if not (one.units or other.units):
            return None
        if changed := sorted({name for name, _ in set(one.shape.schema) ^ set(other.shape.schema)}):
            return f"its columns differ ({', '.join(changed[:_MOST_LISTED])})"
        unequal = self._unequal(one, other)
        return f"it differs in {_worded(unequal)}" if unequal else None

    def _explain(self, node: Node, built: Table, found: str) -> Comparison:
        cure = (
            "Make it depend on its inputs' values alone: break ties in orderings, and read no clock or file"
        )
        if again := self._difference(built, self._build(node).table):
            message = f"It is not deterministic: built twice from the same inputs, {again}. {cure}."
            return Comparison(node.name, "unstable", message, True)
        message = f"Built again from its inputs, {found}. {cure}; any edit to it rebuilds it."
        return Comparison(node.name, "differs", message, True)

    def _locality(self, node: Node, published: Table) -> Iterator[Comparison]:
        options = node.model.options.model_copy(update={"partition_by": None})
        whole = self._build(replace(node, model=replace(node.model, options=options)))
        if whole.errors:
            message = f"It could not be tried over whole inputs: {whole.errors[0][1].message}."
            yield Comparison(node.name, "not_compared", message)
            return
        # A partition that waits for a hole, or was recalled, is absent on purpose.
        found = self._unequal(published, whole.table)
        if unequal := {partition: n for partition, n in found.items() if partition in published.partitions}:
            yield _not_local(node, unequal, published)


def _not_local(node: Node, unequal: Unequal, published: Table) -> Comparison:
    found = f"one build over whole inputs differs in {_worded(unequal)}"
    rows = sum(unit.file.rows for unit in published.only(list(unequal)).units)
    if _is_due_to_gaps(node, sum(unequal.values()) / max(rows, 1)):
        message = f"As when a key skips a partition, {found}. If those rows matter, raise `lookback`."
        return Comparison(node.name, "not_local", message)
    message = f"It is not partition-local: {found}. Raise its `lookback`, or remove its `partition_by`."
    return Comparison(node.name, "not_local", message, True)


def _is_due_to_gaps(node: Node, share: float) -> bool:
    """Over whole inputs, even a sound `lag` looks past its lookback when a key skips a partition."""
    lookback, reach = node.model.options.lookback, kind_of(node.model).lookback_rows(node.model)
    if not lookback or reach == math.inf:
        return False
    return share <= 0.5 or (reach is not None and reach <= lookback)


def _worded(unequal: Unequal) -> str:
    named = [each for each in unequal if each is not None]
    more = f" and {len(named) - _MOST_LISTED:,} more" if len(named) > _MOST_LISTED else ""
    return counted(sum(unequal.values()), "row") + (
        f" of {', '.join(named[:_MOST_LISTED])}{more}" if named else ""
    )


def _counts(delivery: Delivery) -> tuple[int, int, int]:
    output = gated(delivery)
    return output.received, output.accepted, output.quarantined
