"""Relations between two columns: one is never below the other, or determines it.

A column's stats list those that hold in a batch, or all but do, with the number of exceptions:

    at_least     the columns that it is never below, where their ranges overlap
    determines   the columns that have one value for each of its values
    repeats      the rows that could show an exception to that, since another has their value
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, islice, permutations
from operator import lt, ne
from typing import Any

from lakegate.checks.learned.history import ColumnHistory, ProfiledBatch, Stats
from lakegate.checks.learned.invariants import Count, Invariant, passing_nulls
from lakegate.units import Reason
from lakegate.units.wording import CheckCode

_MAX_COLUMNS = 24
_ROWS = 1024
_EXCEPTIONS = 2
_FEWEST_REPEATS = 12
"""A code that hardly repeats determines everything, by accident."""


def measure_relations(columns: Mapping[str, Stats], cells: Mapping[str, Sequence[Any]]) -> None:
    """Add the relations to the columns' stats. The cells are in an order that their content decides."""
    names = [name for name in list(columns)[:_MAX_COLUMNS] if columns[name]["distinct"] > 1]
    values = {name: cells[name][:_ROWS] for name in names}
    # No comparison with NaN is true, so it stands in for NULL.
    ordered = {
        name: [math.nan if cell is None else cell for cell in own] if columns[name]["nulls"] else own
        for name, own in values.items()
        if columns[name]["kind"] != "text" and "min" in columns[name]
    }
    for name, other in permutations(ordered, 2):
        if _overlap(columns[name], columns[other]):
            _note(columns[name], "at_least", other, map(lt, ordered[name], ordered[other]))
    labels = [name for name in names if _varies(columns[name])]
    for name in (
        name for name in names if columns[name]["seen"] - columns[name]["distinct"] >= _FEWEST_REPEATS
    ):
        partners = _partners(values[name])
        if (repeats := sum(map(ne, partners, range(_ROWS)))) < _FEWEST_REPEATS:
            continue
        columns[name]["repeats"] = repeats
        for other in labels:
            if other != name and _has_values_enough(columns[name], columns[other]):
                _note(columns[name], "determines", other, _disagreements(partners, values[other]))


def _note(stats: Stats, relation: str, other: str, is_exception: Iterable[bool]) -> None:
    """Most pairs of columns are unrelated, which their first few rows show."""
    if (exceptions := sum(islice(filter(None, is_exception), _EXCEPTIONS + 1))) <= _EXCEPTIONS:
        stats.setdefault(relation, {})[other] = exceptions


def _partners(codes: Sequence[Any]) -> list[int]:
    """Return for each row the last that has its code. One with no code is its own partner."""
    rows = range(len(codes))
    last = dict(zip(codes, rows, strict=True))
    last.pop(None, None)
    return list(map(last.get, codes, rows))


def _disagreements(partners: Sequence[int], labels: Sequence[Any]) -> Iterator[bool]:
    differing = compress(range(len(labels)), map(ne, labels, map(labels.__getitem__, partners)))
    return (labels[row] is not None and labels[partners[row]] is not None for row in differing)


def _overlap(upper: Stats, lower: Stats) -> bool:
    is_comparable = upper["kind"] == lower["kind"] != "text" and "low" in upper and "low" in lower
    return bool(
        is_comparable and upper["min"] < lower["max"] and min(upper["distinct"], lower["distinct"]) > 1
    )


def _has_values_enough(code: Stats, label: Stats) -> bool:
    """A code that is always there determines no label with more values than its own."""
    return bool(code["nulls"] or label["distinct"] <= code["distinct"] + _EXCEPTIONS)


def _varies(label: Stats) -> bool:
    """Whether it would be no accident if a code determined it."""
    return bool(label["distinct"] > 1 and max(label["top"].values(), default=1) <= 0.8 * label["seen"])


def relations(columns: Sequence[ColumnHistory]) -> Iterator[Invariant]:
    """Yield the relations that either of the last two batches shows."""
    by_name = {column.name: column for column in columns if column.now["seen"]}
    for column in by_name.values():
        for relation, build in (("at_least", _order), ("determines", _dependency)):
            for name in dict.fromkeys(name for stats in column.past[-2:] for name in stats.get(relation, ())):
                if name in by_name:
                    yield build(column, by_name[name])


def _order(upper: ColumnHistory, lower: ColumnHistory) -> Invariant:
    def count(batch: ProfiledBatch) -> Count | None:
        one, other = batch.columns.get(upper.name), batch.columns.get(lower.name)
        if not (one and other and _overlap(one, other)):
            return None
        rows = min(one["seen"], other["seen"], _ROWS)
        return Count(min(one.get("at_least", {}).get(lower.name, rows), rows), rows)

    rule, cause = (
        f"{upper.sql} >= {lower.sql}",
        Reason.of(CheckCode.IS_BELOW_COLUMN, upper.name, other=lower.name),
    )
    return Invariant(
        "order", upper.name, rule, cause, count, CheckCode.MAYBE_OUT_OF_LINE, check=passing_nulls(rule)
    )


def _dependency(code: ColumnHistory, label: ColumnHistory) -> Invariant:
    def count(batch: ProfiledBatch) -> Count | None:
        one, other = batch.columns.get(code.name), batch.columns.get(label.name)
        if not (one and other and "repeats" in one and _varies(other)):
            return None
        return Count(one.get("determines", {}).get(label.name, one["repeats"]), one["repeats"])

    same_code = f"OVER (PARTITION BY {code.sql})"
    usual = f"mode({label.sql} ORDER BY {label.sql}) {same_code}"
    return Invariant(
        "dependency",
        label.name,
        f"CASE WHEN count({code.sql}) {same_code} > 1 THEN {label.sql} = {usual} END",
        Reason.of(CheckCode.DISAGREES_WITH_CODE, label.name, other=code.name),
        count,
        CheckCode.MAYBE_OUT_OF_LINE,
        witness=f"({code.sql}, {label.sql})",
        check={
            "expect": f"count(DISTINCT {label.sql}) <= 1 OR count({code.sql}) = 0",
            "per": code.name,
        },
    )
