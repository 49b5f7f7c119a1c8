"""The pages. Each asks the lake for a bounded amount, so that none slows down as the lake grows."""

from typing import cast, get_args
from uuid import UUID

from flask import Blueprint, abort, redirect, request, url_for
from werkzeug import Response

from lakegate import DeliveryReport, FeedReport, SenderReport, TableReport
from lakegate.ui import diagrams, evidence
from lakegate.ui.attention import Attention
from lakegate.ui.evidence import Paging
from lakegate.ui.plots import plot
from lakegate.ui.site import page_number, render, site
from lakegate.ui.staleness import last_change
from lakegate.units import State

views = Blueprint("pages", __name__)

_RECENT_DELIVERIES = 20
_PLOTTED_UNITS = 16
_ENTRIES_PER_PAGE = 20
_PREVIEW_ROWS = 8
_ROWS_PER_PAGE = 50
_LINEAGE_UNITS = 8


@views.get("/")
def home() -> str:
    lake = site().lake
    status = lake.status()
    strips = {feed.name: lake.deliveries(feed.name, limit=_RECENT_DELIVERIES) for feed in status.feeds}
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
    if isinstance(shown, SenderReport):
        return redirect(url_for(".feed", name=shown.feed), 303)
    return redirect(url_for(".lineage", ref=shown.id), 303)


@views.get("/feeds/<name>")
def feed(name: str) -> str:
    feed_report, state = _feed(name), request.args.get("state")
    if state is not None and state not in get_args(State):
        abort(404, f"No delivery can be `{state}`.")
    total = feed_report.deliveries.get(state, 0) if state else sum(feed_report.deliveries.values())
    paging = Paging.within(page_number(), _ENTRIES_PER_PAGE, total)
    listed = site().lake.deliveries(
        name, state=cast(State | None, state), limit=_ENTRIES_PER_PAGE, offset=paging.offset
    )
    return render("feed.html", feed=feed_report, state=state, deliveries=listed[::-1], paging=paging)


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
        holes=[hole for hole in status.holes if hole.ref == f"{shown.feed}/{shown.name}"],
    )


@views.get("/rows")
def rows() -> str:
    """Show the rows that fail a check, or with no check a delivery's quarantine."""
    lake, ref, check = site().lake, request.args["ref"], request.args.get("check")
    shown = lake.show(ref, limit=0)
    if check is not None:
        excerpt = evidence.excerpt(lake.failing_rows(ref, check), _ROWS_PER_PAGE, page_number())
    elif isinstance(shown, DeliveryReport):
        excerpt = evidence.quarantined(lake, shown, _ROWS_PER_PAGE, page_number())
    else:
        abort(404, "Only a delivery has quarantined records.")
    name = shown.name if isinstance(shown, DeliveryReport) else ref
    return render("rows.html", ref=ref, name=name, check=check, excerpt=excerpt)


@views.get("/tables/<name>")
def table(name: str) -> str:
    lake, page = site().lake, page_number()
    seen, shown = last_change(lake), lake.show(name, limit=_PREVIEW_ROWS, offset=(page - 1) * _PREVIEW_ROWS)
    if not isinstance(shown, TableReport):
        abort(404, "That is not a table's name.")
    measurements = lake.measurements(shown.name, limit=_PLOTTED_UNITS)
    series = evidence.by_check(measurements)
    varied = {
        check: values
        for check, values in series.items()
        if len({measurement.measured for measurement in values} - {None}) > 1
        # One line through several senders' deliveries would show jumps that no check saw.
        and len({measurement.sender for measurement in values}) == 1
    }
    return render(
        "table.html",
        table=shown,
        seen=seen,
        paging=Paging(page, _PREVIEW_ROWS, shown.unit_count),
        preview=evidence.preview(lake, shown, _PREVIEW_ROWS),
        results=evidence.by_unit(measurements),
        checks=list(series),
        plots={check: drawn for check, values in varied.items() if (drawn := plot(values))},
    )


@views.get("/lineage")
def lineage() -> str:
    lake, ref = site().lake, request.args.get("ref")
    if ref is None:
        return render("graph.html", diagram=diagrams.of_tables(lake.graph(), lake.status()))
    traced = lake.lineage(ref, limit=_LINEAGE_UNITS)
    roots = [unit for unit in traced.units if unit.id in traced.roots]
    return render("lineage.html", lineage=traced, roots=roots, diagram=diagrams.of_units(traced))


@views.get("/drill")
def drills() -> str:
    feeds = site().lake.status().feeds
    return render("drills.html", drill_runs={feed.name: site().drills.latest(feed.name) for feed in feeds})


@views.get("/drill/<name>")
def drill(name: str) -> str:
    return render("drill.html", feed=_feed(name).name, drill_run=site().drills.latest(name))


@views.post("/drill/<name>")
def start_drill(name: str) -> Response:
    site().drills.start(site().lake, _feed(name).name)
    return redirect(url_for(".drill", name=name), 303)


@views.get("/log")
def log() -> str:
    offset = (page_number() - 1) * _ENTRIES_PER_PAGE
    entries = site().lake.log(limit=_ENTRIES_PER_PAGE + 1, offset=offset)
    return render(
        "log.html",
        entries=entries[:_ENTRIES_PER_PAGE],
        paging=Paging(page_number(), _ENTRIES_PER_PAGE, offset + len(entries)),
    )


def _feed(name: str) -> FeedReport:
    feed_report = next((feed for feed in site().lake.status().feeds if feed.name == name), None)
    return feed_report or abort(404, f"There is no feed `{name}`.")
