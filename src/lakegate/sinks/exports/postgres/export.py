"""Switching all of an export's tables in one transaction."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from lakegate.catalog import LakeState
from lakegate.engine import Session
from lakegate.errors import StorageError, UsageError
from lakegate.lake.results import Exported
from lakegate.project import Project
from lakegate.project.exports import Export
from lakegate.sinks.exports.choice import chosen_shapes
from lakegate.sinks.exports.postgres import ledger
from lakegate.sinks.exports.postgres.columns import Place, columns_of, fitted
from lakegate.sinks.exports.postgres.connection import DatabaseError, Transaction, address, transaction
from lakegate.sinks.exports.postgres.ledger import Entry
from lakegate.sinks.exports.postgres.tables import TableUpdate, require_no_view
from lakegate.units import Shape


@dataclass(frozen=True)
class Source:
    """The lake, at the commit to export."""

    project: Project
    state: LakeState
    session: Session
    lake_id: str
    shapes: dict[str, Shape]
    """Of all its tables, exported or not."""


def export_tables(source: Source, settings: Export, reloads: bool, takes_over: bool) -> Exported:
    """Raises, and changes nothing, unless every table can be brought up to date."""
    state, places, url = source.state, places_of(source.shapes, settings), settings.to or ""
    with transaction(url) as database:
        ledger.claim_schemas(database, {place.schema for place in places.values()})
        entries = ledger.entries(database)
        ours = {place: entry for place, entry in entries.items() if entry.is_of(state, source.lake_id)}
        updates = []
        for table, place in places.items():
            is_ours = place in ours and ours[place].table == table
            if not (is_ours or (place in ours and ours[place].table not in source.shapes)):
                _require_free(database, place, entries.get(place), takes_over)
            since = ours[place].commit if is_ours and not reloads else None
            updates.append(_update(source, database, table, place, entries.get(place), since))
        dropped = [place for place, entry in ours.items() if _is_gone(source, places, place, entry)]
        for update in updates:
            update.require_no_view_in_the_way()
        for place in dropped:
            require_no_view(database, place, None, "dropped, as the lake no longer has it")
        for update in updates:
            with _naming(update.table):
                update.send_rows(state)
        _switch(source, database, updates, dropped)
    return Exported("postgres", address(url), {table: str(place) for table, place in places.items()})


def places_of(shapes: dict[str, Shape], settings: Export) -> dict[str, Place]:
    """Return where each of the export's tables lies."""
    by_schema: dict[str, dict[str, str]] = {}
    for table in chosen_shapes(shapes, settings.tables):
        layer, _, name = table.partition(".")
        in_schema = by_schema.setdefault(fitted([settings.schema_ or layer])[0], {})
        if in_schema.setdefault(name, table) != table:
            raise UsageError(
                f"{in_schema[name]} and {table} cannot both be `{name}` in one schema. "
                "Leave one out of the export's tables, or give it no schema."
            )
    return {
        table: Place(schema, name)
        for schema, tables in by_schema.items()
        for name, table in zip(fitted(list(tables)), tables.values(), strict=True)
    }


def _require_free(database: Transaction, place: Place, entry: Entry | None, takes_over: bool) -> None:
    if entry is None and ledger.exists(database, place):
        raise StorageError(
            f"The database has a table {place} that Lakegate did not create, so nothing was exported. "
            "Rename that, or give the export another `schema`."
        )
    if entry and not takes_over:
        raise StorageError(
            f"{place} holds {entry.table} of another lake, or of another history of this one, so nothing was "
            "exported. Give the export another `schema`, or replace its rows: "
            "lakegate export postgres --take-over"
        )


def _update(
    source: Source, database: Transaction, table: str, place: Place, entry: Entry | None, since: int | None
) -> TableUpdate:
    shape = source.shapes[table]
    columns = columns_of(source.session, shape.schema)
    description, by_column = source.project.descriptions(table)
    described = {name.lower(): text for name, text in by_column.items()}
    comments = {"": description} | {column.name: described.get(column.source.lower()) for column in columns}
    given = {name: text for name, text in comments.items() if text}
    before = ledger.as_it_stands(database, place, entry.layout) if entry else None
    since = since if entry and before == entry.layout else None
    return TableUpdate(database, source.session, place, table, shape, columns, given, before, since)


def _is_gone(source: Source, places: Mapping[str, Place], place: Place, entry: Entry) -> bool:
    """Whether no recall could reach a table any longer: its model is deleted, or it has another name."""
    if place in places.values():
        return False
    return entry.table not in source.shapes or (
        entry.table in places and places[entry.table].schema == place.schema
    )


def _switch(source: Source, database: Transaction, updates: list[TableUpdate], dropped: list[Place]) -> None:
    commit = source.state.commit
    stamp = ledger.stamp_of(source.state, commit, source.lake_id)
    for update in updates:
        ledger.record(database, update.place, Entry(update.table, commit, stamp, update.layout))
    if locked := [*(update.place for update in updates if update.alters_columns), *dropped]:
        database.lock_out_readers(locked)
    for update in updates:
        with _naming(update.table):
            update.alter()
    for place in dropped:
        database.run(f"DROP TABLE {place.sql}")
        ledger.record(database, place, None)


@contextmanager
def _naming(table: str) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        raise StorageError(f"{table} could not be written to {error}") from None
