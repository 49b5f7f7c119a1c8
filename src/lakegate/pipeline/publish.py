"""Turning the final attempt into the changes of one catalog transaction."""

from collections.abc import Iterator
from dataclasses import replace

from lakegate.catalog import records
from lakegate.models.fold import history_columns
from lakegate.pipeline.adoption import grouped_as
from lakegate.pipeline.attempt import Attempt
from lakegate.pipeline.decryption import fails_pgp
from lakegate.pipeline.edits import checks_key
from lakegate.pipeline.feed_tables import layout_of
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.staged_table import StagedTable
from lakegate.project import Feed, feed_table
from lakegate.project.models import ModelOptions
from lakegate.units import Attribution, Audit, Batch, Changes, Event, Reason, TableState
from lakegate.units.headless import is_headless, without_header
from lakegate.units.wording import RunCode


def changes_for(final: Attempt) -> Changes:
    plan, project = final.plan, final.plan.project
    changes = Changes(plan.action, plan.reason, branch=plan.state.branch, planned_on=plan.state.commit)
    changes.decisions, changes.events = list(plan.decisions), list(plan.events)
    changes.datasets = _attributions(plan)
    commit = plan.state.next_commit()
    for batch in sorted(_storable_batches(plan), key=lambda batch: batch.arrived):
        _add_batch(changes, plan, batch, commit)
    for table in final.tables.values():
        _add_table(changes, plan, table)
    _drop_undefined_tables(changes, final)
    _add_table_states(changes, final)
    changes.audits |= final.audits
    changes.dirty = set(plan.dirty)
    # A dirty unit that is rebuilt or withdrawn is recalled with its source.
    changes.recalled = set(plan.recalled) | {unit.id for unit in changes.leaving if plan.is_dirty(unit)}
    outdated = _outdated_holds(plan, changes)
    changes.batches = [
        replace(batch, judged_inputs="") if batch.id in outdated else batch for batch in changes.batches
    ]
    changes.settled = "" if plan.frozen or plan.refusals or outdated else project.fingerprint
    if any(map(fails_pgp, plan.pending())):  # Keys are in no fingerprint, so each run tries them again.
        changes.settled = ""
    return changes


def _attributions(plan: Plan) -> dict[str, Attribution]:
    """Where no publisher is named, it is whoever runs the project. Making a decision is not running it."""
    project = plan.project
    declared: dict[str, Feed | ModelOptions] = {
        feed_table(name): feed for name, feed in project.feeds.items()
    }
    declared |= {name: model.options for name, model in project.models.items()}
    stored = records.datasets(plan.state) if plan.is_decision and not project.settings.publisher else {}
    return {
        name: project.attribution(
            definition.publisher or (stored[name].publisher if name in stored else None), definition.labels
        )
        for name, definition in declared.items()
    }


def _storable_batches(plan: Plan) -> Iterator[Batch]:
    """Yield the plan's batches. A header that may be a record is left out until someone approves it."""
    batches = plan.batches.values()
    # The parts of one set share their undeclared columns.
    headless = {
        batch.lead_or_id for batch in batches if batch.new_findings and is_headless(batch.new_findings)
    }
    for batch in batches:
        is_unpublished = batch.state != "published" and batch.commit is None
        if is_unpublished and batch.new_findings and batch.lead_or_id in headless:
            yield without_header(batch, batch.new_findings)
        else:
            yield batch


def _add_batch(changes: Changes, plan: Plan, batch: Batch, commit: int) -> None:
    stored, was_published = plan.state.as_stored(batch), plan.was_published(batch)
    if batch.state == "published" and not was_published:
        batch = replace(batch, commit=commit)
        changes.entering += batch.received_units
    elif was_published and batch.state != "published":
        batch = replace(batch, commit=None) if batch.is_pending else batch
        changes.leaving += batch.received_units
    _add_amendments(changes, plan, batch)
    # Its rows are recorded with it, whether or not they are current.
    if batch.state == "published" and batch != stored:
        sources = tuple(unit.id for unit in batch.received_units)
        changes.units += [replace(unit, sources=sources) for unit in batch.units if unit.is_staged]
    if (
        batch.sender
        and batch.feed in plan.project.feeds
        and (publisher := plan.project.publisher_of(batch.feed, batch.sender))
    ):
        changes.publishers[batch.id] = publisher
    if batch != stored:
        changes.batches.append(batch)
    if stored and _as_received(batch) != _as_received(stored):
        changes.revised.append(batch)
        changes.repointed |= {batch.id: batch.raw} if batch.raw != stored.raw else {}
    if batch.id in plan.results:
        changes.audits[batch.id] = Audit(plan.results[batch.id])
    if _is_news(plan, batch):
        changes.events.append(Event(batch.state, batch.ref, batch.reason, batch.id))


