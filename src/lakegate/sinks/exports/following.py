"""An export that follows every commit."""

from lakegate.catalog import LakeState, Writer, retention
from lakegate.pipeline.context import Context
from lakegate.project.exports import Export
from lakegate.sinks.exports.choice import known_shapes, require_known
from lakegate.sinks.exports.formats import Options, write_export
from lakegate.sinks.protocol import Cursor, Message
from lakegate.units import digest


class ExportSink:
    """It has one message, which exports the tables as they stand."""

    def __init__(self, context: Context, settings: Export) -> None:
        self._context = context
        self._settings = settings

    def pending(self, state: LakeState, cursor: Cursor | None) -> tuple[list[Message], Cursor]:
        settings, project = self._settings, self._context.project
        # Metadata with absolute paths must follow a folder that moved, and a unit that moved to another file.
        place, retired = state.storage.url("data"), retention.last_retirement(state)
        catalog = [settings.catalog] if settings.catalog else []
        version = digest(state.commit, project.fingerprint, settings.tables, place, *catalog)
        current = {"version": version, "retired": retired and retired.isoformat()}
        return [] if cursor == current else [{"export": settings.format}], current

    def send(self, message: Message, writer: Writer) -> None:
        write_export(self._context, writer, self._settings, Options(skips_unchanged=True))
        # Only now, so that a mistyped name keeps no recall from the others. A deleted model is no mistake.
        if self._settings.tables:
            with self._context.catalog.read() as state:
                ever = [*known_shapes(self._context, state), *(name for name, _, _ in state.shape_history)]
            require_known(ever, self._settings.tables)
