"""The lake at a glance: status, the log, and lineage."""

import json
from datetime import datetime
from uuid import UUID

from lakegate.catalog import Snapshot, lineage, records
from lakegate.errors import counted
from lakegate.lake.context import Context
from lakegate.lake.refs import Target, current_units
from lakegate.lake.reports import data_units, delivery_reports, hole_reports, refusal_reports
from lakegate.lake.results import FeedReport, Lineage, LogEntry, Status
from lakegate.project import feed_table
from lakegate.units import Standing, utc_now


def status(context: Context, snapshot: Snapshot) -> Status:
    standings, counts = snapshot.standings(), records.feed_counts(snapshot)
    feeds = tuple(
        _feed(context, name, counts, standings.get(feed_table(name), Standing()))
        for name in context.project.feeds
    )
    pending = [
        each for each in snapshot.deliveries(states=["held", "waiting"]) if each.feed in context.project.feeds
    ]
    reports = delivery_reports(snapshot, sorted(pending, key=lambda each: (each.feed, each.order)))
    held, waiting = (tuple(each for each in reports if each.state == state) for state in ("held", "waiting"))
    dirty = data_units(snapshot, context.storage(snapshot), records.dirty_records(snapshot))
    refused, holes = refusal_reports(standings), hole_reports(standings)
    needs_decision = any([reports, refused, holes, dirty, *(feed.is_late for feed in feeds)])
    return Status(snapshot.head_commit() or None, feeds, held, waiting, refused, holes, dirty, needs_decision)


def _feed(
    context: Context, name: str, counts: list[tuple[str, str, int, datetime]], standing: Standing
) -> FeedReport:
    feed = context.project.feeds[name]
    own = [each for each in counts if each[0] == name]
    last = max((arrived for *_, arrived in own), default=None)
    since = last or standing.since
    due = since + feed.expect_every if since and feed.expect_every is not None else None
    by_state = {state: count for _, state, count, _ in own}
    publisher = feed.publisher or context.project.settings.publisher
    return FeedReport(name, publisher, by_state, last, due, due is not None and due < utc_now())


def log(snapshot: Snapshot, limit: int | None) -> tuple[LogEntry, ...]:
    entries = [
        LogEntry(each.time, each.actor, "committed", _tables(each.tables), each.reason, None, each.id)
        for each in records.commits(snapshot, limit)
    ]
    entries += [
        LogEntry(e.time, e.actor, e.action, e.subject, e.reason, e.unit_id and UUID(e.unit_id), e.commit_id)
        for e in records.events(snapshot, limit)
    ]
    return tuple(sorted(entries, key=lambda entry: entry.time, reverse=True)[:limit])


def _tables(text: str) -> str:
    changed = {name: counts for name, counts in json.loads(text).items() if not name.startswith("raw.")}
    listed = ", ".join(f"{name} +{added} -{removed}" for name, (added, removed) in changed.items())
    return listed or counted(0, "table")


def trace(context: Context, snapshot: Snapshot, target: Target, upstream: bool, downstream: bool) -> Lineage:
    roots = [unit.id for unit in current_units(snapshot, target)]
    up = lineage.upstream(snapshot, roots) if upstream else set()
    down = lineage.downstream(snapshot, roots) if downstream else set()
    found = records.unit_records(snapshot, {*roots, *(id for edge in up | down for id in edge)})
    edges = (tuple((UUID(source), UUID(unit)) for unit, source in sorted(each)) for each in (up, down))
    return Lineage(tuple(map(UUID, roots)), data_units(snapshot, context.storage(snapshot), found), *edges)
