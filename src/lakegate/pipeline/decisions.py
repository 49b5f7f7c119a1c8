"""People's decisions, as changes to a plan: approve, reject and recall."""

from collections.abc import Sequence
from dataclasses import replace

from lakegate.catalog import lineage
from lakegate.errors import RefusedError, UsageError
from lakegate.pipeline.plan import Plan, slot
from lakegate.pipeline.row_gate import gated
from lakegate.pipeline.workspace import Workspace
from lakegate.project import feed_table
from lakegate.units import CheckResult, Decision, Delivery, Event, TableState, Unit


def approve_delivery(workspace: Workspace, plan: Plan, delivery: Delivery) -> Plan:
    table = feed_table(delivery.feed)
    if delivery.is_pending:
        failures = [result for result in workspace.recorded(delivery.id).results if result.holds]
    else:  # A published delivery can stand in the way of an edit.
        refusals = plan.head.standings.get(table, TableState()).refusals
        failures = [
            each for each in refusals if delivery.state == "published" and delivery.ref in each.suspects
        ]
    if not failures:
        why = f" ({delivery.reason})" if delivery.state == "waiting" else ""
        raise UsageError(f"{delivery.ref} is {delivery.state}{why}; no failure of its own is there to waive.")
    _require_waivable(delivery.ref, failures)
    own = [each.name for each in failures if each.table == table]
    # A waiting delivery is not the cause of these failures, so their waivers do not lapse with it.
    tied = delivery.id if delivery.state == "held" else None
    marks = [_waiver(each, tied) for each in failures if each.table != table]
    plan = plan.with_deliveries([replace(delivery, waived=(*delivery.waived, *own), judged_on="")])
    return _recorded(plan, "approved", delivery.ref, delivery.id, marks)


def approve_table(workspace: Workspace, plan: Plan, table: str, partition: str | None) -> Plan:
    subject = table if partition is None else f"{table}@{partition}"
    refusals = plan.head.standings.get(table, TableState()).refusals
    failures = [each for each in refusals if partition in (None, each.partition)]
    if not failures:
        return _approve_staged_unit(workspace, plan, subject, table, partition)
    _require_waivable(subject, failures)
    if table in workspace.definitions.graph.nodes:
        return _recorded(plan, "approved", subject, None, [_waiver(each, None) for each in failures])
    waived = [
        replace(each, waived=(*each.waived, *names))
        for each in plan.deliveries.values()
        if each.state == "published" and (names := [r.name for r in failures if each.ref in r.suspects])
    ]
    return _recorded(replace(plan.with_deliveries(waived), focus=plan.focus), "approved", subject, None)


def _approve_staged_unit(
    workspace: Workspace, plan: Plan, subject: str, table: str, partition: str | None
) -> Plan:
    """A model's unit that was never published, because it gets a delivery held."""
    is_model = table in workspace.definitions.graph.nodes
    held = [each for each in plan.deliveries.values() if each.state == "held" and is_model]
    failures = [
        (each, result)
        for each in held
        for result in workspace.recorded(each.id).results
        if result.holds and result.table == table and partition in (None, result.partition)
    ]
    if not failures:
        raise UsageError(f"Nothing holds {subject}. `lakegate status` lists what needs a decision.")
    _require_waivable(subject, [result for _, result in failures])
    plan = plan.with_deliveries(replace(each, judged_on="") for each, _ in failures)
    return _recorded(plan, "approved", subject, None, [_waiver(result, each.id) for each, result in failures])


def reject_delivery(plan: Plan, delivery: Delivery) -> Plan:
    if delivery.is_pending:
        changed = [replace(delivery, state="rejected", reason=plan.reason)]
    elif delivery.state in ("recalled", "rejected"):
        # No correction will come, so the partitions of what was recalled stop being holes.
        same = (each for each in plan.deliveries.values() if slot(each) == slot(delivery))
        changed = [
            replace(each, closed=True) for each in same if each.state == "recalled" and not each.closed
        ]
        if not changed:
            return plan.with_deliveries([delivery])
    else:
        hint = " To withdraw it, use `lakegate recall`." if delivery.state == "published" else ""
        raise UsageError(f"{delivery.ref} is {delivery.state}, so it cannot be rejected.{hint}")
    return _recorded(plan.with_deliveries(changed), "rejected", delivery.ref, delivery.id)


