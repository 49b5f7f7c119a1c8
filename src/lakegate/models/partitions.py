"""The order of partitions, and the gaps in a sequence of them."""

import calendar
from collections.abc import Callable, Collection, Iterator
from datetime import date, datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any

from lakegate.engine.types import is_numeric, is_timestamp

_DAYS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y%m%d", "%Y/%m/%d")
_SPELLINGS = {
    "day": _DAYS,
    "week": (*_DAYS, "%G-W%V", "%GW%V", "%G-%V", "%G%V"),
    "month": ("%Y-%m", "%Y%m", "%Y/%m", *_DAYS),
}
_LONGEST_GAP = 1_000  # One mistyped year must not make a million holes.


def partition_name(text: str | None, sql_type: str) -> str | None:
    """Return a value's partition name, which equal values share in any type: a date and its midnight."""
    if text and is_timestamp(sql_type):
        return text.removesuffix("+00").removesuffix(" 00:00:00")
    if text and is_numeric(sql_type) and "." in text and "e" not in text:
        return text.rstrip("0").removesuffix(".")
    return text


def periods_of(moment: datetime) -> set[str]:
    """Return every name that the day, week or month of a time may have as a partition."""
    return {moment.strftime(spelling) for spelling in (*_SPELLINGS["month"], "%G-W%V", "%GW%V")}


def sort_key(sql_type: str) -> Callable[[str], Any]:
    """Return the key that orders partition names. They are text, which sorts rightly for all but numbers."""
    return _number if is_numeric(sql_type) else str


def _number(text: str) -> Decimal:
    try:
        value = Decimal(text)
    except ArithmeticError:
        return Decimal("Infinity")
    return Decimal("Infinity") if value.is_nan() else value


def skipped(partitions: Collection[str], sequence: str) -> Iterator[str]:
    """Return the partitions that a sequence has between these, spelled like their neighbours."""
    steps = sorted(filter(None, (_step(text, sequence) for text in partitions)), key=lambda step: step[0])
    for (start, _), (end, spell) in pairwise(steps):
        yield from map(spell, range(max(start + 1, end - _LONGEST_GAP), end))


def _step(text: str, sequence: str) -> tuple[int, Callable[[int], str]] | None:
    """Return a partition's number in its sequence, and how to spell another number like it."""
    for spelling in _SPELLINGS[sequence]:
        try:
            is_week = "%V" in spelling
            day = datetime.strptime(text + (" 1" if is_week else ""), spelling + (" %u" if is_week else ""))
        except ValueError:
            continue
        if day.strftime(spelling) == text:
            return _dated_step(day, spelling, sequence)
    if text.isascii() and text.isdigit():  # Plain counting: week 1, 2, 3.
        width = len(text) if text.startswith("0") else 0
        return int(text), lambda number: str(number).zfill(width)
    return None


def _dated_step(day: datetime, spelling: str, sequence: str) -> tuple[int, Callable[[int], str]]:
    if sequence != "month":
        length = 7 if sequence == "week" else 1
        number, offset = divmod(day.toordinal(), length)
        return number, lambda other: date.fromordinal(other * length + offset).strftime(spelling)
    is_month_end = day.day == calendar.monthrange(day.year, day.month)[1]

    def spell(other: int) -> str:
        year, month = other // 12, other % 12 + 1
        last = calendar.monthrange(year, month)[1]
        return date(year, month, last if is_month_end else min(day.day, last)).strftime(spelling)

    return day.year * 12 + day.month - 1, spell
