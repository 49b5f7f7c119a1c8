"""Checks that might catch a missed fault, as a person would write them. None is trusted until it is tried."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from lakegate.checks.drafts import Draft
from lakegate.drill.specimen import Column
from lakegate.engine.syntax import spelled
from lakegate.project.learn import Fault

_DRIFT_STEPS = (10, 15, 20, 25, 30, 40, 50, 75, 100, 200, 500, 1000)
_HEADROOM = 1.5
"""A drift limit is at least this many times the largest move on record."""


@dataclass(frozen=True)
class Gauge:
    """An aggregate that a fault should move."""

    name: str
    sql: str
    grows: bool = True
    """Whether it may wander as the feed does, so that a fixed limit would go out of date."""


def gauges(fault: Fault, column: Column | None) -> list[Gauge]:
    """The likeliest first."""
    volume = Gauge("row_count", "count(*)")
    if column is None:
        return [volume]
    name, cell = column.name, spelled(column.name)
    text = cell if column.type == "VARCHAR" else f"{cell}::text"
    number = f"try_cast({cell} as double)" if column.type == "VARCHAR" else cell
    filled = Gauge(f"{name}_filled", f"count({cell}) / count(*)", grows=False)
    variety = Gauge(f"{name}_variety", f"count(distinct {cell})")
    if column.mask:  # Checks are tried on stored rows, where only a hash's counts are those of its value.
        counts = [variety, filled] if fault in ("constant", "missing_partition") else [filled, variety]
        return [*counts * (column.mask == "hash"), volume]
    length = Gauge(f"{name}_length", f"avg(length({text}))", grows=False)
    largest = [Gauge(f"{name}_largest", f"max(abs({number}))")] if column.number else []
    sizes = [
        Gauge(f"{name}_size", f"{average}(abs({number}))") for average in ("median", "avg") if column.number
    ]
    likeliest: dict[Fault, list[Gauge]] = {
        "missing_partition": [variety, volume],
        "schema_changed": [filled],
        "null_spike": [filled],
        "constant": [variety],
        "truncated": [length],
        "outlier": largest,
    }
    return list(dict.fromkeys([*likeliest.get(fault, ()), *sizes, *largest, length, variety, filled]))


def limits(gauge: Gauge, history: Sequence[float], faulty: float) -> Iterator[Draft]:
    """Limits on a gauge that lie between its values on record and the fault's."""
    drafts = [_drift(gauge, history), _bound(gauge, history, faulty)]
    return filter(None, drafts if gauge.grows else drafts[::-1])


def _drift(gauge: Gauge, history: Sequence[float]) -> Draft | None:
    moves = [abs(new / old - 1) * 100 for old, new in pairwise(history) if old]
    step = next((percent for percent in _DRIFT_STEPS if moves and percent >= _HEADROOM * max(moves)), None)
    return {"name": gauge.name, "drift": gauge.sql, "within": f"{step}%"} if step else None


def _bound(gauge: Gauge, history: Sequence[float], faulty: float) -> Draft | None:
    low, high = min(history), max(history)
    if low <= faulty <= high:
        return None
    sign, edge = ("<=", high) if faulty > high else (">=", low)
    # Halfway to the fault, but no further than ten times what is on record.
    limit = min((edge + faulty) / 2, 10 * high or math.inf)
    roundest = (float(f"{limit:.{digits}g}") for digits in range(2, 18))
    limit = next((rounded for rounded in roundest if min(edge, faulty) < rounded < max(edge, faulty)), edge)
    return {"name": gauge.name, "expect": f"{gauge.sql} {sign} {limit:.15g}"}


def present(column: Column) -> Draft:
    return {"name": f"{column.name}_sent", "expect": f"count({spelled(column.name)}) > 0"}


def unrepeated(column: Column, clock: str, table: str) -> Draft:
    """No earlier value of `clock` in the table has just the values that the delivery has."""
    cell, time = spelled(column.name), spelled(clock)
    table = ".".join(spelled(part) for part in table.split("."))
    query = (
        f"select {time} from {table} where {time} < (select min({time}) from this) "
        f"group by all having sum(hash({cell})) = (select sum(hash({cell})) from this)"
    )
    return {"name": f"{column.name}_fresh", "query": query}
