"""What the row gate finds."""

from enum import unique

from lakegate.units.wording.templates import Code


@unique
class GateCode(Code):
    # Why a record is quarantined: the entries of `_reasons`.
    BREAKS_SCHEMA = "schema: {cause}"
    BREAKS_TYPE = "type: {cause}"
    BREAKS_CHECK = "{failed_check}"
    DUPLICATE = "duplicate"
    SUPERSEDED_VERSION = "superseded"
    CONFLICTS_ON_KEY = "key"

    # The causes within the first two.
    MALFORMED_RECORD = "{record_fault}"
    VALUE_REQUIRED = "{column} is required"
    WRONG_TYPE = "{column} is not {expected}"
    VALUE_IS_NAN = "{column} is not a number"
    BELOW_COLUMN_MIN = "{column} is below {min}"
    ABOVE_COLUMN_MAX = "{column} is above {max}"
    NOT_AMONG_VALUES = "{column} is not one of its `values`"
    PATTERN_MISMATCH = "{column} does not match {pattern}"
    CANNOT_BE_DERIVED = "{column} cannot be derived"

    # A column's type within a sentence.
    A_TYPE = "a {type}"
    AN_INT = "an int"
    A_JSON_VALUE = "JSON"

    # Repairs.
    READ_BY_ALIAS = "`{header}` read as {column}, by alias"
    HEADERS_RESPELLED = "headers matched despite case, spacing or punctuation"
    SENT_AS_TEXT = "{column} is {expected} sent as text"
    BLANKED = "{cause}, so it was blanked"
    TRIMMED = "padding trimmed"

    # Shared by the checks `schema` and `type`.
    QUARANTINED_FOR = "{causes:list}"
    CAUSE_WITH_COUNT = "{cause} ({records:#record})"
    QUARANTINED_IN_MEMBERS = "the quarantined records are in {members:`list}"
    MORE_MEMBERS = "and so on, in {count:#more member}"
    TOO_MANY_QUARANTINED = (
        "in all, {bad:,} of {received:#record} ({share:percent}) cannot be accepted; "
        "`max_quarantine` allows {allowed:percent}"
    )
    REPAIR_NOT_ALLOWED = "{repair} (`on_repair` is {on_repair})"

    # The check `schema`.
    SCHEMA_AS_DECLARED = "the columns and records are as declared"
    COLUMNS_ALIASED = "{columns:list}, by alias"
    COLUMN_CAME_AS = "{column} came as `{header}`"
    REQUIRED_COLUMN_ABSENT = "the required column {column} is absent{hint:if. }"
    SUGGEST_ALIAS = "If `{header}` is it, give {column} `aliases: [{alias}]`"
    SUGGEST_ALIASES = "If it is one of {headers:`list}, add that to its `aliases`"
    NO_DECLARED_COLUMN = "none of the declared columns is there{hint:if; }"
    SUGGEST_HEADER_SETTINGS = (
        "its headers are {headers:`list}. Add `aliases`, or set `read.header_row`, `read.header: false` "
        "or `read.delimiter`"
    )
    HEADER_LOOKS_LIKE_RECORD = (
        "its header (`{header}`...) looks like a record. "
        "Ask for a header, or if this is one, declare the `columns` or set `read.header_row`"
    )
    COLUMN_CONTESTED = (
        "{count} columns with different values could each be {column}; "
        "to tell them apart, declare {others:list} too"
    )
    UNDECLARED_COLUMNS = "it has undeclared columns ({headers:`list}), and `new_columns` is hold"
    AMENDED_COLUMN_GONE = (
        "an amendment gives values for {headers:`list}, which this reading of the file lacks"
    )
    MAY_HOLD_MASKED = (
        "{headers:`list} {count:?is|are} left out, since {count:?it|they} may hold values of {column}, which "
        "is masked. To keep one, declare it, or add it to that column's `aliases`"
    )
    MASK_NEEDS_SURE_CELLS = "{doubt}. Until that is settled, a masked value could show in another column"
    NO_COLUMN_AT_ALL = "it has no column with a value, and the feed declares none. Declare its `columns`"

    # The check `type`.
    VALUES_FIT = "every value fits its column"
    VALUES_REPAIRED = "repaired: {repairs:list}"
    VALUES_BLANKED = "{repairs:list}"
    REPAIR_WITH_COUNT = "{repair} in {records:#record}"

    # The check `control`.
    FIGURES_ERASED = "records were erased before the sender's figures could be compared"
    FIGURES_AGREE = "{figures:#figure agrees|figures agree} with what was received"
    NO_FIGURES = "there is no figure to compare"
    THE_FIRST_LINE = "the first line"
    THE_LAST_LINE = "the last line"
    THE_SIDECAR = "the sidecar"
    FIGURE_DIFFERS = "{place} gives {figure} as {stated}, but the file has {actual}"
    TOTAL_DIFFERS = "{place} gives {figure} as {stated}, but {aggregate} is {actual}"
    TOTAL_ERRORED = "{aggregate} cannot be computed ({error})"
    MORE_DIFFERENCES = "and {count:,} more"
    CONTROL_LINE_MISSING = "{place} is missing or does not match `control.{setting}`{found:if: }"
    FOUND_INSTEAD = "`{text}` is in its place"
    CONTROL_NEEDS_LINES = (
        "`control.{setting}` applies to CSV, fixed width and JSON Lines, and this is {format}. "
        "Ask for one of those, or for a sidecar"
    )
    SIDECAR_WITHOUT_MATCH = "nothing in the sidecar matches `control.sidecar.pattern`"
    SIDECAR_NOT_TEXT = "the sidecar is not text. Ask for it in UTF-8"
    SIDECAR_TOO_LARGE = "the sidecar has more than {limit:,} bytes. Check `control.sidecar.suffix`"
    OLDER_THAN_CONTROL = "it was published before `control` asked for that, so it is read as it was then"

    # The check `empty`.
    HAS_RECORDS = "it has {received:#record}"
    NO_RECORDS = "it has no records. If this feed may send none, set `allow_empty: true`"
    NONE_ACCEPTED = "of {received:#record} none was accepted, so nothing would replace the rows"

    # The checks `key` and `snapshot`.
    NO_KEY_CONFLICT = "no key has differing rows"
    KEY_CONFLICT = (
        "{keys:#key} ({key}) {keys:?has|have} rows that differ, "
        "and no `version_by` says which is newest; none may"
    )
    VERSION_CONFLICT = "{keys:#key} ({key}) {keys:?has|have} rows that differ, even at one {column}; none may"
    KEYS_READABLE = "every record's key can be read"
    KEYS_UNREADABLE = (
        "the key of {records:#quarantined record} cannot be read, "
        "so a key that was sent could be deleted as absent; every key in a snapshot must be readable"
    )
