"""Amending a batch: it is judged again with the new cells, and if it was published, must still pass."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from lakegate.engine import idents
from lakegate.errors import RefusedError, UsageError, counted
from lakegate.gate.amendments import part_read
from lakegate.pipeline import sets
from lakegate.pipeline.attempt import Attempt
from lakegate.pipeline.baselines import checked_rows
from lakegate.pipeline.erasure import require_none_erased
from lakegate.pipeline.plan import Plan
from lakegate.project import feed_table
from lakegate.readers import MEMBERS
from lakegate.readers.files import scratch_file
from lakegate.units import Amendment, Batch, CheckResult, DataFile, Event, Reason, new_id
from lakegate.units.wording import RunCode


class Place(NamedTuple):
    """Where a record is in its delivery's file."""

    member: str | None
    sheet: str | None
    line: int


Cells = Mapping[str, str | None]

_OF_THE_FILE = ("resend", "repeat", sets.CHECK, sets.COMPLETE)
"""The checks that no cell can change."""


class AmendmentFails(RefusedError):
    """A published batch would not pass with its amendment."""

    def __init__(self, batch: Batch, failures: Sequence[CheckResult]) -> None:
        are_own = all(result.waivable and result.table == feed_table(batch.feed) for result in failures)
        self.waivable = tuple(result.name for result in failures) if are_own else ()
        """The names of the failures, if an approval could waive them all."""
        is_waived = batch.state == "published"
        listed = "; ".join(f"{result.name}: {result.message}" for result in failures)
        cause = listed if is_waived or self.waivable else batch.reason  # An approval waives them all.
        advice = ", or if it is right, add --approve" if self.waivable else ", or leave those records out"
        self.problem = (
            f"With this amendment, {batch.ref} would be {'held' if is_waived else batch.state}: {cause}."
        )
        super().__init__(f"{self.problem} Nothing was changed. Correct the file{advice}.")


def require_amendable(batch: Batch) -> None:
    if not batch.is_live:
        raise UsageError(f"{batch.ref} is {batch.state}. Only a published or held delivery can be amended.")


def amend_batch(
    plan: Plan, batch: Batch, changes: Iterable[tuple[Place, Cells]], approved: Sequence[str]
) -> Plan:
    """Return the plan with these cells stored as the batch's latest amendment, and the batch to be judged.

    `approved` names the checks that are waived for it.
    """
    stored = plan.tasks.remember(("amendment", batch.id), lambda: _store(plan, batch, changes))
    amendment, reason = Amendment(new_id(), stored), Reason.given(plan.reason)
    result = replace(batch.gate_result, amendments=(*batch.gate_result.amendments, amendment))
    if batch.state == "published":
        # As in a replay, a batch check that was added since does not judge it.
        recorded = {result.name for result in plan.state.audit(batch.id).results}
        newer = (
            check.name for check in plan.project.feeds[batch.feed].named_checks if check.name not in recorded
        )
        waived = (*batch.waived, *newer, *approved)
        batch = replace(
            batch, state="waiting", reason=Reason(RunCode.RECEIVED), waived=tuple(dict.fromkeys(waived))
        )
    else:  # What was approved is not what it now has.
        batch = replace(batch, waived=tuple(name for name in batch.waived if name in _OF_THE_FILE))
    events = [
        Event("amended", batch.ref, reason, amendment.id),
        *[Event("approved", batch.ref, reason, batch.id)] * bool(approved),
    ]
    plan = plan.reporting_on([replace(batch, gate_result=result, judged_inputs="")])
    require_none_erased(plan, plan.batches[batch.id])
    return replace(plan, events=(*plan.events, *events))


def _store(plan: Plan, batch: Batch, changes: Iterable[tuple[Place, Cells]]) -> DataFile:
    detected = plan.findings(batch).detected
    with plan.engine.session() as session:
        with scratch_file(session) as (path, target):
            for (member, sheet, line), cells in changes:
                part = sheet or part_read(detected[MEMBERS][member] if member else detected)
                record = {"member": member, "part": part, "line": line, "cells": cells}
                target.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
        with path.open("rb") as written:
            return session.storage.receive(written, f"raw/{batch.feed}")


def confirm_amendment(final: Attempt, before: Batch, approved: Sequence[str]) -> None:
    """Raise RefusedError if a published batch fails anew, or if a row changes that was not amended."""
    if before.state != "published":
        return
    plan, [after] = final.plan, final.plan.by_id([before.id])
    recorded = {result.name: result for result in plan.state.audit(before.id).results}
    results = plan.results.get(before.id, ())
    failures = [
        result
        for result in results
        if result.holds
        or (result.waived and result.name not in approved and _is_worse(result, recorded.get(result.name)))
    ]
    if failures or after.state != "published":
        raise AmendmentFails(after, failures)
    _require_same_rows(plan, before, after)


def _is_worse(now: CheckResult, then: CheckResult | None) -> bool:
    """Whether a failure goes beyond the one that was approved. Only a count of rows can be less."""
    if then is None or now.name in _OF_THE_FILE or now.message == then.message:
        return False
    return not (then.is_bad and now.evidence and now.measured == now.failing <= then.failing)


def _require_same_rows(plan: Plan, before: Batch, after: Batch) -> None:
    columns = idents(name for name, _ in before.gate_result.schema if name in dict(after.gate_result.schema))
    with plan.engine.session() as session:
        new = f"SELECT {columns} FROM ({session.scan(checked_rows([after]))})"
        published = session.stack(
            [(unit.file, unit.schema) for unit in before.units], before.gate_result.schema
        )
        (changed,) = session.row(f"SELECT count(*) FROM (SELECT {columns} FROM ({published}) EXCEPT {new})")
    if changed:
        raise RefusedError(
            f"This amendment would also change {counted(changed, 'published row')} of {before.ref}. "
            "Nothing was changed. Spell its numbers and dates as the delivery does."
        )
