"""Values as a page shows them."""

import json
import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from uuid import UUID

from lakegate import CheckReport, DataUnit, DeliveryReport, Measurement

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

_INVISIBLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SHARE = re.compile(
    r"learned (keys|duplicates|.*\.(nulls|zeros|negatives|gaps|format|constant|changes|values|missing|range|"
    r"spelling|case|separators|width|precision|order|dependency|offset|hours|falls))"
)
_WIDEST_CELL = 400
_FAILURES = {"hold": "failed", "warn": "warned", "quarantine": "quarantined", "allow": "repaired"}


def mark(state: str) -> str:
    return MARKS.get(state, "–")


def visible(text: str) -> str:
    """Spell out control codes, since one that turns the text around could disguise a file's name."""
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def text(value: object) -> str:
    """Return a value from a query as text."""
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.hex() if isinstance(value, bytes) else str(value)


def cut(value: str, most: int = _WIDEST_CELL) -> str:
    return value if len(value) <= most else f"{value[: most - 1]}…"


def squeeze(value: str, most: int) -> str:
    """Shorten a name by leaving out its middle, since names in a series differ at the end."""
    start = most // 3
    return value if len(value) <= most else f"{value[:start]}…{value[start + 1 - most :]}"


def number(value: float) -> str:
    if not math.isfinite(value) or abs(value) >= 1e15:
        return f"{value:.3g}"
    return f"{value:,.0f}" if value == round(value) or abs(value) >= 100 else f"{value:.3g}"


def amount(value: float, check: str) -> str:
    """Return a value that a check measured, in the unit of its limit."""
    return f"{number(value * 100)}%" if is_share(check) else number(value)


def is_share(check: str) -> bool:
    return bool(_SHARE.fullmatch(check))


def size(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 1000:
            return f"{number(count)} {unit}"
        count /= 1000
    return f"{number(count)} TB"


def when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def abridged(items: Iterable[object], most: int = 5) -> str:
    names = list(dict.fromkeys(map(str, items)))
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} more"


def distinct_names(deliveries: Iterable[DeliveryReport]) -> dict[UUID, str]:
    """Name each delivery, with its feed if they have several, and its version if another has its name."""
    ordered = sorted(deliveries, key=lambda delivery: delivery.arrived)
    has_feeds = len({delivery.feed for delivery in ordered}) > 1
    names = {one.id: f"{one.feed}/{one.name}" if has_feeds else one.name for one in ordered}
    latest = {name: id for id, name in names.items()}
    return {id: name if latest[name] == id else f"an earlier {name}" for id, name in names.items()}


def outcome(check: CheckReport | Measurement) -> str:
    """Return what came of a check, in one word."""
    if check.status not in ("failed", "errored"):
        return check.status
    if check.waived:
        return "waived"
    return "errored" if check.status == "errored" else _FAILURES[check.on_fail]


def subject(check: CheckReport) -> str:
    return check.table if check.partition is None else f"{check.table}@{check.partition}"


def unit_state(unit: DataUnit) -> str:
    if unit.is_recalled:
        return "recalled"
    if unit.is_current:
        return "dirty" if unit.is_dirty else "current"
    return "not current"
