"""What every reader is asked, and what it answers."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from lakegate.engine import Session, literal
from lakegate.project import Feed, Limits, ReadOptions
from lakegate.project.control import Control
from lakegate.readers.figures import Figures
from lakegate.readers.names import match_key
from lakegate.readers.unreadable import Unreadable
from lakegate.units import Reason
from lakegate.units.deliveries import RULES
from lakegate.units.wording import Code, FileCode, TextCode

FAULT = "_lg_fault"
"""In a source's rows: what is wrong with a malformed record, or NULL."""
NO_RECORD = ""
"""The `FAULT` of a row of `Shortcuts` that only keeps a line's place."""

LATEST_RULES = 4
"""Raise it with any rule that would hold a published file, or read it otherwise."""
SHEETS = "sheets"
"""In the `detected` of a workbook whose `read.sheet` may name several: each sheet's own, by name."""

TEXT_FORMATS = ("csv", "fixed", "xml")
"""Those that give their cells no types."""
PADDING = " \t\xa0\r\n"
NULL_WORDS = ("na", "n/a", "#n/a", "null", "none", "-", "\\n")
"""In lower case. They mean NULL in any column but text and JSON."""
_HARMLESS_SIZE = 256_000_000


def rules_of(recorded: Mapping[str, Any]) -> int:
    """Return the edition of the reading rules for a file: the recorded one, or for a new file the latest."""
    return int(recorded.get(RULES, 1)) if recorded else LATEST_RULES


def reached_into(feed: Feed) -> frozenset[str]:
    """Return the match keys of the nested values that dotted aliases reach into."""
    aliases = (alias for column in feed.columns.values() for alias in column.aliases)
    return frozenset(match_key(alias.partition(".")[0]) for alias in aliases if "." in alias)


@dataclass
class Growth:
    """What an archive's members have grown to, all together."""

    sent: int
    earlier: int = 0
    """The bytes that the members before the present one gave."""
    present: int = 0

    def next_member(self) -> None:
        self.earlier, self.present = self.earlier + self.present, 0


@dataclass(frozen=True, slots=True)
class Request:
    """How one file is to be read."""

    options: ReadOptions
    limits: Limits
    expected: frozenset[str] = frozenset()
    """The match keys of the headers that the contract knows. They help to find the header."""
    allow_empty: bool = False
    recorded: Mapping[str, Any] = field(default_factory=dict)
    """For a replay: the `detected` of the first reading. It settles whatever `options` leave open."""
    control: Control | None = None
    growth: Growth | None = None
    """For a member of an archive, whose limits are shared."""

    columns: Mapping[str, str | None] = field(default_factory=dict)
    """The declared columns in order, each with its `at`. They name the fields where no header does."""
    nested: frozenset[str] = frozenset()
    """The match keys of the headers under which the contract expects nested values."""
    takes_deletions: bool = True
    """Whether the contract says which records delete their key."""

    @classmethod
    def of(cls, feed: Feed, limits: Limits, recorded: Mapping[str, Any]) -> "Request":
        """Return the request for a file under a contract."""
        keys = {
            name: frozenset(map(match_key, (name, *column.aliases))) for name, column in feed.columns.items()
        }
        json_keys = (keys[name] for name, column in feed.columns.items() if column.type == "json")
        return cls(
            feed.read,
            limits,
            reached_into(feed).union(*keys.values()),
            feed.allow_empty,
            recorded,
            feed.control,
            columns={name: column.at for name, column in feed.columns.items()},
            nested=reached_into(feed).union(*json_keys),
            takes_deletions=bool(feed.delete_when),
        )

    @property
    def rules(self) -> int:
        return rules_of(self.recorded)

    def setting(self, name: str) -> Any:
        """Return one of the `read` settings, or if it is not set, what was recorded under its name."""
        declared = getattr(self.options, name)
        return self.recorded.get(name) if declared is None else declared

    def header_rows(self, **layout: str | None) -> tuple[int, ...]:
        """Return the declared header rows, or else those recorded in this layout; none if neither has any."""
        recorded = self.recorded_header_row(**layout) or ()
        if self.options.header_row or self.options.header is False:
            return self.options.header_rows
        return (recorded,) if isinstance(recorded, int) else tuple(recorded)

    def recorded_header_row(self, **layout: str | None) -> Any:
        """Return the recorded header row, unless it was found in another sheet or with another delimiter."""
        return self.recorded.get("header_row") if layout.items() <= self.recorded.items() else None

    def check_growth(self, sent: int, inflated: int) -> None:
        """Raise Unreadable if `sent` bytes may not decompress to `inflated` bytes."""
        if growth := self.growth:
            growth.present = max(growth.present, inflated)
            sent, inflated = growth.sent, growth.earlier + inflated
        if inflated > self.limits.decompressed_size:
            raise Unreadable.of(FileCode.DECOMPRESSED_TOO_LARGE, limit=self.limits.decompressed_size)
        if self.is_out_of_proportion(sent, inflated):
            raise Unreadable.of(FileCode.COMPRESSION_RATIO_TOO_HIGH, limit=self.limits.compression_ratio)

    def is_out_of_proportion(self, sent: int, inflated: int) -> bool:
        return inflated > max(_HARMLESS_SIZE, sent * self.limits.compression_ratio)

    def check_width(self, columns: int) -> None:
        """Raise Unreadable if a file may not have this many columns."""
        if columns > self.limits.columns:
            raise Unreadable.of(FileCode.FILE_TOO_WIDE, count=columns, limit=self.limits.columns)


