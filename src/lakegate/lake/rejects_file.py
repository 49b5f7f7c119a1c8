"""The file that `rejects` writes and `amend` reads: CSV or `.xlsx`, a row for each quarantined record."""

import csv
import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from lakegate.engine import Session
from lakegate.errors import UsageError, did_you_mean
from lakegate.lake.resaved import as_typed, guarded
from lakegate.pipeline.mending import Cells, Place
from lakegate.project import Limits, ReadOptions
from lakegate.readers import FAULT, Request, Source, Unreadable, match_key, open_file
from lakegate.storage.files import write_error
from lakegate.units import Reason
from lakegate.units.hidden import HIDDEN
from lakegate.units.wording import Code, FileCode, SheetCode, TextCode

log = logging.getLogger("lakegate")

_OWN_COLUMNS = ("_member", "_sheet", "_line", "_reasons", "_record")
_TOO_LARGE = "A sheet holds 1,048,576 rows, and a cell 32,767 characters. Write these rejects to a .csv file."
_SAVE_AGAIN = "Save it as CSV UTF-8, or as .xlsx."
_UNREADABLE: dict[Code, str] = {
    SheetCode.SHEET_AMBIGUOUS: "several sheets could hold the records. Keep only the mended one.",
    FileCode.ZIP_NOT_ONE_FILE: "the zip does not hold exactly one file. Give the mended file itself.",
    FileCode.FILE_IS_TAR: "it is a tar archive. Give the mended file itself.",
    FileCode.FILE_IS_NOT_TEXT: f"it is neither text nor a workbook. {_SAVE_AGAIN}",
    TextCode.DELIMITER_AMBIGUOUS: f"its delimiter is unclear. {_SAVE_AGAIN}",
    TextCode.ENCODING_UNKNOWN: f"its encoding is not recognised. {_SAVE_AGAIN}",
    TextCode.ENCODING_GARBLED: f"its encoding is not recognised. {_SAVE_AGAIN}",
}
"""In place of the readers' sentences that advise a `read` setting, which a rejects file does not have."""


