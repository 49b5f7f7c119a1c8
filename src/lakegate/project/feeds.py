"""A feed's contract."""

from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from lakegate.errors import did_you_mean
from lakegate.project.checks import Check, with_names
from lakegate.project.fields import (
    Definition,
    Duration,
    Labels,
    Misplaced,
    Names,
    Scalar,
    Share,
    TypeName,
    sql_type,
)
from lakegate.project.learn import Learn, Learning, PinnedFault
from lakegate.project.read import ReadOptions
from lakegate.units import digest

RESERVED_COLUMNS = frozenset(
    ["_delivery", "_file", "_line", "_as_of", "_reasons", "_record", "_valid_from", "_valid_to"]
)
INTERNAL_PREFIX = "_lg_"
"""Working columns start with this, so no user's column may."""


class Column(Definition):
    type: TypeName = "text"
    required: bool | None = None
    """A record without it is quarantined. Key columns are required unless this says false."""
    aliases: Names = ()
    """Other headers that mean this column."""
    description: str | None = None
    formats: Names = ()
    """strptime patterns, beside ISO."""
    map: dict[str, Scalar | None] = Field(default_factory=dict)
    """Old value: new value, applied before typing."""
    min: Scalar | None = None
    max: Scalar | None = None
    values: tuple[Scalar, ...] | None = None
    """The only values allowed."""
    pattern: str | None = None
    """A regular expression that the whole value must match."""
    on_invalid: Literal["quarantine", "blank"] = "quarantine"
    """`blank` makes a bad cell NULL and keeps its record."""
    trim: bool = True

    @property
    def sql_type(self) -> str:
        return sql_type(self.type)

    @model_validator(mode="after")
    def _formats_need_a_time(self) -> Self:
        if self.formats and self.type not in ("date", "timestamp", "timestamptz"):
            raise Misplaced(("formats",), "`formats` applies to date, timestamp and timestamptz columns")
        return self


def _column(value: object) -> object:
    return {"type": value or "text"} if value is None or isinstance(value, str) else value


class Feed(Definition):
    files: Names = ()
    """A glob or list of globs, local or in an object store."""
    description: str | None = None
    publisher: str | None = None
    """Whom to contact about this feed's deliveries."""
    labels: Labels = Field(default_factory=dict)
    columns: dict[str, Annotated[Column, BeforeValidator(_column, json_schema_input_type=str | Column)]] = (
        Field(default_factory=dict)
    )
    derive: dict[str, Scalar] = Field(default_factory=dict)
    """Computed columns, in order. They may use `_file` and `_as_of`."""
    mode: Literal["append", "replace", "merge", "scd2"] = "append"
    key: Names = ()
    version_by: str | None = None
    """The column that orders a key's versions, ahead of delivery order."""
    track: Names = ()
    """For scd2: the columns whose change opens a version. All by default."""
    snapshot: bool = False
    """For merge and scd2: each delivery is complete, so an absent key is deleted."""
    as_of: str | None = None
    """SQL over `_file` that gives a delivery's time."""
    partition_by: str | None = None
    sequence: Literal["day", "week", "month"] | None = None
    """Partitions are consecutive, so one that was never sent is a hole."""
    new_columns: Literal["add", "ignore", "hold"] = "add"
    max_quarantine: Share = 0.1
    """The share of records that row rules may turn away before the delivery is held."""
    on_repair: Literal["allow", "warn", "hold"] = "allow"
    allow_empty: bool = False
    resend: Literal["replaces", "follows"] | None = None
    """What new bytes under a published file's name do."""
    settle: Duration = timedelta(seconds=1)
    """How long a file must have been unchanged before it is taken."""
    learn: Learn = Field(default_factory=Learning)
    expect_every: Duration | None = None
    """Past it, `status` calls the feed late."""
    read: ReadOptions = Field(default_factory=ReadOptions)
    checks: tuple[Check, ...] = ()
    drill: tuple[PinnedFault, ...] = ()

    @property
    def is_folded(self) -> bool:
        """Whether deliveries are folded into one state by key, rather than stacked."""
        return self.mode in ("merge", "scd2")

    def is_required(self, name: str) -> bool:
        """Whether a declared or derived column must have a value."""
        declared = self.columns[name].required if name in self.columns else None
        return name == self.version_by or (name in self.key if declared is None else declared)

    @cached_property
    def named_checks(self) -> tuple[Check, ...]:
        """The checks with their names, and with the columns' `values` filled in for `complete`."""
        return tuple(self._with_values(check) for check in with_names(self.checks))

    @cached_property
    def rows_fingerprint(self) -> str:
        """A digest of all that decides a delivery's accepted rows, checks aside."""
        columns: list[Any] = []
        for name, column in self.columns.items():
            non_default_settings = column.non_default_settings()
            non_default_settings.pop("description", None)
            columns.append((name, non_default_settings))
        names = ("mode", "key", "version_by", "snapshot", "as_of", "partition_by", "new_columns", "read")
        return digest(columns, list(self.derive.items()), self.non_default_settings(*names))

    def _with_values(self, check: Check) -> Check:
        if not check.complete:
            return check
        declared_values = {name: column.values for name, column in self.columns.items() if column.values}
        values = {
            name: value for name, value in (declared_values | check.wanted).items() if name in check.complete
        }
        return check.model_copy(update={"values": values})

    @model_validator(mode="after")
    def _columns_exist(self) -> Self:
        seen: set[str] = set()
        for section in ("columns", "derive"):
            for name in getattr(self, section):
                if not name or name.lower() in RESERVED_COLUMNS or name.lower().startswith(INTERNAL_PREFIX):
                    raise Misplaced((section, name), f"the column name `{name}` is reserved")
                if name.lower() in seen:
                    raise Misplaced((section, name), f"there is already a column `{name}`")
                seen.add(name.lower())
        known = [*self.columns, *self.derive]
        for option in ("key", "track", "version_by", "partition_by"):
            value = getattr(self, option) or ()
            for name in [value] if isinstance(value, str) else value:
                if name not in known:
                    problem = f"`{name}` is not in `columns` or `derive`.{did_you_mean(name, known)}"
                    raise Misplaced((option,), problem)
        with_names(self.checks)
        return self

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        needs = [
            ("mode", self.is_folded and not self.key, "a `key`"),
            ("version_by", self.version_by and not self.key, "a `key`"),
            ("track", self.track and self.mode != "scd2", "`mode: scd2`"),
            ("snapshot", self.snapshot and not self.is_folded, "`mode: merge` or `mode: scd2`"),
            ("sequence", self.sequence and not self.partition_by, "`partition_by`"),
            ("max_quarantine", self.max_quarantine > 1, "a share of at most 100%"),
        ]
        for option, unmet, need in needs:
            if unmet:
                raise Misplaced((option,), f"this `{option}` needs {need}")
        return self
