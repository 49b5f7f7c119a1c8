"""Plain, immutable values that every layer shares."""

from lakegate.units.deliveries import Delivery, Findings, Gated, Part, State
from lakegate.units.identity import digest, new_id, utc_now
from lakegate.units.results import Audit, CheckResult, Measures, Sample
from lakegate.units.tables import File, Hole, Location, Schema, Shape, Table, Unit

__all__ = [
    "Audit",
    "CheckResult",
    "Delivery",
    "File",
    "Findings",
    "Gated",
    "Hole",
    "Location",
    "Measures",
    "Part",
    "Sample",
    "Schema",
    "Shape",
    "State",
    "Table",
    "Unit",
    "digest",
    "new_id",
    "utc_now",
]
