"""What a `Lake` asks of the sinks. They are built on this package, so `lakegate.open` hands them in."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Protocol

from lakegate.catalog import Writer
from lakegate.lake.results import Exported, RunResult
from lakegate.pipeline.context import Context
from lakegate.storage import Storage

if TYPE_CHECKING:
    from lakegate.maintenance.verify import Remark


@dataclass(frozen=True)
class ExportRequest:
    """The arguments of `Lake.export`."""

    format: str
    tables: Sequence[str] = ()
    to: str | os.PathLike[str] | None = None
    schema: str | None = None
    reloads: bool = False
    takes_over: bool = False


class Sinks(Protocol):
    def update(self, context: Context, result: RunResult) -> None:
        """Send all that is due. Never raises: the commit has landed, and what fails stays due."""

    def export(self, context: Context, request: ExportRequest) -> Exported:
        """Export the tables once, as they stand."""

    def refresh(self, context: Context, writer: Writer) -> bool:
        """Update every export among the lake's files, listed or not. Returns whether none is behind."""

    def compare(self, context: Context) -> list["Remark"]:
        """Return how the databases that follow the lake differ from it."""

    def outdated_files(self, storage: Storage, since: datetime) -> dict[str, int]:
        """Return the size, by location, of the metadata that no export has needed after `since`."""
