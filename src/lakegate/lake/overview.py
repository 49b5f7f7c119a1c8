"""The lake at a glance: status, the log, and lineage."""

import json
from datetime import datetime
from uuid import UUID

from lakegate.catalog import Snapshot, lineage, recent, records
from lakegate.errors import counted
from lakegate.lake.refs import Slice, Target, current_units
from lakegate.lake.reports import data_units, delivery_reports, hole_reports, refusal_reports
from lakegate.lake.results import FeedReport, Lineage, LogEntry, Status
from lakegate.pipeline.context import Context
from lakegate.project import feed_table
from lakegate.units import TableState, utc_now


def status(context: Context, snapshot: Snapshot) -> Status:
    standings, counts = snapshot.standings(), records.feed_counts(snapshot)
    feeds = tuple(
        _feed(context, name, counts, standings.get(feed_table(name), TableState()))
        for name in context.project.feeds
    )
    pending = [
        each for each in snapshot.deliveries(states=["held", "waiting"]) if each.feed in context.project.feeds
    ]
    reports = delivery_reports(snapshot, sorted(pending, key=lambda each: (each.feed, each.order)))
    held, waiting = (tuple(each for each in reports if each.state == state) for state in ("held", "waiting"))
    dirty = data_units(snapshot, context.storage(snapshot), records.dirty_records(snapshot))
    refused, holes = refusal_reports(standings), hole_reports(standings)
    tables = {feed_table(name) for name in context.project.feeds}
    waiting_partitions = [hole for hole in holes if hole.table not in tables]  # A model's, that is.
    needs_decision = any([reports, refused, waiting_partitions, dirty, *(feed.is_late for feed in feeds)])
    return Status(snapshot.head_commit() or None, feeds, held, waiting, refused, holes, dirty, needs_decision)


def _feed(
    context: Context, name: str, counts: list[tuple[str, str, int, datetime]], standing: TableState
) -> FeedReport:
    feed = context.project.feeds[name]
    own = [each for each in counts if each[0] == name]
    last = max((arrived for *_, arrived in own), default=None)
    since = last or standing.since
    due = since + feed.expect_every if since and feed.expect_every is not None else None
    by_state = {state: count for _, state, count, _ in own}
    publisher = feed.publisher or context.project.settings.publisher
    return FeedReport(name, publisher, by_state, last, due, due is not None and due < utc_now())


def log(snapshot: Snapshot, limit: int | None, offset: int = 0) -> tuple[LogEntry, ...]:
    end = None if limit is None else offset + limit
    entries = [
        LogEntry(each.time, each.actor, "committed", _tables(each.tables), each.reason, None, each.id)
        for each in records.commits(snapshot, end)
    ]
    entries += [
        LogEntry(e.time, e.actor, e.action, e.subject, e.reason, e.unit_id and UUID(e.unit_id), e.commit_id)
        for e in records.events(snapshot, end)
    ]
    return tuple(sorted(entries, key=lambda entry: entry.time, reverse=True)[offset:end])


def _tables(text: str) -> str:
    changed = {name: counts for name, counts in json.loads(text).items() if not name.startswith("raw.")}
    listed = ", ".join(f"{name} +{added} -{removed}" for name, (added, removed) in changed.items())
    return listed or counted(0, "table")


def trace(
    context: Context,
    snapshot: Snapshot,
    target: Target,
    upstream: bool,
    downstream: bool,
    limit: int | None = None,
) -> Lineage:
    roots, is_partial = _roots(snapshot, target, limit)
    up, is_cut_above = _edges(snapshot, roots if upstream else [], True, limit)
    down, is_cut_below = _edges(snapshot, roots if downstream else [], False, limit)
    found = records.unit_records(snapshot, {*roots, *(id for edge in up | down for id in edge)})
    storage = context.storage(snapshot)
    return Lineage(
        roots=tuple(map(UUID, roots)),
        units=data_units(snapshot, storage, found, None if limit is None else up | down),
        upstream=_forwards(up),
        downstream=_forwards(down),
        is_partial=is_partial or is_cut_above or is_cut_below,
    )


def _roots(snapshot: Snapshot, target: Target, limit: int | None) -> tuple[list[str], bool]:
    if limit is not None and isinstance(target, Slice):
        latest = recent.units(snapshot, target.dataset, target.partition, limit + 1)
        if len(latest) > limit:
            return [unit.id for unit in latest[1:]], True
    return [unit.id for unit in current_units(snapshot, target)], False


def _edges(
    snapshot: Snapshot, roots: list[str], is_up: bool, limit: int | None
) -> tuple[set[lineage.Edge], bool]:
    if limit is not None:
        return recent.nearest_edges(snapshot, roots, is_up, limit)
    return (lineage.upstream if is_up else lineage.downstream)(snapshot, roots), False


def _forwards(edges: set[lineage.Edge]) -> tuple[tuple[UUID, UUID], ...]:
    return tuple((UUID(source), UUID(unit)) for unit, source in sorted(edges))
