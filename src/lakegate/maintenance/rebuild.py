"""Comparing the published tables with a build from scratch.

Feeds' tables are built from the raw bytes, and each model from its published inputs. If every step
agrees then so does the whole, and a table that differs does not drag those after it into the report.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from lakegate.engine.compare import unequal_rows
from lakegate.errors import counted
from lakegate.gate.rival_formats import FORMATS
from lakegate.models.fold import history_columns
from lakegate.models.kinds import kind_of
from lakegate.models.node import Node
from lakegate.pipeline.feed_tables import stack
from lakegate.pipeline.folds import refold, within
from lakegate.pipeline.model_tables import StagedModel, stage_model
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.row_gate import gate
from lakegate.project import feed_table
from lakegate.readers import MEMBERS, SHEETS
from lakegate.readers.control_lines import CONTROL_LINES
from lakegate.units import Batch, Table
from lakegate.units.deliveries import RULES

_MOST_LISTED = 5
_CURES = {
    CONTROL_LINES: "use `lakegate recall --replace-with`: it was published under another `control`",
    FORMATS: "keep only the right one in the column's `formats`",
    **dict.fromkeys(("encoding", "delimiter", "header_row", "sheet", "records"), "set the feed's `read`"),
    RULES: "set the feed's `read`, or send the same file with `lakegate recall --replace-with`",
}
"""By what was detected otherwise. Control lines come first, since they change all that is read after them."""

Unequal = dict[str | None, int]
"""For each partition that differs, in how many rows."""


@dataclass(frozen=True)
class Comparison:
    subject: str
    kind: Literal["same", "differs", "unstable", "not_local", "not_compared", "read_differently"]
    message: str = ""
    is_fault: bool = False


def compare_with_rebuild(plan: Plan) -> Iterator[Comparison]:
    """The plan must be in scratch space."""
    for feed in plan.project.feeds:
        yield from _compare_feed(plan, feed)
    for node in plan.definitions.graph.nodes.values():
        yield from _compare_model(plan, replace(node, checks=()))
    for name in sorted(plan.state.shapes.keys() - plan.definitions.schemas.keys()):
        yield Comparison(name, "not_compared", "It is no longer defined; `lakegate run` drops it.")


def _compare_feed(plan: Plan, feed: str) -> Iterator[Comparison]:
    name, layout, stored = feed_table(feed), plan.definitions.layouts[feed], plan.published_batches(feed)
    if stored and plan.state.table_state(name).layout != layout:
        yield _behind(plan, name, "Its contract has been edited")
        return
    batches, read_differently = _gate_again(plan, stored)
    for ref, topics in read_differently.items():
        message = (
            "It keeps the reading that it was published with; sent today, it would be held or read otherwise."
        )
        cure = next((cure for topic, cure in _CURES.items() if topic in topics), "set the feed's `read`")
        yield Comparison(ref, "read_differently", f"{message} If that reading is wrong, {cure}.")
    added = {column: sql_type for batch in batches for column, sql_type in batch.gate_result.added}
    empty = Table(
        name, plan.definitions.shape(name, (*layout.schema, *added.items(), *history_columns(layout)))
    )
    awaited = {partition for partition, hole in plan.published(name).holes.items() if hole.senders}
    if layout.folds_by_partition:
        batches_due = within(batches, lambda partition: partition not in awaited)
        units = refold(plan, layout, empty, batches_due)
    elif layout.is_folded:
        units = refold(plan, layout, empty, batches)
    else:
        units = tuple(unit for unit in stack(layout, batches) if unit.partition not in awaited)
    difference = _difference(plan, plan.published(name).whole, replace(empty, units=units))
    if recounted := [
        old.ref for old, new in zip(stored, batches, strict=True) if _counts(old) != _counts(new)
    ]:
        difference = f"{difference or 'its counts differ'}, starting with {recounted[0]}"
    cure = "An upgrade may have changed how they are read; otherwise restore the lake from a backup"
    message = f"Built again from the raw bytes, {difference}. {cure}."
    yield Comparison(name, "differs", message, True) if difference else Comparison(name, "same")


def _gate_again(plan: Plan, stored: Sequence[Batch]) -> tuple[list[Batch], dict[str, set[str]]]:
    """Return the batches gated as recorded and, by ref, what today's rules would detect otherwise."""
    as_new = gate(plan, stored, [batch.gate_result.added for batch in stored], reuse_settings=False)
    recorded = plan.state.findings(stored, with_details=False)
    doubtful = [
        old
        for old, was, new in zip(stored, recorded, as_new, strict=True)
        if was.detected != plan.findings(new).detected
    ]
    replayed = {
        batch.id: batch for batch in gate(plan, doubtful, [batch.gate_result.added for batch in doubtful])
    }
    differing = {
        batch.ref: _differing_topics(plan.findings(batch).detected, plan.findings(replay).detected)
        for batch in as_new
        if (replay := replayed.get(batch.id)) and _content(plan, batch) != _content(plan, replay)
    }
    return [replayed.get(batch.id, batch) for batch in as_new], differing


def _differing_topics(one: Mapping[str, Any], other: Mapping[str, Any]) -> set[str]:
    """Return the keys under which two readings of a file, or of its members or sheets, differ."""
    topics = {key for key in {*one, *other} if _settled(one, key) != _settled(other, key)}
    for parts in (MEMBERS, SHEETS):
        for name in one.get(parts, {}).keys() & other.get(parts, {}).keys():
            topics |= _differing_topics(one[parts][name], other[parts][name])
    return topics


