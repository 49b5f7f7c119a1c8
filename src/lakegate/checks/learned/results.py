"""Judging a delivery against its history, and saying what has been learned."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from lakegate.checks.audit import with_rows
from lakegate.checks.learned.calendar import clock
from lakegate.checks.learned.entities import entities, pairing_of
from lakegate.checks.learned.families import invariants_of
from lakegate.checks.learned.history import (
    MINIMUM,
    READABLE,
    ColumnHistory,
    Measurement,
    ProfiledBatch,
    baseline,
    check_name,
    column_histories,
)
from lakegate.checks.learned.invariants import LONG_ENOUGH, Invariant, breaches
from lakegate.checks.learned.movements import fresh_events, movements
from lakegate.checks.learned.profiles import filled_in
from lakegate.checks.learned.shapes import SHAPES
from lakegate.checks.learned.skips import is_skipped
from lakegate.checks.learned.standing import as_earned
from lakegate.checks.learned.stored_rows import StoredRows
from lakegate.checks.learned.summaries import ranged_summaries, summaries
from lakegate.engine import Session
from lakegate.project import Feed
from lakegate.units import CheckResult, Reason
from lakegate.units.wording import CheckCode, RunCode

_SUMMARY = "learned"
_UPSET_BY_SIZE = ("jump", "range", "precision")
"""A change of unit explains these, which would only suggest other causes."""


def judge(
    feed: Feed,
    current: ProfiledBatch,
    history: Sequence[ProfiledBatch],
    open_session: Callable[[], Session],
    other_senders: Callable[[], Sequence[ProfiledBatch]] = tuple,
    upcoming: Callable[[], Sequence[ProfiledBatch]] = tuple,
) -> list[CheckResult]:
    """Return each failure, the volume, and one result for all that passed. `history` is oldest first.

    `other_senders` gives the batches whose invariants a sender borrows while its own history is short.
    `upcoming` gives those that will be judged next, whose rows are best read together with this one's.
    """
    if feed.learn.level == "off":
        return []
    history = baseline(history)
    borrowed = baseline(other_senders()) if len(history) < LONG_ENOUGH else []
    borrowed = borrowed if len(borrowed) >= LONG_ENOUGH else []
    if len(history) < MINIMUM and not borrowed:
        return [_too_early(history)]
    if current.profile.get("version") not in READABLE:
        return [_skipped(Reason.of(CheckCode.NOT_PROFILED))]
    may_hold = feed.learn.level == "hold" and not (feed.allow_empty and not current.rows)
    with StoredRows(open_session, lambda: [*history[-1:], current, *upcoming()]) as stored:
        *history, current = filled_in(feed, [*history, current], stored)
        columns = column_histories(feed, current, history) if len(history) >= MINIMUM else []
        own = _by_own_history(feed, current, history, columns, stored) if len(history) >= MINIMUM else []
        lent = (
            _by_borrowed(feed, current, [*filled_in(feed, borrowed, stored), *history], stored)
            if borrowed
            else []
        )
        shown = _gravest([*own, *lent])
        results = [_with_rows(stored, _result(found, may_hold), found.rows) for found in shown]
    has_failures = any(measurement.verdict for measurement in shown)
    if len(history) < MINIMUM:
        reason = Reason.of(CheckCode.ONLY_BORROWED, needed=MINIMUM, published=len(history))
    else:
        code = CheckCode.NOTHING_ELSE_UNUSUAL if has_failures else CheckCode.NOTHING_UNUSUAL
        reason = Reason.of(code, columns=len(columns), deliveries=len(history))
    return [*results, CheckResult(_SUMMARY, "passed", "hold" if may_hold else "warn", reason)]


def describe(feed: Feed, history: Sequence[ProfiledBatch]) -> list[CheckResult]:
    """Return the limits that the next delivery will meet, for each metric that has a range."""
    if feed.learn.level == "off":
        return []
    history = baseline(history)
    if len(history) < MINIMUM:
        return [_too_early(history)]
    latest, timing = history[-1], clock(history).advanced()
    columns = column_histories(feed, latest, history)
    expectations = [
        replace(
            measurement,
            verdict=None,
            measured=None,
            reason=Reason.of(CheckCode.EXPECTS, limit=measurement.limit),
        )
        for measurement in ranged_summaries(latest, history, columns, timing, include_steady=True)
        if not is_skipped(feed, measurement)
    ]
    return [_result(expectation, feed.learn.level == "hold") for expectation in expectations]


def _by_own_history(
    feed: Feed,
    current: ProfiledBatch,
    history: Sequence[ProfiledBatch],
    columns: Sequence[ColumnHistory],
    stored: StoredRows,
) -> list[Measurement]:
    measurements = summaries(current, history, columns)
    invariants = list(invariants_of(feed, current, columns))
    if pairing := pairing_of(feed, columns, stored):
        measurements += entities(pairing, current, history)
        invariants += movements(pairing, current, history)
    else:
        invariants += fresh_events(columns, stored)
    shown = [
        measurement
        for measurement in measurements
        if (measurement.verdict or measurement.metric == "volume") and not is_skipped(feed, measurement)
    ]
    shown += breaches(_watched(feed, invariants), current, history, stored)
    earned = [as_earned(measurement, current, history) for measurement in shown]
    rescaled = {found.column for found in earned if (found.metric, found.verdict) == ("size", "hold")}
    return [found for found in earned if not (found.column in rescaled and found.metric in _UPSET_BY_SIZE)]


def _by_borrowed(
    feed: Feed, current: ProfiledBatch, history: Sequence[ProfiledBatch], stored: StoredRows
) -> list[Measurement]:
    invariants = invariants_of(feed, current, column_histories(feed, current, history))
    scale_free = (invariant for invariant in _watched(feed, invariants) if invariant.is_scale_free)
    measurements = []
    for found in breaches(scale_free, current, history, stored):
        is_own_habit = found.metric in SHAPES and found.measured == 1
        earned = replace(found, verdict="warn") if is_own_habit else as_earned(found, current, history)
        measurements.append(
            replace(earned, reason=Reason.of(RunCode.BORROWED_INVARIANT, cause=earned.reason))
        )
    return measurements


def _watched(feed: Feed, invariants: Iterable[Invariant]) -> Iterable[Invariant]:
    return (invariant for invariant in invariants if not is_skipped(feed, invariant))


def _gravest(measurements: Sequence[Measurement]) -> list[Measurement]:
    """Keep one measurement under each name: the first that holds, or else the last; with either's rows."""
    by_name: dict[tuple[str, str | None], Measurement] = {}
    for later in measurements:
        first = by_name.setdefault((later.metric, later.column), later)
        kept = first if first.verdict == "hold" else later
        by_name[later.metric, later.column] = replace(kept, rows=kept.rows or later.rows or first.rows)
    return list(by_name.values())


def _too_early(history: Sequence[ProfiledBatch]) -> CheckResult:
    return _skipped(Reason.of(CheckCode.HISTORY_TOO_SHORT, needed=MINIMUM, published=len(history)))


def _skipped(cause: Reason) -> CheckResult:
    return CheckResult(_SUMMARY, "skipped", reason=Reason.of(CheckCode.CHECK_SKIPPED, cause=cause))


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


def _with_rows(stored: StoredRows, result: CheckResult, rows: str | None) -> CheckResult:
    if not rows:
        return result
    result = with_rows(stored.session, result, rows)
    return replace(result, failing=result.evidence.rows if result.evidence else 0)
