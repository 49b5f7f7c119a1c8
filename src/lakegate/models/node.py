"""A model with what analysing it found."""

from dataclasses import dataclass

from lakegate.project import Check, Model


@dataclass(frozen=True)
class Node:
    model: Model
    inputs: tuple[str, ...]
    checks: tuple[Check, ...]
    fingerprint: str
    """Covers what decides its rows: no comment, layout, description or check."""
    fingerprint_before_renames: str
    """The same, had its renamed inputs kept their names; empty if it has none."""
    checks_key: str
    format_1_fingerprint: str
    """The fingerprint in recipes of catalog format 1. It is blind to some whitespace in Python strings."""

    @property
    def name(self) -> str:
        return self.model.name
