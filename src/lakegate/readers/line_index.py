"""Finding a few lines of a large file without counting all those before them."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path


class LineIndex:
    """Where some lines start, in a file whose lines end alike."""

    def __init__(self, line_end: bytes) -> None:
        self._last_byte = line_end[-1:]
        self._lines, self._offsets = array("q"), array("q")

    def add(self, line: int, offset: int) -> None:
        """Note where a line starts. It must come after those already noted."""
        self._lines.append(line)
        self._offsets.append(offset)

    def read(self, path: Path, wanted: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        """Yield the `wanted` lines, which are sorted, except any before the first that was noted."""
        with path.open("rb") as stream:
            for following, lines in groupby(wanted, lambda line: bisect_right(self._lines, line)):
                if following:
                    first, start = self._lines[following - 1], stream.seek(self._offsets[following - 1])
                    size = self._offsets[following] - start if following < len(self._offsets) else -1
                    texts = stream.read(size).split(self._last_byte)
                    yield from ((line, texts[line - first].rstrip(b"\r")) for line in lines)
