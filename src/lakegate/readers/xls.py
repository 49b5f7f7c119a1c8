"""The error values of an `.xls` file, which the workbook parser gives as blanks that would pass for NULL."""

import io
from pathlib import Path

from lakegate.readers.xlsx import BookFacts, SheetFacts


def inspect_xls(path: Path) -> BookFacts:
    import xlrd

    sheets = {}
    with xlrd.open_workbook(
        file_contents=path.read_bytes(),
        logfile=io.StringIO(),
        on_demand=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
    ) as book:
        for name in book.sheet_names():
            sheet, facts = book.sheet_by_name(name), SheetFacts()
            for row in range(sheet.nrows):
                if xlrd.XL_CELL_ERROR in sheet.row_types(row):
                    facts.unshown[row + 1] = {
                        column: xlrd.error_text_from_code.get(cell.value, "#ERROR!")
                        for column, cell in enumerate(sheet.row(row), 1)
                        if cell.ctype == xlrd.XL_CELL_ERROR
                    }
            sheets[name] = facts
            book.unload_sheet(name)
        return BookFacts(book.datemode == 1, sheets)
