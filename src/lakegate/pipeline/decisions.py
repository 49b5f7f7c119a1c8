"""People's decisions, as changes to a plan: approve, reject and recall."""

from collections.abc import Sequence
from dataclasses import replace

from lakegate.catalog import LakeState, lineage
from lakegate.errors import RefusedError, UsageError
from lakegate.pipeline import sets
from lakegate.pipeline.plan import Plan
from lakegate.project import feed_table
from lakegate.units import PENDING, Batch, CheckResult, Decision, Event, Reason, Unit
from lakegate.units.refs import ref_parts, table_ref
from lakegate.units.wording import RunCode


def approve_batch(plan: Plan, batch: Batch) -> Plan:
    """Approve a batch and its set: waive what holds them, or have them judged without what they wait for."""
    [batch] = plan.by_id([batch.id])
    members = sets.pending_members(plan, batch) if batch.is_live else []
    if members and members[0].id in plan.incomplete:
        for member in members:
            waived = replace(member, waived=(*member.waived, sets.COMPLETE), judged_inputs="")
            plan = _logged(plan.reporting_on([waived]), "approved", member.ref, member.id)
        return plan
    for member in [member for member in members if plan.holding(member)] or [batch]:
        plan = _waive_failures(plan, member)
    return plan


def _waive_failures(plan: Plan, batch: Batch) -> Plan:
    table = feed_table(batch.feed)
    if batch.is_pending:
        failures = plan.holding(batch)
    else:  # A published batch can stand in the way of an edit.
        refusals = plan.state.table_state(table).refusals if batch.state == "published" else ()
        failures = [refusal for refusal in refusals if batch.ref in refusal.suspects]
    if not failures:
        why = f" ({batch.reason})" if batch.state == "waiting" else ""
        raise UsageError(f"{batch.ref} is {batch.state}{why}; no failure of its own is there to waive.")
    _require_waivable(batch.ref, failures)
    feed_checks = [failure.name for failure in failures if failure.table == table]
    # A waiting batch is not the cause of these failures, so their waivers do not lapse with it.
    lapses_with = batch.id if batch.state == "held" else None
    waivers = [_waiver(failure, lapses_with) for failure in failures if failure.table != table]
    plan = plan.reporting_on([replace(batch, waived=(*batch.waived, *feed_checks), judged_inputs="")])
    return _logged(plan, "approved", batch.ref, batch.id, waivers)


def approve_table(plan: Plan, table: str, partition: str | None, branch: LakeState | None = None) -> Plan:
    subject = table_ref(table, partition)
    failures = [
        refusal
        for refusal in (branch or plan.state).table_state(table).refusals
        if partition in (None, refusal.partition)
    ]
    if not failures:
        return _approve_staged_unit(plan, subject, table, partition)
    _require_waivable(subject, failures)
    if not (feed := plan.project.feed_of(table)):
        return _logged(plan, "approved", subject, None, [_waiver(failure, None) for failure in failures])
    waived = [
        replace(batch, waived=(*batch.waived, *names))
        for batch in plan.published_batches(feed)
        if (names := [failure.name for failure in failures if batch.ref in failure.suspects])
    ]
    return _logged(plan.with_batches(waived), "approved", subject, None)


def _approve_staged_unit(plan: Plan, subject: str, table: str, partition: str | None) -> Plan:
    """Approve a model's unit that was never published, because it gets a batch held."""
    failures = [
        (batch, result)
        for batch in plan.pending()
        if batch.state == "held" and plan.definitions.is_model(table)
        for result in plan.holding(batch)
        if result.table == table and partition in (None, result.partition)
    ]
    if not failures:
        raise UsageError(f"Nothing holds {subject}. `lakegate status` lists what needs a decision.")
    _require_waivable(subject, [result for _, result in failures])
    plan = plan.reporting_on([replace(batch, judged_inputs="") for batch, _ in failures])
    return _logged(plan, "approved", subject, None, [_waiver(result, batch.id) for batch, result in failures])


def reject_batch(plan: Plan, batch: Batch) -> Plan:
    """Reject a pending batch, or give up on a recalled one; and likewise the rest of its set."""
    [batch] = plan.by_id([batch.id])
    if batch.is_pending:
        changed = [
            replace(member, state="rejected", reason=Reason.given(plan.reason))
            for member in sets.pending_members(plan, batch)
        ]
    elif batch.state in ("recalled", "rejected"):
        # No correction will come, so the partitions of what was recalled stop being holes.
        in_slot = [
            other for other in plan.find(batch.feed, ["recalled"], [batch.name]) if other.slot == batch.slot
        ]
        recalled = {
            other.id: other for other in (*in_slot, *plan.members(batch)) if other.state == "recalled"
        }
        changed = [replace(other, closed=True) for other in recalled.values() if not other.closed]
        if not changed:
            return plan.reporting_on([batch])
    else:
        hint = " To withdraw it, use `lakegate recall`." if batch.state == "published" else ""
        raise UsageError(f"{batch.ref} is {batch.state}, so it cannot be rejected.{hint}")
    for member in changed if batch.is_pending else [batch]:
        plan = _logged(plan, "rejected", member.ref, member.id)
    return plan.reporting_on(changed)


