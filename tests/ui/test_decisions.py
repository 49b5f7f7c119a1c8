import meters
import pytest
from projects import as_csv
from review_page import HELD, Visitor

from lakegate.pipeline.context import Context

pytestmark = pytest.mark.slow

MARCH = "readings/2026-03.csv"


def test_approving_publishes_what_the_dry_run_showed(own_april):
    visitor = Visitor(own_april.lake)
    plan = visitor.get("/approval", query_string={"ref": HELD}).text
    assert "refined.readings builds 2026-04 4 rows added" in plan
    assert own_april.files("held") == ["2026-04.csv"]
    page = visitor.submit(
        visitor.visit(HELD), headers={"Origin": "http://localhost"}, action="approve", reason="a hot month"
    )
    assert "Approved. Published 2026-04.csv." in page.text
    assert meters.monthly(own_april)[4] == 160
    assert "a hot month" in visitor.get("/log").text
    assert "Nothing needs a decision" in visitor.get("/").text


def test_recalling_leaves_a_hole_that_can_be_accepted(own_april):
    visitor = Visitor(own_april.lake)
    own_april.lake.reject(HELD, reason="wrong")
    plan = visitor.get("/recall", query_string={"ref": MARCH})
    assert "serving.summary withdraws 2026-03 2 rows removed" in plan.text
    recalled = visitor.submit(plan, action="recall", reason="misread")
    assert meters.monthly(own_april) == {2: 40}
    assert "Recalled and not corrected" in visitor.get("/").text
    visitor.submit(recalled, action="reject", reason="no correction will come")
    assert not own_april.lake.status().holes


def test_a_stale_page_says_what_changed_and_does_nothing(own_april):
    visitor = Visitor(own_april.lake)
    page = visitor.visit(HELD)
    own_april.lake.reject(HELD, reason="they will send it again")
    answer = visitor.submit(page, 409, action="approve", reason="looks fine to me")
    for words in ("rejected", "they will send it again", "tester", "looks fine to me"):
        assert words in answer.text
    assert own_april.files("rejected") == ["2026-04.csv"]


def test_an_edit_makes_a_page_stale_and_its_preview_names_it(own_april):
    visitor = Visitor(own_april.lake)
    page = visitor.visit(HELD)
    own_april.model("serving.new", "select 1")
    assert "definitions were edited" in visitor.submit(page, 409, action="approve", reason="fine").text
    assert own_april.files("held") == ["2026-04.csv"]
    assert (
        "Edits to serving.new have not been run" in visitor.get("/approval", query_string={"ref": HELD}).text
    )


def test_a_recall_is_stale_once_more_rests_on_it(own_april):
    visitor = Visitor(own_april.lake)
    plan = visitor.get("/recall", query_string={"ref": MARCH})
    own_april.model("serving.count", "select count(*) as n from serving.summary")
    own_april.lake.run()
    assert "serving.count" in visitor.submit(plan, 409, action="recall", reason="misread").text
    assert not own_april.files("recalled")


def test_publishing_a_file_makes_no_rejection_stale(own_april):
    visitor = Visitor(own_april.lake)
    page = visitor.visit(HELD)
    own_april.lake.publish("notes", own_april.write("note.txt", "unrelated"))
    visitor.submit(page, action="reject", reason="wrong")
    assert own_april.files("rejected") == ["2026-04.csv"]


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"reason": " "}, 409, "Give a reason"),
        ({"action": "gc"}, 400, "one of approve"),
        ({"seen": "yesterday"}, 400, "Load the page again"),
        ({"seen": "2999-01-01"}, 400, "Load the page again"),
    ],
)
def test_a_badly_put_decision_is_explained(own_april, fields, code, words):
    visitor = Visitor(own_april.lake)
    answer = visitor.submit(visitor.visit(HELD), code, **{"action": "reject", "reason": "wrong"} | fields)
    assert words in answer.text
    assert own_april.files("held") == ["2026-04.csv"]


def test_a_refused_edit_is_approved_on_its_table(own_april):
    visitor = Visitor(own_april.lake)
    own_april.model("serving.total", "select 1 as m3 from serving.summary", checks=[{"expect": "m3 > 1"}])
    own_april.model("serving.top", "from serving.total")
    own_april.lake.run()
    assert "refused serving.total" in visitor.get("/").text
    assert "Frozen meanwhile, with any edits to them: serving.top." in visitor.get("/").text
    preview = visitor.submit(visitor.visit("serving.total"), 409, action="approve", reason="intended")
    visitor.submit(preview, action="approve", reason="intended")
    assert own_april.one("select max(m3) from serving.total") == 1


def test_a_month_that_was_never_sent_can_be_gone_without(project):
    meters.define(project, sequence="month")
    meters.deliver(project, [1, 3])
    visitor = Visitor(project.lake)
    assert "Never sent" in visitor.get("/").text
    visitor.submit(visitor.visit("refined.readings@2026-02"), action="reject", reason="meters were off")
    assert not project.lake.status().holes


def test_what_cannot_be_waived_offers_no_approval(project):
    project.define(people={"columns": {"id": "int", "name": "text"}, "key": ["id"]})
    project.send("people", "a.csv", "id,name\n1,a\n1,b\n")
    assert Visitor(project.lake).visit("people/a.csv").all("button", "value") == ["reject"]


def thousandfold(project):
    project.model("serving.total", "select sum(m3)::bigint * 1000 as m3 from serving.summary")


