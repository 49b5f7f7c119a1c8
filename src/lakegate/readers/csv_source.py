"""The SQL that reads a delimited file, once each of its lines is one sound record or a blank."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lakegate.engine import Session, literal
from lakegate.readers.csv_scan import Scan
from lakegate.readers.files import scratch_file
from lakegate.readers.listed import Listing
from lakegate.readers.source import FAULT, NO_RECORD, PADDING, Field, Shortcuts, Source, fault_literal
from lakegate.readers.text import read_csv, with_lines
from lakegate.units.wording import FileCode

_LARGE_FILE = 8 << 20
"""The engine gives each core a few megabytes at a time, so a smaller file keeps only one busy."""


@dataclass(frozen=True)
class RegularFile:
    scan: Scan
    path: Path
    skip: int = 0
    """How many lines precede the records."""
    listing: Listing | None = None
    """The records that were blanked out of it."""

    def source(self) -> Source:
        scan, dialect = self.scan, self.scan.dialect
        names = [f"_lg_c{index}" for index in range(len(dialect.headers))]
        cells, fault = ", ".join(names), _repeats_header(names, dialect.headers)
        is_filled = (
            f"CASE WHEN {names[0]} BETWEEN '!' AND '~' THEN true "
            f"ELSE trim(concat({cells}), {literal(PADDING)}) <> '' END"
        )
        table = read_csv(self.path, names, dialect.delimiter, scan.longest, self.skip)
        numbered = with_lines(table, scan.first_line)
        rows = f"SELECT _line, {fault} AS {FAULT}, {cells} FROM ({numbered}) WHERE {is_filled}"
        if listed := self._listed_rows(names):
            rows += f" UNION ALL {listed}{' ORDER BY _line' if scan.has_sound_listed else ''}"
        lines = read_csv(self.path, ["_record"], "", scan.longest, self.skip)
        records = self._with_listed_records(with_lines(lines, scan.first_line))
        every_line = f"SELECT if({is_filled}, {fault}, {literal(NO_RECORD)}) AS {FAULT}, {cells} FROM {table}"
        shortcuts = Shortcuts(every_line, scan.first_line, listed, self._records_at)
        return Source(
            tuple(map(Field, dialect.headers, names)),
            rows,
            records,
            {"format": "csv", "delimiter": dialect.delimiter},
            "".join(sorted(scan.padding)),
            shortcuts_by_sql={(rows, records): shortcuts} if self.path.stat().st_size >= _LARGE_FILE else {},
        )

    def _listed_rows(self, names: Sequence[str]) -> str | None:
        if not self.listing:
            return None
        cells = ", ".join(f"nullif(cells[{place}], '') AS {name}" for place, name in enumerate(names, 1))
        return f"SELECT line AS _line, fault AS {FAULT}, {cells} FROM {self.listing.table('fault')}"

    def _with_listed_records(self, records: str) -> str:
        if not self.listing:
            return records
        listed = self.listing.table("record")
        return (
            f"FROM ({records}) WHERE _line NOT IN (SELECT line FROM {listed}) "
            f"UNION ALL SELECT line, record FROM {listed}"
        )

    def _records_at(self, session: Session, lines: Sequence[int]) -> str:
        with scratch_file(session) as scratch:
            found = Listing(*scratch)
            for line, text in self.scan.index.read(self.path, lines):
                found.add(line, [], record=text.decode())
        return self._with_listed_records(
            f"SELECT line AS _line, record AS _record FROM {found.table('record')}"
        )


def _repeats_header(cells: list[str], headers: list[str]) -> str:
    """Return SQL for the fault of a repeated header, which joined files have and text columns accept."""
    same = [f"{cell} = {literal(header)}" for cell, header in zip(cells, headers, strict=True) if header]
    if len(same) < 2:
        return "NULL::VARCHAR"
    if headers[0]:  # Each joined file may bring its byte order mark.
        same[0] = f"ltrim({cells[0]}, chr(65279)) = {literal(headers[0])}"
    # The first cell goes last, so that it is trimmed only in records that match otherwise.
    return (
        f"CASE WHEN {' AND '.join(reversed(same))} THEN {fault_literal(FileCode.RECORD_REPEATS_HEADER)} END"
    )
