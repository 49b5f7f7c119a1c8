"""JSON Lines, and through it every other layout of JSON."""

import re
from pathlib import Path

from lakegate.engine import Session, ident, literal
from lakegate.readers import json_cells
from lakegate.readers.json_documents import find_wrapper, write_lines
from lakegate.readers.source import FAULT, PADDING, Request, Source, scratch_file
from lakegate.readers.text import UNDECODABLE, line_chunks, read_csv
from lakegate.units import new_id

_ARRAY = re.compile(rb'\s*\[\s*(\{\s*["}]|\]\s*\Z|\Z|(null\s*,\s*)+\{|\[\s*[\[{"\d\]])')
_OBJECT = re.compile(rb'\s*\{\s*["}]')
_WHOLE_OBJECT = re.compile(rb'\s*\{\s*(".*)?\}\s*')


def json_format(head: bytes) -> str | None:
    """`jsonl` or `json`, if that is how the text begins."""
    if _ARRAY.match(head):
        return "json"
    lines = [line for line in head.lstrip().split(b"\n", 20)[:20] if line.strip()]
    whole = [bool(_WHOLE_OBJECT.fullmatch(line)) for line in lines]
    if _OBJECT.match(head):
        is_indented = lines[0].rstrip().endswith((b"{", b"[")) or not any(whole)
        return "json" if is_indented and len(lines) > 1 else "jsonl"
    # A damaged first record. A plain word could be the header of a CSV column that holds JSON.
    return "jsonl" if whole[1:2] == [True] and not re.fullmatch(rb"[A-Za-z_][\w ]*\s*", lines[0]) else None


def read_json(session: Session, path: Path, request: Request, layout: str, wrapper: str | None) -> Source:
    detected = {"format": layout}
    if wrapper is None and request.options.format != "jsonl":
        wrapper = find_wrapper(path, request)
    if wrapper:
        detected = {"format": "json", "records": wrapper}
    if detected["format"] == "json":
        with scratch_file(session) as (lines, target):
            write_lines(path, target, request, wrapper)
        path = lines
    path, longest = _plain_lines(session, path, request)
    records = (
        f"SELECT _lg_row AS _line, _record FROM ({read_csv(path, ['_record'], '', longest)}) "
        f"WHERE CASE WHEN starts_with(_record, '{{') THEN true ELSE trim(_record, {literal(PADDING)}) <> '' END"
    )
    keys = _keys(session, records, request)
    table = ident(f"_lg_json_{new_id()}")
    session.rows(f"CREATE TABLE {table} AS {_cells(records, keys)}")
    fields = (json_cells.json_field(key, f"_lg_c{n}", f"_lg_k{n}") for n, key in enumerate(keys))
    return Source(tuple(fields), f"FROM {table}", records, detected)


def _plain_lines(session: Session, path: Path, request: Request) -> tuple[Path, int]:
    """The file with LF line ends, and a bound on the length of its lines."""
    longest, is_plain = 0, True
    for chunk in line_chunks(path, request):
        longest = max(longest, len(chunk))
        is_plain = is_plain and b"\r" not in chunk and UNDECODABLE not in chunk
    if not is_plain:
        with scratch_file(session) as (copy, target):
            for chunk in line_chunks(path, request):
                # The engine would split a line at a NUL. This control character is as invalid in JSON.
                lines = chunk.replace(UNDECODABLE, b"\x1a")
                target.write(lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
        path = copy
    return path, longest


def _keys(session: Session, records: str, request: Request) -> list[str]:
    """Every top-level key, in order of first appearance."""
    deepest = request.limits.json_depth
    may_be_deep = (
        f"CASE WHEN strlen(_record) > {2 * deepest} THEN "
        f"strlen(_record) - strlen(replace(replace(_record, '[', ''), '{{', '')) > {deepest} END"
    )
    layouts = f"""
        SELECT CASE WHEN json_valid(_record) THEN json_keys(_record) END AS keys, min(_line) AS first,
               bool_or({may_be_deep}) AS is_suspect
        FROM ({records}) GROUP BY 1"""
    found = session.rows(f"""
        SELECT key, bool_or(is_suspect), count(*) OVER ()
        FROM (SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS place, * FROM ({layouts}))
        GROUP BY key ORDER BY min((first, place)) LIMIT {request.limits.columns}""")
    request.allow_columns(found[0][2] if found else 0)
    if any(is_suspect for _, is_suspect, _ in found):
        _check_depth(session, f"SELECT _record FROM ({records}) WHERE {may_be_deep}", request)
    return [key for key, _, _ in found]


def _check_depth(session: Session, suspects: str, request: Request) -> None:
    brackets = rf"regexp_replace(_record, '{json_cells.STRING}|[^\[\]{{}}]', '', 'g')"
    places = f"list_transform(string_split({brackets}, ''), lambda sign, p: if(sign IN ('[', '{{'), p, 0))"
    # The nth bracket to open, at place p, has p - n closed ones before it.
    depth = f"list_max(list_transform(list_filter({places}, lambda p: p > 0), lambda p, n: 2 * n - p))"
    if session.rows(f"SELECT 1 FROM ({suspects}) WHERE {depth} > {request.limits.json_depth} LIMIT 1"):
        raise request.over("json_depth", "a record is nested deeper than")


def _cells(records: str, keys: list[str]) -> str:
    judged = f"""
        SELECT _line, _record, CASE
            WHEN NOT json_valid(_record) THEN 'the record is not valid JSON'
            WHEN NOT regexp_matches(_record, '^\\s*\\{{') THEN 'the record is not a JSON object'
            WHEN list_unique(json_keys(_record)) < len(json_keys(_record)) THEN 'the record has a key twice'
        END AS {FAULT} FROM ({records})"""
    if not keys:
        return f"SELECT _line, {FAULT} FROM ({judged})"
    is_object = f"{FAULT} IS NULL OR ends_with({FAULT}, 'twice')"
    documents = f"SELECT *, CASE WHEN {is_object} THEN {json_cells.protected('_record')} END AS document FROM ({judged})"
    paths = f"[{', '.join(json_cells.pointer([key]) for key in keys)}]"
    taken = f"json_extract_string(document, {paths}) AS texts, json_type(document, {paths}) AS types"
    cells = (
        f"{json_cells.cell_text(f'texts[{n + 1}]', f'types[{n + 1}]')} AS _lg_c{n}, "
        f"{json_cells.cell_kind(f'texts[{n + 1}]', f'types[{n + 1}]')} AS _lg_k{n}"
        for n in range(len(keys))
    )
    return (
        f"SELECT _line, {FAULT}, {', '.join(cells)} FROM (SELECT _line, {FAULT}, {taken} FROM ({documents}))"
    )
