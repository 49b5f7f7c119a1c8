"""A decision does only what the page showed, and the page shows nothing that is masked."""

import pytest
from review_page import SECRET, Visitor

from lakegate.lake.review import Review

pytestmark = pytest.mark.slow

NUMBERS = {"columns": {"id": "int"}}
SMALL = NUMBERS | {"checks": [{"name": "small", "expect": "sum(id) < 10"}]}
KEY = {"mask_key": "a-key-made-up-for-this-test"}


def test_an_amendment_lists_every_failure_that_it_would_waive(project):
    checks = [{"name": "small", "expect": "sum(q) < 100"}, {"name": "positive", "expect": "min(id) > 0"}]
    project.define(f={"columns": {"id": "int", "q": "int"}, "max_quarantine": "60%", "checks": checks})
    project.send("f", "1.csv", "id,q\n1,1\n2,x\n3,3\n")
    visitor = Visitor(project.lake)
    preview = visitor.upload(visitor.visit("f/1.csv"), "amend", "id,q,_line\n-2,500,3\n").text
    notice, _, plan = preview.partition("Confirming approves")
    for name in ("small", "positive"):
        assert f"{name}: " in notice
        assert f"waived 1.csv, {name}: " in plan


def test_a_second_edit_to_a_refused_model_is_previewed_first(project):
    project.define(f=NUMBERS)
    checks = [{"name": "enough", "expect": "count(*) >= 2"}]
    project.model("serving.m", "select id from refined.f", checks=checks)
    project.send("f", "1.csv", "id\n1\n2\n")
    project.model("serving.m", "select id from refined.f where id = 1", checks=checks)
    project.lake.run()
    project.model("serving.m", "select id * 1000 as id from refined.f where id = 1", checks=checks)
    visitor = Visitor(project.lake)
    preview = visitor.submit(visitor.visit("serving.m"), 409, action="approve", reason="one is enough")
    assert "waived serving.m, enough: " in preview.text
    assert project.one("select max(id) from serving.m") == 2
    visitor.submit(preview, action="approve", reason="one is enough")
    assert project.one("select max(id) from serving.m") == 1000


def test_a_new_export_makes_a_preview_stale(project):
    project.define(f=NUMBERS)
    project.send("f", "1.csv", "id\n1\n")
    visitor = Visitor(project.lake)
    preview = visitor.get("/recall?ref=f/1.csv")
    project.define({"exports": [{"format": "duckdb"}]}, f=NUMBERS)
    assert "definitions were edited" in visitor.submit(preview, 409, action="recall", reason="wrong").text


def test_what_a_sink_is_sent_counts_as_an_edit_and_its_password_does_not(project):
    def seen(**settings):
        project.define(settings, f=NUMBERS)
        return Review(project.lake).seen()

    def export(password, **settings):
        return [{"format": "postgres", "to": f"postgresql://u:{password}@db.invalid/d", **settings}]

    project.define(f=NUMBERS)
    project.lake.run()
    alert = {"url": "https://alerts.invalid/hook"}
    assert seen(exports=export("a")) == seen(exports=export("b"))
    assert seen(exports=export("a")) != seen(exports=export("a", tables=["refined.f"]))
    assert len({seen(), seen(notify=[alert]), seen(notify=[alert | {"on": "late"}])}) == 3


def test_a_preview_of_other_definitions_vouches_for_nothing(project):
    def scale(factor):
        project.model("serving.m", f"select id * {factor} as id from refined.f")

    def proof():
        return visitor.get("/rejection?ref=f/2.csv").all("div", "data-answer")

    project.define(f=SMALL)
    scale(1)
    project.drop("f", "1.csv", "id\n1\n")
    project.send("f", "2.csv", "id\n20\n")
    visitor = Visitor(project.lake)
    of_no_edit = proof()
    scale(1000)
    page = visitor.visit("f/2.csv")
    visitor.submit(page, 409, action="reject", reason="wrong", previewed=of_no_edit)
    visitor.submit(page, action="reject", reason="wrong", previewed=proof())
    assert project.one("from serving.m") == 1000


