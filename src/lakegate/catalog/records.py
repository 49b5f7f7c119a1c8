"""The catalog's descriptive side: what people and `meta.*` ask, as opposed to what a run needs."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, exists, func, select, true

from lakegate.catalog import schema
from lakegate.catalog.codec import UNIT_COLUMNS, batches, load, to_unit
from lakegate.catalog.snapshot import Snapshot
from lakegate.units import Attribution, CheckResult, Delivery, Shape, Unit


@dataclass(frozen=True, slots=True)
class UnitRecord:
    unit: Unit
    dataset_id: str
    credit: Attribution
    published_time: datetime
    recall_time: datetime | None
    is_current: bool
    is_collected: bool
    delivery_name: str | None


def unit_records(snapshot: Snapshot, ids: Collection[str] | None = None) -> list[UnitRecord]:
    """Of these units, or of all."""
    wanted = [true()] if ids is None else [schema.units.c.id.in_(some) for some in batches(list(ids))]
    return [record for each in wanted for record in _records(snapshot, each)]


def dirty_records(snapshot: Snapshot) -> list[UnitRecord]:
    return _records(snapshot, schema.units.c.is_dirty & _is_current())


def records_of(snapshot: Snapshot, dataset: str, partition: str | None) -> list[UnitRecord]:
    """A dataset's units, past ones too; only one partition's if it is given."""
    units = schema.units.c
    return _records(
        snapshot, (units.dataset == dataset) & (true() if partition is None else units.partition == partition)
    )


def _is_current() -> ColumnElement[bool]:
    return exists().where(schema.spans.c.unit_id == schema.units.c.id, schema.spans.c.end_commit.is_(None))


def _records(snapshot: Snapshot, where: ColumnElement[bool]) -> list[UnitRecord]:
    units, datasets, deliveries = schema.units.c, schema.datasets.c, schema.deliveries.c
    facts = (units.publisher, units.labels, units.published_time, units.recall_time, units.is_collected)
    query = (
        select(*UNIT_COLUMNS, datasets.id, *facts, _is_current(), deliveries.name)
        .join(schema.datasets, datasets.name == units.dataset)
        .outerjoin(schema.deliveries, deliveries.id == units.id)
        .where(where)
        .order_by(units.published_time, units.dataset, units.partition, deliveries.arrived)
    )
    records = []
    for row in snapshot.connection.execute(query):
        dataset_id, publisher, labels, published, recalled, is_collected, is_current, name = row[
            len(UNIT_COLUMNS) :
        ]
        contact = Attribution(publisher, json.loads(labels))
        records.append(
            UnitRecord(to_unit(row), dataset_id, contact, published, recalled, is_current, is_collected, name)
        )
    return records


def ids_starting(snapshot: Snapshot, prefix: str, most: int) -> list[str]:
    ids = schema.units.c.id
    return list(
        snapshot.connection.scalars(select(ids).where(ids.startswith(prefix, autoescape=True)).limit(most))
    )


def datasets(snapshot: Snapshot) -> dict[str, tuple[str, Attribution]]:
    """Each dataset's id and credit, by name."""
    rows = snapshot.connection.execute(select(schema.datasets))
    return {row.name: (row.id, Attribution(row.publisher, json.loads(row.labels))) for row in rows}


def shape_history(snapshot: Snapshot, dataset: str) -> list[tuple[int, Shape]]:
    shapes = schema.shapes.c
    query = select(shapes.commit_id, shapes.shape).where(shapes.dataset == dataset).order_by(shapes.commit_id)
    return [(commit, load(Shape, text)) for commit, text in snapshot.connection.execute(query) if text]


def delivery_names(snapshot: Snapshot, feed: str) -> list[str]:
    each = schema.deliveries.c
    return list(snapshot.connection.scalars(select(each.name).where(each.feed == feed).distinct()))


def feed_counts(snapshot: Snapshot) -> list[tuple[str, str, int, datetime]]:
    """For each feed and state: how many deliveries, and when the last arrived."""
    each = schema.deliveries.c
    query = select(each.feed, each.state, func.count(), func.max(each.arrived)).group_by(
        each.feed, each.state
    )
    return [(feed, state, count, last) for feed, state, count, last in snapshot.connection.execute(query)]


def is_published_between(snapshot: Snapshot, first: Delivery, second: Delivery) -> bool:
    each = schema.deliveries.c
    between = (
        each.feed == first.feed,
        each.state == "published",
        each.as_of > first.as_of,
        each.as_of < second.as_of,
    )
    return bool(snapshot.connection.scalar(select(exists().where(*between))))


def commits(snapshot: Snapshot, last: int | None = None) -> list[Row[Any]]:
    """Newest first."""
    query = select(schema.commits).order_by(schema.commits.c.id.desc()).limit(last)
    return list(snapshot.connection.execute(query))


def commit_time(snapshot: Snapshot, commit: int) -> datetime | None:
    each = schema.commits.c
    time: datetime | None = snapshot.connection.scalar(select(each.time).where(each.id == commit))
    return time


def events(snapshot: Snapshot, last: int | None = None, after: int = 0) -> list[Row[Any]]:
    """Newest first. Ids rise, so `after` resumes where a follower left off."""
    each = schema.events.c
    query = select(schema.events).where(each.id > after).order_by(each.id.desc()).limit(last)
    return list(snapshot.connection.execute(query))


def check_results(snapshot: Snapshot) -> Iterator[tuple[str, datetime, CheckResult]]:
    """Every result on record, with the id of its delivery or unit."""
    each = schema.checks.c
    query = select(each.unit_id, each.time, each.result).order_by(each.time, each.unit_id, each.position)
    return ((id, time, load(CheckResult, text)) for id, time, text in snapshot.connection.execute(query))


def publishers(snapshot: Snapshot, ids: Collection[str]) -> dict[str, str]:
    units = schema.units.c
    queries = (select(units.id, units.publisher).where(units.id.in_(some)) for some in batches(list(ids)))
    return {id: publisher for query in queries for id, publisher in snapshot.connection.execute(query)}


def file_datasets(snapshot: Snapshot) -> set[str]:
    units = schema.units.c
    return set(snapshot.connection.scalars(select(units.dataset).where(units.kind == "file").distinct()))


def count_held(snapshot: Snapshot) -> int:
    return snapshot.connection.scalar(select(func.count()).where(schema.deliveries.c.state == "held")) or 0
