"""Comparing each entity's row with its row in the previous delivery.

This is the one signal that reads rows again, so it runs only where the profiles leave a doubt.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.history import (
    MINIMUM,
    ProfiledBatch,
    Reading,
    Track,
    Verdict,
    check_name,
    novelty,
)
from lakegate.checks.learned.pairs import Comparison, Pairing
from lakegate.engine import QueryError, Session
from lakegate.errors import StorageError
from lakegate.project import Feed
from lakegate.units.wording import number, percent

_MAX_COLUMNS = 24
_JUMP = bands.factors(30, 80)
_THOUSANDFOLD = math.log(500)


@dataclass(frozen=True)
class _Habit:
    """How recent deliveries differed from the one before each."""

    comparisons: Sequence[Comparison]
    deliveries: Sequence[ProfiledBatch]

    def record(self, metric: str, column: str | None, read: Callable[[Comparison], float]) -> float:
        approved = [check_name(metric, column) in each.waived for each in self.deliveries]
        values = [read(each) for each in self.comparisons]
        return max(bands.precedent(values, approved), values[-1])


def entities(feed: Feed, tracks: Sequence[Track], open_session: Callable[[], Session]) -> list[Reading]:
    usable = [each for each in tracks if each.now["kind"] in ("number", "text") and not each.is_label]
    key = _key(feed, usable)
    others = [each for each in usable if each not in key][:_MAX_COLUMNS]
    if not key or not _is_in_doubt(key, others):
        return []
    numbers = tuple(each.name for each in others if each.now["kind"] == "number" or "zeros" in each.now)
    texts = tuple(each.name for each in others if each.name not in numbers)
    with ExitStack() as closing:
        pairing = Pairing(tuple(each.name for each in key), numbers, texts, open_session, closing)
        try:
            return _judge(pairing, key[0].current, key[0].history[-MINIMUM - 1 :])
        except (StorageError, QueryError):
            return []  # An earlier delivery's rows may have been collected; the profiles still judge it.


def _key(feed: Feed, tracks: Sequence[Track]) -> list[Track]:
    """The columns that name an entity which comes back in each delivery."""
    if not tracks:
        return []
    rows = tracks[0].history[-1].profile["sampled"]
    if feed.key:
        key = [each for each in tracks if each.name in feed.key and _recurs(each)]
    else:
        names = [each for each in tracks if "length" in each.past[-1] and "zeros" not in each.past[-1]]
        names = [each for each in names if _recurs(each)]
        unique = [each for each in [*names, *tracks] if _is_identifier(each) and _recurs(each)]
        key = unique[:1] or (names if _could_name_rows(names, rows) else [])
    return key if math.prod(each.past[-1]["distinct"] for each in key) >= 0.9 * rows else []


def _could_name_rows(names: Sequence[Track], rows: int) -> bool:
    """One of them is nearly enough, or together they form a grid. Otherwise they only classify events."""
    counts = [each.past[-1]["distinct"] for each in names]
    return bool(max(counts, default=0) >= 0.2 * rows or math.prod(counts) <= 2 * rows)


def _recurs(track: Track) -> bool:
    return median(novelty(after, before) for before, after in pairwise(track.past[-4:])) <= 0.3


def _is_identifier(track: Track) -> bool:
    return all(
        stats["distinct"] >= 0.98 * stats["seen"]
        and stats["nulls"] < 0.02
        and ("zeros" not in stats or "gaps" in stats)
        for stats in track.past[-3:]
    )


def _is_in_doubt(key: Sequence[Track], others: Sequence[Track]) -> bool:
    if any(novelty(each.past[-1], each.now) > 0 for each in key):
        return True
    for track in others:
        now, before, earlier = (stats.get("digest") for stats in (track.now, *track.past[:-3:-1]))
        if now == before:
            continue
        if before == earlier:
            return True
        if "size" in track.now:
            if _could_hide_a_jump(track) or _has_hardly_moved(track):
                return True
        elif track.now["distinct"] > 8 and _recurs(track):
            return True
    return False


def _could_hide_a_jump(track: Track) -> bool:
    """Whether a small value could grow a thousandfold and still look ordinary beside the largest."""
    now = track.now
    return bool(math.log(max(now["max"], -now["min"])) - (now["size"] - now["scatter"]) > math.log(50))


def _has_hardly_moved(track: Track) -> bool:
    sizes = [stats["size"] for stats in [*track.past[-8:], track.now] if "size" in stats]
    moves = [abs(after - before) for before, after in pairwise(sizes)]
    return len(moves) > 2 and bool(moves[-1] < 0.1 * median(moves[:-1]))


def _judge(pairing: Pairing, current: ProfiledBatch, recent: Sequence[ProfiledBatch]) -> list[Reading]:
    now = pairing.compare(recent[-1], current)
    if now is None:
        return []
    pairs = [(pairing.compare(old, new), new) for old, new in pairwise(recent)]
    usual = [(each, new) for each, new in pairs if each and each.matched > 0.5 * each.entities]
    if len(usual) < MINIMUM - 2:
        return []
    habit = _Habit([each for each, _ in usual], [new for _, new in usual])
    readings = list(_readings(pairing, now, habit))
    if readings and recent[-1].waived and (other := pairing.compare(recent[-2], current)):
        # An approved delivery may have been a one-off, which this one undoes.
        still = {(each.metric, each.column) for each in _readings(pairing, other, habit)}
        readings = [each for each in readings if (each.metric, each.column) in still]
    return readings


def _readings(pairing: Pairing, now: Comparison, habit: _Habit) -> Iterator[Reading]:
    yield from _lost(" and ".join(pairing.key), now, habit)
    for name in now.changed:
        yield from _changes(name, now, habit)
    for name in now.jumps:
        yield from _jump(name, now, habit)


def _lost(key: str, now: Comparison, habit: _Habit) -> Iterator[Reading]:
    """Entities are renamed from time to time, so this holds late; a plain loss of rows is `volume`'s."""
    share = now.lost / max(now.entities, 1)
    most = habit.record("keys", None, lambda each: each.lost / each.entities)
    if now.lost >= 3 and share > max(0.03, 2.5 * most):
        high = max(0.4, 3 * most)
        words = f"{percent(share)} of the previous delivery's {key} are gone, against {percent(most)} at most"
        verdict: Verdict = "hold" if share > high else "warn"
        yield Reading("keys", None, verdict, words, share, most, None, high, f"up to {percent(high)}")


