"""`raw.<feed>` and `quarantine.<feed>`: what was sent, and what was quarantined."""

from collections.abc import Callable, Sequence
from functools import partial

from lakegate.catalog import LakeState
from lakegate.engine import Session, literal, table_name, typed_nulls
from lakegate.engine.pruning import needed
from lakegate.lake.masking import has_masks, may_show_records, shown_source
from lakegate.project import Feed
from lakegate.units import Batch, DataFile, Schema
from lakegate.units.hidden import HIDDEN

_ORIGINS: dict[tuple[str, str], Callable[[Batch], str]] = {
    ("_delivery", "UUID"): lambda batch: batch.id,
    ("_sender", "VARCHAR"): lambda batch: batch.sender,
    ("_file", "VARCHAR"): lambda batch: batch.file_name,
}
_LINE = (("_line", "BIGINT"),)
_QUARANTINE = (*_LINE, ("_reasons", "VARCHAR[]"), ("_record", "VARCHAR"))
_LONGEST_UNION = 100


def raw_rows(
    state: LakeState, session: Session, name: str, batches: Sequence[Batch], sql: str, feed: Feed | None
) -> str:
    """Return a SELECT of the records that a query can need. With none, it has the declared columns.

    `feed` is None if it is no longer defined.
    """
    from lakegate.readers import raw_selects

    origins, places = _origins(feed), _places(feed)
    taken = [column for column, _ in origins + places]
    wanted = _needed(session, name, batches, sql, origins) or batches[-1:]  # One still gives the columns.
    is_masked, selects = has_masks(feed, batches), []
    for batch, findings in zip(wanted, state.findings(wanted, with_details=False), strict=True):
        if not findings.detected:
            continue
        origin = "".join(
            f"{literal(_ORIGINS[column, kind](batch))}::{kind} AS {column}, " for column, kind in origins
        )
        shown = partial(shown_source, session, feed, batch) if is_masked else None
        by_place = raw_selects(session, session.storage.fetch(batch.raw), findings.detected, taken, shown)
        for (member, sheet), select in by_place.items():
            names = {"_member": member, "_sheet": sheet}
            place = "".join(f"{literal(names[column])}::VARCHAR AS {column}, " for column, _ in places)
            selects.append(f"SELECT * EXCLUDE (_line), {origin}{place}_line FROM ({select})")
    declared = tuple((column, "VARCHAR") for column in (feed.columns if feed else ()))
    return _union(session, name, selects or [typed_nulls(declared + origins + places + _LINE)])


def quarantine_rows(
    session: Session, name: str, batches: Sequence[Batch], sql: str, feed: Feed | None
) -> str:
    """Return a SELECT of the quarantined records that a query can need."""
    origins, schema = _origins(feed), _places(feed) + _QUARANTINE
    wanted = _needed(
        session, name, [batch for batch in batches if batch.gate_result.quarantine], sql, origins
    )
    if not wanted:
        return typed_nulls(origins + schema)
    files = [
        (file, _stored_schema(session, file) if _places(feed) else _QUARANTINE)
        for batch in wanted
        if (file := batch.gate_result.quarantine)
    ]
    rows = session.stack(files, schema, "{position} + 1 AS _lg_at")
    columns = []
    for column, kind in origins:
        values = ", ".join(literal(_ORIGINS[column, kind](batch)) for batch in wanted)
        columns.append(f"([{values}]::{kind}[])[_lg_at] AS {column}")
    if has_masks(feed, batches):
        hidden = [place for place, batch in enumerate(wanted, 1) if not may_show_records(feed, batch)]
        rows = _without_records(rows, f"list_contains({hidden}, _lg_at)")
    return f"SELECT {', '.join(columns)}, * EXCLUDE (_lg_at) FROM ({rows})"


def batch_quarantine(session: Session, batch: Batch, feed: Feed | None) -> str:
    """Return one batch's part of `quarantine.<feed>`, in the order in which its file is written."""
    file = batch.gate_result.quarantine
    rows = session.stack([(file, _stored_schema(session, file))] if file else [], _places(feed) + _QUARANTINE)
    if has_masks(feed, [batch]) and not may_show_records(feed, batch):
        rows = _without_records(rows, "true")
    return f"SELECT {literal(batch.file_name)} AS _file, * FROM ({rows})"


def _without_records(rows: str, condition: str) -> str:
    return f"SELECT * REPLACE (if({condition}, '{HIDDEN}', _record) AS _record) FROM ({rows})"


def _origins(feed: Feed | None) -> Schema:
    """Return the columns that say which batch a record is from."""
    return tuple(column for column in _ORIGINS if column[0] != "_sender" or (feed and feed.has_senders))


def _places(feed: Feed | None) -> Schema:
    return tuple((column, "VARCHAR") for column in (feed.places if feed else ()))


def _stored_schema(session: Session, quarantine: DataFile) -> Schema:
    """Return the columns of a quarantine file, which has `_member` or `_sheet` only if its batch does."""
    return session.schema(f"FROM {session.read(quarantine)}")


def _needed(session: Session, name: str, batches: Sequence[Batch], sql: str, origins: Schema) -> list[Batch]:
    wanted = list(batches)
    for column in origins:
        value_of = _ORIGINS[column]
        values = set(needed(session, sql, name, column, list(map(value_of, wanted))))
        wanted = [batch for batch in wanted if value_of(batch) in values]
    return wanted


def _union(session: Session, name: str, selects: Sequence[str]) -> str:
    """DuckDB limits how deeply a query nests, so a long union is built in stages."""
    if len(selects) <= _LONGEST_UNION:
        return " UNION ALL BY NAME ".join(f"({select})" for select in selects)
    stages = {f"{name}_lg_{len(selects)}_{start}": start for start in range(0, len(selects), _LONGEST_UNION)}
    for stage, start in stages.items():
        session.define(stage, _union(session, name, selects[start : start + _LONGEST_UNION]), "TABLE")
    return _union(session, name, [f"FROM {table_name(stage)}" for stage in stages])
