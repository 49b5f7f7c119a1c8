"""Each kind of check as a probe: aggregates for a shared scan, and the outcome that their values give."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lakegate.checks.masks import NO_MASKS, Masks
from lakegate.checks.rules import is_row_rule, passes, predicate
from lakegate.engine import ident, idents, literal, same_key, syntax
from lakegate.project import Check, DataTest
from lakegate.units import Quoted, Reason, digest
from lakegate.units.wording import CheckCode, percent

BATCH = "_lg_batch"
"""The view or table that checks run on. It may hold `_line` and `_lg_` columns, which `this` hides."""

_SLACK = 1e-9  # So that 1 row in 100 is within 1%, whatever floats make of the product.


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a probe found, before evidence is gathered."""

    failing: int
    is_failed: bool
    measured: float | None
    limit: str
    reason: Reason
    signature: str = ""
    """What a waiver knows the failure by, if not by its count and sample."""


class Probe(ABC):
    """`in_row` feeds `in_group`, which feeds `over_groups`, whose values are then `read`."""

    def __init__(self, check: Check) -> None:
        self.check = check
        self.group_by = f"GROUP BY {idents(check.per)}" if check.per else ""

    def in_row(self) -> str | None:
        """Return SQL for a value to compute for each row first, if the check needs one."""
        return None

    @abstractmethod
    def in_group(self, row: str) -> list[str]:
        """Return the aggregates to compute for each group. `row` names the value of `in_row`."""

    @abstractmethod
    def over_groups(self, *values: str) -> list[str]:
        """Return the aggregates that sum up all groups. `values` name those of `in_group`."""

    @abstractmethod
    def read(self, values: Sequence[Any]) -> Outcome:
        """Judge the values that `over_groups` gave."""

    @abstractmethod
    def failing_rows(self) -> str:
        """Return a SELECT of what fails."""

    def shown(self) -> str:
        """Return a SELECT of what best explains the failure."""
        return self.failing_rows()

    def _allowed(self) -> Reason:
        if self.check.tolerance:
            return Reason.of(CheckCode.FAILURES_TOLERATED, tolerance=self.check.tolerance)
        return Reason.of(CheckCode.NO_FAILURE_TOLERATED)


class RowRule(Probe):
    def in_row(self) -> str:
        return passes(self.check)

    def in_group(self, row: str) -> list[str]:
        return [f"count(*) FILTER (NOT {row})", "count(*)"]

    def over_groups(self, *values: str) -> list[str]:
        failing, total = values
        too_many = f"{failing} > {self.check.tolerance}::DOUBLE * {total} + {_SLACK}"
        return [
            f"coalesce(sum({failing}), 0)",
            f"coalesce(sum({total}), 0)",
            f"coalesce(bool_or({too_many}), false)",
        ]

    def read(self, values: Sequence[Any]) -> Outcome:
        failing, total, is_failed = values
        targets = (self.check.references or {}).items()
        rule = self.check.expect or " and ".join(f"{column} in {target}" for column, target in targets)
        if failing:
            failure = Reason.of(CheckCode.ROWS_FAIL_RULE, failing=failing, total=total, rule=rule)
            reason = Reason.joined(failure, self._allowed())
        else:
            reason = Reason.of(CheckCode.ROWS_PASS_RULE, rule=rule)
        return Outcome(failing, is_failed, failing, f"{percent(self.check.tolerance)} of rows", reason)

    def failing_rows(self) -> str:
        marked = f"(SELECT *, {passes(self.check)} AS _lg_passes FROM {BATCH} AS this)"
        if not (self.check.tolerance and self.check.per):
            return f"FROM {marked} WHERE NOT _lg_passes"
        share = f"avg((NOT _lg_passes)::INT) OVER (PARTITION BY {idents(self.check.per)})"
        return f"FROM {marked} QUALIFY NOT _lg_passes AND {share} > {self.check.tolerance + _SLACK}"


