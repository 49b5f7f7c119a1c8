"""Approving, rejecting, recalling and amending. Each does what its preview showed, or nothing."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from uuid import UUID

from flask import Blueprint, abort, flash, g, redirect, request, url_for
from werkzeug import Response
from werkzeug.datastructures import FileStorage

from lakegate import DefinitionError, RefusedError, RunResult, UsageError
from lakegate.errors import counted
from lakegate.lake.actions import AlreadyDecided
from lakegate.lake.display import abridged
from lakegate.lake.outboxes import sink_named
from lakegate.lake.review import Review
from lakegate.lake.staleness import Seen, StaleError
from lakegate.pipeline.mending import AmendmentFails
from lakegate.ui import words
from lakegate.ui.guards import Page
from lakegate.ui.site import render, review, site
from lakegate.units import Batch, Unit

views = Blueprint("decisions", __name__)

_DONE = {"approve": "Approved", "reject": "Rejected", "recall": "Recalled", "amend": "Amended"}
_DRY_REASON = "a dry run"
_MOST_DELIVERIES = 50
_LONGEST_NOTICE = 600
"""A notice travels in a cookie."""


class _SentAgain(RefusedError):
    def __init__(self, later: UUID) -> None:
        super().__init__("This file was sent again. To approve this version, reject the later one first.")
        self.later = later


@dataclass(frozen=True)
class Decision:
    action: str
    ref: str
    upload: str = ""
    """The key of a recall's correction, or of an amendment's records."""
    approve: bool = False
    """For an amendment: whether to waive the failures that it causes."""

    @classmethod
    def posted(cls) -> "Decision":
        form = request.form
        if form.get("action") not in _DONE:
            abort(400, "A decision is one of approve, reject, recall and amend.")
        return cls(form["action"], request.values["ref"], form.get("upload", ""), "approve" in form)

    def proof(self, seen: Seen) -> str:
        """Return what a form sends to say that this was previewed. It holds only for that state."""
        return f"{self.action} {seen}"

    def make(self, lake: Review, reason: str, dry_run: bool = False) -> RunResult:
        if self.action == "approve" and (later := lake.later_version(self.ref)):
            raise _SentAgain(later)
        if self.action in ("approve", "reject"):
            return (lake.approve if self.action == "approve" else lake.reject)(
                self.ref, reason, dry_run=dry_run
            )
        has_file = self.upload or self.action == "amend"
        with site().uploads.as_path(self.upload) if has_file else nullcontext() as path:
            if path and self.action == "amend":
                return lake.amend(self.ref, path, reason, approve=self.approve, dry_run=dry_run)
            return lake.recall(self.ref, reason, replace_with=path, dry_run=dry_run)


@views.get("/approval")
def approval() -> Page:
    return _preview(Decision("approve", request.args["ref"]))


@views.get("/rejection")
def rejection() -> Page:
    return _preview(Decision("reject", request.args["ref"]))


@views.get("/amendment")
def amendment() -> Page:
    return _preview(Decision("amend", request.args["ref"], request.args["upload"]))


@views.get("/recall")
def recall() -> Page:
    """A feed's rows are recalled by delivery, so a part of one, or of several, leads to a list of them."""
    ref = request.args["ref"]
    behind = review().deliveries_behind(ref, _MOST_DELIVERIES)
    if len(behind) == 1 and len(behind[0].partitions) <= 1 and not behind[0].amendments:
        ref = str(behind[0].id)
    elif behind:
        return render("behind.html", ref=ref, name=_name(ref), deliveries=behind, most=_MOST_DELIVERIES), 200
    return _preview(Decision("recall", ref, request.args.get("upload", "")))


@views.post("/upload")
def upload() -> Response:
    """Keep a file, and go to the preview of what it would change."""
    view = ".amendment" if request.form.get("action") == "amend" else ".recall"
    ref, key = request.args["ref"], site().uploads.keep(request.files.get("file", FileStorage()))
    return redirect(url_for(view, ref=ref, upload=key), 303)


