"""Lakegate: a lakehouse for data that other people send you.

    lake = lakegate.open("project")
    lake.run()
    lake.sql("from serving.summary").pl()

The names in `__all__` are the public API. Every submodule is private.
"""

import os
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from lakegate.errors import (
    CatalogError,
    ConflictError,
    DefinitionError,
    DirtyWarning,
    LakegateError,
    RefusedError,
    StorageError,
    UnknownOutcomeError,
    UsageError,
)

if TYPE_CHECKING:
    from lakegate.dlt import dlt_destination
    from lakegate.drill import Drill
    from lakegate.lake.lake import Lake
    from lakegate.lake.results import (
        AmendmentReport,
        BranchReport,
        CheckReport,
        DataUnit,
        DeliveryReport,
        ErasedFrom,
        Exported,
        FaultReport,
        FeedReport,
        HoleReport,
        Lineage,
        LogEntry,
        Measurement,
        Receipt,
        Rejects,
        RunResult,
        Scorecard,
        SenderReport,
        SinkReport,
        Status,
        TableChange,
        TableReport,
        TableSummary,
    )
    from lakegate.lake.rows import Rows
    from lakegate.maintenance.compact import Compacted
    from lakegate.maintenance.copy import Copied
    from lakegate.maintenance.gc import Collected
    from lakegate.maintenance.verify import Verification
    from lakegate.units import Location, TableDiff

__version__ = "0.1.0"

__all__ = [
    "AmendmentReport",
    "BranchReport",
    "CatalogError",
    "CheckReport",
    "Collected",
    "Compacted",
    "ConflictError",
    "Copied",
    "DataUnit",
    "DefinitionError",
    "DeliveryReport",
    "DirtyWarning",
    "Drill",
    "ErasedFrom",
    "Exported",
    "FaultReport",
    "FeedReport",
    "HoleReport",
    "Lake",
    "LakegateError",
    "Lineage",
    "Location",
    "LogEntry",
    "Measurement",
    "Receipt",
    "RefusedError",
    "Rejects",
    "Rows",
    "RunResult",
    "Scorecard",
    "SenderReport",
    "SinkReport",
    "Status",
    "StorageError",
    "TableChange",
    "TableDiff",
    "TableReport",
    "TableSummary",
    "UnknownOutcomeError",
    "UsageError",
    "Verification",
    "dlt_destination",
    "open",
]

# Importing `lakegate` loads neither the engine nor the catalog, which keeps `--help` instant.
_HOMES = {
    "Collected": "maintenance.gc",
    "Compacted": "maintenance.compact",
    "Copied": "maintenance.copy",
    "Drill": "drill",
    "Verification": "maintenance.verify",
    "Lake": "lake.lake",
    "Rows": "lake.rows",
    "Location": "units",
    "TableDiff": "units",
    "dlt_destination": "dlt",
}


def open(
    path: str | os.PathLike[str] = ".",
    *,
    progress: Callable[[str, int, int], None] | None = None,
    branch: str | None = None,
) -> "Lake":
    """Open the project in a folder, on `branch`, `LAKEGATE_BRANCH` or `main`.

    `progress` is called with a step's name, tasks done and tasks in all.
    """
    from lakegate.lake.lake import Lake
    from lakegate.project import find_project
    from lakegate.sinks.lazy import LazySinks

    return Lake(find_project(path), progress, LazySinks(), branch)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'lakegate' has no attribute {name!r}")
    return getattr(import_module(f"lakegate.{_HOMES.get(name, 'lake.results')}"), name)
