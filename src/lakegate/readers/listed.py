"""Records that were split outside the engine, handed to it through a scratch file."""

import json
from pathlib import Path
from typing import IO

from lakegate.engine.scan import path_literal

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Listing:
    def __init__(self, path: Path, stream: IO[bytes]) -> None:
        self._path = path
        self._stream = stream
        self._longest = 0

    @property
    def is_empty(self) -> bool:
        return not self._longest

    def add(self, line: int, cells: list[str], **notes: str | None) -> None:
        data = _encode({"line": line, "cells": cells, **notes}).encode() + b"\n"
        self._longest = max(self._longest, len(data))
        self._stream.write(data)

    def table(self, *notes: str) -> str:
        """Return a FROM item with `line`, `cells` and the notes."""
        texts = "".join(f", {name}: 'VARCHAR'" for name in notes)
        return (
            f"read_json({path_literal(self._path)}, format = 'newline_delimited', hive_partitioning = false, "
            f"maximum_object_size = {self._longest + 1024}, "
            f"columns = {{line: 'BIGINT', cells: 'VARCHAR[]'{texts}}})"
        )
