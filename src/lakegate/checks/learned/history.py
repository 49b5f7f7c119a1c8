"""Batches and their columns as the learned checks see them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from lakegate.units import DataFile, Reason, Schema

HISTORY = 56
"""How many earlier published deliveries make a baseline: eight weeks of a daily feed."""
MINIMUM = 5
"""How many it takes before anything is judged."""
VERSION = 1
"""The version of the profile's form. Profiles of another version are left out of a baseline."""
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
    with_rows: Callable[[], "ProfiledBatch"] | None = None
    """If `files` and `schema` have not been loaded, returns the batch with them."""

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


def column_histories(current: ProfiledBatch, history: Sequence[ProfiledBatch]) -> list[ColumnHistory]:
    """Return the columns with enough history to be judged. One that has vanished counts as all NULL."""
    vanished = history[-1].columns.keys() - current.columns.keys() - dict(current.schema).keys()
    columns = []
    for name in [*current.columns, *sorted(vanished)] if current.rows else ():
        first = next((index for index, batch in enumerate(history) if name in batch.columns), len(history))
        if len(history) - first >= MINIMUM:
            columns.append(ColumnHistory(name, current, history[first:]))
    return columns


def novelty(now: Stats, before: Stats) -> float:
    """Estimate the share of a column's distinct values that an earlier delivery lacked."""
    known = before["sketch"]
    # A full sketch says nothing about hashes above its last.
    tested = [hashed for hashed in now["sketch"] if len(known) < SKETCH or hashed <= known[-1]]
    return len(set(tested).difference(known)) / len(tested) if tested else 1.0
