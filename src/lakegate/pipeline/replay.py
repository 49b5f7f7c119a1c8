"""Auditing an edit to a contract against the deliveries that are already published."""

from collections.abc import Sequence
from dataclasses import replace

from lakegate import checks
from lakegate.pipeline.batch_gate import Verdict
from lakegate.pipeline.clashes import clash_result, find_clashes
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.row_gate import Gates, gated
from lakegate.pipeline.stage import Stage, Stager
from lakegate.pipeline.workspace import Workspace
from lakegate.units import CheckResult, Delivery


def audit_replay(workspace: Workspace, gates: Gates, replayed: Sequence[Delivery]) -> list[Verdict]:
    """Verdicts on one feed's published deliveries under its new contract; a hold refuses the edit."""
    workspace.preload([delivery.id for delivery in replayed])
    types: dict[str, str] = {}
    conformed = []
    for delivery in sorted(replayed, key=lambda each: (each.commit or 0, each.order)):
        conformed.append(gates.conforming(delivery, types))
        types |= dict(gated(conformed[-1]).added)
    layout = workspace.definitions.layouts[replayed[0].feed]
    clashes = find_clashes(workspace, layout, conformed, [])
    verdicts = []
    for index, delivery in enumerate(conformed):
        results = list(gates.findings(delivery).audit.results)
        if delivery.id in clashes and (
            others := [d for d in conformed[:index] if d.id in clashes[delivery.id]]
        ):
            results.append(clash_result(workspace, layout, delivery, others))
        verdicts.append(_against_record(workspace, Verdict(delivery, ()).adding(results)))
    return verdicts


def _against_record(workspace: Workspace, verdict: Verdict) -> Verdict:
    """Only what the edit makes worse counts against it; a verdict on record is never reopened."""
    delivery = verdict.delivery
    recorded = {result.name: result for result in workspace.recorded(delivery.id).results}
    declared = workspace.project.feeds[delivery.feed].named_checks
    later = {c.name for c in declared if c.name not in recorded and checks.on_fail(c, True) != "quarantine"}

    def is_no_worse(result: CheckResult) -> bool:
        old = recorded.get(result.name)
        return result.holds and old is not None and old.is_bad and 0 < result.failing <= old.failing

    fresh = [replace(r, waived=True) if is_no_worse(r) else r for r in verdict.results if r.name not in later]
    names = {result.name for result in fresh}
    # What was judged against history or other tables is not judged again.
    kept = [r for r in recorded.values() if r.name not in names and r.on_fail != "quarantine"]
    return Verdict(delivery, (*fresh, *kept))


def audit_beside(stager: Stager, stage: Stage, plan: Plan, verdicts: Sequence[Verdict]) -> list[Verdict]:
    """The verdicts, with the checks that read other tables wherever the new rows fare worse than the old."""
    if stage.is_broken:
        return list(verdicts)  # The edit is refused for that.
    new = stager.beside([each.delivery for each in verdicts], stage.tables)
    old = stager.beside([plan.deliveries[each.delivery.id] for each in verdicts], stage.tables)
    audited = []
    for verdict in verdicts:
        pairs = zip(new[verdict.delivery.id], old[verdict.delivery.id], strict=True)
        worse = [
            now
            for now, before in pairs
            if now.is_bad and before.status != "errored" and now.failing > before.failing
        ]
        others = tuple(each for each in verdict.results if all(each.name != now.name for now in worse))
        audited.append(Verdict(verdict.delivery, others).adding(worse))
    return audited