def test_a_file_that_another_feed_masks_is_not_given_out(project):
    shared = {"files": "inbox/x/*", "max_quarantine": "60%"}
    masked = {"columns": {"id": "int", "email": {"mask": "hash"}}}
    project.define(KEY, a=shared | masked, b=shared | NUMBERS, c=NUMBERS)
    project.drop("c", "1.csv", "id\n1\n")
    project.send("x", "1.csv", f"id,email\n1,{SECRET}\nx,{SECRET}\n")
    visitor = Visitor(project.lake, read_only=True)
    for address in ("/original?ref=a/1.csv", "/original?ref=b/1.csv", "/rejects?ref=b/1.csv"):
        visitor.get(address, 403)
    assert "Download the original" not in visitor.visit("b/1.csv").text
    assert "Download the original" in visitor.visit("c/1.csv").text


def test_no_list_of_entries_quotes_a_value_from_before_its_mask(project):
    def define(pay):
        project.define(KEY, f={"columns": {"id": "int", "pay": pay}, "checks": [{"expect": "max(pay) < 10"}]})

    define("int")
    project.send("f", "1.csv", "id,pay\n1,1\n")
    visitor = Visitor(project.lake)
    preview = visitor.get("/recall?ref=f/1.csv")
    project.send("f", "2.csv", "id,pay\n1,777\n")
    assert "is 777" in visitor.get("/log").text
    define({"type": "int", "mask": "redact"})
    project.lake.run()
    for page in (visitor.get("/log"), visitor.submit(preview, 409, action="recall", reason="wrong")):
        assert "held f/2.csv" in page.text
        assert "777" not in page.text


def test_a_rejected_correction_can_be_followed_by_another(project):
    project.define(f=SMALL)
    [original] = project.send("f", "1.csv", "id\n1\n").published
    visitor = Visitor(project.lake)

    def correct(content):
        preview = visitor.upload(visitor.visit(original.id), "recall", content)
        return visitor.submit(preview, action="recall", reason="resent")

    assert "Replace it" not in correct("id\n50\n").text
    project.lake.reject("f/1.csv", "no better")
    assert "Replace it" not in correct("id\n2\n").text
    assert project.one("select id from refined.f") == 2


def test_the_earlier_of_two_held_versions_cannot_be_approved(project):
    project.define(f=SMALL | {"resend": "replaces"})
    [earlier] = project.send("f", "1.csv", "id\n20\n").held
    visitor = Visitor(project.lake)
    stale = visitor.visit(earlier.id)
    later = project.send("f", "1.csv", "id\n300\n").held[-1]
    for page in (
        visitor.get(f"/approval?ref={earlier.id}", 409),
        visitor.submit(stale, 409, action="approve", reason="fine"),
        visitor.submit(visitor.visit(earlier.id), 409, action="approve", reason="fine"),
    ):
        assert f"/deliveries/{later.id}" in page.all("a", "href")
        assert not page.forms
    assert not project.files("published")


@pytest.mark.parametrize("is_recalled", [False, True])
def test_a_second_rejection_is_already_decided(project, is_recalled):
    project.define(f=SMALL | {"columns": {"id": "int", "day": "date"}, "partition_by": "day"})
    project.send("f", "1.csv", "id,day\n20,2026-01-01\n")
    visitor = Visitor(project.lake)
    if is_recalled:
        project.lake.approve("f/1.csv", "fine")
        project.lake.recall("f/1.csv", "wrong")
    page = visitor.get("/rejection?ref=f/1.csv")
    visitor.submit(page, action="reject", reason="first")
    now = str(Review(project.lake).seen())
    for fields in ({}, {"seen": now}):
        again = visitor.submit(page, 409, action="reject", reason="second", **fields)
        assert "already decided" in again.text
        assert not again.forms


@pytest.mark.parametrize(
    ("sent", "shown"),
    [("данные.csv", "данные.csv"), ("../я/я.csv", "_я_я.csv"), ("я" * 300 + ".csv", "яя.csv")],
)
def test_an_upload_keeps_its_name_in_any_script(project, sent, shown):
    project.define(f=NUMBERS)
    project.send("f", "1.csv", "id\n1\n")
    visitor = Visitor(project.lake)
    assert (
        f"{shown} takes its name" in visitor.upload(visitor.visit("f/1.csv"), "recall", "id\n2\n", sent).text
    )
