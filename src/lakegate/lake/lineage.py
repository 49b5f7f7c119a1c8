"""Tracing what a unit was built from, and what was built from it."""

from uuid import UUID

from lakegate.catalog import LakeState, lineage, recent, records
from lakegate.lake.refs import Slice, Target, current_units
from lakegate.lake.reports import data_units
from lakegate.lake.results import Lineage


def trace(
    state: LakeState,
    target: Target,
    upstream: bool,
    downstream: bool,
    limit: int | None = None,
) -> Lineage:
    roots, is_partial = _roots(state, target, limit)
    up, is_cut_above = _edges(state, roots if upstream else [], True, limit)
    down, is_cut_below = _edges(state, roots if downstream else [], False, limit)
    found = records.unit_records(state, {*roots, *(id for edge in up | down for id in edge)})
    return Lineage(
        roots=tuple(map(UUID, roots)),
        units=data_units(state, found, None if limit is None else up | down),
        upstream=_forwards(up),
        downstream=_forwards(down),
        is_partial=is_partial or is_cut_above or is_cut_below,
    )


def _roots(state: LakeState, target: Target, limit: int | None) -> tuple[list[str], bool]:
    if limit is not None and isinstance(target, Slice):
        latest = recent.units(state, target.dataset, target.partition, limit + 1)
        if len(latest) > limit:
            return [unit.id for unit in latest[1:]], True
    return [unit.id for unit in current_units(state, target)], False


def _edges(
    state: LakeState, roots: list[str], is_up: bool, limit: int | None
) -> tuple[set[lineage.Edge], bool]:
    if limit is not None:
        return recent.nearest_edges(state, roots, is_up, limit)
    return (lineage.upstream if is_up else lineage.downstream)(state, roots), False


def _forwards(edges: set[lineage.Edge]) -> tuple[tuple[UUID, UUID], ...]:
    return tuple((UUID(source), UUID(unit)) for unit, source in sorted(edges))
