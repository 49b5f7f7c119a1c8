"""The calls that go through the pipeline: run, ingest, approve, reject and recall."""

from collections.abc import Callable
from dataclasses import replace

from lakegate.catalog import Snapshot, lineage, records
from lakegate.errors import UsageError
from lakegate.lake.refs import Slice, Target, one_unit, resolve
from lakegate.lake.reports import check_reports, data_units, delivery_reports, hole_reports, refusal_reports
from lakegate.lake.results import RunResult, TableChange
from lakegate.lake.tables import diff_tables, feed_of
from lakegate.pipeline import decisions
from lakegate.pipeline.context import Context
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.steps import Outcome, carry_out, take_in
from lakegate.pipeline.survey import Offer
from lakegate.pipeline.workspace import Workspace
from lakegate.storage import Incoming, checksum_of
from lakegate.units import Delivery, Unit

Step = Callable[[Workspace, Plan], Plan]


def receive(context: Context, action: str, offer: Offer, dry_run: bool) -> RunResult:
    result = _write(context, action, None, dry_run, lambda workspace, plan: take_in(workspace, plan, offer))
    return replace(
        result, skipped=offer.skipped, needs_decision=result.needs_decision or bool(offer.unopenable)
    )


def approve(context: Context, ref: str, reason: str, dry_run: bool) -> RunResult:
    def decide(workspace: Workspace, plan: Plan) -> Plan:
        target = _resolve(context, ref, "held", "waiting")
        if isinstance(target, Delivery):
            return decisions.approve_delivery(workspace, plan, target)
        return decisions.approve_table(workspace, plan, target.dataset, target.partition)

    return _write(context, "approve", reason, dry_run, decide)


def reject(context: Context, ref: str, reason: str, dry_run: bool) -> RunResult:
    def decide(workspace: Workspace, plan: Plan) -> Plan:
        target = _resolve(context, ref, "held", "waiting")
        if isinstance(target, Delivery):
            return decisions.reject_delivery(plan, target)
        return decisions.accept_hole(plan, target.dataset, target.partition)

    return _write(context, "reject", reason, dry_run, decide)


def recall(
    context: Context, ref: str, reason: str, correction: Incoming | None, dry_run: bool, rebuild: bool
) -> RunResult:
    def decide(workspace: Workspace, plan: Plan) -> Plan:
        with context.catalog.read() as snapshot:
            target = _recallable(
                context, snapshot, resolve(context.project, snapshot, ref, "published", "recalled")
            )
        if isinstance(target, Delivery):
            return _recall_delivery(workspace, plan, target, correction, rebuild)
        if correction:
            raise UsageError(f"{ref} is built by a model, so no file can replace it. Edit the model instead.")
        if target is None:
            return plan
        return decisions.recall_unit(
            workspace, plan, target, str(Slice(target.dataset, target.partition)), rebuild
        )

    return _write(context, "recall", reason, dry_run, decide)


def _recall_delivery(
    workspace: Workspace, plan: Plan, target: Delivery, correction: Incoming | None, rebuild: bool
) -> Plan:
    workspace.project.feed(target.feed)
    if correction:
        sha256 = checksum_of(correction)
        same = (
            each
            for each in plan.deliveries.values()
            if each.ref == target.ref and each.stored.sha256 == sha256
        )
        earlier = next((d for d in same if d.corrects and (d.is_pending or d.state == "published")), None)
        if earlier and target.id in (earlier.id, earlier.corrects):
            return plan.with_deliveries([earlier])  # This very recall has been asked for before.
        plan = take_in(workspace, plan, Offer({target.feed: [replace(correction, name=target.name)]}), target)
    return decisions.recall_delivery(workspace, plan, target, rebuild)


