"""`.xlsx` files whose XML is written here, in the many ways that the standard allows."""

import io
import re
import zipfile
from datetime import date, datetime, time, timedelta
from random import Random
from xml.sax.saxutils import escape

from benchmarks.fuzz.cases import Case, Row, random_header, random_table
from benchmarks.fuzz.mutations import TOKENS, loosened, mutated

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_SHEET = "xl/worksheets/sheet1.xml"
_ADDRESSES = ["A1", "A0", "B2", "b3", "C9", "Z300", "XFD1", "A1048576", "XFD1048576", "ZZZZ1", "A99999999999"]
_VALUES = [
    *_ADDRESSES,
    "",
    "0",
    "1",
    "2",
    "4",
    "1e15",
    "-1",
    "60",
    "0.5",
    "1e308",
    "NaN",
    "4294967296",
    "2958466",
    "-1e9",
]
_VALUES += ["e", "s", "b", "d", "n", "str", "inlineStr", "A1:C3", "C3:A1", "A2:XFD1048576", "array", "&#0;"]
_FRAGMENTS = [
    *(b"<c/>", b"<row/>", b"<row>", b"</row>", b"<v/>", b"<f>1+1</f>", b'<f t="shared" si="0"/>', b"&amp;"),
    *(b'<f t="array" ref="A2:XFD1048576">X</f>', b'<c t="e"><v>#N/A</v></c>', b"<!-- row> -->", b"_x0000_"),
    *(b"<![CDATA[1]]>", b"<c><v>1</v></c>", b'<c r="H7" t="e"><v>#REF!</v></c>', b"_xD800_", b' t="e"'),
]


class _Writer:
    """One program's habits."""

    def __init__(self, random: Random) -> None:
        def seldom() -> bool:
            return random.random() < 0.15

        self.random, self.strings = random, []
        self.prefix, self.quote, self.space = "x:" * seldom(), "'" if seldom() else '"', "\n  " * seldom()
        self.shuffles, self.has_addresses, self.is_1904 = seldom(), not seldom(), seldom()
        self.shares_strings, self.has_iso_dates, self.has_formulas = random.random() < 0.6, seldom(), seldom()
        self.left = random.choice([0, 0, 2, 25]) * self.has_addresses

    def element(self, tag: str, *children: str, **attributes: object) -> str:
        pairs = [(name.replace("_", ":"), value) for name, value in attributes.items() if value is not None]
        if self.shuffles:
            self.random.shuffle(pairs)
        start = (
            self.prefix + tag + "".join(f" {name}={self.quote}{value}{self.quote}" for name, value in pairs)
        )
        space = "" if tag in ("t", "v", "f") else self.space
        return (
            f"<{start}>{space.join(['', *children, ''])}</{self.prefix}{tag}>" if children else f"<{start}/>"
        )

    def part(self, tag: str, *children: str) -> bytes:
        names = {"xmlns_x" if self.prefix else "xmlns": _MAIN, "xmlns_r": _RELATION}
        return ('<?xml version="1.0" encoding="UTF-8"?>\n' + self.element(tag, *children, **names)).encode()

    def row(self, line: int, values: list[object]) -> str:
        cells = [
            self._cell(f"{_letters(place)}{line}" if self.has_addresses else None, value)
            for place, value in enumerate(values, self.left)
            if value is not None or not self.has_addresses or self.random.random() < 0.5
        ]
        return self.element("row", *cells, r=line if self.has_addresses else None)

    def _cell(self, address: str | None, value: object) -> str:
        element = self.element
        if value is None:
            return element("c", r=address, s=0)
        if isinstance(value, _Fault):
            return element("c", *value.children(self), r=address, t=value.cell_type)
        formula = [element("f", "A1&amp;B1")] * self.has_formulas
        if isinstance(value, str) and not formula:
            return self._text(address, value)
        text, style, kind = self._stored(value)
        return element("c", *formula, element("v", text), r=address, s=style, t=kind)

    def _stored(self, value: object) -> tuple[str, int | None, str | None]:
        if isinstance(value, str):
            return escape(value), None, "str"
        if isinstance(value, bool):
            return str(int(value)), None, "b"
        if not isinstance(value, date):
            return (
                self.random.choice(["{}", "{:.17g}"]).format(float(value)),
                None,
                self.random.choice([None, "n"]),
            )
        style, moment = (2, value) if isinstance(value, datetime) else (1, datetime.combine(value, time()))
        if self.has_iso_dates:
            return value.isoformat(), style, "d"
        epoch = datetime(1904, 1, 1) if self.is_1904 else datetime(1899, 12, 30)
        return f"{(moment - epoch) / timedelta(days=1):.17g}", style, None

    def _text(self, address: str | None, text: str) -> str:
        runs = [self.element("t", escape(run), xml_space="preserve") for run in (text[:1], text[1:], text)]
        body = [self.element("r", run) for run in runs[:2]] if self.random.random() < 0.2 else runs[2:]
        if not self.shares_strings and self.random.random() < 0.03:
            return self.element("c", self.element("v", escape(text)), r=address, t="inlineStr")
        if not self.shares_strings:
            return self.element("c", self.element("is", *body), r=address, t="inlineStr")
        self.strings.append(self.element("si", *body))
        return self.element("c", self.element("v", str(len(self.strings) - 1)), r=address, t="s")


