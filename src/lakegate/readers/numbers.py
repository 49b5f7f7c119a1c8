"""SQL that reads numbers and booleans from text exactly, or gives NULL.

The engine's own casts are no judge: they round `2.6` to 3 and read `0x1F` and `1_000`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from lakegate.engine import literal

_GAPS = " \xa0\u202f\u2009'’"
_MINUS = "\u2212"
_EITHER = r"[-+\x{2212}]?[1-9]\d{0,2}[.,]\d{3}"
_SURE_POINT = re.compile(r"-?(?![1-9]\d{0,2}\.\d{3}$)\d+\.\d+", re.ASCII)
_ROUNDED_BY_EXCEL = r"\d\.\d{1,5}E\+(1[1-9]|[2-9]\d)"
"""What Excel leaves of a long id or amount: six digits of it."""
_ROUNDED_TO_ONE_DIGIT = r"^[-+]?[1-9]E\+(1[1-9]|[2-9]\d)"
"""The same, where the last five are zeros."""
_MAJORITY = 10
"""A mark that this many times more values prove is the column's, even for those that could have either."""
_TRUE = "true t yes y 1 1.0 on wahr vrai verdadero ja oui"
_FALSE = "false f no n 0 0.0 off falsch faux falso nein non"


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def is_among(text: str, words: Iterable[str]) -> str:
    """Return SQL for `text IN words`. The engine would plan each long IN as a join of its own."""
    return f"list_contains([{', '.join(map(literal, words))}], {text})"


def let(name: str, value: str, body: str) -> str:
    """Return SQL for `body`, with `value` computed once and called `name`."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def _scale(sql_type: str) -> int:
    return 0 if sql_type == "BIGINT" else int(sql_type.rstrip(")").rpartition(",")[2])


def plain_number(text: str, sql_type: str) -> str:
    """Return SQL that reads only the spelling that programs write, which is quick to check."""
    cast = f"try_cast({text} AS {sql_type})"
    if sql_type == "BIGINT":
        return f"CASE WHEN {cast}::VARCHAR = {text} THEN {cast} END"
    return f"CASE WHEN {matches(text, _ungrouped(sql_type, '.'))} THEN {cast} END"


def common_number(text: str, sql_type: str, mark: str) -> str:
    """Return SQL that reads `1234,5` and `1.234,5`, or those with the marks swapped. It is quick too."""
    if not (fraction := _fraction(sql_type, mark)):
        return plain_number(text, sql_type)

    def read(pattern: str, digits: str) -> str:
        pointed = digits if mark == "." else f"replace({digits}, ',', '.')"
        return f"CASE WHEN {matches(text, pattern)} THEN try_cast({pointed} AS {sql_type}) END"

    other = "," if mark == "." else "."
    grouped = read(rf"-?[1-9]\d{{0,2}}([{other}]\d{{3}}){{1,9}}{fraction}", f"replace({text}, '{other}', '')")
    return f"coalesce({read(_ungrouped(sql_type, mark), text)}, {grouped})"


def _ungrouped(sql_type: str, mark: str) -> str:
    fraction = _fraction(sql_type, mark)
    if sql_type == "DOUBLE":
        return rf"-?\d{{1,30}}({fraction})?([eE][-+]?\d\d?)?"
    return rf"-?\d+({fraction})?" if fraction else r"-?\d+"


def _fraction(sql_type: str, mark: str) -> str:
    """Return a pattern for the mark and as many digits as the type holds, or nothing if it holds none."""
    if sql_type == "DOUBLE":
        return rf"[{mark}]\d+"
    return rf"[{mark}]\d{{1,{scale}}}" if (scale := _scale(sql_type)) else ""


def commonest_mark(texts: Iterable[str]) -> str | None:
    """Return the decimal mark that most of these cells seem to have, or None if none has any."""
    lines = "\n".join(texts)
    points, commas = (len(re.findall(rf"\{mark}\d+$", lines, re.MULTILINE)) for mark in ".,")
    return "," if commas > points else "." if points else None


def shows_point(texts: Iterable[str]) -> bool:
    """Return whether one of these cells is plainly a number that can only have a decimal point."""
    return any(map(_SURE_POINT.fullmatch, texts))


def is_either(text: str) -> str:
    """Return SQL for whether a number's one mark could be a decimal mark or a thousands mark."""
    return matches(text, _EITHER)


def _pattern(mark: str) -> str:
    other = "," if mark == "." else r"\."
    groups = rf"[1-9]\d{{0,2}}(({other}\d{{3}})+|([{_GAPS}]\d{{3}})+)"
    lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" if mark == "." else ""
    return rf"[-+{_MINUS}]?((\d+|{groups}{lakhs})([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d{{1,3}})?"


def any_number(text: str, sql_type: str, mark: str, rules: int = 1) -> str:
    """Return SQL that reads every spelling with this decimal mark, by that edition of the reading rules."""
    dropped = _GAPS + ("," if mark == "." else ".")
    plain = f"translate({text}, {literal(mark + _MINUS + dropped)}, '.-')"
    exact = _exact("_lg_n", sql_type, rules)
    value = let("_lg_n", f"CASE WHEN {matches(text, _pattern(mark))} THEN {plain} END", exact)
    if sql_type != "DOUBLE":
        return value
    is_word = matches(text, "(?i)nan|[-+]?inf(inity)?")
    return f"CASE WHEN {is_word} THEN try_cast({text} AS DOUBLE) ELSE {value} END"


