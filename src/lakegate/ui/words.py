"""Values as a page shows them."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime
from uuid import UUID

from lakegate import CheckReport, DeliveryReport, Measurement
from lakegate.checks.learned.metrics import is_share
from lakegate.lake.display import full_name, printable

MARKS = {
    **dict.fromkeys(
        ["published", "current", "passed", "approved", "amended", "committed", "repaired", "up to date"], "✓"
    ),
    **dict.fromkeys(["held", "failed", "errored", "refused", "behind"], "!"),
    "waiting": "⋯",
    "late": "◷",
    "not due": "·",
    **dict.fromkeys(["rejected", "missed"], "×"),
    **dict.fromkeys(["replaced", "not current"], "→"),
    **dict.fromkeys(["warned", "dirty"], "~"),
    "received": "↓",
    **dict.fromkeys(["recalled", "withdrawn"], "↺"),
    "edited": "✎",
    "quarantined": "⊘",
    "waived": "*",
}
"""A sign for each state, so that colour is never the only one."""

_MOST_MORE_DIGITS = 12
_WIDEST_CELL = 400
_FAILURES = {"hold": "failed", "warn": "warned", "quarantine": "quarantined", "allow": "repaired"}


def mark(state: str) -> str:
    return MARKS.get(state, "–")


def visible(text: str) -> str:
    """Spell out the control codes that a page would not show as white space."""
    return printable(text, keep="\t\n\r")


def cut(value: str, most: int = _WIDEST_CELL) -> str:
    return value if len(value) <= most else f"{value[: most - 1]}…"


def squeeze(value: str, most: int) -> str:
    """Shorten a name by leaving out its middle, since names in a series differ at the end."""
    start = most // 3
    return value if len(value) <= most else f"{value[:start]}…{value[start + 1 - most :]}"


def number(value: float, more_digits: int = 0) -> str:
    if not math.isfinite(value) or abs(value) >= 1e15:
        return f"{value:.3g}"
    if value == round(value):
        return f"{value:,.0f}"
    return f"{value:,.{more_digits}f}" if abs(value) >= 100 else f"{value:.{3 + more_digits}g}"


def amount(value: float, check: str, *limits: float | None) -> str:
    """Return what a check measured, in the unit of its limits, and never rounded onto or across one."""
    scale, unit, whole = (100, "%", 1) if is_share(check) else (1, "", None)
    bounds = [limit * scale for limit in (*limits, whole) if limit is not None]
    value *= scale
    for more_digits in range(_MOST_MORE_DIGITS):
        shown = float((text := number(value, more_digits)).replace(",", ""))
        if all((shown - bound) * (value - bound) > 0 for bound in bounds if bound != value):
            return text + unit
    return number(value) + unit


def when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def distinct_names(deliveries: Iterable[DeliveryReport]) -> dict[UUID, str]:
    """Name each delivery, with its feed if they have several, and its version if another has its name."""
    ordered = sorted(deliveries, key=lambda delivery: delivery.arrived)
    has_feeds = len({delivery.feed for delivery in ordered}) > 1
    names = {one.id: full_name(one) if has_feeds else one.name for one in ordered}
    latest = {name: id for id, name in names.items()}
    return {id: name if latest[name] == id else f"an earlier {name}" for id, name in names.items()}


def outcome(check: CheckReport | Measurement) -> str:
    """Return what came of a check, in one word."""
    if check.status not in ("failed", "errored"):
        return check.status
    if check.waived:
        return "waived"
    return "errored" if check.status == "errored" else _FAILURES[check.on_fail]
