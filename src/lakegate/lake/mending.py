"""`rejects` and `amend`: a delivery's quarantined records, out to a file and back."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from uuid import UUID

from lakegate.catalog import LakeState
from lakegate.engine import Session, literal
from lakegate.errors import UsageError
from lakegate.gate.amendments import amended, cell_keys, cell_names
from lakegate.lake import actions
from lakegate.lake.corrections import Corrections
from lakegate.lake.refs import resolve
from lakegate.lake.rejects_file import Reject, read_rejects, write_rejects
from lakegate.lake.results import AmendmentReport, Rejects, RunResult
from lakegate.pipeline.attempt import Attempt
from lakegate.pipeline.context import Context
from lakegate.pipeline.mending import AmendmentFails, Place, amend_batch, confirm_amendment, require_amendable
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.run import Request
from lakegate.project import Feed, Project
from lakegate.readers import FAULT, MEMBERS, match_key
from lakegate.readers.raw import open_as_recorded
from lakegate.readers.source import TEXT_FORMATS
from lakegate.units import PENDING, Batch, Findings
from lakegate.units.deliveries import DECIMAL_MARKS
from lakegate.units.hidden import has_marks


def rejects(context: Context, state: LakeState, ref: str, path: Path) -> Rejects:
    batch = _delivery(context.project, state, ref)
    with closing(context.engine(state)) as engine, engine.session() as session:
        records = list(_rejected(session, context.project, state, batch))
        write_rejects(session, path, records)
    return Rejects(batch.ref, str(path), len(records))


def amend(context: Context, ref: str, path: Path, reason: str, approve: bool, dry_run: bool) -> RunResult:
    mending = _Mending(ref, path)
    request = Request("amend", reason, dry_run, decide=mending.decide, confirm=mending.confirm)
    try:
        result = actions.perform(context, request)
    except AmendmentFails as failure:
        if not (approve and failure.waivable):
            raise
        mending.approved = failure.waivable
        result = actions.perform(context, request)
    return replace(result, amendment=mending.report)


@dataclass
class _Mending:
    ref: str
    path: Path
    approved: tuple[str, ...] = ()
    """The names of the checks to waive."""
    before: Batch = field(init=False)
    report: AmendmentReport | None = None
    """None if the file changes no record."""

    def decide(self, plan: Plan) -> Plan:
        [self.before] = [batch] = plan.by_id([_delivery(plan.project, plan.state, self.ref).id])
        require_amendable(batch)
        feed = plan.project.feeds[batch.feed].for_sender(batch.sender)
        with plan.engine.session() as session:
            rejected = {
                record.place: record for record in _rejected(session, plan.project, plan.state, batch)
            }
            limits = plan.project.settings.limits
            mended = read_rejects(session, self.path, limits, rejected, batch.ref, bool(feed.masked))
        corrections = Corrections(_decimal_mark(feed, plan.findings(batch).detected))
        for record in mended:
            corrections.add(rejected[record.place], record)
        if not corrections.changes:
            return plan
        plan = amend_batch(plan, batch, corrections.changes, self.approved)
        self.report = AmendmentReport(
            id=UUID(plan.batches[batch.id].gate_result.amendments[-1].id),
            ref=batch.ref,
            records=len(corrections.changes),
            unchanged=len(mended) - len(corrections.changes),
            columns=tuple(corrections.columns),
            restored=tuple(corrections.restored),
        )
        return plan

    def confirm(self, final: Attempt) -> None:
        if self.report:
            confirm_amendment(final, self.before, self.approved)


def _decimal_mark(feed: Feed, detected: Mapping[str, Any]) -> str | None:
    """Return the file's decimal mark: empty if it is unknown, and None if the format types its numbers.

    For an archive, it is that of the first member.
    """
    detected = next(iter(detected.get(MEMBERS, {}).values()), detected)
    if detected.get("format") not in TEXT_FORMATS:
        return None
    return feed.read.decimal or (
        "," if detected.get(DECIMAL_MARKS) else "" if detected.get("delimiter") == ";" else "."
    )


def _delivery(project: Project, state: LakeState, ref: str) -> Batch:
    target = resolve(project, state, ref, *PENDING, "published")
    if not isinstance(target, Batch):
        raise UsageError(f"{ref} is not a delivery. Name one as FEED/FILE; `quarantine.FEED` lists them.")
    project.feed(target.feed)
    return target


def _rejected(session: Session, project: Project, state: LakeState, batch: Batch) -> Iterator[Reject]:
    """Yield the batch's quarantined records, with the cells that any earlier amendment gave them."""
    if not (file := batch.gate_result.quarantine):
        return
    quarantine, amendments = session.read(file), [one.file for one in batch.gate_result.amendments]
    stored = dict(session.schema(f"FROM {quarantine}"))
    [findings] = state.findings([batch], with_details=False)
    for sent in open_as_recorded(session, session.storage.fetch(batch.raw), findings.detected):
        source, origin = (
            amended(session, sent, amendments),
            {"_member": sent.member_name, "_sheet": sent.sheet},
        )
        tests = [f"{name} IS NOT DISTINCT FROM {literal(origin[name])}" for name in origin if name in stored]
        blamed = _blamed_cells(
            project.feeds[batch.feed].for_sender(batch.sender), findings, cell_names(source)
        )
        keys = dict(zip(cell_names(source), cell_keys(source), strict=True))
        cells = ", ".join(cell.text for cell in source.fields)
        rejected = f"SELECT _line, _reasons, _record FROM {quarantine} WHERE {' AND '.join(tests) or 'true'}"
        if has_marks(batch.gate_key) or project.feeds[batch.feed].masked:  # Its quarantine hides records.
            rejected = f"FROM (SELECT _line, _reasons FROM ({rejected})) JOIN ({sent.records}) USING (_line)"
        for line, reasons, record, texts in session.rows(f"""
            SELECT _line, _reasons, if({FAULT} IS NULL, NULL, _record), [{cells}]::VARCHAR[]
            FROM ({source.rows}) JOIN ({rejected}) USING (_line) ORDER BY _line"""):
            named = dict(zip(cell_names(source), texts, strict=True))
            at_fault = frozenset(name for reason in reasons for name in blamed.get(reason, ()))
            yield Reject(
                Place(sent.member_name, sent.sheet, line), named, "; ".join(reasons), record, at_fault, keys
            )


def _blamed_cells(feed: Feed, findings: Findings, names: list[str]) -> dict[str, list[str]]:
    """Return, by each reason's sentence, the names of the cells that it finds invalid."""
    blamed = {}
    for reason, _ in findings.reasons:
        if reason.column:
            aliases = feed.columns[reason.column].aliases if reason.column in feed.columns else ()
            keys = set(map(match_key, (reason.column, *aliases)))
            blamed[str(reason)] = [name for name in names if match_key(name) in keys]
    return blamed
