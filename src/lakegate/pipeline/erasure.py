"""Taking erased records out of batches: out of all of them once, and afterwards out of each new one."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from lakegate.catalog import arrivals, erasures, lineage
from lakegate.errors import RefusedError, UsageError
from lakegate.gate.erase_task import Copy, EraseTask, Reading
from lakegate.pipeline.attempt import Attempt
from lakegate.pipeline.decryption import fails_pgp
from lakegate.pipeline.diffs import preview
from lakegate.pipeline.plan import Plan, grouped
from lakegate.pipeline.row_gate import gate, gate_task, outdated
from lakegate.project import feed_table
from lakegate.units import Batch, Changes, Decision, Event, Reason, files_in
from lakegate.units.deliveries import Rewritten
from lakegate.units.erasures import ErasedValues, Erasure, Trace
from lakegate.units.wording import RunCode

_STATES = ("published", "held", "waiting", "rejected", "recalled", "replaced")


def erase_records(plan: Plan, new: Sequence[Erasure] = (), spared: Collection[str] = ()) -> Plan:
    """Return the plan with each batch that has erased records on a copy without them.

    `spared` has the ids of batches that are known to have none of the `new` erasures' values.
    """
    known = list({erasure.id: erasure for erasure in (*erasures.stored(plan.state), *new)}.values())
    if not known:
        return plan
    plan = replace(plan, erasures=tuple(erasure for erasure in known if not erasure.is_applied))
    spared = spared if len(plan.erasures) == len(new) else ()
    by_feed = _by_feed(plan, known)
    due = [batch for feed in by_feed if by_feed[feed] for batch in _due(plan, feed, spared)]
    unreadable: dict[str, Copy | None] = {batch.id: None for batch in due if fails_pgp(batch)}
    plan = replace(
        plan, copies=unreadable | _copies(plan, [batch for batch in due if not fails_pgp(batch)], by_feed)
    )
    rewritten = [
        _on_copy(batch, copy) for batch in plan.by_id(plan.copies) if (copy := plan.copies[batch.id])
    ]
    events = (
        Event("erased", batch.ref, Reason.of(RunCode.RECORDS_ERASED, records=copy.records), batch.id)
        for batch in rewritten
        if (copy := plan.copies[batch.id]) and copy.records
    )
    return _regated(replace(plan.with_batches(rewritten), events=(*plan.events, *events)), rewritten)


def require_none_erased(plan: Plan, amended: Batch) -> None:
    """Raise UsageError if a batch's latest amendment gives a record an erased value."""
    by_feed = _by_feed(plan, erasures.stored(plan.state))
    if by_feed[amended.feed] and _copies(plan, [amended], by_feed).get(amended.id):
        raise UsageError(
            f"This amendment gives a record of {amended.ref} a value that has been erased. "
            "Nothing was changed. Leave that record out."
        )


def _by_feed(plan: Plan, known: Sequence[Erasure]) -> dict[str, dict[str, ErasedValues]]:
    """Return the erased values, by feed and column."""
    by_feed: dict[str, dict[str, ErasedValues]] = {feed: {} for feed in plan.project.feeds}
    for erasure in known:
        for feed in [erasure.feed] if erasure.feed in by_feed else _successors(plan, erasure):
            earlier = by_feed[feed].get(erasure.column, erasure.values)
            by_feed[feed][erasure.column] = earlier | erasure.values
    return by_feed


def _successors(plan: Plan, erasure: Erasure) -> list[str]:
    """Return the feeds that may be an erasure's own, which is gone, under a new name."""
    return [
        name
        for name, feed in plan.project.feeds.items()
        if erasure.column in feed.columns and not arrivals.any_before(plan.state, name, erasure.time)
    ]


def _due(plan: Plan, feed: str, spared: Collection[str]) -> list[Batch]:
    """Return the batches that have not been searched as the contract now reads them."""
    if any(erasure.feed == feed for erasure in plan.erasures):
        return [batch for batch in plan.find(feed, _STATES) if batch.id not in spared]
    pending = (batch for batch in plan.in_hand(feed) if batch.is_pending)
    return [
        batch
        for batch in (*pending, *(batch for batch in outdated(plan, feed) if batch.state == "published"))
        if not batch.gate_key.startswith(plan.definitions.rows_key(feed, batch.sender))
    ]


def _copies(
    plan: Plan, due: Sequence[Batch], by_feed: Mapping[str, Mapping[str, ErasedValues]]
) -> dict[str, Copy | None]:
    """Batches with the same bytes all move to copies, or else a file would keep the records."""
    checksums = {batch.raw.sha256 for batch in due}
    twins = plan.by_id({batch.id for batch in (*plan.state.batches_with_bytes(checksums), *due)})
    sharing = [batch for batch in twins if batch.raw.sha256 in checksums and batch.feed in plan.project.feeds]
    stored = plan.state.batches_by_id([batch.id for batch in sharing if batch.commit is not None])
    earlier = dict(zip((batch.id for batch in stored), plan.state.findings(stored, False), strict=True))

    def reading(batch: Batch) -> Reading:
        columns = tuple(name for name, _ in plan.definitions.schemas[feed_table(batch.feed)])
        return Reading(gate_task(plan, batch, [batch], (), earlier), by_feed[batch.feed], columns)

    groups = grouped(sharing, lambda batch: batch.raw.sha256)
    tasks = {
        ("erase", *(unit.file for batch in batches for unit in batch.received_units)): EraseTask(
            tuple(map(reading, batches))
        )
        for batches in groups.values()
    }
    copies: dict[str, Copy | None] = {}
    for batches, made in zip(groups.values(), plan.tasks.run("erasing", tasks), strict=True):
        ids = [batch.id for batch in batches]
        copies |= dict.fromkeys(ids) if made is None else dict(zip(ids, made, strict=False))
    return copies


