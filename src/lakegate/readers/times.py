"""SQL that reads dates and times from text exactly, or gives NULL.

The engine's own casts are no judge: they read `03-04-20` as the year 3 and drop an offset.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from lakegate.engine import literal
from lakegate.readers.numbers import let, matches

Order = Literal["day first", "month first"]

ZONED = "TIMESTAMP WITH TIME ZONE"
TIME_TYPES = ("DATE", "TIMESTAMP", ZONED)
ISO = "ISO"
"""Stands among a column's formats for the spelling that it reads without being told."""

_ABBREVIATION = r"(?i)(^|[^a-z]|[ap]m)[a-z]{2,3}t($|[^a-z0-9])"
_NO_ABBREVIATION = r"(?i)[a-z]+/[a-z_/-]+|gmt|uct|sept|oct|sat"
_ISO_DAY = r"\d{4}-\d\d-\d\d"
_ISO_TIME = r"[T ]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_ANY_DAY = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        r"\d\d?[-/.] ?\d\d?[-/.] ?\d{4}",
        rf"{_DAY}\.?[-/ ]?[a-z]{{3,9}}[-/., ]{{0,2}}\d{{4}}",
        rf"[a-z]{{3,9}}\.?[-/ ]{_DAY}(?:[-/ ]|, ?)\d{{4}}",
        r"\d{4}[-/ ][a-z]{3,9}[-/ ]\d\d?",
        r"\d{4}年\d\d?月\d\d?日",
    ]
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_CLOCK = (
    r"(?:(?:T|,? +|,? at )(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,6})0*)?)?[ \x{202f}]?(?:([ap])\.?m\.?)?"
    r" ?((?:Z|UTC|GMT)?(?:([-+])([01]\d)(?::?([0-5]\d))?)?))?"
)
_PARTS = ["day", "hour", "minute", "second", "fraction", "half", "zone", "sign", "hours", "minutes"]
_DAY_FORMATS = ["%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%Y %B %d"]
_ORDERS: dict[Order, str] = {"day first": "%d %m %Y", "month first": "%m %d %Y"}
_MONTH_OR_DAY, _ONLY_DAY = r"(0?[1-9]|1[0-2])", r"(1[3-9]|2\d|3[01])"
_NUMERIC_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{4}( \d\d?:\d\d(:\d\d)?)?", re.ASCII)
_CLOCKS = {
    "": "",
    " %H:%M": r" ([01]?\d|2[0-3]):[0-5]\d",
    " %H:%M:%S": r" ([01]?\d|2[0-3]):[0-5]\d:[0-5]\d",
}
_SERIAL = r"[1-7]\d{4}([.,]\d+)?"
"""Days since 1900 as spreadsheets count them: five digits span 1927 to 2119, and exclude a bare year."""


class Zone(NamedTuple):
    name: str = "UTC"
    is_strict: bool = False
    """Whether to give NULL for a local time that a change of the clocks repeats or skips."""

    def convert(self, time: str) -> str:
        """Return SQL for a local time's instant, or an instant's local time."""
        return f"timezone({literal(self.name)}, {time})"

    def if_unique(self, local: str, value: str) -> str:
        """Return SQL for `value`, if the clocks show this local time once."""
        if not self.is_strict or self.name == UTC.name:
            return value
        # The instants that it would be by the offset of the day before, and by that of the day after.
        early, late = (
            f"({self.convert(f'_lg_l + to_days({days})')} - to_hours({24 * days}))" for days in (-1, 1)
        )
        fits_one = f"({self.convert(early)} = _lg_l) <> ({self.convert(late)} = _lg_l)"
        is_unique = let("_lg_l", local, f"CASE WHEN {early} = {late} THEN true ELSE {fits_one} END")
        return f"CASE WHEN {is_unique} THEN {value} END"


UTC = Zone()


def plain_time(text: str, sql_type: str) -> str:
    """Return SQL that reads only ISO as programs write it, which is quick to check."""
    cast = f"try_cast({text} AS {sql_type})"
    if sql_type == "DATE":
        return f"CASE WHEN {text} LIKE '____-__-__' AND {cast}::VARCHAR = {text} THEN {cast} END"
    pattern = (
        r"[1-9]\d{3}-\d\d-\d\d" + _ISO_TIME + (r"(Z|[-+][01]\d(:[0-5]\d)?)" if sql_type == ZONED else "")
    )
    return f"CASE WHEN {matches(text, pattern)} THEN {cast} END"


