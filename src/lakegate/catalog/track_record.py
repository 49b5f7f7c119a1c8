"""What each sender has sent, and what became of it. These read indexes and bare rows, and load no batch."""

import json
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple, get_args

from sqlalchemy import Select, and_, case, exists, func, select

from lakegate.catalog import schema
from lakegate.catalog.codec import chunks, load, partition_hash
from lakegate.catalog.state import LakeState
from lakegate.units import STANDING, Findings, Reason, State, Tally

_BATCHES, _VERDICTS, _UNITS = schema.batches.c, schema.verdicts.c, schema.units.c
_STATES: tuple[State, ...] = get_args(State)


class Span(NamedTuple):
    """Of `as_of`: from `since` until just before `until`. None leaves that end open."""

    since: datetime | None = None
    until: datetime | None = None


class SenderRecord(NamedTuple):
    first_arrival: datetime
    last_arrival: datetime
    last_published: datetime | None
    """The latest `as_of` among its published batches."""
    tenth_last_published: datetime | None
    has_unrejected: bool


class BatchRecord(NamedTuple):
    id: str
    sender: str
    state: State
    as_of: datetime
    arrived: datetime
    is_resend: bool
    previous_arrival: datetime | None
    """Its sender's last before it; None if there is none, or the same run took that one."""
    received: int
    accepted: int
    quarantined: int
    quarantine_reasons: Tally
    holds: tuple[Reason, ...]
    """Why it was held, each time that it was. They quote no value."""


def senders(state: LakeState, feed: str) -> dict[str, SenderRecord]:
    """Return those that have sent anything to a feed, by name."""
    is_of_feed = _BATCHES.feed == feed
    # This hops from name to name in the index, where GROUP BY would read every delivery's entry.
    names = select(func.min(_BATCHES.sender).label("name")).where(is_of_feed).cte("names", recursive=True)
    following = select(func.min(_BATCHES.sender)).where(is_of_feed, _BATCHES.sender > names.c.name)
    names = names.union_all(select(following.scalar_subquery()).where(names.c.name.is_not(None)))
    sent = (is_of_feed, _BATCHES.sender == names.c.name)
    judged = (_VERDICTS.feed == feed, _VERDICTS.sender == names.c.name, state.is_verdict)
    published = select(_VERDICTS.as_of).where(_VERDICTS.state == "published", *judged)
    latest = published.order_by(_VERDICTS.as_of.desc()).limit(1)
    query = select(
        names.c.name,
        select(func.min(_BATCHES.arrived)).where(*sent).scalar_subquery(),
        select(func.max(_BATCHES.arrived)).where(*sent).scalar_subquery(),
        latest.scalar_subquery(),
        latest.offset(9).scalar_subquery(),
        exists().where(_VERDICTS.state.in_([name for name in _STATES if name != "rejected"]), *judged),
    ).where(names.c.name.is_not(None))
    return {row.name: SenderRecord._make(row[1:]) for row in state.connection.execute(query)}


def batches(state: LakeState, feed: str, names: Collection[str], span: Span) -> list[BatchRecord]:
    """Return these senders' batches within a span, in order of arrival."""
    results, earlier = schema.gate_results.c, schema.batches.alias("earlier").c
    previous = select(func.max(earlier.arrived)).where(
        earlier.feed == feed, earlier.sender == _BATCHES.sender, earlier.arrived < _BATCHES.arrived
    )
    is_in_force = and_(results.batch_id == _VERDICTS.batch_id, results.gate_key == _VERDICTS.gate_key)
    query = (
        select(
            *(_BATCHES.id, _BATCHES.arrived, _VERDICTS.sender, _VERDICTS.state),
            *(_VERDICTS.as_of, _VERDICTS.position, results.received, results.accepted, results.quarantined),
            case((results.quarantined > 0, results.findings)).label("findings"),
            previous.scalar_subquery().label("previous"),
            _UNITS.published_time.label("run_began"),
        )
        .join_from(schema.verdicts, schema.batches, _BATCHES.id == _VERDICTS.batch_id)
        .join(schema.units, _UNITS.id == _BATCHES.id)
        .outerjoin(schema.gate_results, is_in_force)
    )
    rows = sorted(_within(state, query, feed, names, span), key=lambda row: row.arrived)
    holds = _holds_since(state, min(row.run_began for row in rows)) if rows else {}
    return [
        BatchRecord(
            row.id,
            row.sender,
            row.state,
            row.as_of,
            row.arrived,
            is_resend=row.position != row.arrived,
            previous_arrival=row.previous if row.previous and row.previous <= row.run_began else None,
            received=row.received or 0,
            accepted=row.accepted or 0,
            quarantined=row.quarantined or 0,
            quarantine_reasons=load(Findings, row.findings).reasons if row.findings else (),
            holds=tuple(holds.get(row.id, ())),
        )
        for row in rows
    ]


