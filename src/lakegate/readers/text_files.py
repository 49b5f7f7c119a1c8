"""Opening a file of text: decoding it, taking out the lines that are no records, and choosing its reader."""

from dataclasses import replace
from pathlib import Path

from lakegate.engine import Session
from lakegate.readers.control_lines import (
    missing_control_lines,
    past_control_lines,
    take_control_lines,
    with_control_lines,
)
from lakegate.readers.delimited import read_delimited
from lakegate.readers.files import first_bytes, scratch_file
from lakegate.readers.fixed_width import read_fixed_width
from lakegate.readers.json_records import json_format, read_json
from lakegate.readers.line_filter import LineFilter
from lakegate.readers.source import Request, Source
from lakegate.readers.text import as_utf8, is_encoding
from lakegate.readers.unreadable import Unreadable
from lakegate.readers.xml_records import is_xml, read_xml, stated_encoding
from lakegate.units.wording import TextCode

_HEAD_SIZE = 1 << 16


def read_text(session: Session, path: Path, request: Request) -> Source:
    if not path.stat().st_size:
        return with_control_lines(_no_records(session, request), missing_control_lines(request))
    path, encoding, warnings, doubts = as_utf8(session, path, _with_stated_encoding(path, request))
    path, control_lines = take_control_lines(session, path, request)
    request = past_control_lines(request, control_lines)
    head = first_bytes(path, _HEAD_SIZE)
    may_be_empty = request.allow_empty or any(line.number for line in control_lines)
    text_format = request.setting("format") or detect_format(head, request)
    if may_be_empty and len(head) < _HEAD_SIZE and not head.strip():
        source = _no_records(session, request)
    elif text_format in ("json", "jsonl"):
        line_filter = LineFilter(request)
        source = read_json(session, line_filter.copy(session, path), request, text_format)
        source = replace(source, detected=source.detected | line_filter.detected)
    elif text_format == "xml":
        source = read_xml(session, path, request)
    elif text_format == "fixed":
        source = read_fixed_width(session, path, request)
    else:
        source = read_delimited(session, path, request)
    detected = {"format": None, "encoding": encoding} | ({"encoding_guessed": True} if warnings else {})
    source = replace(
        source,
        detected=detected | source.detected,
        warnings=warnings + source.warnings,
        doubts=doubts + source.doubts,
    )
    return with_control_lines(source, control_lines)


def _with_stated_encoding(path: Path, request: Request) -> Request:
    """Return the request with the encoding that an XML file names, unless one is declared or recorded."""
    stated = None if request.setting("encoding") else stated_encoding(first_bytes(path, 256))
    if not stated:
        return request
    if not is_encoding(stated):
        raise Unreadable.of(TextCode.ENCODING_UNKNOWN)
    return replace(request, options=request.options.model_copy(update={"encoding": stated}))


def detect_format(head: bytes, request: Request) -> str | None:
    """Return `xml`, `json` or `jsonl`, or None for delimited text."""
    if is_xml(head):
        return "xml"
    if request.setting("comment"):
        comment = request.setting("comment").encode()
        head = b"\n".join(line for line in head.splitlines() if not line.startswith(comment))
    return json_format(head, request.expected)


def _no_records(session: Session, request: Request) -> Source:
    """Open a file of no bytes, which is how JSON Lines says that there are no records."""
    with scratch_file(session) as (empty, _):
        pass
    return read_json(session, empty, request, "jsonl")
