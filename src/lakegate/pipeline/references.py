"""Published rows whose `references` fail because the table that they refer to has lost rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from lakegate.models.audits import run_audits
from lakegate.models.tasks import AuditTask
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.staged_table import StagedTable
from lakegate.project import Check, feed_table
from lakegate.units import CheckResult


def references_at_risk(plan: Plan, table: str, tables: Mapping[str, StagedTable]) -> tuple[Check, ...]:
    """Return a table's `references` checks that its published rows may no longer pass."""
    definitions = plan.definitions
    # While a model stayed as it was, nothing checked it.
    was_frozen = definitions.is_model(table) and not plan.state.table_state(table).built_as
    return tuple(
        check
        for check in definitions.checks_of(table)
        if check.references
        and (was_frozen or any(_may_lose_rows(tables[name]) for name in definitions.tables_read_by([check])))
    )


def _may_lose_rows(table: StagedTable) -> bool:
    """A new layer of a merge or history table can overwrite or delete."""
    return bool(table.leaving or (table.shape.key and table.entering))


def broken_references_of_feeds(plan: Plan, tables: Mapping[str, StagedTable]) -> Iterator[CheckResult]:
    """Yield the `references` that feeds' tables fail now that a published batch is taken back or changed.

    No check unpublishes a delivery, so these can only be reported.
    """
    if not (plan.recalled or any(map(plan.was_published, plan.batches.values()))):
        return
    for name in map(feed_table, plan.project.feeds):
        if name not in plan.frozen and (checks := references_at_risk(plan, name, tables)):
            rows = tables[name].whole
            read = tuple(tables[other].whole for other in plan.definitions.tables_read_by(checks))
            key = ("references", name, *(table.version for table in (rows, *read)))
            tasks = {key: AuditTask(rows, checks, False, read)} if rows.units else {}
            for audit in plan.tasks.run_with(run_audits, f"checking {name}", tasks):
                yield from (replace(result, table=name) for result in audit.results if result.is_bad)
