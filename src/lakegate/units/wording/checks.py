"""What declared and learned checks find."""

from enum import unique

from lakegate.units.wording.templates import Code


@unique
class CheckCode(Code):
    pass
