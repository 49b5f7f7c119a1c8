"""The files of one batch, and the numbering that keeps their records apart in one table.

While a batch is gated, `_line` counts on from file to file, so that it is unique and gives the batch's order.
The first file's lines stay as they are. Whatever is written or shown gets its true lines back.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from lakegate.engine import Session, literal
from lakegate.gate.bindings import ColumnMapping
from lakegate.gate.load import Loaded
from lakegate.readers import MEMBERS, SHEETS, Source, located
from lakegate.units import CheckResult, DataFile, Digests, Reason
from lakegate.units.deliveries import Rewritten

_LINES_PER_FILE = 10**12


@dataclass(frozen=True)
class Part:
    """One file of a batch. Only in a set with `ready` does a batch have several."""

    stored: DataFile
    name: str
    recorded: Mapping[str, Any] = field(default_factory=dict)
    """For a replay: the settings that the bytes were read with when they were published."""
    sidecar: DataFile | None = None
    sent: Digests | None = None
    """Of the file as it came, if that is not `stored`."""
    amendments: tuple[DataFile, ...] = ()
    rewritten: Rewritten | None = None


@dataclass(frozen=True, slots=True)
class LoadedFile:
    """A part, or one member or sheet of a part that has several."""

    number: int
    """Its place in the batch, from 0."""
    part: Part
    source: Source
    mapping: ColumnMapping
    loaded: Loaded

    @property
    def has_header(self) -> bool:
        return bool(self.loaded.received or not self.source.is_keyed)

    def naming(self, reason: Reason) -> Reason:
        """Return the reason with the member or sheet that it concerns, if the file is one."""
        return located(reason, self.source.member_name, self.source.sheet)


def numbered(source: Source, number: int) -> Source:
    """Return the source with the lines that it has as the batch's file of this number."""
    if not number:
        return source
    shifted = f"SELECT * REPLACE (_line + {number * _LINES_PER_FILE} AS _line) FROM"
    return replace(source, rows=f"{shifted} ({source.rows})", records=f"{shifted} ({source.records})")


def rows_of_file(select: str, number: int) -> str:
    """Return the rows of `select` that are from the batch's file of this number, with their true lines."""
    true_lines = f"SELECT * REPLACE (_line % {_LINES_PER_FILE} AS _line)"
    return f"{true_lines} FROM ({select}) WHERE _line // {_LINES_PER_FILE} = {number}"


@dataclass(frozen=True)
class Files:
    """Consecutive files of a batch: all of them, those of one part, or one."""

    files: list[LoadedFile]

    def __iter__(self) -> Iterator[LoadedFile]:
        return iter(self.files)

    @property
    def received(self) -> int:
        return sum(file.loaded.received for file in self)

    @property
    def detected(self) -> dict[str, Any]:
        """The settings that the files of one part were read with."""
        by_member: dict[str | None, dict[str, Any]] = {}
        for file in self:
            source = file.source
            own = by_member.setdefault(source.member_name, {})
            if source.sheet is not None:
                own = own.setdefault(SHEETS, {}).setdefault(source.sheet, {})
            own |= source.detected | file.loaded.spellings.detected
        return by_member.get(None, {MEMBERS: by_member} if by_member else {})

    @property
    def has_new_control_lines(self) -> bool:
        return any(line.is_new for file in self for line in file.source.control_lines)

    @property
    def condition(self) -> str:
        """SQL for whether a row is from these files."""
        first, last = self.files[0].number, self.files[-1].number
        return f"_line >= {first * _LINES_PER_FILE} AND _line < {(last + 1) * _LINES_PER_FILE}"

    def found_in(self, session: Session, rows: str) -> list[LoadedFile]:
        """Return the files that `rows`, a FROM item that is not empty, has lines of."""
        if len(self.files) == 1:
            return list(self.files)
        numbers = session.rows(f"SELECT DISTINCT _line // {_LINES_PER_FILE} FROM {rows} ORDER BY 1")
        return [self.files[number - self.files[0].number] for (number,) in numbers]

    def with_true_lines(self, select: str) -> str:
        """Return `select` with each row's line in its own file, and the columns that say which file."""
        origins = self._origins()
        if not (origins or self.files[-1].number):
            return select
        place = f"_line // {_LINES_PER_FILE} - {self.files[0].number} + 1"
        columns = [
            f"[{', '.join(map(literal, names))}][{place}] AS {name}" for name, names in origins.items()
        ]
        columns.append(f"* REPLACE (_line % {_LINES_PER_FILE} AS _line)")
        return f"SELECT {', '.join(columns)} FROM ({select})"

    def traced(self, session: Session, result: CheckResult) -> CheckResult:
        """Return the result of a check on these files, with true lines in its sample and evidence."""
        if not (result.evidence and self._origins()):
            return result
        rows = f"FROM {session.read(result.evidence)}"
        if "_line" not in dict(session.schema(rows)):
            return result
        return replace(
            result,
            evidence=session.write(self.with_true_lines(rows), "evidence"),
            sample=tuple(self._traced_row(row) if "_line" in row else row for row in result.sample),
        )

    def _traced_row(self, row: dict[str, str | None]) -> dict[str, str | None]:
        number, line = divmod(int(row["_line"] or 0), _LINES_PER_FILE)
        origin = {name: names[number - self.files[0].number] for name, names in self._origins().items()}
        return origin | row | {"_line": str(line)}

    def _origins(self) -> dict[str, list[str | None]]:
        """Return each file's `_file`, `_member` and `_sheet`, as far as they are needed to find it."""
        origins: dict[str, list[str | None]] = {}
        if self.files[0].part is not self.files[-1].part:
            origins["_file"] = [file.part.name for file in self]
        if any(file.source.member for file in self):
            origins["_member"] = [file.source.member_name for file in self]
        if any(file.source.sheet for file in self):
            origins["_sheet"] = [file.source.sheet for file in self]
        return origins
