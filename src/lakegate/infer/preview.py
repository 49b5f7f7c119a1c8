"""What `init` shows of its reading: the first rows, and all that it left out."""

from collections.abc import Iterator
from dataclasses import dataclass

from lakegate.errors import abridged, counted
from lakegate.infer.layouts import Layout
from lakegate.infer.survey import Survey
from lakegate.readers.line_filter import COMMENTS, OTHER_LINES

_MOST_NAMED = 3
_COUNTED = {
    COMMENTS: ("comment line", "comment lines", "comment"),
    OTHER_LINES: ("line of another kind", "lines of other kinds", "only"),
}


@dataclass(frozen=True, slots=True)
class Preview:
    file: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str | None, ...], ...]
    """The file's first, as text."""
    left_out: tuple[str, ...]
    """Of all the feed's files."""


def preview(survey: Survey) -> Preview | None:
    first = next((file for file in survey.files if file.first_rows), None)
    if first is None:
        return None
    return Preview(first.path.name, tuple(first.names), tuple(first.first_rows), tuple(_left_out(survey)))


def _left_out(survey: Survey) -> Iterator[str]:
    layouts = {file.path: file.layout for file in survey.files}
    yield from _titles(
        {path.name: layout for path, layout in layouts.items() if layout.titles and layout.header != ()}
    )
    for key, (one, several, setting) in _COUNTED.items():
        if count := sum(file.source.detected.get(key, 0) for file in survey.files):
            yield f"{counted(count, one, several)}, by `read.{setting}`"
    if count := sum(file.source.totals for file in survey.files):
        yield f"{counted(count, 'row of totals or notes', 'rows of totals or notes')}, to quarantine"
    if sheets := list(dict.fromkeys(name for layout in layouts.values() for name in layout.other_sheets)):
        named = ", ".join(f"`{name}`" for name in sheets)
        noun = "sheet" if len(sheets) == 1 else "sheets"
        yield f"the {noun} {named}. To read one, name it in a feed's `read.sheet`"


def _titles(layouts: dict[str, Layout]) -> Iterator[str]:
    for name, layout in list(layouts.items())[:1]:
        lines = [f"`{text[:60]}`" for text in layout.titles.values()]
        others = f"; likewise in {counted(len(layouts) - 1, 'other file')}" if len(layouts) > 1 else ""
        yield f"above the header of {name}: {abridged(lines, _MOST_NAMED)}{others}"
