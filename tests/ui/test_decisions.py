import meters
import pytest
from review_page import HELD, Visitor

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


def test_changes_elsewhere_in_the_lake_make_no_page_stale(own_april):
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
    own_april.lake.run()
    assert "refused serving.total" in visitor.get("/").text
    visitor.submit(visitor.visit("serving.total"), action="approve", reason="intended")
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
