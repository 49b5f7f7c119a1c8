"""Small feeds for drills, in every format."""

import csv
import gzip
import io
import json
from datetime import date

COLUMNS = {
    "shop": "text",
    "day": "date",
    "town": "text",
    "items": "int",
    "guests": "int",
    "takings": "decimal(9,2)",
}
TOWNS = ["Zürich", 'Saint "Paul"; <MN> & co', "Oslo,\nnorth"]


def sales(day, shops=12):
    return [
        {
            "shop": f"shop-{shop:02d}",
            "day": date(2026, 1, day),
            "town": TOWNS[shop % 3],
            "items": 500 + shop * 7 + day,
            "guests": 20 + (shop + day) % 9,
            "takings": 1000.25 + shop + day,
        }
        for shop in range(shops)
    ]


def delimited(records, delimiter=",", end="\n", above="", mark="."):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=end)
    writer.writerow(records[0])
    writer.writerows([str(value).replace(".", mark) for value in record.values()] for record in records)
    return above + text.getvalue()


def jsonl(records):
    return "".join(json.dumps(record, default=str) + "\n" for record in records)


def parquet(records):
    import pyarrow as pa
    import pyarrow.parquet

    table, sink = pa.Table.from_pylist(records), io.BytesIO()
    pyarrow.parquet.write_table(
        table.set_column(5, "takings", table["takings"].cast(pa.decimal128(6, 2))), sink
    )
    return sink.getvalue()


def workbook(records):
    import openpyxl

    book, sink = openpyxl.Workbook(), io.BytesIO()
    book.active.title = "Sales & more"
    for row in [["Daily sales"], [], list(records[0]), *(list(record.values()) for record in records)]:
        book.active.append(row)
    book.save(sink)
    return sink.getvalue()


FORMATS = {
    "csv": delimited,
    "european csv": lambda records: delimited(records, ";", "\r\n", "Daily sales\r\n\r\n", ",").encode(
        "cp1252"
    ),
    "utf-16 tsv": lambda records: gzip.compress(delimited(records, "\t").encode("utf-16")),
    "jsonl": jsonl,
    "json": lambda records: json.dumps({"page": 1, "data": records}, default=str, indent=1),
    "parquet": parquet,
    "xlsx": workbook,
}


def publish_sales(project, days=(1, 2), write=jsonl, **feed):
    project.define(sales={"columns": COLUMNS, **feed})
    for day in days:
        project.drop("sales", f"{day:02d}", write(sales(day)))
    assert not project.lake.run().needs_decision


def drill(project, *pins, **feed):
    """The trials by fault, with the feed defined anew. A pin is a fault's name or a whole entry."""
    pins = [{"fault": pin} if isinstance(pin, str) else pin for pin in pins]
    project.define(sales={"columns": COLUMNS, "drill": pins, **feed})
    return {trial.fault: trial for trial in project.lake.drill("sales").faults}
