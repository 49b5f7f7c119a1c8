"""What a feed's table should hold, worked out row by row. The oracle shares no code with Lakegate."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

UNREADABLE = "?"
MONTHS = ("2020-01", "2020-02", "2020-03", "2020-04")
SENDERS = ("north", "south")


class Row(NamedTuple):
    id: int | str
    month: str
    amount: int | str
    note: str | None = None
    changed: datetime = datetime(2020, 6, 1)
    op: str = "U"
    sender: str = ""
    """It is not sent, but derived from the file's folder."""

    def __repr__(self):
        defaults = self._field_defaults
        named = (f"{name}={value!r}" for name in defaults if (value := getattr(self, name)) != defaults[name])
        return f"Row({', '.join([*map(repr, self[:3]), *named])})"


@dataclass(frozen=True)
class Contract:
    mode: str
    key: tuple[str, ...] = ()
    versioned: bool = False
    track: tuple[str, ...] = ()
    snapshot: bool = False
    deletes: bool = False
    """Whether a row with the `op` D deletes its key."""
    dated: bool = False
    partitioned: bool = False
    monthly: bool = False
    has_senders: bool = False
    waits_for_all: bool = False
    references: bool = False
    """Whether each `note` must be among those of the feed `items`."""
    most: int = 9
    """The largest amount that is not quarantined."""

    @property
    def is_folded(self):
        return self.mode in ("merge", "scd2")

    @property
    def takes_rows_at_once(self):
        """Whether rows displace those of other months, and so cannot wait for another sender."""
        return self.is_folded and (self.snapshot or "month" not in self.key)

    def key_of(self, row):
        return tuple(getattr(row, column) for column in self.key)

    def is_deletion(self, row):
        return self.deletes and row.op == "D"

    def is_valid(self, row):
        if self.is_deletion(row):
            return row.id != UNREADABLE
        return UNREADABLE not in row and row.amount <= self.most

    def accepted(self, rows):
        valid = [row for row in rows if self.is_valid(row)]
        if not self.key:
            return valid
        if self.versioned and not self.is_folded:
            return list(
                {self.key_of(row): row for row in sorted(valid, key=lambda row: row.changed)}.values()
            )
        return list(dict.fromkeys(valid))

    def has_conflict(self, rows):
        """Whether two different rows claim one key, and no version settles it."""
        distinct = {row for row in rows if self.is_valid(row)}
        if self.versioned and not self.is_folded:  # Older versions are set aside, whatever they say.
            latest = {self.key_of(row): row.changed for row in self.accepted(rows)}
            distinct = {row for row in distinct if row.changed == latest[self.key_of(row)]}
        claims = {(self.key_of(row), self.versioned and row.changed) for row in distinct}
        return bool(self.key) and len(claims) < len(distinct)


def feed_table(contract, deliveries):
    """Each row of the table, paired with the delivery that it came from. `deliveries` are in order."""
    if contract.mode == "append":
        return [(row, delivery) for delivery in deliveries for row in contract.accepted(delivery.rows)]
    return {"replace": _replaced, "merge": _merged, "scd2": _history}[contract.mode](contract, deliveries)


def _replaced(contract, deliveries):
    table = []
    for delivery in deliveries:
        rows = contract.accepted(delivery.rows)
        months = {row.month for row in rows}
        table = [
            (row, source)
            for row, source in table
            if source.sender != delivery.sender or (contract.partitioned and row.month not in months)
        ]
        table += [(row, delivery) for row in rows]
    return table


def _merged(contract, deliveries):
    standing = []
    for delivery in deliveries:
        if contract.snapshot:
            present = set(map(contract.key_of, delivery.rows))
            standing = [
                (row, source)
                for row, source in standing
                if source.sender != delivery.sender or contract.key_of(row) in present
            ]
        standing += [(row, delivery) for row in contract.accepted(delivery.rows)]
    if contract.versioned:
        standing.sort(key=lambda entry: entry[0].changed)
    latest = {contract.key_of(row): (row, source) for row, source in standing}
    return [(row, source) for row, source in latest.values() if not contract.is_deletion(row)]


def _history(contract, deliveries):
    table, timelines, deleted, returned, keys_of_sender = [], defaultdict(dict), set(), {}, {}
    for delivery in deliveries:
        if contract.snapshot:
            keys_of_sender[delivery.sender] = set(map(contract.key_of, delivery.rows))
            present = set().union(*keys_of_sender.values())
            for key in timelines.keys() - present:
                table += _versions(contract, timelines.pop(key), delivery.time)
                deleted.add(key)
            for key in present - timelines.keys():
                timelines[key] = {}
                returned[key] = delivery.time if key in deleted else datetime.min
        for row in contract.accepted(delivery.rows):
            key = contract.key_of(row)
            start = max(row.changed if contract.versioned else delivery.time, returned.get(key, datetime.min))
            rival = timelines[key].get(start)
            if not (rival and contract.versioned and rival[0].changed > row.changed):
                timelines[key][start] = (row, delivery)
    return table + [
        version for timeline in timelines.values() for version in _versions(contract, timeline, None)
    ]


def _versions(contract, timeline, end):
    """One key's versions until `end`, from what was said of it at each time."""

    def tracked(row):
        return contract.is_deletion(row), [getattr(row, name) for name in contract.track or Row._fields]

    starts, versions = [], []
    for time, (row, source) in sorted(timeline.items()):
        if end and time >= end:
            break
        if versions and tracked(row) == tracked(versions[-1][0]):
            versions[-1] = (row, source)
        else:
            starts.append(time)
            versions.append((row, source))
    spans = zip(versions, starts, [*starts[1:], end], strict=False)
    return [
        (Version(*row, start, stop), source)
        for (row, source), start, stop in spans
        if not contract.is_deletion(row)
    ]


Version = NamedTuple(
    "Version", [*Row.__annotations__.items(), ("valid_from", datetime), ("valid_to", datetime | None)]
)
