"""The batch gate: each delivery judged, in order, against those that passed before it."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lakegate.checks import learned
from lakegate.errors import nearest
from lakegate.pipeline.baselines import Baselines
from lakegate.pipeline.clashes import Clashes, clash_result, find_clashes
from lakegate.pipeline.feed_tables import FeedTables
from lakegate.pipeline.plan import Deliveries, Plan, live, slot
from lakegate.pipeline.row_gate import Gates, gated, resend_rule
from lakegate.pipeline.workspace import Workspace
from lakegate.project import feed_table
from lakegate.storage import checksum
from lakegate.units import CheckResult, Delivery


@dataclass(frozen=True)
class Verdict:
    delivery: Delivery
    results: tuple[CheckResult, ...]

    @property
    def holding(self) -> list[CheckResult]:
        return [result for result in self.results if result.holds]

    def adding(self, results: Sequence[CheckResult]) -> "Verdict":
        """With more results: the feed's own, which are labelled and waived here, or a model's."""
        table, waived = feed_table(self.delivery.feed), self.delivery.waived
        own = (
            each
            if each.table
            else replace(each, table=table, waived=each.holds and each.waivable and each.name in waived)
            for each in results
        )
        return Verdict(self.delivery, (*self.results, *own))


class _Accepted:
    """A feed's published deliveries, joined by each that passes."""

    def __init__(self, deliveries: Deliveries, feed: str) -> None:
        self.ordered = live(deliveries, feed)
        self.by_id = {each.id: each for each in self.ordered}
        self.by_slot = {slot(each): each for each in self.ordered}
        self.types = {name: kind for each in self.ordered for name, kind in gated(each).added}
        self.by_bytes: dict[str, list[Delivery]] = {}
        for each in deliveries.values():
            if each.feed == feed and not each.is_pending:
                self.by_bytes.setdefault(each.stored.sha256, []).append(each)

    def add(self, delivery: Delivery) -> None:
        if earlier := self.by_slot.get(slot(delivery)):
            self.ordered.remove(earlier)
            del self.by_id[earlier.id]
        insort(self.ordered, delivery, key=lambda each: each.order)
        self.by_id[delivery.id] = self.by_slot[slot(delivery)] = delivery
        self.by_bytes.setdefault(delivery.stored.sha256, []).append(delivery)
        self.types |= dict(gated(delivery).added)

    def before(self, delivery: Delivery) -> list[Delivery]:
        end = bisect_left(self.ordered, delivery.order, key=lambda each: each.order)
        recent = self.ordered[max(0, end - learned.HISTORY - 1) : end]
        return [each for each in recent if slot(each) != slot(delivery)]


