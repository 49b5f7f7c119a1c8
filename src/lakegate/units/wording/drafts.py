"""Why `init` passes over a file."""

from enum import unique

from lakegate.units.wording.templates import Code


@unique
class DraftCode(Code):
    FILE_HAS_NO_COLUMNS = "it has no columns"
    FILE_HAS_NO_HEADER = "its first row looks like a record, not a header. Ask for a header"