class _Fault:
    """A cell with no value that a number, a date or a truth could have: an error, or a bare formula."""

    def __init__(self, random: Random) -> None:
        self.error = random.choice(["#DIV/0!", "#REF!", "#VALUE!", "#NUM!", "#SPILL!", None, None])
        self.cell_type, self._has_formula = self.error and "e", not self.error or random.random() < 0.5

    def children(self, writer: _Writer) -> list[str]:
        result = [writer.element("v", self.error)] if self.error else []
        return [writer.element("f", "1/0")] * self._has_formula + result


def case(random: Random) -> Case:
    columns, rows = random_table(random, [",", '"', "\n", "\t", "日本", "😀", ' r="A1" ', "row>"])
    writer, invalid = _Writer(random), []
    typed = [name for name in columns if name not in ("id", "note")]
    if typed and random.random() < 0.4:
        invalid = [row | {random.choice(typed): _Fault(random)} for row in rows[1:] if random.random() < 0.3]
    spoiled = {row["id"]: row for row in invalid}
    parts = _parts(writer, list(columns), [spoiled.get(row["id"], row) for row in rows])
    feed = {"columns": columns, "read": random.choice([{}, {}, {"merged_cells": "fill"}, {"sheet": "*"}])}
    damage = random.choices(["none", "values", "elements", "bytes", "parts", "zip"], [35, 25, 15, 15, 3, 7])[
        0
    ]
    sound = [row for row in rows if row["id"] not in spoiled]
    name = random.choice([*[_SHEET] * 12, *parts])
    if damage == "none":
        return Case(_zipped(parts), feed, sound, len(rows), list(spoiled))
    if damage == "zip":  # Its checksums show any change to a part.
        return Case(mutated(random, _zipped(parts)), feed, sound, len(rows), list(spoiled), damage=damage)
    if damage == "parts":
        del parts[random.choice(list(parts))]
    else:
        parts[name] = _DAMAGES[damage](random, parts[name])
    return loosened(random, Case(_zipped(parts), feed, damage=damage))


def _parts(writer: _Writer, names: list[str], rows: list[Row]) -> dict[str, bytes]:
    element, random = writer.element, writer.random
    table = [*random.choice([[], [], [["A report"], []]]), random_header(random, names)]
    table += [list(row.values()) for row in rows]
    data = element("sheetData", *(writer.row(line, values) for line, values in enumerate(table, 1)))
    size = element("dimension", ref=random.choice(["A1", f"A1:F{len(table)}", "A1:XFD1048576"]))
    below = f"A{len(table) + 2}:B{len(table) + 3}"
    merges = [element("mergeCells", element("mergeCell", ref=below))] * (random.random() < 0.3)
    styles = [element("xf", numFmtId=number) for number in (0, 14, 22, 164, 46)]
    sheet = element("sheet", name=random.choice(["S", "R&amp;D", "Köln 1"]), sheetId=1, r_id="worksheet")
    targets = {"worksheet": random.choice([f"/{_SHEET}", _SHEET[3:]])}
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"/>'.encode(),
        "_rels/.rels": _relations({"officeDocument": "xl/workbook.xml"}, writer.quote),
        "xl/_rels/workbook.xml.rels": _relations(
            targets | {"styles": "styles.xml", "sharedStrings": "sharedStrings.xml"}, writer.quote
        ),
        "xl/workbook.xml": writer.part(
            "workbook", element("workbookPr", date1904=int(writer.is_1904)), element("sheets", sheet)
        ),
        "xl/styles.xml": writer.part(
            "styleSheet",
            element("numFmts", element("numFmt", numFmtId=164, formatCode="00000")),
            element("cellXfs", *styles),
        ),
        "xl/sharedStrings.xml": writer.part("sst", *writer.strings),
        _SHEET: writer.part("worksheet", size, data, *merges),
    }


def _relations(targets: dict[str, str], quote: str) -> bytes:
    links = (
        f'<Relationship Id="{kind}" Type="{_RELATION}/{kind}" Target="{to}"/>' for kind, to in targets.items()
    )
    text = f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(links)}</Relationships>'
    return text.replace('"', quote).encode()


def _with_other_values(random: Random, xml: bytes) -> bytes:
    """Return well-formed XML in which a few attributes or values are others."""
    for _ in range(random.choice([1, 1, 2, 5])):
        if found := list(re.finditer(rb"""(?:=["']|v>)([-\w.:#!]+)(?=["'<])""", xml)):
            start, end = random.choice(found).span(1)
            xml = xml[:start] + random.choice(_VALUES).encode() + xml[end:]
    return xml


def _with_other_elements(random: Random, xml: bytes) -> bytes:
    """Return the XML with an element lost, repeated, moved or added."""
    tag = random.choice([b"row", b"c", b"c", b"v", b"si", b"xf", b"sheet"])
    found = list(re.finditer(rb"(?s)<(?:x:)?%b\b[^>]*?(?:/>|>.*?</(?:x:)?%b>)" % (tag, tag), xml))
    if not found:
        return xml[: random.randrange(len(xml))]
    one, other = random.choices(found, k=2)
    middle = random.choice([b"", one[0] * 2, other[0], random.choice(_FRAGMENTS) + one[0]])
    return xml[: one.start()] + middle + xml[one.end() :]


_DAMAGES = {
    "values": _with_other_values,
    "elements": _with_other_elements,
    "bytes": lambda random, xml: mutated(random, xml, TOKENS + _FRAGMENTS * 3),
}


def _letters(place: int) -> str:
    return (_letters(place // 26 - 1) if place > 25 else "") + chr(ord("A") + place % 26)


def _zipped(parts: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return saved.getvalue()
