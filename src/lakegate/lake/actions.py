"""The calls that go through the pipeline: run, ingest, and people's decisions."""

from dataclasses import replace

from lakegate.catalog import LakeState, records
from lakegate.errors import UsageError
from lakegate.lake.handover import handed_to
from lakegate.lake.refs import Slice, Target, batches_behind, one_unit, resolve
from lakegate.lake.results import RunResult
from lakegate.lake.run_result import result_of
from lakegate.pipeline import decisions
from lakegate.pipeline.context import Context
from lakegate.pipeline.inboxes import Offers
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.run import Request, run
from lakegate.project import Project
from lakegate.storage import Offer
from lakegate.units import MAIN, PENDING, Batch, Unit


def receive(context: Context, action: str, offers: Offers, dry_run: bool) -> RunResult:
    result = perform(context, Request(action, None, dry_run, offers))
    return replace(
        result, skipped=offers.skipped, needs_decision=result.needs_decision or bool(offers.faults)
    )


def approve(context: Context, ref: str, reason: str, dry_run: bool) -> RunResult:
    def decide(plan: Plan) -> Plan:
        if context.branch != MAIN:
            state = plan.state.on(context.branch)
            target = resolve(plan.project, state, ref)
            if not (isinstance(target, Slice) and plan.definitions.is_model(target.dataset)):
                raise UsageError("On a branch, only a model's refused build can be approved. Name the model.")
            return decisions.approve_table(plan, target.dataset, target.partition, state)
        target = resolve(plan.project, plan.state, ref, *PENDING)
        if isinstance(target, Batch):
            return decisions.approve_batch(plan, target)
        return decisions.approve_table(plan, target.dataset, target.partition)

    return perform(context, Request("approve", reason, dry_run, decide=decide))


class AlreadyDecided(UsageError):
    """A rejection would log nothing."""


def reject(context: Context, ref: str, reason: str, dry_run: bool, may_repeat: bool = True) -> RunResult:
    def decide(plan: Plan) -> Plan:
        target = resolve(plan.project, plan.state, ref, *PENDING)
        if isinstance(target, Batch):
            decided = decisions.reject_batch(plan, target)
        else:
            decided = decisions.accept_hole(plan, target.dataset, target.partition)
        if not may_repeat and decided.events == plan.events:
            raise AlreadyDecided("It was already decided, so there is nothing left to do.")
        return decided

    return perform(context, Request("reject", reason, dry_run, decide=decide))


def recall(
    context: Context, ref: str, reason: str, correction: Offer | None, dry_run: bool, rebuild: bool
) -> RunResult:
    offers = Offers()
    if correction:
        with context.catalog.read() as state:
            offers = _correction(context.project, state, ref, correction)

    def decide(plan: Plan) -> Plan:
        if offers.known:
            return plan
        # By now the REF may name the correction.
        originals = plan.by_id(offers.corrects.values())
        target = originals[0] if originals else _recallable(plan.project, plan.state, ref)
        if isinstance(target, Batch):
            return decisions.recall_batch(plan, target, rebuild)
        return decisions.recall_unit(plan, target, rebuild) if target else plan

    return perform(context, Request("recall", reason, dry_run, offers, decide))


def _correction(project: Project, state: LakeState, ref: str, file: Offer) -> Offers:
    """Offer a file in a batch's place, unless this very recall has been asked for before."""
    target = _recallable(project, state, ref)
    if not isinstance(target, Batch):
        raise UsageError(f"{ref} is built by a model, so no file can replace it. Edit the model instead.")
    sha256 = file.checksum()
    for earlier in state.batches(target.feed, [*PENDING, "published"], [target.name]):
        if earlier.corrects and earlier.raw.sha256 == sha256 and target.id in (earlier.id, earlier.corrects):
            return Offers(known=[earlier.id])
    offers = handed_to(project, target.feed, replace(file, name=target.file_name), target.sender)
    # The members of its set that were read from the same file are wrong with it, and mended with it.
    members = state.members([target.set_key] if target.set_key else [])
    originals = [target, *(member for member in members if _shares_file(member, target))]
    by_feed = {batch.feed: offers.by_feed[target.feed] for batch in originals}
    return replace(offers, by_feed=by_feed, corrects={batch.feed: batch.id for batch in originals})


def _shares_file(one: Batch, other: Batch) -> bool:
    is_same_file = len({(batch.path, batch.file_name, batch.raw.sha256) for batch in (one, other)}) == 1
    return is_same_file and one.feed != other.feed and one.state == other.state


def _recallable(project: Project, state: LakeState, ref: str) -> Batch | Unit | None:
    """Return the batch or model unit meant; None for a unit that is already recalled."""
    target: Target = resolve(project, state, ref, "published", "recalled")
    if isinstance(target, Unit) and target.kind == "bytes":
        [amended] = batches_behind(state, [target])
        raise UsageError(f"{ref} is an amendment, which goes only with its delivery. Recall {amended.ref}.")
    if isinstance(target, Batch):
        project.feed(target.feed)
        return target
    if isinstance(target, Slice):
        past = records.records_of(state, target.dataset, target.partition)
        if past and past[-1].recall_time and not any(record.is_current for record in past):
            return None
    unit = one_unit(state, target)
    if not project.feed_of(unit.dataset):
        return None if records.unit_records(state, [unit.id])[0].recall_time else unit
    # A feed's table is a function of its batches, so only a whole batch can be taken out of it.
    batches = batches_behind(state, [unit])
    if len(batches) == 1 and len(batches[0].units) == 1:
        return batches[0]
    names = ", ".join(batch.ref for batch in batches[-8:])
    raise UsageError(
        f"This unit of {unit.dataset} is not one whole delivery. Recall a delivery behind it: {names}"
    )


def perform(context: Context, request: Request) -> RunResult:
    return result_of(context, run(context, request), request.dry_run)