def parse(text: str, mark: str) -> Decimal | None:
    """Return one number in any spelling with this decimal mark. Its sign may follow it, as in ledgers."""
    signed = text[-1] + text[:-1] if text.endswith(("-", "+")) else text
    if not re.fullmatch(_pattern(mark), signed, re.ASCII):
        return None
    dropped = _GAPS + ("," if mark == "." else ".")
    return Decimal(signed.translate(str.maketrans(mark + _MINUS, ".-", dropped)))


def _exact(plain: str, sql_type: str, rules: int) -> str:
    """Return SQL that casts a plainly spelled number, or gives NULL if a digit would be lost."""
    if sql_type == "DOUBLE":
        return f"CASE WHEN isfinite(try_cast({plain} AS DOUBLE)) THEN try_cast({plain} AS DOUBLE) END"
    digits = rf"regexp_extract({plain}, '\.(\d*?)0*([eE]|$)', 1)"
    exponent = rf"coalesce(try_cast(regexp_extract({plain}, '[eE](.*)', 1) AS INT), 0)"
    short = rf"regexp_replace({plain}, '(\.\d*?)0*($|[eE])', '\1\2')"
    rounded = f"{_ROUNDED_BY_EXCEL}|{_ROUNDED_TO_ONE_DIGIT}" if rules > 2 else _ROUNDED_BY_EXCEL
    wide = f"try_cast({short} AS DECIMAL(38,{_scale(sql_type)}))"
    return (
        f"CASE WHEN {matches(plain, r'[-+]?[0.]+([eE].*)?')} THEN 0::{sql_type} "
        f"WHEN strlen({digits}) - {exponent} <= {_scale(sql_type)} "
        f"AND NOT regexp_matches({plain}, '{rounded}') THEN try_cast({wide} AS {sql_type}) END"
    )


def _category(text: str) -> str:
    """Return SQL for the place, from 1, of the field of `MarkEvidence` that counts a value."""
    return (
        f"CASE WHEN NOT (contains({text}, '.') OR contains({text}, ',')) THEN 0 "
        f"WHEN {is_either(text)} THEN if(contains({text}, '.'), 3, 4) "
        f"WHEN {matches(text, _pattern('.'))} THEN 1 WHEN {matches(text, _pattern(','))} THEN 2 END"
    )


@dataclass(frozen=True, slots=True)
class MarkEvidence:
    """How many of a column's values can only have a decimal point, only a comma, or either."""

    points: int
    commas: int
    unsure_points: int
    unsure_commas: int
    example: str | None

    @staticmethod
    def aggregates(text: str) -> list[str]:
        """Return the SQL aggregates that give this class's fields, in order."""
        category = _category(text)
        # The same expression throughout, so that the engine computes it once.
        return [
            *(f"count(nullif({category} = {code}, false))" for code in (1, 2, 3, 4)),
            f"min(if({category} > 2, {text}, NULL))",
        ]

    @staticmethod
    def proves(text: str, mark: str) -> str:
        """Return SQL for whether a value can only have this decimal mark."""
        return f"{_category(text)} = {1 if mark == '.' else 2}"

    def needed(self, mark: str) -> int:
        """Return how many values must prove a mark for it to stand against these that prove the other."""
        return max(1, _MAJORITY * (self.commas if mark == "." else self.points))

    def has(self, mark: str) -> bool:
        """Whether some value has this mark where a decimal mark could be."""
        return bool(self.points or self.unsure_points if mark == "." else self.commas or self.unsure_commas)

    @property
    def has_only_unsure_points(self) -> bool:
        return bool(self.unsure_points) and not self.points

    @property
    def proven(self) -> str | None:
        """The mark that some values require, if none requires the other."""
        return None if bool(self.points) == bool(self.commas) else "." if self.points else ","

    def mark(self, sql_type: str, usual: str) -> str | None:
        """Return the column's decimal mark, or None if it is open. The rest of the file suggests `usual`."""
        if self.proven:
            return self.proven
        if self.points:  # Both were proven, so values in the rarer spelling are bad values.
            rare, common = sorted((self.points, self.commas))
            if self.example and common < _MAJORITY * rare:
                return None
            return "," if self.commas > self.points else "."
        if not self.example:
            return "."
        if usual == "." and not self.unsure_commas:
            return "."
        # Declaring whole numbers says that the usual thousands mark cannot start a fraction.
        has_usual_mark = self.unsure_points if usual == "." else self.unsure_commas
        return usual if sql_type == "BIGINT" and not has_usual_mark else None


def plain_bool(text: str) -> str:
    return f"CASE {text} WHEN 'true' THEN true WHEN 'false' THEN false END"


def any_bool(text: str) -> str:
    yes, no = (is_among(f"lower({text})", words.split()) for words in (_TRUE, _FALSE))
    return f"CASE WHEN {yes} THEN true WHEN {no} THEN false END"
