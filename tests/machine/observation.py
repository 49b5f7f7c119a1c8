"""What a lake shows after a step, read once and put in the oracle's terms."""

import warnings
from collections import Counter

from machine.definitions import Names
from machine.oracle_models import Failure

from lakegate import DirtyWarning


class Observation:
    def __init__(self, lake, names, tables):
        self.deliveries = lake.deliveries()
        self.status = lake.status()
        self.tables, self.warned = read_tables(lake, names, tables)
        self.states = [delivery.state for delivery in self.deliveries]
        self.arrivals = [delivery.arrived.replace(tzinfo=None) for delivery in self.deliveries]
        self.on_record = {
            number: {as_failure(check) for check in delivery.checks if check.holds}
            for number, delivery in enumerate(self.deliveries)
        }
        self.refused = {Names.in_oracle(check.table) for check in self.status.refused}
        self.frozen = set(map(Names.in_oracle, self.status.frozen))


def as_failure(check):
    """A model's failure, or the name of a feed's."""
    if check.table.startswith("refined."):
        return check.name
    rows = frozenset(tuple(map(str, row.values())) for row in check.sample)
    return Failure(Names.in_oracle(check.table), check.partition, rows)


def read_tables(lake, names, tables):
    """Return the rows of each table, and the tables that the query warned of."""
    query = "select " + ", ".join(f"(select list(t) from {names.table(name)} t)" for name in tables)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DirtyWarning)
        with lake.sql(query) as result:
            [contents] = result.fetchall()
    warned = {Names.in_oracle(str(one.message).split()[0]) for one in caught if one.category is DirtyWarning}
    return {name: counted(rows or ()) for name, rows in zip(tables, contents, strict=True)}, warned


def counted(records):
    """Count a table's records as the oracle's rows, which have a sender even if the feed has none."""
    rows = Counter()
    for record in records:
        values = list(record.values())
        if "op" in record:
            values[6 : 6 + ("sender" in record)] = [Names.in_oracle(record.get("sender", ""))]
        rows[tuple(values)] += 1
    return rows
