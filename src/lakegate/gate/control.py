"""The check `control`: what a sender says about its file, against what was received."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from lakegate.engine import QueryError, literal
from lakegate.engine.types import is_numeric
from lakegate.gate.aggregates import Aggregate, columns_in, measure
from lakegate.gate.files import Files, LoadedFile, Part
from lakegate.gate.rival_formats import FORMATS
from lakegate.gate.typed_rows import TypedRows
from lakegate.project import Feed, Limits, ReadOptions
from lakegate.project.control import DIGESTS, Control
from lakegate.readers import Request, Unreadable, numbers, times
from lakegate.readers.figures import Figures, find_figures
from lakegate.readers.source import ControlLine
from lakegate.readers.text import as_utf8
from lakegate.units import CheckResult, Digests, Quoted, Reason
from lakegate.units.deliveries import DATE_ORDERS, DECIMAL_MARKS, SERIAL, Rewritten
from lakegate.units.hidden import HIDDEN
from lakegate.units.wording import GateCode
from lakegate.units.wording.templates import MOST_LISTED

_LARGEST_SIDECAR = 1_000_000
_LONGEST_SHOWN = 100
_PLACES = {"first_line": GateCode.THE_FIRST_LINE, "last_line": GateCode.THE_LAST_LINE}
_PLAIN_FIGURE = re.compile(r"[-+.,\d]{1,50}|[0-9a-f]{32,64}")


@dataclass(frozen=True)
class _Subject:
    """What one set of figures describes."""

    files: Files
    path: Path
    sent: Digests | None
    """Of the file as it came, if that is not the one at `path`."""

    @property
    def size(self) -> int:
        return self.sent.size if self.sent else self.path.stat().st_size

    def digest(self, algorithm: str) -> str:
        if self.sent:
            return str(getattr(self.sent, algorithm))
        with self.path.open("rb") as stream:
            return hashlib.file_digest(
                stream, lambda: hashlib.new(algorithm, usedforsecurity=False)
            ).hexdigest()


@dataclass(frozen=True)
class ControlCheck:
    """One part's figures, and its rows as they were loaded."""

    feed: Feed
    control: Control
    part: Part
    files: Files
    rows: TypedRows

    def result(self) -> CheckResult:
        """Return a result that fails for each missing line, and for each figure that differs."""
        rewritten = self.part.rewritten
        if rewritten and not (rewritten.whole and self.part.sidecar):
            return rewritten.control or CheckResult(
                "control", "skipped", reason=Reason(GateCode.FIGURES_ERASED)
            )
        outcomes = [
            fault and file.naming(fault)
            for file in (() if rewritten else self.files)
            for line in file.source.control_lines
            for fault in self._check_line(file, line)
        ]
        if rewritten and rewritten.control and rewritten.control.status == "failed":
            outcomes.append(rewritten.control.reason)
        outcomes += self._check_sidecar()
        if not (faults := [fault for fault in outcomes if fault]):
            code = GateCode.FIGURES_AGREE if outcomes else GateCode.NO_FIGURES
            return CheckResult("control", "passed", reason=Reason.of(code, figures=len(outcomes)))
        unlisted = len(faults) - MOST_LISTED
        more = [Reason.of(GateCode.MORE_DIFFERENCES, count=unlisted)] if unlisted > 0 else []
        reason = Reason.joined(*faults[:MOST_LISTED], *more)
        return CheckResult(
            "control",
            "failed",
            reason=reason,
            measured=len(faults),
            limit="0 differences",
            failing=len(faults),
        )

    def _check_line(self, file: LoadedFile, line: ControlLine) -> Iterator[Reason | None]:
        """Yield a fault, or None, for each thing that the line should say."""
        place, source = Reason(_PLACES[line.setting]), file.source
        if line.number:
            subject = _Subject(Files([file]), source.member.path, None) if source.member else self._whole
            yield from self._compare(place, line.figures, subject)
        elif not source.has_lines:
            yield Reason.of(
                GateCode.CONTROL_NEEDS_LINES, setting=line.setting, format=source.detected["format"]
            )
        else:
            found = Reason.of(GateCode.FOUND_INSTEAD, text=Quoted(line.text[:_LONGEST_SHOWN]))
            yield Reason.of(
                GateCode.CONTROL_LINE_MISSING,
                place=place,
                setting=line.setting,
                found=found if line.text else None,
            )

    def _check_sidecar(self) -> Iterator[Reason | None]:
        session, stored = self.rows.session, self.part.sidecar
        sidecar = self.control.sidecar
        if not (stored and sidecar and sidecar.pattern):
            return
        if stored.size > _LARGEST_SIDECAR:
            yield Reason.of(GateCode.SIDECAR_TOO_LARGE, limit=_LARGEST_SIDECAR)
            return
        try:
            path = as_utf8(session, session.storage.fetch(stored), Request(ReadOptions(), Limits())).path
        except Unreadable:
            yield Reason(GateCode.SIDECAR_NOT_TEXT)
            return
        figures = find_figures(session, f"(?m){sidecar.pattern}", [path.read_text("utf-8")])
        if figures is None:
            yield Reason(GateCode.SIDECAR_WITHOUT_MATCH)
        else:
            yield from self._compare(Reason(GateCode.THE_SIDECAR), figures, self._whole)

    @property
    def _whole(self) -> _Subject:
        sent = self.part.sent or (self.part.rewritten or Rewritten(0)).whole
        return _Subject(self.files, self.rows.session.storage.fetch(self.part.stored), sent)

    def _compare(self, place: Reason, figures: Figures, subject: _Subject) -> Iterator[Reason | None]:
        return (self._difference(place, name, stated, subject) for name, stated in figures)

    def _difference(self, place: Reason, name: str, stated: str, subject: _Subject) -> Reason | None:
        sql = self.control.totals.get(name)
        if sql and self.part.rewritten:
            return Reason(GateCode.FIGURES_ERASED)
        try:
            actual = self._measure(name, sql, subject)
        except QueryError as error:
            return Reason.of(GateCode.TOTAL_ERRORED, aggregate=sql, error=Quoted(error))
        stated = stated.lower() if name in DIGESTS and not sql else stated
        if self._agrees(stated, actual, sql, subject.files):
            return None
        if sql and self.rows.masks.are_revealed_by(sql):
            return Reason.of(
                GateCode.TOTAL_DIFFERS, place=place, figure=name, stated=HIDDEN, aggregate=sql, actual=HIDDEN
            )
        return Reason.of(
            GateCode.TOTAL_DIFFERS if sql else GateCode.FIGURE_DIFFERS,
            place=place,
            figure=name,
            stated=_shown(stated, actual, sql),
            aggregate=sql,
            actual=_shown(actual.text or "NULL", actual, sql),
        )

    def _measure(self, name: str, sql: str | None, subject: _Subject) -> Aggregate:
        if sql:
            return measure(sql, self.feed, subject.files, self.rows)
        if name in DIGESTS:
            return Aggregate(subject.digest(name), "VARCHAR")
        records = subject.files.received + (self.part.rewritten or Rewritten(0)).records
        return Aggregate(str(records if name == "rows" else subject.size), "BIGINT")

    def _agrees(self, stated: str, actual: Aggregate, sql: str | None, files: Files) -> bool:
        if actual.text is None:  # Such as the latest day of no records.
            return not stated.strip("0")
        if is_numeric(actual.sql_type):
            return self._number(stated, files, is_count=not sql) == Decimal(actual.text)
        if actual.sql_type == "VARCHAR":
            return stated == actual.text.strip()
        text = literal(stated)
        if actual.sql_type in times.TIME_TYPES:
            return actual.text in self._times(text, actual.sql_type, columns_in(sql or ""), files)
        is_bool = actual.sql_type == "BOOLEAN"
        value = numbers.any_bool(text) if is_bool else f"try_cast({text} AS {actual.sql_type})"
        return bool(self.rows.session.row(f"SELECT ({value})::VARCHAR")[0] == actual.text)

    def _number(self, text: str, files: Files, is_count: bool) -> Decimal | None:
        """Read a figure with the files' decimal mark, or with the other one if only that gives a number."""
        has_commas = any(_settled(file, DECIMAL_MARKS) for file in files)
        mark = self.feed.read.decimal or ("," if has_commas else ".")
        if is_count and re.fullmatch(r"\d{1,3}[.,]\d{3}", text):  # A count has no fraction.
            return Decimal(re.sub("[.,]", "", text))
        number = numbers.parse(text, mark)
        return numbers.parse(text, "." if mark == "," else ",") if number is None else number

    def _times(self, text: str, sql_type: str, used: set[str], files: Files) -> list[str]:
        """Read a date or time by the formats that the `used` columns settled on, or else by others."""
        zone = times.Zone(self.feed.read.timezone or "UTC")
        columns = (column for name, column in self.feed.columns.items() if name.lower() in used)
        declared = [spelling for column in columns for spelling in column.formats]
        in_use = {
            spelling
            for file in files
            for name, settled in _settled(file, FORMATS).items()
            if name.lower() in used and isinstance(settled, list)
            for spelling in settled
        }
        orders = (
            order
            for file in files
            for name, order in _settled(file, DATE_ORDERS).items()
            if name.lower() in used and order != SERIAL
        )
        plain = times.any_time(text, sql_type, zone, next(orders, None))
        formatted = (times.by_each_format(text, sql_type, formats, zone) for formats in (in_use, declared))
        for values in filter(None, (*formatted, [plain])):
            (readings,) = self.rows.session.row(f"SELECT [{', '.join(values)}]::VARCHAR[]")
            if any(readings):
                return list(filter(None, readings))
        return []


def as_warning(result: CheckResult) -> CheckResult:
    """Return a failure as it applies to a file that was published before its control lines were declared."""
    return replace(
        result, on_fail="warn", reason=Reason.joined(result.reason, Reason(GateCode.OLDER_THAN_CONTROL))
    )


def _settled(file: LoadedFile, topic: str) -> Mapping[str, Any]:
    settled: Mapping[str, Any] = file.loaded.spellings.detected.get(topic, {})
    return settled


def _shown(text: str, actual: Aggregate, sql: str | None) -> str:
    """Return a figure for a message. Any but a count, a sum or a digest could be a cell's value."""
    is_plain = (not sql or is_numeric(actual.sql_type)) and _PLAIN_FIGURE.fullmatch(text)
    return text if is_plain else Quoted(f"`{text[:_LONGEST_SHOWN]}`")
