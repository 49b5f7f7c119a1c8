"""Settings for learned checks and for the drill."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from lakegate.project.fields import Definition, Misplaced, Names, Share

Level = Literal["hold", "warn", "off"]
Fault = Literal[
    "late_arrival",
    "duplicated",
    "schema_changed",
    "unit_changed",
    "missing_partition",
    "type_drift",
    "null_spike",
    "constant",
    "swapped_columns",
    "stale",
    "truncated",
    "outlier",
    "zone_shifted",
    "day_month_swapped",
    "misaligned",
    "precision_lost",
    "case_changed",
    "separator_changed",
    "sign_flipped",
    "placeholder",
    "leading_zeros_lost",
]


class Learning(Definition):
    level: Level = "hold"
    """The most that a learned check may do."""
    skip: Names = ()
    """Metrics or columns to leave alone: `volume`, `price`, `price.nulls`."""


def _learning(value: object) -> object:
    return {"level": "off" if value == "false" else value} if isinstance(value, str) else value


Learn = Annotated[Learning, BeforeValidator(_learning, json_schema_input_type=Level | Learning)]


class PinnedFault(Definition):
    fault: Fault
    column: str | None = None
    where: str | None = None
    """A SQL predicate that picks the rows."""
    share: Share | None = None
    """The share of the rows to harm, spread evenly through the file."""

    @model_validator(mode="after")
    def _has_rows_to_share(self) -> Self:
        if self.share is not None and not 0 < self.share <= 1:
            raise Misplaced(("share",), "`share` must be above 0% and at most 100%")
        if self.share and self.fault == "missing_partition":
            raise Misplaced(
                ("share",), "`missing_partition` takes a whole category; for a share, use `late_arrival`"
            )
        return self
