"""Random tables, and every way to save one."""

import csv
import gzip
import io
import json
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from xml.sax.saxutils import escape, quoteattr

import xlwt
from gating import avro, orc, parquet, workbook

PLAIN = ["nut", "Bolt cutter", "Ann Lee", "Total", "x-ray", "NA", "Zürich", "a.b"]
AWKWARD = [
    *PLAIN,
    'a 5" nail',
    "a,b;c|d",
    "two\nlines",
    "tab\there",
    "<&>",
    "back\\slash",
    "=1+1",
    "Жук",
    "#1",
]
MAKERS = {
    "text": lambda rng, words: rng.choice(words),
    "code": lambda rng, words: rng.choice(["007", "0150", "250.10", "250.1"]),
    "int": lambda rng, words: rng.choice([rng.randrange(9), rng.randrange(-99, 99_999)]),
    "decimal(18,2)": lambda rng, words: Decimal(rng.randrange(-9_999, 999_999)).scaleb(-2),
    "date": lambda rng, words: date(2026, 1, 1) + timedelta(rng.randrange(365)),
    "timestamp": lambda rng, words: datetime(2026, 1, 1, 0, 0, 1) + timedelta(minutes=rng.randrange(99_999)),
    "bool": lambda rng, words: rng.random() < 0.5,
}
AVRO = {
    "int": "long",
    "decimal(18,2)": {"type": "bytes", "logicalType": "decimal", "precision": 18, "scale": 2},
    "date": {"type": "int", "logicalType": "date"},
    "timestamp": {"type": "long", "logicalType": "local-timestamp-micros"},
    "bool": "boolean",
}


@dataclass
class Table:
    types: dict
    rows: list

    @classmethod
    def random(cls, rng, words):
        """The first column is an id, and the first row has every value."""
        kinds = rng.choices(list(MAKERS), k=rng.randrange(1, 5))
        names = rng.sample(["alpha", "bravo", "charlie", "delta", "echo"], len(kinds))
        rows = [
            [
                100 + row,
                *(None if row and rng.random() < 0.15 else MAKERS[kind](rng, words) for kind in kinds),
            ]
            for row in range(rng.choice([2, 3, 8, 40]))
        ]
        for place in (place for place, kind in enumerate(kinds, 1) if kind == "code"):
            rows[0][place] = "007"
        return cls(
            {"id": "int"}
            | {name: kind.replace("code", "text") for name, kind in zip(names, kinds, strict=True)},
            rows,
        )

    @property
    def texts(self):
        return [[as_text(value) for value in row] for row in self.rows]

    @property
    def columns(self):
        return dict(zip(self.types, map(list, zip(*self.rows, strict=True)), strict=True))


def as_text(value):
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _top(table, rng):
    """Return the rows above the records, and the `read` settings that they need."""
    names, gaps = (
        [rng.choice([str, str.upper, str.title])(name) for name in table.types],
        [""] * (len(table.types) - 1),
    )
    choices = [
        ([names], {}),
        ([["Monthly report", *gaps], ["", *gaps], names], {}),
        ([], {"header": False}),
        ([[names[0], *["Of"] * len(gaps)], ["", *names[1:]]], {"header_row": [1, 2]}),
        ([["# made by us"], names], {"comment": "#"}),
    ]
    return rng.choice(choices)


def delimited(table, rng):
    top, read = _top(table, rng)
    delimiter, text = rng.choice(",;\t|"), io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    rows = table.texts
    if delimiter == ";":
        rows = [
            [
                as_text(value).replace(".", ",") if isinstance(value, Decimal) else as_text(value)
                for value in row
            ]
            for row in table.rows
        ]
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\r\n")
    writer.writerows([*top, *rows, *[[""] * len(table.types)] * rng.randrange(2)])
    content = (
        text.getvalue()
        .replace("\r\n", rng.choice(["\r\n", "\n"]))
        .encode(rng.choice(["utf-8-sig", "utf-16"]))
    )
    return rng.choice([bytes, gzip.compress])(content), read, {}


def fixed_width(table, rng):
    rows = [list(table.types), *table.texts]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    pads = [str.rjust if kind.startswith(("int", "dec")) else str.ljust for kind in table.types.values()]
    lines = [
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
        for row in rows
    ]
    ends = [sum(widths[: place + 1]) + 2 * place for place in range(len(widths))]
    spans = {
        name: {"at": f"{end - width + 1}-{end}"}
        for name, end, width in zip(table.types, ends, widths, strict=True)
    }
    has_header, trimmed = rng.random() < 0.7, rng.choice([str, str.rstrip])
    content = "".join(trimmed(line) + "\r\n" for line in lines[not has_header :]).encode("utf-8-sig")
    return content, {"format": "fixed"} | ({"header_row": 1} if has_header else {}), spans


def sheets(table, rng):
    top, read = _top(table, rng)
    if "header" not in read and len(table.rows) > 3 and rng.random() < 0.5:
        parts, read = [table.rows[:4], table.rows[4:]], read | {"sheet": "S*"}
    else:
        parts = [table.rows]
    plain = [
        [*top, *([float(cell) if isinstance(cell, Decimal) else cell for cell in row] for row in part)]
        for part in parts
    ]
    return rng.choice([workbook, _xls])(*plain), read, {}


def _xls(*sheets):
    book = xlwt.Workbook()
    styles = {
        date: xlwt.easyxf(num_format_str="yyyy-mm-dd"),
        datetime: xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm:ss"),
    }
    for number, rows in enumerate(sheets, 1):
        sheet = book.add_sheet(f"S{number}")
        for top, row in enumerate(rows):
            for left, cell in enumerate(row):
                sheet.write(top, left, cell, styles.get(type(cell), xlwt.Style.default_style))
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def json_records(table, rng):
    records = [dict(zip(table.types, row, strict=True)) for row in table.rows]
    dump = lambda value: json.dumps(value, default=str, indent=rng.choice([None, 2]))  # noqa: E731
    return rng.choice(
        [
            ("".join(json.dumps(record, default=str) + "\n" for record in records), {}, {}),
            (dump(records), {}, {}),
            (dump({"errors": [], "page": {"rows": records}}), {"records": "page.rows"}, {}),
        ]
    )


def xml(table, rng):
    attributes, records = set(rng.sample(list(table.types), rng.randrange(2))) & {"id"}, []
    for row in table.texts:
        cells = dict(zip(table.types, row, strict=True))
        opening = "".join(f" {name}={quoteattr(cells[name])}" for name in attributes)
        children = (
            f"<{name}>{escape(text)}</{name}>" for name, text in cells.items() if name not in attributes
        )
        records.append(f"<row{opening}>{''.join(children)}</row>")
    encoding = rng.choice(["utf-8", "utf-16", "iso-8859-1"])
    text = f'<?xml version="1.0" encoding="{encoding}"?>\r\n<all xmlns="urn:x">{"".join(records)}</all>'
    return text.encode(encoding, "xmlcharrefreplace"), rng.choice([{}, {"records": "row"}]), {}


def columnar(table, rng):
    types = {name: AVRO.get(kind, "string") for name, kind in table.types.items()}
    return rng.choice([parquet, orc, lambda columns: avro(columns, types)])(table.columns), {}, {}


WRITERS = {
    "delimited": (delimited, AWKWARD),
    "fixed": (fixed_width, PLAIN),
    "sheets": (sheets, [word for word in AWKWARD if word[0] != "="]),
    "json": (json_records, AWKWARD),
    "xml": (xml, AWKWARD),
    "columnar": (columnar, AWKWARD),
}
"""Each gives the bytes, their `read` settings and options by column. Beside it are the texts it can hold."""