def _on_copy(batch: Batch, copy: Copy) -> Batch:
    result, before = batch.gate_result, copy.before or batch.gate_result.rewritten or Rewritten(0)
    amendments = tuple(
        replace(one, file=file) for one, file in zip(result.amendments, copy.amendments, strict=False)
    )
    rewritten = replace(before, records=before.records + copy.records)
    result = replace(result, amendments=amendments, rewritten=rewritten)
    return replace(batch, raw=copy.file, gate_result=result, judged_inputs="")


def _regated(plan: Plan, rewritten: Sequence[Batch]) -> Plan:
    """Have the batches gated again, and all that was built on them rebuilt, or else withdrawn."""
    live = {part.id: part for batch in rewritten if _is_live(batch) for part in plan.parts_of(batch)}
    closed = [
        replace(gate(plan, [replace(batch, lead=None)], [()])[0], lead=batch.lead)
        for batch in rewritten
        if not _is_live(batch) and batch.gate_key
    ]
    received = [unit.id for batch in (*live.values(), *rewritten) for unit in batch.received_units]
    built = frozenset(unit for unit, _ in lineage.downstream(plan.state, received))
    plan = plan.with_batches([*closed, *(replace(batch, gate_key="") for batch in live.values())])
    plan = replace(plan, decisions=(*plan.decisions, *_withdrawals_due(plan, built)))
    return replace(plan, dirty=plan.dirty | built, recalled=plan.recalled | built, erased_units=built)


def _is_live(batch: Batch) -> bool:
    return batch.is_pending or batch.state == "published"


def _withdrawals_due(plan: Plan, built: Collection[str]) -> Iterator[Decision]:
    """Yield one for each place where a model's unit was recalled, and nothing has been built since."""
    withdrawals = [decision for decision in plan.state.decisions if decision.kind == "withdrawal"]
    recipes = {
        (unit.dataset, unit.partition, unit.recipe)
        for unit in plan.state.units_by_id(built if withdrawals else ())
    }
    for one in withdrawals:
        if (one.table, one.partition, one.value) in recipes and not plan.state.units(
            one.table, [one.partition]
        ):
            yield replace(one, kind="withdrawal due", value=str(plan.state.commit))


def with_withdrawals_renewed(plan: Plan, final: Attempt) -> Plan | None:
    """If an erasure has brought recalled units back, return the plan with them withdrawn again."""
    decisions = {*plan.state.decisions, *plan.decisions}
    renewals = []
    for due in (one for one in decisions if one.kind == "withdrawal due" and one.table in final.tables):
        renewed = replace(due, kind="withdrawal renewed")
        for unit in () if renewed in decisions else final.tables[due.table].only([due.partition]).units:
            renewals += [renewed, replace(due, kind="withdrawal", value=unit.recipe)]
    return replace(plan, decisions=(*plan.decisions, *renewals)) if renewals else None


def reverted_tables(final: Attempt, changes: Changes) -> tuple[str, ...]:
    """Return the feeds' tables in which rows that an erased record had replaced or deleted stand again."""
    erased = {erasure.feed for erasure in final.plan.erasures}
    feeds = final.plan.project.feeds
    tables = [feed_table(name) for name in erased & feeds.keys() if feeds[name].mode != "append"]
    diffs = preview(final, changes, only=tables)
    return tuple(sorted(name for name, diff in diffs.items() if diff.added or diff.changed))


def with_traces(final: Attempt, changes: Changes) -> Changes:
    """Return the changes with all that must be purged. Raises RefusedError if a feed keeps its old rows."""
    plan = final.plan
    leaving = {unit.id for unit in changes.leaving}
    staying = [unit for unit in plan.state.current_units(plan.erased_units) if unit.id not in leaving]
    for unit in (unit for unit in staying if unit.kind != "file"):
        raise RefusedError(
            f"An erasure is recorded, but {unit.dataset} cannot be rebuilt while an edit to it is refused. "
            "Undo that edit, and run."
        )
    traces = {Trace("unit", id) for id in plan.erased_units}
    repointed, feeds = dict(changes.repointed), {erasure.feed for erasure in plan.erasures}
    for batch in plan.by_id([id for id, copy in plan.copies.items() if copy]):
        before = plan.state.as_stored(batch) or batch
        repointed |= {amendment.id: amendment.file for amendment in batch.gate_result.amendments}
        old = files_in([before.raw, before.gate_result.amendments])
        traces |= {Trace("file", file.location) for file in old if file != batch.raw}
        if before.gate_key:
            traces |= {Trace("batch", part.id) for part in plan.parts_of(batch)}
            feeds.add(batch.feed)
    traces |= {Trace("table", table) for table in _tables_that_see(plan, set(map(feed_table, feeds)))}
    applied = [replace(erasure, is_applied=True) for erasure in plan.erasures]
    return replace(
        changes, leaving=[*changes.leaving, *staying], repointed=repointed, traces=traces, erasures=applied
    )


def _tables_that_see(plan: Plan, tables: set[str]) -> set[str]:
    """Return the tables whose checks can show rows of these."""
    seen_by = plan.definitions.seen_by_checks
    return {name for name in plan.definitions.schemas if tables and not tables.isdisjoint(seen_by(name))}
