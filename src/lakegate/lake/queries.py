"""Answering SQL: only the tables that a query names are set up, and only the partitions it can need."""

import re
import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cached_property

from lakegate.catalog import Snapshot, records
from lakegate.engine import Session, ident, syntax, typed_nulls
from lakegate.engine.pruning import needed
from lakegate.errors import DirtyWarning, UsageError, counted, did_you_mean
from lakegate.lake.history import require_kept
from lakegate.lake.meta import META_TABLES, define_meta
from lakegate.lake.received import define_quarantine, define_raw, delivery_quarantine
from lakegate.lake.refs import Slice, Target
from lakegate.lake.rows import Rows
from lakegate.pipeline.context import Context
from lakegate.project import feed_table
from lakegate.units import Delivery, Schema, TableState

_EXPLAIN = re.compile(r"\s*explain(\s+analy[sz]e)?\s", re.IGNORECASE)
_DUCKDB_SCHEMAS = ("information_schema", "pg_catalog", "main")


def query(context: Context, snapshot: Snapshot, sql: str, at: int | None) -> Rows:
    explain = found[0] if (found := _EXPLAIN.match(sql)) else ""
    select = sql.removeprefix(explain)

    def prepare(session: Session) -> str:
        try:
            _Tables(context, snapshot, session, select, at).expose()
        except syntax.BadSql as error:
            raise UsageError(f"The query cannot be run: {error} (line {error.line}).") from None
        return explain + syntax.bare(select)

    rows = _rows(context, snapshot, prepare)
    rows.schema  # noqa: B018 - a wrong query is reported here, not at the first fetch.
    return rows


def failing_rows(context: Context, snapshot: Snapshot, target: Target, check: str) -> Rows:
    if isinstance(target, Slice):
        units = [
            u.id for u in snapshot.current_units(target.dataset) if target.partition in (None, u.partition)
        ]
        refusals = snapshot.standings().get(target.dataset, TableState()).refusals
        results = [each for each in refusals if target.partition in (None, each.partition)]
    else:
        units, results = [target.id], []
    results += [result for audit in snapshot.audits(units).values() for result in audit.results]
    listable = [(each.name, each.evidence) for each in results if each.evidence]
    files = [evidence for name, evidence in listable if name == check]
    if not files:
        names = ", ".join(f"`{name}`" for name in dict(listable)) or "none"
        raise UsageError(f"No rows are on record as failing `{check}`. The checks that have some: {names}.")

    def prepare(session: Session) -> str:
        rows = " UNION ALL BY NAME ".join(f"FROM {session.read(file)}" for file in files)
        return f"FROM ({rows}) ORDER BY ALL"

    return _rows(context, snapshot, prepare)


def quarantined(context: Context, snapshot: Snapshot, target: Target) -> Rows:
    select = (
        "SELECT _file AS file, _line AS line, array_to_string(_reasons, '; ') AS reasons, _record AS record"
    )
    if isinstance(target, Delivery):
        return _rows(
            context, snapshot, lambda session: f"{select} FROM ({delivery_quarantine(session, target)})"
        )
    feed = target.dataset.removeprefix("refined.")
    if feed not in context.project.feeds:
        raise UsageError(f"{target.dataset} has no quarantine; name a feed or a delivery.")
    return query(context, snapshot, f"{select} FROM quarantine.{ident(feed)} ORDER BY 1, 2", None)


def _rows(context: Context, snapshot: Snapshot, prepare: Callable[[Session], str]) -> Rows:
    with ExitStack() as stack:
        engine = stack.enter_context(closing(context.engine(snapshot)))
        session = stack.enter_context(engine.session())
        rows = Rows(engine, session, prepare(session))
        stack.pop_all()
    return rows


class _Tables:
    def __init__(
        self, context: Context, snapshot: Snapshot, session: Session, sql: str, at: int | None
    ) -> None:
        self._context = context
        self._snapshot = snapshot
        self._session = session
        self._sql = sql
        self._at = at
        self._shapes = snapshot.shapes(at)
        self._feeds = {*context.project.feeds}
        self._feeds |= {
            name.removeprefix("raw.") for name in records.datasets(snapshot) if name.startswith("raw.")
        }

    def expose(self) -> None:
        tree, named = syntax.parse(self._sql), syntax.tables(self._sql)
        received = (f"{layer}.{feed}" for layer in ("raw", "quarantine") for feed in self._feeds)
        known = {
            name.lower(): name
            for name in (*self._shapes, *map(feed_table, self._feeds), *received, *META_TABLES)
        }
        is_listing = any(node.get("show_type") == "SHOW_SPECIAL" for node in syntax.walk(tree))
        is_listing |= any(name.startswith("information_schema.") for name in named)
        if is_listing or not named.keys() <= known.keys():  # Models that have no data yet.
            known |= {name.lower(): name for name in self._context.project.models}
        for name in known if is_listing else named:
            if name in known:
                self._define(known[name])
            elif tree and name.partition(".")[0] not in _DUCKDB_SCHEMAS:
                raise UsageError(f"There is no table {name}.{did_you_mean(name, known.values(), 2)}")

    def _define(self, name: str) -> None:
        layer, _, feed = name.partition(".")
        if layer == "meta":
            define_meta(self._context, self._snapshot, self._session, name, self._sql)
        elif layer in ("raw", "quarantine"):
            deliveries = self._snapshot.deliveries(feed)
            if self._at is not None:
                time = records.commit_time(self._snapshot, self._at)
                deliveries = [each for each in deliveries if time and each.arrived <= time]
            define = define_raw if layer == "raw" else define_quarantine
            define(self._context.project, self._snapshot, self._session, name, deliveries, self._sql)
        elif name in self._shapes:
            self._define_published(name)
        elif name in self._declared:
            self._session.define(name, typed_nulls(self._declared[name]))
        else:
            raise UsageError(
                f"{name} is no longer defined. Its deliveries are in raw.{feed}; `--at` reads the past."
            )

    @cached_property
    def _declared(self) -> dict[str, Schema]:
        return dict(self._context.definitions(self._snapshot).schemas)

    def _define_published(self, name: str) -> None:
        table = self._snapshot.table(name, self._shapes[name], self._at)
        if column := table.shape.partition_by:
            table = table.only(
                needed(self._session, self._sql, name, (column, table.partition_type), [*table.partitions])
            )
        if self._at is not None:
            require_kept(self._snapshot, [table], self._at)
        if dirty := sum(unit.is_dirty for unit in table.units):
            advice = "" if self._at is not None else " `lakegate status` tells what is needed."
            units = counted(dirty, "unit rests", "units rest")
            text = f"{name} is dirty: {units} on something recalled.{advice}"
            warnings.warn(text, DirtyWarning, stacklevel=8)
        self._session.expose(table)
