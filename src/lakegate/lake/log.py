"""The log: who did what, when and why."""

import json
from collections.abc import Iterable
from dataclasses import replace
from uuid import UUID

from lakegate.catalog import LakeState, records
from lakegate.errors import counted
from lakegate.lake.results import LogEntry
from lakegate.project import Project


def log_entries(state: LakeState, limit: int | None, offset: int = 0) -> tuple[LogEntry, ...]:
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
