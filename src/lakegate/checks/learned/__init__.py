"""Checks that need no configuration: a delivery's profile against published history."""

from lakegate.checks.learned.families import settled_checks
from lakegate.checks.learned.history import HISTORY, ProfiledBatch
from lakegate.checks.learned.profiles import profile
from lakegate.checks.learned.results import describe, judge
from lakegate.checks.learned.skips import check_skips
from lakegate.checks.learned.standing import fired

__all__ = [
    "HISTORY",
    "ProfiledBatch",
    "check_skips",
    "describe",
    "fired",
    "judge",
    "profile",
    "settled_checks",
]
