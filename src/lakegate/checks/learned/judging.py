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
    Reading,
    Seen,
    Track,
    Verdict,
    check_name,
    tracks,
)
from lakegate.checks.learned.repeats import repeats
from lakegate.checks.learned.swaps import swaps
from lakegate.checks.learned.volume import volume
from lakegate.engine import Session
from lakegate.errors import counted, did_you_mean
from lakegate.project import Feed
from lakegate.project.fields import Misplaced
from lakegate.units import CheckResult

SUMMARY = "learned"
DELIVERY_METRICS = ("volume", "duplicates", "repeat", "keys")
COLUMN_METRICS = (
    *("nulls", "zeros", "negatives", "format", "constant", "size", "largest", "smallest", "length"),
    *("categories", "missing", "values", "dates", "repeat", "swapped", "span", "gaps", "changes", "jump"),
)


def judge(
    feed: Feed, current: Seen, history: Sequence[Seen], open_session: Callable[[], Session]
) -> list[CheckResult]:
    """Each failure, the volume, and one result for all that passed. `history` is oldest first."""
    if feed.learn.level == "off":
        return []
    history = _usable(history)
    if len(history) < MINIMUM or not _usable([current]):
        return [_too_early(history)]
    timing, columns = clock([*history, current]), _watched(feed, current, history)
    readings = [
        *repeats(current, history, columns),  # These two explain most of what else they upset.
        *swaps(columns),
        *_measured(current, history, columns, timing, every=False),
        *entities(feed, columns, open_session),
    ]
    for track in columns:
        readings += [*values.missing(track), *values.strangers(track), *values.dates(track, timing.ahead)]
    shown = [each for each in readings if (each.verdict or each.metric == "volume") and _is_on(feed, each)]
    scope = (
        f"{counted(len(columns), 'column')} compared with {counted(len(history), 'delivery', 'deliveries')}"
    )
    ending = "nothing else unusual" if any(each.verdict for each in shown) else "nothing unusual"
    summary = CheckResult(SUMMARY, "passed", _cap(feed), f"{scope}: {ending}")
    return [*(_result(feed, each) for each in shown), summary]


def describe(feed: Feed, history: Sequence[Seen]) -> list[CheckResult]:
    """The limits that the next delivery will meet, for each metric that has a range."""
    if feed.learn.level == "off":
        return []
    history = _usable(history)
    if len(history) < MINIMUM:
        return [_too_early(history)]
    latest, timing = history[-1], clock(history)
    timing = Clock([*timing.ticks, timing.ticks[-1] + 1], timing.periods)
    readings = _measured(latest, history, _watched(feed, latest, history), timing, every=True)
    return [
        _result(feed, replace(each, verdict=None, measured=None, message=f"expected: {each.limit}"))
        for each in readings
        if _is_on(feed, each)
    ]


def check_skips(feed: Feed) -> None:
    """Refuse a `skip` entry that can match nothing. Any name may be an undeclared column's."""
    columns = [*feed.columns, *feed.derive]
    metrics = sorted({*DELIVERY_METRICS, *COLUMN_METRICS})
    for entry in feed.learn.skip:
        if entry in columns or entry in metrics:
            continue
        column, _, metric = entry.rpartition(".")
        if column in columns and metric not in COLUMN_METRICS:
            problem = f"`{metric}` is not a metric of a column.{did_you_mean(metric, COLUMN_METRICS)}"
            raise Misplaced(("learn",), f"{problem} The metrics: {', '.join(COLUMN_METRICS)}")
        name = column if metric in COLUMN_METRICS else entry
        hint = did_you_mean(name, metrics + columns)
        is_closed = feed.new_columns != "add"
        if name not in columns and (is_closed or (not column and _is_near(name, metrics))):
            raise Misplaced(("learn",), f"`{name}` is neither a metric nor a declared column.{hint}")


def _is_near(name: str, metrics: Sequence[str]) -> bool:
    import difflib

    return bool(difflib.get_close_matches(name, metrics, cutoff=0.8))


def _usable(history: Sequence[Seen]) -> list[Seen]:
    return [each for each in history if each.profile and each.profile.get("version") == VERSION][-HISTORY:]


def _too_early(history: Sequence[Seen]) -> CheckResult:
    message = f"skipped: learning needs {MINIMUM} published deliveries, and there are {len(history)}"
    return CheckResult(SUMMARY, "skipped", message=message)


def _watched(feed: Feed, current: Seen, history: Sequence[Seen]) -> list[Track]:
    return [each for each in tracks(current, history) if each.name not in feed.learn.skip]


def _measured(
    current: Seen, history: Sequence[Seen], columns: Sequence[Track], timing: Clock, every: bool
) -> Iterator[Reading]:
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


def _is_on(feed: Feed, reading: Reading) -> bool:
    return not {reading.metric, f"{reading.column}.{reading.metric}"}.intersection(feed.learn.skip)


def _cap(feed: Feed) -> Verdict:
    return "hold" if feed.learn.level == "hold" else "warn"


def _result(feed: Feed, reading: Reading) -> CheckResult:
    return CheckResult(
        check_name(reading.metric, reading.column),
        "failed" if reading.verdict else "passed",
        "warn" if reading.verdict == "warn" else _cap(feed),
        reading.message,
        reading.measured,
        reading.limit,
        reading.baseline,
        reading.low,
        reading.high,
    )
