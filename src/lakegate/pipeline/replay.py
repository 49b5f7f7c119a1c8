"""Auditing an edit to a contract against the batches that are already published."""

from collections.abc import Sequence
from dataclasses import replace

from lakegate import checks
from lakegate.pipeline.attempt import check_across_tables, stage
from lakegate.pipeline.batch_gate import Verdict
from lakegate.pipeline.before_masks import forget_closed_details, gains_masks, without_details
from lakegate.pipeline.clashes import are_clashing, can_clash, clash_result, find_clashes
from lakegate.pipeline.feed_tables import stack
from lakegate.pipeline.frozen_tables import freeze, keep_contract
from lakegate.pipeline.plan import Plan, in_order
from lakegate.pipeline.row_gate import conformed
from lakegate.project import feed_table
from lakegate.units import Batch, CheckResult, Reason
from lakegate.units.wording import RunCode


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
    return forget_closed_details(freeze(plan, plan.frozen, stage(plan)) if plan.frozen else plan)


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
    # An edit to one sender leaves the others' batches as they are.
    has_others = replayed and plan.project.feeds[feed].senders
    others = [batch for batch in plan.published_batches(feed) if not batch.new_findings] if has_others else []
    types = {name: kind for batch in others for name, kind in batch.gate_result.added}
    batches: list[Batch] = []
    for batch in sorted(replayed, key=lambda batch: (batch.commit or 0, batch.order)):
        batches.append(conformed(plan, batch, types))
        types |= dict(batches[-1].gate_result.added)
    layout, earlier = plan.definitions.layouts[feed], {batch.id: batch for batch in others}
    # Stacked as one, since a replayed batch may overwrite another of its sender's, or be overwritten.
    units = stack(layout, in_order([*batches, *others]))
    new, old = ([unit for unit in units if (unit.batch in earlier) == is_old] for is_old in (False, True))
    clashes = find_clashes(plan, layout, new, old, {}) if can_clash(layout) else {}
    verdicts = []
    for batch in batches:
        results = [*_without_sender(plan, batch), *plan.findings(batch).audit.results]
        sharing = (earlier[id] for id in clashes.get(batch.id, ()) if id in earlier)
        if rivals := in_order(other for other in sharing if are_clashing(layout, batch, other)):
            results.append(clash_result(plan, batch, rivals))
        if plan.copies.get(batch.id):  # An erasure reopens no verdict.
            failing = (result.name for result in results if result.holds)
            batch = replace(batch, waived=tuple(dict.fromkeys((*batch.waived, *failing))))
        verdicts.append(_against_record(plan, Verdict(batch).adding(results)))
        earlier[batch.id] = batch
    return verdicts


def _without_sender(plan: Plan, batch: Batch) -> list[CheckResult]:
    if batch.sender or not plan.project.feeds[batch.feed].has_senders:
        return []
    return [
        CheckResult(
            "sender", "failed", reason=Reason.of(RunCode.SENDER_NOT_ADOPTED, path=batch.path), waivable=False
        )
    ]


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
    return Verdict(batch, (*fresh, *(map(without_details, kept) if gains_masks(plan, batch.feed) else kept)))


def _audit_across_tables(plan: Plan, verdicts: Sequence[Verdict]) -> Sequence[Verdict]:
    """Add the checks that read other tables, wherever the new rows fare worse than the old."""
    attempt, batches = stage(plan), [verdict.batch for verdict in verdicts]
    if attempt.is_broken:
        return verdicts  # The edit is refused for that.
    new = check_across_tables(plan, batches, attempt.tables)
    failing = [batch for batch in batches if any(result.is_bad for result in new.get(batch.id, ()))]
    old = check_across_tables(plan.before_judging, list(map(plan.as_decided, failing)), attempt.tables)
    audited = []
    for verdict in verdicts:
        id = verdict.batch.id
        pairs = zip(new[id], old[id], strict=True) if id in old else ()
        worse = {
            now.name: now
            for now, before in pairs
            if now.is_bad and before.status != "errored" and now.failing > before.failing
        }
        others = tuple(result for result in verdict.results if result.name not in worse)
        audited.append(Verdict(verdict.batch, others).adding(worse.values()))
    return audited
