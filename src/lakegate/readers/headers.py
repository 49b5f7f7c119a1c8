"""Finding the header among a file's first rows, and naming its columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from lakegate.project import INTERNAL_PREFIX, RESERVED_COLUMNS

HEAD_ROWS = 100
"""How many rows are searched for the header."""

_FIGURE = re.compile(r"[-+]?\d[\d.,:/ T-]*")


@lru_cache(maxsize=8192)
def snake_case(header: str) -> str:
    """`Order ID` and `orderId` both give `order_id`. Letters of any script are kept."""
    text = unicodedata.normalize("NFKC", header)
    text = re.sub(r"(?<=[a-z\d])(?=[A-Z][a-zA-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text)
    kept = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in text.lower())
    return "_".join(kept.split())


def match_key(header: str) -> str:
    """Equal for headers that differ only in case, spacing or punctuation."""
    return snake_case(header).replace("_", "").casefold() or header.strip()


def column_names(headers: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """A distinct snake_case name for each header."""
    return _distinct([snake_case(header) for header in headers], taken, match_key)


def raw_names(headers: Sequence[str]) -> list[str]:
    """The headers as sent, changed only where SQL could not tell them apart."""
    names = [header.replace("\0", "") if header.strip() else "" for header in headers]
    names = [name[1:] if name.lower().startswith(INTERNAL_PREFIX) else name for name in names]
    return _distinct(names, RESERVED_COLUMNS, str.lower)


def _distinct(names: Sequence[str], taken: Iterable[str], key: Callable[[str], str]) -> list[str]:
    used = set(map(key, taken))
    sent = set(map(key, names))
    numbers: dict[str, int] = {}
    found = []
    for position, given in enumerate(names, 1):
        name = stem = given or f"column_{position}"
        while key(name) in used or (name != given and key(name) in sent):
            numbers[stem] = numbers.get(stem, 1) + 1
            name = f"{stem}_{numbers[stem]}"
        used.add(key(name))
        found.append(name)
    return found


def matches(row: Sequence[str], expected: frozenset[str]) -> int:
    return len(expected.intersection(map(match_key, row))) if expected else 0


def extent(row: Sequence[str]) -> int:
    """A row's length without its trailing blanks."""
    return next((index for index in range(len(row), 0, -1) if row[index - 1].strip()), 0)


def is_figures(row: Sequence[str]) -> bool:
    """Whether a row holds only numbers and dates, as a header seldom does."""
    return extent(row) > 0 and all(_FIGURE.fullmatch(cell.strip()) for cell in row if cell.strip())


def find_header(rows: Sequence[Sequence[str]], expected: frozenset[str]) -> int | None:
    """The index of the header; None if every row is blank.

    A row is passed over only on evidence that it is a title, since it would be lost if it were a record.
    """
    filled = [index for index, row in enumerate(rows) if extent(row)]
    if not filled:
        return None
    first = filled[0]
    scores = {index: matches(rows[index], expected) for index in filled}
    if most := max(scores.values()):
        best = next(index for index in filled if scores[index] * 2 > most)
        width = extent(rows[best])
        as_wide = sum(extent(row) >= width for row in rows[:best])
        is_set_apart = not extent(rows[best - 1]) and (width <= 2 or as_wide <= 2)
        return best if not as_wide or is_set_apart or (as_wide == 1 and most >= min(width, 2)) else first
    widths = Counter(extent(rows[index]) for index in filled)
    usual = max(widths, key=lambda width: (widths[width], width))
    below = next(index for index in filled if extent(rows[index]) * 2 > usual)
    is_words = not any(_FIGURE.fullmatch(cell.strip()) for cell in rows[below])
    is_set_apart = not extent(rows[below - 1]) and not is_figures(rows[below])
    return below if (is_words or is_set_apart) and below != filled[-1] else first
