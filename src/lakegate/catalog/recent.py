"""The latest few of many: reads that load as much as was asked for, however large the lake is."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Double, Select, Subquery, case, cast, func, select

from lakegate.catalog import schema
from lakegate.catalog.codec import partition_hash
from lakegate.catalog.lineage import Edge
from lakegate.catalog.selects import select_units
from lakegate.catalog.state import LakeState
from lakegate.units import Batch, Unit

_UNITS, _SPANS = schema.units.c, schema.spans.c
_NUMBER_TYPE = re.compile(r"\w*INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\)")
_LATEST = (_UNITS.published_time.desc(), _UNITS.partition.desc(), _UNITS.id)


def batches(
    state: LakeState,
    feed: str | None,
    in_state: str | None,
    limit: int | None,
    offset: int,
    sender: str | None = None,
) -> list[Batch]:
    """Return the last batches, in order of arrival. `offset` counts back from the last."""
    arrivals, verdicts = schema.batches.c, schema.verdicts.c
    query = select(arrivals.id).where(verdicts.batch_id == arrivals.id, state.is_verdict)
    for column, value in ((arrivals.feed, feed), (verdicts.state, in_state), (arrivals.sender, sender)):
        query = query.where(column == value) if value else query
    latest = query.order_by(arrivals.arrived.desc()).limit(limit).offset(offset)
    return state.batches_by_id(state.connection.scalars(latest).all())


def count_units(state: LakeState, dataset: str, partition: str | None) -> int:
    return state.connection.scalar(select(func.count()).where(*_current(state, dataset, partition))) or 0


def units(
    state: LakeState, dataset: str, partition: str | None, limit: int | None, offset: int = 0
) -> list[Unit]:
    """Return the last current units, in the order of their partitions. `offset` counts back from the last."""
    query = select_units().where(*_current(state, dataset, partition)).limit(limit).offset(offset)
    return _last(state, query, _position(state, dataset, _UNITS.partition))


def units_to(state: LakeState, dataset: str, partition: str | None, limit: int) -> list[Unit]:
    """Return current units up to a partition; for a table without partitions, its latest versions."""
    position, shape = _position(state, dataset, _UNITS.partition), state.shapes.get(dataset)
    if shape and shape.partition_by:
        conditions = _current(state, dataset, None)
        conditions += [] if partition is None else [position <= _position(state, dataset, partition)]
    else:
        conditions = [
            _UNITS.dataset == dataset,
            _UNITS.partition.is_(None),
            _UNITS.published_time.is_not(None),
        ]
    return _last(state, select_units().where(*conditions).limit(limit), position)


def nearest_edges(state: LakeState, ids: Collection[str], is_up: bool, limit: int) -> tuple[set[Edge], bool]:
    """Return lineage as far as the latest `limit` units of each dataset, and whether that left any out."""
    edges: set[Edge] = set()
    reached, frontier, taken, is_partial = set(ids), set(ids), Counter[str](), False
    while frontier:
        rows = state.connection.execute(_ranked_steps(state, frontier, is_up, limit + 1)).all()
        frontier = set()
        for near, far, dataset in (row for row in rows if row.far not in state.foreign_units):
            if far not in reached and taken[dataset] < limit:
                taken[dataset] += 1
                reached.add(far)
                frontier.add(far)
            if far in reached:
                edges.add((near, far) if is_up else (far, near))
            else:
                is_partial = True
    return edges, is_partial


def neighbours(state: LakeState, id: str, is_up: bool, limit: int, offset: int) -> list[str]:
    """Return the ids of the published units one step from this one, latest first."""
    step = _steps(state, [id], is_up)
    query = select(_UNITS.id).where(_UNITS.id.in_(select(step.c.far)), _UNITS.id.not_in(state.foreign_units))
    return list(state.connection.scalars(query.order_by(*_LATEST).limit(limit).offset(offset)))


def _ranked_steps(state: LakeState, ids: Collection[str], is_up: bool, limit: int) -> Select[Any, Any, Any]:
    """Pair each of these units with each unit one step away and its dataset, latest first."""
    step = _steps(state, ids, is_up)
    rank = func.dense_rank().over(partition_by=_UNITS.dataset, order_by=_LATEST).label("rank")
    ranked = select(step, _UNITS.dataset, rank).join(schema.units, _UNITS.id == step.c.far).subquery().c
    return select(ranked.near, ranked.far, ranked.dataset).where(ranked.rank <= limit).order_by(ranked.rank)


def _steps(state: LakeState, ids: Collection[str], is_up: bool) -> Subquery:
    """Pair each of these units, as `near`, with each unit one step away, as `far`."""
    direct, read = schema.sources.c, schema.source_tables.c
    steps = []
    for unit, source, joined in (
        (direct.unit_id, direct.source_id, ()),
        (read.unit_id, _SPANS.unit_id, (_SPANS.dataset == read.dataset, state.is_current(read.commit_id))),
    ):
        near, far = (unit, source) if is_up else (source, unit)
        steps.append(select(near.label("near"), far.label("far")).where(near.in_(ids), *joined))
    return steps[0].union_all(steps[1]).subquery()


def _current(state: LakeState, dataset: str, partition: str | None) -> list[ColumnElement[bool]]:
    conditions = [_SPANS.unit_id == _UNITS.id, state.is_current()]
    if partition is None:
        return [*conditions, _SPANS.dataset == dataset]
    in_partition = [_UNITS.partition_hash == partition_hash(partition), _UNITS.partition == partition]
    return [*conditions, _UNITS.dataset == dataset, *in_partition]


def _position(state: LakeState, dataset: str, partition: Any) -> Any:
    """Return what orders partitions. They are stored as text, in which 10 would come before 9."""
    shape = state.shapes.get(dataset)
    if not (shape and _NUMBER_TYPE.fullmatch(shape.partition_type)):
        return partition
    # PostgreSQL may try the cast on other datasets' rows before it filters them out.
    return case((_UNITS.dataset == dataset, cast(partition, Double)))


def _last(state: LakeState, query: Select[Any], position: ColumnElement[Any]) -> list[Unit]:
    latest = query.order_by(position.desc().nulls_last(), _UNITS.layer.desc(), _UNITS.id)
    return state.to_units(reversed(state.connection.execute(latest).all()))
