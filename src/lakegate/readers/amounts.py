"""A table's columns of figures, read as loosely as a report prints them: `$1,200`, `(35)`, `12 %`.

This serves only to check sums. What is published is read by `numbers`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lakegate.engine import literal
from lakegate.readers import numbers

_SPACES, _MINUS = " \xa0\u202f", "\u2212"
_UNIT = rf"(?:[{_SPACES}$€£¥₹%]|[A-Z]{{3}} | [A-Za-z]{{1,3}}\.?){{0,3}}"
_FIGURE = rf"[-+({_MINUS}]?{_UNIT}-?(\d[\d.,'’{_SPACES}]{{0,40}}?){_UNIT}[-)]?"
_is_figure = re.compile(_FIGURE, re.ASCII).fullmatch
_are_plain = re.compile(r"-?\d+(\.\d+)?(\n-?\d+(\.\d+)?)*", re.ASCII).fullmatch
_NEGATIVE = f"[-({_MINUS}]"
_PROBED = 10
"""A column is judged by this many of its last values."""


@dataclass(frozen=True)
class Amounts:
    columns: dict[int, str]
    """The decimal mark of each column of figures, by its position."""

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]], delimiter: str | None) -> "Amounts":
        columns = {}
        for place, cells in enumerate(zip(*rows, strict=True)):
            texts = [cell for cell in cells if cell][-_PROBED:]
            if delimiter != ";" and _are_plain("\n".join(texts)):
                columns[place] = "."
                continue
            figures = [figure[1] for figure in map(_is_figure, texts) if figure]
            if 2 * len(figures) <= len(texts):
                continue
            fitting = {mark: sum(numbers.parse(text, mark) is not None for text in figures) for mark in ".,"}
            if 2 * max(fitting.values()) > len(texts):
                columns[place] = max(",." if delimiter == ";" else ".,", key=fitting.__getitem__)
        return cls(columns)

    def is_in(self, row: Sequence[str]) -> bool:
        """Whether a row has a figure."""
        return any(_read(row[place], mark) is not None for place, mark in self.columns.items())

    def column(self, rows: Sequence[Sequence[str]], place: int) -> list[float]:
        """Return each row's figure in one column, or 0."""
        return [_read(row[place], self.columns[place]) or 0 for row in rows]

    def sql(self, text: str, place: int) -> str:
        """Return SQL for a cell's figure in plain digits, or NULL."""
        mark, trimmed = self.columns[place], f"trim({text})"
        figure = f"regexp_extract({trimmed}, {literal(f'^{_FIGURE}$')}, 1)"
        digits = rf"nullif(replace(regexp_replace({figure}, '[^\d{mark}]', '', 'g'), ',', '.'), '')"
        sign = f"if(regexp_matches({text}, {literal(_NEGATIVE)}), '-', '')"
        is_plain = numbers.matches(text, r"-?\d+(\.\d+)?" if mark == "." else r"-?\d+")
        return f"CASE WHEN {is_plain} THEN {text} ELSE {sign} || {digits} END"


def _read(text: str, mark: str) -> float | None:
    if mark == "." and _are_plain(text) and "\n" not in text:
        return float(text)
    figure = _is_figure(text)
    number = numbers.parse(figure[1], mark) if figure else None
    return None if number is None else -float(number) if re.search(_NEGATIVE, text) else float(number)
