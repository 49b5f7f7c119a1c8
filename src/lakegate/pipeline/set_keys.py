"""Which batches belong together: those of one sender whose names `match` gives the same value."""

from collections import Counter
from collections.abc import Collection, Sequence

from lakegate.pipeline.definitions import match_sql
from lakegate.pipeline.plan import Plan, grouped
from lakegate.units import Batch, digest
from lakegate.units.wording import RunCode

_UNJUDGED = (RunCode.RECEIVED, RunCode.SET_INCOMPLETE, RunCode.SIDECAR_MISSING)


def set_keys(plan: Plan, set_name: str, batches: Sequence[Batch]) -> dict[str, str]:
    """Return each batch's set key, by id. One whose name `match` gives no value is left out."""
    values = match_values(plan, set_name, [batch.file_name for batch in batches])
    return {
        batch.id: digest(set_name, batch.sender, value)
        for batch in batches
        if (value := values[batch.file_name])
    }


def match_values(plan: Plan, set_name: str, file_names: Collection[str]) -> dict[str, str | None]:
    """Return what the set's `match` gives for each name."""
    known: dict[str, str | None] = plan.tasks.remember(("match", set_name), dict)
    if unknown := set(file_names) - known.keys():
        match = match_sql(plan.project.settings.sets[set_name])
        with plan.engine.session() as session:
            query = f"SELECT _file, {match} FROM unnest(?::VARCHAR[]) names(_file)"
            known |= dict(session.rows(query, [list(unknown)]))
    return known


def has_been_judged(batch: Batch) -> bool:
    """Whether a pending batch has been judged, or someone has said that it is to be."""
    return bool(batch.waived or (batch.reason and batch.reason.code not in _UNJUDGED))


def keys_in_turns(plan: Plan, set_name: str, pending: Sequence[Batch]) -> dict[str, str]:
    """Return the set keys where names recur, so that a known name begins the next set."""
    keys = set_keys(plan, set_name, pending)
    own_keys: dict[str, str] = {}
    feeds = set(plan.project.settings.sets[set_name].feeds)
    matched = (batch for batch in pending if batch.id in keys)
    for key, batches in grouped(matched, lambda batch: keys[batch.id]).items():
        placed = {batch.id: own for batch in batches if (own := _settled_key(plan, batch))}
        own_keys |= placed
        if not (new := [batch for batch in batches if batch.id not in placed]):
            continue
        held = [placed[batch.id] for batch in batches if batch.state == "held" and batch.id in placed]
        files = Counter((batch.feed, batch.name) for batch in new)
        if held and {batch.feed for batch in new} < feeds:  # Only some have come again.
            own_keys |= {batch.id: held[-1] for batch in new}
        elif max(files.values()) > 1:  # Nothing says which of two is the partner.
            own_keys |= {batch.id: digest(key, batch.id) for batch in new}
        else:
            own_keys |= {batch.id: digest(key, new[0].id) for batch in new}
    return own_keys


def _settled_key(plan: Plan, batch: Batch) -> str:
    """A batch stays in the set that it was judged or once published in. A correction joins its original's."""
    if batch.corrects:
        return plan.by_id([batch.corrects])[0].set_key
    is_settled = any(
        member.commit or has_been_judged(member) for member in plan.members(batch) if member.is_pending
    )
    return batch.set_key if is_settled else ""
