"""Whom to try next, and the verdicts reached so far: who is published, who is held and who waits."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from lakegate import checks
from lakegate.models.partitions import sort_key
from lakegate.pipeline.attempt import Attempt
from lakegate.pipeline.batch_gate import Verdict, must_wait
from lakegate.pipeline.blame import Blame
from lakegate.pipeline.frozen_tables import freeze
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.sets import pending_members
from lakegate.pipeline.standing_holds import (
    affected_out_of_sight,
    is_held_by_model,
    own_hold_inputs,
    standing_holds,
)
from lakegate.project import feed_table
from lakegate.units import Batch, CheckResult, Reason, digest
from lakegate.units.wording import RunCode

Ids = frozenset[str]


@dataclass(frozen=True)
class Judging:
    """A group of candidates is tried again, without those that fail, until the rest are admitted."""

    plan: Plan
    """With every verdict so far applied."""
    remaining: Ids | None
    """What is left of the group being tried; None once every group has been."""
    final: Attempt | None = None
    """The last attempt that passed, and so the tables to publish."""
    tried: frozenset[Ids] = frozenset()
    """The groups that have been tried since anything was admitted."""
    judged: Ids = frozenset()
    """The batches that have been in any group."""
    due: Ids = frozenset()
    """Those of them that were judged for a reason of their own, rather than to keep another company."""
    standing: Ids = frozenset()
    """The holds that this call cannot affect, and so does not judge."""

    @classmethod
    def start(cls, plan: Plan) -> "Judging":
        """Begin with the batches that no model's check is known to hold, even if there are none."""
        waiting = (
            replace(batch, state="waiting", reason=plan.incomplete[batch.id])
            for batch in plan.by_id(plan.incomplete)
        )
        plan = plan.with_batches(waiting)
        verdicts = cls(plan, None, standing=standing_holds(plan))
        due = [batch for batch in verdicts._judgeable() if not is_held_by_model(batch)]
        # What mends a published batch goes first, or an earlier one that it holds would take its keys.
        due = [batch for batch in due if plan.is_amended(batch) or plan.corrects_published(batch)] or due
        # In one query, rather than one for each. It also finds out if a standing hold's samples are damaged.
        plan.state.audits([batch.id for batch in plan.pending() if batch.state == "held"])
        return verdicts._with_group(_whole_sets(plan, due), True)

    @property
    def candidates(self) -> list[Batch] | None:
        """The batches to try next, or None when every group has been tried."""
        if self.remaining is None:
            return None
        return [batch for batch in self.plan.pending() if batch.id in self.remaining]

    def hold(self, verdicts: Collection[Verdict], attempt: Attempt) -> "Judging":
        """Hold these batches, and leave the rest of the group to be tried without them and their sets."""
        held = [verdict.batch for verdict in verdicts]
        leaving = _whole_sets(self.plan, held)
        plan = _wait(_hold(self.plan, verdicts), [attempt.verdicts[id] for id in leaving - _ids(held)])
        return replace(self, plan=plan, remaining=(self.remaining or frozenset()) - leaving)

    def admit(self, attempt: Attempt) -> "Judging":
        """Publish what the attempt admitted. Its other candidates are held, or wait."""
        admitted = _ids(attempt.admitted)
        results = {id: attempt.verdicts[id].results for id in admitted}
        plan = replace(attempt.plan, results={**attempt.plan.results, **results})
        # One that a later file has just replaced keeps that state, but its results are recorded.
        others = [
            _with_unchecked_failures(self.plan, verdict)
            for id, verdict in attempt.verdicts.items()
            if id not in admitted
        ]
        plan = _hold(plan, [verdict for verdict in others if verdict.holding])
        plan = _wait(plan, [verdict for verdict in others if not verdict.holding])
        verdicts = replace(
            self, plan=plan, final=attempt, remaining=None, tried=frozenset() if admitted else self.tried
        )
        groups = ((_whole_sets(plan, batches), is_due) for batches, is_due in verdicts._groups(attempt))
        untried = ((ids, is_due) for ids, is_due in groups if ids and ids not in verdicts.tried)
        return next((verdicts._with_group(*group) for group in untried), verdicts)

    def recheck(self, failure: CheckResult) -> "Judging":
        """If the check looks beyond its own unit, it may by now fail on the published one too: find out."""
        plan, definitions = self.plan, self.plan.definitions
        check = definitions.check_for(failure)
        if check and (checks.reads(check) or (check.drift and not definitions.is_against_published(failure))):
            plan = replace(plan, rechecks=plan.rechecks | {(failure.table, failure.partition)})
        return replace(self, plan=plan)

    def refuse_build(self, blame: Blame) -> "Judging":
        """Leave a model as it is, since no new batch is to blame for its failure."""
        plan, table = self.plan, blame.results[0].table
        refusals = {**plan.refusals, table: (*plan.refusals.get(table, ()), *blame.results)}
        plan = replace(plan, refusals=refusals, stalled=plan.stalled | _ids(blame.stalled))
        return replace(self, plan=freeze(plan, [table], blame.without) if blame.without else plan)

    def outcome(self) -> Attempt:
        """Return the final attempt with every verdict, noting for each hold what it was judged on."""
        assert self.final
        noted = [
            replace(batch, judged_inputs=_judged_inputs(self.plan, self.final, batch))
            for batch in self.plan.pending()
            if batch.id in self.judged
        ]
        return replace(self.final, plan=self.plan.with_batches(noted))

    def _judgeable(self) -> list[Batch]:
        left_out = self.standing.union(self.plan.incomplete)
        return [batch for batch in self.plan.pending() if batch.id not in left_out]

    def _with_group(self, ids: Ids, is_due: bool) -> "Judging":
        due = self.due | ids if is_due else self.due
        return replace(self, remaining=ids, tried=self.tried | {ids}, judged=self.judged | ids, due=due)

    def _groups(self, passed: Attempt) -> Iterator[tuple[list[Batch], bool]]:
        """Yield the groups worth trying after an attempt has passed, and whether each is due."""
        plan = self.plan
        affected = affected_out_of_sight(plan)
        yield [batch for batch in self._judgeable() if self._is_due(batch, passed, affected)], True
        # Some batches pass only together, and some only without another that was held beside them.
        held = [
            batch
            for batch in self._judgeable()
            if batch.state == "held" and _may_pass_with_others(plan, batch)
        ]
        newly_held = [batch for batch in held if batch.id in self.due]
        if 0 < len(newly_held) < len(held):
            yield held, False
        yield from (([batch], False) for batch in newly_held)

    def _is_due(self, batch: Batch, passed: Attempt, affected: Ids) -> bool:
        if batch.id in self.judged:  # What has just passed may be what it lacked.
            return bool(passed.admitted) and batch.state == "held"
        return batch.id in affected or _inputs_of(passed, self.plan.holding(batch)) != batch.judged_inputs