class BatchGate:
    def __init__(self, workspace: Workspace, plan: Plan, gates: Gates, feed_tables: FeedTables) -> None:
        self._plan = plan
        self._workspace = workspace
        self._gates = gates
        self._baselines = Baselines(workspace, gates, feed_tables)
        self._clashes: dict[str, Clashes] = {}
        self._clash_results: dict[tuple[str, ...], CheckResult] = {}

    def judge(self, feed: str, deliveries: Deliveries, candidates: Sequence[Delivery]) -> list[Verdict]:
        """Every check of the feed's, except those that read other tables."""
        accepted = _Accepted(deliveries, feed)
        if feed not in self._clashes:
            pending = [each for each in deliveries.values() if each.feed == feed and each.is_pending]
            layout = self._workspace.definitions.layouts[feed]
            self._clashes[feed] = find_clashes(self._workspace, layout, pending, accepted.ordered)
        self._gates.preload(candidates)
        verdicts = []
        for candidate in sorted(candidates, key=lambda each: each.order):
            delivery = self._gates.conforming(candidate, accepted.types)
            verdicts.append(Verdict(delivery, ()).adding(self._results(delivery, accepted)))
            if not verdicts[-1].holding:
                accepted.add(delivery)
        return verdicts

    def _results(self, delivery: Delivery, accepted: _Accepted) -> list[CheckResult]:
        findings = self._gates.findings(delivery)
        results = list(findings.audit.results)
        if any(result.holds and result.name in ("readable", "as_of") for result in results):
            return results
        history = accepted.before(delivery)
        found = (self._resent(delivery, accepted), self._repeated(delivery, accepted))
        results = [*filter(None, found), *self._with_renames(results, delivery, history)]
        if clash := self._clash(delivery, accepted):
            results.append(clash)
        return results + self._baselines.results(delivery, history)

    def _resent(self, delivery: Delivery, accepted: _Accepted) -> CheckResult | None:
        earlier = accepted.by_slot.get(slot(delivery))
        asks = resend_rule(self._workspace.project.feeds[delivery.feed]) == "asks"
        # One that has only just arrived counts as published, or two folders' `1.csv` would lose a file.
        if not asks or not earlier or self._plan.deliveries[earlier.id].state == "held" or delivery.corrects:
            return None
        path = self._workspace.engine.storage.fetch(delivery.stored)
        if checksum(path, earlier.stored.size) == earlier.stored.sha256:
            return None  # It only extends the earlier file.
        message = (
            "a different file of this name is already published. Approve this one to replace it, "
            "or settle it for the feed with `resend: replaces` or `resend: follows`"
        )
        return CheckResult("resend", "failed", reason=message)

    def _repeated(self, delivery: Delivery, accepted: _Accepted) -> CheckResult | None:
        if self._workspace.project.feeds[delivery.feed].mode != "append" or not gated(delivery).received:
            return None
        twins = [
            each for each in accepted.by_bytes.get(delivery.stored.sha256, ()) if each.name != delivery.name
        ]
        if delivery.corrects:  # Someone chose these bytes on purpose; only doubling rows is still wrong.
            twins = [each for each in twins if each.id in accepted.by_id]
        if not twins:
            return None
        state = "published" if twins[0].is_pending else twins[0].state
        message = f"this is a repeat: it has the very bytes of {twins[0].name}, which is {state}"
        return CheckResult("repeat", "failed", reason=message)

    def _with_renames(
        self, results: list[CheckResult], delivery: Delivery, history: Sequence[Delivery]
    ) -> list[CheckResult]:
        """Hold a delivery in which a declared column vanishes just as an unknown one appears."""
        findings = self._gates.findings(delivery)
        if not (findings.absent and findings.undeclared):
            return results
        feed = self._workspace.project.feeds[delivery.feed]
        before = self._gates.findings(history[-1]) if history else None
        gone = [name for name in findings.absent if not (before and name in before.absent)]
        new = [name for name in findings.undeclared if not (before and name in before.undeclared)]
        gone = [name for name in gone if not feed.is_required(name)]  # The row gate has named those.
        if not (gone and new):
            return results
        guess = (nearest(gone[0], new) or new)[0]
        message = (
            f"{', '.join(gone)} vanished just as {', '.join(new[:8])} appeared. If it was renamed, "
            f"add `aliases: [{guess}]` to {gone[0]}"
        )
        old = next((each for each in results if each.name == "schema"), CheckResult("schema", "passed"))
        message += f"; {old.message}" if old.is_bad else ""
        renamed = replace(old, status="failed", on_fail="hold", reason=message)
        return [renamed, *(each for each in results if each is not old)]

    def _clash(self, delivery: Delivery, accepted: _Accepted) -> CheckResult | None:
        sharing = (
            accepted.by_id[id]
            for id in self._clashes[delivery.feed].get(delivery.id, ())
            if id in accepted.by_id
        )
        others = sorted(
            (each for each in sharing if slot(each) != slot(delivery)), key=lambda each: each.order
        )
        if not others:
            return None
        key = (delivery.id, *(each.id for each in others))
        if key not in self._clash_results:
            layout = self._workspace.definitions.layouts[delivery.feed]
            self._clash_results[key] = clash_result(self._workspace, layout, delivery, others)
        return self._clash_results[key]
