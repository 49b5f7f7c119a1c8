"""A name that the drill imports from here."""

from lakegate.gate.typed_rows import WAS_CHECKED

__all__ = ["WAS_CHECKED"]
