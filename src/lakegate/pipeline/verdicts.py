"""Deciding who is published, who is held and who waits."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lakegate.pipeline.batch_gate import BatchGate, Verdict
from lakegate.pipeline.blame import Blame, blame, context_of
from lakegate.pipeline.frozen_tables import tied_to
from lakegate.pipeline.plan import Plan, admit, up_to
from lakegate.pipeline.replay import audit_beside, audit_replay
from lakegate.pipeline.row_gate import Gates
from lakegate.pipeline.stage import Stage, Stager
from lakegate.pipeline.workspace import Workspace
from lakegate.project import feed_table
from lakegate.units import CheckResult, Delivery


@dataclass
class Ruling:
    """The outcome of judging a plan."""

    stage: Stage
    """What to publish. Its deliveries carry their new states."""
    results: dict[str, tuple[CheckResult, ...]] = field(default_factory=dict)
    """For each delivery that was judged or replayed."""
    frozen: set[str] = field(default_factory=set)
    """Tables that stay as they were, though their definition or inputs have changed."""
    refusals: dict[str, list[CheckResult]] = field(default_factory=dict)
    """By table."""


class Judge:
    def __init__(self, workspace: Workspace, plan: Plan, gates: Gates, stager: Stager) -> None:
        self._workspace = workspace
        self._graph = workspace.definitions.graph
        self._plan = plan
        self._gates = gates
        self._stager = stager
        self._batch_gate = BatchGate(workspace, plan, gates, stager.feed_tables)
        self._deliveries: dict[str, Delivery] = dict(plan.deliveries)
        self._results: dict[str, tuple[CheckResult, ...]] = {}
        self._frozen: set[str] = set(plan.frozen)
        self._stalled: set[str] = set()  # Deliveries that change a failure which was approved.
        self._settled = Stage(plan.deliveries)
        self._refusals: dict[str, list[CheckResult]] = {}
        self._judged: set[str] = set()

    def rule(self) -> Ruling:
        replays = {feed: self._gate(feed) for feed in self._workspace.project.feeds}
        # Staging needs every feed's rows to be in its present contract, or that contract to be refused.
        for feed, verdicts in replays.items():
            self._rule_on_replay(feed, verdicts)
        for feed, verdicts in replays.items():
            if (
                verdicts
                and self._workspace.definitions.checks_beside(feed)
                and feed_table(feed) not in self._frozen
            ):
                self._rule_on_replay(feed, audit_beside(self._stager, self._stage([]), self._plan, verdicts))
        if self._frozen:
            self._freeze(self._frozen, self._stage([]))
        has_passed = self._round([each for each in self._pending() if not each.judged_on])
        while True:
            # What has just passed may be what a held delivery lacked.
            if due := [each for each in self._pending() if self._is_due(each, has_passed)]:
                has_passed = self._round(due)
            elif not (has_passed := self._try_other_company()):
                break
        for each in self._pending():
            if each.id in self._judged:
                by_models = [r for r in self._holding(each) if r.table in self._graph.nodes]
                is_memorable = by_models and each.state == "held"
                context = context_of(self._workspace, self._settled, by_models) if is_memorable else ""
                self._deliveries[each.id] = replace(each, judged_on=context)
        return Ruling(
            replace(self._settled, deliveries=self._deliveries), self._results, self._frozen, self._refusals
        )

    def _gate(self, feed: str) -> list[Verdict]:
        """Bring a feed's deliveries up to date. Gives verdicts on the published ones that were replayed."""
        own = [each for each in self._deliveries.values() if each.feed == feed]
        fresh = self._gates.bring_up_to_date(feed, own)
        self._deliveries |= {each.id: each for each in fresh}
        replayed = [each for each in fresh if each.state == "published"]
        return audit_replay(self._workspace, self._gates, replayed) if replayed else []

    def _rule_on_replay(self, feed: str, verdicts: Sequence[Verdict]) -> None:
        self._deliveries |= {each.delivery.id: each.delivery for each in verdicts}
        self._results |= {each.delivery.id: each.results for each in verdicts}
        if refusals := [replace(r, suspects=(v.delivery.ref,)) for v in verdicts for r in v.holding]:
            self._refusals[feed_table(feed)] = refusals
            self._keep_contract(feed)

    def _try_other_company(self) -> bool:
        """Some deliveries pass only together, and some only without another that was held beside them."""
        held = [each for each in self._pending() if each.state == "held" and self._depends_on_others(each)]
        fresh = [each for each in held if each.id in self._judged]
        groups = [held] if fresh and len(fresh) < len(held) else []
        groups += [[each] for each in fresh] if len(fresh) > 1 else []
        passed = [
            self._round([each for each in group if self._deliveries[each.id].is_pending]) for group in groups
        ]
        return any(passed)

    def _depends_on_others(self, delivery: Delivery) -> bool:
        beside = {check.name for check in self._workspace.definitions.checks_beside(delivery.feed)}
        return all(each.table in self._graph.nodes or each.name in beside for each in self._holding(delivery))

    def _holding(self, delivery: Delivery) -> list[CheckResult]:
        results = self._results.get(delivery.id) or self._workspace.recorded(delivery.id).results
        return [each for each in results if each.holds]

    def _round(self, due: Sequence[Delivery]) -> bool:
        """Judge these together, dropping culprits until what is left passes. True if anything is left."""
        due = list(due)
        self._judged |= {each.id for each in due}
        while True:
            verdicts = self._through_batch_gate(due)
            passing = [each.delivery for each in verdicts.values() if not each.holding]
            blocked = self._graph.upstream(self._frozen)
            new = [d for d in passing if feed_table(d.feed) not in blocked and d.id not in self._stalled]
            trial = self._stage(new)
            if not trial.is_broken:
                for id, results in self._stager.beside(new, trial.tables).items():
                    verdicts[id] = verdicts[id].adding(results)
            dropped = [verdicts[each.id] for each in new if verdicts[each.id].holding]
            if trial.failures and not dropped:
                self._stager.doubt(trial.failures[0])
                dropped = self._answer(blame(self._workspace, self._stage, trial, new), verdicts)
            elif not dropped and not (dropped := self._masked(new, verdicts)):
                self._settle(verdicts.values(), trial, new)
                return bool(new)
            for verdict in dropped:
                self._hold(verdict)
            due = [each for each in due if all(each.id != verdict.delivery.id for verdict in dropped)]

    def _masked(self, new: Sequence[Delivery], verdicts: Mapping[str, Verdict]) -> list[Verdict]:
        """Held deliveries that pass now only because later ones overwrite the rows at fault."""
        approved = {mark.delivery for mark in self._plan.marks}
        found = []
        for each in new:
            if each.state == "held" and each.id not in approved:
                known = {(r.table, r.name) for r in self._holding(each) if r.table in self._graph.nodes}
                is_overwritable = self._workspace.project.feeds[each.feed].mode != "append"
                if known and is_overwritable:
                    own_place = self._stager.stage(up_to(admit(self._deliveries, new), each), self._frozen)
                    again = [f.result for f in own_place.failures if (f.result.table, f.result.name) in known]
                    found += [verdicts[each.id].adding(again)] if again else []
        return found

    def _through_batch_gate(self, due: Sequence[Delivery]) -> dict[str, Verdict]:
        verdicts = []
        for feed in dict.fromkeys(each.feed for each in due):
            own = [each for each in due if each.feed == feed]
            if feed_table(feed) in self._frozen:  # Nothing can be compared across two contracts.
                verdicts += [Verdict(d, ()).adding(self._gates.findings(d).audit.results) for d in own]
            else:
                verdicts += self._batch_gate.judge(feed, self._deliveries, own)
        return {verdict.delivery.id: verdict for verdict in verdicts}

    def _answer(self, found: Blame, verdicts: dict[str, Verdict]) -> list[Verdict]:
        if found.culprit:
            return [verdicts[found.culprit.id].adding(found.results)]
        table = found.results[0].table
        self._refusals.setdefault(table, []).extend(found.results)
        self._stalled |= {each.id for each in found.stalled}
        if found.without:
            self._freeze({table}, found.without)
        return []

    def _settle(self, verdicts: Collection[Verdict], trial: Stage, new: Sequence[Delivery]) -> None:
        self._settled = trial
        admitted = {each.id for each in new}
        for verdict in verdicts:
            id = verdict.delivery.id
            if id in admitted:
                self._results[id] = verdict.results
            elif verdict.holding:
                self._hold(verdict)
            else:
                self._wait(verdict)
        self._deliveries = admit(self._deliveries, [replace(each, reason=None, judged_on="") for each in new])

    def _hold(self, verdict: Verdict) -> None:
        id, first = verdict.delivery.id, verdict.holding[0]
        where = f"{first.subject} " if first.table in self._graph.nodes else ""
        reason = f"{where}{first.name}: {first.message}"
        # Not the verdict's own delivery: its columns may be typed to suit one that is held later.
        self._deliveries[id] = replace(self._deliveries[id], state="held", reason=reason)
        self._results[id] = verdict.results

    def _wait(self, verdict: Verdict) -> None:
        delivery = self._deliveries[verdict.delivery.id]
        related = self._graph.upstream(self._graph.downstream([feed_table(delivery.feed)]))
        causes = [table for table in self._refusals if table in related] or list(self._refusals)
        reason = (
            f"{causes[0]} fails its checks without it too"
            if causes
            else "its models have not been rebuilt yet"
        )
        if causes and causes[0] not in self._graph.nodes:
            reason = f"the edit to {causes[0]} is refused"
        self._deliveries[delivery.id] = replace(delivery, state="waiting", reason=reason)
        by_models = [r for table in causes if table in self._graph.nodes for r in self._refusals[table]]
        self._results[delivery.id] = verdict.adding(by_models).results

    def _freeze(self, tables: set[str], staged: Stage) -> None:
        self._frozen |= tied_to(
            self._graph, tables & self._graph.nodes.keys(), self._plan.published, staged.tables
        )
        above = self._graph.upstream(self._frozen)
        for feed, layout in self._workspace.definitions.layouts.items():
            if feed_table(feed) in above and self._stager.feed_tables.layout(feed, is_frozen=True) != layout:
                self._keep_contract(feed)

    def _keep_contract(self, feed: str) -> None:
        """The feed's models may already be written for the new contract, so they stay as they are too."""
        self._frozen |= self._graph.downstream([feed_table(feed)])
        for id, before in self._plan.deliveries.items():
            if before.feed == feed and before.state == "published":
                self._deliveries[id] = before
                self._results.pop(id, None)

    def _stage(self, new: Sequence[Delivery]) -> Stage:
        return self._stager.stage(admit(self._deliveries, new), self._frozen)

    def _pending(self) -> list[Delivery]:
        return [
            d for d in self._deliveries.values() if d.is_pending and d.feed in self._workspace.project.feeds
        ]

    def _is_due(self, delivery: Delivery, has_passed: bool) -> bool:
        if delivery.id in self._judged:
            return has_passed and delivery.state == "held"
        return context_of(self._workspace, self._settled, self._holding(delivery)) != delivery.judged_on
