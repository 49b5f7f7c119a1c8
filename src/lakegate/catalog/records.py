"""The catalog's descriptive side: what people and `meta.*` ask, as opposed to what a run needs."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, exists, func, literal, or_, select, true

from lakegate.catalog import schema
from lakegate.catalog.codec import UNIT_COLUMNS, chunks, to_reason
from lakegate.catalog.retention import IS_STORED
from lakegate.catalog.selects import is_on_branches, select_units
from lakegate.catalog.state import LakeState
from lakegate.units import MAIN, Attribution, Batch, CheckResult, Reason, Unit

_UNITS, _VERDICTS = schema.units.c, schema.verdicts.c


def _was_published(state: LakeState) -> ColumnElement[bool]:
    on_main = _UNITS.published_time.is_not(None)
    return on_main if state.branch == MAIN else or_(on_main, is_on_branches([state.branch]))


@dataclass(frozen=True, slots=True)
class UnitRecord:
    unit: Unit
    dataset_id: str
    attribution: Attribution
    published_time: datetime
    recall_time: datetime | None
    is_current: bool
    is_gone: bool
    """Whether its file has been deleted by `gc`, or lost."""
    batch_name: str | None


@dataclass(frozen=True, slots=True)
class EventRecord:
    id: int
    time: datetime
    actor: str
    action: str
    subject: str
    reason: Reason | None
    unit: str | None
    commit: int | None


def unit_records(state: LakeState, ids: Collection[str] | None = None) -> list[UnitRecord]:
    """Return the records of these units, or of all."""
    conditions = [true()] if ids is None else [_UNITS.id.in_(chunk) for chunk in chunks(ids)]
    return [record for condition in conditions for record in _records(state, condition)]


def records_of(state: LakeState, dataset: str, partition: str | None) -> list[UnitRecord]:
    """Return a dataset's units, past ones too; only one partition's if it is given."""
    in_partition = true() if partition is None else _UNITS.partition == partition
    return _records(state, (_UNITS.dataset == dataset) & in_partition)


def _records(state: LakeState, condition: ColumnElement[bool]) -> list[UnitRecord]:
    datasets, batches = schema.datasets.c, schema.batches.c
    is_current = exists().where(schema.spans.c.unit_id == _UNITS.id, state.is_current())
    # A branch's own units have neither a time nor an attribution.
    last_run = literal(next((event.time for event in _own_events(state)), None), schema.Moment())
    times = (func.coalesce(_UNITS.published_time, last_run), _UNITS.recall_time)
    attribution = (func.coalesce(_UNITS[name], datasets[name]) for name in ("publisher", "labels"))
    query = (
        select_units(datasets.id, *attribution, *times, is_current, ~IS_STORED, batches.name)
        .join(schema.datasets, datasets.name == _UNITS.dataset)
        .outerjoin(schema.batches, batches.id == _UNITS.id)
        .where(condition, _was_published(state))
        .order_by(_UNITS.published_time, _UNITS.dataset, _UNITS.partition, batches.arrived, _UNITS.id)
    )
    records, rows = [], state.connection.execute(query).all()
    for row, unit in zip(rows, state.to_units(rows), strict=True):
        dataset_id, publisher, labels, *facts = row[len(UNIT_COLUMNS) :]
        records.append(UnitRecord(unit, dataset_id, Attribution(publisher, json.loads(labels)), *facts))
    return records


def _own_events(state: LakeState) -> list[Row[Any]]:
    query = select(schema.events.c.time).filter_by(branch=state.branch).order_by(schema.events.c.id.desc())
    return [] if state.branch == MAIN else list(state.connection.execute(query.limit(1)))


def ids_starting(state: LakeState, prefix: str, most: int) -> list[str]:
    query = select(_UNITS.id).where(_UNITS.id.startswith(prefix, autoescape=True), _was_published(state))
    if state.connection.dialect.name == "sqlite":  # It uses no index for LIKE, and sorts text by its bytes.
        query = query.where(_UNITS.id.between(prefix, f"{prefix}~"))
    return list(state.connection.scalars(query.limit(most)))


def datasets(state: LakeState) -> dict[str, Attribution]:
    rows = state.connection.execute(select(schema.datasets))
    return {row.name: Attribution(row.publisher, json.loads(row.labels)) for row in rows}


def file_datasets(state: LakeState) -> set[str]:
    """Return the datasets of published files: those that are neither raw nor a table."""
    others = datasets(state).keys() - state.table_states.keys()
    kind_of = select(_UNITS.kind).where(_UNITS.dataset == schema.datasets.c.name).limit(1).scalar_subquery()
    query = select(schema.datasets.c.name).where(kind_of == "file")
    return {name for (name,) in state.rows_with(query, schema.datasets.c.name, others)}


def is_dirty_as_a_whole(state: LakeState, table: str) -> bool:
    """Whether a recall has left a model out of date although none of its units is dirty."""
    branch = state.branch if table in state.own_tables else MAIN
    query = select(schema.table_states.c.state).filter_by(branch=branch, dataset=table)
    is_flagged = json.loads(state.connection.scalar(query) or "{}").get("is_dirty", False)
    return is_flagged and all(unit.dataset != table for unit in state.dirty_units)


def has_withdrawals(state: LakeState) -> bool:
    """Whether a model's unit has ever been recalled."""
    query = select(schema.decisions.c.kind).filter_by(kind="withdrawal").limit(1)
    return state.connection.scalar(query) is not None


