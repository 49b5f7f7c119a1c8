"""When one table must stay as it is, which others must stay with it."""

from collections.abc import Collection
from dataclasses import replace

from lakegate.pipeline.attempt import Attempt
from lakegate.pipeline.feed_tables import layout_of
from lakegate.pipeline.plan import Plan
from lakegate.project import feed_table
from lakegate.units import Batch


def freeze(plan: Plan, tables: Collection[str], attempt: Attempt) -> Plan:
    """Freeze these tables, all that must agree with them, and any edited contract that they rest on."""
    plan = replace(plan, frozen=plan.frozen | _tied_models(plan, tables, attempt))
    upstream = plan.definitions.graph.upstream(plan.definitions.tested_with(plan.frozen))
    for feed, layout in plan.definitions.layouts.items():
        if feed_table(feed) in upstream and layout_of(plan, feed, is_frozen=True) != layout:
            plan = keep_contract(plan, feed)
    return plan


def keep_contract(plan: Plan, feed: str) -> Plan:
    """Undo a feed's replay. Its models may be written for the new contract, so they are frozen too."""
    restored = [
        _with_stored_sender(plan, batch)
        for batch in map(plan.as_decided, plan.in_hand(feed))
        if batch.state in ("published", "recalled")
    ]
    restored_ids = {batch.id for batch in restored}
    return replace(
        plan.with_batches(restored),
        frozen=plan.frozen | plan.definitions.graph.downstream([feed_table(feed)]),
        results={id: results for id, results in plan.results.items() if id not in restored_ids},
    )


def _with_stored_sender(plan: Plan, batch: Batch) -> Batch:
    stored = plan.state.as_stored(batch) or batch
    return replace(batch, sender=stored.sender, name=stored.name)


def _tied_models(plan: Plan, tables: Collection[str], attempt: Attempt) -> set[str]:
    """Return the models among these tables, and each that would disagree with them if it alone moved."""
    graph = plan.definitions.graph
    moved = {name for name, table in attempt.tables.items() if table.has_changed}
    dirty = {unit.dataset for unit in plan.dirty_units} & graph.nodes.keys()
    frozen = graph.downstream(graph.nodes.keys() & set(tables))
    while True:
        wider = frozen | graph.downstream(moved & graph.upstream(frozen))
        # A frozen model's tests do not run, so what they read must not move, unless it is to lose rows.
        tested = graph.upstream(plan.definitions.tested_with(frozen))
        wider |= graph.downstream(((moved & tested) - dirty) & graph.nodes.keys())
        # Models that one recall left dirty turn clean together.
        wider |= graph.downstream(dirty & graph.downstream(graph.upstream(frozen & dirty)))
        wider &= graph.nodes.keys()  # A feed drops recalled rows whatever happens.
        if wider == frozen:
            return frozen
        frozen = wider
