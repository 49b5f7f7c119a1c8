"""The periods of a feed's grid, and what each sender has sent for them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import log

from lakegate.catalog import LakeState, track_record
from lakegate.catalog.track_record import Span
from lakegate.project import Feed, feed_table
from lakegate.units import Batch, State, utc_now

_YEAR, _MONTH, _DAY = r"(19|20)\d\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_SPELLINGS = {
    "%Y-%m-%d": r"\d{4}-\d\d-\d\d([ T].*)?",
    "%Y/%m/%d": f"{_YEAR}/{_MONTH}/{_DAY}",
    "%Y%m%d": _YEAR + _MONTH + _DAY,
    "%Y-%m": f"{_YEAR}-{_MONTH}",
    "%Y/%m": f"{_YEAR}/{_MONTH}",
    "%Y%m": _YEAR + _MONTH,
    "%G-W%V": _YEAR + r"-W\d\d",
    "%GW%V": _YEAR + r"W\d\d",
}
"""How a partition that is a time may be spelled, and what such a name looks like. All sort as text."""
_HOURS_IN = {"day": 24, "week": 7 * 24, "month": 30 * 24}
_LENGTHS_IN_HOURS = (1, 2, 3, 4, 6, 8, 12, *_HOURS_IN.values())


@dataclass
class Sent:
    """What senders have sent, by period."""

    periods: list[str] = field(default_factory=list)
    """Oldest first."""
    states: dict[tuple[str, str], set[State]] = field(default_factory=dict)
    """By sender and period."""
    first_arrivals: dict[str, datetime] = field(default_factory=dict)
    """By sender: the earliest arrival among its batches for these periods."""
    are_partitions: bool = False

    def add(self, sender: str, period: str, state: State, arrived: datetime) -> None:
        self.states.setdefault((sender, period), set()).add(state)
        self.first_arrivals[sender] = min(arrived, self.first_arrivals.get(sender, arrived))


def sent_by_period(
    state: LakeState, name: str, feed: Feed, senders: Collection[str], span: Span, most: int | None
) -> Sent:
    """Return the last `most` periods for which these senders sent anything within a span."""
    by_partition = _by_partition(state, name, feed, senders, span, most) if feed.partition_by else None
    return by_partition or _by_time(state, name, feed, senders, span, most)


def _by_partition(
    state: LakeState, name: str, feed: Feed, senders: Collection[str], span: Span, most: int | None
) -> Sent | None:
    """Return None unless the partitions are times."""
    table = feed_table(name)
    # Only published rows are sure to be on record as units. The other batches are few, and are loaded.
    others = state.batches_by_id(track_record.without_published_rows(state, name, senders, span))
    published = track_record.published_partitions(state, name, senders, span)
    named = {partition for batch in others for partition in batch.gate_result.named}
    if not (spelling := _spelling_of(published or named)):
        return None
    partitions = published | {name for name in named if re.fullmatch(_SPELLINGS[spelling], name)}
    first, last = min(partitions), max(partitions)
    partitions |= {hole for hole in state.table_state(table).holes if first < hole < last}
    placed = {batch.id: _partitions_of(feed, batch, spelling, last) for batch in others}
    sent = Sent(_last(partitions.union(*placed.values()) - (named - partitions), most), are_partitions=True)
    shown = set(sent.periods)
    for (sender, partition), arrived in track_record.publishers_of(state, table, shown).items():
        sent.add(sender, partition, "published", arrived)
    for batch in others:
        for partition in shown.intersection(placed[batch.id]):
            sent.add(batch.sender, partition, batch.state, batch.position)
    return sent


def _spelling_of(partitions: Collection[str]) -> str | None:
    fitting = (
        spelling
        for spelling, pattern in _SPELLINGS.items()
        if all(re.fullmatch(pattern, name) for name in partitions)
    )
    return next(fitting, None) if partitions else None


def _partitions_of(feed: Feed, batch: Batch, spelling: str, latest: str) -> tuple[str, ...]:
    """A file that names none, as when it cannot be read, goes by its `as_of`, or is taken for the latest."""
    if batch.gate_result.named:
        return batch.gate_result.named
    if feed.as_of and batch.as_of not in (batch.arrived, batch.position):
        return (batch.as_of.strftime(spelling),)
    return (latest,) if batch.is_pending else ()


def _by_time(
    state: LakeState, name: str, feed: Feed, senders: Collection[str], span: Span, most: int | None
) -> Sent:
    every = _usual_interval(feed)
    hours = min(_LENGTHS_IN_HOURS, key=lambda length: abs(log(length / _hours(every))))
    arrivals = track_record.arrivals(state, name, senders, span)
    period_of = {as_of: _period(as_of, hours) for _, _, as_of, _ in arrivals}
    # Where periods go by arrival, the present one shows who has yet to send.
    present = [_period(utc_now(), hours)] if every is not None and not (feed.as_of or span.until) else []
    sent = Sent(_last({*period_of.values(), *present}, most))
    shown = set(sent.periods)
    for sender, verdict, as_of, arrived in arrivals:
        if period_of[as_of] in shown:
            sent.add(sender, period_of[as_of], verdict, arrived)
    return sent


def _usual_interval(feed: Feed) -> timedelta | None:
    own = [sender.expect_every for sender in feed.senders.values() if sender.expect_every is not None]
    return min(own, default=None) if feed.expect_every is None else feed.expect_every


def _hours(every: timedelta | None) -> float:
    return _HOURS_IN["day"] if every is None else max(every / timedelta(hours=1), 1)


def _period(moment: datetime, hours: int) -> str:
    if hours < _HOURS_IN["day"]:
        return f"{moment:%Y-%m-%d} {moment.hour - moment.hour % hours:02}:00"
    spellings = {_HOURS_IN["week"]: "%G-W%V", _HOURS_IN["month"]: "%Y-%m"}
    return moment.strftime(spellings.get(hours, "%Y-%m-%d"))


def _last(periods: Collection[str], most: int | None) -> list[str]:
    return sorted(periods)[-most if most else None :]
