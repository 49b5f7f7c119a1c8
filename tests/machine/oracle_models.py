"""What the models should hold, given the feeds' tables.

`total` sums `sales`, and may not pass `cap`. `mean` reads `total`. `recent` sums a month and the `lookback`
before it. `sold` lists the notes of `sales`, which either must be those of `items`, or are joined to them.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class Models:
    cap: int = 99
    factor: int = 1
    lookback: int = 1
    has_mean: bool = False
    sold: str = ""
    """`references`, `join`, or nothing for no such model."""

    def inputs(self, is_partitioned):
        """By model, in order: the tables that it is built from, directly or not."""
        inputs = {
            "total": {"sales"},
            "mean": self.has_mean and {"sales", "total"},
            "recent": is_partitioned and {"sales"},
            "sold": self.sold and {"sales", *["items"] * (self.sold == "join")},
        }
        return {model: tables for model, tables in inputs.items() if tables}


class Failure(NamedTuple):
    """A model's failing check. An approval covers these very rows."""

    model: str
    partition: str | None
    rows: frozenset


@dataclass
class Unit:
    rows: list[tuple]
    content: object
    """The definition and the rows read. If it differs, the unit is surely another."""
    recipe: object
    """That, and whatever else may give a new unit. If it is equal, the unit is surely the same."""
    sources: set[int]
    """The numbers of the deliveries whose rows it was built from."""
    lineage: set[int]
    """Those, and the others that a fold's layers or an empty unit may lead to."""
    failure: Failure | None = None
    is_dirty: bool = False
    may_be_dirty: bool = False


@dataclass
class Table:
    units: dict[str | None, Unit] = field(default_factory=dict)
    holes: set[str] = field(default_factory=set)
    """The partitions that have input rows, and wait for a hole."""
    withdrawn: set[str | None] = field(default_factory=set)
    """The partitions that are recalled, unless that has been accepted."""
    filled: set[str | None] = field(default_factory=set)
    """The partitions that had rows when the step began."""
    is_stale: bool = False
    """Whether a recall has taken rows from an input since it was built."""
    may_be_stale: bool = False
    builds: int = 0
    """How often `total` has been built. Rows that come back are in a new unit, and so new to `mean`."""

    @property
    def rows(self):
        return [row for unit in self.units.values() for row in unit.rows]


def build(model, models, feeds, built, published):
    """Return a model's table. `built` has the earlier models, and `published` is this one as it stands."""
    sales = feeds["sales"]
    if model == "total":
        return _total(models, sales, published)
    if model == "mean":
        return _mean(built["total"])
    table, lookback = Table(), models.lookback if model == "recent" else 0
    for month, window in _windows(sales, lookback, published).items():
        if window is None:
            table.holes.add(month)
        elif model == "recent":
            read = _read(sales, window)
            rows = [(month, models.factor * sum(row.amount for row, _ in read))]
            table.units[month] = _unit(rows, (models.factor, lookback), [(sales, read)])
        else:
            table.units[month] = _sold(models, feeds, month, _read(sales, window))
    return table


def _total(models, sales, published):
    if not (read := sales.table()):
        return Table(builds=published.builds)
    amount = sum(row.amount for row, _ in read)
    unit = _unit([(amount, len(read))], None, [(sales, read)])
    unit.failure = _failure("total", None, unit.rows if amount > models.cap else [])
    is_new = all(earlier.recipe != unit.recipe for earlier in published.units.values())
    return Table({None: unit}, builds=published.builds + is_new)


def _mean(total):
    if not (unit := total.units.get(None)):
        return Table()
    [(amount, count)] = unit.rows
    recipe = (unit.recipe, total.builds)
    return Table({None: Unit([(amount / count,)], unit.content, recipe, unit.sources, unit.lineage)})


def _sold(models, feeds, month, read):
    sales, items = feeds["sales"], feeds["items"].table()
    known = {row.note for row, _ in items} - {None}
    rows = [(month, note) if month else (note,) for note in {row.note for row, _ in read}]
    if models.sold == "join":
        return _unit(
            [row for row in rows if row[-1] in known], None, [(sales, read), (feeds["items"], items)]
        )
    unit = _unit(rows, None, [(sales, read)])
    unit.failure = _failure("sold", month, [row for row in rows if row[-1] not in {None, *known}])
    return unit


def _windows(sales, lookback, published):
    """By partition, the months that it reads; None if it must wait for a hole."""
    present = {row.month for row, _ in sales.table()}
    if not sales.contract.partitioned:
        return {None: present} if present else {}
    windows, all_holes = {}, sales.holes()
    for month in present:
        holes = {name for name, hole in all_holes.items() if hole.is_firm or month not in published.filled}
        window = sorted(earlier for earlier in present | holes if earlier <= month)[-1 - lookback :]
        windows[month] = window if holes.isdisjoint(window) else None
    return windows


def _read(feed, months):
    return [(row, source) for row, source in feed.table() if row.month in months]


def _unit(rows, definition, inputs):
    sources = {source.number for _, read in inputs for _, source in read}
    lineage = sources | {
        delivery.number
        for feed, _ in inputs
        for delivery in feed.having("published")
        if feed.contract.is_folded or not feed.contract.accepted(delivery.rows)
    }
    content = (definition, [Counter(row._replace(sender="") for row, _ in read) for _, read in inputs])
    return Unit(rows, content, (content, lineage, [feed.revision for feed, _ in inputs]), sources, lineage)


def _failure(model, partition, rows):
    return Failure(model, partition, frozenset(tuple(map(str, row)) for row in rows)) if rows else None
