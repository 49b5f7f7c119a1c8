"""A drill, start to end."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache

from lakegate.catalog import arrivals
from lakegate.drill import scores
from lakegate.drill.copies import Copy
from lakegate.drill.faults import DEFAULT_FAULTS, FAULTS, IN_TRANSIT
from lakegate.drill.formats import write_copy
from lakegate.drill.notices import GRAVEST_FIRST, RAW, lags, noticed
from lakegate.drill.results import Drill, Size, Trial
from lakegate.drill.specimen import open_specimen
from lakegate.drill.suggestions import Miss, suggest
from lakegate.drill.targets import NotApplicable, Target, check_pins
from lakegate.engine import Session
from lakegate.engine.compare import count_rows, has_changed
from lakegate.errors import UsageError, did_you_mean
from lakegate.pipeline.adoption import adopt
from lakegate.pipeline.attempt import Attempt, try_publishing
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.row_gate import gate_pending, gate_rows, is_unjudgeable
from lakegate.pipeline.task_cache import TaskCache
from lakegate.project import Feed, feed_table
from lakegate.project.learn import PinnedFault
from lakegate.readers import Request
from lakegate.units import Batch, DataFile, new_id


def run_drill(
    plan: Plan, feed: str, sender: str | None = None, faults: Sequence[str] = (), share: float | None = None
) -> Drill:
    """The plan must be in scratch space. Its definitions need not have been run yet."""
    pins = _pins(plan.project.feeds[feed], faults, share)
    with plan.engine.session() as session:
        drill = _FeedDrill(
            replace(plan, tasks=TaskCache(plan.engine)), session, feed, sender
        )  # Only faults count as progress.
        tried = list(plan.tasks.reported(f"drilling {feed}", map(drill.try_fault, pins), len(pins)))
        tables = drill.sizes()
        suggestions = iter(
            suggest(plan, session, drill.history, drill.unharmed, [miss for _, miss in tried if miss])
        )
    trials = tuple(replace(trial, suggestion=next(suggestions)) if miss else trial for trial, miss in tried)
    layers = plan.project.settings.layers
    stacks, setups = scores.stacks(trials, tables, layers), scores.setups(trials, layers[-1])
    return Drill(feed, drill.history[-1].name, trials, tables, stacks, setups)


def _pins(feed: Feed, faults: Sequence[str], share: float | None) -> list[PinnedFault]:
    """Return the faults asked for, or else the feed's own list, or else the default one."""
    for name in set(faults) - FAULTS.keys():
        raise UsageError(
            f"There is no fault `{name}`.{did_you_mean(name, FAULTS)} The faults: {', '.join(FAULTS)}."
        )
    if share is not None and not 0 < share <= 1:
        raise UsageError("The share of rows must be above 0% and at most 100%.")
    asked = [PinnedFault.model_validate({"fault": name}) for name in faults]
    pins = asked or feed.drill or [PinnedFault(fault=fault) for fault in DEFAULT_FAULTS]
    return [
        pin if pin.share or pin.fault == "missing_partition" else pin.model_copy(update={"share": share})
        for pin in pins
    ]


def send_copy(plan: Plan, original: Batch, copy: DataFile, sidecar: DataFile | None = None) -> Attempt:
    """Send a copy through the pipeline in its original's place, with nothing held back."""
    arrived = (arrivals.last_arrival(plan.state) or original.arrived) + timedelta(microseconds=1)
    batch = Batch(
        new_id(),
        original.feed,
        original.name,
        original.file_name,
        copy,
        arrived,
        original.position,
        original.as_of,
    )
    batch = replace(
        batch, sender=original.sender, set_key=original.set_key, corrects=original.id, sidecar=sidecar
    )
    plan = gate_pending(plan, batch.feed, [batch])
    return try_publishing(plan, plan.by_id([batch.id]), enforce=False)


def _history(plan: Plan, feed: str, sender: str | None) -> list[Batch]:
    """Return the published batches with rows of one sender: by default, whoever sent the latest."""
    batches = [batch for batch in plan.published_batches(feed) if batch.gate_result.accepted]
    if not batches:
        raise UsageError(
            f"The feed {feed} has no published rows to copy. Publish a delivery with `lakegate run`."
        )
    sender = batches[-1].sender if sender is None else sender
    # Of a set's parts, the last stands for all.
    history = {batch.lead_or_id: batch for batch in batches if batch.sender == sender}
    if not history:
        hint = did_you_mean(sender, {batch.sender for batch in batches})
        raise UsageError(f"The feed {feed} has no published rows from a sender `{sender}`.{hint}")
    return list(history.values())