def _settled(detected: Mapping[str, Any], topic: str) -> object:
    if topic == CONTROL_LINES:  # A line that is missing takes nothing from the file.
        return {number for number in detected.get(topic, {}).values() if number}
    return detected.get(topic) or None


def _compare_model(plan: Plan, node: Node) -> Iterator[Comparison]:
    name, published = node.name, plan.published(node.name).whole
    if plan.state.table_state(name).is_dirty or any(unit.is_dirty for unit in published.units):
        yield _behind(plan, name, "It is dirty")
        return
    staged = _build(plan, node)
    windows = [*staged.windows.values(), *(failure.window for failure in staged.errors)]
    has_other_recipes = {window.recipe for window in windows} != {unit.recipe for unit in published.units}
    if has_other_recipes and not plan.state.is_settled(plan.project.fingerprint):
        yield _behind(plan, name, "Its definition or inputs have changed")
    elif staged.errors:
        message = f"It no longer builds: {staged.errors[0].result.message}. Mend the model and run again."
        yield Comparison(name, "differs", message, True)
    elif difference := _difference(plan, published, staged.table.whole):
        yield _explain(plan, node, staged.table.whole, difference)
    else:
        yield Comparison(name, "same")
        if any(window.sliced for window in windows) and len(published.partitions) > 1:
            yield from _check_locality(plan, node, published)


def _build(plan: Plan, node: Node) -> StagedModel:
    """Build all of a model from its published inputs, reusing neither its units nor an earlier build."""
    inputs = {name: plan.published(name) for name in node.inputs}
    return stage_model(replace(plan, tasks=plan.tasks.emptied()), node, inputs, from_scratch=True)


def _behind(plan: Plan, name: str, why: str) -> Comparison:
    is_refused = bool(plan.state.table_state(name).refusals)
    cure = "`lakegate status` shows what is refused" if is_refused else "Run, then verify again"
    return Comparison(name, "not_compared", f"{why}, so it was not compared. {cure}.")


def _unequal(plan: Plan, one: Table, other: Table) -> Unequal:
    with plan.engine.session() as session:
        return unequal_rows(session, one, other)


def _difference(plan: Plan, one: Table, other: Table) -> str | None:
    if not (one.units or other.units):
        return None
    if changed := sorted({name for name, _ in set(one.shape.schema) ^ set(other.shape.schema)}):
        return f"its columns differ ({', '.join(changed[:_MOST_LISTED])})"
    unequal = _unequal(plan, one, other)
    return f"it differs in {_worded(unequal)}" if unequal else None


def _explain(plan: Plan, node: Node, built: Table, difference: str) -> Comparison:
    cure = "Make it depend on its inputs' values alone: break ties in orderings, and read no clock or file"
    if again := _difference(plan, built, _build(plan, node).table.whole):
        message = f"It is not deterministic: built twice from the same inputs, {again}. {cure}."
        return Comparison(node.name, "unstable", message, True)
    message = f"Built again from its inputs, {difference}. {cure}; any edit to it rebuilds it."
    return Comparison(node.name, "differs", message, True)


def _check_locality(plan: Plan, node: Node, published: Table) -> Iterator[Comparison]:
    options = node.model.options.model_copy(update={"partition_by": None})
    whole = _build(plan, replace(node, model=replace(node.model, options=options)))
    if whole.errors:
        message = f"It could not be tried over whole inputs: {whole.errors[0].result.message}."
        yield Comparison(node.name, "not_compared", message)
        return
    # A partition that waits for a hole, or was recalled, is absent on purpose.
    counts = _unequal(plan, published, whole.table.whole)
    if unequal := {
        partition: count for partition, count in counts.items() if partition in published.partitions
    }:
        yield _not_local(node, unequal, published)


def _not_local(node: Node, unequal: Unequal, published: Table) -> Comparison:
    difference = f"one build over whole inputs differs in {_worded(unequal)}"
    rows = sum(unit.file.rows for unit in published.only(list(unequal)).units)
    if _is_due_to_gaps(node, sum(unequal.values()) / max(rows, 1)):
        message = f"As when a key skips a partition, {difference}. If those rows matter, raise `lookback`."
        return Comparison(node.name, "not_local", message)
    message = f"It is not partition-local: {difference}. Raise its `lookback`, or remove its `partition_by`."
    return Comparison(node.name, "not_local", message, True)


def _is_due_to_gaps(node: Node, share: float) -> bool:
    """Over whole inputs, even a sound `lag` looks past its lookback when a key skips a partition."""
    lookback, lookback_rows = node.model.options.lookback, kind_of(node.model).lookback_rows(node.model)
    if not lookback or lookback_rows == math.inf:
        return False
    return share <= 0.5 or (lookback_rows is not None and lookback_rows <= lookback)


def _worded(unequal: Unequal) -> str:
    named = [partition for partition in unequal if partition is not None]
    more = f" and {len(named) - _MOST_LISTED:,} more" if len(named) > _MOST_LISTED else ""
    return counted(sum(unequal.values()), "row") + (
        f" of {', '.join(named[:_MOST_LISTED])}{more}" if named else ""
    )


def _counts(batch: Batch) -> tuple[int, int, int]:
    return batch.gate_result.received, batch.gate_result.accepted, batch.gate_result.quarantined


def _content(plan: Plan, batch: Batch) -> object:
    holds = {result.name for result in plan.findings(batch).audit.holding}
    return _counts(batch), [unit.file.sha256 for unit in batch.units], holds
