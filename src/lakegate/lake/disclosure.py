"""What a sender may be told about its own delivery: nothing that another sender's data could have shaped.

Reasons are allowed by their codes, so one that is added later is given in general terms until it is listed.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from lakegate import checks
from lakegate.lake.explained import explained, reason_behind
from lakegate.lake.results import CheckReport, DeliveryReport, SenderReport
from lakegate.pipeline.senders import batch_name
from lakegate.project import Project, feed_table
from lakegate.units import Reason, State
from lakegate.units.reasons import Figure
from lakegate.units.wording import CheckCode, Code, FileCode, GateCode, RunCode

OTHER_CHECK = "another check"
_OF_THE_FILE_ALONE = (FileCode, GateCode)
_OWN_CODES = {
    *(RunCode.SEVERAL, RunCode.RECEIVED, RunCode.REPLACED, RunCode.RESENT, RunCode.UNDATED),
    *(RunCode.COLUMN_RENAMED, RunCode.LEVEL_BEFORE, RunCode.SIDECAR_MISSING, RunCode.SET_UNMATCHED),
}
_IN_GENERAL: dict[Code, RunCode] = {
    RunCode.MODEL_CHECK_HOLDS: RunCode.TOLD_OTHER_DATA,
    RunCode.MODEL_FAILS_ANYWAY: RunCode.TOLD_WAITING,
    RunCode.MODELS_NOT_REBUILT: RunCode.TOLD_WAITING,
    RunCode.EDIT_REFUSED: RunCode.TOLD_WAITING,
    RunCode.KEY_PUBLISHED: RunCode.TOLD_KEYS_TAKEN,
    RunCode.REPEAT: RunCode.TOLD_REPEAT,
    RunCode.NAME_FROM_OTHER_PATH: RunCode.TOLD_NAME_TAKEN,
    RunCode.SENDER_NOT_LISTED: RunCode.TOLD_SENDER_UNKNOWN,
    RunCode.SET_INCOMPLETE: RunCode.TOLD_SET_INCOMPLETE,
    RunCode.SET_MEMBER_HELD: RunCode.TOLD_SET_INCOMPLETE,
    RunCode.SET_ALREADY_PUBLISHED: RunCode.TOLD_SET_AT_FAULT,
    RunCode.SET_HAS_FILE: RunCode.TOLD_SET_AT_FAULT,
    RunCode.SET_MEMBER_WOULD_FAIL: RunCode.TOLD_SET_AT_FAULT,
}
_NAMES_OF_DELIVERIES = ("baseline", "earlier")
"""The figures in which a comparison with history names what it was compared with."""


class Disclosure:
    """Rewrites reasons and reports for the eyes of one sender of one feed."""

    def __init__(self, project: Project, feed: str, sender: str) -> None:
        self._feed = project.feeds.get(feed)
        self._table = feed_table(feed)
        self._sender = sender

    def verdict(self, state: State, reason: Reason) -> Reason:
        """Return why a delivery is in a state. What a person wrote about a decision stays inside."""
        if state in ("recalled", "rejected"):
            return Reason(RunCode.TOLD_DECIDED)
        if reason.code is RunCode.CHECK_HOLDS:
            check, cause = str(reason.figures["check"]), reason.figures["cause"]
            assert isinstance(cause, Reason)
            return reason if self._is_own(check, cause) else _in_general(cause)
        if self._is_own("", reason):
            return reason
        return _in_general(reason)

    def delivery(self, report: DeliveryReport) -> DeliveryReport:
        """Return a report in which checks that saw other data are left out or, if they hold it, blank."""
        shown = []
        for check in report.checks:
            cause = reason_behind(check, check.message)
            if check.table == self._table and self._is_own(check.name, cause):
                shown.append(check)
            elif check.holds and report.state == "held":
                shown.append(self._blank(check, cause))
        distinct = tuple(check for index, check in enumerate(shown) if check not in shown[:index])
        reasons = {repair: reason_behind(report, repair) for repair in report.repairs}
        if report.reason is None:
            return explained(replace(report, checks=distinct), reasons)
        told = self.verdict(report.state, reason_behind(report, report.reason))
        return explained(replace(report, reason=str(told), checks=distinct), reasons | {str(told): told})

    def sender(self, report: SenderReport) -> SenderReport:
        """Return a report whose scorecard names no model, and no check that reads other tables."""
        declared = {check.name for check in self._feed.named_checks} if self._feed else set()
        reasons = Counter[str]()
        for name, count in report.scorecard.hold_reasons.items():
            is_models = "." in name.partition(" ")[0]
            is_own = name in self._own_checks or not (name in declared or is_models)
            reasons[name if is_own else OTHER_CHECK] += count
        return replace(report, scorecard=replace(report.scorecard, hold_reasons=dict(reasons.most_common())))

    def _blank(self, check: CheckReport, cause: Reason) -> CheckReport:
        return replace(
            check,
            name=OTHER_CHECK,
            table=self._table,
            message=str(_in_general(cause)),
            **dict.fromkeys(["partition", "measured", "limit", "baseline", "low", "high"]),  # type: ignore[arg-type]
            failing=0,
            sample=(),
            has_rows=False,
            suspects=(),
        )

    @cached_property
    def _own_checks(self) -> set[str]:
        """The names of the declared checks that read nothing but the delivery and its sender's history."""
        declared = self._feed.named_checks if self._feed else ()
        return {check.name for check in declared if check.against != "published" and not checks.reads(check)}

    def _is_own(self, check: str, reason: Reason) -> bool:
        is_own_check = check in self._own_checks or check.partition(" ")[0] == "learned"
        return all(
            isinstance(part.code, _OF_THE_FILE_ALONE)
            or part.code in _OWN_CODES
            or (isinstance(part.code, CheckCode) and is_own_check and self._names_own_deliveries(part))
            for part in _parts(reason)
        )

    def _names_own_deliveries(self, reason: Reason) -> bool:
        """A delivery that was judged before its feed had senders was compared with everyone's."""
        names = [name for key in _NAMES_OF_DELIVERIES if isinstance(name := reason.figures.get(key), str)]
        return all(self._feed and batch_name(self._feed, self._sender, name) == name for name in names)


def _parts(figure: Figure) -> Iterator[Reason]:
    """Yield a reason and those within it, stopping at any that tells of the file alone."""
    if isinstance(figure, tuple):
        for inner in figure:
            yield from _parts(inner)
    elif isinstance(figure, Reason):
        yield figure
        if not isinstance(figure.code, _OF_THE_FILE_ALONE):
            yield from _parts(tuple(figure.figures.values()))


def _in_general(reason: Reason) -> Reason:
    is_check = any(isinstance(part.code, CheckCode) for part in _parts(reason))
    otherwise = RunCode.TOLD_OTHER_DATA if is_check else RunCode.TOLD_SEE_RECIPIENT
    return Reason(_IN_GENERAL.get(reason.code, otherwise))
