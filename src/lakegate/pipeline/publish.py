"""Turning a ruling into the changes of one catalog transaction."""

from dataclasses import replace

from lakegate.pipeline.feed_tables import accepted_unit
from lakegate.pipeline.intake import raw_unit
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.row_gate import Gates, gated
from lakegate.pipeline.survey import SETTLED
from lakegate.pipeline.verdicts import Ruling
from lakegate.pipeline.workspace import Workspace, credit, new_changes
from lakegate.project import feed_table
from lakegate.units import Audit, Changes, DataFile, Delivery, Event, Table, TableState


def changes_for(workspace: Workspace, plan: Plan, gates: Gates, ruling: Ruling) -> Changes:
    changes = new_changes(plan.action, plan.reason)
    changes.planned_on = plan.head.commit
    changes.marks, changes.events = list(plan.marks), list(plan.events)
    project = workspace.project
    for name, feed in project.feeds.items():
        changes.datasets[feed_table(name)] = credit(project, feed.publisher, feed.labels)
    for name, model in project.models.items():
        changes.datasets[name] = credit(project, model.options.publisher, model.options.labels)
    for delivery in ruling.stage.deliveries.values():
        _delivery(changes, workspace, plan, gates, ruling, delivery)
    # A table that is no longer defined may have been renamed by the very edit that is refused.
    dropped = [
        n
        for n, table in plan.published.items()
        if not ruling.refusals or any(u.is_dirty for u in table.units)
    ]
    for name in dict.fromkeys([*ruling.stage.tables, *dropped]):
        _table(changes, plan.published.get(name), ruling.stage.tables.get(name), name)
    _standings(changes, workspace, plan, ruling)
    changes.audits |= ruling.stage.audits
    changes.dirty = set(plan.dirty)
    # A dirty unit that is rebuilt or withdrawn is recalled with its source.
    changes.recalled = set(plan.recalled) | {unit.id for unit in changes.leaving if unit.is_dirty}
    outdated = _outdated_holds(workspace, changes)
    changes.deliveries = [replace(d, judged_on="") if d.id in outdated else d for d in changes.deliveries]
    changes.notes[SETTLED] = "" if ruling.frozen or ruling.refusals or outdated else project.fingerprint
    return changes


def named_files(changes: Changes) -> set[DataFile]:
    """Every file that these changes refer to."""
    audits = [*changes.audits.values(), *(findings.audit for findings in changes.findings.values())]
    results = [result for audit in audits for result in audit.results]
    results += [result for standing in changes.standings.values() for result in standing.refusals]
    files = {unit.file for unit, _ in changes.units} | {
        result.evidence for result in results if result.evidence
    }
    return files | {file for delivery in changes.deliveries for file in gated(delivery).files}


def _outdated_holds(workspace: Workspace, changes: Changes) -> set[str]:
    """Deliveries held against a baseline that this very commit moves. The next run judges them again."""
    moved = {unit.dataset for unit in changes.entering}
    return {
        id
        for id, audit in changes.audits.items()
        for result in audit.results
        if result.holds and result.table in moved and workspace.definitions.is_against_published(result)
    }


def _delivery(
    changes: Changes, workspace: Workspace, plan: Plan, gates: Gates, ruling: Ruling, delivery: Delivery
) -> None:
    before = plan.head.deliveries.get(delivery.id)
    if delivery is before and delivery.id not in ruling.results:
        return
    was_published = before is not None and before.state == "published"
    if delivery.state == "published" and not was_published:
        delivery = replace(delivery, commit=plan.head.commit + 1)
        changes.entering.append(raw_unit(delivery))
    elif was_published and delivery.state != "published":
        changes.leaving.append(raw_unit(delivery))
    if delivery.state == "published" and not (was_published and before and before.gated == delivery.gated):
        contact = changes.datasets[feed_table(delivery.feed)]
        changes.units += [(accepted_unit(delivery, part), contact) for part in gated(delivery).parts]
    if delivery != before:
        changes.deliveries.append(delivery)
    if gates.is_fresh(delivery):
        changes.findings[delivery.id] = gates.findings(delivery)
    if delivery.id in ruling.results:
        changes.audits[delivery.id] = Audit(ruling.results[delivery.id])
    if _is_news(workspace, plan, ruling, delivery):
        changes.events.append(Event(delivery.state, delivery.ref, delivery.reason, delivery.id))


def _is_news(workspace: Workspace, plan: Plan, ruling: Ruling, delivery: Delivery) -> bool:
    """A delivery that is still held by a check that held it before is no news."""
    decided = plan.deliveries[delivery.id]
    if delivery.state != decided.state:
        return True
    if delivery.state != "held" or delivery.id not in ruling.results:
        return delivery.state == "waiting" and delivery.reason != decided.reason
    known = {(r.subject, r.name) for r in workspace.recorded(delivery.id).results if r.holds}
    return known.isdisjoint((r.subject, r.name) for r in ruling.results[delivery.id] if r.holds)


def _table(changes: Changes, before: Table | None, after: Table | None, name: str) -> None:
    old = {unit.id: unit for unit in before.units} if before else {}
    new = {unit.id: unit for unit in after.units} if after else {}
    entering = [unit for id, unit in new.items() if id not in old]
    changes.entering += entering
    changes.leaving += [unit for id, unit in old.items() if id not in new]
    # Accepted rows have no recipe, and are recorded with their delivery whether or not they are current.
    changes.units += [(unit, changes.datasets[name]) for unit in entering if unit.recipe]
    if after is None:
        changes.shapes[name] = None
    elif after.shape != before.shape if before else after.units:
        changes.shapes[name] = after.shape


def _standings(changes: Changes, workspace: Workspace, plan: Plan, ruling: Ruling) -> None:
    definitions = workspace.definitions
    wanted = {feed_table(feed): TableState(layout) for feed, layout in definitions.layouts.items()}
    wanted |= {name: TableState(checks_key=node.checks_key) for name, node in definitions.graph.nodes.items()}
    for name in {*wanted, *plan.head.standings}:
        before = plan.head.standings.get(name, TableState())
        standing = before if name in ruling.frozen else wanted.get(name, TableState())
        since = (before.since or changes.time) if standing.layout else None
        holes = dict(ruling.stage.tables[name].holes) if name in wanted else {}
        standing = replace(standing, since=since, holes=holes, refusals=tuple(ruling.refusals.get(name, ())))
        if standing != before:
            changes.standings[name] = standing
        if {each.signature for each in standing.refusals} - {each.signature for each in before.refusals}:
            first = standing.refusals[0]
            changes.events.append(Event("refused", name, f"{first.name}: {first.message}"))
