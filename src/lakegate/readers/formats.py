"""Recognising a file by its content, and opening it with the right reader."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import duckdb

from lakegate.engine import QueryError, Session, cause
from lakegate.errors import LakegateError
from lakegate.readers.archives import extract_members
from lakegate.readers.avro import read_avro
from lakegate.readers.compression import unpack
from lakegate.readers.control_lines import (
    missing_control_lines,
    with_control_lines,
)
from lakegate.readers.files import first_bytes
from lakegate.readers.kept_records import KEPT_SUFFIX, read_records
from lakegate.readers.orc import read_orc
from lakegate.readers.parquet import read_parquet_file
from lakegate.readers.pgp import PGP_START
from lakegate.readers.source import Request, Source
from lakegate.readers.text_files import read_text
from lakegate.readers.unreadable import Unreadable, naming
from lakegate.units import Quoted
from lakegate.units.deliveries import RULES
from lakegate.units.wording import FileCode, TransferCode

Opener = Callable[[Session, Path, Request], list[Source]]

_BINARY = {
    rb"PAR1[^ -~\t\r\n]": "parquet",
    rb"PK\x03\x04": "xlsx",
    rb"\xd0\xcf\x11\xe0": "xls",
    rb"Obj\x01[\0-\x1f]": "avro",
    rb"(?s)ORC.{0,61}[\0\x02-\x08]": "orc",
}
_TABLE_READERS = {"parquet": read_parquet_file, "avro": read_avro, "orc": read_orc}
_FOREIGN = {
    rb"%PDF-": FileCode.FILE_IS_PDF,
    rb"(?i)(\s*<\?xml[^>]*>)?\s*<(!doctype html|html)\b": FileCode.FILE_IS_WEB_PAGE,
    rb"(?i)\s*<(head|body|table)[\s>](?s:.*)<(tr|p|div|h1|title|meta)\b": FileCode.FILE_IS_WEB_PAGE,
    rb"(?s).{257}ustar[\0 ]": FileCode.FILE_IS_TAR,
    PGP_START: TransferCode.PGP_NOT_SET,
}
_MACHINE_FAULT = re.compile(
    r"(?i)(could not|cannot|failed to) (write|open|create)|no space|no files found|input/output|temp"
)


def open_sources(
    session: Session, path: Path, request: Request, opener: Opener | None = None
) -> list[Source]:
    """Open the members of an archive that `read.member` names, or else the file itself.

    Each is opened with `opener`, or with `open_file` if there is none.
    """
    opener = opener or open_file
    if path.suffix == KEPT_SUFFIX:
        return read_records(path, request)
    sources = []
    for member, own_request in extract_members(session, path, request):
        assert own_request.growth
        with naming(member.name):
            sources += [
                replace(source, member=member) for source in opener(session, member.path, own_request)
            ]
        own_request.growth.next_member()
    return sources or opener(session, path, request)


def open_file(session: Session, path: Path, request: Request) -> list[Source]:
    """Open a file in any format: one source, or one for each sheet that `read.sheet` names.

    Raises Unreadable if its bytes cannot be split into records.
    """
    path, layers = unpack(session, path, request)
    compression = {"compression": " in ".join(layers[::-1])} if layers else {}
    with reading():
        sources = _read(session, path, request)
    return [replace(source, detected=source.detected | compression | _edition(source)) for source in sources]


def _edition(source: Source) -> dict[str, int]:
    return {RULES: source.rules} if source.rules > 1 else {}


def _read(session: Session, path: Path, request: Request) -> list[Source]:
    binary = binary_format(first_bytes(path, 512), request)
    if not binary:
        return [replace(read_text(session, path, request), recorded=request.recorded)]
    if reader := _TABLE_READERS.get(binary):
        sources = [replace(reader(session, path, request), recorded=request.recorded)]
    else:
        from lakegate.readers.sheets import read_workbook

        sources = read_workbook(session, path, request, binary)
    return [with_control_lines(source, missing_control_lines(request)) for source in sources]


def binary_format(start: bytes, request: Request) -> str | None:
    """Return the format of a file that starts so, or None for text. Raises Unreadable if it is no table."""
    if not (start or request.allow_empty):
        raise Unreadable.of(FileCode.FILE_HAS_NO_BYTES)
    for magic, code in _FOREIGN.items():
        if re.match(magic, start):
            raise Unreadable.of(code)
    binary = next((name for magic, name in _BINARY.items() if re.match(magic, start)), None)
    if start and request.options.format in _BINARY.values() and not binary:
        raise Unreadable.of(FileCode.NOT_DECLARED_FORMAT, format=request.options.format)
    return binary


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
