"""Comparing a batch's measures with those of its baseline."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from lakegate.engine.session import SAMPLE_ROWS
from lakegate.errors import counted
from lakegate.project import Check
from lakegate.units import CheckResult, Measures, digest
from lakegate.units.wording import number, percent


@dataclass(frozen=True, slots=True)
class Baseline:
    name: str
    """What to call it in a message."""
    measures: Measures


@dataclass(frozen=True, slots=True)
class _Move:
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
    return digest(check.drift, check.per)


def judge_drift(check: Check, measures: Measures, baselines: Sequence[Baseline]) -> CheckResult:
    """Passes if the batch is near any baseline. There are two when the first was an approved jump."""
    results = [_against(check, measures[measure_key(check)], baseline) for baseline in baselines]
    judged = [result for result in results if result]
    if not judged:
        message = "skipped: there is no baseline yet"
        return CheckResult(check.name, "skipped", check.on_fail or "hold", message, limit=_allowed(check))
    return next((result for result in judged if result.status == "passed"), judged[0])


def _against(check: Check, values: dict[str, float | None], baseline: Baseline) -> CheckResult | None:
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
    others = f" ({counted(len(bad) - 1, 'more group')} too)" if len(bad) > 1 else ""
    low, high = worst.baseline - fall * abs(worst.baseline), worst.baseline + rise * abs(worst.baseline)
    return CheckResult(
        check.name,
        "failed" if bad else "passed",
        check.on_fail or "hold",
        f"{_describe(check, worst)} in {baseline.name}{others}; allowed is {_allowed(check)}",
        worst.value,
        _allowed(check),
        worst.baseline,
        low if math.isfinite(low) else None,
        high if math.isfinite(high) else None,
        failing=len(bad),
        sample=tuple(_row(check, move) for move in shown[:SAMPLE_ROWS]) if bad and check.per else (),
    )


def _limits(check: Check) -> tuple[float, float]:
    def first(*limits: float | None) -> float:
        return next((limit for limit in limits if limit is not None), math.inf)

    return first(check.max_fall, check.within), first(check.max_rise, check.within)


def _allowed(check: Check) -> str:
    fall, rise = _limits(check)
    if fall == rise:
        return f"{percent(rise)} either way"
    sides = [(fall, "down"), (rise, "up")]
    return " and ".join(f"{percent(limit)} {word}" for limit, word in sides if math.isfinite(limit))


def _group(check: Check, move: _Move) -> dict[str, str | None]:
    return dict(zip(check.per, json.loads(move.group), strict=True))


def _describe(check: Check, move: _Move) -> str:
    where = ", ".join(
        f"{name} {'NULL' if value is None else value}" for name, value in _group(check, move).items()
    )
    subject = f"{check.drift}{where and ' for ' + where} is {number(move.value)}"
    if not math.isfinite(move.change) or move.change == 0:
        return f"{subject}, against {number(move.baseline)}"
    size = f"{number(round(move.change + 1))} times" if move.change >= 9 and move.baseline > 0 else None
    size = size or f"{percent(abs(move.change))} {'above' if move.change > 0 else 'below'}"
    return f"{subject}: {size} the {number(move.baseline)}"


def _row(check: Check, move: _Move) -> dict[str, str | None]:
    return _group(check, move) | {"now": number(move.value), "baseline": number(move.baseline)}
