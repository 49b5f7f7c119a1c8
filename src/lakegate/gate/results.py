"""The results of the row gate's own checks."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, cast

from lakegate.engine import Session
from lakegate.gate.cells import a_type
from lakegate.gate.files import Files, LoadedFile
from lakegate.gate.header_faults import header_faults
from lakegate.gate.outputs import quarantined_records
from lakegate.gate.repair import REPAIRED, REPAIRS
from lakegate.gate.row_checks import Checked
from lakegate.gate.typed_rows import QUARANTINED, REASONS, TypedRows, commonest_first
from lakegate.project import Feed
from lakegate.readers.totals import is_totals_or_note
from lakegate.units import CheckResult, Reason, Tally
from lakegate.units.hidden import HIDDEN
from lakegate.units.wording import FileCode, GateCode, ValueCode, percent
from lakegate.units.wording.templates import MOST_LISTED

OnFail = Literal["hold", "warn", "quarantine", "allow"]
Cause = tuple[OnFail, Reason]

GATE_CHECKS = ("readable", "schema", "type", "empty", "key", "snapshot")
"""The names that a feed's own checks may not take. `encoding` is left to them, and may then occur twice;
so is `control`, on a feed that has no control totals."""
_GRAVEST_FIRST: tuple[OnFail, ...] = ("hold", "warn", "quarantine", "allow")
_TIME_TYPES = tuple(map(a_type, ("date", "timestamp", "timestamptz")))


@dataclass(frozen=True)
class BatchReport:
    """What the gate found in all of a batch's parts together."""

    feed: Feed
    files: Files
    rows: TypedRows
    checked: Checked
    has_key: str | None
    """For a snapshot with quarantined records: an SQL condition for those whose key can be read."""

    def results(self) -> list[CheckResult]:
        queries = {check.name for check in self.feed.named_checks if check.query}
        results = [self._empty()]
        for found in self.checked.results:
            result = found if found.name in queries else self.files.traced(self.rows.session, found)
            results.append(self._row_rule(result) if result.name in self.checked.row_rules else result)
        return [*results, self._snapshot()] if self.feed.snapshot else results

    @cached_property
    def excess(self) -> Reason | None:
        """Why the batch is past `max_quarantine`, if it is."""
        expected = sum(file.source.totals for file in self.files if file.source.detected.get("totals"))
        bad, received = self.checked.bad_records - expected, self.files.received - expected
        allowed = self.feed.max_quarantine
        if bad <= allowed * received + 1e-9:
            return None
        return Reason.of(
            GateCode.TOO_MANY_QUARANTINED, bad=bad, received=received, share=bad / received, allowed=allowed
        )

    def _row_rule(self, result: CheckResult) -> CheckResult:
        """Return a row rule's result, which holds the batch if it failed and too much is quarantined."""
        if result.status != "failed" or not self.excess:
            return result
        what_fails, _what_is_allowed = cast(tuple[Reason, ...], result.reason.figures["reasons"])
        return replace(result, on_fail="hold", reason=Reason.joined(what_fails, self.excess))

    def _empty(self) -> CheckResult:
        received = self.files.received
        has_lost = any(file.part.rewritten and file.part.rewritten.records for file in self.files)
        if not (received or has_lost or self.feed.allow_empty):
            reason = Reason(GateCode.NO_RECORDS)
        elif received and received == self.rows.quarantined and self.feed.mode == "replace" and not has_lost:
            reason = Reason.of(GateCode.NONE_ACCEPTED, received=received)
        else:
            reason = Reason.of(GateCode.HAS_RECORDS, received=received)
            return CheckResult("empty", "passed", reason=reason, measured=received)
        return CheckResult("empty", "failed", reason=reason, measured=0, limit="at least 1 row")

    def _snapshot(self) -> CheckResult:
        session, is_keyless = self.rows.session, f"NOT {self.has_key} AND NOT {is_totals_or_note()}"
        if not (self.has_key and session.rows(f"SELECT 1 FROM {QUARANTINED} WHERE {is_keyless} LIMIT 1")):
            return CheckResult("snapshot", "passed", reason=Reason(GateCode.KEYS_READABLE))
        result = CheckResult("snapshot", "failed", reason=Reason(GateCode.KEYS_UNREADABLE), limit="0 records")
        result = _with_evidence(session, self.files, result, quarantined_records(self.rows, is_keyless))
        return replace(result, reason=Reason.of(GateCode.KEYS_UNREADABLE, records=result.failing))


