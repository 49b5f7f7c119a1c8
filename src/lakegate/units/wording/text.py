"""Why text cannot be decoded, or split into records."""

from enum import unique

from lakegate.units.wording.templates import Code, the_limit


@unique
class TextCode(Code):
    ENCODING_UNKNOWN = (
        "its encoding is not recognised as UTF-8, UTF-16 or Windows-1252. Name it in `read.encoding`, "
        "such as cp1252, cp1250, cp1251 or shift_jis, or ask for UTF-8"
    )
    ENCODING_GUESSED = (
        "its encoding was guessed to be {encoding}, which gives `{word}`. If that is right, set "
        "`read.encoding: {encoding}`; if not, name the right one there, such as cp1250"
    )
    ENCODING_GARBLED = (
        "its encoding was guessed to be {encoding}, which gives the garbled `{word}`. Name the right one in "
        "`read.encoding`; with utf-8, a stray byte spoils only its own record"
    )
    NOT_DECLARED_ENCODING = "it is not {encoding} text ({error}). Correct `read.encoding`"
    TEXT_IS_UTF8 = (
        "`read.encoding` is {encoding}, which gives `{word}`, but the file is valid UTF-8. "
        "If the sender has changed to that, remove `read.encoding`"
    )
    DELIMITER_AMBIGUOUS = (
        "its fields could be divided by {delimiters:`join or }. Name one in `read.delimiter`"
    )
    HEADER_NOT_EXPECTED = (
        "line {line} names the columns, but is read as a record. If it is a header, "
        "remove `read.header: false`, or for fixed width set `read.header_row`"
    )
    QUOTE_SPANS_RECORDS = (
        "a quote on line {line:,} is closed on line {last:,}, and those lines look like records. "
        "If they are one value, set `read.multiline: true`; if the quotes are stray, set it to false"
    )
    QUOTE_HIDES_RECORDS = (
        "a quoted value in a line that `read.only` leaves out runs over lines that it would take. "
        "If they are one value, set `read.multiline: true`; if the quotes are stray, set it to false"
    )
    COLUMN_MOVED = "the header has {column} at {found}, outside its `at: {at}`. Correct `at`"
    LINE_ENDS_MISSING = (
        "it is one line of {length:,} characters, though the columns end at {end:,}. Ask for a line end "
        "after each record; if it is one record, declare the rest as a column"
    )
    PADDED_BY_BYTES = (
        "its records are equally long in bytes but not in characters, which `at` counts. "
        "Ask for them padded by characters, or in a one-byte encoding"
    )
    NUMBER_RUNS_ON = (
        "the digits of {column} go on past character {end:,}, where its `at` ends. Correct `at`, "
        "or declare what follows as a column"
    )
    RECORD_LENGTH = "the record is not as long as most"
    RECORD_MISALIGNED = "a value of the record runs across the edge of a column's `at`"
    NO_HEADER_AT_LINE = "line {line} holds no header. Correct `read.header_row`"
    QUOTED_VALUE_TOO_LONG = f"a quoted value runs on for more than {the_limit('record_size')}"
    RECORD_MISQUOTED = "the record has a stray or unclosed quote"
    RECORD_FIELD_COUNT = "the record has {count:#field}, not {width}"
