"""Alerts on holds, recalls and lateness, once each."""

from datetime import UTC, datetime
from functools import partial
from typing import Any

from sqlalchemy import Row

from lakegate.catalog import Snapshot, records
from lakegate.lake import overview
from lakegate.lake.results import FeedReport, RunResult
from lakegate.pipeline.context import Context
from lakegate.project.integrations import AlertTarget
from lakegate.sinks.alerts.channels import send
from lakegate.sinks.outbox import Message, Outbox, deliver
from lakegate.units import digest

_OCCASIONS = {"held": "held", "refused": "held", "recalled": "recalled"}
_LONGEST_REASON = 1500  # Chat services refuse long messages, and one refusal blocks all that follow.


def send_alerts(context: Context, target: AlertTarget, result: RunResult) -> None:
    def fill(snapshot: Snapshot, outbox: Outbox) -> None:
        events = [e for e in outbox.news(snapshot, result) if _OCCASIONS.get(e.action) in target.on]
        outbox.unsent += [_about_event(context, snapshot, event) for event in events]
        if "late" in target.on and any(f.expect_every is not None for f in context.project.feeds.values()):
            for feed in overview.status(context, snapshot).feeds:
                if feed.due and feed.is_late and outbox.cursors.get(feed.name) != feed.due.isoformat():
                    outbox.cursors[feed.name] = feed.due.isoformat()
                    outbox.unsent.append(_about_lateness(context, feed, feed.due))

    deliver(context.catalog, f"alerts/{digest(target.url)}", fill, partial(send, target))


def _about_event(context: Context, snapshot: Snapshot, event: Row[Any]) -> Message:
    publisher = records.publishers(snapshot, [event.unit_id]).get(event.unit_id) if event.unit_id else None
    alert = _alert(context, _OCCASIONS[event.action], event.subject, event.reason or "", event.time)
    return alert | {"unit": event.unit_id, "commit": event.commit_id, "publisher": publisher}


def _about_lateness(context: Context, feed: FeedReport, due: datetime) -> Message:
    reason = f"a delivery was due by {due.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    alert = _alert(context, "late", feed.name, reason, due)
    return alert | {"unit": None, "commit": None, "publisher": feed.publisher}


def _alert(context: Context, occasion: str, subject: str, reason: str, time: datetime) -> Message:
    project = context.project.root.resolve().name
    return {
        "id": digest(occasion, subject, time).partition(":")[2],
        "event": occasion,
        "project": project,
        "subject": subject,
        "reason": reason[:_LONGEST_REASON],
        "time": time.isoformat(),
    }
