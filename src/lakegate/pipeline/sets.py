"""Sets of files: which pending batches belong together, and what they still wait for."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from lakegate.catalog import arrivals
from lakegate.pipeline.markers import identify, marker_globs
from lakegate.pipeline.plan import Plan, grouped
from lakegate.pipeline.resends import are_rivals, replaced_by, resend_rule
from lakegate.pipeline.senders import sidecar_suffix
from lakegate.pipeline.set_keys import keys_in_turns, match_values, set_keys
from lakegate.units import Batch, Event, Reason
from lakegate.units.wording import RunCode

CHECK = "set"
"""Waived, it lets a batch join a set that has no place for it."""
COMPLETE = "set_complete"
"""Waived, it lets a batch be judged without its sidecar, and its set without what that lacks."""


def assemble_sets(plan: Plan) -> Plan:
    """Return the plan with each pending batch in its set, and with what cannot be judged yet."""
    unset = (batch for batch in _arriving(plan) if batch.set_key and not plan.project.set_of(batch.feed))
    plan = replace(plan.with_batches(replace(batch, set_key="") for batch in unset), outsiders={})
    incomplete = {batch.id: reason for batch in _arriving(plan) if (reason := _missing_sidecar(plan, batch))}
    for name, file_set in plan.project.settings.sets.items():
        if pending := [batch for batch in _arriving(plan) if batch.feed in file_set.feeds]:
            plan = _assign(plan, name, pending)
            members = (batch for batch in _arriving(plan) if batch.feed in file_set.feeds and batch.set_key)
            for batches in grouped(members, lambda batch: batch.set_key).values():
                if missing := _missing(plan, name, batches):
                    hint = _resend_hint(plan, batches)
                    reason = Reason.of(RunCode.SET_INCOMPLETE, set=name, missing=missing, hint=hint)
                    incomplete |= {batch.id: reason for batch in batches}
    return replace(plan, incomplete=incomplete)


def _arriving(plan: Plan) -> list[Batch]:
    """Return the pending batches, but for one that is judged again for an amendment. That keeps its set."""
    return [
        batch for batch in plan.pending() if not (batch.gate_result.amendments and plan.is_amended(batch))
    ]


def pending_members(plan: Plan, batch: Batch) -> list[Batch]:
    """Return the pending batches that share this one's verdict."""
    return [member for member in plan.members(batch) if member.is_pending]


def _assign(plan: Plan, set_name: str, pending: Sequence[Batch]) -> Plan:
    """Put one declared set's pending batches in their sets, or note why they cannot be."""
    pending = sorted(pending, key=lambda batch: batch.arrived)
    keys = (keys_in_turns if _names_recur(plan, pending[0]) else set_keys)(plan, set_name, pending)
    plan.state.members(keys.values())  # In one query, rather than one for each.
    plan = plan.with_batches(replace(batch, set_key=keys.get(batch.id, "")) for batch in pending)
    outsiders, replaced = {}, []
    for key, batches in grouped(
        plan.by_id([batch.id for batch in pending]), lambda batch: batch.set_key
    ).items():
        published = [member for member in plan.members(batches[0]) if key and member.state == "published"]
        joined: dict[tuple[str, str], Batch] = {}
        for batch in batches:
            earlier = joined.get((batch.feed, batch.name))
            if earlier and key and not are_rivals(plan.project.feeds[batch.feed], batch, earlier):
                if batch.corrects != earlier.id:  # That one is about to be recalled.
                    replaced.append(replaced_by(earlier, batch))
            elif CHECK not in batch.waived and (
                reason := _why_outside(plan, set_name, batch, published, joined.values())
            ):
                outsiders[batch.id] = reason
                continue
            joined[batch.feed, batch.name] = batch
    plan = plan.with_batches(replace(batch, set_key="") for batch in plan.by_id(outsiders))
    events = (Event("replaced", batch.ref, batch.reason, batch.id) for batch in replaced)
    return replace(
        plan.reporting_on(replaced), outsiders={**plan.outsiders, **outsiders}, events=(*plan.events, *events)
    )


def _why_outside(
    plan: Plan, set_name: str, batch: Batch, published: Sequence[Batch], joined: Collection[Batch]
) -> Reason | None:
    file_set = plan.project.settings.sets[set_name]
    if not batch.set_key:
        return Reason.of(RunCode.SET_UNMATCHED, set=set_name, match=file_set.match)
    if batch.corrects or any((member.feed, member.name) == (batch.feed, batch.name) for member in published):
        return None
    if published:
        return Reason.of(RunCode.SET_ALREADY_PUBLISHED, set=set_name)
    rivals = (
        member
        for member in joined
        if member.feed == batch.feed and (not file_set.ready or member.name == batch.name)
    )
    return next((Reason.of(RunCode.SET_HAS_FILE, set=set_name, name=member.name) for member in rivals), None)


