"""`status`."""

from typing import TYPE_CHECKING

from lakegate.cli.output import say, say_table, when
from lakegate.cli.render import verdicts

if TYPE_CHECKING:
    from lakegate import Status


def render_status(status: "Status") -> None:
    verdicts.render_held(status.held)
    verdicts.render_refusals(status.refused)
    verdicts.render_waiting(status.waiting)
    verdicts.render_holes(status.holes)
    verdicts.render_dirty(status.dirty)
    for table in status.dirty_tables:
        verdicts.headline("dirty", table, "a recall has changed its inputs: `run` rebuilds it")
    for feed in status.feeds:
        if feed.is_late:
            contact = f"; contact {feed.publisher}" if feed.publisher else ""
            verdicts.headline("late", feed.name, f"a delivery was due by {when(feed.due)}{contact}")
    say("" if status.needs_decision else ("Nothing needs a decision.", "green"))
    rows = [
        (
            feed.name,
            ", ".join(f"{count:,} {state}" for state, count in feed.deliveries.items()) or "none",
            when(feed.last_arrival),
        )
        for feed in status.feeds
    ]
    if rows:
        say_table(["feed", "deliveries", "last arrival"], rows)
    say((f"At commit {status.commit}." if status.commit else "Nothing is published yet.", "dim"))
