"""What a feed's table should hold, worked out row by row. It shares no code with Lakegate."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

UNREADABLE = "?"


class Row(NamedTuple):
    id: int | str
    month: str
    amount: int | str
    note: str | None
    changed: datetime


@dataclass(frozen=True)
class Contract:
    mode: str
    key: tuple[str, ...] = ()
    versioned: bool = False
    track: tuple[str, ...] = ()
    snapshot: bool = False
    dated: bool = False
    partitioned: bool = False
    monthly: bool = False
    most: int = 9
    """The largest amount that is not quarantined."""

    def key_of(self, row):
        return tuple(getattr(row, column) for column in self.key)

    def is_valid(self, row):
        return UNREADABLE not in row and row.amount <= self.most

    def accepted(self, rows):
        valid = [row for row in rows if self.is_valid(row)]
        if not self.key:
            return valid
        if self.versioned and self.mode in ("append", "replace"):
            return list(
                {self.key_of(row): row for row in sorted(valid, key=lambda row: row.changed)}.values()
            )
        return list(dict.fromkeys(valid))

    def has_conflict(self, rows):
        """Whether two different rows claim one key, and no version settles it."""
        distinct = {row for row in rows if self.is_valid(row)}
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
        table = [(row, source) for row, source in table if contract.partitioned and row.month not in months]
        table += [(row, delivery) for row in rows]
    return table


def _merged(contract, deliveries):
    latest = {}
    for delivery in deliveries:
        if contract.snapshot:
            present = set(map(contract.key_of, delivery.rows))
            latest = {key: entry for key, entry in latest.items() if key in present}
        for row in contract.accepted(delivery.rows):
            key = contract.key_of(row)
            if not (contract.versioned and key in latest and latest[key][0].changed > row.changed):
                latest[key] = (row, delivery)
    return list(latest.values())


def _history(contract, deliveries):
    table, timelines, deleted, returned = [], defaultdict(dict), set(), {}
    for delivery in deliveries:
        if contract.snapshot:
            present = set(map(contract.key_of, delivery.rows))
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
    tracked = contract.track or Row._fields
    starts, versions = [], []
    for time, (row, source) in sorted(timeline.items()):
        if end and time >= end:
            break
        if versions and all(getattr(row, name) == getattr(versions[-1][0], name) for name in tracked):
            versions[-1] = (row, source)
        else:
            starts.append(time)
            versions.append((row, source))
    spans = zip(versions, starts, [*starts[1:], end], strict=False)
    return [((*row, start, stop), source) for (row, source), start, stop in spans]
