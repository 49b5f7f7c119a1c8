"""The row gate as a task: one batch's bytes in; accepted rows, quarantine and findings out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from lakegate.engine import Session, literal
from lakegate.gate import outputs
from lakegate.gate.cells import Cell, Derived
from lakegate.gate.columns import ColumnMapping, known_headers, match, share_added
from lakegate.gate.contract import declared_schema, derived_schema
from lakegate.gate.files import Files, LoadedFile, numbered
from lakegate.gate.keys import find_readable_keys, keep_keys
from lakegate.gate.load import Load, Stack
from lakegate.gate.results import BatchReport, PartReport, unreadable
from lakegate.gate.row_checks import check_rows
from lakegate.gate.typed_rows import TypedRows
from lakegate.project import Feed, Limits, feed_table
from lakegate.readers import Request, Source, Unreadable, open_source, reading
from lakegate.units import Audit, DataFile, Digests, Findings, GateResult, Reason, Schema
from lakegate.units.wording import GateCode

Outcome = tuple[GateResult, Findings]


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


@dataclass(frozen=True)
class GateTask:
    feed_name: str
    feed: Feed
    """The contract, as it applies to this sender."""
    parts: tuple[Part, ...]
    as_of: datetime
    limits: Limits
    pinned: Schema = ()
    """Undeclared columns whose type the table has already fixed. They are typed as if declared."""
    sender: str = ""
    lead: int = 0
    """The index of the part whose findings get the checks that judge all the parts together."""

    def run(self, session: Session) -> list[Outcome]:
        """Return each part's outcome. Each is read and typed alone; then all are checked as one batch.

        Bytes that cannot be read give their part a failed check named `readable`, and no part has rows.
        """
        reading = _Reading(self, session)
        reading.open()
        rows = reading.load()
        if reading.faults or not rows:
            return [reading.unjudged(index) for index in range(len(self.parts))]
        return self._judge(rows, [Files(files) for files in reading.files])

    def _judge(self, rows: TypedRows, parts: Sequence[Files]) -> list[Outcome]:
        """Check the typed rows, write the accepted and the quarantined ones, and report on both."""
        feed, files = self.feed, Files([file for part in parts for file in part])
        checked = check_rows(rows, feed)
        outputs.fetch_quarantined(rows, files)
        has_key = find_readable_keys(rows, feed, files) if feed.snapshot and rows.quarantined else None
        batch = BatchReport(feed, files, rows, checked, has_key)
        outcomes = []
        for index, part in enumerate(parts):
            own_rows = rows.where(part.condition) if len(parts) > 1 else rows
            findings = _findings(PartReport(feed, part, own_rows, batch.excess))
            if index == self.lead:
                audit = Audit((*findings.audit.results, *batch.results()), checked.measures)
                findings = replace(findings, audit=audit, profile=checked.profile)
            outcomes.append((self._write(own_rows, part, has_key), findings))
        return outcomes

    def _write(self, rows: TypedRows, files: Files, has_key: str | None) -> GateResult:
        feed, quarantine_table = self.feed, f"quarantine.{self.feed_name}"
        units, named = outputs.write_units(rows, feed.partition_by, feed_table(self.feed_name))
        return GateResult(
            schema=rows.schema,
            added=files.files[0].mapping.added_schema,
            units=units,
            named=named,
            quarantine=outputs.write_quarantine(rows, files, quarantine_table),
            dropped=outputs.write_dropped(rows, quarantine_table),
            kept_keys=keep_keys(rows, feed, has_key, quarantine_table)
            if has_key and rows.quarantined
            else None,
            received=files.received,
            accepted=sum(unit.file.rows for unit in units),
            quarantined=rows.quarantined,
            repaired=sum(file.loaded.repaired for file in files),
        )


def _findings(report: PartReport) -> Findings:
    [file] = files = report.files
    return Findings(
        detected=file.source.detected | file.loaded.spellings.detected,
        absent=report.absent,
        undeclared=tuple(dict.fromkeys(header for file in files for header in file.mapping.undeclared)),
        repairs=report.repairs,
        reasons=report.reasons,
        audit=Audit((*report.encoding(), report.schema(), report.types())),
    )


class _Reading:
    """Opens and types the files of a task's parts."""

    def __init__(self, task: GateTask, session: Session) -> None:
        self._task = task
        self._session = session
        self._opened: list[tuple[int, Source, ColumnMapping]] = []
        self.files: list[list[LoadedFile]] = [[] for _ in task.parts]
        self.faults: dict[int, Reason] = {}
        """Why parts cannot be read, by their index."""

    def open(self) -> None:
        task, session = self._task, self._session
        allow_empty = task.feed.allow_empty or len(task.parts) > 1
        request = Request(task.feed.read, task.limits, known_headers(task.feed), allow_empty)
        for index, part in enumerate(task.parts):
            path = session.storage.fetch(part.stored)
            with self._blaming(index):
                source = open_source(session, path, replace(request, recorded=part.recorded))
                self._opened.append((index, source, match(session, source, task.feed, task.pinned)))

    def load(self) -> TypedRows | None:
        task, feed = self._task, self._task.feed
        if not self._opened:
            return None
        mappings = share_added([mapping for _, _, mapping in self._opened])
        derived = derived_schema(self._session, feed)
        rows = TypedRows(self._session, declared_schema(feed) + derived + mappings[0].added_schema)
        if not rows.schema:
            self.faults = self.faults or dict.fromkeys(
                range(len(task.parts)), Reason(GateCode.NO_COLUMN_AT_ALL)
            )
            return None
        stack = Stack(rows)
        for number, ((index, opened, _), mapping) in enumerate(zip(self._opened, mappings, strict=True)):
            source, part = numbered(opened, number), task.parts[index]
            with self._blaming(index):
                loaded = self._load(part, source, mapping, derived, rows.schema).run(rows)
                self.files[index].append(LoadedFile(number, part.name, source, mapping, loaded))
                if len(mappings) > 1:
                    stack.add(loaded)
        stack.close()
        return rows

    def unjudged(self, index: int) -> Outcome:
        if index in self.faults:
            return GateResult(), Findings(audit=Audit((unreadable(self.faults[index]),)))
        return GateResult(), Findings(detected=next((file.source.detected for file in self.files[index]), {}))

    def _load(
        self, part: Part, source: Source, mapping: ColumnMapping, derived: Schema, schema: Schema
    ) -> Load:
        task, feed = self._task, self._task.feed
        as_of = task.as_of.astimezone(UTC).replace(tzinfo=None) if task.as_of.tzinfo else task.as_of
        return Load(
            source,
            [
                Cell(index, binding, source, feed.read)
                for index, binding in enumerate(mapping.declared + mapping.added)
            ],
            [Derived(name, feed.derive[name], kind, feed.is_required(name)) for name, kind in derived],
            f"{literal(part.name)} AS _file, TIMESTAMP '{as_of}' AS _as_of"
            + (f", {literal(task.sender)} AS _sender" if feed.has_senders else ""),
            schema,
        )

    @contextmanager
    def _blaming(self, index: int) -> Iterator[None]:
        try:
            with reading():
                yield
        except Unreadable as error:
            self.faults.setdefault(index, error.reason)
