"""Turning a delivery's bytes, in whatever form they were saved, into records of text."""

from lakegate.readers.formats import open_source, raw_select, reading
from lakegate.readers.headers import RECORDS_ABOVE, column_names, is_figures, match_key, snake_case
from lakegate.readers.json_cells import keys_within, reach
from lakegate.readers.source import (
    FAULT,
    NULL_WORDS,
    PADDING,
    AmbiguousJson,
    Field,
    Request,
    SeveralSheets,
    Source,
    Unreadable,
    has_wrong_field_count,
)

__all__ = [
    "FAULT",
    "NULL_WORDS",
    "PADDING",
    "RECORDS_ABOVE",
    "AmbiguousJson",
    "Field",
    "Request",
    "SeveralSheets",
    "Source",
    "Unreadable",
    "column_names",
    "has_wrong_field_count",
    "is_figures",
    "keys_within",
    "match_key",
    "open_source",
    "raw_select",
    "reach",
    "reading",
    "snake_case",
]
