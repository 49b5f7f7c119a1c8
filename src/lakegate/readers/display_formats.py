"""The display formats of a workbook's cells, where they bear on a value."""

import re
from typing import NamedTuple

from lakegate.readers.xlsx_markup import elements

_BUILT_IN_TIMES = {str(number) for number in (*range(14, 23), 45, 47)}


class Styles(NamedTuple):
    """An `.xlsx` file's cell styles, by their numbers."""

    zero_patterns: dict[bytes, str]
    times: set[bytes]
    """Those that may show a number as a date or a time."""


def read_styles(xml: bytes) -> Styles:
    formats = {found.get(b"numFmtId", ""): found.get(b"formatCode", "") for found in elements(xml, b"numFmt")}
    patterns = {id: zero_pattern(code) for id, code in formats.items()}
    times = _BUILT_IN_TIMES | {id for id, code in formats.items() if _may_show_time(code)}
    cell_styles = elements(xml.partition(b"cellXfs")[2].partition(b"cellXfs>")[0], b"xf")
    format_ids = {b"%d" % index: style.get(b"numFmtId", "0") for index, style in enumerate(cell_styles)}
    return Styles(
        {style: pattern for style, id in format_ids.items() if (pattern := patterns.get(id))},
        {style for style, id in format_ids.items() if id in times},
    )


def zero_pattern(number_format: str) -> str | None:
    """Return a display format that puts zeros before a whole number, such as `00000-0000`; else None."""
    section = re.sub(r"\[[^]]*\]|[_*].|^#+", "", number_format.partition(";")[0])
    slots = re.sub(r'"[^"0#]*"|\\[^0#]', "", section)
    is_code = re.fullmatch(r"0[-0# /.]*[0#]", slots) and slots.count(".") != 1  # One point is a decimal mark.
    return re.sub(r'[\\"]', "", section).replace("#", "0") if is_code else None


def _may_show_time(number_format: str) -> bool:
    return bool(re.search("(?i)[dmyhs]", re.sub(r'\[[^]]*\]|"[^"]*"', "", number_format)))
