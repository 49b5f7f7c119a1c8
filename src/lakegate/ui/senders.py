"""A feed's grid of senders by period, and each sender's scorecard."""

from flask import Blueprint, abort, request

from lakegate import SenderReport, UsageError
from lakegate.lake.spans import span_of
from lakegate.lake.urgency import by_urgency, is_urgent
from lakegate.ui.paging import Paging
from lakegate.ui.site import page_number, render, review

views = Blueprint("senders", __name__)

_SENDERS_PER_PAGE = 50
_DELIVERIES_PER_PAGE = 20


@views.get("/feeds/<name>/senders")
def grid(name: str) -> str:
    lake = review()
    if not lake.project.feed(name).has_senders:
        abort(404, f"The feed {name} has no senders.")
    senders = by_urgency(lake.grid(name, **asked_span()))
    paging = Paging.within(page_number(), _SENDERS_PER_PAGE, len(senders))
    return render(
        "senders.html",
        feed=name,
        senders=lake.with_scorecards(senders[paging.offset : paging.end]),
        urgent=sum(map(is_urgent, senders)),
        paging=paging,
        span=asked_span(),
    )


@views.get("/sender")
def sender() -> str:
    lake = review()
    if not isinstance(lake.target(ref := request.args["ref"]), tuple):
        abort(404, "That is not a sender. Name one as FEED/SENDER.")
    shown = lake.show(ref, **asked_span())  # type: ignore[arg-type]
    assert isinstance(shown, SenderReport)
    offset = (page_number() - 1) * _DELIVERIES_PER_PAGE
    deliveries = lake.sent_by(shown.feed, shown.name, _DELIVERIES_PER_PAGE + 1, offset)[::-1]
    return render(
        "sender.html",
        sender=shown,
        deliveries=deliveries[:_DELIVERIES_PER_PAGE],
        paging=Paging(page_number(), _DELIVERIES_PER_PAGE, offset + len(deliveries)),
        span=asked_span(),
    )


def asked_span() -> dict[str, str | None]:
    """Return `since` and `until` as the address gives them."""
    bounds = {name: request.args.get(name, "").strip() or None for name in ("since", "until")}
    try:
        span_of(**bounds)
    except UsageError as error:
        abort(400, f"{error} Go back and correct it.")
    return bounds
