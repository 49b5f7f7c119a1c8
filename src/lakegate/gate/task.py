"""The row gate as a task: one delivery's bytes in; accepted rows, quarantine and findings out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from lakegate.engine import Session, literal
from lakegate.gate import outputs
from lakegate.gate.cells import Cell, Derived
from lakegate.gate.columns import ColumnMapping, known_headers, match
from lakegate.gate.contract import declared_schema, derived_schema
from lakegate.gate.keys import keep_keys
from lakegate.gate.load import Load, Loaded
from lakegate.gate.results import Report, guessed_encoding, unreadable
from lakegate.gate.row_checks import check_rows
from lakegate.project import Feed, Limits, feed_table
from lakegate.readers import Request, Source, Unreadable, open_source, reading
from lakegate.units import Audit, DataFile, Digests, Findings, GateResult, Reason, Schema, Tally
from lakegate.units.wording import GateCode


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

    def run(self, session: Session) -> list[tuple[GateResult, Findings]]:
        """Return each part's outcome. Bytes that cannot be read give a failed check named `readable`."""
        return [self._run(session, part) for part in self.parts]

    def _run(self, session: Session, part: Part) -> tuple[GateResult, Findings]:
        path = session.storage.fetch(part.stored)
        request = Request(
            self.feed.read, self.limits, known_headers(self.feed), self.feed.allow_empty, part.recorded
        )
        derived = derived_schema(session, self.feed)
        try:
            with reading():
                source = open_source(session, path, request)
                mapping = match(session, source, self.feed, self.pinned)
                loaded = self._load(part, source, mapping, derived).run(session)
        except Unreadable as error:
            return GateResult(), Findings(audit=Audit((unreadable(error.reason),)))
        return self._judge(source, mapping, loaded)

    def _load(self, part: Part, source: Source, mapping: ColumnMapping, derived: Schema) -> Load:
        feed = self.feed
        schema = declared_schema(feed) + derived + _added(mapping)
        if not schema:
            raise Unreadable(Reason(GateCode.NO_COLUMN_AT_ALL))
        as_of = self.as_of.astimezone(UTC).replace(tzinfo=None) if self.as_of.tzinfo else self.as_of
        return Load(
            source,
            [
                Cell(index, binding, source, feed.read)
                for index, binding in enumerate(mapping.declared + mapping.added)
            ],
            [Derived(name, feed.derive[name], kind, feed.is_required(name)) for name, kind in derived],
            f"{literal(part.name)} AS _file, TIMESTAMP '{as_of}' AS _as_of"
            + (f", {literal(self.sender)} AS _sender" if feed.has_senders else ""),
            schema,
        )

    def _judge(self, source: Source, mapping: ColumnMapping, loaded: Loaded) -> tuple[GateResult, Findings]:
        """Check the typed rows, write the accepted and the quarantined ones, and report on both."""
        feed, rows, quarantine_table = self.feed, loaded.rows, f"quarantine.{self.feed_name}"
        checked = check_rows(rows, feed)

        units, named = outputs.write_units(rows, feed.partition_by, feed_table(self.feed_name))
        accepted = sum(unit.file.rows for unit in units)
        quarantine = outputs.write_quarantine(rows, source, quarantine_table)
        kept_keys, keyless_lines = None, None
        if feed.snapshot and quarantine:
            kept_keys, keyless_lines = keep_keys(rows, feed, source, mapping, quarantine_table)

        reasons = rows.quarantine_reasons()
        has_header = bool(loaded.received or not source.is_keyed)
        report = Report(feed, mapping, loaded, has_header, reasons, quarantine, checked.bad_records)
        results = [guessed_encoding(source.warnings)] if source.warnings else []
        results += [report.schema(), report.types(), report.empty(accepted)]
        results += [
            report.row_rule(result) if result.name in checked.row_rules else result
            for result in checked.results
        ]
        results += [report.snapshot(keyless_lines)] if feed.snapshot else []
        gate_result = GateResult(
            schema=rows.schema,
            added=_added(mapping),
            units=units,
            named=named,
            quarantine=quarantine,
            dropped=outputs.write_dropped(rows, quarantine_table),
            kept_keys=kept_keys,
            received=loaded.received,
            accepted=accepted,
            quarantined=quarantine.rows if quarantine else 0,
            repaired=loaded.repaired,
        )
        return gate_result, Findings(
            detected=source.detected | loaded.spellings.detected,
            absent=tuple(mapping.absent) if has_header else (),
            undeclared=tuple(mapping.undeclared),
            repairs=_header_repairs(mapping, loaded.received) + loaded.repairs,
            reasons=reasons,
            audit=Audit(tuple(results), checked.measures),
            profile=checked.profile,
        )


def _added(mapping: ColumnMapping) -> Schema:
    return tuple((binding.name, binding.column.sql_type) for binding in mapping.added)


def _header_repairs(mapping: ColumnMapping, records: int) -> Tally:
    """Return the repairs made to the header, each of which touches every record."""
    repairs = [
        Reason.of(GateCode.READ_BY_ALIAS, name, header=header) for name, header in mapping.aliased.items()
    ]
    if mapping.respelled:
        repairs.append(Reason(GateCode.HEADERS_RESPELLED))
    return tuple((repair, records) for repair in repairs)
