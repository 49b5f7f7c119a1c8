"""What has changed in a sender's header since its previous delivery."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lakegate.errors import nearest
from lakegate.pipeline.plan import Plan
from lakegate.project import Feed
from lakegate.units import Batch, CheckResult, Findings, Reason
from lakegate.units.headless import is_headless
from lakegate.units.hidden import HIDDEN
from lakegate.units.wording import RunCode
from lakegate.units.wording.templates import MOST_LISTED


def with_header_changes(plan: Plan, batch: Batch, previous: Batch | None) -> Sequence[CheckResult]:
    """Return the row gate's results, failing `schema` if a column seems renamed or has another sign."""
    findings, feed = plan.findings(batch), plan.project.feeds[batch.feed].for_sender(batch.sender)
    results = findings.audit.results
    before = plan.state.findings([previous], with_details=False)[0] if previous else None
    changes = list(_renames(feed, findings, before))
    if previous and before:
        changes += list(_changed_signs(batch, findings, previous, before))[:MOST_LISTED]
    if not changes:
        return results
    schema = next((result for result in results if result.name == "schema"), CheckResult("schema", "passed"))
    reason = Reason.joined(*changes, *[schema.reason] * schema.is_bad)
    failure = replace(schema, status="failed", on_fail="hold", reason=reason)
    return [failure, *(result for result in results if result is not schema)]


def _renames(feed: Feed, findings: Findings, before: Findings | None) -> Iterator[Reason]:
    """Yield a reason if a column vanishes just as another appears."""
    # The row gate has named the required ones.
    optional = (name for name in findings.absent if not feed.is_required(name))
    vanished = tuple(name for name in optional if not (before and name in before.absent))
    appeared = tuple(name for name in findings.undeclared if not (before and name in before.undeclared))
    may_be_record = is_headless(findings) or (
        HIDDEN in appeared and len(findings.absent) == len(feed.columns)
    )
    if vanished and appeared and not (may_be_record and len(feed.columns) > 1):
        alias = [*nearest(vanished[0], appeared), *appeared][0]
        yield Reason.of(
            RunCode.COLUMN_RENAMED, vanished[0], vanished=vanished, appeared=appeared[:8], alias=alias
        )


def _changed_signs(batch: Batch, findings: Findings, previous: Batch, before: Findings) -> Iterator[Reason]:
    """Yield a reason for each column that both have, from headers that differ as `Margin %` and `Margin`."""
    if findings.signs is None or before.signs is None:
        return
    shared = dict(batch.gate_result.schema).keys() & dict(previous.gate_result.schema).keys()
    shared -= {*findings.absent, *before.absent, *findings.aliased}
    for name in sorted(shared):
        now, then = findings.signs.get(name), before.signs.get(name)
        if now != then:
            now_sign, old_sign = (f"`{sign}`" if sign else "no sign" for sign in (now, then))
            yield Reason.of(
                RunCode.HEADER_SIGN_CHANGED, name, now=now_sign, then=old_sign, previous=previous.name
            )
