"""What the pages and the report show in support of a verdict: plots and rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from lakegate import CheckReport, DataUnit, DeliveryReport, Lake, Measurement, Rows, TableReport
from lakegate.engine import ident, literal, table_name
from lakegate.engine.scan import read_parquet
from lakegate.engine.types import is_numeric
from lakegate.lake.display import subject
from lakegate.lake.rows import exact_rows
from lakegate.project import feed_table
from lakegate.ui.paging import Paging
from lakegate.ui.plots import Plot, plot

MOST_FAILURES = 12
MOST_HISTORY = 20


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
class Preview:
    excerpt: Excerpt
    unit: DataUnit
    is_of_unit: bool
    """False if the rows are from anywhere in the unit's partition."""


@dataclass(frozen=True)
class Failure:
    check: CheckReport
    plot: Plot | None


def excerpt(rows: Rows, size: int, page: int = 1, total: int | None = None) -> Excerpt:
    with rows:
        schema = rows.schema
        paging = Paging.within(page, size, rows.count() if total is None else total)
        numeric = [is_numeric(sql_type) for _, sql_type in schema]
        columns = [name for name, _ in schema]
        listed = [readable(columns, row) for row in exact_rows(rows, size, paging.offset)]
        return Excerpt(columns, numeric, listed, paging)


def readable(columns: Sequence[str], row: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return a row with its list of reasons, if it has one, as a sentence."""
    cells = zip(columns, row, strict=True)
    return tuple(
        "; ".join(cell) if name == "_reasons" and isinstance(cell, list) else cell for name, cell in cells
    )


def quarantined(lake: Lake, delivery: DeliveryReport, size: int, page: int = 1) -> Excerpt:
    rows = lake.quarantine(delivery.id)
    return excerpt(rows, size, page, delivery.rows_quarantined).without_first_column()


def preview(lake: Lake, table: TableReport, units: Sequence[DataUnit], size: int) -> Preview | None:
    """Return the first rows of the last of these units. Reading its file spares opening all others."""
    latest = next((unit for unit in reversed(units) if unit.rows), None)
    if latest is None:
        return None
    shown = excerpt(lake.sql(f"FROM {read_parquet([lake.fetch(latest.id)])}"), size, total=size)
    if set(shown.columns) <= dict(table.schema).keys():
        return Preview(shown, latest, is_of_unit=True)
    # It lists changes to a merge or history table, which are rows only together with the other units.
    query = f"FROM {table_name(table.name)}"
    if table.partition_by:
        value = "IS NULL" if latest.partition is None else f"= {literal(latest.partition)}"
        query += f" WHERE {ident(table.partition_by)} {value}"
    return Preview(excerpt(lake.sql(query), size, total=size), latest, is_of_unit=False)


def by_unit(measurements: Iterable[Measurement]) -> list[dict[str, Measurement]]:
    """Return, for each delivery or unit, its result for each check."""
    units: dict[UUID, dict[str, Measurement]] = {}
    for measurement in measurements:
        units.setdefault(measurement.unit, {})[measurement.check] = measurement
    return list(units.values())


def by_check(measurements: Iterable[Measurement]) -> dict[str, list[Measurement]]:
    series: dict[str, list[Measurement]] = {}
    for measurement in measurements:
        series.setdefault(measurement.check, []).append(measurement)
    return series


def plots(series: Mapping[str, Sequence[Measurement]]) -> dict[str, Plot]:
    """Return a plot for each check whose values vary."""
    return {
        check: drawn
        for check, values in series.items()
        if len({measurement.measured for measurement in values} - {None}) > 1
        # One line through several senders' deliveries would show jumps that no check saw.
        and len({measurement.sender for measurement in values}) == 1
        and (drawn := plot(values))
    }


def delivery_failures(lake: Lake, delivery: DeliveryReport) -> list[Failure]:
    """Return a delivery's failed checks with their plots, holds first. Repairs are left out."""
    bad = [
        check
        for check in delivery.checks
        if check.status == "errored" or (check.status == "failed" and check.on_fail != "allow")
    ]
    shown = sorted(bad, key=lambda check: not check.holds)[:MOST_FAILURES]
    series = by_check(lake.measurements(delivery.id)) if shown else {}
    failures = []
    for check in shown:
        is_own = check.table == feed_table(delivery.feed)
        values = series.get(check.name, []) if is_own else _unpublished(lake, check, delivery.id)
        failures.append(Failure(check, plot(_with_baseline(values, check))))
    return failures


def _with_baseline(values: list[Measurement], check: CheckReport) -> list[Measurement]:
    """Return the values to plot. If no earlier one is on record, the baseline stands for them."""
    known = [measurement for measurement in values if measurement.measured is not None]
    if len(known) != 1 or (check.low is None and check.high is None):
        return known
    return [replace(known[0], label="expected", status="passed", measured=check.baseline), *known]


def _unpublished(lake: Lake, check: CheckReport, unit: UUID) -> list[Measurement]:
    """Return a model's published measurements, followed by the failure that was never published."""
    if check.measured is None or check.table not in lake.graph():
        return []
    label = check.partition or "this build"
    history = [
        measurement for measurement in lake.measurements(subject(check)) if measurement.check == check.name
    ]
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
