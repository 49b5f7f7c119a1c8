"""Judging a model's staged units."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from lakegate.checks import Baseline, judge_drift, measure_key
from lakegate.models.audits import run_audits
from lakegate.models.node import Node
from lakegate.models.partitions import sort_key
from lakegate.models.tasks import AuditTask
from lakegate.pipeline.model_tables import StagedModel
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.staged_table import StagedTable
from lakegate.project import Check
from lakegate.units import Audit, CheckResult, Reason, Shape, Table, Unit
from lakegate.units.wording import CheckCode, RunCode

_BEFORE = "before/"
"""Prefixes the measures that an approved jump was compared with; the next unit may follow either level."""


def check_model(
    plan: Plan, node: Node, staged: StagedModel, tables: Mapping[str, StagedTable]
) -> dict[str, Audit]:
    """Return audits, by unit id, of the units that are new, or of all if the model's checks have changed."""
    is_edited = plan.state.table_state(node.name).checks_key != node.checks_key
    key = sort_key(staged.table.shape.partition_type)
    due = [
        unit
        for unit in staged.units
        if unit.is_staged or is_edited or (node.name, unit.partition) in plan.rechecks
    ]
    due.sort(key=lambda unit: (unit.partition is None, key(unit.partition or "0")))
    if not node.checks or not due:
        return {unit.id: Audit() for unit in due if not unit.is_staged}
    shape, definitions = staged.table.shape, plan.definitions
    unchecked = [unit for unit in due if unit.id not in staged.own_audits]
    own = staged.own_audits | _run(plan, shape, unchecked, definitions.own_checks(node.name), tables)
    cross_table = _run(plan, shape, due, definitions.cross_table_checks(node.name), tables)
    judge = _UnitJudge(plan, node, staged)
    for unit in due:
        judge.add(unit, Audit(own[unit.id].results + cross_table[unit.id].results, own[unit.id].measures))
    return judge.audits


def recheck_references(
    plan: Plan,
    model: str,
    shape: Shape,
    units: Sequence[Unit],
    checks: tuple[Check, ...],
    tables: Mapping[str, StagedTable],
) -> dict[str, Audit]:
    """Run these checks again on published units. Returns, by id, the audits whose outcome that changes."""
    waivers, audits = waivers_of(plan, model), {}
    measured = _run(plan, shape, units, checks, tables)
    plan.state.audits([unit.id for unit in units])  # In one query, rather than one for each.
    for unit in units:
        stored = plan.state.audit(unit.id)
        results = {result.name: result for result in stored.results}
        for result in (
            replace(one, table=model, partition=unit.partition) for one in measured[unit.id].results
        ):
            if result.name not in results or result.signature != results[result.name].signature:
                results[result.name] = replace(result, waived=result.holds and result.signature in waivers)
                audits[unit.id] = replace(stored, results=tuple(results.values()))
    return audits


def waivers_of(plan: Plan, model: str) -> set[str]:
    """Return the signatures of a model's approved failures. One lapses with the batch that it let in."""
    waivers = plan.decided_on(model, "waiver")
    batches = plan.by_id({waiver.batch for waiver in waivers if waiver.batch})
    valid_for = {None, *(batch.id for batch in batches if batch.state == "published")}
    return {waiver.value for waiver in waivers if waiver.batch in valid_for}


@dataclass
class _UnitJudge:
    """Takes a model's units in order, since each may be the next one's baseline."""

    plan: Plan
    node: Node
    staged: StagedModel
    audits: dict[str, Audit] = field(default_factory=dict)

    def add(self, unit: Unit, measured: Audit) -> None:
        """Complete a unit's audit with its drift checks, and apply the waivers."""
        is_idle = not unit.file.rows and self.staged.windows[unit.id].is_short
        by_name = {result.name: result for result in measured.results}
        results, measures = [], dict(measured.measures)
        for check in self.node.checks:
            baselines: list[Baseline] = []
            if is_idle:
                result = CheckResult(
                    check.name,
                    "skipped",
                    reason=Reason.of(CheckCode.CHECK_SKIPPED, cause=Reason(RunCode.NO_INPUT_ROWS)),
                )
            elif check.name in by_name:
                result = by_name[check.name]
            else:
                baselines = self._baselines(check, unit)
                result = judge_drift(check, measures, baselines)
            result = replace(result, table=self.node.name, partition=unit.partition)
            if result.holds and result.signature in self._waivers:
                result = replace(result, waived=True)
                for baseline in baselines[-1:]:
                    measures |= {_BEFORE + key: groups for key, groups in baseline.measures.items()}
            results.append(result)
        self.audits[unit.id] = Audit(tuple(results), measures)

    @cached_property
    def _waivers(self) -> set[str]:
        return waivers_of(self.plan, self.node.name)

    def _baselines(self, check: Check, unit: Unit) -> list[Baseline]:
        plan, name = self.plan, self.node.name
        if check.against == "published" or not self.node.model.options.partition_by:
            present = plan.published(name).only([unit.partition]).units
            previous, label = (
                next((old for old in present if old.file.rows and not plan.is_dirty(old)), None),
                None,
            )
        else:
            previous = self._last_filled_before(unit)
            label = previous and previous.partition
        if previous is None:
            return []
        key = measure_key(check)
        audit = self.audits.get(previous.id) or plan.state.audit(previous.id)
        measures = audit.measures
        if key not in measures:  # The check is newer than that unit or could not run on it, or they are lost.
            measures = _run(plan, Shape(previous.schema), [previous], (check,), {})[previous.id].measures
            if label and any(result.name == check.name and result.waived for result in audit.results):
                for before in self._baselines(check, previous)[-1:]:
                    measures = {**measures, _BEFORE + key: before.measures[key]}
        levels = [
            (label or Reason(RunCode.PUBLISHED_TABLE), key),
            (Reason(RunCode.LEVEL_BEFORE), _BEFORE + key),
        ]
        return [Baseline(label, {key: measures[level]}) for label, level in levels if level in measures]

    @cached_property
    def _partitions(self) -> list[str]:
        table = self.staged.table
        return sorted(
            (name for name in table.partitions if name is not None), key=sort_key(table.shape.partition_type)
        )

    def _last_filled_before(self, unit: Unit) -> Unit | None:
        table, names = self.staged.table, self._partitions
        key = sort_key(table.shape.partition_type)
        end = len(names) if unit.partition is None else bisect_left(names, key(unit.partition), key=key)
        earlier = (other for index in reversed(range(end)) for other in table.only([names[index]]).units)
        return next((other for other in earlier if other.file.rows), None)


def _run(
    plan: Plan,
    shape: Shape,
    units: Sequence[Unit],
    checks: tuple[Check, ...],
    tables: Mapping[str, StagedTable],
) -> dict[str, Audit]:
    if not (checks and units):
        return {unit.id: Audit() for unit in units}
    read = tuple(tables[name].whole for name in plan.definitions.tables_read_by(checks))
    inputs = (*(check.name for check in checks), *(table.version for table in read))
    tasks = {
        ("audit", unit.id, *inputs): AuditTask(Table(unit.dataset, shape, (unit,)), checks, False, read)
        for unit in units
    }
    audits = plan.tasks.run_with(run_audits, f"checking {units[0].dataset}", tasks)
    return {unit.id: audit for unit, audit in zip(units, audits, strict=True)}
