"""Answering SQL: only the tables that a query names are set up, and only the partitions it can need."""

import logging
import re
import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cached_property

from lakegate.catalog import LakeState, records
from lakegate.engine import Session, ident, syntax, typed_nulls
from lakegate.engine.pruning import needed
from lakegate.errors import DefinitionError, DirtyWarning, UsageError, counted, did_you_mean
from lakegate.lake.history import require_kept
from lakegate.lake.holes import withdrawn_at_base, withdrawn_refs
from lakegate.lake.masking import may_show_failures
from lakegate.lake.meta import META_TABLES, define_meta
from lakegate.lake.received import batch_quarantine, quarantine_rows, raw_rows
from lakegate.lake.refs import Slice, Target
from lakegate.lake.rows import Rows
from lakegate.pipeline.context import Context
from lakegate.project import feed_table
from lakegate.units import Batch, Schema, Table

log = logging.getLogger("lakegate")

_EXPLAIN = re.compile(r"\s*explain(\s+analy[sz]e)?\s", re.IGNORECASE)
_MOST_NAMED = 3
_DUCKDB_SCHEMAS = ("information_schema", "pg_catalog", "main")


def query(context: Context, state: LakeState, sql: str, at: int | None) -> Rows:
    explain = prefix[0] if (prefix := _EXPLAIN.match(sql)) else ""
    select = sql.removeprefix(explain)

    def prepare(session: Session) -> str:
        try:
            _Tables(context, state, session, select, at).expose()
        except syntax.BadSql as error:
            raise UsageError(f"The query cannot be run: {error} (line {error.line}).") from None
        return explain + syntax.bare(select)

    rows = _rows(context, state, prepare)
    rows.schema  # noqa: B018 - a wrong query is reported here, not at the first fetch.
    return rows


def failing_rows(context: Context, state: LakeState, target: Target, check: str) -> Rows:
    if isinstance(target, Slice):
        units = [unit.id for unit in state.units(target.dataset, target.partitions)]
        results = [
            refusal
            for refusal in state.table_state(target.dataset).refusals
            if target.covers(refusal.partition)
        ]
    elif isinstance(target, Batch) and not may_show_failures(context.project.feeds.get(target.feed), target):
        raise UsageError(
            f"{target.ref} was judged before a column was masked, so its failing rows are not shown. "
            "If it is published or held, `lakegate run` judges it again."
        )
    else:
        units, results = [target.id], []
    results += [result for audit in state.audits(units).values() for result in audit.results]
    listable = [(result.name, result.evidence) for result in results if result.evidence]
    files = [evidence for name, evidence in listable if name == check]
    if not files:
        names = ", ".join(f"`{name}`" for name in dict(listable)) or "none"
        raise UsageError(f"No rows are on record as failing `{check}`. The checks that have some: {names}.")

    def prepare(session: Session) -> str:
        rows = " UNION ALL BY NAME ".join(f"FROM {session.read(file)}" for file in files)
        return f"FROM ({rows}) ORDER BY ALL"

    return _rows(context, state, prepare)


def quarantined(context: Context, state: LakeState, target: Target) -> Rows:
    name = target.feed if isinstance(target, Batch) else context.project.feed_of(target.dataset) or ""
    feed = context.project.feeds.get(name)
    place = ["file", *(column[1:] for column in (feed.places if feed else ())), "line"]
    if not isinstance(target, Batch) and feed and feed.has_senders:
        place.insert(0, "sender")
    columns = "".join(f"_{column} AS {column}, " for column in place)
    select = f"SELECT {columns}array_to_string(_reasons, '; ') AS reasons, _record AS record"
    if isinstance(target, Batch):
        return _rows(
            context, state, lambda session: f"{select} FROM ({batch_quarantine(session, target, feed)})"
        )
    if not feed:
        raise UsageError(f"{target.dataset} has no quarantine; name a feed or a delivery.")
    if target.partition is not None:
        log.warning("A quarantined record is in no partition, so this lists the whole feed %s.", name)
    return query(context, state, f"{select} FROM quarantine.{ident(name)} ORDER BY {', '.join(place)}", None)


def _rows(context: Context, state: LakeState, prepare: Callable[[Session], str]) -> Rows:
    with ExitStack() as stack:
        engine = stack.enter_context(closing(context.engine(state)))
        session = stack.enter_context(engine.session())
        rows = Rows(engine, session, prepare(session))
        stack.pop_all()
    return rows


