"""Taking comments and other feeds' lines out of a text file. Every other line keeps its number."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lakegate.engine import Session
from lakegate.readers.csv_grammar import LINE, Splitter, count_lines
from lakegate.readers.files import scratch_file
from lakegate.readers.source import Request
from lakegate.readers.text import line_chunks
from lakegate.readers.unreadable import Unreadable
from lakegate.units.wording import TextCode

COMMENTS = "comments"
OTHER_LINES = "other_lines"
"""In `Source.detected`: how many lines `read.comment` and `read.only` left out."""


@dataclass
class LineFilter:
    request: Request
    header_rows: tuple[int, ...] = ()
    """Lines that stay whatever they hold, less any mark of a comment."""
    is_delimited: bool = False
    counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.comment: str | None = self.request.setting("comment")
        self.only: str | None = self.request.setting("only")
        mark = re.escape((self.comment or "").encode())
        # A spreadsheet quotes a comment that holds the delimiter, and fills its row with empty fields.
        quoted = rb'|"%b(?:[^"\r\n]|"")*+"[,;\t]*+(?![^\r\n])' % mark
        self._comment = re.compile(mark + quoted * self.is_delimited if self.comment else b"(?!)")

    @property
    def is_set(self) -> bool:
        return bool(self.comment or self.only)

    @property
    def detected(self) -> dict[str, Any]:
        settings = {"comment": self.comment, "only": self.only, **self.counts}
        return {name: value for name, value in settings.items() if value}

    def copy(self, session: Session, path: Path, splitter: Splitter | None = None) -> Path:
        """Return the file with blanks for the lines left out. A `splitter` keeps quoted values whole."""
        if not self.is_set:
            return path
        first = 1
        with scratch_file(session) as (copy, target):
            for records in self._records(path, splitter):
                target.write(self.apply(records, first))
                first += count_lines(b"".join(records))
        return copy

    def apply(self, records: list[bytes], first: int = 1) -> bytes:
        """Return the records, of which the first is on line `first`, with blanks for those left out."""
        kept, number, last_header_row = [], first, max(self.header_rows, default=0)
        for record, is_match in zip(records, self._matches(records), strict=True):
            if number in self.header_rows:
                kept.append(record.removeprefix((self.comment or "").encode()))
            elif self._keeps(record, is_match):
                kept.append(record)
            else:  # A bare LF could join a CR before it into one line end.
                kept.append((b"\r" if record.endswith(b"\r") else b"\r\n") * count_lines(record))
            if number <= last_header_row:
                number += count_lines(record)
        return b"".join(kept)

    def judge(self, records: list[bytes]) -> list[bool]:
        """Return whether each record is kept."""
        return list(map(self._keeps, records, self._matches(records)))

    def _keeps(self, record: bytes, is_match: bool) -> bool:
        """Whether a record stays. One that does not is counted."""
        is_comment = self._comment.match(record)
        if (is_comment or not is_match) and record.strip(b" \t\r\n,;\x1a"):
            self.counts[COMMENTS if is_comment else OTHER_LINES] += 1
        return is_match and not is_comment

    def _matches(self, records: list[bytes]) -> list[bool]:
        """Return whether `only` finds each record. RE2 takes linear time, whatever the text."""
        if not self.only:
            return [True] * len(records)
        import pyarrow as pa
        import pyarrow.compute as pc

        lines = pc.utf8_rtrim(pa.array(records, pa.large_string()), "\r\n")
        if self.is_delimited and '"' not in self.only:  # Quoting is the writer's choice, not the sender's.
            lines = pc.replace_substring(lines, '"', "")
        matches: list[bool] = pc.match_substring_regex(lines, self.only).to_pylist()
        return matches

    def _records(self, path: Path, splitter: Splitter | None) -> Iterator[list[bytes]]:
        """Yield the file's records, many at a time."""
        chunks = line_chunks(path, self.request)
        for chunk in chunks:
            records, start = [], 0
            while splitter and (end := _end_of(splitter.closed_lines, chunk, start)) < len(chunk):
                records += chunk[start:end].splitlines(keepends=True)
                start = _end_of(LINE, chunk, end)
                if not self._comment.match(chunk, end) and self.request.setting("multiline") is not False:
                    record = splitter.record(chunk, end)
                    if record.is_open and (more := next(chunks, None)):
                        self._check_size(len(chunk) - end)
                        chunk, start = chunk[end:] + more, 0
                        continue
                    self._refuse_swallowed(chunk[end : record.end], splitter.delimiter)
                    start = record.end
                records.append(chunk[end:start])
            yield records + chunk[start:].splitlines(keepends=True)

    def _refuse_swallowed(self, record: bytes, delimiter: str) -> None:
        """Raise Unreadable if a record that `only` leaves out has lines in its quotes that it would take."""
        lines = record.splitlines()
        first, *inner = self._matches(lines)
        if (
            not first
            and any(inner)
            and delimiter.encode() in lines[-1]
            and not self.request.setting("multiline")
        ):
            raise Unreadable.of(TextCode.QUOTE_HIDES_RECORDS)

    def _check_size(self, size: int) -> None:
        if size > (limit := self.request.limits.record_size):
            raise Unreadable.of(TextCode.QUOTED_VALUE_TOO_LONG, limit=limit)


def _end_of(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
