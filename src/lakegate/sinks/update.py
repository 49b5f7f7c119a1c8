"""Bringing exports, alerts and lineage events up to date with the catalog."""

import logging
import traceback
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from lakegate.catalog import Catalog, Writer
from lakegate.errors import LakegateError
from lakegate.lake.results import RunResult
from lakegate.pipeline.context import Context
from lakegate.sinks.alerts import AlertSink
from lakegate.sinks.exports import ExportSink
from lakegate.sinks.openlineage import LineageSink
from lakegate.sinks.protocol import RECIPIENT, Cursor, Message, Sink
from lakegate.units import Changes, digest

log = logging.getLogger("lakegate")


@dataclass
class Outbox:
    """What the catalog keeps for one sink."""

    cursor: Cursor | None = None
    unsent: list[Message] = field(default_factory=list)


def update_sinks(context: Context, result: RunResult) -> None:
    """Send all that is due. Never raises: the commit has landed, and what fails is due at the next run."""
    for sink, warning in _sinks(context, result):
        try:
            failures = _update(context.catalog, sink)
        except Exception as error:
            failures = {None: error}
        by_cause: dict[str, list[str]] = {}
        for recipient, failure in failures.items():
            by_cause.setdefault(_cause(failure).rstrip("."), []).extend([recipient] if recipient else [])
        for cause, recipients in by_cause.items():
            others = f" and {len(recipients) - 1:,} more" if recipients[1:] else ""
            whom = f" for {recipients[0]}{others}" if recipients else ""
            log.warning("%s%s: %s. The next run tries again.", warning, whom, cause)


def _sinks(context: Context, result: RunResult) -> Iterator[tuple[Sink, str]]:
    """Yield each of the project's sinks, with what to say if it fails."""
    settings = context.project.settings
    for export in settings.exports:
        yield ExportSink(context, export), f"The {export.format} export is behind"
    for number, target in enumerate(settings.notify, 1):
        yield AlertSink(context, target, result), f"An alert to `notify` target {number} was not sent"
    if settings.openlineage:
        yield LineageSink(context, settings.openlineage, result), "OpenLineage events were not sent"


def _update(catalog: Catalog, sink: Sink) -> dict[str | None, Exception]:
    """Record what has become due, then send it in order. Returns the failure that stopped each recipient."""
    failures: dict[str | None, Exception] = {}
    outbox, has_moved = _filled_outbox(catalog, sink)
    if not (has_moved or outbox.unsent):
        return failures
    with catalog.write() as writer:  # The lease keeps two runs from sending the same message.
        outbox, has_moved = _filled_outbox(catalog, sink)
        if has_moved:
            _save(writer, sink, outbox)
        for message in tuple(outbox.unsent):
            if (recipient := message.get(RECIPIENT)) in failures:
                continue
            try:
                sink.send(message, writer)
            except Exception as error:
                failures[recipient] = error
            else:
                outbox.unsent.remove(message)
                _save(writer, sink, outbox)
    return failures


def _filled_outbox(catalog: Catalog, sink: Sink) -> tuple[Outbox, bool]:
    """Return the stored outbox with what has become due, and whether that changed it."""
    with catalog.read() as state:
        stored = Outbox(**state.cursor(sink.key) or {})
        due, cursor = sink.pending(state, stored.cursor)
    distinct = {digest(message): message for message in (*stored.unsent, *due)}
    filled = Outbox(cursor, list(distinct.values()))
    return filled, filled != stored


def _save(writer: Writer, sink: Sink, outbox: Outbox) -> None:
    writer.commit(Changes("send", cursors={sink.key: asdict(outbox)}))


def _cause(error: Exception) -> str:
    """Describe an error. Only our own messages are known to hold no secret."""
    if isinstance(error, LakegateError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
