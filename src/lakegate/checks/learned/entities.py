"""Comparing each entity's row with its row in the previous delivery.

This is the one signal that reads rows again, so it runs only where profiles leave a doubt.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.history import MINIMUM, Reading, Seen, Track, Verdict, check_name, novelty
from lakegate.checks.learned.profiling import as_number
from lakegate.checks.words import number, percent
from lakegate.engine import QueryError, Session, ident, idents
from lakegate.errors import StorageError
from lakegate.project import Feed

_SAMPLE_KEYS = 50_000
_MAX_COLUMNS = 24
_REMEMBERED = 256
_JUMP = bands.factors(30, 60)
_THOUSANDFOLD = math.log(500)

_comparisons: dict[tuple[object, ...], "_Comparison"] = {}
"""By content, so never out of date. In a backfill, each comparison is in the next few baselines."""


@dataclass(frozen=True, slots=True)
class _Comparison:
    matched: int
    lost: float
    """The share of the earlier delivery's entities that the later one lacks."""
    changed: dict[str, float]
    jumps: dict[str, tuple[float, float, float, str]]
    """The greatest rise in each column of numbers: its logarithm, from, to, and whose."""


@dataclass(frozen=True)
class _Plan:
    key: tuple[str, ...]
    columns: tuple[str, ...]
    numbers: tuple[str, ...]


def entities(
    feed: Feed, tracks: Sequence[Track], history: Sequence[Seen], open_session: Callable[[], Session]
) -> list[Reading]:
    usable = [each for each in tracks if each.now["distinct"] > 1 and each.now["kind"] in ("number", "text")]
    key = _key(feed, usable)
    others = [each for each in usable if each not in key][:_MAX_COLUMNS]
    if not key or not _is_in_doubt(key, others):
        return []
    numbers = tuple(each.name for each in others if "size" in each.now)
    plan = _Plan(tuple(each.name for each in key), tuple(each.name for each in others), numbers)
    current, recent = key[0].current, [each for each in history if each.rows][-MINIMUM - 1 :]
    with ExitStack() as stack:
        sessions: list[Session] = []

        def session() -> Session:
            return (
                sessions[0]
                if sessions
                else sessions.append(stack.enter_context(open_session())) or sessions[0]
            )

        try:
            return _judge(plan, current, recent, lambda old, new: _compare(session, plan, old, new))
        except (StorageError, QueryError):
            return []  # An earlier delivery's rows may have been collected; the profiles still judge it.


def _key(feed: Feed, tracks: Sequence[Track]) -> list[Track]:
    """The columns that name an entity which comes back in each delivery."""
    recurring = [each for each in tracks if _recurs(each)]
    rows = tracks[0].current.profile["sampled"] if tracks else 0
    if feed.key:
        key = [each for each in recurring if each.name in feed.key]
    else:
        names = [each for each in recurring if each.now["kind"] == "text" and "size" not in each.now]
        unique = [each for each in [*names, *recurring] if _is_identifier(each)]
        key = unique[:1] or (names if _could_name_rows(names, rows) else [])
    return key if key and math.prod(each.now["distinct"] for each in key) >= 0.9 * rows else []


def _could_name_rows(names: Sequence[Track], rows: int) -> bool:
    """One of them is nearly enough, or together they form a grid. Otherwise they only classify events."""
    counts = [each.now["distinct"] for each in names]
    return max(counts, default=0) >= 0.2 * rows or math.prod(counts) <= 2 * rows


def _recurs(track: Track) -> bool:
    return median(novelty(after, before) for before, after in pairwise(track.past[-4:])) <= 0.3


def _is_identifier(track: Track) -> bool:
    if "size" in track.now and "gaps" not in track.past[-1]:
        return False
    return all(
        stats["distinct"] >= 0.98 * stats["seen"] and stats["nulls"] < 0.02 for stats in track.past[-3:]
    )


def _is_in_doubt(key: Sequence[Track], others: Sequence[Track]) -> bool:
    if any(novelty(each.past[-1], each.now) > 0 for each in key):
        return True
    for track in others:
        now, before = track.now, track.past[-1]
        if now["digest"] == before.get("digest"):
            continue
        if before.get("digest") == track.past[-2].get("digest") or (
            "size" not in now and _recurs(track) and now["distinct"] > 8
        ):
            return True
        if "size" in now and (_could_hide_a_jump(track) or _has_hardly_moved(track)):
            return True
    return False


def _could_hide_a_jump(track: Track) -> bool:
    """Whether a small value could grow a thousandfold and still look ordinary beside the largest."""
    now = track.now
    return bool(math.log(max(now["max"], -now["min"])) - (now["size"] - now["scatter"]) > math.log(50))


def _has_hardly_moved(track: Track) -> bool:
    sizes = [stats["size"] for stats in [*track.past[-8:], track.now] if "size" in stats]
    moves = [abs(after - before) for before, after in pairwise(sizes)]
    return len(moves) > 2 and moves[-1] < 0.1 * median(moves[:-1])


def _judge(
    plan: _Plan, current: Seen, recent: list[Seen], compare: Callable[[Seen, Seen], _Comparison | None]
) -> list[Reading]:
    now = compare(recent[-1], current)
    if now is None:
        return []
    pairs = [(compare(old, new), new) for old, new in pairwise(recent)]
    usual = [(each, new) for each, new in pairs if each and each.matched >= 0.5 * min(new.rows, _SAMPLE_KEYS)]
    if len(usual) < MINIMUM - 2:
        return []
    readings = list(_readings(plan, now, usual))
    if readings and recent[-1].waived and (other := compare(recent[-2], current)):
        # An approved delivery may have been a one-off, which this one undoes.
        still = {(each.metric, each.column) for each in _readings(plan, other, usual)}
        readings = [each for each in readings if (each.metric, each.column) in still]
    return readings


