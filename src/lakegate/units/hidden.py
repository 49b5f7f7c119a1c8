"""What masks leave behind: in place of a text, and in a gate key."""

HIDDEN = "***"
"""Stands where a text is not shown because it is, or may hold, a masked value."""
MARK = "~"
"""In a rows key or a gate key, it comes before the digest of each mask."""


def has_marks(gate_key: str) -> bool:
    """Whether a batch was gated under some mask."""
    return MARK in gate_key
