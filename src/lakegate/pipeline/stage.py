"""Staging: every table as it would be with some deliveries published, and what its checks then say."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from lakegate import checks
from lakegate.models.tasks import AuditTask
from lakegate.models.windows import Window
from lakegate.pipeline.baselines import batch_of
from lakegate.pipeline.feed_tables import FeedTables
from lakegate.pipeline.model_checks import ModelChecks
from lakegate.pipeline.model_tables import ModelTables
from lakegate.pipeline.plan import Deliveries, Plan
from lakegate.pipeline.row_gate import gated
from lakegate.pipeline.workspace import Workspace
from lakegate.project import feed_table
from lakegate.units import Audit, CheckResult, Delivery, Table


@dataclass(frozen=True)
class Failure:
    result: CheckResult
    window: Window

    @property
    def key(self) -> tuple[str, str]:
        return (self.result.subject, self.result.name)


@dataclass
class Stage:
    deliveries: Deliveries
    tables: dict[str, Table] = field(default_factory=dict)
    windows: dict[str, Window] = field(default_factory=dict)
    """What each model unit is built from, by its id."""
    audits: dict[str, Audit] = field(default_factory=dict)
    """By unit id."""
    failures: list[Failure] = field(default_factory=list)
    """Earlier layers first."""
    is_broken: bool = False
    """A model could not be built, so those after it were not tried."""

    def behind(self, window: Window) -> list[Delivery]:
        """The deliveries that a window's rows come from, in order."""
        units, tables, windows = set[str](), set[str](), [window]
        while windows:
            each = windows.pop()
            whole = set(each.whole) - tables
            tables |= whole
            found = {u.id for u in each.units} | {u.id for name in whole for u in self.tables[name].units}
            tables |= {name for name in each.sliced if self.tables[name].shape.key}
            windows += [self.windows[id] for id in found - units if id in self.windows]
            units |= found
        folded = {name for name in tables if self.tables[name].shape.key}
        return sorted(
            (
                each
                for each in self.deliveries.values()
                if each.state == "published"
                and (feed_table(each.feed) in folded or any(part.id in units for part in gated(each).parts))
            ),
            key=lambda each: each.order,
        )


class Stager:
    """Staging the same thing again costs no engine work, so verdicts can try many combinations."""

    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self._workspace = workspace
        self.feed_tables = FeedTables(workspace, plan)
        self._model_tables = ModelTables(workspace, plan)
        self._model_checks = ModelChecks(workspace, plan, self._model_tables)
        self._beside: dict[tuple[object, ...], Audit] = {}

    def stage(self, deliveries: Deliveries, frozen: Collection[str] = ()) -> Stage:
        stage, graph = Stage(deliveries), self._workspace.definitions.graph
        for feed in self._workspace.project.feeds:
            name = feed_table(feed)
            stage.tables[name] = self.feed_tables.table(feed, deliveries, name in frozen)
        staged, skipped = {}, set(frozen)
        for name, node in graph.nodes.items():
            if name in skipped:
                stage.tables[name] = self._model_tables.frozen(node).table
                continue
            staged[name] = self._model_tables.stage(node, stage.tables)
            stage.tables[name] = staged[name].table
            stage.windows |= staged[name].windows
            if staged[name].errors:
                skipped |= graph.downstream([name])
                stage.is_broken = True
        for name, model in staged.items():
            stage.failures += [Failure(result, window) for window, result in model.errors]
            if not model.errors:
                audits = self._model_checks.judge(graph.nodes[name], model, stage.tables, deliveries)
                stage.audits |= audits
                for id, audit in audits.items():
                    stage.failures += [
                        Failure(each, model.windows[id]) for each in audit.results if each.holds
                    ]
        return stage

    def doubt(self, failure: Failure) -> None:
        """If the check looks beyond its own unit, it may by now fail on the published one too: find out."""
        result, definitions = failure.result, self._workspace.definitions
        check = definitions.check_behind(result)
        if check and (checks.reads(check) or (check.drift and not definitions.is_against_published(result))):
            self._model_checks.doubted.add((result.table, result.partition))

    def beside(
        self, deliveries: Sequence[Delivery], tables: Mapping[str, Table]
    ) -> dict[str, tuple[CheckResult, ...]]:
        """The results, by delivery id, of the feeds' checks that read other tables."""
        keys, tasks = {}, {}
        for delivery in deliveries:
            if some := self._workspace.definitions.checks_beside(delivery.feed):
                read = tuple(tables[name] for name in self._workspace.definitions.tables_read_by(some))
                key = keys[delivery.id] = (
                    delivery.id,
                    delivery.gate_key,
                    gated(delivery).added,
                    *(each.version for each in read),
                )
                if key not in self._beside:
                    tasks[key] = AuditTask(batch_of(delivery), some, True, read)
        audits = self._workspace.map("checking against other tables", list(tasks.values()))
        self._beside |= dict(zip(tasks, map(self._workspace.track, audits), strict=True))
        return {id: self._beside[key].results for id, key in keys.items()}
