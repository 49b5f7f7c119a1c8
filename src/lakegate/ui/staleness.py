"""Telling whether the lake has moved on since a page was drawn."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from lakegate import DefinitionError, DeliveryReport, Lake, LogEntry, SenderReport, TableReport
from lakegate.project import load_project

_FIRST_LOOK = 64


def last_change(lake: Lake) -> str:
    """Return the time of the latest log entry, and the definitions' fingerprint.

    A page reads them first, and its forms send them back.
    """
    time = max((entry.time for entry in lake.log(limit=1)), default=datetime(1970, 1, 1, tzinfo=UTC))
    return f"{time.isoformat()}/{definitions_of(lake)}"


def definitions_of(lake: Lake) -> str:
    try:
        return load_project(lake.root).fingerprint
    except DefinitionError:  # A page can be drawn without the models.
        return "broken"


def changes_since(lake: Lake, seen: datetime, ref: str) -> list[LogEntry]:
    """Return later log entries, newest first, about `ref`'s table or one upstream or downstream of it."""
    limit = _FIRST_LOOK
    while len(news := [entry for entry in lake.log(limit=limit) if entry.time > seen]) == limit:
        limit *= 8
    if not news:
        return []
    related = _related(lake.graph(), _table(lake, ref))
    return [entry for entry in news if related & _mentioned(entry)]


def _table(lake: Lake, ref: str) -> str:
    shown = lake.show(ref.partition("@")[0] if _is_partition(ref) else ref, limit=0)
    if isinstance(shown, DeliveryReport | SenderReport):
        return f"refined.{shown.feed}"
    return shown.name if isinstance(shown, TableReport) else shown.dataset


def _is_partition(ref: str) -> bool:
    """Whether the REF is `table@partition`. An accepted hole can no longer be shown, but its table can."""
    return bool(re.match("[^/@]+@", ref))


def _related(graph: Mapping[str, Sequence[str]], table: str) -> set[str]:
    sources, dependents = {table}, {table}
    for name in reversed(list(graph)):
        if name in sources:
            sources.update(graph[name])
    for name, inputs in graph.items():
        if dependents.intersection(inputs):
            dependents.add(name)
    return sources | dependents


def _mentioned(entry: LogEntry) -> set[str]:
    if entry.action == "committed":
        return set(entry.subject.split())
    name = re.split("[/@]", entry.subject)[0]
    return {name, f"refined.{name}"}
