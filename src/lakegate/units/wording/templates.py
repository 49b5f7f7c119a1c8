"""How a code's sentence is filled in, and numbers as a person would write them."""

import math
from collections.abc import Mapping
from enum import Enum
from string import Formatter
from typing import Any

from lakegate.errors import counted

MOST_LISTED = 5
RESEND = "Ask for it to be sent again"


class Code(Enum):
    """A kind of cause. Its name is stored and never changes; its value is its sentence, which may.

    A sentence is a format string over the reason's `column` and figures, with these further specs:

        {n:number}  {share:percent}  {n:#record}  {n:#row has|rows have}  {n:?fails|fail}
        {items}          joined by commas; likewise {items:join; } and {items:list}, which stops at five
        {names:`list}    each item in backticks, then any of the above
        {hint:if; }      nothing if the figure is empty; otherwise `; ` and the figure
    """


def the_limit(setting: str) -> str:
    """Return the end of a sentence about one of the `limits`."""
    unit = " bytes" if setting.endswith("size") else ""
    return f"the limit of {{limit:,}}{unit}. If that is meant, raise `limits.{setting}`"


class _Filler(Formatter):
    def format_field(self, value: Any, spec: str) -> str:
        if spec.startswith("if"):
            return spec[2:] + self.format_field(value, "") if value else ""
        if isinstance(value, tuple):
            return _listed(value, spec)
        if spec in ("number", "percent"):
            return number(value) if spec == "number" else percent(value)
        if spec.startswith("#"):
            return counted(value, *spec[1:].split("|"))
        if spec.startswith("?"):
            return spec[1:].split("|")[0 if value == 1 else 1]
        return format(value, spec)


def fill(code: Code, figures: Mapping[str, object]) -> str:
    return _Filler().vformat(code.value, (), figures)


def _listed(items: tuple[object, ...], spec: str) -> str:
    texts = [f"`{item}`" if spec.startswith("`") else str(item) for item in items]
    if spec.lstrip("`") == "list" and len(texts) > MOST_LISTED:
        return f"{', '.join(texts[:MOST_LISTED])} and {len(texts) - MOST_LISTED:,} more"
    return (spec.partition("join")[2] or ", ").join(texts)


def number(value: float | None) -> str:
    if value is None:
        return "NULL"
    if not math.isfinite(value):
        return str(value)
    if value == round(value) or abs(value) >= 10_000:
        return f"{value:,.0f}"
    return f"{value:,.2f}".rstrip("0").rstrip(".") if abs(value) >= 1 else f"{value:.3g}"


def percent(share: float) -> str:
    value = share * 100
    if 99.95 <= value < 100:  # Nearly all must not read as all.
        return f"{min(value, 99.99):.2f}%"
    return f"{number(round(value, 1) if abs(value) >= 1 else value)}%"
