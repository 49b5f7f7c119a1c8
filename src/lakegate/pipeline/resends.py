"""New bytes under a known name: whose place they take, and whom they replace once they pass."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from lakegate.pipeline.plan import Plan
from lakegate.pipeline.senders import sender_at
from lakegate.project import Feed, Project
from lakegate.project.sets import SAME_NAME
from lakegate.storage import checksum
from lakegate.units import STANDING, Batch, CheckResult, Reason
from lakegate.units.wording import RunCode

_CHECK = "resend"


def resend_rule(project: Project, feed: str) -> str:
    """Return what a resend does: `replaces`, `follows`, or `asks` unless it only extends the earlier file."""
    if not (set_name := project.set_of(feed)):
        return _own_rule(project.feeds[feed])
    file_set = project.settings.sets[set_name]
    feeds = [project.feeds[name] for name in file_set.feeds]
    # Without a `match`, nothing suggests that names change, so a known name may well be the next day's set.
    is_implied = file_set.match == SAME_NAME and all(_own_rule(member) == "follows" for member in feeds)
    return "follows" if is_implied or any(member.resend == "follows" for member in feeds) else "replaces"


def _own_rule(feed: Feed) -> str:
    return feed.resend or ("replaces" if feed.as_of else "asks" if feed.mode == "append" else "follows")


def namesakes(plan: Plan, feed: str, batches: Collection[Batch]) -> list[Batch]:
    """Return the batches that may share a slot with these, in order of arrival. None is `replaced`."""
    takes_place = resend_rule(plan.project, feed) != "follows"
    names = {
        batch.name for batch in batches if takes_place or batch.position != _first_arrival(plan, batch)
    } | {batch.name for batch in batches if batch.corrects}
    return plan.find(feed, STANDING, names) if names else []


def positioned(plan: Plan, feed: str) -> list[Batch]:
    """Return a feed's pending batches, each resend in the position of the batch that it would replace."""
    pending = [batch for batch in plan.in_hand(feed) if batch.is_pending]
    if resend_rule(plan.project, feed) == "follows":
        return [
            batch if batch.corrects or batch.commit else replace(batch, position=_first_arrival(plan, batch))
            for batch in pending
        ]
    last_position: dict[str, datetime] = {}
    moved = []
    for batch in namesakes(plan, feed, pending):
        if batch.is_pending:
            own = _first_arrival(plan, batch) if batch.set_key and not batch.commit else batch.position
            position = batch.position if batch.corrects else last_position.get(batch.name, own)
            moved.append(batch := replace(batch, position=position))
        last_position[batch.name] = batch.position
    return moved


def _first_arrival(plan: Plan, batch: Batch) -> datetime:
    """A set takes one place in all its feeds, so that their latest deliveries belong together."""
    return plan.members(batch)[0].arrived


def check_resend(
    plan: Plan, batch: Batch, published: Batch | None, in_slot: Sequence[Batch]
) -> CheckResult | None:
    """Return a failure if the batch may not take its slot unasked. `published` is the one that has it now."""
    feed = plan.project.feeds[batch.feed]
    earlier = (other for other in in_slot if other.arrived < batch.arrived and other.state != "rejected")
    holder = published or next(earlier, None)
    if holder and are_rivals(feed, batch, holder):
        reason = Reason.of(RunCode.NAME_FROM_OTHER_PATH, path=batch.path, other_path=holder.path)
        return CheckResult(_CHECK, "failed", reason=reason)
    if resend_rule(plan.project, batch.feed) != "asks" or not published or batch.corrects:
        return None
    # One that has only just arrived counts as published, or a second file of its name would be lost.
    if plan.as_decided(published).state == "held" and not _was_slot_published(plan, batch):
        return None
    only_extends = checksum(plan.engine.storage.fetch(batch.raw), published.raw.size) == published.raw.sha256
    if only_extends and published.gate_result.amendments:
        return CheckResult(_CHECK, "failed", reason=Reason(RunCode.RESENT_WITHOUT_AMENDMENT))
    return None if only_extends else CheckResult(_CHECK, "failed", reason=Reason(RunCode.RESENT))


def _was_slot_published(plan: Plan, batch: Batch) -> bool:
    """Whether readers had a file in this batch's slot when the call began."""
    return any(
        other.slot == batch.slot for other in plan.state.batches(batch.feed, ["published"], [batch.name])
    )


def admit(plan: Plan, batches: Collection[Batch]) -> Plan:
    """Return the plan with these batches published, each replacing the others in its slot."""
    admitted = [replace(batch, state="published", reason=None, judged_inputs="") for batch in batches]
    newest = {batch.slot: batch for batch in sorted(admitted, key=lambda batch: batch.arrived)}
    rejoined = [part for batch in admitted for part in plan.rejoined.get(batch.id, ())]
    published = plan.with_batches([*admitted, *rejoined])
    replaced = [
        replaced_by(batch, successor)
        for feed in {batch.feed for batch in admitted}
        for batch in namesakes(published, feed, [batch for batch in admitted if batch.feed == feed])
        if (successor := newest.get(batch.slot)) and _gives_way(plan.project.feeds[feed], batch, successor)
    ]
    return published.with_batches(replaced)


def replaced_by(batch: Batch, successor: Batch) -> Batch:
    return replace(batch, state="replaced", reason=Reason.of(RunCode.REPLACED, successor=successor.id[:8]))


def _gives_way(feed: Feed, batch: Batch, successor: Batch) -> bool:
    if not batch.is_pending:
        return batch.state == "published" and batch.id != successor.id
    is_own_decision = are_rivals(feed, batch, successor) and _CHECK not in successor.waived
    return batch.arrived < successor.arrived and not is_own_decision


def are_rivals(feed: Feed, one: Batch, other: Batch) -> bool:
    """Whether two files of one name came from different paths, both still watched for their sender."""
    return one.path != other.path and all(
        batch.path and sender_at(feed, batch.path) == batch.sender for batch in (one, other)
    )
