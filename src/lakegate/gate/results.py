"""The row gate's own checks, worded for whoever must act on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from lakegate.engine import literal
from lakegate.errors import counted, did_you_mean
from lakegate.gate.batch import TypedRows
from lakegate.gate.columns import ColumnMapping
from lakegate.gate.typed_rows import BLANKED, FROM_TEXT, REPAIRS, ROWS, Loaded
from lakegate.project import Feed
from lakegate.readers import is_figures, snake_case
from lakegate.units import CheckResult, DataFile, Reason
from lakegate.units.wording import percent

OnFail = Literal["hold", "warn", "quarantine", "allow"]
Cause = tuple[OnFail, str]

GATE_CHECKS = ("readable", "schema", "type", "empty", "key", "snapshot")
_GRAVEST_FIRST: tuple[OnFail, ...] = ("hold", "warn", "quarantine", "allow")
_MOST_LISTED = 5


@dataclass(frozen=True)
class Report:
    """Everything that the results are worded from."""

    feed: Feed
    batch: TypedRows
    layout: ColumnMapping
    loaded: Loaded
    has_header: bool
    reasons: dict[str, int]
    repairs: dict[str, int]
    quarantine: DataFile | None
    bad_records: int
    """Those that count toward `max_quarantine`."""

    @property
    def excess(self) -> str | None:
        received, allowed = self.loaded.received, self.feed.max_quarantine
        if self.bad_records <= allowed * received + 1e-9:
            return None
        return (
            f"in all, {self.bad_records:,} of {counted(received, 'record')} "
            f"({percent(self.bad_records / received)}) cannot be accepted; "
            f"`max_quarantine` allows {percent(allowed)}"
        )

    def schema(self) -> CheckResult:
        causes = self._header_causes() if self.has_header else []
        if aliased := self.layout.aliased:
            found = _listed([f"{name} came as `{header}`" for name, header in aliased.items()])
            causes.append((self.feed.on_repair, f"{found}, by alias{self._on_repair}"))
        absent = {f"schema: {name} is required" for name in self.layout.absent}
        return self._result("schema", causes, "the columns and records are as declared", absent)

    def types(self) -> CheckResult:
        causes: list[Cause] = [("hold", doubt) for doubt in self.loaded.spellings.doubts]
        mended = [
            f"{words} in {counted(n, 'record')}"
            for words, n in self.repairs.items()
            if words.endswith(FROM_TEXT)
        ]
        if mended:
            causes.append((self.feed.on_repair, f"repaired: {_listed(mended)}{self._on_repair}"))
        blanked = [
            f"{words} in {counted(n, 'record')}"
            for words, n in self.repairs.items()
            if words.endswith(BLANKED)
        ]
        if blanked:
            causes.append(("allow", _listed(blanked)))
        result = self._result("type", causes, "every value fits its column")
        if not mended or result.evidence or self.feed.on_repair == "allow":
            return result
        is_mended = f"contains({REPAIRS}::VARCHAR, '{FROM_TEXT}')"
        return self.with_rows(result, f"SELECT _line, {self.batch.columns} FROM {ROWS} WHERE {is_mended}")

    def row_rule(self, result: CheckResult) -> CheckResult:
        if result.status != "failed" or not self.excess:
            return result
        return replace(result, on_fail="hold", reason=f"{result.message.rpartition(';')[0]}; {self.excess}")

    def empty(self, accepted: int) -> CheckResult:
        received = self.loaded.received
        if not received and not self.feed.allow_empty:
            message = "it has no records. If this feed may send none, set `allow_empty: true`"
        elif received and not accepted and self.feed.mode == "replace":
            message = f"of {counted(received, 'record')} none was accepted, so nothing would replace the rows"
        else:
            return CheckResult(
                "empty", "passed", reason=f"it has {counted(received, 'record')}", measured=received
            )
        return CheckResult("empty", "failed", reason=message, measured=0, limit="at least 1 row")

    def snapshot(self, keyless_lines: str | None) -> CheckResult:
        session = self.batch.session
        if not (self.quarantine and keyless_lines and session.rows(f"{keyless_lines} LIMIT 1")):
            return CheckResult("snapshot", "passed", reason="every record's key can be read")
        rows = f"FROM {session.read(self.quarantine)} WHERE _line IN ({keyless_lines})"
        result = self.with_rows(CheckResult("snapshot", "failed", limit="0 records"), rows)
        message = (
            f"the key of {counted(result.failing, 'quarantined record')} cannot be read, "
            "so a key that was sent could be deleted as absent; every key in a snapshot must be readable"
        )
        return replace(result, reason=message)

    def with_rows(self, result: CheckResult, rows: str) -> CheckResult:
        session = self.batch.session
        evidence = session.write(rows, "evidence")
        sample = session.sample(f"FROM {session.read(evidence)}")
        return replace(
            result, measured=evidence.rows, failing=evidence.rows, sample=sample, evidence=evidence
        )

    @property
    def _on_repair(self) -> str:
        return "" if self.feed.on_repair == "allow" else f" (`on_repair` is {self.feed.on_repair})"

    def _header_causes(self) -> list[Cause]:
        layout = self.layout
        absent = [each.name for each in layout.declared if each.field is None and each.is_required]
        found = [
            f"the required column {name} is absent{self._alias_hint(name)}" for name in absent[:_MOST_LISTED]
        ]
        if layout.declared and len(layout.absent) == len(layout.declared):
            headers = _listed([f"`{header[:40]}`" for header in layout.undeclared])
            advice = (
                f"; its headers are {headers}. Add `aliases`, or set `read.header_row` or `read.delimiter`"
            )
            found = [
                f"none of the declared columns is there{advice if headers else ''}",
                *found[:1],
            ]
        if not (layout.declared or self.feed.read.header_row) and is_figures(layout.undeclared):
            found.append(
                f"its header (`{layout.undeclared[0]}`...) looks like a record. "
                "Ask for a header, or if this is one, declare the `columns` or set `read.header_row`"
            )
        for name, rivals in layout.contested.items():
            found.append(
                f"{len(rivals)} columns with different values could each be {name}; "
                f"to tell them apart, declare {_listed([each for each in rivals if each != name])} too"
            )
        if layout.undeclared and self.feed.new_columns == "hold":
            new = _listed([f"`{header}`" for header in layout.undeclared])
            found.append(f"it has undeclared columns ({new}), and `new_columns` is hold")
        return [("hold", words) for words in found]

    def _alias_hint(self, name: str) -> str:
        unknown = {snake_case(header): header for header in self.layout.undeclared}
        near = [each for each in unknown if f"`{each}`" in did_you_mean(name.lower(), unknown)]
        near = near or [each for each in unknown if name.lower() in each] or list(unknown)
        if len(near) != 1:
            listed = _listed([f"`{unknown[each]}`" for each in near])
            return f". If it is one of {listed}, add that to its `aliases`" if near else ""
        return f". If `{unknown[near[0]]}` is it, give {name} `aliases: [{near[0]}]`"

    def _result(
        self, name: str, causes: list[Cause], if_passed: str, said: set[str] | None = None
    ) -> CheckResult:
        prefix = f"{name}: "
        own = {reason: count for reason, count in self.reasons.items() if reason.startswith(prefix)}
        if worded := [
            f"{r.removeprefix(prefix)} ({counted(n, 'record')})"
            for r, n in own.items()
            if r not in (said or ())
        ]:
            causes.append(("quarantine", "; ".join([_listed(worded), *self._hints(name, own)])))
            if self.excess:
                causes.append(("hold", self.excess))
        if not causes:
            return CheckResult(name, "passed", reason=if_passed)
        on_fail = min((each for each, _ in causes), key=_GRAVEST_FIRST.index)
        limit = f"{percent(self.feed.max_quarantine)} of records" if worded else None
        result = CheckResult(name, "failed", on_fail, "; ".join(words for _, words in causes), limit=limit)
        if not (own and self.quarantine):
            return result
        is_own = f"list_bool_or([starts_with(reason, {literal(prefix)}) FOR reason IN _reasons])"
        return self.with_rows(result, f"FROM {self.batch.session.read(self.quarantine)} WHERE {is_own}")

    def _hints(self, name: str, reasons: Iterable[str]) -> list[str]:
        spellings = self.loaded.spellings
        if name != "type" or spellings.doubts:
            return []
        hints = spellings.hints[:1]
        if any(reason.endswith(("not a date", "not a timestamp", "not a timestamptz")) for reason in reasons):
            hints.append("another spelling of dates, such as a two-digit year, needs the column's `formats`")
        return hints


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def unreadable(cause: Reason) -> CheckResult:
    return CheckResult("readable", "failed", reason=cause, waivable=False)
