"""One consistent view of the catalog: what the pipeline and queries read."""

import json
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, and_, func, or_, select

from lakegate.catalog import schema
from lakegate.catalog.codec import UNIT_COLUMNS, batches, load, to_delivery, to_unit
from lakegate.units import (
    Audit,
    CheckResult,
    Decision,
    Delivery,
    Findings,
    Head,
    Location,
    Schema,
    Seen,
    Shape,
    Table,
    TableState,
    Unit,
)


def current_at(commit: int | ColumnElement[int] | None) -> ColumnElement[bool]:
    """Which spans cover a commit, or the head."""
    spans = schema.spans.c
    if commit is None:
        return spans.end_commit.is_(None)
    return and_(spans.first_commit <= commit, or_(spans.end_commit.is_(None), spans.end_commit > commit))


class Snapshot:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def head_commit(self) -> int:
        return self.connection.scalar(select(func.max(schema.commits.c.id))) or 0

    def commit_at(self, time: datetime) -> int:
        commits = schema.commits.c
        return self.connection.scalar(select(func.max(commits.id)).where(commits.time <= time)) or 0

    def head(self) -> Head:
        tables = {name: self.table(name, shape) for name, shape in self.shapes().items()}
        marks = tuple(load(Decision, text) for text in self.connection.scalars(select(schema.marks.c.mark)))
        deliveries = {delivery.id: delivery for delivery in self.deliveries()}
        return Head(self.head_commit(), tables, self.standings(), deliveries, marks)

    def shapes(self, at: int | None = None) -> dict[str, Shape]:
        """Each table that has, or once had, data."""
        latest: dict[str, str | None] = {}
        for name, commit, text in self.connection.execute(select(schema.shapes).order_by("commit_id")):
            if at is None or commit <= at:
                latest[name] = text
        return {name: load(Shape, text) for name, text in latest.items() if text}

    def columns_ever(self) -> dict[str, Schema]:
        """Every column that each table has had, in its latest type."""
        found: dict[str, dict[str, str]] = {}
        for name, _, text in self.connection.execute(select(schema.shapes).order_by("commit_id")):
            found.setdefault(name, {}).update(load(Shape, text).schema if text else ())
        return {name: tuple(columns.items()) for name, columns in found.items()}

    def table(self, name: str, shape: Shape, at: int | None = None) -> Table:
        return Table(name, shape, tuple(self.current_units(name, at)))

    def current_units(self, dataset: str, at: int | None = None) -> list[Unit]:
        units, spans = schema.units, schema.spans
        query = select(*UNIT_COLUMNS).join(spans, spans.c.unit_id == units.c.id)
        rows = self.connection.execute(query.where(spans.c.dataset == dataset, current_at(at))).all()
        return sorted(map(to_unit, rows), key=lambda unit: (unit.partition or "", unit.commit or 0))

    def units(self, ids: Collection[str]) -> list[Unit]:
        queries = (select(*UNIT_COLUMNS).where(schema.units.c.id.in_(some)) for some in batches(list(ids)))
        return [to_unit(row) for query in queries for row in self.connection.execute(query)]

    def collected(self, ids: Collection[str]) -> set[str]:
        """Those of these units whose files `gc` has deleted."""
        units = schema.units.c
        queries = (
            select(units.id).where(units.id.in_(some), units.is_collected) for some in batches(list(ids))
        )
        return {id for query in queries for id in self.connection.scalars(query)}

    def standings(self) -> dict[str, TableState]:
        rows = self.connection.execute(select(schema.datasets.c.name, schema.datasets.c.standing))
        return {name: load(TableState, text) for name, text in rows if text}

    def deliveries(
        self,
        feed: str | None = None,
        name: str | None = None,
        states: Collection[str] = (),
        ids: Collection[str] = (),
    ) -> list[Delivery]:
        """Those that match every filter given, in order of arrival."""
        table = schema.deliveries
        query = select(table).order_by(table.c.arrived)
        query = query.where(table.c.feed == feed) if feed else query
        query = query.where(table.c.name == name) if name else query
        query = query.where(table.c.state.in_(states)) if states else query
        query = query.where(table.c.id.in_(ids)) if ids else query
        return [to_delivery(row) for row in self.connection.execute(query).all()]

    def last_arrival(self) -> datetime | None:
        last: datetime | None = self.connection.scalar(select(func.max(schema.deliveries.c.arrived)))
        return last

    def last_received(self, feed: str, names: Collection[str]) -> dict[str, tuple[str, str]]:
        """The checksum and id of the latest delivery under each name."""
        each = schema.deliveries.c
        query = select(each.name, each.sha256, each.id).where(each.feed == feed).order_by(each.arrived)
        found = (self.connection.execute(query.where(each.name.in_(some))) for some in batches(list(names)))
        return {name: (sha256, id) for rows in found for name, sha256, id in rows}

    def findings(self, ids: Collection[str]) -> dict[str, Findings]:
        table = schema.findings
        queries = (select(table).where(table.c.delivery_id.in_(some)) for some in batches(list(ids)))
        return {id: load(Findings, text) for query in queries for id, text in self.connection.execute(query)}

    def audits(self, ids: Collection[str]) -> dict[str, Audit]:
        """The recorded checks of deliveries or model units."""
        checks, units = schema.checks.c, schema.units.c
        results: dict[str, list[CheckResult]] = {id: [] for id in ids}
        measures: dict[str, str | None] = {}
        for some in batches(list(ids)):
            query = select(checks.unit_id, checks.result).where(checks.unit_id.in_(some))
            for id, text in self.connection.execute(query.order_by(checks.unit_id, checks.position)):
                results[id].append(load(CheckResult, text))
            for id, text in self.connection.execute(
                select(units.id, units.measures).where(units.id.in_(some))
            ):
                measures[id] = text
        return {
            id: Audit(tuple(found), json.loads(measures.get(id) or "{}")) for id, found in results.items()
        }

    def seen(self) -> dict[tuple[str, str], Seen]:
        return {(row[0], row[1]): Seen(*row) for row in self.connection.execute(select(schema.seen)).all()}

    def replicas(self) -> dict[str, list[Location]]:
        found: dict[str, list[Location]] = {}
        for location, url, labels in self.connection.execute(select(schema.replicas).order_by("url")):
            found.setdefault(location, []).append(Location(url, json.loads(labels)))
        return found

    def note(self, name: str) -> str | None:
        notes = schema.notes.c
        value: str | None = self.connection.scalar(select(notes.value).where(notes.name == name))
        return value