def _readings(plan: _Plan, now: _Comparison, usual: list[tuple[_Comparison, Seen]]) -> Iterator[Reading]:
    def record(metric: str, column: str | None, values: list[float]) -> float:
        return bands.precedent(values, [check_name(metric, column) in seen.waived for _, seen in usual])

    before = usual[-1][1].columns
    reach = {name: max(stats["max"], -stats["min"]) for name, stats in before.items() if "zeros" in stats}
    whose = " and ".join(plan.key)
    lost = record("keys", None, [each.lost for each, _ in usual])
    high = max(0.4, 3 * lost)
    if now.lost > max(0.03, 2.5 * lost) and now.lost * now.matched >= 3 * (1 - now.lost):
        words = (
            f"{percent(now.lost)} of the previous delivery's {whose} are gone, against {percent(lost)} before"
        )
        # Entities are renamed from time to time; a plain loss of rows is for `volume` to hold.
        verdict: Verdict = "hold" if now.lost > high else "warn"
        yield Reading("keys", None, verdict, words, now.lost, lost, None, high, f"up to {percent(high)}")
    for name in plan.columns if now.matched >= 5 else ():
        shares = [each.changed[name] for each, _ in usual]
        if reading := _changes(name, now, record("changes", name, shares), min(shares)):
            yield reading
    for name, (jump, old, new, who) in now.jumps.items():
        worst = record("jump", name, [each.jumps.get(name, (0.0,))[0] for each, _ in usual])
        margin = _JUMP | bands.Margin(1.5 * worst, 1.75 * worst)
        if jump > margin.warn:
            words = f"{name} went from {number(old)} to {number(new)} for {who}; a typing error?"
            factor, usual_factor, high = (math.exp(min(each, 709)) for each in (jump, worst, margin.hold))
            is_gross = jump > margin.hold and (jump > _THOUSANDFOLD or abs(new) > 0.1 * reach.get(name, 0))
            verdict = "hold" if is_gross else "warn"
            yield Reading(
                "jump", name, verdict, words, factor, usual_factor, None, high, f"up to {number(high)} times"
            )


def _changes(name: str, now: _Comparison, most: float, least: float) -> Reading | None:
    share = now.changed[name]
    words = f"{name} changed in {percent(share)} of the rows that the previous delivery also had"
    high = 0.3 + 3 * most
    if most < 0.1 and share > high and share * now.matched >= 5:
        words += f", against {percent(most)} at most before; are rows out of line?"
        return Reading(
            "changes",
            name,
            "hold" if name not in now.jumps or not most else "warn",
            words,
            share,
            most,
            None,
            high,
            f"up to {percent(high)}",
        )
    low = least / 5
    if share < low and least >= 0.2 and least * now.matched >= 10:
        words += f", against at least {percent(least)} before; old data sent again?"
        return Reading("changes", name, "hold", words, share, least, low, None, f"at least {percent(low)}")
    return None


def _compare(session: Callable[[], Session], plan: _Plan, old: Seen, new: Seen) -> _Comparison | None:
    if not all(each.files and set(plan.key) <= dict(each.schema).keys() for each in (old, new)):
        return None
    memo = (plan, *((tuple(file.sha256 for file in each.files), each.rows) for each in (old, new)))
    if (found := _comparisons.get(memo)) is None:
        if len(_comparisons) >= _REMEMBERED:
            _comparisons.clear()
        found = _comparisons[memo] = _run(session(), plan, old, new)
    return found


def _run(session: Session, plan: _Plan, old: Seen, new: Seen) -> _Comparison:
    keep = (2**64 - 1) * _SAMPLE_KEYS // max(old.rows, new.rows, _SAMPLE_KEYS)
    schema = tuple((name, kind) for name, kind in new.schema if name in (*plan.key, *plan.columns))
    cells = [f"any_value({ident(name)}) AS v{n}" for n, name in enumerate(plan.columns)]
    who = f"any_value(concat_ws(', ', {idents(plan.key)})) AS who"

    def side(seen: Seen, *more: str) -> str:
        rows = session.stack([(file, seen.schema) for file in seen.files], schema)
        key = f"hash({idents(plan.key)})"
        selected = ", ".join([f"{key} AS k", "count(*) AS n", *cells, *more])
        return f"(SELECT {selected} FROM ({rows}) WHERE {key} <= {keep}::UBIGINT GROUP BY 1)"

    both = "a.n = 1 AND b.n = 1"
    measures = ["count(*)", "count(b.k)", f"count_if({both})"]
    measures += [f"count_if({both} AND a.v{n} <> b.v{n})" for n in range(len(plan.columns))]
    for name in plan.numbers:
        a, b = (as_number(f"{each}.v{plan.columns.index(name)}") for each in "ab")
        rise = f"ln(nullif(abs({b}), 0)) - ln(nullif(abs({a}), 0))"
        measures.append(
            f"max(CASE WHEN {both} AND isfinite({rise}) THEN ({rise}, {a}, {b}, left(who, 80)) END)"
        )
    keys, kept, matched, *rest = session.row(
        f"SELECT {', '.join(measures)} FROM {side(old)} a LEFT JOIN {side(new, who)} b ON a.k = b.k"
    )
    changed = {name: (count or 0) / (matched or 1) for name, count in zip(plan.columns, rest, strict=False)}
    jumps = {name: jump for name, jump in zip(plan.numbers, rest[len(changed) :], strict=True) if jump}
    return _Comparison(matched or 0, 1 - kept / keys if keys else 0.0, changed, jumps)
