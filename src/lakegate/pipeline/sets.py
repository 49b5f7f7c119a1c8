"""Sets of files: which pending batches belong together, and what they still wait for."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from lakegate.pipeline.definitions import match_sql
from lakegate.pipeline.inboxes import markers_key
from lakegate.pipeline.plan import Plan, grouped
from lakegate.pipeline.resends import are_rivals, replaced_by, resend_rule
from lakegate.pipeline.senders import sidecar_suffix
from lakegate.pipeline.watched import marker_sender
from lakegate.units import Batch, Event, Reason, digest
from lakegate.units.wording import RunCode

CHECK = "set"
"""Waived, it lets a batch join a set that has no place for it, and lets its set go without what it lacks."""
SIDECAR = "sidecar"
"""Waived, it lets a batch be judged without its sidecar."""


def assemble_sets(plan: Plan) -> Plan:
    """Return the plan with each pending batch in its set, and with what cannot be judged yet."""
    unset = (batch for batch in plan.pending() if batch.set_key and not plan.project.set_of(batch.feed))
    plan = replace(plan.with_batches(replace(batch, set_key="") for batch in unset), outsiders={})
    incomplete = {batch.id: reason for batch in plan.pending() if (reason := _missing_sidecar(plan, batch))}
    for name, file_set in plan.project.settings.sets.items():
        if pending := [batch for batch in plan.pending() if batch.feed in file_set.feeds]:
            plan = _assign(plan, name, pending)
            members = (batch for batch in plan.pending() if batch.feed in file_set.feeds and batch.set_key)
            for batches in grouped(members, lambda batch: batch.set_key).values():
                if missing := _missing(plan, name, batches):
                    reason = Reason.of(RunCode.SET_INCOMPLETE, set=name, missing=missing)
                    incomplete |= {batch.id: reason for batch in batches}
    return replace(plan, incomplete=incomplete)


def pending_members(plan: Plan, batch: Batch) -> list[Batch]:
    """Return the pending batches that share this one's verdict."""
    return [member for member in plan.members(batch) if member.is_pending]


def set_keys(plan: Plan, set_name: str, batches: Sequence[Batch]) -> dict[str, str]:
    """Return each batch's set key, by id. One whose name `match` gives no value is left out."""
    values = _values(plan, set_name, [batch.file_name for batch in batches])
    return {
        batch.id: digest(set_name, batch.sender, value)
        for batch in batches
        if (value := values[batch.file_name])
    }


def _values(plan: Plan, set_name: str, file_names: Collection[str]) -> dict[str, str | None]:
    def evaluate() -> dict[str, str | None]:
        match = match_sql(plan.project.settings.sets[set_name])
        with plan.engine.session() as session:
            return dict(
                session.rows(
                    f"SELECT _file, {match} FROM unnest(?::VARCHAR[]) names(_file)", [list(file_names)]
                )
            )

    return plan.tasks.remember(("match", set_name, frozenset(file_names)), evaluate)


def _assign(plan: Plan, set_name: str, pending: Sequence[Batch]) -> Plan:
    """Put one declared set's pending batches in their sets, or note why they cannot be."""
    pending = sorted(pending, key=lambda batch: batch.arrived)
    keys = set_keys(plan, set_name, pending)
    if resend_rule(plan.project, pending[0].feed) == "follows":
        keys = _in_turns(plan, pending, keys)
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


def _in_turns(plan: Plan, pending: Sequence[Batch], keys: dict[str, str]) -> dict[str, str]:
    """Where a resend follows, each feed's next file under a name begins the next set."""
    turns = Counter[tuple[str, str]]()
    firsts: dict[tuple[str, int], str] = {}
    own_keys = {}
    for batch in (batch for batch in pending if batch.id in keys):
        # A correction, and those published beside what it corrects, stay in the set that they were in.
        [original] = plan.by_id([batch.corrects]) if batch.corrects else [batch]
        if original.set_key and (batch.corrects or _awaits_correction(plan, batch)):
            own_keys[batch.id] = original.set_key
        else:
            turns[batch.feed, keys[batch.id]] += 1
            turn = (keys[batch.id], turns[batch.feed, keys[batch.id]])
            own_keys[batch.id] = digest(keys[batch.id], firsts.setdefault(turn, batch.id))
    return own_keys


def _awaits_correction(plan: Plan, batch: Batch) -> bool:
    return any(member.state == "recalled" for member in plan.members(batch))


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
        member.state == "published" or (member.is_pending and CHECK in member.waived)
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
    is_ready = not file_set.ready or _has_marker(plan, set_name, first)
    return (*feeds, *([] if is_ready else [Reason.of(RunCode.MARKER, globs=file_set.ready)]), *sidecars)


def _has_marker(plan: Plan, set_name: str, batch: Batch) -> bool:
    def marked_keys() -> set[str]:
        key = markers_key(set_name)
        paths = {*plan.state.seen_paths(key), *(seen.path for seen in plan.markers if seen.feed == key)}
        markers = [marker_sender(plan.project, set_name, path) for path in paths]
        values = _values(plan, set_name, [name for name, _ in markers if name])
        return {digest(set_name, sender, values[name]) for name, sender in markers if name}

    marked = plan.tasks.remember(("markers", set_name), marked_keys)
    return (
        batch.set_key in marked or set_keys(plan, set_name, [replace(batch, sender="")])[batch.id] in marked
    )


def _missing_sidecar(plan: Plan, batch: Batch) -> Reason | None:
    """Someone chose a correction on purpose, so it does not wait."""
    suffix = sidecar_suffix(plan.project.feeds[batch.feed], batch.sender)
    if not suffix or batch.sidecar or batch.corrects or SIDECAR in batch.waived:
        return None
    return Reason.of(RunCode.SIDECAR_MISSING, name=batch.file_name + suffix)
