"""What has been taken from inboxes, and when."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import exists, func, select

from lakegate.catalog import schema
from lakegate.catalog.state import LakeState
from lakegate.units import InboxFault, Marker, Seen


def seen(state: LakeState, feed: str, paths: Collection[str]) -> dict[str, Seen]:
    """Return what was last taken from each of these paths, if anything."""
    rows = state.rows_with(select(schema.seen).filter_by(feed=feed), schema.seen.c.path, paths)
    return {row.path: Seen(*row) for row in rows}


def stamps(state: LakeState, feed: str, paths: Collection[str]) -> dict[str, str]:
    """Return the stamp of what was last taken from each of these paths, if anything."""
    query = select(schema.seen.c.path, schema.seen.c.stamp).filter_by(feed=feed)
    return dict(state.rows_with(query, schema.seen.c.path, paths))


def markers(state: LakeState, set_name: str) -> list[Marker]:
    rows = state.connection.execute(select(schema.markers).filter_by(set_name=set_name))
    return [Marker(*row) for row in rows]


def inbox_faults(state: LakeState) -> dict[InboxFault, datetime]:
    """Return what the last run could not read, and since when."""
    rows = state.connection.execute(select(schema.inbox_faults).order_by("feed", "sender", "path"))
    return {InboxFault(row.feed, row.sender, row.path, row.cause): row.since for row in rows}


def last_arrival(state: LakeState, feed: str | None = None) -> datetime | None:
    query = select(func.max(schema.batches.c.arrived))
    last: datetime | None = state.connection.scalar(
        query.where(schema.batches.c.feed == feed) if feed else query
    )
    return last


def last_received(state: LakeState, feed: str, names: Collection[str]) -> dict[str, tuple[str, str]]:
    """Return the checksum and id of the latest batch under each name."""
    batches = schema.batches.c
    query = select(batches.name, batches.sha256, batches.id, batches.arrived).filter_by(feed=feed)
    rows = sorted(state.rows_with(query, batches.name, names), key=lambda row: row.arrived)
    return {row.name: (row.sha256, row.id) for row in rows}


def any_before(state: LakeState, feed: str, time: datetime) -> bool:
    batches = schema.batches.c
    return bool(state.connection.scalar(select(exists().where(batches.feed == feed, batches.arrived < time))))
