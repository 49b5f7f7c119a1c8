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
from lakegate.readers.json_records import json_format, read_json
from lakegate.readers.source import Request, Source, first_bytes, scratch_file
from lakegate.readers.text import as_utf8

_HEAD_SIZE = 1 << 16


def read_text(session: Session, path: Path, request: Request) -> Source:
    if not path.stat().st_size:
        return with_control_lines(_no_records(session, request), missing_control_lines(request))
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
    return with_control_lines(source, control_lines)


def _no_records(session: Session, request: Request) -> Source:
    """Open a file of no bytes, which is how JSON Lines says that there are no records."""
    with scratch_file(session) as (empty, _):
        pass
    return read_json(session, empty, request, "jsonl")
