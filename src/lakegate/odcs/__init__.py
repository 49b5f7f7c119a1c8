"""The Open Data Contract Standard, version 3."""

from lakegate.odcs.from_contract import import_contract

__all__ = ["import_contract"]
