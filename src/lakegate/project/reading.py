"""Settings for reading a delivery's bytes."""

from typing import Literal

from pydantic import PositiveInt

from lakegate.project.fields import Definition, Scalar, Size


class ReadOptions(Definition):
    """Overrides for what is otherwise detected from the content."""

    format: Literal["csv", "tsv", "jsonl", "json", "parquet", "xlsx", "xls"] | None = None
    delimiter: str | None = None
    encoding: str | None = None
    header_row: PositiveInt | None = None
    """The line or sheet row that holds the header, counted from 1."""
    decimal: Literal[".", ","] | None = None
    nulls: tuple[Scalar, ...] | None = None
    """Spellings of NULL."""
    sheet: Scalar | None = None
    timezone: str | None = None
    """The zone of times that carry no offset."""


class Limits(Definition):
    """Past one of these a delivery is held rather than read."""

    record_size: Size = 16_000_000
    columns: PositiveInt = 2_000
    json_depth: PositiveInt = 100
    decompressed_size: Size = 100_000_000_000
