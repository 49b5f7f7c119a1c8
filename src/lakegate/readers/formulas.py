"""Finding the cells of an `.xlsx` sheet whose formulas were never calculated.

A library that writes a formula cannot calculate it. It stores no result, or a 0 and a request that Excel
calculate the workbook when it is opened.
"""

import re
from typing import NamedTuple

from lakegate.readers.xlsx_markup import TAG, Cell, Cells, column_number, unescaped

_AFTER_F = rb"\b([^>]*+)(?:(?<=/)>|>([^<]*)</[^>]*>)"
_FORMULA = re.compile(TAG + rb"f" + _AFTER_F)
# These start with a letter that is rare in a sheet, so that searching a clean one costs next to nothing.
_ANY_CLUE = re.compile(rb"f(?<=[<:]f)" + _AFTER_F)
_NO_RESULT_CLUE = re.compile(_ANY_CLUE.pattern + rb"(?!<(?:\w+:)?v>[^<])")
_RESULT = re.compile(TAG + rb"(?:v|is)\b[^>]*>([^<]*)")
_IS_TEXT = re.compile(rb"""\bt=["'](?:str|inlineStr)["']""")
_ARRAY_END = re.compile(rb"""\bref=["'][A-Z]+\d+:([A-Z]{1,3})(\d{1,9})""")
_ASKS_TO_CALCULATE = re.compile(rb"""\b(fullCalcOnLoad=["'](1|true)|calcOnSave=["'](0|false))""")


class Uncalculated(str):
    """A formula, in the place of the result that its cell lacks."""


class _Array(NamedTuple):
    """One formula whose results fill several cells. Only the first of them has the formula."""

    rows: range
    columns: range
    formula: Uncalculated


def may_have_placeholders(workbook: bytes, has_calculation_chain: bool) -> bool:
    """Whether a 0 may stand for a missing result. A chain shows that the formulas were calculated."""
    return bool(_ASKS_TO_CALCULATE.search(workbook)) and not has_calculation_chain


class Formulas:
    """Is given a sheet's XML piece by piece, and then says which cells have no result."""

    def __init__(self, doubts_zeros: bool = False) -> None:
        self._doubts_zeros = doubts_zeros
        self._cells = Cells()
        self._missing: dict[tuple[int, int], Uncalculated] = {}
        self._zeros: dict[tuple[int, int], Uncalculated] = {}
        self._calculated: set[int] = set()
        """The columns in which some formula has another result than 0, so that their writer gives results."""
        self._missing_arrays: list[_Array] = []
        self._open_arrays: list[_Array] = []

    def scan(self, xml: bytes) -> None:
        """Take the next rows."""
        if self._open_arrays or (_ANY_CLUE if self._doubts_zeros else _NO_RESULT_CLUE).search(xml):
            for cell in self._cells.filled(xml):
                self._note(cell)
        else:
            self._cells.skip(xml)

    def uncalculated(self, rows: int, columns: int) -> dict[int, dict[int, str]]:
        """Return the formulas that have no result, by row and column, in a sheet of this size."""
        cells = {place: formula for place, formula in self._zeros.items() if place[1] not in self._calculated}
        for array in self._missing_arrays:
            within = range(array.columns.start, min(array.columns.stop, columns + 1))
            for row in range(array.rows.start, min(array.rows.stop, rows + 1)):
                cells |= {(row, column): array.formula for column in within}
        by_row: dict[int, dict[int, str]] = {}
        for (row, column), formula in (cells | self._missing).items():
            by_row.setdefault(row, {})[column] = formula
        return by_row

    @property
    def believed_zeros(self) -> dict[int, int]:
        """By column, the first row whose 0 is read as a result, though it may be a placeholder."""
        return {column: row for row, column in reversed(self._zeros) if column in self._calculated}

    def _note(self, cell: Cell) -> None:
        row, column, attributes, content = cell
        if self._open_arrays:
            self._open_arrays = [array for array in self._open_arrays if row < array.rows.stop]
        found = _FORMULA.search(content)
        if not (found or self._open_arrays):
            return
        result, place = _RESULT.search(content), (row, column)
        is_zero = bool(self._doubts_zeros and result and re.fullmatch(rb"0(\.0)?", result[1]))
        is_zero &= not re.search(rb"""\bt=["'](?!n)""", attributes)
        if not found:
            # A library fills the rest of an array with zeros, even if it is given the first result.
            for array in self._open_arrays:
                if is_zero and column in array.columns:
                    self._missing[place] = array.formula
            return
        formula = Uncalculated("=" + unescaped(found[2] or b"..."))
        is_missing = not (result and (result[1] or _IS_TEXT.search(attributes)))
        if is_missing or is_zero:
            (self._missing if is_missing else self._zeros)[place] = formula
        else:
            self._calculated.add(column)
        if b"array" in found[1] and (end := _ARRAY_END.search(found[1])):
            array = _Array(range(row, int(end[2]) + 1), range(column, column_number(end[1]) + 1), formula)
            if is_missing or self._doubts_zeros:
                (self._missing_arrays if is_missing else self._open_arrays).append(array)
