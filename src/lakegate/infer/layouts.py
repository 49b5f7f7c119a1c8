"""Trying the likely layouts of a file, to find the `read` settings under which its columns are consistent."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from lakegate.engine import Session
from lakegate.infer import aligned
from lakegate.infer.header_rows import Row, find_top
from lakegate.readers import Request, match_key
from lakegate.readers.headers import extent, figure_places, find_header
from lakegate.readers.heads import TextHead, read_head
from lakegate.readers.total_words import is_total_label

_COMMENT_MARKS = ("#", "//", "%")
_RECORD_TYPE = re.compile(r"[A-Z0-9]{1,4}")
_ASIDE = re.compile(r"(?i)summary|overview|ytd|pivot|^lists?$|lookup|legend")


@dataclass(frozen=True)
class Layout:
    """What one file shows of how it is laid out."""

    header: tuple[int, ...] | None = None
    """The header's lines: empty if there is no header, and None if nothing shows where it is."""
    first_record: int = 0
    titles: Mapping[int, str] = field(default_factory=dict)
    """What stands above the table, by line."""
    known: frozenset[str] = frozenset()
    """The match keys of a header that has records above it."""
    is_doubted: bool = False
    """Whether nothing but its place says that the first row is a header."""
    doubted_line: int | None = None
    """One that could be the header as well as a record."""
    delimiter: str | None = None
    comment: str | None = None
    only: str | None = None
    aligned: TextHead | None = None
    """The text, if it has fixed width."""
    sheet: str | tuple[str, ...] | None = None
    """Set if the workbook has several with content."""
    other_sheets: Sequence[str] = ()


def likely_layout(session: Session, path: Path, request: Request) -> Layout:
    head = read_head(session, path, request)
    if isinstance(head, TextHead):
        return _of_text(head)
    return _of_workbook(head) if head else Layout()


def escaped_delimiters(delimiters: str) -> str:
    """Return them as they must stand in a drafted pattern."""
    return re.sub(r"[|^]", r"\\\g<0>", delimiters).replace("\t", r"\t")


def _of_rows(rows: Mapping[int, Row]) -> Layout:
    """Return the layout that a table's first rows, by line, show."""
    filled = {line: row for line, row in rows.items() if extent(row)}
    if _are_packed(list(filled.values())):
        return Layout((), min(filled))
    top = find_top(filled) if filled else None
    if top and top.has_records_above:  # A run finds this header too, and quarantines those rows.
        return Layout(known=frozenset(map(match_key, filled[top.header[0]])))
    if top:
        start = min([*top.header, top.first_record])
    else:
        start = list(rows)[find_header(list(rows.values()), frozenset()) or 0] if filled else 0
    titles = {
        line: " ".join(filter(None, map(str.strip, row))) for line, row in filled.items() if line < start
    }
    if top and titles and not top.header:
        # No setting passes over the first lines of a file without a header, but a pattern may.
        is_told_by_digit = all(row[0][:1].isdigit() == (line >= start) for line, row in filled.items())
        return Layout((), start, titles, only=r"^\d" if is_told_by_digit else None)
    if top:
        return Layout(top.header, top.first_record, titles, doubted_line=top.doubted)
    return Layout(titles=titles, is_doubted=len(filled) - len(titles) > 1)


def _are_packed(rows: Sequence[Row]) -> bool:
    """Whether the rows are single values of one length with runs of digits, like fixed fields that touch."""
    is_alike = len(rows) > 1 and len({(len(row), len(row[0])) for row in rows}) == 1 and len(rows[0]) == 1
    return is_alike and all(re.search(r"\d{4}", row[0]) for row in rows)


def _of_text(head: TextHead) -> Layout:
    comment = _comment_mark(head)
    body = head.without(comment)
    delimiter = body.likely_delimiter()
    rows = body.rows(delimiter)
    if not (layout := _of_spaced_text(body, rows)):
        tag = _record_type(rows)
        only = tag and f"^{tag}{escaped_delimiters(delimiter)}"
        layout = replace(Layout((), only=only) if only else _of_rows(rows), delimiter=delimiter)
    if comment and layout.header == () and not layout.aligned:
        above = {line: row for line, row in head.rows(delimiter).items() if line < layout.first_record}
        line = max(above, default=0)
        if line and len(above[line]) == len(rows[layout.first_record]) > 1:
            layout = replace(layout, header=(line,))
    return replace(layout, comment=comment)


def _comment_mark(head: TextHead) -> str | None:
    """Return the mark that begins the first line, unless that is the header, or records begin so too."""
    lines = [line.removeprefix('"') for line in head.lines.values() if line.strip()]
    mark = next((mark for mark in _COMMENT_MARKS if lines and lines[0].startswith(mark)), None)
    if not mark or not (body := head.without(mark)).text.strip():
        return None
    delimiter = body.likely_delimiter()
    rows, records = (
        {line: row for line, row in one.rows(delimiter).items() if extent(row)} for one in (head, body)
    )
    if not records:
        return mark
    width = Counter(map(len, records.values())).most_common(1)[0][0]
    marked = {line: row for line, row in rows.items() if row[0].startswith(mark)}
    like_records = [
        line for line, row in marked.items() if extent(row) == width and not row[0].startswith(f"{mark} ")
    ]
    if any(line > min(records) or figure_places(marked[line][1:]) for line in like_records):
        return None
    first = next(iter(rows.values()))
    may_be_header = len(marked) == 1 and len(first) == width and all(first[1:])
    below = _of_rows(records)
    return None if may_be_header and not below.header and (below.header == () or like_records) else mark


