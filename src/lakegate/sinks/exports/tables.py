"""Exporting to a format that has a location for each table."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from importlib import import_module

from lakegate.catalog import Catalog, Writer
from lakegate.engine import Session
from lakegate.sinks.exports.pins import pinned
from lakegate.sinks.exports.portable import PortableTable, to_portable
from lakegate.storage import Storage
from lakegate.units import Changes, DataFile, Shape, Table, digest


@dataclass
class TableExporter:
    catalog: Catalog
    writer: Writer
    session: Session
    format: str

    def export(self, tables: Sequence[Table], skips_unchanged: bool) -> dict[str, str]:
        """Export the tables, and return each one's location.

        With `skips_unchanged`, a table that the catalog records as exported in this version is left alone.
        """
        key = f"exports/{self.format}/tables"
        with self.catalog.read() as state:
            exported = state.cursor(key) or {}
            dropped = exported.keys() - {table.name for table in tables} - state.shapes.keys()
        for table in tables:
            version = self._version(table)
            if not skips_unchanged or exported.get(table.name, {}).get("version") != version:
                location = self._write(table)
                exported[table.name] = {
                    "version": version,
                    "location": location,
                    "schema": table.shape.schema,
                }
        for name in dropped:  # No recall can reach a table that is gone, so it must stop serving rows.
            self._write(Table(name, Shape(tuple(map(tuple, exported.pop(name)["schema"])))))
        self.writer.commit(Changes("export", cursors={key: exported}))
        return {table.name: exported[table.name]["location"] for table in tables}

    def _version(self, table: Table) -> str:
        """Return a fingerprint of all that an export's metadata states. A unit can move to another file."""
        locations = sorted(unit.file.location for unit in table.units)
        return digest(table.version, locations, table.shape.schema, self.session.storage.url("data"))

    def _write(self, table: Table) -> str:
        module = import_module(f"{__package__}.{self.format}")
        write_table: Callable[[Storage, PortableTable], str] = module.write_table
        key = f"exports/copies/{table.name}"
        with self.catalog.read() as state:
            earlier = {content: DataFile(**file) for content, file in (state.cursor(key) or {}).items()}
        portable = to_portable(self.session, table, earlier)
        if portable.copies != earlier:
            copies = {content: asdict(file) for content, file in portable.copies.items()}
            self.writer.commit(Changes("export", cursors={key: copies}))
        with pinned(self.catalog, self.writer, f"{self.format}/{table.name}", portable.files):
            return write_table(self.session.storage, portable)
