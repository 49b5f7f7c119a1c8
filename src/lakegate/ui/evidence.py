"""What the pages and the report show in support of a verdict: plots and rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from lakegate import CheckReport, DeliveryReport, Lake, Measurement, Rows, TableReport
from lakegate.engine import ident, literal, table_name
from lakegate.engine.scan import read_parquet
from lakegate.engine.types import is_numeric
from lakegate.ui.plots import Plot, plot
from lakegate.ui.words import subject

MOST_FAILURES = 12


@dataclass(frozen=True)
class Paging:
    number: int
    """From 1."""
    size: int
    total: int

    @classmethod
    def within(cls, number: int, size: int, total: int) -> "Paging":
        return cls(min(max(number, 1), max(-(-total // size), 1)), size, total)

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    @property
    def end(self) -> int:
        return min(self.offset + self.size, self.total)


@dataclass(frozen=True)
class Excerpt:
    """One page of some rows."""

    columns: list[str]
    numeric: list[bool]
    rows: list[tuple[Any, ...]]
    paging: Paging

    def without_first_column(self) -> "Excerpt":
        rows = [row[1:] for row in self.rows]
        return replace(self, columns=self.columns[1:], numeric=self.numeric[1:], rows=rows)


@dataclass(frozen=True)
class Failure:
    check: CheckReport
    plot: Plot | None


def excerpt(rows: Rows, size: int, page: int = 1, total: int | None = None) -> Excerpt:
    with rows:
        schema = rows.schema
        paging = Paging.within(page, size, rows.count() if total is None else total)
        numeric = [is_numeric(sql_type) for _, sql_type in schema]
        return Excerpt([name for name, _ in schema], numeric, rows.fetchall(size, paging.offset), paging)


def quarantined(lake: Lake, delivery: DeliveryReport, size: int, page: int = 1) -> Excerpt:
    rows = lake.quarantine(delivery.id)
    return excerpt(rows, size, page, delivery.rows_quarantined).without_first_column()


def preview(lake: Lake, table: TableReport, size: int) -> Excerpt | None:
    """The first rows of the latest of `table.units`. Reading its file spares opening thousands of others."""
    latest = next((unit for unit in reversed(table.units) if unit.rows), None)
    if latest is None:
        return None
    found = excerpt(lake.sql(f"FROM {read_parquet([lake.fetch(latest.id)])}"), size, total=size)
    if set(found.columns) <= dict(table.schema).keys():
        return found
    # It lists changes to a merge or history table, which are rows only together with the other units.
    query = f"FROM {table_name(table.name)}"
    if table.partition_by and latest.partition is not None:
        query += f" WHERE {ident(table.partition_by)} = {literal(latest.partition)}"
    return excerpt(lake.sql(query), size, total=size)


def by_unit(measurements: Iterable[Measurement]) -> list[dict[str, Measurement]]:
    """For each delivery or unit, its result for each check."""
    units: dict[UUID, dict[str, Measurement]] = {}
    for each in measurements:
        units.setdefault(each.unit, {})[each.check] = each
    return list(units.values())


def by_check(measurements: Iterable[Measurement]) -> dict[str, list[Measurement]]:
    series: dict[str, list[Measurement]] = {}
    for each in measurements:
        series.setdefault(each.check, []).append(each)
    return series


def delivery_failures(lake: Lake, delivery: DeliveryReport) -> list[Failure]:
    """Those that hold it come first. A repair is no failure, and is listed elsewhere."""
    bad = [
        each
        for each in delivery.checks
        if each.status == "errored" or (each.status == "failed" and each.on_fail != "allow")
    ]
    shown = sorted(bad, key=lambda each: not each.holds)[:MOST_FAILURES]
    series = by_check(lake.measurements(delivery.id)) if shown else {}
    failures = []
    for check in shown:
        is_own = check.table == f"refined.{delivery.feed}"
        values = series.get(check.name, []) if is_own else _unpublished(lake, check, delivery.id)
        failures.append(Failure(check, plot(_with_baseline(values, check))))
    return failures


def _with_baseline(values: list[Measurement], check: CheckReport) -> list[Measurement]:
    """Where no earlier value is on record, the baseline stands for them."""
    known = [each for each in values if each.measured is not None]
    if len(known) != 1 or (check.low is None and check.high is None):
        return known
    return [replace(known[0], label="expected", status="passed", measured=check.baseline), *known]


def _unpublished(lake: Lake, check: CheckReport, unit: UUID) -> list[Measurement]:
    """A model's failure was never published, so it is set after the history of what was."""
    if check.measured is None or check.table not in lake.graph():
        return []
    label = check.partition or "this build"
    history = [each for each in lake.measurements(subject(check)) if each.check == check.name]
    latest = Measurement(
        check.name,
        unit,
        label,
        check.status,
        check.on_fail,
        check.waived,
        check.measured,
        check.low,
        check.high,
    )
    return [*history, latest]
