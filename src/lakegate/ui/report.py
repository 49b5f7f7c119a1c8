"""One self-contained page about a delivery, table or unit, to send to whoever produced it."""

from datetime import UTC, datetime
from importlib.resources import files
from uuid import UUID

from markupsafe import Markup

from lakegate import DeliveryReport, Lake, TableReport
from lakegate.ui import evidence
from lakegate.ui.render import environment

_MOST_ROWS = 200
_MOST_UNITS = 50


def report_page(lake: Lake, ref: str | UUID) -> str:
    """Return the report as HTML. It has no script and no link, and names no path of this machine."""
    shown = lake.show(ref, limit=_MOST_UNITS)
    if isinstance(shown, DeliveryReport):
        facts = _delivery(lake, shown)
    elif isinstance(shown, TableReport):
        facts = {"kind": "table", "title": shown.name, "table": shown}
    else:
        facts = {"kind": "unit", "title": shown.ref, "unit": shown}
    style = (files("lakegate.ui") / "static" / "page.css").read_text(encoding="utf-8")
    template = environment().get_template("report.html")
    return template.render(facts, style=Markup(style), now=datetime.now(UTC))


def _delivery(lake: Lake, delivery: DeliveryReport) -> dict[str, object]:
    failures = evidence.delivery_failures(lake, delivery)
    listable = {failure.check.name for failure in failures if failure.check.has_rows}
    return {
        "kind": "delivery",
        "title": f"{delivery.feed}/{delivery.file}",
        "delivery": delivery,
        "failures": failures,
        "failing": {
            name: evidence.excerpt(lake.failing_rows(delivery.id, name), _MOST_ROWS) for name in listable
        },
        "quarantine": evidence.quarantined(lake, delivery, _MOST_ROWS) if delivery.rows_quarantined else None,
    }
