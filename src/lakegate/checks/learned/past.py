"""What a learned check would have measured in any delivery. Only its failures are on record as results."""

import math
from collections.abc import Callable
from typing import Any

from lakegate.checks.learned.history import READABLE, Stats, check_name

_OF_COLUMNS: dict[str, Callable[[Stats], float]] = {
    "size": lambda stats: math.exp(stats["size"]),
    "largest": lambda stats: stats["max"],
    "smallest": lambda stats: stats["min"],
    "length": lambda stats: stats["length"],
    "span": lambda stats: (stats["max"] - stats["min"]) / 3600,
    "categories": lambda stats: stats["distinct"],
    "nulls": lambda stats: stats["nulls"],
    "zeros": lambda stats: stats["zeros"],
    "negatives": lambda stats: stats["negatives"],
    "gaps": lambda stats: stats["gaps"],
    "format": lambda stats: 1 - stats["numeric"],
    "constant": lambda stats: max(stats["top"].values(), default=0) / max(stats["seen"], 1),
}
_OF_DELIVERIES = {check_name("volume"): "rows", check_name("duplicates"): "duplicates"}


def past_value(check: str, profile: dict[str, Any]) -> float | None:
    """Return what a check measures in a profile.

    Returns None if the profile lacks the metric, or the check measures a pair of deliveries rather than one.
    """
    if profile.get("version") not in READABLE:
        return None
    if check in _OF_DELIVERIES:
        return float(profile[_OF_DELIVERIES[check]])
    column, _, metric = check.removeprefix(check_name("")).rpartition(".")
    try:
        return float(_OF_COLUMNS[metric](profile["columns"][column]))
    except KeyError:
        return None
