"""Bringing exports, alerts and lineage events up to date with the catalog."""

import logging
import traceback
from dataclasses import replace

from lakegate.catalog import Catalog, Writer
from lakegate.errors import LakegateError
from lakegate.lake.outboxes import Outbox
from lakegate.lake.results import RunResult
from lakegate.pipeline.context import Context
from lakegate.project.exports import Export
from lakegate.project.integrations import AlertTarget, NamedSink
from lakegate.sinks.alerts import AlertSink
from lakegate.sinks.exports.following import ExportSink
from lakegate.sinks.network import Refused
from lakegate.sinks.openlineage import LineageSink
from lakegate.sinks.protocol import RECIPIENT, Sink
from lakegate.units import digest, utc_now

log = logging.getLogger("lakegate")

_MOST_REFUSED_AGAIN = 5
"""After this many, a run leaves the other refused messages, so that its cost does not grow with them."""

Failures = dict[str, list[str]]
"""By cause: the recipients concerned, if the sink has several."""


def update_sinks(context: Context, result: RunResult) -> None:
    for named in context.project.settings.sinks:
        _update_or_warn(context, named, result)


def retry_exports(context: Context, format: str) -> None:
    """Try again those exports to a format that have failed, as one made by hand may have mended them."""
    for named in context.project.settings.sinks:
        if isinstance(named.settings, Export) and named.settings.format == format:
            with context.catalog.read() as state:
                has_failed = bool(Outbox.of(state, named.settings.key).unsent)
            if has_failed:
                _update_or_warn(context, named, RunResult())


def _update_or_warn(context: Context, named: NamedSink, result: RunResult) -> None:
    sink, warning = _open(context, named, result)
    try:
        failures = _update(context.catalog, named.settings.key, sink)
    except Exception as error:
        failures = {_cause(error): []}
    for cause, recipients in failures.items():
        log.warning("%s%s: %s. The next run tries again.", warning, _for(recipients), cause)


def _open(context: Context, named: NamedSink, result: RunResult) -> tuple[Sink, str]:
    """Return a sink, and what to say if it fails."""
    settings, number = named.settings, named.ref.partition(":")[2]
    if isinstance(settings, Export):
        return ExportSink(context, settings), f"The {settings.format} export is behind"
    if isinstance(settings, AlertTarget):
        return AlertSink(context, settings, result), f"An alert to `notify` target {number} was not sent"
    return LineageSink(context, settings, result), "OpenLineage events were not sent"


def _update(catalog: Catalog, key: str, sink: Sink) -> Failures:
    """Record what has become due, send it, and record why any of it is left."""
    outbox, has_moved, _ = _filled_outbox(catalog, key, sink)
    if not (has_moved or outbox.unsent):
        return {}
    with catalog.write() as writer:  # The lease keeps two runs from sending the same message.
        outbox, has_moved, commit = _filled_outbox(catalog, key, sink)
        if has_moved:
            writer.commit(outbox.saved_as(key))
        if failures := _send(writer, key, sink, outbox, commit):
            outbox.cause = "; ".join(cause + _for(recipients) for cause, recipients in failures.items())
            outbox.since = outbox.since or utc_now().isoformat()
            writer.commit(outbox.saved_as(key))
    return failures


def _send(writer: Writer, key: str, sink: Sink, outbox: Outbox, commit: int) -> Failures:
    """Send in order. An outage holds back its recipient's later messages; a refusal holds back none."""
    failures: Failures = {}
    unreachable, refused_again = set(), 0
    for message in tuple(outbox.unsent):
        recipient, id = message.get(RECIPIENT), digest(message)
        was_refused = id in outbox.refused
        if recipient in unreachable or (was_refused and refused_again >= _MOST_REFUSED_AGAIN):
            continue
        try:
            sink.send(message, writer)
        except Exception as error:
            concerned = failures.setdefault(_cause(error), [])
            concerned += [recipient] if recipient and recipient not in concerned else []
            if not isinstance(error, Refused):
                unreachable.add(recipient)
            elif was_refused:
                refused_again += 1
            else:
                outbox.refused.append(id)
        else:
            outbox.unsent.remove(message)
            outbox.refused = [other for other in outbox.refused if other != id]
            writer.commit((outbox if outbox.unsent else Outbox(outbox.cursor, commit=commit)).saved_as(key))
    return failures


def _filled_outbox(catalog: Catalog, key: str, sink: Sink) -> tuple[Outbox, bool, int]:
    """Return the stored outbox with what has become due, whether that changed it, and the lake's commit."""
    with catalog.read() as state:
        stored, commit = Outbox.of(state, key), state.commit
        due, cursor = sink.pending(state, stored.cursor)
    distinct = {digest(message): message for message in (*stored.unsent, *due)}
    filled = replace(stored, cursor=cursor, unsent=list(distinct.values()))
    return filled, filled != stored, commit


def _for(recipients: list[str]) -> str:
    others = f" and {len(recipients) - 1:,} more" if recipients[1:] else ""
    return f" for {recipients[0]}{others}" if recipients else ""


def _cause(error: Exception) -> str:
    """Describe an error. Only our own messages are known to hold no secret."""
    if isinstance(error, LakegateError):
        return str(error).rstrip(".")
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