def arrivals(
    state: LakeState, feed: str, names: Collection[str], span: Span
) -> list[tuple[str, State, datetime, datetime]]:
    """Return the sender, state, `as_of` and arrival of these senders' standing batches within a span."""
    query = select(_VERDICTS.sender, _VERDICTS.state, _VERDICTS.as_of, _BATCHES.arrived)
    return _within(state, query.where(_BATCHES.id == _VERDICTS.batch_id), feed, names, span, STANDING)


def without_published_rows(state: LakeState, feed: str, names: Collection[str], span: Span) -> list[str]:
    """Return the ids of these senders' standing batches within a span that are unpublished or empty."""
    results = schema.gate_results.c
    has_rows = exists().where(
        results.batch_id == _VERDICTS.batch_id, results.gate_key == _VERDICTS.gate_key, results.accepted > 0
    )
    query = select(_VERDICTS.batch_id).where((_VERDICTS.state != "published") | ~has_rows)
    return [id for (id,) in _within(state, query, feed, names, span, STANDING)]


def published_partitions(state: LakeState, feed: str, names: Collection[str], span: Span) -> set[str]:
    """Return the partitions in which these senders' published batches within a span have rows."""
    query = _with_accepted_rows(select(_UNITS.partition).distinct())
    return {name for (name,) in _within(state, query, feed, names, span, ["published"]) if name is not None}


def publishers_of(
    state: LakeState, table: str, partitions: Collection[str]
) -> dict[tuple[str, str], datetime]:
    """Return each sender and partition that a published batch has rows for, and when the first arrived."""
    groups = (_VERDICTS.sender, _UNITS.partition)
    query = _with_accepted_rows(select(*groups, func.min(_VERDICTS.position)).group_by(*groups))
    # The `||` keeps SQLite from choosing the index on states over that on partitions.
    query = query.where(_UNITS.dataset == table, _VERDICTS.state.concat("") == "published", state.is_verdict)
    rows = state.rows_with(query, _UNITS.partition_hash, set(map(partition_hash, partitions)))
    return {(sender, partition): first for sender, partition, first in rows if partition in partitions}


def _with_accepted_rows(query: Select[Any]) -> Select[Any]:
    is_theirs = and_(_UNITS.batch_id == _VERDICTS.batch_id, _UNITS.gate_key == _VERDICTS.gate_key)
    return query.join_from(schema.verdicts, schema.units, is_theirs)


def _within(
    state: LakeState,
    query: Select[Any],
    feed: str,
    names: Collection[str],
    span: Span,
    states: Sequence[State] = _STATES,
) -> list[Any]:
    """Every state and sender is spelled out, so that the index on them reaches `as_of`."""
    query = query.where(_VERDICTS.state.in_(states), _VERDICTS.feed == feed, state.is_verdict)
    query = query.where(_VERDICTS.as_of >= span.since) if span.since else query
    query = query.where(_VERDICTS.as_of < span.until) if span.until else query
    return [
        row
        for chunk in chunks(names)
        for row in state.connection.execute(query.where(_VERDICTS.sender.in_(chunk)))
    ]


def _holds_since(state: LakeState, time: datetime) -> dict[str, list[Reason]]:
    """Return, by batch id, the reasons for the holds that the log has had since a time."""
    events = schema.events.c
    # Times have no index, but ids rise with them: this reads back from the end of the log.
    before = select(events.id).where(events.time < time).order_by(events.id.desc()).limit(1)
    query = select(events.unit_id, events.reason).where(
        events.id > (state.connection.scalar(before) or 0),
        events.action == "held",
        state.is_visible(schema.events),
        events.reason.is_not(None),
    )
    holds: dict[str, list[Reason]] = {}
    for id, reason in state.connection.execute(query.order_by(events.id)):
        holds.setdefault(id, []).append(Reason.from_json(json.loads(reason)))
    return holds
