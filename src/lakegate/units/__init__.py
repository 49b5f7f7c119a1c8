"""Plain, immutable values that every layer shares."""

from lakegate.units.deliveries import Delivery, Findings, Gated, Part, State
from lakegate.units.head import Changes, Credit, Event, Head, Layout, Mark, Seen, Standing
from lakegate.units.identity import digest, new_id, utc_now
from lakegate.units.results import Audit, CheckResult, Measures, Sample, TableDiff
from lakegate.units.tables import File, Hole, Location, Schema, Shape, Table, Unit

__all__ = [
    "Audit",
    "Changes",
    "CheckResult",
    "Credit",
    "Delivery",
    "Event",
    "File",
    "Findings",
    "Gated",
    "Head",
    "Hole",
    "Layout",
    "Location",
    "Mark",
    "Measures",
    "Part",
    "Sample",
    "Schema",
    "Seen",
    "Shape",
    "Standing",
    "State",
    "Table",
    "TableDiff",
    "Unit",
    "digest",
    "new_id",
    "utc_now",
]
