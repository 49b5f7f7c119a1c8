"""Keys that several batches of an `append` feed share, or several senders of a `replace` feed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lakegate.engine import Session, idents, same_key
from lakegate.pipeline.plan import Plan
from lakegate.units import Batch, CheckResult, Layout, Reason, Schema, Unit
from lakegate.units.wording import RunCode

Clashes = dict[str, set[str]]
"""For a batch's id, the ids of the others that have one of its keys."""

_MOST_NAMED = 3


def can_clash(layout: Layout) -> bool:
    return bool(layout.key) if layout.mode == "append" else layout.mode == "replace" and layout.shares_keys


def are_clashing(layout: Layout, one: Batch, other: Batch) -> bool:
    """Whether two batches that share a key would both have it in the table."""
    return one.sender != other.sender if layout.mode == "replace" else not one.is_with(other)


def find_clashes(
    plan: Plan, layout: Layout, new: Sequence[Unit], old: Sequence[Unit], slots: Mapping[str, object]
) -> Clashes:
    """Find whom the `new` units' batches clash with. Batches in one slot cannot, since only one stays."""
    crowds: dict[str | None, set[object]] = {}
    for unit in (*new, *old):
        crowds.setdefault(_scope(layout, unit), set()).add(slots.get(unit.batch or "", unit.batch))
    new = [unit for unit in new if len(crowds[_scope(layout, unit)]) > 1]
    if not new:
        return {}
    scopes = {_scope(layout, unit) for unit in new}
    units = [*new, *(unit for unit in old if _scope(layout, unit) in scopes)]
    key, schema = idents(layout.key), _key_schema(layout)
    with plan.engine.session() as session:
        rows = session.stack([(unit.file, schema) for unit in units], schema, "{position} AS _lg_file")
        if len(new) < len(units):  # Only the new keys are held in memory, however large the table.
            new_keys = session.stack([(unit.file, schema) for unit in new], schema)
            rows = f"SELECT a.* FROM ({rows}) a SEMI JOIN ({new_keys}) n ON {same_key(layout.key, 'a', 'n')}"
        groups = session.rows(f"""
            WITH shared AS (SELECT {key} FROM ({rows}) GROUP BY {key} HAVING count(*) > 1)
            SELECT DISTINCT list_sort(list(_lg_file)) FROM ({rows}) r
            SEMI JOIN shared s ON {same_key(layout.key, "r", "s")} GROUP BY {key}""")
    clashes: Clashes = {}
    new_ids = {unit.batch for unit in new}
    for (positions,) in groups:
        ids = {units[position].batch or "" for position in positions}
        for id in ids & new_ids:
            clashes.setdefault(id, set()).update(ids - {id})
    return clashes


def clash_result(plan: Plan, batch: Batch, others: Sequence[Batch]) -> CheckResult:
    """Return the failure of a batch whose keys these others have published, with the rows concerned."""
    fingerprint = ("clash", batch.gate_result.added, *(clashing.id for clashing in (batch, *others)))
    return plan.tasks.remember(fingerprint, lambda: _clash_result(plan, batch, others))


def _clash_result(plan: Plan, batch: Batch, others: Sequence[Batch]) -> CheckResult:
    layout = plan.definitions.layouts[batch.feed]
    with plan.engine.session() as session:
        sent, taken = (
            _rows(session, [batch], batch.gate_result.schema),
            _rows(session, others, _key_schema(layout)),
        )
        rows = f"SELECT d.* FROM ({sent}) d SEMI JOIN ({taken}) t ON {same_key(layout.key, 'd', 't')}"
        evidence, sample = session.write(rows, "evidence"), session.sample(rows)
    names = tuple(other.name for other in others[:_MOST_NAMED])
    code = RunCode.KEY_PUBLISHED
    reason = Reason.of(
        code, rows=evidence.rows, key=layout.key, names=names, others="others" if others[_MOST_NAMED:] else ""
    )
    result = CheckResult("published_key", "failed", "hold", reason, evidence.rows, "0 keys", waivable=False)
    return replace(result, failing=evidence.rows, sample=sample, evidence=evidence)


def _key_schema(layout: Layout) -> Schema:
    return tuple(column for column in layout.schema if column[0] in layout.key)


def _rows(session: Session, batches: Sequence[Batch], schema: Schema) -> str:
    return session.stack([(unit.file, unit.schema) for batch in batches for unit in batch.units], schema)


def _scope(layout: Layout, unit: Unit) -> str | None:
    """Rows can only share a key within one scope."""
    return unit.partition if layout.partition_by in layout.key else None
