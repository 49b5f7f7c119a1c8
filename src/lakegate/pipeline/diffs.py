"""How tables differ between two versions, for `diff` and for a dry run."""

from collections.abc import Collection, Mapping

from lakegate.engine import Engine, compare
from lakegate.errors import DefinitionError
from lakegate.pipeline.attempt import Attempt
from lakegate.pipeline.before_masks import without_unmasked_samples
from lakegate.project import Project
from lakegate.units import Changes, Shape, Table, TableDiff


def diff_tables(
    project: Project, engine: Engine, before: Mapping[str, Table], after: Mapping[str, Table]
) -> dict[str, TableDiff]:
    """Return a diff for each table whose rows or columns differ."""
    diffs = {}
    for name in dict.fromkeys([*after, *before]):
        old, new = (side.get(name) or Table(name, Shape(())) for side in (before, after))
        if (old.units or new.units) and (old.version, old.shape) != (new.version, new.shape):
            with engine.session() as session:
                diffs[name] = compare.diff(session, old, new, _key(project, name))
    return {
        name: diff
        for name, diff in diffs.items()
        if diff.sample or diff.columns_added or diff.columns_removed
    }


def preview(final: Attempt, changes: Changes, only: Collection[str] | None = None) -> dict[str, TableDiff]:
    """Return how the changes would alter each table, or some, reading only the partitions that they touch."""
    state, before, after = final.plan.state, {}, {}
    changed = {*changes.shapes, *(name for name, table in final.tables.items() if table.has_changed)}
    for name in changed if only is None else changed.intersection(only):
        table = final.tables.get(name)
        partitions = table.changed_partitions if table and name not in changes.shapes else None
        if name in state.shapes:
            before[name] = Table(name, state.shapes[name], tuple(state.units(name, partitions)))
        if table:
            after[name] = table.whole if partitions is None else table.only(partitions)
    diffs = diff_tables(final.plan.project, final.plan.engine, before, after)
    return without_unmasked_samples(final.plan.project, state, final.plan.engine, diffs, state.commit)


def _key(project: Project, table: str) -> tuple[str, ...]:
    """Return the columns that identify a row, as far as the definitions say."""
    if name := project.feed_of(table):
        feed = project.feeds[name]
        return (*feed.key, "_valid_from") if feed.mode == "scd2" else feed.key
    try:
        model = project.models.get(table)
    except DefinitionError:  # Past commits can be compared while today's models are being edited.
        return ()
    if not model:
        return ()
    unique = next(((*check.per, *check.unique) for check in model.named_checks if check.unique), ())
    return unique and tuple(dict.fromkeys([*filter(None, [model.options.partition_by]), *unique]))
