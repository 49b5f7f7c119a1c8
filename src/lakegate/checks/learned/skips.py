"""Switching metrics and columns off."""

from lakegate.checks.learned.history import Measurement
from lakegate.checks.learned.invariants import Invariant
from lakegate.checks.learned.metrics import COLUMN_METRICS, DELIVERY_METRICS
from lakegate.errors import did_you_mean
from lakegate.project import Feed
from lakegate.project.fields import Misplaced

_METRICS = tuple(dict.fromkeys(DELIVERY_METRICS + COLUMN_METRICS))


def is_skipped(feed: Feed, measurement: Measurement | Invariant) -> bool:
    return (
        measurement.metric in feed.learn.skip
        or f"{measurement.column}.{measurement.metric}" in feed.learn.skip
    )


def check_skips(feed: Feed) -> None:
    """Refuse a `skip` entry that would switch nothing off."""
    columns = [*feed.columns, *feed.derive]
    for entry in feed.learn.skip:
        if entry in columns or entry in _METRICS:
            continue
        column, dot, metric = entry.rpartition(".")
        if dot and metric not in COLUMN_METRICS:
            problem = f"`{metric}` is not a metric of a column.{did_you_mean(metric, COLUMN_METRICS)}"
            raise Misplaced(("learn",), f"{problem} The metrics: {', '.join(COLUMN_METRICS)}")
        name = column if dot else entry
        hint = did_you_mean(name, columns if dot else [*_METRICS, *columns])
        # Any other name may be that of a column which the producer adds.
        if name not in columns and (feed.new_columns != "add" or _is_misspelt(name, [*_METRICS, *columns])):
            problem = f"`{name}` is neither a metric nor a declared column.{hint}"
            raise Misplaced(("learn",), f"{problem} If it is a column, declare it")


def _is_misspelt(name: str, known: list[str]) -> bool:
    import difflib

    return name not in known and bool(difflib.get_close_matches(name, known, cutoff=0.8))
