"""A model's table, as a function of its inputs: published units where they still fit, else new ones."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from lakegate.engine.types import UNTYPED
from lakegate.errors import DefinitionError
from lakegate.models.kinds import kind_of
from lakegate.models.node import Node
from lakegate.models.tasks import BuildTask, Built
from lakegate.models.windows import Partition, Window, Windows
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.staged_table import StagedTable
from lakegate.units import Audit, CheckResult, Hole, Reason, Schema, Table, Unit, digest
from lakegate.units.wording import RunCode


@dataclass(frozen=True)
class Failure:
    """A model's check that holds, or a build that failed, and the window concerned."""

    result: CheckResult
    window: Window

    @property
    def key(self) -> tuple[str, str]:
        return (self.result.subject, self.result.name)


@dataclass
class StagedModel:
    table: StagedTable
    units: list[Unit] = field(default_factory=list)
    """Those of the partitions that were visited, in order."""
    windows: dict[str, Window] = field(default_factory=dict)
    """By the id of each of `units`."""
    own_audits: dict[str, Audit] = field(default_factory=dict)
    """By the id of each unit that was built: the checks that need nothing but its rows."""
    errors: list[Failure] = field(default_factory=list)
    empty_schema: Schema = ()
    """The columns of a build that gave no units."""


def frozen_model(plan: Plan, name: str) -> StagedTable:
    """Return the model as it is published, less any unit that this plan recalls."""
    recalled = {
        unit.id: unit for unit in plan.dirty_units if unit.dataset == name and unit.id in plan.recalled
    }
    table = plan.published(name).replacing(recalled.values(), ())
    withdrawn = {one.partition for one in plan.decisions if (one.table, one.kind) == (name, "withdrawal")}
    return replace(
        table,
        holes={**table.holes, **_holes_of_recall(name, withdrawn)},
        is_withdrawn=table.is_withdrawn or None in withdrawn,
    )


def _holes_of_recall(model: str, partitions: Collection[Partition]) -> dict[str, Hole]:
    return {name: Hole(f"{model}@{name}", "recalled") for name in partitions if name is not None}


def stage_model(
    plan: Plan,
    node: Node,
    tables: Mapping[str, StagedTable],
    from_scratch: bool = False,
    visit_all: bool = False,
) -> StagedModel:
    """Visit the partitions that the inputs' changes can affect, and build those whose recipes are new."""
    published, inputs = plan.published(node.name), [tables[name] for name in node.inputs]
    try:
        schema = plan.definitions.binder.schema(node, {table.name: table.shape.schema for table in inputs})
    except DefinitionError as error:  # Its inputs have lost a column that it needs.
        window = Window(None, "", (), tuple(table.whole for table in inputs))
        return StagedModel(published, errors=[_error(node, window, "build", Reason.quoting(str(error)))])
    shapes = [
        (table.shape.partition_by, table.shape.partition_type, schema or table.shape.schema)
        for table in inputs
    ]
    published = replace(published, built_as=digest(node.fingerprint, node.checks_key, shapes))
    planner = Windows(node, inputs)
    due = None if from_scratch or visit_all else _due_partitions(plan, node, published, planner, tables)
    if due is not None and not due:
        return StagedModel(published)

    present = published.units if due is None else published.only(due).units
    windows, holes = planner.plan(schema, {unit.partition for unit in present if unit.file.rows}, due)
    withdrawn = {
        (decision.partition, decision.value) for decision in plan.decided_on(node.name, "withdrawal")
    }
    reusable = () if from_scratch else [unit for unit in present if not plan.is_dirty(unit)]
    staged = _fill(plan, node, StagedModel(published), windows, schema, reusable, withdrawn)
    unaccepted = _unaccepted(plan, node, withdrawn, windows)
    holes |= _holes_of_recall(node.name, unaccepted)
    holes |= {name: hole for name, hole in published.holes.items() if due is not None and name not in due}
    table = published.replacing(present, staged.units)
    if due is None or None in due:
        table = replace(table, is_withdrawn=None in unaccepted)
    if not schema:
        schema, conflicts = _union(table.units)
        staged.errors += [
            _error(node, staged.windows[unit.id], "schema", reason, unit) for unit, reason in conflicts
        ]
    if not schema and not staged.errors:
        # Models that read this one cannot be built until it has columns, even if it has no rows.
        described = _describe(plan, node, inputs)
        schema = described.schema or table.shape.schema or staged.empty_schema
        if described.error:
            window = Window(None, "", (), tuple(table.whole for table in inputs))
            staged.errors.append(_error(node, window, "build", Reason.quoting(described.error)))
    staged.table = replace(
        table, shape=plan.definitions.shape(node.name, schema or table.shape.schema), holes=holes
    )
    return staged


