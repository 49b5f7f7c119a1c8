"""Exports: metadata through which other engines read the lake's own files."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lakegate.catalog import LakeState, Writer, retention
from lakegate.errors import LakegateError, StorageError, UsageError, did_you_mean, redact, require_extra
from lakegate.pipeline.context import Context
from lakegate.project import feed_table
from lakegate.project.integrations import Export
from lakegate.sinks.exports.pins import pinned
from lakegate.sinks.protocol import Cursor, Message
from lakegate.storage import Storage
from lakegate.units import Changes, Shape, Table, digest


@dataclass(frozen=True)
class Exported:
    format: str
    location: str | None
    """What to give a reader; None when each of several tables has its own."""
    tables: dict[str, str]
    """Each table's location."""


class ExportSink:
    """An export that follows every commit. It has one message, which exports the tables as they stand."""

    def __init__(self, context: Context, settings: Export) -> None:
        self.key = _sink_key(settings.format)
        self._context = context
        self._settings = settings

    def pending(self, state: LakeState, cursor: Cursor | None) -> tuple[list[Message], Cursor]:
        # Metadata with absolute paths must follow a folder that moved, and a unit that moved to another file.
        place, retired = state.storage.url("data"), retention.last_retirement(state)
        version = digest(state.commit, self._context.project.fingerprint, self._settings.tables, place)
        current = {"version": version, "retired": retired and retired.isoformat()}
        return [] if cursor == current else [{"export": self._settings.format}], current

    def send(self, message: Message, writer: Writer) -> None:
        _require_library(self._settings.format)
        _write(self._context, writer, self._settings.format, self._settings.tables, skips_unchanged=True)


def export(context: Context, format: str, names: Sequence[str], to: Path | None = None) -> Exported:
    """Export these tables, or all, as they stand. The lease keeps `gc` and other exports away meanwhile."""
    _require_library(format)
    with context.catalog.read() as state:
        chosen_tables(context, state, names)  # A wrong name changes nothing, and waits for no lease.
    with context.catalog.write() as writer:
        # This may replace what the format's sink wrote, so that sink starts afresh.
        writer.commit(Changes("export", cursors={_sink_key(format): None}))
        return _write(context, writer, format, names, to)


def chosen_tables(context: Context, state: LakeState, names: Sequence[str]) -> list[Table]:
    """Return the named tables, or every one whose columns are known. One with no data yet is empty."""
    shapes = state.shapes
    declared = [*map(feed_table, context.project.feeds), *context.project.models]
    if any(name not in shapes for name in declared):
        shapes = {name: Shape(schema) for name, schema in context.definitions(state).schemas.items()} | shapes
    spelled = {name.lower(): name for name in shapes}
    for name in names:
        if name.lower() not in spelled:
            raise UsageError(f"There is no feed's table or model {name}.{did_you_mean(name, shapes)}")
    wanted = dict.fromkeys(spelled[name.lower()] for name in names) or sorted(shapes)
    tables = [state.table(name, shapes[name]) for name in wanted if shapes[name].schema]
    if names and not tables:
        raise UsageError(f"{names[0]} has no columns until its first data is published.")
    return tables


def _write(
    context: Context,
    writer: Writer,
    format: str,
    names: Sequence[str],
    to: Path | None = None,
    skips_unchanged: bool = False,
) -> Exported:
    from lakegate.sinks.exports.tables import TableExporter

    with context.catalog.read() as state:
        tables, engine = chosen_tables(context, state, names), context.engine(state)
    with closing(engine), engine.session() as session, _explained(format):
        if format == "duckdb":
            database = _write_views(context, writer, session.storage, tables, to)
            return Exported(format, database, {table.name: database for table in tables})
        locations = TableExporter(context.catalog, writer, session, format).export(tables, skips_unchanged)
    return Exported(format, locations[tables[0].name] if len(tables) == 1 else None, locations)


def _write_views(
    context: Context, writer: Writer, storage: Storage, tables: list[Table], to: Path | None
) -> str:
    from lakegate.sinks.exports.views import database_path, write_views

    path = database_path(storage, to)
    files = [unit.file for table in tables for unit in table.units]
    with pinned(context.catalog, writer, f"duckdb/{digest(str(path)) if to else 'lake'}", files):
        write_views(storage, tables, path)
    return str(path)


def _sink_key(format: str) -> str:
    return f"exports/{format}"


def _require_library(format: str) -> None:
    if format != "duckdb":
        require_extra(format, f"Exporting to {format}")


@contextmanager
def _explained(format: str) -> Iterator[None]:
    try:
        yield
    except LakegateError:
        raise
    except Exception as error:  # The table libraries have no common root for their errors.
        cause = redact(" ".join(str(error).split()))[:500] or type(error).__name__
        raise StorageError(
            f"The {format} export failed: {cause}. The lake's tables are unchanged."
        ) from error
