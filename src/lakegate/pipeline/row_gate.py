"""Sending deliveries through the row gate: new ones, and stored ones whose contract has changed."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from lakegate.gate import GateTask
from lakegate.models.partitions import partition_name
from lakegate.pipeline.definitions import as_of_sql
from lakegate.pipeline.workspace import Workspace
from lakegate.project import Feed
from lakegate.units import CheckResult, Delivery, Findings, GateResult, Schema, digest


def resend_rule(feed: Feed) -> str:
    """What new bytes under a known name do: `replaces`, `follows`, or `asks` unless they only extend it."""
    return feed.resend or ("replaces" if feed.as_of else "asks" if feed.mode == "append" else "follows")


def gated(delivery: Delivery) -> GateResult:
    return delivery.gated or GateResult()


def with_partition_names(feed: Feed, output: GateResult) -> GateResult:
    kind = dict(output.schema).get(feed.partition_by or "", "")
    parts = tuple(replace(part, partition=partition_name(part.partition, kind)) for part in output.parts)
    return replace(
        output, parts=parts, named=tuple(partition_name(each, kind) or each for each in output.named)
    )


class Gates:
    """Remembers what the row gate found, so no delivery passes through it twice in one call."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._findings: dict[tuple[str, str, Schema], Findings] = {}
        self._fresh: set[tuple[str, str, Schema]] = set()
        self._pinned: dict[tuple[str, str, Schema], Delivery] = {}

    def bring_up_to_date(self, name: str, deliveries: Sequence[Delivery]) -> list[Delivery]:
        """Of one feed's deliveries, in order of arrival, those that had to be gated, as they now are."""
        feed, rows_key = (
            self._workspace.project.feeds[name],
            self._workspace.definitions.layouts[name].rows_key,
        )
        # A published verdict stands, so only a change to its rows sends a published delivery round again.
        has_rows = [
            d for d in deliveries if d.state == "published" or (d.state == "recalled" and not d.closed)
        ]
        due = [each for each in has_rows if not each.gate_key.startswith(rows_key)]
        due += _placed(feed, deliveries)
        if not due:
            return []
        settings = feed.non_default_settings("checks", "max_quarantine", "on_repair", "allow_empty", "learn")
        checks_key = digest(settings, self._workspace.project.settings.limits.non_default_settings())
        times = self._times(feed, due)
        stale = []
        for delivery in due:
            as_of = times.get(delivery.name) or delivery.place
            key = f"{rows_key}/{digest(checks_key, as_of, delivery.place)}"
            if key != delivery.gate_key:
                stale.append(replace(delivery, as_of=as_of, gate_key=key, judged_on=""))
        tasks = [self._task(d, gated(d).added if d.state == "published" else ()) for d in stale]
        outputs = self._workspace.map(f"gating {name}", tasks)
        return [
            self._remember(delivery, *(output if times.get(delivery.name, True) else _undated(feed, *output)))
            for delivery, output in zip(stale, outputs, strict=True)
        ]

    def conforming(self, delivery: Delivery, types: dict[str, str]) -> Delivery:
        """The delivery with its undeclared columns in the types that its table has already given them."""
        added = gated(delivery).added
        wanted = tuple((name, types.get(name, kind)) for name, kind in added)
        if wanted == added:
            return delivery
        key = (delivery.id, delivery.gate_key, wanted)
        if key not in self._pinned:
            self._pinned[key] = self._remember(
                delivery, *self._workspace.engine.run(self._task(delivery, wanted))
            )
        return replace(delivery, gated=self._pinned[key].gated)

    def findings(self, delivery: Delivery) -> Findings:
        self.preload([delivery])
        return self._findings[_key(delivery)]

    def preload(self, deliveries: Collection[Delivery]) -> None:
        if missing := [each for each in deliveries if _key(each) not in self._findings]:
            with self._workspace.catalog.read() as snapshot:
                stored = snapshot.findings([each.id for each in missing])
            self._findings |= {_key(each): stored.get(each.id, Findings()) for each in missing}

    def is_fresh(self, delivery: Delivery) -> bool:
        """Whether its findings are not yet in the catalog."""
        return _key(delivery) in self._fresh

    def _task(self, delivery: Delivery, pinned: Schema) -> GateTask:
        project = self._workspace.project
        feed = project.feeds[delivery.feed]
        pinned = tuple(
            each for each in pinned if each[0] not in feed.columns and feed.new_columns != "ignore"
        )
        limits = project.settings.limits
        return GateTask(delivery.feed, feed, delivery.stored, delivery.name, delivery.as_of, limits, pinned)

    def _remember(self, delivery: Delivery, output: GateResult, findings: Findings) -> Delivery:
        feed = self._workspace.project.feeds[delivery.feed]
        delivery = replace(delivery, gated=with_partition_names(feed, output))
        self._findings[_key(delivery)] = findings
        self._fresh.add(_key(delivery))
        self._workspace.written += output.files
        self._workspace.track(findings.audit)
        return delivery

    def _times(self, feed: Feed, deliveries: Sequence[Delivery]) -> dict[str, datetime | None]:
        if not feed.as_of:
            return {}
        with self._workspace.engine.session() as session:
            query = f"SELECT _file, {as_of_sql(feed)} FROM unnest(?::VARCHAR[]) AS names(_file)"
            rows = session.rows(query, [[delivery.name for delivery in deliveries]])
        return {name: time.replace(tzinfo=UTC) if isinstance(time, datetime) else None for name, time in rows}


def _key(delivery: Delivery) -> tuple[str, str, Schema]:
    return (delivery.id, delivery.gate_key, gated(delivery).added)


def _placed(feed: Feed, deliveries: Sequence[Delivery]) -> list[Delivery]:
    """The pending deliveries, each resend in the place of the delivery that it would replace."""
    takes_place = resend_rule(feed) != "follows"
    last_place: dict[str, datetime] = {}
    pending = []
    for delivery in deliveries:
        if delivery.is_pending:
            if not delivery.corrects:
                earlier = last_place.get(delivery.name) if takes_place else None
                delivery = replace(delivery, place=earlier or delivery.arrived)
            pending.append(delivery)
        last_place[delivery.name] = delivery.place
    return pending


def _undated(feed: Feed, output: GateResult, findings: Findings) -> tuple[GateResult, Findings]:
    message = f"`{feed.as_of}` gives no time for this file's name; rename the file, or mend `as_of`"
    results = (CheckResult("as_of", "failed", reason=message, waivable=False), *findings.audit.results)
    return replace(output, named=()), replace(findings, audit=replace(findings.audit, results=results))
