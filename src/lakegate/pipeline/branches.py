"""A run on a branch: it is planned on `main`'s head like any other, and stored apart."""

from dataclasses import replace

from lakegate.catalog import branches, erasures
from lakegate.errors import UsageError
from lakegate.pipeline.branch_results import BranchResults, lasting
from lakegate.pipeline.plan import Plan
from lakegate.units import MAIN, Changes


def with_branches(plan: Plan, branch: str) -> Plan:
    """Return the plan with what branches have built at hand, and with its own branch's approvals."""
    existing = branches.names(plan.state.connection)
    plan.tasks.from_branches = BranchResults(plan.state) if existing else None
    if branch != MAIN:
        if erasures.is_unfinished(plan.state):
            raise UsageError("An erasure has not finished. A `lakegate run` on main finishes it.")
        # Until `main` has gated a batch, it may be encrypted or have erased records.
        plan = replace(plan, batches={id: batch for id, batch in plan.batches.items() if batch.gate_key})
    if branch not in existing:
        return plan
    own = set(plan.state.on(branch).decisions) - set(plan.state.decisions)
    return replace(plan, decisions=(*plan.decisions, *own))


def for_branch(plan: Plan, changes: Changes, branch: str) -> Changes:
    """Return the changes as they are stored on a branch, which may be `main`."""
    units = (*changes.units, *(unit for batch in changes.batches for unit in batch.units))
    changes = replace(changes, reused={unit.id for unit in units if unit.file in plan.tasks.reused})
    if branch == MAIN:
        return changes
    changes = replace(changes, branch=branch, settled=plan.project.fingerprint, recalled=set(), dirty=set())
    return replace(changes, task_results=lasting(plan.tasks.results, changes.files))
