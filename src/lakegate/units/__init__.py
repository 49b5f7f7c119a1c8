"""Plain, immutable values that every layer shares."""

from lakegate.units.deliveries import Delivery, Findings, GateResult, State
from lakegate.units.head import Attribution, Changes, Decision, Event, Head, Layout, Seen, TableState
from lakegate.units.identity import digest, new_id, utc_now
from lakegate.units.reasons import Quoted, Reason, Tally
from lakegate.units.results import Audit, CheckResult, Measures, Sample, TableDiff
from lakegate.units.tables import DataFile, Hole, Location, Schema, Shape, Table, Unit

__all__ = [
    "Attribution",
    "Audit",
    "Changes",
    "CheckResult",
    "DataFile",
    "Decision",
    "Delivery",
    "Event",
    "Findings",
    "GateResult",
    "Head",
    "Hole",
    "Layout",
    "Location",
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
    "digest",
    "new_id",
    "utc_now",
]
