"""JSON Lines, and through it every other layout of JSON."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lakegate.engine import Session, ident, literal
from lakegate.readers import json_cells
from lakegate.readers.files import scratch_file
from lakegate.readers.json_documents import find_wrapper, write_lines
from lakegate.readers.names import match_key
from lakegate.readers.source import FAULT, PADDING, Request, Source, fault_literal
from lakegate.readers.text import plain_lines, read_csv, with_lines
from lakegate.readers.unreadable import Unreadable
from lakegate.units import new_id
from lakegate.units.wording import FileCode

_ARRAY = re.compile(
    rb'\s*\[\s*(\{\s*["}]|\]\s*\Z|\Z|((null|true|false|[-\d.]+|"[^"]*")\s*,\s*)+\{|\[\s*[\[{"\d\]])'
)
_OBJECT = re.compile(rb'\s*\{\s*["}]')
_WHOLE_OBJECT = re.compile(rb'\s*\{\s*(".*)?\}\s*')
_FAULTS = rf"""CASE
    WHEN NOT json_valid(_record) THEN {fault_literal(FileCode.RECORD_NOT_JSON)}
    WHEN NOT regexp_matches(_record, '^\s*\{{') THEN {fault_literal(FileCode.RECORD_NOT_OBJECT)}
    WHEN list_unique(json_keys(_record)) < len(json_keys(_record))
        THEN {fault_literal(FileCode.RECORD_REPEATS_KEY)} END"""


@dataclass(frozen=True, slots=True)
class _Shape:
    """What a first pass finds, so that the second pays only for what the file needs."""

    keys: list[str]
    """Every top-level key, in order of first appearance."""
    has_faults: bool
    is_fragile: bool
    """Some number would change on its way through a double."""


def json_format(head: bytes, expected: frozenset[str]) -> str | None:
    """Return `jsonl` or `json`, if that is how the text begins."""
    if _ARRAY.match(head):
        return "json"
    lines = [line for line in head.lstrip().split(b"\n", 20)[:20] if line.strip()]
    is_object = [bool(_WHOLE_OBJECT.fullmatch(line)) for line in lines]
    if _OBJECT.match(head):
        is_indented = lines[0].rstrip().endswith((b"{", b"[")) or not any(is_object)
        is_first_cut = len(lines) > 2 and all(is_object[1:])
        return "json" if is_indented and len(lines) > 1 and not is_first_cut else "jsonl"
    if is_object[1:2] != [True]:
        return None
    # A damaged first record. A plain word could be the header of a CSV column that holds JSON.
    word = re.fullmatch(rb"[A-Za-z_][\w ]*\s*", lines[0])
    return None if word and (not expected or match_key(word[0].decode()) in expected) else "jsonl"


def read_json(session: Session, path: Path, request: Request, layout: str) -> Source:
    """Open UTF-8 text whose `layout` is `json` or `jsonl`."""
    list_path = _list_path(path, request)
    detected = {"format": "json", "records": list_path} if list_path else {"format": layout}
    if detected["format"] == "json":
        with scratch_file(session) as (lines, target):
            write_lines(path, target, request, list_path)
        path = lines
    return read_json_lines(session, path, request, detected)


def read_json_lines(session: Session, path: Path, request: Request, detected: dict[str, Any]) -> Source:
    path, longest = plain_lines(session, path, request)
    is_filled = f"trim(_record, {literal(PADDING)}) <> ''"
    records = (
        f"FROM ({with_lines(read_csv(path, ['_record'], '', longest))}) "
        f"WHERE CASE WHEN starts_with(_record, '{{') THEN true ELSE {is_filled} END"
    )
    shape = _shape(session, records, request)
    table = ident(f"_lg_json_{new_id()}")
    session.rows(f"CREATE TABLE {table} AS {_cells(records, shape)}")
    fields = (
        json_cells.json_field(key, f"_lg_c{index}", f"_lg_k{index}") for index, key in enumerate(shape.keys)
    )
    return Source(tuple(fields), f"FROM {table}", records, detected)


def _list_path(path: Path, request: Request) -> str | None:
    """Return the dotted path of the list that holds the records, or None if there is no wrapper."""
    if request.options.records or request.options.format == "jsonl":
        return request.options.records
    if request.recorded.get("format") in ("json", "jsonl"):
        return request.recorded.get("records")
    return find_wrapper(path, request)


def _shape(session: Session, records: str, request: Request) -> _Shape:
    deepest = request.limits.json_depth
    may_be_deep = (
        f"CASE WHEN strlen(_record) > {2 * deepest} THEN "
        f"strlen(_record) - strlen(replace(replace(_record, '[', ''), '{{', '')) > {deepest} END"
    )
    key_facts = session.rows(f"""
        WITH layouts AS (
            SELECT CASE WHEN json_valid(_record) THEN json_keys(_record) END AS keys, min(_line) AS first,
                   bool_or({may_be_deep}) AS is_deep,
                   bool_or({json_cells.is_fragile("_record")}) AS is_fragile
            FROM ({records}) GROUP BY 1)
        SELECT key, bool_or(is_deep), bool_or(is_fragile), bool_or(list_unique(keys) < len(keys)),
               count(*) OVER ()
        FROM (SELECT unnest(if(len(keys) > 0, keys, [NULL])) AS key, generate_subscripts(keys, 1) AS place, *
              FROM layouts)
        GROUP BY key ORDER BY min((first, place)) LIMIT {request.limits.columns + 1}""")
    if not key_facts:
        return _Shape([], False, False)
    names, is_deep, is_fragile, has_repeats, counts = zip(*key_facts, strict=True)
    request.check_width(counts[0] - (None in names))
    if any(is_deep):
        _check_depth(session, f"SELECT _record FROM ({records}) WHERE {may_be_deep}", request)
    return _Shape(
        [key for key in names if key is not None], None in names or any(has_repeats), any(is_fragile)
    )


def _check_depth(session: Session, suspects: str, request: Request) -> None:
    brackets = rf"regexp_replace(_record, '{json_cells.STRING}|[^\[\]{{}}]', '', 'g')"
    places = f"list_transform(string_split({brackets}, ''), lambda sign, p: if(sign IN ('[', '{{'), p, 0))"
    # The nth bracket to open, at place p, has p - n closed ones before it.
    depth = f"list_max(list_transform(list_filter({places}, lambda p: p > 0), lambda p, n: 2 * n - p))"
    if session.rows(f"SELECT 1 FROM ({suspects}) WHERE {depth} > {request.limits.json_depth} LIMIT 1"):
        raise Unreadable.of(FileCode.JSON_TOO_DEEP, limit=request.limits.json_depth)


def _cells(records: str, shape: _Shape) -> str:
    fault, document = "NULL::VARCHAR", "_record"
    if shape.is_fragile:
        document = json_cells.protected(document)
    if shape.has_faults:
        fault, document = _FAULTS, f"CASE WHEN json_valid(_record) THEN {document} END"
    rows = f"SELECT _line, {fault} AS {FAULT}, {document} AS document FROM ({records})"
    if not shape.keys:
        return rows
    paths = f"[{', '.join(json_cells.pointer([key]) for key in shape.keys)}]"
    taken = f"json_extract_string(document, {paths}) AS texts, json_type(document, {paths}) AS types"
    cells = []
    for index in range(len(shape.keys)):
        text, kind = json_cells.cell(f"texts[{index + 1}]", f"types[{index + 1}]", shape.is_fragile)
        cells.append(f"{text} AS _lg_c{index}, {kind} AS _lg_k{index}")
    return f"SELECT _line, {FAULT}, {', '.join(cells)} FROM (SELECT _line, {FAULT}, {taken} FROM ({rows}))"
