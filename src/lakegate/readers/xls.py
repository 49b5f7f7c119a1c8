"""What the workbook parser does not tell of an `.xls` file: its error values and display formats."""

import io
from pathlib import Path

from lakegate.readers.display_formats import zero_pattern
from lakegate.readers.xlsx import BookFacts, SheetFacts


def inspect_xls(path: Path) -> BookFacts:
    import xlrd

    sheets = {}
    with xlrd.open_workbook(
        file_contents=path.read_bytes(),
        logfile=io.StringIO(),
        on_demand=True,
        ragged_rows=True,
        formatting_info=True,
        ignore_workbook_corruption=True,
    ) as book:
        formats = (book.format_map.get(style.format_key) for style in book.xf_list)
        patterns = [found and zero_pattern(found.format_str) for found in formats]
        for name in book.sheet_names():
            sheet, facts = book.sheet_by_name(name), SheetFacts()
            for row in range(sheet.nrows):
                if xlrd.XL_CELL_ERROR in sheet.row_types(row):
                    facts.unshown[row + 1] = {
                        column: xlrd.error_text_from_code.get(cell.value, "#ERROR!")
                        for column, cell in enumerate(sheet.row(row), 1)
                        if cell.ctype == xlrd.XL_CELL_ERROR
                    }
                for column, kind in enumerate(sheet.row_types(row), 1):
                    if kind == xlrd.XL_CELL_DATE and (number := sheet.cell_value(row, column - 1)) < 0:
                        facts.negative_times.setdefault(row + 1, {})[column] = number
                for column, cell in enumerate(sheet.row(row), 1) if any(patterns) else ():
                    if cell.ctype == xlrd.XL_CELL_NUMBER and patterns[cell.xf_index]:
                        facts.padded.setdefault(row + 1, {})[column] = patterns[cell.xf_index]
            sheets[name] = facts
            book.unload_sheet(name)
        return BookFacts(book.datemode == 1, sheets)