class _Tables:
    def __init__(
        self, context: Context, state: LakeState, session: Session, sql: str, at: int | None
    ) -> None:
        self._context = context
        self._state = state
        self._session = session
        self._sql = sql
        self._at = at
        self._shapes = state.shapes if at is None else state.shapes_at(at)
        self._feeds = {*context.project.feeds}
        self._feeds |= {
            name.removeprefix("raw.") for name in records.datasets(state) if name.startswith("raw.")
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
        contract = self._context.project.feeds.get(feed)
        if layer == "meta":
            define_meta(self._context.project, self._state, self._session, name, self._sql)
        elif layer == "raw":
            self._session.define(
                name, raw_rows(self._state, self._session, name, self._batches(feed), self._sql, contract)
            )
        elif layer == "quarantine":
            self._session.define(
                name, quarantine_rows(self._session, name, self._batches(feed), self._sql, contract)
            )
        elif name in self._shapes:
            self._define_published(name)
        elif name in self._declared:
            self._session.define(name, typed_nulls(self._declared[name]))
            self._warn_if_dirty(name, 0)
        else:
            raise UsageError(
                f"{name} is no longer defined. Its deliveries are in raw.{feed}; `--at` reads the past."
            )

    @cached_property
    def _declared(self) -> dict[str, Schema]:
        return dict(self._context.definitions(self._state).schemas)

    def _batches(self, feed: str) -> list[Batch]:
        if self._at is None:
            return self._state.batches(feed)
        time = records.commit_time(self._state, self._at)
        return [batch for batch in self._state.batches(feed) if time and batch.arrived <= time]

    def _define_published(self, name: str) -> None:
        state, shape = self._state, self._shapes[name]
        past = None if self._at is None else state.table(name, shape, self._at)
        partitions = None
        if shape.partition_by and shape.partition_by.lower() in self._sql.lower():  # Or it filters none.
            names = [*(past.partitions if past else state.partition_sizes(name))]
            wanted = needed(self._session, self._sql, name, (shape.partition_by, shape.partition_type), names)
            partitions = wanted if len(wanted) < len(names) else None
        table = past or Table(name, shape, tuple(state.units(name, partitions)))
        table = table if partitions is None else table.only(partitions)
        if self._at is not None:
            require_kept(self._state, [table], self._at)
            self._require_masked(table, self._at)
        self._warn_if_dirty(name, sum(unit.is_dirty for unit in table.units))
        self._session.storage.trust(unit.file for unit in table.units)
        self._session.expose(table)

    def _require_masked(self, table: Table, commit: int) -> None:
        project = self._context.project
        if not any(feed.masked for feed in project.feeds.values()):
            return
        from lakegate.pipeline.before_masks import unmasked_at

        present = {unit.id for unit in self._state.units(table.name)}
        is_gone = any(unit.id not in present for unit in table.units)
        if is_gone and (column := unmasked_at(project, self._state, self._session, table.name, commit)):
            raise UsageError(
                f"{table.name} cannot be read at commit {commit}, when {column} was not yet masked. "
                "Choose a later commit; `lakegate log` lists them."
            )

    def _warn_if_dirty(self, name: str, dirty_units: int) -> None:
        advice = "" if self._at is not None else " `lakegate status` tells what is needed."
        problem = "dirty"
        if dirty_units:
            cause = f"{counted(dirty_units, 'unit rests', 'units rest')} on something recalled"
        elif self._at is None and records.is_dirty_as_a_whole(self._state, name):
            cause = "it has not been rebuilt since a recall or an erasure"
        elif self._at is None and (refs := self._withdrawn_behind(name)):
            problem, cause = "incomplete", f"a recall has withdrawn {', '.join(refs[:_MOST_NAMED])}"
        else:
            return
        warnings.warn(f"{name} is {problem}: {cause}.{advice}", DirtyWarning, stacklevel=9)

    def _withdrawn_behind(self, name: str) -> list[str]:
        """Return the REFs of the withdrawn units that this table lacks, or was built without."""
        if not records.has_withdrawals(self._state):
            return []
        from lakegate.models.graph import build_graph

        refs = {table: withdrawn_refs(table, stored) for table, stored in self._state.table_states.items()}
        for table, ref in sorted(withdrawn_at_base(self._state)):
            refs.setdefault(table, []).append(ref)
        if not any(refs.values()):
            return []
        try:
            tables = build_graph(self._context.project).upstream([name])
        except DefinitionError:  # What is published can be read while a model is broken.
            tables = {name}
        return [ref for table in sorted(tables) for ref in refs.get(table, ())]
