"""Settings for reading a delivery's bytes."""

import re
from typing import Literal, Self

from pydantic import PositiveInt, field_validator, model_validator

from lakegate.project.fields import Definition, Misplaced, Scalar, Size

_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


class ReadOptions(Definition):
    """Overrides for what is otherwise detected from the content."""

    format: (
        Literal["csv", "tsv", "jsonl", "json", "parquet", "xlsx", "xls", "fixed", "xml", "avro", "orc"] | None
    ) = None
    delimiter: str | None = None
    """Up to four characters, or `tab`."""
    encoding: str | None = None
    """Such as cp1250 or shift_jis. A byte order mark overrules it."""
    header: bool | None = None
    """If false, there is no header, and the fields are the declared columns, in order."""
    header_row: PositiveInt | tuple[PositiveInt, ...] | None = None
    """The line or sheet row that holds the header, counted from 1; or several, joined from the top."""
    comment: Scalar | None = None
    """Lines that start with this are no records."""
    only: Scalar | None = None
    """A regular expression. Only the lines that have a match are this feed's."""
    multiline: bool | None = None
    """Whether a quoted value may span lines, even ones that look like records."""
    totals: bool | None = None
    """Whether the files have rows of totals among their records."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers sent as text."""
    nulls: tuple[Scalar, ...] | None = None
    """Spellings of NULL in every column, in place of those that only non-text columns know."""
    sheet: Scalar | tuple[Scalar, ...] | None = None
    """A sheet's name, or its position counted from 1; or a glob or a list, for several as one batch."""
    merged_cells: Literal["fill", "blank"] | None = None
    """What the records get that a sheet's merged cell covers, after its first."""
    leading_zeros: Literal["keep", "drop"] | None = None
    """Whether a text column gets the zeros that a sheet's display format puts before a number."""
    records: Scalar | None = None
    """The XML element, or the dotted path of the JSON list, that holds the records."""
    member: Scalar | None = None
    """In a zip or tar, a glob of the members to read, as one batch."""
    timezone: str | None = None
    """The zone of times that carry no offset."""

    @property
    def header_rows(self) -> tuple[int, ...]:
        """`header_row` as a tuple, which is empty if it is not set."""
        return (self.header_row,) if isinstance(self.header_row, int) else self.header_row or ()

    @property
    def has_several_sheets(self) -> bool:
        """Whether `sheet` may name more than one."""
        return isinstance(self.sheet, tuple) or bool(re.search(r"[*?[]", self.sheet or ""))

    @field_validator("header_row", mode="before")
    @classmethod
    def _are_rows(cls, given: object) -> object:
        rows = [str(row) for row in (given if isinstance(given, list | tuple) else [given])]
        if isinstance(given, list | tuple) and not (rows and all(map(str.isdecimal, rows))):
            raise ValueError("write a row's number, or a list of them such as [2, 3]")
        return tuple(sorted(set(map(int, rows)))) if isinstance(given, list | tuple) else given

    @field_validator("comment", "only")
    @classmethod
    def _is_one_line(cls, given: str | None) -> str | None:
        if given is not None and (not given or set(given) & set("\r\n")):
            raise ValueError('write some text on one line, in quotes, such as "#"')
        return given

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.header is False and self.header_row:
            raise Misplaced(("header_row",), "there is no header row if `header` is false; remove one")
        if self.sheet == ():
            raise Misplaced(("sheet",), "name at least one sheet")
        return self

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
