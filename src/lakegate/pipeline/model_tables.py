"""A model's table, as a function of its inputs: published units where they still fit, else new ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lakegate import checks
from lakegate.engine.types import UNTYPED
from lakegate.errors import DefinitionError
from lakegate.models.kinds import kind_of
from lakegate.models.node import Node
from lakegate.models.tasks import BuildTask, Built
from lakegate.models.windows import Window, plan_windows
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.workspace import Workspace
from lakegate.units import Audit, CheckResult, Hole, Schema, Shape, Table, Unit, new_id


@dataclass
class StagedModel:
    table: Table
    windows: dict[str, Window] = field(default_factory=dict)
    """By unit id."""
    errors: list[tuple[Window, CheckResult]] = field(default_factory=list)


class ModelTables:
    """Builds each recipe once, however many trials ask for it."""

    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self._workspace = workspace
        self._plan = plan
        self._units: dict[tuple[str, str], list[Unit]] = {}
        self._errors: dict[tuple[str, str], str] = {}
        self.audits: dict[str, Audit] = {}
        """For each unit built here: the checks that need nothing but its rows."""
        for table in plan.published.values():
            for unit in table.units:
                if unit.recipe and not unit.is_dirty:
                    self._units.setdefault((table.name, unit.recipe), []).append(unit)

    def frozen(self, node: Node) -> StagedModel:
        """The model as it is published, less any unit that this plan recalls."""
        present = self._present(node)
        standing = self._plan.head.standings.get(node.name)
        units = tuple(unit for unit in present.units if unit.id not in self._plan.recalled)
        return StagedModel(Table(node.name, present.shape, units, standing.holes if standing else {}))

    def stage(self, node: Node, tables: Mapping[str, Table]) -> StagedModel:
        inputs = {name: tables[name] for name in node.inputs}
        try:
            schema = self._workspace.binder.schema(node, {n: t.shape.schema for n, t in inputs.items()})
        except DefinitionError as error:  # Its inputs have lost a column that it needs.
            whole = Window(None, "", {}, tuple(inputs))
            return StagedModel(self._present(node), errors=[(whole, _error(node, None, "build", str(error)))])
        filled = {unit.partition for unit in self._present(node).units if unit.file.rows}
        windows, holes = plan_windows(node, list(inputs.values()), schema, filled)
        withdrawn = {(mark.partition, mark.value) for mark in self._plan.marked("withdrawn", node.name)}
        self._build(
            node, [each for each in windows if (each.partition, each.recipe) not in withdrawn], tables
        )

        staged = StagedModel(self._present(node))
        units = []
        for window in windows:
            if error_text := self._errors.get((node.name, window.recipe)):
                staged.errors.append((window, _error(node, window.partition, "build", error_text)))
            for unit in self._units.get((node.name, window.recipe), ()):
                if (unit.partition, unit.recipe) not in withdrawn:
                    units.append(unit)
                    staged.windows[unit.id] = window
        found, conflicts = _union(node, units)
        staged.errors += [(staged.windows[unit.id], result) for unit, result in conflicts]
        columns = schema or found or self._present(node).shape.schema
        holes |= self._withdrawn_holes(node, withdrawn, {window.recipe for window in windows})
        staged.table = Table(node.name, _shape(node, columns), tuple(units), holes)
        return staged

    def _present(self, node: Node) -> Table:
        empty = Table(node.name, _shape(node, self._workspace.definitions.schemas[node.name]))
        return self._plan.published.get(node.name, empty)

    def _withdrawn_holes(
        self, node: Node, withdrawn: set[tuple[str | None, str]], recipes: set[str]
    ) -> dict[str, Hole]:
        accepted = {mark.partition for mark in self._plan.marked("accepted hole", node.name)}
        return {
            partition: Hole(f"{node.name}@{partition}", "recalled")
            for partition, recipe in withdrawn
            if partition is not None and recipe in recipes and partition not in accepted
        }

    def _build(self, node: Node, windows: Sequence[Window], tables: Mapping[str, Table]) -> None:
        due = [
            w
            for w in windows
            if (node.name, w.recipe) not in self._units and (node.name, w.recipe) not in self._errors
        ]
        if not due:
            return
        own = tuple(check for check in node.checks if not checks.reads(check))
        splits = bool(node.model.options.partition_by) and not due[0].sliced
        tasks = [BuildTask(node, window.inputs(tables), own, window.partition, splits) for window in due]
        building = kind_of(node.model).build(self._workspace.engine, tasks)
        results = self._workspace.collect(f"building {node.name}", building, len(tasks))
        for window, built in zip(due, results, strict=True):
            self._remember(node, window, built)

    def _remember(self, node: Node, window: Window, built: Built) -> None:
        if built.error:
            self._errors[node.name, window.recipe] = built.error
            return
        sources = tuple(unit.id for unit in window.units)
        units = self._units[node.name, window.recipe] = []
        for out in built.outputs:
            unit = Unit(
                new_id(), node.name, out.partition, "rows", out.file, out.schema, window.recipe,
                sources=sources, source_tables=window.whole,
            )  # fmt: skip
            units.append(unit)
            if out.audit:
                self.audits[unit.id] = self._workspace.track(out.audit)
            self._workspace.written.append(out.file)


def _shape(node: Node, schema: Schema) -> Shape:
    wanted = node.model.options.partition_by
    spelled = next((name for name, _ in schema if wanted and name.lower() == wanted.lower()), wanted)
    return Shape(schema, spelled)


def _error(node: Node, partition: str | None, name: str, message: str) -> CheckResult:
    return CheckResult(name, "errored", reason=message, table=node.name, partition=partition, waivable=False)


def _union(node: Node, units: Sequence[Unit]) -> tuple[Schema, list[tuple[Unit, CheckResult]]]:
    """The columns of all the units, and those whose types disagree with what was there first."""
    types: dict[str, str] = {}
    conflicts = []
    filled = [unit for unit in units if unit.file.rows] or list(units[:1])
    for schema, unit in {
        unit.schema: unit for unit in sorted(filled, key=lambda u: u.commit is None)
    }.items():
        for name, kind in schema:
            if types.get(name, UNTYPED) == UNTYPED:
                types[name] = kind
            elif kind not in (types[name], UNTYPED):
                message = f"{name} is {kind} here but {types[name]} elsewhere; give it one type in the model"
                conflicts.append((unit, _error(node, unit.partition, "schema", message)))
    return tuple((name, "VARCHAR" if kind == UNTYPED else kind) for name, kind in types.items()), conflicts
