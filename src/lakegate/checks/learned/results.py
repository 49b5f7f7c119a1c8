"""Judging a delivery against its history, and saying what has been learned."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from lakegate.checks.learned import scales, shares, values
from lakegate.checks.learned.calendar import Clock, clock
from lakegate.checks.learned.entities import entities
from lakegate.checks.learned.history import (
    HISTORY,
    MINIMUM,
    VERSION,
    ColumnHistory,
    Measurement,
    ProfiledBatch,
    check_name,
    column_histories,
)
from lakegate.checks.learned.repeats import repeats
from lakegate.checks.learned.skips import is_skipped
from lakegate.checks.learned.swaps import swaps
from lakegate.checks.learned.volume import volume
from lakegate.engine import Session
from lakegate.project import Feed
from lakegate.units import CheckResult, Reason
from lakegate.units.wording import CheckCode

_SUMMARY = "learned"


def judge(
    feed: Feed, current: ProfiledBatch, history: Sequence[ProfiledBatch], open_session: Callable[[], Session]
) -> list[CheckResult]:
    """Return each failure, the volume, and one result for all that passed. `history` is oldest first."""
    if feed.learn.level == "off":
        return []
    history = _usable(history)
    if len(history) < MINIMUM:
        return [_too_early(history)]
    if current.profile.get("version") != VERSION:
        return [_skipped(Reason.of(CheckCode.NOT_PROFILED))]
    timing, columns = clock([*history, current]), _watched(feed, current, history)
    measurements = [
        *repeats(current, history, columns),  # These two explain most of what else they upset.
        *swaps(columns),
        *_measured(current, history, columns, timing, include_steady=False),
        *entities(feed, columns, open_session),
    ]
    for column in columns:
        measurements += [
            *values.missing(column),
            *values.unfamiliar(column),
            *values.dates(column, timing.ahead),
        ]
    shown = [
        measurement
        for measurement in measurements
        if (measurement.verdict or measurement.metric == "volume") and not is_skipped(feed, measurement)
    ]
    may_hold = feed.learn.level == "hold" and not (feed.allow_empty and not current.rows)
    has_failures = any(measurement.verdict for measurement in shown)
    code = CheckCode.NOTHING_ELSE_UNUSUAL if has_failures else CheckCode.NOTHING_UNUSUAL
    reason = Reason.of(code, columns=len(columns), deliveries=len(history))
    summary = CheckResult(_SUMMARY, "passed", "hold" if may_hold else "warn", reason)
    return [*(_result(measurement, may_hold) for measurement in shown), summary]


def describe(feed: Feed, history: Sequence[ProfiledBatch]) -> list[CheckResult]:
    """Return the limits that the next delivery will meet, for each metric that has a range."""
    if feed.learn.level == "off":
        return []
    history = _usable(history)
    if len(history) < MINIMUM:
        return [_too_early(history)]
    latest, timing = history[-1], clock(history).advanced()
    measurements = _measured(latest, history, _watched(feed, latest, history), timing, include_steady=True)
    expectations = [
        replace(
            measurement,
            verdict=None,
            measured=None,
            reason=Reason.of(CheckCode.EXPECTS, limit=measurement.limit),
        )
        for measurement in measurements
        if not is_skipped(feed, measurement)
    ]
    return [_result(expectation, feed.learn.level == "hold") for expectation in expectations]


def _usable(history: Sequence[ProfiledBatch]) -> list[ProfiledBatch]:
    """Return the batches that make the baseline. An empty one says nothing of what rows are like."""
    return [batch for batch in history if batch.profile.get("version") == VERSION and batch.rows][-HISTORY:]


def _too_early(history: Sequence[ProfiledBatch]) -> CheckResult:
    return _skipped(Reason.of(CheckCode.HISTORY_TOO_SHORT, needed=MINIMUM, published=len(history)))


def _skipped(cause: Reason) -> CheckResult:
    return CheckResult(_SUMMARY, "skipped", reason=Reason.of(CheckCode.CHECK_SKIPPED, cause=cause))


def _watched(feed: Feed, current: ProfiledBatch, history: Sequence[ProfiledBatch]) -> list[ColumnHistory]:
    return [column for column in column_histories(current, history) if column.name not in feed.learn.skip]


def _measured(
    current: ProfiledBatch,
    history: Sequence[ProfiledBatch],
    columns: Sequence[ColumnHistory],
    timing: Clock,
    include_steady: bool,
) -> Iterator[Measurement]:
    """Measure the metrics that have a range. Those that have hardly moved need `include_steady`."""
    yield volume(current, history, timing, include_steady)
    yield shares.duplicates(current, history)
    for column in columns:
        yield from scales.size(column, timing.ahead, include_steady)
        yield from scales.extremes(column, include_steady)
        yield from shares.shares(column, include_steady)
        yield from shares.constant(column, include_steady)
        yield from scales.span(column, include_steady)
        yield from scales.length(column, include_steady)
        yield from scales.categories(column, include_steady)


def _result(measurement: Measurement, may_hold: bool) -> CheckResult:
    return CheckResult(
        check_name(measurement.metric, measurement.column),
        "failed" if measurement.verdict else "passed",
        "hold" if may_hold and measurement.verdict != "warn" else "warn",
        measurement.reason,
        measurement.measured,
        str(measurement.limit),
        measurement.baseline,
        measurement.low,
        measurement.high,
    )
