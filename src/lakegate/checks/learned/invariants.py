"""Rules that history has kept, or nearly, and how many rows must break one before that is no chance."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import NamedTuple

from lakegate.checks.drafts import Draft
from lakegate.checks.learned.bands import angle, share_at
from lakegate.checks.learned.history import (
    HISTORY,
    MINIMUM,
    ColumnHistory,
    Measurement,
    ProfiledBatch,
    Stats,
    Verdict,
)
from lakegate.checks.learned.stored_rows import StoredRows
from lakegate.engine import QueryError
from lakegate.errors import StorageError
from lakegate.units import Reason
from lakegate.units.wording import CheckCode

LONG_ENOUGH = 8
"""With fewer deliveries than this behind it, an invariant only warns."""
SEVERAL_ROWS = 3
_ODDS = 2.0
"""The odds of a row breaking the rule must be this many times the worst earlier odds."""
_SWINGS = 1.5
"""And the share must pass the worst by this many times as much as the worst passed the usual."""
_SURPRISE = 9.0
"""Minus the logarithm of the chance of so many rows."""
_UNMISTAKABLE = 25.0
_STRAY_BATCHES = 0.1
"""A stray row is worth a warning if no more than this share of earlier batches had any."""
_MOST_COUNTED = 12
"""Each suspicion costs a query, and a delivery that raises more than these has been told enough."""
_KEPT = "_lg_kept"


class Count(NamedTuple):
    """The rows that break a rule, of those that it applies to."""

    broken: float
    total: int

    @property
    def share(self) -> float:
        return self.broken / self.total


@dataclass(frozen=True, slots=True)
class Invariant:
    metric: str
    column: str | None
    rule: str
    """SQL that is false for a row that breaks it, and NULL for one that it does not apply to."""
    cause: Reason
    """What is true of such a row."""
    count: Callable[[ProfiledBatch], Count | None]
    """The most rows of a batch's sample that may break it, or None if the batch says nothing of it."""
    hint: CheckCode | None = None
    witness: str | None = None
    """SQL that must take several values among the rows that break it: one odd value is a single event."""
    may_hold: bool = True
    is_strict: bool = False
    """Whether a single row that breaks it is worth a warning."""
    tolerated: float = 0.1
    """If an earlier batch broke it in more than this share of rows, it is no invariant."""
    is_scale_free: bool = True
    """Whether it should be true of any sender's rows."""
    check: Draft | None = None
    """The declared check that says the same, if it is one that people would write."""
    source: Callable[[], str] | None = None
    """Gives the FROM item that the rule reads, if that is not the batch alone."""
    depth: int = HISTORY
    """How many earlier batches are counted."""


def counting(
    column: ColumnHistory, needs: str, broken: Callable[[Stats], float]
) -> Callable[[ProfiledBatch], Count | None]:
    """Return an invariant's `count`, for a rule about the values of a column whose stats have `needs`."""

    def count(batch: ProfiledBatch) -> Count | None:
        stats = batch.columns.get(column.name, {})
        return Count(broken(stats), stats["seen"]) if needs in stats and stats["seen"] else None

    return count


def passing_nulls(rule: str) -> Draft:
    return {"expect": rule, "nulls": "pass"}


def is_settled(invariant: Invariant, history: Sequence[ProfiledBatch]) -> bool:
    """Whether enough deliveries have kept it, and none has broken it."""
    counts = [count for count in map(invariant.count, history) if count]
    return len(counts) >= LONG_ENOUGH and not any(count.broken for count in counts)


def breaches(
    invariants: Iterable[Invariant],
    current: ProfiledBatch,
    history: Sequence[ProfiledBatch],
    rows: StoredRows,
) -> list[Measurement]:
    """Return each metric and column's worst breach. Profiles raise a suspicion, and the rows settle it."""
    suspects = [suspect for invariant in invariants if (suspect := _Suspect.of(invariant, current, history))]
    found: dict[tuple[str, str | None], Measurement] = {}
    for suspect in sorted(suspects, key=_Suspect.priority)[:_MOST_COUNTED]:
        name = suspect.invariant.metric, suspect.invariant.column
        if name in found and found[name].verdict == "hold":
            continue
        try:
            measurement = suspect.measure(current, rows)
        except (QueryError, StorageError):
            # Two decimals may be too wide to compare, or the previous batch's rows collected by now.
            measurement = suspect.unconfirmed()
        if measurement and (name not in found or measurement.verdict == "hold"):
            found[name] = measurement
    return list(found.values())


