"""The edits that a call applies although it was made for something else."""

from dataclasses import replace

from lakegate.pipeline.attempt import Attempt
from lakegate.pipeline.plan import Plan
from lakegate.project import Feed
from lakegate.units import Event, digest


def checks_key(feed: Feed) -> str:
    return digest(feed.non_default_settings("checks", "max_quarantine", "on_repair", "allow_empty", "learn"))


def applied_edits(final: Attempt) -> tuple[str, ...]:
    """Return the tables that are new, gone or defined otherwise than at the last run, and not refused."""
    plan = final.plan
    if not plan.state.table_states:
        return ()
    edited = (name for name in final.tables if name not in plan.frozen and _is_edited(plan, name))
    gone = () if plan.refusals else (name for name in plan.state.shapes if name not in final.tables)
    return (*edited, *gone)


def with_edits_logged(final: Attempt, edits: tuple[str, ...]) -> Attempt:
    events = (Event("edited", table) for table in edits if final.plan.action != "run")
    return replace(final, plan=replace(final.plan, events=(*final.plan.events, *events)))


def _is_edited(plan: Plan, table: str) -> bool:
    stored, definitions = plan.state.table_state(table), plan.definitions
    if feed := plan.project.feed_of(table):
        has_same_checks = stored.checks_key in (
            "",
            checks_key(plan.project.feeds[feed]),
        )  # Older lakes lack it.
        return stored.layout != definitions.layouts[feed] or not has_same_checks
    has_same_source = stored.fingerprints in (None, definitions.fingerprints[table])
    return stored.checks_key != definitions.graph.nodes[table].checks_key or not has_same_source