def build(plan: Plan, node: Node, windows: Sequence[Window], schema: Schema | None = None) -> list[Built]:
    """Build a model's windows, and run the checks that need nothing but their rows.

    Several that are known to have one `schema` are left unchecked, since one scan can check them all.
    """
    checks = () if schema and len(windows) > 1 else plan.definitions.own_checks(node.name)
    tasks = {
        ("build", node.name, window.recipe, node.checks_key): BuildTask.of(node, window, checks, schema)
        for window in windows
    }
    return plan.tasks.run_with(kind_of(node.model).build, f"building {node.name}", tasks)


def _describe(plan: Plan, node: Node, inputs: Sequence[StagedTable]) -> Built:
    """Return the columns that the model's engine says it has over these inputs, if it can tell."""
    if not all(table.shape.schema for table in inputs):
        return Built()
    empty = [Table(table.name, table.shape, ()) for table in inputs]
    return plan.tasks.remember(
        ("describe", node.name, *(table.shape.schema for table in inputs)),
        partial(kind_of(node.model).describe, plan.engine, node.model, empty),
    )


def _due_partitions(
    plan: Plan, node: Node, published: StagedTable, planner: Windows, tables: Mapping[str, StagedTable]
) -> set[Partition] | None:
    """Return the partitions that may have to change or be checked again; None for all."""
    is_up_to_date = plan.state.table_state(node.name).built_as == published.built_as
    lacks_columns = kind_of(node.model).needs_spark and not published.shape.schema
    if not is_up_to_date or lacks_columns or any(tables[table.name].has_changed for table in planner.whole):
        return None
    due = planner.affected_by(
        {table.name: tables[table.name].changed_partitions for table in planner.aligned}
    )
    due |= {unit.partition for unit in plan.dirty_units if unit.dataset == node.name}
    due |= {decision.partition for decision in plan.decisions if decision.table == node.name}
    due |= {partition for table, partition in plan.rechecks if table == node.name}
    return due if planner.aligned or not due else None


def _fill(
    plan: Plan,
    node: Node,
    staged: StagedModel,
    windows: Sequence[Window],
    schema: Schema | None,
    reusable: Collection[Unit],
    withdrawn: Collection[tuple[Partition, str]],
) -> StagedModel:
    """Give each window the published units that have its recipe, or else new ones."""
    by_recipe: dict[str, list[Unit]] = {}
    for unit in reusable:
        by_recipe.setdefault(unit.recipe, []).append(unit)
    due = [
        window
        for window in windows
        if window.recipe not in by_recipe and (window.partition, window.recipe) not in withdrawn
    ]
    for window, built in zip(due, build(plan, node, due, schema), strict=True):
        if built.error:
            staged.errors.append(_error(node, window, "build", Reason.quoting(built.error)))
        staged.empty_schema = staged.empty_schema or built.schema
        sources = tuple(unit.id for table in window.sliced for unit in table.units)
        whole = tuple(table.name for table in window.whole)
        for output in built.outputs:
            unit = Unit(
                output.id, node.name, output.partition, "rows", output.file, output.schema, window.recipe
            )
            by_recipe.setdefault(window.recipe, []).append(
                replace(unit, sources=sources, source_tables=whole)
            )
            staged.own_audits |= {unit.id: output.audit} if output.audit else {}
    for window in windows:
        for unit in by_recipe.get(window.recipe, ()):
            if (unit.partition, unit.recipe) not in withdrawn:
                staged.units.append(unit)
                staged.windows[unit.id] = window
    return staged


def _unaccepted(
    plan: Plan, node: Node, withdrawn: Collection[tuple[Partition, str]], windows: Sequence[Window]
) -> set[Partition]:
    """Return the partitions that these windows lack because of a recall, unless that has been accepted."""
    accepted = {(one.partition, one.value) for one in plan.decided_on(node.name, "accepted hole")}
    recipes = {window.recipe for window in windows}
    return {
        partition
        for partition, recipe in withdrawn
        # Older lakes did not record which recall was accepted.
        if recipe in recipes and accepted.isdisjoint([(partition, recipe), (partition, "")])
    }


def _error(node: Node, window: Window, name: str, reason: Reason, unit: Unit | None = None) -> Failure:
    partition = (unit or window).partition
    return Failure(
        CheckResult(name, "errored", reason=reason, table=node.name, partition=partition, waivable=False),
        window,
    )


def _union(units: Sequence[Unit]) -> tuple[Schema, list[tuple[Unit, Reason]]]:
    """Return the columns of all the units, and the units whose types disagree with what was there first."""
    types: dict[str, str] = {}
    conflicts = []
    filled = sorted([unit for unit in units if unit.file.rows] or units[:1], key=lambda unit: unit.is_staged)
    for schema, unit in {unit.schema: unit for unit in filled}.items():
        for name, sql_type in schema:
            if types.get(name, UNTYPED) == UNTYPED:
                types[name] = sql_type
            elif sql_type not in (types[name], UNTYPED):
                conflicts.append(
                    (unit, Reason.of(RunCode.TYPE_VARIES, name, type=sql_type, other_type=types[name]))
                )
    return tuple(
        (name, "VARCHAR" if sql_type == UNTYPED else sql_type) for name, sql_type in types.items()
    ), conflicts
