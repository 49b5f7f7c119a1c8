"""What every view needs: the lake, the settings it is served with, and a way to render."""

from dataclasses import dataclass, field
from urllib.parse import urlencode
from uuid import UUID

from flask import current_app, g, get_flashed_messages, request, url_for
from flask_wtf.csrf import generate_csrf  # type: ignore[import-untyped]
from jinja2 import Environment

from lakegate import DataUnit, Lake
from lakegate.lake.review import Review
from lakegate.ui.drills import Drills
from lakegate.ui.guards import Access, is_admitted
from lakegate.ui.render import environment
from lakegate.ui.uploads import LARGEST_UPLOAD, Uploads
from lakegate.units import MAIN


@dataclass(frozen=True)
class Site:
    lake: Lake
    access: Access
    drills: Drills = field(default_factory=Drills)
    uploads: Uploads = field(default_factory=Uploads)
    templates: Environment = field(default_factory=environment)

    def __post_init__(self) -> None:
        self.templates.globals |= {
            "url": url_for,
            "page_url": _page_url,
            "csrf_token": generate_csrf,
            "is_admitted": lambda: is_admitted(self.access),
            "has_token": self.access.token is not None,
            "notices": get_flashed_messages,
            "project": self.lake.root.resolve().name,
            "branch": self.lake.branch,
            "read_only": self.access.read_only,
            # On a branch, the only decision is to approve a model's refused build.
            "may_decide": not self.access.read_only and self.lake.branch == MAIN,
            "largest_upload": LARGEST_UPLOAD,
            "may_download": may_download,
            "may_download_original": may_download_original,
            "may_have_masks": may_have_masks,
        }


def site() -> Site:
    current: Site = current_app.extensions["lakegate"]
    return current


def review() -> Review:
    """Return the lake as this request sees it."""
    current: Review = g.setdefault("review", Review(site().lake))
    return current


def may_have_masks(feed: str, id: UUID) -> bool:
    """Whether any feed that reads this file masks some of it. One that is no longer defined may have."""
    feeds = review().project.feeds
    return any(name not in feeds or feeds[name].masked for name in {feed, *review().feeds_reading(id)})


def may_download_original(feed: str, id: UUID) -> bool:
    return not (site().access.read_only and may_have_masks(feed, id))


def may_download(unit: DataUnit) -> bool:
    """Only an original may show masked values. An amendment has them, and so may a table's past unit."""
    if unit.dataset.startswith("raw."):
        feed, is_amendment = unit.dataset.removeprefix("raw."), unit.ref.startswith(f"{unit.dataset}/")
        return not may_have_masks(feed, unit.id) if is_amendment else may_download_original(feed, unit.id)
    return unit.is_current or not any(feed.masked for feed in review().project.feeds.values())


def render(template: str, **facts: object) -> str:
    return site().templates.get_template(template).render(facts)


def page_number(key: str = "page") -> int:
    return min(max(request.args.get(key, 1, type=int), 1), 10**9)


def _page_url(**changes: object) -> str:
    """Return this page's address with some arguments changed."""
    return "?" + urlencode(request.args.to_dict() | changes)
