"""Which values a column holds: regular ones gone, strange ones everywhere, dates out of place."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.history import MINIMUM, Reading, Stats, Track, Verdict, novelty
from lakegate.units.wording import percent

_DAY = 86_400


def missing(track: Track) -> Iterator[Reading]:
    """A category that every recent delivery had, in numbers too large to vanish by chance."""
    now, before = track.now, track.past[-1]
    is_number = "min" in before
    if not now["seen"] or not _lists_categories(before) or (track.is_label and is_number):
        return
    past = track.past[-bands.RECENT :]
    if not (gone := _regulars_gone(now, past)):
        return
    share = sum(gone.values())
    turnover = [0, *(_vanished(*pair) for pair in pairwise(past))]
    is_usual = share < 2 * bands.precedent(turnover, track.approved("missing")[-len(past) :])
    if is_usual and (track.is_label or is_number):
        return
    is_slight = is_number and share * now["seen"] < 10
    # When a small category gives way to a new one of the same size, no rows are missing.
    arrived = sum(count for value, count in now["top"].items() if value not in before["top"]) / now["seen"]
    is_renamed = not _unlisted(before) and share < 0.1 and arrived > 0.8 * share
    verdict: Verdict = "warn" if is_usual or is_slight or is_renamed or track.is_label else "hold"
    names = sorted(gone, key=lambda value: (-gone[value], value))
    listed = ", ".join(f"`{name}`" for name in names[:3]) + (" and others" if names[3:] else "")
    words = f"{track.name} has no {listed}, usually at least {percent(share)} of rows; left out, or renamed?"
    yield Reading("missing", track.name, verdict, words, 0, share, limit="every regular value is present")


def _regulars_gone(now: Stats, past: list[Stats]) -> dict[str, float]:
    """Each such value, with the least share of rows that it has had."""
    gone, unlisted = {}, _unlisted(now)
    for value in sorted(past[-1]["top"].keys() - now["top"].keys()):
        share = min(stats["top"].get(value, 0) / max(stats["seen"], 1) for stats in past)
        is_fixed = not unlisted and share >= 0.02 and len({stats["top"][value] for stats in past}) == 1
        if is_fixed or share * now["seen"] >= max(5, 3 * unlisted):
            gone[value] = share
    return gone


def _lists_categories(stats: Stats) -> bool:
    if stats["kind"] == "text" and "size" not in stats:
        return True
    return "zeros" in stats and not _unlisted(stats) and not any("." in value for value in stats["top"])


def _unlisted(stats: Stats) -> int:
    """The most rows that a value can have without being among the commonest."""
    return 0 if stats["distinct"] <= len(stats["top"]) else min(stats["top"].values(), default=1)


def _vanished(before: Stats, after: Stats) -> float:
    """The share of rows whose value the next delivery lacks."""
    floor = 3 * _unlisted(after)
    counts = (count for value, count in before["top"].items() if count > floor and value not in after["top"])
    return float(sum(counts) / max(before["seen"], 1))


def strangers(track: Track) -> Iterator[Reading]:
    """Text that used to come from a settled set of values, and no longer does."""
    now = track.now
    if now["kind"] != "text" or "size" in now or now["distinct"] < 2 or novelty(now, track.past[-1]) < 0.6:
        return
    past = [stats for stats in track.past[-bands.RECENT :] if stats["seen"]]
    if len(past) < MINIMUM or track.is_label:
        return
    value = min(novelty(now, stats) for stats in past)
    series = [novelty(after, before) for before, after in pairwise(past)]
    usual = median(series)
    high = max(0.75, usual + 0.6, sorted(series)[-2] + 0.4)
    if value > high and now["seen"] <= 4 * past[-1]["seen"]:
        words = (
            f"about {percent(value)} of the values of {track.name} are new, against a usual {percent(usual)}"
        )
        words += "; a new spelling, or another column's values?"
        yield Reading("values", track.name, "hold", words, value, usual, None, high, f"up to {percent(high)}")


def dates(track: Track, ahead: int) -> Iterator[Reading]:
    """Dates that have stopped advancing, or that lie far from all others."""
    now = track.now
    if now["kind"] != "time" or "min" not in now:
        return
    past = [stats for stats in track.past[-bands.RECENT :] if stats["kind"] == "time" and "min" in stats]
    if len(past) < MINIMUM:
        return
    latest = [stats["max"] for stats in past]
    steps = [after - before for before, after in pairwise(latest)]
    if now["max"] in latest and min(steps) > 0:
        words = (
            f"{track.name} ends at {_moment(now['max'])}, as an earlier delivery did; old data sent again?"
        )
        yield Reading("dates", track.name, "hold", words, 0, median(steps), limit="later dates each time")
        return
    first, last = min(stats["min"] for stats in past), max(latest)
    room = max(last - first, 10 * ahead * median(steps), 30 * _DAY)
    beyond, moment, edge = max((first - now["min"], now["min"], first), (now["max"] - last, now["max"], last))
    if beyond > room:
        verdict: Verdict = "hold" if beyond > max(3 * room, 3650 * _DAY) else "warn"
        words = f"{track.name} reaches {_moment(moment)}, far from the {_moment(edge)} seen before"
        limit = f"{_moment(first - room)} to {_moment(last + room)}"
        yield Reading("dates", track.name, verdict, words, moment, edge, first - room, last + room, limit)


def _moment(seconds: float) -> str:
    try:
        return str(datetime(1970, 1, 1) + timedelta(seconds=round(seconds))).removesuffix(" 00:00:00")
    except OverflowError:
        return f"the year {1970 + seconds / _DAY / 365.25:.0f}"
