"""Sends bytes through the row gate alone, and reads back what it wrote."""

import io
import tarfile
import zipfile
from dataclasses import dataclass
from datetime import UTC, datetime

from lakegate.engine import Engine
from lakegate.gate import GateTask, Part, contract_schema
from lakegate.project import Feed, Limits
from lakegate.project.mask_key import MaskKey
from lakegate.readers import raw_selects
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore
from lakegate.units import DataFile, Findings, GateResult

MASK_KEY = "a secret of some length"


@dataclass
class Outcome:
    engine: Engine
    stored: DataFile
    gated: GateResult
    findings: Findings

    def read(self, *files, select="*"):
        files = [file for file in files if file]
        with self.engine.session() as session:
            return session.rows(f"SELECT {select} FROM {session.read(*files)}") if files else []

    @property
    def rows(self):
        """The accepted rows, as text."""
        return self.read(*(unit.file for unit in self.gated.units), select="columns(*)::VARCHAR")

    @property
    def values(self):
        return [row[0] for row in self.rows]

    @property
    def quarantine(self):
        return self.read(self.gated.quarantine)

    @property
    def reasons(self):
        return {line: reasons for line, reasons, _ in self.quarantine}

    @property
    def results(self):
        return {result.name: result for result in self.findings.audit.results}

    @property
    def holds(self):
        return {name: result.message for name, result in self.results.items() if result.holds}

    @property
    def raw(self):
        with self.engine.session() as session:
            [select] = raw_selects(
                session, session.storage.fetch(self.stored), self.findings.detected
            ).values()
            names = [name for name, _ in session.schema(select)]
            return [
                dict(zip(names, row, strict=True)) for row in session.rows(f"FROM ({select}) ORDER BY _line")
            ]


class Gate:
    def __init__(self, folder):
        self.engine = Engine(Storage(DiskStore(folder), folder, scratch=folder))

    def schema(self, **feed):
        with self.engine.session() as session:
            return contract_schema(session, Feed.model_validate(feed))

    def store(self, content):
        data = content.encode() if isinstance(content, str) else content
        return self.engine.storage.receive(io.BytesIO(data), "raw")

    def __call__(self, content, columns=None, *, recorded=None, sidecar=None, sent=None, **settings):
        sidecar = None if sidecar is None else self.store(sidecar)
        part = Part(self.store(content), "sent.dat", recorded or {}, sidecar, sent)
        return self._run((part,), columns, **settings)[0]

    def parts(self, contents, columns=None, **settings):
        """Gate several files as one batch. They are named p0, p1 and so on."""
        parts = tuple(Part(self.store(content), f"p{index}") for index, content in enumerate(contents))
        return self._run(parts, columns, **settings)

    def _run(self, parts, columns, *, pinned=(), limits=None, lead=0, **feed):
        """Any share of records may be quarantined, unless `max_quarantine` is given."""
        feed = Feed.model_validate(
            {"columns": columns or {}, "max_quarantine": "100%", "learn": "off", **feed}
        )
        feed = feed.with_mask_key(MaskKey(MASK_KEY.encode())) if feed.masked else feed
        as_of = datetime(2026, 3, 1, tzinfo=UTC)
        task = GateTask("f", feed, parts, as_of, Limits(**limits or {}), pinned, lead=lead)
        outcomes = self.engine.run(task)
        assert all(gated.received == gated.accepted + gated.quarantined for gated, _ in outcomes)
        return [
            Outcome(self.engine, part.stored, *outcome) for part, outcome in zip(parts, outcomes, strict=True)
        ]


def workbook(*sheets):
    """An .xlsx file with a sheet for each list of rows."""
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def with_formulas(rows, calc_mode="auto"):
    """An .xlsx file by XlsxWriter. A tuple is a formula, then maybe its result; a `{=…}` fills two rows."""
    import xlsxwriter

    with xlsxwriter.Workbook(saved := io.BytesIO(), {"in_memory": True}) as book:
        book.set_calc_mode(calc_mode)
        sheet = book.add_worksheet()
        for line, row in enumerate(rows):
            for place, cell in enumerate(row):
                if not isinstance(cell, tuple):
                    sheet.write(line, place, cell)
                elif cell[0].startswith("{"):
                    sheet.write_array_formula(line, place, line + 1, place, cell[0], None, *cell[1:])
                else:
                    sheet.write_formula(line, place, cell[0], None, *cell[1:])
    return saved.getvalue()


def parquet(columns):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(columns), saved := io.BytesIO())
    return saved.getvalue()


def orc(columns, compression="zlib"):
    import pyarrow.orc

    pyarrow.orc.write_table(pyarrow.table(columns), saved := io.BytesIO(), compression=compression)
    return saved.getvalue()


def avro(columns, types, codec="deflate"):
    """Every field may be null."""
    import fastavro

    unions = {name: kind if isinstance(kind, list) else [kind] for name, kind in types.items()}
    fields = [{"name": name, "type": ["null", *kinds]} for name, kinds in unions.items()]
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    fastavro.writer(
        saved := io.BytesIO(), {"type": "record", "name": "row", "fields": fields}, records, codec
    )
    return saved.getvalue()


def zipped(files):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return saved.getvalue()


def tarred(files, mode="w"):
    with tarfile.open(fileobj=(saved := io.BytesIO()), mode=mode) as archive:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return saved.getvalue()


def zstd(data):
    import pyarrow

    return pyarrow.compress(data, "zstd", asbytes=True)
