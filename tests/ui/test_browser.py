"""The real command, in a real browser."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import meters
import pytest

pytestmark = pytest.mark.slow

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 90_000


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium and find_spec("playwright")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium or Playwright is missing")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, "--disable-gpu"])


@pytest.fixture
def page(browser, own_april):
    """At the home page. It may neither leave the server nor log an error, such as a policy breach."""
    command = [
        sys.executable,
        "-m",
        "lakegate",
        "-C",
        own_april.root,
        "ui",
        "--port=0",
        "--no-browser",
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, browser.new_context() as context:
        try:
            url, errors, asked = json.loads(server.stdout.readline())["url"], [], []
            page = context.new_page()
            page.set_default_timeout(PATIENCE)
            page.on("console", lambda message: errors.append(message.text))
            page.on("pageerror", errors.append)
            page.on("request", lambda request: asked.append(request.url))
            page.goto(url)
            yield page
        finally:
            server.terminate()
    assert url.startswith("http://127.0.0.1:")
    assert not errors
    assert all(address.startswith(url) for address in asked)


def decide(page, button, reason):
    page.get_by_label("Reason").fill(reason)
    page.get_by_role("button", name=button).click()


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"Tab never reaches {target}")


def test_approve(page, own_april):
    page.get_by_role("link", name="readings/2026-04.csv").click()
    page.get_by_role("img", name="steady: from 20").wait_for()
    page.get_by_text("4 rows added").first.wait_for()
    decide(page, "Approve", "a hot month")
    assert "Published 2026-04.csv" in page.get_by_role("status").inner_text()
    assert meters.monthly(own_april)[4] == 160


def test_reject_by_keyboard_alone(page, own_april):
    tab_to(page, page.get_by_role("link", name="readings/2026-04.csv"))
    page.keyboard.press("Enter")
    page.get_by_text("4 rows added").first.wait_for()
    tab_to(page, page.get_by_label("Reason"))
    page.keyboard.type("misread\n")
    tab_to(page, page.get_by_role("button", name="Reject"))
    page.keyboard.press("Enter")
    assert "Rejected" in page.get_by_role("status").inner_text()
    assert [delivery.reason for delivery in own_april.lake.deliveries(state="rejected")] == ["misread"]


def test_recall_from_the_lineage_on_a_phone(page, own_april):
    page.set_viewport_size({"width": 360, "height": 740})
    for name in ("Lineage", "serving summary", "See its lineage", "raw 2026-03.csv", "Recall…"):
        page.get_by_role("link", name=name).first.click()
        page.wait_for_load_state()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.get_by_text("withdraws 2026-03").count() == 3
    assert meters.monthly(own_april) == {2: 40, 3: 40}
    decide(page, "Recall", "misread")
    assert "Recalled" in page.get_by_role("status").inner_text()
    assert meters.monthly(own_april) == {2: 40}