@views.post("/decide")
def decide() -> Response | Page:
    reason, decision = _typed_reason(), Decision.posted()
    try:
        # Only a recall's preview lists the published files that it would leave dirty.
        lake = review().unchanged_since(_seen(), with_files=decision.action == "recall")
        if _has_unseen_edits(decision):
            return _preview(decision, 409, has_unseen_edits=True)
        result = decision.make(lake, reason)
    except StaleError as stale:
        return _preview(decision, 409, stale=stale)
    except (AlreadyDecided, _SentAgain):
        return _preview(decision, 409)
    site().uploads.drop(decision.upload)
    flash(
        words.cut(_summary(decision, result), _LONGEST_NOTICE), "held" if result.needs_decision else "passed"
    )
    return redirect("/" if result.dropped_messages else url_for("pages.find", ref=decision.ref), 303)


def offer_again() -> Page:
    """After a restart, show the decision's preview again, with the reason that was typed."""
    _typed_reason()
    return _preview(Decision.posted(), 403, is_expired=True)


def _preview(decision: Decision, code: int = 200, **circumstances: object) -> Page:
    """Show a dry run beside the form that confirms it, or else why the decision cannot be made."""
    lake = review()
    seen, name, dry_result, waived, problem = lake.seen(), _name(decision.ref), None, None, None
    decision, later = replace(decision, approve=False), None
    try:
        try:
            dry_result = decision.make(lake, _DRY_REASON, dry_run=True)
        except AmendmentFails as failure:
            if not failure.waivable:
                raise
            decision, waived = replace(decision, approve=True), failure.problem
            dry_result = decision.make(lake, _DRY_REASON, dry_run=True)
    except DefinitionError:
        raise
    except AlreadyDecided as error:
        problem = str(error)
    except (UsageError, RefusedError) as error:
        problem, code = str(error), 409 if code == 200 else code
        later = error.later if isinstance(error, _SentAgain) else None
    page = render(
        "preview.html",
        decision=decision,
        name=name,
        file=site().uploads.name(decision.upload),
        seen=seen,
        dry_result=dry_result,
        waived=waived,
        problem=problem,
        later=later,
        reason=g.get("reason", ""),
        **circumstances,
    )
    return page, code


def _name(ref: str) -> str:
    lake = review()
    if sink_named(lake.project, ref):
        return ref
    target = lake.target(ref)
    if isinstance(target, Unit):
        return lake.unit(ref).ref
    return target.ref if isinstance(target, Batch) else ref


def _typed_reason() -> str:
    """Whatever goes wrong from here on, the page that says so shows the reason again."""
    g.reason = reason = request.form.get("reason", "").replace("\r\n", "\n").strip()
    return reason


def _seen() -> Seen:
    try:
        return Seen.parse(request.form.get("seen", ""))
    except ValueError:
        abort(400, "That form does not say when its page was drawn. Load the page again.")


def _has_unseen_edits(decision: Decision) -> bool:
    """A form can be sent before its preview has loaded. That is enough only if no edit would go with it."""
    is_previewed = decision.proof(_seen()) in request.form.getlist("previewed")
    if is_previewed or not review().may_have_edits():
        return False
    dry_result = decision.make(review(), _DRY_REASON, dry_run=True)
    return bool(dry_result.renamed or dry_result.edits)


def _summary(decision: Decision, result: RunResult) -> str:
    sentences = [f"{_DONE[decision.action]}."]
    if result.dropped_messages:
        sentences = [f"Dropped {counted(result.dropped_messages, 'unsent message')}."]
    elif decision.action == "reject" and all(delivery.state != "rejected" for delivery in result.deliveries):
        sentences = ["Accepted: it is no longer awaited."]
    if result.published:
        sentences.append(f"Published {abridged(delivery.name for delivery in result.published)}.")
    if held := (*result.held, *result.left_held):
        sentences.append(f"Still held: {abridged(delivery.name for delivery in held)}.")
    if waiting := [delivery.name for delivery in result.deliveries if delivery.state == "waiting"]:
        sentences.append(f"Waiting: {abridged(waiting)}.")
    if result.refused:
        sentences.append(f"A new build of {abridged(check.table for check in result.refused)} was refused.")
    if result.dirty:
        sentences.append(f"Dirty until rebuilt: {abridged(unit.dataset for unit in result.dirty)}.")
    if result.edits:
        sentences.append(f"It applied the edits to {abridged(result.edits)}.")
    if result.commit:
        sentences.append(f"Commit {result.commit} changed {counted(len(result.tables), 'table')}.")
    return " ".join(sentences)
