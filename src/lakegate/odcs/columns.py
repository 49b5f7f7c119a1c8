"""A contract's property as a feed's column."""

import re
from collections.abc import Iterator
from typing import Any

from lakegate.engine import ident, literal
from lakegate.odcs.contract import Property

Options = dict[str, Any]
Translation = tuple[str, Options | str | None]
"""What the contract says, and the column options or the row predicate that enforce it, if any can."""

_LOGICAL = {"integer": "int", "number": "float", "boolean": "bool", "date": "date", "timestamp": "timestamp"}
_PHYSICAL = {
    "int": r"u?(tiny|small|medium|big)?(int(eger)?\d*|serial\d?)|long|short",
    "float": r"(float|double|real|numeric|decimal|number|money)\b.*|float\d+",
    "timestamptz": r"timestamp_?l?tz.*|timestamp.* with (local )?time zone|datetimeoffset.*",
    "timestamp": r"(timestamp|datetime).*",
    "date": r"date",
    "bool": r"bool(ean)?",
    "json": r"(jsonb?|object|struct|record|map|array|list|variant)\b.*",
    "text": r"time\b.*|(n?(var)?char|bpchar|character|string|text|uuid).*",
}
# Version 3.0 had no logical type for times, and its `number` covers integers.
_NARROWER = {"float": ("int",), "date": ("timestamp", "timestamptz", "text"), "timestamp": ("timestamptz",)}
_JAVA_TIME = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
}
_JAVA_TIME |= {"HH": "%H", "H": "%H", "hh": "%I", "mm": "%M", "ss": "%S", "SSS": "%g", "SSSSSS": "%f"}
_JAVA_TIME |= {"a": "%p", "Z": "%z", "X": "%z", "XXX": "%z"}
_BOUNDS = {"minimum": ">=", "maximum": "<=", "exclusiveMinimum": ">", "exclusiveMaximum": "<"}
_SIZES = {
    "minLength": "length({}::VARCHAR) >=",
    "maxLength": "length({}::VARCHAR) <=",
    "minItems": "json_array_length({}) >=",
    "maxItems": "json_array_length({}) <=",
    "minProperties": "len(json_keys({})) >=",
    "maxProperties": "len(json_keys({})) <=",
}


def column_type(source: Property) -> str:
    physical = source.physical_type.lower().strip()
    guess = next((kind for kind, pattern in _PHYSICAL.items() if re.fullmatch(pattern, physical)), None)
    exact = re.fullmatch(r"(?:decimal|numeric|number) ?\((\d+)(?:, ?(\d+))?\)", physical)
    if exact and source.logical_type in ("number", None) and 0 < int(exact[1]) <= 38:
        return f"decimal({exact[1]},{exact[2] or 0})"
    if source.logical_type is None:
        return guess or "text"
    if source.logical_type in ("object", "array"):
        # Tools that read a database call any type of its own an object.
        is_nested = source.logical_type == "array" or "properties" in source.others
        return "json" if is_nested or guess == "json" or not physical else "text"
    kind = _LOGICAL.get(source.logical_type, "text")
    if kind == "timestamp" and _is_true(source.logical_type_options.get("timezone")):
        return "timestamptz"
    return guess if guess and guess in _NARROWER.get(kind, ()) else kind


def translations(source: Property, kind: str) -> Iterator[Translation]:
    column = ident(source.column)
    if source.logical_type == "time":
        yield "logicalType time", f"try_cast({column} AS TIME) IS NOT NULL"
    if "properties" in source.others or "items" in source.others:
        yield "the types and rules of its nested values", None
    if width := re.fullmatch(r"n?(?:var)?char ?[(\[](\d+)[)\]]", source.physical_type.lower()):
        yield source.physical_type, f"length({column}) <= {width[1]}" if kind == "text" else None
    for option, value in source.logical_type_options.items():
        yield f"{option} {_shown(value)}", _option(source, kind, option, value)


def _option(source: Property, kind: str, option: str, value: Any) -> Options | str | None:
    column = ident(source.column)
    if option in _BOUNDS:
        return _bound(source, kind, option, str(value))
    if option in _SIZES and str(value).isdigit():
        return f"{_SIZES[option].format(column)} {value}"
    if option == "pattern":
        return {"pattern": whole_value(str(value))}
    if option == "format":
        return _format(column, kind, str(value))
    if option == "multipleOf" and is_number(value):
        return f"{column}::DECIMAL(38,12) % {value} = 0"
    if option == "uniqueItems":
        return f"list_unique({column}::JSON[]) = json_array_length({column})" if _is_true(value) else {}
    if option == "required" and isinstance(value, list):
        return f"list_has_all(json_keys({column}), [{', '.join(literal(str(name)) for name in value)}])"
    is_default = option == "timezone" or (option == "defaultTimezone" and value in ("UTC", "Etc/UTC"))
    return {} if is_default else None


def _bound(source: Property, kind: str, option: str, value: str) -> Options | str | None:
    if value.lower() in ("true", "false"):  # In version 3.0, a flag on `minimum` or `maximum`.
        bound = source.logical_type_options.get(option.removeprefix("exclusive").lower())
        return _bound(source, kind, option, str(bound)) if _is_true(value) and bound else {}
    column = ident(source.column)
    if source.logical_type == "time":
        return f"try_cast({column} AS TIME) {_BOUNDS[option]} TIME {literal(value)}"
    if option.startswith("exclusive"):
        is_plain = is_number(value) and kind != "text"
        return f"{column} {_BOUNDS[option]} {value if is_plain else literal(value)}"
    return {option[:3]: value}


def _format(column: str, kind: str, value: str) -> Options | str | None:
    if kind in ("date", "timestamp", "timestamptz"):
        pattern = _strptime(value)
        return {"formats": [pattern]} if pattern else None
    if value in ("i64", "f32", "f64"):
        return {}
    if match := re.fullmatch(r"([iu])(8|16|32|64)", value):
        bits = int(match[2])
        low = -(2 ** (bits - 1)) if match[1] == "i" else 0
        return f"{column} BETWEEN {low} AND {low + 2**bits - 1}"
    return f"try_cast({column} AS UUID) IS NOT NULL" if value == "uuid" else None


def _strptime(java: str) -> str | None:
    pieces = []
    for match in re.finditer(r"'([^']*)'|([A-Za-z])\2*|.", java):
        if match[2] and match[0] not in _JAVA_TIME:
            return None
        pieces.append(_JAVA_TIME[match[0]] if match[2] else (match[1] or match[0]).replace("%", "%%"))
    return "".join(pieces)


def whole_value(pattern: str) -> str:
    """Return the pattern as one that matches a whole value. One anchored at one end leaves the other open."""
    if wrapped := re.fullmatch(r"\^\(\?:([^()]*)\)\$", pattern):
        return wrapped[1]
    starts, ends = pattern.startswith("^"), pattern.endswith("$") and not pattern.endswith("\\$")
    if starts == ends:
        return pattern
    return f"(?:{pattern}).*" if starts else f".*(?:{pattern})"


def is_number(value: object) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", str(value)))


def _is_true(value: object) -> bool:
    return str(value).lower() == "true"


def _shown(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
