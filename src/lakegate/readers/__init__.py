"""Turning a delivery's bytes, in whatever form they were saved, into records of text."""

from lakegate.readers.archives import MEMBERS
from lakegate.readers.formats import open_source, open_sources, raw_selects, reading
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
    naming_member,
)

__all__ = [
    "FAULT",
    "MEMBERS",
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
    "naming_member",
    "open_source",
    "open_sources",
    "raw_selects",
    "reach",
    "reading",
    "snake_case",
]
