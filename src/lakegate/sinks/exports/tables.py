"""Exporting to a format that has a location for each table."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from importlib import import_module
from typing import Any

from lakegate.catalog import Catalog, Writer
from lakegate.engine import Session
from lakegate.sinks.exports.files import keeping
from lakegate.sinks.exports.portable import Portable, portable
from lakegate.sinks.outbox import read_note, write_notes
from lakegate.storage import Storage
from lakegate.units import DataFile, Shape, Table, digest


@dataclass
class TableExporter:
    catalog: Catalog
    writer: Writer
    session: Session
    format: str
    record: dict[str, Any]
    """What each table was last exported as. It is updated in place."""

    def export(self, tables: Sequence[Table], trusts_record: bool) -> dict[str, str]:
        """Each table's location. Unless the record is trusted, the metadata itself is compared."""
        for table in tables:
            version = digest(table.version, table.shape.schema, self.session.storage.url("data"))
            if not trusts_record or self.record.get(table.name, {}).get("version") != version:
                location = self._write(table)
                self.record[table.name] = {
                    "version": version,
                    "location": location,
                    "schema": table.shape.schema,
                }
        self._empty_dropped({table.name for table in tables})
        return {table.name: self.record[table.name]["location"] for table in tables}

    def _empty_dropped(self, present: set[str]) -> None:
        """No recall can reach a table that is gone, so its export must stop serving rows."""
        with self.catalog.read() as snapshot:
            dropped = self.record.keys() - present - snapshot.shapes().keys()
        for name in dropped:
            self._write(Table(name, Shape(tuple(map(tuple, self.record.pop(name)["schema"])))))

    def _write(self, table: Table) -> str:
        write: Callable[[Storage, Portable], str] = import_module(f"{__package__}.{self.format}").write_table
        note = f"exports/copies/{table.name}"
        with self.catalog.read() as snapshot:
            earlier = {key: DataFile(**each) for key, each in read_note(snapshot, note).items()}
        plain = portable(self.session, table, earlier)
        if plain.copies != earlier:
            write_notes(self.writer, {note: {key: asdict(each) for key, each in plain.copies.items()}})
        with keeping(self.catalog, self.writer, f"{self.format}/{table.name}", plain.files):
            return write(self.session.storage, plain)
