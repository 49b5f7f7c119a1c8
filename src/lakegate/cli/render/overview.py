"""`status`."""

from typing import TYPE_CHECKING

from lakegate.cli.output import say, say_table, when
from lakegate.cli.render import senders, verdicts
from lakegate.cli.render.holes import render_holes
from lakegate.cli.render.layout import INDENT, advise, headline

if TYPE_CHECKING:
    from lakegate import SinkReport, Status


def render_status(status: "Status") -> None:
    verdicts.render_held(status.held)
    verdicts.render_refusals(status.refused)
    verdicts.render_frozen(status.frozen)
    verdicts.render_waiting(status.waiting, with_advice=True)
    render_holes(status.holes, status.held)
    verdicts.render_dirty(status.dirty)
    for table in status.dirty_tables:
        headline("dirty", table, "a recall or an erasure has changed its inputs: `run` rebuilds it")
    if status.has_unfinished_erasure:
        headline("waiting", "an erasure", "has not finished: `run` finishes it, or says why not")
    verdicts.render_faults(status.faults)
    for sink in status.behind:
        _render_behind(sink)
    for feed in status.feeds:
        senders.render_late(feed.senders)
        senders.render_partial(feed.senders)
        if feed.is_late and not feed.senders:
            contact = f"; contact {feed.publisher}" if feed.publisher else ""
            headline("late", feed.name, f"a delivery was due by {when(feed.due)}{contact}")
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
    with_senders = [feed for feed in status.feeds if feed.senders]
    for feed in with_senders:
        senders.render_summary(feed.senders)
    if with_senders:
        say()
    say((f"At commit {status.commit}." if status.commit else "Nothing is published yet.", "dim"))


def _render_behind(sink: "SinkReport") -> None:
    since = f" (since {when(sink.since)})" if sink.since else ""
    headline("behind", f"{sink.name} ({sink.ref})", f"{sink.lag}{since}")
    if sink.cause:
        say(" " * INDENT, sink.cause)
    advise("To catch up", "run")
    if sink.refused:
        advise("To give up", "reject", sink.ref, "--reason", "...")
