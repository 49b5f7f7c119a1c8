"""The pages. Each asks the lake for a bounded amount, so that none slows down as the lake grows."""

from typing import cast, get_args
from uuid import UUID

from flask import Blueprint, abort, redirect, request, url_for
from werkzeug import Response

from lakegate import DeliveryReport
from lakegate.lake.display import full_name
from lakegate.lake.refs import Slice
from lakegate.ui import diagrams, evidence
from lakegate.ui.attention import Attention
from lakegate.ui.choices import Choices
from lakegate.ui.evidence import MOST_HISTORY
from lakegate.ui.paging import Paging
from lakegate.ui.site import page_number, render, review, site
from lakegate.units import MAIN, Batch, State

views = Blueprint("pages", __name__)

_RECENT_DELIVERIES = 20
_PLOTTED_UNITS = 16
_ENTRIES_PER_PAGE = 20
_PREVIEW_ROWS = 8
_UNITS_PER_PAGE = 8
_HOLES_PER_PAGE = 10
_ROWS_PER_PAGE = 50


@views.get("/")
def home() -> str:
    lake = review()
    status = lake.outline()
    return render(
        "home.html",
        status=status,
        attention=Attention.of(status),
        with_senders=[name for name, feed in lake.project.feeds.items() if feed.has_senders],
        late_senders={feed.name: lake.late_senders(feed.name) for feed in status.feeds if feed.is_late},
        strips={feed.name: lake.deliveries(feed.name, limit=_RECENT_DELIVERIES) for feed in status.feeds},
        tables=diagrams.table_states(lake.graph(), status),
        exports=lake.exports() if lake.branch == MAIN else [],
    )


@views.get("/find")
def find() -> Response:
    """Go to the page of whatever a REF names."""
    target = review().target(ref := request.args["ref"])
    if isinstance(target, Batch):
        return redirect(url_for(".delivery", id=target.id), 303)
    if isinstance(target, Slice):
        return redirect(url_for(".table", name=target.dataset), 303)
    if isinstance(target, tuple):
        return redirect(url_for("senders.sender", ref=ref), 303)
    return redirect(url_for("lineage.diagram", ref=target.id), 303)


@views.get("/feeds/<name>")
def feed(name: str) -> str:
    lake, state = review(), request.args.get("state")
    shown = lake.feed(name)
    if state is not None and state not in get_args(State):
        abort(404, f"No delivery can be `{state}`.")
    total = shown.deliveries.get(state, 0) if state else sum(shown.deliveries.values())
    paging = Paging.within(page_number(), _ENTRIES_PER_PAGE, total)
    listed = lake.deliveries(
        name, state=cast(State | None, state), limit=_ENTRIES_PER_PAGE, offset=paging.offset
    )
    return render(
        "feed.html",
        feed=shown,
        has_senders=lake.project.feeds[name].has_senders,
        state=state,
        deliveries=listed[::-1],
        paging=paging,
    )


@views.get("/deliveries/<uuid:id>")
def delivery(id: UUID) -> str:
    lake = review()
    seen, shown = lake.seen(), lake.show(id)
    if not isinstance(shown, DeliveryReport):
        abort(404, "That is not a delivery's id.")
    status, cause = lake.outline(), "recalled" if shown.state == "recalled" else "held"
    pending, feeds = (*status.held, *status.waiting), lake.project.feeds
    holes = [hole for hole in status.holes if (hole.ref, hole.cause) == (full_name(shown), cause)]
    history = lake.history(id, MOST_HISTORY)
    return render(
        "delivery.html",
        delivery=shown,
        seen=seen,
        failures=evidence.delivery_failures(lake, shown),
        shift=Attention.of(status).shift_with(shown),
        choices=Choices(shown, holes, history, lake.is_name_taken(shown.feed, shown.name)),
        refused=status.refused,
        resend=next((other for other in pending if other.id == shown.resent_as), None),
        earlier=[other for other in pending if other.resent_as == id],
        has_senders=shown.feed in feeds and feeds[shown.feed].has_senders,
        members=lake.set_members(id),
        history=history,
    )


@views.get("/rows")
def rows() -> str:
    """Show the rows that fail a check, or with no check a delivery's quarantine."""
    lake, ref, check = review(), request.args["ref"], request.args.get("check")
    target = lake.target(ref)
    if check is not None:
        excerpt = evidence.excerpt(lake.failing_rows(ref, check), _ROWS_PER_PAGE, page_number())
    elif isinstance(target, Batch) and isinstance(shown := lake.show(target.id), DeliveryReport):
        excerpt = evidence.quarantined(lake, shown, _ROWS_PER_PAGE, page_number())
    else:
        abort(404, "Only a delivery has quarantined records.")
    name = target.name if isinstance(target, Batch) else ref
    return render("rows.html", ref=ref, name=name, check=check, excerpt=excerpt)


@views.get("/tables/<name>")
def table(name: str) -> str:
    lake, page = review(), page_number()
    seen, target = lake.seen(), lake.target(name)
    if not isinstance(target, Slice):
        abort(404, "That is not a table's name.")
    shown = lake.table(target.dataset, _UNITS_PER_PAGE, (page - 1) * _UNITS_PER_PAGE)
    measurements = lake.measurements(shown.name, limit=_PLOTTED_UNITS)
    series, status = evidence.by_check(measurements), lake.outline()
    # Only a current unit can be chosen, since a past one may be older than a mask.
    chosen = [unit for unit in shown.units if str(unit.id) == request.args.get("unit")]
    return render(
        "table.html",
        table=shown,
        seen=seen,
        paging=Paging(page, _UNITS_PER_PAGE, shown.unit_count),
        delivery_names=lake.delivery_names(shown.units),
        hole_paging=Paging.within(page_number("holes"), _HOLES_PER_PAGE, len(shown.holes)),
        waiting={full_name(one) for one in status.waiting},
        withdrawn_inputs=sorted(diagrams.withdrawn_inputs(lake.graph(), status).get(shown.name, ()))
        if status.holes
        else [],
        awaiting_all=[name for name, feed in lake.project.feeds.items() if feed.wait_for == "all"],
        preview=evidence.preview(lake, shown, chosen or shown.units, _PREVIEW_ROWS),
        results=evidence.by_unit(measurements),
        checks=list(series),
        plots=evidence.plots(series),
        history=lake.history(shown.name, MOST_HISTORY),
    )


@views.get("/drill")
def drills() -> str:
    return render(
        "drills.html", drill_runs={feed: site().drills.latest(feed) for feed in review().project.feeds}
    )


@views.get("/drill/<name>")
def drill(name: str) -> str:
    review().project.feed(name)
    return render("drill.html", feed=name, drill_run=site().drills.latest(name))


@views.post("/drill/<name>")
def start_drill(name: str) -> Response:
    review().project.feed(name)
    site().drills.start(site().lake, name)
    return redirect(url_for(".drill", name=name), 303)


@views.get("/log")
def log() -> str:
    offset = (page_number() - 1) * _ENTRIES_PER_PAGE
    entries = review().log(limit=_ENTRIES_PER_PAGE + 1, offset=offset)
    return render(
        "log.html",
        entries=entries[:_ENTRIES_PER_PAGE],
        paging=Paging(page_number(), _ENTRIES_PER_PAGE, offset + len(entries)),
    )
