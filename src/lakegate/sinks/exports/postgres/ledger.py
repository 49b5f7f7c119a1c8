"""The table in each schema that says which of its tables Lakegate made, and at which commit they stand."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace

from lakegate.catalog import LakeState, records
from lakegate.engine import ident
from lakegate.sinks.exports.postgres.columns import Place
from lakegate.sinks.exports.postgres.connection import Transaction

LEDGER = "_lakegate_tables"
_LOCK_CLASS = 0x4C616B66
# A regclass follows a dump and restore, and does not match another table that takes the name.
_COLUMNS = """
    name text PRIMARY KEY, relation regclass NOT NULL, lake_table text NOT NULL, lake_commit bigint NOT NULL,
    lake_stamp text NOT NULL, layout text NOT NULL, exported_at timestamptz NOT NULL"""


@dataclass(frozen=True)
class Layout:
    """How a table was exported."""

    columns: dict[str, list[str]]
    """By name: its type in the database, and in the lake."""
    identity: list[str | None]
    """The lake's partition column, then its key."""
    comments: dict[str, str]
    """By column. The table's own is under the empty name."""


@dataclass(frozen=True)
class Entry:
    table: str
    commit: int
    stamp: str
    layout: Layout

    def is_of(self, state: LakeState, lake_id: str) -> bool:
        """Whether its commit is in this lake's history, as it still is after `copy`."""
        return self.stamp == stamp_of(state, self.commit, lake_id)


def stamp_of(state: LakeState, commit: int, lake_id: str) -> str:
    """Return what tells this lake's commit from another's of the same number."""
    time = records.commit_time(state, commit)
    return f"{time.timestamp():.6f}" if time else lake_id if commit == 0 else ""


def claim_schemas(database: Transaction, schemas: Collection[str]) -> None:
    """Wait for any other export to these schemas, and give each a ledger."""
    for schema in sorted(schemas):
        database.rows(f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, hashtext($1))::text", schema)
        # IF NOT EXISTS would need the right to create, even where there is nothing to create.
        [(has_schema,)] = database.rows("SELECT to_regnamespace($1) IS NOT NULL", ident(schema))
        if not has_schema:
            database.run(f"CREATE SCHEMA {ident(schema)}")
        if not exists(database, Place(schema, LEDGER)):
            database.run(f"CREATE TABLE {Place(schema, LEDGER).sql} ({_COLUMNS})")


def exists(database: Transaction, place: Place) -> bool:
    return bool(database.rows("SELECT to_regclass($1) IS NOT NULL", place.sql)[0][0])


def entries(database: Transaction) -> dict[Place, Entry]:
    """Return the entries of every ledger that can be read, for the tables that are still what was made."""
    schemas = database.rows(
        "SELECT nspname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relname = $1 "
        "AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')",
        LEDGER,
    )
    return {
        Place(schema, name): Entry(table, commit, stamp, Layout(**json.loads(layout)))
        for (schema,) in schemas
        for name, table, commit, stamp, layout in database.rows(
            f"SELECT name, lake_table, lake_commit, lake_stamp, layout FROM {Place(schema, LEDGER).sql} "
            "WHERE relation = to_regclass(format('%I.%I', $1::text, name))",
            schema,
        )
    }


def as_it_stands(database: Transaction, place: Place, layout: Layout) -> Layout:
    """Return the layout with any change made by hand. A binary COPY would put one type's bytes in another."""
    types = dict(
        database.rows(
            "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute "
            "WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped",
            place.sql,
        )
    )
    columns = {name: [types[name], source] for name, (_, source) in layout.columns.items() if name in types}
    return replace(layout, columns=columns)


def record(database: Transaction, place: Place, entry: Entry | None) -> None:
    ledger = Place(place.schema, LEDGER).sql
    database.run(f"DELETE FROM {ledger} WHERE name = $1", place.name)
    if entry:
        values = (
            place.name,
            place.sql,
            entry.table,
            entry.commit,
            entry.stamp,
            json.dumps(asdict(entry.layout)),
        )
        database.run(f"INSERT INTO {ledger} VALUES ($1, to_regclass($2), $3, $4, $5, $6, now())", *values)
