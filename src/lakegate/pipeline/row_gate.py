"""Sending batches through the row gate: new ones, and stored ones whose contract has changed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from itertools import chain

from lakegate.gate import GateTask, Part
from lakegate.models.partitions import partition_name
from lakegate.pipeline.decryption import fails_pgp, is_pgp_failure
from lakegate.pipeline.definitions import as_of_sql
from lakegate.pipeline.plan import Plan, grouped
from lakegate.pipeline.resends import positioned
from lakegate.project import Feed, feed_table
from lakegate.units import Batch, CheckResult, Findings, GateResult, Reason, Schema, digest
from lakegate.units.wording import RunCode

GATE_SETTINGS = ("checks", "max_quarantine", "on_repair", "allow_empty", "learn")
"""Those of a feed's settings that change what the row gate finds, but not the rows that it gives."""
_UNJUDGEABLE = ("readable", "as_of")
_STALE = "/stale"


def gate_rows(plan: Plan, feeds: Iterable[str] | None = None) -> Plan:
    """Return the plan with the batches of these feeds, or of all, gated under their present contracts."""
    plan = replace(plan, decided=plan.batches)
    for feed in plan.project.feeds if feeds is None else feeds:
        plan = plan.with_batches(_gate_stale(plan, feed, outdated(plan, feed)))
        plan = gate_pending(plan, feed, positioned(plan, feed))
    return plan


def gate_pending(plan: Plan, feed: str, pending: Sequence[Batch]) -> Plan:
    """Return the plan with these batches gated, each together with the other parts of its set."""
    batches, published = [], {}
    for members in grouped(pending, lambda batch: batch.set_or_id).values():
        parts = _joined(plan, members)
        batches += parts
        published[parts[0].lead or ""] = tuple(part for part in parts if not part.is_pending)
    joined = replace(
        plan.with_batches(batch for batch in batches if batch.is_pending),
        rejoined={**plan.rejoined, **published},
    )
    gated = _gate_stale(joined, feed, batches)
    rejoined = grouped((batch for batch in gated if not batch.is_pending), lambda batch: batch.lead or "")
    return replace(
        joined.with_batches(batch for batch in gated if batch.is_pending),
        rejoined={**plan.rejoined, **{lead: tuple(parts) for lead, parts in rejoined.items()}},
    )


def _joined(plan: Plan, pending: Sequence[Batch]) -> list[Batch]:
    """Return one set's pending parts of a feed and the published ones that stay, all in one position."""
    first, names = pending[0], {batch.name for batch in pending}
    staying = [
        member
        for member in plan.members(first)
        if member.state == "published" and member.feed == first.feed and member.name not in names
    ]
    if first.id in plan.incomplete or len(pending) + len(staying) == 1 or any(map(fails_pgp, pending)):
        return [replace(batch, lead=None) if batch.lead else batch for batch in pending]
    position, lead = min(part.position for part in (*pending, *staying)), pending[-1].id
    # What the gate makes of published parts is not kept until the new ones pass, so it is made again.
    return [
        replace(part, position=position, lead=lead, gate_key="" if staying else part.gate_key)
        for part in (*pending, *staying)
    ]


def _gate_stale(plan: Plan, feed: str, batches: Sequence[Batch]) -> list[Batch]:
    """Return those of a feed's batches whose gate key has changed, gated again."""
    times = _times(plan, plan.project.feeds[feed], batches)
    stale = []
    for sender, its_batches in grouped(batches, lambda batch: batch.sender).items():
        rows_key, contract = (
            plan.definitions.rows_key(feed, sender),
            plan.project.feeds[feed].for_sender(sender),
        )
        settings = contract.non_default_settings(*GATE_SETTINGS)
        checks_key = digest(settings, plan.project.settings.limits.non_default_settings())
        for batch in its_batches:
            parts = plan.parts_of(batch)
            as_of = min(times.get(part.id) or part.position for part in parts)
            others = [(part.id, part.sidecar) for part in parts if batch.lead or part.sidecar]
            others += [(one.id, one.file) for part in parts for one in part.gate_result.amendments]
            gate_key = (
                f"{rows_key}/{digest(checks_key, as_of, batch.position, *filter(None, [sender]), *others)}"
            )
            if gate_key != batch.gate_key and not fails_pgp(batch):
                # The loss of its files is no cause to reopen a model's verdict on it.
                judged_inputs = batch.judged_inputs if batch.gate_key == gate_key + _STALE else ""
                stale.append(replace(batch, as_of=as_of, gate_key=gate_key, judged_inputs=judged_inputs))
    pinned = [_published_types(plan, batch) for batch in stale]
    return [
        batch if times.get(batch.id, True) else _undated(plan.project.feeds[feed], batch)
        for batch in gate(plan, stale, pinned)
    ]


def with_stale_key(plan: Plan, batch: Batch) -> Batch:
    """Return a pending batch so that the next run gates it again. Its counts stay, for a rejection."""
    gate_key = batch.gate_key.removesuffix(_STALE) + _STALE
    return replace(batch, gate_key=gate_key, new_findings=plan.findings(batch))


def _published_types(plan: Plan, batch: Batch) -> Schema:
    return next((part.gate_result.added for part in plan.parts_of(batch) if part.state == "published"), ())


