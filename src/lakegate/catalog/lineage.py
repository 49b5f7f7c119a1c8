"""Following sources up and down. The database does the recursion, so depth costs no stack."""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Column, Select, select

from lakegate.catalog import schema
from lakegate.catalog.codec import chunks
from lakegate.catalog.state import LakeState

Edge = tuple[str, str]
"""A unit's id, and the id of one of its sources."""


def sources(state: LakeState, ids: Collection[str]) -> set[Edge]:
    """The direct sources of these units, with tables that were read whole expanded to their units."""
    direct = (select(schema.sources).where(schema.sources.c.unit_id.in_(chunk)) for chunk in chunks(ids))
    return _edges(state, direct) | _through_tables(state, ids, schema.source_tables.c.unit_id)


def upstream(state: LakeState, ids: Collection[str]) -> set[Edge]:
    """Every edge that leads to these units."""
    return _closure(state, ids, is_up=True)


def downstream(state: LakeState, ids: Collection[str]) -> set[Edge]:
    """Every edge that leads from these units."""
    return _closure(state, ids, is_up=False)


def _closure(state: LakeState, ids: Collection[str], is_up: bool) -> set[Edge]:
    far = 1 if is_up else 0
    near = schema.source_tables.c.unit_id if is_up else schema.spans.c.unit_id
    edges: set[Edge] = set()
    reached, frontier = set(ids), set(ids)
    while frontier:
        direct = _edges(state, (_chain(chunk, is_up) for chunk in chunks(frontier)))
        frontier |= {edge[far] for edge in direct} - reached
        reached |= frontier
        whole = _through_tables(state, frontier, near)
        edges |= direct | whole
        frontier = {edge[far] for edge in whole} - reached
        reached |= frontier
    return edges


def _chain(ids: Collection[str], is_up: bool) -> Select[Any, Any]:
    near, far = ("unit_id", "source_id") if is_up else ("source_id", "unit_id")
    edges = schema.sources
    reached = select(edges).where(edges.c[near].in_(ids)).cte(recursive=True)
    return select(reached.union(select(edges).join(reached, edges.c[near] == reached.c[far])))


def _through_tables(state: LakeState, ids: Collection[str], near: Column[Any]) -> set[Edge]:
    read, spans = schema.source_tables, schema.spans
    query = select(read.c.unit_id, spans.c.unit_id).join(
        spans, (spans.c.dataset == read.c.dataset) & state.is_current(read.c.commit_id)
    )
    return _edges(state, (query.where(near.in_(chunk)) for chunk in chunks(ids)))


def _edges(state: LakeState, queries: Iterable[Select[Any, Any]]) -> set[Edge]:
    rows = (row for query in queries for row in state.connection.execute(query))
    return {(unit, source) for unit, source in rows if unit not in state.foreign_units}
