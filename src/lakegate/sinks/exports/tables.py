"""Exporting to a format that has a location for each table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from lakegate.catalog import Writer, codec
from lakegate.engine import Session
from lakegate.errors import CatalogError, StorageError
from lakegate.pipeline.context import Context
from lakegate.project.exports import Export
from lakegate.sinks.exports.failures import library_cause
from lakegate.sinks.exports.pins import pinned
from lakegate.sinks.exports.portable import PortableTable, to_portable
from lakegate.units import Changes, DataFile, Shape, Table, digest

WriteTable = Callable[[PortableTable], str]
"""Brings a table's metadata up to date, and returns its location."""


def tables_key(format: str) -> str:
    """Return the key of the cursor that lists the tables exported to a format."""
    return f"exports/{format}/tables"


@dataclass
class TableExporter:
    context: Context
    writer: Writer
    session: Session
    settings: Export

    def export(self, tables: Sequence[Table], skips_unchanged: bool) -> dict[str, str]:
        """Export the tables, and return each one's location. Raises once all that can be are exported.

        With `skips_unchanged`, a table that the catalog records as exported in this version is left alone.
        """
        key = tables_key(self.settings.format)
        with self.context.catalog.read() as state:
            exported = state.cursor(key) or {}
            dropped = exported.keys() - {table.name for table in tables} - state.shapes.keys()
        due = [
            table
            for table in tables
            if not skips_unchanged or exported.get(table.name, {}).get("version") != self._version(table)
        ]
        # No recall can reach a table that is gone, so it must stop serving rows.
        due += [Table(name, Shape(tuple(map(tuple, exported[name]["schema"])))) for name in dropped]
        failed: dict[str, list[str]] = {}
        if due:
            with self._format() as write_table:
                for table in due:
                    try:
                        location = self._write(table, write_table)
                    except CatalogError:
                        raise
                    except Exception as error:  # The table libraries have no common root for their errors.
                        failed.setdefault(library_cause(error, self.settings), []).append(table.name)
                        continue
                    facts = {"location": location, "schema": table.shape.schema}
                    exported[table.name] = {"version": self._version(table), **facts}
                    if table.name in dropped:
                        del exported[table.name]
            self.writer.commit(Changes("export", cursors={key: exported}))
        if failed:
            causes = "; ".join(f"{', '.join(names)}: {cause}" for cause, names in failed.items())
            raise StorageError(
                f"The {self.settings.format} export failed for {causes}. The lake's tables are unchanged."
            )
        return {table.name: exported[table.name]["location"] for table in tables}

    def _version(self, table: Table) -> str:
        """Return a fingerprint of all that an export's metadata states. A unit can move to another file."""
        locations = sorted(unit.file.stored.location for unit in table.units)
        catalog = [self.settings.catalog] if self.settings.catalog else []
        return digest(
            table.version, locations, table.shape.schema, self.session.storage.url("data"), *catalog
        )

    @contextmanager
    def _format(self) -> Iterator[WriteTable]:
        if self.settings.format == "delta":
            from lakegate.sinks.exports import delta

            yield partial(delta.write_table, self.session.storage)
            return
        from lakegate.sinks.exports import iceberg

        with iceberg.open_catalog(self.settings.catalog, self.context.project.root) as catalog:
            yield partial(iceberg.write_table, self.session.storage, catalog)

    def _write(self, table: Table, write_table: WriteTable) -> str:
        key, catalog = f"exports/copies/{table.name}", self.context.catalog
        with catalog.read() as state:
            earlier = {content: DataFile(**file) for content, file in (state.cursor(key) or {}).items()}
        portable = to_portable(self.session, table, earlier)
        if portable.copies != earlier:
            copies = {content: codec.file_fields(file) for content, file in portable.copies.items()}
            self.writer.commit(Changes("export", cursors={key: copies}))
        with pinned(catalog, self.writer, f"{self.settings.format}/{table.name}", portable.files):
            return write_table(portable)
