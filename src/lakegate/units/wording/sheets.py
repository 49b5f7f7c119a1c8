"""Why a workbook cannot be read, and what is unusual in one."""

from enum import unique

from lakegate.units.wording.templates import RESEND, Code, the_limit

_RECALCULATE = "open the workbook in Excel and save it"


@unique
class SheetCode(Code):
    NO_HEADER_AT_ROW = "row {row} holds no header. Correct `read.header_row`"
    SHEET_IS_BLANK = f"the sheet is empty: there is not even a header. {RESEND}"
    SHEET_AMBIGUOUS = (
        "the records could be in any of the sheets {sheets}. Name one in `read.sheet`, or list several"
    )
    SHEET_MISSING = "it has no sheet `{sheet}`, only {sheets}. Correct `read.sheet`"
    SHEET_MISSPELLED = (
        "it has no sheet `{sheet}`, only {sheets}. Did you mean `{nearest}`? Correct `read.sheet`"
    )
    SHEET_PART_MISSING = f"the xlsx file is damaged: it lists the sheet `{{sheet}}`, but lacks it. {RESEND}"
    SHEET_LISTED_TWICE = f"the xlsx file is damaged: it lists the sheet `{{sheet}}` twice. {RESEND}"
    NO_SHEET = f"the workbook has no sheet. {RESEND}"
    SHEET_CELL_REPEATED = f"the xlsx file is damaged: row {{row:,}} has two cells in one place. {RESEND}"
    SHEET_TEXT_GARBLED = f"the xlsx file is damaged: a cell of `{{sheet}}` has lost its text. {RESEND}"
    TIME_OUT_OF_RANGE = (
        "row {row:,} has a number that is formatted as a time, but is too large for one. "
        "Ask for that cell to be formatted as a number or as text"
    )
    SHEET_ROW_TOO_LONG = f"a row is longer than {the_limit('record_size')}"
    SHEET_TOO_LARGE = f"the sheet {{sheet}} spans {{cells:,}} cells, over {the_limit('sheet_cells')}"
    SHEET_MOSTLY_EMPTY = (
        "the sheet {sheet} is mostly empty, but reaches row {rows:,} and column {columns:,}. Ask for stray "
        f"cells to be deleted: they make it grow in memory by a factor over {the_limit('compression_ratio')}"
    )
    CELL_MERGED_DOWN = (
        "`{column}` has a cell merged over rows {first:,} to {last:,}, and only the first record "
        "gets its value. Set `read.merged_cells` to fill, or to blank"
    )
    ZEROS_LOST = (
        "`{column}` shows `{shown}` in row {row:,}, but its leading zeros are only a display format, "
        "so it is read as `{stored}`. Set `read.leading_zeros` to keep, or to drop"
    )
    SHEETS_NOT_READ = (
        "declared columns are also in {sheets:`list}, which is not read. Name what to read in `read.sheet`"
    )
    FORMULA_NOT_CALCULATED = f"{{column}} is a formula that was never calculated ({_RECALCULATE})"
    ZERO_MAY_BE_PLACEHOLDER = (
        "`{column}` has a formula whose result is 0 in row {row:,}. The workbook was never calculated, "
        f"but gives other results in that column, so this one is read too. If it is wrong, {_RECALCULATE}"
    )
