"""OpenLineage run events: a job for each table, and one for its checks."""

import json
from functools import cache
from typing import TYPE_CHECKING

from lakegate.catalog import Snapshot, records
from lakegate.errors import require_extra
from lakegate.lake.results import RunResult
from lakegate.pipeline.context import Context
from lakegate.project.integrations import LineageTarget
from lakegate.sinks.outbox import Message, Outbox, deliver
from lakegate.units import digest

if TYPE_CHECKING:
    from lakegate.sinks.openlineage.transport import Emitter


def send_lineage(context: Context, target: LineageTarget, result: RunResult) -> None:
    def fill(snapshot: Snapshot, outbox: Outbox) -> None:
        runs = _commit_runs(snapshot, outbox)
        runs += [
            {
                "table": event.subject,
                "unit": event.unit_id,
                "reason": event.reason,
                "time": event.time.isoformat(),
            }
            for event in outbox.news(snapshot, result)
            if event.action in ("held", "refused")
        ]
        outbox.unsent += [run | {"ends": ends} for run in runs for ends in (False, True)]

    @cache
    def emitter() -> "Emitter":
        require_extra("openlineage", "Sending lineage events")
        from lakegate.sinks.openlineage.transport import Emitter

        return Emitter(context, target)

    note = f"openlineage/{digest(target.url, target.file, target.namespace)}"
    deliver(context.catalog, note, fill, lambda message: emitter().emit(message))


def _commit_runs(snapshot: Snapshot, outbox: Outbox) -> list[Message]:
    """Each table that each new commit changed. A new receiver is told of every table as it stands."""
    head, last = snapshot.head_commit(), outbox.cursors.get("commit")
    outbox.cursors["commit"] = head
    runs = []
    for commit in reversed(records.commits(snapshot, 1 if last is None else head - last)):
        shapes = snapshot.shapes(commit.id)
        for name in (
            shapes if last is None else [name for name in json.loads(commit.tables) if name in shapes]
        ):
            run = {"table": name, "commit": commit.id, "time": commit.time.isoformat()}
            runs += [run, run | {"checks": True}]
    return runs
