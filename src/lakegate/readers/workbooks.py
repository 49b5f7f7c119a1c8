"""An Excel workbook's sheets: their rows, and which of them hold the records."""

from collections.abc import Iterator, Sequence
from datetime import time, timedelta
from fnmatch import fnmatchcase
from itertools import chain, islice, starmap
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

from lakegate.errors import nearest
from lakegate.readers.compression import blaming_file
from lakegate.readers.headers import HEAD_ROWS, count_known, extent
from lakegate.readers.source import SHEETS, Request
from lakegate.readers.unreadable import SeveralSheets, Unreadable
from lakegate.readers.xlsx import BookFacts, SheetFacts
from lakegate.units.wording import SheetCode

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

Row = list[object]
_CELL_SIZE = 32
"""The bytes that the parser takes for a cell, even an empty one."""


class Merge(NamedTuple):
    """A merged cell: the numbers of its rows, and its positions in each `Row`."""

    lines: range
    places: range


class Sheet(NamedTuple):
    rows: Iterator[Row]
    """From the sheet's first, without the empty columns to the left of its content."""
    merges: list[Merge]
    padded: dict[int, dict[int, str]]
    """By line and position, the display formats that may put zeros before a number."""
    uncalculated: set[int]
    """The positions at which some row has a formula without a result."""
    believed_zeros: dict[int, int]
    """By position, the first line with a formula whose result of 0 may be a placeholder."""


