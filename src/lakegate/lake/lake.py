"""The public object. Each method loads only the parts it needs, so that commands start quickly."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from uuid import UUID

from lakegate.catalog import Catalog, LakeState, erasures, open_catalog, recent, records
from lakegate.errors import UsageError
from lakegate.lake.arguments import absolute_location, as_texts, require_reason
from lakegate.lake.branches import branch_named, branch_reports, drop_branch, require_main, run_branch
from lakegate.lake.history import commit_for
from lakegate.lake.idle import idle_result
from lakegate.lake.log import log_entries
from lakegate.lake.outboxes import drop_messages, sink_named
from lakegate.lake.refs import Slice, one_unit, resolve, warn_of_unknown_filters
from lakegate.lake.reports import data_units, delivery_reports, fault_report
from lakegate.lake.results import (
    BranchReport,
    DataUnit,
    DeliveryReport,
    Exported,
    Lineage,
    LogEntry,
    Measurement,
    Receipt,
    Rejects,
    RunResult,
    SenderReport,
    Status,
    TableReport,
    TableSummary,
)
from lakegate.lake.senders import require_senders, sender_named
from lakegate.lake.sinks import ExportRequest, Sinks
from lakegate.lake.spans import Bound, span_of
from lakegate.lake.status import status_report
from lakegate.pipeline.context import Context
from lakegate.pipeline.inboxes import find_new_offers
from lakegate.project import Project, load_project
from lakegate.storage import Inboxes, local_file
from lakegate.units import MAIN, Batch, State, TableDiff

if TYPE_CHECKING:
    from lakegate.drill import Drill
    from lakegate.lake.rows import Rows
    from lakegate.maintenance.compact import Compacted
    from lakegate.maintenance.copy import Copied
    from lakegate.maintenance.gc import Collected
    from lakegate.maintenance.verify import Verification

Ref = str | UUID
Moment = int | str | date
"""A commit's id, or a time. A day stands for its start."""


