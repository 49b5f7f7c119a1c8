"""Names, lists and sizes as both the command line and the page show them."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from lakegate.errors import counted

if TYPE_CHECKING:
    from lakegate.lake.results import CheckReport, DataUnit, DeliveryReport, SenderReport

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "\n") -> str:
    """Spell out the control codes but those in `keep`. One could drive a terminal, or disguise a name."""
    return _CONTROL.sub(
        lambda code: code[0] if code[0] in keep else code[0].encode("unicode_escape").decode(), text
    )


def abridged(items: Iterable[object], most: int = 6) -> str:
    """Join the distinct items with commas. Of more than `most`, the last ones are only counted."""
    names = list(dict.fromkeys(map(str, items)))
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} more"


def size_text(size: int) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:,.1f}".removesuffix(".0") + f" {unit}"
    return counted(size, "byte")


def full_name(report: "DeliveryReport | SenderReport") -> str:
    """Return `feed/name`. As a REF, it names the sender, or the latest delivery of that name."""
    return f"{report.feed}/{report.name}"


def subject(check: "CheckReport") -> str:
    return check.table if check.partition is None else f"{check.table}@{check.partition}"


def unit_state(unit: "DataUnit") -> str:
    if unit.is_recalled:
        return "recalled"
    if unit.is_current:
        return "dirty" if unit.is_dirty else "current"
    return "not current"
