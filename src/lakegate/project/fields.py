"""The base of all definitions, and the kinds of value they hold."""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    TypeAdapter,
    WithJsonSchema,
)

from lakegate.errors import did_you_mean


class Definition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def non_default_settings(self, *names: str) -> dict[str, Any]:
        """Return the settings that differ from their defaults, so a new option changes no fingerprint."""
        return self.model_dump(mode="json", include=set(names) or None, exclude_defaults=True)


class Misplaced(ValueError):
    """A validator's error that belongs to a key below the definition being validated."""

    def __init__(self, path: tuple[str | int, ...], message: str) -> None:
        super().__init__(message)
        self.path = path


_SQL_TYPES = {
    "text": "VARCHAR",
    "int": "BIGINT",
    "float": "DOUBLE",
    "bool": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
    "json": "JSON",
}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SECONDS |= {"sec": 1, "second": 1, "min": 60, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_SECONDS |= {"month": 31 * 86400, "year": 366 * 86400}


def sql_type(name: str) -> str:
    """Return the DuckDB type of a contract's type."""
    return _SQL_TYPES.get(name) or name.upper()


def contract_type(sql: str) -> str:
    """Return the inverse of `sql_type`."""
    return next((name for name, duckdb_type in _SQL_TYPES.items() if duckdb_type == sql), sql.lower())


def _type(text: str) -> str:
    name = text.lower().replace(" ", "")
    if match := re.fullmatch(r"decimal\((\d+),(\d+)\)", name):
        precision, scale = map(int, match.groups())
        if not (1 <= precision <= 38 and scale <= precision):
            raise ValueError("decimal(p,s) needs p from 1 to 38, and s no larger than p")
        return f"decimal({precision},{scale})"
    if name.startswith("decimal("):
        raise ValueError("write decimal(p,s), and put it in quotes inside { }, where a comma ends the value")
    if name not in _SQL_TYPES:
        known = [*_SQL_TYPES, "decimal(p,s)"]
        raise ValueError(f"`{text}` is not a type.{did_you_mean(name, known)} The types: {', '.join(known)}")
    return name


def _share(value: object) -> float:
    if match := re.fullmatch(r"(\d+(?:\.\d+)?|\.\d+) ?(%?)", str(value)):
        number = float(match[1])
        if match[2]:
            return number / 100
        if number < 1 or match[1] == "1.0":
            return number
    raise ValueError(f"`{value}` is not a share; write it like 10%")


def _duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    if str(value) == "0":
        return timedelta(0)
    if match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([a-z]+)", str(value).lower()):
        unit = match[2] if match[2] in _SECONDS else match[2].removesuffix("s")
        if unit in _SECONDS:
            return timedelta(seconds=float(match[1]) * _SECONDS[unit])
    raise ValueError(f"`{value}` is not a duration; write it like 30s, 6 hours or 1 day")


def parse_size(value: object) -> int:
    """Return the bytes in a size such as `500MB`, `2GiB` or `2gi`. Raises ValueError."""
    text = str(value).lower()
    # Pydantic ignores what follows a size, so that it would read `1,5GB` as one byte.
    if not re.fullmatch(r"\d+(\.\d+)? ?([kmgt]i?)?b?", text):
        raise ValueError(f"`{value}` is not a size; write it like 500MB or 2GB")
    return int(TypeAdapter(ByteSize).validate_python(text.removesuffix("b") + "b"))


def _span(value: object) -> str:
    if match := re.fullmatch(r"(\d{1,8})(?: ?[-–] ?(\d{1,8}))?", str(value)):
        first, last = int(match[1]), int(match[2] or match[1])
        if 1 <= first <= last:
            return f"{first}-{last}"
    raise ValueError(f"`{value}` is not a range of characters; write it like 9-16, counting from 1")


def require_table_name(name: str) -> str:
    if not re.fullmatch(r"[^\W\d]\w*", name):
        raise ValueError(f"`{name}` cannot name a table; use letters, digits and _, with no digit first")
    return name


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


_STRING = {"type": "string"}

TypeName = Annotated[str, AfterValidator(_type)]
Name = Annotated[str, AfterValidator(require_table_name)]
Share = Annotated[float, BeforeValidator(_share), WithJsonSchema({"type": ["string", "number"]})]
Duration = Annotated[timedelta, BeforeValidator(_duration), WithJsonSchema({"type": ["string", "number"]})]
Size = Annotated[int, BeforeValidator(parse_size), WithJsonSchema({"type": ["string", "integer"]})]
Scalar = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
"""A value kept exactly as it was written: `007` stays `007`."""
Span = Annotated[str, BeforeValidator(_span), WithJsonSchema({"type": ["string", "integer"]})]
"""The first and last character of a field, as in `9-16`."""
Names = Annotated[
    tuple[str, ...],
    BeforeValidator(_listed),
    WithJsonSchema({"anyOf": [_STRING, {"type": "array", "items": _STRING}]}),
]
Labels = dict[str, Scalar]
