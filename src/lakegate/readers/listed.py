"""Records that were split outside the engine, handed to it through a scratch file."""

from pathlib import Path
from typing import IO

from lakegate.readers import ndjson


class Listing:
    def __init__(self, path: Path, stream: IO[bytes]) -> None:
        self._path = path
        self._stream = stream
        self._longest = 0

    @property
    def is_empty(self) -> bool:
        return not self._longest

    def add(self, line: int, cells: list[str], **notes: str | None) -> None:
        data = ndjson.encode({"line": line, "cells": cells, **notes}).encode() + b"\n"
        self._longest = max(self._longest, len(data))
        self._stream.write(data)

    def table(self, *notes: str) -> str:
        """Return a FROM item with `line`, `cells` and the notes."""
        columns = {"line": "BIGINT", "cells": "VARCHAR[]"} | dict.fromkeys(notes, "VARCHAR")
        return ndjson.table(self._path, columns, self._longest)
