"""Describing a table or a sender, with what its history has taught."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from typing import Literal

from lakegate.catalog import LakeState, recent, records
from lakegate.catalog.track_record import Span
from lakegate.checks import learned
from lakegate.lake.holes import hole_reports
from lakegate.lake.refs import Slice, current_units
from lakegate.lake.reports import check_reports, data_units
from lakegate.lake.results import SenderReport, TableReport, TableSummary
from lakegate.lake.senders import grid, sender_reports, with_scorecards
from lakegate.models.graph import build_graph
from lakegate.pipeline.context import Context
from lakegate.pipeline.profiled_history import profiled
from lakegate.project import Project, feed_table
from lakegate.units import CheckResult

_MOST_SENDERS_LEARNED = 5
"""Each costs a read of its profiles, so a feed with more gives their limits one sender at a time."""


def table_inputs(project: Project, state: LakeState) -> dict[str, tuple[str, ...]]:
    """Return each table's inputs: the feeds' tables, the models in the order they are built, then files."""
    inputs: dict[str, tuple[str, ...]] = dict.fromkeys(map(feed_table, project.feeds), ())
    inputs |= {name: node.inputs for name, node in build_graph(project).nodes.items()}
    return inputs | dict.fromkeys(sorted(records.file_datasets(state) - inputs.keys()), ())


def table_summaries(project: Project, state: LakeState) -> tuple[TableSummary, ...]:
    return tuple(
        TableSummary(
            name,
            _kind(project, name),
            project.descriptions(name)[0],
            inputs,
            recent.count_units(state, name, None),
        )
        for name, inputs in table_inputs(project, state).items()
    )


def _kind(project: Project, table: str) -> Literal["feed", "model", "files"]:
    return "feed" if project.feed_of(table) else "model" if table in project.models else "files"


def table_report(
    context: Context,
    state: LakeState,
    target: Slice,
    limit: int | None = None,
    offset: int = 0,
    span: Span | None = None,
) -> TableReport:
    """Without a `span`, the senders are left out."""
    project, name = context.project, target.dataset
    feed = project.feed_of(name)
    node = None if feed else build_graph(project).nodes.get(name)
    definition = project.feeds[feed] if feed else node.model.options if node else None
    table_state = state.table_state(name)
    holes = tuple(
        hole
        for hole in hole_reports(state.table_states, state.shapes)
        if hole.table == name and target.covers(hole.partition)
    )
    refusals = [refusal for refusal in table_state.refusals if target.covers(refusal.partition)]
    count = recent.count_units(state, name, target.partition)
    ids = [unit.id for unit in recent.units(state, name, target.partition, limit, offset)]
    if target.partition is not None and not (count or holes or refusals):
        current_units(state, target)  # Raises, naming the nearest partitions.
    history = tuple(
        (commit, shape.schema) for table, commit, shape in state.shape_history if table == name and shape
    )
    declared = context.definitions(state).schemas.get(name, ()) if definition and not history else ()
    attribution = records.datasets(state).get(name)
    by_id = {record.unit.id: record for record in records.unit_records(state, ids)}
    senders = sender_reports(project, state, feed, span) if feed and span and target.partition is None else ()
    if len(senders) <= _MOST_SENDERS_LEARNED:
        senders = tuple(_with_learned(project, state, sender) for sender in senders)
    has_own_history = feed and not project.feeds[feed].has_senders
    description, column_descriptions = project.descriptions(name)
    return TableReport(
        name=name,
        kind=_kind(project, name),
        description=description,
        publisher=attribution.publisher if attribution else None,
        labels=attribution.labels if attribution else {},
        inputs=node.inputs if node else (),
        partition_by=definition.partition_by if definition else None,
        schema=history[-1][1] if history else declared,
        schema_history=history,
        units=data_units(state, [by_id[id] for id in ids]),
        unit_count=count,
        holes=holes,
        checks=check_reports(
            result for audit in state.audits(ids if node else []).values() for result in audit.results
        ),
        refused=check_reports(refusals),
        learned=check_reports(_learned(project, state, feed, "") if feed and has_own_history else ()),
        senders=senders,
        column_descriptions=column_descriptions,
    )


def sender_report(project: Project, state: LakeState, feed: str, sender: str, span: Span) -> SenderReport:
    [report] = with_scorecards(project, state, grid(project, state, feed, span, only=sender))
    return _with_learned(project, state, report)


def _with_learned(project: Project, state: LakeState, sender: SenderReport) -> SenderReport:
    return replace(sender, learned=check_reports(_learned(project, state, sender.feed, sender.name)))


def _learned(project: Project, state: LakeState, name: str, sender: str) -> list[CheckResult]:
    return learned.describe(project.feeds[name].for_sender(sender), _profiles(project, state, name, sender))


def invariants(context: Context, state: LakeState, target: Slice) -> tuple[str, ...]:
    """Return the checks to paste for a whole feed. They would apply to every sender, so all have a say."""
    if not (name := context.project.feed_of(target.dataset)) or target.partition is not None:
        return ()
    feed, history = context.project.feeds[name], _profiles(context.project, state, name, None)
    with ExitStack() as stack:
        engine = cache(lambda: stack.enter_context(closing(context.engine(state))))
        return tuple(learned.settled_checks(feed, history, lambda: engine().session()))


def _profiles(
    project: Project, state: LakeState, name: str, sender: str | None
) -> list[learned.ProfiledBatch]:
    feed = project.feeds[name]
    latest = [] if feed.learn.level == "off" else state.history(name, sender, None, learned.HISTORY)
    return [profiled(feed, *pair) for pair in zip(latest, state.findings(latest), strict=True)]
