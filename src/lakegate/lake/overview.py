"""The lake at a glance: status, the log, and lineage."""

import json
from collections.abc import Iterable
from dataclasses import replace
from uuid import UUID

from lakegate.catalog import LakeState, arrivals, erasures, lineage, recent, records
from lakegate.errors import counted
from lakegate.lake.holes import hole_reports
from lakegate.lake.lateness import expectations
from lakegate.lake.outboxes import sinks_behind
from lakegate.lake.refs import Slice, Target, current_units
from lakegate.lake.reports import data_units, delivery_reports, fault_report, refusal_reports
from lakegate.lake.results import FeedReport, Lineage, LogEntry, Status
from lakegate.lake.senders import sender_reports
from lakegate.pipeline.context import Context
from lakegate.project import Project
from lakegate.units import MAIN, PENDING


def status(context: Context, state: LakeState, with_senders: bool = True) -> Status:
    project, counts = context.project, records.batch_counts(state)
    feeds = tuple(feed_report(project, state, name, counts) for name in project.feeds)
    if with_senders:
        feeds = tuple(replace(feed, senders=sender_reports(project, state, feed.name)) for feed in feeds)
    pending = (batch for batch in state.pending() if batch.feed in project.feeds)
    reports = delivery_reports(state, sorted(pending, key=lambda batch: (batch.feed, batch.order)))
    held, waiting = (tuple(report for report in reports if report.state == wanted) for wanted in PENDING)
    dirty = data_units(state, records.unit_records(state, [unit.id for unit in state.dirty_units]))
    left_behind = {name for name, table in state.table_states.items() if table.is_dirty}
    dirty_tables = tuple(sorted(left_behind - {unit.dataset for unit in dirty}))
    refused, holes = refusal_reports(state.table_states), hole_reports(state.table_states, state.shapes)
    awaited = [hole for hole in holes if hole.senders or not project.feed_of(hole.table)]
    faults = tuple(
        fault_report(fault, since)
        for fault, since in arrivals.inbox_faults(state).items()
        if fault.feed in project.feeds
    )
    behind = tuple(sinks_behind(project, state)) if state.branch == MAIN else ()
    is_erasing = erasures.is_unfinished(state)
    needs_decision = is_erasing or any(
        [reports, refused, awaited, dirty, dirty_tables, faults, behind, *(feed.is_late for feed in feeds)]
    )
    return Status(
        state.commit or None,
        feeds,
        held,
        waiting,
        refused,
        holes,
        dirty,
        needs_decision,
        dirty_tables,
        faults,
        behind,
        is_erasing,
    )


def feed_report(
    project: Project, state: LakeState, name: str, counts: list[tuple[str, str, int]]
) -> FeedReport:
    expected = expectations(project, state, name).values()
    by_state = {verdict: count for verdict, feed_name, count in counts if feed_name == name}
    return FeedReport(
        name,
        project.publisher_of(name, ""),
        by_state,
        arrivals.last_arrival(state, name),
        due=min((expectation.due for expectation in expected if expectation.due), default=None),
        is_late=any(expectation.is_late for expectation in expected),
    )


def log(state: LakeState, limit: int | None, offset: int = 0) -> tuple[LogEntry, ...]:
    end = None if limit is None else offset + limit
    entries = [
        LogEntry(
            commit.time, commit.actor, "committed", _tables(commit.tables), commit.reason, None, commit.id
        )
        for commit in records.commits(state, end)
    ]
    entries += map(log_entry, records.events(state, end))
    return tuple(sorted(entries, key=lambda entry: entry.time, reverse=True)[offset:end])


def log_entry(event: records.EventRecord) -> LogEntry:
    unit = UUID(event.unit) if event.unit else None
    reason = str(event.reason) if event.reason else None
    return LogEntry(event.time, event.actor, event.action, event.subject, reason, unit, event.commit)


def without_quoted_values(project: Project, entries: Iterable[LogEntry]) -> tuple[LogEntry, ...]:
    """Drop the verdicts' reasons if anything is masked, since a check's message may be older than a mask."""
    if not any(feed.masked for feed in project.feeds.values()):
        return tuple(entries)
    verdicts = ("held", "waiting", "refused")
    return tuple(replace(entry, reason=None) if entry.action in verdicts else entry for entry in entries)


def _tables(text: str) -> str:
    changed = {name: counts for name, counts in json.loads(text).items() if not name.startswith("raw.")}
    listed = ", ".join(f"{name} +{added} -{removed}" for name, (added, removed) in changed.items())
    return listed or counted(0, "table")


def trace(
    state: LakeState,
    target: Target,
    upstream: bool,
    downstream: bool,
    limit: int | None = None,
) -> Lineage:
    roots, is_partial = _roots(state, target, limit)
    up, is_cut_above = _edges(state, roots if upstream else [], True, limit)
    down, is_cut_below = _edges(state, roots if downstream else [], False, limit)
    found = records.unit_records(state, {*roots, *(id for edge in up | down for id in edge)})
    return Lineage(
        roots=tuple(map(UUID, roots)),
        units=data_units(state, found, None if limit is None else up | down),
        upstream=_forwards(up),
        downstream=_forwards(down),
        is_partial=is_partial or is_cut_above or is_cut_below,
    )


def _roots(state: LakeState, target: Target, limit: int | None) -> tuple[list[str], bool]:
    if limit is not None and isinstance(target, Slice):
        latest = recent.units(state, target.dataset, target.partition, limit + 1)
        if len(latest) > limit:
            return [unit.id for unit in latest[1:]], True
    return [unit.id for unit in current_units(state, target)], False


def _edges(
    state: LakeState, roots: list[str], is_up: bool, limit: int | None
) -> tuple[set[lineage.Edge], bool]:
    if limit is not None:
        return recent.nearest_edges(state, roots, is_up, limit)
    return (lineage.upstream if is_up else lineage.downstream)(state, roots), False


def _forwards(edges: set[lineage.Edge]) -> tuple[tuple[UUID, UUID], ...]:
    return tuple((UUID(source), UUID(unit)) for unit, source in sorted(edges))
