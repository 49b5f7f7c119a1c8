"""Judging a model's staged units."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lakegate import checks
from lakegate.checks import Baseline, judge_drift, measure_key
from lakegate.models.node import Node
from lakegate.models.partitions import sort_key
from lakegate.models.tasks import AuditTask
from lakegate.pipeline.model_tables import ModelTables, StagedModel
from lakegate.pipeline.plan import Deliveries, Plan
from lakegate.pipeline.workspace import Workspace
from lakegate.project import Check
from lakegate.units import Audit, CheckResult, Measures, Shape, Table, TableState, Unit

_BEFORE = "before/"
"""Prefixes the measures that an approved jump was compared with; the next unit may follow either level."""


class ModelChecks:
    def __init__(self, workspace: Workspace, plan: Plan, built: ModelTables) -> None:
        self._workspace = workspace
        self._plan = plan
        self._built = built
        self._audits: dict[tuple[str, ...], Audit] = {}
        self.doubted: set[tuple[str, str | None]] = set()
        """Tables and partitions whose published units are to be checked again."""

    def judge(
        self, node: Node, staged: StagedModel, tables: Mapping[str, Table], deliveries: Deliveries
    ) -> dict[str, Audit]:
        """Audits, by unit id, of the units that are new, or of all if the model's checks have changed."""
        table = staged.table
        is_edited = self._plan.head.standings.get(node.name, TableState()).checks_key != node.checks_key
        key = sort_key(table.partition_type)
        units = sorted(table.units, key=lambda unit: (unit.partition is None, key(unit.partition or "0")))
        due = [
            unit
            for unit in units
            if unit.commit is None or is_edited or (node.name, unit.partition) in self.doubted
        ]
        if not node.checks or not due:
            return {unit.id: Audit() for unit in due if unit.commit is not None}
        own = tuple(check for check in node.checks if not checks.reads(check))
        wide = tuple(check for check in node.checks if checks.reads(check))
        alone = self._built.audits | self._run(
            table, [u for u in due if u.id not in self._built.audits], own, tables
        )
        beside = self._run(table, due, wide, tables)
        waivers = {
            mark.value
            for mark in self._plan.marked("waiver", node.name)
            if mark.delivery is None or deliveries[mark.delivery].state == "published"
        }
        audits: dict[str, Audit] = {}
        previous: Unit | None = None
        for unit in units:
            if unit.id in beside:
                is_idle = not unit.file.rows and staged.windows[unit.id].is_short
                found = Audit(alone[unit.id].results + beside[unit.id].results, alone[unit.id].measures)
                audits[unit.id] = self._judged(node, unit, found, is_idle, previous, audits, waivers)
            previous = unit if unit.file.rows else previous
        return audits

    def _judged(
        self,
        node: Node,
        unit: Unit,
        found: Audit,
        is_idle: bool,
        previous: Unit | None,
        audits: Mapping[str, Audit],
        waivers: set[str],
    ) -> Audit:
        results, measures = [], dict(found.measures)
        measured = {result.name: result for result in found.results}
        for check in node.checks:
            baselines: list[Baseline] = []
            if is_idle:
                result = CheckResult(
                    check.name, "skipped", reason="skipped: there are no rows to build from yet"
                )
            elif check.name in measured:
                result = measured[check.name]
            else:
                baselines = self._baselines(node, check, unit, previous, audits)
                result = judge_drift(check, measures, baselines)
            result = replace(result, table=node.name, partition=unit.partition)
            if result.holds and waivers and result.signature in waivers:
                result = replace(result, waived=True)
                measures |= {_BEFORE + key: each for b in baselines[-1:] for key, each in b.measures.items()}
            results.append(result)
        return Audit(tuple(results), measures)

    def _baselines(
        self, node: Node, check: Check, unit: Unit, previous: Unit | None, audits: Mapping[str, Audit]
    ) -> list[Baseline]:
        name = previous and previous.partition
        if check.against == "published" or not node.model.options.partition_by:
            present = self._plan.published.get(node.name)
            same = present.partitions.get(unit.partition, []) if present else []
            previous, name = next((each for each in same if each.file.rows and not each.is_dirty), None), None
        if previous is None:
            return []
        key = measure_key(check)
        measures: Measures = (audits.get(previous.id) or self._workspace.recorded(previous.id)).measures
        if key not in measures:  # The check is newer than that unit, or could not run on it.
            alone = Table(node.name, Shape(previous.schema))
            measures = self._run(alone, [previous], (check,), {})[previous.id].measures
        levels = [(name or "the published table", key), ("what came before", _BEFORE + key)]
        return [Baseline(label, {key: measures[each]}) for label, each in levels if each in measures]

    def _run(
        self, table: Table, units: Sequence[Unit], some: tuple[Check, ...], tables: Mapping[str, Table]
    ) -> dict[str, Audit]:
        if not some:
            return {unit.id: Audit() for unit in units}
        read = tuple(tables[name] for name in self._workspace.definitions.tables_read_by(some))
        context = (*(check.name for check in some), *(each.version for each in read))
        due = [unit for unit in units if (unit.id, *context) not in self._audits]
        tasks = [AuditTask(Table(table.name, table.shape, (unit,)), some, False, read) for unit in due]
        for unit, audit in zip(due, self._workspace.map(f"checking {table.name}", tasks), strict=True):
            self._audits[unit.id, *context] = self._workspace.track(audit)
        return {unit.id: self._audits[unit.id, *context] for unit in units}
