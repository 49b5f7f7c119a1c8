"""Exports: metadata through which other engines read the lake's own files."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lakegate.catalog import Snapshot
from lakegate.errors import LakegateError, StorageError, UsageError, did_you_mean, redact, require_extra
from lakegate.pipeline.context import Context
from lakegate.project import feed_table
from lakegate.project.integrations import Export
from lakegate.sinks.outbox import read_note, write_notes
from lakegate.units import Shape, Table, digest

if TYPE_CHECKING:
    from lakegate.catalog import Writer
    from lakegate.engine import Session


@dataclass(frozen=True)
class Exported:
    format: str
    location: str | None
    """What to give a reader; None when each of several tables has its own."""
    tables: dict[str, str]
    """Each table's location."""


def follow_commits(context: Context, wanted: Export) -> None:
    with context.catalog.read() as snapshot:
        followed = read_note(snapshot, _note(wanted.format)).get("cursor")
        if followed == _cursor(context, snapshot, wanted.tables):
            return
    export(context, wanted.format, wanted.tables, is_following=True)


def export(
    context: Context, format: str, names: Sequence[str], to: Path | None = None, is_following: bool = False
) -> Exported:
    """Export these tables, or all, as they stand. The lease keeps `gc` and other exports away meanwhile."""
    if format != "duckdb":
        require_extra(format, f"Exporting to {format}")
    with context.catalog.read() as snapshot:
        chosen_tables(context, snapshot, names)  # A wrong name changes nothing, and waits for no lease.
    with context.catalog.write() as writer:
        with context.catalog.read() as snapshot:
            tables = chosen_tables(context, snapshot, names)
            cursor = _cursor(context, snapshot, names) if is_following else None
            known = read_note(snapshot, _note(format)).get("tables", {})
            engine = context.engine(snapshot)
        with closing(engine), engine.session() as session, _explained(format):
            if format == "duckdb":
                location = _export_views(context, writer, session, tables, to)
                found = dict.fromkeys((table.name for table in tables), location)
            else:
                from lakegate.sinks.exports.tables import TableExporter

                exporter = TableExporter(context.catalog, writer, session, format, known)
                found = exporter.export(tables, trusts_record=is_following)
                location = next(iter(found.values())) if len(found) == 1 else ""
        write_notes(writer, {_note(format): {"cursor": cursor, "tables": known}})
    return Exported(format, location or None, found)


def chosen_tables(context: Context, snapshot: Snapshot, names: Sequence[str]) -> list[Table]:
    """The named tables, or every one whose columns are known. One with no data yet is empty."""
    shapes = snapshot.shapes()
    declared = [*(feed_table(feed) for feed in context.project.feeds), *context.project.models]
    if any(name not in shapes for name in declared):
        shapes = {name: Shape(each) for name, each in context.definitions(snapshot).schemas.items()} | shapes
    spelled = {name.lower(): name for name in shapes}
    for name in names:
        if name.lower() not in spelled:
            raise UsageError(f"There is no feed's table or model {name}.{did_you_mean(name, shapes)}")
    wanted = dict.fromkeys(spelled[name.lower()] for name in names) or sorted(shapes)
    tables = [snapshot.table(name, shapes[name]) for name in wanted if shapes[name].schema]
    if names and not tables:
        raise UsageError(f"{names[0]} has no columns until its first data is published.")
    return tables


def _export_views(
    context: Context, writer: "Writer", session: "Session", tables: list[Table], to: Path | None
) -> str:
    from lakegate.sinks.exports.files import keeping
    from lakegate.sinks.exports.views import database_path, write_views

    path = database_path(session.storage, to)
    files = [unit.file for table in tables for unit in table.units]
    with keeping(context.catalog, writer, f"duckdb/{digest(str(path)) if to else 'lake'}", files):
        write_views(session.storage, tables, path)
    return str(path)


def _note(format: str) -> str:
    return f"exports/{format}"


def _cursor(context: Context, snapshot: Snapshot, names: Sequence[str]) -> str:
    """Holds the storage's place too: metadata with absolute paths must follow a folder that moved."""
    place = context.storage(snapshot).url("data")
    return digest(snapshot.head_commit(), context.project.fingerprint, names, place)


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
