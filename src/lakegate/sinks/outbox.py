"""Messages that are due to one receiver, kept in a catalog note until each has been sent."""

import json
import ssl
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from sqlalchemy import Row

from lakegate.catalog import Catalog, Snapshot, Writer, records
from lakegate.errors import LakegateError
from lakegate.lake.results import RunResult

TIMEOUT_SECONDS = 10

Message = dict[str, Any]


class Unsent(LakegateError):
    """The receiver did not take a message. The text holds no part of its URL."""


@dataclass
class Outbox:
    event: int | None = None
    """The last event that was looked at; None for a new receiver."""
    cursors: dict[str, Any] = field(default_factory=dict)
    unsent: list[Message] = field(default_factory=list)

    def news(self, snapshot: Snapshot, result: RunResult) -> list[Row[Any]]:
        """The events not yet looked at, oldest first.

        A new receiver is spared the lake's history: it hears of this call, and of what is still held.
        """
        events = records.events(snapshot, after=self.event or 0)[::-1]
        is_new, self.event = self.event is None, events[-1].id if events else self.event or 0
        if not is_new:
            return events
        states = {each.id: "held" for each in snapshot.deliveries(states=["held"])}
        states |= {str(each.id): "recalled" for each in result.recalled}
        states |= {name: "refused" for name, each in snapshot.standings().items() if each.refusals}
        latest = {(e.unit_id or e.subject, e.action): e for e in events}
        return [event for (subject, action), event in latest.items() if states.get(subject) == action]


def deliver(
    catalog: Catalog, note: str, fill: Callable[[Snapshot, Outbox], None], send: Callable[[Message], None]
) -> None:
    """Add what is new to an outbox, then send it in order, stopping at the first failure.

    The lease keeps two runs from sending the same message. It is not taken when there is nothing to do.
    """
    outbox, is_changed = _filled(catalog, note, fill)
    if not (is_changed or outbox.unsent):
        return
    with catalog.write() as writer:
        outbox, _ = _filled(catalog, note, fill)
        write_notes(writer, {note: asdict(outbox)})
        while outbox.unsent:
            send(outbox.unsent.pop(0))
            write_notes(writer, {note: asdict(outbox)})


def _filled(catalog: Catalog, note: str, fill: Callable[[Snapshot, Outbox], None]) -> tuple[Outbox, bool]:
    with catalog.read() as snapshot:
        outbox = Outbox(**read_note(snapshot, note))
        before = asdict(outbox)
        fill(snapshot, outbox)
    return outbox, asdict(outbox) != before


def read_note(snapshot: Snapshot, name: str) -> Any:
    return json.loads(snapshot.note(name) or "{}")


def write_notes(writer: Writer, notes: dict[str, Any]) -> None:
    from lakegate.pipeline.workspace import new_changes  # It loads the engine, which an idle run never does.

    changes = new_changes("follow")
    changes.notes = {name: json.dumps(value) for name, value in notes.items()}
    writer.commit(changes)


def network_cause(error: BaseException) -> str:
    """Why a request failed, in the system's words; libraries' own messages quote the URL."""
    found: BaseException | None = error
    while found:
        if isinstance(found, TimeoutError):
            return f"no answer in {TIMEOUT_SECONDS} seconds"
        if isinstance(found, ssl.SSLError):
            return f"TLS failed ({found.reason})"
        if isinstance(found, OSError) and isinstance(found.errno, int) and found.strerror:
            return found.strerror
        error, found = found, found.__cause__ or found.__context__
    return type(error).__name__
