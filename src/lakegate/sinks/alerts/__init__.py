"""Alerts on holds, recalls and lateness, once each."""

from datetime import UTC, datetime

from lakegate.catalog import LakeState, Writer, arrivals, records
from lakegate.catalog.records import EventRecord
from lakegate.lake.lateness import expectations
from lakegate.lake.results import RunResult
from lakegate.pipeline.context import Context
from lakegate.project.integrations import AlertTarget
from lakegate.sinks.alerts.channels import Alert, send_alert
from lakegate.sinks.news import new_events
from lakegate.sinks.protocol import RECIPIENT, Cursor, Message
from lakegate.units import Batch, digest

_OCCASIONS = {"held": "held", "refused": "held", "recalled": "recalled"}
_LONGEST_REASON = 1500  # Chat services refuse long messages.


class AlertSink:
    """Its cursor holds the last event seen, each missed time that was reported, and the faults that were."""

    def __init__(self, context: Context, target: AlertTarget, result: RunResult) -> None:
        self._context = context
        self._project = context.project
        self._target = target
        self._result = result

    def pending(self, state: LakeState, cursor: Cursor | None) -> tuple[list[Message], Cursor]:
        events, last_event = new_events(state, cursor["event"] if cursor else None, self._result)
        due = self._of_events(state, events)
        reported = cursor["late"] if cursor else {}
        late = [message for message in self._late(state) if reported.get(message["late"]) != message["due"]]
        reported = reported | {message["late"]: message["due"] for message in late}
        faults = {digest(fault["fault"], fault["late"], fault["due"]): fault for fault in self._faults(state)}
        new_faults = [fault for key, fault in faults.items() if key not in (cursor or {}).get("faults", ())]
        following = {"event": last_event, "late": reported} | ({"faults": sorted(faults)} if faults else {})
        return [*due, *late, *new_faults], following

    def send(self, message: Message, writer: Writer) -> None:
        feed, alert = (
            self._about_lateness(message) if "late" in message else self._about_event(message["event"])
        )
        # The target, or a sender's publisher, may have been edited while this waited.
        url = self._url_for(feed, alert["sender"])
        if url and not ("fault" in message and self._target.is_for_senders):
            if self._target.is_for_senders:
                alert["publisher"] = self._own_publisher(feed, alert["sender"])
            send_alert(self._target.model_copy(update={"url": url}), alert)

    def _url_for(self, feed: str, sender: str | None) -> str | None:
        return self._target.url_for(sender, self._own_publisher(feed, sender))

    def _own_publisher(self, feed: str, sender: str | None) -> str | None:
        """Never the feed's publisher, who is not this sender."""
        listed = self._project.feeds[feed].senders if feed in self._project.feeds else {}
        return listed[sender].publisher if sender in listed else None

    def _addressed(self, message: Message, feed: str, sender: str) -> list[Message]:
        """Return the message, if this target takes it. Each publisher's messages queue by themselves."""
        if not self._url_for(feed, sender):
            return []
        return [message | {RECIPIENT: f"{feed}/{sender}"} if self._target.is_by_publisher else message]

    def _of_events(self, state: LakeState, events: list[EventRecord]) -> list[Message]:
        wanted = [event for event in events if _OCCASIONS.get(event.action) in self._target.on]
        if not self._target.is_for_senders:
            return [{"event": event.id} for event in wanted]
        batches = {batch.id: batch for batch in state.batches_by_id([event.unit or "" for event in wanted])}
        return [
            message
            for event in wanted
            if (batch := batches.get(event.unit or ""))
            for message in self._addressed({"event": event.id}, batch.feed, batch.sender)
        ]

    def _late(self, state: LakeState) -> list[Message]:
        return [
            message
            for name, feed in self._project.feeds.items()
            if "late" in self._target.on
            and any(feed.for_sender(own).expect_every is not None for own in ("", *feed.senders))
            for sender, expected in expectations(self._project, state, name).items()
            if expected.due and expected.is_late
            for message in self._addressed(self._missed(name, sender, expected.due), name, sender)
        ]

    def _faults(self, state: LakeState) -> list[Message]:
        """A fault may be our own, such as a bad key, so no sender is told."""
        if "late" not in self._target.on or self._target.is_for_senders:
            return []
        return [
            self._missed(fault.feed, fault.sender, since) | {"fault": fault.path, "cause": fault.cause}
            for fault, since in arrivals.inbox_faults(state).items()
            if fault.feed in self._project.feeds
        ]

    def _missed(self, feed: str, sender: str, due: datetime) -> Message:
        subject, publisher = f"{feed}/{sender}" if sender else feed, self._project.publisher_of(feed, sender)
        return {"late": subject, "due": due.isoformat(), "publisher": publisher}

    def _about_event(self, event_id: int) -> tuple[str, Alert]:
        """Return the feed concerned, if any, and the alert."""
        with self._context.catalog.read() as state:
            event = records.event(state, event_id)
            publisher = records.publishers(state, [event.unit]).get(event.unit) if event.unit else None
            batch = next(iter(state.batches_by_id([event.unit or ""])), None)
        feed, sender = (batch.feed, batch.sender or None) if batch else ("", None)
        if sender and feed in self._project.feeds:
            publisher = self._project.publisher_of(feed, sender) or publisher
        reason = self._for_sender(event, batch) if self._target.is_for_senders else event.reason
        alert = self._alert(_OCCASIONS[event.action], event.subject, str(reason or ""), event.time)
        return feed, alert | {
            "unit": event.unit,
            "commit": event.commit,
            "publisher": publisher,
            "sender": sender,
        }

    def _for_sender(self, event: EventRecord, batch: Batch | None) -> str | None:
        from lakegate.lake.disclosure import Disclosure

        if not (batch and event.reason):
            return None
        disclosure = Disclosure(self._project, batch.feed, batch.sender)
        return str(disclosure.verdict("recalled" if event.action == "recalled" else "held", event.reason))

    def _about_lateness(self, message: Message) -> tuple[str, Alert]:
        due = datetime.fromisoformat(message["due"])
        feed, _, sender = message["late"].partition("/")
        reason = f"a delivery was due by {due.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        if "fault" in message:
            reason = f"{message['fault']} cannot be read: {message['cause']}"
        alert = self._alert("late", message["late"], reason, due, *filter(None, [message.get("fault")]))
        facts = {"unit": None, "commit": None, "publisher": message["publisher"], "sender": sender or None}
        return feed, alert | facts

    def _alert(self, occasion: str, subject: str, reason: str, time: datetime, *telling_apart: str) -> Alert:
        return {
            "id": digest(occasion, subject, time, *telling_apart).partition(":")[2],
            "event": occasion,
            "project": self._project.root.resolve().name,
            "subject": subject,
            "reason": reason[:_LONGEST_REASON],
            "time": time.isoformat(),
        }
