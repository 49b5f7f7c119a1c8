"""The narrowest type that the row gate would accept every value of a column as."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from lakegate.engine import Session, literal
from lakegate.infer.glossary import is_measure
from lakegate.infer.survey import VALUES, Survey
from lakegate.project.fields import contract_type
from lakegate.readers import NULL_WORDS, numbers, times
from lakegate.readers.numbers import MarkEvidence, matches
from lakegate.readers.source import LATEST_RULES

_CODE = re.compile(r"(^|_)(zip|zipcode|postcode|postal|phone|mobile|fax|ssn|iban)(_|$)")
_CODE_WORD = re.compile(
    r"(^|_)(code|id|version|ver|release|icd\d*|sku|account|section|chapter|ref|cent(er|re)|no|nr)(_|$)"
)
_BIRTH = re.compile(r"birth|(^|_)(born|dob|geb\w*|naissance|nacimiento)(_|$)")
_YEARS_AHEAD = 10
"""A two-digit year that would be further ahead could as well be of the last century."""
_PRICE = re.compile(r"(^|_)(price|cost|fee|salary|revenue)s?(_|$)")
_MONEY = re.compile(rf"{_PRICE.pattern}|(^|_)(amount|amt|total|subtotal|balance|tax|paid|usd|eur|gbp)(_|$)")
_DATED = re.compile(r"(^|_)(date|day|dt)(_|$)")
_SHORT_YEAR = r"(\d\d?/\d\d?/|\d\d\.\d\d\.|\d\d?-[A-Za-z]{3}-)\d\d"
_SENDER_ORDER = rf"(\d\d?[-/.]\d\d?[-/.]\d{{4}}|{_SHORT_YEAR})( .*)?"
_TERSE_DATES = {
    r"\d{8}": ("%Y%m%d", "%d%m%Y", "%m%d%Y"),
    r"\d{6}": ("%y%m%d", "%d%m%y", "%m%d%y"),
    r"\d\d-\d\d-\d\d": ("%y-%m-%d", "%d-%m-%y", "%m-%d-%y"),
}
"""Spellings that could as well be codes."""
_NEARLY = 0.75


@dataclass(frozen=True, slots=True)
class Guess:
    type: str = "text"
    formats: tuple[str, ...] = ()
    remark: str = ""
    is_never_negative: bool = False
    digits: int = 0
    """For numbers: the most digits before the decimal mark."""
    places: int = 0
    """The most digits after it; 0 if some number has an exponent."""
    open_mark: str = ""
    """A value whose mark could be for decimals or for thousands, if no other value shows which."""
    is_year_open: bool = False
    """Whether it is text only because its two-digit years could come first or last."""
    is_announced: bool = False
    """Whether the remark is printed too."""

    @property
    def is_year_first(self) -> bool:
        return any(one.startswith("%y") for one in self.formats)

    @property
    def is_time(self) -> bool:
        return self.type in ("date", "timestamp", "timestamptz")

    @property
    def is_number(self) -> bool:
        return self.type.startswith(("int", "float", "decimal"))


def decimal_type(digits: int, places: int) -> str:
    return f"decimal({18 if digits + max(places, 2) <= 16 else 38},{max(places, 2)})"


class TypeGuesser:
    """Guesses each column's type with the gate's own parsers, so that a run accepts what is drafted."""

    def __init__(self, session: Session, survey: Survey) -> None:
        self._session = session
        nulls = ", ".join(map(literal, NULL_WORDS))
        self._filled = f"FROM {VALUES} WHERE lower(text) NOT IN ({nulls})"
        # A list such as `1,2` in a text column says nothing about numbers, and nor does a code.
        is_number = rf"{_IS_FIGURE} AND NOT regexp_matches(text, '^0\d')"
        figures = f"{self._filled} AND kind = 'text' QUALIFY bool_and({is_number}) OVER (PARTITION BY name)"
        mark_counts = session.rows(
            f"SELECT name, {', '.join(MarkEvidence.aggregates('text'))} FROM ({figures}) GROUP BY 1"
        )
        self._evidence = {name: MarkEvidence(*counts) for name, *counts in mark_counts}
        proven = [evidence.proven for evidence in self._evidence.values()]
        self._is_settled = any(proven)
        has_commas = proven.count(",") > proven.count(".") if self._is_settled else survey.has_semicolons
        self._mark = "," if has_commas else "."
        self._is_doubted = has_commas or survey.may_have_bare_commas
        self.decimal: str | None = None
        """The decimal mark to put in the contract, once a column needs it."""

    def guess(self, name: str) -> Guess:
        values = f"({self._filled} AND name = {literal(name)})"
        kinds, figures, dated, is_bool = self._session.row(rf"""
            SELECT list(DISTINCT kind), sum(n * ({_IS_FIGURE})::INT) / sum(n),
                   bool_and(regexp_matches(text, '\d.*[-/., ].*\d\d|^\d{{8}}$')),
                   bool_and(lower(text) IN ('true', 'false', 'yes', 'no')) FROM {values}""")
        if not kinds:
            return Guess(remark="no values yet")
        if "json" in kinds:
            return Guess("json" if "text" not in kinds else "text")
        if len(kinds) == 1 and kinds[0].startswith("decimal"):
            precision, scale = map(int, re.findall(r"\d+", kinds[0]))
            return Guess(kinds[0], digits=precision - scale, places=scale)
        if is_bool:
            return Guess("bool")
        may_be_time = dated and (figures < 1 or _DATED.search(name) or self._is_dotted(values))
        if may_be_time and (time_guess := self._time(values)):
            return self._unless_century_is_open(name, values, time_guess)
        if may_be_time and figures < 1 and self._all(values, _IS_WORDED_DATE):
            (example,) = self._session.row(f"SELECT min(text) FROM {values}")
            remark = f"dates such as `{example}` cannot be read; months must be numbers or English"
            return Guess(remark=remark, is_announced=True)
        if figures == 1 and not _CODE.search(name):
            return self._number(name, values, set(kinds))
        if figures < 1 and (figures or kinds == ["float"]) and self._all(values, _IS_PLAIN_FLOAT):
            return Guess("float")
        if _NEARLY <= figures < 1:
            (odd,) = self._session.row(f"SELECT min(text) FROM {values} WHERE NOT {_IS_FIGURE}")
            return Guess(remark=f"numbers, but for values such as `{odd[:30]}`", is_announced=True)
        return Guess()

    def ways_as_time(self, name: str) -> list[Guess]:
        """Return each way to read a column as times, for one that `guess` takes for text or numbers."""
        values = f"({self._filled} AND name = {literal(name)})"
        for pattern, formats in _TERSE_DATES.items():
            if self._all(values, matches("text", pattern)):
                readings = ((one, times.formatted_time("text", "DATE", [one], times.UTC)) for one in formats)
                fitting = (
                    one for one, day in readings if self._all(values, f"year({day}) BETWEEN 1900 AND 2100")
                )
                return [Guess("date", (one,), _short_year_remark([one])) for one in fitting]
        order, sql_type, shapes = self._time_evidence(values)
        orders: list[times.Order] = [order.order] if order.order else ["day first", "month first"]
        ways = list(dict.fromkeys(_formats(shapes, first) for first in orders))
        either = [one for formats in ways for one in formats]
        if not (either and self._reads_all(values, sql_type, either, None)):
            ways = []
        ways += filter(None, [self._year_first(values, sql_type, shapes)])
        return [Guess(contract_type(sql_type), formats, _short_year_remark(formats)) for formats in ways]

    def _unless_century_is_open(self, name: str, values: str, guess: Guess) -> Guess:
        short = [one for one in guess.formats if "%y" in one]
        if not short:
            return guess
        day = times.formatted_time("text", "DATE", short, times.UTC)
        example, year = self._session.row(f"SELECT arg_max(text, {day}), max(year({day})) FROM {values}")
        if year <= date.today().year + _YEARS_AHEAD and not _BIRTH.search(name):
            return replace(guess, is_announced=True)
        either = f"{1900 + year % 100} or {2000 + year % 100}"
        remark = f"is the year in `{example}` {either}? Ask for four digits, or `derive` the date"
        return Guess(remark=remark, is_announced=True)

    def _year_first(self, values: str, sql_type: str, shapes: Sequence[str]) -> tuple[str, ...]:
        """Return the formats that read `26/03/02` as 2 March 2026, if they fit all the values."""
        if not shapes or any(shape.partition(" ")[0].endswith("00") for shape in shapes):
            return ()
        formats = tuple(sorted({_format(shape, "year first") for shape in shapes}))
        fits = self._all(values, r"regexp_matches(text, '^\d\d')")
        return formats if fits and self._reads_all(values, sql_type, formats, None) else ()

    def _is_dotted(self, values: str) -> bool:
        return self._all(values, matches("text", r"\d{1,4}[-.]\d\d?[-.]\d{2,4}"))

    def _all(self, values: str, test: str) -> bool:
        """Whether the SQL `test` holds for every one of the values."""
        return not self._session.rows(f"SELECT 1 FROM {values} WHERE ({test}) IS NOT TRUE LIMIT 1")

    def _number(self, name: str, values: str, kinds: set[str]) -> Guess:
        mark = f"if(kind = 'text', '{self._mark}', '.')"
        is_code, has_exponent, is_positive, digits, places, fewest, precision = self._session.row(rf"""
            SELECT bool_or(regexp_matches(text, '^(\+\d{{7}}|-?0\d)|^\d+(( \d{{3}}){{2,}}|E\d+)$')),
                   bool_or(regexp_matches(text, '[eE]')), NOT bool_or(starts_with(text, '-')),
                   max(length(regexp_replace(split_part(text, {mark}, 1), '\D', '', 'g'))),
                   max(length(split_part(text, {mark}, 2))),
                   min(nullif(length(split_part(text, {mark}, 2)), 0)),
                   max(length(trim(regexp_replace(text, '\D', '', 'g'), '0')))
            FROM {values}""")
        if is_code:
            return Guess(remark="codes, which a number would change")
        evidence = self._evidence.get(name)
        if evidence and not self._is_settled and self._is_open(evidence):
            remark = f"is the mark in `{evidence.example}` for decimals? Set `read.decimal` and a type"
            return Guess(remark=remark, digits=digits + 3, places=3, open_mark=evidence.example or "")
        is_money = bool(_MONEY.search(name)) and places <= 4
        if has_exponent:
            kind = "float"
        elif not places and not _PRICE.search(name):
            kind = "int"
        elif is_money or (places == fewest == 2 and kinds == {"text"}):
            kind = decimal_type(digits, places)
        else:
            kind = "float" if precision <= 17 and digits < 16 else f"decimal(38,{min(places, 38)})"
        sql_type = {"int": "BIGINT", "float": "DOUBLE"}.get(kind, kind.upper())
        pointed, local = (
            numbers.any_number("text", sql_type, mark, LATEST_RULES) for mark in (".", self._mark)
        )
        parsed = pointed if pointed == local else f"CASE WHEN kind = 'text' THEN {local} ELSE {pointed} END"
        if not self._all(values, f"{parsed} IS NOT NULL"):
            return Guess()
        if remark := self._merged_spellings(name, values, parsed, is_amount=is_money):
            return Guess(remark=remark, is_announced=True)
        if evidence and (
            evidence.commas or evidence.unsure_commas or (evidence.example and self._is_doubted)
        ):
            self.decimal = self._mark
        return Guess(
            kind,
            is_never_negative=is_positive,
            digits=digits,
            places=0 if has_exponent else places,
            open_mark=(evidence.example or "") if evidence and not self._is_settled else "",
        )

    def _is_open(self, evidence: MarkEvidence) -> bool:
        is_point_doubted = self._is_doubted and evidence.has_only_unsure_points
        return is_point_doubted or evidence.mark("DOUBLE", self._mark) is None

    def _merged_spellings(self, name: str, values: str, parsed: str, is_amount: bool) -> str:
        """Return a remark if two values would become one number, unless the name is that of an amount."""
        texts = f"(SELECT text, {parsed} AS number FROM {values} WHERE kind = 'text')"
        if _CODE_WORD.search(name.rpartition("_")[2]):
            example = self._session.rows(
                f"SELECT min(text) FROM {texts} WHERE contains(text, '.') HAVING count(*) > 0"
            )
            if example:
                return f"codes such as `{example[0][0]}`, which a number would change"
        elif is_amount or is_measure(name):
            return ""
        pairs = self._session.rows(
            f"SELECT min(text) AS one, max(text) AS other FROM {texts} GROUP BY number "
            "HAVING one <> other ORDER BY 1 LIMIT 1"
        )
        return (
            "`{}` and `{}` would become one number. If they are one, set a type".format(*pairs[0])
            if pairs
            else ""
        )

    def _time_evidence(self, values: str) -> tuple[times.OrderEvidence, str, list[str]]:
        """Return what shows the order of day and month, the SQL type, and the shapes that need a format."""
        evidence = times.OrderEvidence.aggregates(
            r"regexp_replace(text, '^(\d+[/.]\d+[/.])(\d\d)\b', '\120\2')"
        )
        shapes = f"list(DISTINCT {_SHAPE}) FILTER ({matches('text', _SENDER_ORDER)})"
        is_zoned = r"bool_or(regexp_matches(text, '\d:\d\d.*(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$'))"
        has_clock = r"bool_or(regexp_matches(text, '\d:\d\d|T\d{4}'))"
        *counts, sent_shapes, zoned, timed = self._session.row(
            f"SELECT {', '.join(evidence)}, {shapes}, {is_zoned}, {has_clock} FROM {values}"
        )
        sql_type = times.ZONED if zoned else "TIMESTAMP" if timed else "DATE"
        return times.OrderEvidence(*counts), sql_type, sent_shapes or []

    def _time(self, values: str) -> Guess | None:
        order, sql_type, shapes = self._time_evidence(values)
        if self._year_first(values, sql_type, shapes):
            (example,) = self._session.row(f"SELECT min(text) FROM {values}")
            remark = f"which of year, month and day is first in `{example}`? Set a type and `formats`"
            return Guess(remark=remark, is_year_open=True, is_announced=True)
        if order.is_open:
            example = order.either or order.day_first
            remark = f"is the day or the month first in `{example}`? Set a type and `formats`"
            return Guess(remark=remark, is_announced=True)
        formats = _formats(shapes, order.order)
        for declared in [formats, ()] if formats else [()]:
            if self._reads_all(values, sql_type, declared, order.order):
                return Guess(contract_type(sql_type), declared, _short_year_remark(declared))
        return None

    def _reads_all(
        self, values: str, sql_type: str, formats: Sequence[str], order: times.Order | None
    ) -> bool:
        readings = [times.plain_time("text", sql_type)]
        readings += [times.formatted_time("text", sql_type, formats, times.UTC)] if formats else []
        if self._all(values, f"coalesce({', '.join(readings)}) IS NOT NULL"):
            return True  # Spared the reader of every spelling, which is slow to plan.
        readings += [times.any_time("text", sql_type, times.UTC, order, iso_only=bool(formats))]
        return self._all(values, f"coalesce({', '.join(readings)}) IS NOT NULL")


_IS_FIGURE = matches("text", r"[-+]?[\d.,][\d.,'’ \x{a0}\x{202f}]*([eE][-+]?\d+)?")
_IS_WORDED_DATE = matches(
    "text", r"(\pL+\.?,? )?\d\d?(er|\.)?[-/ ](de )?\pL{3,}\.?[-/ ](de )?(\d\d){1,2}(,? \d\d?:\d\d.*)?"
)
_IS_PLAIN_FLOAT = matches("text", r"(?i)nan|-?inf(inity)?|-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]\d\d?)?")
_SHAPE = (
    r"regexp_replace(regexp_replace(regexp_replace(regexp_replace(text, '(:\d\d)\.\d+$', '\1.f'), "
    r"'(?i)[ap]m$', 'p'), '-[A-Za-z]{3}-', '-a-'), '\d\d?', '0', 'g')"
)
"""`1/23/2020 5:00 PM` has the shape `0/0/00 0:0 p`."""


def _formats(shapes: Sequence[str], order: times.Order | None) -> tuple[str, ...]:
    # With no evidence of order, every day equals its month, and a format would be a guess.
    return tuple(sorted({_format(shape, order) for shape in shapes if order or "a" in shape}))


def _short_year_remark(formats: Sequence[str]) -> str:
    return "two-digit years are read as 1969 to 2068" if any("%y" in one for one in formats) else ""


def _format(shape: str, order: times.Order | Literal["year first"] | None) -> str:
    """Return the `strptime` format of times with this `_SHAPE`."""
    day, _, clock = shape.partition(" ")
    parts = ["%d", "%b"] if "a" in day else ["%d", "%m"] if order == "day first" else ["%m", "%d"]
    parts.append("%Y" if day.endswith("00") else "%y")
    written = day[1].join(["%y", "%b" if "a" in day else "%m", "%d"] if order == "year first" else parts)
    for part in ("%I" if "p" in clock else "%H", "%M", "%S"):
        clock = clock.replace("0", part, 1)
    clock = re.sub("[fp]", r"%\g<0>", re.sub(r"[^%HIMSfp:. ]", "", clock))
    return f"{written} {clock}".strip()
