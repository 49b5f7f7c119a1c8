import logging
import socket
import sys
import time

import flask
import pytest
from flask_wtf.csrf import generate_csrf
from review_page import HELD, Visitor

from lakegate import UsageError
from lakegate.ui.guards import TOKEN_VARIABLE, Access
from lakegate.ui.server import Server

TOKEN = "a-token-made-up-for-this-test"
REJECT = {"action": "reject", "reason": "wrong"}


@pytest.mark.parametrize(
    ("host", "code"),
    [
        ("localhost:8642", 200),
        ("LOCALHOST", 200),
        ("127.0.0.1:9", 200),
        ("[::1]:8642", 200),
        ("other.example", 400),
        ("localhost.other.example", 400),
        ("127.0.0.1.other.example", 400),
        ("192.0.2.1", 400),
        ("[", 400),
    ],
)
def test_only_loopback_names_are_answered(april, host, code):
    response = Visitor(april.lake).client.get("/log", environ_overrides={"HTTP_HOST": host})
    assert response.status_code == code
    assert ("meters" in response.text) == (code == 200)


def test_further_names_must_be_given():
    access = Access("0.0.0.0", ("Review.example",), TOKEN)
    answers = [access.answers_to(name) for name in ("review.example", "192.0.2.1", "other.example", "")]
    assert answers == [True, True, False, False]


@pytest.mark.parametrize("origin", ["http://other.example", "http://localhost:9", "null"])
def test_a_form_from_another_origin_changes_nothing(own_april, origin):
    visitor = Visitor(own_april.lake)
    visitor.submit(visitor.visit(HELD), 403, {"Origin": origin}, **REJECT)
    assert own_april.files("held") == ["2026-04.csv"]


def test_a_form_needs_its_own_sessions_csrf_token(own_april):
    visitor = Visitor(own_april.lake)
    page = visitor.visit(HELD)
    for token in ("", "é" * 43):
        visitor.submit(page, 403, csrf=token, **REJECT)
    visitor.client = visitor.client.application.test_client()
    visitor.submit(page, 403, **REJECT)
    visitor.submit(page, 403, csrf="", **REJECT)
    assert own_april.files("held") == ["2026-04.csv"]


def test_a_form_does_not_expire_with_time(own_april, monkeypatch):
    visitor = Visitor(own_april.lake)
    page = visitor.visit(HELD)
    tomorrow = int(time.time()) + 86_400
    monkeypatch.setattr("itsdangerous.TimestampSigner.get_timestamp", lambda _: tomorrow)
    visitor.submit(page, **REJECT)
    assert own_april.files("rejected") == ["2026-04.csv"]


def test_get_decides_nothing(april):
    Visitor(april.lake).get("/decide", 405, query_string={"ref": HELD, **REJECT})


