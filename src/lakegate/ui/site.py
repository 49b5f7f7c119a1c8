"""What every view needs: the lake, the settings it is served with, and a way to render."""

import threading
from dataclasses import dataclass, field
from urllib.parse import urlencode

from flask import current_app, get_flashed_messages, request, url_for
from flask_wtf.csrf import generate_csrf  # type: ignore[import-untyped]
from jinja2 import Environment

from lakegate import Lake
from lakegate.project import load_project
from lakegate.ui.drills import Drills
from lakegate.ui.guards import Access, is_admitted
from lakegate.ui.render import environment


@dataclass(frozen=True)
class Site:
    lake: Lake
    access: Access
    drills: Drills = field(default_factory=Drills)
    decision_lock: threading.Lock = field(default_factory=threading.Lock)
    templates: Environment = field(default_factory=environment)

    def __post_init__(self) -> None:
        self.templates.globals |= {
            "url": url_for,
            "page_url": _page_url,
            "csrf_token": generate_csrf,
            "is_admitted": lambda: is_admitted(self.access),
            "notices": get_flashed_messages,
            "project": self.lake.root.resolve().name,
            "branch": self.lake.branch,
            "read_only": self.access.read_only,
            "may_download": self.may_download,
        }

    def may_download(self, dataset: str, is_current: bool = True) -> bool:
        """Whether a unit's file is free of masked values. A table's past unit may be older than a mask."""
        masked = [f"raw.{name}" for name, feed in load_project(self.lake.root).feeds.items() if feed.masked]
        return dataset not in masked if is_current or dataset.startswith("raw.") else not masked


def site() -> Site:
    current: Site = current_app.extensions["lakegate"]
    return current


def render(template: str, **facts: object) -> str:
    return site().templates.get_template(template).render(facts)


def page_number() -> int:
    return min(max(request.args.get("page", 1, type=int), 1), 10**9)


def _page_url(number: int) -> str:
    return "?" + urlencode({**request.args.to_dict(), "page": number})
