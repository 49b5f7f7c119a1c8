"""The batch gate: each batch judged, in order, against those that passed before it."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from lakegate.checks import learned
from lakegate.errors import did_you_mean
from lakegate.pipeline import sets
from lakegate.pipeline.baselines import check_against_history, load_history
from lakegate.pipeline.clashes import Clashes, are_clashing, can_clash, clash_result, find_clashes
from lakegate.pipeline.decryption import fails_pgp
from lakegate.pipeline.feed_tables import added_columns, stack, stage_feed
from lakegate.pipeline.header_changes import with_header_changes
from lakegate.pipeline.plan import Plan, grouped, in_order
from lakegate.pipeline.profiled_history import ProfiledHistory
from lakegate.pipeline.resends import check_resend, namesakes
from lakegate.pipeline.row_gate import conformed, is_unjudgeable
from lakegate.project import feed_table
from lakegate.units import Batch, CheckResult, Reason
from lakegate.units.wording import GateCode, RunCode


@dataclass(frozen=True)
class Verdict:
    batch: Batch
    results: tuple[CheckResult, ...] = ()

    @property
    def holding(self) -> list[CheckResult]:
        return [result for result in self.results if result.holds]

    @property
    def cause(self) -> CheckResult:
        """The first failure that holds it; but of those that share `max_quarantine`, the largest."""
        sharing = [result for result in self.holding if result.reason.has(GateCode.TOO_MANY_QUARANTINED)]
        first = self.holding[0]
        return max(sharing, key=lambda result: result.failing) if first in sharing else first

    def adding(self, results: Iterable[CheckResult]) -> "Verdict":
        """Return it with more results: a model's, or the feed's own, which are labelled and waived here."""
        return Verdict(
            self.batch,
            (*self.results, *(result if result.table else self._own(result) for result in results)),
        )

    def _own(self, result: CheckResult) -> CheckResult:
        is_waived = result.holds and result.waivable and result.name in self.batch.waived
        return replace(result, table=feed_table(self.batch.feed), waived=is_waived)


def judge_batches(plan: Plan, candidates: Sequence[Batch]) -> dict[str, Verdict]:
    """Run every check of the candidates' feeds but those that read other tables. Returns verdicts by id."""
    plan.state.findings(candidates)  # In one query, rather than one for each.
    verdicts = []
    for feed in dict.fromkeys(batch.feed for batch in candidates):
        batches = in_order(batch for batch in candidates if batch.feed == feed)
        if feed_table(feed) in plan.frozen:  # Nothing can be compared across two contracts.
            verdicts += [Verdict(batch).adding(plan.findings(batch).audit.results) for batch in batches]
        else:
            gate = _BatchGate(plan, feed, batches)
            verdicts += map(gate.judge, batches)
    return {verdict.batch.id: verdict for verdict in verdicts}


def must_wait(plan: Plan, batch: Batch) -> bool:
    """Whether a batch cannot be published for now, whatever its own checks say."""
    definitions = plan.definitions
    behind_frozen = definitions.graph.upstream(definitions.tested_with(plan.frozen)) if plan.frozen else ()
    return feed_table(batch.feed) in behind_frozen or batch.id in plan.stalled


