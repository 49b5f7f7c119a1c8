"""CSV and its kin.

The engine is only ever given one sound record to a line, so a row's number is its line's. A clean file is
that already. Any other is copied with its odd records blanked out, and those are listed separately.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from lakegate.engine import Session
from lakegate.readers.csv_grammar import count_lines, splitter
from lakegate.readers.csv_scan import Scan
from lakegate.readers.csv_source import RegularFile
from lakegate.readers.dialect import Dialect, detect_dialect, numbered_records, rows_above_header
from lakegate.readers.files import scratch_file
from lakegate.readers.headers import (
    FIELDS,
    RECORDS_ABOVE,
    count_known,
    describe_header,
    extent,
    headerless_names,
    unexpected_header,
)
from lakegate.readers.line_filter import LineFilter
from lakegate.readers.listed import Listing
from lakegate.readers.source import Request, Source, with_sample
from lakegate.readers.text import line_chunks, line_end
from lakegate.readers.totals import mark_totals
from lakegate.units import Reason
from lakegate.units.wording import FileCode

_ANY_DELIMITER = re.compile(r"[,;|\t^~\x01\x1f]")


def read_delimited(session: Session, path: Path, request: Request) -> Source:
    path, filtered = _without_other_lines(session, path, request)
    head = next(line_chunks(path, request), b"")
    dialect = detect_dialect(head, request)
    request.check_width(len(dialect.headers))
    if request.recorded and request.rules > 1:
        dialect = replace(dialect, escape=request.recorded.get("escape", '"'))
    scan, source = _read(session, path, request, head, dialect)
    if (
        scan.misquoted
        and not request.recorded
        and any(b'\\"' in chunk for chunk in line_chunks(path, request))
    ):
        # The first lines need not show how quotes are escaped, so the whole file decides.
        other = replace(dialect, escape="\\" if dialect.escape == '"' else '"')
        readings = [(scan, source), _read(session, path, request, head, other)]
        scan, source = min(readings, key=lambda reading: reading[0].misquoted)
    doubts = (*([scan.doubt] if scan.doubt else []), *_header_doubts(head, dialect, request))
    source = replace(source, detected=source.detected | filtered, doubts=doubts)
    sample = scan.sample()
    return mark_totals(session, with_sample(source, sample), sample, request)


def _without_other_lines(session: Session, path: Path, request: Request) -> tuple[Path, dict[str, Any]]:
    """Return the file as `read.comment` and `read.only` leave it, and their part of `Source.detected`."""
    header_rows = request.header_rows()
    rough = LineFilter(request, header_rows, is_delimited=True)
    if not rough.is_set:
        return path, {}
    if rough.only and not header_rows and headerless_names(request) is None:
        rough.header_rows = _find_header_line(path, request)
    # Where records end depends on the delimiter, which only the lines that are left can tell.
    head = next(line_chunks(rough.copy(session, path), request), b"")
    dialect = detect_dialect(head, request)
    exact = LineFilter(request, rough.header_rows, is_delimited=True)
    return exact.copy(session, path, splitter(dialect.delimiter, dialect.escape)), exact.detected


def _find_header_line(path: Path, request: Request) -> tuple[int, ...]:
    """Return the first line that names most of the declared columns, or the first of all if none is."""
    comment = request.setting("comment")
    with path.open(encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip() and not (comment and line.startswith(comment)):
                cells = (
                    line.split(request.options.delimiter)
                    if request.options.delimiter
                    else _ANY_DELIMITER.split(line)
                )
                if not request.expected or count_known(cells, request.expected) * 2 > len(request.columns):
                    return (number,)
    return ()


def _read(
    session: Session, path: Path, request: Request, head: bytes, dialect: Dialect
) -> tuple[Scan, Source]:
    above = list(rows_above_header(head, dialect))
    layout = _describe(dialect, {line: record.cells for line, _, record in above}, request)
    top = head[: dialect.start]
    scan = Scan(path, dialect, request, line_end(head[: len(top) + 4096]), count_lines(top) + 1, len(top))
    if scan.is_clean(top):
        source = RegularFile(scan, path, skip=scan.first_line - 1).source()
    else:
        with scratch_file(session) as (tidied, target), scratch_file(session) as side:
            listing = Listing(*side)
            for line, text, record in above:
                if line in layout.get(RECORDS_ABOVE, ()):
                    scan.set_aside(listing, line, text, record, Reason.of(FileCode.RECORD_ABOVE_HEADER))
            scan.tidy(target, listing)
        source = RegularFile(scan, tidied, listing=None if listing.is_empty else listing).source()
    return scan, replace(source, detected=source.detected | layout)


def _describe(dialect: Dialect, above: dict[int, list[str]], request: Request) -> dict[str, Any]:
    """Return the part of `Source.detected` that accounts for the header and for quoting."""
    layout: dict[str, Any] = {"header": False, FIELDS: headerless_names(request)}
    if rows := dialect.header_rows:
        layout = describe_header(rows[-1], dialect.headers, above, request, delimiter=dialect.delimiter)
        layout |= {"header_row": list(rows)} if len(rows) > 1 else {}
    if dialect.escape != '"':
        layout["escape"] = dialect.escape
    if (multiline := request.setting("multiline")) is not None:
        layout["multiline"] = multiline
    return layout


def _header_doubts(head: bytes, dialect: Dialect, request: Request) -> tuple[Reason, ...]:
    if dialect.header_rows:
        return ()
    filled = (
        (line, record.cells) for line, _, record in numbered_records(head, dialect) if extent(record.cells)
    )
    return unexpected_header(*next(filled, (0, [])), request)
