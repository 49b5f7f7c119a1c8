"""Python values as an Arrow column in which none of them is changed."""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
from dlt.common.json import json

from lakegate.readers.parquet import MIXED_PARTS

MIXED = pa.struct([(part, pa.string()) for part in MIXED_PARTS])
"""For a column that no Arrow type would keep as it is: each value's text, and its own type."""
MOST_DIGITS = 38

_USUAL_SCALE = 9
_KINDS = {str: "text", int: "int", float: "float", bool: "bool", date: "date", dict: "json", list: "json"}
# None for decimals and zoned times: Arrow would give them all one scale, or one offset.
_ARROW_TYPES = {
    "text": pa.string(),
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "json": pa.json_(),
    "bytes": pa.binary(),
}


def column_of(values: Sequence[Any]) -> Any:
    """Return the values in their own type if they share one, or else as `MIXED`."""
    kinds = {_kind(value) for value in values if value is not None}
    if not kinds:
        return pa.nulls(len(values))
    if len(kinds) > 1 or (kind := kinds.pop()) not in _ARROW_TYPES:
        return mixed(values)
    if kind in ("text", "json"):
        values = [None if value is None else _text(value) for value in values]
    return pa.array(values, _ARROW_TYPES[kind])


def mixed(values: Sequence[Any]) -> Any:
    return pa.array([None if value is None else (_text(value), _kind(value)) for value in values], MIXED)


def _kind(value: Any) -> str:
    """Return a value's contract type; or `bytes`, or `exact` for a number that is too long for the usual."""
    if type(value) in _KINDS:
        return "exact" if type(value) is int and value >= 2**63 else _KINDS[type(value)]
    if isinstance(value, datetime):
        return "timestamptz" if value.tzinfo else "timestamp"
    if isinstance(value, bytes):
        return "bytes"
    if isinstance(value, Decimal) and value.is_finite():
        places, digits = -int(value.as_tuple().exponent), value.adjusted() + 1
        fits = places <= _USUAL_SCALE and digits <= MOST_DIGITS - _USUAL_SCALE
        return f"decimal({MOST_DIGITS},{_USUAL_SCALE})" if fits else "exact"
    return "text"


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool | dict | list):
        return json.dumps(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    is_plain = isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) <= MOST_DIGITS
    return f"{value:f}" if is_plain else str(value)
