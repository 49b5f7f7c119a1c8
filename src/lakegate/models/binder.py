"""Learning a model's columns, and finding mistakes in SQL, without reading any data."""

from collections.abc import Mapping

from lakegate.engine import Session, syntax, typed_nulls
from lakegate.models.kinds import kind_of
from lakegate.models.node import Node
from lakegate.storage import Storage
from lakegate.units import Schema


class Binder:
    """Tries SQL on empty tables. SQL that reaches past its inputs fails here, and so never runs."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._known: dict[tuple[str, tuple[Schema, ...]], Schema | None] = {}

    def session(self, tables: Mapping[str, Schema]) -> Session:
        """Return a session in which these tables exist, empty."""
        session = syntax.confined_session(self._storage)
        for name, schema in tables.items():
            session.define(name, typed_nulls(schema))
        return session

    def schema(self, node: Node, inputs: Mapping[str, Schema]) -> Schema | None:
        """Return the model's columns, or None if only building it can tell. Raises DefinitionError."""
        key = (node.name, tuple(inputs.values()))
        if key not in self._known:
            self._known[key] = self._bind(node, inputs) if all(inputs.values()) else None
        return self._known[key]

    def _bind(self, node: Node, inputs: Mapping[str, Schema]) -> Schema | None:
        with self.session(inputs) as session:
            return kind_of(node.model).schema(node.model, session)
