"""Keys that several deliveries of an `append` feed share."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from lakegate.engine import Session, idents, same_key
from lakegate.errors import counted
from lakegate.pipeline.plan import slot
from lakegate.pipeline.row_gate import gated
from lakegate.pipeline.workspace import Workspace
from lakegate.units import CheckResult, DataFile, Delivery, Layout, Schema

Clashes = dict[str, set[str]]
"""For a delivery's id, the ids of the others that have one of its keys."""


def find_clashes(
    workspace: Workspace, layout: Layout, new: Sequence[Delivery], old: Sequence[Delivery]
) -> Clashes:
    if layout.mode != "append" or not layout.key or not new:
        return {}
    crowded = _crowded(layout, new, old)
    files = [(d.id, file) for d in (*new, *old) for file in _files(layout, d, crowded)]
    new_ids = {delivery.id for delivery in new}
    fresh = sum(id in new_ids for id, _ in files)
    if not fresh:
        return {}
    key, schema = idents(layout.key), _key_schema(layout)
    with workspace.engine.session() as session:
        rows = session.stack([(file, schema) for _, file in files], schema, "{position} AS _lg_file")
        if fresh < len(files):  # Only the new keys are held in memory, however large the table.
            own = session.stack([(file, schema) for _, file in files[:fresh]], schema)
            rows = f"SELECT a.* FROM ({rows}) a SEMI JOIN ({own}) n ON {same_key(layout.key, 'a', 'n')}"
        groups = session.rows(f"""
            WITH shared AS (SELECT {key} FROM ({rows}) GROUP BY {key} HAVING count(*) > 1)
            SELECT DISTINCT list_sort(list(_lg_file)) FROM ({rows}) r
            SEMI JOIN shared s ON {same_key(layout.key, "r", "s")} GROUP BY {key}""")
    clashes: Clashes = {}
    for (positions,) in groups:
        ids = {files[position][0] for position in positions}
        for id in ids & new_ids:
            clashes.setdefault(id, set()).update(ids - {id})
    return clashes


def clash_result(
    workspace: Workspace, layout: Layout, delivery: Delivery, others: Sequence[Delivery]
) -> CheckResult:
    schema = _key_schema(layout)
    with workspace.engine.session() as session:
        own = _rows(session, [delivery], gated(delivery).schema)
        taken = _rows(session, others, schema)
        rows = f"SELECT d.* FROM ({own}) d SEMI JOIN ({taken}) t ON {same_key(layout.key, 'd', 't')}"
        evidence, sample = session.write(rows, "evidence"), session.sample(rows)
    workspace.written.append(evidence)
    names = ", ".join(each.name for each in others[:3]) + (" and others" if len(others) > 3 else "")
    message = (
        f"{counted(evidence.rows, 'row has', 'rows have')} a key ({', '.join(layout.key)}) "
        f"already published from {names}. To correct that delivery use `recall --replace-with`; "
        "if later rows should win, set `mode: merge`"
    )
    result = CheckResult("published_key", "failed", "hold", message, evidence.rows, "0 keys", waivable=False)
    return replace(result, failing=evidence.rows, sample=sample, evidence=evidence)


def _key_schema(layout: Layout) -> Schema:
    return tuple(column for column in layout.schema if column[0] in layout.key)


def _rows(session: Session, deliveries: Sequence[Delivery], schema: Schema) -> str:
    return session.stack(
        [(part.file, gated(d).schema) for d in deliveries for part in gated(d).parts], schema
    )


def _scope(layout: Layout, partition: str | None) -> str | None:
    """Rows can only share a key within one scope."""
    return partition if layout.partition_by in layout.key else None


def _crowded(layout: Layout, new: Sequence[Delivery], old: Sequence[Delivery]) -> set[str | None]:
    slots: dict[str | None, set[object]] = {
        _scope(layout, p.partition): set() for d in new for p in gated(d).parts
    }
    for delivery in (*new, *old):
        for part in gated(delivery).parts:
            slots.get(_scope(layout, part.partition), set()).add(slot(delivery))
    return {scope for scope, found in slots.items() if len(found) > 1}


def _files(layout: Layout, delivery: Delivery, scopes: Collection[str | None]) -> list[DataFile]:
    return [part.file for part in gated(delivery).parts if _scope(layout, part.partition) in scopes]
