"""Format 1's notes, as format 2's branch, receipts, sink cursors and pins."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import func, select

from lakegate.catalog import schema
from lakegate.catalog.migrations import format_1 as old
from lakegate.catalog.migrations.bulk import Bulk
from lakegate.catalog.migrations.format_1 import Json
from lakegate.units import MAIN

_OCCASIONS = {"held": "held", "refused": "held", "recalled": "recalled"}


def move_notes(bulk: Bulk) -> None:
    settled = ""
    for name in bulk.connection.scalars(select(old.notes.c.name)).all():
        # One at a time, since a note may list every file of a table.
        value = bulk.connection.execute(select(old.notes.c.value).filter_by(name=name)).scalar_one()
        if name == "settled":
            settled = value
        elif name.startswith("receipt "):
            bulk.add(schema.receipts, {"slot": int(name.removeprefix("receipt ")), "receipt": value})
        elif name.startswith("keep/"):
            for location in json.loads(value):
                bulk.add(schema.pins, {"sink": name.removeprefix("keep/"), "location": location})
        else:
            for sink, cursor in _cursors(bulk, name, json.loads(value)).items():
                bulk.add(schema.sink_cursors, {"sink": sink, "cursor": json.dumps(cursor)})
    head = bulk.connection.scalar(select(func.max(old.commits.c.id))) or 0
    bulk.add(schema.branches, {"name": MAIN, "head_commit": head, "settled": settled})


def _cursors(bulk: Bulk, name: str, note: Json) -> dict[str, Any]:
    """Return what a sink's note becomes, by the keys that it is stored under."""
    if name.startswith("exports/copies/"):
        return {name: note}
    if name.startswith("exports/"):
        followed = note["cursor"] and {"version": note["cursor"], "retired": None}
        return {name: {"cursor": followed, "unsent": []}, f"{name}/tables": note["tables"]}
    if name.startswith("alerts/"):
        cursor = {"event": note["event"], "late": note["cursors"]}
        return {name: {"cursor": cursor, "unsent": _alerts(bulk, note["unsent"])}}
    cursor = {"event": note["event"], "commit": note["cursors"]["commit"]}
    return {name: {"cursor": cursor, "unsent": _lineage_messages(bulk, note["unsent"])}}


def _alerts(bulk: Bulk, unsent: Sequence[Json]) -> list[Json]:
    event_ids = _event_ids(bulk, {alert["time"] for alert in unsent})
    return [
        {"late": alert["subject"], "due": alert["time"], "publisher": alert["publisher"]}
        if alert["event"] == "late"
        else {"event": event_ids[alert["event"], alert["subject"], alert["unit"], alert["time"]]}
        for alert in unsent
    ]


def _lineage_messages(bulk: Bulk, unsent: Sequence[Json]) -> list[Json]:
    event_ids = _event_ids(bulk, {run["time"] for run in unsent})
    return [
        run
        if "commit" in run
        else {"event": event_ids["held", run["table"], run["unit"], run["time"]], "ends": run["ends"]}
        for run in unsent
    ]


def _event_ids(bulk: Bulk, times: set[str]) -> dict[tuple[str, str, str | None, str], int]:
    """Return the ids of the holds and recalls at these times, by what a message says of them."""
    events = bulk.scan(select(old.events).where(old.events.c.action.in_(_OCCASIONS))) if times else ()
    return {
        (_OCCASIONS[event.action], event.subject, event.unit_id, event.time.isoformat()): event.id
        for event in events
        if event.time.isoformat() in times
    }
