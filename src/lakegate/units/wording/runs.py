"""Why a batch is held or waits, beyond what the row gate and the checks find."""

from enum import unique

from lakegate.units.wording.templates import Code


@unique
class RunCode(Code):
    TEXT = "{text}"
    SEVERAL = "{reasons:join; }"

    RECEIVED = "received, not yet judged"
    REPLACED = "replaced by {successor}"
    SAME_AS_BEFORE = "it is the same as the last file of this name"
    CHECK_HOLDS = "{check}: {cause}"
    MODEL_CHECK_HOLDS = "{subject} {check}: {cause}"
    BORROWED_INVARIANT = "by the feed's other senders: {cause}"
    MODEL_FAILS_ANYWAY = "{table} fails its checks without it too"
    MODELS_NOT_REBUILT = "its models have not been rebuilt yet"
    EDIT_REFUSED = "the edit to {table} is refused"
    NO_INPUT_ROWS = "there are no rows to build from yet"
    PUBLISHED_TABLE = "the published table"
    LEVEL_BEFORE = "what came before"
    TYPE_VARIES = "{column} is {type} here but {other_type} elsewhere; give it one type in the model"

    NO_SENDER = "its path gives no sender. Ingest it with --sender, or move it to where `files` expects one"
    SENDER_NOT_ADOPTED = (
        "no glob gives it a sender{path:if at }. Add a glob that does to one sender's `files`, "
        "or recall it and ingest it with --sender"
    )
    SENDER_NOT_LISTED = "{sender} is not one of the feed's `senders`.{hint} List it there, or reject the file"
    SIDECAR_MISSING = "its sidecar {name} has not come"

    SET_INCOMPLETE = "the set {set} lacks {missing:join and }{hint:if. }"
    SET_WAS_DROPPED = (
        "It was rejected or recalled, so each of its files must be sent again, even if unchanged"
    )
    SET_BEGINS_ANEW = (
        "A known name begins the next set, and is paired only while no other file of that name waits. "
        "For a correction use `recall --replace-with`, or set `resend: replaces`"
    )
    FILE_FOR_FEED = "a file for {feed}"
    PART = "its part {ref}"
    MARKER = "its marker, {globs:join or }"
    SIDECAR_OF = "the sidecar of {ref}"
    SET_MEMBER_HELD = "{ref}, of the same set, is held"
    SET_UNMATCHED = (
        "`{match}` gives no value for this file's name, so it is in no set {set}. "
        "Rename the file, or mend `match`; approving publishes it alone"
    )
    SET_ALREADY_PUBLISHED = (
        "its set {set} was published without it. Approving adds it to the set; "
        "to replace a member, send the file under that member's name"
    )
    SET_HAS_FILE = (
        "its set {set} already has {name} for this feed. Approving adds it as a further part; "
        "to replace that file, send this one under its name. For sets in several parts, set `ready`"
    )
    SET_MEMBER_WOULD_FAIL = "with it, {ref} of the same set fails {check}: {cause}"

    UNDATED = "`{as_of}` gives no time for this file's name; rename the file, or mend `as_of`"
    RESENT = (
        "a different file of this name is already published. Approve this one to replace it, "
        "or settle it for the feed with `resend: replaces` or `resend: follows`"
    )
    NAME_FROM_OTHER_PATH = (
        "it came from {path}, but a different file of this name came from {other_path}. Approve this one to "
        "replace it. To keep both, use one glob with a wildcard for the folder, so that their names differ"
    )
    REPEAT = "this is a repeat: it has the very bytes of {name}, which is {state}"
    REPEAT_OF_GONE_FEED = (
        "it has the very bytes of {ref}, which is {state}, and the feed {feed} is gone. "
        "If this is that feed, give it `renamed_from: {feed}`"
    )
    RECORDS_ERASED = "{records:#record}"
    FORMER_NAME = "from {name}"
    COLUMN_RENAMED = (
        "{vanished} vanished just as {appeared} appeared. "
        "If it was renamed, add `aliases: [{alias}]` to {column}"
    )
    RESENT_WITHOUT_AMENDMENT = (
        "it extends a delivery that was amended, and would replace that without the amendment. "
        "Approve it, then amend it"
    )
    HEADER_SIGN_CHANGED = (
        "the header of {column} has {now}, and had {then} in {previous}, so it may be another thing. "
        "Declare each such column, with its exact header in `aliases`"
    )
    KEY_PUBLISHED = (
        "{rows:#row has|rows have} a key ({key}) already published from {names}{others:if and }. "
        "To correct that delivery use `recall --replace-with`; if later rows should win, set `mode: merge`"
    )

    # What a sender is told in place of a reason that may show something of another's.
    TOLD_OTHER_DATA = "it fails a check against other data"
    TOLD_KEYS_TAKEN = "some of its keys are already published"
    TOLD_REPEAT = "it has the very bytes of an earlier file"
    TOLD_NAME_TAKEN = "a different file of this name has already come"
    TOLD_SENDER_UNKNOWN = "its sender is not one that is expected"
    TOLD_SET_INCOMPLETE = "it waits for the other files of its set"
    TOLD_SET_AT_FAULT = "it does not fit with the other files of its set"
    TOLD_WAITING = "it waits for something other than the file itself"
    TOLD_DECIDED = "this was decided by its recipient, who can say why"
    TOLD_SEE_RECIPIENT = "ask its recipient for the cause"
