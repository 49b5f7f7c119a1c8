"""Checking and converting arguments that several calls take."""

import os
from collections.abc import Iterable
from pathlib import Path

from lakegate.errors import UsageError


def require_reason(reason: str) -> None:
    if not reason.strip():
        raise UsageError("Give a reason; it goes on record with the decision.")


def refuse_postgres_options(schema: str | None, reload: bool, take_over: bool) -> None:
    """Raise UsageError if any is given. For an export to another format."""
    if schema or reload or take_over:
        raise UsageError("--schema, --reload and --take-over apply only to postgres.")


def absolute_location(url: str | os.PathLike[str]) -> str:
    """Return a URL as it is, and a folder as an absolute path."""
    return str(url) if "://" in str(url) else str(Path(url).expanduser().absolute())


def as_texts(given: object) -> list[str]:
    """Return one value, or each of several, as text. None is no value."""
    values = given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    return [
        value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        for value in values
        if value is not None
    ]
