"""What declared and learned checks find."""

from enum import unique

from lakegate.units.wording.templates import Code


@unique
class CheckCode(Code):
    # Any check
    CHECK_ERRORED = "the check could not run: {error}"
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

    # `drift`
    NO_DRIFT_BASELINE = "there is no baseline yet"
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
