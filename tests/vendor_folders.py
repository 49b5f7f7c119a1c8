"""Folders of vendors who send the same daily report, each in one of several dialects."""

import csv
import gzip
import io
import os
import random
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from gating import workbook

FIELDS = ("day", "sku", "town", "qty", "price")
TOWNS = ("Köln", "Orléans", "Leeds", "Málaga", "Zürich", "Dover")


@dataclass(frozen=True)
class Dialect:
    headers: tuple = FIELDS
    day: str = "%Y-%m-%d"
    delimiter: str = ","
    decimal: str = "."
    thousands: str = ""
    encoding: str = "utf-8"
    order: tuple = (0, 1, 2, 3, 4)
    title: str = ""
    name: str = "sales_{day:%Y-%m-%d}.csv"

    def file(self, rows):
        headers = [self.headers[place] for place in self.order]
        if self.name.endswith(".xlsx"):
            return workbook([headers, *([row[place] for place in self.order] for row in rows)])
        marks = str.maketrans({",": self.thousands, ".": self.decimal})
        text = io.StringIO(self.title)
        text.seek(0, io.SEEK_END)
        writer = csv.writer(text, delimiter=self.delimiter)
        writer.writerow(headers)
        for day, sku, town, *figures in rows:
            cells = [day.strftime(self.day), sku, town, *(f"{n:,}".translate(marks) for n in figures)]
            writer.writerow(cells[place] for place in self.order)
        content = text.getvalue().encode(self.encoding)
        return gzip.compress(content) if self.name.endswith(".gz") else content


ISO = Dialect()
GERMAN = Dialect(("Datum", "Artikel", "Ort", "Menge", "Preis"), "%d.%m.%Y", ";", ",", ".", "cp1252")
US = Dialect(("Day", "SKU", "Town", "Qty", "Price"), "%m/%d/%Y", thousands=",")
UK = Dialect(
    ("Date", "Item code", "Town", "Quantity", "Unit price"),
    "%d/%m/%Y",
    "\t",
    order=(1, 4, 3, 0, 2),
    title="Daily sales, all shops\r\n",
    name="{vendor}_{day:%Y%m%d}.txt",
)
FRENCH = Dialect(
    ("Jour", "Réf.", "Ville", "Nombre", "Prix"),
    "%d/%m/%y",
    ";",
    ",",
    " ",
    name="{day:%Y-%m-%d}/ventes.csv.gz",
)
FINNISH = Dialect(("Päivä", "Tuote", "Kaupunki", "Määrä", "Hinta"), "%Y%m%d", "|", ",", name="{number}.psv")
SHEET = Dialect(name="Report {day:%d %b %Y}.xlsx")
TITLED = Dialect(day="%d-%b-%Y", title="Report,for,the,whole,day\r\n\r\n", encoding="utf-16")


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(root / name, (0, 0))  # Long settled, so that a run need not wait.


def fill_inbox(root, vendors, first=date(2026, 3, 9), days=8, seed=0):
    """Write each vendor's files, and return all their rows, each led by its vendor."""
    chance, truth = random.Random(seed), []
    for vendor, dialect in vendors.items():
        for number in range(days):
            day = first + timedelta(number)
            rows = [
                (
                    day,
                    f"A-{sku}",
                    chance.choice(TOWNS),
                    chance.randrange(1, 3000),
                    Decimal(chance.randrange(100, 300_000)).scaleb(-2),
                )
                for sku in chance.sample(range(100, 130), chance.randrange(12, 25))
            ]
            name = dialect.name.format(vendor=vendor, day=day, number=number)
            write(root, {f"inbox/{vendor}/{name}": dialect.file(rows)})
            truth += [(vendor, *row) for row in rows]
    return sorted(truth)
