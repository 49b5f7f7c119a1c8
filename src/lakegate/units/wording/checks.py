"""What declared and learned checks find."""

from enum import unique

from lakegate.units.wording.templates import Code


@unique
class CheckCode(Code):
    # Any check
    CHECK_ERRORED = "the check could not run: {error}"
    ERROR_NOT_SHOWN = (
        "the check could not run, and the error is not shown since it may quote a masked value. "
        "If it is a cast that fails, use try_cast"
    )
    JUDGED_BEFORE_MASK = "the details are no longer shown, since a column has been masked"
    CHECK_SKIPPED = "skipped: {cause}"

    # `expect` and `references`. A failure is joined with what is allowed, as its second part.
    ROWS_PASS_RULE = "every row passes `{rule}`"
    ROWS_FAIL_RULE = "{failing:,} of {total:#row} {failing:?fails|fail} `{rule}`"
    GROUPS_FAIL_RULE = "{failing:,} of {total:#group} by {per} {failing:?fails|fail} `{rule}`"
    NO_FAILURE_TOLERATED = "none may"
    FAILURES_TOLERATED = "{tolerance:percent} may"
    AGGREGATE_NUMBER = "{aggregate} is {value:number}; allowed is `{rule}`"
    AGGREGATE_TEXT = "{aggregate} is {value}; allowed is `{rule}`"
    RULE_TRUE = "`{rule}` is true"
    RULE_NOT_TRUE = "`{rule}` is not true"

    # `unique`, `complete` and `query`
    ROWS_UNIQUE = "no {columns} is repeated"
    ROWS_NOT_UNIQUE = "{repeats:#row repeats|rows repeat} an earlier row's {columns}; none may"
    VALUES_COMPLETE = "all expected {width:?values|combinations} of {columns} are present"
    VALUES_INCOMPLETE = (
        "{missing:,} of {total:,} expected {width:?values|combinations} of {columns} "
        "{missing:?is|are} missing{scope:if }; none may be"
    )
    COMPLETE_PER_GROUP = "(each {per} needs them all)"
    QUERY_FINDS_ROWS = "the query finds {rows:#row}; it must find none"
    TEST_FINDS_ROWS = "the dbt test finds {rows:#row}; it must find none"
    TEST_MEASURES = "the dbt test's {measure} is {value}, and it fails if that is {limit}"

    # `drift`
    NO_DRIFT_BASELINE = "there is no baseline yet"
    NO_GROUP_IN_BASELINE = "the baseline has none of its groups"
    BASELINE_TOO_SMALL = "the baseline is below `min_baseline`"
    DRIFT = (
        "{aggregate}{group:if for } is {value:number}{change} in {baseline}{others:if }; allowed is {limit}"
    )
    GROUP_KEY = "{column} {value}"
    DRIFT_AGAINST = ", against {before:number}"
    DRIFT_TIMES = ": {factor:number} times the {before:number}"
    DRIFT_ABOVE = ": {share:percent} above the {before:number}"
    DRIFT_BELOW = ": {share:percent} below the {before:number}"
    MORE_GROUPS_DRIFT = "({groups:#more group} too)"
    DRIFT_LIMIT_EITHER_WAY = "{rise:percent} either way"
    DRIFT_LIMIT_DOWN = "{fall:percent} down"
    DRIFT_LIMIT_UP = "{rise:percent} up"
    DRIFT_LIMIT_DOWN_AND_UP = "{fall:percent} down and {rise:percent} up"

    # Learned checks: the batch as a whole
    HISTORY_TOO_SHORT = "learning needs {needed} published deliveries, and has {published}"
    ONLY_BORROWED = (
        "judged only by what the feed's other senders keep to: "
        "its own limits need {needed} published deliveries, and it has {published}"
    )
    NOT_PROFILED = "its rows could not be profiled"
    NOTHING_UNUSUAL = "{columns:#column} against {deliveries:#delivery|deliveries}: nothing unusual"
    NOTHING_ELSE_UNUSUAL = "{columns:#column} against {deliveries:#delivery|deliveries}: nothing else unusual"
    EXPECTS = "expects {limit}"
    VOLUME_USUAL = "{rows:#row}, where about {usual:number} were expected"
    VOLUME_LOW = (
        "{rows:#row}, where about {usual:number} were expected: {share:percent} fewer; "
        "is part of the delivery missing?"
    )
    VOLUME_HIGH = (
        "{rows:#row}, where about {usual:number} were expected; does it hold more than one delivery's rows?"
    )
    STALE_BATCH = "it holds the same values as {earlier}; old data sent again?"

    # Learned checks: shares of rows. A failure is joined with its likely cause.
    SHARE_DUPLICATED = "{share:percent} of rows repeat another row, against a usual {usual:percent}"
    SHARE_NULL = "{column} is empty in {share:percent} of rows, against a usual {usual:percent}"
    SHARE_ZERO = "{column} is zero in {share:percent} of rows, against a usual {usual:percent}"
    SHARE_NEGATIVE = "{column} is negative in {share:percent} of rows, against a usual {usual:percent}"
    SHARE_NOT_NUMERIC = "{column} is not a number in {share:percent} of rows, against a usual {usual:percent}"
    SHARE_SKIPPED = "{column} skips {share:percent} of its sequence, against a usual {usual:percent}"
    SHARE_CONSTANT = "{column} has one value in {share:percent} of rows, against a usual {usual:percent}"
    MAYBE_SENT_TWICE = "sent twice?"
    MAYBE_ZERO_FOR_MISSING = "zero for missing?"
    MAYBE_SIGN_CHANGED = "a change of sign?"
    MAYBE_NEW_FORMAT = "a new format?"
    MAYBE_ROWS_LEFT_OUT = "rows left out?"
    MAYBE_DEFAULT = "a default?"

    # Learned checks: one column
    SIZE_GREW = "{column} is about {factor:number} times its usual size; a change of unit?"
    SIZE_SHRANK = "{column} is about 1/{factor:number} of its usual size; a change of unit?"
    EXTREME_VALUE = (
        "{column} reaches {value:number}, against {record:number} before; "
        "a typing error, or a stand-in for missing?"
    )
    TEXT_LENGTH = "{column} is {value:number} characters long on average, against a usual {usual:number}"
    TIME_SPAN = "{column} covers {value:number} hours, against a usual {usual:number}; was it cut short?"
    CATEGORY_COUNT = "{column} has {value:number} different values, against a usual {usual:,.0f}"
    CATEGORIES_GONE = (
        "{column} has no {values:`}{others:if }, usually at least {share:percent} of rows; "
        "left out, or renamed?"
    )
    OTHER_CATEGORIES = "and others"
    UNFAMILIAR_VALUES = (
        "about {share:percent} of the values of {column} are new, against a usual {usual:percent}; "
        "a new spelling, or another column's values?"
    )
    STALE_COLUMN = "{column} holds the same values as in {earlier}; was it not refreshed?"
    STALE_DATES = "{column} ends at {latest}, as an earlier delivery did; old data sent again?"
    DISTANT_DATE = "{column} reaches {moment}, far from the {nearest} seen before"
    DAY_AND_MONTH_SWAPPED = "{column} ends at {latest}, after {before} before; day and month swapped?"
    DISTANT_YEAR = "the year {year:.0f}"
    COLUMNS_SWAPPED = "{column} looks like {other}, and {other} like {column}; are they swapped?"

    # Learned checks: each entity against its row in the previous delivery
    ENTITIES_GONE = (
        "{share:percent} of the previous delivery's {key:join and } are gone, against {most:percent} at most"
    )
    MANY_ENTITIES_CHANGED = (
        "{column} changed in {share:percent} of the rows that the previous delivery also had, "
        "against {most:percent} at most before; restyled, or are rows out of line?"
    )
    FEW_ENTITIES_CHANGED = (
        "{column} changed in {share:percent} of the rows that the previous delivery also had, "
        "against at least {least:percent} before; old data sent again?"
    )
    VALUE_JUMPED = "{column} went from {old} to {new} for {entity}; a typing error?"

    # Learned checks: rows that break an invariant, what is true of each, and the likely cause
    NEVER_BROKEN = (
        "{cause} in {failing:,} of {total:#row}, "
        "against none in {deliveries:#earlier delivery|earlier deliveries}{hint:if; }"
    )
    RARELY_BROKEN = (
        "{cause} in {failing:,} of {total:#row}, "
        "against {worst:percent} at most in {deliveries:#earlier delivery|earlier deliveries}{hint:if; }"
    )
    IS_REPEAT = "a row is repeated"
    IS_EMPTY = "{column} is empty"
    IS_NEGATIVE = "{column} is negative"
    IS_POSITIVE = "{column} is positive"
    IS_ZERO = "{column} is zero"
    IS_ABOVE = "{column} is above {limit:number}"
    IS_BELOW = "{column} is below {limit:number}"
    IS_NEW_VALUE = "{column} is outside its known values"
    IS_VALUE = "{column} is `{value}`"
    IS_RESPELLED = "{column} is another row's value in another spelling"
    IS_GONE = "the previous delivery's {key:join and } is gone"
    IS_UPPER_CASE = "{column} is in upper case"
    IS_LOWER_CASE = "{column} is in lower case"
    IS_MIXED_CASE = "{column} is in mixed case"
    IS_NOT_UPPER_CASE = "{column} is not in upper case"
    IS_NOT_LOWER_CASE = "{column} is not in lower case"
    HAS_MARK = "{column} is written with {mark}"
    LACKS_MARK = "{column} is written without {mark}"
    A_DIGIT = "a digit"
    A_LETTER = "a letter"
    NOT_ASCII = "a character beyond ASCII"
    SEPARATOR = "`{separator}`"
    HAS_OTHER_WIDTH = "{column} is not {width:#character} long"
    IS_SHORTER = "{column} is shorter than {width:#character}"
    IS_LONGER = "{column} is longer than {width:#character}"
    HAS_FEW_DECIMALS = "{column} is a multiple of {step:number}"
    HAS_MANY_DECIMALS = "{column} is finer than {step:number}"
    IS_BELOW_COLUMN = "{column} is below {other}"
    DISAGREES_WITH_CODE = "{column} is not what other rows give for the same {other}"
    IS_LATE = "{column} is past hour {hours:number} of the delivery's date"
    IS_EARLY = "{column} is before hour {hours:number} of the delivery's date"
    IS_AT_QUIET_HOUR = "{column} is at one of its quietest hours"
    IS_AS_BEFORE = "{columns} {count:?is|are} as in the previous delivery"
    ALL_AS_BEFORE = "every number is as in the previous delivery"
    HAS_CHANGED = "{column} is not as in the previous delivery"
    HAS_FALLEN = "{column} is lower than in the previous delivery"
    MAYBE_UNIT_OR_PLACEHOLDER = "a change of unit, or a stand-in for missing?"
    MAYBE_NEW_SPELLING = "a new category, or a new spelling?"
    MAYBE_PLACEHOLDER = "a default, or a stand-in for missing?"
    MAYBE_ROUNDED = "rounded?"
    MAYBE_OUT_OF_LINE = "is a column out of line with its rows?"
    MAYBE_ZONE_OR_DATE = "another time zone, or day and month swapped?"
    MAYBE_STALE = "old data sent again?"
    MAYBE_RESET = "a reset, or old data?"
    MAYBE_NEW_PERIOD = "this only warns, since a new month or year has begun"
    ONLY_WARNS = "this only warns, since {check} has fired on {earlier}, which was published"

    # Learned checks: limits. The catalog stores their text, so they quote no value.
    LIMIT_ROWS = "{low:number} to {high:number} rows"
    LIMIT_BETWEEN = "{low:number} to {high:number}"
    LIMIT_AT_LEAST = "at least {low:number}"
    LIMIT_UP_TO = "up to {high:number}"
    LIMIT_DOWN_TO = "down to {low:number}"
    LIMIT_SHARE_AT_LEAST = "at least {low:percent}"
    LIMIT_SHARE_UP_TO = "up to {high:percent}"
    LIMIT_STRAY_ROWS = "no more than a stray row"
    LIMIT_FACTOR = "up to {high:number} times"
    LIMIT_DATES = "{earliest} to {latest}"
    LIMIT_LATER_DATES = "later dates each time"
    LIMIT_NEW_VALUES = "new values each time"
    LIMIT_SEVERAL_VALUES = "more than one value"
    LIMIT_REGULAR_VALUES = "every regular value is present"
    LIMIT_NOT_SWAPPED = "each column keeps its place"
