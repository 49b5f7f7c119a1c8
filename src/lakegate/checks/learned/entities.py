"""Comparing each entity's row with its row in the previous delivery."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.history import (
    MINIMUM,
    ColumnHistory,
    Measurement,
    ProfiledBatch,
    Verdict,
    check_name,
    novelty,
)
from lakegate.checks.learned.pairs import Comparison, Pairing
from lakegate.checks.learned.stored_rows import StoredRows
from lakegate.engine import idents
from lakegate.project import Feed
from lakegate.units import Quoted, Reason
from lakegate.units.wording import CheckCode, number

_MAX_COLUMNS = 24
_JUMP = bands.factors(30, 80)
_THOUSANDFOLD = math.log(500)


@dataclass(frozen=True)
class _UsualChanges:
    """How recent batches differed from the one before each."""

    comparisons: Sequence[Comparison]
    batches: Sequence[ProfiledBatch]

    def highest(self, metric: str, column: str | None, read: Callable[[Comparison], float]) -> float:
        """Return the highest value of a metric that counts as normal."""
        approved = [check_name(metric, column) in batch.waived for batch in self.batches]
        values = [read(comparison) for comparison in self.comparisons]
        return max(bands.precedent(values, approved), values[-1])


def pairing_of(feed: Feed, columns: Sequence[ColumnHistory], stored: StoredRows) -> Pairing | None:
    """Return how the batches' rows are paired, if they are about entities that come back."""
    usable = [
        column for column in columns if column.now["kind"] in ("number", "text") and not column.is_label
    ]
    if not (key := _key(feed, usable)):
        return None
    others = [column for column in usable if column not in key][:_MAX_COLUMNS]
    numbers = tuple(
        column.name for column in others if column.now["kind"] == "number" or "zeros" in column.now
    )
    texts = tuple(column.name for column in others if column.name not in numbers)
    return Pairing(tuple(column.name for column in key), numbers, texts, key[0].current.schema, stored)


def _key(feed: Feed, columns: Sequence[ColumnHistory]) -> list[ColumnHistory]:
    """Return the columns that name an entity which comes back in each delivery, if there are any."""
    if not columns:
        return []
    rows = columns[0].history[-1].profile["sampled"]
    if feed.key:
        key = [column for column in columns if column.name in feed.key and _recurs(column)]
    else:
        texts = [
            column for column in columns if "length" in column.past[-1] and "zeros" not in column.past[-1]
        ]
        names = [column for column in texts if _recurs(column)]
        unique = [column for column in [*names, *columns] if _is_identifier(column) and _recurs(column)]
        key = unique[:1] or (names if _could_name_rows(names, rows) else [])
    return key if math.prod(column.past[-1]["distinct"] for column in key) >= 0.9 * rows else []


def _could_name_rows(names: Sequence[ColumnHistory], rows: int) -> bool:
    """Whether one column is nearly unique, or together they form a grid. If not, they classify events."""
    counts = [column.past[-1]["distinct"] for column in names]
    return bool(max(counts, default=0) >= 0.2 * rows or math.prod(counts) <= 2 * rows)


def _recurs(column: ColumnHistory) -> bool:
    return median(novelty(after, before) for before, after in pairwise(column.past[-4:])) <= 0.3


def _is_identifier(column: ColumnHistory) -> bool:
    return all(
        stats["distinct"] >= 0.98 * stats["seen"]
        and stats["nulls"] < 0.02
        and ("zeros" not in stats or "gaps" in stats)
        for stats in column.past[-3:]
    )


def entities(pairing: Pairing, current: ProfiledBatch, history: Sequence[ProfiledBatch]) -> list[Measurement]:
    """Find entities that are gone, columns that change wholly or not at all, and cells that jump."""
    recent = history[-MINIMUM - 1 :]
    last = _usual_changes(pairing, recent[-2:])
    now = pairing.compare(recent[-1], current)
    if now is None:
        return []
    # More history only widens the limits, so what passes against the last pair needs no other.
    if last.comparisons and not any(_failures(pairing, current, now, last)):
        return []
    usual = _usual_changes(pairing, recent)
    if len(usual.comparisons) < MINIMUM - 2:
        return []
    failures = list(_failures(pairing, current, now, usual))
    if failures and recent[-1].waived and (against_earlier := pairing.compare(recent[-2], current)):
        # An approved delivery may have been a one-off, which this one undoes.
        confirmed = {
            (failure.metric, failure.column)
            for failure in _failures(pairing, current, against_earlier, usual)
        }
        failures = [failure for failure in failures if (failure.metric, failure.column) in confirmed]
    return failures


