"""Writing one export, whatever its format."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lakegate.catalog import Writer
from lakegate.errors import LakegateError, StorageError, require_extra
from lakegate.lake.results import Exported
from lakegate.pipeline.context import Context
from lakegate.project.exports import Export
from lakegate.sinks.exports.choice import chosen_shapes, known_shapes
from lakegate.sinks.exports.failures import library_cause
from lakegate.sinks.exports.pins import pinned
from lakegate.units import Table, digest

if TYPE_CHECKING:
    from lakegate.engine import Session


@dataclass(frozen=True)
class Options:
    file: Path | None = None
    """For duckdb: where to write, if not in the lake."""
    skips_unchanged: bool = False
    reloads: bool = False
    takes_over: bool = False


def write_export(context: Context, writer: Writer, settings: Export, options: Options) -> Exported:
    """Export the tables as they stand. A name that the lake does not have is passed over."""
    format = settings.format
    require_library(format)
    with ExitStack() as stack:
        state = stack.enter_context(context.catalog.read())
        known = known_shapes(context, state)
        shapes = chosen_shapes(known, settings.tables)
        session = stack.enter_context(stack.enter_context(closing(context.engine(state))).session())
        stack.enter_context(_translating_errors(settings))
        if format == "postgres":
            from lakegate.sinks.exports.postgres.export import Source, export_tables

            source = Source(context.project, state, session, writer.identity.lake, known)
            return export_tables(source, settings, options.reloads, options.takes_over)
        tables = [state.table(name, shape) for name, shape in shapes.items()]
        if format == "duckdb":
            database = _write_views(context, writer, session, tables, options.file)
            return Exported(format, database, dict.fromkeys(shapes, database))
        from lakegate.sinks.exports.tables import TableExporter

        locations = TableExporter(context, writer, session, settings).export(tables, options.skips_unchanged)
    return Exported(format, locations[tables[0].name] if len(tables) == 1 else None, locations)


def require_library(format: str) -> None:
    if format != "duckdb":
        require_extra(format, f"Exporting to {format}")


def _write_views(
    context: Context, writer: Writer, session: "Session", tables: list[Table], to: Path | None
) -> str:
    from lakegate.sinks.exports.views import database_path, write_views

    path = database_path(session.storage, to)
    files = [unit.file.stored for table in tables for unit in table.units]
    with pinned(context.catalog, writer, f"duckdb/{digest(str(path)) if to else 'lake'}", files):
        write_views(session.storage, tables, path)
    return str(path)


@contextmanager
def _translating_errors(settings: Export) -> Iterator[None]:
    try:
        yield
    except LakegateError:
        raise
    except Exception as error:  # The table libraries have no common root for their errors.
        cause = library_cause(error, settings)
        raise StorageError(
            f"The {settings.format} export failed: {cause}. The lake's tables are unchanged."
        ) from error
