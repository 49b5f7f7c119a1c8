"""Writing a copy as a workbook. An `.xls` becomes an `.xlsx`, whose cells have the same types."""

import zipfile
from html import escape
from shutil import copyfileobj
from typing import IO

from lakegate.drill.copies import Copy
from lakegate.drill.specimen import Specimen
from lakegate.engine import Session, literal

_OFFICE = "http://schemas.openxmlformats.org"
_SHEETS = f'xmlns="{_OFFICE}/spreadsheetml/2006/main"'
_LINKS = f"{_OFFICE}/officeDocument/2006/relationships"


def write_workbook(session: Session, target: IO[bytes], specimen: Specimen, copy: Copy) -> None:
    """Every sheet keeps its name and place. Those that the feed does not read are left empty."""
    parts = [f"worksheets/sheet{index}.xml" for index in range(len(specimen.sheets))]
    entries = "".join(
        f'<sheet name="{escape(name)}" sheetId="{index + 1}" r:id="r{index}"/>'
        for index, (name, _) in enumerate(specimen.sheets)
    )
    with zipfile.ZipFile(target, "w") as book:
        book.writestr("_rels/.rels", _links("officeDocument", ["xl/workbook.xml"]))
        book.writestr("xl/_rels/workbook.xml.rels", _links("worksheet", parts))
        book.writestr(
            "xl/workbook.xml", f'<workbook {_SHEETS} xmlns:r="{_LINKS}"><sheets>{entries}</sheets></workbook>'
        )
        for part, (name, other) in zip(parts, specimen.sheets, strict=True):
            with book.open(f"xl/{part}", "w", force_zip64=True) as sheet:
                sheet.write(f"<worksheet {_SHEETS}><sheetData>".encode())
                if name == specimen.detected["sheet"]:
                    _write_rows(session, sheet, specimen, copy)
                elif other:
                    _write_rows(session, sheet, other, Copy.of(other))
                sheet.write(b"</sheetData></worksheet>")


def _write_rows(session: Session, sheet: IO[bytes], specimen: Specimen, copy: Copy) -> None:
    if top := max(specimen.header_rows, default=0):
        titles = ", ".join(_sheet_cell(literal(field.header), "'text'") for field in copy.fields)
        (header,) = session.row(f"SELECT concat({titles})")
        sheet.write(f'<row r="{top}">{header}</row>'.encode())
    record = f"concat({', '.join(_sheet_cell(field.text, field.kind) for field in copy.fields)})"
    body = copy.records(session, record, f"""concat('<row r="', number + {top}, '">', record, '</row>')""")
    with body.open("rb") as rows:
        copyfileobj(rows, sheet)


def _links(kind: str, targets: list[str]) -> str:
    links = (
        f'<Relationship Id="r{index}" Type="{_LINKS}/{kind}" Target="{target}"/>'
        for index, target in enumerate(targets)
    )
    return f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">{"".join(links)}</Relationships>'


def _sheet_cell(text: str, kind: str) -> str:
    escaped = f"replace(replace(replace({text}, '&', '&amp;'), '<', '&lt;'), chr(13), '&#13;')"
    return f"""CASE
        WHEN {text} IS NULL THEN '<c/>'
        WHEN {kind} = 'float' THEN '<c><v>' || {text} || '</v></c>'
        WHEN {kind} = 'bool' THEN '<c t="b"><v>' || if({text} = 'true', '1', '0') || '</v></c>'
        WHEN {kind} <> 'text' THEN '<c t="d"><v>' || replace({text}, ' ', 'T') || '</v></c>'
        ELSE '<c t="inlineStr"><is><t xml:space="preserve">' || {escaped} || '</t></is></c>' END"""
