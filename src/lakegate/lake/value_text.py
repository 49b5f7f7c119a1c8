"""Values as JSON and as the cells of a table or a CSV file, with nothing lost."""

import dataclasses
import json
import math
import re
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal

from lakegate.spreadsheets import inert


class TimeText(str):
    """A time or interval as the engine spells it, since Python's types cannot hold it."""


def cell_text(value: object) -> str:
    if isinstance(value, list | tuple | dict | bool):
        return to_json(value)
    if isinstance(value, Decimal):
        return f"{value:f}"
    return value.hex() if isinstance(value, bytes) else str(value)


def csv_cell(value: object) -> str | None:
    """Return a cell's text, which no spreadsheet runs as a formula; None for NULL."""
    if value is None:
        return None
    return inert(value) if type(value) is str else cell_text(value)


def to_json(value: object) -> str:
    """Return strict JSON in which decimals keep all their digits. NaN and infinity become text."""
    if isinstance(value, float | Decimal):
        if not math.isfinite(value):
            return json.dumps(json.dumps(float(value)))
        return repr(value) if isinstance(value, float) else f"{value:f}"
    if isinstance(value, TimeText):
        return json.dumps(re.sub(r"(?<=\d) (?=\d\d:)", "T", value))
    if value is None or isinstance(value, str | int):
        return json.dumps(value, ensure_ascii=False)
    if dataclasses.is_dataclass(value):
        return to_json({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    if isinstance(value, Mapping):
        return (
            "{"
            + ", ".join(f"{to_json(cell_text(key))}: {to_json(member)}" for key, member in value.items())
            + "}"
        )
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(to_json, value)) + "]"
    if isinstance(value, bytes):
        return to_json(value.hex())
    return to_json(value.isoformat() if isinstance(value, date | time) else str(value))
