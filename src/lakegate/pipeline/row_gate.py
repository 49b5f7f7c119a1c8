"""Sending batches through the row gate: new ones, and stored ones whose contract has changed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from lakegate.gate import GateTask, Part
from lakegate.models.partitions import partition_name
from lakegate.pipeline.definitions import as_of_sql
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.resends import positioned
from lakegate.project import Feed, feed_table
from lakegate.units import Batch, CheckResult, Findings, GateResult, Reason, Schema, digest
from lakegate.units.wording import RunCode

_UNJUDGEABLE = ("readable", "as_of")


def gate_rows(plan: Plan, feeds: Iterable[str] | None = None) -> Plan:
    """Return the plan with the batches of these feeds, or of all, gated under their present contracts."""
    plan = replace(plan, decided=plan.batches)
    return plan.with_batches(
        batch
        for feed in (plan.project.feeds if feeds is None else feeds)
        for batch in gate_anew(plan, feed, [*_outdated(plan, feed), *positioned(plan, feed)])
    )


def gate_anew(plan: Plan, name: str, batches: Sequence[Batch]) -> list[Batch]:
    """Return those of a feed's batches whose gate key has changed, gated again."""
    if not batches:
        return []
    feed, rows_key = plan.project.feeds[name], plan.definitions.layouts[name].rows_key
    settings = feed.non_default_settings("checks", "max_quarantine", "on_repair", "allow_empty", "learn")
    checks_key = digest(settings, plan.project.settings.limits.non_default_settings())
    times = _times(plan, feed, batches)
    stale = []
    for batch in batches:
        as_of = times.get(batch.name) or batch.position
        gate_key = f"{rows_key}/{digest(checks_key, as_of, batch.position)}"
        if gate_key != batch.gate_key:
            stale.append(replace(batch, as_of=as_of, gate_key=gate_key, judged_inputs=""))
    pinned = [batch.gate_result.added if batch.state == "published" else () for batch in stale]
    return [
        batch if times.get(batch.name, True) else _undated(feed, batch) for batch in gate(plan, stale, pinned)
    ]


def gate(
    plan: Plan, batches: Sequence[Batch], pinned: Sequence[Schema], reuse_settings: bool = True
) -> list[Batch]:
    """Return one feed's batches with fresh gate results. `pinned` types each one's undeclared columns."""
    if not batches:
        return []
    was_read = [batch for batch in batches if reuse_settings and batch.commit is not None]
    findings = dict(zip((batch.id for batch in was_read), plan.state.findings(was_read, False), strict=True))
    tasks = {
        ("gate", batch.id, batch.gate_key, types, reuse_settings): gate_task(
            plan, batch, types, findings.get(batch.id)
        )
        for batch, types in zip(batches, pinned, strict=True)
    }
    outputs = plan.tasks.run(f"gating {batches[0].feed}", tasks)
    return [
        replace(batch, gate_result=_with_partition_names(plan, batch, result), new_findings=found)
        for batch, [(result, found)] in zip(batches, outputs, strict=True)
    ]


def gate_task(plan: Plan, batch: Batch, pinned: Schema, earlier: Findings | None) -> GateTask:
    """`earlier` has the settings that a published batch was read with, which a replay keeps."""
    feed, limits = plan.project.feeds[batch.feed], plan.project.settings.limits
    pinned = tuple(
        column for column in pinned if column[0] not in feed.columns and feed.new_columns != "ignore"
    )
    recorded = earlier.detected if earlier else {}
    part = Part(batch.raw, batch.file_name, recorded, batch.sidecar, batch.sent)
    return GateTask(
        batch.feed, feed.for_sender(batch.sender), (part,), batch.as_of, limits, pinned, batch.sender
    )


def conformed(plan: Plan, batch: Batch, types: Mapping[str, str]) -> Batch:
    """Return the batch with its undeclared columns in the types that its table has already given them."""
    added = batch.gate_result.added
    wanted = tuple((name, types.get(name, sql_type)) for name, sql_type in added)
    return (
        batch if wanted == added or is_unjudgeable(plan.findings(batch)) else gate(plan, [batch], [wanted])[0]
    )


def is_unjudgeable(findings: Findings) -> bool:
    """Whether the bytes could not be read, or could not be given a place in the feed's order."""
    return any(result.name in _UNJUDGEABLE for result in findings.audit.holding)


def _outdated(plan: Plan, feed: str) -> list[Batch]:
    """A published verdict stands, so only an edit that changes its rows sends a batch round again."""
    rows_key, stored = (
        plan.definitions.layouts[feed].rows_key,
        plan.state.table_state(feed_table(feed)).layout,
    )
    if stored and stored.rows_key == rows_key:
        return []
    return [
        batch
        for batch in plan.find(feed, ["published", "recalled"])
        if not batch.gate_key.startswith(rows_key)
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
    """Return, by name, the time that the feed's `as_of` gives each batch."""
    if not feed.as_of:
        return {}
    with plan.engine.session() as session:
        query = f"SELECT _file, {as_of_sql(feed)} FROM unnest(?::VARCHAR[]) AS names(_file)"
        rows = session.rows(query, [[batch.name for batch in batches]])
    return {name: time.replace(tzinfo=UTC) if isinstance(time, datetime) else None for name, time in rows}


def _undated(feed: Feed, batch: Batch) -> Batch:
    assert batch.new_findings
    failure = CheckResult(
        "as_of", "failed", reason=Reason.of(RunCode.UNDATED, as_of=feed.as_of), waivable=False
    )
    audit = replace(batch.new_findings.audit, results=(failure, *batch.new_findings.audit.results))
    findings = replace(batch.new_findings, audit=audit)
    return replace(batch, gate_result=replace(batch.gate_result, named=()), new_findings=findings)
