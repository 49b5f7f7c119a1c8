"""Driving the review page as a browser would, through Flask's test client."""

import io
import shutil
from html.parser import HTMLParser

import meters
from projects import Project
from vendors import DATED, SMALL, drop_day

import lakegate
from lakegate.ui.app import create_app
from lakegate.ui.guards import Access

HELD = "readings/2026-04.csv"
SECRET = "zq.marker@example.org"


class Page(HTMLParser):
    """A response, with its words, its elements and its forms."""

    def __init__(self, response):
        super().__init__()
        self.response, self.code = response, response.status_code
        self.elements, self.forms, self._words = [], [], []
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        named = dict(attributes)
        self.elements.append((tag, named))
        if tag == "form":
            self.forms.append((named["action"], {}))
        elif tag == "input" and named.get("type") == "hidden":
            self.forms[-1][1][named["name"]] = named["value"]

    def handle_data(self, data):
        self._words.append(data)

    @property
    def text(self):
        return " ".join(" ".join(self._words).split())

    def all(self, tag, attribute):
        return [named[attribute] for name, named in self.elements if name == tag and attribute in named]


class Visitor:
    def __init__(self, lake, **access):
        app = create_app(lake, Access(**access))
        app.testing = True
        self.lake, self.client = lake, app.test_client()

    def get(self, address, code=200, **options):
        page = Page(self.client.get(address, follow_redirects=True, **options))
        assert page.code == code, page.text
        return page

    def visit(self, ref):
        return self.get("/find", query_string={"ref": ref})

    def submit(self, page, code=200, headers=None, **fields):
        """Send the page's first form."""
        address, hidden = page.forms[0]
        answer = Page(self.client.post(address, data=hidden | fields, headers=headers, follow_redirects=True))
        assert answer.code == code, answer.text
        return answer

    def upload(self, page, action, content, name="fixed.csv", code=200):
        """Send the page's form for a correction (`recall`) or for mended records (`amend`)."""
        [(address, hidden)] = [form for form in page.forms if form[1].get("action") == action]
        fields = hidden | {"file": (io.BytesIO(content.encode()), name)}
        answer = Page(self.client.post(address, data=fields, follow_redirects=True))
        assert answer.code == code, answer.text
        return answer


def hold_april(root):
    """Three sound months, and an April that `serving.summary` finds four times too large."""
    project = Project(root)
    meters.define(project, sequence="month")
    meters.deliver(project, [1, 2, 3])
    assert meters.deliver(project, [4], extra=30).held
    return project


def with_vendors(root):
    """Senders, an incomplete set, a masked feed, quarantined records, an export and a branch."""
    project, lenient = Project(root), {"max_quarantine": "60%"}
    settings = {
        "mask_key": "a-key-made-up-for-this-test",
        "sets": {"nightly": {"feeds": ["orders", "lines"]}},
        "exports": [{"format": "duckdb", "tables": ["serving.daily"]}],
    }
    sales = {
        "files": "inbox/{sender}/2025*.csv",
        "columns": {"day": "date", "sku": "text", "qty": "int"},
        "senders": {"north": {}, "south": {}, "west": {"expect_every": "0s"}},
        "partition_by": "day",
        "as_of": DATED,
        "checks": [SMALL],
    }
    people = {
        "columns": {"id": "int", "email": {"mask": "hash"}, "spent": {"type": "int", "aliases": ["paid"]}},
        "checks": [{"name": "modest", "expect": "spent < 100", "on_fail": "warn"}],
    }
    numbered = {"columns": {"id": "int"}}
    visits = {"columns": {"email": {"mask": "hash"}, "minutes": "int"}, "learn": "warn"}
    feeds = {"sales": sales | lenient, "people": people | lenient, "visits": visits}
    project.define(settings, **feeds, orders=numbered, lines=numbered)
    daily = "select day, sum(qty)::bigint{} as qty from refined.sales group by day"
    project.model("serving.daily", daily.format(""), partition_by="day")
    project.model("serving.total", "select sum(qty)::bigint as qty from serving.daily")
    for day in (1, 2):
        drop_day(project, "north", day, 5, "many" if day == 2 else 5)
        drop_day(project, "south", day, 500 if day == 2 else 7)
    drop_day(project, "west", 1)
    project.drop("people", "1.csv", f"id,email,paid\n1,{SECRET},500\n2,{SECRET},lots\n")
    project.drop("orders", "monday.csv", "id\n1\n")
    project.lake.run()
    project.model("serving.daily", daily.format(" * 1000"), partition_by="day")
    lakegate.open(root, branch="grams").run()
    project.model("serving.daily", daily.format(""), partition_by="day")
    return project


def copy_of(project, root):
    copy = Project(root)
    shutil.copytree(project.root, root, dirs_exist_ok=True)
    return copy
