"""The real command, in a real browser. Most of it is at a phone's width, and by keyboard alone."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from urllib.parse import urlsplit

import meters
import pytest
from review_page import SECRET, copy_of

pytestmark = pytest.mark.slow

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 90_000
PHONE = {"width": 360, "height": 740}
TOKEN = "a-token-made-up-for-this-test"
TOO_SMALL = """[...document.querySelectorAll("a, button, summary, input, textarea")]
    .map((target) => [target.textContent, (target.closest(".linked") ?? target).getBoundingClientRect()])
    .filter(([, box]) => box.width && Math.min(box.width, box.height) < 43.9).map(([text]) => text)"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium and find_spec("playwright")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium or Playwright is missing")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, "--disable-gpu"])


@contextlib.contextmanager
def served(project, port=0, **variables):
    command = [
        sys.executable,
        "-m",
        "lakegate",
        "-C",
        project.root,
        "ui",
        f"--port={port}",
        "--no-browser",
        "--json",
    ]
    environment = os.environ | {"LAKEGATE_USER": "tester"} | variables
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


@contextlib.contextmanager
def opened(browser, url, **options):
    """At the home page. It may neither leave the server nor log an error, such as a policy breach."""
    errors, asked = [], []
    with browser.new_context(base_url=url, **options) as context:
        context.set_default_timeout(PATIENCE)
        context.on("console", lambda message: message.type == "verbose" or errors.append(message.text))
        context.on("weberror", lambda failure: errors.append(str(failure.error)))
        context.on("request", lambda request: asked.append(request.url))
        page = context.new_page()
        page.goto(url)
        yield page
    assert url.startswith("http://127.0.0.1:")
    assert [
        error for error in errors if not any(f"status of {code}" in error for code in (401, 403, 409))
    ] == []
    assert all(address.startswith(url) for address in asked)


@pytest.fixture
def page(browser, own_april):
    with served(own_april) as url, opened(browser, url) as page:
        yield page


@pytest.fixture(scope="module")
def shop(vendors, tmp_path_factory):
    """One lake and one server for several tests, each of which changes a part of its own."""
    project = copy_of(vendors, tmp_path_factory.mktemp("ui") / "shop")
    with served(project) as project.url:
        yield project


@pytest.fixture
def phone(browser, shop):
    with opened(browser, shop.url, viewport=PHONE) as page:
        yield page


def tab_to(page, target):
    element = target.first.element_handle()
    for _ in range(60):
        if element.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {target}")


def require_fit(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], page.url
    if page.viewport_size == PHONE:
        assert page.evaluate(TOO_SMALL) == [], page.url


def press(page, role, name):
    """Reach a link or button by Tab, and press Enter. Both pages must fit the screen."""
    require_fit(page)
    tab_to(page, page.get_by_role(role, name=name))
    press_enter(page)


def press_enter(page):
    with page.expect_navigation():
        page.keyboard.press("Enter")
    require_fit(page)


def type_into(page, label, text):
    tab_to(page, page.get_by_label(label))
    page.keyboard.type(text)


def decide(page, button, reason):
    type_into(page, "Reason", reason)
    press(page, "button", button)


def upload(page, label, path):
    """The dialog that chooses a file is the browser's, so it is passed over."""
    tab_to(page, page.get_by_label(label))
    page.get_by_label(label).set_input_files(path)
    page.keyboard.press("Tab")


def words(page, role="main"):
    return " ".join(page.get_by_role(role).first.inner_text().split())


def test_approve(page, own_april):
    page.get_by_role("link", name="readings/2026-04.csv").click()
    page.get_by_role("img", name="steady: from 20").wait_for()
    page.get_by_text("4 rows added").first.wait_for()
    page.get_by_label("Reason").fill("a hot month")
    page.get_by_role("button", name="Approve").click()
    assert "Published 2026-04.csv" in words(page, "status")
    assert "Approved by tester at" in words(page)
    assert meters.monthly(own_april)[4] == 160


def test_a_rejection_previews_the_edit_that_it_applies(page, own_april):
    own_april.model("serving.new", "select 1 as n")
    press(page, "link", "readings/2026-04.csv")
    page.locator("[data-preview=reject]").get_by_text("Edits to serving.new").wait_for()
    decide(page, "Reject", "misread\n")
    assert "Rejected. It applied the edits to serving.new." in words(page, "status")
    assert [delivery.reason for delivery in own_april.lake.deliveries(state="rejected")] == ["misread"]


def test_a_recall_from_the_lineage_is_refused_once_a_model_is_edited(page, own_april):
    page.set_viewport_size(PHONE)
    for name in ("Lineage", "serving summary", "See its lineage", "raw 2026-03.csv", "Recall…"):
        press(page, "link", name)
    assert page.get_by_text("withdraws 2026-03").count() == 3
    own_april.model("serving.total", "select sum(m3)::bigint * 1000 as m3 from serving.summary")
    decide(page, "Recall", "misread")
    assert "definitions were edited" in words(page, "alert")
    assert own_april.one("from serving.total") == 80
    press(page, "button", "Recall")
    assert "Recalled by tester" in words(page)
    assert own_april.one("from serving.total") == 40_000


