"""What the catalog keeps for each sink, and which sinks are behind."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any

from lakegate.catalog import LakeState, records
from lakegate.errors import UsageError, counted
from lakegate.lake.results import SinkReport
from lakegate.pipeline.context import Context
from lakegate.project import Project
from lakegate.project.exports import Export
from lakegate.project.integrations import AlertTarget, NamedSink
from lakegate.units import Changes, Event, Reason, digest


@dataclass
class Outbox:
    """It is stored as JSON."""

    cursor: dict[str, Any] | None = None
    unsent: list[dict[str, Any]] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    """The digest of each unsent message that the receiver turned down for what it is."""
    cause: str | None = None
    """Why the last try left something unsent."""
    since: str | None = None
    """When it began to fail."""
    commit: int | None = None
    """The lake's commit when the last message had been sent."""

    @classmethod
    def of(cls, state: LakeState, key: str) -> "Outbox":
        return cls(**state.cursor(key) or {})

    def saved_as(self, key: str) -> Changes:
        return Changes("send", cursors={key: asdict(self)})


@dataclass(frozen=True)
class ExportReport:
    ref: str
    name: str
    tables: tuple[str, ...]
    """Empty if it has them all."""
    commit: int | None
    """The lake's commit when it was last up to date; None if it never was."""
    behind: SinkReport | None


def export_reports(project: Project, state: LakeState) -> Iterator[ExportReport]:
    """Yield a report for each export, without its address, which may hold a password."""
    behind = {sink.ref: sink for sink in sinks_behind(project, state)}
    for ref, settings in project.settings.sinks:
        if isinstance(settings, Export):
            commit = Outbox.of(state, settings.key).commit
            yield ExportReport(ref, _name(settings), tuple(settings.tables), commit, behind.get(ref))


def sinks_behind(project: Project, state: LakeState) -> Iterator[SinkReport]:
    """Yield each sink that has something unsent, as after a failure or a kill."""
    for ref, settings in project.settings.sinks:
        outbox = Outbox.of(state, settings.key)
        since = datetime.fromisoformat(outbox.since) if outbox.since else None
        if isinstance(settings, Export):
            commits = _commits_missed(state, settings, outbox)
            if commits or outbox.unsent:
                yield SinkReport(ref, _name(settings), commits, 0, 0, outbox.cause, since)
        elif outbox.unsent:
            name = "alerts" if isinstance(settings, AlertTarget) else "OpenLineage events"
            yield SinkReport(ref, name, 0, len(outbox.unsent), len(outbox.refused), outbox.cause, since)


def _name(export: Export) -> str:
    return f"{export.format} export"


def _commits_missed(state: LakeState, export: Export, outbox: Outbox) -> int:
    """Return how many commits have changed the export's tables since it was last up to date."""
    if outbox.commit is None and not outbox.unsent:  # No run has seen it yet.
        return 0
    exported = {name.lower() for name in export.tables or (name for name, _, _ in state.shape_history)}
    commits = records.commits(state, state.commit - (outbox.commit or 0))
    return sum(not exported.isdisjoint(map(str.lower, json.loads(commit.tables))) for commit in commits)


def sink_named(project: Project, ref: object) -> NamedSink | None:
    return next((sink for sink in project.settings.sinks if sink.ref == ref), None)


def drop_messages(context: Context, sink: NamedSink, reason: str, dry_run: bool) -> int:
    """Give up on the messages that a sink's receiver refuses, or else on its oldest. Returns how many."""
    with nullcontext() if dry_run else context.write() as writer, context.catalog.read() as state:
        outbox = Outbox.of(state, sink.settings.key)
        if isinstance(sink.settings, Export) or not outbox.unsent:
            raise UsageError(f"{sink.ref} has no unsent alert or event to drop.")
        dropped = outbox.refused or [digest(outbox.unsent[0])]
        if writer:
            rest = [message for message in outbox.unsent if digest(message) not in dropped]
            kept = replace(outbox, unsent=rest, refused=[]) if rest else Outbox(outbox.cursor)
            event = Event(
                "dropped", f"{counted(len(dropped), 'message')} to {sink.ref}", Reason.given(reason)
            )
            writer.commit(replace(kept.saved_as(sink.settings.key), events=[event]))
    return len(dropped)
