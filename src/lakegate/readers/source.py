"""What every reader is asked, and what it answers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from lakegate.engine import Session
from lakegate.errors import LakegateError
from lakegate.project import Limits, ReadOptions
from lakegate.storage.files import write_error
from lakegate.units import Reason

FAULT = "_lg_fault"
"""In a source's rows: what is wrong with a malformed record, or NULL."""

PADDING = " \t\xa0\r\n"
NULL_WORDS = ("na", "n/a", "#n/a", "null", "none", "-", "\\n")
"""In lower case. They mean NULL in any column but text and JSON."""
CHUNK = 1 << 20
_HARMLESS_SIZE = 256_000_000


class Unreadable(LakegateError):
    """The bytes cannot be split into records. The text gives the cause and what would mend it."""

    def __init__(self, reason: Reason | str) -> None:
        super().__init__(reason)
        self.reason = Reason.quoting(reason) if isinstance(reason, str) else reason


class SeveralSheets(Unreadable):
    def __init__(self, sheets: list[str]) -> None:
        super().__init__(
            f"the records could be in any of the sheets {', '.join(sheets)}. Name one in `read.sheet`"
        )
        self.sheets = sheets


@dataclass(frozen=True, slots=True)
class Request:
    options: ReadOptions
    limits: Limits
    expected: frozenset[str] = frozenset()
    """The match keys of the headers that the contract knows. They help to find the header."""
    allow_empty: bool = False
    recorded: Mapping[str, Any] = field(default_factory=dict)
    """For a replay: the `detected` of the first reading. It settles whatever `options` leave open."""

    def over(self, limit: str, what: str) -> Unreadable:
        allowed = f"{getattr(self.limits, limit):,}{' bytes' * limit.endswith('size')}"
        return Unreadable(f"{what} the limit of {allowed}. If that is meant, raise `limits.{limit}`")

    def allow_growth(self, sent: int, inflated: int) -> None:
        if inflated > self.limits.decompressed_size:
            raise self.over("decompressed_size", "it decompresses to more than")
        if inflated > max(_HARMLESS_SIZE, sent * self.limits.compression_ratio):
            raise self.over("compression_ratio", "it grows on decompression by a factor over")

    def allow_columns(self, count: int) -> None:
        if count > self.limits.columns:
            raise self.over("columns", f"it has {count:,} columns, over")


@dataclass(frozen=True, slots=True)
class Field:
    """One column as it was sent. All but `header` and `native` are SQL over the source's rows."""

    header: str
    text: str
    kind: str = "'text'"
    """The contract type that the format itself gives the cell."""
    json: str | None = None
    """The cell as JSON, if the format is JSON."""
    shown: str | None = None
    """A number as a spreadsheet shows it, without the noise of binary fractions."""
    native: tuple[str, str] | None = None
    """The SQL and type of a value that needs no parsing."""


@dataclass(frozen=True, slots=True)
class Source:
    fields: tuple[Field, ...]
    rows: str
    """A SELECT of `_line`, which is unique, `FAULT`, and whatever the fields refer to."""
    records: str
    """A SELECT of `_line` and `_record`."""
    detected: dict[str, Any] = field(default_factory=dict)
    padding: str = PADDING
    """The padding characters that may occur at all; looking for the others would be wasted work."""
    warnings: tuple[Reason, ...] = ()
    """What the reader had to guess."""

    @property
    def is_typed(self) -> bool:
        return str(self.detected["format"]) != "csv"

    @property
    def is_keyed(self) -> bool:
        """Whether each record names its own fields, so that their spelling may vary."""
        return self.detected["format"] in ("json", "jsonl")


def has_wrong_field_count() -> str:
    """Return the SQL condition, over a source's rows, that a record has too few or too many fields."""
    return f"{FAULT} LIKE '% field%'"


@contextmanager
def scratch_file(session: Session) -> Iterator[tuple[Path, IO[bytes]]]:
    """A file that goes with the session. A full disk is the machine's fault, not the delivery's."""
    path = session.scratch_path()
    try:
        with path.open("wb") as stream:
            yield path, stream
    except OSError as error:
        raise write_error(str(path), error.strerror or str(error)) from error
