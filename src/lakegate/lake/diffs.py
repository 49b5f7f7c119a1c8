"""How tables differ between two commits, or between a branch and `main`."""

import logging
from collections.abc import Collection
from contextlib import closing

from lakegate.catalog import LakeState
from lakegate.errors import UsageError, counted, did_you_mean
from lakegate.lake.history import require_kept
from lakegate.pipeline.before_masks import without_unmasked_samples
from lakegate.pipeline.context import Context
from lakegate.pipeline.diffs import diff_tables
from lakegate.units import MAIN, TableDiff

log = logging.getLogger("lakegate")


def diff_commits(
    context: Context, state: LakeState, old: int, new: int, only: Collection[str]
) -> tuple[TableDiff, ...]:
    known = {*state.shapes_at(old), *state.shapes_at(new), *state.shapes}
    return _diff(context, (state, old), (state, new), _chosen(known, only))


def diff_branch(context: Context, state: LakeState, only: Collection[str]) -> tuple[TableDiff, ...]:
    """It is compared with its base, so that deliveries since then do not show as its doing."""
    main = state.on(MAIN)
    if behind := main.commit - state.commit:
        log.warning(
            "This compares with main as it was %s ago. Run the branch to catch up.", counted(behind, "commit")
        )
    names = _chosen({*state.shapes, *main.shapes_at(state.commit)}, only) & state.own_tables
    return _diff(context, (main, state.commit), (state, state.commit), names)


def _chosen(known: set[str], only: Collection[str]) -> set[str]:
    for name in set(only) - known:
        raise UsageError(f"There is no published table {name}.{did_you_mean(name, known)}")
    return set(only) or known


def _diff(
    context: Context, old: tuple[LakeState, int], new: tuple[LakeState, int], names: set[str]
) -> tuple[TableDiff, ...]:
    before, after = (
        {name: state.table(name, shape, at) for name, shape in state.shapes_at(at).items() if name in names}
        for state, at in (old, new)
    )
    require_kept(new[0], [*before.values(), *after.values()], min(old[1], new[1]))
    with closing(context.engine(new[0])) as engine:
        diffs = diff_tables(context.project, engine, before, after)
        for state, at in (old, new):
            diffs = without_unmasked_samples(context.project, state, engine, diffs, at)
        return tuple(diffs.values())