def _changes(name: str, now: Comparison, habit: _Habit) -> Iterator[Reading]:
    share = now.changed[name]
    most = habit.record("changes", name, lambda each: each.changed[name])
    least = min(each.changed[name] for each in habit.comparisons)
    words = f"{name} changed in {percent(share)} of the rows that the previous delivery also had"
    low, high = least / 5, 0.3 + 3 * most
    if most < 0.1 and share > high and share * now.matched >= 5:
        # A quantity or a flag that has been at rest may start to move; a description should not.
        stats = habit.deliveries[-1].columns.get(name, {})
        is_descriptive = (
            stats.get("distinct", 0) > 2 and not stats.get("zeros") and not (most and "size" in stats)
        )
        is_gross = is_descriptive and share > 2 / 3 and share * now.matched >= 10
        verdict: Verdict = "hold" if is_gross else "warn"
        words += f", against {percent(most)} at most before; restyled, or are rows out of line?"
        yield Reading("changes", name, verdict, words, share, most, None, high, f"up to {percent(high)}")
    elif share < low and least >= 0.2 and least * now.matched >= 10:
        words += f", against at least {percent(least)} before; old data sent again?"
        yield Reading("changes", name, "hold", words, share, least, low, None, f"at least {percent(low)}")


def _jump(name: str, now: Comparison, habit: _Habit) -> Iterator[Reading]:
    jump = now.jumps[name]
    most = habit.record("jump", name, lambda each: each.jumps[name].rise if name in each.jumps else 0)
    margin = _JUMP | bands.Margin(1.5 * most, 1.75 * most)
    if jump.rise <= margin.warn:
        return
    stats = habit.deliveries[-1].columns.get(name, {})
    largest = max(stats.get("max", 0), -stats.get("min", 0))
    # From next to nothing, a small count or an amount that crosses zero can grow by any factor.
    is_gross = jump.rise > _THOUSANDFOLD or (abs(jump.new) > 0.1 * largest and abs(jump.old) >= 10)
    is_gross &= abs(jump.new) > largest or not stats.get("negatives", 0) > 0.02
    words = f"{name} went from {number(jump.old)} to {number(jump.new)} for {jump.entity}; a typing error?"
    factor, usual, high = (math.exp(min(each, 709)) for each in (jump.rise, most, margin.hold))
    verdict: Verdict = "hold" if is_gross and jump.rise > margin.hold else "warn"
    yield Reading("jump", name, verdict, words, factor, usual, None, high, f"up to {number(high)} times")
