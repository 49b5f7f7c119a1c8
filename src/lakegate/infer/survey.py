"""Reading every row of a feed's files into one table of distinct values."""

from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from lakegate.engine import Session, literal
from lakegate.errors import UsageError
from lakegate.project import Limits, ReadOptions
from lakegate.readers import (
    FAULT,
    PADDING,
    Request,
    SeveralSheets,
    Source,
    Unreadable,
    column_names,
    is_figures,
    match_key,
    open_source,
    reading,
    snake_case,
)
from lakegate.storage.files import checksum

VALUES = "_lg_values"
"""`file` (its position), `name`, `text`, `kind` (the format's own type) and `n` (how many rows)."""

_PAIRED = 3
"""A key of two columns is only looked for among this many leading ones."""


@dataclass(frozen=True, slots=True)
class Surveyed:
    names: list[str]
    rows: int
    unique_pairs: list[tuple[str, str]]


@dataclass
class Survey:
    files: list[Surveyed] = field(default_factory=list)
    """One for each readable file whose bytes are new."""
    repeats: list[Path] = field(default_factory=list)
    unreadable: dict[Path, str] = field(default_factory=dict)
    malformed: dict[Path, int] = field(default_factory=dict)
    """How many records of a file cannot be split into its columns."""
    sheet: str | None = None
    has_semicolons: bool = False

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)


def survey(session: Session, paths: list[Path]) -> Survey:
    session.rows(f"CREATE TABLE {VALUES} (file INT, name VARCHAR, text VARCHAR, kind VARCHAR, n BIGINT)")
    found = Survey()
    seen: set[str] = set()
    spellings: dict[str, str] = {}
    for path in paths:
        try:
            digest = checksum(path)
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
        if digest in seen:
            found.repeats.append(path)
            continue
        seen.add(digest)
        try:
            with reading():
                source = _open(session, path, found, frozenset(spellings))
                found.files.append(_load(session, source, len(found.files), spellings))
                if malformed := session.row(f"SELECT count({FAULT}) FROM ({source.rows})")[0]:
                    found.malformed[path] = malformed
        except Unreadable as error:
            found.unreadable[path] = str(error)
    return found


def _open(session: Session, path: Path, found: Survey, known: frozenset[str]) -> Source:
    try:
        source = open_source(session, path, Request(ReadOptions(sheet=found.sheet), Limits(), known))
    except SeveralSheets as error:
        found.sheet = error.sheets[0]
        return _open(session, path, found, known)
    found.has_semicolons |= source.detected.get("delimiter") == ";"
    return source


def _load(session: Session, source: Source, file: int, spellings: dict[str, str]) -> Surveyed:
    headers = [each.header for each in source.fields]
    names = column_names(headers)
    if source.is_keyed:  # Keys that differ only in case are one column.
        names = [snake_case(header) or name for header, name in zip(headers, names, strict=True)]
    if not names:
        raise Unreadable("it has no columns")
    if is_figures(headers) and not source.is_keyed:
        raise Unreadable("its first row looks like a record, not a header. Ask for a header")
    names = [spellings.setdefault(match_key(name), name) for name in names]
    sound = f"FROM ({source.rows}) WHERE {FAULT} IS NULL"
    cells = ", ".join(
        f"{{name: {literal(name)}, text: {each.shown or each.text}, kind: {each.kind}}}"
        for name, each in zip(names, source.fields, strict=True)
    )
    session.rows(f"""
        INSERT INTO {VALUES}
        SELECT {file}, name, trim(text, {literal(PADDING)}) AS trimmed, kind, count(*)
        FROM (SELECT unnest([{cells}], recursive := true) {sound})
        WHERE text IS NOT NULL AND (trimmed <> '' OR {source.is_keyed}) GROUP BY ALL""")
    pairs = list(combinations(list(zip(names, source.fields, strict=True))[:_PAIRED], 2))
    counts = (
        f"count(DISTINCT hash({a.text}, {b.text})) FILTER ({a.text} || {b.text} IS NOT NULL)"
        for (_, a), (_, b) in pairs
    )
    rows, *distinct = session.row(f"SELECT {', '.join(['count(*)', *counts])} {sound}")
    unique = [(a, b) for ((a, _), (b, _)), count in zip(pairs, distinct, strict=True) if count == rows]
    filled = {name for (name,) in session.rows(f"SELECT DISTINCT name FROM {VALUES} WHERE file = {file}")}
    kept = [name for name, header in zip(names, headers, strict=True) if header.strip() or name in filled]
    return Surveyed(list(dict.fromkeys(kept)), rows, unique)
