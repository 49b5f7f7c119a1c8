"""Opening all of a feed's files under one set of `read` settings, which their layouts choose."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from lakegate.engine import Session
from lakegate.infer import aligned
from lakegate.infer.layouts import Layout
from lakegate.infer.wrappers import likely_list
from lakegate.project import Limits, ReadOptions
from lakegate.project.control import Control
from lakegate.readers import (
    RECORDS_ABOVE,
    AmbiguousJson,
    Request,
    Source,
    Unreadable,
    column_names,
    match_key,
    open_file,
)
from lakegate.readers.fixed_width import is_rule
from lakegate.readers.heads import UNDETECTED
from lakegate.readers.unreadable import AmbiguousXml
from lakegate.units.wording import DraftCode, SheetCode

Settings = dict[str, Any]


def _structure(layout: Layout) -> tuple[object, ...]:
    """Return what a feed's files must agree in, since no run could tell it from each one."""
    header = layout.header if layout.aligned or len(layout.header or ()) != 1 else "one row"
    return header, layout.only, bool(layout.aligned), layout.delimiter == " "


@dataclass
class Reading:
    """It gains settings as the files show a need for them."""

    layouts: Mapping[Path, Layout]
    control: Control | None = None
    read: Settings = field(default_factory=dict)
    """Those that every file is read with."""
    spans: dict[str, str] = field(default_factory=dict)
    """For fixed width: each column's `at`."""
    chosen_records: str | None = None
    """The JSON list or XML element that was taken for the records, where a file left that open."""
    _usual: Layout = field(default_factory=Layout)

    @classmethod
    def of(cls, layouts: Mapping[Path, Layout], control: Control | None) -> "Reading":
        shown = [layout for layout in layouts.values() if layout.header is not None]
        counts = Counter(map(_structure, shown))
        usual = max(
            shown,
            key=lambda layout: (counts[_structure(layout)], bool(layout.header)),
            default=next(iter(layouts.values()), Layout()),
        )
        read: Settings = {
            "delimiter": usual.delimiter if usual.delimiter in UNDETECTED else None,
            "only": usual.only,
        }
        read["comment"] = next(filter(None, (layout.comment for layout in layouts.values())), None)
        sheets = [layout.sheet for layout in layouts.values() if layout.sheet]
        several = (sheet for sheet in sheets if ReadOptions(sheet=sheet).has_several_sheets)
        read["sheet"] = next(
            several, sheets[0] if len(set(sheets)) == 1 and len(sheets) == len(layouts) else None
        )
        reading = cls(layouts, control, {name: value for name, value in read.items() if value}, _usual=usual)
        if usual.aligned:
            reading.read["format"] = "fixed"
            reading.spans = _spans([layout for layout in shown if _structure(layout) == _structure(usual)])
        elif usual.header == ():
            reading.read["header"] = False
        if usual.header and (usual.aligned or len(usual.header) > 1):
            reading.read["header_row"] = usual.header if len(usual.header) > 1 else usual.header[0]
        return reading

    def open(self, session: Session, path: Path, known: frozenset[str]) -> list[Source]:
        """Open a file, choosing for it wherever a run would hold it or warn, and name a setting."""
        layout = self.layouts[path]
        known |= layout.known
        if layout.header is not None and _structure(layout) != _structure(self._usual):
            raise Unreadable.of(DraftCode.FILE_LAID_OUT_OTHERWISE)
        sources = self._open(session, path, known, {"sheet": layout.sheet})
        needed: Settings = {}
        while more := self._needed(session, layout, sources).items() - needed.items():
            needed |= more
            sources = self._open(session, path, known, {"sheet": layout.sheet} | needed)
        self._adopt(needed)
        return sources

    def _open(self, session: Session, path: Path, known: frozenset[str], own: Settings) -> list[Source]:
        options = ReadOptions(**own | self.read)
        request = Request(options, Limits(), known, control=self.control, columns=self.spans)
        try:
            return open_file(session, path, request)
        except AmbiguousXml as error:
            chosen: str | None = error.elements[0]
        except AmbiguousJson as error:
            is_again = self.chosen_records in error.lists
            if not (chosen := self.chosen_records if is_again else likely_list(error.lists, error.keys)):
                return open_file(
                    session, path, replace(request, expected=frozenset(map(match_key, error.keys)))
                )
        self.chosen_records = chosen
        return self._open(session, path, known, own | {"records": chosen})

    def _needed(self, session: Session, layout: Layout, sources: Sequence[Source]) -> Settings:
        """Return the settings without which the sources are not read as their layout and their cells ask."""
        needed: Settings = {}
        for source in sources:
            detected = source.detected
            is_elsewhere = (
                detected.get("header_row") != (layout.header or [None])[0] or RECORDS_ABOVE in detected
            )
            if len(layout.header or ()) == 1 and is_elsewhere:
                needed["header_row"] = max(layout.header or ())
            if layout.header is not None and layout.delimiter not in (None, detected.get("delimiter")):
                needed["delimiter"] = layout.delimiter
            if source.totals:
                needed["totals"] = True
            if any(
                reason.code is SheetCode.ZEROS_LOST for sent in source.fields for reason in sent.text_warnings
            ):
                needed["leading_zeros"] = "keep"
            merged = [f"{sent.kind} = 'float'" for sent in source.fields if sent.warnings]
            # To repeat a label does no harm, but to repeat an amount would.
            if merged and not session.rows(f"FROM ({source.rows}) WHERE {' OR '.join(merged)} LIMIT 1"):
                needed["merged_cells"] = "fill"
        return {name: value for name, value in needed.items() if name not in self.read}

    def _adopt(self, needed: Settings) -> None:
        """Keep the settings that one file needs, but for a place that other files contradict."""
        shown = [layout for layout in self.layouts.values() if layout.header is not None]
        contradicted = {
            "header_row": len({layout.header for layout in shown}) > 1,
            "delimiter": len({layout.delimiter for layout in shown}) > 1,
        }
        self.read |= {name: value for name, value in needed.items() if not contradicted.get(name)}


def _spans(layouts: Sequence[Layout]) -> dict[str, str]:
    """Return the columns of aligned files, by name, from every line of them all."""
    positions, first = 0, layouts[0]
    assert first.aligned
    header = [first.aligned.lines[line] for line in first.header or ()]
    for layout in layouts:
        assert layout.aligned
        lines = islice(layout.aligned.every_line(), layout.first_record - 1, None)
        sent = (line for line in lines if not (layout.comment and line.startswith(layout.comment)))
        positions |= aligned.occupied(aligned.without_footer(sent))
    records = [
        line
        for number, line in first.aligned.lines.items()
        if number >= first.first_record and not is_rule(line)
    ]
    spans = aligned.ruled_spans(first.aligned.lines.values()) or aligned.spans(
        positions | aligned.occupied(header), header, records
    )
    names = column_names([" ".join(span.cut(line) for line in header) for span in spans])
    return {name: f"{span.first}-{span.last}" for name, span in zip(names, spans, strict=True)}
