"""The Flask application: its guards, its views and its error pages."""

import re
import secrets

from flask import Flask, redirect, request, session
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from lakegate import DefinitionError, Lake, LakegateError, RefusedError, UsageError
from lakegate.ui import decisions, downloads, pages
from lakegate.ui.guards import Access, install_guards
from lakegate.ui.site import Site, render, site
from lakegate.units import digest

_LARGEST_FORM = 64 * 1024
_OWN_PAGE = re.compile(r"/\w[!-~]*")


def create_app(lake: Lake, access: Access) -> Flask:
    app = Flask(__name__)
    app.config.update(
        SECRET_KEY=secrets.token_bytes(32),
        # Browsers share cookies between ports, and two lakes may be served side by side.
        SESSION_COOKIE_NAME=f"lakegate-{digest(str(lake.root), access.read_only)[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",
        MAX_CONTENT_LENGTH=_LARGEST_FORM,
    )
    app.extensions["lakegate"] = Site(lake, access)
    install_guards(app, access)
    app.add_url_rule("/sign-in", view_func=sign_in, methods=["POST"])
    for module in (pages, decisions, downloads):
        app.register_blueprint(module.views)
    app.register_error_handler(401, _ask_for_token)
    app.register_error_handler(HTTPException, _refused)
    app.register_error_handler(LakegateError, _failed)
    return app


def sign_in() -> Response | tuple[str, int]:
    """Admit a visitor who gives the token. It comes in a form's body, so no log or history keeps it."""
    target = request.form.get("next", "")
    if not site().access.admits(request.form.get("token", "")):
        return render("sign_in.html", next=target, is_wrong=True), 401
    session.clear()
    session["admitted"] = True
    return redirect(target if _OWN_PAGE.fullmatch(target) else "/", 303)


def _ask_for_token(_: HTTPException) -> tuple[str, int]:
    target = request.full_path if request.method == "GET" else "/"
    return render("sign_in.html", next=target, is_wrong=False), 401


def _refused(error: HTTPException) -> tuple[str, int]:
    return render("error.html", title=error.name, message=error.description or ""), error.code or 500


def _failed(error: LakegateError) -> tuple[str, int]:
    if isinstance(error, DefinitionError):
        title, code = "The project's definitions have an error", 503
    elif isinstance(error, UsageError | RefusedError):
        title, code = ("Nothing was changed", 409) if request.method == "POST" else ("Nothing to show", 404)
    else:
        title, code = "The lake could not be used", 503
    return render("error.html", title=title, message=str(error)), code
