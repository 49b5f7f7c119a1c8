"""A batch against its feed's history: drift checks and learned checks."""

from collections.abc import Sequence
from dataclasses import replace

from lakegate.checks import Baseline, judge_drift, learned, measure_key
from lakegate.engine import ident, literal
from lakegate.models.tasks import AuditTask
from lakegate.pipeline.feed_tables import layout_of, stage_feed
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.profiled_history import ProfiledHistory, accepted_files
from lakegate.project import Check, feed_table
from lakegate.units import Batch, CheckResult, Measures, Reason, Shape, Table, Unit
from lakegate.units.wording import RunCode

_IN_FULL = 2
"""How much history is loaded as batches: the latest, and one more in case a candidate replaces it."""


def load_history(plan: Plan, candidates: Sequence[Batch]) -> list[Batch]:
    """Return, in order, as many of one sender's published batches as these of its candidates need."""
    history = plan.history(candidates, _IN_FULL)
    # A baseline passes over approved and empty batches, and so may reach further back.
    is_plain = all(batch.gate_result.accepted and not batch.waived for batch in history)
    return history if is_plain else plan.history(candidates, learned.HISTORY + 1)


def checked_rows(parts: Sequence[Batch]) -> Table:
    """Return the rows that a feed's checks see in a batch's parts: typed, and not yet de-duplicated."""
    schema, name = parts[0].gate_result.schema, feed_table(parts[0].feed)
    files = [*accepted_files(parts), *filter(None, (part.gate_result.dropped for part in parts))]
    units = tuple(Unit(file.location, name, None, "rows", file, schema) for file in files)
    return Table(name, Shape(schema), units)


def check_against_history(
    plan: Plan, batch: Batch, history: Sequence[Batch], profiles: ProfiledHistory
) -> list[CheckResult]:
    """`history` holds the published batches before it, oldest first."""
    feed, findings = plan.project.feeds[batch.feed], plan.findings(batch)
    measures = findings.audit.measures
    drifts = [check for check in feed.named_checks if check.drift and measure_key(check) in measures]
    results = [judge_drift(check, measures, _baselines(plan, check, batch, history)) for check in drifts]
    if feed.learn.level == "off" or findings.profile is None:
        return results
    recent = history[-learned.HISTORY :]
    fingerprint = ("learn", batch.id, batch.gate_result.added, *(earlier.id for earlier in recent))
    return results + plan.tasks.remember(fingerprint, lambda: profiles.judge(batch, recent))


def _baselines(plan: Plan, check: Check, batch: Batch, history: Sequence[Batch]) -> list[Baseline]:
    earlier = [
        previous
        for previous in reversed(history)
        if any(part.gate_result.accepted for part in plan.parts_of(previous))
    ]
    baselines = [_published(plan, check, batch)] if check.against == "published" else []
    chosen = earlier[: 1 - len(baselines)]
    # An approved jump may be a new level or a single spike; the next batch may follow either.
    if earlier and check.name in earlier[0].waived:
        chosen += [previous for previous in earlier if check.name not in previous.waived][:1]
    return baselines + [_previous(plan, check, previous) for previous in chosen]


def _previous(plan: Plan, check: Check, batch: Batch) -> Baseline:
    measures = plan.findings(batch).audit.measures
    if measure_key(check) not in measures:  # The check is newer than that batch.
        measures = _measure(plan, check, checked_rows(plan.parts_of(batch)))
    return Baseline(batch.name, measures)


def _published(plan: Plan, check: Check, batch: Batch) -> Baseline:
    """The baseline is what readers see now, less whatever this call recalls."""
    staged = stage_feed(plan.before_judging, batch.feed, is_frozen=True)
    partitions = [unit.partition for part in plan.parts_of(batch) for unit in part.units]
    table = staged.only(partitions) if staged.shape.partition_by else staged.whole
    layout = layout_of(plan, batch.feed, is_frozen=True)
    where = "_valid_to IS NULL" if layout.mode == "scd2" else "true"
    if layout.has_senders and not layout.is_folded:
        owners = plan.by_id({unit.batch or "" for unit in table.units})
        own = {owner.id for owner in owners if owner.sender == batch.sender}
        table = replace(table, units=tuple(unit for unit in table.units if unit.batch in own))
    elif layout.has_senders:
        return _published_by_sender(plan, check, batch, table, where, layout.sender_column)
    has_rows = any(unit.file.rows for unit in table.units)
    return Baseline(Reason(RunCode.PUBLISHED_TABLE), _measure(plan, check, table, where) if has_rows else {})


def _published_by_sender(
    plan: Plan, check: Check, batch: Batch, table: Table, where: str, column: str | None
) -> Baseline:
    """A merged row's sender is known only from a column. Without one, there is no such baseline."""
    if not (column and plan.before_judging.history([batch], 1)):
        return Baseline(Reason(RunCode.PUBLISHED_TABLE), {})
    measures = (
        _measure(plan, check, table, f"{where} AND {ident(column)} = {literal(batch.sender)}")
        if table.units
        else {}
    )
    return Baseline(Reason(RunCode.PUBLISHED_TABLE), measures)


def _measure(plan: Plan, check: Check, table: Table, where: str = "true") -> Measures:
    task = AuditTask(table, (check,), True, (), where)
    return plan.tasks.remember(
        ("measure", table.version, where, measure_key(check)), lambda: plan.engine.run(task)
    ).measures
