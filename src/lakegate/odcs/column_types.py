"""A property's column type, and the rules that its types have beyond that one's."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from lakegate.engine import ident, literal
from lakegate.odcs.constants import is_number
from lakegate.odcs.contract import Property
from lakegate.odcs.time_formats import has_field, strptime_formats
from lakegate.readers.numbers import matches

Options = dict[str, Any]

BOUNDS = {"minimum": ">=", "maximum": "<=", "exclusiveMinimum": ">", "exclusiveMaximum": "<"}
CLOCK = r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"
UUID = r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"

_MOST_DIGITS = 38
_OFFSET = r"(Z|[-+][01]\d(:?[0-5]\d)?)?"
_LOGICAL = {"integer": "int", "number": "float", "boolean": "bool", "date": "date", "timestamp": "timestamp"}
_ARRAY, _OBJECT = r"(array|list)\b.*|.*\[\]", r"(object|struct|record|map)\b.*"
_TIME_OF_DAY = r"time(tz)?\b.*"
_EXACT = r"(?:(?:big)?decimal|(?:big)?numeric|number|dec)\b"
_PHYSICAL = {
    "json": rf"(jsonb?|variant)\b.*|{_ARRAY}|{_OBJECT}",
    "int": r"(u?(tiny|small|medium|big|huge)?(int(eger)?\d*|serial\d?)|long|short)(\(\d+\))?( unsigned)?",
    "float": rf"(float|double|real|money)\b.*|float\d+|{_EXACT}.*",
    "timestamptz": r"timestamp_?l?tz.*|timestamp.* with (local )?time zone|datetimeoffset.*",
    "timestamp": r"(timestamp|datetime).*",
    "date": r"date",
    "bool": r"bool(ean)?",
    "text": rf"{_TIME_OF_DAY}|(n?(var)?char|bpchar|character|string|text|uuid).*",
}
# Version 3.0 had no logical type for times, and its `number` covers integers.
_NARROWER = {"float": ("int",), "date": ("timestamp", "timestamptz", "text"), "timestamp": ("timestamptz",)}
# A plain `int` has 32 bits in some databases and 38 digits in others, so it is taken for the logical type.
_BITS = {
    "tinyint": 8,
    "smallint|smallserial|short|int2|int16": 16,
    "mediumint": 24,
    "int4|int32": 32,
    "bigint|long|int64": 64,
    "hugeint|int128": 128,
}
_UNSIGNED_BITS = {"int8": 8, "int(eger)?": 32}


class Translation(NamedTuple):
    description: str
    """What the contract says."""
    how: Options | str | None
    """The column options or the row predicate that enforce it, if any can."""
    caveat: str | None = None
    """Where that falls short of the contract."""


def column_type(source: Property) -> str:
    physical, logical = source.physical, source.logical_type
    guess = next((kind for kind, pattern in _PHYSICAL.items() if re.fullmatch(pattern, physical)), None)
    if logical in ("object", "array"):
        # Tools that read a database call any type of its own an object.
        is_nested = logical == "array" or "properties" in source.others
        return "json" if is_nested or guess == "json" or not physical else "text"
    precision, scale = _digits(source)
    if logical in ("number", None) and 0 <= scale <= precision and 0 < precision <= _MOST_DIGITS:
        return f"decimal({precision},{scale})"
    kind = _LOGICAL.get(logical, "text") if logical else guess or "text"
    kind = guess if guess and guess in _NARROWER.get(kind, ()) else kind
    if kind == "int":
        return _integer_type(source)
    if kind == "date" and guess != "date" and has_field(time_formats(source), "HI"):
        kind = "text" if is_time_of_day(source) else "timestamp"
    return "timestamptz" if kind == "timestamp" and source.is_set("timezone") else kind


def type_rules(source: Property, kind: str) -> Iterator[Translation]:
    """Yield what the property's types ask for and a column of this type does not see to."""
    column, physical = ident(source.column), source.physical
    if kind == "json":
        yield from _shape_rules(source)
    elif kind == "text":
        yield from _text_rules(source)
    elif kind == "float" and re.match(rf"{_EXACT}|money", physical):
        yield Translation(f"{source.physical_type} beyond 15 digits; declare a decimal(p,s)", None)
    elif kind.startswith("timestamp") and re.search(r"\([7-9]\)|_ns|\[ns", physical):
        yield Translation(f"{source.physical_type}; a time with more than six decimals is quarantined", None)
    elif physical == "tinyint":
        yield Translation("the range of tinyint, which differs between databases", None)
    elif span := _physical_range(source):
        yield range_rule(source.physical_type, column, kind, span)
    if "properties" in source.others or "items" in source.others or (kind == "json" and "<" in physical):
        yield Translation("the types and rules of its nested values", None)


def time_formats(source: Property) -> list[str]:
    return strptime_formats(str(source.logical_type_options.get("format", "")))


def is_time_of_day(source: Property) -> bool:
    formats = time_formats(source)
    has_no_day = has_field(formats, "HI") and not has_field(formats, "Yyd")
    says_so = has_no_day or bool(re.fullmatch(_TIME_OF_DAY, source.physical))
    return source.logical_type == "time" or (source.logical_type in ("date", None) and says_so)


