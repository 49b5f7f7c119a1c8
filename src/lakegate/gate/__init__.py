"""The row gate: one delivery's bytes and its contract in; typed rows, quarantine and findings out."""

from lakegate.gate.contract import contract_schema
from lakegate.gate.task import GateTask, Part

__all__ = ["GateTask", "Part", "contract_schema"]
