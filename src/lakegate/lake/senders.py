"""Each sender of a feed: whether it is late, its row of the grid, and its scorecard."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lakegate.catalog import LakeState, track_record
from lakegate.catalog.track_record import BatchRecord, SenderRecord, Span
from lakegate.errors import UsageError
from lakegate.lake.lateness import Expectation, expectations
from lakegate.lake.periods import Sent, sent_by_period
from lakegate.lake.refs import Slice, Target
from lakegate.lake.results import PeriodState, SenderReport
from lakegate.lake.scorecards import scorecard
from lakegate.lake.spans import with_default_start
from lakegate.project import Project, feed_table
from lakegate.units import Hole

_RECENT_PERIODS = 10
_MOST_URGENT_FIRST: tuple[PeriodState, ...] = ("held", "waiting", "published", "recalled", "rejected")


def sender_reports(
    project: Project, state: LakeState, name: str, span: Span | None = None
) -> tuple[SenderReport, ...]:
    """Return a feed's senders in order of name, if it has any."""
    return with_scorecards(project, state, grid(project, state, name, span))


def with_scorecards(
    project: Project, state: LakeState, senders: Sequence[SenderReport]
) -> tuple[SenderReport, ...]:
    """Fill in the scorecards of some of a grid's senders. This reads each of their deliveries in its span."""
    if not senders:
        return ()
    name, span = senders[0].feed, Span(senders[0].scorecard.since, senders[0].scorecard.until)
    by_sender: dict[str, list[BatchRecord]] = {sender.name: [] for sender in senders}
    for batch in track_record.batches(state, name, by_sender, span):
        by_sender[batch.sender].append(batch)
    return tuple(
        replace(sender, scorecard=scorecard(project.feeds[name], by_sender[sender.name], span))
        for sender in senders
    )


def grid(
    project: Project,
    state: LakeState,
    name: str,
    span: Span | None = None,
    *,
    only: str | None = None,
    is_whole: bool = False,
) -> tuple[SenderReport, ...]:
    """Return a feed's senders with empty scorecards. `is_whole` gives every period there is."""
    feed = project.feeds[name]
    if not feed.has_senders:
        return ()
    records = track_record.senders(state, name)
    span = Span() if is_whole else with_default_start(records.values(), span or Span())
    sent = sent_by_period(
        state, name, feed, records.keys() - {""}, span, None if is_whole else _RECENT_PERIODS
    )
    expected_of = expectations(project, state, name, records)
    strays = [
        sender for sender in expected_of if not (expected_of[sender].is_active or sender in feed.senders)
    ]
    unlisted = set(strays) - {batch.sender for batch in track_record.batches(state, name, strays, span)}
    holes = state.table_state(feed_table(name)).holes if sent.are_partitions else {}
    published = {
        period for (_, period), states in sent.states.items() if sent.are_partitions and "published" in states
    } - holes.keys()
    reports = []
    for sender, expected in expected_of.items():
        if sender != only if only else sender in unlisted:
            continue
        row = _row(sender, expected, records.get(sender), sent, holes, is_past=span.until is not None)
        absent = [
            period
            for period, cell in row.items()
            if period in published and "published" not in sent.states.get((sender, period), ())
            if cell != "not due" or _is_awaited(sender, expected, period, sent)
        ]
        reports.append(
            SenderReport(
                feed=name,
                name=sender,
                publisher=project.publisher_of(name, sender),
                is_active=expected.is_active,
                last_arrival=expected.last_arrival,
                due=expected.due,
                is_late=expected.is_late,
                periods=row,
                absent_from=tuple(absent),
                scorecard=scorecard(feed, [], span),
            )
        )
    return tuple(reports)


def sender_named(project: Project, state: LakeState, ref: object) -> tuple[str, str] | None:
    """Return the feed and the sender that a REF such as `sales/north` names. A delivery so named wins."""
    name, _, rest = str(ref).partition("/")
    feed, sender = project.feeds.get(name), rest.removesuffix("/")
    if not (feed and feed.has_senders and sender) or "/" in sender or state.batches(name, names=[rest]):
        return None
    return (name, sender) if sender in feed.senders or sender in track_record.senders(state, name) else None


def require_senders(project: Project, target: Target) -> None:
    """Raise UsageError unless the target is a feed with senders, which alone has scorecards."""
    feed = project.feed_of(target.dataset) if isinstance(target, Slice) and not target.partition else None
    if not (feed and project.feeds[feed].has_senders):
        raise UsageError(
            "`since` and `until` choose a scorecard's span. Name a feed that has senders, or FEED/SENDER."
        )


def _row(
    sender: str,
    expected: Expectation,
    record: SenderRecord | None,
    sent: Sent,
    holes: Mapping[str, Hole],
    is_past: bool,
) -> dict[str, PeriodState]:
    own = [period for period in sent.periods if (sender, period) in sent.states]
    is_newcomer = bool(own and record and record.first_arrival >= sent.first_arrivals[sender])

    def cell(period: str) -> PeriodState:
        if states := sent.states.get((sender, period)):
            return next(state for state in _MOST_URGENT_FIRST if state in states)
        if not expected.is_active:
            return "not due"
        if own and period < own[0] and is_newcomer:
            return "never sent" if period in holes and sender in holes[period].senders else "not due"
        is_next = period > own[-1] if own else bool(record) or period == sent.periods[-1]
        if is_next and expected.due and not is_past:
            return "late" if expected.is_late else "not due"
        return "never sent"

    return {period: cell(period) for period in sent.periods}


def _is_awaited(sender: str, expected: Expectation, period: str, sent: Sent) -> bool:
    """Whether an active sender has yet to reach a period, as opposed to having joined after it."""
    later = (other for other in sent.periods if other > period)
    return expected.is_active and not any((sender, other) in sent.states for other in later)