class _FeedDrill:
    """A feed's latest batch, and what an unharmed copy of it meets."""

    def __init__(self, plan: Plan, session: Session, feed: str, sender: str | None) -> None:
        graph, downstream = plan.definitions.graph, plan.definitions.graph.downstream([feed_table(feed)])
        models = [node for node in graph.nodes.values() if node.name in downstream]
        self._tables = [feed_table(feed), *(node.name for node in models)]
        needed = graph.upstream(self._tables)
        plan = replace(adopt(plan), frozen=frozenset(graph.tables.values()) - needed)
        self._plan = plan = gate_rows(
            plan, [name for name in plan.project.feeds if feed_table(name) in needed]
        )
        self._session = session
        self._name = feed
        self.history = _history(plan, feed, sender)
        self._feed = plan.project.feeds[feed].for_sender(self.history[-1].sender)
        self._specimen = open_specimen(plan, self.history[-1])
        check_pins(session, plan.project, self._specimen)
        self._previous = cache(lambda: open_specimen(plan, self.history[-2]) if self.history[1:] else None)

        self._lags = lags(graph, self._tables)
        self._served = [table for table in self._tables if not any(table in node.inputs for node in models)]
        words = {word for node in models for word in re.findall(r"\w+", node.model.source.lower())}
        self._in_models = frozenset(column for column in self._specimen.columns if column.lower() in words)

        # Written as the faulty copies are, so that nothing the writing changes is credited to a check.
        try:
            self.unharmed = self._send(Copy.of(self._specimen))
        except NotApplicable as reason:
            raise UsageError(f"{self._specimen.batch.ref} cannot be copied for a drill: {reason}.") from None
        findings = self.unharmed.plan.findings(self.unharmed.admitted[0])
        if is_unjudgeable(findings):
            raise UsageError(
                f"A file like {self._specimen.batch.ref} would now be held even with no fault: "
                f"{findings.audit.holding[0].message}. Publish one that passes, and drill again."
            )
        if self.unharmed.is_broken:
            cause = next(
                failure.result for failure in self.unharmed.failed_models if not failure.result.waivable
            )
            raise UsageError(
                f"{cause.subject} cannot be built even with no fault: {cause.message}. Mend it first."
            )

    def try_fault(self, pin: PinnedFault) -> tuple[Trial, Miss | None]:
        target = Target(self._session, self._feed, self._specimen, pin, self._in_models, self._previous)
        batch, is_in_transit = self._specimen.batch, pin.fault in IN_TRANSIT
        try:
            copy = FAULTS[pin.fault](target)
            attempt = self._send(copy, batch.sidecar if is_in_transit else None)
        except NotApplicable as reason:
            return Trial(pin.fault, "not_applicable", str(reason)), None
        before, after = self.unharmed.tables, attempt.tables
        is_changed = attempt.is_broken or any(
            has_changed(self._session, before[name].whole, after[name].whole) for name in self._served
        )
        trial = Trial(
            pin.fault,
            "missed",
            copy.description,
            rows=self._rows(attempt),
            served="changed" if is_changed else "same",
        )
        ignored = batch.waived if is_in_transit else (*batch.waived, "control")
        notices = noticed(attempt, self.unharmed, ignored, self._lags)
        if not notices:
            return trial, Miss(pin.fault, copy.column, attempt)
        first, gravest = notices[0], min((notice.outcome for notice in notices), key=GRAVEST_FIRST.index)
        trial = replace(
            trial, outcome=gravest, layer=first.layer, check=first.check, lag=first.lag, notices=notices
        )
        return replace(trial, fired=tuple(dict.fromkeys(notice.check for notice in notices))), None

    def sizes(self) -> dict[str, Size]:
        batches = self._plan.by_id([batch.id for batch in self._plan.state.batches(self._name)])
        received = sum(batch.gate_result.received for batch in batches)
        sizes = {f"{RAW}.{self._name}": Size(received, received * len(self._specimen.fields))}
        for name, rows in self._table_rows(self.unharmed).items():
            sizes[name] = Size(rows, rows * len(self.unharmed.tables[name].shape.schema))
        return sizes

    def _send(self, copy: Copy, sidecar: DataFile | None = None) -> Attempt:
        request = Request(self._feed.read, self._plan.project.settings.limits)
        file = write_copy(self._session, self._specimen, copy, request)
        attempt = send_copy(self._plan, self._specimen.batch, file, sidecar)
        self._session.storage.discard([file])
        return attempt

    def _rows(self, attempt: Attempt) -> dict[str, int]:
        result = attempt.admitted[0].gate_result
        received = {f"{RAW}.{self._name}": result.received, f"quarantine.{self._name}": result.quarantined}
        return received | self._table_rows(attempt)

    def _table_rows(self, attempt: Attempt) -> dict[str, int]:
        return {name: count_rows(self._session, attempt.tables[name].whole) for name in self._tables}