def _missing(plan: Plan, set_name: str, batches: Sequence[Batch]) -> tuple[Reason, ...]:
    """Return what one set's pending members wait for."""
    file_set, first = plan.project.settings.sets[set_name], batches[0]
    sidecars = [
        Reason.of(RunCode.SIDECAR_OF, ref=batch.ref) for batch in batches if _missing_sidecar(plan, batch)
    ]
    if any(
        member.state == "published" or (member.is_pending and COMPLETE in member.waived)
        for member in plan.members(first)
    ):
        return tuple(sidecars)
    feeds = [
        Reason.of(RunCode.FILE_FOR_FEED, feed=feed)
        for feed in file_set.feeds
        if all(batch.feed != feed for batch in batches)
        # A sender that a feed does not list can never fill it.
        and first.sender in (plan.project.feeds[feed].senders or [first.sender])
    ]
    if file_set.ready and (parts := _parts_not_resent(plan, batches)):
        return (*parts, *sidecars)
    if not file_set.ready or _is_marked(plan, set_name, batches):
        return (*feeds, *sidecars)
    globs = plan.tasks.remember(("marker globs", set_name), lambda: marker_globs(plan.project, set_name))
    own = tuple(glob.pattern for glob, owner, _ in globs if owner in ("", first.sender))
    return (*feeds, Reason.of(RunCode.MARKER, globs=own or file_set.ready), *sidecars)


def _parts_not_resent(plan: Plan, batches: Sequence[Batch]) -> list[Reason]:
    """Once some parts of a dropped set come again under their names, the others are due too."""
    earlier, refs = {batch.ref for batch in _earlier_files(plan, batches)}, {batch.ref for batch in batches}
    is_resent = earlier & refs and not any(batch.corrects for batch in batches)
    return [Reason.of(RunCode.PART, ref=ref) for ref in sorted(earlier - refs)] if is_resent else []


def _is_marked(plan: Plan, set_name: str, batches: Sequence[Batch]) -> bool:
    """Whether a marker says that these are all the parts. One that spoke for earlier files may not."""
    first = batches[0]
    value = match_values(plan, set_name, [first.file_name])[first.file_name]
    markers = plan.tasks.remember(("markers", set_name), lambda: _marker_times(plan, set_name))
    if not (times := [markers[key] for key in ((first.sender, value), ("", value)) if key in markers]):
        return False
    if not (earlier := _earlier_files(plan, batches)) or any(batch.corrects for batch in batches):
        return True
    if {batch.ref for batch in earlier} <= {batch.ref for batch in batches}:
        return True
    last = max(batch.arrived for batch in earlier)
    return max(times) >= min((new.arrived for new in plan.members(first) if new.arrived > last), default=last)


def _marker_times(plan: Plan, set_name: str) -> dict[tuple[str, str | None], datetime]:
    """Return when a marker was last taken, by its sender and its `match` value."""
    globs = marker_globs(plan.project, set_name)
    markers = [
        *arrivals.markers(plan.state, set_name),
        *(new for new in plan.markers if new.set_name == set_name),
    ]
    found = sorted((marker.taken, *known) for marker in markers if (known := identify(globs, marker.path)))
    values = match_values(plan, set_name, [name for _, name, _ in found])
    return {(sender, values[name]): taken for taken, name, sender in found}


def _earlier_files(plan: Plan, batches: Sequence[Batch]) -> list[Batch]:
    """Return the batches that stood where these pending members stand, and have been decided."""
    if not _names_recur(plan, batches[0]):
        return [member for member in plan.members(batches[0]) if member.state in ("recalled", "rejected")]
    return [
        earlier
        for feed, parts in grouped(batches, lambda batch: batch.feed).items()
        for earlier in plan.find(feed, ["published", "recalled", "rejected"], {part.name for part in parts})
    ]


def _resend_hint(plan: Plan, batches: Sequence[Batch]) -> Reason | None:
    if not _earlier_files(plan, batches):
        return None
    return Reason(RunCode.SET_BEGINS_ANEW if _names_recur(plan, batches[0]) else RunCode.SET_WAS_DROPPED)


def _names_recur(plan: Plan, batch: Batch) -> bool:
    return resend_rule(plan.project, batch.feed) == "follows"


def _missing_sidecar(plan: Plan, batch: Batch) -> Reason | None:
    """Someone chose a correction on purpose, so it does not wait."""
    suffix = sidecar_suffix(plan.project.feeds[batch.feed], batch.sender)
    if not suffix or batch.sidecar or batch.corrects or COMPLETE in batch.waived:
        return None
    return Reason.of(RunCode.SIDECAR_MISSING, name=batch.file_name + suffix)