def gate(
    plan: Plan, batches: Sequence[Batch], pinned: Sequence[Schema], reuse_settings: bool = True
) -> list[Batch]:
    """Return one feed's batches with fresh gate results. `pinned` types each one's undeclared columns."""
    if not batches:
        return []
    parts_of = {lead: plan.parts_of(parts[0]) for lead, parts in grouped(batches, _lead).items()}
    earlier = published_findings(plan, chain(*parts_of.values())) if reuse_settings else {}
    tasks, keys = {}, []
    for batch, types in zip(batches, pinned, strict=True):
        keys.append(key := ("gate", _lead(batch), batch.gate_key, types, reuse_settings))
        if key not in tasks:
            tasks[key] = gate_task(plan, batch, parts_of[_lead(batch)], types, earlier)
    outputs = dict(zip(tasks, plan.tasks.run(f"gating {batches[0].feed}", tasks), strict=True))
    gated = []
    for batch, key in zip(batches, keys, strict=True):
        result, found = outputs[key][[part.id for part in parts_of[_lead(batch)]].index(batch.id)]
        result = replace(
            result, amendments=batch.gate_result.amendments, rewritten=batch.gate_result.rewritten
        )
        gated.append(
            replace(batch, gate_result=_with_partition_names(plan, batch, result), new_findings=found)
        )
    return gated


def published_findings(plan: Plan, batches: Iterable[Batch]) -> dict[str, Findings]:
    """Return, by id, the stored findings of those batches that were ever published."""
    stored = plan.state.batches_by_id([batch.id for batch in batches if batch.commit is not None])
    return dict(zip((batch.id for batch in stored), plan.state.findings(stored, False), strict=True))


def gate_task(
    plan: Plan, batch: Batch, parts: Sequence[Batch], pinned: Schema, earlier: Mapping[str, Findings]
) -> GateTask:
    """`earlier` has, by id, the settings that published parts were read with, which a replay keeps."""
    feed, limits = plan.project.feeds[batch.feed].for_sender(batch.sender), plan.project.settings.limits
    if feed.sftp or feed.pgp:  # A task may be sent to a cluster, which has no need of the secrets.
        feed = feed.model_copy(update={"sftp": None, "pgp": None})
    pinned = tuple(
        column for column in pinned if column[0] not in feed.columns and feed.new_columns != "ignore"
    )
    files = tuple(
        Part(
            part.raw,
            part.file_name,
            earlier.get(part.id, Findings()).detected,
            part.sidecar,
            part.sent,
            tuple(amendment.file for amendment in part.gate_result.amendments),
            part.gate_result.rewritten,
        )
        for part in parts
    )
    lead = next((index for index, part in enumerate(parts) if part.id == batch.lead), 0)
    return GateTask(batch.feed, feed, files, batch.as_of, limits, pinned, batch.sender, lead)


def _lead(batch: Batch) -> str:
    """A recalled part is gated alone."""
    return batch.id if batch.state == "recalled" else batch.lead_or_id


def conformed(plan: Plan, batch: Batch, types: Mapping[str, str]) -> Batch:
    """Return the batch with its undeclared columns in the types that its table has already given them."""
    added = batch.gate_result.added
    wanted = tuple((name, types.get(name, sql_type)) for name, sql_type in added)
    return (
        batch if wanted == added or is_unjudgeable(plan.findings(batch)) else gate(plan, [batch], [wanted])[0]
    )


def is_unjudgeable(findings: Findings) -> bool:
    """Whether the bytes could not be read, or could not be given a place in the feed's order."""
    return any(result.name in _UNJUDGEABLE or is_pgp_failure(result) for result in findings.audit.holding)


def outdated(plan: Plan, feed: str) -> list[Batch]:
    """A published verdict stands, so only an edit that changes its rows sends a batch round again."""
    stored = plan.state.table_state(feed_table(feed)).layout
    has_moved = any(not (batch.gate_key or batch.is_pending) for batch in plan.in_hand(feed))  # To a sender.
    if stored and stored.rows_key == plan.definitions.layouts[feed].rows_key and not has_moved:
        return []
    rows_key = cache(partial(plan.definitions.rows_key, feed))
    return [
        batch
        for batch in plan.find(feed, ["published", "recalled"])
        if not batch.gate_key.startswith(rows_key(batch.sender))
        # A recalled batch only names its holes, so the loss of its bytes must stop nothing.
        and (batch.state == "published" or not (batch.closed or plan.engine.storage.is_lost(batch.raw)))
    ]


def _with_partition_names(plan: Plan, batch: Batch, result: GateResult) -> GateResult:
    sql_type = dict(result.schema).get(plan.project.feeds[batch.feed].partition_by or "", "")
    units = (
        replace(unit, partition=partition_name(unit.partition, sql_type), batch=batch.id)
        for unit in result.units
    )
    named = (partition_name(name, sql_type) or name for name in result.named)
    return replace(result, units=tuple(units), named=tuple(named))


def _times(plan: Plan, feed: Feed, batches: Sequence[Batch]) -> dict[str, datetime | None]:
    """Return, by id, the time that the feed's `as_of` gives each batch."""
    if not (feed.as_of and batches):
        return {}
    names = (
        "SELECT unnest(?::VARCHAR[]) AS _id, unnest(?::VARCHAR[]) AS _file, unnest(?::VARCHAR[]) AS _sender"
    )
    columns = [[getattr(batch, name) for batch in batches] for name in ("id", "file_name", "sender")]
    with plan.engine.session() as session:
        rows = session.rows(f"SELECT _id, {as_of_sql(feed)} FROM ({names})", columns)
    return {id: time.replace(tzinfo=UTC) if isinstance(time, datetime) else None for id, time in rows}


def _undated(feed: Feed, batch: Batch) -> Batch:
    assert batch.new_findings
    failure = CheckResult(
        "as_of", "failed", reason=Reason.of(RunCode.UNDATED, as_of=feed.as_of), waivable=False
    )
    audit = replace(batch.new_findings.audit, results=(failure, *batch.new_findings.audit.results))
    findings = replace(batch.new_findings, audit=audit)
    return replace(batch, gate_result=replace(batch.gate_result, named=()), new_findings=findings)