def accept_hole(plan: Plan, table: str, partition: str | None) -> Plan:
    holes = plan.head.standings.get(table, TableState()).holes
    if partition is None or partition not in holes:
        listed = f"Its holes: {', '.join(sorted(holes)[:10])}." if holes else "It has none."
        raise UsageError(f"`reject` takes a delivery, or a hole as {table}@PARTITION. {listed}")
    source, is_partition, name = holes[partition].ref.partition("@")
    if is_partition and "/" not in source:
        return _recorded(
            plan, "rejected", holes[partition].ref, None, [Decision("accepted hole", source, name)]
        )
    for each in list(plan.deliveries.values()):
        if each.ref == holes[partition].ref and (each.is_pending or each.state == "recalled"):
            plan = reject_delivery(plan, each)
    return plan


def recall_delivery(workspace: Workspace, plan: Plan, delivery: Delivery, rebuild: bool = True) -> Plan:
    if delivery.state == "recalled":
        return plan.with_deliveries([delivery])
    parts = [part.id for part in gated(delivery).parts]
    table = plan.head.tables.get(feed_table(delivery.feed))
    if delivery.state == "published" and table and table.shape.key and table.shape.partition_by:
        # A delivery that changed no row is no layer's source, yet the table may differ without it.
        parts += [unit.id for unit in table.only([part.partition for part in gated(delivery).parts]).units]
    plan = plan.with_deliveries([replace(delivery, state="recalled", reason=plan.reason)])
    plan = _recalled(workspace, plan, [delivery.id, *parts], feed_table(delivery.feed), rebuild)
    return _recorded(plan, "recalled", delivery.ref, delivery.id)


def recall_unit(workspace: Workspace, plan: Plan, unit: Unit, subject: str, rebuild: bool = True) -> Plan:
    """Recall a model's unit."""
    is_current = unit.dataset in plan.head.tables and any(
        u.id == unit.id for u in plan.head.tables[unit.dataset].units
    )
    marks = [Decision("withdrawn", unit.dataset, unit.partition, unit.recipe)] if is_current else []
    return _recorded(
        _recalled(workspace, plan, [unit.id], unit.dataset, rebuild), "recalled", subject, unit.id, marks
    )


def finish_recalls(workspace: Workspace, plan: Plan) -> Plan:
    """A correction whose original still stands is what a crash left of `recall --replace-with`."""
    for each in [each for each in plan.deliveries.values() if each.corrects and each.is_pending]:
        original = plan.deliveries[each.corrects or ""]
        if original.state != "recalled":
            recalled = recall_delivery(workspace, replace(plan, reason=each.reason), original)
            plan = replace(recalled, reason=plan.reason)
    return plan


def _recalled(workspace: Workspace, plan: Plan, ids: Sequence[str], table: str, rebuild: bool) -> Plan:
    with workspace.catalog.read() as snapshot:
        dirty = {unit for unit, _ in lineage.downstream(snapshot, ids)}
    frozen = set() if rebuild else workspace.definitions.graph.downstream([table]) - {table}
    return replace(
        plan, recalled=plan.recalled.union(ids), dirty=plan.dirty | dirty, frozen=plan.frozen | frozen
    )


def _recorded(
    plan: Plan, action: str, subject: str, unit: str | None, marks: Sequence[Decision] = ()
) -> Plan:
    event = Event(action, subject, plan.reason, unit)
    return replace(plan, events=(*plan.events, event), marks=(*plan.marks, *marks))


def _waiver(result: CheckResult, delivery: str | None) -> Decision:
    return Decision("waiver", result.table, result.partition, result.signature, delivery)


def _require_waivable(subject: str, failures: Sequence[CheckResult]) -> None:
    for result in failures:
        if not result.waivable:
            raise RefusedError(
                f"{subject} cannot be approved, because `{result.name}` cannot be waived: {result.message}. "
                "Mend that and run again, or reject the delivery."
            )
