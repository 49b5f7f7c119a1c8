"""Driving the review page as a browser would, through Flask's test client."""

import shutil
from html.parser import HTMLParser

import meters
from projects import Project

from lakegate.ui.app import create_app
from lakegate.ui.guards import Access

HELD = "readings/2026-04.csv"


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


def hold_april(root):
    """Three sound months, and an April that `serving.summary` finds four times too large."""
    project = Project(root)
    meters.define(project, sequence="month")
    meters.deliver(project, [1, 2, 3])
    assert meters.deliver(project, [4], extra=30).held
    return project


def copy_of(project, root):
    copy = Project(root)
    shutil.copytree(project.root, root, dirs_exist_ok=True)
    return copy
