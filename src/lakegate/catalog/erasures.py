"""Erasures, and what they have yet to purge."""

import json
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, bindparam, exists, select

from lakegate.catalog import branches, schema
from lakegate.catalog.codec import dump, load, partition_hash
from lakegate.catalog.state import LakeState
from lakegate.units import Changes, DataFile
from lakegate.units.erasures import ErasedValues, Erasure, Trace

KEY_PIN = "erasures"


def stored(state: LakeState) -> list[Erasure]:
    """Return every erasure. Raises DamagedError if their key is lost, as nothing could be filtered then."""
    rows = state.connection.execute(select(schema.erasures)).all()
    if not rows:
        return []
    key_file = load(DataFile, rows[0].key_file)
    key = state.storage.fetch(key_file).read_text(encoding="ascii")
    hashes: dict[str, set[str]] = {row.id: set() for row in rows}
    for id, hashed in state.connection.execute(select(schema.erased_values)):
        hashes[id].add(hashed)
    return [
        Erasure(
            row.id,
            row.feed,
            row.column_name,
            ErasedValues(key, frozenset(hashes[row.id]), frozenset(json.loads(row.lengths))),
            key_file,
            row.time,
            row.is_applied,
        )
        for row in rows
    ]


def is_unfinished(state: LakeState) -> bool:
    is_unapplied = exists().where(~schema.erasures.c.is_applied)
    return bool(state.connection.scalar(select(is_unapplied | exists().select_from(schema.traces))))


def traces(state: LakeState) -> dict[Trace, datetime]:
    """Return what is to be purged, each with the time of the commit that took the records out."""
    return {Trace(row.kind, row.name): row.time for row in state.connection.execute(select(schema.traces))}


def partitioned_by(state: LakeState, tables: Collection[str], values: Collection[str]) -> set[str]:
    """Return those of the tables that have, or once had, a partition with one of these values."""
    units = schema.units.c
    query = select(units.dataset, units.partition).where(units.dataset.in_(tables)).distinct()
    rows = state.rows_with(query, units.partition_hash, set(map(partition_hash, values)))
    return {table for table, partition in rows if partition in values}


def record(connection: Connection, changes: Changes) -> None:
    for erasure in changes.erasures:
        if erasure.is_applied:
            connection.execute(schema.erasures.update().filter_by(id=erasure.id).values(is_applied=True))
        else:
            _add(connection, erasure)
    for branch in branches.names(connection) if changes.erasures or _reach_tables(changes.traces) else ():
        branches.clear(connection, branch)
        branches.move_to_head(connection, branch)
    if changes.traces:
        rows = [{"kind": trace.kind, "name": trace.name, "time": changes.time} for trace in changes.traces]
        connection.execute(
            schema.traces.delete().filter_by(kind=bindparam("kind"), name=bindparam("name")), rows
        )
        connection.execute(schema.traces.insert(), rows)


def forget_traces(connection: Connection) -> None:
    connection.execute(schema.traces.delete())


def _reach_tables(traces: Collection[Trace]) -> bool:
    return any(trace.kind != "file" for trace in traces)


def _add(connection: Connection, erasure: Erasure) -> None:
    connection.execute(
        schema.erasures.insert().values(
            id=erasure.id,
            feed=erasure.feed,
            column_name=erasure.column,
            key_file=dump(erasure.key_file),
            lengths=json.dumps(sorted(erasure.values.lengths)),
            time=erasure.time,
            is_applied=False,
        )
    )
    hashes = [{"erasure_id": erasure.id, "hash": hashed} for hashed in erasure.values.hashes]
    connection.execute(schema.erased_values.insert(), hashes)
