"""Whether the database has the lake's rows, for `verify`."""

from collections.abc import Iterator
from contextlib import closing

from lakegate.catalog.spans import changes_since
from lakegate.engine import Session, idents
from lakegate.errors import LakegateError, counted
from lakegate.maintenance.verify import Remark
from lakegate.pipeline.context import Context
from lakegate.project.exports import Export
from lakegate.sinks.exports.choice import known_shapes
from lakegate.sinks.exports.postgres import ledger
from lakegate.sinks.exports.postgres.columns import Place, columns_of
from lakegate.sinks.exports.postgres.connection import Transaction, address, transaction
from lakegate.sinks.exports.postgres.export import places_of
from lakegate.units import Table

_CURE = "`lakegate export postgres --reload` sends every row again."


def differences(context: Context, settings: Export) -> list[Remark]:
    try:
        return list(_differences(context, settings))
    except LakegateError as error:
        return [Remark("not_compared", "the postgres export", str(error))]


def _differences(context: Context, settings: Export) -> Iterator[Remark]:
    with transaction(settings.to or "", "REPEATABLE READ") as database:
        entries = ledger.entries(database)  # Before the lake is read, so that the database is not ahead.
        with context.catalog.read() as state, closing(context.engine(state)) as engine:
            shapes, lake_id = known_shapes(context, state), context.catalog.identity(state.connection).lake
            for name, place in places_of(shapes, settings).items():
                entry, subject = entries.get(place), f"{place} in {address(settings.to or '')}"
                if entry is None or not entry.is_of(state, lake_id):
                    problem = "It is not this lake's. `lakegate export postgres` makes it, or says why not."
                elif any(changes_since(state, name, entry.commit)):
                    problem = f"It is behind, at commit {entry.commit}. `lakegate status` says why."
                else:
                    with engine.session() as session:
                        problem = _unequal_rows(database, session, place, state.table(name, shapes[name]))
                if problem:
                    yield Remark("differs", subject, problem)


def _unequal_rows(database: Transaction, session: Session, place: Place, table: Table) -> str:
    """The lake's rows go to a temporary table, so that both sides have the database's types."""
    columns = columns_of(session, table.shape.schema)
    expected = database.stage(columns, session, session.scan(table))
    row = f"sha256(convert_to(ROW({idents(column.name for column in columns)})::text, 'UTF8'))"
    [(missing, extra)] = database.rows(
        "SELECT coalesce(sum(surplus) FILTER (WHERE surplus > 0), 0)::bigint, "
        "coalesce(-sum(surplus) FILTER (WHERE surplus < 0), 0)::bigint "
        f"FROM (SELECT sum(side) AS surplus FROM (SELECT {row} AS row, 1 AS side FROM {expected.sql} "
        f"UNION ALL SELECT {row}, -1 FROM {place.sql}) sides GROUP BY row) rows"
    )
    database.run(f"DROP TABLE {expected.sql}")
    if not (missing or extra):
        return ""
    return f"It lacks {counted(missing, 'row')} of the lake's, and has {counted(extra, 'other')}. {_CURE}"
