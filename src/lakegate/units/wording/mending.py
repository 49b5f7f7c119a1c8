"""Why an amendment cannot be applied."""

from enum import unique

from lakegate.units.wording.templates import Code


@unique
class MendingCode(Code):
    pass
