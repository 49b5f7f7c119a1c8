"""Listing and dropping branches, and keeping them true to a recall on `main`."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, exists, select

from lakegate.catalog import schema
from lakegate.catalog.codec import chunks, dump, load
from lakegate.catalog.selects import is_on_branches
from lakegate.catalog.state import LakeState
from lakegate.project import feed_table
from lakegate.units import MAIN, Changes, DataFile, TableState

_UNITS, _SPANS, _STATES = schema.units.c, schema.spans.c, schema.table_states.c
_BUILT = (
    schema.spans,
    schema.shapes,
    schema.table_states,
    schema.verdicts,
    schema.checks,
    schema.task_results,
)


@dataclass(frozen=True)
class BranchRecord:
    name: str
    base: int
    time: datetime
    actor: str
    is_outdated: bool
    """A recall or an erasure has come since its last run."""


def names(connection: Connection) -> list[str]:
    """Return those of all branches but `main`."""
    name = schema.branches.c.name
    return list(connection.scalars(select(name).where(name != MAIN).order_by(name)))


def records(state: LakeState) -> list[BranchRecord]:
    branches, events = schema.branches.c, schema.events.c
    rows = state.connection.execute(
        select(branches.name, branches.base_commit, events.time, events.actor, branches.settled == "")
        .where(events.branch == branches.name, events.action == "branched")
        .order_by(branches.name)
    )
    return [BranchRecord(*row) for row in rows]


def task_results(state: LakeState) -> dict[str, tuple[str, int]]:
    """Return the details file and line of each result that any branch has, by its task's fingerprint."""
    rows = state.connection.execute(select(schema.task_results))
    return {row.task: (row.details_file, row.details_line) for row in rows}


def holds_published_units(state: LakeState, files: Collection[DataFile]) -> bool:
    unit_files = schema.unit_files.c
    query = select(_UNITS.id).where(_UNITS.id == unit_files.unit_id, _UNITS.published_time.is_not(None))
    return any(state.rows_with(query, unit_files.location, [file.location for file in files]))


def head_of_main(connection: Connection) -> int:
    return int(connection.execute(select(schema.branches.c.head_commit).filter_by(name=MAIN)).scalar_one())


def pin_name(branch: str) -> str:
    return f"branches/{branch}"


def drop(connection: Connection, branch: str) -> None:
    clear(connection, branch)
    connection.execute(schema.events.delete().filter_by(branch=branch))
    connection.execute(schema.decisions.delete().filter_by(branch=branch))
    connection.execute(schema.branches.delete().filter_by(name=branch))


def clear(connection: Connection, branch: str) -> None:
    """Delete all that a branch has built, so that it shows `main`. `gc` then deletes the files."""
    unit_ids = connection.scalars(select(_SPANS.unit_id).filter_by(branch=branch)).all()
    batch_ids = connection.scalars(select(schema.verdicts.c.batch_id).filter_by(branch=branch)).all()
    for table in _BUILT:
        connection.execute(table.delete().filter_by(branch=branch))
    connection.execute(schema.pins.delete().filter_by(sink=pin_name(branch)))
    connection.execute(schema.branches.update().filter_by(name=branch).values(settled=""))
    results, verdicts = schema.gate_results.c, schema.verdicts.c
    is_judged = exists().where(verdicts.batch_id == results.batch_id, verdicts.gate_key == results.gate_key)
    is_gated = exists().where(results.batch_id == _UNITS.batch_id, results.gate_key == _UNITS.gate_key)
    for ids in chunks(batch_ids):
        connection.execute(schema.gate_results.delete().where(results.batch_id.in_(ids), ~is_judged))
        delete_unused_units(connection, _UNITS.batch_id.in_(ids) & ~is_gated)
        held = select(_UNITS.id).where(_UNITS.batch_id.in_(ids), _UNITS.published_time.is_(None))
        unused = held.where(~is_on_branches(names(connection)))
        connection.execute(schema.sources.delete().where(schema.sources.c.unit_id.in_(unused)))
    for ids in chunks(unit_ids):
        delete_unused_units(connection, _UNITS.id.in_(ids) & ~is_gated)


def delete_unused_units(connection: Connection, condition: ColumnElement[bool]) -> None:
    """Delete those of some units that were never published and are on no branch."""
    is_unused = _UNITS.published_time.is_(None) & ~exists().where(_SPANS.unit_id == _UNITS.id)
    for ids in chunks(connection.scalars(select(_UNITS.id).where(condition, is_unused)).all()):
        delete_units(connection, ids)


def delete_units(connection: Connection, ids: Collection[str]) -> None:
    for table in (schema.unit_files, schema.sources, schema.source_tables, schema.units):
        connection.execute(table.delete().where(table.c[0].in_(ids)))


def move_to_head(connection: Connection, branch: str) -> None:
    """Base a branch on `main`'s head, without building anything."""
    head = head_of_main(connection)
    moved = {"base_commit": head, "head_commit": head, "settled": ""}
    connection.execute(schema.branches.update().filter_by(name=branch).values(moved))
    connection.execute(schema.shapes.update().filter_by(branch=branch).values(commit_id=head))


def follow_recall(connection: Connection, changes: Changes) -> None:
    """Move each branch to `main`'s head, take the rows from its feeds, and leave its models dirty."""
    recalled = [batch for batch in changes.batches if batch.state == "recalled"]
    for branch in names(connection):
        move_to_head(connection, branch)
        for feed in {batch.feed for batch in recalled}:
            _withdraw(connection, branch, feed, [batch.id for batch in recalled if batch.feed == feed])
        states = connection.execute(select(_STATES.dataset, _STATES.state).filter_by(branch=branch))
        models = {name: stored for name, text in states if not (stored := load(TableState, text)).layout}
        for name, stored in models.items():  # Some may be empty, or have units that `main` has published.
            flagging = schema.table_states.update().filter_by(branch=branch, dataset=name)
            connection.execute(flagging.values(state=dump(replace(stored, is_dirty=True))))
        own = select(_SPANS.unit_id).where(_SPANS.branch == branch, _SPANS.dataset.in_(models))
        unpublished = schema.units.update().where(_UNITS.id.in_(own), _UNITS.published_time.is_(None))
        connection.execute(unpublished.values(is_dirty=True))


def _withdraw(connection: Connection, branch: str, feed: str, batch_ids: Collection[str]) -> None:
    """Only from an `append` table can rows simply be taken. Any other shows `main`'s until the next run."""
    table, verdicts = feed_table(feed), schema.verdicts.c
    text = connection.scalar(select(_STATES.state).filter_by(branch=branch, dataset=table))
    layout = load(TableState, text).layout if text else None
    own_verdicts = schema.verdicts.delete().filter_by(branch=branch, feed=feed)
    own_spans = schema.spans.delete().filter_by(branch=branch, dataset=table)
    if layout and layout.mode != "append":
        for rows in (schema.spans, schema.shapes, schema.table_states):
            connection.execute(rows.delete().filter_by(branch=branch, dataset=table))
        connection.execute(own_verdicts)
    for ids in chunks(batch_ids):
        connection.execute(own_verdicts.where(verdicts.batch_id.in_(ids)))
        connection.execute(
            own_spans.where(_SPANS.unit_id.in_(select(_UNITS.id).where(_UNITS.batch_id.in_(ids))))
        )
