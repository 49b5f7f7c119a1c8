"""The database that macros see while they are compiled. Its tables have columns, but cannot be read."""

import re
from typing import Any

import duckdb

from lakegate.engine import cause, ident, literal, syntax, table_name
from lakegate.engine.types import storable_type
from lakegate.units import Schema

_READS_ROWS = (
    "a macro reads the rows of {}, which change with every delivery. List the values in a var or a seed"
)


class Unsupported(Exception):
    """A node does something that cannot be honoured."""


class StandIns:
    def __init__(self, adapter: Any) -> None:
        self._adapter = adapter
        self.connection = adapter.connections.get_thread_connection().handle.cursor()
        self.connection.execute("SET GLOBAL TimeZone = 'UTC'")
        self._unknown: dict[str, str] = {}

    def define(self, table: str, schema: Schema) -> None:
        # In the columns too, or a filter on a constant NULL would quietly find no rows.
        fails = f"error({literal(_READS_ROWS.format(table))})"
        columns = ", ".join(f"{fails}::{sql_type} AS {ident(name)}" for name, sql_type in schema)
        self.add_layer_of(table)
        self.connection.execute(
            f"CREATE OR REPLACE VIEW {table_name(table)} AS SELECT {columns} WHERE {fails}"
        )
        self._adapter.cache.clear()

    def define_feed(self, table: str, schema: Schema) -> None:
        if schema:
            self.define(table, schema)
        else:
            self.define_unknown(table, "the feed declares no `columns`")

    def define_like(self, table: str, sql: str) -> Schema:
        """Give a table the columns of a query, and return them; none if they cannot be told."""
        try:
            if syntax.parse(sql) is None:
                return self.define_unknown(table, "they come from its rows")
            described = self.connection.execute(f"DESCRIBE {syntax.bare(sql)}").fetchall()
            schema = tuple((name, storable_type(sql_type)) for name, sql_type, *_ in described)
            self.define(table, schema)
        except duckdb.Error as error:  # If it is a mistake, binding will report it.
            return self.define_unknown(table, cause(error))
        return schema

    def define_unknown(self, table: str, why: str) -> Schema:
        self._unknown[table.lower()] = f"a macro asks about {table}, whose columns are not known: {why}"
        self.define(table, (("unknown", "VARCHAR"),))
        return ()

    def add_layer_of(self, table: str) -> None:
        self.connection.execute(f"CREATE SCHEMA IF NOT EXISTS {ident(table.partition('.')[0])}")

    def guard(self) -> None:
        """From now on, let macros ask only what gives the same answer every time."""
        add_query = self._adapter.connections.add_query

        def guarded_query(sql: str, *arguments: object, **options: object) -> object:
            self._require_allowed(sql)
            return add_query(sql, *arguments, **options)

        self._adapter.connections.add_query = guarded_query
        self.connection.execute("SET enable_external_access = false")

    def _require_allowed(self, sql: str) -> None:
        words = [token.text.strip('"').lower() for token in syntax.tokens(sql)]
        for layer, dot, name in zip(words, words[1:], words[2:], strict=False):
            if dot == "." and f"{layer}.{name}" in self._unknown:
                raise Unsupported(self._unknown[f"{layer}.{name}"])
        try:
            syntax.require_pure(sql)
        except syntax.BadSql as error:
            statement = " ".join(re.sub(r"/\*.*?\*/", "", sql, flags=re.DOTALL).split())
            raise Unsupported(f"a macro runs `{statement[:80]}`: {error}") from None