@pytest.mark.parametrize(
    ("address", "ref", "action"), [("/recall", MARCH, "recall"), ("/rejection", HELD, "reject")]
)
def test_an_edit_after_a_preview_is_shown_before_it_is_published(own_april, address, ref, action):
    visitor = Visitor(own_april.lake)
    preview = visitor.get(address, query_string={"ref": ref})
    thousandfold(own_april)
    again = visitor.submit(preview, 409, action=action, reason="misread")
    assert own_april.one("from serving.total") == 80
    assert all(words in again.text for words in ("Edits to serving.total", "misread", "000"))
    assert "It applied the edits to serving.total" in visitor.submit(again, action=action, reason="x").text


def test_an_edit_that_no_preview_has_shown_is_not_published(own_april):
    thousandfold(own_april)
    visitor = Visitor(own_april.lake)
    answer = visitor.submit(visitor.visit(HELD), 409, action="reject", reason="wrong")
    assert "Edits to serving.total" in answer.text
    assert own_april.one("from serving.total") == 80


def test_a_change_while_a_decision_waits_for_the_lease_makes_it_stale(own_april, monkeypatch):
    visitor, write = Visitor(own_april.lake), Context.write
    page = visitor.upload(visitor.visit(MARCH), "recall", as_csv(meters.readings(3, extra=1)))

    def write_after_another(context):
        monkeypatch.setattr(Context, "write", write)
        own_april.lake.reject(HELD, reason="got there first")
        return write(context)

    monkeypatch.setattr(Context, "write", write_after_another)
    assert "got there first" in visitor.submit(page, 409, action="recall", reason="misread").text
    assert len(own_april.lake.deliveries()) == 4
    assert not own_april.files("recalled")


def test_a_change_to_another_feed_makes_a_page_stale(own_vendors):
    visitor = Visitor(own_vendors.lake)
    page = visitor.visit("sales/south/2025-03-02.csv")
    own_vendors.lake.ingest("lines", b"id\n1\n", name="monday.csv")
    visitor.submit(page, 409, action="approve", reason="fine")


def test_a_recalled_model_is_withdrawn_and_can_be_gone_without(own_april):
    visitor = Visitor(own_april.lake)
    for ref in ("serving.total", "serving.summary@2026-03"):
        preview = visitor.get("/recall", query_string={"ref": ref})
        table = visitor.submit(preview, action="recall", reason="wrong")
        assert "Recalled by tester" in table.text
        assert f"withdrawn {ref} Recalled until" in visitor.get("/").text
        accepted = visitor.submit(table, action="reject", reason="nobody reads it")
        assert "Hole accepted by tester" in accepted.text
        assert not accepted.forms
        assert "Recalled until" not in visitor.get("/").text


def test_a_table_built_on_a_withdrawn_one_is_not_called_current(own_april):
    own_april.model("serving.copy", "from serving.total")
    own_april.lake.recall("serving.total", reason="wrong")
    visitor = Visitor(own_april.lake)
    assert "serving.total withdrawn ⋯ serving.copy waiting" in visitor.get("/").text
    assert "without the withdrawn rows of serving.total" in visitor.visit("serving.copy").text


def test_going_without_is_asked_once_even_if_the_rebuild_is_refused(own_april):
    own_april.model(
        "serving.small", "from serving.summary", partition_by="period", checks=[{"expect": "m3 < 30"}]
    )
    own_april.lake.reject(HELD, reason="wrong")
    own_april.lake.recall("readings/2026-02.csv", reason="misread")
    visitor = Visitor(own_april.lake)
    page = visitor.visit("readings/2026-02.csv")
    assert "2026-03 is absent from refined.consumption, serving.small, serving.summary." in page.text
    assert "would be ! refused" in visitor.get("/rejection?ref=readings/2026-02.csv").text
    answer = visitor.submit(page, action="reject", reason="none will come")
    assert "See why serving.small was refused" in answer.text
    assert not answer.all("button", "value")
    assert "not corrected" not in visitor.get("/").text


def test_the_earlier_of_two_held_versions_leads_to_the_later(own_april):
    earlier, later = own_april.lake.status().held[0], meters.deliver(own_april, [4], extra=31).held[0]
    visitor = Visitor(own_april.lake)
    page = visitor.visit(earlier.id)
    assert f"/deliveries/{later.id}" in page.all("a", "href")
    assert page.all("button", "value") == ["reject"]
    assert "1 thing needs a decision" in visitor.get("/").text
    assert "an earlier 2026-04.csv would be → replaced" in visitor.get(f"/approval?ref={later.id}").text
    page = visitor.visit(later.id)
    assert f"/deliveries/{earlier.id}" in page.all("a", "href")
    visitor.submit(page, action="reject", reason="no better")
    assert visitor.visit(earlier.id).all("button", "value") == ["approve", "reject"]


def test_a_partition_from_a_file_of_several_leads_to_that_files_recall(project):
    meters.define(project)
    project.send("readings", "both.csv", meters.readings(1) + meters.readings(2))
    visitor = Visitor(project.lake)
    page = visitor.get("/recall", query_string={"ref": "refined.readings@2026-02"})
    assert "both.csv ✓ published 8 rows, in 2026-01, 2026-02" in page.text
    [address] = [link for link in page.all("a", "href") if link.startswith("/recall")]
    visitor.submit(visitor.get(address), action="recall", reason="misread")
    assert project.files("recalled") == ["both.csv"]
