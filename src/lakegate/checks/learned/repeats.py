"""Old data sent again: a whole delivery's values, or one column's."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.history import ProfiledBatch, Reading, Track, Verdict, novelty

_LIMIT = "new values each time"


def repeats(
    current: ProfiledBatch, history: Sequence[ProfiledBatch], tracks: Sequence[Track]
) -> Iterator[Reading]:
    if whole := _whole(current, history, tracks):
        yield whole
    else:
        yield from filter(None, map(_column, tracks))


def _whole(
    current: ProfiledBatch, history: Sequence[ProfiledBatch], tracks: Sequence[Track]
) -> Reading | None:
    """Dates and labels are left out: a stale export is often stamped afresh."""
    content = {
        name: stats
        for name, stats in current.columns.items()
        if stats["kind"] != "time" and stats["distinct"] > 1
    }

    def digests(seen: ProfiledBatch) -> tuple[str | None, ...]:
        return tuple(seen.columns.get(name, {}).get("digest") for name in content)

    twins = [each for each in history if each.rows == current.rows]
    for name, stats in content.items():
        twins = [each for each in twins if each.columns.get(name, {}).get("digest") == stats["digest"]]
    if not twins or not content or current.rows < 4:
        return None
    past = [digests(each) for each in history]
    pauses = [before == after for before, after in pairwise(past)]
    if pauses[-1] or sum(is_pause for is_pause, _ in groupby(pauses)) > 1:
        return None  # This feed does stand still.
    # A slowly changing list may well return to an earlier state; a lively feed does not.
    is_suspect = twins[-1] is history[-1] or any(_is_lively(each) for each in tracks if each.name in content)
    if not is_suspect and len(set(past)) < len(past):
        return None
    is_rich = sum(stats["distinct"] for stats in content.values()) >= 8
    words = f"it holds the same values as {twins[-1].name}; old data sent again?"
    return Reading("repeat", None, "hold" if is_rich and is_suspect else "warn", words, 1, 0, limit=_LIMIT)


def _column(track: Track) -> Reading | None:
    now = track.now
    if (
        now["distinct"] < 5
        or now["kind"] == "time"
        or track.past[-1].get("digest") == track.past[-2].get("digest")
    ):
        return None
    digests = [stats.get("digest") for stats in track.past]
    if now["digest"] not in digests or len(set(digests)) < len(digests) or not _is_lively(track):
        return None
    if "min" in now and now["max"] - now["min"] + 1 == now["distinct"]:
        return None  # Row numbers repeat whenever the number of rows does.
    twin = track.history[digests.index(now["digest"])]
    words = f"{track.name} holds the same values as in {twin.name}; was it not refreshed?"
    verdict: Verdict = "hold" if now["distinct"] >= 10 and min(_novelties(track)) > 0.1 else "warn"
    return Reading("repeat", track.name, verdict, words, 1, 0, limit=_LIMIT)


def _is_lively(track: Track) -> bool:
    """Whether each delivery brings values of its own, so that a repeat cannot be chance."""
    return median(_novelties(track)) >= 0.15


def _novelties(track: Track) -> list[float]:
    return [novelty(after, before) for before, after in pairwise(track.past[-bands.RECENT :])]