def _judged_inputs(plan: Plan, final: Attempt, batch: Batch) -> str:
    if batch.state != "held" or must_wait(plan, batch):
        return ""
    if by_models := [result for result in plan.holding(batch) if plan.definitions.is_model(result.table)]:
        return _inputs_of(final, by_models)
    return own_hold_inputs(plan, batch)


def _whole_sets(plan: Plan, batches: Collection[Batch]) -> Ids:
    """Return the ids of these batches and of those that share their verdicts."""
    representatives = {batch.set_or_id: batch for batch in batches}.values()
    return _ids([member for batch in representatives for member in pending_members(plan, batch)])


def _may_pass_with_others(plan: Plan, batch: Batch) -> bool:
    return all(map(plan.definitions.needs_staging, plan.holding(batch)))


def _inputs_of(attempt: Attempt, failures: Sequence[CheckResult]) -> str:
    """Return a fingerprint of all that these models' failures depend on, apart from the held batch."""
    definitions, inputs = attempt.plan.definitions, []
    graph = definitions.graph
    subjects = {
        (failure.table, failure.partition or "")
        for failure in failures
        if definitions.is_model(failure.table)
    }
    for model, partition in sorted(subjects):
        column = attempt.tables[model].shape.partition_by
        read_whole = graph.upstream(definitions.tables_read_by(definitions.checks_of(model)))
        for name in sorted(definitions.seen_by_checks(model)):
            table, between = (
                attempt.tables[name],
                {name, model} | (graph.downstream([name]) & graph.upstream([model])),
            )
            key = sort_key(table.shape.partition_type)
            # Later partitions are in no window or baseline of this one.
            is_aligned = (
                partition
                and name not in read_whole
                and all(attempt.tables[step].shape.partition_by == column for step in between)
            )
            units = [
                unit.id
                for unit in table.units
                if not is_aligned or key(unit.partition or "0") <= key(partition)
            ]
            holes = [hole for hole in table.holes if not is_aligned or key(hole) <= key(partition)]
            inputs.append((name, sorted(units), sorted(holes)))
    return digest(definitions.project.fingerprint, inputs)


