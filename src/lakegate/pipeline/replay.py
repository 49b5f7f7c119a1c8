"""Auditing an edit to a contract against the batches that are already published."""

from collections.abc import Sequence
from dataclasses import replace

from lakegate import checks
from lakegate.pipeline.attempt import check_across_tables, stage
from lakegate.pipeline.batch_gate import Verdict
from lakegate.pipeline.clashes import can_clash, clash_result, find_clashes
from lakegate.pipeline.frozen_tables import freeze, keep_contract
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.row_gate import conformed
from lakegate.project import feed_table
from lakegate.units import Batch, CheckResult


def refuse_failing_contracts(plan: Plan) -> Plan:
    """Return the plan without the edits that make a published batch fail, and with their tables frozen."""
    replays = {feed: _audit_replay(plan, feed) for feed in plan.project.feeds}
    # Staging needs every feed's rows to be in its present contract, or that contract to be refused.
    for feed, verdicts in replays.items():
        plan = _apply(plan, feed, verdicts)
    for feed, verdicts in replays.items():
        table = feed_table(feed)
        if verdicts and plan.definitions.cross_table_checks(table) and table not in plan.frozen:
            plan = _apply(plan, feed, _audit_across_tables(plan, verdicts))
    return freeze(plan, plan.frozen, stage(plan)) if plan.frozen else plan


def _apply(plan: Plan, feed: str, verdicts: Sequence[Verdict]) -> Plan:
    if not verdicts:
        return plan
    results = {verdict.batch.id: verdict.results for verdict in verdicts}
    plan = replace(
        plan.with_batches(verdict.batch for verdict in verdicts), results={**plan.results, **results}
    )
    refusals = tuple(
        replace(result, suspects=(verdict.batch.ref,)) for verdict in verdicts for result in verdict.holding
    )
    return (
        keep_contract(replace(plan, refusals={**plan.refusals, feed_table(feed): refusals}), feed)
        if refusals
        else plan
    )


def _audit_replay(plan: Plan, feed: str) -> list[Verdict]:
    """Return verdicts on the feed's published batches that were gated again. A hold refuses the edit."""
    replayed = [batch for batch in plan.in_hand(feed) if batch.state == "published" and batch.new_findings]
    plan.state.audits([batch.id for batch in replayed])  # In one query, rather than one for each.
    types: dict[str, str] = {}
    batches: list[Batch] = []
    for batch in sorted(replayed, key=lambda batch: (batch.commit or 0, batch.order)):
        batches.append(conformed(plan, batch, types))
        types |= dict(batches[-1].gate_result.added)
    layout, units = plan.definitions.layouts[feed], [unit for batch in batches for unit in batch.units]
    clashes = find_clashes(plan, layout, units, (), {}) if can_clash(layout) else {}
    verdicts = []
    for index, batch in enumerate(batches):
        results = list(plan.findings(batch).audit.results)
        if batch.id in clashes and (
            others := [other for other in batches[:index] if other.id in clashes[batch.id]]
        ):
            results.append(clash_result(plan, batch, others))
        verdicts.append(_against_record(plan, Verdict(batch).adding(results)))
    return verdicts


def _against_record(plan: Plan, verdict: Verdict) -> Verdict:
    """Only what the edit makes worse counts against it; a verdict on record is never reopened."""
    batch = verdict.batch
    recorded = {result.name: result for result in plan.state.audit(batch.id).results}
    newer_checks = {
        check.name
        for check in plan.project.feeds[batch.feed].named_checks
        if check.name not in recorded and checks.on_fail(check, True) != "quarantine"
    }

    def is_no_worse(result: CheckResult) -> bool:
        old = recorded.get(result.name)
        return result.holds and old is not None and old.is_bad and 0 < result.failing <= old.failing

    counted = (result for result in verdict.results if result.name not in newer_checks)
    fresh = [replace(result, waived=True) if is_no_worse(result) else result for result in counted]
    names = {result.name for result in fresh}
    # What was judged against history or other tables is not judged again.
    kept = [
        result for result in recorded.values() if result.name not in names and result.on_fail != "quarantine"
    ]
    return Verdict(batch, (*fresh, *kept))


def _audit_across_tables(plan: Plan, verdicts: Sequence[Verdict]) -> Sequence[Verdict]:
    """Add the checks that read other tables, wherever the new rows fare worse than the old."""
    attempt, batches = stage(plan), [verdict.batch for verdict in verdicts]
    if attempt.is_broken:
        return verdicts  # The edit is refused for that.
    new = check_across_tables(plan, batches, attempt.tables)
    old = check_across_tables(plan, list(map(plan.as_decided, batches)), attempt.tables)
    audited = []
    for verdict in verdicts:
        pairs = zip(new[verdict.batch.id], old[verdict.batch.id], strict=True)
        worse = {
            now.name: now
            for now, before in pairs
            if now.is_bad and before.status != "errored" and now.failing > before.failing
        }
        others = tuple(result for result in verdict.results if result.name not in worse)
        audited.append(Verdict(verdict.batch, others).adding(worse.values()))
    return audited
