"""Each check's results over a run of deliveries or units."""

from collections.abc import Iterator, Sequence
from uuid import UUID

from lakegate.catalog import Snapshot, recent
from lakegate.checks.learned.past import past_value
from lakegate.lake.refs import Target
from lakegate.lake.results import Measurement
from lakegate.lake.tables import feed_of
from lakegate.project import Project, feed_table
from lakegate.units import CheckResult, Delivery

_LEARNED = "learned"


def measurements(project: Project, snapshot: Snapshot, target: Target, limit: int) -> tuple[Measurement, ...]:
    if isinstance(target, Delivery):
        history = recent.published(snapshot, target.feed, max(limit - 1, 0), before=target)
        return tuple(_of_deliveries(snapshot, [*history, target]))
    if feed := feed_of(project, target.dataset):
        latest = recent.deliveries(snapshot, feed, None, limit, 0)
        return tuple(_of_deliveries(snapshot, sorted(latest, key=lambda each: each.order)))
    units = recent.units_to(snapshot, target.dataset, target.partition, limit)
    audits = snapshot.audits([unit.id for unit in units])
    return tuple(
        _measurement(unit.id, unit.partition or f"commit {unit.commit}", result)
        for unit in units
        for result in audits[unit.id].results
    )


def _of_deliveries(snapshot: Snapshot, deliveries: Sequence[Delivery]) -> Iterator[Measurement]:
    """A learned check that any of them fails is measured for all, from their profiles."""
    audits = snapshot.audits([each.id for each in deliveries])
    results = {
        each.id: {r.name: r for r in audits[each.id].results if r.table == feed_table(each.feed)}
        for each in deliveries
    }
    failed = (name for own in results.values() for name, result in own.items() if result.is_bad)
    learned = dict.fromkeys(name for name in failed if name.startswith(f"{_LEARNED} "))
    findings = snapshot.findings(list(results) if learned else [])
    for each in deliveries:
        own, profile = results[each.id], findings[each.id].profile if each.id in findings else None
        was_judged = _LEARNED in own and own[_LEARNED].status != "skipped"
        for name in learned:
            if name not in own and profile and (value := past_value(name, profile)) is not None:
                own[name] = CheckResult(name, "passed" if was_judged else "skipped", measured=value)
        yield from (_measurement(each.id, each.name, result) for result in own.values())


def _measurement(unit: str, label: str, result: CheckResult) -> Measurement:
    outcome = (result.status, result.on_fail, result.waived)
    return Measurement(result.name, UUID(unit), label, *outcome, result.measured, result.low, result.high)
