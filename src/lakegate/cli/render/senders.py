"""A feed's senders: who is late or missing, the grid of periods, and the scorecards."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, time, timedelta
from typing import TYPE_CHECKING

from lakegate.cli.app import call
from lakegate.cli.output import say, say_table, when
from lakegate.cli.render.layout import INDENT, MOST_LINES, headline, span
from lakegate.errors import counted
from lakegate.lake.display import abridged, full_name
from lakegate.lake.urgency import URGENT, by_urgency, is_urgent

if TYPE_CHECKING:
    from lakegate import Scorecard, SenderReport

_WIDTH = 100
_WIDEST_NAME = 32
_MOST_IN_STATUS = 20
_MOST_PARTIAL_LINES = 3
_MOST_REASONS = 3
_CELLS = {
    "published": "ok",
    "held": "HELD",
    "waiting": "WAIT",
    "late": "LATE",
    "never sent": "-",
    "not due": ".",
}


def render_late(senders: Sequence["SenderReport"]) -> None:
    late = sorted((sender for sender in senders if sender.is_late), key=lambda sender: when(sender.due))
    for sender in late[:MOST_LINES]:
        first = "a" if sender.last_arrival else "its first"
        contact = f"; contact {sender.publisher}" if sender.publisher else ""
        headline("late", full_name(sender), f"{first} delivery was due by {when(sender.due)}{contact}")
    if rest := late[MOST_LINES:]:
        headline("late", counted(len(rest), "more sender"), abridged(sender.name for sender in rest))


def render_partial(senders: Sequence["SenderReport"]) -> None:
    """Print who is held or missing from the latest partitions that were published without someone."""
    absent: dict[str, list[str]] = {}
    for sender in by_urgency(senders):
        for period in sender.absent_from:
            cell = sender.periods[period]
            absent.setdefault(period, []).append(f"{sender.name} ({cell})")
    alike: dict[tuple[str, ...], list[str]] = {}
    for period in sorted(absent):
        alike.setdefault(tuple(absent[period]), []).append(period)
    groups = sorted(alike.items(), key=lambda group: group[1][-1])
    for names, periods in groups[-_MOST_PARTIAL_LINES:]:
        headline("partial", f"{senders[0].feed} {span(periods)}", f"published without {abridged(names, 4)}")


def render_summary(senders: Sequence["SenderReport"]) -> None:
    """Print the grid with the main figures beside it, for the senders that most need attention."""
    ordered = by_urgency(senders)
    shown, rest = ordered[:_MOST_IN_STATUS], ordered[_MOST_IN_STATUS:]
    figures = {
        "on time": [_on_time(sender.scorecard) for sender in shown],
        "held": [f"{sender.scorecard.held:,}" for sender in shown],
        "quarantined": [_share(sender.scorecard.quarantined_share) for sender in shown],
    }
    say()
    say(
        (senders[0].feed, "bold"),
        f": {counted(len(senders), 'sender')}; figures {_span(senders[0].scorecard)}",
    )
    _render_grid(shown, figures)
    if rest:
        urgent = sum(map(is_urgent, rest))
        say(f"And {len(rest):,} more, of which {urgent or 'none'} held, waiting or late.")
    say(("Every sender and figure: ", "dim"), (call.spell("show", senders[0].feed), "cyan"))


def render_senders(senders: Sequence["SenderReport"]) -> None:
    """Print the whole grid, and every sender's scorecard."""
    ordered = by_urgency(senders)
    render_late(ordered)
    render_partial(ordered)
    say()
    _render_grid(ordered, {})
    say()
    say(("Scorecard", "bold"), f", {_span(senders[0].scorecard)}")
    rows = [
        (
            *(sender.name, f"{card.deliveries:,}", _on_time(card), f"{card.late:,}", f"{card.held:,}"),
            *(f"{card.recalled:,}", f"{card.rows_received:,}", _share(card.quarantined_share)),
        )
        for sender in ordered
        for card in [sender.scorecard]
    ]
    header = ["sender", "deliveries", "on time", "late", "held", "recalled", "    records", "quarantined"]
    aligned = [(name, *map(str.rjust, figures, map(len, header[1:]))) for name, *figures in rows]
    say_table(header, aligned, widest=_WIDEST_NAME)
    reasons = [
        (sender.name, verb, _commonest(counts))
        for sender in ordered
        for verb, counts in _reasons(sender.scorecard)
    ]
    if reasons:
        say()
        say_table(["sender", "", "commonest reasons"], reasons, widest=_WIDTH)
    say()
    say(("One sender alone: ", "dim"), (call.spell("show", full_name(ordered[0])), "cyan"))


