"""Approving, rejecting and recalling, and showing beforehand what they would change."""

from datetime import datetime

from flask import Blueprint, abort, flash, redirect, request, url_for
from werkzeug import Response

from lakegate import RunResult
from lakegate.errors import counted
from lakegate.ui import words
from lakegate.ui.site import render, site
from lakegate.ui.staleness import changes_since, definitions_of, last_change

views = Blueprint("decisions", __name__)

_DONE = {"approve": "Approved", "reject": "Rejected", "recall": "Recalled"}
_DRY_REASON = "a dry run"
_LONGEST_NOTICE = 600
"""A notice travels in a cookie."""


@views.get("/approval")
def approval() -> str:
    ref = request.args["ref"]
    return render("approval.html", ref=ref, plan=site().lake.approve(ref, reason=_DRY_REASON, dry_run=True))


@views.get("/recall")
def recall() -> str:
    lake, ref = site().lake, request.args["ref"]
    seen, unit = last_change(lake), lake.unit(ref)
    plan = lake.recall(unit.id, reason=_DRY_REASON, dry_run=True)
    return render("recall.html", unit=unit, plan=plan, seen=seen)


@views.post("/decide")
def decide() -> Response | tuple[str, int]:
    lake, ref = site().lake, request.args["ref"]
    action, reason = request.form["action"], request.form["reason"].replace("\r\n", "\n").strip()
    if action not in _DONE:
        abort(400, "A decision is one of approve, reject and recall.")
    with site().decision_lock:  # Of two people who decide at once, the second is told of the first.
        seen, definitions = _seen()
        changes, is_edited = changes_since(lake, seen, ref), definitions not in ("", definitions_of(lake))
        if changes or is_edited:
            return render("stale.html", ref=ref, changes=changes, is_edited=is_edited, reason=reason), 409
        act = {"approve": lake.approve, "reject": lake.reject, "recall": lake.recall}[action]
        result = act(ref, reason=reason)
    flash(words.cut(_summary(action, result), _LONGEST_NOTICE), "held" if result.needs_decision else "passed")
    return redirect(url_for("pages.find", ref=ref), 303)


def _seen() -> tuple[datetime, str]:
    time, _, definitions = request.form["seen"].partition("/")
    try:
        seen = datetime.fromisoformat(time)
    except ValueError:
        seen = None
    if seen is None or seen.tzinfo is None:
        abort(400, "That form does not say when its page was drawn. Load the page again.")
    return seen, definitions


def _summary(action: str, result: RunResult) -> str:
    sentences = [f"{_DONE[action]}."]
    if result.published:
        sentences.append(f"Published {words.abridged(delivery.name for delivery in result.published)}.")
    if result.commit:
        sentences.append(f"Commit {result.commit} changed {counted(len(result.tables), 'table')}.")
    if result.held:
        sentences.append(f"Still held: {words.abridged(delivery.name for delivery in result.held)}.")
    if result.refused:
        sentences.append(
            f"A new build of {words.abridged(check.table for check in result.refused)} was refused."
        )
    if result.dirty:
        sentences.append(f"Dirty until rebuilt: {words.abridged(unit.dataset for unit in result.dirty)}.")
    return " ".join(sentences)
