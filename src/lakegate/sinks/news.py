"""The events of the log that a sink has not looked at yet."""

from lakegate.catalog import LakeState, records
from lakegate.catalog.records import EventRecord
from lakegate.lake.results import RunResult


def new_events(state: LakeState, last_seen: int | None, result: RunResult) -> tuple[list[EventRecord], int]:
    """Return the events after the one with id `last_seen`, oldest first, and the id to resume from.

    A new sink is spared the lake's history: it hears what `result` recalled, and what is still held.
    """
    events = records.events(state, after=last_seen or 0)[::-1]
    newest = events[-1].id if events else last_seen or 0
    if last_seen is not None:
        return events, newest
    wanted = {(batch.id, "held") for batch in state.batches(states=["held"])}
    wanted |= {(str(unit.id), "recalled") for unit in result.recalled}
    wanted |= {(name, "refused") for name, table in state.table_states.items() if table.refusals}
    latest = {(event.unit or event.subject, event.action): event for event in events}
    return [event for occasion, event in latest.items() if occasion in wanted], newest
