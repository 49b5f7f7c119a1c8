"""Why `init` passes over a file."""

from enum import unique

from lakegate.units.wording.templates import Code


@unique
class DraftCode(Code):
    FILE_HAS_NO_COLUMNS = "it has no columns"
    FILE_HAS_NO_HEADER = (
        "its first row looks like a record, not a header. If it is one, set `read.header: false` and list "
        "the `columns`"
    )
    FILE_LAID_OUT_OTHERWISE = (
        "its header or its columns are not laid out as those of the other files are. "
        "Give it a feed or a sender of its own, with its `read`"
    )