def time_of_day(source: Property) -> str | None:
    """Return SQL for the column's time, which is NULL if it is none; or None if its format is unknown."""
    column = ident(source.column)
    if "format" not in source.logical_type_options:
        return f"CASE WHEN {matches(column, CLOCK + _OFFSET)} THEN try_cast({column} AS TIME) END"
    formats = time_formats(source)
    text = f"regexp_replace({column}, 'Z$', '+00')" if has_field(formats, "z") else column
    readings = (f"try_strptime({text}, {literal(name)})::TIMESTAMP::TIME" for name in formats)
    return f"coalesce({', '.join(readings)})" if formats else None


def format_range(name: object) -> range | None:
    """Return the values of a Rust integer type, such as `u8`."""
    match = re.fullmatch(r"([iu])(8|16|32|64|128)", str(name))
    return _range(int(match[2]), match[1] == "i") if match else None


def range_rule(description: str, column: str, kind: str, span: range) -> Translation:
    """Return the rule that keeps a column's integers in `span`, without the ends that its type keeps."""
    digits = re.fullmatch(r"decimal\((\d+),(\d+)\)", kind)
    held = _of_digits(int(digits[1]) - int(digits[2])) if digits else _range(64, True)
    tests = [f"{column} >= {span[0]}"] * (span[0] > held[0] or kind == "float")
    tests += [f"{column} <= {span[-1]}"] * (span[-1] < held[-1] or kind == "float")
    caveat = f"a value of more than {_MOST_DIGITS} digits is quarantined" if span[-1] > 10**38 else None
    return Translation(description, " AND ".join(tests) or {}, caveat)


def _shape_rules(source: Property) -> Iterator[Translation]:
    shapes = {"array": _ARRAY, "object": _OBJECT}
    by_physical = next((shape for shape in shapes if re.fullmatch(shapes[shape], source.physical)), None)
    if shape := source.logical_type or by_physical:
        yield Translation(f"is an {shape}", f"json_type({ident(source.column)}) = '{shape.upper()}'")


def _text_rules(source: Property) -> Iterator[Translation]:
    column, physical = ident(source.column), source.physical
    text_type = r"(?:n?(?:var)?char2?|bpchar|character(?: varying)?|string)"
    if is_time_of_day(source):
        time = time_of_day(source)
        yield Translation("is a time of day", time and f"{time} IS NOT NULL")
    elif width := re.fullmatch(rf"{text_type} ?[(\[] ?(\d+)(?: char| byte)? ?[)\]]", physical):
        yield Translation(source.physical_type, f"length({column}) <= {width[1]}")
    elif physical == "uuid" and source.logical_type_options.get("format") != "uuid":
        yield Translation("is a uuid", matches(column, UUID))
    elif source.logical_type != "string" and physical and not re.fullmatch(_PHYSICAL["text"], physical):
        yield Translation(f"the type {source.physical_type}; any text is taken", None)
    if source.logical_type == "date" and not is_time_of_day(source):
        yield Translation(f"that its {source.physical_type} is a date; any text is taken", None)


def _digits(source: Property) -> tuple[int, int]:
    """Return the precision and scale of the physical type, or zeros."""
    exact = re.fullmatch(rf"{_EXACT} ?\( ?(\d{{1,4}}) ?(?:, ?(-?\d{{1,3}}) ?)?\)", source.physical)
    return (int(exact[1]), int(exact[2] or 0)) if exact else (0, 0)


def _physical_range(source: Property) -> range | None:
    precision, scale = _digits(source)
    if precision > scale and source.logical_type == "integer":
        return _of_digits(precision - scale)
    name = re.sub(r"^u|\(\d+\)| unsigned", "", source.physical)
    is_signed = not re.search("^u|unsigned", source.physical)
    widths = _BITS if is_signed else _BITS | _UNSIGNED_BITS
    is_number_type = source.logical_type in ("integer", "number", None)
    spans = (_range(bits, is_signed) for names, bits in widths.items() if re.fullmatch(names, name))
    return next(spans, None) if is_number_type else None


def _integer_type(source: Property) -> str:
    """Return `int`, or a decimal if the contract allows integers beyond 64 bits."""
    options = source.logical_type_options
    spans = filter(None, [format_range(options.get("format")), _physical_range(source)])
    bounds = [abs(Decimal(options[name])) for name in BOUNDS if is_number(options.get(name))]
    is_wide = re.fullmatch(_EXACT, source.physical) or max(bounds, default=0) > 2**63
    largest = min((span[-1] for span in spans), default=10**_MOST_DIGITS if is_wide else 0)
    return "int" if largest < 2**63 else f"decimal({min(len(str(largest)), _MOST_DIGITS)},0)"


def _range(bits: int, is_signed: bool) -> range:
    return range(-(2 ** (bits - 1)), 2 ** (bits - 1)) if is_signed else range(2**bits)


def _of_digits(digits: int) -> range:
    return range(1 - 10**digits, 10**digits)
