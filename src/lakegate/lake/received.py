"""`raw.<feed>` and `quarantine.<feed>`: what was sent, and what was quarantined."""

from collections.abc import Iterable, Sequence

from lakegate.catalog import LakeState
from lakegate.engine import Session, literal, table_name, typed_nulls
from lakegate.engine.pruning import needed
from lakegate.units import Batch

_ORIGIN = (("_delivery", "UUID"), ("_file", "VARCHAR"), ("_line", "BIGINT"))
_QUARANTINE = (("_line", "BIGINT"), ("_reasons", "VARCHAR[]"), ("_record", "VARCHAR"))
_LONGEST_UNION = 100


def raw_rows(
    state: LakeState, session: Session, name: str, batches: Sequence[Batch], sql: str, declared: Iterable[str]
) -> str:
    """Return a SELECT of the records that a query can need. With none, it has the `declared` columns."""
    from lakegate.readers import raw_select

    wanted = _needed(session, name, batches, sql) or batches[-1:]  # One still gives the columns.
    selects = [
        f"SELECT * EXCLUDE (_line), {literal(batch.id)}::UUID AS _delivery, "
        f"{literal(batch.name)} AS _file, _line "
        f"FROM ({raw_select(session, session.storage.fetch(batch.raw), findings.detected)})"
        for batch, findings in zip(wanted, state.findings(wanted, with_details=False), strict=True)
        if findings.detected
    ]
    return _union(
        session, name, selects or [typed_nulls((*((column, "VARCHAR") for column in declared), *_ORIGIN))]
    )


def quarantine_rows(session: Session, name: str, batches: Sequence[Batch], sql: str) -> str:
    """Return a SELECT of the quarantined records that a query can need."""
    wanted = _needed(session, name, [batch for batch in batches if batch.gate_result.quarantine], sql)
    if not wanted:
        return typed_nulls((*_ORIGIN, *_QUARANTINE[1:]))
    files = [(file, _QUARANTINE) for batch in wanted if (file := batch.gate_result.quarantine)]
    ids, names = (", ".join(literal(getattr(batch, field)) for batch in wanted) for field in ("id", "name"))
    rows = session.stack(files, _QUARANTINE, "{position} + 1 AS _lg_at")
    origin = f"([{ids}]::UUID[])[_lg_at] AS _delivery, [{names}][_lg_at] AS _file"
    return f"SELECT {origin}, _line, _reasons, _record FROM ({rows})"


def batch_quarantine(session: Session, batch: Batch) -> str:
    """Return one batch's part of `quarantine.<feed>`, in the order of its lines, as its file is written."""
    file = batch.gate_result.quarantine
    rows = session.stack([(file, _QUARANTINE)] if file else [], _QUARANTINE)
    return f"SELECT {literal(batch.name)} AS _file, * FROM ({rows})"


def _needed(session: Session, name: str, batches: Sequence[Batch], sql: str) -> list[Batch]:
    ids = set(needed(session, sql, name, _ORIGIN[0], [batch.id for batch in batches]))
    files = set(needed(session, sql, name, _ORIGIN[1], [batch.name for batch in batches]))
    return [batch for batch in batches if batch.id in ids and batch.name in files]


def _union(session: Session, name: str, selects: Sequence[str]) -> str:
    """DuckDB limits how deeply a query nests, so a long union is built in stages."""
    if len(selects) <= _LONGEST_UNION:
        return " UNION ALL BY NAME ".join(f"({select})" for select in selects)
    stages = {f"{name}_lg_{len(selects)}_{start}": start for start in range(0, len(selects), _LONGEST_UNION)}
    for stage, start in stages.items():
        session.define(stage, _union(session, name, selects[start : start + _LONGEST_UNION]), "TABLE")
    return _union(session, name, [f"FROM {table_name(stage)}" for stage in stages])
