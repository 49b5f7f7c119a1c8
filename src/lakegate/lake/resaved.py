"""Telling what a person changed in a cell from what a spreadsheet did in opening and saving the file."""

import re
from decimal import Decimal

from lakegate.readers import numbers
from lakegate.spreadsheets import inert

_ROUNDED = re.compile(r"-?\d([.,]\d+)?E[-+]\d+")
_TIME = re.compile(r"\d+[-/.]\d+([-/.]\d+)?([ T]\d+:[\d:.]+( [AP]M)?)?|\d+:[\d:.]+( [AP]M)?")
_WITH_MONTH_NAME = re.compile(r"\d+[-. ]+[^\W\d]{3,4}([-. ]+\d+)?|[^\W\d]{3,4}[-. ]+\d+")
_TAKEN_FOR_A_DATE = re.compile(
    r"(?i)\d{1,4}[-/.]\d{1,4}|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*-?\d+"
)
_SHEET_DIGITS = 15


def as_typed(old: str | None, text: str | None) -> str | None:
    """Return a cell of a rejects file without what writing it there did: the apostrophe, and NULL for ""."""
    if (text or "") in (old or "", inert(old or "")):
        return old
    return text[1:] if text and inert(text[1:]) == text else text


def is_resaved(old: str, new: str, may_be_respelled: bool) -> bool:
    """Whether `new` is what a spreadsheet makes of `old`. If it `may_be_respelled`, only a loss counts."""
    lines = (text.replace("\r\n", "\n") for text in (old, new))
    if (
        len(set(lines)) == 1
        or new == old.encode("cp1252", "replace").decode("cp1252")
        or _is_rounded(old, new)
    ):
        return True
    if _TAKEN_FOR_A_DATE.fullmatch(old) and _WITH_MONTH_NAME.fullmatch(new):
        return True
    is_recased = old.upper() == new and new in ("TRUE", "FALSE")
    return not may_be_respelled and (is_recased or _is_same_number(old, new) or _is_same_time(old, new))


def _readings(text: str) -> list[Decimal]:
    readings = (numbers.parse(text.strip(" $€£%"), mark) for mark in ".,")
    return [number for number in readings if number is not None]


def _is_same_number(old: str, new: str) -> bool:
    return not set(_readings(old)).isdisjoint(_readings(new))


def _is_rounded(old: str, new: str) -> bool:
    """Whether `new` is a long number, cut to the digits that a spreadsheet shows or holds."""
    for before in _readings(old):
        for after in _readings(new):
            exponent = int(after.as_tuple().exponent)
            is_cut = (exponent < -6 and len(new) < len(old)) or _ROUNDED.fullmatch(new)
            unit = Decimal(10) ** (exponent if is_cut else before.adjusted() + 1 - _SHEET_DIGITS)
            ends_in_zeros = is_cut or len(after.normalize().as_tuple().digits) <= _SHEET_DIGITS
            if (before != after or _ROUNDED.fullmatch(new)) and abs(before - after) < unit and ends_in_zeros:
                return True
    return False


def _is_same_time(old: str, new: str) -> bool:
    """Whether `new` is the same date or time in a spreadsheet's spelling, which may lack the seconds."""
    if not (_TIME.fullmatch(old) and _TIME.fullmatch(new)) or re.sub(r"\d", "0", old) == re.sub(
        r"\d", "0", new
    ):
        return False
    before, after = ([int(digits) % 100 for digits in re.findall(r"\d+", text)] for text in (old, new))
    if re.match(r"\d{4}-", old):  # Only an ISO date changes its order.
        before[:3], after[:3] = sorted(before[:3]), sorted(after[:3])
    shared = min(len(before), len(after))
    return before[:shared] == after[:shared] and not any(after[shared:])
