"""Branches, as callers see them."""

import os
import re

from lakegate.catalog import LakeState, branches
from lakegate.errors import UsageError, did_you_mean
from lakegate.lake.results import BranchReport, RunResult
from lakegate.pipeline.context import Context
from lakegate.pipeline.inboxes import Offers
from lakegate.units import MAIN, Changes


def branch_named(name: str | None) -> str:
    """Return the branch that was asked for, or that the environment names."""
    name = name or os.environ.get("LAKEGATE_BRANCH") or MAIN
    if not re.fullmatch(r"\w[\w./+-]{0,199}", name):
        raise UsageError(f"{name!r} cannot name a branch; use up to 200 letters, digits and . / + - _")
    return name


def require_main(context: Context, action: str) -> None:
    if context.branch != MAIN:
        raise UsageError(
            f"`{action}` works on main only, and this is the branch `{context.branch}`. "
            "Do it from a checkout of main's definitions, with neither --branch nor LAKEGATE_BRANCH."
        )


def run_branch(context: Context, dry_run: bool) -> RunResult:
    """Apply the definitions to `main`'s deliveries. If they are `main`'s own, the engine is not needed."""
    fingerprint = context.project.fingerprint
    with context.catalog.read() as state:
        is_unedited = state.is_settled(fingerprint)
    if is_unedited and not dry_run:
        with context.catalog.write() as writer:
            with context.catalog.read() as state:
                is_unedited, commit = state.is_settled(fingerprint), state.commit
            if is_unedited:
                writer.commit(Changes("run", branch=context.branch, planned_on=commit, settled=fingerprint))
                return RunResult(branch=context.branch)
    from lakegate.lake import actions

    return actions.receive(context, "run", Offers(), dry_run)


def branch_reports(state: LakeState) -> tuple[BranchReport, ...]:
    head = branches.head_of_main(state.connection)
    return tuple(
        BranchReport(
            record.name,
            record.base,
            head - record.base,
            record.time,
            record.actor,
            tuple(sorted(state.on(record.name).own_tables)),
            record.is_outdated,
        )
        for record in branches.records(state)
    )


def drop_branch(context: Context, name: str) -> None:
    with context.catalog.read() as state:
        existing = branches.names(state.connection)
    if name not in existing:
        problem = "main cannot be dropped." if name == MAIN else f"There is no branch `{name}`."
        raise UsageError(problem + did_you_mean(name, existing))
    with context.catalog.write() as writer:
        writer.transact(lambda connection: branches.drop(connection, name))
