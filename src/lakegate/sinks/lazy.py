"""The sinks as a `Lake` calls them. Each is imported only by a project that uses it."""

from datetime import datetime
from importlib.util import find_spec
from typing import TYPE_CHECKING

from lakegate.catalog import Writer
from lakegate.errors import require_extra
from lakegate.lake.results import Exported, RunResult
from lakegate.lake.sinks import ExportRequest
from lakegate.pipeline.context import Context
from lakegate.storage import Storage

if TYPE_CHECKING:
    from lakegate.maintenance.verify import Remark


class LazySinks:
    def update(self, context: Context, result: RunResult) -> None:
        if context.project.settings.sinks:
            from lakegate.sinks.update import update_sinks

            update_sinks(context, result)

    def export(self, context: Context, request: ExportRequest) -> Exported:
        from lakegate.sinks.exports.once import export_once
        from lakegate.sinks.update import retry_exports

        exported = export_once(context, request)
        retry_exports(context, request.format)
        return exported

    def refresh(self, context: Context, writer: Writer) -> bool:
        from lakegate.sinks.exports.refresh import refresh_exports

        return refresh_exports(context, writer)

    def compare(self, context: Context) -> list["Remark"]:
        if not (exports := [export for export in context.project.settings.exports if export.to]):
            return []
        require_extra("postgres", "Comparing a postgres export")
        from lakegate.sinks.exports.postgres.compare import differences

        return [remark for export in exports for remark in differences(context, export)]

    def outdated_files(self, storage: Storage, since: datetime) -> dict[str, int]:
        if not (
            find_spec("pyiceberg") and (sizes := storage.stored(["exports/iceberg"], with_metadata=True))
        ):
            return {}
        from lakegate.sinks.exports.iceberg_history import outdated_files

        return outdated_files(storage, sizes, since)