def _of_spaced_text(head: TextHead, rows: Mapping[int, Row]) -> Layout | None:
    """Return the text's layout if spaces divide its fields. `rows` are by its likeliest delimiter."""
    filled = [row for row in rows.values() if extent(row)]
    later = filled[len(filled) // 2 :]
    is_split = (
        len({len(row) for row in later}) == 1
        and len(later[0]) > 1
        and len(later[0]) in map(len, filled[: len(filled) // 2])
    )
    is_split &= bool(re.search(rb"[;|^~]|(?<!\d),|,(?!\d)", head.text)) or b"  " not in head.text
    if not later or is_split or any("\t" in line or '"' in line for line in head.lines.values()):
        return None
    cells = aligned.as_rows(head.lines)
    is_padded = 2 * sum("  " in line.strip() for line in head.lines.values()) >= len(filled)
    if cells and is_padded and (layout := _of_rows(cells)).header is not None:
        return replace(layout, aligned=head, only=None)
    if cells and is_padded:
        return Layout((min(cells),), min(cells) + 1, is_doubted=True, aligned=head)
    words = head.rows(" ")
    counts = {len(row) for row in words.values() if extent(row)}
    layout = _of_rows(words) if len(counts) == 1 and min(counts) > 1 else Layout()
    is_time = counts == {2} and bool(re.search(rb"\d \d\d?:\d\d", head.text))
    is_likely = layout.header or (layout.header == () and min(counts) > 2)
    return replace(layout, delimiter=" ") if is_likely and not is_time else None


def _record_type(rows: Mapping[int, Row]) -> str | None:
    """Return the commonest tag, if each line begins with one that decides its width, and they are mixed."""
    filled = [row for row in rows.values() if extent(row)]
    if len(filled) < 4 or not all(len(row) > 1 and _RECORD_TYPE.fullmatch(row[0]) for row in filled):
        return None
    shapes, tags = {(row[0], len(row)) for row in filled}, Counter(row[0] for row in filled)
    is_mixed = len({len(row) for row in filled[1:-1]}) > 1
    return tags.most_common(1)[0][0] if is_mixed and len(shapes) == len(tags) < len(filled) - 1 else None


def _of_workbook(heads: Mapping[str, Sequence[Row]]) -> Layout:
    """Take the sheets that share the header of the largest table."""
    sheets = {name: dict(enumerate(rows, 1)) for name, rows in heads.items() if any(map(extent, rows))}
    layouts = {name: _of_rows(rows) for name, rows in sheets.items()}
    if len(sheets) < 2:
        return next(iter(layouts.values()), Layout())
    groups: dict[object, list[str]] = {}
    for name, layout in layouts.items():
        groups.setdefault(name if _is_aside(name) else _header_keys(sheets[name], layout) or name, []).append(
            name
        )

    def size(names: list[str]) -> tuple[bool, bool, bool, int]:
        filled = [extent(row) for name in names for row in sheets[name].values() if extent(row)]
        return max(filled) > 1, not _is_aside(names[0]), layouts[names[0]].header is not None, sum(filled)

    names = max(groups.values(), key=size)
    layout = replace(layouts[names[0]], other_sheets=[name for name in sheets if name not in names])
    if len({layouts[name].header for name in names}) > 1:  # A run finds each sheet's by the columns.
        layout = replace(layout, header=None)
    return replace(layout, sheet=_naming(names, list(sheets)))


def _is_aside(sheet: str) -> bool:
    """Whether a sheet's name says that it sums up or explains the others."""
    return is_total_label(sheet) or bool(_ASIDE.search(sheet))


def _header_keys(rows: Mapping[int, Row], layout: Layout) -> tuple[frozenset[str], ...]:
    lines = layout.header
    if lines is None:
        lines = tuple(line for line, row in rows.items() if extent(row) and line not in layout.titles)[:1]
    return tuple(frozenset(map(match_key, rows[line])) - {""} for line in lines)


def _naming(chosen: list[str], names: list[str]) -> str | tuple[str, ...]:
    """Return a `read.sheet` for the chosen sheets: a glob if one takes just those."""
    if len(chosen) == 1:
        return chosen[0]
    if chosen == names:
        return "*"
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*chosen, strict=False))
    prefix = re.sub(r"\d{1,2}$", "", "".join(letters[0] for letters in shared))
    is_exact = [name for name in names if name.casefold().startswith(prefix.casefold())] == chosen
    return f"{prefix}*" if is_exact else tuple(chosen)
