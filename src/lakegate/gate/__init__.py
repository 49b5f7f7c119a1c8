"""The row gate: one delivery's bytes and its contract in; typed rows, quarantine and findings out."""

from lakegate.gate.contract import contract_schema
from lakegate.gate.files import Part
from lakegate.gate.task import GateTask

__all__ = ["GateTask", "Part", "contract_schema"]
