"""The JSON Lines that Lakegate itself writes, for the engine to read."""

import json
from collections.abc import Mapping
from pathlib import Path

from lakegate.engine.scan import path_literal

_LONGEST_LINE = 1 << 28

encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def table(path: Path, columns: Mapping[str, str], longest_line: int | None = None) -> str:
    """Return a FROM item with these keys of each line, as these SQL types."""
    size = min(path.stat().st_size, _LONGEST_LINE) if longest_line is None else longest_line
    return (
        f"read_json({path_literal(path)}, format = 'newline_delimited', columns = {dict(columns)}, "
        f"maximum_object_size = {size + 1024}, hive_partitioning = false)"
    )
