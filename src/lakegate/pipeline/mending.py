"""Amending a batch: it is judged again with the new cells, and if it was published, must still pass."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from lakegate.engine import idents
from lakegate.errors import RefusedError, UsageError, counted
from lakegate.pipeline.attempt import Attempt
from lakegate.pipeline.baselines import checked_rows
from lakegate.pipeline.plan import Plan
from lakegate.readers.source import scratch_file
from lakegate.units import Amendment, Batch, DataFile, Event, Reason, new_id
from lakegate.units.wording import RunCode


class Place(NamedTuple):
    """Where a record is in its delivery's file."""

    member: str | None
    sheet: str | None
    line: int


Cells = Mapping[str, str | None]


def require_amendable(batch: Batch) -> None:
    if not (batch.is_pending or batch.state == "published"):
        raise UsageError(f"{batch.ref} is {batch.state}. Only a published or held delivery can be amended.")


def amend_batch(plan: Plan, batch: Batch, changes: Iterable[tuple[Place, Cells]]) -> Plan:
    """Return the plan with these cells stored as the batch's latest amendment, and the batch to be judged."""

    def store() -> DataFile:
        with plan.engine.session() as session:
            with scratch_file(session) as (path, target):
                for place, cells in changes:
                    line = json.dumps(place._asdict() | {"cells": cells}, ensure_ascii=False)
                    target.write(line.encode() + b"\n")
            with path.open("rb") as written:
                return session.storage.receive(written, f"raw/{batch.feed}")

    amendment = Amendment(new_id(), plan.tasks.remember(("amendment", batch.id), store))
    result = replace(batch.gate_result, amendments=(*batch.gate_result.amendments, amendment))
    batch = replace(batch, gate_result=result, judged_inputs="")
    if batch.state == "published":
        batch = replace(batch, state="waiting", reason=Reason(RunCode.RECEIVED))
    event = Event("amended", batch.ref, Reason.given(plan.reason), amendment.id)
    return replace(plan.reporting_on([batch]), events=(*plan.events, event))


def confirm_amendment(final: Attempt, before: Batch) -> None:
    """Raise RefusedError if an amendment would unpublish its batch, or change a row that it does not name."""
    if before.state != "published":
        return
    [after] = final.plan.by_id([before.id])
    if after.state != "published":
        raise RefusedError(
            f"With this amendment, {before.ref} would be {after.state}: {after.reason}. "
            "Nothing was changed. Correct the file, or leave those records out of it."
        )
    columns = idents(name for name, _ in before.gate_result.schema if name in dict(after.gate_result.schema))
    with final.plan.engine.session() as session:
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
