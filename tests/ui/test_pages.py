import csv
import io
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import meters
import pytest
from projects import Project
from review_page import HELD, Visitor
from vendors import define_sales, drop_day, unmount

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)>{{7*7}}"
NAME = f'"{HOSTILE}.csv'
RECORDS = 120


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Markup in a name, a header, cells, a partition and a reason. One copy is held and one published."""
    project = Project(tmp_path_factory.mktemp("ui") / "hostile")
    columns = {"note": "text", "n": "int", "part": "text"}
    check = {"name": "small", "expect": "n < 5", "on_fail": "warn"}
    project.define(notes={"columns": columns, "partition_by": "part", "checks": [check]})
    lines = [f"note,n,part,{HOSTILE}", f"=1+1,9,{HOSTILE},`{HOSTILE}`\u202e"]
    lines += [f"=cmd{number},{HOSTILE},p,x" for number in range(RECORDS)]
    project.sent = "\n".join(lines).encode()
    first = project.lake.ingest("notes", project.sent, name=NAME).held[0]
    project.lake.approve(first.id, reason=HOSTILE)
    project.held = project.lake.ingest("notes", project.sent + b"x", name=f"2{NAME}").held[0]
    return project


def crawl(visitor):
    """Every HTML page that links lead to, but for the slow dry runs."""
    pages, waiting = {}, {"/"}
    while waiting:
        address = waiting.pop()
        pages[address] = page = visitor.get(address)
        links = {link for link in page.all("a", "href") if link.startswith("/")}
        skipped = ("/recall", "/approval", "/original", "/rows.csv")
        waiting |= {link for link in links if urlsplit(link).path not in skipped} - pages.keys()
    return pages


def test_every_page_keeps_hostile_text_as_text(hostile):
    visitor = Visitor(hostile.lake)
    pages = crawl(visitor)
    pages["plan"] = visitor.get("/approval", query_string={"ref": hostile.held.id})
    pages["error"] = visitor.get("/find", 404, query_string={"ref": HOSTILE})
    kinds = {address.split("?")[0].split("/")[1] for address in pages if address.startswith("/")}
    assert kinds >= {"", "deliveries", "feeds", "rows", "tables", "lineage", "log", "report"}
    for address, page in pages.items():
        assert set(page.all("img", "src")) <= {"/static/icon.svg"}, address
        assert not any("onerror" in named or "style" in named for _, named in page.elements), address
        assert "\u202e" not in page.response.text, address
    assert all(
        HOSTILE in pages[address].text for address in ("/", "/log", "/tables/refined.notes", "plan", "error")
    )


def test_the_original_is_an_attachment_byte_for_byte(hostile):
    response = Visitor(hostile.lake).client.get("/original", query_string={"ref": f"notes/{NAME}"})
    with response:
        assert response.data == hostile.sent
    assert response.mimetype == "application/octet-stream"
    assert response.headers["Content-Disposition"].startswith('attachment; filename="__img_src')


def test_downloads_are_whole_and_hold_no_formula(hostile):
    client = Visitor(hostile.lake).client
    quarantined, failing = (
        list(csv.DictReader(io.StringIO(client.get("/rows.csv", query_string=query).text)))
        for query in ({"ref": hostile.held.id}, {"ref": hostile.held.id, "check": "small"})
    )
    assert len(quarantined) == RECORDS
    assert quarantined[0]["record"].startswith("'=cmd0,")
    assert [row["note"] for row in failing] == ["'=1+1"]


@pytest.mark.parametrize(
    ("page", "first", "last"), [("1", 0, 49), ("2", 50, 99), ("9" * 30, 100, 119), ("x", 0, 49)]
)
def test_quarantine_is_paged(hostile, page, first, last):
    text = Visitor(hostile.lake).get("/rows", query_string={"ref": hostile.held.id, "page": page}).text
    assert [number for number in range(RECORDS) if f"=cmd{number}," in text] == list(range(first, last + 1))


def test_a_models_failure_is_plotted_after_its_history(april):
    page = Visitor(april.lake).visit(HELD)
    assert "steady on serving.summary@2026-04" in page.text
    assert page.all("svg", "aria-label") == ["steady: from 20 in 2026-03 to 80 in 2026-04"]


def test_a_level_shift_is_one_thing_to_decide_even_as_it_drifts(project):
    project.define(counts={"columns": {"n": "int"}, "checks": [{"drift": "sum(n)", "within": "50%"}]})
    for day, size in enumerate([10, 100, 120, 144, 900]):
        project.drop("counts", f"{day}.csv", f"n\n{size}\n")
    project.lake.run()
    visitor = Visitor(project.lake)
    home = visitor.get("/").text
    assert "2 things need a decision" in home
    assert "Level shift. It continues in 2.csv, 3.csv;" in home
    assert "It began with 1.csv" in visitor.visit("counts/3.csv").text


def test_dirty_and_late_are_on_the_home_page(project):
    meters.define(project, expect_every="0s")
    meters.deliver(project, [1, 2])
    project.lake.recall("readings/2026-02.csv", reason="misread", rebuild=False)
    home = Visitor(project.lake).get("/").text
    assert "dirty serving.total" in home
    assert "late readings" in home


def test_an_empty_lake_has_every_page(project):
    assert "No feed is declared" in crawl(Visitor(project.lake))["/"].text
    meters.define(project)
    assert "Nothing is published here" in crawl(Visitor(project.lake))["/tables/serving.summary"].text


def test_a_merge_tables_preview_shows_rows_rather_than_changes(project):
    project.define(
        plans={"columns": {"id": "int", "plan": "text"}, "key": ["id"], "mode": "merge", "snapshot": True}
    )
    others = "".join(f"{number},kept\n" for number in range(2, 60))
    project.send("plans", "1.csv", f"id,plan\n1,cancelled\n{others}")
    project.send("plans", "2.csv", f"id,plan\n{others}")
    text = Visitor(project.lake).visit("refined.plans").text
    assert "kept" in text
    assert "cancelled" not in text
    assert "_lg_" not in text


@pytest.mark.parametrize(
    "address",
    [
        "/tables/nope",
        "/feeds/nope",
        "/feeds/readings?state=nope",
        "/drill/nope",
        "/lineage?ref=",
        "/rows?ref=readings",
    ],
)
def test_an_unknown_name_is_not_found(april, address):
    assert Visitor(april.lake).get(address, 404).all("p", "role") == ["alert"]


def test_a_broken_definition_is_explained(own_april):
    own_april.write("lakegate.yaml", "feds: {}")
    assert "lakegate.yaml:1" in Visitor(own_april.lake).get("/", 503).text


def test_a_drill_runs_in_the_background(project):
    faults = [{"fault": "duplicated"}, {"fault": "unit_changed", "column": "n"}]
    project.define(counts={"columns": {"id": "text", "n": "int"}, "key": ["id"], "drill": faults})
    visitor = Visitor(project.lake)

    def drill():
        visitor.submit(visitor.get("/drill/counts"))
        for thread in threading.enumerate():
            if thread.name == "drill":
                thread.join()
        return visitor.get("/drill/counts")

    assert drill().all("p", "role") == ["alert"]  # There is no delivery to copy.
    project.send("counts", "1.csv", [{"id": f"a{number}", "n": number + 10} for number in range(30)])
    text = drill().text
    assert "Faults tried 2 Caught 1 Only warned of 0 Missed 1" in text
    assert "Suggested checks" in text


@pytest.mark.parametrize("ref", [HELD, "serving.summary", "serving.summary@2026-03", "unit"])
def test_a_report_stands_alone(april, ref):
    ref = april.lake.unit("serving.total").id if ref == "unit" else ref
    report = april.cli("show", ref, "--html").out
    assert report.lstrip().startswith("<!doctype html>")
    assert "serving." in report
    assert not any(fragment in report for fragment in ("href=", "src=", "url(", "<script", str(april.root)))


def test_a_report_needs_no_web_framework():
    code = "import sys, lakegate.ui.report; sys.exit('flask' in sys.modules or 'werkzeug' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_page_opens_with_senders(project, monkeypatch):
    unmount(monkeypatch, "inbox/west")
    own = {name: {"files": f"inbox/{name}/*.csv"} for name in ("north", "south", "west")}
    define_sales(project, files=[], senders=own, wait_for="all", expect_every="0s")
    drop_day(project, "north", 1)
    drop_day(project, "south", 1, 500)
    [held] = project.lake.run().held
    visitor = Visitor(project.lake)
    pages = crawl(visitor)
    for told in ("sales/south/2025-03-01.csv", "Awaiting south, west", "overdue from north", "not mounted"):
        assert told in pages["/"].text
    assert "<dd>south</dd>" in pages[f"/deliveries/{held.id}"].response.text
    assert "north/2025-03-01.csv" in visitor.visit("sales/north").text
