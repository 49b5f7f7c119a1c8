"""Batches and their columns as the learned checks see them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

from lakegate.checks.learned.samples import as_number
from lakegate.engine.syntax import spelled
from lakegate.engine.types import is_float, is_numeric
from lakegate.project import Feed
from lakegate.units import DataFile, Reason, Schema

HISTORY = 56
"""How many earlier published deliveries make a baseline: eight weeks of a daily feed."""
MINIMUM = 5
"""How many it takes before anything is judged."""
VERSION = 2
"""The version of the profile's form."""
READABLE = (1, VERSION)
"""The first has the same summaries, but other hashes and nothing for invariants."""
SKETCH = 16
"""How many hashes of a column's distinct values a profile keeps."""

Stats = dict[str, Any]
Verdict = Literal["hold", "warn"]

_ABSENT: Stats = {"kind": "absent", "nulls": 1.0, "seen": 0, "distinct": 0, "top": {}, "sketch": []}


@dataclass(frozen=True)
class ProfiledBatch:
    """A batch with its profile: the one being judged, or one in its history."""

    name: str
    as_of: datetime
    profile: dict[str, Any]
    waived: tuple[str, ...] = ()
    """Names of the checks that an approval waived for it."""
    files: tuple[DataFile, ...] = ()
    """Its accepted rows."""
    schema: Schema = ()
    dated: bool = False
    """Whether `as_of` comes from the feed's `as_of`, rather than from its arrival."""
    load: Callable[[], "ProfiledBatch"] | None = None
    """If `files` and `schema` have not been loaded, returns the batch with them."""
    fired: Callable[[], Collection[str]] = tuple
    """Returns the names of the checks that held it or warned of it."""

    def loaded(self) -> "ProfiledBatch":
        return self.load() if self.load else self

    @property
    def has_invariants(self) -> bool:
        return bool(self.profile["version"] == VERSION)

    @property
    def rows(self) -> int:
        return int(self.profile["rows"])

    @property
    def columns(self) -> dict[str, Stats]:
        columns: dict[str, Stats] = self.profile["columns"]
        return columns


@dataclass(frozen=True, slots=True)
class Measurement:
    """One metric of a delivery, beside what history led us to expect."""

    metric: str
    column: str | None
    verdict: Verdict | None
    reason: Reason
    measured: float | None
    baseline: float
    low: float | None
    high: float | None
    limit: Reason
    rows: str | None = None
    """A SELECT of the rows at fault, where they are known."""
    is_invariant: bool = False
    is_gross: bool = False
    """Whether it is so far out that it holds even where its signal has been wrong before."""


def check_name(metric: str, column: str | None = None) -> str:
    return f"learned {metric}" if column is None else f"learned {column}.{metric}"


@dataclass(frozen=True, eq=False)
class ColumnHistory:
    """One column, now and in each earlier delivery since it first appeared."""

    name: str
    current: ProfiledBatch
    history: Sequence[ProfiledBatch]

    @cached_property
    def now(self) -> Stats:
        return self.current.columns.get(self.name, _ABSENT)

    @cached_property
    def past(self) -> list[Stats]:
        return [batch.profile["columns"].get(self.name, _ABSENT) for batch in self.history]

    @property
    def is_judged(self) -> bool:
        """Whether `now` is a new batch. If not, it is the latest again, and every limit is wanted."""
        return self.current is not self.history[-1]

    @cached_property
    def previous(self) -> dict[int, ProfiledBatch]:
        """By the `id` of each earlier batch, the one before it."""
        return {id(batch): before for before, batch in pairwise(self.history)}

    @cached_property
    def sql(self) -> str:
        return spelled(self.name)

    @cached_property
    def _type(self) -> str:
        return dict(self.current.schema).get(self.name, "VARCHAR")

    @cached_property
    def number(self) -> str:
        """SQL for its value as a number."""
        return self.sql if is_numeric(self._type) else as_number(self.sql)

    @property
    def double(self) -> str:
        """SQL for its value as the profile saw it, on which no arithmetic overflows."""
        return f"{self.sql}::DOUBLE" if self.has_fixed_scale else self.number

    @cached_property
    def text(self) -> str:
        """SQL for its value as text."""
        return self.sql if self._type == "VARCHAR" else f"{self.sql}::VARCHAR"

    @property
    def has_fixed_scale(self) -> bool:
        """Whether its type fixes its decimal places."""
        return is_numeric(self._type) and not is_float(self._type)

    @cached_property
    def is_label(self) -> bool:
        """Whether it names the delivery rather than describing its rows, as a period or a unit does."""
        single = sum(stats["distinct"] == 1 and stats["seen"] > 1 for stats in self.past)
        return single >= 0.9 * len(self.past)

    def approved(self, metric: str) -> list[bool]:
        """Return, for each earlier batch, whether an approval waived this metric."""
        name = check_name(metric, self.name)
        return [name in batch.waived for batch in self.history]

    def series(self, metric: str, read: Callable[[Stats], float | None]) -> tuple[list[float], list[bool]]:
        """Return a metric's earlier values where it had one, and whether each needed an approval."""
        pairs = zip(map(read, self.past), self.approved(metric), strict=True)
        known = [(value, is_approved) for value, is_approved in pairs if value is not None]
        return [value for value, _ in known], [is_approved for _, is_approved in known]


def baseline(history: Sequence[ProfiledBatch]) -> list[ProfiledBatch]:
    """Return the batches to learn from. An empty one says nothing of what rows are like."""
    return [batch for batch in history if batch.profile.get("version") in READABLE and batch.rows][-HISTORY:]


def column_histories(
    feed: Feed, current: ProfiledBatch, history: Sequence[ProfiledBatch]
) -> list[ColumnHistory]:
    """Return the watched columns that have enough history. One that has vanished counts as all NULL."""
    vanished = history[-1].columns.keys() - current.columns.keys() - dict(current.schema).keys()
    columns = []
    for name in [*current.columns, *sorted(vanished)] if current.rows else ():
        first = next((index for index, batch in enumerate(history) if name in batch.columns), len(history))
        if len(history) - first >= MINIMUM and name not in feed.learn.skip:
            columns.append(ColumnHistory(name, current, history[first:]))
    return columns


def novelty(now: Stats, before: Stats) -> float:
    """Estimate the share of a column's distinct values that an earlier delivery lacked."""
    known = before["sketch"]
    # A full sketch says nothing about hashes above its last.
    tested = [hashed for hashed in now["sketch"] if len(known) < SKETCH or hashed <= known[-1]]
    return len(set(tested).difference(known)) / len(tested) if tested else 1.0


def unlisted(stats: Stats) -> int:
    """Return the most rows that a value can have without being among the commonest."""
    return 0 if stats["distinct"] <= len(stats["top"]) else min(stats["top"].values(), default=1)