def publishers(state: LakeState, ids: Collection[str]) -> dict[str, str]:
    return dict(map(tuple, state.rows_with(select(_UNITS.id, _UNITS.publisher), _UNITS.id, ids)))


def batch_names(state: LakeState, feed: str) -> list[str]:
    return list(state.connection.scalars(select(schema.batches.c.name).filter_by(feed=feed).distinct()))


def batch_names_of(state: LakeState, units: Collection[str]) -> list[tuple[str, str]]:
    """Pair the id of each of these units that has a batch with that batch's name."""
    query = select(_UNITS.id, schema.batches.c.name).where(schema.batches.c.id == _UNITS.batch_id)
    return list(state.rows_with(query, _UNITS.id, units))


def batch_counts(state: LakeState) -> list[tuple[str, str, int]]:
    """Return how many batches there are of each state and feed."""
    groups = (_VERDICTS.state, _VERDICTS.feed)
    query = select(*groups, func.count()).where(state.is_verdict).group_by(*groups)
    return list(state.connection.execute(query.order_by(*groups)))


def count_held(state: LakeState) -> int:
    query = select(func.count()).where(_VERDICTS.state == "held", state.is_verdict)
    return state.connection.scalar(query) or 0


def is_published_between(state: LakeState, first: Batch, second: Batch) -> bool:
    query = select(_VERDICTS.batch_id).filter_by(state="published", feed=first.feed, sender=first.sender)
    between = query.where(state.is_verdict, _VERDICTS.as_of > first.as_of, _VERDICTS.as_of < second.as_of)
    return state.connection.execute(between.limit(1)).first() is not None


def commits(state: LakeState, last: int | None = None) -> list[Row[Any]]:
    """Return the branch's commits, newest first."""
    ids = schema.commits.c.id
    query = select(schema.commits).where(ids <= state.commit).order_by(ids.desc())
    return list(state.connection.execute(query.limit(last)))


def commit_time(state: LakeState, commit: int) -> datetime | None:
    time: datetime | None = state.connection.scalar(select(schema.commits.c.time).filter_by(id=commit))
    return time


def commit_at(state: LakeState, time: datetime) -> int:
    commits = schema.commits.c
    query = select(func.max(commits.id)).where(commits.id <= state.commit, commits.time <= time)
    return state.connection.scalar(query) or 0


def events(
    state: LakeState,
    last: int | None = None,
    after: int = 0,
    until: int | None = None,
    about: ColumnElement[bool] | None = None,
) -> list[EventRecord]:
    """Return the branch's events, newest first. Ids rise, so `after` resumes where a sink left off."""
    ids = schema.events.c.id
    query = select(schema.events).where(state.is_visible(schema.events)).order_by(ids.desc()).limit(last)
    query = query if about is None else query.where(about)
    rows = state.connection.execute(query.where(ids > after, true() if until is None else ids <= until)).all()
    reasons = (to_reason(row, state.details) for row in rows)
    return [
        EventRecord(
            row.id,
            row.time,
            row.actor,
            row.action,
            row.subject,
            reason,
            row.unit_id,
            row.commit_id,
        )
        for row, reason in zip(rows, reasons, strict=True)
    ]


def is_about_units(ids: Collection[str]) -> ColumnElement[bool]:
    return schema.events.c.unit_id.in_(ids)


def is_about_table(table: str) -> ColumnElement[bool]:
    """Return the condition for the events about a table, one of its partitions or one of its files."""
    subject = schema.events.c.subject
    return func.substr(subject, 1, len(table) + 1).in_([table, f"{table}@", f"{table}/"])


def event(state: LakeState, id: int) -> EventRecord:
    return events(state, after=id - 1, until=id)[0]


def check_results(state: LakeState) -> Iterator[tuple[str, datetime, CheckResult]]:
    """Yield every result on record, with the id of its batch or unit and its time."""
    checks = schema.checks.c
    query = select(checks.subject, checks.time).filter_by(position=0).where(state.is_visible(schema.checks))
    times = dict(state.connection.execute(query.order_by(checks.time, checks.subject)).all())
    for subject, audit in state.audits([name for name in times if name not in state.table_states]).items():
        yield from ((subject, times[subject], result) for result in audit.results)