@dataclass(frozen=True)
class PartReport:
    """What the gate found in one part: its file, or the members of its archive."""

    feed: Feed
    files: Files
    rows: TypedRows
    excess: Reason | None
    """Why the whole batch is past `max_quarantine`, if it is."""

    @cached_property
    def reasons(self) -> Tally:
        return self.rows.quarantine_reasons()

    @cached_property
    def absent(self) -> tuple[str, ...]:
        """The declared columns that one of the files lacks."""
        return tuple(
            dict.fromkeys(name for file in self.files if file.has_header for name in file.mapping.absent)
        )

    @cached_property
    def repairs(self) -> Tally:
        """Those made to headers, each of which touches every record of its file; then those made to cells."""
        to_headers = _summed(
            (repair, file.loaded.received) for file in self.files for repair in _header_repairs(file)
        )
        to_cells = _summed(entry for file in self.files for entry in file.loaded.repairs)
        return to_headers + commonest_first(to_cells)

    def encoding(self) -> list[CheckResult]:
        """Return a warning if a reader had to guess the encoding, or else nothing."""
        warnings = self._of_each_file(lambda file: filter(_is_of_encoding, file.source.warnings))
        return [CheckResult("encoding", "failed", "warn", Reason.joined(*warnings))] if warnings else []

    def schema(self) -> CheckResult:
        faults = self._of_each_file(
            lambda file: (
                header_faults(self.feed, file.mapping, self._only_deletes(file)) if file.has_header else []
            )
        )
        faults += self._of_each_file(lambda file: file.source.doubts)
        causes: list[Cause] = [("hold", fault) for fault in faults]
        causes += [("warn", warning) for warning in self._of_each_file(_layout_warnings)]
        causes += [("warn", warning) for warning in self._of_each_file(self._left_out)]
        if aliased := dict.fromkeys(pair for file in self.files for pair in file.mapping.aliased.items()):
            columns = tuple(
                Reason.of(GateCode.COLUMN_CAME_AS, name, header=header) for name, header in aliased
            )
            causes.append(self._repair_cause(Reason.of(GateCode.COLUMNS_ALIASED, columns=columns)))
        # An absent column is a fault of the header, and is not told again for each record.
        counts = self._counted_causes(GateCode.BREAKS_SCHEMA, skipped_columns=self.absent)
        has_totals = any(file.source.totals for file in self.files) and not self.feed.read.totals
        hints = [Reason(FileCode.SUGGEST_TOTALS)] * has_totals
        result = self._result("schema", causes, counts, hints, GateCode.SCHEMA_AS_DECLARED)
        return self._with_quarantined(result, GateCode.BREAKS_SCHEMA)

    def _left_out(self, file: LoadedFile) -> list[Reason]:
        """Return a warning for each masked column whose values an undeclared one may hold."""
        masked = file.mapping.masked
        headers: dict[str, dict[str, None]] = {}
        for index, name in masked.suspects.items() if self.feed.new_columns == "add" else ():
            header = file.source.fields[index].header.strip() or f"column_{index + 1}"
            headers.setdefault(name, {})[HIDDEN if masked.hides_headers else header] = None
        return [
            Reason.of(GateCode.MAY_HOLD_MASKED, name, headers=tuple(own), count=len(own))
            for name, own in headers.items()
        ]

    def _only_deletes(self, file: LoadedFile) -> bool:
        """Whether a file that lacks a required column has records, and none of them misses it."""
        is_missed = any(reason.column in file.mapping.absent for reason, _ in self.reasons)
        return bool(self.feed.delete_when and file.loaded.received) and not is_missed

    def types(self) -> CheckResult:
        doubts = self._of_each_file(lambda file: file.loaded.spellings.doubts)
        causes: list[Cause] = [("hold", doubt) for doubt in doubts]
        causes += [("warn", kept) for kept in self._of_each_file(lambda file: file.loaded.spellings.warnings)]
        if sent_as_text := self._counted_repairs(GateCode.SENT_AS_TEXT):
            causes.append(self._repair_cause(Reason.of(GateCode.VALUES_REPAIRED, repairs=sent_as_text)))
        if blanked := self._counted_repairs(GateCode.BLANKED):
            causes.append(("allow", Reason.of(GateCode.VALUES_BLANKED, repairs=blanked)))
        counts = self._counted_causes(GateCode.BREAKS_TYPE, skipped_columns=())
        result = self._result(
            "type", causes, counts, [] if doubts else self._type_hints(), GateCode.VALUES_FIT
        )
        result = self._with_quarantined(result, GateCode.BREAKS_TYPE)
        if not sent_as_text or result.evidence or self.feed.on_repair == "allow":
            return result
        rows = self.rows
        is_repaired = rows.reasons.any_of(REPAIRS, lambda repair: repair.code is GateCode.SENT_AS_TEXT)
        repaired = f"SELECT _line, {rows.columns} FROM {rows.of(REPAIRED)} WHERE {is_repaired}"
        return _with_evidence(rows.session, self.files, result, rows.masked(repaired))

    def _of_each_file(self, reasons_of: Callable[[LoadedFile], Iterable[Reason]]) -> list[Reason]:
        """Return the reasons of the first few files that have some, each naming its member."""
        found = [reasons for file in self.files if (reasons := list(map(file.naming, reasons_of(file))))]
        listed = [reason for reasons in found[:MOST_LISTED] for reason in reasons]
        if len(found) > MOST_LISTED:
            listed.append(Reason.of(GateCode.MORE_MEMBERS, count=len(found) - MOST_LISTED))
        return listed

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
            if self.excess:
                causes.append(("hold", self.excess))
        if not causes:
            return CheckResult(name, "passed", reason=Reason(passed))
        on_fail = min((on_fail for on_fail, _ in causes), key=_GRAVEST_FIRST.index)
        limit = f"{percent(self.feed.max_quarantine)} of records" if counts else None
        return CheckResult(
            name, "failed", on_fail, Reason.joined(*(reason for _, reason in causes)), limit=limit
        )

    def _repair_cause(self, repair: Reason) -> Cause:
        on_repair = self.feed.on_repair
        if on_repair != "allow":
            repair = Reason.of(GateCode.REPAIR_NOT_ALLOWED, repair=repair, on_repair=on_repair)
        return on_repair, repair

    def _counted_repairs(self, code: GateCode) -> tuple[Reason, ...]:
        return tuple(
            Reason.of(GateCode.REPAIR_WITH_COUNT, repair=repair, records=count)
            for repair, count in self.repairs
            if repair.code is code
        )

    def _counted_causes(self, code: GateCode, skipped_columns: tuple[str, ...]) -> tuple[Reason, ...]:
        return tuple(
            Reason.of(GateCode.CAUSE_WITH_COUNT, cause=reason.figures["cause"], records=count)
            for reason, count in self.reasons
            if reason.code is code and reason.column not in skipped_columns
        )

    def _type_hints(self) -> list[Reason]:
        """Return the settings that may bring back quarantined records."""
        hints = [hint for file in self.files for hint in file.loaded.spellings.hints]
        causes = (
            cast(Reason, reason.figures["cause"])
            for reason, _ in self.reasons
            if reason.has(GateCode.WRONG_TYPE)
        )
        has_bad_time = any(cause.figures["expected"] in _TIME_TYPES for cause in causes)
        return hints[:1] + ([Reason(ValueCode.SUGGEST_DATE_FORMATS)] if has_bad_time else [])

    def _with_quarantined(self, result: CheckResult, code: GateCode) -> CheckResult:
        """Give a failed result the records that were quarantined under `code`, as its evidence."""
        if not (result.is_bad and any(reason.code is code for reason, _ in self.reasons)):
            return result
        rows = self.rows
        has_code = rows.reasons.any_of(REASONS, lambda reason: reason.code is code)
        at_fault = self.files.found_in(rows.session, f"{rows.of(QUARANTINED)} WHERE {has_code}")
        if members := tuple(file.source.member.name for file in at_fault if file.source.member):
            where = Reason.of(GateCode.QUARANTINED_IN_MEMBERS, members=members)
            result = replace(result, reason=Reason.joined(result.reason, where))
        return _with_evidence(rows.session, self.files, result, quarantined_records(rows, has_code))