@dataclass(frozen=True)
class _Suspect:
    invariant: Invariant
    estimate: Count
    earlier: Sequence[Count]

    @classmethod
    def of(
        cls, invariant: Invariant, current: ProfiledBatch, history: Sequence[ProfiledBatch]
    ) -> "_Suspect | None":
        """Most rules end at the previous batch, which broke them about as often."""
        now, earlier = invariant.count(current), []
        if not now or not now.broken or (now.broken < SEVERAL_ROWS and not invariant.is_strict):
            return None
        recent, strays = history[-invariant.depth :], 0
        most_strays = _STRAY_BATCHES * len(recent) if invariant.is_strict else 0
        for count in filter(None, map(invariant.count, reversed(recent))):
            strays += count.broken > 0
            if count.share > invariant.tolerated or (
                strays > most_strays and now.share < _raised(count.share)
            ):
                return None
            earlier.append(count)
        suspect = cls(invariant, now, earlier)
        return suspect if len(earlier) >= MINIMUM - 1 and suspect._verdict(now) else None

    def priority(self) -> tuple[bool, float]:
        return self._verdict(self.estimate) != "hold", -self._surprise(self.estimate)

    def measure(self, current: ProfiledBatch, rows: StoredRows) -> Measurement | None:
        invariant = self.invariant
        source = invariant.source() if invariant.source else rows.of(current)
        judged = f"(SELECT *, ({invariant.rule}) AS {_KEPT} FROM {source})"
        failing, total, witnesses = rows.session.row(f"""
            SELECT count(*) FILTER (NOT {_KEPT}), count({_KEPT}),
                   count(DISTINCT {invariant.witness or "NULL"}) FILTER (NOT {_KEPT}) FROM {judged}""")
        if not failing:
            return None
        # History is known from samples, so a large batch counts for no more than its own sample.
        weight = min(total, self.estimate.total)
        now = Count(min(failing * weight / total, round(self.estimate.broken, 1)), weight)
        verdict = self._verdict(now)
        is_one_event = invariant.witness and witnesses < SEVERAL_ROWS
        if verdict and is_one_event and (self._worst or self._surprise(now) < _UNMISTAKABLE):
            verdict = "warn"
        select = f"FROM {judged} WHERE NOT {_KEPT}"
        return self._measurement(verdict, failing, total, select) if verdict else None

    def unconfirmed(self) -> Measurement:
        """Return a warning with the profile's figures, for when the rows cannot be counted."""
        return self._measurement("warn", round(self.estimate.broken), self.estimate.total, None)

    @cached_property
    def _worst(self) -> float:
        return max(count.share for count in self.earlier)

    @cached_property
    def _limit(self) -> float:
        worst, usual = angle(self._worst), angle(median(count.share for count in self.earlier))
        return max(_raised(self._worst), share_at(worst + _SWINGS * (worst - usual)))

    def _surprise(self, now: Count) -> float:
        """Chernoff's bound, at a chance halfway between the mean share and the worst.

        What has not happened in n rows may still happen in one of n.
        """
        rows = sum(count.total for count in self.earlier)
        mean = sum(count.broken for count in self.earlier) / rows
        chance, share = max((mean + self._worst) / 2, 1 / (1 + rows)), now.share
        if share <= chance:
            return 0
        rest = (1 - share) * math.log((1 - share) / (1 - chance)) if share < 1 else 0
        return now.total * (share * math.log(share / chance) + rest)

    def _verdict(self, now: Count) -> Verdict | None:
        is_long = len(self.earlier) >= LONG_ENOUGH
        if now.share > self._limit and now.broken >= SEVERAL_ROWS and self._surprise(now) >= _SURPRISE:
            return "hold" if is_long and self.invariant.may_hold else "warn"
        is_rare = sum(count.broken > 0 for count in self.earlier) <= _STRAY_BATCHES * len(self.earlier)
        is_new = not self.earlier[0].broken
        return "warn" if self.invariant.is_strict and is_long and is_rare and is_new else None

    def _measurement(self, verdict: Verdict, failing: int, total: int, rows: str | None) -> Measurement:
        invariant, worst = self.invariant, self._worst
        reason = Reason.of(
            CheckCode.RARELY_BROKEN if worst else CheckCode.NEVER_BROKEN,
            cause=invariant.cause,
            failing=failing,
            total=total,
            worst=worst,
            deliveries=len(self.earlier),
            hint=invariant.hint and Reason(invariant.hint),
        )
        high = self._limit
        limit = (
            Reason.of(CheckCode.LIMIT_SHARE_UP_TO, high=high) if worst else Reason(CheckCode.LIMIT_STRAY_ROWS)
        )
        figures = (failing / total, worst, None, high)
        return Measurement(invariant.metric, invariant.column, verdict, reason, *figures, limit, rows, True)


def _raised(share: float) -> float:
    return _ODDS * share / (1 + (_ODDS - 1) * share)
