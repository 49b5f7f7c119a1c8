"""Alerts on holds, recalls and lateness, once each."""

from datetime import UTC, datetime

from lakegate.catalog import LakeState, Writer, records
from lakegate.lake import overview
from lakegate.lake.results import RunResult
from lakegate.pipeline.context import Context
from lakegate.project.integrations import AlertTarget
from lakegate.sinks.alerts.channels import Alert, send_alert
from lakegate.sinks.news import new_events
from lakegate.sinks.protocol import Cursor, Message
from lakegate.units import digest

_OCCASIONS = {"held": "held", "refused": "held", "recalled": "recalled"}
_LONGEST_REASON = 1500  # Chat services refuse long messages, and one refusal blocks all that follow.


class AlertSink:
    """Its cursor holds the last event seen, and for each feed the last missed time that was reported."""

    def __init__(self, context: Context, target: AlertTarget, result: RunResult) -> None:
        self.key = f"alerts/{digest(target.url)}"
        self._context = context
        self._target = target
        self._result = result

    def pending(self, state: LakeState, cursor: Cursor | None) -> tuple[list[Message], Cursor]:
        events, last_event = new_events(state, cursor["event"] if cursor else None, self._result)
        due = [{"event": event.id} for event in events if _OCCASIONS.get(event.action) in self._target.on]
        reported = cursor["late"] if cursor else {}
        late = [message for message in self._late(state) if reported.get(message["late"]) != message["due"]]
        reported = reported | {message["late"]: message["due"] for message in late}
        return [*due, *late], {"event": last_event, "late": reported}

    def send(self, message: Message, writer: Writer) -> None:
        alert = self._about_lateness(message) if "late" in message else self._about_event(message["event"])
        send_alert(self._target, alert)

    def _late(self, state: LakeState) -> list[Message]:
        feeds = self._context.project.feeds.values()
        if "late" not in self._target.on or all(feed.expect_every is None for feed in feeds):
            return []
        return [
            {"late": feed.name, "due": feed.due.isoformat(), "publisher": feed.publisher}
            for feed in overview.status(self._context, state).feeds
            if feed.due and feed.is_late
        ]

    def _about_event(self, event_id: int) -> Alert:
        with self._context.catalog.read() as state:
            event = records.event(state, event_id)
            publisher = records.publishers(state, [event.unit]).get(event.unit) if event.unit else None
        alert = self._alert(_OCCASIONS[event.action], event.subject, event.reason or "", event.time)
        return alert | {"unit": event.unit, "commit": event.commit, "publisher": publisher}

    def _about_lateness(self, message: Message) -> Alert:
        due = datetime.fromisoformat(message["due"])
        reason = f"a delivery was due by {due.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        alert = self._alert("late", message["late"], reason, due)
        return alert | {"unit": None, "commit": None, "publisher": message["publisher"]}

    def _alert(self, occasion: str, subject: str, reason: str, time: datetime) -> Alert:
        return {
            "id": digest(occasion, subject, time).partition(":")[2],
            "event": occasion,
            "project": self._context.project.root.resolve().name,
            "subject": subject,
            "reason": reason[:_LONGEST_REASON],
            "time": time.isoformat(),
        }
