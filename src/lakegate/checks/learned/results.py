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
    ProfiledBatch,
    Reading,
    Track,
    check_name,
    tracks,
)
from lakegate.checks.learned.repeats import repeats
from lakegate.checks.learned.skips import is_skipped
from lakegate.checks.learned.swaps import swaps
from lakegate.checks.learned.volume import volume
from lakegate.engine import Session
from lakegate.errors import counted
from lakegate.project import Feed
from lakegate.units import CheckResult

_SUMMARY = "learned"


def judge(
    feed: Feed, current: ProfiledBatch, history: Sequence[ProfiledBatch], open_session: Callable[[], Session]
) -> list[CheckResult]:
    """Each failure, the volume, and one result for all that passed. `history` is oldest first."""
    if feed.learn.level == "off":
        return []
    history = _usable(history)
    if len(history) < MINIMUM:
        return [_too_early(history)]
    if current.profile.get("version") != VERSION:
        return [CheckResult(_SUMMARY, "skipped", reason="skipped: its rows could not be profiled")]
    timing, columns = clock([*history, current]), _watched(feed, current, history)
    readings = [
        *repeats(current, history, columns),  # These two explain most of what else they upset.
        *swaps(columns),
        *_measured(current, history, columns, timing, every=False),
        *entities(feed, columns, open_session),
    ]
    for track in columns:
        readings += [*values.missing(track), *values.strangers(track), *values.dates(track, timing.ahead)]
    shown = [
        each for each in readings if (each.verdict or each.metric == "volume") and not is_skipped(feed, each)
    ]
    may_hold = feed.learn.level == "hold" and not (feed.allow_empty and not current.rows)
    scope = f"{counted(len(columns), 'column')} against {counted(len(history), 'delivery', 'deliveries')}"
    ending = "nothing else unusual" if any(each.verdict for each in shown) else "nothing unusual"
    summary = CheckResult(_SUMMARY, "passed", "hold" if may_hold else "warn", f"{scope}: {ending}")
    return [*(_result(each, may_hold) for each in shown), summary]


def describe(feed: Feed, history: Sequence[ProfiledBatch]) -> list[CheckResult]:
    """The limits that the next delivery will meet, for each metric that has a range."""
    if feed.learn.level == "off":
        return []
    history = _usable(history)
    if len(history) < MINIMUM:
        return [_too_early(history)]
    latest, timing = history[-1], clock(history).advanced()
    readings = _measured(latest, history, _watched(feed, latest, history), timing, every=True)
    ranges = (
        replace(each, verdict=None, measured=None, message=f"expects {each.limit}") for each in readings
    )
    return [_result(each, feed.learn.level == "hold") for each in ranges if not is_skipped(feed, each)]


def _usable(history: Sequence[ProfiledBatch]) -> list[ProfiledBatch]:
    """An empty delivery says nothing about what rows look like, or how many come."""
    return [each for each in history if each.profile.get("version") == VERSION and each.rows][-HISTORY:]


def _too_early(history: Sequence[ProfiledBatch]) -> CheckResult:
    message = f"skipped: learning needs {MINIMUM} published deliveries, and has {len(history)}"
    return CheckResult(_SUMMARY, "skipped", reason=message)


def _watched(feed: Feed, current: ProfiledBatch, history: Sequence[ProfiledBatch]) -> list[Track]:
    return [each for each in tracks(current, history) if each.name not in feed.learn.skip]


def _measured(
    current: ProfiledBatch,
    history: Sequence[ProfiledBatch],
    columns: Sequence[Track],
    timing: Clock,
    every: bool,
) -> Iterator[Reading]:
    """The metrics that have a range. Unless `every`, those that have hardly moved are not worked out."""
    yield volume(current, history, timing)
    yield shares.duplicates(current, history)
    for track in columns:
        yield from scales.size(track, timing.ahead, every)
        yield from scales.extremes(track, every)
        yield from shares.shares(track, every)
        yield from shares.constant(track, every)
        yield from scales.span(track, every)
        yield from scales.length(track, every)
        yield from scales.categories(track, every)


def _result(reading: Reading, may_hold: bool) -> CheckResult:
    return CheckResult(
        check_name(reading.metric, reading.column),
        "failed" if reading.verdict else "passed",
        "hold" if may_hold and reading.verdict != "warn" else "warn",
        reading.message,
        reading.measured,
        reading.limit,
        reading.baseline,
        reading.low,
        reading.high,
    )
