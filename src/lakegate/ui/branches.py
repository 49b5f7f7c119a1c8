"""The branches, and each beside `main`."""

from flask import Blueprint, abort, request

from lakegate.lake.review import Review
from lakegate.ui.site import render, review

views = Blueprint("branches", __name__)


@views.get("/branches")
def listing() -> str:
    return render("branches.html", branches=review().branches())


@views.get("/branch")
def comparison() -> str:
    name = request.args["name"]
    shown = next((branch for branch in review().branches() if branch.name == name), None)
    if shown is None:
        abort(404, f"There is no branch `{name}`.")
    lake = Review(review(), name)
    diffs = {diff.table: diff for diff in lake.diff()}
    return render("branch.html", shown=shown, diffs=diffs, refused=lake.outline().refused)
