import pytest
from review_page import SECRET, Visitor

from lakegate.ui import guards

pytestmark = pytest.mark.slow

NORTH = "sales/north/2025-03-02.csv"
REJECTS = "day,sku,qty,_line\n2025-03-02,s1,{},3\n"


def total(project):
    return project.one("from serving.total")


def test_an_amendment_that_fails_a_check_is_confirmed_with_its_approval(own_vendors):
    visitor = Visitor(own_vendors.lake)
    preview = visitor.upload(visitor.visit(NORTH), "amend", REJECTS.format(200))
    assert "would be held: small: sum(qty) is 205" in preview.text
    assert total(own_vendors) == 23
    visitor.submit(preview, action="amend", reason="a large order")
    assert total(own_vendors) == 223


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        ("", 409, "No file was chosen, or it is empty"),
        ("qty\n1\n", 409, "etc_fixed.csv has no column _line"),
        ("\x00\x01\x02", 409, "Why it cannot be done etc_fixed.csv"),
        (REJECTS.format("many"), 200, "etc_fixed.csv changes no record"),
    ],
)
def test_a_bad_upload_is_explained_and_cannot_be_confirmed(vendors, content, code, words):
    visitor = Visitor(vendors.lake)
    answer = visitor.upload(visitor.visit(NORTH), "amend", content, "../etc/fixed.csv", code)
    assert words in answer.text
    assert "lakegate-" not in answer.text
    assert not answer.all("button", "value")


def test_a_recalled_delivery_that_left_no_hole_takes_its_correction(own_vendors):
    own_vendors.lake.recall("sales/west/2025-03-01.csv", "misread")
    visitor = Visitor(own_vendors.lake)
    preview = visitor.upload(
        visitor.visit("sales/west/2025-03-01.csv"), "recall", "day,sku,qty\n2025-03-01,s,9\n"
    )
    assert (
        "Open the latest file of this name" in visitor.submit(preview, action="recall", reason="resent").text
    )
    assert total(own_vendors) == 31


def test_an_unreadable_correction_is_previewed_as_held(vendors):
    visitor = Visitor(vendors.lake)
    preview = visitor.upload(visitor.visit(NORTH), "recall", "something,else\n1,2\n")
    assert "north/2025-03-02.csv would be ! held" in preview.text


def test_only_an_upload_may_be_large_and_only_up_to_the_limit(vendors, monkeypatch):
    monkeypatch.setattr(guards, "LARGEST_UPLOAD", 100_000)
    visitor = Visitor(vendors.lake)
    page = visitor.visit(NORTH)
    visitor.upload(page, "amend", REJECTS.format(1) + "\n" * 99_000)
    assert "takes files of up to" in visitor.upload(page, "recall", "x" * 200_000, code=413).text
    held = visitor.visit("sales/south/2025-03-02.csv")
    assert "too long" in visitor.submit(held, 413, action="reject", reason="x" * 99_000).text


def test_a_correction_that_is_lost_in_a_restart_does_not_become_a_plain_recall(own_vendors):
    visitor = Visitor(own_vendors.lake)
    preview = visitor.upload(visitor.visit(NORTH), "recall", "day,sku,qty\n2025-03-02,s0,9\n")
    answer = Visitor(own_vendors.lake).submit(preview, 403, action="recall", reason="they sent it again")
    assert "Upload it again" in answer.text
    assert "they sent it again" in answer.text
    assert not answer.all("button", "value")
    assert not own_vendors.files("recalled")


def test_uploads_to_a_masked_feed_show_no_masked_value(own_vendors):
    visitor = Visitor(own_vendors.lake)
    page = visitor.visit("people/1.csv")
    pages = [
        visitor.upload(page, "recall", f"id,email,spent\n1,{SECRET},1\n{SECRET},2,1\n3,{SECRET},{SECRET}\n4"),
        visitor.upload(page, "amend", f"{SECRET},x\n1,2\n", code=409),
        visitor.upload(page, "amend", f"id,email,paid,_line\n2,{SECRET},7,3\n"),
    ]
    pages.append(visitor.submit(pages[-1], action="amend", reason="fixed"))
    assert not any(SECRET in page.response.text for page in pages)
    [amendment] = own_vendors.lake.show("people/1.csv").amendments
    visitor.get(f"/original?ref={amendment}", 403)
    assert "Recall 1.csv…" in visitor.get(f"/recall?ref={amendment}").text
