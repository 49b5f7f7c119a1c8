"""Running a model's dbt tests, which read whole tables."""

from collections.abc import Mapping
from dataclasses import replace

from lakegate.models.node import Node
from lakegate.models.tasks import AuditTask
from lakegate.models.windows import Window
from lakegate.pipeline.model_checks import waivers_of
from lakegate.pipeline.model_tables import Failure
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.staged_table import StagedTable
from lakegate.project import DataTest
from lakegate.units import Audit, CheckResult, Reason, Shape, Table
from lakegate.units.wording import CheckCode, RunCode


def run_tests(
    plan: Plan, node: Node, tables: Mapping[str, StagedTable], audits: Mapping[str, Audit]
) -> tuple[dict[str, Audit], list[Failure]]:
    """Return the audit of the model's last unit with the tests' results in it, and the failures that hold."""
    tests, definitions = node.model.tests, plan.definitions
    if not tests or not _are_due(plan, node, tables):
        return {}, []
    ran = _run(plan, node, tuple(test for test in tests if _has_data(plan, test, tables)), tables)
    waivers, results, failures = waivers_of(plan, node.name), [], []
    for test in tests:
        result = replace(ran.get(test.name) or _skipped(test), table=node.name)
        results.append(replace(result, waived=result.holds and result.signature in waivers))
        if results[-1].holds:
            read = tuple(tables[name].whole for name in definitions.tables_read_by([test]))
            failures.append(Failure(result, Window(None, "", (), read)))
    recorded = {}
    for unit in tables[node.name].units[-1:]:
        audit = audits[unit.id] if unit.id in audits else plan.state.audit(unit.id)
        of_checks = (old for old in audit.results if any(check.name == old.name for check in node.checks))
        recorded[unit.id] = Audit((*of_checks, *results), audit.measures)
    return recorded, failures


def _are_due(plan: Plan, node: Node, tables: Mapping[str, StagedTable]) -> bool:
    stored = plan.state.table_state(node.name)
    if stored.checks_key != node.checks_key or stored.refusals or (node.name, None) in plan.rechecks:
        return True
    return any(tables[name].has_changed for name in plan.definitions.tested_with([node.name]))


def _has_data(plan: Plan, test: DataTest, tables: Mapping[str, StagedTable]) -> bool:
    """A lake that has had no delivery yet fails no test."""
    read = plan.definitions.tables_read_by([test])
    feeds = [tables[name] for name in plan.definitions.graph.upstream(read) if plan.project.feed_of(name)]
    is_fed = not feeds or any(table.partitions for table in feeds)
    return is_fed and all(tables[name].shape.schema for name in read)


def _run(
    plan: Plan, node: Node, tests: tuple[DataTest, ...], tables: Mapping[str, StagedTable]
) -> dict[str, CheckResult]:
    if not tests:
        return {}
    read = tuple(tables[name].whole for name in plan.definitions.tables_read_by(tests))
    key = ("tests", node.name, *(test.name for test in tests), *(table.version for table in read))
    task = AuditTask(Table(node.name, Shape(()), ()), tests, False, read)
    [audit] = plan.tasks.run(f"testing {node.name}", {key: task})
    return {result.name: result for result in audit.results}


def _skipped(test: DataTest) -> CheckResult:
    cause = Reason(RunCode.NO_INPUT_ROWS)
    return CheckResult(test.name, "skipped", reason=Reason.of(CheckCode.CHECK_SKIPPED, cause=cause))
