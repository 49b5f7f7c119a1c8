"""Signing in with the access token, and out."""

import re
from collections.abc import Mapping

from flask import Blueprint, g, redirect, request, session
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from lakegate.ui.decisions import offer_again
from lakegate.ui.guards import Page, is_admitted
from lakegate.ui.site import render, site

views = Blueprint("sign_in", __name__)

_OWN_PAGE = re.compile(r"/\w[!-~]*")
_DRAFT = ("ref", "action", "reason", "upload")
"""What the sign-in form carries of a decision that was sent while signed out."""


@views.app_errorhandler(401)
def ask_for_token(_: HTTPException) -> Page:
    return _form(request.full_path if request.method == "GET" else "/", g.draft)


@views.get("/sign-in")
def form() -> Response | Page:
    return redirect("/", 303) if is_admitted(site().access) else _form("/", {})


@views.post("/sign-in")
def sign_in() -> Response | Page:
    """Admit a visitor who gives the token. It comes in a form's body, so no log or history keeps it."""
    target = request.form.get("next", "")
    if not is_admitted(site().access):  # Or else another tab has signed in, and its forms must stay valid.
        if not site().access.admits(request.form.get("token", "")):
            return _form(target, request.form, is_wrong=True)
        session.clear()
        session["admitted"] = True
    if "action" in request.form:
        return offer_again()
    return redirect(target if _OWN_PAGE.fullmatch(target) else "/", 303)


@views.route("/sign-out", methods=["GET", "POST"])
def sign_out() -> Response | str:
    if request.method == "GET":
        return render("sign_out.html")
    session.clear()
    return redirect("/sign-in", 303)


def _form(target: str, sent: Mapping[str, str], is_wrong: bool = False) -> Page:
    draft = {name: sent[name] for name in _DRAFT if name in sent}
    return render("sign_in.html", next=target, is_wrong=is_wrong, draft=draft), 401