def render_sender(sender: "SenderReport") -> None:
    card = sender.scorecard
    headline("sender", full_name(sender), "" if sender.is_active else "inactive: nothing is expected of it")
    due = f"; the next {'was' if sender.is_late else 'is'} due by {when(sender.due)}" if sender.due else ""
    for name, value in (("publisher", sender.publisher), ("last sent", when(sender.last_arrival) + due)):
        if value:
            say((f"{name:<{INDENT}}", "dim"), value)
    if sender.periods:
        say()
        _render_grid([sender], {})
    say()
    say(("Scorecard", "bold"), f", {_span(card)}")
    timed = f"{_on_time(card)} ({card.on_time:,} of {card.on_time + card.late:,} timed)"
    quarantined = f"{card.rows_quarantined:,} of {counted(card.rows_received, 'record')}"
    rows = [
        ("deliveries", f"{card.deliveries:,}"),
        ("on time", "unknown" if card.on_time_share is None else timed),
        ("held", f"{card.held:,}"),
        *(("", f"{count:,} by {reason}") for reason, count in card.hold_reasons.items()),
        ("recalled", f"{card.recalled:,}"),
        ("quarantined", f"{_share(card.quarantined_share)} ({quarantined})" if card.rows_received else "0"),
        *(("", f"{count:,} by {reason}") for reason, count in card.quarantine_reasons.items()),
    ]
    say_table([], rows, widest=_WIDTH)


def _render_grid(senders: Sequence["SenderReport"], figures: Mapping[str, Sequence[str]]) -> None:
    """Print as many of the latest periods as fit, and then the columns of `figures`."""
    periods = list(senders[0].periods)
    labels = _labels(periods)
    names = [sender.name for sender in senders]
    # A sender can be late for a period that nobody has sent yet.
    is_overdue = [
        sender.is_late and not sender.scorecard.until and "late" not in sender.periods.values()
        for sender in senders
    ]
    trailing = [["next", *("LATE" if flag else "" for flag in is_overdue)]] if any(is_overdue) else []
    trailing += [[title, *(value.rjust(len(title)) for value in values)] for title, values in figures.items()]
    room = _WIDTH - sum(map(_width, [["sender", *names], *trailing]))
    columns: list[list[str]] = []
    for period in reversed(periods):
        cells = (_CELLS.get(sender.periods[period], sender.periods[period]) for sender in senders)
        column = [labels[period], *cells]
        if (room := room - _width(column)) < 0:
            break
        columns.insert(0, column)
    header, *rows = zip(["sender", *names], *columns, *trailing, strict=True)
    say_table(header, rows, widest=_WIDEST_NAME)
    used = {cell for column in columns for cell in column[1:]}
    if key := [f"{cell} = {state}" for state, cell in _CELLS.items() if cell in used and state not in URGENT]:
        say((f"({', '.join(key)})", "dim"))


def _width(column: Sequence[str]) -> int:
    return min(max(map(len, column)), _WIDEST_NAME) + 2


def _labels(periods: Sequence[str]) -> dict[str, str]:
    """Days and times go without their years and seconds, if they can still be told apart."""
    short = {period: period[5:16] if len(period) >= len("2026-07-31") else period for period in periods}
    return short if len(set(short.values())) == len(short) else {period: period for period in periods}


def _span(card: "Scorecard") -> str:
    start = f"from {_day(card.since, 0)}" if card.since else "from the first delivery"
    return start + (f" to {_day(card.until, 1)}" if card.until else "")


def _day(moment: datetime, days_back: int) -> str:
    """A span that ends at midnight is said to end on the day before, which it includes."""
    utc = moment.astimezone(UTC)
    return str(utc.date() - timedelta(days_back)) if utc.time() == time() else when(utc)


def _on_time(card: "Scorecard") -> str:
    return _share(card.on_time_share)


def _share(share: float | None) -> str:
    from lakegate.units.wording import percent

    return "n/a" if share is None else percent(share)


def _reasons(card: "Scorecard") -> list[tuple[str, Mapping[str, int]]]:
    both = (("held", card.hold_reasons), ("quarantined", card.quarantine_reasons))
    return [(verb, counts) for verb, counts in both if counts]


def _commonest(counts: Mapping[str, int]) -> str:
    return abridged((f"{reason} ({count:,})" for reason, count in counts.items()), _MOST_REASONS)
