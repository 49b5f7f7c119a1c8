"""`LakeState`: one branch of the lake at one commit, loaded only as far as it is asked about."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from itertools import groupby
from typing import Any, TypeVar

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    and_,
    func,
    literal,
    or_,
    select,
    true,
    tuple_,
)
from sqlalchemy import Table as SqlTable

from lakegate.catalog import codec, packed_files, schema
from lakegate.catalog.codec import chunks, load, to_unit
from lakegate.catalog.details import DetailsReader
from lakegate.catalog.selects import Condition, is_on_branches, is_verdict_on, select_batches, select_units
from lakegate.errors import UsageError
from lakegate.storage import Storage
from lakegate.units import (
    MAIN,
    PENDING,
    Audit,
    Batch,
    Decision,
    Findings,
    Location,
    Schema,
    Shape,
    Table,
    TableState,
    Unit,
)

T = TypeVar("T")
Partitions = Collection[str | None]

_FINDINGS = select(*schema.gate_results.c["batch_id", "gate_key", "findings", "details_file", "details_line"])


class LakeState:
    """A consistent view of the catalog. It never changes, so it remembers what a run asks repeatedly."""

    def __init__(
        self, connection: Connection, storage: Storage, is_strict: bool = False, branch: str = MAIN
    ) -> None:
        """If `is_strict`, details that cannot be read are an error, since a verdict may rest on them."""
        self.connection = connection
        self.branch = branch
        self.details = DetailsReader(connection, storage, is_strict)
        self._storage = storage
        self._batches: dict[str, Batch] = {}
        self._answers: dict[tuple[object, ...], list[Batch]] = {}
        self._ids_by_value: dict[object, dict[str, list[str]]] = {}
        self._partitions: dict[str, dict[str | None, list[Unit]]] = {}
        self._whole_tables: set[str] = set()
        self._partition_sizes: dict[str, dict[str | None, int]] = {}
        self._orders: dict[str, tuple[datetime, ...]] = {}
        self._findings: dict[str, Findings] = {}
        self._audits: dict[str, Audit] = {}

    # The branch.

    @cached_property
    def _branch_row(self) -> Any:
        return self.connection.execute(select(schema.branches).filter_by(name=self.branch)).first()

    def require_branch(self) -> None:
        if self.branch != MAIN and not self._branch_row:
            raise UsageError(
                f"There is no branch `{self.branch}`. `lakegate run --branch {self.branch}` makes it."
            )

    def on(self, branch: str) -> "LakeState":
        """Return another branch as it stands at the same moment."""
        other = LakeState(self.connection, self._storage, branch=branch)
        other.details = self.details
        return other

    @cached_property
    def own_tables(self) -> frozenset[str]:
        """The tables that this branch has otherwise than `main`."""
        query = select(schema.table_states.c.dataset).filter_by(branch=self.branch)
        return frozenset(() if self.branch == MAIN else self.connection.scalars(query))

    @cached_property
    def foreign_units(self) -> frozenset[str]:
        """The ids of the units that only other branches have."""
        names = self.connection.scalars(select(schema.branches.c.name)).all()
        if not (others := [name for name in names if name not in (MAIN, self.branch)]):
            return frozenset()
        unpublished = select(schema.units.c.id).where(schema.units.c.published_time.is_(None))
        query = unpublished.where(is_on_branches(others), ~is_on_branches([self.branch]))
        return frozenset(self.connection.scalars(query))

    @property
    def is_verdict(self) -> Condition:
        """The condition for the rows of `verdicts` that hold on this branch."""
        return is_verdict_on(self.branch)

    def is_visible(self, table: SqlTable) -> Condition:
        """Return the condition for a table's rows that are this branch's or `main`'s."""
        return table.c.branch == MAIN if self.branch == MAIN else table.c.branch.in_([MAIN, self.branch])

    @property
    def commit(self) -> int:
        """The head, or a branch's base; 0 in an empty lake."""
        return int(self._branch_row.head_commit)

    def next_commit(self) -> int:
        return (self.connection.scalar(select(func.max(schema.commits.c.id))) or 0) + 1

    def is_settled(self, fingerprint: str) -> bool:
        """Whether the last writer left nothing undone under the project that has this fingerprint."""
        return bool(self._branch_row.settled == fingerprint)

    @cached_property
    def storage(self) -> Storage:
        """The lake's storage, with its replicas."""
        replicas: dict[str, list[Location]] = {}
        for location, url, labels in self.connection.execute(select(schema.replicas).order_by("url")):
            replicas.setdefault(location, []).append(Location(url, json.loads(labels)))
        find_packed = self._storage.find_packed if self.has_packs else None
        return replace(self._storage, replicas=replicas, find_packed=find_packed)

    @cached_property
    def has_packs(self) -> bool:
        return packed_files.has_packs(self.connection)

    def placed(self, values: list[T]) -> list[T]:
        """Return the values with each packed file in them told where it lies, so that a task can find it."""
        return packed_files.placed(self.connection, values) if values and self.has_packs else values

    def to_units(self, rows: Iterable[Sequence[Any]]) -> list[Unit]:
        """Return the units of rows that `select_units` gave."""
        rows = list(rows)
        if not (rows and self.has_packs):
            return list(map(to_unit, rows))
        locations = list(map(codec.unit_location, rows))
        places = packed_files.places(self.connection, set(locations))
        return list(map(to_unit, rows, map(places.get, locations)))

    @cached_property
    def decisions(self) -> list[Decision]:
        rows = self.connection.execute(select(schema.decisions).where(self.is_visible(schema.decisions)))
        return [Decision(row.kind, row.dataset, row.partition, row.value, row.batch_id) for row in rows]

    def cursor(self, sink: str) -> Any:
        """Return what a sink has recorded of its progress, or None."""
        text = self.connection.scalar(select(schema.sink_cursors.c.cursor).filter_by(sink=sink))
        return text and json.loads(text)

    # Tables.

    @cached_property
    def table_states(self) -> dict[str, TableState]:
        stored = self.connection.execute(
            select(schema.table_states).where(self.is_visible(schema.table_states))
        )
        rows = [row for row in stored if row.branch != MAIN or row.dataset not in self.own_tables]
        refusals = self.audits([row.dataset for row in rows])
        return {
            row.dataset: replace(load(TableState, row.state), refusals=refusals[row.dataset].results)
            for row in rows
        }

    def table_state(self, table: str) -> TableState:
        return self.table_states.get(table) or TableState()

    @cached_property
    def shape_history(self) -> list[tuple[str, int, Shape | None]]:
        """Each change to a table's shape, with its commit, oldest first. None drops the table."""
        shapes = schema.shapes.c
        query = select(schema.shapes).where(self.is_visible(schema.shapes), shapes.commit_id <= self.commit)
        return [
            (row.dataset, row.commit_id, load(Shape, row.shape) if row.shape else None)
            for row in self.connection.execute(query.order_by(shapes.commit_id, shapes.branch != MAIN))
        ]

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """Of each table that has, or once had, data."""
        return self.shapes_at(self.commit)

    def shapes_at(self, commit: int) -> dict[str, Shape]:
        latest = {name: shape for name, since, shape in self.shape_history if since <= commit}
        return {name: shape for name, shape in latest.items() if shape}

    def columns_ever(self) -> dict[str, Schema]:
        """Return every column that each table has had, in its latest type."""
        columns: dict[str, dict[str, str]] = {}
        for name, _, shape in self.shape_history:
            columns.setdefault(name, {}).update(shape.schema if shape else ())
        return {name: tuple(types.items()) for name, types in columns.items()}

    def table(self, name: str, shape: Shape, at: int | None = None) -> Table:
        return Table(name, shape, tuple(self.units(name) if at is None else self.units_at(name, at)))

    # Units.

    def is_current(self, at: int | ColumnElement[int] | None = None) -> Condition:
        """Return the condition for the spans that cover a commit, or the head."""
        spans = schema.spans.c
        if at is None and self.branch == MAIN:
            return and_(spans.branch == MAIN, spans.end_commit.is_(None))
        at = self.commit if at is None else at
        has_not_ended = or_(spans.end_commit.is_(None), spans.end_commit > at)
        on_main = and_(spans.branch == MAIN, spans.first_commit <= at, has_not_ended)
        if not self.own_tables:
            return on_main
        is_own = and_(spans.dataset.in_(self.own_tables), literal(self.commit) <= at)
        return or_(and_(is_own, spans.branch == self.branch), and_(~is_own, on_main))

    def units(self, table: str, partitions: Partitions | None = None) -> list[Unit]:
        """Return a table's current units, or those of some partitions, by partition and then layer."""
        loaded = self._partitions.setdefault(table, {})
        if table in self._whole_tables:
            pass
        elif partitions is None:
            loaded |= Table(table, Shape(()), tuple(self.units_at(table, None))).partitions
            self._whole_tables.add(table)
        else:
            for chunk in chunks(set(partitions) - loaded.keys()):
                hashes, units = list(map(codec.partition_hash, chunk)), schema.units.c
                nearby = self._current(units.dataset == table, units.partition_hash.in_(hashes))
                by_partition = Table(table, Shape(()), tuple(nearby)).partitions
                loaded |= {partition: by_partition.get(partition, []) for partition in chunk}
        names = sorted(loaded if partitions is None else set(partitions), key=lambda name: name or "")
        return [unit for name in names for unit in loaded.get(name, ())]

    def units_at(self, table: str, commit: int | None) -> list[Unit]:
        return self._current(schema.spans.c.dataset == table, at=commit)

    def partition_sizes(self, table: str) -> dict[str | None, int]:
        """Return how many current units each of a table's partitions has, without loading them."""
        if table not in self._partition_sizes:
            units, spans = schema.units.c, schema.spans.c
            query = select(units.partition, func.count()).group_by(units.partition)
            query = query.where(spans.unit_id == units.id, spans.dataset == table, self.is_current())
            self._partition_sizes[table] = dict(self.connection.execute(query).all())
        return self._partition_sizes[table]

    @cached_property
    def dirty_units(self) -> list[Unit]:
        """Those that are current."""
        return self._current(schema.units.c.is_dirty == true())

    def current_units(self, ids: Collection[str]) -> list[Unit]:
        """Return those of these units that are current."""
        return [unit for chunk in chunks(ids) for unit in self._current(schema.units.c.id.in_(chunk))]

    def units_by_id(self, ids: Collection[str]) -> list[Unit]:
        return self.to_units(self.rows_with(select_units(), schema.units.c.id, ids))

    def _current(self, *conditions: Condition, at: int | None = None) -> list[Unit]:
        query = select_units().where(schema.spans.c.unit_id == schema.units.c.id, self.is_current(at))
        units = self.to_units(self.connection.execute(query.where(*conditions)).all())
        # What one commit added to a partition comes in the order of its batches.
        sizes = Counter((unit.partition, unit.layer) for unit in units if unit.batch)
        orders = self.batch_orders(
            {unit.batch for unit in units if unit.batch and sizes[unit.partition, unit.layer] > 1}
        )
        return sorted(
            units, key=lambda unit: (unit.partition or "", unit.layer or 0, orders.get(unit.batch or "", ()))
        )

    # Batches.

    def pending(self) -> list[Batch]:
        return self.batches(states=PENDING)

    def batches(
        self, feed: str | None = None, states: Collection[str] = (), names: Collection[str] | None = None
    ) -> list[Batch]:
        """Return the batches that match every filter given, in order of arrival."""
        question = ("batches", feed, frozenset(states))
        if names is not None:
            query = partial(self._select, feed, states, by_name=True)
            return self._look_up(question, query, schema.batches.c.name, names)
        if question not in self._answers:
            self._answers[question] = self.load_batches(self.connection.execute(self._select(feed, states)))
        return self._answers[question]

    def _select(
        self, feed: str | None = None, states: Collection[str] = (), by_name: bool = False
    ) -> Select[Any]:
        verdicts, query = schema.verdicts.c, select_batches(self.branch)
        if feed:
            query = query.where((verdicts if states and not by_name else schema.batches.c).feed == feed)
        # The `||` keeps SQLite from choosing the index on states over that on names.
        state = verdicts.state.concat("") if by_name else verdicts.state
        return query.where(state.in_(states)) if states else query

    def _look_up(
        self, question: object, query: Callable[[], Select[Any]], column: Any, values: Collection[str]
    ) -> list[Batch]:
        """Return the batches with these values in a column, in order of arrival. Each is asked about once."""
        known = self._ids_by_value.setdefault(question, {})
        if missing := {value for value in values if value not in known}:
            rows = list(self.rows_with(query().add_columns(column.label("looked_up")), column, missing))
            self.load_batches(rows)
            known |= {value: [] for value in missing}
            for row in rows:
                known[row.looked_up].append(row.id)
        return self._loaded(id for value in values for id in known[value])

    def _loaded(self, ids: Iterable[str]) -> list[Batch]:
        return sorted(filter(None, map(self._batches.get, set(ids))), key=lambda batch: batch.arrived)

    def batches_by_id(self, ids: Collection[str]) -> list[Batch]:
        """Return those that the catalog has, in order of arrival."""
        if missing := [id for id in set(ids) if id not in self._batches]:
            self.load_batches(self.rows_with(self._select(), schema.batches.c.id, missing))
        return self._loaded(ids)

    def batches_with_bytes(self, checksums: Collection[str]) -> list[Batch]:
        return self._look_up("bytes", self._select, schema.batches.c.sha256, checksums)

    def members(self, set_keys: Collection[str]) -> list[Batch]:
        """Return the batches of some sets, in any state, in order of arrival."""
        return self._look_up("set", self._select, schema.verdicts.c.set_key, set_keys)

    def batches_in(self, table: str, partitions: Partitions) -> list[Batch]:
        """Return the published batches that have rows in these partitions, current or not."""
        question = ("partitions", table, frozenset(partitions))
        if question not in self._answers:
            units, hashes = schema.units.c, set(map(codec.partition_hash, partitions))
            query = select(units.batch_id).where(units.dataset == table, units.gate_key.is_not(None))
            nearby = self.batches_by_id({id for (id,) in self.rows_with(query, units.partition_hash, hashes)})
            self._answers[question] = [
                batch
                for batch in nearby
                if batch.state == "published" and any(unit.partition in partitions for unit in batch.units)
            ]
        return self._answers[question]

    def empty_batches(self, feed: str) -> list[Batch]:
        """Return the published batches that have no rows."""
        if ("empty", feed) not in self._answers:
            verdicts, results = schema.verdicts.c, schema.gate_results.c
            conditions = (verdicts.state == "published", verdicts.feed == feed, results.accepted == 0)
            rows = self.connection.execute(select_batches(self.branch).where(*conditions))
            self._answers["empty", feed] = self.load_batches(rows)
        return self._answers["empty", feed]

    def publishing_senders(self, feed: str) -> list[str]:
        """Return the senders that have a published batch."""
        query = select(schema.verdicts.c.sender).filter_by(state="published", feed=feed)
        return list(self.connection.scalars(query.where(self.is_verdict).distinct()))

    def history(self, feed: str, sender: str | None, before: Batch | None, limit: int) -> list[Batch]:
        """Return the last published batches of a sender or of all, or the last before a batch, in order.

        Of several parts, only the lead is given.
        """
        question = ("history", feed, sender, before and before.order, limit)
        if question not in self._answers:
            verdicts = schema.verdicts.c
            query = select_batches(self.branch).where(
                verdicts.state == "published",
                verdicts.feed == feed,
                true() if sender is None else verdicts.sender == sender,
                func.coalesce(verdicts.lead_id, verdicts.batch_id) == verdicts.batch_id,
            )
            if before:
                order = (verdicts.as_of, verdicts.position, schema.batches.c.arrived)
                bound = tuple_(*before.order, types=[column.type for column in order])
                query = query.where(verdicts.as_of <= before.as_of, tuple_(*order) < bound)
            latest = query.order_by(verdicts.as_of.desc(), verdicts.position.desc()).limit(limit)
            batches = self.load_batches(self.connection.execute(latest))
            self._answers[question] = sorted(batches, key=lambda batch: batch.order)
        return self._answers[question]

    def as_stored(self, batch: Batch) -> Batch | None:
        """Return a batch as this state gave it, before any edit; None if it is not from the catalog."""
        return self._batches.get(batch.id)

    def batch_orders(self, ids: Collection[str]) -> dict[str, tuple[datetime, ...]]:
        """Return what sorts these published batches, without loading them."""
        if missing := {id for id in ids if id not in self._orders}:
            verdicts = schema.verdicts.c
            query = select(verdicts.batch_id, verdicts.as_of, verdicts.position).where(self.is_verdict)
            rows = self.rows_with(query, verdicts.batch_id, missing)
            self._orders |= {id: tuple(order) for id, *order in rows}
        return {id: self._orders[id] for id in ids if id in self._orders}

    def load_batches(self, rows: Iterable[Any]) -> list[Batch]:
        """Return the rows' batches, with their accepted rows, in order of arrival."""
        by_id = {row.id: row for row in rows}
        new = by_id.keys() - self._batches.keys()
        gated = [id for id in new if by_id[id].result is not None]
        accepted: dict[str, list[Unit]] = {id: [] for id in new}
        for row in self.rows_with(select_units(schema.units.c.gate_key), schema.units.c.batch_id, gated):
            if row.gate_key == by_id[row.batch_id].gate_key:
                accepted[row.batch_id].append(to_unit(row))
        for units in accepted.values():
            units.sort(key=lambda unit: (unit.partition is None, unit.partition or ""))
        loaded = [codec.to_batch(by_id[id], units, self.details) for id, units in accepted.items()]
        self._batches |= {batch.id: batch for batch in self.placed(loaded)}
        return self._loaded(by_id)

    # What the gates and checks found.

    def findings(self, batches: Sequence[Batch], with_details: bool = True) -> list[Findings]:
        """Return what the row gate found in each batch. The audit and the profile are the details."""
        wanted = {batch.id: batch.gate_key for batch in batches if not batch.new_findings}
        stored = {id: self._findings[id] for id in wanted if id in self._findings}
        for row in self.rows_with(_FINDINGS, schema.gate_results.c.batch_id, wanted.keys() - stored.keys()):
            if row.gate_key == wanted[row.batch_id]:
                stored[row.batch_id] = findings = load(Findings, row.findings)
                if with_details and (record := self.details.get(row.details_file, row.details_line)):
                    details = load(Findings, record)
                    findings = replace(findings, audit=details.audit, profile=details.profile)
                    stored[row.batch_id] = self._findings[row.batch_id] = findings
        return [batch.new_findings or stored.get(batch.id) or Findings() for batch in batches]

    def audits(self, subjects: Collection[str]) -> dict[str, Audit]:
        """Return the recorded checks of batches or model units, by id."""
        checks, missing = schema.checks, [subject for subject in subjects if subject not in self._audits]
        # The branch's own come last, so that they win.
        order = (checks.c.subject, checks.c.branch != MAIN, checks.c.position)
        rows = self.rows_with(
            select(checks).where(self.is_visible(checks)).order_by(*order), checks.c.subject, missing
        )
        loaded = {
            subject: codec.to_audit(list(group), self.details)
            for (subject, branch), group in groupby(rows, key=lambda row: (row.subject, row.branch))
            if branch != MAIN or subject not in self.own_tables
        }
        listed = [name for name, audit in loaded.items() if any(result.evidence for result in audit.results)]
        loaded |= zip(listed, self.placed([loaded[name] for name in listed]), strict=True)
        self._audits |= dict.fromkeys(missing, Audit()) | loaded
        return {subject: self._audits[subject] for subject in subjects}

    def audit(self, subject: str) -> Audit:
        return self._audits.get(subject) or self.audits([subject])[subject]

    def rows_with(self, query: Select[Any], column: Any, values: Collection[object]) -> Iterator[Any]:
        """Yield a query's rows that have one of the values in a column."""
        for chunk in chunks(values):
            yield from self.connection.execute(query.where(column.in_(chunk))).all()
