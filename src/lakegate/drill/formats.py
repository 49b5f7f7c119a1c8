"""Writing a copy in its delivery's own format."""

import io
import json
import zipfile
from pathlib import Path
from shutil import copyfileobj
from typing import IO
from xml.sax.saxutils import escape, quoteattr

from lakegate.drill.copies import Copy, as_json
from lakegate.drill.specimen import LINE, Specimen
from lakegate.drill.targets import NotApplicable
from lakegate.drill.workbooks import write_workbook
from lakegate.engine import Session, ident, literal
from lakegate.readers.archives import extract_members
from lakegate.readers.files import scratch_file
from lakegate.readers.fixed_width import SPANS, Span
from lakegate.readers.numbers import let
from lakegate.readers.source import Request
from lakegate.units import DataFile


def write_copy(session: Session, specimen: Specimen, copy: Copy, request: Request) -> DataFile:
    """Store the copy as a file or, if it is of an archive's member, as a zip with the other members."""
    file = _write_file(session, specimen, copy)
    if not specimen.member:
        return file
    members = extract_members(session, session.storage.fetch(specimen.batch.raw), request)
    with scratch_file(session) as (path, target), zipfile.ZipFile(target, "w") as archive:
        for member, _ in members:
            is_copied = member.name == specimen.member
            archive.write(session.storage.fetch(file) if is_copied else member.path, member.name)
            member.path.unlink()
    session.storage.discard([file])
    return _stored(session, path)


def _write_file(session: Session, specimen: Specimen, copy: Copy) -> DataFile:
    if specimen.is_columnar:
        values = (
            f"{field.native[0] if field.native else field.text} AS {ident(field.header)}"
            for field in copy.fields
        )
        return session.write(f"SELECT {', '.join(values)} FROM {copy.rows} ORDER BY _line", "drill")
    writers = {"csv": _delimited, "json": _json, "jsonl": _json, "fixed": _fixed_width, "xml": _xml}
    with scratch_file(session) as (path, target):
        if writer := writers.get(specimen.format):
            _write_text(target, specimen, *writer(session, specimen, copy))
        else:
            write_workbook(session, target, specimen, copy)
    return _stored(session, path)


def _stored(session: Session, path: Path) -> DataFile:
    with path.open("rb") as written:
        return session.storage.receive(written, "drill")


def _write_text(target: IO[bytes], specimen: Specimen, head: str, body: Path, tail: str) -> None:
    encoding = specimen.detected["encoding"]
    with (
        io.TextIOWrapper(target, encoding, errors="replace", newline="") as text,
        body.open(encoding="utf-8", newline="") as records,
    ):
        text.write(head)
        copyfileobj(records, text)
        text.write(tail)


def _delimited(session: Session, specimen: Specimen, copy: Copy) -> tuple[str, Path, str]:
    delimiter = literal(specimen.detected["delimiter"])

    def line(cells: list[str]) -> str:
        needs_quotes = f"""contains(cell, {delimiter}) OR regexp_matches(cell, '["\\r\\n]')"""
        quoted = f"""if({needs_quotes}, '"' || replace(cell, '"', '""') || '"', coalesce(cell, ''))"""
        return f"array_to_string(list_transform([{', '.join(cells)}], lambda cell: {quoted}), {delimiter})"

    (header,) = session.row(f"SELECT {line([literal(field.header) for field in copy.fields])}")
    record = line([field.text for field in copy.fields])
    body = copy.records(session, record, f"record || {literal(specimen.line_end)}")
    # Of a header of several rows, the last takes all the names.
    rows, empty = specimen.header_rows, specimen.detected["delimiter"] * (len(copy.fields) - 1)
    lines = [*[empty] * (rows[-1] - rows[0]), header] if rows else []
    return specimen.preamble + "".join(line + specimen.line_end for line in lines), body, specimen.trailer


def _json_record(copy: Copy) -> str:
    members = (
        f"{literal(json.dumps(field.header) + ': ')} || {as_json(field.text, field.kind)}"
        for field in copy.fields
    )
    return f"'{{' || concat_ws(', ', {', '.join(members)}) || '}}'"


def _json(session: Session, specimen: Specimen, copy: Copy) -> tuple[str, Path, str]:
    record, end = _json_record(copy), literal(specimen.line_end)
    if specimen.format == "jsonl":
        return specimen.preamble, copy.records(session, record, f"record || {end}"), specimen.trailer
    body = copy.records(session, record, f"if(number > 1, ',', '') || {end} || record")
    wrapper = specimen.detected.get("records")
    return (f"{{{json.dumps(wrapper)}: [", body, "]}") if wrapper else ("[", body, "]")


def _fixed_width(session: Session, specimen: Specimen, copy: Copy) -> tuple[str, Path, str]:
    """Write each field's value over its characters, and leave the rest of the line as it was sent."""
    spans = [Span.parse(at) for at in specimen.detected[SPANS].values()]
    record = f"rpad({LINE}, greatest(length({LINE}), {max(span.last for span in spans)})::INT, ' ')"
    for span, field in zip(spans, copy.fields, strict=True):
        text, width = f"coalesce({field.text}, '')", span.last - span.first + 1
        if session.rows(f"FROM {copy.rows} WHERE length({text}) > {width} LIMIT 1"):
            raise NotApplicable(f"the values would not fit the {width} characters of {field.header}")
        written = f"concat(left(line, {span.first - 1}), lpad({text}, {width}, ' '), line[{span.last + 1}:])"
        is_same = f"{field.text} IS NOT DISTINCT FROM {span.sql(LINE)}"
        record = let("line", record, f"if({is_same}, line, {written})")
    body = copy.records(session, record, f"record || {literal(specimen.line_end)}")
    return specimen.preamble, body, specimen.trailer


def _xml(session: Session, specimen: Specimen, copy: Copy) -> tuple[str, Path, str]:
    """Attributes become children, which are read alike."""
    *ancestors, name = f"records.{specimen.detected['records']}".split(".")
    lines = copy.records(session, _json_record(copy), "record || chr(10)")
    with scratch_file(session) as (body, target), lines.open(encoding="utf-8") as records:
        for record in records:
            members = json.loads(record, parse_int=str, parse_float=str)
            target.write(_element(name, members).encode() + b"\n")
    head = "".join(f"<{ancestor}>" for ancestor in ancestors)
    declaration = f'<?xml version="1.0" encoding="{specimen.detected["encoding"]}"?>'
    return declaration + head, body, "".join(f"</{ancestor}>" for ancestor in reversed(ancestors))


def _element(name: str, value: object) -> str:
    if isinstance(value, list):
        return "".join(_element(name, item) for item in value)
    members = value if isinstance(value, dict) else {"#text": value}
    attributes = "".join(
        f" {key[1:]}={quoteattr(str(text or ''))}" for key, text in members.items() if key[0] == "@"
    )
    children = "".join(_element(key, inner) for key, inner in members.items() if key[0] not in "@#")
    return f"<{name}{attributes}>{escape(str(members.get('#text') or ''))}{children}</{name}>"
