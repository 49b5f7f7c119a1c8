"""Files that are sent again unchanged, and say nothing new unless the rest of their delivery does."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise

from lakegate.pipeline.decryption import fails_pgp
from lakegate.pipeline.plan import Plan, grouped
from lakegate.pipeline.resends import resend_rule
from lakegate.pipeline.senders import sidecar_suffix
from lakegate.pipeline.set_keys import has_been_judged
from lakegate.project import Project
from lakegate.units import STANDING, Batch, Event, Reason
from lakegate.units.wording import RunCode


def counts_again(project: Project, earlier: Batch) -> bool:
    """Whether a batch's very bytes, sent again, may be part of something new."""
    is_in_set = bool(project.set_of(earlier.feed))
    if earlier.state in ("recalled", "rejected"):
        return is_in_set or bool(sidecar_suffix(project.feeds[earlier.feed], earlier.sender))
    return earlier.state == "published" and is_in_set and resend_rule(project, earlier.feed) == "follows"


def drop_repeats(plan: Plan) -> Plan:
    """Set aside the unchanged files that can be part of nothing new, or that a later file has overtaken.

    Intake passes over most unchanged files, but the same bytes encrypted twice are two different files.
    """

    def is_needless(batch: Batch, earlier: Batch, is_latest: bool) -> bool:
        # A sidecar describes the encrypted file, so this one's may be just what the earlier one lacks.
        may_mend = earlier.is_pending and sidecar_suffix(plan.project.feeds[batch.feed], batch.sender)
        return not (is_latest and (may_mend or counts_again(plan.project, earlier)))

    return _set_aside(plan, [entry[0] for entry in _unchanged(plan) if is_needless(*entry)])


def drop_repeated_sets(plan: Plan) -> Plan:
    """Set aside each complete set, or file with a sidecar, in which nothing at all has changed."""
    repeats = {
        batch.id
        for batch, earlier, _ in _unchanged(plan)
        if batch.id not in plan.incomplete and _sidecar(batch) == _sidecar(earlier)
    }
    sets = grouped(plan.pending(), lambda batch: batch.set_or_id).values()
    return _set_aside(
        plan,
        [batch for members in sets if all(batch.id in repeats for batch in members) for batch in members],
    )


def _unchanged(plan: Plan) -> Iterator[tuple[Batch, Batch, bool]]:
    """Yield each new batch with the bytes of the one before it, that one, and whether it is the latest."""
    new = (batch for batch in plan.pending() if _is_new(plan, batch))
    for feed, batches in grouped(new, lambda batch: batch.feed).items():
        ids = {batch.id for batch in batches}
        namesakes = plan.find(feed, STANDING, {batch.name for batch in batches})
        for versions in grouped(namesakes, lambda batch: batch.name).values():
            for earlier, batch in pairwise(versions):
                if batch.id in ids and batch.raw.sha256 == earlier.raw.sha256 and not fails_pgp(earlier):
                    yield batch, earlier, batch is versions[-1]


def _is_new(plan: Plan, batch: Batch) -> bool:
    may_repeat = batch.sent or batch.sidecar or batch.gate_result.rewritten or plan.project.set_of(batch.feed)
    return bool(may_repeat) and not (batch.corrects or batch.commit or has_been_judged(batch))


def _sidecar(batch: Batch) -> str | None:
    return batch.sidecar.sha256 if batch.sidecar else None


def _set_aside(plan: Plan, batches: Collection[Batch]) -> Plan:
    reason = Reason(RunCode.SAME_AS_BEFORE)
    repeats = [replace(batch, state="replaced", reason=reason, set_key="") for batch in batches]
    events = (Event("replaced", batch.ref, reason, batch.id) for batch in repeats)
    return replace(plan.with_batches(repeats), events=(*plan.events, *events))
