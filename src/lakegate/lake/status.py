"""The lake's status: what needs a decision, and how each feed stands."""

from dataclasses import replace

from lakegate.catalog import LakeState, arrivals, erasures, records
from lakegate.lake.holes import hole_reports
from lakegate.lake.lateness import expectations
from lakegate.lake.outboxes import sinks_behind
from lakegate.lake.reports import data_units, delivery_reports, fault_report, frozen_tables, refusal_reports
from lakegate.lake.results import FeedReport, Status
from lakegate.lake.senders import sender_reports
from lakegate.pipeline.context import Context
from lakegate.project import Project
from lakegate.units import MAIN, PENDING


def status_report(context: Context, state: LakeState, with_senders: bool = True) -> Status:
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
        frozen_tables(state.table_states),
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
