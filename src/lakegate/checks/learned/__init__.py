"""Checks that need no configuration: a delivery's profile against published history."""

from lakegate.checks.learned.history import HISTORY, Seen
from lakegate.checks.learned.judging import check_skips, describe, judge
from lakegate.checks.learned.profiling import profile

__all__ = ["HISTORY", "Seen", "check_skips", "describe", "judge", "profile"]
