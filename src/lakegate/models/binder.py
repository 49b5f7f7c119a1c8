"""Learning a model's columns, and finding mistakes in SQL, without reading any data."""

import re
from collections.abc import Mapping

import duckdb

from lakegate.engine import QueryError, Session, syntax, typed_nulls
from lakegate.engine.types import storable_type
from lakegate.models.graph import Node
from lakegate.storage import Storage
from lakegate.units import Schema


class Binder:
    """SQL that reaches past its inputs fails here, and so never runs."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._known: dict[tuple[str, tuple[Schema, ...]], Schema | None] = {}

    def session(self, tables: Mapping[str, Schema]) -> Session:
        """A session in which these tables exist, empty."""
        session = syntax.confined_session(self._storage)
        for name, schema in tables.items():
            session.define(name, typed_nulls(schema))
        return session

    def schema(self, node: Node, inputs: Mapping[str, Schema]) -> Schema | None:
        """The model's columns, or None if only building it can tell. Raises DefinitionError."""
        key = (node.name, tuple(inputs.values()))
        if key not in self._known:
            is_plain_sql = node.model.language == "sql" and node.model.options.engine == "duckdb"
            self._known[key] = self._bind(node, inputs) if is_plain_sql and all(inputs.values()) else None
        return self._known[key]

    def _bind(self, node: Node, inputs: Mapping[str, Schema]) -> Schema | None:
        model = node.model
        sql = syntax.bare(model.source)
        is_pivot = syntax.parse(model.source) is None
        with self.session(inputs) as session:
            try:
                if is_pivot:
                    session.rows(sql)
                    return None
                schema = tuple((name, kind) for name, kind, *_ in session.rows(f"DESCRIBE {sql}"))
            except QueryError as error:
                if is_pivot and "SELECT list is empty" in str(error):
                    return None  # With no rows there is nothing to make columns of.
                line = re.search(r"\nLINE (\d+):", str(error.original))
                raise model.error(explain(error), int(line[1]) if line else 1) from None
        names = [name.lower() for name, _ in schema]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise model.error(f"the result has two columns named `{repeated}`; rename one")
        return tuple((name, storable_type(kind)) for name, kind in schema)


def explain(error: QueryError) -> str:
    if isinstance(error.original, duckdb.PermissionException):
        return "this reads something outside the lake, so its lineage would be incomplete; make that a feed"
    if "Referenced column" in str(error) or "does not have a column" in str(error):
        return f"{error}. If a feed brings this column, declare it under the feed's `columns`."
    if "Table with name" in str(error):
        return f"{str(error).partition('!')[0]}. Name a table as layer.table, such as refined.orders."
    return str(error)
