"""Moving many rows within one transaction, in bounded memory."""

import time
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Insert, Select, Table, literal, select
from sqlalchemy.dialects import postgresql, sqlite

from lakegate.catalog.codec import Row

CHUNK = 1_000
_LONGEST_SILENCE = 1.0


class Bulk:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._waiting: dict[Table, list[Row]] = {}
        self._statements: dict[Table, Insert] = {}

    def scan(self, query: Select[*tuple[Any, ...]]) -> Iterator[Any]:
        """Yield a query's rows. The server ends a silent transaction, so it is pinged if they take long."""
        with self.connection.execute(query.execution_options(yield_per=CHUNK)) as rows:
            last_ping = time.monotonic()
            for row in rows:
                yield row
                if time.monotonic() - last_ping > _LONGEST_SILENCE:
                    self.connection.execute(select(literal(1)))
                    last_ping = time.monotonic()

    def copy(self, table: Table, query: Select[*tuple[Any, ...]]) -> None:
        """Insert a query's rows inside the database. Its columns have the names of the table's."""
        self.connection.execute(table.insert().from_select(query.selected_columns.keys(), query))

    def keep_existing(self, table: Table, but: str | None = None) -> None:
        """Let `add` leave a row that this table already has as it is, but for one column."""
        insert = (sqlite if self.connection.dialect.name == "sqlite" else postgresql).insert(table)
        self._statements[table] = (
            insert.on_conflict_do_update(index_elements=table.primary_key, set_={but: insert.excluded[but]})
            if but
            else insert.on_conflict_do_nothing()
        )

    def add(self, table: Table, *rows: Row) -> None:
        """Insert rows, at the latest when `flush` is called."""
        waiting = self._waiting.setdefault(table, [])
        waiting += rows
        if len(waiting) >= CHUNK:
            self._write(table)

    def flush(self) -> None:
        for table in list(self._waiting):
            self._write(table)

    def _write(self, table: Table) -> None:
        if rows := self._waiting.pop(table):
            self.connection.execute(self._statements.get(table, table.insert()), rows)
