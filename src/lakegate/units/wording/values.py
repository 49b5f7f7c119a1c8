"""What the row gate finds in the spelling of a column's values."""

from enum import unique

from lakegate.units.wording.templates import Code


@unique
class ValueCode(Code):
    DATE_ORDER_MIXED = (
        "{column} has the day first in `{day_first}` and the month first in `{month_first}`; {hint}"
    )
    DATE_ORDER_OPEN = (
        "{column} could have the day or the month first in `{example}`, and no value settles it; {hint}"
    )
    SUGGEST_DATE_ORDER = 'give the column `formats: ["{day_first}"]` or `formats: ["{month_first}"]`'
    FORMATS_DISAGREE = (
        "{column} has `{example}`, which is {readings:join or }, and its other values do not settle it; "
        "keep only the right one in the column's `formats`, or in this sender's"
    )
    FIRST_FORMAT_KEPT = (
        "{column} has `{example}`, which is {readings:join or }; it was published when the first of "
        "`formats` to fit won, and is still read so. Keep only the right one in `formats`"
    )
    READ_BY_FORMAT = "{reading} by `{format}`"
    DECIMAL_MARK_OPEN = (
        "{column} has `{example}`, whose mark could be for decimals or for thousands, "
        'and its other values do not settle it; set `read.decimal` to "." or ","'
    )
    SUGGEST_DECIMAL_COMMA = 'if `{example}` has a thousands mark, set `read.decimal: ","`'
    SUGGEST_EMPTY_AS_NULL = 'if empty text means NULL, set `read.nulls: [""]`'
    SUGGEST_DATE_FORMATS = "another spelling of dates, such as a two-digit year, needs the column's `formats`"
    TIME_TOO_FINE = "{column} is finer than a microsecond (a `text` column keeps nanoseconds)"
    TIME_AT_CLOCK_CHANGE = (
        "{column} is a time that the clocks of `read.timezone` show twice or skip, so it needs its offset"
    )
    TIME_REPEATED = (
        "{column} is a time that the clocks of `read.timezone` show twice (a `timestamptz` keeps both apart)"
    )
    ZONE_ABBREVIATED = (
        "{column} abbreviates its zone, which could mean several (ask for offsets; or spell the abbreviation "
        "out in `formats`, in place of %Z, and set `read.timezone`)"
    )
