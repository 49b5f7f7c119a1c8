"""The pages that show what was built from what."""

from flask import Blueprint, request

from lakegate.ui import diagrams
from lakegate.ui.evidence import MOST_HISTORY
from lakegate.ui.paging import Paging
from lakegate.ui.site import page_number, render, review

views = Blueprint("lineage", __name__)

_DRAWN_UNITS = 8
"""Of each table."""
_UNITS_PER_PAGE = 50


@views.get("/lineage")
def diagram() -> str:
    lake, ref = review(), request.args.get("ref")
    if ref is None:
        return render("graph.html", diagram=diagrams.of_tables(lake.graph(), lake.outline()))
    traced = lake.lineage(ref, limit=_DRAWN_UNITS)
    roots = [unit for unit in traced.units if unit.id in traced.roots]
    history = () if roots[1:] else lake.history(roots[0].id, MOST_HISTORY)
    return render(
        "lineage.html", lineage=traced, roots=roots, history=history, diagram=diagrams.of_units(traced)
    )


@views.get("/lineage/units")
def neighbours() -> str:
    """List all that is one step from a unit, which a diagram may have no room for."""
    lake, is_up = review(), request.args.get("direction") != "down"
    offset = (page_number() - 1) * _UNITS_PER_PAGE
    units = lake.neighbours(request.args["ref"], is_up, _UNITS_PER_PAGE + 1, offset)
    return render(
        "neighbours.html",
        unit=lake.unit(request.args["ref"]),
        is_up=is_up,
        units=units[:_UNITS_PER_PAGE],
        delivery_names=lake.delivery_names(units),
        paging=Paging(page_number(), _UNITS_PER_PAGE, offset + len(units)),
    )