def _with_evidence(session: Session, files: Files, result: CheckResult, select: str) -> CheckResult:
    evidence = session.write(files.with_true_lines(select), "evidence")
    sample = session.sample(f"FROM {session.read(evidence)}")
    return replace(result, measured=evidence.rows, failing=evidence.rows, sample=sample, evidence=evidence)


def _is_of_encoding(warning: Reason) -> bool:
    return warning.code.name.startswith("ENCODING_")


def _layout_warnings(file: LoadedFile) -> list[Reason]:
    """Return what the reader says of the file, and of the fields that the feed takes."""
    warnings = [warning for warning in file.source.warnings if not _is_of_encoding(warning)]
    for binding in (*file.mapping.declared, *file.mapping.added):
        if sent := binding.field:
            warnings += sent.warnings + (sent.text_warnings if binding.column.type == "text" else ())
    return warnings


def _header_repairs(file: LoadedFile) -> list[Reason]:
    aliased = file.mapping.aliased.items()
    repairs = [Reason.of(GateCode.READ_BY_ALIAS, name, header=header) for name, header in aliased]
    return [*repairs, Reason(GateCode.HEADERS_RESPELLED)] if file.mapping.respelled else repairs


def _summed(tally: Iterable[tuple[Reason, int]]) -> Tally:
    counts: Counter[Reason] = Counter()
    for reason, count in tally:
        counts[reason] += count
    return tuple(counts.items())


def unreadable(cause: Reason) -> CheckResult:
    return CheckResult("readable", "failed", reason=cause, waivable=False)
