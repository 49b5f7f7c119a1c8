"""Plain, immutable values that every layer shares."""

from lakegate.units.changes import (
    MAIN,
    Attribution,
    Changes,
    Decision,
    Event,
    InboxFault,
    Layout,
    Marker,
    Seen,
    TableState,
)
from lakegate.units.deliveries import (
    PENDING,
    Batch,
    DeliveredFile,
    Delivery,
    Digests,
    Findings,
    GateResult,
    State,
)
from lakegate.units.identity import current_actor, digest, new_id, utc_now
from lakegate.units.reasons import Quoted, Reason, Tally
from lakegate.units.results import Audit, CheckResult, Measures, Sample, TableDiff
from lakegate.units.tables import DataFile, Hole, Location, Schema, Shape, Table, Unit, files_in

__all__ = [
    "MAIN",
    "PENDING",
    "Attribution",
    "Audit",
    "Batch",
    "Changes",
    "CheckResult",
    "DataFile",
    "Decision",
    "DeliveredFile",
    "Delivery",
    "Digests",
    "Event",
    "Findings",
    "GateResult",
    "Hole",
    "InboxFault",
    "Layout",
    "Location",
    "Marker",
    "Measures",
    "Quoted",
    "Reason",
    "Sample",
    "Schema",
    "Seen",
    "Shape",
    "State",
    "Table",
    "TableDiff",
    "TableState",
    "Tally",
    "Unit",
    "current_actor",
    "digest",
    "files_in",
    "new_id",
    "utc_now",
]