class NumericDate(NamedTuple):
    """One spelling such as `31.01.2026 09:30`, which is quick to check."""

    order: Order
    separator: str
    clock: str
    """The format of what follows the year."""

    @classmethod
    def commonest(cls, texts: Iterable[str]) -> "NumericDate | None":
        """Return the spelling that most of the numeric dates among these cells seem to have."""
        dates = list(filter(None, map(_NUMERIC_DATE.fullmatch, texts)))
        if not dates:
            return None
        shapes = Counter((date[2], list(_CLOCKS)[date[0].count(":")]) for date in dates)
        day_first, month_first = (sum(int(date[group]) > 12 for date in dates) for group in (1, 3))
        return cls("month first" if month_first > day_first else "day first", *shapes.most_common(1)[0][0])

    def read(self, text: str, sql_type: str, zone: Zone) -> str:
        """Return SQL that reads this spelling as `any_time` would, and no other."""
        pattern = rf"\d\d?[{self.separator}]\d\d?[{self.separator}][1-9]\d{{3}}{_CLOCKS[self.clock]}"
        local = f"try_strptime({text}, '{_ORDERS[self.order].replace(' ', self.separator)}{self.clock}')"
        is_day = sql_type == "DATE" and not self.clock
        value = f"{local}::DATE" if is_day else _from_local(local, sql_type, zone)
        return f"CASE WHEN {matches(text, pattern)} THEN {value} END"


def _from_local(stamp: str, sql_type: str, zone: Zone) -> str:
    if sql_type == "DATE":
        return f"CASE WHEN {stamp} = {stamp}::DATE THEN {stamp}::DATE END"
    return zone.if_unique(stamp, zone.convert(stamp)) if sql_type == ZONED else stamp


def _from_instant(instant: str, sql_type: str, zone: Zone) -> str:
    """Return SQL for an instant in the column's type. A `timestamp` column is in `zone` throughout."""
    if sql_type == ZONED:
        return instant
    local = f"{zone.convert(instant)}::{sql_type}"
    return local if sql_type == "DATE" else zone.if_unique(local, local)


def formatted_time(text: str, sql_type: str, formats: Sequence[str], zone: Zone) -> str:
    """Return SQL that reads by the first format that fits. One that names a time of day may feed a date."""
    readings = []
    for time_format in formats:
        parsed = f"try_strptime({text}, {literal(time_format)})"
        if zone.is_strict and "%z" in time_format:  # Unlike other strptimes, the engine's takes no Z.
            with_offset = rf"regexp_replace({text}, 'Z\b', '+00:00')"
            parsed = f"coalesce({parsed}, try_strptime({with_offset}, {literal(time_format)}))"
        if "%z" in time_format or "%Z" in time_format:
            value = _from_instant(parsed, sql_type, zone)
            if zone.is_strict and names_zone(time_format):
                value = f"CASE WHEN NOT {has_abbreviation(text)} THEN {value} END"
        else:
            value = (
                f"{parsed}::DATE"
                if sql_type == "DATE"
                else _from_local(f"{parsed}::TIMESTAMP", sql_type, zone)
            )
        is_whole = (
            f" AND nanosecond({parsed}) % 1000 = 0" if "%n" in time_format and sql_type != "DATE" else ""
        )
        readings.append(f"CASE WHEN year({parsed}) >= 1000{is_whole} THEN {value} END")
    return f"CASE WHEN lower({text}) <> 'epoch' THEN coalesce({', '.join(readings)}) END"


def names_zone(time_format: str) -> bool:
    """Whether a format takes a time's zone from its name, with no offset to outrank that."""
    return "%Z" in time_format and "%z" not in time_format


def has_abbreviation(text: str) -> str:
    """Return SQL for whether a time has a word such as BST or CET.

    The engine takes BST for Bangladesh and CST for Chicago, reads PST as PDT in July, and knows no PDT.
    """
    words = f"regexp_replace({text}, {literal(_NO_ABBREVIATION)}, '0', 'g')"
    return f"regexp_matches({words}, {literal(_ABBREVIATION)})"


def constant(text: str, sql_type: str, zone: Zone) -> str:
    """Return SQL for an ISO time in a contract. Like a cell, it is in `zone` unless it has an offset."""
    has_offset = bool(re.search(r"(?i):.*[-+a-z]", text))
    if sql_type == "DATE" or has_offset == (sql_type == ZONED):
        return f"{literal(text)}::{sql_type}"
    return zone.convert(f"{literal(text)}::{ZONED if has_offset else 'TIMESTAMP'}")


def is_finer_than_microseconds(text: str) -> str:
    return rf"regexp_matches({text}, ':\d\d[.,]\d{{6}}0*[1-9]')"


def with_rival_iso(formats: Sequence[str]) -> list[str]:
    """Return the formats, and `ISO` too if one of them looks like it but has the day before the month."""
    return [*formats, ISO] if any(re.match(r"%Y-?%-?d", name) for name in formats) else [*formats]


def any_time(text: str, sql_type: str, zone: Zone, order: Order | None, iso_only: bool = False) -> str:
    """Return SQL that reads every spelling with a four-digit year. With no `order`, day must equal month."""
    days = _ISO_DAY if iso_only else _ANY_DAY
    compact = r"^((?:19|20)\d\d)(\d\d)(\d\d)"
    spread = rf"regexp_replace({text}, '{compact}T?(\d\d)(\d\d)(\d\d)', '\1-\2-\3 \4:\5:\6')"
    spread = rf"regexp_replace({spread}, '{compact}($|[T ])', '\1-\2-\3\4')"
    parts = f"regexp_extract({spread}, {literal(f'(?i)^{_WEEKDAY}({days}){_CLOCK}$')}, {_PARTS})"
    local = f"{_day('_lg_p.day', order, iso_only)} + {_time_of_day('_lg_p')}"
    value = _from_local("_lg_t", sql_type, zone)
    if sql_type != "DATE":
        offset = f"if(_lg_p.sign = '-', -1, 1) * ({_count('_lg_p.hours')} * 60 + {_count('_lg_p.minutes')})"
        instant = _from_instant(f"timezone('UTC', _lg_t - to_minutes({offset}))", sql_type, zone)
        value = f"CASE WHEN _lg_p.zone = '' THEN {value} ELSE {instant} END"
    return let("_lg_p", parts, let("_lg_t", local, value))


