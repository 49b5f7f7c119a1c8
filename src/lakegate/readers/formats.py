"""Recognising a file by its content, and opening it with the right reader."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from lakegate.engine import QueryError, Session, cause, ident
from lakegate.errors import LakegateError
from lakegate.project import Limits, ReadOptions
from lakegate.readers.compression import first_bytes, unpack
from lakegate.readers.delimited import read_delimited
from lakegate.readers.headers import raw_names
from lakegate.readers.json_records import json_format, read_json
from lakegate.readers.parquet import read_parquet_file
from lakegate.readers.sheets import read_workbook
from lakegate.readers.source import Request, Source, Unreadable
from lakegate.readers.text import as_utf8

_BINARY = {rb"PAR1[^ -~\t\r\n]": "parquet", rb"PK\x03\x04": "xlsx", rb"\xd0\xcf\x11\xe0": "xls"}
_FOREIGN = {
    rb"%PDF-": "a PDF",
    rb"(?i)\s*<(!doctype html|html|head|body|table)\b": "a web page",
    rb"\s*<\?xml": "XML",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
}
_MACHINE_FAULT = re.compile(
    r"(?i)(could not|cannot|failed to) (write|open|create)|no space|no files found|input/output|temp"
)


def open_source(session: Session, path: Path, request: Request, wrapper: str | None = None) -> Source:
    """Raises `Unreadable` if the bytes cannot be split into records.

    `wrapper` is the key of a JSON object that holds the records: empty if there is none, None if unknown.
    """
    path, layers = unpack(session, path, request)
    start = first_bytes(path, 512)
    if not start and request.allow_empty:  # This is how JSON Lines says "no records".
        return read_json(session, path, request, "jsonl", "")
    if not start:
        raise Unreadable("it is empty (0 bytes). Ask for it to be sent again")
    for magic, what in _FOREIGN.items():
        if re.match(magic, start):
            raise Unreadable(f"it is {what}, not a table. Ask for CSV, JSON, Parquet or Excel")
    binary = next((name for magic, name in _BINARY.items() if re.match(magic, start)), None)
    if request.options.format in ("parquet", "xlsx", "xls") and not binary:
        raise Unreadable(f"it is not {request.options.format}. Correct `read.format`, or remove it")
    with reading():
        if binary == "parquet":
            source = read_parquet_file(session, path, request)
        elif binary:
            source = read_workbook(session, path, request, binary)
        else:
            source = _read_text(session, path, request, wrapper)
    return replace(
        source, detected=source.detected | ({"compression": " in ".join(layers[::-1])} if layers else {})
    )


def _read_text(session: Session, path: Path, request: Request, wrapper: str | None) -> Source:
    path, encoding = as_utf8(session, path, request)
    layout = request.options.format or json_format(first_bytes(path, 1 << 16), request.expected)
    if layout in ("json", "jsonl"):
        source = read_json(session, path, request, layout, wrapper)
    else:
        source = read_delimited(session, path, request)
    return replace(source, detected={"format": None, "encoding": encoding} | source.detected)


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
        raise Unreadable(f"it is damaged or cut short ({detail}). Ask for it to be sent again") from error


def raw_select(session: Session, path: Path, detected: Mapping[str, Any]) -> str:
    """A SELECT of every record as sent: text under the headers as sent, and `_line`."""
    options = ReadOptions.model_construct(
        **{k: v for k, v in detected.items() if k in ReadOptions.model_fields}
    )
    unlimited = Limits().model_copy(update=dict.fromkeys(Limits.model_fields, sys.maxsize // 8))
    request = Request(options, unlimited, allow_empty=True)
    source = open_source(session, path, request, detected.get("records", ""))
    names = raw_names([field.header for field in source.fields])
    cells = "".join(
        f"{field.text} AS {ident(name)}, " for field, name in zip(source.fields, names, strict=True)
    )
    return f"SELECT {cells}_line FROM ({source.rows})"
