"""The database that macros see while they are compiled. Its tables have columns, but cannot be read."""

import re
from typing import Any

from lakegate.dbt.parsing import DbtNode
from lakegate.dbt.relations import Relation, Target, Unsupported, named_relations
from lakegate.engine import ident, literal, syntax

_READS_ROWS = (
    "a macro reads the rows of {}, which change with every delivery. List the values in a var or a seed"
)


class StandIns:
    """They have dbt's own names, so that a macro which looks a relation up finds it."""

    def __init__(self, adapter: Any) -> None:
        self._adapter = adapter
        self.connection = adapter.connections.get_thread_connection().handle.cursor()
        self.connection.execute("SET GLOBAL TimeZone = 'UTC'")
        self.targets: dict[Relation, Target] = {}

    def prepare(self, node: DbtNode) -> str:
        """Make the node's database and schema, and return its name in SQL."""
        database, schema = ident(node.database), ident(node.schema)
        if not self.connection.execute(
            "FROM duckdb_databases() WHERE lower(database_name) = ?", [node.database.lower()]
        ).fetchall():
            self.connection.execute(f"ATTACH ':memory:' AS {database}")
        self.connection.execute(f"CREATE SCHEMA IF NOT EXISTS {database}.{schema}")
        return f"{database}.{schema}.{ident(node.identifier)}"

    def register(self, node: DbtNode, target: Target) -> bool:
        """Note what a node's relation is in the lake. Returns whether that is news."""
        relation = (node.database.lower(), node.schema.lower(), node.identifier.lower())
        other = self.targets.get(relation)
        if other and other.table and target.table not in (None, other.table):
            raise Unsupported(
                f"in dbt, {node.schema}.{node.identifier} is both {other.table} and {target.table}"
            )
        if other and other.table:
            return False
        self.targets[relation] = target
        self._adapter.cache.clear()
        return True

    def define(self, node: DbtNode, target: Target) -> None:
        if self.register(node, target):
            # In the columns too, or a filter on a constant NULL would quietly find no rows.
            fails = f"error({literal(_READS_ROWS.format(target.table))})"
            columns = (
                f"{fails}::{kind} AS {ident(name)}" for name, kind in target.schema or [("unknown", "INT")]
            )
            self.connection.execute(
                f"CREATE OR REPLACE VIEW {self.prepare(node)} AS SELECT {', '.join(columns)} WHERE {fails}"
            )

    def guard(self) -> None:
        """From now on, let macros ask only what gives the same answer every time."""
        add_query = self._adapter.connections.add_query

        def guarded_query(sql: str, *arguments: object, **options: object) -> object:
            self._require_allowed(sql)
            return add_query(sql, *arguments, **options)

        self._adapter.connections.add_query = guarded_query
        self.connection.execute("SET enable_external_access = false")

    def _require_allowed(self, sql: str) -> None:
        try:
            syntax.require_pure(sql)
        except syntax.BadSql as error:
            statement = " ".join(re.sub(r"/\*.*?\*/", "", sql, flags=re.DOTALL).split())
            raise Unsupported(f"a macro runs `{statement[:80]}`: {error}") from None
        for _, target, _ in named_relations(sql, self.targets):
            if not target.schema:
                raise Unsupported(f"a macro asks for columns that are not known: {target.problem}")