def _usual_changes(pairing: Pairing, batches: Sequence[ProfiledBatch]) -> _UsualChanges:
    """Compare each batch with the one before it, and keep the pairs that have most entities in common."""
    matching = [
        (comparison, new)
        for old, new in pairwise(batches)
        if (comparison := pairing.compare(old, new)) and comparison.matched > 0.5 * comparison.entities
    ]
    return _UsualChanges([comparison for comparison, _ in matching], [batch for _, batch in matching])


def _failures(
    pairing: Pairing, current: ProfiledBatch, now: Comparison, usual: _UsualChanges
) -> Iterator[Measurement]:
    yield from _lost(pairing.key, now, usual)
    for name in now.changed:
        yield from _changes(name, now, usual)
    for name in now.jumps:
        yield from _jump(pairing, current, name, now, usual)


def _lost(key: tuple[str, ...], now: Comparison, usual: _UsualChanges) -> Iterator[Measurement]:
    share = now.lost / max(now.entities, 1)
    most = usual.highest("keys", None, lambda comparison: comparison.lost / comparison.entities)
    if now.lost >= 3 and share > max(0.03, 2.5 * most):
        # Entities are renamed from time to time, so this holds late. `volume` notices a plain loss of rows.
        high = max(0.4, 3 * most)
        verdict: Verdict = "hold" if share > high else "warn"
        reason = Reason.of(CheckCode.ENTITIES_GONE, share=share, key=key, most=most)
        limit = Reason.of(CheckCode.LIMIT_SHARE_UP_TO, high=high)
        yield Measurement("keys", None, verdict, reason, share, most, None, high, limit)


def _changes(name: str, now: Comparison, usual: _UsualChanges) -> Iterator[Measurement]:
    share = now.changed_share(name)
    most = usual.highest("changes", name, lambda comparison: comparison.changed_share(name))
    least = min(comparison.changed_share(name) for comparison in usual.comparisons)
    low, high = least / 5, 0.3 + 3 * most
    if most < 0.1 and share > high and share * now.matched >= 5:
        # A quantity or a flag that has been at rest may start to move; a description should not.
        stats = usual.batches[-1].columns.get(name, {})
        is_descriptive = (
            stats.get("distinct", 0) > 2 and not stats.get("zeros") and not (most and "size" in stats)
        )
        is_gross = is_descriptive and share > 2 / 3 and share * now.matched >= 10
        verdict: Verdict = "hold" if is_gross else "warn"
        reason = Reason.of(CheckCode.MANY_ENTITIES_CHANGED, name, share=share, most=most)
        limit = Reason.of(CheckCode.LIMIT_SHARE_UP_TO, high=high)
        yield Measurement("changes", name, verdict, reason, share, most, None, high, limit)
    elif share < low and least >= 0.2 and least * now.matched >= 10:
        reason = Reason.of(CheckCode.FEW_ENTITIES_CHANGED, name, share=share, least=least)
        limit = Reason.of(CheckCode.LIMIT_SHARE_AT_LEAST, low=low)
        yield Measurement("changes", name, "hold", reason, share, least, low, None, limit)


def _jump(
    pairing: Pairing, current: ProfiledBatch, name: str, now: Comparison, usual: _UsualChanges
) -> Iterator[Measurement]:
    jump = now.jumps[name]
    most = usual.highest(
        "jump", name, lambda comparison: comparison.jumps[name].rise if name in comparison.jumps else 0
    )
    margin = _JUMP | bands.Margin(1.5 * most, 1.75 * most)
    if jump.rise <= margin.warn:
        return
    stats = usual.batches[-1].columns.get(name, {})
    largest = max(stats.get("max", 0), -stats.get("min", 0))
    # From next to nothing, a small count or an amount that crosses zero can grow by any factor.
    is_gross = jump.rise > _THOUSANDFOLD or (abs(jump.new) > 0.1 * largest and abs(jump.old) >= 10)
    is_gross &= abs(jump.new) > largest or not stats.get("negatives", 0) > 0.02
    verdict: Verdict = "hold" if is_gross and jump.rise > margin.hold else "warn"
    old, new = Quoted(number(jump.old)), Quoted(number(jump.new))
    rows = pairing.rows_of(jump.entity, current)
    (entity,) = pairing.stored.session.row(f"SELECT left(concat_ws(', ', {idents(pairing.key)}), 80) {rows}")
    reason = Reason.of(CheckCode.VALUE_JUMPED, name, old=old, new=new, entity=Quoted(entity))
    factor, baseline, high = (math.exp(min(rise, 709)) for rise in (jump.rise, most, margin.hold))
    limit = Reason.of(CheckCode.LIMIT_FACTOR, high=high)
    yield Measurement(
        "jump",
        name,
        verdict,
        reason,
        factor,
        baseline,
        None,
        high,
        limit,
        rows,
        is_gross=jump.rise > _THOUSANDFOLD,
    )
