"""A property's `logicalTypeOptions` as column options and row rules."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from lakegate.engine import literal
from lakegate.odcs import column_types
from lakegate.odcs.column_types import BOUNDS, Options, Translation
from lakegate.odcs.constants import TypedColumn, is_number
from lakegate.odcs.contract import Property
from lakegate.odcs.patterns import has_anchor, whole_value
from lakegate.odcs.time_formats import has_field
from lakegate.readers.numbers import matches

UTC_NAMES = ("UTC", "Etc/UTC")

_LENGTHS = {"minLength": "length({}::VARCHAR) >=", "maxLength": "length({}::VARCHAR) <="}
_SIZES = {
    "minItems": "json_array_length({}) >=",
    "maxItems": "json_array_length({}) <=",
    "minProperties": "len(json_keys({})) >=",
    "maxProperties": "len(json_keys({})) <=",
}
_LARGEST_F32 = "3.4028235e38"
_FLOAT_PLACES = 12


def translations(source: Property, column: TypedColumn) -> Iterator[Translation]:
    yield from column_types.type_rules(source, column.kind)
    for option, value in source.logical_type_options.items():
        description = f"{option} {', '.join(map(str, value)) if isinstance(value, list) else value}"
        if option == "format":
            yield from _format(description, source, column, str(value))
        elif option == "pattern":
            yield Translation(description, {"pattern": whole_value(str(value))}, pattern_caveat(str(value)))
        else:
            yield Translation(description, _option(source, column, option, value))


def pattern_caveat(pattern: str) -> str | None:
    return None if has_anchor(pattern) else "it has no anchor, and is taken to match only a whole value"


def _option(source: Property, column: TypedColumn, option: str, value: Any) -> Options | str | None:
    if option in BOUNDS:
        return _bound(source, column, option, str(value))
    sizes = _SIZES if column.kind == "json" else _LENGTHS if column.kind in ("text", "int") else {}
    if option in sizes and str(value).isdecimal():
        return f"{sizes[option].format(column.sql)} {value}"
    if option == "multipleOf" and column.is_numeric and is_number(value):
        return _multiple(column, Decimal(value))
    if option == "uniqueItems" and column.kind == "json":
        items = f"[coalesce(json_normalize(item), 'null') FOR item IN json_extract({column.sql}, '$[*]')]"
        return f"list_unique({items}) = json_array_length({column.sql})" if source.is_set(option) else {}
    if option == "required" and column.kind == "json" and isinstance(value, list):
        return f"list_has_all(json_keys({column.sql}), [{', '.join(literal(str(name)) for name in value)}])"
    if option == "defaultTimezone":
        return {} if value == column.zone or (value in UTC_NAMES and not column.zone) else None
    return {} if option == "timezone" else None


def _bound(source: Property, column: TypedColumn, option: str, value: str) -> Options | str | None:
    if value.lower() in ("true", "false"):  # In version 3.0, a flag on `minimum` or `maximum`.
        bound = source.logical_type_options.get(option.removeprefix("exclusive").lower())
        is_flagged = source.is_set(option) and str(bound).lower() not in ("none", "true", "false")
        return _bound(source, column, option, str(bound)) if is_flagged else {}
    sign = BOUNDS[option]
    if column_types.is_time_of_day(source):
        time = column_types.time_of_day(source)
        is_local = not (source.is_set("timezone") or has_field(column_types.time_formats(source), "zZ"))
        is_plain = re.fullmatch(column_types.CLOCK, value)
        return f"{time} {sign} TIME {literal(value)}" if time and is_local and is_plain else None
    if not (column.is_numeric or column.is_time):  # As text, 9 is above 10.
        return None
    if not column.holds(value):
        return f"{column.sql}::DOUBLE {sign} {value}" if column.is_numeric and is_number(value) else None
    if not option.startswith("exclusive"):
        return {option[:3]: value}
    test = f"{column.sql} {sign} {column.constant(value)}"
    # The engine puts NaN above every number.
    return f"{test} AND NOT isnan({column.sql})" if column.kind == "float" else test


def _multiple(column: TypedColumn, step: Decimal) -> str | None:
    if step <= 0 or -int(step.as_tuple().exponent) > _FLOAT_PLACES:
        return None
    if column.kind != "float":
        return f"{column.sql} % {step:f} = 0"
    # Its shortest digits are what was sent: 0.3 is no multiple of 0.1 in binary.
    exact = f"try_cast({column.sql}::VARCHAR AS DECIMAL(38,{_FLOAT_PLACES}))"
    return f"{exact} % {step:f} = 0 AND {exact}::VARCHAR::DOUBLE = {column.sql}"


def _format(description: str, source: Property, column: TypedColumn, name: str) -> Iterator[Translation]:
    if column.is_time:
        yield from _time_format(description, column, column_types.time_formats(source))
    elif column_types.is_time_of_day(source):  # The rule for its type reads by the format.
        yield Translation(description, {} if column_types.time_formats(source) else None)
    elif column.is_numeric and (span := column_types.format_range(name)):
        yield column_types.range_rule(description, column.sql, column.kind, span)
    elif column.kind == "float" and name == "f32":
        yield Translation(description, f"abs({column.sql}) <= {_LARGEST_F32} OR NOT isfinite({column.sql})")
    elif column.is_numeric and name in ("f32", "f64"):
        yield Translation(description, {})
    else:
        yield Translation(description, matches(column.sql, column_types.UUID) if name == "uuid" else None)


def _time_format(description: str, column: TypedColumn, formats: list[str]) -> Iterator[Translation]:
    is_too_fine = has_field(formats, "n") and column.kind != "date"
    caveat = "a time with more than six decimals is quarantined" if is_too_fine else None
    yield Translation(description, {"formats": formats} if formats else None, caveat)
    if has_field(formats, "y"):
        caveat = "the years 69 to 99 mean 2069 to 2099 but would read as 19xx, so they are quarantined"
        yield Translation(description, f"year({column.sql}) NOT BETWEEN 1969 AND 1999", caveat)
