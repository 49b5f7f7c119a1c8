"""Plain, immutable values that every layer shares."""

from lakegate.units.changes import Changes
from lakegate.units.deliveries import (
    PENDING,
    Amendment,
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
from lakegate.units.records import (
    MAIN,
    Attribution,
    Decision,
    Event,
    InboxFault,
    Layout,
    Marker,
    Seen,
    TableState,
)
from lakegate.units.results import Audit, CheckResult, Measures, Sample, TableDiff
from lakegate.units.tables import DataFile, Hole, Location, Packed, Schema, Shape, Table, Unit, files_in

__all__ = [
    "MAIN",
    "PENDING",
    "Amendment",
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
    "Packed",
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
