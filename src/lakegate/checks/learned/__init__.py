"""Checks that need no configuration: a delivery's profile against published history."""

from lakegate.checks.learned.history import HISTORY, Seen
from lakegate.checks.learned.judging import describe, judge
from lakegate.checks.learned.profiling import profile
from lakegate.checks.learned.skips import check_skips

__all__ = ["HISTORY", "Seen", "check_skips", "describe", "judge", "profile"]
