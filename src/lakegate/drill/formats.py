"""Writing a copy in its delivery's own format."""

import io
import json
import zipfile
from html import escape
from pathlib import Path
from shutil import copyfileobj
from typing import IO

from lakegate.drill.copies import Copy, as_json
from lakegate.drill.specimen import MALFORMED, Specimen
from lakegate.engine import Session, ident, literal
from lakegate.project import ReadOptions
from lakegate.readers.archives import extract_members
from lakegate.readers.source import Request, scratch_file
from lakegate.units import DataFile

_OFFICE = "http://schemas.openxmlformats.org"
_SHEETS = f'xmlns="{_OFFICE}/spreadsheetml/2006/main"'
_LINKS = f"{_OFFICE}/officeDocument/2006/relationships"


def write_copy(session: Session, specimen: Specimen, copy: Copy, request: Request) -> DataFile:
    """Store the copy as a file or, if it is of an archive's member, as a zip with the other members."""
    file = _write_file(session, specimen, copy, request.options)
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


def _write_file(session: Session, specimen: Specimen, copy: Copy, options: ReadOptions) -> DataFile:
    if specimen.format == "parquet":
        values = (f"{field.native[0]} AS {ident(field.header)}" for field in copy.fields if field.native)
        return session.write(f"SELECT {', '.join(values)} FROM {copy.rows} ORDER BY _line", "drill")
    with scratch_file(session) as (path, target):
        if specimen.format == "csv":
            _write_text(target, specimen, *_delimited(session, specimen, copy))
        elif specimen.format in ("json", "jsonl"):
            _write_text(target, specimen, *_json(session, specimen, copy))
        else:
            _write_workbook(session, target, specimen, copy, str(options.sheet or specimen.detected["sheet"]))
    return _stored(session, path)


def _stored(session: Session, path: Path) -> DataFile:
    with path.open("rb") as written:
        return session.storage.receive(written, "drill")


def _records(session: Session, copy: Copy, record: str, framed: str) -> Path:
    """A file of each row's `record`, set in `framed`: SQL over `record` and its `number`, from 1."""
    path = session.scratch_path()
    records = f"""
        SELECT coalesce({MALFORMED}, {record}) AS record, row_number() OVER (ORDER BY _line) AS number
        FROM {copy.rows}"""
    text = f"SELECT encode({framed}) FROM ({records}) ORDER BY number"
    session.rows(f"COPY ({text}) TO {literal(str(path))} (FORMAT blob)")
    return path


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
    body = _records(session, copy, record, f"record || {literal(specimen.line_end)}")
    return specimen.preamble + header + specimen.line_end, body, specimen.trailer


def _json(session: Session, specimen: Specimen, copy: Copy) -> tuple[str, Path, str]:
    members = (
        f"{literal(json.dumps(field.header) + ': ')} || {as_json(field.text, field.kind)}"
        for field in copy.fields
    )
    record, end = f"'{{' || concat_ws(', ', {', '.join(members)}) || '}}'", literal(specimen.line_end)
    if specimen.format == "jsonl":
        return specimen.preamble, _records(session, copy, record, f"record || {end}"), specimen.trailer
    body = _records(session, copy, record, f"if(number > 1, ',', '') || {end} || record")
    wrapper = specimen.detected.get("records")
    return (f"{{{json.dumps(wrapper)}: [", body, "]}") if wrapper else ("[", body, "]")


def _write_workbook(session: Session, target: IO[bytes], specimen: Specimen, copy: Copy, sheet: str) -> None:
    """An `.xls` becomes an `.xlsx`, whose cells have the same types."""
    top = specimen.detected["header_row"]
    titles = ", ".join(_sheet_cell(literal(field.header), "'text'") for field in copy.fields)
    (header,) = session.row(f"SELECT concat({titles})")
    record = f"concat({', '.join(_sheet_cell(field.text, field.kind) for field in copy.fields)})"
    body = _records(session, copy, record, f"""concat('<row r="', number + {top}, '">', record, '</row>')""")
    with zipfile.ZipFile(target, "w") as book, body.open("rb") as rows:
        book.writestr("_rels/.rels", _link("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", _link("worksheet", "worksheets/sheet1.xml"))
        book.writestr(
            "xl/workbook.xml",
            f'<workbook {_SHEETS} xmlns:r="{_LINKS}"><sheets>'
            f'<sheet name="{escape(sheet)}" sheetId="1" r:id="only"/></sheets></workbook>',
        )
        with book.open("xl/worksheets/sheet1.xml", "w", force_zip64=True) as part:
            part.write(f'<worksheet {_SHEETS}><sheetData><row r="{top}">{header}</row>'.encode())
            copyfileobj(rows, part)
            part.write(b"</sheetData></worksheet>")


def _link(kind: str, target: str) -> str:
    return (
        f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">'
        f'<Relationship Id="only" Type="{_LINKS}/{kind}" Target="{target}"/></Relationships>'
    )


def _sheet_cell(text: str, kind: str) -> str:
    escaped = f"replace(replace(replace({text}, '&', '&amp;'), '<', '&lt;'), chr(13), '&#13;')"
    return f"""CASE
        WHEN {text} IS NULL THEN '<c/>'
        WHEN {kind} = 'float' THEN '<c><v>' || {text} || '</v></c>'
        WHEN {kind} = 'bool' THEN '<c t="b"><v>' || if({text} = 'true', '1', '0') || '</v></c>'
        WHEN {kind} <> 'text' THEN '<c t="d"><v>' || replace({text}, ' ', 'T') || '</v></c>'
        ELSE '<c t="inlineStr"><is><t xml:space="preserve">' || {escaped} || '</t></is></c>' END"""
