"""The pages. Each asks the lake for a bounded amount, so that none slows down as the lake grows."""

from typing import cast, get_args
from uuid import UUID

from flask import Blueprint, abort, redirect, request, url_for
from werkzeug import Response

from lakegate import DeliveryReport, FeedReport, TableReport
from lakegate.ui import diagrams, evidence
from lakegate.ui.attention import Attention
from lakegate.ui.evidence import Paging
from lakegate.ui.plots import plot
from lakegate.ui.site import page_number, render, site
from lakegate.ui.staleness import last_change
from lakegate.units import State

views = Blueprint("pages", __name__)

_STRIP = 20
_HISTORY = 16
_PAGE = 20
_GLIMPSE = 8
_ROWS = 50
_NEAREST = 8


@views.get("/")
def home() -> str:
    lake = site().lake
    status = lake.status()
    strips = {feed.name: lake.deliveries(feed.name, limit=_STRIP) for feed in status.feeds}
    tables = diagrams.table_states(lake.graph(), status)
    return render("home.html", status=status, attention=Attention.of(status), strips=strips, tables=tables)


@views.get("/find")
def find() -> Response:
    """Go to the page of whatever a REF names."""
    ref = request.args["ref"]
    table, at, _ = ref.partition("@")
    shown = site().lake.show(table if at and "/" not in table else ref, limit=0)
    if isinstance(shown, DeliveryReport):
        return redirect(url_for(".delivery", id=shown.id), 303)
    if isinstance(shown, TableReport):
        return redirect(url_for(".table", name=shown.name), 303)
    return redirect(url_for(".lineage", ref=shown.id), 303)


@views.get("/feeds/<name>")
def feed(name: str) -> str:
    found, state = _feed(name), request.args.get("state")
    if state is not None and state not in get_args(State):
        abort(404, f"No delivery can be `{state}`.")
    total = found.deliveries.get(state, 0) if state else sum(found.deliveries.values())
    paging = Paging.within(page_number(), _PAGE, total)
    listed = site().lake.deliveries(name, state=cast(State | None, state), limit=_PAGE, offset=paging.offset)
    return render("feed.html", feed=found, state=state, deliveries=listed[::-1], paging=paging)


@views.get("/deliveries/<uuid:id>")
def delivery(id: UUID) -> str:
    lake = site().lake
    seen, shown = last_change(lake), lake.show(id)
    if not isinstance(shown, DeliveryReport):
        abort(404, "That is not a delivery's id.")
    status = lake.status()
    return render(
        "delivery.html",
        delivery=shown,
        seen=seen,
        failures=evidence.delivery_failures(lake, shown),
        shift=Attention.of(status).shift_with(shown),
        holes=[each for each in status.holes if each.ref == f"{shown.feed}/{shown.file}"],
    )


@views.get("/rows")
def rows() -> str:
    """The rows that fail a check, or with no check a delivery's quarantine."""
    lake, ref, check = site().lake, request.args["ref"], request.args.get("check")
    shown = lake.show(ref, limit=0)
    if check is not None:
        found = evidence.excerpt(lake.failing_rows(ref, check), _ROWS, page_number())
    elif isinstance(shown, DeliveryReport):
        found = evidence.quarantined(lake, shown, _ROWS, page_number())
    else:
        abort(404, "Only a delivery has quarantined records.")
    name = shown.file if isinstance(shown, DeliveryReport) else ref
    return render("rows.html", ref=ref, name=name, check=check, excerpt=found)


@views.get("/tables/<name>")
def table(name: str) -> str:
    lake, page = site().lake, page_number()
    seen, shown = last_change(lake), lake.show(name, limit=_GLIMPSE, offset=(page - 1) * _GLIMPSE)
    if not isinstance(shown, TableReport):
        abort(404, "That is not a table's name.")
    measurements = lake.measurements(shown.name, limit=_HISTORY)
    series = evidence.by_check(measurements)
    varied = {
        check: values for check, values in series.items() if len({v.measured for v in values} - {None}) > 1
    }
    return render(
        "table.html",
        table=shown,
        seen=seen,
        paging=Paging(page, _GLIMPSE, shown.unit_count),
        preview=evidence.preview(lake, shown, _GLIMPSE),
        results=evidence.by_unit(measurements),
        checks=list(series),
        plots={check: drawn for check, values in varied.items() if (drawn := plot(values))},
    )


@views.get("/lineage")
def lineage() -> str:
    lake, ref = site().lake, request.args.get("ref")
    if ref is None:
        return render("graph.html", diagram=diagrams.of_tables(lake.graph(), lake.status()))
    found = lake.lineage(ref, limit=_NEAREST)
    roots = [unit for unit in found.units if unit.id in found.roots]
    return render("lineage.html", lineage=found, roots=roots, diagram=diagrams.of_units(found))


@views.get("/drill")
def drills() -> str:
    feeds = site().lake.status().feeds
    return render("drills.html", attempts={each.name: site().drills.latest(each.name) for each in feeds})


@views.get("/drill/<name>")
def drill(name: str) -> str:
    return render("drill.html", feed=_feed(name).name, attempt=site().drills.latest(name))


@views.post("/drill/<name>")
def start_drill(name: str) -> Response:
    site().drills.start(site().lake, _feed(name).name)
    return redirect(url_for(".drill", name=name), 303)


@views.get("/log")
def log() -> str:
    offset = (page_number() - 1) * _PAGE
    entries = site().lake.log(limit=_PAGE + 1, offset=offset)
    return render(
        "log.html", entries=entries[:_PAGE], paging=Paging(page_number(), _PAGE, offset + len(entries))
    )


def _feed(name: str) -> FeedReport:
    found = next((each for each in site().lake.status().feeds if each.name == name), None)
    return found or abort(404, f"There is no feed `{name}`.")