def _add_amendments(changes: Changes, plan: Plan, batch: Batch) -> None:
    stored = plan.state.as_stored(batch)
    new = batch.received_units[len(stored.received_units) :] if stored else ()
    if new:
        feed = plan.project.feeds[batch.feed]
        changes.datasets[batch.raw_unit.dataset] = plan.project.attribution(feed.publisher, feed.labels)
        changes.units += new
        changes.entering += new if plan.was_published(batch) else ()


def _as_received(batch: Batch) -> object:
    return batch.sender, batch.name, batch.raw, batch.sent


def _is_news(plan: Plan, batch: Batch) -> bool:
    """Whether its verdict has changed. Still being held by a check that held it before is no news."""
    before = plan.as_decided(batch)
    if batch.state != before.state:
        return True
    if batch.state != "held" or batch.id not in plan.results:
        return batch.state == "waiting" and str(batch.reason) != str(before.reason)
    known = {(result.subject, result.name) for result in plan.state.audit(batch.id).holding}
    return known.isdisjoint((result.subject, result.name) for result in plan.holding(batch))


def _add_table(changes: Changes, plan: Plan, table: StagedTable) -> None:
    changes.entering += table.entering
    changes.leaving += table.leaving
    changes.units += [unit for unit in table.entering if not unit.batch]
    published = plan.state.shapes.get(table.name)
    if table.shape != published and (published or table.entering):
        changes.shapes[table.name] = table.shape


def _drop_undefined_tables(changes: Changes, final: Attempt) -> None:
    plan = final.plan
    dirty = {unit.dataset for unit in plan.dirty_units}
    for name in plan.state.shapes:
        # It may have been renamed by the very edit that is refused.
        if name not in final.tables and (not plan.refusals or name in dirty):
            changes.leaving += plan.state.units(name)
            changes.shapes[name] = None


def _add_table_states(changes: Changes, final: Attempt) -> None:
    plan = final.plan
    changed = [name for name, table in final.tables.items() if table.has_changed]
    left_behind = {
        name
        for table in changed
        if plan.recalled
        for name in plan.definitions.graph.downstream([table]) - {table}
    }
    for name in dict.fromkeys([*final.tables, *plan.state.table_states]):
        before, after = plan.state.table_state(name), TableState()
        if table := final.tables.get(name):
            if feed := plan.project.feed_of(name):
                after = _feed_state(plan, feed, table, before)
                after = replace(after, since=(before.since or changes.time) if after.layout else None)
            elif name in plan.frozen:
                after = replace(before, is_dirty=before.is_dirty or name in left_behind)
            else:
                node = plan.definitions.graph.nodes[name]
                after = TableState(
                    checks_key=node.checks_key, fingerprints=plan.definitions.fingerprints[name]
                )
            after = replace(
                after,
                built_as=table.built_as,
                holes=dict(table.holes),
                refusals=plan.refusals.get(name, ()),
                is_frozen=bool(plan.refusals) and name in plan.frozen and name not in plan.refusals,
                is_withdrawn=table.is_withdrawn,
            )
        if after != before:
            changes.table_states[name] = after
        if {refusal.signature for refusal in after.refusals} - {
            refusal.signature for refusal in before.refusals
        }:
            first = after.refusals[0]
            changes.events.append(
                Event("refused", name, Reason.of(RunCode.CHECK_HOLDS, check=first.name, cause=first.reason))
            )


def _feed_state(plan: Plan, feed: str, table: StagedTable, before: TableState) -> TableState:
    is_frozen = table.name in plan.frozen
    layout = layout_of(plan, feed, is_frozen)
    added = tuple(
        column for column in table.shape.schema if column not in layout.schema + history_columns(layout)
    )
    if is_frozen:
        return TableState(before.layout, added, grouped_as=before.grouped_as, checks_key=before.checks_key)
    return TableState(
        layout,
        added,
        grouped_as=grouped_as(plan.project, feed),
        checks_key=checks_key(plan.project, feed),
    )


def _outdated_holds(plan: Plan, changes: Changes) -> set[str]:
    """Return the batches held against a baseline that this commit moves, for the next run to judge again."""
    moved = {unit.dataset for unit in changes.entering}
    return {
        id
        for id, audit in changes.audits.items()
        for result in audit.holding
        if result.table in moved and plan.definitions.is_against_published(result)
    }


def shrunk_partitions(final: Attempt) -> list[tuple[str, str]]:
    """Return each partition of a feed with senders that gains no unit, and loses some but not all."""
    shrunk = []
    for feed, layout in final.plan.definitions.layouts.items():
        if not layout.has_senders:
            continue
        table = final.tables[name := feed_table(feed)]
        losing = {unit.partition for unit in table.leaving} - {unit.partition for unit in table.entering}
        shrunk += [(name, partition) for partition in table.only(losing).partitions if partition is not None]
    return shrunk
