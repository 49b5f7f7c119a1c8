"""Checking a request to erase, and recording it before anything changes, so that any run can finish it."""

import io
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from lakegate.catalog import erasures
from lakegate.engine import Session, ident, literal
from lakegate.errors import UsageError, counted, did_you_mean
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.workspace import Workspace
from lakegate.project import Column, feed_table
from lakegate.project.fields import sql_type
from lakegate.readers import PADDING
from lakegate.units import Batch, Changes, Event, Reason, new_id, utc_now
from lakegate.units.erasures import ErasedValues, Erasure


@dataclass(frozen=True)
class ErasureRequest:
    column: str
    values: Sequence[str]
    feeds: Sequence[str] = ()


def record_erasure(
    workspace: Workspace, request: ErasureRequest, reason: str
) -> tuple[list[Erasure], set[str]]:
    """Return an erasure for each feed, and the ids of the batches whose rows show that they are spared."""
    with workspace.plan("erase", reason) as plan, plan.engine.session() as session:
        spellings, spared = {}, set()
        for feed, column in _columns(plan, request).items():
            values = spellings[feed, column] = _spellings(
                session, _type_of(plan, feed, column), request.values
            )
            _require_erasable(plan, feed, column, values)
            spared |= _spared(plan, session, feed, column, values)
        earlier = erasures.stored(plan.state)
        key = earlier[0].values.key if earlier else secrets.token_hex(32)
        key_file = (
            earlier[0].key_file if earlier else session.storage.receive(io.BytesIO(key.encode()), "raw")
        )
    new = [
        Erasure(new_id(), *place, ErasedValues.of(key, values), key_file, utc_now())
        for place, values in spellings.items()
    ]
    subject = f"{counted(len(request.values), 'value')} of {', '.join(map('.'.join, spellings))}"
    changes = Changes(
        "erase", reason, settled="", erasures=new, events=[Event("erase", subject, Reason.given(reason))]
    )
    changes.new_files, changes.pins = [key_file], {erasures.KEY_PIN: {key_file.location}}
    workspace.commit(changes)
    return new, spared


def _columns(plan: Plan, request: ErasureRequest) -> dict[str, str]:
    """Return the column's own spelling, by the feeds to erase from."""
    project, wanted = plan.project, request.column.lower()
    columns = {
        feed: {name.lower(): name for name, _ in plan.definitions.schemas[feed_table(feed)]}
        for feed in project.feeds
    }
    having = [feed for feed in project.feeds if wanted in columns[feed]]
    for feed in request.feeds:
        project.feed(feed)
    chosen = list(request.feeds) or having
    lacking = [feed for feed in chosen if feed not in having]
    if lacking or not chosen:
        known = {name for feed in chosen or columns for name in columns[feed].values()}
        who = f"The feed {lacking[0]} has no" if lacking else "No feed has a"
        raise UsageError(f"{who} column `{request.column}`.{did_you_mean(request.column, known)}")
    if len(having) > 1 and not request.feeds:
        raise UsageError(
            f"Several feeds have `{request.column}`: {', '.join(having)}. Name each one with --feed."
        )
    return {feed: columns[feed][wanted] for feed in chosen}


def _type_of(plan: Plan, feed: str, column: str) -> str:
    declared = plan.project.feeds[feed].columns.get(column)
    return sql_type(declared.type) if declared else dict(plan.definitions.schemas[feed_table(feed)])[column]


def _spellings(session: Session, kind: str, values: Sequence[str]) -> set[str]:
    """Return the values as given, and as the column's type spells those that it holds exactly."""
    typed = f"try_cast(given AS {kind})"
    is_exact = (
        f"try_cast(given AS DOUBLE) = {typed}::DOUBLE" if kind.startswith(("BIGINT", "DECIMAL")) else "true"
    )
    rows = session.rows(
        f"SELECT {typed}::VARCHAR FROM unnest(?::VARCHAR[]) t(given) WHERE {is_exact}", [list(values)]
    )
    return {*values, *(text for (text,) in rows if text is not None)}


def _require_erasable(plan: Plan, feed: str, column: str, values: set[str]) -> None:
    contract, table, state = plan.project.feeds[feed], feed_table(feed), plan.state
    if column in contract.derive or column.startswith("_valid_"):
        raise UsageError(f"`{column}` is derived, so no file has it. Erase by the column that it comes from.")
    by_column = [
        name
        for name in plan.definitions.graph.downstream([table])
        if (plan.definitions.shape(name).partition_by or "").lower() == column.lower()
    ]
    if partitioned := erasures.partitioned_by(state, by_column, values) | ({table} & set(by_column)):
        raise UsageError(
            f"{min(partitioned)} is partitioned by `{column}`, and the catalog keeps a partition's value. "
            "Erase by another column."
        )
    if state.table_state(table).layout not in (None, plan.definitions.layouts[feed]):
        raise UsageError(
            f"The contract of {feed} has an edit that is not applied. Run it, or undo it, and then erase."
        )


def _spared(plan: Plan, session: Session, feed: str, column: str, values: set[str]) -> set[str]:
    """Return the published batches whose accepted rows are all that was sent, and have none of the values."""
    contract, kind = plan.project.feeds[feed], _type_of(plan, feed, column)
    dialects = (
        contract.for_sender(sender).columns.get(column, Column()) for sender in ("", *contract.senders)
    )
    if any(dialect.non_default_settings("mask", "map", "on_invalid", "formats") for dialect in dialects):
        return set()
    published = plan.published_batches(feed)
    whole = [
        batch
        for batch, findings in zip(published, plan.state.findings(published, False), strict=True)
        if _is_all_in_its_units(batch, column) and column not in findings.absent
    ]
    units = [unit for batch in whole for unit in batch.units if unit.file.rows]
    rows = session.stack(
        [(unit.file, unit.schema) for unit in units], ((column, kind),), "{position} AS _lg_unit"
    )
    cell = f"trim({ident(column)}, {literal(PADDING)})" if kind == "VARCHAR" else ident(column)
    wanted = f"SELECT try_cast(unnest(?::VARCHAR[]) AS {kind})"
    found = (
        session.rows(f"SELECT DISTINCT _lg_unit FROM ({rows}) WHERE {cell} IN ({wanted})", [list(values)])
        if units
        else []
    )
    return {batch.id for batch in whole} - {units[position].batch or "" for (position,) in found}


def _is_all_in_its_units(batch: Batch, column: str) -> bool:
    result = batch.gate_result
    return result.accepted == result.received and not result.amendments and column in dict(result.schema)
