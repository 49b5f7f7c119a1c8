"""Noticing the first and last lines in which a sender describes its files, and drafting `control`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from lakegate.engine import Session, literal
from lakegate.infer.layouts import escaped_delimiters
from lakegate.infer.survey import VALUES, Survey, SurveyedFile, survey_files
from lakegate.infer.yaml_text import indented, mapping, single_quoted, sql_name
from lakegate.project.control import Control
from lakegate.readers import numbers

_NO_LINE = r"[^\s\S]"
_PROBE = Control(first_line=_NO_LINE, last_line=_NO_LINE)
"""It takes no line, and so a reader reports what stands there instead."""
_TAGGED = re.compile(r"([^\W\d_]+)(\d*)")
_FIGURE_OR_STAMP = re.compile(r"^\d|\d{6}")
_RECORD_TAG = re.compile(r"[A-Z]{1,6}")
_USUAL_TAGS = {
    "first_line": {"H", "HD", "HDR", "HEAD", "HEADER"},
    "last_line": {"T", "TR", "TRL", "TLR", "TRLR", "TRAILER", "FTR", "FOOTER", "EOF", "END"},
}

ActualFigures = Mapping[str | None, Mapping[Path, set[Decimal]]]
"""What a sender could state of each file: each column's sum, and under None the number of records."""


@dataclass(frozen=True)
class TaggedLine:
    """A line that begins with the same word in most of the files."""

    setting: str
    tag: str
    separator: str
    """A pattern for the files' delimiters."""
    fields: dict[Path, list[str]]
    """What follows the tag in each file. The first is any digits that are joined to it."""

    @property
    def is_usual(self) -> bool:
        return self.tag.upper() in _USUAL_TAGS[self.setting]

    @property
    def any_field(self) -> str:
        return f"[^{self.separator.strip('[]')}]*"

    def pattern(self, groups: Mapping[int, str]) -> str:
        """Return a pattern for the line, with these groups at their places among the fields."""
        has_digits = any(fields[0] for fields in self.fields.values())
        parts = [self.tag + groups.get(0, r"\d+" if has_digits else "")]
        parts += [groups.get(place, self.any_field) for place in range(1, max(groups, default=0) + 1)]
        has_more = {len(fields) > len(parts) for fields in self.fields.values()}
        rest = (
            f"({self.separator}.*)?" if len(has_more) > 1 else f"{self.separator}.*" if all(has_more) else ""
        )
        return self.separator.join(parts) + rest

    def stated(self, figures: ActualFigures) -> dict[int, str | None]:
        """Return the places of the fields that equal a figure in every file, with that figure's key."""
        found: dict[int, str | None] = {}
        for place in range(min(map(len, self.fields.values()))):
            sent = {path: _readings(fields[place]) for path, fields in self.fields.items()}
            for key, actual in figures.items():
                agrees = all(sent[path] & actual.get(path, {Decimal(0)}) for path in sent)
                if agrees and key not in found.values() and any(map(any, sent.values())):
                    found.setdefault(place, key)
        return found


@dataclass(frozen=True)
class DraftedControl:
    lines: Sequence[tuple[TaggedLine, dict[int, str | None]]] = ()
    """Each line, and what its fields state."""

    def yaml(self, number_columns: Mapping[str, str]) -> list[str]:
        """`number_columns` has the feed's name for each sent column that it types as a number."""
        settings: list[str] = []
        totals: dict[str, str] = {}
        for line, stated in self.lines:
            groups = {}
            for place, sent in stated.items():
                if sent is None:
                    is_plain = all(fields[place].isdigit() for fields in line.fields.values())
                    groups[place] = r"(?P<rows>\d+)" if is_plain else f"(?P<rows>{line.any_field})"
                elif sent in number_columns:
                    name = f"total_{len(totals) + 1}" if totals else "total"
                    totals[name] = f"sum({sql_name(number_columns[sent])})"
                    groups[place] = f"(?P<{name}>{line.any_field})"
            settings.append(f"{line.setting}: {single_quoted(line.pattern(groups))}")
        settings += [f"totals: {mapping(totals)}"] if totals else []
        return ["control:", *indented(settings)] if settings else []

    def notes(self) -> list[str]:
        return [
            f"the {line.setting.replace('_', ' ')}, which begins with `{line.tag}`, is taken for no record, "
            f"by `control.{line.setting}`. A run holds a file that lacks it"
            + (", or whose figures differ" if stated else "")
            for line, stated in self.lines
        ]


