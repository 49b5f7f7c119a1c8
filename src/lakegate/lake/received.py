"""`raw.<feed>` and `quarantine.<feed>`: what was sent, and what was turned away."""

from collections.abc import Sequence

from lakegate.catalog import Snapshot
from lakegate.engine import Session, literal, table_name, typed_nulls
from lakegate.engine.pruning import needed
from lakegate.project import Project
from lakegate.units import Delivery

_ORIGIN = (("_delivery", "UUID"), ("_file", "VARCHAR"), ("_line", "BIGINT"))
_QUARANTINE = (("_line", "BIGINT"), ("_reasons", "VARCHAR[]"), ("_record", "VARCHAR"))


def define_raw(
    project: Project,
    snapshot: Snapshot,
    session: Session,
    name: str,
    deliveries: Sequence[Delivery],
    sql: str,
) -> None:
    from lakegate.readers import raw_select

    wanted = _needed(session, name, deliveries, sql) or deliveries[-1:]  # One still gives the columns.
    findings = snapshot.findings([each.id for each in wanted])
    selects = [
        f"SELECT * EXCLUDE (_line), {literal(each.id)}::UUID AS _delivery, "
        f"{literal(each.name)} AS _file, _line "
        f"FROM ({raw_select(session, session.storage.fetch(each.stored), findings[each.id].detected)})"
        for each in wanted
        if each.id in findings and findings[each.id].detected
    ]
    if not selects:
        feed = project.feeds.get(name.partition(".")[2])
        selects = [
            typed_nulls((*((column, "VARCHAR") for column in (feed.columns if feed else ())), *_ORIGIN))
        ]
    session.define(name, _union(session, name, selects))


def define_quarantine(
    project: Project,
    snapshot: Snapshot,
    session: Session,
    name: str,
    deliveries: Sequence[Delivery],
    sql: str,
) -> None:
    wanted = _needed(
        session, name, [each for each in deliveries if each.gated and each.gated.quarantine], sql
    )
    if not wanted:
        session.define(name, typed_nulls((*_ORIGIN, *_QUARANTINE[1:])))
        return
    files = [(each.gated.quarantine, _QUARANTINE) for each in wanted if each.gated and each.gated.quarantine]
    ids, names = (", ".join(literal(getattr(each, field)) for each in wanted) for field in ("id", "name"))
    rows = session.stack(files, _QUARANTINE, "{position} + 1 AS _lg_at")
    origin = f"([{ids}]::UUID[])[_lg_at] AS _delivery, [{names}][_lg_at] AS _file"
    session.define(name, f"SELECT {origin}, _line, _reasons, _record FROM ({rows})")


def delivery_quarantine(session: Session, delivery: Delivery) -> str:
    """One delivery's part of `quarantine.<feed>`, in the order of its lines, as its file is written."""
    file = delivery.gated and delivery.gated.quarantine
    rows = session.stack([(file, _QUARANTINE)] if file else [], _QUARANTINE)
    return f"SELECT {literal(delivery.name)} AS _file, * FROM ({rows})"


def _needed(session: Session, name: str, deliveries: Sequence[Delivery], sql: str) -> list[Delivery]:
    ids = set(needed(session, sql, name, _ORIGIN[0], [each.id for each in deliveries]))
    files = set(needed(session, sql, name, _ORIGIN[1], [each.name for each in deliveries]))
    return [each for each in deliveries if each.id in ids and each.name in files]


def _union(session: Session, name: str, selects: Sequence[str]) -> str:
    """DuckDB limits how deeply a query nests, so a long union is built in stages."""
    size = 100
    if len(selects) <= size:
        return " UNION ALL BY NAME ".join(f"({each})" for each in selects)
    stages = [f"{name}_lg_{len(selects)}_{start}" for start in range(0, len(selects), size)]
    for index, stage in enumerate(stages):
        session.define(stage, _union(session, name, selects[index * size : (index + 1) * size]), "TABLE")
    return _union(session, name, [f"FROM {table_name(stage)}" for stage in stages])
