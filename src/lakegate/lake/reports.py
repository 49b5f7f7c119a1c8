"""Describing what the catalog holds, in the public API's values."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from uuid import UUID

from lakegate.catalog import Snapshot, lineage, records
from lakegate.catalog.records import UnitRecord
from lakegate.lake.results import CheckReport, DataUnit, DeliveryReport, HoleReport
from lakegate.storage import Storage
from lakegate.units import Audit, Changes, CheckResult, Delivery, Findings, GateResult, TableState

_AGREEMENT = 0.25
"""How far apart two holds may measure and still be one level shift."""


def check_report(result: CheckResult) -> CheckReport:
    own = {"holds": result.holds, "has_rows": result.evidence is not None}
    shared = {name: getattr(result, name) for name in CheckReport.__dataclass_fields__ if name not in own}
    return CheckReport(**own, **shared)  # type: ignore[arg-type]


def check_reports(results: Iterable[CheckResult]) -> tuple[CheckReport, ...]:
    return tuple(map(check_report, results))


def hole_reports(standings: Mapping[str, TableState]) -> tuple[HoleReport, ...]:
    return tuple(
        HoleReport(table, partition, hole.cause, hole.ref)
        for table, standing in sorted(standings.items())
        for partition, hole in sorted(standing.holes.items())
    )


def refusal_reports(standings: Mapping[str, TableState]) -> tuple[CheckReport, ...]:
    return check_reports(result for _, standing in sorted(standings.items()) for result in standing.refusals)


def data_units(
    snapshot: Snapshot, storage: Storage, found: Sequence[UnitRecord], edges: set[lineage.Edge] | None = None
) -> tuple[DataUnit, ...]:
    """Their sources are all that are on record, unless `edges` gives them."""
    if edges is None:
        edges = lineage.sources(snapshot, [record.unit.id for record in found])
    sources: dict[str, list[UUID]] = {}
    for unit, source in sorted(edges):
        sources.setdefault(unit, []).append(UUID(source))
    return tuple(data_unit(storage, record, sources.get(record.unit.id, ())) for record in found)


def data_unit(storage: Storage, record: UnitRecord, sources: Iterable[UUID]) -> DataUnit:
    unit = record.unit
    has_rows = unit.kind not in ("bytes", "file")
    if record.delivery_name is not None:
        ref = f"{unit.dataset.removeprefix('raw.')}/{record.delivery_name}"
    else:
        ref = (
            unit.dataset
            if unit.partition is None
            else f"{unit.dataset}{'@' if has_rows else '/'}{unit.partition}"
        )
    return DataUnit(
        id=UUID(unit.id),
        ref=ref,
        dataset=unit.dataset,
        dataset_id=UUID(record.dataset_id),
        partition=unit.partition,
        publisher=record.credit.publisher,
        published_time=record.published_time,
        locations=() if record.is_collected else tuple(storage.locations(unit.file)),
        schema=unit.schema if has_rows else None,
        rows=unit.file.rows if has_rows else None,
        size=unit.file.size,
        sha256=unit.file.sha256,
        sources=tuple(sources),
        labels=record.credit.labels,
        is_current=record.is_current,
        is_recalled=record.recall_time is not None,
        recall_time=record.recall_time,
        is_dirty=unit.is_dirty,
    )


def delivery_reports(
    snapshot: Snapshot, deliveries: Sequence[Delivery], changes: Changes | None = None
) -> tuple[DeliveryReport, ...]:
    """`changes` holds what is newer than the snapshot, or was never committed."""
    findings, audits = (dict(changes.findings), dict(changes.audits)) if changes else ({}, {})
    findings |= snapshot.findings([each.id for each in deliveries if each.id not in findings])
    audits |= snapshot.audits([each.id for each in deliveries if each.id not in audits])
    publishers = records.publishers(snapshot, [each.id for each in deliveries])
    latest = {
        (feed, name): id
        for feed in {each.feed for each in deliveries}
        for name, (_, id) in snapshot.last_received(
            feed, [d.name for d in deliveries if d.feed == feed]
        ).items()
    }
    shifts = _level_shifts(snapshot, deliveries, audits)
    reports = []
    for each in deliveries:
        output, found = each.gated or GateResult(), findings.get(each.id, Findings())
        is_recorded = each.id in publishers
        is_latest = not is_recorded or latest[each.feed, each.name] == each.id
        reports.append(
            DeliveryReport(
                id=UUID(each.id),
                ref=each.ref if is_latest else each.id[:8],
                feed=each.feed,
                file=each.name,
                state=each.state,
                reason=each.reason,
                publisher=publishers.get(each.id, ""),
                arrived=each.arrived,
                as_of=each.as_of,
                commit=each.commit,
                rows_received=output.received,
                rows_accepted=output.accepted,
                rows_quarantined=output.quarantined,
                rows_repaired=output.repaired,
                partitions=output.named,
                repairs={reason.worded(): count for reason, count in found.repairs},
                quarantine_reasons={reason.worded(): count for reason, count in found.reasons},
                detected=found.detected,
                checks=check_reports(audits[each.id].results),
                shift_of=UUID(shifts[each.id]) if each.id in shifts else None,
            )
        )
    return tuple(reports)


def _level_shifts(
    snapshot: Snapshot, deliveries: Sequence[Delivery], audits: Mapping[str, Audit]
) -> dict[str, str]:
    held = sorted(
        (each for each in deliveries if each.state == "held"), key=lambda each: (each.feed, each.order)
    )
    first: dict[str, str] = {}
    for earlier, later in pairwise(held):
        agree = earlier.feed == later.feed and _agree(audits[earlier.id], audits[later.id])
        if agree and not records.is_published_between(snapshot, earlier, later):
            first[later.id] = first.get(earlier.id, earlier.id)
    return first


def _agree(one: Audit, other: Audit) -> bool:
    """Both are held only by comparisons with history, and on one of those they measure alike."""
    left, right = ({(r.table, r.name): r for r in audit.results if r.holds} for audit in (one, other))
    if any(result.baseline is None for result in (*left.values(), *right.values())):
        return False
    return any(_is_near(left[key].measured, right[key].measured) for key in left.keys() & right.keys())


def _is_near(a: float | None, b: float | None) -> bool:
    return a is not None and b is not None and abs(a - b) <= _AGREEMENT * max(abs(a), abs(b))
