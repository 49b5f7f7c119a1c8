"""Describing what the catalog holds, in the public API's values."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any
from uuid import UUID

from lakegate.catalog import LakeState, arrivals, lineage, records
from lakegate.catalog.records import UnitRecord
from lakegate.lake.explained import explained, reason_behind
from lakegate.lake.results import CheckReport, DataUnit, DeliveryReport, FaultReport
from lakegate.storage import Storage
from lakegate.units import PENDING, Audit, Batch, CheckResult, InboxFault, Reason, TableState, Tally
from lakegate.units.deliveries import RULES
from lakegate.units.wording import CheckCode, GateCode, RunCode

_AGREEMENT = 0.25
"""How far apart two holds may measure and still be one level shift."""


def check_report(result: CheckResult) -> CheckReport:
    facts = {name: getattr(result, name) for name in CheckReport.__dataclass_fields__ if name != "has_rows"}
    report = CheckReport(**facts, has_rows=result.evidence is not None)
    return explained(report, {report.message: result.reason})


def after_status(check: CheckReport) -> str:
    """Return a check's message as it reads after its status, which a skipped check's would repeat."""
    reason = reason_behind(check, check.message)
    return str(reason.figures["cause"]) if reason.code is CheckCode.CHECK_SKIPPED else check.message


def header_repairs(delivery: DeliveryReport) -> dict[str, Reason]:
    """Return, by sentence, the repairs to its header. They touch every record, but count for none."""
    reasons = {repair: reason_behind(delivery, repair) for repair in delivery.repairs}
    of_headers = (GateCode.READ_BY_ALIAS, GateCode.HEADERS_RESPELLED)
    return {repair: reason for repair, reason in reasons.items() if reason.code in of_headers}


def lacks_files(delivery: DeliveryReport) -> bool:
    """Whether a delivery waits for its sidecar or the rest of its set. Approving goes on without them."""
    code = reason_behind(delivery, delivery.reason).code if delivery.reason else None
    return code in (RunCode.SET_INCOMPLETE, RunCode.SIDECAR_MISSING)


def is_waivable(delivery: DeliveryReport) -> bool:
    """Whether an approval can waive every failure that holds it."""
    return all(check.waivable for check in delivery.checks if check.holds)


def can_approve(delivery: DeliveryReport) -> bool:
    """Whether it is pending, has not been resent, and has something that an approval would waive."""
    if delivery.state not in PENDING or delivery.resent_as:
        return False
    return lacks_files(delivery) or (any(check.holds for check in delivery.checks) and is_waivable(delivery))


def check_reports(results: Iterable[CheckResult]) -> tuple[CheckReport, ...]:
    return tuple(map(check_report, results))


def fault_report(fault: InboxFault, since: datetime | None = None) -> FaultReport:
    return FaultReport(fault.feed, fault.sender or None, fault.path, fault.cause, since)


def refusal_reports(table_states: Mapping[str, TableState]) -> tuple[CheckReport, ...]:
    return check_reports(
        result for _, table_state in sorted(table_states.items()) for result in table_state.refusals
    )


def frozen_tables(table_states: Mapping[str, TableState]) -> tuple[str, ...]:
    return tuple(sorted(name for name, table_state in table_states.items() if table_state.is_frozen))


def data_units(
    state: LakeState, found: Sequence[UnitRecord], edges: set[lineage.Edge] | None = None
) -> tuple[DataUnit, ...]:
    """Their sources are all that are on record, unless `edges` gives them."""
    if edges is None:
        edges = lineage.sources(state, [record.unit.id for record in found])
    sources: dict[str, list[UUID]] = {}
    for unit, source in sorted(edges):
        sources.setdefault(unit, []).append(UUID(source))
    return tuple(_data_unit(state.storage, record, sources.get(record.unit.id, ())) for record in found)


def _data_unit(storage: Storage, record: UnitRecord, sources: Iterable[UUID]) -> DataUnit:
    unit = record.unit
    has_rows = unit.kind not in ("bytes", "file")
    file = unit.file.stored if has_rows else unit.file  # Packed rows have no bytes of their own.
    ref = unit.ref if has_rows else f"{unit.dataset}/{unit.partition}"
    if record.batch_name is not None:
        ref = f"{unit.dataset.removeprefix('raw.')}/{record.batch_name}"
    return DataUnit(
        id=UUID(unit.id),
        ref=ref,
        dataset=unit.dataset,
        dataset_id=UUID(record.dataset_id),
        partition=unit.partition,
        publisher=record.attribution.publisher,
        published_time=record.published_time,
        locations=() if record.is_gone else tuple(storage.locations(unit.file)),
        schema=unit.schema if has_rows else None,
        rows=unit.file.rows if has_rows else None,
        size=file.size,
        sha256=file.sha256,
        sources=tuple(sources),
        labels=record.attribution.labels,
        is_current=record.is_current,
        is_recalled=record.recall_time is not None,
        recall_time=record.recall_time,
        is_dirty=unit.is_dirty,
    )


def delivery_reports(
    state: LakeState, batches: Sequence[Batch], new_audits: Mapping[str, Audit] | None = None
) -> tuple[DeliveryReport, ...]:
    """`new_audits` are newer than the state, or were never committed."""
    ids = [batch.id for batch in batches]
    audits = {**state.audits(set(ids) - set(new_audits or ())), **(new_audits or {})}
    publishers = records.publishers(state, ids)
    latest = {
        id
        for feed in {batch.feed for batch in batches}
        for _, id in arrivals.last_received(
            state, feed, {batch.name for batch in batches if batch.feed == feed}
        ).values()
    }
    resends = _pending_resends(state, [batch for batch in batches if batch.id not in latest])
    shifts = _level_shifts(state, [batch for batch in batches if batch.id not in resends], audits)
    reports = []
    for batch, findings in zip(batches, state.findings(batches, with_details=False), strict=True):
        report = DeliveryReport(
            id=UUID(batch.id),
            ref=batch.ref if batch.id in latest or batch.id not in publishers else batch.id[:8],
            feed=batch.feed,
            file=batch.file_name,
            state=batch.state,
            reason=str(batch.reason) if batch.reason else None,
            publisher=publishers.get(batch.id, ""),
            arrived=batch.arrived,
            as_of=batch.as_of,
            commit=batch.commit,
            rows_received=batch.gate_result.received,
            rows_accepted=batch.gate_result.accepted,
            rows_quarantined=batch.gate_result.quarantined,
            rows_repaired=batch.gate_result.repaired,
            rows_erased=batch.gate_result.rewritten.records if batch.gate_result.rewritten else 0,
            partitions=batch.gate_result.named,
            repairs=_by_sentence(findings.repairs),
            quarantine_reasons=_by_sentence(findings.reasons),
            detected=_settings(findings.detected),
            checks=check_reports(audits[batch.id].results),
            shift_of=UUID(shifts[batch.id]) if batch.id in shifts else None,
            sender=batch.sender or None,
            name=batch.name,
            amendments=tuple(UUID(amendment.id) for amendment in batch.gate_result.amendments),
            resent_as=UUID(resends[batch.id]) if batch.id in resends else None,
        )
        reasons = [*(repair for repair, _ in findings.repairs), *filter(None, [batch.reason])]
        reports.append(explained(report, {str(reason): reason for reason in reasons}))
    return tuple(reports)


def _pending_resends(state: LakeState, batches: Sequence[Batch]) -> dict[str, str]:
    """Return, for each standing batch that a pending one would replace, the id of the latest such."""
    standing = [batch for batch in batches if batch.state in (*PENDING, "published", "recalled")]
    latest = {batch.slot: batch for batch in state.pending()} if standing else {}
    return {
        batch.id: resend.id
        for batch in standing
        if (resend := latest.get(batch.slot)) and resend.arrived > batch.arrived
    }


def _level_shifts(state: LakeState, batches: Sequence[Batch], audits: Mapping[str, Audit]) -> dict[str, str]:
    """Return, for each hold that agrees with the one before it, the id of the first of that run."""
    held = sorted(
        (batch for batch in batches if batch.state == "held"),
        key=lambda batch: (batch.feed, batch.sender, batch.order),
    )
    first: dict[str, str] = {}
    for earlier, later in pairwise(held):
        is_one_history = (earlier.feed, earlier.sender) == (later.feed, later.sender)
        agree = is_one_history and _agree(audits[earlier.id], audits[later.id])
        if agree and not records.is_published_between(state, earlier, later):
            first[later.id] = first.get(earlier.id, earlier.id)
    return first


def _by_sentence(tally: Tally) -> dict[str, int]:
    """Two reasons can read alike, as when a check is named `duplicate`; their counts are added."""
    counts: dict[str, int] = {}
    for reason, count in tally:
        counts[str(reason)] = counts.get(str(reason), 0) + count
    return counts


def _agree(one: Audit, other: Audit) -> bool:
    """Whether both are held only by comparisons with history, and measure alike on one of those."""
    left, right = (
        {(result.table, result.name): result for result in audit.holding} for audit in (one, other)
    )
    if any(result.baseline is None for result in (*left.values(), *right.values())):
        return False
    return any(_is_near(left[key].measured, right[key].measured) for key in left.keys() & right.keys())


def _is_near(a: float | None, b: float | None) -> bool:
    return a is not None and b is not None and abs(a - b) <= _AGREEMENT * max(abs(a), abs(b))


def _settings(detected: Mapping[str, Any]) -> dict[str, Any]:
    """Return what was detected, without the edition of the rules, which is no setting of the file."""
    return {
        topic: _settings(choice) if isinstance(choice, dict) else choice
        for topic, choice in detected.items()
        if not (topic == RULES and isinstance(choice, int))
    }