def _recallable(context: Context, snapshot: Snapshot, target: Target) -> Delivery | Unit | None:
    """The delivery or model unit meant; None for a unit that is already recalled."""
    if isinstance(target, Delivery):
        return target
    if isinstance(target, Slice):
        past = records.records_of(snapshot, target.dataset, target.partition)
        if past and past[-1].recall_time and not any(record.is_current for record in past):
            return None
    unit = one_unit(snapshot, target)
    if not feed_of(context.project, unit.dataset):
        return None if records.unit_records(snapshot, [unit.id])[0].recall_time else unit
    # A feed's table is a function of its deliveries, so only a whole delivery can be taken out of it.
    behind = [
        each
        for each in snapshot.units({s for _, s in lineage.upstream(snapshot, [unit.id])})
        if each.kind == "bytes"
    ]
    deliveries = snapshot.deliveries(ids=[each.id for each in behind[:1000]])
    if len(deliveries) == 1 and deliveries[0].gated and len(deliveries[0].gated.parts) == 1:
        return deliveries[0]
    names = ", ".join(each.ref for each in deliveries[-8:])
    raise UsageError(
        f"This unit of {unit.dataset} is not one whole delivery. Recall a delivery behind it: {names}"
    )


def _resolve(context: Context, ref: str, *states: str) -> Target:
    with context.catalog.read() as snapshot:
        return resolve(context.project, snapshot, ref, *states)


def _write(context: Context, action: str, reason: str | None, dry_run: bool, step: Step) -> RunResult:
    with context.workspace(scratch=dry_run) as workspace:
        with context.catalog.read() as snapshot:
            plan = Plan.on(snapshot.head(), action, reason)
        outcome = carry_out(workspace, step(workspace, plan))
        with context.catalog.read() as snapshot:
            return _result(context, workspace, snapshot, outcome)


def _result(context: Context, workspace: Workspace, snapshot: Snapshot, outcome: Outcome) -> RunResult:
    plan, changes, stage = outcome.plan, outcome.changes, outcome.ruling.stage
    news = {event.unit for event in changes.events} | plan.focus
    stored = {each.id: each for each in changes.deliveries}
    judged = [stored.get(id, each) for id, each in stage.deliveries.items() if id in news]
    reports = delivery_reports(snapshot, sorted(judged, key=lambda each: (each.feed, each.order)), changes)
    standings = {**plan.head.standings, **changes.standings}
    refused = refusal_reports(standings)
    storage = context.storage(snapshot)
    leaving = {unit.id for unit in changes.leaving}
    tainted = [*records.dirty_records(snapshot), *records.unit_records(snapshot, changes.dirty)]
    dirty = {each.unit.id: each for each in tainted if each.is_current and each.unit.id not in leaving}
    # A run answers for the whole project; any other call only for the refusals that it meets.
    is_concerned = plan.action == "run" or any(
        event.action in ("refused", "waiting") for event in changes.events
    )
    return RunResult(
        commit=outcome.commit,
        dry_run=workspace.writer is None,
        deliveries=reports,
        tables=_table_changes(context, workspace, outcome),
        checks=check_reports(result for audit in stage.audits.values() for result in audit.results),
        refused=refused,
        holes=hole_reports(standings),
        recalled=data_units(snapshot, storage, records.unit_records(snapshot, changes.recalled)),
        dirty=data_units(snapshot, storage, list(dirty.values())),
        still_held=sum(each.state == "held" and id not in news for id, each in stage.deliveries.items()),
        needs_decision=(bool(refused) and is_concerned) or any(each.state == "held" for each in reports),
    )


def _table_changes(context: Context, workspace: Workspace, outcome: Outcome) -> tuple[TableChange, ...]:
    before, after, changes = outcome.plan.head.tables, outcome.ruling.stage.tables, outcome.changes
    diffs = {} if workspace.writer else diff_tables(context.project, workspace.engine, before, after)
    found = []
    for name in dict.fromkeys([*after, *before]):
        built, withdrawn = (
            tuple(unit.partition for unit in units if unit.dataset == name)
            for units in (changes.entering, changes.leaving)
        )
        if built or withdrawn or name in changes.shapes:
            found.append(TableChange(name, built, withdrawn, diffs.get(name)))
    return tuple(found)
