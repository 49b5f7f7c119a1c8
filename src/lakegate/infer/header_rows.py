"""Telling the header of a table from its titles and its records, by what its columns hold."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import Literal

from lakegate.infer.glossary import is_measure
from lakegate.readers import NULL_WORDS, snake_case
from lakegate.readers.headers import extent

Row = Sequence[str]

_KINDS = {
    "time": re.compile(
        r"(?i)(\d{1,4}[-/.] ?(\d\d?|[a-z]{3})[-/.] ?\d{2,4}|\d{4}-\d\d|\d\d?:\d\d)([ T:.].*)?"
    ),
    "number": re.compile(r"[-+(<>≤≥]?[$€£]? ?-?[\d.,]*\d[\d.,'’ \xa0]*([eE][-+]?\d+)? ?[%€)*-]?"),
    "bool": re.compile(r"(?i)true|false"),
    "email": re.compile(r"[^@\s]+@[^@\s]+"),
}
_NO_VALUE = re.compile(r"(?i)[.:…?*]*|n\.? ?[ad]\.?|tb[acd]")
_WORD = "word"
_YEAR = re.compile(r"(19|20)\d\d")
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[°%/²³µ].*|-|[kcm]?[gmlst]|[kMG]?Wh?|[A-Z]{3}|h?Pa|deg ?[CF]|ppm|days|hours"
)
_USUAL = 0.7
"""A column has a kind if this share of its later values do."""
_MOST_HEADER_ROWS = 4


@dataclass(frozen=True, slots=True)
class Top:
    """How a table begins."""

    header: tuple[int, ...]
    """The header's lines; none if the first row is a record."""
    first_record: int
    has_records_above: bool = False
    doubted: int | None = None
    """A line that could as well be read the other way: as a record if it is a header, or the reverse."""


def find_top(numbered: Mapping[int, Row]) -> Top | None:
    """Return the reading of a table's first rows, by line, under which its columns are consistent.

    Returns None if no column has values of a kind that a header would differ from.
    """
    rows = {line: [cell.strip() for cell in row] for line, row in numbered.items() if extent(row)}
    lines = _from_main_table(rows)
    table = _Table([rows[line] for line in lines])
    if not table.kinds:
        return Top((), lines[0]) if table.starts_with_a_usual_row() else None
    start = next((index for index in range(len(lines)) if table.is_record(index)), None)
    if start is None:
        return None
    if late := table.header_below_records(start):
        return Top((lines[late],), lines[late + 1], has_records_above=True)
    header = table.header_above(start, lines)
    if not header:
        return Top((), lines[start])
    first, doubted = header[-1] + 1, None
    if first < start and not table.is_sparse_record(first):
        doubted = lines[first]
    elif len(header) == 1 and table.has_values(header[0]):
        doubted = lines[header[0]]
    return Top(tuple(lines[index] for index in header), lines[first], doubted=doubted)


def _from_main_table(rows: Mapping[int, Row]) -> list[int]:
    """Return the lines from the largest block on, if it has a header of its own; else all of them."""
    lines = list(rows)
    blocks = [[line] for line in lines[:1]]
    for above, line in pairwise(lines):
        blocks += [[]] * (line > above + 1)
        blocks[-1] = [*blocks[-1], line]
    if len(blocks) < 2:
        return lines
    largest = max(blocks, key=lambda block: sum(extent(rows[line]) for line in block))
    table, whole = (_Table([rows[line] for line in some]) for some in (largest, lines))
    start = next((index for index in range(len(largest)) if table.is_record(index)), 0)
    header = table.header_above(start, largest)
    # What seems its header is a record with a bad value if like records stand above, as wide.
    earlier = range(lines.index(largest[0]))
    continues = any(
        whole.is_record(index) and extent(rows[lines[index]]) == extent(rows[largest[start]])
        for index in earlier
    )
    return largest if header and not (continues and table.may_be_record(header[-1])) else lines