@dataclass(frozen=True, slots=True)
class Reject:
    place: Place
    cells: Cells
    """By header, as sent."""
    reasons: str = ""
    malformed: str | None = None
    """The whole record, if it could not be split into its cells."""
    blamed: frozenset[str] = frozenset()
    """The cells that its reasons name."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """By header, what an amendment calls each cell."""
    numbers: frozenset[str] = frozenset()
    """In a mended workbook: the cells that hold numbers, not text."""

    @property
    def own_cells(self) -> dict[str, str | None]:
        member, sheet, line = self.place
        return dict(zip(_OWN_COLUMNS, (member, sheet, str(line), self.reasons, self.malformed), strict=True))


def write_rejects(session: Session, path: Path, records: Sequence[Reject]) -> None:
    """Raises UsageError rather than replace anything but an earlier rejects file."""
    writers = {".csv": _write_csv, ".xlsx": _write_workbook}
    if path.suffix.lower() not in writers:
        raise UsageError(f"{path} must end in .csv or .xlsx.")
    if path.exists() and not _is_rejects_file(session, path):
        raise UsageError(f"{path} is not an earlier rejects file, so it is not replaced. Name another file.")
    used = {
        "_line",
        "_reasons",
        *(name for record in records for name, text in record.own_cells.items() if text),
    }
    names = [*dict.fromkeys(name for record in records for name in record.cells)]
    names += [name for name in _OWN_COLUMNS if name in used]
    cells = ({**record.cells, **record.own_cells} for record in records)
    rows = ([row.get(name) or "" for name in names] for row in cells)
    try:
        writers[path.suffix.lower()](path, chain([names], rows))
    except OSError as error:
        raise write_error(str(path), error.strerror or str(error)) from error


def _is_rejects_file(session: Session, path: Path) -> bool:
    try:
        source = _open(session, path, Limits(), list(_OWN_COLUMNS), has_masks=True)
    except UsageError:
        return False
    return {"_line", "_reasons"} <= {sent.header for sent in source.fields}


def _write_csv(path: Path, rows: Iterator[list[str]]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as target:  # Excel knows UTF-8 only by its mark.
        csv.writer(target).writerows(map(guarded, row) for row in rows)


def _write_workbook(path: Path, rows: Iterator[list[str]]) -> None:
    """Every cell is text, and so is whatever is typed into its column."""
    import xlsxwriter

    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        sheet, as_text = book.add_worksheet("rejects"), book.add_format({"num_format": "@"})
        for top, row in enumerate(rows):
            if any(sheet.write_string(top, left, text, as_text) for left, text in enumerate(row) if text):
                raise UsageError(_TOO_LARGE)
            if not top:
                sheet.set_column(0, len(row) - 1, 18, as_text)
        sheet.freeze_panes(1, 0)
    path.write_bytes(saved.getvalue())


def read_rejects(
    session: Session,
    path: Path,
    limits: Limits,
    rejected: Mapping[Place, Reject],
    ref: str,
    has_masks: bool,
) -> list[Reject]:
    """Return the file's records. Raises UsageError unless each is, once, one of the `rejected` of `ref`.

    If the feed `has_masks`, no message quotes a text that could be a cell.
    """
    known = [*dict.fromkeys(name for record in rejected.values() for name in record.cells), *_OWN_COLUMNS]
    source = _open(session, path, limits, known, has_masks)
    for warning in source.warnings:
        _warn(path, source, warning.without_values() if has_masks else warning)
    names = _names(source, known, path, ref, has_masks)
    texts = ", ".join(sent.text for sent in source.fields)
    kinds = ", ".join(sent.kind for sent in source.fields)
    records: dict[Place, Reject] = {}
    for number, fault, row, row_kinds in session.rows(
        f"SELECT _line, {FAULT}, [{texts}], [{kinds}] FROM ({source.rows}) ORDER BY 1"
    ):
        where = f"{path}, line {number}"
        if fault:
            raise UsageError(f"{where}: {fault}. Correct that.")
        cells = {name: text for name, text in zip(names, row, strict=True) if name}
        member, sheet, line, reasons, malformed = (
            as_typed(None, cells.pop(name, None)) for name in _OWN_COLUMNS
        )
        place = Place(member, sheet, int(line) if line and line.strip().isdecimal() else 0)
        if place not in rejected:
            line = HIDDEN if has_masks and line else line
            within = "".join(f" of `{name}`" for name in (sheet, member) if name)
            raise UsageError(
                f"{where}: `_line` {line or '(empty)'}{within} is not quarantined in {ref}. "
                "Take that row out, or start again from `lakegate rejects`."
            )
        if place in records:
            raise UsageError(f"{where}: `_line` {line} is there twice. Keep one row for each record.")
        if foreign := [name for name, text in cells.items() if text and name not in rejected[place].cells]:
            raise UsageError(f"{where}: that record's file has no column `{foreign[0]}`. Empty the cell.")
        if reasons and "_record" not in names:  # Taking the column out is not emptying it.
            malformed = rejected[place].malformed
        numbers = frozenset(
            name for name, kind in zip(names, row_kinds, strict=True) if name and kind == "float"
        )
        records[place] = Reject(place, cells, reasons or "", malformed, numbers=numbers)
    return list(records.values())


def _open(session: Session, path: Path, limits: Limits, known: list[str], has_masks: bool) -> Source:
    request = Request(ReadOptions(totals=False, multiline=True), limits, frozenset(map(match_key, known)))
    try:
        [source] = open_file(session, path, request)
    except Unreadable as error:
        cause = error.reason.without_values() if has_masks else error.reason
        problem = _UNREADABLE.get(cause.code, f"{cause}. {_SAVE_AGAIN}")
        raise UsageError(f"{path} cannot be read: {problem}") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
    return source


def _warn(path: Path, source: Source, warning: Reason) -> None:
    if warning.code is TextCode.ENCODING_GUESSED:
        word = warning.figures["word"]
        log.warning("%s is not UTF-8, so it was read as Windows-1252, which gives `%s`.", path, word)
    elif warning.code is SheetCode.SHEETS_NOT_READ:
        sheet = source.detected["sheet"]
        log.warning("Only the sheet `%s` of %s was read, though another has such columns too.", sheet, path)
    else:
        log.warning("%s: %s.", path, warning)


def _names(source: Source, known: list[str], path: Path, ref: str, has_masks: bool) -> list[str | None]:
    """Return the column that each of the file's fields is; None for a nameless one."""
    spelled = {match_key(name): name for name in reversed(known)}
    spelled |= {spelling: name for name in known for spelling in (name, guarded(name))}
    # With no `_line`, the header may have been deleted, and this be a record.
    may_quote = not has_masks or any(match_key(sent.header) == "line" for sent in source.fields)
    names = []
    for header in (sent.header for sent in source.fields):
        name = spelled.get(header) or spelled.get(match_key(header))
        if may_quote and header.strip() and len(known) > len(_OWN_COLUMNS) and (not name or name in names):
            problem = " twice." if name else f", which {ref} lacks.{did_you_mean(header, known)}"
            raise UsageError(
                f"{path} has the column `{header}`{problem} Keep the header that `rejects` wrote."
            )
        names.append(name)
    if "_line" not in names:
        raise UsageError(f"{path} has no column `_line`. Start from the file that `lakegate rejects` writes.")
    return names
