"""Settings for reading a delivery's bytes."""

from typing import Literal

from pydantic import PositiveInt, field_validator

from lakegate.project.fields import Definition, Scalar, Size

_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


class ReadOptions(Definition):
    """Overrides for what is otherwise detected from the content."""

    format: Literal["csv", "tsv", "jsonl", "json", "parquet", "xlsx", "xls"] | None = None
    delimiter: str | None = None
    """Up to four characters, or `tab`."""
    encoding: str | None = None
    """Such as cp1250 or shift_jis. A byte order mark overrules it."""
    header_row: PositiveInt | None = None
    """The line or sheet row that holds the header, counted from 1."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers sent as text."""
    nulls: tuple[Scalar, ...] | None = None
    """Spellings of NULL in every column, in place of those that only non-text columns know."""
    sheet: Scalar | None = None
    """A sheet's name, or its position counted from 1."""
    records: Scalar | None = None
    """In JSON, the dotted path of the list that holds the records."""
    member: Scalar | None = None
    """In a zip or tar, a glob of the members to read, as one batch."""
    timezone: str | None = None
    """The zone of times that carry no offset."""

    @field_validator("delimiter")
    @classmethod
    def _can_delimit(cls, given: str | None) -> str | None:
        if given is None:
            return None
        mark = _NAMED_DELIMITERS.get(given.lower(), given)
        if not 1 <= len(mark.encode()) <= 4 or set(mark) & set('"\\\r\n\0'):
            raise ValueError(
                "a delimiter is `tab`, or one to four bytes with no quote, backslash or line end"
            )
        return mark


class Limits(Definition):
    """Past one of these a delivery is held rather than read."""

    record_size: Size = 16_000_000
    columns: PositiveInt = 2_000
    json_depth: PositiveInt = 100
    decompressed_size: Size = 100_000_000_000
    compression_ratio: PositiveInt = 500
    """Judged only past 256 MB, so that a small bomb is stopped long before it fills a disk."""
    sheet_cells: PositiveInt = 50_000_000
    """Rows times columns of a workbook's sheet, which is held in memory whole."""
