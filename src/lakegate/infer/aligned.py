"""Finding the columns of text that is aligned with spaces."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from operator import or_

from lakegate.readers.fixed_width import Span, is_rule

_NOT_BLANK = re.compile(r"[^ |]")


def occupied(lines: Iterable[str]) -> int:
    """Return a number with a bit for each position, the first lowest, at which some line has a character."""
    marked = (
        _NOT_BLANK.sub("1", line).replace(" ", "0").replace("|", "0") for line in lines if not is_rule(line)
    )
    return reduce(or_, (int(bits[::-1], 2) for bits in marked), 0)


def runs(positions: int) -> list[Span]:
    """Return each unbroken run of `occupied` positions."""
    return [Span(run.start() + 1, run.end()) for run in re.finditer("1+", f"{positions:b}"[::-1])]


def ruled_spans(lines: Iterable[str]) -> list[Span]:
    """Return the columns that a rule of dashes with gaps marks out, if there is one."""
    rule = next((line for line in lines if re.fullmatch(r" *[-=]+( +[-=]+)+ *", line)), "")
    return [Span(run.start() + 1, run.end()) for run in re.finditer(r"\S+", rule)]


def without_footer(lines: Iterable[str]) -> Iterator[str]:
    """Yield the lines, but for a single one at the end that a blank line sets apart."""
    held: list[str] = []
    for line in lines:
        if line.strip() and any(map(str.strip, held)):
            yield from held
            held = []
        if held or not line.strip():
            held.append(line)
        else:
            yield line


def as_rows(lines: Mapping[int, str]) -> dict[int, list[str]]:
    """Split lines at the gaps that the later ones share; nothing if they are not aligned.

    A line with no space in a wide gap, or none but single ones, is a title, and has one cell.
    """
    filled = {number: line for number, line in lines.items() if not is_rule(line)}
    table = [line for line in without_footer(lines.values()) if not is_rule(line)]
    ruled = ruled_spans(lines.values())
    columns = ruled or runs(occupied(table[len(table) // 2 :]))
    if len(columns) < 2 or len(filled) < 2:
        return {}
    return {number: _cells(line, columns) for number, line in filled.items()}


def _cells(line: str, columns: Sequence[Span]) -> list[str]:
    if "  " not in line and sum(right.first - left.last > 2 for left, right in pairwise(columns)) > 1:
        return [line]
    padded, cuts = line.ljust(columns[-1].last), [0]
    for left, right in pairwise(columns):
        gaps = list(re.finditer("[ |]+", padded[left.last : right.first - 1]))
        if not gaps and right.first - left.last > 2:
            return [line]
        # A gap of one space may lie within a value, and a name may run across it.
        cuts.append(left.last + (max(gaps, key=lambda gap: len(gap[0])).start() if gaps else 0))
    return [padded[start:end].strip(" |") for start, end in zip(cuts, [*cuts[1:], len(padded)], strict=True)]


def spans(positions: int, header: Sequence[str], records: Sequence[str]) -> list[Span]:
    """Return each column's characters, with the room that its longer values would take.

    `positions` are those `occupied` by the header and all records, of which `records` are some.
    """
    columns: list[Span] = []
    for run in runs(positions):
        if columns and _is_one_column(columns[-1], run, header, records):
            columns[-1] = Span(columns[-1].first, run.last)
        else:
            columns.append(run)
    to_right = [_is_right_aligned(column, records) for column in columns]
    widened, has_bar = [], any("|" in line for line in records)
    for index, column in enumerate(columns):
        first, last = column
        if to_right[index] and not has_bar:
            first = columns[index - 1].last + 2 if index else 1
        if not (to_right[index] or has_bar) and index + 1 < len(columns) and not to_right[index + 1]:
            last = columns[index + 1].first - 2
        widened.append(Span(first, last))
    return widened


def _is_one_column(left: Span, right: Span, header: Sequence[str], records: Sequence[str]) -> bool:
    """Whether two runs are apart only by a space within a name or a value."""
    if right.first - left.last > 2 or any(line[left.last : left.last + 1] == "|" for line in records):
        return False
    if header:
        return not all(
            any(run.cut(line).strip() for line in lines)
            for run in (left, right)
            for lines in (header, records)
        )
    values = [[run.cut(line).strip() for line in records] for run in (left, right)]
    has_words = [any(re.search(r"[^\W\d]", text) for text in texts) for texts in values]
    return all(has_words) or all(re.fullmatch(r"(\d\d?:[\d:.]+)?", text) for text in values[1])


def _is_right_aligned(column: Span, records: Sequence[str]) -> bool:
    cells = [cell for line in records if (cell := column.cut(line.ljust(column.last))).strip()]
    return all(cell[-1] != " " for cell in cells) and any(cell[0] == " " for cell in cells)
