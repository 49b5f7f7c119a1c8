"""Deciding who is published, who is held and who waits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from lakegate.pipeline.batch_gate import BatchGate, Verdict
from lakegate.pipeline.blame import Blame, blame, context_of
from lakegate.pipeline.gating import Gates
from lakegate.pipeline.plan import Plan, admit
from lakegate.pipeline.replay import audit_replay
from lakegate.pipeline.stage import Stage, Stager
from lakegate.pipeline.workspace import Workspace
from lakegate.project import feed_table
from lakegate.units import CheckResult, Delivery, Table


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
        self._batch_gate = BatchGate(workspace, gates, stager.feed_tables)
        self._deliveries: dict[str, Delivery] = dict(plan.deliveries)
        self._results: dict[str, tuple[CheckResult, ...]] = {}
        self._frozen: set[str] = set(plan.frozen)
        self._stalled: set[str] = set()  # Sound as staged, but able to take nothing new.
        self._refusals: dict[str, list[CheckResult]] = {}
        self._judged: set[str] = set()

    def rule(self) -> Ruling:
        for feed in self._workspace.project.feeds:
            self._gate(feed)
        if self._frozen:
            self._freeze(self._frozen, self._stage([]))
        due = [each for each in self._pending() if not each.judged_on]
        while True:
            stage, has_passed = self._round(due)
            # What has just passed may be what a held delivery lacked.
            due = [each for each in self._pending() if self._is_due(each, stage, has_passed)]
            if not due:
                break
        for each in self._pending():
            if each.id in self._judged:
                by_models = [r for r in self._results[each.id] if r.holds and r.table in self._graph.nodes]
                context = (
                    context_of(self._workspace, stage, by_models)
                    if by_models and each.state == "held"
                    else ""
                )
                self._deliveries[each.id] = replace(each, judged_on=context)
        return Ruling(
            replace(stage, deliveries=self._deliveries), self._results, self._frozen, self._refusals
        )

    def _gate(self, feed: str) -> None:
        own = [each for each in self._deliveries.values() if each.feed == feed]
        fresh = self._gates.bring_up_to_date(feed, own)
        self._deliveries |= {each.id: each for each in fresh}
        if replayed := [each for each in fresh if each.state == "published"]:
            verdicts = audit_replay(self._workspace, self._gates, replayed)
            self._deliveries |= {each.delivery.id: each.delivery for each in verdicts}
            self._results |= {each.delivery.id: each.results for each in verdicts}
            refusals = [replace(r, suspects=(v.delivery.ref,)) for v in verdicts for r in v.holding]
            if refusals:
                self._refusals[feed_table(feed)] = refusals
                self._keep_contract(feed)

    def _round(self, due: Sequence[Delivery]) -> tuple[Stage, bool]:
        """Judge these together, dropping one culprit at a time until what is left passes."""
        due = list(due)
        self._judged |= {each.id for each in due}
        while True:
            verdicts = self._through_batch_gate(due)
            passing = [each.delivery for each in verdicts.values() if not each.holding]
            blocked = self._graph.upstream(self._frozen) | self._stalled
            new = [each for each in passing if feed_table(each.feed) not in blocked]
            trial = self._stage(new)
            if not trial.is_broken:
                for id, results in self._stager.beside(new, trial.tables).items():
                    verdicts[id] = verdicts[id].adding(results)
            dropped = [verdicts[each.id] for each in new if verdicts[each.id].holding]
            if trial.failures and not dropped:
                dropped = self._answer(blame(self._workspace, self._stage, trial, new), verdicts)
            elif not dropped:
                self._settle(verdicts.values(), trial, new)
                return trial, bool(new)
            for verdict in dropped:
                self._hold(verdict)
            due = [each for each in due if all(each.id != verdict.delivery.id for verdict in dropped)]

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
        assert found.without
        table = found.results[0].table
        self._refusals[table] = found.results
        if any(each.result.table == table for each in found.without.failures):
            self._freeze({table}, found.without)
        else:  # It passes by a waiver, which the new rows outgrow.
            self._stalled |= self._workspace.definitions.reach(table)
        return []

    def _settle(self, verdicts: Collection[Verdict], trial: Stage, new: Sequence[Delivery]) -> None:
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
        """Keep these tables as they are, with every table that would otherwise disagree with them."""
        frozen = self._graph.downstream(tables)
        dirty = {name for name, table in self._plan.published.items() if any(u.is_dirty for u in table.units)}
        dirty &= self._graph.nodes.keys()
        while True:
            above = self._graph.upstream(frozen)
            moved = {name for name in above if _differs(self._plan.published.get(name), staged.tables[name])}
            # A feed drops recalled rows whatever happens; only an edit to it is held back.
            feeds = {name for name in moved if name not in self._graph.nodes}
            wider = frozen | (self._graph.downstream(moved) - feeds)
            wider |= self._graph.downstream(
                dirty & self._graph.downstream(self._graph.upstream(frozen & dirty))
            )
            if wider == frozen:
                break
            frozen = wider
        self._frozen |= frozen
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

    def _is_due(self, delivery: Delivery, stage: Stage, has_passed: bool) -> bool:
        if delivery.id in self._judged:
            return has_passed and delivery.state == "held"
        holding = [each for each in self._workspace.recorded(delivery.id).results if each.holds]
        return context_of(self._workspace, stage, holding) != delivery.judged_on


def _differs(published: Table | None, staged: Table) -> bool:
    return bool(staged.units) if published is None else published.version != staged.version
