"""A sender's figures over a span."""

from collections import Counter
from collections.abc import Sequence

from lakegate.catalog.track_record import BatchRecord, Span
from lakegate.lake.lateness import was_on_time
from lakegate.lake.results import Scorecard
from lakegate.project import Feed
from lakegate.units import Reason
from lakegate.units.wording import GateCode, RunCode

_CHECKS_WITH_MANY_CAUSES = ("readable", "schema", "type", "control")


def scorecard(feed: Feed, batches: Sequence[BatchRecord], span: Span) -> Scorecard:
    timings = Counter(was_on_time(feed, batch) for batch in batches)
    on_time, late = timings[True], timings[False]
    received = sum(batch.received for batch in batches)
    quarantined = sum(batch.quarantined for batch in batches)
    held_for = Counter(name for batch in batches for name in hold_reasons(batch))
    quarantined_for = Counter[str]()
    for batch in batches:
        quarantined_for.update(quarantine_reasons(batch))
    return Scorecard(
        since=span.since,
        until=span.until,
        deliveries=len(batches),
        on_time=on_time,
        late=late,
        on_time_share=on_time / (on_time + late) if on_time + late else None,
        held=sum(bool(batch.holds) for batch in batches),
        recalled=sum(batch.state == "recalled" for batch in batches),
        rows_received=received,
        rows_quarantined=quarantined,
        quarantined_share=quarantined / received if received else None,
        hold_reasons=dict(held_for.most_common()),
        quarantine_reasons=dict(quarantined_for.most_common()),
    )


def hold_reasons(batch: BatchRecord) -> list[str]:
    """Return each check that has held a batch, with the kind of cause where a check has many."""
    return list(dict.fromkeys(map(_hold_name, batch.holds)))


def quarantine_reasons(batch: BatchRecord) -> dict[str, int]:
    counts = Counter[str]()
    for reason, count in batch.quarantine_reasons:
        # Only a malformed record's sentence has figures of its own, such as its number of fields.
        counts["schema: malformed record" if reason.has(GateCode.MALFORMED_RECORD) else str(reason)] += count
    return dict(counts)


def _hold_name(reason: Reason) -> str:
    check, cause = reason.figures.get("check"), reason.figures.get("cause")
    if reason.code is RunCode.MODEL_CHECK_HOLDS:
        return f"{str(reason.figures['subject']).partition('@')[0]} {check}"
    if reason.code is not RunCode.CHECK_HOLDS:
        return _kind(reason)
    has_kind = check in _CHECKS_WITH_MANY_CAUSES and isinstance(cause, Reason)
    return f"{check}: {_kind(cause)}" if has_kind else str(check)  # type: ignore[arg-type]


def _kind(reason: Reason) -> str:
    """Name the cause that holds by its code and column. Counts of quarantined records hold nothing."""
    if reason.code is RunCode.SEVERAL:
        parts: tuple[Reason, ...] = reason.figures["reasons"]  # type: ignore[assignment]
        harmless = (GateCode.QUARANTINED_FOR, GateCode.VALUES_BLANKED)
        holding = (
            part
            for part in parts
            if part.code not in (GateCode.COLUMNS_ALIASED, GateCode.VALUES_REPAIRED)
            and not any(map(part.has, harmless))
        )
        return _kind(next(holding, parts[0]))
    if reason.code is RunCode.TEXT:
        return "other"
    return reason.code.name.lower().replace("_", " ") + (f" ({reason.column})" if reason.column else "")
