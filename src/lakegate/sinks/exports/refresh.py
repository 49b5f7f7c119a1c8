"""After an erasure: exporting again whatever has been exported, so that nothing points at the old files."""

import logging

from lakegate.catalog import Writer, retention
from lakegate.errors import LakegateError
from lakegate.lake.outboxes import sinks_behind
from lakegate.pipeline.context import Context
from lakegate.project.exports import Export
from lakegate.sinks.exports.formats import Options, write_export
from lakegate.sinks.exports.tables import tables_key

log = logging.getLogger("lakegate")


def refresh_exports(context: Context, writer: Writer) -> bool:
    """Returns whether no export is left behind."""
    catalogs: dict[str, object] = {
        export.format: export.catalog for export in context.project.settings.exports
    }
    with context.catalog.read() as state:
        tables = {format: state.cursor(tables_key(format)) for format in ("delta", "iceberg")}
        due = [
            Export.model_validate({"format": format, "tables": tuple(names), "catalog": catalogs.get(format)})
            for format, names in tables.items()
            if names
        ]
        due += (
            [Export.model_validate({"format": "duckdb"})]
            if "duckdb" not in catalogs and retention.pins(state, "duckdb/lake")
            else []
        )
        is_current = not any(sink.ref.startswith("exports:") for sink in sinks_behind(context.project, state))
    for export in due:
        try:
            write_export(context, writer, export, Options(skips_unchanged=True))
        except LakegateError as error:
            log.warning("The erasure has not reached the %s export: %s", export.format, error)
            is_current = False
    return is_current
