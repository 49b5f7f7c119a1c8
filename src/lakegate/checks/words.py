"""Numbers as a person would write them."""

import math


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
    return f"{number(round(value, 1) if abs(value) >= 1 else value)}%"
