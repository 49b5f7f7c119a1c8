"""What an erasure does beyond its batches, once the attempt that will be published is known."""

from dataclasses import replace

from lakegate.errors import RefusedError
from lakegate.pipeline.attempt import Attempt
from lakegate.pipeline.diffs import preview
from lakegate.pipeline.plan import Plan
from lakegate.project import feed_table
from lakegate.units import Changes, files_in
from lakegate.units.erasures import Trace


def with_withdrawals_renewed(plan: Plan, final: Attempt) -> Plan | None:
    """If an erasure has brought recalled units back, return the plan with them withdrawn again."""
    decisions = {*plan.state.decisions, *plan.decisions}
    renewals = []
    for due in (one for one in decisions if one.kind == "withdrawal due" and one.table in final.tables):
        renewed = replace(due, kind="withdrawal renewed")
        for unit in () if renewed in decisions else final.tables[due.table].only([due.partition]).units:
            renewals += [renewed, replace(due, kind="withdrawal", value=unit.recipe)]
    return replace(plan, decisions=(*plan.decisions, *renewals)) if renewals else None


def reverted_tables(final: Attempt, changes: Changes) -> tuple[str, ...]:
    """Return the feeds' tables in which rows that an erased record had replaced or deleted stand again."""
    erased = {erasure.feed for erasure in final.plan.erasures}
    feeds = final.plan.project.feeds
    tables = [feed_table(name) for name in erased & feeds.keys() if feeds[name].mode != "append"]
    diffs = preview(final, changes, only=tables)
    return tuple(sorted(name for name, diff in diffs.items() if diff.added or diff.changed))


def with_traces(final: Attempt, changes: Changes) -> Changes:
    """Return the changes with all that must be purged. Raises RefusedError if a feed keeps its old rows."""
    plan = final.plan
    leaving = {unit.id for unit in changes.leaving}
    staying = [unit for unit in plan.state.current_units(plan.erased_units) if unit.id not in leaving]
    for unit in (unit for unit in staying if unit.kind != "file"):
        raise RefusedError(
            f"An erasure is recorded, but {unit.dataset} cannot be rebuilt while an edit to it is refused. "
            "Undo that edit, and run."
        )
    traces = {Trace("unit", id) for id in plan.erased_units}
    repointed, feeds = dict(changes.repointed), {erasure.feed for erasure in plan.erasures}
    for batch in plan.by_id([id for id, copy in plan.copies.items() if copy]):
        before = plan.state.as_stored(batch) or batch
        repointed |= {amendment.id: amendment.file for amendment in batch.gate_result.amendments}
        old = files_in([before.raw, before.gate_result.amendments])
        traces |= {Trace("file", file.location) for file in old if file != batch.raw}
        if before.gate_key:
            traces |= {Trace("batch", part.id) for part in plan.parts_of(batch)}
            feeds.add(batch.feed)
    traces |= {Trace("table", table) for table in _tables_that_see(plan, set(map(feed_table, feeds)))}
    applied = [replace(erasure, is_applied=True) for erasure in plan.erasures]
    return replace(
        changes, leaving=[*changes.leaving, *staying], repointed=repointed, traces=traces, erasures=applied
    )


def _tables_that_see(plan: Plan, tables: set[str]) -> set[str]:
    """Return the tables whose checks can show rows of these."""
    seen_by = plan.definitions.seen_by_checks
    return {name for name in plan.definitions.schemas if tables and not tables.isdisjoint(seen_by(name))}
