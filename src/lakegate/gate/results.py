"""The results of the row gate's own checks."""

from dataclasses import dataclass, replace
from typing import Literal, cast

from lakegate.gate.cells import a_type
from lakegate.gate.columns import ColumnMapping
from lakegate.gate.header_faults import header_faults
from lakegate.gate.load import Loaded
from lakegate.gate.repair import REPAIRED, REPAIRS
from lakegate.gate.typed_rows import QUARANTINED, REASONS
from lakegate.project import Feed
from lakegate.units import CheckResult, DataFile, Reason, Tally
from lakegate.units.wording import GateCode, percent

OnFail = Literal["hold", "warn", "quarantine", "allow"]
Cause = tuple[OnFail, Reason]

GATE_CHECKS = ("readable", "schema", "type", "empty", "key", "snapshot")
"""The names that a feed's own checks may not take. `encoding` is left to them, and may then occur twice."""
_GRAVEST_FIRST: tuple[OnFail, ...] = ("hold", "warn", "quarantine", "allow")
_TIME_TYPES = tuple(map(a_type, ("date", "timestamp", "timestamptz")))


@dataclass(frozen=True)
class Report:
    """What the gate found in one batch. Each public method returns the result of one check."""

    feed: Feed
    mapping: ColumnMapping
    loaded: Loaded
    has_header: bool
    reasons: Tally
    quarantine: DataFile | None
    bad_records: int
    """Those that count toward `max_quarantine`."""

    def schema(self) -> CheckResult:
        faults = header_faults(self.feed, self.mapping) if self.has_header else []
        causes: list[Cause] = [("hold", fault) for fault in faults]
        if aliased := self.mapping.aliased.items():
            columns = tuple(
                Reason.of(GateCode.COLUMN_CAME_AS, name, header=header) for name, header in aliased
            )
            causes.append(self._repair_cause(Reason.of(GateCode.COLUMNS_ALIASED, columns=columns)))
        # An absent column is a fault of the header, and is not told again for each record.
        counts = self._counted_causes(GateCode.BREAKS_SCHEMA, skipped_columns=self.mapping.absent)
        result = self._result("schema", causes, counts, [], GateCode.SCHEMA_AS_DECLARED)
        return self._with_quarantined(result, GateCode.BREAKS_SCHEMA)

    def types(self) -> CheckResult:
        causes: list[Cause] = [("hold", doubt) for doubt in self.loaded.spellings.doubts]
        if sent_as_text := self._counted_repairs(GateCode.SENT_AS_TEXT):
            causes.append(self._repair_cause(Reason.of(GateCode.VALUES_REPAIRED, repairs=sent_as_text)))
        if blanked := self._counted_repairs(GateCode.BLANKED):
            causes.append(("allow", Reason.of(GateCode.VALUES_BLANKED, repairs=blanked)))
        counts = self._counted_causes(GateCode.BREAKS_TYPE, skipped_columns=[])
        result = self._result("type", causes, counts, self._type_hints(), GateCode.VALUES_FIT)
        result = self._with_quarantined(result, GateCode.BREAKS_TYPE)
        if not sent_as_text or result.evidence or self.feed.on_repair == "allow":
            return result
        rows = self.loaded.rows
        is_repaired = rows.reasons.any_of(REPAIRS, lambda repair: repair.code is GateCode.SENT_AS_TEXT)
        return self._with_evidence(
            result, f"SELECT _line, {rows.columns} FROM {REPAIRED} WHERE {is_repaired}"
        )

    def row_rule(self, result: CheckResult) -> CheckResult:
        """Return a row rule's result, which holds the batch if it failed and too much is quarantined."""
        if result.status != "failed" or not (excess := self._excess()):
            return result
        what_fails, _what_is_allowed = cast(tuple[Reason, ...], result.reason.figures["reasons"])
        return replace(result, on_fail="hold", reason=Reason.joined(what_fails, excess))

    def empty(self, accepted: int) -> CheckResult:
        received = self.loaded.received
        if not received and not self.feed.allow_empty:
            reason = Reason(GateCode.NO_RECORDS)
        elif received and not accepted and self.feed.mode == "replace":
            reason = Reason.of(GateCode.NONE_ACCEPTED, received=received)
        else:
            reason = Reason.of(GateCode.HAS_RECORDS, received=received)
            return CheckResult("empty", "passed", reason=reason, measured=received)
        return CheckResult("empty", "failed", reason=reason, measured=0, limit="at least 1 row")

    def snapshot(self, keyless_lines: str | None) -> CheckResult:
        """`keyless_lines` is a SELECT of the quarantined lines whose key cannot be read."""
        session = self.loaded.rows.session
        if not (self.quarantine and keyless_lines and session.rows(f"{keyless_lines} LIMIT 1")):
            return CheckResult("snapshot", "passed", reason=Reason(GateCode.KEYS_READABLE))
        records = f"FROM {session.read(self.quarantine)} WHERE _line IN ({keyless_lines})"
        result = CheckResult("snapshot", "failed", reason=Reason(GateCode.KEYS_UNREADABLE), limit="0 records")
        result = self._with_evidence(result, records)
        return replace(result, reason=Reason.of(GateCode.KEYS_UNREADABLE, records=result.failing))

    def _result(
        self,
        name: str,
        causes: list[Cause],
        counts: tuple[Reason, ...],
        hints: list[Reason],
        passed: GateCode,
    ) -> CheckResult:
        """Join a check's causes and its counts of quarantined records. The gravest decides `on_fail`."""
        if counts:
            quarantined = Reason.joined(Reason.of(GateCode.QUARANTINED_FOR, causes=counts), *hints)
            causes = [*causes, ("quarantine", quarantined)]
            if excess := self._excess():
                causes.append(("hold", excess))
        if not causes:
            return CheckResult(name, "passed", reason=Reason(passed))
        on_fail = min((on_fail for on_fail, _ in causes), key=_GRAVEST_FIRST.index)
        limit = f"{percent(self.feed.max_quarantine)} of records" if counts else None
        return CheckResult(
            name, "failed", on_fail, Reason.joined(*(reason for _, reason in causes)), limit=limit
        )

    def _excess(self) -> Reason | None:
        """Return why the batch is past `max_quarantine`, if it is."""
        bad, received, allowed = self.bad_records, self.loaded.received, self.feed.max_quarantine
        if bad <= allowed * received + 1e-9:
            return None
        return Reason.of(
            GateCode.TOO_MANY_QUARANTINED, bad=bad, received=received, share=bad / received, allowed=allowed
        )

    def _repair_cause(self, repair: Reason) -> Cause:
        on_repair = self.feed.on_repair
        if on_repair != "allow":
            repair = Reason.of(GateCode.REPAIR_NOT_ALLOWED, repair=repair, on_repair=on_repair)
        return on_repair, repair

    def _counted_repairs(self, code: GateCode) -> tuple[Reason, ...]:
        return tuple(
            Reason.of(GateCode.REPAIR_WITH_COUNT, repair=repair, records=count)
            for repair, count in self.loaded.repairs
            if repair.code is code
        )

    def _counted_causes(self, code: GateCode, skipped_columns: list[str]) -> tuple[Reason, ...]:
        return tuple(
            Reason.of(GateCode.CAUSE_WITH_COUNT, cause=reason.figures["cause"], records=count)
            for reason, count in self.reasons
            if reason.code is code and reason.column not in skipped_columns
        )

    def _type_hints(self) -> list[Reason]:
        """Return the settings that may bring back quarantined records, unless a doubt already names one."""
        spellings = self.loaded.spellings
        if spellings.doubts:
            return []
        causes = (
            cast(Reason, reason.figures["cause"])
            for reason, _ in self.reasons
            if reason.has(GateCode.WRONG_TYPE)
        )
        has_bad_time = any(cause.figures["expected"] in _TIME_TYPES for cause in causes)
        return spellings.hints[:1] + ([Reason(GateCode.SUGGEST_DATE_FORMATS)] if has_bad_time else [])

    def _with_quarantined(self, result: CheckResult, code: GateCode) -> CheckResult:
        """Give a failed result the records that were quarantined under `code`, as its evidence."""
        if not (result.is_bad and self.quarantine and any(reason.code is code for reason, _ in self.reasons)):
            return result
        rows = self.loaded.rows
        has_code = rows.reasons.any_of(REASONS, lambda reason: reason.code is code)
        lines = f"SELECT _line FROM {QUARANTINED} WHERE {has_code}"
        records = f"FROM {rows.session.read(self.quarantine)} WHERE _line IN ({lines}) ORDER BY _line"
        return self._with_evidence(result, records)

    def _with_evidence(self, result: CheckResult, select: str) -> CheckResult:
        session = self.loaded.rows.session
        evidence = session.write(select, "evidence")
        sample = session.sample(f"FROM {session.read(evidence)}")
        return replace(
            result, measured=evidence.rows, failing=evidence.rows, sample=sample, evidence=evidence
        )


def unreadable(cause: Reason) -> CheckResult:
    return CheckResult("readable", "failed", reason=cause, waivable=False)


def guessed_encoding(warnings: tuple[Reason, ...]) -> CheckResult:
    return CheckResult("encoding", "failed", "warn", Reason.joined(*warnings))
