"""What the pages and the report show in support of a verdict: plots and rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from lakegate import CheckReport, DeliveryReport, Lake, Measurement, Rows, TableReport
from lakegate.engine import ident, literal, table_name
from lakegate.ui.plots import Plot, plot
from lakegate.ui.words import subject

MOST_FAILURES = 12
_NUMERIC = ("INT", "DECIMAL", "DOUBLE", "FLOAT")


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
        numeric = [any(each in kind for each in _NUMERIC) and kind != "INTERVAL" for _, kind in schema]
        return Excerpt([name for name, _ in schema], numeric, rows.fetchall(size, paging.offset), paging)


def quarantined(lake: Lake, delivery: DeliveryReport, size: int, page: int = 1) -> Excerpt:
    rows = lake.quarantine(delivery.id)
    return excerpt(rows, size, page, delivery.rows_quarantined).without_first_column()


def preview(lake: Lake, table: TableReport, size: int) -> Excerpt | None:
    """Rows of the latest partition among `table.units`, so that only its files are opened."""
    if table.kind == "files" or not table.units:
        return None
    query, partition = f"FROM {table_name(table.name)}", table.units[-1].partition
    if table.partition_by and partition is not None:
        query += f" WHERE {ident(table.partition_by)} = {literal(partition)}"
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
    return [
        Failure(each, plot(series.get(each.name, ())))
        if each.table == f"refined.{delivery.feed}"
        else _unpublished(lake, each, delivery.id)
        for each in shown
    ]


def _unpublished(lake: Lake, check: CheckReport, unit: UUID) -> Failure:
    """A model's failure was never published, so it is set after the history of what was."""
    if check.measured is None or check.table not in lake.graph():
        return Failure(check, None)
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
    return Failure(check, plot([*history, latest]))
