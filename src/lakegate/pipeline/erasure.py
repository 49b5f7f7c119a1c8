"""Taking erased records out of batches: out of all of them once, and afterwards out of each new one."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import get_args

from lakegate.catalog import arrivals, erasures, lineage
from lakegate.errors import UsageError
from lakegate.gate.erase_task import Copy, EraseTask, SearchedBatch
from lakegate.pipeline.decryption import fails_pgp
from lakegate.pipeline.plan import Plan, grouped
from lakegate.pipeline.row_gate import gate, gate_task, outdated, published_findings
from lakegate.project import feed_table
from lakegate.units import Batch, Decision, Event, Reason, State
from lakegate.units.deliveries import Rewritten
from lakegate.units.erasures import ErasedValues, Erasure
from lakegate.units.wording import RunCode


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
        return [batch for batch in plan.find(feed, get_args(State)) if batch.id not in spared]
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
    earlier = published_findings(plan, sharing)

    def searched(batch: Batch) -> SearchedBatch:
        columns = tuple(name for name, _ in plan.definitions.schemas[feed_table(batch.feed)])
        return SearchedBatch(gate_task(plan, batch, [batch], (), earlier), by_feed[batch.feed], columns)

    groups = grouped(sharing, lambda batch: batch.raw.sha256)
    tasks = {
        ("erase", *(unit.file for batch in batches for unit in batch.received_units)): EraseTask(
            tuple(map(searched, batches))
        )
        for batches in groups.values()
    }
    copies: dict[str, Copy | None] = {}
    for batches, made in zip(groups.values(), plan.tasks.run("erasing", tasks), strict=True):
        ids = [batch.id for batch in batches]
        if isinstance(made, tuple):
            copies.update(zip(ids, made, strict=True))
        elif made == "cannot be searched":
            copies |= dict.fromkeys(ids)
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
    live = {part.id: part for batch in rewritten if batch.is_live for part in plan.parts_of(batch)}
    closed = [
        replace(gate(plan, [replace(batch, lead=None)], [()])[0], lead=batch.lead)
        for batch in rewritten
        if not batch.is_live and batch.gate_key
    ]
    received = [unit.id for batch in (*live.values(), *rewritten) for unit in batch.received_units]
    built = frozenset(unit for unit, _ in lineage.downstream(plan.state, received))
    plan = plan.with_batches([*closed, *(replace(batch, gate_key="") for batch in live.values())])
    plan = replace(plan, decisions=(*plan.decisions, *_withdrawals_due(plan, built)))
    return replace(plan, dirty=plan.dirty | built, recalled=plan.recalled | built, erased_units=built)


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