def accept_hole(plan: Plan, table: str, partition: str | None) -> Plan:
    stored = plan.state.table_state(table)
    holes = stored.holes
    if partition is None and stored.is_withdrawn:
        return _logged(plan, "rejected", table, None, _acceptances(plan, table, None))
    if partition is None or partition not in holes:
        listed = f"Its holes: {', '.join(sorted(holes)[:10])}." if holes else "It has none."
        raise UsageError(f"`reject` takes a delivery, or a hole as {table}@PARTITION. {listed}")
    ref = holes[partition].ref
    source, separator, name = ref_parts(ref)
    if separator == "@":
        return _logged(plan, "rejected", ref, None, _acceptances(plan, source, name))
    for batch in plan.find(source, [*PENDING, "recalled"], [name]):
        plan = reject_batch(plan, batch)
    return plan


def _acceptances(plan: Plan, table: str, partition: str | None) -> list[Decision]:
    """A model's hole is accepted for the units recalled so far, so that a later recall asks again."""
    if partition is not None and plan.project.feed_of(table):
        return [
            Decision("accepted hole", other, partition) for other in _sharing_hole(plan, table, partition)
        ]
    withdrawals = plan.decided_on(table, "withdrawal")
    return [replace(one, kind="accepted hole") for one in withdrawals if one.partition == partition]


def _sharing_hole(plan: Plan, table: str, partition: str) -> list[str]:
    """Return the table, and those of its set in which the same partition awaits a sender."""
    set_name = plan.project.set_of(plan.project.feed_of(table) or "")
    tables = map(feed_table, plan.project.settings.sets[set_name].feeds if set_name else ())
    holes = {other: plan.state.table_state(other).holes.get(partition) for other in tables if other != table}
    return [table, *(other for other, hole in holes.items() if hole and hole.senders)]


def recall_batch(plan: Plan, batch: Batch, rebuild: bool = True) -> Plan:
    """Recall a batch and its set. If a correction has come, the other members are judged again with it."""
    [batch] = plan.by_id([batch.id])
    if batch.state == "recalled":
        return plan.reporting_on([batch])
    is_live = batch.is_live
    others = [member for member in plan.members(batch) if is_live and member.id != batch.id]
    plan = _recall_one(plan, batch, rebuild)
    if any(other.corrects == batch.id for other in plan.in_hand(batch.feed)):
        reopened = [member for member in others if member.state == batch.state == "published"]
        for member in reopened:
            plan = _recalled(plan, [], feed_table(member.feed), rebuild)
        reason = Reason(RunCode.RECEIVED)
        return plan.with_batches(replace(member, state="waiting", reason=reason) for member in reopened)
    for member in others:
        # A pending resend and the published set that it would join are recalled apart.
        if member.state == batch.state or (member.is_pending and batch.is_pending):
            plan = _recall_one(plan, member, rebuild)
    return plan


def _recall_one(plan: Plan, batch: Batch, rebuild: bool) -> Plan:
    table, units = feed_table(batch.feed), list(batch.units)
    shape = plan.state.shapes.get(table)
    if batch.state == "published" and shape and shape.key and shape.partition_by:
        # A batch that changed no row is no layer's source, yet the table may differ without it.
        units += plan.state.units(table, [unit.partition for unit in batch.units])
    plan = plan.reporting_on([replace(batch, state="recalled", reason=Reason.given(plan.reason))])
    ids = [*(unit.id for unit in batch.received_units), *(unit.id for unit in units if not unit.is_staged)]
    plan = _recalled(plan, ids, table, rebuild)
    return _logged(plan, "recalled", batch.ref, batch.id)


def recall_unit(plan: Plan, unit: Unit, rebuild: bool = True) -> Plan:
    """Recall a model's unit."""
    is_current = bool(plan.state.current_units([unit.id]))
    withdrawals = [Decision("withdrawal", unit.dataset, unit.partition, unit.recipe)] if is_current else []
    return _logged(
        _recalled(plan, [unit.id], unit.dataset, rebuild), "recalled", unit.ref, unit.id, withdrawals
    )


def finish_recalls(plan: Plan) -> Plan:
    """Recall each batch that still stands beside its correction, as after a crash in `--replace-with`."""
    for correction in [batch for batch in plan.batches.values() if batch.is_pending]:
        for original in plan.by_id([correction.corrects] if correction.corrects else []):
            if original.state != "recalled":
                recalled = recall_batch(replace(plan, reason=str(correction.reason)), original)
                plan = replace(recalled, reason=plan.reason)
    return plan


def _recalled(plan: Plan, ids: Sequence[str], table: str, rebuild: bool) -> Plan:
    dirty = {unit for unit, _ in lineage.downstream(plan.state, ids)}
    frozen = set() if rebuild else plan.definitions.graph.downstream([table]) - {table}
    return replace(
        plan, recalled=plan.recalled.union(ids), dirty=plan.dirty | dirty, frozen=plan.frozen | frozen
    )


def _logged(
    plan: Plan, action: str, subject: str, unit: str | None, decisions: Sequence[Decision] = ()
) -> Plan:
    event = Event(action, subject, Reason.given(plan.reason), unit)
    return replace(plan, events=(*plan.events, event), decisions=(*plan.decisions, *decisions))


def _waiver(result: CheckResult, batch: str | None) -> Decision:
    return Decision("waiver", result.table, result.partition, result.signature, batch)


def _require_waivable(subject: str, failures: Sequence[CheckResult]) -> None:
    for result in failures:
        if not result.waivable:
            raise RefusedError(
                f"{subject} cannot be approved, because `{result.name}` cannot be waived: {result.message}. "
                "Mend that and run again, or reject the delivery."
            )
