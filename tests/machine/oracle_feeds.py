"""One feed in the oracle: its deliveries, the table and holes that they give, and its own checks."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from machine.oracle_tables import MONTHS, SENDERS, UNREADABLE, Contract, Row, feed_table

PENDING = ("held", "waiting")
KEY_CONFLICT = "key conflict"


@dataclass(eq=False)
class Delivery:
    number: int
    feed: str
    name: str
    """With its sender's folder."""
    sent: tuple[Row | None, ...]
    """An erased record leaves a blank line."""
    arrived: datetime
    place: tuple[datetime, int]
    state: str = "waiting"
    set_key: str = ""
    is_correction: bool = False
    is_written_off: bool = False
    is_judged: bool = False
    was_published: bool = False
    amended: dict[int, Row] = field(default_factory=dict)
    waived: set[str] = field(default_factory=set)

    @property
    def sender(self):
        return self.name.rpartition("/")[0]

    @property
    def time(self):
        return self.place[0]

    @property
    def lines(self):
        return {index: self.amended.get(index, row) for index, row in enumerate(self.sent) if row}

    @property
    def rows(self):
        return tuple(row._replace(sender=self.sender) for row in self.lines.values())

    @property
    def months(self):
        return {row.month for row in self.rows}

    @property
    def is_pending(self):
        return self.state in PENDING

    def __repr__(self):
        return f"#{self.number} {self.feed}/{self.name} ({self.state})"


class Hole(NamedTuple):
    cause: str
    is_firm: bool = True
    """A delivery that is only held never withdraws a partition that is already published."""
    senders: tuple[str, ...] = ()


@dataclass
class Feed:
    contract: Contract
    deliveries: list[Delivery] = field(default_factory=list)
    accepted_holes: set[str] = field(default_factory=set)
    complete: dict[str, list[Delivery]] = field(default_factory=dict)
    """The months that awaited nobody after the last step, each with the deliveries that had rows in it."""
    revision: int = 0
    """Counts the events that may give the same rows new units: replays, and any change to a fold."""

    def having(self, *states):
        chosen = (delivery for delivery in self.deliveries if delivery.state in states)
        return sorted(chosen, key=lambda delivery: (delivery.place, delivery.number))

    def later_than(self, delivery):
        return [other for other in self.having("published") if other.place > delivery.place]

    def table(self, with_awaited=False):
        """Each row, paired with its delivery."""
        withheld = () if with_awaited or self.contract.takes_rows_at_once else self.awaited()
        table = feed_table(self.contract, self.having("published"))
        return [(row, source) for row, source in table if row.month not in withheld]

    def awaited(self):
        """By month, the senders that have yet to publish it."""
        if not self.contract.waits_for_all:
            return {}
        sent = {(one.sender, month) for one in self.having("published") for month in self._months_of(one)}
        done = sent | {(delivery.sender, month) for delivery in self._given_up() for month in delivery.months}
        return {
            month: missing
            for month in {month for _, month in sent} - self.accepted_holes
            if (missing := tuple(sender for sender in self._expected(month) if (sender, month) not in done))
        }

    def _expected(self, month):
        """A published month awaits no sender whose rows in it an erasure or an edit has taken out."""
        if month not in self.complete:
            return SENDERS
        return sorted({one.sender for one in self.complete[month] if month in self._months_of(one)})

    def note_complete_months(self):
        months = {*self.complete, *(row.month for row, _ in self.table())} - self.awaited().keys()
        self.complete = {
            month: deliveries
            for month in months
            if (deliveries := [one for one in self.having("published") if month in self._months_of(one)])
        }

    def _months_of(self, delivery):
        return {row.month for row in self.contract.accepted(delivery.rows)}

    def holes(self):
        if not self.contract.partitioned:
            return {}
        present = {row.month for row, _ in self.table()}
        holes = {
            month: Hole("held", False) for delivery in self.having(*PENDING) for month in delivery.months
        }
        if self.contract.monthly and present:
            accepted = self.accepted_holes.union(*(delivery.months for delivery in self._given_up()))
            holes |= {
                month: Hole("held" if month in holes else "missing")
                for month in MONTHS
                if min(present) < month < max(present) and month not in accepted
            }
        corrected = {delivery.place for delivery in self.having("published")}
        for delivery in self.having("recalled"):
            if not delivery.is_written_off and delivery.place not in corrected:
                holes |= dict.fromkeys(delivery.months, Hole("recalled"))
        holes = {month: hole for month, hole in holes.items() if month not in present}
        return holes | {month: Hole("missing", senders=senders) for month, senders in self.awaited().items()}

    def _given_up(self):
        """The deliveries for which no correction will come."""
        unmended = {delivery.place for delivery in self.having("recalled") if not delivery.is_written_off}
        return [
            delivery for delivery in self.having("rejected", "recalled") if delivery.place not in unmended
        ]

    def row_failures(self, delivery):
        """The failures that the delivery's own rows show."""
        contract, rows = self.contract, delivery.rows
        valid = [row for row in rows if contract.is_valid(row)]
        rules = {
            "empty": contract.mode == "replace" and not valid and None not in delivery.sent,
            "mostly quarantined": len(valid) * 2 < len(rows),
            "negative": any(row.amount == -1 for row in valid),
            "unreadable key": contract.snapshot and any(UNREADABLE in contract.key_of(row) for row in rows),
            KEY_CONFLICT: contract.has_conflict(rows),
        }
        return {name for name, fails in rules.items() if fails}

    def failures(self, delivery, published, decided=()):
        """All but those against other tables. `decided` are the rejected, recalled and replaced ones."""
        others = [other for other in published if other is not delivery]
        rules = {
            "published_key": self.has_taken_key(delivery, others),
            "repeat": self._is_repeat(delivery, others if delivery.is_correction else [*others, *decided]),
            "resend": any(self._rewrites(delivery, other) for other in others),
        }
        return self.row_failures(delivery) | {name for name, fails in rules.items() if fails}

    def has_key_twice(self):
        keys = [self.contract.key_of(row) for row, _ in self.table(with_awaited=True)]
        return bool(self.contract.key) and self.contract.mode != "scd2" and len(set(keys)) < len(keys)

    def has_taken_key(self, delivery, others):
        contract = self.contract
        if contract.is_folded or not contract.key:
            return False
        taken = {
            contract.key_of(row)
            for row, source in feed_table(contract, others)
            if (
                source.place != delivery.place if contract.mode == "append" else row.sender != delivery.sender
            )
        }
        return any(contract.key_of(row) in taken for row in contract.accepted(delivery.rows))

    def _is_repeat(self, delivery, others):
        twins = (other for other in others if (other.sent, other.sender) == (delivery.sent, delivery.sender))
        is_twin = any(other.name != delivery.name for other in twins)
        return self.contract.mode == "append" and bool(delivery.rows) and is_twin

    def _rewrites(self, delivery, other):
        if (
            self.contract.mode != "append"
            or self.contract.dated
            or delivery.is_correction
            or delivery.set_key
        ):
            return False
        only_extends = delivery.sent[: len(other.sent)] == other.sent and not other.amended
        return other.place == delivery.place and not only_extends
