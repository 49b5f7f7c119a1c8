"""The one vocabulary of checks that feeds and models share."""

import math
import re
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import model_validator

from lakegate.project.fields import Definition, Misplaced, Names, Scalar, Share

_OPTIONS = {
    "expect": {"per", "tolerance", "nulls"},
    "unique": {"per"},
    "complete": {"per", "values"},
    "references": set(),
    "drift": {"per", "within", "max_rise", "max_fall", "min_baseline", "against"},
    "query": set(),
}


class Check(Definition):
    """Exactly one of `expect`, `unique`, `complete`, `references`, `drift` and `query`, and its options."""

    name: str = ""
    """What results, quarantine reasons and approvals call it."""
    description: str | None = None
    on_fail: Literal["hold", "warn", "quarantine"] | None = None
    """`hold`, except for a feed's row rule, which quarantines."""
    per: Names = ()
    """Judge each group of these columns separately."""

    expect: Scalar | None = None
    """A SQL predicate: true for each row or, with aggregates, for the batch."""
    tolerance: Share = 0.0
    """The share of rows or groups that may fail `expect`."""
    nulls: Literal["fail", "pass"] = "fail"
    """What a NULL outcome of `expect` counts as."""

    unique: Names = ()
    """No two rows agree in these columns."""

    complete: Names = ()
    """Every combination of these columns' `values` is present."""
    values: tuple[Scalar, ...] | dict[str, tuple[Scalar, ...]] | None = None
    """The values that `complete` requires, in place of the columns' own."""

    references: dict[str, str] | None = None
    """`column: layer.table.column`: each non-null value exists there."""

    drift: str | None = None
    """A SQL aggregate that must stay near its baseline."""
    within: Share | None = None
    max_rise: Share | None = None
    max_fall: Share | None = None
    min_baseline: float | None = None
    """Groups whose baseline is smaller are not judged."""
    against: Literal["previous", "published"] = "previous"

    query: str | None = None
    """A SELECT that must return no rows; `this` is the batch."""

    _exempt: str | None = None

    @property
    def exempt(self) -> str | None:
        """SQL for the rows that pass a row rule whatever they hold."""
        return self._exempt

    def exempting(self, condition: str) -> "Check":
        copy = self.model_copy()
        copy._exempt = condition
        return copy

    @property
    def kind(self) -> str:
        return next(kind for kind in _OPTIONS if getattr(self, kind))

    @property
    def wanted(self) -> dict[str, tuple[str, ...]]:
        """For `complete`: the values given for each of its columns."""
        if isinstance(self.values, tuple):
            return {self.complete[0]: self.values}
        return self.values or {}

    @property
    def cannot_fail(self) -> str | None:
        """The option, if any, whose value is out of range and lets everything pass."""
        if self.tolerance > 1:
            return "tolerance"
        return None if math.isfinite(self.min_baseline or 0) else "min_baseline"

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        kinds = [kind for kind in _OPTIONS if getattr(self, kind)]
        if len(kinds) != 1:
            raise ValueError(f"a check needs exactly one of {', '.join(_OPTIONS)}")
        allowed = {"name", "description", "on_fail", self.kind} | _OPTIONS[self.kind]
        if stray := sorted(self.model_fields_set.intersection(Check.model_fields) - allowed):
            raise Misplaced((stray[0],), f"`{stray[0]}` does not apply to `{self.kind}`")
        if self.on_fail == "quarantine" and not self.expect:
            raise Misplaced(("on_fail",), "only `expect` can quarantine; use hold or warn")
        if self.drift and (self.within, self.max_rise, self.max_fall) == (None, None, None):
            raise ValueError("`drift` needs `within`, `max_rise` or `max_fall`")
        if isinstance(self.values, tuple) and len(self.complete) > 1:
            raise Misplaced(("values",), "with several columns, write `values: {column: [...]}`")
        for target in (self.references or {}).values():
            if not re.fullmatch(r"\w+\.\w+\..+", target):
                raise Misplaced(("references",), f"write `{target}` as layer.table.column")
        return self


class DataTest(Check):
    """A dbt test. Its `query` reads whole tables, so it runs once, rather than once for each unit."""

    file: str
    fail_calc: str = "count(*)"
    """An aggregate over the query's rows."""
    fails_if: str = "!= 0"
    limit: int | None = None
    """How many of the rows `fail_calc` sees."""


def with_names(checks: Sequence[Check]) -> tuple[Check, ...]:
    """Name each unnamed check after what it says, so that reordering checks renames none."""
    named: dict[str, Check] = {}
    for index, check in enumerate(checks):
        if check.name in named:
            raise Misplaced(("checks", index), f"two checks are named `{check.name}`")
        subject = getattr(check, check.kind)
        words = " ".join(subject.split()) if isinstance(subject, str) else ", ".join(subject)
        name = words if check.expect else f"{check.kind} {words}"
        name = check.name or name[:70] + (f" per {', '.join(check.per)}" if check.per else "")
        name = name if name not in named else f"{name} ({index + 1})"
        named[name] = check.model_copy(update={"name": name})
    return tuple(named.values())
