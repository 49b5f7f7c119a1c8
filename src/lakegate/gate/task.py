"""The row gate as a task: one delivery's bytes in; accepted rows, quarantine and findings out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from lakegate.engine import Session, literal
from lakegate.gate import outputs
from lakegate.gate.batch import TypedRows
from lakegate.gate.cells import Cell
from lakegate.gate.columns import ColumnMapping, known_headers, match
from lakegate.gate.contract import declared_schema, derived_schema
from lakegate.gate.keys import keep_keys
from lakegate.gate.results import Report, unreadable
from lakegate.gate.row_checks import sift
from lakegate.gate.typed_rows import REASONS, REPAIRS, ROWS, Derived, Load, Loaded
from lakegate.project import Feed, Limits, feed_table
from lakegate.readers import Request, Source, Unreadable, open_source, reading
from lakegate.units import Audit, DataFile, Findings, GateResult, Reason, Schema


@dataclass(frozen=True)
class GateTask:
    feed_name: str
    feed: Feed
    stored: DataFile
    name: str
    as_of: datetime
    limits: Limits
    pinned: Schema = ()
    """Undeclared columns whose type the table has already fixed. They are typed as if declared."""
    recorded: Mapping[str, Any] = field(default_factory=dict)
    """For a replay: the settings that the bytes were read with when they were published."""

    def run(self, session: Session) -> tuple[GateResult, Findings]:
        """Bad data never raises: bytes that cannot be read give a failed check named `readable`."""
        path = session.storage.fetch(self.stored)
        request = Request(
            self.feed.read, self.limits, known_headers(self.feed), self.feed.allow_empty, self.recorded
        )
        derived = derived_schema(session, self.feed)
        try:
            with reading():
                source = open_source(session, path, request)
                layout = match(session, source, self.feed, self.pinned)
                load = self._load(source, layout, derived)
                loaded = load.run(session)
        except Unreadable as error:
            return GateResult(), Findings(audit=Audit((unreadable(error.reason),)))
        return self._judge(TypedRows(session, load.schema, loaded.is_thorough), source, layout, loaded)

    def _load(self, source: Source, layout: ColumnMapping, derived: Schema) -> Load:
        feed = self.feed
        schema = declared_schema(feed) + derived + _added(layout)
        if not schema:
            raise Unreadable(
                "it has no column with a value, and the feed declares none. Declare its `columns`"
            )
        as_of = self.as_of.astimezone(UTC).replace(tzinfo=None) if self.as_of.tzinfo else self.as_of
        return Load(
            source,
            [
                Cell(index, each, source, feed.read)
                for index, each in enumerate(layout.declared + layout.added)
            ],
            [Derived(name, feed.derive[name], kind, feed.is_required(name)) for name, kind in derived],
            f"{literal(self.name)} AS _file, TIMESTAMP '{as_of}' AS _as_of",
            schema,
        )

    def _judge(
        self, batch: TypedRows, source: Source, layout: ColumnMapping, loaded: Loaded
    ) -> tuple[GateResult, Findings]:
        feed, turned_away = self.feed, f"quarantine.{self.feed_name}"
        invalid = loaded.received - batch.count() if loaded.is_thorough else 0
        repairs = batch.tally(REPAIRS, f"{REASONS} IS NULL")
        repaired = _count_repaired(batch) if repairs else 0
        sifted = sift(batch, feed)

        parts, named = outputs.write_parts(batch, feed.partition_by, feed_table(self.feed_name))
        accepted = sum(part.file.rows for part in parts)
        quarantine = (
            outputs.write_quarantine(batch, source, turned_away) if accepted < loaded.received else None
        )
        kept_keys, keyless = None, None
        if feed.snapshot and quarantine:
            kept_keys, keyless = keep_keys(batch, feed, source, layout, turned_away)

        reasons = batch.tally(REASONS)
        has_header = bool(loaded.received or not source.is_keyed)
        bad_records = invalid + sifted.turned_by_rules
        report = Report(feed, batch, layout, loaded, has_header, reasons, repairs, quarantine, bad_records)
        results = [report.schema(), report.types(), report.empty(accepted)]
        results += [
            report.row_rule(each) if each.name in sifted.row_rules else each for each in sifted.results
        ]
        results += [report.snapshot(keyless)] if feed.snapshot else []
        gated = GateResult(
            schema=batch.schema,
            added=_added(layout),
            parts=parts,
            named=named,
            quarantine=quarantine,
            dropped=outputs.write_dropped(batch, turned_away),
            kept_keys=kept_keys,
            received=loaded.received,
            accepted=accepted,
            quarantined=quarantine.rows if quarantine else 0,
            repaired=repaired,
        )
        return gated, Findings(
            detected=source.detected | loaded.spellings.detected,
            absent=tuple(layout.absent) if has_header else (),
            undeclared=tuple(layout.undeclared),
            repairs=tuple(
                (Reason.quoting(text), n)
                for text, n in (_header_repairs(layout, loaded.received) | repairs).items()
            ),
            reasons=tuple((Reason.quoting(text), n) for text, n in reasons.items()),
            audit=Audit(tuple(results), sifted.measures),
            profile=sifted.profile,
        )


def _added(layout: ColumnMapping) -> Schema:
    return tuple((each.name, each.column.sql_type) for each in layout.added)


def _count_repaired(batch: TypedRows) -> int:
    return int(batch.session.row(f"SELECT count({REPAIRS}) FROM {ROWS} WHERE {REASONS} IS NULL")[0])


def _header_repairs(layout: ColumnMapping, records: int) -> dict[str, int]:
    found = {f"`{header}` read as {name}, by alias": records for name, header in layout.aliased.items()}
    return found | (
        {"headers matched despite case, spacing or punctuation": records} if layout.respelled else {}
    )