def _count(digits: str) -> str:
    return f"coalesce(try_cast({digits} AS BIGINT), 0)"


def _day(text: str, order: Order | None, iso_only: bool) -> str:
    if iso_only:
        return f"try_strptime({text}, '%Y-%m-%d')"
    words = (
        rf"regexp_replace(regexp_replace(lower({text}), 'sept([^e])', 'sep\1'), '(\d)(?:st|nd|rd|th)', '\1')"
    )
    words = rf"array_to_string(regexp_extract_all({words}, '\d+|[a-z]+'), ' ')"
    numeric = f"try_strptime(_lg_d, '{_ORDERS[order or 'day first']}')"
    if order is None:
        numeric = f"CASE WHEN day({numeric}) = month({numeric}) THEN {numeric} END"
    named = f"try_strptime(_lg_d, {_DAY_FORMATS})"
    return let("_lg_d", words, f"coalesce(try_strptime(_lg_d, '%Y %m %d'), {numeric}, {named})")


def _time_of_day(parts: str) -> str:
    given = _count(f"{parts}.hour")
    hour = (
        f"CASE WHEN {parts}.half = '' THEN if({given} < 24, {given}, NULL) "
        f"WHEN {given} BETWEEN 1 AND 12 THEN {given} % 12 + if(lower({parts}.half) = 'p', 12, 0) END"
    )
    seconds = f"({hour} * 60 + {_count(f'{parts}.minute')}) * 60 + {_count(f'{parts}.second')}"
    return f"to_microseconds(({seconds}) * 1000000 + rpad({parts}.fraction, 6, '0')::BIGINT)"


def by_each_format(text: str, sql_type: str, formats: Iterable[str], zone: Zone) -> list[str]:
    """Return SQL for the value by each format alone, which is NULL where that does not fit."""
    return [
        any_time(text, sql_type, zone, None, iso_only=True)
        if name == ISO
        else formatted_time(text, sql_type, [name], zone)
        for name in formats
    ]


def serial_time(text: str, sql_type: str, zone: Zone, epoch: int) -> str:
    """Return SQL that reads a spreadsheet's count of days, as finely as its saved digits allow."""
    start = "1904-01-01" if epoch == 1904 else "1899-12-30"
    seconds = f"replace({text}, ',', '.')::DOUBLE * 86400"
    millis = f"if(strlen({text}) > 16, round({seconds} * 1000), round({seconds}) * 1000)"
    stamp = f"(TIMESTAMP '{start}' + to_milliseconds({millis}))"
    return f"CASE WHEN {matches(text, _SERIAL)} THEN {_from_local(stamp, sql_type, zone)} END"


def _has_parts(text: str, first: str, second: str) -> str:
    """Return SQL for whether a date starts with numbers that fit these patterns, and then has its year."""
    return matches(text, rf"(?i){_WEEKDAY}{first}[-/.] ?{second}[-/.] ?\d{{4}}(\D.*)?")


@dataclass(frozen=True, slots=True)
class OrderEvidence:
    """For each reading of `03/04/2026`, one of the column's values that allows only it, or both."""

    day_first: str | None
    month_first: str | None
    either: str | None
    is_serial: bool | None
    """Every value that has a digit is a spreadsheet's count of days."""

    @staticmethod
    def aggregates(text: str) -> list[str]:
        """Return the SQL aggregates that give this class's fields, in order."""
        first, second = (rf"regexp_extract({text}, '(\d+)\D+(\d+)', {group})::INT" for group in (1, 2))
        serial = rf"bool_and(CASE WHEN regexp_matches({text}, '\d') THEN {matches(text, _SERIAL)} END)"
        proofs = (f"min(CASE WHEN {OrderEvidence.proves(text, order)} THEN {text} END)" for order in _ORDERS)
        is_either = _has_parts(text, _MONTH_OR_DAY, _MONTH_OR_DAY)
        either = f"min(CASE WHEN NOT {is_either} THEN NULL WHEN {first} <> {second} THEN {text} END)"
        return [*proofs, either, serial]

    @staticmethod
    def proves(text: str, order: Order) -> str:
        """Return SQL for whether a value allows only this order."""
        if order == "day first":
            return _has_parts(text, _ONLY_DAY, _MONTH_OR_DAY)
        return _has_parts(text, _MONTH_OR_DAY, _ONLY_DAY)

    @property
    def order(self) -> Order | None:
        if bool(self.day_first) == bool(self.month_first):
            return None
        return "day first" if self.day_first else "month first"

    @property
    def is_open(self) -> bool:
        return self.order is None and bool(self.either or self.day_first)