def test_from_the_grid_to_a_senders_scorecard(phone):
    press(phone, "link", "Senders by period")
    assert phone.get_by_role("row", name="south held published").count() == 1
    press(phone, "link", "south")
    assert "Why deliveries were held small 1 delivery" in words(phone)
    type_into(phone, "Until", "2025-03-01")
    press(phone, "button", "Show")
    assert "Deliveries 1 On time unknown Held 0" in words(phone)


def test_a_branch_beside_main_and_an_export(phone):
    assert "up to date duckdb export" in words(phone)
    for name in ("Branches", "grams"):
        press(phone, "link", name)
    for side, quantity in (("main", "18"), ("grams", "18000")):
        rows = phone.get_by_role("region", name=f"serving.daily in {side}")
        assert rows.get_by_role("cell", name=quantity, exact=True).count() == 1


def test_a_set_goes_on_without_what_it_waits_for(phone, shop):
    press(phone, "link", "orders/monday.csv")
    assert "lacks a file for lines" in words(phone)
    phone.get_by_text("1 row added").wait_for()
    decide(phone, "Approve", "no lines today")
    assert shop.rows("from refined.orders") == [(1,)]


def test_rejects_are_downloaded_mended_and_uploaded(phone, shop, tmp_path):
    phone.goto("/find?ref=sales/north/2025-03-02.csv")
    tab_to(phone, phone.get_by_role("link", name="rejects.csv"))
    with phone.expect_download() as download:
        phone.keyboard.press("Enter")
    (mended := tmp_path / "mended.csv").write_bytes(download.value.path().read_bytes().replace(b"many", b"6"))
    upload(phone, "Mended records", mended)
    press_enter(phone)
    assert "1 record would be amended, in qty." in words(phone)
    decide(phone, "Amend", "they meant six")
    assert "Amended by tester" in words(phone)
    assert shop.one("select qty from serving.daily where day = '2025-03-02'") == 11


def test_a_correction_is_uploaded_unless_it_is_too_large(phone, shop, tmp_path):
    phone.goto("/find?ref=people/1.csv")
    with (path := tmp_path / "fixed.csv").open("wb") as large:
        large.truncate(100_000_001)
    upload(phone, "Correction", path)
    assert "up to 100 MB" in phone.get_by_label("Correction").evaluate("input => input.validationMessage")
    (path := tmp_path / "small.csv").write_text(f"id,email,spent\n1,{SECRET},50\n")
    upload(phone, "Correction", path)
    press_enter(phone)
    assert "1.csv would be ✓ published" in words(phone)
    assert SECRET not in phone.content()
    decide(phone, "Recall and replace", "a zero too many")
    assert shop.rows("select id, spent from refined.people") == [(1, 50)]


def test_a_withdrawn_table_is_gone_without(phone, shop):
    shop.lake.recall("serving.total", "a wrong sum")
    phone.reload()
    press(phone, "link", "serving.total")
    tab_to(phone, phone.locator("summary", has_text="Go without it"))
    phone.keyboard.press("Enter")
    phone.get_by_text("No table would change").wait_for()
    decide(phone, "Go without it", "nobody reads it")
    assert not shop.lake.status().holes


def test_the_rows_behind_a_learned_finding(phone, shop):
    for day in range(7):
        rows = [f"{SECRET}{n},{-n if day == 6 and n % 2 else n + day}\n" for n in range(100, 220)]
        shop.drop("visits", f"{day}.csv", "email,minutes\n" + "".join(rows))
    shop.lake.run()
    phone.goto("/find?ref=visits/6.csv")
    finding = phone.get_by_role("article").filter(has_text="learned minutes.negatives")
    assert finding.get_by_role("cell", name=re.compile(r"^-\d{3}$")).count() > 1
    assert SECRET not in phone.content()
    tab_to(phone, finding.get_by_role("link", name="All failing rows"))
    press_enter(phone)
    press(phone, "link", "Next")
    assert "51–60 of 60" in words(phone)
    assert SECRET not in phone.content()


def test_the_other_pages_fit_a_phone(phone):
    others = ("/log", "/drill", "/drill/sales", "/feeds/sales", "/tables/refined.sales", "/lineage")
    for address in (
        *others,
        "/lineage/units?ref=serving.daily@2025-03-01",
        "/rows?ref=sales/west/2025-03-01.csv",
    ):
        phone.goto(address)
        require_fit(phone)


def test_signing_in_from_two_tabs_and_again_after_a_restart(browser, own_april):
    with contextlib.ExitStack() as server:
        url = server.enter_context(served(own_april, LAKEGATE_UI_TOKEN=TOKEN))
        with opened(browser, url, viewport=PHONE) as first:
            second = first.context.new_page()
            second.goto("/rejection?ref=readings/2026-04.csv")
            for tab in (first, second):
                type_into(tab, "Access token", TOKEN)
                press(tab, "button", "Sign in")
            server.close()
            server.enter_context(served(own_april, urlsplit(url).port, LAKEGATE_UI_TOKEN=TOKEN))
            decide(second, "Reject", "typed before the restart")
            type_into(second, "Access token", TOKEN)
            press(second, "button", "Sign in")
            press(second, "button", "Reject")
            assert "typed before the restart" in words(second)
            press(second, "link", "Sign out")
            press(second, "button", "Sign out")
            assert first.reload().status == 401
