"""A signal earns the right to hold, and loses it by firing on deliveries that are then published."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lakegate.checks.learned.calendar import begins_a_period
from lakegate.checks.learned.history import Measurement, ProfiledBatch, check_name
from lakegate.checks.learned.invariants import SEVERAL_ROWS
from lakegate.checks.learned.movements import DEPTH
from lakegate.units import CheckResult, Reason
from lakegate.units.wording import CheckCode

_SIBLINGS_REMEMBERED = 28


def fired(results: Iterable[CheckResult]) -> frozenset[str]:
    """Return the names of the checks that held or warned, but for those that only noted a stray row."""
    return frozenset(
        result.name
        for result in results
        if result.is_bad and not (result.warns and 0 < result.failing < SEVERAL_ROWS)
    )


def as_earned(
    measurement: Measurement, current: ProfiledBatch, history: Sequence[ProfiledBatch]
) -> Measurement:
    """Return a hold as a warning if its signal has fired before, for its column or another of the same kind.

    Once is enough for an invariant. A summary has wider limits, and must have been overruled twice.
    """
    if measurement.verdict != "hold" or measurement.is_gross:
        return measurement
    if _follows_the_calendar(measurement, current) and begins_a_period(current, history[-DEPTH:]):
        return _as_warning(measurement, Reason(CheckCode.MAYBE_NEW_PERIOD))
    own = check_name(measurement.metric, measurement.column)
    kind = current.columns.get(measurement.column or "", {}).get("kind")
    alike = (name for name, stats in current.columns.items() if stats["kind"] == kind)
    siblings = {check_name(measurement.metric, name) for name in alike}
    firings = []
    for age, batch in enumerate(reversed(history)):
        names = {own, *(siblings if age < _SIBLINGS_REMEMBERED else ())}
        if found := names.intersection(batch.fired() if measurement.is_invariant else batch.waived):
            firings.append(
                Reason.of(CheckCode.ONLY_WARNS, check=own if own in found else min(found), earlier=batch.name)
            )
        if len(firings) == (1 if measurement.is_invariant else 2):
            return _as_warning(measurement, firings[0])
    return measurement


def _follows_the_calendar(measurement: Measurement, current: ProfiledBatch) -> bool:
    """Whether it may be a price that is revised, a total that starts again, or the next period's name."""
    is_flag = current.columns.get(measurement.column or "", {}).get("distinct") == 2
    is_periodic = measurement.metric in ("changes", "falls") or (measurement.metric == "values" and is_flag)
    return measurement.is_invariant and is_periodic


def _as_warning(measurement: Measurement, because: Reason) -> Measurement:
    return replace(measurement, verdict="warn", reason=Reason.joined(measurement.reason, because))
