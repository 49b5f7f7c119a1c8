"""Turning a run's outcome into its `RunResult` and its warnings."""

import logging
from dataclasses import replace

from lakegate.catalog import LakeState, records
from lakegate.errors import StorageError, counted
from lakegate.lake.holes import hole_reports, withdrawn_holes
from lakegate.lake.reports import check_reports, data_units, delivery_reports, frozen_tables, refusal_reports
from lakegate.lake.results import RunResult, TableChange
from lakegate.pipeline.context import Context
from lakegate.pipeline.plan import in_order
from lakegate.pipeline.run import Outcome
from lakegate.units import MAIN

log = logging.getLogger("lakegate")


def result_of(context: Context, outcome: Outcome, dry_run: bool) -> RunResult:
    with context.catalog.read(branch=MAIN if dry_run else context.branch) as state:
        result = _result(state, outcome, dry_run)
    result = replace(result, branch=context.branch, withdrawn=withdrawn_holes(result.holes, result.tables))
    _warn_of_gone_feeds(outcome)
    _warn_of_missing_columns(outcome)
    for failure in outcome.broken_references:
        log.warning(
            "%s has published rows that now fail `%s`: %s. Send what they refer to, or recall them.",
            *(failure.table, failure.name, failure.message),
        )
    if outcome.lost:
        problem = (
            f"{counted(len(outcome.lost), 'lost file')} cannot be rebuilt, such as {outcome.lost[0]}. "
            "`lakegate verify` lists what to restore from a backup."
        )
        if outcome.changes.action == "run" and not (result.commit or result.deliveries):
            raise StorageError(problem)
        log.warning("%s", problem)
    return result


def _warn_of_gone_feeds(outcome: Outcome) -> None:
    for table, shape in outcome.changes.shapes.items():
        if shape is None and outcome.final.plan.state.table_state(table).layout:
            feed = table.partition(".")[2]
            advice = f"If it has a new name, give that feed `renamed_from: {feed}`"
            if outcome.changes.branch != MAIN:
                advice = "If it is new or renamed on main, bring main's definitions into this branch"
            log.warning(
                "The feed %s is gone, and its table with it; its deliveries are kept. %s.", feed, advice
            )


def _warn_of_missing_columns(outcome: Outcome) -> None:
    tables, graph = outcome.final.tables, outcome.final.plan.definitions.graph
    for name, table in tables.items():
        readers = [node.name for node in graph.nodes.values() if name in node.inputs]
        if readers and name in graph.nodes and table.entering and not table.shape.schema:
            log.warning(
                "%s has no columns, so %s stays empty. For no rows, return an empty table with its columns.",
                *(name, ", ".join(readers)),
            )


def _result(state: LakeState, outcome: Outcome, dry_run: bool) -> RunResult:
    plan, changes = outcome.final.plan, outcome.changes
    news = {event.unit for event in changes.events if event.action != "erased"} | plan.reported
    batches = {**plan.batches, **{batch.id: batch for batch in changes.batches}}
    reported = sorted(
        (batch for id, batch in batches.items() if id in news), key=lambda batch: (batch.feed, batch.order)
    )
    reports = delivery_reports(state, reported, changes.audits)
    still_held = [batch for id, batch in batches.items() if batch.state == "held" and id not in news]
    # An erasure's receipt lists no further delivery, whose samples might show an erased record.
    decided = {(batch.feed, batch.sender) for batch in reported if plan.is_decision and not plan.erasures}
    left_held = in_order(batch for batch in still_held if (batch.feed, batch.sender) in decided)
    table_states = {**plan.state.table_states, **changes.table_states}
    refused = refusal_reports(table_states)
    dirty = {unit.id for unit in plan.dirty_units if plan.is_dirty(unit)} - {
        unit.id for unit in changes.leaving
    }
    # A run answers for the whole project; any other call only for the refusals that it meets.
    is_concerned = plan.action == "run" or any(
        event.action in ("refused", "waiting") for event in changes.events
    )
    return RunResult(
        commit=outcome.commit,
        dry_run=dry_run,
        deliveries=reports,
        tables=_table_changes(outcome),
        checks=check_reports(result for audit in outcome.final.audits.values() for result in audit.results),
        refused=refused,
        frozen=frozen_tables(table_states),
        edits=outcome.edits,
        renamed=tuple((rename.old, rename.new) for rename in outcome.renames),
        holes=hole_reports(table_states, state.shapes),
        recalled=data_units(state, records.unit_records(state, changes.recalled - plan.erased_units)),
        dirty=data_units(state, records.unit_records(state, dirty)),
        still_held=len(still_held),
        left_held=delivery_reports(state, left_held, changes.audits),
        needs_decision=(bool(refused) and is_concerned) or any(report.state == "held" for report in reports),
    )


def _table_changes(outcome: Outcome) -> tuple[TableChange, ...]:
    changes, tables = outcome.changes, []
    for name in dict.fromkeys([*outcome.final.tables, *changes.shapes]):
        built, withdrawn = (
            tuple(unit.partition for unit in units if unit.dataset == name)
            for units in (changes.entering, changes.leaving)
        )
        built += tuple(partition for table, partition in outcome.shrunk if table == name)
        if built or withdrawn or name in changes.shapes:
            tables.append(
                TableChange(name, built, withdrawn, outcome.diffs.get(name), name not in outcome.final.tables)
            )
    return tuple(tables)
