"""The row gate as a task: one delivery's bytes in; accepted rows, quarantine and findings out."""

from dataclasses import dataclass
from datetime import datetime

from lakegate.project import Feed, Limits
from lakegate.units import File, Schema


@dataclass(frozen=True)
class GateTask:
    feed_name: str
    feed: Feed
    stored: File
    name: str
    as_of: datetime
    limits: Limits
    pinned: Schema = ()
    """Undeclared columns whose type the table has already fixed. They are typed as if declared."""
