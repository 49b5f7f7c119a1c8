"""Each check's results over a run of batches or units."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from uuid import UUID

from lakegate.catalog import LakeState, recent
from lakegate.checks.learned.past import past_value
from lakegate.lake.refs import Target
from lakegate.lake.results import Measurement
from lakegate.project import Project, feed_table
from lakegate.units import PENDING, Batch, CheckResult

_LEARNED = "learned"


def measurements(project: Project, state: LakeState, target: Target, limit: int) -> tuple[Measurement, ...]:
    if isinstance(target, Batch):
        history = state.history(target.feed, target.sender, target, max(limit - 1, 0))
        return tuple(_of_batches(state, [*history, target]))
    if feed := project.feed_of(target.dataset):
        latest = sorted(
            recent.batches(state, feed, None, limit, 0), key=lambda batch: (batch.sender, batch.order)
        )
        by_sender = groupby(latest, key=lambda batch: batch.sender)
        return tuple(measurement for _, own in by_sender for measurement in _of_batches(state, list(own)))
    units = recent.units_to(state, target.dataset, target.partition, limit)
    audits = state.audits([unit.id for unit in units])
    return tuple(
        _measurement(unit.id, unit.partition or f"commit {unit.layer}", result)
        for unit in units
        for result in audits[unit.id].results
    )


def sender_measurements(state: LakeState, feed: str, sender: str, limit: int) -> tuple[Measurement, ...]:
    pending = (batch for batch in state.batches(feed, PENDING) if batch.sender == sender)
    batches = sorted([*state.history(feed, sender, None, limit), *pending], key=lambda batch: batch.order)
    return tuple(_of_batches(state, batches[max(len(batches) - limit, 0) :]))


def _of_batches(state: LakeState, batches: Sequence[Batch]) -> Iterator[Measurement]:
    """A learned check that any of them fails is measured for all, from their profiles."""
    audits = state.audits([batch.id for batch in batches])
    by_batch = [
        {result.name: result for result in audits[batch.id].results if result.table == feed_table(batch.feed)}
        for batch in batches
    ]
    failed = (name for results in by_batch for name, result in results.items() if result.is_bad)
    learned = dict.fromkeys(name for name in failed if name.startswith(f"{_LEARNED} "))
    profiles = (
        [findings.profile for findings in state.findings(batches)] if learned else [None] * len(batches)
    )
    for batch, results, profile in zip(batches, by_batch, profiles, strict=True):
        was_judged = _LEARNED in results and results[_LEARNED].status != "skipped"
        for name in learned:
            if name not in results and profile and (value := past_value(name, profile)) is not None:
                results[name] = CheckResult(name, "passed" if was_judged else "skipped", measured=value)
        yield from (_measurement(batch.id, batch.name, result, batch.sender) for result in results.values())


def _measurement(unit: str, label: str, result: CheckResult, sender: str = "") -> Measurement:
    outcome = (result.status, result.on_fail, result.waived)
    figures = (result.measured, result.low, result.high)
    return Measurement(result.name, UUID(unit), label, *outcome, *figures, sender or None)
