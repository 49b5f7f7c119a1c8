"""The errors of a file that cannot be split into records, and saying where in it they arose."""

from collections.abc import Iterator
from contextlib import contextmanager

from lakegate.errors import LakegateError
from lakegate.units import Reason
from lakegate.units.reasons import Figure
from lakegate.units.wording import Code, FileCode, SheetCode


class Unreadable(LakegateError):
    """The bytes cannot be split into records. The text gives the cause and what would mend it."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason

    @staticmethod
    def of(code: Code, /, **figures: Figure) -> "Unreadable":
        return Unreadable(Reason.of(code, **figures))


class SeveralSheets(Unreadable):
    """More than one sheet could hold the records."""

    def __init__(self, sheets: list[str]) -> None:
        super().__init__(Reason.of(SheetCode.SHEET_AMBIGUOUS, sheets=tuple(sheets)))
        self.sheets = sheets


class AmbiguousJson(Unreadable):
    """The file is one JSON object, and nothing says whether it is a record or which of its lists has them."""

    def __init__(self, lists: list[str], keys: list[str]) -> None:
        super().__init__(Reason.of(FileCode.JSON_LIST_AMBIGUOUS, lists=tuple(lists)))
        self.lists = lists
        """The keys of the lists that could hold the records, the longest list first."""
        self.keys = keys
        """All the object's keys."""


class AmbiguousXml(Unreadable):
    """Nothing says which of the file's elements are its records."""

    def __init__(self, elements: list[str]) -> None:
        super().__init__(Reason.of(FileCode.XML_ELEMENT_AMBIGUOUS, elements=tuple(elements)))
        self.elements = elements
        """The likeliest comes first."""


@contextmanager
def naming(member: str | None, sheet: str | None = None) -> Iterator[None]:
    """Say in which member of an archive, and in which of several sheets, reading failed."""
    try:
        yield
    except Unreadable as error:
        if member is None and sheet is None:
            raise
        raise Unreadable(located(error.reason, member, sheet)) from error


def located(reason: Reason, member: str | None, sheet: str | None) -> Reason:
    """Return the reason with the member and the sheet that it concerns, where there is one."""
    reason = Reason.of(FileCode.IN_SHEET, sheet=sheet, cause=reason) if sheet else reason
    return Reason.of(FileCode.IN_MEMBER, member=member, cause=reason) if member else reason
