"""Telling what a person changed in a cell from what a spreadsheet did in opening and saving the file."""

import re
from decimal import Decimal

from lakegate.readers import numbers
from lakegate.spreadsheets import inert

_SCIENTIFIC = re.compile(r"-?\d([.,]\d+)?E[-+]\d+")
_TIME = re.compile(r"(\d+[-/.]\d+[-/.]\d+ ?)?(\d+:\d\d(:\d\d)?( [AP]M)?)?")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SPOILT = re.compile(
    rf"(?i)\d{{1,4}}[-/]\d{{1,4}}|(\d+[-/ ]?)?{_MONTH}[-/ ,]*\d[-\d/ ,:]*|\d+[-/ ]?{_MONTH}"
    r"|[-\d/. ]*\d:\d\d:\d\d\.\d+"
)
"""Text that a spreadsheet takes for a date or a time, and saves with a part lost or made up."""
_SHEET_DIGITS = 15


def guarded(cell: str) -> str:
    """Return a cell for a CSV file, behind an apostrophe if a spreadsheet would run it or spoil it."""
    return f"'{cell}" if _SPOILT.fullmatch(cell) else inert(cell)


def as_typed(old: str | None, text: str | None) -> str | None:
    """Return a cell of a rejects file without what writing it there did: the apostrophe, and NULL for ""."""
    if (text or "") in (old or "", guarded(old or "")):
        return old
    return text[1:] if text and guarded(text[1:]) == text else text


def is_resaved(old: str, new: str, is_at_fault: bool) -> bool:
    """Whether `new` is what a spreadsheet makes of `old`. In a cell at fault, respelling corrects."""
    is_in_code_page = new == old.encode("cp1252", "replace").decode("cp1252")
    if is_in_code_page or old.replace("\r\n", "\n") == new.replace("\r\n", "\n"):
        return True
    if is_at_fault and not _SCIENTIFIC.fullmatch(new):
        return False
    is_recased = old.upper() == new and new in ("TRUE", "FALSE")
    return is_recased or _is_same_number(old, new) or _is_same_time(old, new)


def _number(text: str) -> Decimal | None:
    """Return a number whose only mark is taken for a decimal one."""
    digits = text.strip(" $€£%")
    return numbers.parse(digits, "," if digits.rfind(",") > digits.rfind(".") else ".")


def _is_same_number(old: str, new: str) -> bool:
    """Whether `new` is the same number, or a long one cut to the digits that a spreadsheet shows or holds."""
    before, after = _number(old), _number(new)
    if before is None or after is None:
        return False
    last_place = int(after.as_tuple().exponent)
    if _SCIENTIFIC.fullmatch(new) or (last_place < -6 and len(new) < len(old)):
        return abs(before - after) < Decimal(10) ** last_place
    is_cut = len(after.normalize().as_tuple().digits) <= _SHEET_DIGITS < len(before.as_tuple().digits)
    return before == after or (
        is_cut and abs(before - after) < Decimal(10) ** (before.adjusted() + 1 - _SHEET_DIGITS)
    )


def _is_same_time(old: str, new: str) -> bool:
    """Whether `new` is the same date or time in a spreadsheet's spelling, which may lack the seconds."""
    shapes = {re.sub(r"\d", "0", text) for text in (old, new)}
    if len(shapes) == 1 or not (_TIME.fullmatch(old) and _TIME.fullmatch(new)):
        return False
    before, after = ([int(digits) for digits in re.findall(r"\d+", text)] for text in (old, new))
    if before[0] > 999 > after[0]:  # A date with its year first is saved in the local order.
        before[:3], after[:3] = sorted(before[:3]), sorted(after[:3])
    if len(after) == len(before) - 1:
        before.pop()
    return before == after
