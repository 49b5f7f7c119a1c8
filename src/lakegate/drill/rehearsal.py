"""Sending a copy through the pipeline in its original's place, with the gates open."""

from dataclasses import dataclass, replace
from datetime import timedelta

from lakegate.pipeline.batch_gate import BatchGate
from lakegate.pipeline.plan import Plan, admit, live
from lakegate.pipeline.row_gate import Gates
from lakegate.pipeline.stage import Stage, Stager
from lakegate.pipeline.workspace import Workspace
from lakegate.project import feed_table
from lakegate.units import CheckResult, DataFile, Delivery, Findings, new_id


@dataclass(frozen=True)
class Passage:
    """What one copy met on its way through."""

    delivery: Delivery
    findings: Findings
    stage: Stage
    results: tuple[CheckResult, ...]
    """The feed's checks, then its models'."""


class Rehearsal:
    """Works from the present definitions, so a check can be drilled before any run has used it."""

    def __init__(self, workspace: Workspace, feed: str) -> None:
        self._workspace = workspace
        self._gates = Gates(workspace)
        with workspace.catalog.read() as snapshot:
            head = snapshot.head()
        graph = workspace.definitions.graph
        self.tables = [
            feed_table(feed),
            *(n for n in graph.nodes if n in graph.downstream([feed_table(feed)])),
        ]
        """The feed's table and those built on it, each after its inputs."""
        needed = graph.upstream(self.tables)
        self._frozen = set(graph.tables.values()) - needed
        self._plan = Plan.on(head, "drill")
        for name in workspace.project.feeds:
            if feed_table(name) in needed:
                replayed = self._gates.bring_up_to_date(name, live(head.deliveries, name))
                self._plan = self._plan.with_deliveries(replayed)
        self._stager = Stager(workspace, self._plan)
        self.deliveries = [each for each in self._plan.deliveries.values() if each.feed == feed]
        self.published = live(self._plan.deliveries, feed)

    def send(self, original: Delivery, copy: DataFile) -> Passage:
        arrived = max(each.arrived for each in self.deliveries) + timedelta(microseconds=1)
        sent = Delivery(new_id(), original.feed, original.name, copy, arrived, original.place, original.as_of)
        [sent] = self._gates.bring_up_to_date(sent.feed, [replace(sent, corrects=original.id)])
        deliveries = {**self._plan.deliveries, sent.id: sent}
        batch_gate = BatchGate(self._workspace, self._plan, self._gates, self._stager.feed_tables)
        [verdict] = batch_gate.judge(sent.feed, deliveries, [sent])
        sent = verdict.delivery
        stage = self._stager.stage(admit(deliveries, [sent]), self._frozen)
        if not stage.is_broken:
            verdict = verdict.adding(self._stager.beside([sent], stage.tables).get(sent.id, ()))
        by_models = [result for audit in stage.audits.values() for result in audit.results]
        by_models += [each.result for each in stage.failures if each.result not in by_models]
        results = (*verdict.results, *(each for each in by_models if each.table in self.tables))
        return Passage(sent, self._gates.findings(sent), stage, results)
