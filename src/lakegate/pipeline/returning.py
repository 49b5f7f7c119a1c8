"""Overwritten rows that return to a `replace` table, as when the batch that overwrote them is recalled."""

from collections.abc import Iterator
from dataclasses import replace

from lakegate.pipeline.attempt import Attempt
from lakegate.pipeline.clashes import can_clash, find_clashes
from lakegate.pipeline.plan import Plan
from lakegate.project import feed_table
from lakegate.units import Batch, Reason
from lakegate.units.wording import RunCode


def reopen_clashing(plan: Plan, final: Attempt) -> Plan | None:
    """Return the plan with the batches whose returning rows clash set to be judged again; None if none do."""
    members = (member for batch in _clashing(plan, final) for member in plan.members(batch))
    waiting = {
        member.id: replace(member, state="waiting", reason=Reason(RunCode.RECEIVED))
        for member in members
        if member.state == "published"
    }
    if not waiting:
        return None
    return replace(plan.with_batches(waiting.values()), decided={**plan.decided, **waiting})


def _clashing(plan: Plan, final: Attempt) -> Iterator[Batch]:
    for feed, layout in plan.definitions.layouts.items():
        table = final.tables[feed_table(feed)]
        if layout.mode != "replace" or not can_clash(layout) or table.name in final.plan.frozen:
            continue
        returning = {unit.id: unit for unit in table.entering if unit.batch not in table.batches}
        if returning:
            others = [unit for unit in table.units if unit.id not in returning]
            yield from plan.by_id(find_clashes(plan, layout, list(returning.values()), others, {}))
