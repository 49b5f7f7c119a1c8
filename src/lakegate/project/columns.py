"""A declared column."""

from typing import Literal, Self

from pydantic import Field, model_validator

from lakegate.project.fields import Definition, Misplaced, Names, Scalar, Span, TypeName, sql_type

FORMATS_NEED_A_TIME = "`formats` applies to date, timestamp and timestamptz columns"

Mask = Literal["hash", "redact"]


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
    at: Span | None = None
    """In a fixed-width file: its characters, counted from 1, both ends included."""
    mask: Mask | None = None
    """Tables hold a keyed hash of the value, or NULL. It needs `mask_key`."""

    @property
    def sql_type(self) -> str:
        return sql_type(self.type)

    @property
    def is_time(self) -> bool:
        return self.type in ("date", "timestamp", "timestamptz")

    @model_validator(mode="after")
    def _formats_need_a_time(self) -> Self:
        if self.formats and not self.is_time:
            raise Misplaced(("formats",), FORMATS_NEED_A_TIME)
        return self
