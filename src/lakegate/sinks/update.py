"""Bringing exports, lineage events and alerts up to date with the catalog."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from lakegate.errors import LakegateError
from lakegate.lake.results import RunResult
from lakegate.pipeline.context import Context

log = logging.getLogger("lakegate")


def follow(context: Context, result: RunResult) -> None:
    """Never raises: the commit has landed, and whatever fails here is still due at the next run."""
    settings = context.project.settings
    for export in settings.exports:
        with _warning(f"The {export.format} export is behind"):
            from lakegate.sinks.exports import follow_commits

            follow_commits(context, export)
    for number, target in enumerate(settings.notify, 1):
        with _warning(f"An alert to `notify` target {number} was not sent"):
            from lakegate.sinks.alerts import send_alerts

            send_alerts(context, target, result)
    if settings.openlineage:
        with _warning("OpenLineage events were not sent"):
            from lakegate.sinks.openlineage import send_lineage

            send_lineage(context, settings.openlineage, result)


@contextmanager
def _warning(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("%s: %s. The next run tries again.", what, _cause(error).rstrip("."))


def _cause(error: Exception) -> str:
    """Only our own messages are known to hold no secret."""
    if isinstance(error, LakegateError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