class GroupRule(Probe):
    def __init__(self, check: Check, masks: Masks) -> None:
        super().__init__(check)
        operands = predicate(check.expect or "").operands
        self._operands = tuple(side for side in operands if not masks.are_revealed_by(side))

    def in_group(self, row: str) -> list[str]:
        return [passes(self.check), self._operands[0] if self._operands else "NULL"]

    def over_groups(self, *values: str) -> list[str]:
        passed, value = values
        worst = f"coalesce(max({value}) FILTER (NOT {passed}), max({value}) FILTER ({passed}))"
        return [f"count(*) FILTER (NOT {passed})", "count(*)", f"{worst}::VARCHAR"]

    def read(self, values: Sequence[Any]) -> Outcome:
        failing, total, text = values
        rule, per, measured = self.check.expect or "", self.check.per, finite(text)
        if per:
            failure = Reason.of(CheckCode.GROUPS_FAIL_RULE, failing=failing, total=total, per=per, rule=rule)
            reason = Reason.joined(failure, self._allowed())
        elif not self._operands:
            reason = Reason.of(CheckCode.RULE_NOT_TRUE if failing else CheckCode.RULE_TRUE, rule=rule)
        elif text and measured is None:  # The least or greatest of some texts is one cell's value.
            reason = Reason.of(
                CheckCode.AGGREGATE_TEXT, aggregate=self._operands[0], value=Quoted(text), rule=rule
            )
        else:
            reason = Reason.of(
                CheckCode.AGGREGATE_NUMBER, aggregate=self._operands[0], value=measured, rule=rule
            )
        return Outcome(failing, failing > self.check.tolerance * total + _SLACK, measured, rule, reason)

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

    def read(self, values: Sequence[Any]) -> Outcome:
        (repeats,) = values
        code = CheckCode.ROWS_NOT_UNIQUE if repeats else CheckCode.ROWS_UNIQUE
        reason = Reason.of(code, repeats=repeats, columns=self.check.unique)
        return Outcome(repeats, repeats > 0, repeats, "0 repeats", reason)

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

    def read(self, values: Sequence[Any]) -> Outcome:
        missing, total = values
        reason = Reason.of(
            CheckCode.VALUES_INCOMPLETE if missing else CheckCode.VALUES_COMPLETE,
            missing=missing,
            total=total,
            columns=tuple(self._wanted),
            width=len(self._wanted),
            scope=Reason.of(CheckCode.COMPLETE_PER_GROUP, per=self.check.per) if self.check.per else None,
        )
        return Outcome(missing, missing > 0, missing, "0 missing", reason)

    def failing_rows(self) -> str:
        per = [name for name in self.check.per if name not in self._wanted]
        axes = [f"(SELECT DISTINCT {idents(per)} FROM {BATCH})"] if per else []
        axes += [
            f"(SELECT DISTINCT cast_to_type(v, (SELECT any_value({ident(name)}) FROM {BATCH})) "
            f"AS {ident(name)} FROM unnest([{values}]) t(v))"
            for name, values in self._wanted.items()
        ]
        is_present = same_key([*per, *self._wanted], "e", "b")
        return f"FROM (FROM {' CROSS JOIN '.join(axes)}) e ANTI JOIN {BATCH} b ON {is_present}"


class Query(Probe):
    def in_group(self, row: str) -> list[str]:
        return ["count(*)"]

    def over_groups(self, *values: str) -> list[str]:
        return [f"(SELECT count(*) FROM ({self.failing_rows()}))", "count(*)"]

    def read(self, values: Sequence[Any]) -> Outcome:
        rows = values[0]
        return Outcome(rows, rows > 0, rows, "0 rows", Reason.of(CheckCode.QUERY_FINDS_ROWS, rows=rows))

    def failing_rows(self) -> str:
        return syntax.bare(self.check.query or "")


class DataTestQuery(Query):
    check: DataTest

    def over_groups(self, *values: str) -> list[str]:
        test, rows = self.check, f"({self.failing_rows()})"
        seen = rows if test.limit is None else f"(FROM {rows} ORDER BY ALL LIMIT {test.limit})"
        verdict = f"(({test.fail_calc})::DOUBLE, {test.fail_calc} {test.fails_if})"
        # One row may stand for many, so an approval is of these very rows.
        checksum = "sum(md5_number_lower(_lg_failure::VARCHAR))::VARCHAR"
        return [
            f"(SELECT {verdict} FROM {seen})",
            f"(SELECT (count(*), {checksum}) FROM {rows} _lg_failure)",
            "count(*)",
        ]

    def read(self, values: Sequence[Any]) -> Outcome:
        (measured, is_failed), (rows, checksum), test = values[0], values[1], self.check
        if test.non_default_settings("fail_calc", "fails_if"):
            reason = Reason.of(
                CheckCode.TEST_MEASURES,
                measure=test.fail_calc,
                value=Quoted(f"{measured:.15g}" if measured is not None else "NULL"),
                limit=test.fails_if,
            )
        else:
            reason = Reason.of(CheckCode.TEST_FINDS_ROWS, rows=rows)
        return Outcome(
            rows,
            bool(is_failed),
            finite(measured),
            f"not {test.fails_if}",
            reason,
            digest(test.name, checksum),
        )


def probe_for(check: Check, masks: Masks = NO_MASKS) -> Probe:
    if isinstance(check, DataTest):
        return DataTestQuery(check)
    if is_row_rule(check):
        return RowRule(check)
    if check.expect:
        return GroupRule(check, masks)
    if check.unique:
        return Unique(check)
    return Complete(check) if check.complete else Query(check)


def finite(value: object) -> float | None:
    """Return a measured value as a finite number, which JSON can hold, or None."""
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
