"""The lake as one request to the review page sees it. None of this is public."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from uuid import UUID

from lakegate.catalog import LakeState, recent, records
from lakegate.lake import actions
from lakegate.lake.lake import Lake, Ref
from lakegate.lake.lateness import expectations
from lakegate.lake.log import log_entry, without_quoted_values
from lakegate.lake.outboxes import ExportReport, export_reports, sink_named
from lakegate.lake.refs import Slice, Target, batches_behind, current_units, one_unit, resolve
from lakegate.lake.reports import data_units, delivery_reports
from lakegate.lake.results import (
    DataUnit,
    DeliveryReport,
    FeedReport,
    LogEntry,
    RunResult,
    SenderReport,
    Status,
    TableReport,
)
from lakegate.lake.senders import grid, sender_named, with_scorecards
from lakegate.lake.spans import Bound, span_of
from lakegate.lake.staleness import Seen
from lakegate.lake.status import feed_report, status_report
from lakegate.lake.tables import table_report
from lakegate.pipeline.context import Context
from lakegate.project import Project, load_project
from lakegate.units import PENDING, Batch


class Review(Lake):
    """It reads the definitions once, so that a preview and its fingerprint cannot differ."""

    def __init__(self, lake: Lake, branch: str | None = None) -> None:
        super().__init__(lake.root, lake._progress, lake._sinks, branch or lake.branch)
        self._catalogs = lake._catalogs
        self._precondition: Callable[[Project, LakeState], None] | None = None

    @cached_property
    def project(self) -> Project:
        return load_project(self.root)

    def seen(self) -> Seen:
        """Ask this before all else, so that a change while the page is drawn makes it stale."""
        with self._reading() as (_, state):
            return Seen.of(self.project, state)

    def unchanged_since(self, seen: Seen, with_files: bool) -> "Review":
        """Raise StaleError if anything has changed since `seen`. Return a lake whose writes check again."""
        guarded = Review(self)
        guarded.project, guarded._precondition = (
            self.project,
            partial(seen.require_current, with_files=with_files),
        )
        with self._reading() as (_, state):  # The decision may no longer make sense, and so fail sooner.
            seen.require_current(self.project, state, with_files)
        return guarded

    def may_have_edits(self) -> bool:
        """Whether a decision could apply definitions that no run has."""
        with self._reading() as (_, state):
            return not state.is_settled(self.project.fingerprint)

    def reject(self, ref: Ref, reason: str, *, dry_run: bool = False) -> RunResult:
        """Raises AlreadyDecided on a repeat, whose reason would not go on record."""
        if sink_named(self.project, ref):
            return super().reject(ref, reason, dry_run=dry_run)
        self._on_main("reject")
        context = self._context_for(ref, reason)
        result = actions.reject(context, str(ref), reason, dry_run, may_repeat=False)
        return self._with_sinks_updated(context, result)

    def later_version(self, ref: Ref) -> UUID | None:
        """If a REF names a pending delivery that has been sent again, return the resend's id."""
        with self._reading() as (_, state):
            target = resolve(self.project, state, ref, *PENDING)
            if not (isinstance(target, Batch) and target.is_pending):
                return None
            return delivery_reports(state, [target])[0].resent_as

    def target(self, ref: Ref) -> Target | tuple[str, str]:
        """Return what a REF names; for a sender, its feed and name."""
        with self._reading() as (_, state):
            return sender_named(self.project, state, ref) or resolve(self.project, state, ref)

    def outline(self) -> Status:
        """Return `status` without its senders."""
        with self._reading() as (context, state):
            return status_report(context, state, with_senders=False)

    def feed(self, name: str) -> FeedReport:
        """Return a feed as `outline` has it."""
        self.project.feed(name)
        with self._reading() as (_, state):
            return feed_report(self.project, state, name, records.batch_counts(state))

    def table(self, table: str, limit: int, offset: int) -> TableReport:
        with self._reading() as (context, state):
            return table_report(context, state, Slice(table), limit, offset)

    def grid(self, feed: str, since: Bound | None, until: Bound | None) -> tuple[SenderReport, ...]:
        """Return a feed's senders, with empty scorecards."""
        with self._reading() as (_, state):
            return grid(self.project, state, feed, span_of(since, until))

    def with_scorecards(self, senders: Sequence[SenderReport]) -> tuple[SenderReport, ...]:
        with self._reading() as (_, state):
            return with_scorecards(self.project, state, senders)

    def late_senders(self, feed: str) -> list[str]:
        with self._reading() as (_, state):
            expected = expectations(self.project, state, feed)
        return [sender for sender in expected if sender and expected[sender].is_late]

    def sent_by(self, feed: str, sender: str, limit: int, offset: int) -> tuple[DeliveryReport, ...]:
        """Return one sender's part of `deliveries`."""
        with self._reading() as (_, state):
            return delivery_reports(state, recent.batches(state, feed, None, limit, offset, sender))

    def is_name_taken(self, feed: str, name: str) -> bool:
        """Whether a delivery of this name is published or pending."""
        with self._reading() as (_, state):
            return bool(state.batches(feed, [*PENDING, "published"], [name]))

    def set_members(self, delivery: UUID) -> tuple[DeliveryReport, ...]:
        """Return the deliveries of this one's set, itself included. None has been replaced."""
        with self._reading() as (_, state):
            keys = [batch.set_key for batch in state.batches_by_id([str(delivery)]) if batch.set_key]
            return delivery_reports(
                state, [batch for batch in state.members(keys) if batch.state != "replaced"]
            )

    def deliveries_behind(self, ref: Ref, limit: int) -> tuple[DeliveryReport, ...]:
        """Return the latest deliveries behind a feed's unit or partition, or an amendment; else none."""
        with self._reading() as (_, state):
            target = resolve(self.project, state, ref)
            if isinstance(target, Batch):
                return ()
            if not (target.dataset.startswith("raw.") or self.project.feed_of(target.dataset)):
                return ()
            return delivery_reports(state, batches_behind(state, current_units(state, target))[-limit:])

    def neighbours(self, ref: Ref, is_up: bool, limit: int, offset: int) -> tuple[DataUnit, ...]:
        """Return a unit's direct sources, or the units built directly from it; the latest first."""
        with self._reading() as (_, state):
            unit = one_unit(state, resolve(self.project, state, ref))
            ids = recent.neighbours(state, unit.id, is_up, limit, offset)
            found = sorted(records.unit_records(state, ids), key=lambda record: ids.index(record.unit.id))
            return data_units(state, found, set())

    def delivery_names(self, units: Sequence[DataUnit]) -> dict[UUID, str]:
        """Return, for each unit that is a delivery's accepted rows, that delivery's name."""
        with self._reading() as (_, state):
            return {
                UUID(id): name for id, name in records.batch_names_of(state, [str(unit.id) for unit in units])
            }

    def history(self, ref: Ref, limit: int) -> tuple[LogEntry, ...]:
        """Return the log's latest entries about a delivery, table or unit, newest first."""
        with self._reading() as (_, state):
            target = resolve(self.project, state, ref)
            if isinstance(target, Slice):
                about = records.is_about_table(target.dataset)
            else:
                units = target.received_units if isinstance(target, Batch) else [target]
                about = records.is_about_units([unit.id for unit in units])
            events = records.events(state, limit, about=about)
        return without_quoted_values(self.project, map(log_entry, events))

    def log(self, *, limit: int | None = None, offset: int = 0) -> tuple[LogEntry, ...]:
        return without_quoted_values(self.project, super().log(limit=limit, offset=offset))

    def feeds_reading(self, id: UUID) -> set[str]:
        """Return the feeds that have received the bytes of this delivery, or of an amendment's delivery."""
        with self._reading() as (_, state):
            batches = state.batches_by_id([str(id)]) or batches_behind(state, state.units_by_id([str(id)]))
            alike = state.batches_with_bytes({batch.raw.sha256 for batch in batches})
        return {batch.feed for batch in (*batches, *alike)}

    def exports(self) -> list[ExportReport]:
        with self._reading() as (_, state):
            return list(export_reports(self.project, state))

    def _context(self) -> Context:
        catalog = self._catalog(self.project)
        return Context(self.project, catalog, self._progress, self.branch, self._precondition)
