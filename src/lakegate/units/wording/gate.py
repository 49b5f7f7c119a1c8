"""What the row gate finds."""

from enum import unique

from lakegate.units.wording.templates import Code


@unique
class GateCode(Code):
    pass
