"""A batch against its feed's history: drift checks and learned checks."""

from collections.abc import Sequence

from lakegate.checks import Baseline, judge_drift, learned, measure_key
from lakegate.models.tasks import AuditTask
from lakegate.pipeline.feed_tables import stage_feed
from lakegate.pipeline.plan import Plan
from lakegate.project import Check, Feed, feed_table
from lakegate.units import Batch, CheckResult, Findings, Measures, Reason, Shape, Table, Unit
from lakegate.units.wording import RunCode


def checked_rows(batch: Batch) -> Table:
    """Return the rows that a feed's checks see: typed, and not yet de-duplicated."""
    result, name = batch.gate_result, feed_table(batch.feed)
    files = [unit.file for unit in batch.units] + ([result.dropped] if result.dropped else [])
    units = tuple(Unit(file.location, name, None, "rows", file, result.schema) for file in files)
    return Table(name, Shape(result.schema), units)


def profiled(feed: Feed, batch: Batch, findings: Findings) -> learned.ProfiledBatch:
    files, schema = tuple(unit.file for unit in batch.units), batch.gate_result.schema
    profile = findings.profile or {}
    return learned.ProfiledBatch(
        batch.name, batch.as_of, profile, batch.waived, files, schema, bool(feed.as_of)
    )


def check_against_history(plan: Plan, batch: Batch, history: Sequence[Batch]) -> list[CheckResult]:
    """`history` holds the published batches before it, oldest first."""
    feed, findings = plan.project.feeds[batch.feed], plan.findings(batch)
    measures = findings.audit.measures
    drifts = [check for check in feed.named_checks if check.drift and measure_key(check) in measures]
    results = [judge_drift(check, measures, _baselines(plan, check, batch, history)) for check in drifts]
    if feed.learn.level == "off" or findings.profile is None:
        return results
    recent = history[-learned.HISTORY :]
    fingerprint = ("learn", batch.id, batch.gate_result.added, *(earlier.id for earlier in recent))
    return results + plan.tasks.remember(fingerprint, lambda: _learn(plan, batch, recent))


def _baselines(plan: Plan, check: Check, batch: Batch, history: Sequence[Batch]) -> list[Baseline]:
    earlier = [previous for previous in reversed(history) if previous.gate_result.accepted]
    baselines = [_published(plan, check, batch)] if check.against == "published" else []
    chosen = earlier[: 1 - len(baselines)]
    # An approved jump may be a new level or a single spike; the next batch may follow either.
    if earlier and check.name in earlier[0].waived:
        chosen += [previous for previous in earlier if check.name not in previous.waived][:1]
    return baselines + [_previous(plan, check, previous) for previous in chosen]


def _previous(plan: Plan, check: Check, batch: Batch) -> Baseline:
    measures = plan.findings(batch).audit.measures
    if measure_key(check) not in measures:  # The check is newer than that batch.
        measures = _measure(plan, check, checked_rows(batch))
    return Baseline(batch.name, measures)


def _published(plan: Plan, check: Check, batch: Batch) -> Baseline:
    """The baseline is what readers see now, less whatever this call recalls."""
    staged = stage_feed(plan.before_judging, batch.feed, is_frozen=True)
    table = (
        staged.only([unit.partition for unit in batch.units]) if staged.shape.partition_by else staged.whole
    )
    where = "_valid_to IS NULL" if plan.project.feeds[batch.feed].mode == "scd2" else "true"
    has_rows = any(unit.file.rows for unit in table.units)
    return Baseline(Reason(RunCode.PUBLISHED_TABLE), _measure(plan, check, table, where) if has_rows else {})


def _measure(plan: Plan, check: Check, table: Table, where: str = "true") -> Measures:
    task = AuditTask(table, (check,), True, (), where)
    return plan.tasks.remember(
        ("measure", table.version, measure_key(check)), lambda: plan.engine.run(task)
    ).measures


def _learn(plan: Plan, batch: Batch, history: Sequence[Batch]) -> list[CheckResult]:
    feed, batches = plan.project.feeds[batch.feed], [batch, *history]
    current, *earlier = (
        profiled(feed, *pair) for pair in zip(batches, plan.state.findings(batches), strict=True)
    )
    return learned.judge(feed, current, [past for past in earlier if past.profile], plan.engine.session)