@lru_cache(maxsize=8192)
def _kind(cell: str) -> str | None:
    """Return a kind, or for a code its shape. None stands for no value."""
    if cell.lower() in NULL_WORDS or _NO_VALUE.fullmatch(cell):
        return None
    if kind := next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(cell)), None):
        return kind
    is_code = len(cell) < 40 and " " not in cell and re.search(r"\d", cell)
    return re.sub(r"\d+", "9", re.sub("[a-z]", "a", re.sub("[A-Z]", "A", cell))) if is_code else _WORD


class _Table:
    """A table's first rows that have content, and the kind of value that each column holds."""

    def __init__(self, rows: Sequence[Row]) -> None:
        later = rows[len(rows) // 2 :]
        self._width = max(map(extent, later), default=0)
        self._rows = [[*row, *[""] * (self._width - len(row))] for row in rows]
        self._cell_kinds = [list(map(_kind, row)) for row in self._rows]
        self.kinds: dict[int, str] = {}
        """Of the columns that hold something other than words, by position."""
        self._filled: set[int] = set()
        for place in range(self._width if len(rows) > 1 else 0):
            counts = Counter(filter(None, (row[place] for row in self._cell_kinds[len(rows) // 2 :])))
            for kind, count in counts.most_common(1):
                self._filled.add(place)
                # One of a few rows may be a note or a total.
                if kind != _WORD and (count >= _USUAL * counts.total() or 1 < count == counts.total() - 1):
                    self.kinds[place] = kind
        # Codes can resemble their header, as `q1` does `a1`, so they count only where nothing else does.
        self._codes = {place: kind for place, kind in self.kinds.items() if kind not in _KINDS}
        self.kinds = {place: kind for place, kind in self.kinds.items() if kind in _KINDS} or self._codes

    def _fits(self, index: int) -> list[bool]:
        """Return, for each value that a row has in a column with a kind, whether it is of that kind."""
        kinds, is_series = self._cell_kinds[index], self._is_series(index)
        return [kinds[place] == kind and not is_series for place, kind in self.kinds.items() if kinds[place]]

    def has_values(self, index: int) -> bool:
        """Whether a row has a value of its column's kind, even a year."""
        return any(self._cell_kinds[index][place] == kind for place, kind in self.kinds.items())

    def _is_wide(self, index: int) -> bool:
        filled = sum(bool(self._rows[index][place]) for place in self._filled)
        return 2 * filled > len(self._filled) or (filled > 0 and not self._rows[index][0])

    def is_record(self, index: int) -> bool:
        fits = self._fits(index)
        return 0 < len(fits) <= 2 * sum(fits) and (self._is_wide(index) or 2 * len(fits) > len(self.kinds))

    def _is_names(self, index: int) -> bool:
        row, fits = self._rows[index], self._fits(index)
        if not self._is_wide(index):  # Below the other names, the first column's may have a row to itself.
            return fits == [False] and 0 in self.kinds and index > 0 and self._is_wide(index - 1)
        # Or it may be in a merged cell above.
        is_lower = not (row[0] or fits) and all(other[0] for other in self._rows[index + 1 :])
        return not all(fits) or is_lower

    def starts_with_a_usual_row(self) -> bool:
        """Whether most of the first row's values come again in their columns, and yet no row repeats it."""
        first, *others = self._rows or [[]]
        recurring = [
            any(row[place : place + 1] == [cell] for row in others)
            for place, cell in enumerate(first)
            if cell
        ]
        return first not in others and len(recurring) > 1 and 2 * sum(recurring) >= len(recurring)

    def header_below_records(self, start: int) -> int | None:
        """Return the index of a full row of names that has one or two rows like records above it."""
        if any(map(self._is_names, range(start))):
            return None
        for index in range(start + 1, min(start + 3, len(self._rows) - 1)):
            is_all_names = self._fits(index) == [False] * len(self.kinds)
            if is_all_names and all(self._rows[index][: self._width]) and self.is_record(index + 1):
                return index
        return None

    def header_above(self, start: int, lines: Sequence[int]) -> list[int]:
        """Return the indexes of the header's rows, given that of the first row that is plainly a record."""
        last = next((index for index in reversed(range(start)) if self._is_names(index)), None)
        if last is None:
            return []

        def is_header_over(upper: int, lower: int) -> bool:
            return self._is_complete(upper) and lines[upper] + lower - upper == lines[lower]

        while last and is_header_over(last - 1, last) and self.may_be_record(last):
            last -= 1
        # A complete header above rows that merely lack values wins over one of those with a bad value.
        first = next((index for index in range(last) if self._is_complete(index)), last)
        between = range(first + 1, last)
        if between and is_header_over(first, last) and all(map(self.is_sparse_record, between)):
            last = first
        return [*self._upper_rows(last, lines), last]

    def is_sparse_record(self, index: int) -> bool:
        return self._is_wide(index) and not self._fits(index)

    def _is_complete(self, index: int) -> bool:
        """Whether a row could be the header by itself: a distinct name, and no value, for every column."""
        names = [
            self._rows[index][place]
            for place in self._filled | set(self.kinds)
            if place or self._rows[index][0]
        ]
        has_values = any(self._fits(index)) or self._cell_kinds[index].count("time") == 1
        return all(names) and len(set(names)) == len(names) and not has_values

    def _is_units(self, index: int) -> bool:
        return any(_UNIT.fullmatch(self._rows[index][place]) for place in self.kinds)

    def may_be_record(self, index: int) -> bool:
        """Whether a row below a complete header is a record with bad values, rather than names or units."""
        row, fits = self._rows[index], self._fits(index)
        if row[0] and self.has_values(index):
            return True
        if (
            not row[0]
            or self._is_units(index)
            or any(is_measure(snake_case(row[place])) for place in self.kinds)
        ):
            return False
        later = self._rows[index + 1 :]
        recurs = any(other[place] == row[place] != "" for other in later for place in range(self._width))
        has_labels = any(row[place] for place in self._filled.difference(self.kinds))
        has_code = any(self._cell_kinds[index][place] == shape for place, shape in self._codes.items())
        return recurs or has_code or (has_labels and len(fits) < 2) or len(self._filled) < 2

    def _upper_rows(self, last: int, lines: Sequence[int]) -> list[int]:
        """Return the indexes of the rows above a header's last that are part of it."""
        names = [self._rows[last][place] for place in sorted(self._filled)]
        is_enough = all(names[1:]) and len(set(names)) == len(names)

        def is_part(index: int) -> bool:
            row = self._rows[index]
            is_adjacent = lines[index] + last - index == lines[last]
            is_title = not any(row[1:]) or row[0].endswith(":") or extent(row) > self._width
            is_needed = (
                not is_enough
                or bool(row[0] and not names[0])
                or (self._is_units(last) and self._is_complete(index))
            )
            return is_adjacent and is_needed and not is_title

        return list(takewhile(is_part, reversed(range(max(last - _MOST_HEADER_ROWS + 1, 0), last))))[::-1]

    def _is_series(self, index: int) -> bool:
        """Whether a row's numbers are years, or count up, as those of the rows below it do not."""

        kinds, below = self._cell_kinds[index], range(index + 1, min(index + 6, len(self._rows)))
        series = self._series(index)
        has_others = any(
            kinds[place] == kind != "number" for place, kind in (self._codes | self.kinds).items()
        )
        is_below_names = index > 0 and all(self._cell_kinds[index - 1][place] for place in self.kinds)
        if not (series and below) or has_others or (series == "count" and is_below_names):
            return False
        return series not in map(self._series, below)

    def _series(self, index: int) -> Literal["years", "count"] | None:
        kinds = self._cell_kinds[index]
        numbers = [
            self._rows[index][place] for place, kind in self.kinds.items() if kinds[place] == kind == "number"
        ]
        if not (numbers and all(number.isdecimal() and len(number) < 5 for number in numbers)):
            return None
        if all(map(_YEAR.fullmatch, numbers)):
            return "years"
        steps = {int(right) - int(left) for left, right in pairwise(numbers)}
        return "count" if len(numbers) > 3 and steps == {1} and int(numbers[0]) < 2 else None
