"""The latest few of many: reads that load as much as was asked for, however large the lake is."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Double, Select, case, cast, func, select, tuple_

from lakegate.catalog import schema
from lakegate.catalog.codec import UNIT_COLUMNS, to_delivery, to_unit
from lakegate.catalog.lineage import Edge
from lakegate.catalog.snapshot import Snapshot, current_at
from lakegate.units import Delivery, Unit


def deliveries(
    snapshot: Snapshot, feed: str | None, state: str | None, limit: int | None, offset: int
) -> list[Delivery]:
    """In order of arrival. `offset` counts back from the last."""
    each = schema.deliveries.c
    query = select(schema.deliveries).order_by(each.arrived.desc()).limit(limit).offset(offset)
    for column, value in ((each.feed, feed), (each.state, state)):
        query = query.where(column == value) if value else query
    return [to_delivery(row) for row in reversed(snapshot.connection.execute(query).all())]


def published(snapshot: Snapshot, feed: str, limit: int, before: Delivery | None = None) -> list[Delivery]:
    """The last published deliveries in their feed's order."""
    each = schema.deliveries.c
    order = (each.as_of, each.place, each.arrived)
    query = select(schema.deliveries).where(each.feed == feed, each.state == "published")
    if before:
        query = query.where(tuple_(*order) < tuple_(*before.order, types=[column.type for column in order]))
    rows = snapshot.connection.execute(query.order_by(*(column.desc() for column in order)).limit(limit))
    return [to_delivery(row) for row in reversed(rows.all())]


def count_units(snapshot: Snapshot, dataset: str, partition: str | None) -> int:
    counting = _current(dataset, partition).with_only_columns(func.count())
    return snapshot.connection.scalar(counting) or 0


def units(
    snapshot: Snapshot, dataset: str, partition: str | None, limit: int | None, offset: int = 0
) -> list[Unit]:
    """Current units, in the order of their partitions. `offset` counts back from the last."""
    place = _place(snapshot, dataset, schema.units.c.partition)
    return _last(snapshot, _current(dataset, partition).limit(limit).offset(offset), place)


def units_to(snapshot: Snapshot, dataset: str, partition: str | None, limit: int) -> list[Unit]:
    """Current units up to a partition; for a table without partitions, its latest versions."""
    each = schema.units.c
    place = _place(snapshot, dataset, each.partition)
    shape = snapshot.shapes().get(dataset)
    if not (shape and shape.partition_by):
        query = select(*UNIT_COLUMNS).where(each.dataset == dataset, each.partition.is_(None))
    elif partition is None:
        query = _current(dataset, None)
    else:
        query = _current(dataset, None).where(place <= _place(snapshot, dataset, partition))
    return _last(snapshot, query.limit(limit), place)


def nearest_edges(
    snapshot: Snapshot, ids: Collection[str], is_up: bool, limit: int
) -> tuple[set[Edge], bool]:
    """Lineage as far as the latest `limit` units of each dataset, and whether that left any out."""
    edges: set[Edge] = set()
    reached, frontier, taken, is_partial = set(ids), set(ids), Counter[str](), False
    while frontier:
        rows = snapshot.connection.execute(_neighbours(frontier, is_up, limit + 1)).all()
        frontier = set()
        for near, far, dataset in rows:
            if far not in reached and taken[dataset] < limit:
                taken[dataset] += 1
                reached.add(far)
                frontier.add(far)
            if far in reached:
                edges.add((near, far) if is_up else (far, near))
            else:
                is_partial = True
    return edges, is_partial


def _neighbours(ids: Collection[str], is_up: bool, limit: int) -> Select[Any, Any, Any]:
    """Each of these units with each unit one step away and its dataset, latest first."""
    direct, read, spans, each = schema.sources.c, schema.source_tables.c, schema.spans.c, schema.units.c
    steps = []
    for unit, source, joined in (
        (direct.unit_id, direct.source_id, ()),
        (read.unit_id, spans.unit_id, (spans.dataset == read.dataset, current_at(read.commit_id))),
    ):
        near, far = (unit, source) if is_up else (source, unit)
        steps.append(select(near.label("near"), far.label("far")).where(near.in_(ids), *joined))
    step = steps[0].union_all(steps[1]).subquery()
    latest = (each.published_time.desc(), each.partition.desc(), each.id)
    rank = func.dense_rank().over(partition_by=each.dataset, order_by=latest).label("rank")
    ranked = select(step, each.dataset, rank).join(schema.units, each.id == step.c.far).subquery().c
    return select(ranked.near, ranked.far, ranked.dataset).where(ranked.rank <= limit).order_by(ranked.rank)


def _current(dataset: str, partition: str | None) -> Select[Any]:
    each, spans = schema.units.c, schema.spans.c
    query = select(*UNIT_COLUMNS).where(spans.unit_id == each.id, spans.dataset == dataset, current_at(None))
    return query if partition is None else query.where(each.partition == partition)


def _place(snapshot: Snapshot, dataset: str, partition: Any) -> Any:
    """What orders partitions. They are stored as text, in which 10 would come before 9."""
    shape = snapshot.shapes().get(dataset)
    kind = dict(shape.schema).get(shape.partition_by or "", "") if shape else ""
    if not kind.endswith(("INT", "INTEGER")):
        return partition
    # PostgreSQL may try the cast on other datasets' rows before it filters them out.
    return case((schema.units.c.dataset == dataset, cast(partition, Double)))


def _last(snapshot: Snapshot, query: Select[Any], place: ColumnElement[Any]) -> list[Unit]:
    each = schema.units.c
    latest = query.order_by(place.desc().nulls_last(), each.commit_id.desc(), each.id)
    return [to_unit(row) for row in reversed(snapshot.connection.execute(latest).all())]
