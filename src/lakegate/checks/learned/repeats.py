"""Old data sent again: a whole delivery's values, or one column's."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.history import Reading, Seen, Track, Verdict, novelty

_LIMIT = "new values each time"


def repeats(current: Seen, history: Sequence[Seen], tracks: Sequence[Track]) -> Iterator[Reading]:
    if whole := _whole(current, history, tracks):
        yield whole
    else:
        yield from filter(None, map(_column, tracks))


def _whole(current: Seen, history: Sequence[Seen], tracks: Sequence[Track]) -> Reading | None:
    """Dates and labels are left out: a stale export is often stamped afresh."""
    twins = [each for each in history if each.rows == current.rows]
    content = [each for each in tracks if each.now["kind"] != "time" and each.now["distinct"] > 1]
    for track in content if twins else ():
        twins = [each for each in twins if _digest(each, track.name) == track.now["digest"]]
    if not twins or not content or current.rows < 4:
        return None
    digests = [tuple(_digest(each, track.name) for track in content) for each in history]
    is_previous = twins[-1] is history[-1]
    if any(before == after for before, after in pairwise(digests)):
        return None
    # A slowly changing list may well return to an earlier state.
    is_lively = any(_is_lively(track) for track in content)
    if not is_lively and not is_previous and len(set(digests)) < len(digests):
        return None
    is_rich = sum(track.now["distinct"] for track in content) >= 8
    verdict: Verdict = "hold" if is_rich and (is_previous or is_lively) else "warn"
    words = f"it holds the same values as {twins[-1].name}; old data sent again?"
    return Reading("repeat", None, verdict, words, 1, 0, limit=_LIMIT)


def _column(track: Track) -> Reading | None:
    now = track.now
    if now["distinct"] < 5 or now["kind"] == "time" or now["digest"] == _before_previous(track):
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


def _before_previous(track: Track) -> str | None:
    """The digest of a column that has been standing still, which is the common case and needs no search."""
    digest = track.past[-1].get("digest")
    return digest if digest == track.past[-2].get("digest") else None


def _is_lively(track: Track) -> bool:
    """Whether each delivery brings values of its own, so that a repeat cannot be chance."""
    return median(_novelties(track)) >= 0.15


def _novelties(track: Track) -> list[float]:
    return [novelty(after, before) for before, after in pairwise(track.past[-bands.RECENT :])]


def _digest(seen: Seen, column: str) -> str | None:
    return seen.columns.get(column, {}).get("digest")
