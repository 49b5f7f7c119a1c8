"""Reading every row of a feed's files into one table of distinct values."""

from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from lakegate.engine import Session, literal
from lakegate.errors import UsageError
from lakegate.infer.wrappers import likely_list
from lakegate.project import Limits, ReadOptions
from lakegate.project.control import Control
from lakegate.readers import (
    FAULT,
    PADDING,
    RECORDS_ABOVE,
    AmbiguousJson,
    Request,
    SeveralSheets,
    Source,
    Unreadable,
    column_names,
    is_figures,
    match_key,
    open_file,
    reading,
    snake_case,
)
from lakegate.storage.files import checksum
from lakegate.units import Reason
from lakegate.units.wording import DraftCode, TextCode

VALUES = "_lg_values"
"""`file` (its position), `name`, `text`, `kind` (the format's own type) and `n` (how many rows)."""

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

    @property
    def lines_above_header(self) -> list[int]:
        return list(self.source.detected.get(RECORDS_ABOVE, ()))


@dataclass
class Survey:
    """What a feed's files hold, beside their values in `VALUES`, and the `read` settings that they need."""

    files: list[SurveyedFile] = field(default_factory=list)
    """One for each readable file whose bytes are new."""
    repeats: list[Path] = field(default_factory=list)
    unreadable: dict[Path, Reason] = field(default_factory=dict)
    delimiter: str | None = None
    """One that would not be detected."""
    control: Control | None = None
    sheet: str | None = None
    chosen_list: str | None = None
    """The JSON list that was taken for the records, where a file left that open."""

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def has_semicolons(self) -> bool:
        return any(file.source.detected.get("delimiter") == ";" for file in self.files)

    @property
    def records(self) -> str | None:
        """The key of the list of records, if every JSON file has it under the same one."""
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

    def read_options(self, decimal: str | None) -> dict[str, str | int]:
        """Return the `read` settings that the files need, with this decimal mark."""
        read = {"delimiter": self.delimiter, "encoding": self.encoding, "decimal": decimal}
        read |= {"sheet": self.sheet, "records": self.records}
        return {option: value for option, value in read.items() if value}


def headers_of(session: Session, path: Path) -> frozenset[str]:
    """Return the match keys of a file's headers; none if it cannot be read."""
    try:
        with reading():
            return frozenset(
                match_key(sent.header) for sent in _open(session, path, Survey(), frozenset()).fields
            )
    except (Unreadable, OSError):
        return frozenset()


def survey_files(session: Session, paths: list[Path], delimiter: str | None, control: Control) -> Survey:
    """Read every file of one feed, and fill `VALUES`."""
    survey = _read_all(session, paths, frozenset(), Survey(delimiter=delimiter, control=control))
    plain = (file for file in survey.files if "records" not in file.source.detected)
    columns = frozenset(match_key(name) for file in plain for name in file.names)
    if survey.chosen_list and match_key(survey.chosen_list) in columns:
        # Other files show that the list is part of a record.
        return _read_all(session, paths, columns, Survey(delimiter=delimiter, control=control))
    return survey


def _read_all(session: Session, paths: list[Path], known: frozenset[str], survey: Survey) -> Survey:
    session.rows(
        f"CREATE OR REPLACE TABLE {VALUES} (file INT, name VARCHAR, text VARCHAR, kind VARCHAR, n BIGINT)"
    )
    digests: set[str] = set()
    spellings: dict[str, str] = {}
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
            with reading():
                source = _open(session, path, survey, known.union(spellings))
                survey.files.append(_load(session, path, source, len(survey.files), spellings))
        except Unreadable as error:
            survey.unreadable[path] = error.reason
    return survey


def _open(
    session: Session, path: Path, survey: Survey, known: frozenset[str], records: str | None = None
) -> Source:
    """Open a file, choosing for it wherever a run would hold it and name a setting."""
    options = ReadOptions(delimiter=survey.delimiter, sheet=survey.sheet, records=records)
    try:
        return open_file(session, path, Request(options, Limits(), known, control=survey.control))[0]
    except SeveralSheets as error:
        survey.sheet = error.sheets[0]
        return _open(session, path, survey, known)
    except AmbiguousJson as error:
        chosen = survey.records if survey.records in error.lists else likely_list(error.lists, error.keys)
        if chosen:
            survey.chosen_list = chosen
            return _open(session, path, survey, known, chosen)
        return open_file(session, path, Request(options, Limits(), frozenset(map(match_key, error.keys))))[0]


def _load(session: Session, path: Path, source: Source, file: int, spellings: dict[str, str]) -> SurveyedFile:
    """Add a file's values to `VALUES`, under the first spelling of each column's name."""
    headers = [column.header for column in source.fields]
    names = column_names(headers)
    if source.is_keyed:  # Keys that differ only in case are one column.
        names = [snake_case(header) or name for header, name in zip(headers, names, strict=True)]
    if not names and "records" in source.detected:  # A wrapper around no records.
        return SurveyedFile(path, [], 0, [], 0, True, source)
    if not names:
        raise Unreadable.of(DraftCode.FILE_HAS_NO_COLUMNS)
    if is_figures(headers) and not source.is_keyed:
        raise Unreadable.of(DraftCode.FILE_HAS_NO_HEADER)
    names = [spellings.setdefault(match_key(name), name) for name in names]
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
    filled = ascii_by_column.keys()
    kept = [name for name, header in zip(names, headers, strict=True) if header.strip() or name in filled]
    (malformed,) = session.row(f"SELECT count({FAULT}) FROM ({source.rows})")
    return SurveyedFile(path, list(dict.fromkeys(kept)), rows, unique, malformed, is_ascii, source)
