"""What a sheet shows that its cells do not hold: a merged value below its first row, and leading zeros."""

import re
from collections.abc import Iterable, Iterator

from lakegate.readers.headers import extent
from lakegate.readers.source import Request
from lakegate.readers.workbooks import Merge, Row, Sheet, cell_text
from lakegate.units import Quoted, Reason
from lakegate.units.wording import SheetCode


class ShownCells:
    """Applies `read.merged_cells` and `read.leading_zeros`. Where one is not set, it notes what is lost."""

    def __init__(self, sheet: Sheet, request: Request) -> None:
        self._padded = sheet.padded
        self._merged_cells, self._leading_zeros = map(request.setting, ("merged_cells", "leading_zeros"))
        self._starting: dict[int, list[Merge]] = {}
        for merge in sheet.merges:
            if len(merge.lines) > 1:
                self._starting.setdefault(merge.lines[0], []).append(merge)
        self.warnings = {
            place: Reason.of(SheetCode.ZERO_MAY_BE_PLACEHOLDER, row=line)
            for place, line in sheet.believed_zeros.items()
        }
        """By position. `text_warnings` matter only to a column of text."""
        self.text_warnings: dict[int, Reason] = {}

    @property
    def detected(self) -> dict[str, str]:
        settings = {"merged_cells": self._merged_cells, "leading_zeros": self._leading_zeros}
        return {name: value for name, value in settings.items() if value}

    def applied(self, rows: Iterable[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
        """Yield the numbered rows, as the settings have them."""
        covering: list[tuple[Merge, object]] = []
        for line, row in rows:
            for place, pattern in self._padded.get(line, {}).items():
                self._pad(line, row, place, pattern)
            if covering := [(merge, value) for merge, value in covering if line in merge.lines]:
                self._fill(row, covering)
            starting = ((merge, row[merge.places[0]]) for merge in self._starting.get(line, ()))
            covering += [(merge, value) for merge, value in starting if value != ""]
            yield line, row

    def _fill(self, row: Row, covering: list[tuple[Merge, object]]) -> None:
        if not extent(list(map(cell_text, row))):  # A record that is merely two rows high.
            return
        for merge, value in covering:
            place = merge.places[0]
            if self._merged_cells == "fill":
                row[place] = value
            elif not self._merged_cells:
                reason = Reason.of(SheetCode.CELL_MERGED_DOWN, first=merge.lines[0], last=merge.lines[-1])
                self.warnings.setdefault(place, reason)

    def _pad(self, line: int, row: Row, place: int, pattern: str) -> None:
        digits = cell_text(row[place])
        if isinstance(row[place], str) or not digits.isdigit():
            return
        shown = _displayed(digits, pattern)
        if self._leading_zeros == "keep":
            row[place] = shown
        elif not self._leading_zeros and len(digits) < pattern.count("0"):
            reason = Reason.of(SheetCode.ZEROS_LOST, row=line, shown=Quoted(shown), stored=Quoted(digits))
            self.text_warnings.setdefault(place, reason)


def _displayed(digits: str, pattern: str) -> str:
    """Return a whole number in a pattern such as `00000-0000`."""
    width = pattern.count("0")
    digits = digits.zfill(width)
    pieces = iter([digits[: len(digits) - width + 1], *digits[len(digits) - width + 1 :]])
    return re.sub("0", lambda _: next(pieces), pattern)
