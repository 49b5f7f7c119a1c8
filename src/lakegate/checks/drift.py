"""Comparing a batch's measures with those of its baseline."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from lakegate.engine.session import SAMPLE_ROWS
from lakegate.project import Check
from lakegate.units import CheckResult, Measures, Quoted, Reason, digest
from lakegate.units.wording import CheckCode, number


@dataclass(frozen=True, slots=True)
class Baseline:
    name: str | Reason
    """What to call it in a message."""
    measures: Measures


@dataclass(frozen=True, slots=True)
class _Move:
    """One group's aggregate, now and in the baseline."""

    group: str
    value: float | None
    baseline: float

    @property
    def change(self) -> float:
        if self.value is None:
            return -math.inf
        if self.baseline == 0:
            return 0.0 if self.value == 0 else math.copysign(math.inf, self.value)
        return (self.value - self.baseline) / abs(self.baseline)


def measure_key(check: Check) -> str:
    """Return the key of a drift check's values in `Measures`. Editing its limits does not change it."""
    return digest(check.drift, check.per)


def judge_drift(check: Check, measures: Measures, baselines: Sequence[Baseline]) -> CheckResult:
    """Pass the batch if it is near any baseline. There are two when the first was an approved jump."""
    results = [_against(check, measures[measure_key(check)], baseline) for baseline in baselines]
    judged = [result for result in results if result]
    if not judged:
        cause = _why_skipped(check, measures[measure_key(check)], baselines)
        reason = Reason.of(CheckCode.CHECK_SKIPPED, cause=Reason.of(cause))
        return CheckResult(check.name, "skipped", check.on_fail or "hold", reason, limit=str(_allowed(check)))
    return next((result for result in judged if result.status == "passed"), judged[0])


def _why_skipped(check: Check, values: dict[str, float | None], baselines: Sequence[Baseline]) -> CheckCode:
    before = (baseline.measures.get(measure_key(check), {}) for baseline in baselines)
    if not (groups := {group for measured in before for group, old in measured.items() if old is not None}):
        return CheckCode.NO_DRIFT_BASELINE
    has_common_group = not groups.isdisjoint(values)
    return CheckCode.BASELINE_TOO_SMALL if has_common_group else CheckCode.NO_GROUP_IN_BASELINE


def _against(check: Check, values: dict[str, float | None], baseline: Baseline) -> CheckResult | None:
    """Compare with one baseline. Returns None if it has no group to compare."""
    before = baseline.measures.get(measure_key(check), {})
    if values and not values.keys() & before.keys():
        return None  # The groups are new each time, such as dates.
    # The published table holds groups from all of history, which one batch need not repeat.
    counts_vanished = check.against == "previous"
    moves = [
        _Move(group, values.get(group, 0.0), old)
        for group, old in sorted(before.items())
        if old is not None and abs(old) >= (check.min_baseline or 0) and (counts_vanished or group in values)
    ]
    if not moves:
        return None
    fall, rise = _limits(check)
    slack = 1e-9  # A move of exactly the limit is within it.
    bad = [move for move in moves if move.value is None or not -fall - slack <= move.change <= rise + slack]
    shown = sorted(bad or moves, key=lambda move: -abs(move.change))
    worst = shown[0]
    reason = Reason.of(
        CheckCode.DRIFT,
        aggregate=check.drift,
        group=_group_keys(check, worst),
        value=worst.value,
        change=_change(worst),
        baseline=baseline.name,
        others=Reason.of(CheckCode.MORE_GROUPS_DRIFT, groups=len(bad) - 1) if len(bad) > 1 else None,
        limit=_allowed(check),
    )
    low, high = worst.baseline - fall * abs(worst.baseline), worst.baseline + rise * abs(worst.baseline)
    return CheckResult(
        check.name,
        "failed" if bad else "passed",
        check.on_fail or "hold",
        reason,
        worst.value,
        str(_allowed(check)),
        worst.baseline,
        low if math.isfinite(low) else None,
        high if math.isfinite(high) else None,
        failing=len(bad),
        sample=tuple(_sample_row(check, move) for move in shown[:SAMPLE_ROWS]) if bad and check.per else (),
    )


def _limits(check: Check) -> tuple[float, float]:
    """Return the shares by which the aggregate may fall and rise."""

    def first(*limits: float | None) -> float:
        return next((limit for limit in limits if limit is not None), math.inf)

    return first(check.max_fall, check.within), first(check.max_rise, check.within)


def _allowed(check: Check) -> Reason:
    fall, rise = _limits(check)
    if fall == rise:
        return Reason.of(CheckCode.DRIFT_LIMIT_EITHER_WAY, rise=rise)
    if math.isinf(rise):
        return Reason.of(CheckCode.DRIFT_LIMIT_DOWN, fall=fall)
    if math.isinf(fall):
        return Reason.of(CheckCode.DRIFT_LIMIT_UP, rise=rise)
    return Reason.of(CheckCode.DRIFT_LIMIT_DOWN_AND_UP, fall=fall, rise=rise)


def _group(check: Check, move: _Move) -> dict[str, str | None]:
    return dict(zip(check.per, json.loads(move.group), strict=True))


def _group_keys(check: Check, move: _Move) -> tuple[Reason, ...]:
    return tuple(
        Reason.of(CheckCode.GROUP_KEY, column, value="NULL" if value is None else Quoted(value))
        for column, value in _group(check, move).items()
    )


def _change(move: _Move) -> Reason:
    if not math.isfinite(move.change) or move.change == 0:
        return Reason.of(CheckCode.DRIFT_AGAINST, before=move.baseline)
    if move.change >= 9 and move.baseline > 0:
        return Reason.of(CheckCode.DRIFT_TIMES, factor=round(move.change + 1), before=move.baseline)
    code = CheckCode.DRIFT_ABOVE if move.change > 0 else CheckCode.DRIFT_BELOW
    return Reason.of(code, share=abs(move.change), before=move.baseline)


def _sample_row(check: Check, move: _Move) -> dict[str, str | None]:
    return _group(check, move) | {"now": number(move.value), "baseline": number(move.baseline)}
