"""Which values a column holds: regular ones gone, unfamiliar ones everywhere, dates out of place."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.history import (
    MINIMUM,
    ColumnHistory,
    Measurement,
    Stats,
    Verdict,
    novelty,
    unlisted,
)
from lakegate.checks.learned.samples import DAY
from lakegate.units import Quoted, Reason
from lakegate.units.wording import CheckCode

_EPOCH = datetime(1970, 1, 1)


def missing(column: ColumnHistory) -> Iterator[Measurement]:
    """Find absent categories that every recent delivery had, in numbers too large to vanish by chance."""
    now, before = column.now, column.past[-1]
    is_number = "min" in before
    if not now["seen"] or not _lists_categories(before) or (column.is_label and is_number):
        return
    past = column.past[-bands.RECENT :]
    if not (gone := _regulars_gone(now, past)):
        return
    share = sum(gone.values())
    turnover = [0, *(_vanished(*pair) for pair in pairwise(past))]
    is_usual = share < 2 * bands.precedent(turnover, column.approved("missing")[-len(past) :])
    if is_usual and (column.is_label or is_number):
        return
    is_slight = is_number and share * now["seen"] < 10
    # When a small category gives way to a new one of the same size, no rows are missing.
    arrived = sum(count for value, count in now["top"].items() if value not in before["top"]) / now["seen"]
    is_renamed = not unlisted(before) and share < 0.1 and arrived > 0.8 * share
    verdict: Verdict = "warn" if is_usual or is_slight or is_renamed or column.is_label else "hold"
    names = sorted(gone, key=lambda value: (-gone[value], value))
    others = Reason.of(CheckCode.OTHER_CATEGORIES) if names[3:] else None
    listed = tuple(map(Quoted, names[:3]))
    reason = Reason.of(CheckCode.CATEGORIES_GONE, column.name, values=listed, others=others, share=share)
    limit = Reason.of(CheckCode.LIMIT_REGULAR_VALUES)
    yield Measurement("missing", column.name, verdict, reason, 0, share, None, None, limit)


def _regulars_gone(now: Stats, past: list[Stats]) -> dict[str, float]:
    """Return each regular value that is now absent, with the least share of rows that it has had."""
    gone, hidden, before = {}, unlisted(now), past[-1]
    for value in sorted(before["top"].keys() - now["top"].keys()):
        if before["top"][value] / before["seen"] * now["seen"] < 3 * hidden:
            continue
        share = min(stats["top"].get(value, 0) / max(stats["seen"], 1) for stats in past)
        is_fixed = not hidden and share >= 0.02 and len({stats["top"][value] for stats in past}) == 1
        if is_fixed or share * now["seen"] >= max(5, 3 * hidden):
            gone[value] = share
    return gone


def _lists_categories(stats: Stats) -> bool:
    if stats["kind"] == "text" and "size" not in stats:
        return True
    return "zeros" in stats and not unlisted(stats) and not any("." in value for value in stats["top"])


def _vanished(before: Stats, after: Stats) -> float:
    """Return the share of rows whose value the next delivery lacks."""
    floor = 3 * unlisted(after)
    counts = (count for value, count in before["top"].items() if count > floor and value not in after["top"])
    return float(sum(counts) / max(before["seen"], 1))


def unfamiliar(column: ColumnHistory) -> Iterator[Measurement]:
    """Find text that used to come from a settled set of values, and no longer does."""
    now = column.now
    if now["kind"] != "text" or "size" in now or now["distinct"] < 2 or novelty(now, column.past[-1]) < 0.6:
        return
    earlier = zip(column.history, column.past, strict=True)
    past = [stats for batch, stats in earlier if stats["seen"] and batch.has_invariants][-bands.RECENT :]
    if len(past) < MINIMUM or column.is_label:
        return
    value = min(novelty(now, stats) for stats in past)
    series = [novelty(after, before) for before, after in pairwise(past)]
    usual = median(series)
    high = max(0.75, usual + 0.6, sorted(series)[-2] + 0.4)
    if value > high and now["seen"] <= 4 * past[-1]["seen"]:
        reason = Reason.of(CheckCode.UNFAMILIAR_VALUES, column.name, share=value, usual=usual)
        limit = Reason.of(CheckCode.LIMIT_SHARE_UP_TO, high=high)
        yield Measurement("values", column.name, "hold", reason, value, usual, None, high, limit)


def dates(column: ColumnHistory, ahead: int) -> Iterator[Measurement]:
    """Find dates that have stopped advancing, or that lie far from all others."""
    now = column.now
    if now["kind"] != "time" or "min" not in now:
        return
    past = [stats for stats in column.past[-bands.RECENT :] if stats["kind"] == "time" and "min" in stats]
    if len(past) < MINIMUM:
        return
    latest = [stats["max"] for stats in past]
    steps = [after - before for before, after in pairwise(latest)]
    if now["max"] in latest and min(steps) > 0:
        reason = Reason.of(CheckCode.STALE_DATES, column.name, latest=_moment(now["max"]))
        limit = Reason.of(CheckCode.LIMIT_LATER_DATES)
        yield Measurement("dates", column.name, "hold", reason, 0, median(steps), None, None, limit)
        return
    if _is_swapped(now["max"], latest[-1], median(steps)):
        reason = Reason.of(
            CheckCode.DAY_AND_MONTH_SWAPPED,
            column.name,
            latest=_moment(now["max"]),
            before=_moment(latest[-1]),
        )
        limit = Reason.of(CheckCode.LIMIT_LATER_DATES)
        yield Measurement("dates", column.name, "hold", reason, now["max"], latest[-1], None, None, limit)
        return
    first, last = min(stats["min"] for stats in past), max(latest)
    room = max(last - first, 10 * ahead * median(steps), 30 * DAY)
    beyond, moment, edge = max((first - now["min"], now["min"], first), (now["max"] - last, now["max"], last))
    if beyond > room:
        verdict: Verdict = "hold" if beyond > max(3 * room, 3650 * DAY) else "warn"
        low, high = first - room, last + room
        reason = Reason.of(CheckCode.DISTANT_DATE, column.name, moment=_moment(moment), nearest=_moment(edge))
        limit = Reason.of(CheckCode.LIMIT_DATES, earliest=_moment(low), latest=_moment(high))
        yield Measurement("dates", column.name, verdict, reason, moment, edge, low, high, limit)


def _is_swapped(seconds: float, previous: float, step: float) -> bool:
    """Whether a time is far from the one before it, and would follow it with day and month exchanged."""
    if step <= 0 or abs(seconds - previous) < max(10 * step, 20 * DAY):
        return False
    try:
        moment = _EPOCH + timedelta(seconds=seconds)
        swapped = (moment.replace(month=moment.day, day=moment.month) - _EPOCH).total_seconds()
    except (OverflowError, ValueError):
        return False
    return 0 < swapped - previous <= 7 * step


def _moment(seconds: float) -> str | Reason:
    try:
        return str(_EPOCH + timedelta(seconds=round(seconds))).removesuffix(" 00:00:00")
    except OverflowError:
        return Reason.of(CheckCode.DISTANT_YEAR, year=1970 + seconds / DAY / 365.25)
