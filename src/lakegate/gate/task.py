"""The row gate as a task: one batch's bytes in; accepted rows, quarantine and findings out."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from lakegate.checks.masks import Masks
from lakegate.engine import Session
from lakegate.gate import outputs
from lakegate.gate.control import ControlCheck, as_warning
from lakegate.gate.files import Files, Part
from lakegate.gate.header_faults import undeclared_headers
from lakegate.gate.keys import find_readable_keys, keep_keys
from lakegate.gate.masked_reasons import without_masked_quotes
from lakegate.gate.reading import BatchReader, ReadBatch
from lakegate.gate.results import BatchReport, PartReport, unreadable
from lakegate.gate.row_checks import check_rows
from lakegate.gate.typed_rows import TypedRows
from lakegate.project import Feed, Limits, feed_table
from lakegate.units import Audit, CheckResult, Findings, GateResult, Schema

Outcome = tuple[GateResult, Findings]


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
        reader = self.reader(session)
        batch = reader.read(self.parts)
        control = self.check_control(batch)
        # In a published file, a line that a new pattern takes and whose figures are wrong may be a record.
        if doubted := {
            index for index in control if control[index].is_bad and batch.parts[index].has_new_control_lines
        }:
            batch = reader.read(self.parts, as_published=doubted)
            control |= {index: as_warning(control[index]) for index in doubted}
        if batch.faults:
            return [_unjudged(batch, index) for index in range(len(self.parts))]
        return self._judge(batch.rows, batch.parts, control)

    def reader(self, session: Session) -> BatchReader:
        as_of = self.as_of.astimezone(UTC).replace(tzinfo=None) if self.as_of.tzinfo else self.as_of
        origin = {"_as_of": str(as_of), "_sender": self.sender}
        return BatchReader(session, self.feed, self.limits, self.pinned, origin)

    def check_control(self, batch: ReadBatch) -> dict[int, CheckResult]:
        """Return the check `control` of each part, by its index, if the feed has it."""
        if batch.faults or not (control := self.feed.control):
            return {}
        return {
            index: ControlCheck(self.feed, control, part, files, batch.rows).result()
            for index, (part, files) in enumerate(zip(self.parts, batch.parts, strict=True))
        }

    def _judge(self, rows: TypedRows, parts: list[Files], control: dict[int, CheckResult]) -> list[Outcome]:
        """Check the typed rows, write the accepted and the quarantined ones, and report on both."""
        feed, files = self.feed, Files([file for part in parts for file in part])
        checked = check_rows(rows, feed, min(file.source.rules for file in files))
        outputs.fetch_quarantined(rows, files)
        has_key = find_readable_keys(rows, feed, files) if feed.snapshot and rows.quarantined else None
        batch = BatchReport(feed, files, rows, checked, has_key)
        outcomes = []
        for index, part in enumerate(parts):
            own_rows = rows.where(part.condition) if len(parts) > 1 else rows
            findings = _findings(PartReport(feed, part, own_rows, batch.excess), control.get(index))
            if index == self.lead:
                audit = Audit((*findings.audit.results, *batch.results()), checked.measures)
                findings = replace(findings, audit=audit, profile=checked.profile)
            outcomes.append((self._write(own_rows, part, has_key), findings))
        return outcomes

    def _write(self, rows: TypedRows, files: Files, has_key: str | None) -> GateResult:
        feed, quarantine_table = self.feed, f"quarantine.{self.feed_name}"
        units, named = outputs.write_units(rows, feed.partition_by, feed_table(self.feed_name))
        return GateResult(
            schema=rows.stored_schema,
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


def _findings(report: PartReport, control: CheckResult | None) -> Findings:
    mappings = [file.mapping for file in report.files]
    results = [*report.encoding(), *filter(None, [control]), report.schema(), report.types()]
    return Findings(
        detected=report.files.detected,
        absent=report.absent,
        undeclared=tuple(
            dict.fromkeys(
                header for mapping in mappings for header in undeclared_headers(report.feed, mapping)
            )
        ),
        signs={name: text for mapping in mappings for name, text in mapping.qualifiers.items()},
        aliased=tuple(dict.fromkeys(name for mapping in mappings for name in mapping.exactly_aliased)),
        repairs=report.repairs,
        reasons=report.reasons,
        audit=_audit(results, report.rows.masks),
    )


def _audit(results: list[CheckResult], masks: Masks) -> Audit:
    return Audit(tuple(without_masked_quotes(result, masks) for result in results))


def _unjudged(batch: ReadBatch, index: int) -> Outcome:
    """Return a part's outcome when it, or another, cannot be read."""
    if index in batch.faults:
        return GateResult(), Findings(audit=_audit([unreadable(batch.faults[index])], batch.rows.masks))
    return GateResult(), Findings(detected=batch.parts[index].detected)