class Book:
    def __init__(self, stream: IO[bytes], facts: BookFacts, request: Request) -> None:
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        self._book = CalamineWorkbook.from_filelike(stream)
        if not self._book.sheet_names:
            raise Unreadable.of(SheetCode.NO_SHEET)
        self._request = request
        self.facts = facts
        self.visible = [
            sheet.name
            for sheet in self._book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]

    def _load(self, name: str) -> "CalamineSheet":
        from python_calamine import MergedCellsNotSupported

        try:
            return self._book.get_sheet_by_name(name, load_merged_cells=True)
        except MergedCellsNotSupported:  # An OpenDocument sheet.
            return self._book.get_sheet_by_name(name, load_merged_cells=False)

    def _check_size(self, name: str, facts: SheetFacts) -> None:
        request, sent, cells = self._request, self.facts.sent, facts.columns * facts.rows
        if sent and name not in self.facts.sheets and name in self._book.sheet_names:
            raise Unreadable.of(SheetCode.SHEET_PART_MISSING, sheet=name)
        request.check_width(facts.columns)
        if cells > (limit := request.limits.sheet_cells):
            raise Unreadable.of(SheetCode.SHEET_TOO_LARGE, sheet=name, cells=cells, limit=limit)
        if sent and request.rules > 2 and request.is_out_of_proportion(sent, cells * _CELL_SIZE):
            code, limit = SheetCode.SHEET_MOSTLY_EMPTY, request.limits.compression_ratio
            raise Unreadable.of(code, sheet=name, rows=facts.rows, columns=facts.columns, limit=limit)

    def sheet(self, name: str, rules: int = 1) -> Sheet:
        """Return a sheet. Past the first `rules`, each cell that lacks its result is `Uncalculated`."""
        facts = self.facts.sheets.get(name, SheetFacts())
        self._check_size(name, facts)
        if facts.repeated_row and rules > 2:
            raise Unreadable.of(SheetCode.SHEET_CELL_REPEATED, row=facts.repeated_row)
        if facts.has_garbled_string and rules > 3:
            raise Unreadable.of(SheetCode.SHEET_TEXT_GARBLED, sheet=name)
        sheet = self._load(name)
        if sheet.start is None or sheet.end is None:
            return Sheet(iter(()), [], {}, set(), {})
        size = max(facts.rows, sheet.end[0] + 1), max(facts.columns, sheet.end[1] + 1)
        unshown = facts.formulas.uncalculated(*size) if rules > 1 else {}
        uncalculated = {column for texts in unshown.values() for column in texts}
        for line, texts in chain(facts.unshown.items(), facts.unusual_unshown.items() if rules > 2 else ()):
            unshown[line] = texts | unshown.get(line, {})
        left = min([sheet.start[1] + 1, *map(min, unshown.values())])
        right = max([sheet.end[1] + 1, *map(max, unshown.values())])
        before, after = [""] * (sheet.start[1] + 1 - left), [""] * (right - sheet.end[1] - 1)
        blank: Row = [""] * sheet.width
        below = [blank] * (max(unshown, default=0) - sheet.end[0] - 1)
        negative_times = facts.negative_times if rules > 3 else {}

        def whole(number: int, parsed: Sequence[object]) -> Row:
            row: Row = [*before, *parsed, *after]
            for column, text in unshown.get(number, {}).items():
                row[column - left] = text
            for column, negative in negative_times.get(number, {}).items():
                if left <= column <= right and isinstance(row[column - left], time):
                    row[column - left] = negative
            return row

        parsed_rows: Iterator[Sequence[object]] = chain(_parsed_rows(sheet), below)
        rows = starmap(whole, enumerate(parsed_rows, 1))
        merges = [
            Merge(range(top + 1, bottom + 2), range(first + 1 - left, min(last + 1, right) + 1 - left))
            for (top, first), (bottom, last) in sheet.merged_cell_ranges or ()
            if left <= first + 1 <= right
        ]
        padded = {
            line: {column - left: pattern for column, pattern in cells.items() if left <= column <= right}
            for line, cells in (facts.padded | (facts.unusual_padded if rules > 2 else {})).items()
        }
        zeros = facts.formulas.believed_zeros if rules > 1 else {}
        return Sheet(
            rows,
            merges,
            padded,
            {column - left for column in uncalculated},
            {column - left: line for column, line in zeros.items()},
        )

    def head(self, name: str) -> list[list[str]]:
        return [list(map(cell_text, row)) for row in islice(self.sheet(name).rows, HEAD_ROWS)]

    def choose_sheets(self) -> list[str]:
        """Return the declared or recorded sheets, or else the visible one that best fits the contract."""
        declared, recorded = self._request.options.sheet, self._request.recorded
        if declared is not None:
            wanted = declared if isinstance(declared, tuple) else (declared,)
            named = {name for one in wanted for name in self._named(one)}
            return [name for name in self._book.sheet_names if name in named]
        if SHEETS in recorded or "sheet" in recorded:
            return list(recorded.get(SHEETS) or [recorded["sheet"]])
        if len(self.visible) == 1:
            return self.visible
        scores = {name: self._score(name) for name in self.visible}
        best = [name for name, score in scores.items() if score == max(scores.values())]
        if len(best) > 1 and max(scores.values())[0]:
            raise SeveralSheets(best)
        return (best or self._book.sheet_names)[:1]

    def missed_sheets(self, chosen: Sequence[str]) -> list[str]:
        """Return the other sheets that have half as many declared columns, unless one name or glob chose."""
        others = [name for name in self.visible if name not in chosen]
        if isinstance(self._request.options.sheet, str) or not (others and self._request.expected):
            return []
        known = self._score(chosen[0])[1]
        scores = {name: self._score(name) for name in others}
        return [name for name, (_, own, is_table) in scores.items() if is_table and 0 < known <= 2 * own]

    def _named(self, wanted: str) -> list[str]:
        """Return the sheet of this name or position, or else the visible ones that it matches as a glob."""
        names = self._book.sheet_names
        if exact := [name for name in names if name.casefold() == wanted.casefold()]:
            return exact[:1]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return [names[int(wanted) - 1]]
        if matching := [
            name for name in self.visible if fnmatchcase(name.strip().casefold(), wanted.casefold())
        ]:
            return [name for name in matching if any(map(extent, self.head(name)))] or matching[:1]
        if near := nearest(wanted, names):
            raise Unreadable.of(
                SheetCode.SHEET_MISSPELLED, sheet=wanted, sheets=tuple(names), nearest=near[0]
            )
        raise Unreadable.of(SheetCode.SHEET_MISSING, sheet=wanted, sheets=tuple(names))

    def _score(self, name: str) -> tuple[bool, int, bool]:
        """Return whether a sheet has content, how many known headers, and whether it is more than a note."""
        rows = self.head(name)
        known = max((count_known(row, self._request.expected) for row in rows), default=0)
        widths = [extent(row) for row in rows if extent(row)]
        return bool(widths), known, len(widths) > 1 and max(widths) > 1


def _parsed_rows(sheet: "CalamineSheet") -> Iterator[Sequence[object]]:
    """Yield a sheet's rows. The parser makes their values only now, and so may fail only now."""
    count = 0
    with blaming_file("Excel"):
        try:
            for row in sheet.iter_rows():
                yield row
                count += 1
        except OverflowError:
            raise Unreadable.of(SheetCode.TIME_OUT_OF_RANGE, row=count + 1) from None


def sheet_names(path: Path) -> list[str]:
    from python_calamine import CalamineWorkbook

    with path.open("rb") as stream:
        return CalamineWorkbook.from_filelike(stream).sheet_names


def cell_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else repr(cell)
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours}:{str(rest).partition(':')[2]}"
    return str(cell).lower()
