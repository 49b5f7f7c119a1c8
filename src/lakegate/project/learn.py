"""Settings for learned checks and for the drill."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from lakegate.project.fields import Definition, Names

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
