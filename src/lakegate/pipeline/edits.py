"""The edits that a call applies although it was made for something else."""

from dataclasses import replace

from lakegate.pipeline.adoption import grouped_as
from lakegate.pipeline.attempt import Attempt
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.row_gate import GATE_SETTINGS
from lakegate.project import Project
from lakegate.units import Event, digest


def checks_key(project: Project, name: str) -> str:
    """Return a fingerprint of the settings that can change a feed's verdicts, but not its rows."""
    feed, set_name = project.feeds[name], project.set_of(name)
    tolerances = {
        sender: own.max_quarantine for sender, own in feed.senders.items() if own.max_quarantine is not None
    }
    ready = set_name and project.settings.sets[set_name].ready
    others = (tolerances, ready, project.settings.limits.non_default_settings())
    return digest(feed.non_default_settings(*GATE_SETTINGS, "resend"), *filter(None, others))


def applied_edits(final: Attempt) -> tuple[str, ...]:
    """Return the tables that are new, gone or defined otherwise than at the last run, and not refused."""
    plan = final.plan
    if not plan.state.table_states or plan.state.is_settled(plan.project.fingerprint):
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
        # Older lakes lack the key.
        has_same_checks = stored.checks_key in ("", checks_key(plan.project, feed))
        has_same_groups = stored.grouped_as == grouped_as(plan.project, feed)
        return stored.layout != definitions.layouts[feed] or not (has_same_checks and has_same_groups)
    has_same_source = stored.fingerprints in (None, definitions.fingerprints[table])
    return stored.checks_key != definitions.graph.nodes[table].checks_key or not has_same_source