class _BatchGate:
    """Holds the batches that a feed's candidates are compared with. Each candidate that passes joins them."""

    def __init__(self, plan: Plan, feed: str, candidates: Sequence[Batch]) -> None:
        self._plan = plan
        self._feed = plan.project.feeds[feed]
        self._layout = plan.definitions.layouts[feed]
        self._histories = {
            sender: load_history(plan, batches)
            for sender, batches in grouped(candidates, lambda batch: batch.sender).items()
        }
        if self._feed.learn.level != "off":  # In one query, rather than one for each sender.
            plan.state.findings([batch for history in self._histories.values() for batch in history])
        self._newly_published = grouped(
            (batch for batch in plan.in_hand(feed) if batch.state == "published"), lambda batch: batch.sender
        )
        self._profiles = ProfiledHistory(plan, feed, candidates)
        self._types = dict(added_columns(plan, feed, self._layout))
        self._in_slot: dict[object, list[Batch]] = {}
        for batch in namesakes(plan, feed, candidates):
            self._in_slot.setdefault(batch.slot, []).append(batch)
        self._with_bytes: dict[str, list[Batch]] = {}
        for batch in _twins(plan, feed, candidates):
            self._with_bytes.setdefault(batch.raw.sha256, []).append(batch)
        twins = plan.state.batches_with_bytes({batch.raw.sha256 for batch in candidates})
        self._twins_in_gone_feeds = {
            twin.raw.sha256: twin
            for twin in twins
            if twin.feed not in plan.project.feeds and twin.state in ("recalled", "rejected")
        }
        self._undecrypted_sets = {batch.set_key for batch in candidates if batch.set_key and fails_pgp(batch)}
        self._clashes = pending_clashes(plan, feed)
        clashing = plan.by_id({id for batch in candidates for id in self._clashes.get(batch.id, ())})
        related = (*self._in_slot.values(), *self._with_bytes.values(), clashing)
        self._published = {
            batch.id: batch for batches in related for batch in batches if batch.state == "published"
        }
        self._slot_holders = {batch.slot: batch for batch in self._published.values()}

    def judge(self, candidate: Batch) -> Verdict:
        batch = conformed(self._plan, candidate, self._types)
        verdict = Verdict(batch).adding(self._results(batch))
        may_stay_held = batch.state == "held" and must_wait(self._plan, batch)
        if not (verdict.holding or may_stay_held):
            self._accept(batch)
            self._profiles.note_passed(batch, verdict.results)
        return verdict

    def _accept(self, batch: Batch) -> None:
        history, earlier = self._histories[batch.sender], self._slot_holders.get(batch.slot)
        if earlier:
            del self._published[earlier.id]
        if earlier or batch.lead == batch.id:
            history[:] = [other for other in history if not (other.is_with(batch) and batch.is_lead)]
        if batch.is_lead:
            insort(history, batch, key=lambda other: other.order)
        self._newly_published.setdefault(batch.sender, []).append(batch)
        self._published[batch.id] = self._slot_holders[batch.slot] = batch
        self._with_bytes.setdefault(batch.raw.sha256, []).append(batch)
        self._types |= dict(batch.gate_result.added)

    def _results(self, batch: Batch) -> list[CheckResult]:
        plan, findings = self._plan, self._plan.findings(batch)
        if stranger := self._check_sender(batch):
            return [stranger]
        if is_unjudgeable(findings):
            return list(findings.audit.results)
        if batch.set_key in self._undecrypted_sets:  # It waits with the part that failed.
            return []
        published = self._histories[batch.sender]
        end = bisect_left(published, batch.order, key=lambda other: other.order)
        history = [
            other for other in published[max(0, end - learned.HISTORY - 1) : end] if not other.is_with(batch)
        ]
        outside = plan.outsiders.get(batch.id)
        results = [
            outside and CheckResult(sets.CHECK, "failed", reason=outside),
            check_resend(plan, batch, self._slot_holders.get(batch.slot), self._in_slot.get(batch.slot, ())),
            self._check_repeat(batch),
            self._check_gone_feeds(batch),
            *with_header_changes(plan, batch, history[-1] if history else None),
            self._check_keys(batch),
            *check_against_history(plan, batch, history, self._profiles),
        ]
        return [result for result in results if result]

    def _check_sender(self, batch: Batch) -> CheckResult | None:
        if self._feed.accepts(batch.sender):
            return None
        reason = Reason(RunCode.NO_SENDER)
        if batch.sender:
            reason = Reason.of(
                RunCode.SENDER_NOT_LISTED,
                sender=batch.sender,
                hint=did_you_mean(batch.sender, self._feed.senders),
            )
        return CheckResult("sender", "failed", reason=reason, waivable=False)

    def _check_repeat(self, batch: Batch) -> CheckResult | None:
        if self._feed.mode != "append" or not batch.gate_result.received:
            return None
        same_bytes = self._with_bytes.get(batch.raw.sha256, ())
        twins = [other for other in same_bytes if other.sender == batch.sender and other.name != batch.name]
        if batch.corrects:  # Someone chose these bytes on purpose; only doubling rows is still wrong.
            twins = [twin for twin in twins if twin.id in self._published]
        if not twins:
            return None
        state = "published" if twins[0].is_pending else twins[0].state
        return CheckResult(
            "repeat", "failed", reason=Reason.of(RunCode.REPEAT, name=twins[0].name, state=state)
        )

    def _check_gone_feeds(self, batch: Batch) -> CheckResult | None:
        if not (twin := self._twins_in_gone_feeds.get(batch.raw.sha256)):
            return None
        reason = Reason.of(RunCode.REPEAT_OF_GONE_FEED, ref=twin.ref, state=twin.state, feed=twin.feed)
        return CheckResult("renamed_feed", "failed", reason=reason)

    def _check_keys(self, batch: Batch) -> CheckResult | None:
        sharing = filter(None, map(self._published.get, self._clashes.get(batch.id, ())))
        others = in_order(
            other
            for other in sharing
            if are_clashing(self._layout, batch, other) and not self._is_overwritten(other)
        )
        return clash_result(self._plan, batch, others) if others else None

    def _is_overwritten(self, batch: Batch) -> bool:
        """Whether its sender's later batches of this call have replaced all its rows."""
        later = [other for other in self._newly_published.get(batch.sender, ()) if other.order > batch.order]
        return all(unit.batch != batch.id for unit in stack(self._layout, in_order([batch, *later])))


def _twins(plan: Plan, feed: str, candidates: Sequence[Batch]) -> list[Batch]:
    """Return the feed's decided batches that have a candidate's bytes, in order of arrival."""
    if plan.project.feeds[feed].mode != "append":
        return []
    stored = plan.state.batches_with_bytes({batch.raw.sha256 for batch in candidates})
    batches = {batch.id: batch for batch in (*stored, *plan.in_hand(feed)) if batch.feed == feed}
    return sorted(
        (batch for batch in batches.values() if not batch.is_pending), key=lambda batch: batch.arrived
    )


def pending_clashes(plan: Plan, feed: str) -> Clashes:
    """Look once for all that was pending when the call began: later attempts can only have fewer batches."""
    layout = plan.definitions.layouts[feed]
    if not can_clash(layout):
        return {}
    batches = [batch for batch in plan.in_hand(feed) if plan.as_decided(batch).is_pending]

    def find() -> Clashes:
        new, table = [unit for batch in batches for unit in batch.units], stage_feed(plan, feed)
        near = table.only({unit.partition for unit in new}) if layout.partition_by in layout.key else table
        awaiting = {name for name, hole in table.holes.items() if hole.senders}
        old = [
            *near.units,
            *(unit for unit in stack(layout, plan.batches_in(feed, awaiting)) if unit.partition in awaiting),
        ]
        slots = {
            batch.id: batch.set_key or batch.slot for batch in (*batches, *namesakes(plan, feed, batches))
        }
        new_ids = {unit.id for unit in new}
        return find_clashes(plan, layout, new, [unit for unit in old if unit.id not in new_ids], slots)

    return plan.tasks.remember(("clashes", *(batch.id for batch in batches)), find)
