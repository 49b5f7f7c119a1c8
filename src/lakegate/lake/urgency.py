"""Which senders most need attention."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lakegate.lake.results import SenderReport

URGENT = ("held", "waiting", "late")
"""The most urgent first."""


def by_urgency(senders: Iterable["SenderReport"]) -> list["SenderReport"]:
    return sorted(senders, key=lambda sender: (_rank(sender), not sender.absent_from, not sender.is_active))


def is_urgent(sender: "SenderReport") -> bool:
    return _rank(sender) < len(URGENT)


def _rank(sender: "SenderReport") -> int:
    states = {*sender.periods.values(), "late" if sender.is_late else ""}
    return next((rank for rank, state in enumerate(URGENT) if state in states), len(URGENT))
