"""Guessing from a sample how each column is spelled, so that the plain pass can type those values too.

Only speed depends on a guess: it stands if the evidence of the whole column agrees, and is withdrawn if not.
"""

from collections.abc import Sequence
from dataclasses import replace

from lakegate.gate.cells import Cell
from lakegate.readers import numbers, times


def with_guesses(cells: Sequence[Cell]) -> list[Cell]:
    marks = {cell.index: numbers.commonest_mark(cell.sample) for cell in cells if cell.has_fractions}
    usual_mark = "," if "," in marks.values() else "."
    guessed = []
    for cell in cells:
        if cell.has_fractions:
            guessed.append(replace(cell, plain_mark=_mark(cell, marks[cell.index] or usual_mark)))
        elif cell.is_parsed and cell.sql_type in times.TIME_TYPES and not cell.binding.column.formats:
            guessed.append(replace(cell, plain_date=times.NumericDate.commonest(cell.sample)))
        else:
            guessed.append(cell)
    return guessed


def _mark(cell: Cell, sampled: str) -> str | None:
    if sampled == "," and cell.sample and cell.options.decimal != ".":
        return ","
    return None if cell.options.decimal == "," else "."
