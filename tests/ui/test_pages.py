import csv
import io
import re
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import meters
import pytest
from projects import Project
from review_page import HELD, SECRET, Visitor
from vendors import define_sales, drop_day, unmount

import lakegate
from lakegate import StorageError

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)>{{7*7}}"
NAME = f'"{HOSTILE}.csv'
RECORDS = 120
DOWNLOADS = ("/original", "/rows.csv", "/rejects")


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
        skipped = ("/recall", "/approval", "/rejection", *DOWNLOADS)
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


def test_a_masked_value_is_only_in_the_original_which_a_read_only_page_refuses(vendors):
    visitor = Visitor(vendors.lake)
    pages = crawl(visitor)
    links = {link for page in pages.values() for link in page.all("a", "href")}
    files = {link: visitor.client.get(link).get_data() for link in links if link.startswith(DOWNLOADS)}
    assert not any(SECRET in page.response.text for page in pages.values())
    original = f"/original?ref={vendors.lake.unit('people/1.csv').id}"
    assert [link for link, content in files.items() if SECRET.encode() in content] == [original]
    reader = Visitor(vendors.lake, read_only=True)
    assert original not in reader.visit("people/1.csv").all("a", "href")
    reader.get(original, 403)
    reader.get("/original?ref=orders/monday.csv")


def test_a_read_only_page_suggests_no_decision(project):
    project.define(counts={"columns": {"n": "int"}, "checks": [{"drift": "sum(n)", "within": "50%"}]})
    for day, size in enumerate([10, 100, 120, 900]):
        project.drop("counts", f"{day}.csv", f"n\n{size}\n")
    project.lake.run()
    project.model("serving.one", "select 1 as n", checks=[{"expect": "n > 1"}])
    project.lake.run()
    for address, page in crawl(Visitor(project.lake, read_only=True)).items():
        text = page.text.rpartition("}")[2]  # A report begins with its style.
        assert not re.search(r"(?i)approv|recall|reject|decide|upload", text), address


def test_repairs_and_reasons_read_as_words(vendors):
    visitor = Visitor(vendors.lake)
    text = visitor.visit("people/1.csv").text
    assert "Repaired 0" in text
    assert "by alias in the header" in text
    texts = [visitor.get(f"{view}?ref=people/1.csv&check=type").text for view in ("/rows", "/rows.csv")]
    assert all(re.search("3[ ,]type: spent is not an int[ ,]", shown) for shown in (text, *texts))


def test_every_hole_unit_and_source_can_be_reached(project):
    project.define(days={"columns": {"day": "date"}, "partition_by": "day", "sequence": "day"})
    project.model("serving.count", "select count(*) as n from refined.days")
    project.send("days", "1.csv", "day\n" + "".join(f"2026-01-{day:02}\n" for day in range(1, 25, 2)))
    visitor = Visitor(project.lake)
    assert "2026-01-22 waits" in visitor.get("/tables/refined.days?holes=2").text
    assert "where day is 2026-01-23" in visitor.get("/tables/refined.days").text
    [*_, first] = [
        link for link in visitor.get("/tables/refined.days?page=2").all("a", "href") if "unit=" in link
    ]
    assert "where day is 2026-01-01" in visitor.get("/tables/refined.days" + first.partition("#")[0]).text
    for ref in ("serving.count", "days/1.csv"):
        links = visitor.get("/lineage", query_string={"ref": ref}).all("a", "href")
        [listing] = [link for link in links if link.startswith("/lineage/units")]
        assert visitor.get(listing).text.count("from 1.csv") == 12


def test_the_rows_of_a_models_warning_are_on_its_table(own_april):
    check = {"name": "odd", "expect": "region = 'east'", "on_fail": "warn"}
    own_april.model("serving.regions", "select distinct region from serving.summary", checks=[check])
    own_april.lake.run()
    visitor = Visitor(own_april.lake)
    [address] = [link for link in visitor.visit("serving.regions").all("a", "href") if "check=" in link]
    assert "1 row. Download as CSV region west" in visitor.get(address).text


def test_a_hole_says_whom_it_waits_for(project):
    contract = {"senders": {"north": {}, "south": {}}, "wait_for": "all"}
    define_sales(project, control={"sidecar": {"suffix": ".ok", "pattern": "ok"}}, **contract)
    for day, quantity in ((1, 1), (2, 2), (3, 500)):
        drop_day(project, "north", day, quantity)
    for day in (1, 3):
        project.drop("north", f"2025-03-0{day}.csv.ok", "ok")
    project.lake.run()
    for read_only in (False, True):
        text = Visitor(project.lake, read_only=read_only).visit("refined.sales").text
        assert "2025-03-01 waits for south to publish it" in text
        assert "2025-03-02.csv, which is itself waiting, and for the other senders" in text
        assert "2025-03-03.csv, which is held, and for the other senders" in text


def test_the_grid_puts_urgent_senders_first_and_keeps_its_span(vendors):
    visitor = Visitor(vendors.lake)
    grid = visitor.get("/feeds/sales/senders")
    assert "south ! ✓ 2 n/a 1 0% west ◷ late ◷ ✓ 1 n/a 0 0% north ✓ ✓ 2 n/a 0 25%" in grid.text
    links = visitor.get("/feeds/sales/senders?until=2025-03-01&since=").all("a", "href")
    [north] = [link for link in links if "north" in link]
    assert "Deliveries 1 On time" in visitor.get(north).text
    assert "neither a date" in visitor.get("/sender?ref=sales/north&since=soon", 400).text


def test_an_export_says_how_far_behind_it_is(own_vendors, monkeypatch):
    visitor = Visitor(own_vendors.lake)
    assert "up to date duckdb export" in visitor.get("/").text

    def fail(*_):
        raise StorageError("the share is not mounted")

    monkeypatch.setattr("lakegate.sinks.update.ExportSink.send", fail)
    for day in (3, 4):
        drop_day(own_vendors, "north", day)
        own_vendors.lake.run()
    home = visitor.get("/").text
    assert "2 commits behind: the share is not mounted" in home
    assert "2 commits behind; its readers see commit 1" in home


def test_a_branchs_own_page_offers_no_decision_that_it_would_refuse(vendors):
    visitor = Visitor(lakegate.open(vendors.root, branch="grams"))
    pages = [visitor.visit(f"sales/{sender}/2025-03-02.csv") for sender in ("north", "south")]
    assert not any(page.forms or "Recall…" in page.text for page in pages)
