"""Reading every row of a feed's files into one table of distinct values."""

from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path

from lakegate.engine import Session, literal
from lakegate.errors import UsageError
from lakegate.infer.layouts import Layout, likely_layout
from lakegate.infer.reading import Reading, Settings
from lakegate.project import Limits, ReadOptions
from lakegate.project.control import Control
from lakegate.readers import (
    FAULT,
    PADDING,
    RECORDS_ABOVE,
    Request,
    Source,
    Unreadable,
    column_names,
    is_figures,
    match_key,
    reading,
    snake_case,
)
from lakegate.readers.names import namesakes, punctuated_key, signs, with_signs_spelled
from lakegate.storage.files import checksum
from lakegate.units import Reason
from lakegate.units.wording import DraftCode, TextCode

VALUES = "_lg_values"
"""`file` (its position), `name`, `text`, `kind` (the format's own type) and `n` (how many rows)."""

_ROWS_SHOWN = 3
_PAIRED = 3
"""A key of two columns is only looked for among this many leading ones."""


@dataclass(frozen=True, slots=True)
class SurveyedFile:
    path: Path
    names: list[str]
    rows: int
    unique_pairs: list[tuple[str, str]]
    """The pairs of leading columns that identify its rows."""
    malformed: int
    """How many of its records cannot be split into its columns."""
    is_ascii: bool
    source: Source
    layout: Layout
    first_rows: list[tuple[str | None, ...]]
    """Of a feed's first file: as they were read, under `names`."""

    @property
    def lines_above_header(self) -> list[int]:
        return list(self.source.detected.get(RECORDS_ABOVE, ()))


@dataclass
class Survey:
    """What a feed's files hold, beside their values in `VALUES`, and the `read` settings that they need."""

    files: list[SurveyedFile] = field(default_factory=list)
    """One for each readable file whose bytes are new, or for each of its sheets."""
    repeats: list[Path] = field(default_factory=list)
    unreadable: dict[Path, Reason] = field(default_factory=dict)
    reading: Reading = field(default_factory=lambda: Reading({}))
    signed: frozenset[str] = frozenset()
    """The match keys that several headers share, which their signs tell apart."""
    exact_headers: dict[str, str] = field(default_factory=dict)
    """By name, the headers that only their punctuation tells from another."""

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def has_semicolons(self) -> bool:
        return any(file.source.detected.get("delimiter") == ";" for file in self.files)

    @property
    def may_have_bare_commas(self) -> bool:
        return any(file.source.may_have_bare_commas for file in self.files)

    @property
    def records(self) -> str | None:
        """The key of the list of records, if every JSON or XML file has it under the same one."""
        lists = {file.source.detected.get("records") for file in self.files if file.source.is_keyed}
        return lists.pop() if len(lists) == 1 else None

    @property
    def encoding_warning(self) -> Reason | None:
        """The warning about the first file whose encoding was guessed."""
        warnings = (warning for file in self.files for warning in file.source.warnings)
        return next((warning for warning in warnings if warning.code is TextCode.ENCODING_GUESSED), None)

    @property
    def encoding(self) -> str | None:
        """The guessed encoding, unless declaring it would misread another of the files."""
        if self.encoding_warning is None:
            return None
        guessed = str(self.encoding_warning.figures["encoding"])
        # A byte order mark overrules the setting, and ASCII reads alike in UTF-8 and a code page.
        unaffected = (guessed, None, "utf-8-sig", "utf-16", "utf-32")
        for file in self.files:
            encoding = file.source.detected.get("encoding")
            if encoding not in unaffected and not (encoding == "utf-8" and file.is_ascii):
                return None
        return guessed

    def read_options(self, decimal: str | None) -> Settings:
        """Return the `read` settings that the files need, with this decimal mark."""
        found = {"encoding": self.encoding, "decimal": decimal, "records": self.records}
        return self.reading.read | {option: value for option, value in found.items() if value}


def headers_of(session: Session, path: Path) -> frozenset[str]:
    """Return the match keys of a file's headers; none if it cannot be read."""
    try:
        with reading():
            layouts = {path: likely_layout(session, path, Request(ReadOptions(), Limits()))}
            source = Reading.of(layouts, None).open(session, path, frozenset())[0]
            return frozenset(match_key(sent.header) for sent in source.fields)
    except (Unreadable, OSError):
        return frozenset()


def survey_files(session: Session, paths: list[Path], control: Control) -> Survey:
    """Read every file of one feed, and fill `VALUES`."""
    blank = _laid_out(session, paths, control)
    survey = _read_all(session, frozenset(), blank)
    plain = (file for file in survey.files if "records" not in file.source.detected)
    columns = frozenset(match_key(name) for file in plain for name in file.names)
    # Other files may show that the list is part of a record.
    chosen = survey.reading.chosen_records
    known = columns if chosen and match_key(chosen) in columns else frozenset()
    signs_by_key: dict[str, set[str]] = {}
    for sent in (sent for file in survey.files for sent in file.source.fields):
        signs_by_key.setdefault(match_key(sent.header), set()).add(signs(sent.header))
    signed = frozenset(key for key, found in signs_by_key.items() if len(found) > 1)
    return _read_all(session, known, replace(blank, signed=signed)) if known or signed else survey


