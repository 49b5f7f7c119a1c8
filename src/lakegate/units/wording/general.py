"""What a sender is told in place of a reason that may show something of another's. None is stored."""

from enum import unique

from lakegate.units.wording.templates import Code


@unique
class GeneralCode(Code):
    OTHER_DATA = "it fails a check against other data"
    KEYS_TAKEN = "some of its keys are already published"
    REPEAT = "it has the very bytes of an earlier file"
    NAME_TAKEN = "a different file of this name has already come"
    SENDER_UNKNOWN = "its sender is not one that is expected"
    SET_INCOMPLETE = "it waits for the other files of its set"
    SET_AT_FAULT = "it does not fit with the other files of its set"
    WAITING = "it waits for something other than the file itself"
    DECIDED = "this was decided by its recipient, who can say why"
    SEE_RECIPIENT = "ask its recipient for the cause"
