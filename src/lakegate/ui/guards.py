"""Who may see the page, and what may change the lake through it."""

import ipaddress
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urlsplit

from flask import Flask, abort, g, request, session
from flask_wtf.csrf import CSRFError, CSRFProtect  # type: ignore[import-untyped]
from werkzeug import Response

from lakegate.errors import UsageError
from lakegate.ui.uploads import LARGEST_UPLOAD

TOKEN_VARIABLE = "LAKEGATE_UI_TOKEN"
SHORTEST_TOKEN = 16
LARGEST_FORM = 64 * 1024
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # Under `no-referrer`, browsers send our own forms with Origin: null.
    "Cross-Origin-Resource-Policy": "same-origin",
}


Page = tuple[str, int]
"""HTML, and its status code."""


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    """The address that is listened on."""
    names: tuple[str, ...] = ()
    """Further host names that the page answers to."""
    token: str | None = field(default=None, repr=False)
    read_only: bool = False

    def __post_init__(self) -> None:
        if self.token is None and (self.names or not _is_loopback(self.host)):
            raise UsageError(
                f"Other machines could reach the page, so it needs an access token. Set {TOKEN_VARIABLE} "
                f"to a secret of at least {SHORTEST_TOKEN} characters, or leave out --host and --allow-host."
            )
        if self.token is not None and len(self.token) < SHORTEST_TOKEN:
            raise UsageError(f"{TOKEN_VARIABLE} is too short; use at least {SHORTEST_TOKEN} characters.")

    def answers_to(self, name: str) -> bool:
        """Whether to serve this Host. Another site can point its name here, but cannot pose as an address."""
        if _is_loopback(name) or name in map(str.lower, self.names):
            return True
        return not _is_loopback(self.host) and (name == self.host.lower() or _address(name) is not None)

    def admits(self, token: str) -> bool:
        given, secret = (text.encode(errors="backslashreplace") for text in (token, self.token or ""))
        return self.token is not None and secrets.compare_digest(given, secret)


def install_guards(app: Flask, access: Access, offer_again: Callable[[], Page]) -> None:
    """Check every request before its view runs, and add the security headers to every response.

    `offer_again` answers a decision whose form has expired.
    """
    # `_guard` checks the CSRF token itself, after the host and the origin.
    app.config.update(WTF_CSRF_FIELD_NAME="csrf", WTF_CSRF_TIME_LIMIT=None, WTF_CSRF_CHECK_DEFAULT=False)
    app.before_request(partial(_guard, access, CSRFProtect(app), offer_again))
    app.after_request(_add_headers)


def _guard(access: Access, csrf: CSRFProtect, offer_again: Callable[[], Page]) -> Page | None:
    if not access.answers_to(_host_name(request.host)):
        abort(400, "This page does not answer to that host name. To add one, start it with `--allow-host`.")
    if request.endpoint == "static":
        return None
    if request.method == "POST":
        _require_own_origin()
    elif _is_embedded_elsewhere():
        abort(403, "Another site asked for this page.")
    # The access token proves as much as a CSRF token would.
    if request.endpoint in ("sign_in.form", "sign_in.sign_in"):
        return None
    is_decision = request.endpoint == "decisions.decide"
    if not is_admitted(access):
        g.draft = request.values if is_decision else {}
        abort(401)
    if request.method != "POST":
        return None
    if access.read_only and request.endpoint != "sign_in.sign_out":
        abort(403, "This page was started with `--read-only`.")
    if request.endpoint == "decisions.upload":
        request.max_content_length = LARGEST_UPLOAD + LARGEST_FORM
    try:
        csrf.protect()
    except CSRFError:
        if is_decision:
            return offer_again()
        abort(403, "That form has expired, as after a restart, so nothing was changed. Load its page again.")
    return None


def is_admitted(access: Access) -> bool:
    """Whether this request may learn anything at all, even the project's name."""
    return access.answers_to(_host_name(request.host)) and (access.token is None or "admitted" in session)


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response


def _require_own_origin() -> None:
    origin = request.headers.get("Origin")
    if origin is not None and origin not in (f"http://{request.host}", f"https://{request.host}"):
        abort(403, "That form was sent from another site, so nothing was changed.")


def _is_embedded_elsewhere() -> bool:
    """Whether another site's script or image made the request. A link, such as an alert's, is welcome."""
    is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    return is_foreign and request.headers.get("Sec-Fetch-Dest") != "document"


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"
