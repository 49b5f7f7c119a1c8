"""Declared and learned checks."""

from lakegate.checks.audit import BATCH, audit, failing_rows
from lakegate.checks.drift import Baseline, judge_drift, measure_key
from lakegate.checks.rules import is_row_rule, on_fail, reads

__all__ = [
    "BATCH",
    "Baseline",
    "audit",
    "failing_rows",
    "is_row_rule",
    "judge_drift",
    "measure_key",
    "on_fail",
    "reads",
]
