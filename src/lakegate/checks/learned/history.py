"""Deliveries as the learned checks see them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lakegate.units import File, Schema

HISTORY = 56
"""How many earlier published deliveries make a baseline."""
MINIMUM = 5


@dataclass(frozen=True)
class Seen:
    """A delivery that is being judged, or one in its history."""

    name: str
    as_of: datetime
    profile: dict[str, Any]
    waived: tuple[str, ...] = ()
    """Names of the checks that an approval waived for it."""
    files: tuple[File, ...] = ()
    """Its accepted rows."""
    schema: Schema = ()
    dated: bool = False
    """Whether `as_of` comes from the feed's `as_of`, rather than from its arrival."""