@dataclass(frozen=True, slots=True)
class Field:
    """One column as it was sent. All but `header` and `native` are SQL over the source's rows."""

    header: str
    text: str
    kind: str = "'text'"
    """The contract type that the format itself gives the cell; `exact` for a number that fits none."""
    json: str | None = None
    """The cell as JSON, if the format is JSON."""
    shown: str | None = None
    """A number as a spreadsheet shows it, without the noise of binary fractions."""
    native: tuple[str, str] | None = None
    """The SQL and type of a value that needs no parsing."""
    warnings: tuple[Reason, ...] = ()
    """What to say if the feed takes the field."""
    text_warnings: tuple[Reason, ...] = ()
    """What to say if the feed takes it as text."""
    is_uncalculated: str | None = None
    """Whether the cell is a formula without a result, if any in the column is."""
    repeats_key: str | None = None
    """For a field within a nested value: whether an object on the way to it has the wanted key twice."""
    sample: tuple[str, ...] = ()
    """A few of its cells, if the format has only text."""


class Member(NamedTuple):
    name: str
    path: Path
    """A scratch file with its bytes."""


class ControlLine(NamedTuple):
    setting: str
    """`first_line` or `last_line`."""
    number: int | None
    """None if it is missing."""
    figures: Figures = ()
    text: str = ""
    """The line, or what stands in the place of a missing one."""
    is_new: bool = False
    """Whether the file was published before its pattern was set."""


class Shortcuts(NamedTuple):
    """Ways into a large file that spare the engine counting its lines, which it does on one core."""

    rows: str
    """Like `Source.rows`, but with no `_line`, and with one row for each line, in order."""
    first_line: int
    listed: str | None
    """Like `Source.rows`: the records that `rows` lacks, though it keeps a place for each sound one."""
    records_at: Callable[[Session, Sequence[int]], str]
    """Given some lines in order, returns a SELECT like `Source.records` that has at least those."""


@dataclass(frozen=True, slots=True)
class Source:
    """An opened file: its columns, and SQL that gives its records."""

    fields: tuple[Field, ...]
    rows: str
    """A SELECT of `_line`, which is unique, `FAULT`, and whatever the fields refer to."""
    records: str
    """A SELECT of `_line` and `_record`."""
    detected: dict[str, Any] = field(default_factory=dict)
    """The settings that it was read with. A replay passes them back as `Request.recorded`."""
    padding: str = PADDING
    """The padding characters that may occur at all; looking for the others would be wasted work."""
    warnings: tuple[Reason, ...] = ()
    """What the reader had to guess."""
    doubts: tuple[Reason, ...] = ()
    """What the reader could not settle. It holds the batch; an approval publishes it as it was read."""
    totals: int = 0
    """How many of its rows are totals or notes, and marked as malformed."""
    repeated: frozenset[str] = frozenset()
    """In XML: the dotted paths of the elements that some record has several of."""
    member: Member | None = None
    """Set if `read.member` took it from an archive."""
    sheet: str | None = None
    """Set if it is one of the sheets of a workbook that is read as several."""
    control_lines: tuple[ControlLine, ...] = ()
    recorded: Mapping[str, Any] = field(default_factory=dict)
    """For a replay: the `detected` of the reading that was published."""
    shortcuts_by_sql: Mapping[tuple[str, str], Shortcuts] = field(default_factory=dict)
    """By the `rows` and `records` that they stand for, so that they lapse when either is replaced."""

    @property
    def shortcuts(self) -> Shortcuts | None:
        return self.shortcuts_by_sql.get((self.rows, self.records))

    @property
    def member_name(self) -> str | None:
        return self.member.name if self.member else None

    @property
    def is_typed(self) -> bool:
        """Whether the format gives its cells types of their own."""
        return self.detected["format"] not in TEXT_FORMATS

    @property
    def has_lines(self) -> bool:
        """Whether it is a text in which each record has lines of its own."""
        return self.detected["format"] in ("csv", "fixed", "jsonl")

    @property
    def may_have_bare_commas(self) -> bool:
        """Whether it is a text in which a number could have a decimal comma without being quoted."""
        return self.detected["format"] == "fixed" or self.detected.get("delimiter") not in (None, ",")

    @property
    def is_keyed(self) -> bool:
        """Whether each record names its own fields, so that their spelling may vary."""
        return self.detected["format"] in ("json", "jsonl", "xml")

    @property
    def rules(self) -> int:
        return rules_of(self.recorded)


def with_sample(source: Source, rows: Sequence[Sequence[str]]) -> Source:
    """Return the source with each field's cells in those of these rows that are whole."""
    whole = [row for row in rows if len(row) == len(source.fields)]
    columns = zip(source.fields, zip(*whole, strict=True), strict=True)
    return (
        replace(source, fields=tuple(replace(one, sample=cells) for one, cells in columns))
        if whole
        else source
    )


def has_wrong_field_count() -> str:
    """Return the SQL condition, over a source's rows, that a record has too few or too many fields."""
    pattern = re.sub(r"\{.*?\}", "%", TextCode.RECORD_FIELD_COUNT.value)
    return f"{FAULT} LIKE {literal(pattern)}"


def fault_literal(code: Code) -> str:
    """Return the SQL literal that `FAULT` holds for this kind of malformed record."""
    return literal(str(Reason.of(code)))
