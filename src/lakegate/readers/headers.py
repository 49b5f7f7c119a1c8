"""Finding the header among a file's first rows."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise, zip_longest
from typing import Any

from lakegate.readers.names import match_key
from lakegate.readers.source import NULL_WORDS, Request
from lakegate.units import Reason
from lakegate.units.wording import TextCode

HEAD_ROWS = 100
"""How many rows are searched for the header."""
RECORDS_ABOVE = "records_above_header"
"""In `Source.detected`: the lines above the header that are quarantined as records."""
FIELDS = "fields"
"""In `Source.detected`, beside `header: False`: the names that the fields were given."""

_MOST_WORDY_TITLES = 5
"""Where no figures tell titles from records, more rows than this are taken for records."""
_LONGEST_HEADER = 10_000
"""To make a key of a longer cell would only waste time and memory."""
_FIGURE = re.compile(r"[-+]?\d[\d.,:/ T-]*")


def headerless_names(request: Request) -> list[str] | None:
    """Return the names of the fields if the file has no header, or None if it has one.

    They are the declared columns. A published file keeps the recorded ones once their number has changed.
    """
    if request.options.header_row or request.setting("header") is not False:
        return None
    declared, recorded = list(request.columns), request.recorded.get(FIELDS)
    return recorded if recorded and len(recorded) != len(declared) else declared


def joined_header(rows: Sequence[Sequence[str]], spreads: bool = True) -> list[str]:
    """Return one header from several rows, each column's cells joined from the top.

    For want of merged cells, a label with a cell below it `spreads` to unlabelled columns on its right.
    A row that repeats a label has had its merged cells filled, and is taken as it is.
    """
    columns = [[cell.strip() for cell in column] for column in zip_longest(*rows, fillvalue="")]
    for level in range(len(rows) - 1 if spreads else 0):
        if any(left[: level + 1] == right[: level + 1] and left[level] for left, right in pairwise(columns)):
            continue
        for left, right in pairwise(columns):
            is_beside = left[:level] == right[:level] and any(left[level + 1 :]) and any(right[level + 1 :])
            if is_beside and not right[level]:
                right[level] = left[level]
    return [" ".join(filter(None, column)) for column in columns]


def unexpected_header(line: int, row: Sequence[str], request: Request) -> tuple[Reason, ...]:
    """Return a doubt if the first record of a file that should have no header names most of the columns."""
    is_header = count_known(row, request.expected) * 2 > max(len(request.columns), 1)
    return (Reason.of(TextCode.HEADER_NOT_EXPECTED, line=line),) if is_header else ()


def count_known(row: Sequence[str], expected: frozenset[str]) -> int:
    """Return how many of the expected headers a row holds."""
    if not expected:
        return 0
    return len(expected.intersection(match_key(cell) for cell in row if len(cell) <= _LONGEST_HEADER))


def extent(row: Sequence[str]) -> int:
    """Return a row's length without its trailing blanks."""
    length = len(row)
    while length and not row[length - 1].strip():
        length -= 1
    return length


def is_figures(row: Sequence[str]) -> bool:
    """Whether a row holds only numbers and dates, as a header seldom does."""
    return extent(row) > 0 and all(_FIGURE.fullmatch(cell.strip()) for cell in row if cell.strip())


def find_header(rows: Sequence[Sequence[str]], expected: frozenset[str]) -> int | None:
    """Return the index of the header, or None if every row is blank.

    The header is the first row with content, unless there is evidence that the first rows are titles.
    """
    filled = [index for index, row in enumerate(rows) if extent(row)]
    if not filled:
        return None
    scores = {index: count_known(rows[index], expected) for index in filled}
    if most := max(scores.values()):
        best = next(index for index in filled if scores[index] * 2 > most)
        return best if _follows_titles(rows, best, most) else filled[0]
    return _unknown_header(rows, filled)


def describe_header(
    line: int, header: Sequence[str], above: Mapping[int, Sequence[str]], request: Request, **layout: str
) -> dict[str, Any]:
    """Return the part of `Source.detected` that accounts for the header and the rows `above` it, by line.

    A row with as many non-empty cells as the header is a record to quarantine, unless `read.header_row` is
    set or the recorded reading, in the same `layout`, says otherwise. Other rows with content are titles.
    """
    if request.options.header_row:
        records = []
    elif request.recorded_header_row(**layout):
        records = [
            number for number in request.recorded.get(RECORDS_ABOVE, []) if extent(above.get(number, ()))
        ]
    else:
        records = [number for number, row in above.items() if _count_filled(row) >= _count_filled(header)]
    titles = sum(1 for number, row in above.items() if extent(row) and number not in records)
    detected = {"header_row": line, "titles": titles, RECORDS_ABOVE: records}
    return {key: value for key, value in detected.items() if value}


def _count_filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def figure_places(row: Sequence[str]) -> set[int]:
    """Return the positions of a row's numbers and dates."""
    return {place for place, cell in enumerate(row) if _FIGURE.fullmatch(cell.strip())}


def _follows_titles(rows: Sequence[Sequence[str]], index: int, known: int) -> bool:
    """Whether the rows above one with `known` declared headers are titles, rather than records."""
    width = extent(rows[index])
    as_wide = [row for row in rows[:index] if extent(row) >= width]
    if as_wide and known < 2 and figure_places(rows[index]):
        return False  # A record, one of whose values happens to be a column's name.
    is_set_apart = not extent(rows[index - 1]) and (width <= 2 or len(as_wide) <= 2)
    if not as_wide or is_set_apart or (len(as_wide) == 1 and known >= min(width, 2)):
        return True
    shapes = [figures for row in rows[index + 1 :] if (figures := figure_places(row))]
    if not shapes:
        return known == width > 1 and len(as_wide) <= _MOST_WORDY_TITLES
    return known >= min(width, 2) and not any(figure_places(row) in shapes for row in as_wide)


def _unknown_header(rows: Sequence[Sequence[str]], filled: list[int]) -> int:
    """Return the index of the header, judged by shape alone, among the `filled` rows."""
    widths = Counter(extent(rows[index]) for index in filled)
    usual = max(widths, key=lambda width: (widths[width], width))
    if (index := _above_figures(rows, filled, usual)) is not None:
        return index
    below = next(index for index in filled if extent(rows[index]) * 2 > usual)
    is_set_apart = not extent(rows[below - 1]) and not is_figures(rows[below])
    return below if (not figure_places(rows[below]) or is_set_apart) and below != filled[-1] else filled[0]


def _above_figures(rows: Sequence[Sequence[str]], filled: list[int], width: int) -> int | None:
    """Find a full row of words that heads a column of figures, below rows that are narrower or set apart."""
    start = next(
        (index for index in filled if extent(rows[index]) >= width and figure_places(rows[index])), 0
    )
    if not start or not set.intersection(*(figure_places(rows[index]) for index in filled if index >= start)):
        return None
    index, words = start - 1, [cell.strip().lower() for cell in rows[start - 1][:width]]
    if len(words) < width or not all(words) or figure_places(words) or set(words) & set(NULL_WORDS):
        return None
    as_wide = sum(extent(row) >= width for row in rows[:index])
    return index if not as_wide or (as_wide == 1 and not extent(rows[index - 1])) else None
