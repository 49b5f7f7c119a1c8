"""Each kind of check as a probe: aggregates for a shared scan, and a reading of their values."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lakegate.checks.rules import is_row_rule, passes, predicate
from lakegate.engine import ident, idents, literal, same_key, syntax
from lakegate.errors import counted
from lakegate.project import Check
from lakegate.units.wording import number, percent

BATCH = "_lg_batch"
"""The view or table that checks run on. It may hold `_line` and `_lg_` columns, which `this` hides."""

_SLACK = 1e-9  # So that 1 row in 100 is within 1%, whatever floats make of the product.


@dataclass(frozen=True, slots=True)
class Reading:
    failing: int
    is_failed: bool
    measured: float | None
    limit: str
    message: str


class Probe(ABC):
    """`in_row` feeds `in_group`, which feeds `over_groups`, whose values are then `read`."""

    def __init__(self, check: Check) -> None:
        self.check = check
        self.group_by = f"GROUP BY {idents(check.per)}" if check.per else ""

    def in_row(self) -> str | None:
        """A value to compute for each row first."""
        return None

    @abstractmethod
    def in_group(self, row: str) -> list[str]: ...

    @abstractmethod
    def over_groups(self, *values: str) -> list[str]: ...

    @abstractmethod
    def read(self, values: Sequence[Any]) -> Reading: ...

    @abstractmethod
    def failing_rows(self) -> str:
        """A SELECT of what fails."""

    def shown(self) -> str:
        """A SELECT of what best explains the failure."""
        return self.failing_rows()

    def _allowed(self) -> str:
        return f"{percent(self.check.tolerance)} may" if self.check.tolerance else "none may"


class RowRule(Probe):
    def in_row(self) -> str:
        return passes(self.check)

    def in_group(self, row: str) -> list[str]:
        return [f"count(*) FILTER (NOT {row})", "count(*)"]

    def over_groups(self, *values: str) -> list[str]:
        bad, total = values
        too_many = f"{bad} > {self.check.tolerance}::DOUBLE * {total} + {_SLACK}"
        return [
            f"coalesce(sum({bad}), 0)",
            f"coalesce(sum({total}), 0)",
            f"coalesce(bool_or({too_many}), false)",
        ]

    def read(self, values: Sequence[Any]) -> Reading:
        bad, total, is_failed = values
        targets = (self.check.references or {}).items()
        rule = self.check.expect or " and ".join(f"{column} in {target}" for column, target in targets)
        verb = "fails" if bad == 1 else "fail"
        message = f"{bad:,} of {counted(total, 'row')} {verb} `{rule}`; {self._allowed()}"
        message = message if bad else f"every row passes `{rule}`"
        return Reading(bad, is_failed, bad, f"{percent(self.check.tolerance)} of rows", message)

    def failing_rows(self) -> str:
        marked = f"(SELECT *, {passes(self.check)} AS _lg_passes FROM {BATCH} AS this)"
        if not (self.check.tolerance and self.check.per):
            return f"FROM {marked} WHERE NOT _lg_passes"
        share = f"avg((NOT _lg_passes)::INT) OVER (PARTITION BY {idents(self.check.per)})"
        return f"FROM {marked} QUALIFY NOT _lg_passes AND {share} > {self.check.tolerance + _SLACK}"


class GroupRule(Probe):
    def __init__(self, check: Check) -> None:
        super().__init__(check)
        self._operands = predicate(check.expect or "").operands

    def in_group(self, row: str) -> list[str]:
        return [passes(self.check), self._operands[0] if self._operands else "NULL"]

    def over_groups(self, *values: str) -> list[str]:
        passed, value = values
        worst = f"coalesce(max({value}) FILTER (NOT {passed}), max({value}) FILTER ({passed}))"
        return [f"count(*) FILTER (NOT {passed})", "count(*)", f"{worst}::VARCHAR"]

    def read(self, values: Sequence[Any]) -> Reading:
        bad, total, text = values
        check, measured = self.check, finite(text)
        if check.per:
            groups = f"{counted(total, 'group')} by {', '.join(check.per)}"
            message = (
                f"{bad:,} of {groups} {'fails' if bad == 1 else 'fail'} `{check.expect}`; {self._allowed()}"
            )
        elif self._operands:
            value = text or "NULL" if measured is None else number(measured)
            message = f"{self._operands[0]} is {value}; allowed is `{check.expect}`"
        else:
            message = f"`{check.expect}` is {'not true' if bad else 'true'}"
        return Reading(bad, bad > check.tolerance * total + _SLACK, measured, check.expect or "", message)

    def failing_rows(self) -> str:
        return f"FROM {BATCH} b SEMI JOIN ({self.shown()}) g ON {same_key(self.check.per, 'b', 'g')}"

    def shown(self) -> str:
        per = [ident(name) for name in self.check.per]
        sides = [f"{side} AS {ident(side)}" for side in self._operands if side not in (*per, *self.check.per)]
        columns = ", ".join([*per, *sides, 'count(*) AS "rows in group"'])
        return f"SELECT {columns} FROM {BATCH} AS this {self.group_by} HAVING NOT ({passes(self.check)})"


class Unique(Probe):
    def in_group(self, row: str) -> list[str]:
        return [f"count(*) - count(DISTINCT row({idents(self.check.unique)}))"]

    def over_groups(self, *values: str) -> list[str]:
        return [f"coalesce(sum({values[0]}), 0)"]

    def read(self, values: Sequence[Any]) -> Reading:
        (repeats,) = values
        verb = "repeats" if repeats == 1 else "repeat"
        message = (
            f"{counted(repeats, 'row')} {verb} an earlier row's {', '.join(self.check.unique)}; none may"
        )
        message = message if repeats else f"no {', '.join(self.check.unique)} is repeated"
        return Reading(repeats, repeats > 0, repeats, "0 repeats", message)

    def failing_rows(self) -> str:
        columns = idents((*self.check.per, *self.check.unique))
        return f"FROM {BATCH} QUALIFY count(*) OVER (PARTITION BY {columns}) > 1"


class Complete(Probe):
    def __init__(self, check: Check) -> None:
        super().__init__(check)
        self._wanted = {
            name: ", ".join(map(literal, dict.fromkeys(check.wanted[name]))) for name in check.complete
        }
        self._combinations = math.prod(len(set(check.wanted[name])) for name in check.complete)

    def in_group(self, row: str) -> list[str]:
        listed = " AND ".join(f"{ident(name)} IN ({values})" for name, values in self._wanted.items())
        # In brackets, one column stays itself, which is quicker to count than a row.
        return [f"{self._combinations} - count(DISTINCT ({idents(self._wanted)})) FILTER ({listed})"]

    def over_groups(self, *values: str) -> list[str]:
        return [f"coalesce(sum({values[0]}), 0)", f"count(*) * {self._combinations}"]

    def read(self, values: Sequence[Any]) -> Reading:
        missing, total = values
        what = f"{'values' if len(self._wanted) == 1 else 'combinations'} of {', '.join(self._wanted)}"
        where = f" (each {', '.join(self.check.per)} needs them all)" if self.check.per else ""
        verb = "is" if missing == 1 else "are"
        message = f"{missing:,} of {total:,} expected {what} {verb} missing{where}; none may be"
        message = message if missing else f"all expected {what} are present"
        return Reading(missing, missing > 0, missing, "0 missing", message)

    def failing_rows(self) -> str:
        per = [name for name in self.check.per if name not in self._wanted]
        axes = [f"(SELECT DISTINCT {idents(per)} FROM {BATCH})"] if per else []
        axes += [
            f"(SELECT DISTINCT cast_to_type(v, (SELECT any_value({ident(name)}) FROM {BATCH})) "
            f"AS {ident(name)} FROM unnest([{values}]) t(v))"
            for name, values in self._wanted.items()
        ]
        found = same_key([*per, *self._wanted], "e", "b")
        return f"FROM (FROM {' CROSS JOIN '.join(axes)}) e ANTI JOIN {BATCH} b ON {found}"


class Query(Probe):
    def in_group(self, row: str) -> list[str]:
        return ["count(*)"]

    def over_groups(self, *values: str) -> list[str]:
        return [f"(SELECT count(*) FROM ({self.failing_rows()}))", "count(*)"]

    def read(self, values: Sequence[Any]) -> Reading:
        found = values[0]
        return Reading(
            found, found > 0, found, "0 rows", f"the query finds {counted(found, 'row')}; it must find none"
        )

    def failing_rows(self) -> str:
        return syntax.bare(self.check.query or "")


def probe_for(check: Check) -> Probe:
    if is_row_rule(check):
        return RowRule(check)
    if check.expect:
        return GroupRule(check)
    if check.unique:
        return Unique(check)
    return Complete(check) if check.complete else Query(check)


def finite(value: object) -> float | None:
    """A measured value as JSON can hold it."""
    try:
        found = float(str(value))
    except ValueError:
        return None
    return found if math.isfinite(found) else None
