"""An export that someone asks for."""

from dataclasses import replace
from pathlib import Path

from lakegate.errors import UsageError
from lakegate.lake.arguments import refuse_postgres_options
from lakegate.lake.outboxes import Outbox
from lakegate.lake.results import Exported
from lakegate.lake.sinks import ExportRequest
from lakegate.pipeline.context import Context
from lakegate.project.exports import POSTGRES_URL, Export, is_postgres_url
from lakegate.sinks.exports.choice import known_shapes, require_exportable
from lakegate.sinks.exports.formats import Options, require_library, write_export


def export_once(context: Context, request: ExportRequest) -> Exported:
    """The lease keeps `gc` and other exports away meanwhile."""
    settings = _settings_for(context, request)
    require_library(settings.format)
    with context.catalog.read() as state:  # A wrong name changes nothing, and waits for no lease.
        require_exportable(known_shapes(context, state), request.tables)
    file = Path(request.to) if request.to and request.format == "duckdb" else None
    with context.catalog.write() as writer:
        if settings.format != "postgres":  # This may replace what the format's sink wrote.
            with context.catalog.read() as state:
                outbox = Outbox.of(state, settings.key)
            writer.commit(replace(outbox, cursor=None).saved_as(settings.key))
        options = Options(file, reloads=request.reloads, takes_over=request.takes_over)
        return write_export(context, writer, settings, options)


def _settings_for(context: Context, request: ExportRequest) -> Export:
    """Return the request as settings. What it leaves out comes from the project's export to that format."""
    format, tables = request.format, tuple(request.tables)
    listed = [export for export in context.project.settings.exports if export.format == format]
    if format == "postgres":
        return _postgres_settings(request, listed)
    if format not in ("delta", "iceberg", "duckdb"):
        raise UsageError(f"There is no format `{format}`. The formats: postgres, delta, iceberg, duckdb.")
    refuse_postgres_options(request.schema, request.reloads, request.takes_over)
    if request.to and format != "duckdb":
        raise UsageError(f"A {format} export stays with the lake's files, so it takes no --to.")
    return Export.model_validate(
        {"format": format, "tables": tables, "catalog": listed[0].catalog if listed else None}
    )


def _postgres_settings(request: ExportRequest, listed: list[Export]) -> Export:
    if request.to:
        if not is_postgres_url(str(request.to)):
            raise UsageError(f"--to takes {POSTGRES_URL}.")
        given = {"format": "postgres", "tables": tuple(request.tables), "to": request.to}
        return Export.model_validate(given | {"schema": request.schema or None})
    if len(listed) != 1:
        raise UsageError("Name the database with --to URL, as `exports` does not list exactly one.")
    tables, schema = tuple(request.tables) or listed[0].tables, request.schema or listed[0].schema_
    return listed[0].model_copy(update={"tables": tables, "schema_": schema})
