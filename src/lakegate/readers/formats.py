"""Recognising a file by its content, and opening it with the right reader."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from lakegate.engine import QueryError, Session, cause, ident
from lakegate.errors import LakegateError
from lakegate.project import Limits, ReadOptions
from lakegate.readers.archives import extract_members
from lakegate.readers.compression import unpack
from lakegate.readers.control_lines import (
    describe_control_lines,
    missing_control_lines,
    past_control_lines,
    take_control_lines,
)
from lakegate.readers.delimited import read_delimited
from lakegate.readers.headers import RECORDS_ABOVE, raw_names
from lakegate.readers.json_records import json_format, read_json
from lakegate.readers.parquet import read_parquet_file
from lakegate.readers.pgp import PGP_START
from lakegate.readers.sheets import read_workbook
from lakegate.readers.source import (
    ControlLine,
    Request,
    Source,
    Unreadable,
    first_bytes,
    naming_member,
    scratch_file,
)
from lakegate.readers.text import as_utf8
from lakegate.units import Quoted
from lakegate.units.wording import FileCode, TransferCode

_BINARY = {rb"PAR1[^ -~\t\r\n]": "parquet", rb"PK\x03\x04": "xlsx", rb"\xd0\xcf\x11\xe0": "xls"}
_FOREIGN = {
    rb"%PDF-": FileCode.FILE_IS_PDF,
    rb"(?i)\s*<(!doctype html|html|head|body|table)\b": FileCode.FILE_IS_WEB_PAGE,
    rb"\s*<\?xml": FileCode.FILE_IS_XML,
    rb"(?s).{257}ustar[\0 ]": FileCode.FILE_IS_TAR,
    PGP_START: TransferCode.PGP_NOT_SET,
}
_HEAD_SIZE = 1 << 16
_MACHINE_FAULT = re.compile(
    r"(?i)(could not|cannot|failed to) (write|open|create)|no space|no files found|input/output|temp"
)


def open_sources(session: Session, path: Path, request: Request) -> list[Source]:
    """Open the members of an archive that `read.member` names, or else the file itself."""
    sources = []
    for member, own_request in extract_members(session, path, request):
        assert own_request.growth
        with naming_member(member.name):
            sources.append(replace(open_source(session, member.path, own_request), member=member))
        own_request.growth.next_member()
    return sources or [open_source(session, path, request)]


def open_source(session: Session, path: Path, request: Request) -> Source:
    """Open a file in any format. Raises Unreadable if its bytes cannot be split into records."""
    path, layers = unpack(session, path, request)
    start = first_bytes(path, 512)
    if not start and request.allow_empty:
        return _with_control_lines(_no_records(session, request), missing_control_lines(request))
    if not start:
        raise Unreadable.of(FileCode.FILE_HAS_NO_BYTES)
    for magic, code in _FOREIGN.items():
        if re.match(magic, start):
            raise Unreadable.of(code)
    binary = next((name for magic, name in _BINARY.items() if re.match(magic, start)), None)
    if request.options.format in ("parquet", "xlsx", "xls") and not binary:
        raise Unreadable.of(FileCode.NOT_DECLARED_FORMAT, format=request.options.format)
    with reading():
        if binary == "parquet":
            source = read_parquet_file(session, path, request)
        elif binary:
            source = read_workbook(session, path, request, binary)
        else:
            source = _read_text(session, path, request)
    if binary:
        source = _with_control_lines(source, missing_control_lines(request))
    compression = {"compression": " in ".join(layers[::-1])} if layers else {}
    return replace(source, detected=source.detected | compression, recorded=request.recorded)


def _read_text(session: Session, path: Path, request: Request) -> Source:
    path, encoding, warnings = as_utf8(session, path, request)
    path, control_lines = take_control_lines(session, path, request)
    request = past_control_lines(request, control_lines)
    head = first_bytes(path, _HEAD_SIZE)
    may_be_empty = request.allow_empty or any(line.number for line in control_lines)
    text_format = (
        request.options.format or request.recorded.get("format") or json_format(head, request.expected)
    )
    if may_be_empty and len(head) < _HEAD_SIZE and not head.strip():
        source = _no_records(session, request)
    elif text_format in ("json", "jsonl"):
        source = read_json(session, path, request, text_format)
    else:
        source = read_delimited(session, path, request)
    detected = {"format": None, "encoding": encoding} | ({"encoding_guessed": True} if warnings else {})
    source = replace(source, detected=detected | source.detected, warnings=warnings)
    return _with_control_lines(source, control_lines)


def _no_records(session: Session, request: Request) -> Source:
    """Open a file of no bytes, which is how JSON Lines says that there are no records."""
    with scratch_file(session) as (empty, _):
        pass
    return read_json(session, empty, request, "jsonl")


def _with_control_lines(source: Source, lines: tuple[ControlLine, ...]) -> Source:
    return replace(source, control_lines=lines, detected=source.detected | describe_control_lines(lines))


@contextmanager
def reading() -> Iterator[None]:
    """Blame the file for the engine's failure to read it, unless the machine is at fault."""
    try:
        yield
    except LakegateError as error:
        original = error.__cause__
        is_content = isinstance(original, duckdb.IOException) and not _MACHINE_FAULT.search(str(original))
        if original is None or not (is_content or isinstance(error, QueryError)):
            raise
        detail = re.sub(r"""\s*(?:file )?(["'])[^"']*[0-9a-f-]{36}[^"']*\1""", "", cause(original))[:200]
        raise Unreadable.of(FileCode.FILE_DAMAGED, error=Quoted(detail)) from error


def raw_selects(
    session: Session, path: Path, detected: Mapping[str, Any], taken: Iterable[str] = ()
) -> dict[str | None, str]:
    """Return SELECTs of every record as sent: text under the headers as sent, and `_line`.

    An archive has one for each member, by name; any other file has one under None.
    No header gets a name that is `taken`.
    """
    unlimited = Limits().model_copy(update=dict.fromkeys(Limits.model_fields, sys.maxsize // 8))
    request = Request(ReadOptions(), unlimited, allow_empty=True, recorded=detected)
    members = extract_members(session, path, request)
    if not members:
        return {None: _raw_select(session, path, request, taken)}
    return {member.name: _raw_select(session, member.path, own, taken) for member, own in members}


def _raw_select(session: Session, path: Path, request: Request, taken: Iterable[str]) -> str:
    # The header may have been declared, far down or below broken quotes, so reading starts right at it.
    header_row = None if RECORDS_ABOVE in request.recorded else request.recorded.get("header_row")
    source = open_source(session, path, replace(request, options=ReadOptions(header_row=header_row)))
    names = raw_names([field.header for field in source.fields], taken)
    cells = "".join(
        f"{field.text} AS {ident(name)}, " for field, name in zip(source.fields, names, strict=True)
    )
    return f"SELECT {cells}_line FROM ({source.rows})"
