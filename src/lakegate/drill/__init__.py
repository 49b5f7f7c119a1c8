"""Corrupting a copy of a delivery, one fault at a time, to see what the checks would catch."""

from lakegate.drill.results import Drill, Notice, Score, Size, Stack, Trial
from lakegate.drill.run import run_drill

__all__ = ["Drill", "Notice", "Score", "Size", "Stack", "Trial", "run_drill"]
