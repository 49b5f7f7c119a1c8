"""A delivery against its feed's history: drift checks and learned checks."""

from collections.abc import Sequence

from lakegate.checks import Baseline, judge_drift, learned, measure_key
from lakegate.models.tasks import AuditTask
from lakegate.pipeline.feed_tables import FeedTables
from lakegate.pipeline.row_gate import Gates, gated
from lakegate.pipeline.workspace import Workspace
from lakegate.project import Check, Feed, feed_table
from lakegate.units import CheckResult, Delivery, Findings, Measures, Shape, Table, Unit


def batch_of(delivery: Delivery) -> Table:
    """The rows that a feed's checks see: typed, and not yet de-duplicated."""
    output, name = gated(delivery), feed_table(delivery.feed)
    files = [part.file for part in output.parts] + ([output.dropped] if output.dropped else [])
    units = tuple(Unit(file.location, name, None, "rows", file, output.schema) for file in files)
    return Table(name, Shape(output.schema), units)


def as_seen(feed: Feed, delivery: Delivery, findings: Findings) -> learned.ProfiledBatch:
    output = gated(delivery)
    files = tuple(part.file for part in output.parts)
    profile, dated = findings.profile or {}, bool(feed.as_of)
    return learned.ProfiledBatch(
        delivery.name, delivery.as_of, profile, delivery.waived, files, output.schema, dated
    )


class Baselines:
    def __init__(self, workspace: Workspace, gates: Gates, feed_tables: FeedTables) -> None:
        self._workspace = workspace
        self._gates = gates
        self._feed_tables = feed_tables
        self._measured: dict[tuple[str, str], Measures] = {}
        self._learned: dict[tuple[object, ...], list[CheckResult]] = {}

    def results(self, delivery: Delivery, history: Sequence[Delivery]) -> list[CheckResult]:
        """`history` holds the published deliveries before it, oldest first."""
        measures = self._gates.findings(delivery).audit.measures
        feed = self._workspace.project.feeds[delivery.feed]
        drifts = [check for check in feed.named_checks if check.drift and measure_key(check) in measures]
        results = [
            judge_drift(check, measures, self._baselines(check, delivery, history)) for check in drifts
        ]
        return results + (self._learn(delivery, history) if feed.learn.level != "off" else [])

    def _baselines(self, check: Check, delivery: Delivery, history: Sequence[Delivery]) -> list[Baseline]:
        earlier = [each for each in reversed(history) if gated(each).accepted]
        found = [self._published(check, delivery)] if check.against == "published" else []
        found += [self._previous(check, each) for each in earlier[: 1 - len(found)]]
        # An approved jump may be a new level or a single spike; the next delivery may follow either.
        if earlier and check.name in earlier[0].waived:
            found += [self._previous(check, each) for each in earlier if check.name not in each.waived][:1]
        return found

    def _previous(self, check: Check, delivery: Delivery) -> Baseline:
        measures = self._gates.findings(delivery).audit.measures
        if measure_key(check) not in measures:  # The check is newer than that delivery.
            measures = self._measure(check, batch_of(delivery))
        return Baseline(delivery.name, measures)

    def _published(self, check: Check, delivery: Delivery) -> Baseline:
        table = self._feed_tables.standing(delivery.feed)
        if table.shape.partition_by:
            table = table.only([part.partition for part in gated(delivery).parts])
        feed = self._workspace.project.feeds[delivery.feed]
        where = "_valid_to IS NULL" if feed.mode == "scd2" else "true"
        measures = self._measure(check, table, where) if any(unit.file.rows for unit in table.units) else {}
        return Baseline("the published table", measures)

    def _measure(self, check: Check, table: Table, where: str = "true") -> Measures:
        key = (table.version, measure_key(check))
        if key not in self._measured:
            self._measured[key] = self._workspace.engine.run(
                AuditTask(table, (check,), True, (), where)
            ).measures
        return self._measured[key]

    def _learn(self, delivery: Delivery, history: Sequence[Delivery]) -> list[CheckResult]:
        if self._gates.findings(delivery).profile is None:
            return []
        recent = history[-learned.HISTORY :]
        key = (delivery.id, gated(delivery).added, *(each.id for each in recent))
        if key not in self._learned:
            feed = self._workspace.project.feeds[delivery.feed]
            self._gates.preload(recent)
            current, *seen = (as_seen(feed, each, self._gates.findings(each)) for each in (delivery, *recent))
            profiled = [each for each in seen if each.profile]
            self._learned[key] = learned.judge(feed, current, profiled, self._workspace.engine.session)
        return self._learned[key]
