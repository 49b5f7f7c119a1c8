"""What checks and comparisons find."""

from dataclasses import dataclass, field
from typing import Literal

from lakegate.units.identity import digest
from lakegate.units.reasons import Reason
from lakegate.units.refs import table_ref
from lakegate.units.tables import DataFile
from lakegate.units.wording import RunCode

Sample = tuple[dict[str, str | None], ...]
"""A few offending rows, as text."""

Measures = dict[str, dict[str, float | None]]
"""For each drift aggregate, its value in each group. Kept, so that a baseline is never rescanned."""

_NO_REASON = Reason.of(RunCode.TEXT, text="")


@dataclass(frozen=True, slots=True)
class CheckResult:
    """One check on one batch or model unit."""

    name: str
    status: Literal["passed", "failed", "skipped", "errored"]
    on_fail: Literal["hold", "warn", "quarantine", "allow"] = "hold"
    reason: Reason = _NO_REASON
    """What was measured against what is allowed."""
    measured: float | None = None
    limit: str | None = None
    baseline: float | None = None
    """Set when the check compares with history."""
    low: float | None = None
    high: float | None = None
    failing: int = 0
    """How many rows or groups fail."""
    sample: Sample = ()
    evidence: DataFile | None = None
    """All the failing rows, as Parquet."""
    table: str = ""
    partition: str | None = None
    suspects: tuple[str, ...] = ()
    """For a model's failure: every delivery behind the unit."""
    waivable: bool = True
    waived: bool = False
    stored_signature: str = ""
    """Set where `signature` covers more than is here, as when the sample has been taken out."""

    @property
    def message(self) -> str:
        return str(self.reason)

    @property
    def is_bad(self) -> bool:
        return self.status in ("failed", "errored")

    @property
    def holds(self) -> bool:
        """A check that could not run has vouched for nothing, so it holds whatever its `on_fail`."""
        return not self.waived and (self.status == "errored" or (self.is_bad and self.on_fail == "hold"))

    @property
    def warns(self) -> bool:
        return self.status == "failed" and self.on_fail == "warn"

    @property
    def quotes_values(self) -> bool:
        return bool(self.sample) or self.reason.quotes_values

    @property
    def subject(self) -> str:
        return table_ref(self.table, self.partition)

    @property
    def signature(self) -> str:
        """Equal for the same failure met again, so that a waiver covers it and nothing worse."""
        measured = None if self.measured is None else f"{self.measured:.9g}"
        fields = (self.subject, self.name, self.status, measured, self.failing, self.sample)
        return self.stored_signature or digest(*fields)


@dataclass(frozen=True, slots=True)
class Audit:
    """The results of some checks on one batch, and the measures that later batches are compared with."""

    results: tuple[CheckResult, ...] = ()
    measures: Measures = field(default_factory=dict)

    @property
    def holding(self) -> list[CheckResult]:
        return [result for result in self.results if result.holds]


@dataclass(frozen=True)
class TableDiff:
    """The rows that differ between two versions of a table.

    A row counts as changed when its key is on both sides. Without a declared key, the columns that
    are not numbers serve as one if they tell the differing rows apart.
    """

    table: str
    added: int
    removed: int
    changed: int
    columns_added: tuple[str, ...]
    columns_removed: tuple[str, ...]
    sample: Sample
    """A few of the rows, with `_change` as `-` for the old and `+` for the new."""
