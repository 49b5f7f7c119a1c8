"""The Open Data Contract Standard, version 3."""

from lakegate.interop.odcs.importing import import_contract

__all__ = ["import_contract"]
