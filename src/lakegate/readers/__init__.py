"""Turning a delivery's bytes, in whatever form they were saved, into records of text."""

from lakegate.readers.archives import MEMBERS
from lakegate.readers.formats import open_file, open_sources, reading
from lakegate.readers.headers import RECORDS_ABOVE, is_figures
from lakegate.readers.json_cells import keys_within, reach
from lakegate.readers.names import column_names, match_key, snake_case
from lakegate.readers.raw import raw_selects
from lakegate.readers.source import (
    FAULT,
    NO_RECORD,
    NULL_WORDS,
    PADDING,
    SHEETS,
    Field,
    Request,
    Shortcuts,
    Source,
    has_wrong_field_count,
)
from lakegate.readers.unreadable import AmbiguousJson, SeveralSheets, Unreadable, located, naming

__all__ = [
    "FAULT",
    "MEMBERS",
    "NO_RECORD",
    "NULL_WORDS",
    "PADDING",
    "RECORDS_ABOVE",
    "SHEETS",
    "AmbiguousJson",
    "Field",
    "Request",
    "SeveralSheets",
    "Shortcuts",
    "Source",
    "Unreadable",
    "column_names",
    "has_wrong_field_count",
    "is_figures",
    "keys_within",
    "located",
    "match_key",
    "naming",
    "open_file",
    "open_sources",
    "raw_selects",
    "reach",
    "reading",
    "snake_case",
]
