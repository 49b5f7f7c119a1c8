"""Giving stored batches the senders and sets that edited definitions imply."""

from dataclasses import replace
from typing import get_args

from lakegate.pipeline.plan import Plan
from lakegate.pipeline.resends import resend_rule
from lakegate.pipeline.senders import batch_name, sender_at, sender_in_file_name
from lakegate.pipeline.set_keys import set_keys
from lakegate.project import Feed, Project, feed_table
from lakegate.units import Batch, State, digest


def grouped_as(project: Project, feed: str) -> str:
    """Return a fingerprint of the rules that give a feed's batches their senders and sets; empty if none."""
    contract, set_name = project.feeds[feed], project.set_of(feed)
    match = project.settings.sets[set_name].match if set_name else None
    senders = contract.has_senders and (contract.files, sorted(contract.senders))
    return digest(senders, set_name, match) if senders or set_name else ""


def adopt(plan: Plan) -> Plan:
    """Return the plan with each batch under its present sender and, unless it is pending, in its set."""
    for name, feed in plan.project.feeds.items():
        is_edited = plan.state.table_state(feed_table(name)).grouped_as != grouped_as(plan.project, name)
        before = plan.find(name, get_args(State)) if is_edited else plan.in_hand(name)
        after = [_with_sender(feed, batch) for batch in before]
        if is_edited:
            after = _with_sets(plan, name, after)
        plan = plan.with_batches(new for old, new in zip(before, after, strict=True) if new != old)
    return plan


def _with_sender(feed: Feed, batch: Batch) -> Batch:
    """A batch keeps its sender, unless its name and path now give another. With neither, it has none."""
    if feed.has_senders and batch.sender:
        named = sender_in_file_name(feed, batch.name)
        is_anothers = named not in ("", batch.sender) and named == sender_at(feed, batch.path)
        return replace(batch, sender=named, gate_key="") if is_anothers else batch
    if not (feed.has_senders or batch.sender):
        return batch
    sender = (feed.has_senders and sender_at(feed, batch.path)) or ""
    return replace(batch, sender=sender, name=batch_name(feed, sender, batch.name))


def _with_sets(plan: Plan, feed: str, batches: list[Batch]) -> list[Batch]:
    """Parts that were gated as one stay together. Where a resend begins a new set, names cannot tell."""
    set_name = plan.project.set_of(feed)
    if set_name and resend_rule(plan.project, feed) == "follows":
        return batches
    keys = set_keys(plan, set_name, batches) if set_name else {}
    return [batch if batch.lead else replace(batch, set_key=keys.get(batch.id, "")) for batch in batches]
