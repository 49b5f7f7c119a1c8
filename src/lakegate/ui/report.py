"""One self-contained page about a delivery, table or unit, to send to whoever produced it."""

from datetime import UTC, datetime
from importlib.resources import files
from uuid import UUID

from markupsafe import Markup

from lakegate import DeliveryReport, Lake, SenderReport, TableReport
from lakegate.lake.disclosure import Disclosure
from lakegate.lake.display import full_name
from lakegate.project import Project, feed_table, load_project
from lakegate.ui import evidence
from lakegate.ui.render import environment

_MOST_ROWS = 200
_MOST_UNITS = 50


def report_page(lake: Lake, ref: str | UUID, since: str | None = None, until: str | None = None) -> str:
    """Return the report as HTML. It has no script or link, and no path of this machine or other sender."""
    shown, project = lake.show(ref, limit=_MOST_UNITS, since=since, until=until), load_project(lake.root)
    if isinstance(shown, DeliveryReport):
        if shown.sender or (shown.feed in project.feeds and project.feeds[shown.feed].has_senders):
            shown = Disclosure(project, shown.feed, shown.sender or "").delivery(shown)
        facts = _delivery(lake, shown)
    elif isinstance(shown, SenderReport):
        sender = Disclosure(project, shown.feed, shown.name).sender(shown)
        facts = {"kind": "sender", "title": full_name(sender), "sender": sender}
    elif isinstance(shown, TableReport):
        kind = "shared table" if _has_senders(lake, project, shown.name) else "table"
        facts = {"kind": kind, "title": shown.name, "table": shown}
    else:
        facts = {"kind": "unit", "title": shown.ref, "unit": shown}
    style = (files("lakegate.ui") / "static" / "page.css").read_text(encoding="utf-8")
    template = environment().get_template("report.html")
    return template.render(facts, style=Markup(style), now=datetime.now(UTC))


def _has_senders(lake: Lake, project: Project, table: str) -> bool:
    """Whether a table is that of a feed with senders, or is built on one."""
    shared = {feed_table(name) for name, feed in project.feeds.items() if feed.has_senders}
    for name, inputs in lake.graph().items() if shared else ():
        shared |= {name} if shared.intersection(inputs) else set()
    return table in shared


def _delivery(lake: Lake, delivery: DeliveryReport) -> dict[str, object]:
    failures = evidence.delivery_failures(lake, delivery)
    listable = {failure.check.name for failure in failures if failure.check.has_rows}
    return {
        "kind": "delivery",
        "title": full_name(delivery),
        "delivery": delivery,
        "failures": failures,
        "failing": {
            name: evidence.excerpt(lake.failing_rows(delivery.id, name), _MOST_ROWS) for name in listable
        },
        "quarantine": evidence.quarantined(lake, delivery, _MOST_ROWS) if delivery.rows_quarantined else None,
    }
