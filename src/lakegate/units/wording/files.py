"""Why a file cannot be read, and what a reader had to guess."""

from enum import unique

from lakegate.units.wording.templates import RESEND, Code, the_limit

_IF_JSON_LINES = "if it has one record to a line, set `read.format: jsonl`"
_ASK_FOR_TABLE = "not a table. Ask for CSV, JSON, Parquet or Excel"


@unique
class FileCode(Code):
    # The file as a whole.
    FILE_HAS_NO_BYTES = f"it is empty (0 bytes). {RESEND}"
    FILE_IS_BLANK = f"it is empty: there is not even a header. {RESEND}"
    FILE_IS_PDF = f"it is a PDF, {_ASK_FOR_TABLE}"
    FILE_IS_WEB_PAGE = f"it is a web page, {_ASK_FOR_TABLE}"
    FILE_IS_XML = f"it is XML, {_ASK_FOR_TABLE}"  # Only in stored verdicts.
    FILE_IS_TAR = "it is a tar archive. Name the files to read in `read.member`"
    FILE_IS_OTHER_OFFICE_FORMAT = "it is an office file, but not .xlsx or .xls. Ask for one of those, or CSV"
    FILE_IS_NOT_TEXT = (
        "it is not text, a workbook, Parquet, Avro or ORC. "
        "Ask for the right file; if it is text, set `read.encoding`"
    )
    NOT_DECLARED_FORMAT = "it is not {format}. Correct `read.format`, or remove it"
    FILE_DAMAGED = f"it is damaged or cut short ({{error}}). {RESEND}"
    CONTAINER_DAMAGED = f"the {{format}} file is damaged or cut short ({{error}}). {RESEND}"
    FILE_NEEDS_MEMORY = (
        "the {format} file needs more memory than this machine gives. "
        "Ask for a smaller one, or for one compressed with the usual settings"
    )
    DELETIONS_NOT_DECLARED = (
        "dlt's `hard_delete` hint marks rows as deleted in `{header}`, and the feed would publish them. "
        "Declare that column, and set `delete_when` in a feed that merges"
    )

    # Compression.
    COMPRESSED_TOO_OFTEN = "it is compressed more than {limit} times over. Send it compressed once"
    ZIP_NOT_ONE_FILE = "the zip holds {count} files{names:if, }. Name those to read in `read.member`"
    ZIP_NEEDS_PASSWORD = "the zip needs a password. Send it without one"

    # Archives.
    IN_MEMBER = "in `{member}`: {cause}"
    IN_SHEET = "in the sheet `{sheet}`: {cause}"
    NOT_AN_ARCHIVE = "it is not a zip or tar archive. Ask for one, or remove `read.member`"
    ARCHIVE_IS_EMPTY = f"the archive holds 0 files. {RESEND}"
    NO_MEMBER_MATCHES = (
        "no member matches `{pattern}`; it holds {names:`list}. "
        "Ask for the right file, or correct `read.member`"
    )
    MEMBER_REPEATED = "it has {count} members named `{member}`. Ask for an archive with each file once"
    TOO_MANY_MEMBERS = "it has more than {limit:,} members. Ask for it to be split into several archives"

    # JSON.
    JSON_BROKEN = (
        f"the JSON is broken or cut short at line {{line:,}} ({{error}}). {RESEND}; {_IF_JSON_LINES}"
    )
    JSON_SIGN_MISSING = "`{sign}` is missing"
    JSON_LIST_AMBIGUOUS = (
        "it is one JSON object, which could be a record, or a wrapper with its records in {lists:`join or }. "
        "Name the list in `read.records`; if the object is the record, declare its `columns`, or "
        f"{_IF_JSON_LINES}"
    )
    JSON_LIST_MISSING = "the JSON at line {line:,} has no list at `{path}`. Correct `read.records`"

    JSON_BY_COLUMN = (
        "it is one JSON object that holds a table by column, or by key, not as a list of records. "
        "Ask for a list of objects; if the object is one record, declare its nested columns as `json`"
    )

    # XML, Avro and ORC.
    XML_BROKEN = f"the XML is broken or cut short at line {{line:,}} ({{error}}). {RESEND}"
    XML_DECLARES_ENTITY = (
        "line {line:,} declares an XML entity, and none is resolved. Ask for it without a DTD"
    )
    XML_ELEMENT_AMBIGUOUS = (
        "it is XML, and its records could be {elements:`list}. Name the element in `read.records`"
    )
    XML_ELEMENT_MISSING = (
        "the XML has no element `{element}`, but has {elements:`list}. Correct `read.records`"
    )
    XML_ELEMENT_REPEATS = (
        "{column} is taken from within `{path}`, of which a record has several. "
        "Take that as a `json` column, or name it in `read.records`"
    )
    XML_TEXT_IS_LIST = "a record has several `{column}`, which become one JSON list. Declare it as `json`"
    AVRO_WITHOUT_FIELDS = "its Avro schema is not a record with fields. Ask for one that is"
    VALUE_UNREADABLE = "it has a type or value that cannot be read ({error}). Ask for Parquet"

    # Totals.
    MAY_BE_TOTALS = (
        "the figures on line {line:,} are the sums of {count:#other record}. If that is a row of totals, "
        "set `read.totals: true`; if it is a record, set it to false"
    )
    SUGGEST_TOTALS = "set `read.totals: true` if such rows are expected, or false if these are records"
    SUBTOTALS_UNMARKED = (
        "its rows add up to a multiple of its total, so some are subtotals that nothing sets apart. "
        "Ask for a plain table; if they are all records, set `read.totals: false`"
    )

    # Limits.
    RECORD_TOO_LONG = f"a record is longer than {the_limit('record_size')}"
    FILE_TOO_WIDE = f"it has {{count:,}} columns, over {the_limit('columns')}"
    JSON_TOO_DEEP = f"a record is nested deeper than {the_limit('json_depth')}"
    DECOMPRESSED_TOO_LARGE = f"it decompresses to more than {the_limit('decompressed_size')}"
    COMPRESSION_RATIO_TOO_HIGH = (
        f"it grows on decompression by a factor over {the_limit('compression_ratio')}"
    )

    # One malformed record. These are stored as text, so none may quote a cell.
    RECORD_NOT_TEXT = "the record has bytes that are not text"
    RECORD_REPEATS_HEADER = "the record repeats the header"
    RECORD_ABOVE_HEADER = "the record is above the header (if it is a title, set `read.header_row`)"
    RECORD_IS_TOTALS = "the record is a row of totals"
    RECORD_IS_NOTE = "the record is a note, set apart from the table"
    RECORD_NOT_JSON = "the record is not valid JSON"
    RECORD_NOT_OBJECT = "the record is not a JSON object"
    RECORD_REPEATS_KEY = "the record has a key twice"
    NESTED_KEY_REPEATED = "{column} comes from a nested key that the record has twice"
