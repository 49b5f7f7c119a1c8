"""Who is expected to send, and by when."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from lakegate.catalog import LakeState, arrivals, track_record
from lakegate.catalog.track_record import BatchRecord, SenderRecord
from lakegate.project import Feed, Project, feed_table
from lakegate.units import utc_now

_CENTURY = timedelta(days=36_525)  # As good as never, and no date overflows.


class Expectation(NamedTuple):
    is_active: bool
    last_arrival: datetime | None
    due: datetime | None

    @property
    def is_late(self) -> bool:
        return self.due is not None and self.due < utc_now()


def expectations(
    project: Project, state: LakeState, name: str, sent: Mapping[str, SenderRecord] | None = None
) -> dict[str, Expectation]:
    """Return what is expected of each sender that is declared or has sent; without senders, of "" alone."""
    feed, first_seen = project.feeds[name], state.table_state(feed_table(name)).since

    def expect(sender: str, is_active: bool, last: datetime | None) -> Expectation:
        since, every = last or first_seen, feed.for_sender(sender).expect_every
        due = since + min(every, _CENTURY) if is_active and since and every is not None else None
        return Expectation(is_active, last, due)

    if not feed.has_senders:
        return {"": expect("", True, arrivals.last_arrival(state, name))}
    sent = track_record.senders(state, name) if sent is None else sent
    return {
        sender: expect(sender, _is_active(feed, sender, record), record.last_arrival if record else None)
        for sender in sorted({*feed.senders, *sent} - {""})
        for record in [sent.get(sender)]
    }


def _is_active(feed: Feed, sender: str, record: SenderRecord | None) -> bool:
    """A stray folder is not awaited for ever: it is undeclared, or all that it sent has been rejected."""
    if feed.senders:
        return sender in feed.senders and feed.senders[sender].active
    return bool(record and record.has_unrejected)


def was_on_time(feed: Feed, batch: BatchRecord) -> bool | None:
    """Whether a batch came before its sender turned late; None if that cannot be told, or is not asked."""
    every = feed.for_sender(batch.sender).expect_every
    if every is None or batch.previous_arrival is None:
        return None
    is_on_time = batch.arrived <= batch.previous_arrival + every
    # A prompt correction is not the delivery that was due, so it earns nothing.
    return None if is_on_time and batch.is_resend else is_on_time