def test_other_sites_may_link_but_not_fetch(april):
    visitor = Visitor(april.lake)
    visitor.get("/log", 200, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    visitor.get("/log", 403, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"})


def test_the_policy_allows_nothing_inline_or_foreign(april):
    for page in (Visitor(april.lake).get("/"), Visitor(april.lake).get("/nowhere", 404)):
        directives = dict(
            directive.split(" ", 1)
            for directive in page.response.headers["Content-Security-Policy"].split("; ")
        )
        assert directives["default-src"] == directives["frame-ancestors"] == "'none'"
        assert set(directives.values()) == {"'none'", "'self'"}


def test_read_only_offers_and_accepts_no_action(own_april):
    visitor = Visitor(own_april.lake, read_only=True, token=TOKEN)
    visitor.submit(visitor.get("/", 401), token=TOKEN)
    pages = [visitor.visit(HELD), visitor.visit("readings/2026-03.csv"), visitor.get("/drill")]
    assert not any(page.forms or "Recall…" in page.text for page in pages)
    with visitor.client.application.test_request_context():
        signed_token, session_token = generate_csrf(), flask.session["csrf"]
    with visitor.client.session_transaction() as session:
        session["csrf"] = session_token
    form = {"csrf": signed_token, "seen": "2999-01-01T00:00:00+00:00", **REJECT}
    for address in (f"/decide?ref={HELD}", "/drill/readings"):
        response = visitor.client.post(address, data=form)
        assert response.status_code == 403
        assert "--read-only" in response.text


def test_nothing_is_shown_without_the_token(april, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    visitor = Visitor(april.lake, token=TOKEN)
    views = [rule for rule in visitor.client.application.url_map.iter_rules() if "GET" in rule.methods]
    for rule in (view for view in views if view.endpoint != "static"):
        _, address = rule.build({"name": "readings", "id": april.lake.unit(HELD).id, "ref": HELD})
        assert "meters" not in visitor.get(address, 401).text
    wrong = visitor.submit(visitor.get("/log", 401), 401, token=TOKEN[:-1])
    admitted = visitor.submit(wrong, token=TOKEN)
    assert HELD in admitted.text
    assert admitted.response.request.path == "/log"
    traces = [caplog.text, *capsys.readouterr(), wrong.response.text, repr(Access(token=TOKEN))]
    with visitor.client.session_transaction() as session:
        assert not any(TOKEN[:-1] in trace for trace in (*traces, str(dict(session))))


@pytest.mark.parametrize("target", ["//other.example", "/\\other.example", "https://other.example", "/a\nb"])
def test_signing_in_leads_only_to_our_own_pages(april, target):
    visitor = Visitor(april.lake, token=TOKEN)
    address, hidden = visitor.get("/", 401).forms[0]
    assert visitor.client.post(address, data=hidden | {"token": TOKEN, "next": target}).location == "/"


@pytest.mark.parametrize(
    "access", [{"host": "0.0.0.0"}, {"host": ""}, {"names": ("a.example",)}, {"token": "x"}]
)
def test_reaching_beyond_loopback_needs_a_long_token(access):
    with pytest.raises(UsageError, match=TOKEN_VARIABLE):
        Access(**access)


def test_a_port_in_use_is_explained(april):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        output = april.cli("ui", "--no-browser", "--port", taken.getsockname()[1], code=2)
    assert "--port" in output.err


def test_a_missing_extra_is_named(april, monkeypatch):
    monkeypatch.setitem(sys.modules, "flask", None)
    monkeypatch.delitem(sys.modules, "lakegate.ui.guards")
    assert "`ui` extra" in april.cli("ui", "--no-browser", code=2).err


@pytest.mark.parametrize("access", [{}, {"token": TOKEN}])
def test_a_form_from_before_a_restart_keeps_its_reason(own_april, access):
    visitor = Visitor(own_april.lake, **access)
    if access:
        visitor.submit(visitor.get("/sign-in", 401), token=TOKEN)
    page, restarted = visitor.visit(HELD), Visitor(own_april.lake, **access)
    again = restarted.submit(page, 401 if access else 403, action="reject", reason="typed <at> length")
    if access:
        again = restarted.submit(restarted.submit(again, 401, token="wrong"), 403, token=TOKEN)
    assert "typed <at> length" in again.text
    assert own_april.files("held") == ["2026-04.csv"]
    restarted.submit(again, **REJECT)
    assert own_april.files("rejected") == ["2026-04.csv"]


def test_two_tabs_sign_in_and_one_signs_both_out(april):
    visitor = Visitor(april.lake, token=TOKEN, read_only=True)
    first, second = visitor.get("/sign-in", 401), visitor.get("/log", 401)
    assert "/sign-out" in visitor.submit(first, token=TOKEN).all("a", "href")
    leaving = visitor.get("/sign-out")
    assert HELD in visitor.submit(second, token=TOKEN).text
    assert visitor.get("/sign-in").response.request.path == "/"
    visitor.submit(leaving, 401)
    visitor.get("/log", 401)


def test_an_empty_token_is_warned_of(april, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "")
    monkeypatch.setattr(
        "lakegate.ui.server.listen", lambda *_: Server("http://127.0.0.1:8642/", lambda: None)
    )
    assert f"{TOKEN_VARIABLE} is empty" in april.cli("ui", "--no-browser").err