def _laid_out(session: Session, paths: list[Path], control: Control) -> Survey:
    """Return a survey that has no file's values yet, but knows how they are to be read."""
    survey, layouts, digests = Survey(), {}, set()
    request = Request(ReadOptions(), Limits(), control=control)
    for path in paths:
        try:
            digest = checksum(path)
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
        if digest in digests:
            survey.repeats.append(path)
            continue
        digests.add(digest)
        try:
            layouts[path] = likely_layout(session, path, request)
        except Unreadable as error:
            survey.unreadable[path] = error.reason
    return replace(survey, reading=Reading.of(layouts, control))


def _read_all(session: Session, known: frozenset[str], blank: Survey) -> Survey:
    session.rows(
        f"CREATE OR REPLACE TABLE {VALUES} (file INT, name VARCHAR, text VARCHAR, kind VARCHAR, n BIGINT)"
    )
    survey = replace(blank, files=[], unreadable=dict(blank.unreadable), exact_headers={})
    survey.reading = replace(blank.reading, chosen_records=None)
    spellings: dict[str, str] = {}
    for path, layout in survey.reading.layouts.items():
        try:
            with reading():
                for source in survey.reading.open(session, path, known.union(spellings)):
                    names = [spellings.setdefault(match_key(name), name) for name in _names(source, survey)]
                    survey.files.append(_load(session, path, source, layout, len(survey.files), names))
        except Unreadable as error:
            survey.unreadable[path] = error.reason
    return survey


def _names(source: Source, survey: Survey) -> list[str]:
    """Return a name for each field that does not depend on the order of namesakes."""
    sent = [column.header.strip() for column in source.fields]
    if not (sent or "records" in source.detected):
        raise Unreadable.of(DraftCode.FILE_HAS_NO_COLUMNS)
    if is_figures(sent) and not source.is_keyed and not survey.reading.read.get("header_row"):
        raise Unreadable.of(DraftCode.FILE_HAS_NO_HEADER)
    headers = [
        with_signs_spelled(header) if match_key(header) in survey.signed else header for header in sent
    ]
    punctuated = {header for header in namesakes(headers) if punctuated_key(header) != match_key(header)}
    order = sorted(range(len(headers)), key=lambda index: (headers[index] in punctuated) * headers[index])
    ordered = [headers[index] or f"column_{index + 1}" for index in order]
    names = [name for _, name in sorted(zip(order, column_names(ordered), strict=True))]
    for name, header, as_sent in zip(names, headers, sent, strict=True):
        if header in punctuated:
            survey.exact_headers[name] = as_sent
    if source.is_keyed:  # Keys that differ only in case are one column.
        return [
            name if header in punctuated else snake_case(header) or name
            for header, name in zip(headers, names, strict=True)
        ]
    return names


def _load(
    session: Session, path: Path, source: Source, layout: Layout, file: int, names: list[str]
) -> SurveyedFile:
    """Add a file's values to `VALUES`, under these names."""
    if not names:  # A wrapper around no records.
        return SurveyedFile(path, [], 0, [], 0, True, source, layout, [])
    headers = [column.header for column in source.fields]
    sound = f"FROM ({source.rows}) WHERE {FAULT} IS NULL"
    cells = ", ".join(
        f"{{name: {literal(name)}, text: {column.shown or column.text}, kind: {column.kind}}}"
        for name, column in zip(names, source.fields, strict=True)
    )
    session.rows(f"""
        INSERT INTO {VALUES}
        SELECT {file}, name, trim(text, {literal(PADDING)}) AS trimmed, kind, count(*)
        FROM (SELECT unnest([{cells}], recursive := true) {sound})
        WHERE text IS NOT NULL AND (trimmed <> '' OR {source.is_keyed}) GROUP BY ALL""")
    pairs = list(combinations(range(min(len(names), _PAIRED)), 2))
    texts = [(source.fields[left].text, source.fields[right].text) for left, right in pairs]
    counts = (
        f"count(DISTINCT hash({left}, {right})) FILTER ({left} || {right} IS NOT NULL)"
        for left, right in texts
    )
    rows, *distinct = session.row(f"SELECT {', '.join(['count(*)', *counts])} {sound}")
    unique = [
        (names[left], names[right])
        for (left, right), count in zip(pairs, distinct, strict=True)
        if count == rows
    ]
    ascii_by_column = dict(
        session.rows(
            f"SELECT name, bool_and(strlen(text) = length(text)) FROM {VALUES} WHERE file = {file} GROUP BY 1"
        )
    )
    is_ascii = all(ascii_by_column.values()) and "".join(headers).isascii()
    filled, is_by_place = ascii_by_column.keys(), source.detected.get("header") is False
    kept = [
        name
        for name, header in zip(names, headers, strict=True)
        if header.strip() or name in filled or is_by_place
    ]
    (malformed,) = session.row(f"SELECT count({FAULT}) FROM ({source.rows})")
    shown = ", ".join(source.fields[names.index(name)].text for name in dict.fromkeys(kept))
    first_rows = session.rows(f"SELECT {shown} {sound} LIMIT {_ROWS_SHOWN}") if kept and not file else []
    return SurveyedFile(
        path, list(dict.fromkeys(kept)), rows, unique, malformed, is_ascii, source, layout, first_rows
    )
