"""The pipeline, start to end."""

from dataclasses import dataclass

from lakegate.pipeline.decisions import finish_recalls
from lakegate.pipeline.intake import receive
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.publish import changes_for, named_files
from lakegate.pipeline.row_gate import Gates
from lakegate.pipeline.stage import Stager
from lakegate.pipeline.survey import Offer
from lakegate.pipeline.verdicts import Judge, Ruling
from lakegate.pipeline.workspace import Workspace, new_changes
from lakegate.units import Changes, Delivery


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    ruling: Ruling
    changes: Changes
    commit: int | None


def take_in(workspace: Workspace, plan: Plan, offer: Offer, corrects: Delivery | None = None) -> Plan:
    changes = new_changes(plan.action, plan.reason)
    receive(workspace, offer, changes, corrects)
    return plan.with_deliveries([*changes.arrivals, *(plan.deliveries[id] for id in offer.known)])


def carry_out(workspace: Workspace, plan: Plan) -> Outcome:
    plan = finish_recalls(workspace, plan)
    gates = Gates(workspace)
    ruling = Judge(workspace, plan, gates, Stager(workspace, plan)).rule()
    changes = changes_for(workspace, plan, gates, ruling)
    commit = workspace.commit(changes)
    if workspace.writer:
        kept = named_files(changes)
        workspace.engine.storage.discard([file for file in workspace.written if file not in kept])
    return Outcome(plan, ruling, changes, commit)
