"""Why a batch is held or waits, beyond what the row gate and the checks find."""

from enum import unique

from lakegate.units.wording.templates import Code


@unique
class RunCode(Code):
    TEXT = "{text}"
    SEVERAL = "{reasons:join; }"
