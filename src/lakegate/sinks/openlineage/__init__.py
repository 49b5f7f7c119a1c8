"""OpenLineage run events: a job for each table, and one for its checks."""

import json
from functools import cached_property
from typing import TYPE_CHECKING

from lakegate.catalog import LakeState, Writer, records
from lakegate.errors import require_extra
from lakegate.lake.results import RunResult
from lakegate.pipeline.context import Context
from lakegate.project.integrations import LineageTarget
from lakegate.sinks.news import new_events
from lakegate.sinks.protocol import Cursor, Message

if TYPE_CHECKING:
    from lakegate.sinks.openlineage.events import EventBuilder


class LineageSink:
    """Its cursor holds the last event and commit seen. A run is two messages: its start and its end."""

    def __init__(self, context: Context, target: LineageTarget, result: RunResult) -> None:
        self._context = context
        self._target = target
        self._result = result

    def pending(self, state: LakeState, cursor: Cursor | None) -> tuple[list[Message], Cursor]:
        events, last_event = new_events(state, cursor["event"] if cursor else None, self._result)
        runs = _commit_runs(state, cursor["commit"] if cursor else None)
        runs += [{"event": event.id} for event in events if event.action in ("held", "refused")]
        messages = [run | {"ends": ends} for run in runs for ends in (False, True)]
        return messages, {"event": last_event, "commit": state.commit}

    def send(self, message: Message, writer: Writer) -> None:
        require_extra("openlineage", "Sending lineage events")
        from lakegate.sinks.openlineage.transport import emit

        with self._context.catalog.read() as state:
            event = self._builder.build(state, message)
        if event:
            emit(event, self._target, self._context.project.root)

    @cached_property
    def _builder(self) -> "EventBuilder":
        from lakegate.sinks.openlineage.events import EventBuilder

        return EventBuilder(self._context.project, self._target.namespace)


def _commit_runs(state: LakeState, last_seen: int | None) -> list[Message]:
    """Return two runs for each table that each new commit changed. A new sink hears of every table."""
    commits = records.commits(state, 1 if last_seen is None else state.commit - last_seen)
    runs = []
    for commit in reversed([commit for commit in commits if commit.id > (last_seen or 0)]):
        shapes = state.shapes_at(commit.id)
        changed = [name for name in json.loads(commit.tables) if name in shapes]
        for name in shapes if last_seen is None else changed:
            run = {"table": name, "commit": commit.id, "time": commit.time.isoformat()}
            runs += [run, run | {"checks": True}]
    return runs