class Lake:
    """A project and its lake, from `lakegate.open`. Each call sees the definitions as they are then."""

    def __init__(
        self,
        root: Path,
        progress: Callable[[str, int, int], None] | None = None,
        sinks: Sinks | None = None,
        branch: str | None = None,
    ) -> None:
        self.root = root
        self.branch = branch_named(branch)
        self._progress = progress
        self._sinks = sinks
        self._catalogs: dict[object, Catalog] = {}

    def __repr__(self) -> str:
        return f"Lake({str(self.root)!r})"

    def run(self, *, dry_run: bool = False) -> RunResult:
        """Take in new files, apply edits, and publish all that passes in one commit."""
        context = self._context()
        if self.branch != MAIN:
            return run_branch(context, dry_run)
        with closing(Inboxes(self.root)) as inboxes:
            offers = find_new_offers(context.project, context.catalog, inboxes)
            # The engine is imported only if there is work. Sinks may be behind either way.
            if not (result := idle_result(context, offers, dry_run)):
                with context.warming_up():
                    from lakegate.lake import actions
                result = actions.receive(context, "run", offers, dry_run)
        result = replace(result, faults=tuple(map(fault_report, dict.fromkeys(offers.faults))))
        result = self._with_sinks_updated(context, result)
        if offers.outage:  # With no other inbox, this is a failed run, and schedulers count on exit code 1.
            raise offers.outage
        return result

    def ingest(
        self,
        feed: str,
        source: Any,
        *,
        name: str | None = None,
        dry_run: bool = False,
        sender: str | None = None,
    ) -> RunResult:
        """Deliver a file, bytes, a stream, an Arrow, pandas or Polars table, or an iterable of dicts."""
        from lakegate.lake import actions
        from lakegate.lake.handover import handed_over, handed_to, sender_for

        context = self._on_main("ingest")
        context.project.feed(feed)
        with handed_over(source, name) as offer:
            offers = handed_to(context.project, feed, offer, sender_for(context.project, feed, offer, sender))
            return self._with_sinks_updated(context, actions.receive(context, "ingest", offers, dry_run))

    def approve(self, ref: Ref, reason: str, *, dry_run: bool = False) -> RunResult:
        """Waive the failures that hold a delivery, a model's unit or an edit, and audit the rest."""
        from lakegate.lake import actions

        context = self._context_for(ref, reason)
        return self._with_sinks_updated(context, actions.approve(context, str(ref), reason, dry_run))

    def reject(self, ref: Ref, reason: str, *, dry_run: bool = False) -> RunResult:
        """Turn a held delivery down for good, accept a hole, or drop the messages that a sink refuses."""
        from lakegate.lake import actions

        self._on_main("reject")
        context = self._context_for(ref, reason, may_be_sink=True)
        if sink := sink_named(context.project, ref):
            dropped = drop_messages(context, sink, reason, dry_run)
            return RunResult(dry_run=dry_run, dropped_messages=dropped)
        return self._with_sinks_updated(context, actions.reject(context, str(ref), reason, dry_run))

    def recall(
        self, ref: Ref, reason: str, *, replace_with: Any = None, dry_run: bool = False, rebuild: bool = True
    ) -> RunResult:
        """Withdraw a delivery or unit and rebuild all that rests on it, in one commit."""
        from lakegate.lake import actions, files
        from lakegate.lake.handover import handed_over

        self._on_main("recall")
        context = self._context_for(ref, reason)
        with context.catalog.read() as state:
            is_file = files.is_file(state, resolve(context.project, state, ref))
        with nullcontext() if replace_with is None else handed_over(replace_with, None) as correction:
            if is_file:
                result = files.recall_file(context, str(ref), reason, correction, dry_run)
            else:
                result = actions.recall(context, str(ref), reason, correction, dry_run, rebuild)
        return self._with_sinks_updated(context, result)

    def rejects(self, ref: Ref, to: str | os.PathLike[str]) -> Rejects:
        """Write a delivery's quarantined records to a `.csv` or `.xlsx` file, to be mended."""
        from lakegate.lake import mending

        with self._reading() as (context, state):
            return mending.rejects(context, state, str(ref), Path(to))

    def amend(
        self,
        ref: Ref,
        file: str | os.PathLike[str],
        reason: str,
        *,
        approve: bool = False,
        dry_run: bool = False,
    ) -> RunResult:
        """Put the file's records in the place of the delivery's quarantined ones, and judge it again."""
        from lakegate.lake import mending

        self._on_main("amend")
        context = self._context_for(ref, reason)
        return self._with_sinks_updated(
            context, mending.amend(context, str(ref), Path(file), reason, approve, dry_run)
        )

    def erase(
        self,
        column: str,
        values: str | int | Sequence[str | int],
        reason: str,
        *,
        feeds: Sequence[str] = (),
        dry_run: bool = False,
    ) -> Receipt:
        """Remove, for good, the records that have one of the values in a column, and keep them out."""
        from lakegate.lake.erase import erase
        from lakegate.pipeline.erasure_request import ErasureRequest

        context = self._on_main("erase")
        request = ErasureRequest(column, as_texts(values), as_texts(feeds))
        return erase(context, request, reason, dry_run, partial(self._finish, context))

    def publish(
        self,
        dataset: str,
        file: str | os.PathLike[str],
        *,
        sources: Sequence[Ref] = (),
        labels: Mapping[str, str] | None = None,
        publisher: str | None = None,
    ) -> DataUnit:
        """Keep any file as a unit. It turns dirty if one of its sources is recalled."""
        from lakegate.lake import files

        refs = [str(sources)] if isinstance(sources, str | UUID) else list(map(str, sources))
        return files.publish(
            self._on_main("publish"), dataset, local_file(Path(file)), refs, labels or {}, publisher
        )

    def replicate(
        self, ref: Ref, url: str | os.PathLike[str], *, labels: Mapping[str, str] | None = None
    ) -> tuple[DataUnit, ...]:
        """Give units a further location, in a folder or bucket, proved by checksum."""
        from lakegate.lake import files

        return files.replicate(self._context(), str(ref), absolute_location(url), labels or {})

    def export(
        self,
        format: Literal["postgres", "delta", "iceberg", "duckdb"],
        tables: Sequence[str] = (),
        *,
        to: str | os.PathLike[str] | None = None,
        schema: str | None = None,
        reload: bool = False,
        take_over: bool = False,
    ) -> Exported:
        """Export these tables, or all, once. `to` is a database's URL for postgres, and a file for duckdb."""
        if not self._sinks:
            raise UsageError("To export, get the lake from `lakegate.open`.")
        names = [tables] if isinstance(tables, str) else tables
        return self._sinks.export(
            self._on_main("export"), ExportRequest(format, names, to, schema, reload, take_over)
        )

    def sql(self, query: str, *, at: Moment | None = None) -> "Rows":
        """Query the published tables, as they are or as they were. Warns `DirtyWarning` if one is dirty."""
        from lakegate.lake import queries

        with self._reading() as (context, state):
            return queries.query(context, state, query, None if at is None else commit_for(state, at))

    def status(self) -> Status:
        """What is held, waiting, dirty, late, unreadable or behind, and how each sender stands."""
        with self._reading() as (context, state):
            return status_report(context, state)

    def log(self, *, limit: int | None = None, offset: int = 0) -> tuple[LogEntry, ...]:
        """Who did what, when and why; newest first."""
        with self._reading() as (_, state):
            return log_entries(state, limit, offset)

    def show(
        self,
        ref: Ref,
        *,
        limit: int | None = None,
        offset: int = 0,
        since: Bound | None = None,
        until: Bound | None = None,
    ) -> DeliveryReport | TableReport | DataUnit | SenderReport:
        """Describe a delivery, table, partition, unit or `feed/sender`.

        With `limit`, a table lists only its last units. `since` and `until`, each a date, a time or how
        long ago, choose the span of the senders' scorecards.
        """
        span = span_of(since, until)
        with self._reading() as (context, state):
            if sender := sender_named(context.project, state, ref):
                from lakegate.lake.tables import sender_report

                return sender_report(context.project, state, *sender, span)
            target = resolve(context.project, state, ref)
            if any(span):
                require_senders(context.project, target)
            if isinstance(target, Batch):
                return delivery_reports(state, [target])[0]
            if isinstance(target, Slice):
                from lakegate.lake.tables import invariants, table_report

                report = table_report(context, state, target, limit, offset, span)
                return replace(report, invariants=invariants(context, state, target))
        return self.unit(target.id)

    def unit(self, ref: Ref) -> DataUnit:
        """The one unit that `ref` names; for a delivery, the unit that holds its bytes."""
        with self._reading() as (context, state):
            unit = one_unit(state, resolve(context.project, state, ref))
            return data_units(state, records.unit_records(state, [unit.id]))[0]

    def fetch(self, ref: Ref) -> Path:
        """A local path to a unit's bytes, such as a delivery exactly as it was sent. Do not change it."""
        with self._reading() as (context, state):
            return state.storage.fetch(one_unit(state, resolve(context.project, state, ref)).file)

    def deliveries(
        self,
        feed: str | None = None,
        *,
        state: State | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> tuple[DeliveryReport, ...]:
        """Deliveries in order of arrival; with `limit`, the last ones, leaving out the last `offset`."""
        with self._reading() as (context, lake_state):
            warn_of_unknown_filters(context.project, lake_state, feed, state)
            return delivery_reports(lake_state, recent.batches(lake_state, feed, state, limit, offset))

    def tables(self) -> tuple[str, ...]:
        """The names of the feeds' tables, the models and the datasets of files."""
        return tuple(self.graph())

    def summaries(self) -> tuple[TableSummary, ...]:
        """Each of `tables`, with its kind and description."""
        from lakegate.lake.tables import table_summaries

        with self._reading() as (context, state):
            return table_summaries(context.project, state)

    def graph(self) -> Mapping[str, tuple[str, ...]]:
        """The tables that each table reads. Each comes after its inputs."""
        from lakegate.lake.tables import table_inputs

        with self._reading() as (context, state):
            return table_inputs(context.project, state)

    def measurements(self, ref: Ref, *, limit: int = 30) -> tuple[Measurement, ...]:
        """Each check's results for the last `limit` deliveries or partitions up to `ref`, oldest first."""
        from lakegate.lake.measurements import measurements, sender_measurements

        with self._reading() as (context, state):
            if sender := sender_named(context.project, state, ref):
                return sender_measurements(state, *sender, limit)
            return measurements(context.project, state, resolve(context.project, state, ref), limit)

    def failing_rows(self, ref: Ref, check: str) -> "Rows":
        """All the rows that fail one check of a delivery, table or unit."""
        from lakegate.lake import queries

        with self._reading() as (context, state):
            return queries.failing_rows(context, state, resolve(context.project, state, ref), check)

    def quarantine(self, ref: Ref) -> "Rows":
        """The records of a delivery or feed that were turned away, as sent, with their reasons."""
        from lakegate.lake import queries

        with self._reading() as (context, state):
            return queries.quarantined(context, state, resolve(context.project, state, ref))

    def lineage(
        self, ref: Ref, *, direction: Literal["up", "down", "both"] = "both", limit: int | None = None
    ) -> Lineage:
        """What `ref` was built from, and what was built from it; with `limit`, each table's latest units."""
        from lakegate.lake.lineage import trace

        with self._reading() as (context, state):
            target = resolve(context.project, state, ref)
            return trace(state, target, direction != "down", direction != "up", limit)

    def diff(
        self, old: Moment | None = None, new: Moment | None = None, *, tables: Collection[str] = ()
    ) -> tuple[TableDiff, ...]:
        """Rows added, removed and changed between two commits; by default, by the latest one.

        On a branch, the default is what it changes in `main`.
        """
        from lakegate.lake.diffs import diff_branch, diff_commits

        tables = [tables] if isinstance(tables, str) else tables
        with self._reading() as (context, state):
            if self.branch != MAIN and old is None and new is None:
                return diff_branch(context, state, tables)
            last = state.commit if new is None else commit_for(state, new)
            first = max(last - 1, 0) if old is None else commit_for(state, old)
            return diff_commits(context, state, first, last, tables)

    def branches(self) -> tuple[BranchReport, ...]:
        """Every branch but `main`."""
        with self._context().catalog.read() as state:
            return branch_reports(state)

    def drop_branch(self, name: str) -> None:
        """Forget a branch. `gc` then deletes the files that only it needed."""
        drop_branch(self._context(), name)

    def drill(
        self, feed: str, *, sender: str | None = None, faults: Sequence[str] = (), share: float | None = None
    ) -> "Drill":
        """Corrupt a copy of the feed's latest delivery, a fault at a time, and see what notices.

        `faults` takes the place of the feed's list, and `share` of each fault's usual rows.
        """
        from lakegate.drill import run_drill

        context = self._context()
        context.project.feed(feed)
        with context.workspace(scratch=True) as workspace, workspace.plan("drill") as plan:
            return run_drill(plan, feed, sender, [faults] if isinstance(faults, str) else faults, share)

    def verify(self, *, rebuild: bool = False, repair: bool = False) -> "Verification":
        """Check every stored file against the catalog; with `rebuild`, every table against a fresh build.

        With `repair`, missing and damaged files are first rebuilt from their sources, where they can be.
        Each PostgreSQL export is compared with the lake.
        """
        from lakegate.maintenance.verify import verify

        context = self._context()
        verification = verify(context, rebuild, repair)
        problems = (*verification.problems, *(self._sinks.compare(context) if self._sinks else ()))
        return replace(verification, ok=not problems, problems=problems)

    def gc(self, *, dry_run: bool = False) -> "Collected":
        """Delete the files that nothing needs any longer. Raw bytes are always kept."""
        from lakegate.maintenance.gc import collect

        return collect(self._context(), dry_run, self._sinks.outdated_files if self._sinks else None)

    def compact(self, *, dry_run: bool = False) -> "Compacted":
        """Join small files and compress deliveries' bytes. No table, commit or unit's id changes."""
        from lakegate.maintenance.compact import compact

        context = self._context()
        compacted = compact(context, dry_run)
        self._with_sinks_updated(context, RunResult(dry_run=dry_run))
        return compacted

    def copy(self, *, catalog: str | None = None, storage: str | None = None) -> "Copied":
        """Copy the lake and its history to another catalog, another storage or both, and verify the copy."""
        from lakegate.maintenance.copy import copy

        return copy(self._context(), catalog, storage)

    def _context(self) -> Context:
        project = load_project(self.root)
        return Context(project, self._catalog(project), self._progress, self.branch)

    def _on_main(self, action: str) -> Context:
        require_main(context := self._context(), action)
        return context

    def _context_for(self, ref: Ref, reason: str, may_be_sink: bool = False) -> Context:
        """A decision that is wrongly put changes nothing, and does not wait for the lease to say so."""
        require_reason(reason)
        with self._reading() as (context, state):
            if not (may_be_sink and sink_named(context.project, ref)):
                resolve(context.project, state, ref)
        return context

    def _catalog(self, project: Project) -> Catalog:
        settings = project.settings
        key = (settings.catalog, settings.storage, *settings.prefer.items())
        if key not in self._catalogs:
            self._catalogs[key] = open_catalog(project)
        catalog = self._catalogs[key]
        # Each call proves the files that it builds on for itself.
        return Catalog(catalog.database, replace(catalog.storage, verified=set()))

    @contextmanager
    def _reading(self) -> Iterator[tuple[Context, LakeState]]:
        context = self._context()
        with context.catalog.read(branch=self.branch) as state:
            state.require_branch()
            yield context, state

    def _with_sinks_updated(self, context: Context, result: RunResult) -> RunResult:
        if not result.dry_run and self.branch == MAIN:
            self._finish(context, result)
        return result

    def _finish(self, context: Context, result: RunResult) -> int:
        """Update the sinks, then purge what an erasure has left. Returns how many files that deleted."""
        if sinks := self._sinks:
            sinks.update(context, result)
        with context.catalog.read() as state:
            if not erasures.traces(state):
                return 0
        from lakegate.maintenance.purge import purge

        return purge(context, sinks.refresh, sinks.outdated_files) if sinks else purge(context)
