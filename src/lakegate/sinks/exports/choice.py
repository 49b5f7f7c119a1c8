"""Which tables an export has."""

from collections.abc import Sequence

from lakegate.catalog import LakeState
from lakegate.errors import UsageError, did_you_mean
from lakegate.pipeline.context import Context
from lakegate.project import feed_table
from lakegate.units import Shape, Table


def known_shapes(context: Context, state: LakeState) -> dict[str, Shape]:
    """Return the shape of every table that is published or declared."""
    declared = [*map(feed_table, context.project.feeds), *context.project.models]
    # A table whose columns all came with recalled rows keeps them here, so that its export is emptied.
    last_filled = {name: shape for name, _, shape in state.shape_history if shape and shape.schema}
    published = {name: last_filled.get(name, shape) for name, shape in state.shapes.items()}
    if all(name in published for name in declared):
        return published
    definitions = context.definitions(state)
    return {name: definitions.shape(name) for name in definitions.schemas} | published


def chosen_shapes(known: dict[str, Shape], names: Sequence[str]) -> dict[str, Shape]:
    """Return those of the named tables, or of all, whose columns are known."""
    spelled = {name.lower(): name for name in known}
    wanted = [spelled[name.lower()] for name in names if name.lower() in spelled] if names else sorted(known)
    return {name: known[name] for name in wanted if known[name].schema}


def require_known(known: Sequence[str], names: Sequence[str]) -> None:
    for name in names:
        if name.lower() not in map(str.lower, known):
            raise UsageError(f"There is no feed's table or model {name}.{did_you_mean(name, known)}")


def require_exportable(known: dict[str, Shape], names: Sequence[str]) -> None:
    require_known(list(known), names)
    if names and not chosen_shapes(known, names):
        raise UsageError(f"{names[0]} has no columns until its first data is published.")


def chosen_tables(context: Context, state: LakeState, names: Sequence[str]) -> list[Table]:
    """Return the named tables, or every one whose columns are known. One with no data yet is empty."""
    known = known_shapes(context, state)
    require_exportable(known, names)
    return [state.table(name, shape) for name, shape in chosen_shapes(known, names).items()]
