"""The Flask application: its guards, its views and its error pages."""

import secrets

from flask import Flask, g, request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from lakegate import DefinitionError, Lake, LakegateError, RefusedError, UsageError
from lakegate.lake.display import size_text
from lakegate.ui import branches, decisions, downloads, lineage, pages, senders, sign_in
from lakegate.ui.guards import LARGEST_FORM, Access, Page, install_guards
from lakegate.ui.site import Site, render
from lakegate.ui.uploads import LARGEST_UPLOAD
from lakegate.units import digest


def create_app(lake: Lake, access: Access) -> Flask:
    app = Flask(__name__)
    app.config.update(
        SECRET_KEY=secrets.token_bytes(32),
        # Browsers share cookies between ports, and two lakes may be served side by side.
        SESSION_COOKIE_NAME=f"lakegate-{digest(str(lake.root), access.read_only)[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",
        MAX_CONTENT_LENGTH=LARGEST_FORM,
    )
    app.extensions["lakegate"] = Site(lake, access)
    install_guards(app, access, decisions.offer_again)
    for module in (pages, senders, lineage, branches, decisions, downloads, sign_in):
        app.register_blueprint(module.views)
    app.register_error_handler(RequestEntityTooLarge, _too_large)
    app.register_error_handler(HTTPException, _refused)
    app.register_error_handler(LakegateError, _failed)
    return app


def _too_large(_: RequestEntityTooLarge) -> Page:
    message = "That form is too long. Go back and shorten it."
    if request.endpoint == "decisions.upload":
        message = (
            f"The page takes files of up to {size_text(LARGEST_UPLOAD)}. "
            "For a larger one, use `lakegate recall --replace-with` or `lakegate amend`."
        )
    return _error_page("Nothing was changed", message), 413


def _refused(error: HTTPException) -> Page:
    return _error_page(error.name, error.description or ""), error.code or 500


def _failed(error: LakegateError) -> Page:
    if isinstance(error, DefinitionError):
        title, code = "The project's definitions have an error", 503
    elif isinstance(error, UsageError | RefusedError):
        title, code = ("Nothing was changed", 409) if request.method == "POST" else ("Nothing to show", 404)
    else:
        title, code = "The lake could not be used", 503
    return _error_page(title, str(error)), code


def _error_page(title: str, message: str) -> str:
    return render("error.html", title=title, message=message, reason=g.get("reason"))