def _with_unchecked_failures(plan: Plan, verdict: Verdict) -> Verdict:
    """A held batch that must wait stays held by each failure of its own that could not be checked again."""
    batch, definitions = verdict.batch, plan.definitions
    if verdict.holding or batch.state != "held":
        return verdict
    checked = {(result.table, result.name) for result in verdict.results}
    waivers = {decision.value for decision in plan.decisions}

    def still_stands(failure: CheckResult) -> bool:
        if definitions.is_model(failure.table):
            return failure.table not in plan.refusals and failure.signature not in waivers
        was_skipped = definitions.needs_staging(failure) or failure.table in plan.frozen
        return (
            was_skipped and (failure.table, failure.name) not in checked and failure.name not in batch.waived
        )

    return verdict.adding(filter(still_stands, plan.holding(batch)))


def _hold(plan: Plan, verdicts: Collection[Verdict]) -> Plan:
    def reason(failure: CheckResult) -> Reason:
        if plan.definitions.is_model(failure.table):
            return Reason.of(
                RunCode.MODEL_CHECK_HOLDS, subject=failure.subject, check=failure.name, cause=failure.reason
            )
        return Reason.of(RunCode.CHECK_HOLDS, check=failure.name, cause=failure.reason)

    # Not the verdict's own batch: its columns may be typed to suit one that is held later.
    batches = [(plan.batches[verdict.batch.id], verdict) for verdict in verdicts]
    held = [
        replace(batch, state="held", reason=reason(verdict.cause))
        for batch, verdict in batches
        if batch.is_pending
    ]
    results = {verdict.batch.id: verdict.results for verdict in verdicts}
    return replace(plan.with_batches(held), results={**plan.results, **results})


def _wait(plan: Plan, verdicts: Collection[Verdict]) -> Plan:
    graph, waiting, results = plan.definitions.graph, [], dict(plan.results)
    holds = _ids([batch for batch in plan.pending() if batch.state == "held"]) - _ids(
        [verdict.batch for verdict in verdicts]
    )
    for verdict in verdicts:
        batch = plan.batches[verdict.batch.id]
        related = graph.upstream(graph.downstream([feed_table(batch.feed)]))
        causes = [table for table in plan.refusals if table in related] or list(plan.refusals)
        reason = Reason(RunCode.MODELS_NOT_REBUILT)
        if causes:
            code = RunCode.MODEL_FAILS_ANYWAY if causes[0] in graph.nodes else RunCode.EDIT_REFUSED
            reason = Reason.of(code, table=causes[0])
        if held := [member for member in plan.members(batch) if member.id in holds]:
            reason, causes = Reason.of(RunCode.SET_MEMBER_HELD, ref=held[0].ref), []
        waiting += [replace(batch, state="waiting", reason=reason)] if batch.is_pending else []
        by_models = (result for table in causes if table in graph.nodes for result in plan.refusals[table])
        results[batch.id] = verdict.adding(by_models).results
    return replace(plan.with_batches(waiting), results=results)


def _ids(batches: Collection[Batch]) -> Ids:
    return frozenset(batch.id for batch in batches)