def survey_with_control(session: Session, paths: list[Path]) -> tuple[Survey, DraftedControl]:
    """Survey the files without their control lines, if they have any."""
    survey = survey_files(session, paths, _PROBE)
    first, last = (_tagged_line(survey, setting) for setting in _USUAL_TAGS)
    if (
        first
        and _is_control_header(survey, first, None)
        and any(_is_the_header(file, first) for file in survey.files)
    ):
        # It hid the true header, without which the last line cannot be compared with the records.
        control = Control(first_line=first.pattern({}), last_line=_NO_LINE)
        survey = survey_files(session, paths, control)
    clues = _trailer_clues(session, survey, last) if last else 0
    last = last if clues else None
    while lines := [
        line for line in (first if _is_control_header(survey, first, last) else None, last) if line
    ]:
        control = Control.model_validate({line.setting: line.pattern({}) for line in lines})
        without = survey_files(session, paths, control)
        figures = _figures(session, without)
        # One clue could be a record's, as in a last row that says `Unknown`. A figure is a second.
        if without.files and (not last or clues > 1 or last.stated(figures)):
            return without, DraftedControl([(line, line.stated(figures)) for line in lines])
        first, last = first if last else None, None
        survey = survey_files(session, paths, _PROBE)
    return survey, DraftedControl()


def _outer_cells(file: SurveyedFile, setting: str) -> list[str]:
    text = next((line.text for line in file.source.control_lines if line.setting == setting), "")
    delimiter = file.source.detected.get("delimiter")
    return text.replace('"', "").strip(" \x1a\ufeff" + delimiter).split(delimiter) if delimiter else [""]


def _tagged_line(survey: Survey, setting: str) -> TaggedLine | None:
    tagged = [
        (file, match, cells[1:])
        for file in survey.files
        if (match := _TAGGED.fullmatch((cells := _outer_cells(file, setting))[0]))
    ]
    tags = Counter(match[1] for _, match, _ in tagged)
    tag = next((tag for tag, count in tags.items() if 2 * count > len(survey.files)), None)
    if not tag:
        return None
    marks = sorted({file.source.detected["delimiter"] for file, _, _ in tagged})
    escaped = escaped_delimiters("".join(marks))
    fields = {file.path: [match[2], *rest] for file, match, rest in tagged if match[1] == tag}
    return TaggedLine(setting, tag, escaped if len(marks) == 1 else f"[{escaped}]", fields)


def _is_the_header(file: SurveyedFile, line: TaggedLine) -> bool:
    headers = [column.header.strip() for column in file.source.fields if column.header.strip()]
    return headers == [cell.strip() for cell in _outer_cells(file, line.setting) if cell.strip()]


def _trailer_clues(session: Session, survey: Survey, line: TaggedLine) -> int:
    """Return how many things set the last line apart from the records."""
    files = [file for file in survey.files if file.path in line.fields]
    if all(_is_the_header(file, line) for file in files):
        return 0
    leading = literal(next((file.names[0] for file in files if file.names), ""))
    tagged, others, figures = session.row(rf"""
        SELECT coalesce(sum(n) FILTER (is_tagged), 0), count(*) FILTER (NOT is_tagged),
               count(*) FILTER (regexp_matches(text, '^\d'))
        FROM (SELECT *, regexp_full_match(text, {literal(line.tag)} || '\d*') AS is_tagged
              FROM {VALUES} WHERE name = {leading})""")
    if tagged > len(files):
        return 0
    is_misshapen = not tagged and all(file.malformed for file in files)
    return line.is_usual + (is_misshapen or 0 < others == figures) + (is_misshapen and len(files) > 1)


def _is_control_header(survey: Survey, first: TaggedLine | None, last: TaggedLine | None) -> bool:
    """Whether the first line describes the file, rather than naming its columns or being only a title."""
    if not first:
        return False
    if any(_is_the_header(file, first) for file in survey.files):
        return first.is_usual and not _names_columns(survey, first)
    return first.is_usual or last is not None


def _names_columns(survey: Survey, first: TaggedLine) -> bool:
    """Whether a line with a usual tag is a header all the same, as `HDR,sku,qty` is above `DTL,x,5`."""
    if all(any(map(_FIGURE_OR_STAMP.search, cells)) for cells in first.fields.values()):
        return False
    leading = {row[0] for file in survey.files for row in file.first_rows}
    is_over_tags = all(_RECORD_TAG.fullmatch(cell or "") for cell in leading)
    return first.tag != "HDR" or is_over_tags  # The other tags are likelier names for a column.


def _figures(session: Session, survey: Survey) -> ActualFigures:
    figures: dict[str | None, dict[Path, set[Decimal]]] = {
        None: {file.path: {Decimal(file.rows + file.malformed)} for file in survey.files}
    }
    sums = ", ".join(f"sum(n * {numbers.any_number('text', 'DECIMAL(24,6)', mark)})" for mark in ".,")
    for name, file, *totals in session.rows(
        f"SELECT name, file, {sums} FROM {VALUES} GROUP BY ALL ORDER BY 1"
    ):
        if readings := {total for total in totals if total is not None}:
            figures.setdefault(name, {})[survey.files[file].path] = readings
    return figures


def _readings(text: str) -> set[Decimal]:
    return {number for mark in ".," if (number := numbers.parse(text.strip(), mark)) is not None}
